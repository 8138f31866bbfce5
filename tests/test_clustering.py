"""k-center, k-medoids and k-means."""

from itertools import combinations

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import adjusted_rand_score
from support import (
    CENTROID_METRICS,
    SYMMETRIC,
    TRUE_METRICS,
    assert_same,
    blobs,
    random_gaussians,
    scaled,
    varied_gaussians,
)

WEIGHTED = [(gg.kmedoids, metric) for metric in SYMMETRIC] + [(gg.kmeans, metric) for metric in CENTROID_METRICS]
every_weighted = pytest.mark.parametrize(("cluster", "metric"), WEIGHTED)
every_method = pytest.mark.parametrize(("cluster", "metric"), WEIGHTED + [(gg.kcenter, metric) for metric in SYMMETRIC])


def assert_consistent(result, g, k, cluster, metric, weights=1.0):
    matrix = gg.cdist(g, result.centers, metric)
    least = matrix.min(axis=1)
    assert_array_equal(np.unique(result.labels), np.arange(k))
    assert_allclose(result.distances, least, rtol=1e-9, atol=1e-12)
    assert_allclose(matrix[np.arange(len(g)), result.labels], least, rtol=1e-9, atol=1e-12)
    exponent = 2 if cluster is gg.kmeans and metric != "kl" else 1
    cost = least.max() if cluster is gg.kcenter else np.sum(weights * least**exponent)
    assert_allclose(result.cost, cost, rtol=1e-9, atol=1e-12)
    if cluster is not gg.kmeans:
        assert len(set(result.indices)) == k
        assert_same(result.centers, g[result.indices])


@every_method
@pytest.mark.parametrize("make", [random_gaussians, varied_gaussians])
@pytest.mark.parametrize(("d", "n", "k"), [(1, 1, 1), (2, 30, 1), (2, 11, 11), (3, 150, 7), (6, 40, 3)])
def test_labels_distances_and_cost_agree_with_the_centres(d, n, k, make, cluster, metric):
    g = make(n, d)
    result = cluster(g, k, metric, rng=0)
    assert_consistent(result, g, k, cluster, metric)
    assert result.converged
    assert k < n or result.cost < 1e-12


@every_method
def test_separate_groups_are_found(cluster, metric):
    g, groups = blobs(4, 20, 3)
    assert adjusted_rand_score(cluster(g, 4, metric, rng=0).labels, groups) == 1


@every_method
@pytest.mark.parametrize("distinct", [1, 3])
def test_more_clusters_than_distinct_gaussians(distinct, cluster, metric):
    g = random_gaussians(distinct, 2)[np.arange(20) % distinct]
    result = cluster(g, 5, metric, rng=0)
    assert_consistent(result, g, 5, cluster, metric)
    assert result.converged
    assert result.cost < 1e-12


@every_weighted
@pytest.mark.parametrize("weighted", [2, 20])
def test_zero_weights_get_labels_but_do_not_pull(weighted, cluster, metric, rng):
    g, weights = random_gaussians(40, 2), np.r_[rng.uniform(1, 2, weighted), np.zeros(40 - weighted)]
    g.means[weighted:] += 1000
    result = cluster(g, 3, metric, weights=weights, rng=0)
    assert_consistent(result, g, 3, cluster, metric, weights)
    assert np.sum(result.centers.means[:, 0] < 10) == min(weighted, 3)


@every_method
def test_one_seed_gives_one_result(cluster, metric):
    g = random_gaussians(700, 2, spread=5)
    first, second = cluster(g, 9, metric, rng=5, workers=1), cluster(g, 9, metric, rng=5, workers=3)
    assert_same(first.centers, second.centers)
    assert_array_equal(first.labels, second.labels)
    assert first.cost == second.cost


@every_method
def test_scaling_the_data_scales_the_centres(cluster, metric):
    g = random_gaussians(60, 2)
    plain, small = cluster(g, 4, metric, rng=1), cluster(scaled(g, 1e-6), 4, metric, rng=1)
    assert_array_equal(small.labels, plain.labels)
    assert_same(small.centers, scaled(plain.centers, 1e-6), 1e-7)


@pytest.mark.parametrize("metric", TRUE_METRICS)
@pytest.mark.parametrize("seed", range(5))
def test_kcenter_is_within_twice_the_optimum(seed, metric):
    g = random_gaussians(13, 2, seed, spread=3)
    matrix = gg.cdist(g, g, metric)
    optimum = min(matrix[:, chosen].min(axis=1).max() for chosen in combinations(range(13), 3))
    assert optimum * (1 - 1e-9) <= gg.kcenter(g, 3, metric, rng=seed).cost <= 2 * optimum


