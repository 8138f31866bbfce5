"""Functions, means and geodesics of plain matrices."""

import gaussgeo as gg
import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from support import DENSE, SIZES, random_gaussians

RIEMANNIAN = ["riemann", "log_euclidean"]


def by_eigh(function, p):
    values, vectors = np.linalg.eigh(p)
    return vectors * function(values)[..., None, :] @ vectors.swapaxes(-1, -2)


@pytest.mark.parametrize("d", SIZES)
@pytest.mark.parametrize("n", [1, 19])
def test_functions_equal_numpy(d, n):
    p = random_gaussians(n, d).covariances
    assert_allclose(gg.spd.logm(p), by_eigh(np.log, p), atol=1e-12)
    assert_allclose(gg.spd.expm(p - np.eye(d)), by_eigh(np.exp, p - np.eye(d)), rtol=1e-12, atol=1e-11)
    assert_allclose(gg.spd.powm(p, -0.3), by_eigh(lambda x: x**-0.3, p), atol=1e-12)


@pytest.mark.parametrize("d", [2, 3, 6])
def test_the_logarithm_of_a_matrix_with_unlike_units(d, rng):
    units = 10 ** rng.uniform(-12, 12, d)
    p = random_gaussians((), d).covariances * np.outer(units, units)
    with mpmath.workdps(100):
        values, vectors = mpmath.eigsy(mpmath.matrix(p.tolist()))
        expected = vectors * mpmath.diag([mpmath.log(value) for value in values]) * vectors.T
    assert_allclose(gg.spd.logm(p), np.array(expected.tolist(), float), atol=1e-12)


def test_functions_at_the_edge_of_the_cone():
    assert_allclose(
        gg.spd.powm([np.ones((2, 2)), np.zeros((2, 2))], 0.5), [np.full((2, 2), 0.5**0.5), np.zeros((2, 2))]
    )
    for call in gg.spd.logm, lambda p: gg.spd.powm(p, -1):
        with pytest.raises(gg.InvalidGaussianError, match=r"p\[1\].*spd.regularized"):
            call([np.eye(2), np.ones((2, 2))])
    with pytest.raises(gg.OutOfRangeError):
        gg.spd.expm([[1000]])
    with pytest.raises(ValueError, match="not symmetric"):
        gg.spd.expm([[0, 1], [0, 0]])


@pytest.mark.parametrize("d", [1, 3, 16, DENSE])
def test_log_euclidean_distances(d):
    p = random_gaussians(30, d).covariances
    logs = by_eigh(np.log, p).reshape(30, -1)
    expected = cdist(logs, logs)
    assert_allclose(gg.spd.cdist(p, p, "log_euclidean"), expected, rtol=1e-10)
    assert_allclose(gg.spd.distance(p[:, None], p, "log_euclidean"), expected, rtol=1e-10)
    assert_allclose(gg.spd.pdist(p, "log_euclidean"), expected[np.triu_indices(30, 1)], rtol=1e-10)
    assert_array_equal(gg.spd.cdist(p[3], p, "log_euclidean")[0, 3], 0)
    with pytest.raises(gg.InvalidGaussianError, match=r"q\[1\] .*1 of 2"):
        gg.spd.distance(p[:, None], [p[0], -p[0]], "log_euclidean")


@pytest.mark.parametrize("d", [1, 3, 16, DENSE])
def test_means_meet_their_definitions(d, rng):
    p, weights = random_gaussians((17, 4), d).covariances.copy(), rng.uniform(size=(17, 4))
    shares = (weights / weights.sum(axis=1, keepdims=True))[..., None, None]
    expected = by_eigh(np.exp, (shares * by_eigh(np.log, p)).sum(axis=1))
    whitener = by_eigh(lambda x: x**-0.5, gg.spd.mean(p, weights=weights, axis=1))[:, None]
    assert_allclose((shares * by_eigh(np.log, whitener @ p @ whitener)).sum(axis=1), 0, atol=1e-9)
    masked = np.concatenate([p, np.full((17, 1, d, d), np.nan)], axis=1)
    assert_allclose(gg.spd.mean(masked, "log_euclidean", np.pad(weights, ((0, 0), (0, 1))), -1), expected, atol=1e-12)


@pytest.mark.parametrize("metric", RIEMANNIAN)
@pytest.mark.parametrize("d", [1, 3, 16])
def test_geodesics_have_constant_speed(metric, d):
    p, q = random_gaussians((2, 5), d).covariances
    t = np.linspace(-0.5, 1.5, 5)
    points, length = gg.spd.geodesic(p, q, t, metric), gg.spd.distance(p, q, metric)
    assert_allclose(gg.spd.distance(p, points, metric), np.abs(t)[:, None] * length, atol=1e-10)
    assert_allclose(gg.spd.distance(q, points, metric), np.abs(1 - t)[:, None] * length, atol=1e-10)
    assert_allclose(gg.spd.geodesic(p, q, t, metric, paired=True), points[range(5), range(5)], atol=1e-10)
    with pytest.raises(gg.InvalidGaussianError, match=r"q\[0\]"):
        gg.spd.geodesic(p, -q, 0.5, metric)


def test_only_riemannian_metrics_have_means():
    with pytest.raises(ValueError, match="riemann or log_euclidean"):
        gg.spd.mean([np.eye(2)], "thompson")
