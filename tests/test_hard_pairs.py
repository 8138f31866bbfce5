"""Inputs at the edges of the fast paths and the searches, with values from closed forms or brute force."""

import gaussgeo as gg
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from support import DENSE, METRICS, random_gaussians

GRADED = [
    ([[14, 3], [3, 19]], [1e-5, 1e6]),
    ([[12, -10, 9], [-10, 15, -13], [9, -13, 14]], [1e-3, 1e6, 1]),
    ([[15, -4, -10, -15], [-4, 4, 1, 6], [-10, 1, 10, 9], [-15, 6, 9, 24]], [1e-4, 0.1, 1e-5, 1e4]),
]


@pytest.mark.parametrize("metric", METRICS)
def test_a_thin_splat_is_at_zero_from_itself(metric, rng):
    g = gg.Gaussians.from_scale_rotation(np.zeros(3), [1, 1, 1e-8], rng.normal(size=(5000, 4)))
    assert_array_equal(gg.distance(g, g, metric), 0)


@pytest.mark.parametrize("size", [1e-2, 1e-3, 1e-4])
@pytest.mark.parametrize("d", [2, 5, 12])
def test_close_eigenvalues_are_not_deflated_early(d, size, rng):
    logs, turn = size * rng.normal(size=(50, d)), np.linalg.qr(rng.normal(size=(50, d, d)))[0]
    b = gg.Gaussians(np.zeros(d), turn * np.exp(logs)[:, None] @ turn.swapaxes(1, 2))
    found = gg.distance((np.zeros(d), np.eye(d)), b, "calvo_oller")
    assert_allclose(found, np.linalg.norm(logs, axis=1) / np.sqrt(2), rtol=1e-10)


@pytest.mark.parametrize("d", [9, DENSE - 1, 130])
def test_an_extreme_eigenvalue_that_repeats_many_times(d):
    a = random_gaussians((), d)
    assert_allclose(gg.distance(a, (a.means, np.exp(1e-3) * a.covariances), "hilbert"), 1e-3, rtol=1e-10)


@pytest.mark.parametrize(("shape", "units"), GRADED)
def test_wasserstein_with_a_narrow_coordinate_before_a_wide_one(shape, units):
    covariance, mean = np.array(shape) * np.outer(units, units), np.zeros(len(units))
    growth = 2.0**-20
    found = gg.distance((mean, covariance), (mean, (1 + growth) ** 2 * covariance), "wasserstein")
    assert_allclose(found, growth * np.sqrt(np.trace(covariance)), rtol=1e-8)
    middle = gg.geodesic((mean, covariance), (mean, 4 * covariance), 0.5, "wasserstein")
    assert_allclose(middle.covariances, 2.25 * covariance, rtol=1e-10)


@pytest.mark.parametrize(("d", "rank"), [(6, 3), (20, 10), (60, 30)])
def test_wasserstein_takes_singular_covariances_rounded_to_float32(d, rank, rng):
    roots = rng.normal(size=(300, d, rank))
    rounded = (roots @ roots.swapaxes(1, 2)).astype(np.float32)
    found = gg.distance((np.zeros(d), rounded), (np.zeros(d), np.zeros((d, d))), "wasserstein")
    assert_allclose(found, np.linalg.norm(roots, axis=(1, 2)), rtol=1e-4)


@pytest.mark.parametrize("d", [3, 4, 10])
def test_bhattacharyya_when_two_moderate_pivots_hide_a_thin_axis(d, rng):
    for _ in range(10):
        factor = np.eye(d)
        factor[-2, -3:-1], factor[-1, -2:] = [1, rng.uniform(7e-3, 1e-2)], [1, rng.uniform(7e-3, 1e-2)]
        a, b = (np.zeros(d), factor), (rng.normal(size=d), factor * rng.uniform(0.5, 2, d))
        found = gg.distance(gg.Gaussians.from_cholesky(*a), gg.Gaussians.from_cholesky(*b), "bhattacharyya")
        assert_allclose(found, reference.factor_distances(a, b)["bhattacharyya"], rtol=1e-10)


@pytest.mark.parametrize("d", [2, 3, 4])
def test_calvo_oller_when_neither_direction_shows_the_middle_eigenvalues(d, rng):
    for _ in range(20):
        a, b = ((1e5 * rng.normal(size=d), np.linalg.cholesky(g.covariances)) for g in random_gaussians(2, d, rng))
        found = gg.distance(gg.Gaussians.from_cholesky(*a), gg.Gaussians.from_cholesky(*b), "calvo_oller")
        assert_allclose(found, reference.factor_distances(a, b)["calvo_oller"], rtol=1e-10)


def test_the_calvo_oller_centroid_of_distant_gaussians_is_the_lowest_minimum():
    g = gg.Gaussians.from_diagonal([[-266], [157], [122], [-187], [-440]], [[0.32], [0.15], [0.024], [6.4], [3.1]])
    weights = np.array([0.665, 0.123, 0.674, 0.03, 0.354])

    def cost(center):
        return weights @ gg.distance(g, center, "calvo_oller") ** 2

    def cost_at(x):
        return cost(([x[0]], [[np.exp(x[1])]]))

    starts = [[mean, log_variance] for mean in g.means[:, 0] for log_variance in (0, 10)]
    least = min(minimize(cost_at, start, method="Nelder-Mead").fun for start in starts)
    assert cost(gg.centroid(g, "calvo_oller", weights=weights)) <= least * (1 + 1e-9)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("layout", ["sites", "wide", "sparse", "tight"])
def test_neighbours_where_the_tree_needs_more_than_the_means(layout, metric, rng):
    g = random_gaussians(3000, 2, spread=30)
    means, covariances = g.means, g.covariances.copy()
    if layout == "sites":
        means = means[np.arange(3000) % 5]
    elif layout == "wide":
        covariances[::100] *= 1e8
    elif layout == "sparse":
        means = 300 * means
    else:
        means, covariances = 1e-14 * means, covariances[0] + 1e-13 * covariances
    g = gg.Gaussians(means, covariances)
    queries = g[rng.integers(3000, size=40)]
    matrix = gg.cdist(queries, g, metric)
    distances, indices = gg.NeighborIndex(g, metric).query(queries, 5)
    ranks = gg.cdist(queries, g, "bhattacharyya") if metric == "hellinger" else matrix
    assert_array_equal(indices, np.argsort(ranks, axis=1, kind="stable")[:, :5])
    assert_array_equal(distances, np.sort(matrix, axis=1)[:, :5])
