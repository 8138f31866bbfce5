"""Diagonal and tied batches, which are never expanded as a whole."""

import pickle

import dask.array as da
import gaussgeo as gg
import gaussgeo.dask
import numpy as np
import oracle
import pytest
from scipy import special, stats
from support import METRICS, SYMMETRIC, TRUE_METRICS, assert_nearest, assert_same, random_gaussians

TOLERANCE = 2e-10


def diagonal(n, d, seed=0):
    """Ordinary, distant, thin and nearly equal Gaussians."""
    rng = np.random.default_rng(seed)
    means, variances = rng.normal(size=(n, d)) / np.sqrt(d), np.exp(rng.normal(size=(n, d)))
    means[1::5] *= 100
    variances[2::5] **= 3
    means[3::5], variances[3::5] = means[0] + 1e-3 * means[3::5], variances[0] * variances[3::5] ** 1e-3
    return gg.Gaussians.from_diagonal(means, variances)


def tied(n, d, seed=0):
    return gg.Gaussians(diagonal(n, d, seed).means, random_gaussians((), d, seed).covariances)


def full(g):
    return gg.Gaussians(g.means, g.covariances.copy())


def hard_pairs(d, rng):
    def normal(scale=1.0):
        return scale * rng.normal(size=d)

    mean, variance = normal(), np.exp(normal())
    for size in [1e-12, 1e-7, 1e-3, 1, 10]:
        yield mean, variance, mean + normal(size), variance * np.exp(normal(size))
        yield mean, variance, mean, variance * np.exp(normal(size))
        yield mean, variance, mean + normal(size), variance
    for far in [1e-9, 1e3, 1e8]:
        yield mean, variance, mean + normal(far), variance * np.exp(normal())
        yield mean, variance, mean + normal(far) * (np.arange(d) % 2), variance * np.exp(normal(3))
        yield mean, variance, mean + normal(far), variance * 7
    units = 10 ** rng.uniform(-60, 60, d)
    yield mean * units, variance * units**2, normal() * units, np.exp(normal()) * units**2


@pytest.mark.parametrize("d", [1, 2, 3, 5])
@pytest.mark.parametrize("equal", [0, 8])
def test_hard_pairs_agree_with_high_precision(d, equal, rng):
    for m0, v0, m1, v1 in hard_pairs(d, rng):
        expected = oracle.distances(m0, np.diag(v0), m1, np.diag(v1))[0]
        # Equal axes change no distance, and from nine on every metric takes its diagonal route.
        a, b = (
            gg.Gaussians.from_diagonal(np.r_[m, [1] * equal], np.r_[v, [2] * equal]) for m, v in [(m0, v0), (m1, v1)]
        )
        for metric, value in expected.items():
            # A rounding of the input moves each Gaussian by this much.
            slack = 1e-15 * (np.sqrt(value) if metric in ("kl", "jeffreys", "bhattacharyya") else 1)
            np.testing.assert_allclose(gg.distance(a, b, metric), value, TOLERANCE, slack, err_msg=metric)
            many = gg.cdist(gg.concatenate([a] * 20 + [b] * 10), gg.concatenate([b] * 30), metric)
            np.testing.assert_allclose(many[:20], value, TOLERANCE, slack, err_msg=metric)
            assert not many[20:].any()


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [1, 3, 7, 9, 20, 70])
@pytest.mark.parametrize("kinds", [(diagonal, diagonal), (diagonal, tied), (tied, tied), (random_gaussians, diagonal)])
def test_every_driver_agrees_with_full_matrices(metric, d, kinds):
    n = 27 if d < 70 else 6
    a, b = (kind(n, d, seed) for seed, kind in enumerate(kinds))
    expected = gg.cdist(full(a), full(b), metric)
    np.testing.assert_allclose(gg.cdist(a, b, metric), expected, rtol=TOLERANCE)
    np.testing.assert_allclose(gg.cdist(a[:2], b, metric), expected[:2], rtol=TOLERANCE)
    np.testing.assert_allclose(gg.cdist(a, b[:2], metric), expected[:, :2], rtol=TOLERANCE)
    np.testing.assert_allclose(gg.distance(a, b, metric), expected.diagonal(), rtol=TOLERANCE)
    assert_nearest(gg.nearest(a, b, 3, metric), expected, ranks_of(a, b, metric))
    assert_nearest(gg.NeighborIndex(b, metric).query(a, 3), expected, ranks_of(a, b, metric))
    if metric in SYMMETRIC:
        np.testing.assert_allclose(gg.pdist(b, metric), gg.pdist(full(b), metric), rtol=TOLERANCE)


def ranks_of(a, b, metric):
    return gg.cdist(a, b, "bhattacharyya") if metric == "hellinger" else None


