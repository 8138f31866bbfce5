"""Real sets of Gaussians, which are not part of the project. GAUSSGEO_DATA names their folder."""

import functools
import json
import os
from pathlib import Path

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import CENTROID_METRICS, CLUSTERINGS, CURVES, METRICS, SYMMETRIC, assert_nearest, missed_cases

FOLDER = Path(os.environ.get("GAUSSGEO_DATA", ""))
pytestmark = pytest.mark.skipif("GAUSSGEO_DATA" not in os.environ, reason="GAUSSGEO_DATA is not set")
SETS = [
    "ais_windows_2d",
    "digits_classes",
    "dti_small64",
    "photo_gmm_xyrgb",
    "photo_patches_rgb",
    "speech_fsdd_mfcc",
    "speech_sphinx_diag",
    "splats_40k",
    "splats_500k",
    "tracking_ais_gmphd",
]
MATRICES = ["matrices/connectomes_fnc", "matrices/eeg_erp", "matrices/eeg_motor_imagery"]
every_set = pytest.mark.parametrize("name", SETS)
# The sweep draws this many subsets of each set, and fewer in many dimensions.
SUBSETS = int(os.environ.get("GAUSSGEO_SUBSETS", 6))


@functools.cache
def load_raw(name):
    with np.load(FOLDER / f"{name}.npz") as file:
        if "covariances" in file:
            return gg.Gaussians(
                file["means"] if "means" in file else np.zeros(file["covariances"].shape[-1]), file["covariances"]
            )
        scales = np.exp(file["log_scales"].astype(float))
        return gg.Gaussians.from_scale_rotation(file["means"], scales, file["quats_wxyz"])


@functools.cache
def load(name):
    return load_raw(name).regularized()


def sample(g, n, seed=0):
    return g[np.random.default_rng(seed).permutation(len(g))[:n]]


def random_pairs(g):
    if len(g) <= 200:
        return [g[side] for side in np.triu_indices(len(g), 1)]
    return [g[side] for side in np.random.default_rng(0).integers(len(g), size=(2, 20_000))]


@pytest.mark.parametrize("metric", METRICS)
def test_reference_distances(metric):
    assert missed_cases(json.loads((FOLDER / "real_distances.json").read_text()), metric) == []


@every_set
@pytest.mark.parametrize("metric", METRICS)
def test_regularized_sets_have_finite_distances(name, metric):
    g = sample(load(name), 40_000)
    assert np.isfinite(gg.cdist(g, g[:3], metric)).all()


@every_set
def test_fisher_rao_is_symmetric_and_between_its_bounds(name):
    a, b = random_pairs(load(name))
    exact, (lower, upper) = gg.distance(a, b), gg.fisher_rao_bounds(a, b)
    # Repair leaves some pairs that differ only in their last digits, whose distance is itself a rounding.
    rounding = 1e-15
    assert_allclose(gg.distance(b, a), exact, rtol=1e-6, atol=rounding)
    assert np.all((lower <= exact * (1 + 1e-6) + rounding) & (exact <= upper * (1 + 1e-6) + rounding))


@every_set
def test_midpoints_lie_at_half_the_distance(name):
    a, b = random_pairs(load(name))
    exact = gg.distance(a, b)
    a, b, exact = (x[exact < 25] for x in (a, b, exact))
    middle = gg.geodesic(a, b, 0.5)
    # Some ships at anchor are no wider than the last digit of their position, so the midpoint has to be rounded.
    next_doubles = np.nextafter(middle.means, np.inf), middle.covariances * (1 + 2.0**-49 * np.eye(a.dim))
    tolerance = 1e-6 * exact / 2 + gg.distance(middle, next_doubles)
    assert np.all(abs(np.array([gg.distance(a, middle), gg.distance(middle, b)]) - exact / 2) <= tolerance)


@every_set
@pytest.mark.parametrize("metric", METRICS)
def test_neighbours_equal_brute_force(name, metric):
    data, queries = sample(load(name), 4000), sample(load(name), 10, seed=1)
    ranks = gg.cdist(queries, data, "bhattacharyya") if metric == "hellinger" else None
    assert_nearest(gg.nearest(queries, data, 8, metric), gg.cdist(queries, data, metric), ranks)


def sweep(g, metrics, rng):
    """Every call that averages, clusters or interpolates, under those of the metrics and curves that it takes."""
    weights, k = rng.uniform(0.1, 1, len(g)), rng.integers(1, min(len(g), 4) + 1)
    mixture, seed = gg.Mixture(weights, g), rng.integers(1 << 30)
    parts = [gg.Mixture(weights[part], g[part]) for part in (slice(1), slice(1, None))]
    for metric in metrics:
        if metric in CURVES:
            gg.geodesic(g[1:], g[:-1], rng.uniform(), metric)
        if metric in CENTROID_METRICS:
            center = gg.centroid(g, metric, weights=weights)
            costs = weights @ gg.cdist(g, gg.concatenate([center, g]), metric) ** (1 if metric == "kl" else 2)
            assert costs[0] <= costs.min() * (1 + 1e-6)
            assert gg.kmeans(g, 1, metric, weights=weights, rng=seed).cost <= costs[0] * (1 + 1e-6)
        if metric in ["fisher_rao", "hilbert"]:
            assert gg.enclosing_ball(g, metric)[1] <= gg.cdist(g, g, metric).max(axis=1).min() * 1.001
        for method in CLUSTERINGS:
            if metric in (CENTROID_METRICS if method == "kmeans" else SYMMETRIC):
                assert getattr(gg, method)(g, k, metric, rng=seed).converged
                mixture.simplify(k, method, metric, rng=seed)
                gg.quantize(parts, k, method, metric, rng=seed)
        if metric in ["kl", "l2"]:
            mixture.simplify(k, "merge", metric, rng=seed)
            gg.quantize(parts, k, "merge", metric)


@pytest.mark.parametrize("name", SETS + MATRICES)
@pytest.mark.filterwarnings("error::gaussgeo.ConvergenceWarning")
def test_small_subsets_are_answered_and_converge(name):
    raw, g = load_raw(name), load(name)
    for seed in range(SUBSETS if g.dim < 10 else -(-SUBSETS // 6)):
        rng = np.random.default_rng(seed)
        rows = rng.choice(len(g), rng.choice([2, 3, 3, 5, 9] if g.dim < 10 else [2, 3]), replace=False)
        print("seed", seed, "rows", rows.tolist())
        sweep(g[rows], dict.fromkeys([*METRICS, *CURVES, "l2"]), rng)
        if is_semidefinite(raw[rows]):
            sweep(raw[rows], ["wasserstein"], rng)


def is_semidefinite(g):
    values = np.linalg.eigvalsh(g.covariances)
    return np.all(values[:, 0] >= -1e-14 * values[:, -1])