@pytest.mark.parametrize("metric", SYMMETRIC)
def test_kcenter_takes_the_farthest_each_time(metric):
    g = random_gaussians(500, 3, spread=5)
    chosen = gg.kcenter(g, 30, metric, rng=0).indices
    gaps = np.minimum.accumulate(gg.cdist(g[chosen], g, metric))[:-1]
    assert_allclose(gaps[np.arange(29), chosen[1:]], gaps.max(axis=1), rtol=1e-9)


@pytest.mark.parametrize("metric", SYMMETRIC)
@pytest.mark.parametrize("k", [1, 2, 6])
def test_no_swap_improves_the_medoids(k, metric, rng):
    g, weights = random_gaussians(80, 2, spread=3), rng.uniform(size=80)
    result, matrix = gg.kmedoids(g, k, metric, weights=weights, rng=0), gg.cdist(g, g, metric)
    for dropped in range(k):
        others = matrix[np.delete(result.indices, dropped)].min(axis=0, initial=np.inf)
        assert (np.minimum(matrix, others) @ weights).min() >= result.cost * (1 - 1e-9)


@pytest.mark.parametrize("cluster", [gg.kmedoids, gg.kcenter])
@pytest.mark.parametrize(("n", "variance"), [(240, 1e-8), (240, 1e-4), (240, 1e-2), (6400, 1e-4)])
def test_hellinger_finds_groups_whose_members_hardly_overlap(n, variance, cluster, rng):
    groups = np.arange(n) % 4
    g = gg.Gaussians(rng.normal(size=(n, 2)) + 50 * groups[:, None], variance * np.eye(2))
    result = cluster(g, 4, "hellinger", rng=0)
    assert_consistent(result, g, 4, cluster, "hellinger")
    assert adjusted_rand_score(result.labels, groups) == 1
    assert_array_equal(result.indices, cluster(g, 4, "bhattacharyya", rng=0).indices)


def test_kmedoids_samples_a_large_set():
    g, groups = blobs(5, 4000, 2)
    result = gg.kmedoids(g, 5, "hilbert", rng=0)
    assert_consistent(result, g, 5, gg.kmedoids, "hilbert")
    assert adjusted_rand_score(result.labels, groups) == 1


@pytest.mark.parametrize("metric", CENTROID_METRICS)
def test_kmeans_descends_to_the_centroids_of_its_clusters(metric, rng):
    g, weights = random_gaussians(300, 3, spread=3), rng.uniform(size=300)
    with pytest.warns(gg.ConvergenceWarning, match="max_iter") as caught:
        results = [gg.kmeans(g, 5, metric, weights=weights, rng=0, max_iter=cap) for cap in (1, 2, 4, 100)]
    assert [warning.filename for warning in caught] == [__file__] * 3
    assert np.all(np.diff([result.cost for result in results]) <= 0)
    first, last = results[0], results[-1]
    assert (first.iterations, first.converged, last.converged) == (1, False, True)
    assert_consistent(first, g, 5, gg.kmeans, metric, weights)
    for label, center in enumerate(last.centers):
        assert_same(center, gg.centroid(g, metric, weights=weights * (last.labels == label)), 1e-6)


@pytest.mark.parametrize("metric", ["kl", "wasserstein"])
def test_kmeans_stops_when_the_cost_stops_falling(metric):
    g = random_gaussians(5000, 3, spread=3)
    loose, default, exact = (gg.kmeans(g, 12, metric, rng=0, **tol) for tol in ({"tol": 1e-2}, {}, {"tol": 0}))
    assert (loose.converged, default.converged, exact.converged) == (True, True, True)
    assert loose.iterations < default.iterations <= exact.iterations
    assert exact.cost <= default.cost <= exact.cost * 1.001 < loose.cost
    assert_consistent(loose, g, 12, gg.kmeans, metric)
    for tol in -1, np.nan, np.inf:
        with pytest.raises(ValueError, match="tol"):
            gg.kmeans(g, 2, metric, tol=tol)


@pytest.mark.parametrize(("cluster", "metric"), [(gg.kcenter, "kl"), (gg.kmedoids, "kl"), (gg.kmeans, "hilbert")])
def test_refusals(cluster, metric):
    g = random_gaussians(50, 2)
    with pytest.raises(ValueError, match="expected"):
        cluster(g, 2, metric)
    g.covariances[31] = 0
    with pytest.raises(gg.InvalidGaussianError, match=r"\[31\]"):
        cluster(g, 2)
