"""Neighbour search equals brute force, whatever it prunes."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DENSE, METRICS, assert_nearest, random_gaussians, scaled, varied_gaussians


def with_outliers(n, d):
    g = random_gaussians(n, d, spread=30)
    g.means[::50] *= 1e5
    g.covariances[7::60] *= 1e10
    g.covariances[9::70] *= 1e-10
    return g


def with_heavy_tailed_scales(n, d):
    g = random_gaussians(n, d, spread=10)
    return gg.Gaussians(g.means, g.covariances * np.random.default_rng(0).standard_cauchy((n, 1, 1)) ** 4)


LAYOUTS = {
    "overlapping": random_gaussians,
    "scattered": lambda n, d: random_gaussians(n, d, spread=50),
    "varied": varied_gaussians,
    "coincident means": lambda n, d: gg.Gaussians(np.ones(d), varied_gaussians(n, d).covariances),
    "tied covariance": lambda n, d: gg.Gaussians(random_gaussians(n, d, spread=10).means, np.eye(d)),
    "outliers": with_outliers,
    "heavy-tailed scales": with_heavy_tailed_scales,
    "scales alone": lambda n, d: gg.Gaussians(np.ones(d), np.geomspace(1e-9, 1e9, n)[:, None, None] * np.eye(d)),
    "tiny units": lambda n, d: scaled(random_gaussians(n, d, spread=10), 1e-60),
    "far from the origin": lambda n, d: gg.Gaussians(random_gaussians(n, d).means + 1e7, 0.01 * np.eye(d)),
}
every_metric = pytest.mark.parametrize("metric", METRICS)


def ranks_of(queries, data, metric):
    """What orders the neighbours, where that is not their distance."""
    return gg.cdist(queries, data, "bhattacharyya") if metric == "hellinger" else None


@every_metric
@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize(("d", "n"), [(1, 500), (2, 900), (3, 900), (6, 200)])
def test_nearest_equals_brute_force(d, n, layout, metric):
    g = layout(n, d)
    queries, data = g[:70], g[30:]
    matrix, index = gg.cdist(queries, data, metric), gg.NeighborIndex(data, metric)
    ranks = ranks_of(queries, data, metric)
    assert_nearest(gg.nearest(queries, data, 5, metric), matrix, ranks)
    assert_nearest(gg.nearest(queries[:2], data, 3, metric), matrix[:2], ranks_of(queries[:2], data, metric))
    for k in 1, 40:
        assert_nearest(index.query(queries, k), matrix, ranks)


@every_metric
@pytest.mark.parametrize(("d", "n"), [(3, 1), (3, 7), (3, 65), (13, 40), (DENSE, 5)])
def test_every_neighbour_of_small_sets(d, n, metric):
    queries, data = random_gaussians(3, d, 1, spread=5), random_gaussians(n, d, 2, spread=5)
    for k in 1, n:
        assert_nearest(
            gg.nearest(queries, data, k, metric), gg.cdist(queries, data, metric), ranks_of(queries, data, metric)
        )


@every_metric
@pytest.mark.parametrize("distinct", [1, 40])
def test_ties_go_to_the_lower_index(distinct, metric, rng):
    g = random_gaussians(60, 3, spread=10)
    data = g[rng.integers(distinct, size=700)]
    expected = np.argsort(gg.distance(g[:, None], data, metric.replace("hellinger", "bhattacharyya")), kind="stable")[
        :, :25
    ]
    assert_array_equal(gg.nearest(g, data, 25, metric)[1], expected)
    assert_array_equal(gg.NeighborIndex(data, metric).query(g, 25)[1], expected)


def test_hellinger_keeps_its_order_where_it_rounds_to_one(rng):
    places = rng.permutation(300)
    data, query, expected = gg.Gaussians(1000.0 * places[:, None], [[1]]), ([0], [[1]]), np.argsort(places)
    assert_array_equal(gg.nearest(query, data, 4, "hellinger"), [[[0, 1, 1, 1]], [expected[:4]]])
    index = gg.NeighborIndex(data, "hellinger")
    assert_array_equal(index.query_radius(query, 1)[1], [expected])
    assert_array_equal(index.query_radius(query, np.nextafter(1, 0))[1], [expected[:1]])


def test_a_radius_near_one_cuts_where_the_hellinger_distances_do():
    data, query = gg.Gaussians(np.linspace(0, 19, 2000)[:, None], [[1]]), ([0], [[1]])
    index, row = gg.NeighborIndex(data, "hellinger"), gg.distance(query, data, "hellinger")
    for r in row[::7]:
        assert_array_equal(index.query_radius(query, r)[0], [row[row <= r]])


@every_metric
@pytest.mark.parametrize("layout", ["scattered", "coincident means", "outliers", "heavy-tailed scales"])
def test_query_radius(layout, metric):
    data = LAYOUTS[layout](600, 3)
    queries, index = data[:40], gg.NeighborIndex(data, metric)
    matrix = gg.distance(queries[:, None], data, metric)
    ranks = gg.distance(queries[:, None], data, metric.replace("hellinger", "bhattacharyya"))
    # The middle radius is itself a distance, which must be included.
    for r in 0, np.sort(matrix.ravel())[300], np.inf:
        for row, order, distances, indices in zip(matrix, ranks, *index.query_radius(queries, r), strict=True):
            assert_array_equal(indices, np.argsort(order, kind="stable")[: np.sum(row <= r)])
            assert_allclose(distances, row[indices], rtol=2e-10)


@every_metric
def test_results_ignore_the_thread_count(metric):
    g = random_gaussians(2000, 2, spread=30)
    assert_array_equal(gg.nearest(g, g, 4, metric, workers=1), gg.nearest(g, g, 4, metric, workers=3))


def test_wasserstein_neighbours_of_singular_gaussians(rng):
    lines = rng.normal(size=(400, 3, 1)) * (rng.uniform(size=(400, 1, 1)) < 0.7)
    g = gg.Gaussians(rng.normal(size=(400, 3)), lines @ lines.swapaxes(1, 2))
    assert_nearest(gg.nearest(g, g, 6, "wasserstein"), gg.cdist(g, g, "wasserstein"))


def test_an_index_owns_its_data():
    data, queries = random_gaussians(100, 2, 1), random_gaussians(5, 2, 2)
    index, matrix = gg.NeighborIndex(data), gg.cdist(queries, data)
    data.means[:] = np.nan
    assert_nearest(index.query(queries, 3), matrix)


def test_no_queries():
    g = random_gaussians(5, 2)
    assert [part.shape for part in gg.nearest(g[:0], g, 2)] == [(0, 2), (0, 2)]
    assert gg.NeighborIndex(g).query_radius(g[:0], 1) == ([], [])


def test_refusals():
    good, bad = random_gaussians(300, 2), random_gaussians(300, 2)
    bad.means[123] = np.inf
    with pytest.raises(gg.InvalidGaussianError, match=r"data\[123\]"):
        gg.nearest(good, bad)
    with pytest.raises(gg.InvalidGaussianError, match=r"queries\[123\]"):
        gg.nearest(bad, good)
    index = gg.NeighborIndex(good)
    for r in -1, np.nan:
        with pytest.raises(ValueError, match="expected"):
            index.query_radius(good, r)
    with pytest.raises(ValueError, match="expected"):
        index.query(random_gaussians(3, 3))
