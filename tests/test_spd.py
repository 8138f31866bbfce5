"""Distances between plain SPD matrices."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import eigvalsh
from support import DENSE, SIZES, random_gaussians

FORMULAS = {"riemann": np.linalg.norm, "hilbert": np.ptp, "thompson": lambda logs: np.abs(logs).max()}
pytestmark = pytest.mark.parametrize("metric", FORMULAS)


@pytest.mark.parametrize("d", SIZES)
def test_every_driver_equals_scipy(d, metric):
    p = random_gaussians(4, d).covariances
    expected = np.array([[FORMULAS[metric](np.log(eigvalsh(y, x))) for y in p] for x in p]) * (1 - np.eye(4))
    assert_allclose(gg.spd.cdist(p, p, metric), expected, rtol=1e-10)
    assert_allclose(gg.spd.distance(p[:, None], p, metric), expected, rtol=1e-10)
    assert_allclose(gg.spd.pdist(p, metric), expected[np.triu_indices(4, 1)], rtol=1e-10)


@pytest.mark.parametrize("d", [2, 3, 9, DENSE])
def test_graded_and_proportional_matrices(d, metric):
    graded, p = np.logspace(-12, 12, d), random_gaussians((), d).covariances
    expected = FORMULAS[metric](np.log(graded / graded[::-1]))
    assert_allclose(gg.spd.distance(np.diag(graded), np.diag(graded[::-1]), metric), expected, rtol=1e-10)
    expected = FORMULAS[metric](np.full(d, 200 * np.log(2)))
    assert_allclose(gg.spd.distance(p, 2.0**200 * p, metric), expected, rtol=1e-10, atol=1e-12)
    assert_array_equal(gg.spd.distance(p, p, metric), 0)


def test_an_invalid_matrix_is_named(metric):
    with pytest.raises(gg.InvalidGaussianError, match=r"q\[1\].*singular"):
        gg.spd.cdist([np.eye(2)], [np.eye(2), np.ones((2, 2))], metric)
