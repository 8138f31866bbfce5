"""Centroids of many groups in one call, and medians."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from support import CENTROID_METRICS, DENSE, assert_same, random_gaussians, varied_gaussians

every_metric = pytest.mark.parametrize("metric", CENTROID_METRICS)
SQUARED = ["fisher_rao", "calvo_oller", "wasserstein"]


@every_metric
@pytest.mark.parametrize(("d", "size"), [(1, 3), (2, 1), (3, 2), (3, 27), (9, 5), (16, 20), (DENSE, 2)])
def test_each_position_has_its_own_centroid(metric, d, size, rng):
    g, weights = random_gaussians((size, 19), d), rng.uniform(size=(size, 19))
    alone = gg.concatenate([gg.centroid(g[:, j], metric, weights[:, j]) for j in range(19)])
    assert_same(gg.centroid(g, metric, weights, axis=0), alone, 1e-8)


@every_metric
def test_groups_of_any_size_and_any_spread(metric, rng):
    g = varied_gaussians(700, 3)
    groups = np.r_[np.full(500, "large"), rng.choice(list("abcdefghijklmnopqrstuvwxyz"), 199), ["single"]]
    g = g[np.r_[np.arange(500) // 5 * 5, 500:700]]
    alone = gg.concatenate([gg.centroid(g[groups == name], metric) for name in np.unique(groups)])
    assert_same(gg.centroid(g, metric, groups=groups), alone, 1e-6)
    assert_same(gg.centroid(g, metric, groups=groups, workers=1), gg.centroid(g, metric, groups=groups, workers=2))


@pytest.mark.parametrize(
    ("average", "metric"), [(gg.centroid, m) for m in CENTROID_METRICS] + [(gg.median, m) for m in SQUARED]
)
@pytest.mark.parametrize("make", [gg.Gaussians, gg.Gaussians.from_precision])
def test_a_mask_hides_invalid_members(metric, average, make, rng):
    g, mask = random_gaussians((20, 6), 3), rng.uniform(size=(20, 6)) < 0.6
    mask[:, 5] = True
    holed = make(np.where(mask[..., None], g.means, np.nan), g.covariances * mask[..., None, None])
    expected = gg.concatenate([average(make(g.means, g.covariances)[i][mask[i]], metric) for i in range(20)])
    assert_same(average(holed, metric, mask, axis=-1), expected, 1e-7)
    with pytest.raises(gg.InvalidGaussianError) as error:
        average(holed, metric, axis=-1)
    assert error.value.index == tuple(np.argwhere(~mask)[0])


def test_axes_and_weights_follow_numpy(rng):
    g, along = random_gaussians((3, 4, 5), 2), rng.uniform(size=(5, 3))
    for axis, weights in [(None, None), (1, rng.uniform(size=4)), ((0, 2), None), (-1, rng.uniform(size=(3, 4, 5)))]:
        expected = np.stack([np.average(g.means[..., i], axis, weights) for i in range(2)], axis=-1)
        assert_allclose(gg.centroid(g, "kl", weights, axis).means, expected)
    assert_same(gg.centroid(g, "kl", along, (2, 0)), gg.centroid(g, "kl", along.T[:, None], (0, 2)))
    assert gg.centroid(g[:0], axis=1).shape == (0, 5)


def test_diagonal_and_singular_groups_under_transport(rng):
    means, variances = rng.normal(size=(2, 20, 3, 4))
    found = gg.centroid(gg.Gaussians.from_diagonal(means, variances**2), "wasserstein", axis=1)
    assert_allclose(found.variances, np.abs(variances).mean(axis=1) ** 2)
    points = gg.centroid(gg.Gaussians(means, np.zeros((4, 4))), "wasserstein", axis=1)
    assert_allclose(points.means, means.mean(axis=1))
    assert_allclose(points.covariances, 0, atol=1e-250)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"axis": 2}, "axis"),
        ({"axis": (0, 0)}, "axis"),
        ({"axis": 0, "groups": np.zeros((2, 3))}, "not both"),
        ({"groups": [0, 1]}, "groups"),
        ({"axis": 1, "weights": [1, 1]}, "weights"),
        ({"axis": 1, "weights": [[1, 1, 1], [0, 0, 0]]}, "group 1 has none"),
        ({"groups": [[10] * 3, [20] * 3], "weights": [[1, 1, 1], [0, 0, 0]]}, "group 20 has none"),
        ({"groups": np.ma.masked_equal([[0, 0, 0], [1, 1, 2]], 2)}, "groups without masked"),
        ({"groups": [[0, 0, 0], [1, 1, np.nan]]}, "missing"),
    ],
)
def test_bad_groupings_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        gg.centroid(random_gaussians((2, 3), 2), **options)


@pytest.mark.parametrize("metric", SQUARED)
@pytest.mark.parametrize("seed", range(6))
def test_no_search_improves_on_the_median(metric, seed):
    g, weights = random_gaussians(3 + seed, 2, seed), np.random.default_rng(seed).uniform(size=3 + seed)
    median = gg.median(g, metric, weights)
    factor = np.linalg.cholesky(median.covariances)

    def cost(x):
        moved = gg.Gaussians.from_cholesky(median.means + x[:2], factor + np.array([[x[2], 0], [x[3], x[4]]]))
        return weights @ gg.distance(g, moved, metric)

    simplex = np.vstack([np.zeros(5), 0.01 * np.eye(5)])
    best = minimize(
        cost, simplex[0], method="Nelder-Mead", options={"initial_simplex": simplex, "fatol": 1e-13, "xatol": 1e-8}
    )
    assert cost(simplex[0]) <= best.fun * (1 + 1e-11)


@pytest.mark.parametrize("metric", SQUARED)
@pytest.mark.parametrize("d", [1, 3, 20])
def test_the_median_on_a_line_is_the_middle_member(metric, d):
    g = gg.Gaussians(0, np.array([1, 2, 3, 50, 1e8])[:, None, None] * random_gaussians((), d).covariances)
    assert_same(gg.median(g, metric), g[2], 1e-12)
    assert_same(gg.median(g, metric, [1, 1, 1, 1, 4.1]), g[4], 1e-12)


def test_there_is_no_median_under_kl():
    with pytest.raises(ValueError, match="metric with a median"):
        gg.median(random_gaussians(3, 2), "kl")


def test_the_diagonal_median_is_the_full_one(rng):
    g = gg.Gaussians.from_diagonal(rng.normal(size=(9, 4)), rng.uniform(size=(9, 4)))
    assert_same(gg.median(g, "wasserstein"), gg.median((g.means, g.covariances), "wasserstein"), 1e-8)


@pytest.mark.parametrize("cluster", [gg.kmeans, gg.kmedoids])
def test_more_runs_never_cost_more(cluster):
    g = random_gaussians(150, 2, spread=4)
    costs = np.array([[cluster(g, 12, "wasserstein", n_init=n, rng=seed).cost for n in (1, 6)] for seed in range(6)])
    assert (costs[:, 1] <= costs[:, 0]).all()
    assert costs[:, 1].sum() < costs[:, 0].sum()