@pytest.mark.parametrize("metric", ["kl", "jeffreys", "wasserstein", "bhattacharyya"])
@pytest.mark.parametrize("kind", [diagonal, tied])
@pytest.mark.parametrize(("n", "m"), [(30, 1500), (600, 1100), (1500, 30)])
def test_many_tiles(metric, kind, n, m):
    a, b = kind(n, 10), kind(m, 10)
    expected = gg.cdist(full(a), full(b), metric)
    np.testing.assert_allclose(gg.cdist(a, b, metric), expected, rtol=TOLERANCE)
    assert_nearest(gg.nearest(a, b, 4, metric), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_a_dimension_whose_matrices_would_not_fit_in_memory(metric):
    small = diagonal(4, 3)
    padding = [(0, 0), (0, 200_000)]
    g = gg.Gaussians.from_diagonal(np.pad(small.means, padding), np.pad(small.variances, padding, constant_values=2))
    expected = gg.cdist(full(small), full(small), metric)
    np.testing.assert_allclose(gg.cdist(g, g, metric), expected, rtol=TOLERANCE)
    assert_nearest(gg.NeighborIndex(g, metric).query(g, 2), expected, ranks_of(small, small, metric))
    assert g.is_valid().all()
    np.testing.assert_array_equal(g.regularized().variances, g.variances)


@pytest.mark.parametrize("kind", [diagonal, tied])
@pytest.mark.parametrize("metric", TRUE_METRICS)
@pytest.mark.parametrize("cluster", [gg.kcenter, gg.kmedoids])
@pytest.mark.parametrize("d", [7, 10])
def test_clusters_are_those_of_full_matrices(kind, metric, cluster, d):
    g = kind(60, d)
    found, expected = cluster(g, 4, metric, rng=0), cluster(full(g), 4, metric, rng=0)
    np.testing.assert_array_equal(found.labels, expected.labels)
    assert_same(found.centers, expected.centers)


@pytest.mark.parametrize("kind", [diagonal, tied])
@pytest.mark.parametrize("d", [2, 9, 70])
def test_densities_agree_with_scipy(kind, d, rng):
    g, weights, points = kind(20, d), rng.dirichlet(np.ones(20)), rng.normal(size=(11, d))
    terms = [stats.multivariate_normal(own.means, own.covariances).logpdf(points) for own in g]
    expected = special.logsumexp(terms, axis=0, b=weights[:, None])
    np.testing.assert_allclose(gg.Mixture(weights, g).logpdf(points), expected, rtol=1e-9)


def test_the_variances_are_kept_as_they_are():
    means, variances = np.zeros((6, 4)), np.arange(1.0, 25).reshape(6, 4)
    g = gg.Gaussians.from_diagonal(means, variances)
    assert np.shares_memory(g.reshape(2, 3)[1].variances, variances)
    for same in [pickle.loads(pickle.dumps(g)), gg.concatenate([g[:2], g[2:]]), gg.concatenate([g[:2], full(g[2:])])]:
        np.testing.assert_array_equal(same.variances, variances)
        np.testing.assert_array_equal(same.covariances, variances[:, None] * np.eye(4))


def test_every_form_has_variances():
    g = random_gaussians((2, 3), 4)
    expected = np.einsum("...ii->...i", g.covariances)
    precise = gg.Gaussians.from_precision(g.means, np.linalg.inv(g.covariances))
    for same in [g, precise, gg.Gaussians.from_cholesky(g.means, np.linalg.cholesky(g.covariances))]:
        np.testing.assert_allclose(same.variances, expected, rtol=1e-13)


@pytest.mark.parametrize("amount", [None, 1e-3])
def test_repair_is_that_of_full_matrices(amount):
    g = diagonal(40, 5)
    variances = g.variances.copy()
    variances[4, 1], variances[5], variances[6, 2], variances[7, :2] = 0, 0, -1e-9, -3
    broken = gg.Gaussians.from_diagonal(g.means, variances)
    np.testing.assert_array_equal(broken.is_valid(), full(broken).is_valid())
    assert_same(broken.regularized(amount), full(broken).regularized(amount), 1e-9)


@pytest.mark.parametrize("d", [3, 12])
@pytest.mark.parametrize(("value", "cause"), [(0, "singular"), (-1, "indefinite"), (np.nan, "NaN")])
def test_a_bad_variance_is_named(d, value, cause):
    g = diagonal(40, d)
    variances = g.variances.copy()
    variances[33, 1] = value
    for other in [g, full(g)]:
        with pytest.raises(gg.InvalidGaussianError, match=cause) as caught:
            gg.cdist(other, gg.Gaussians.from_diagonal(g.means, variances), "kl")
        assert (caught.value.argument, caught.value.index) == ("b", 33)


def test_a_bad_mean_in_a_tied_batch_is_named():
    g = tied(40, 12)
    means = g.means.copy()
    means[[0, 33], 1] = np.nan
    bad = gg.Gaussians(means, g.covariances[0])
    np.testing.assert_array_equal(np.flatnonzero(~bad.is_valid()), [0, 33])
    with pytest.raises(gg.InvalidGaussianError) as caught:
        gg.pdist(bad[1:])
    assert caught.value.index == 32


def test_wasserstein_takes_variances_of_zero():
    a, b = gg.Gaussians.from_diagonal([0, 0], [0, 9]), gg.Gaussians.from_diagonal([0, 12], [16, 0])
    assert gg.distance(a, b, "wasserstein") == 13


@pytest.mark.parametrize("n", [7, 12])
def test_dask_takes_variances(n):

    g = diagonal(n, 7)
    lazy = gg.dask.from_diagonal(da.from_array(g.means, chunks=(5, 3)), g.variances)
    np.testing.assert_allclose(gg.dask.cdist(g, lazy).compute(), gg.cdist(full(g), full(g)), rtol=TOLERANCE)
    assert_nearest(da.compute(*gg.dask.nearest(lazy, g, 3, "kl")), gg.cdist(g, g, "kl"))
