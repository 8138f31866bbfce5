"""The routes of the dense back end, which takes every pair from d = 57 and single pairs long before that."""

import gaussgeo as gg
import numpy as np
import oracle
import pytest
import reference
from numpy.testing import assert_allclose
from scipy import linalg
from support import random_gaussians

CONE = ["hilbert", "calvo_oller"]


def features(count, d, rng):
    """Centred samples whose spectrum decays, as that of a network's features does. Two sets share their axes."""
    axes = np.linalg.qr(np.random.default_rng(d).normal(size=(d, d))).Q
    samples = rng.normal(size=(count, d)) * np.arange(1, d + 1) ** -1.0 @ axes
    return (samples - samples.mean(0)) / np.sqrt(count - 1)


@pytest.mark.parametrize("step", [1, 1e-2, 1e-4])
@pytest.mark.parametrize("decades", [0, 3, 12])
def test_one_pair_against_the_oracle(decades, step, rng):
    g = random_gaussians(2, 20, seed=decades)
    units = np.logspace(0, -decades, g.dim)[rng.permutation(g.dim)]
    means, covariances = g.means * units, g.covariances * np.outer(units, units)
    a = means[0], covariances[0]
    b = means[0] + step * means[1], covariances[0] + step * (covariances[1] - covariances[0])
    for metric, expected in oracle.closed_forms(*a, *b)[0].items():
        assert_allclose(gg.distance(a, b, metric), expected, rtol=1e-10, err_msg=metric)


@pytest.mark.parametrize("d", [79, 80, 128, 129])
@pytest.mark.parametrize("shift", [0, 1, 30], ids=["crowded ends", "near", "isolated ends"])
def test_the_cone_distances_against_scipy(shift, d):
    a, b = random_gaussians(2, d, seed=d, spread=shift)
    for metric in CONE:
        assert_allclose(gg.distance(a, b, metric), reference.distance(a, b, metric), rtol=1e-10, err_msg=metric)


@pytest.mark.parametrize("gap", [0, 1e-12, 1e-9, 1e-6, 1e-2])
@pytest.mark.parametrize("units", [1, 1e-60, 1e60])
@pytest.mark.parametrize("d", [128, 220])
def test_hilbert_tells_an_end_from_its_neighbour(d, units, gap, rng):
    values = np.r_[300, 300 * (1 - gap), 0.01, 0.01 * (1 + gap), rng.uniform(0.8, 1.2, d - 4)]
    axes = np.linalg.qr(rng.normal(size=(d, d))).Q
    factor = np.linalg.cholesky(random_gaussians((), d).covariances)
    p, q = factor @ factor.T, factor @ axes * (values * units) @ axes.T @ factor.T
    assert_allclose(gg.spd.distance(p, q, "hilbert"), np.log(3e4), rtol=1e-10)
    assert_allclose(gg.spd.distance(p, q, "thompson"), abs(np.log(values * units)).max(), rtol=1e-10)


@pytest.mark.parametrize("counts", [(900, 900), (150, 150), (100, 200), (200, 900)])
@pytest.mark.parametrize("dead", [0, 1])
def test_the_frechet_distance_of_two_samples(dead, counts, rng):
    x, y = (features(count, 300, rng) * (np.arange(300) % 60 >= dead) for count in counts)
    expected = np.sqrt(np.sum(x * x) + np.sum(y * y) - 2 * linalg.svdvals(x @ y.T).sum())
    a, b = (np.zeros(300), x.T @ x), (np.zeros(300), y.T @ y)
    assert_allclose([gg.distance(a, b, "wasserstein"), gg.distance(b, a, "wasserstein")], expected, rtol=1e-10)


@pytest.mark.parametrize("d", [64, 200])
@pytest.mark.parametrize("rank", [0.5, 3], ids=["singular", "definite"])
@pytest.mark.parametrize("step", [1e-2, 1e-4])
def test_wasserstein_along_a_known_transport(step, rank, d, rng):
    x = features(int(rank * d), d, rng)
    draws = rng.normal(size=(d, d))
    moves = x @ (draws + draws.T) * (step / np.sqrt(d))
    a, b = (np.zeros(d), x.T @ x), (np.zeros(d), (x + moves).T @ (x + moves))
    assert_allclose(gg.distance(a, b, "wasserstein"), np.linalg.norm(moves), rtol=1e-10)


@pytest.mark.parametrize("d", [3, 20, 64, 200])
@pytest.mark.parametrize("step", [0.3, 1e-3, 1e-9])
def test_close_pairs_with_a_known_spectrum(step, d, rng):
    """The factors are a well-conditioned matrix of small integers times a diagonal, so that they are exact."""
    mixing = 4 * d * np.eye(d) + np.tril(rng.integers(-3, 4, size=(d, d)))
    s = 1 + np.round(step * rng.uniform(-1, 1, d) * 2.0**40) / 2.0**40
    a, b = (gg.Gaussians.from_cholesky(np.zeros(d), factor) for factor in (mixing, mixing * s))
    logs = 2 * np.log(s)
    expected = {
        "hilbert": logs.max(initial=0) - logs.min(initial=0),
        "calvo_oller": np.linalg.norm(logs) / np.sqrt(2),
        "bhattacharyya": np.log1p((s - 1) ** 2 / (2 * s)).sum() / 2,
    }
    for metric, value in expected.items():
        assert_allclose(gg.distance(a, b, metric), value, rtol=1e-10, err_msg=metric)


@pytest.mark.parametrize("d", [12, 20, 40, 56])
@pytest.mark.parametrize("metric", [*CONE, "wasserstein", "bhattacharyya", "fisher_rao"])
def test_a_pair_alone_agrees_with_the_same_pair_in_a_batch(metric, d):
    a, b = random_gaussians((2, 16), d)
    assert_allclose([gg.distance(a[i], b[i], metric) for i in range(3)], gg.distance(a, b, metric)[:3], rtol=1e-10)
