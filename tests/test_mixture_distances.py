"""Distances and curves between mixtures."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import linear_sum_assignment, linprog
from scipy.special import logsumexp
from support import CURVES, DENSE, METRICS, random_gaussians

KINDS = ["transport", "variational_kl", "ise", "cauchy_schwarz"]


def random_mixtures(sizes, d, seed=0):
    rng = np.random.default_rng(seed)
    return [gg.Mixture(rng.exponential(size=n), random_gaussians(n, d, rng.integers(10**9), 2.0)) for n in sizes]


def shares(mix):
    return mix.weights / mix.weights.sum()


def linear_programme(p, q, metric="wasserstein"):
    costs = gg.cdist(p.components, q.components, metric) ** 2
    sums = np.vstack([np.repeat(np.eye(len(p)), len(q), axis=1), np.tile(np.eye(len(q)), len(p))])
    return np.sqrt(linprog(costs.ravel(), A_eq=sums, b_eq=np.r_[shares(p), shares(q)]).fun)


def log_product(p, q):
    sums = p.components.covariances[:, None] + q.components.covariances
    offsets = p.components.means[:, None] - q.components.means
    squares = np.sum(offsets * np.linalg.solve(sums, offsets[..., None])[..., 0], axis=-1)
    return logsumexp(-(squares + np.linalg.slogdet(2 * np.pi * sums)[1]) / 2, b=np.outer(shares(p), shares(q)))


def variational_kl(p, q):
    own, other = (logsumexp(-gg.cdist(p.components, r.components, "kl"), axis=1, b=shares(r)) for r in (p, q))
    return shares(p) @ (own - other)


FORMULAS = {
    "transport": linear_programme,
    "variational_kl": variational_kl,
    "ise": lambda p, q: np.exp([log_product(p, p), log_product(q, q), log_product(p, q)]) @ [1, 1, -2],
    "cauchy_schwarz": lambda p, q: (log_product(p, p) + log_product(q, q)) / 2 - log_product(p, q),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 3, 13, DENSE])
def test_each_kind_agrees_with_its_definition(kind, d):
    a, b = random_mixtures([1, 7, 19], d, 1), random_mixtures([12, 1, 5, 20], d, 2)
    a[1].weights[0] = b[0].weights[3] = 0
    assert_allclose(gg.mixture_cdist(a, b, kind), [[FORMULAS[kind](p, q) for q in b] for p in a], rtol=1e-9)


@pytest.mark.parametrize("kind", KINDS)
def test_forms_may_be_compact_or_mixed(kind, rng):
    means, variances, weights = rng.normal(size=(4, 9, 12)), rng.uniform(1, 2, (4, 9, 12)), rng.random(9)
    diagonal = [gg.Mixture(weights, g) for g in gg.Gaussians.from_diagonal(means, variances)]
    builders = {gg.Gaussians: 1, gg.Gaussians.from_precision: -1, gg.Gaussians.from_cholesky: 0.5}
    matrices = variances[..., None] * np.eye(12)
    expected = [[FORMULAS[kind](p, q) for q in diagonal[2:]] for p in diagonal[:2]]
    assert_allclose(gg.mixture_cdist(diagonal[:2], diagonal[2:], kind), expected, rtol=1e-9)
    for build, power in builders.items():
        full = [gg.Mixture(weights, g) for g in build(means, matrices * variances[..., None] ** (power - 1))]
        assert_allclose(gg.mixture_cdist(full[:2], full[2:], kind), expected, rtol=1e-9)
        assert_allclose(gg.mixture_cdist(full[:2], diagonal[2:], kind), expected, rtol=1e-9)


@pytest.mark.parametrize("metric", METRICS)
def test_transport_takes_any_metric_and_is_zero_between_equal_mixtures(metric):
    p, q = random_mixtures([6, 9], 3)
    assert_allclose(gg.mixture_cdist(p, [q, p], metric=metric), [[linear_programme(p, q, metric), 0]], rtol=1e-9)


def test_equal_mixtures_may_be_written_differently(rng):
    for mix in random_mixtures(rng.integers(1, 25, 200), 2):
        p = mix * 10 ** (rng.uniform(-1, 0, len(mix)) * rng.choice([0, 3, 30]))
        versions = []
        for _ in range(3):
            owners = rng.permutation(np.repeat(np.arange(len(p)), rng.integers(1, 4, len(p))))
            parts = 10 ** rng.uniform(-6, 0, len(owners))
            versions.append(p[owners] * (rng.uniform(1, 9) * parts / np.bincount(owners, parts)[owners]))
        assert_array_equal(gg.mixture_cdist([p, *versions], [p, *versions]), 0)


@pytest.mark.parametrize("n", [2, 7, 40, 600])
def test_equal_weights_and_tied_costs_give_the_best_assignment(n, rng):
    p, q = (gg.Mixture(np.ones(n), (rng.integers(6, size=(n, 2)), np.eye(2))) for _ in range(2))
    costs = gg.cdist(p.components, q.components, "wasserstein") ** 2
    assert_allclose(gg.mixture_cdist(p, q) ** 2, costs[linear_sum_assignment(costs)].mean(), rtol=1e-12)


def test_transport_on_a_line_follows_the_quantiles(rng):
    for n, m in rng.integers(1, 60, (100, 2)):
        p, q = (gg.Mixture(rng.random(k) ** 8, (np.sort(rng.normal(size=k))[:, None], [[0]])) for k in (n, m))
        levels = [np.cumsum(shares(mix))[:-1] for mix in (p, q)]
        steps = np.sort(np.r_[0, *levels, 1])
        x, y = (
            mix.components.means[np.searchsorted(own, steps[:-1], "right"), 0]
            for mix, own in zip((p, q), levels, strict=True)
        )
        assert_allclose(gg.mixture_cdist(p, q) ** 2, np.diff(steps) @ (x - y) ** 2, rtol=1e-11)


@pytest.mark.parametrize("kind", KINDS)
def test_many_tiles_and_threads_change_nothing(kind, rng):
    mixtures = random_mixtures([*rng.integers(1, 12, 150), 700], 2)
    table = gg.mixture_cdist(mixtures, mixtures, kind, workers=1)
    assert_array_equal(gg.mixture_cdist(iter(mixtures), mixtures, kind, workers=3), table)
    assert_array_equal(table.diagonal(), 0)
    for i, j in [(150, 3), (3, 150), *rng.integers(150, size=(10, 2))]:
        assert_allclose(table[i, j], FORMULAS[kind](mixtures[i], mixtures[j]), rtol=1e-8, atol=1e-14)
    assert gg.mixture_cdist([], mixtures, kind).shape == (0, 151)


def test_densities_far_apart_or_beyond_double_precision():
    p, q = (gg.Mixture([1], gg.Gaussians.from_diagonal(np.full(100, x), np.full(100, 1e-20))) for x in (0, 1e-8))
    assert_allclose(gg.mixture_cdist(p, q, "cauchy_schwarz"), 100 * 1e4 / 4)
    with pytest.raises(gg.OutOfRangeError):
        gg.mixture_cdist(p, q, "ise")


@pytest.mark.parametrize("kind", KINDS)
def test_an_error_names_the_mixture(kind):
    a, b = random_mixtures([3, 4], 2), random_mixtures([5, 6, 7], 2)
    b[0] = b[0].reduce().mixture
    b[1].components.covariances[0] = b[2].components.covariances[3] = -np.eye(2)
    with pytest.raises(gg.InvalidGaussianError, match=r"b\[1, 0\] has an indefinite matrix.*\(2 of"):
        gg.mixture_cdist(a, b, kind)


@pytest.mark.parametrize(
    "call",
    [
        lambda p: gg.mixture_cdist([p], [p], "emd"),
        lambda p: gg.mixture_cdist([p], [p], "ise", "hilbert"),
        lambda p: gg.mixture_cdist([p], [p.components]),
        lambda p: gg.mixture_cdist([p], random_mixtures([2], 3)),
        lambda p: gg.mixture_geodesic(p, *random_mixtures([2], 3), 0.5),
        lambda p: gg.mixture_geodesic(p, p, [[0.5]]),
    ],
)
def test_bad_arguments(call):
    with pytest.raises((TypeError, ValueError), match="expected"):
        call(*random_mixtures([4], 2))


@pytest.mark.parametrize("curve", CURVES)
def test_a_curve_joins_its_ends(curve, rng):
    (p, q), x = random_mixtures([5, 8], 3), rng.normal(size=(10, 3))
    start, middle, end = gg.mixture_geodesic(p, q, [0, 0.3, 1], curve)
    assert_allclose([start.logpdf(x), end.logpdf(x)], [p.logpdf(x), q.logpdf(x)], rtol=1e-10)
    assert_allclose(gg.mixture_geodesic(p, q, 0.3, curve).logpdf(x), middle.logpdf(x), rtol=1e-10)
    assert_allclose(middle.components.means, gg.geodesic(start.components, end.components, 0.3, curve).means, atol=1e-8)


@pytest.mark.parametrize("metric", ["wasserstein", "fisher_rao", "hilbert"])
def test_a_geodesic_has_constant_speed_under_transport(metric):
    p, q = random_mixtures([5, 8], 3)
    times = np.array([0, 0.2, 0.7, 1])
    path = gg.mixture_geodesic(p, q, times, metric)
    expected = abs(times[:, None] - times) * linear_programme(p, q, metric)
    assert_allclose(gg.mixture_cdist(path, path, metric=metric), expected, rtol=1e-8)
