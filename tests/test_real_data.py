"""Real sets of Gaussians, which are not part of the project. GAUSSGEO_DATA names their folder."""

import functools
import json
import os
from pathlib import Path

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import METRICS, assert_nearest, missed_cases

FOLDER = Path(os.environ.get("GAUSSGEO_DATA", ""))
pytestmark = pytest.mark.skipif("GAUSSGEO_DATA" not in os.environ, reason="GAUSSGEO_DATA is not set")
every_set = pytest.mark.parametrize(
    "name",
    [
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
    ],
)


@functools.cache
def load(name):
    with np.load(FOLDER / f"{name}.npz") as file:
        if "covariances" in file:
            return gg.Gaussians(file["means"], file["covariances"]).regularized()
        scales = np.exp(file["log_scales"].astype(float))
        return gg.Gaussians.from_scale_rotation(file["means"], scales, file["quats_wxyz"]).regularized()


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
    assert_allclose(gg.distance(b, a), exact, rtol=1e-6)
    assert np.all((lower <= exact * (1 + 1e-6)) & (exact <= upper * (1 + 1e-6)))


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
    assert_nearest(gg.nearest(queries, data, 8, metric), gg.cdist(queries, data, metric))
