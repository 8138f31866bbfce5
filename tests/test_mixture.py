"""Densities, samples, comparisons and conversions."""

import pickle

import gaussgeo as gg
import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import gaussian_kde, kstest, multivariate_normal, norm
from sklearn.mixture import GaussianMixture
from support import DENSE, random_gaussians, run_code


def random_mixture(n, d, seed=0, spread=4.0):
    return gg.Mixture(np.random.default_rng(seed).exponential(size=n), random_gaussians(n, d, seed, spread))


def scipy_logpdf(mix, x):
    logs = [multivariate_normal(g.means, g.covariances).logpdf(x) for g in mix.components]
    return logsumexp(logs, b=mix.weights[:, None] / mix.weights.sum(), axis=0)


@pytest.mark.parametrize("d", [*range(1, 10), DENSE - 1, DENSE, 70])
def test_logpdf_agrees_with_scipy_into_the_tails(d, rng):
    mix = random_mixture(70, d)
    mix.weights[::3] = 0
    x = rng.normal(size=(37, d)) * np.geomspace(0.1, 1e5, 37)[:, None]
    np.testing.assert_allclose(mix.logpdf(x), scipy_logpdf(mix, x), rtol=1e-11)


def test_logpdf_shapes_and_independence_of_the_batch(rng):
    mix, x = random_mixture(150, 3), 5 * rng.normal(size=(40, 50, 3))
    logs = mix.logpdf(x, workers=1)
    assert logs.shape == (40, 50)
    np.testing.assert_array_equal(mix.logpdf(x, workers=3), logs)
    assert [mix.logpdf(point) for point in x[7]] == logs[7].tolist()
    assert mix.logpdf(np.empty((0, 3))).shape == (0,)


def test_logpdf_at_the_limits():
    mix = gg.Mixture([1e300, 1e-300], gg.Gaussians([[0], [1000]], [[1]]))
    assert mix.logpdf([1000]) == pytest.approx(norm.logpdf(0) - 600 * np.log(10), rel=1e-14)
    assert mix.logpdf([1e200]) == -np.inf
    thin = gg.Mixture([1], gg.Gaussians.from_cholesky([1e7, 1e7], [[1, 0], [1, 2.0**-27]]))
    expected = norm.logpdf(0) + norm.logpdf(2) + 27 * np.log(2)
    assert thin.logpdf([1e7, 1e7 + 2.0**-26]) == pytest.approx(expected, rel=1e-14)


def test_samples_follow_the_mixture(rng):
    mix, direction = random_mixture(6, 3), rng.normal(size=3)
    mix.weights[[0, -1]] = 0
    x = mix.sample(50_000, rng=1, workers=1)
    np.testing.assert_array_equal(mix.sample(50_000, rng=1, workers=3), x)
    assert len(np.unique(np.concatenate([x, mix.sample(50_000, rng=2)]), axis=0)) == 100_000
    along = norm(mix.components.means @ direction, np.sqrt(mix.components.covariances @ direction @ direction))
    assert kstest(x @ direction, lambda t: along.cdf(t[:, None]) @ mix.weights / mix.weights.sum()).pvalue > 1e-3
    assert mix.sample(0).shape == (0, 3)
    with pytest.raises(MemoryError):
        mix.sample(2**60)


def test_kl_and_ise_agree_with_quadrature():
    p, q = random_mixture(19, 2, 1, 2.0), random_mixture(3, 2, 2, 2.0)
    grid = np.stack(np.meshgrid(*[np.arange(-16, 16, 0.125)] * 2), -1).reshape(-1, 2)
    log_p, log_q = scipy_logpdf(p, grid), scipy_logpdf(q, grid)
    assert gg.mixture_ise(p, q) == pytest.approx(((np.exp(log_p) - np.exp(log_q)) ** 2).sum() / 64, rel=1e-11)
    kl, square = (np.exp(log_p) @ (log_p - log_q) ** power / 64 for power in (1, 2))
    estimate, error = gg.mixture_kl(p, q, 100_000, rng=0)
    assert abs(estimate - kl) < 4 * error
    assert error == pytest.approx(np.sqrt((square - kl**2) / 100_000), rel=0.05)
    assert gg.mixture_kl(p, p, rng=0) == (0, 0)
    assert gg.mixture_ise(p, p) == 0


@pytest.mark.parametrize("d", [1, 4, 9, DENSE])
def test_ise_agrees_with_its_formula(d):
    p, q = random_mixture(5, d, 1), random_mixture(4, d, 2)
    p.weights[0] = 0
    g = gg.concatenate([p.components, q.components])
    signed = np.concatenate([p.weights / p.weights.sum(), -q.weights / q.weights.sum()])
    products = [[multivariate_normal(a.means, a.covariances + b.covariances).pdf(b.means) for a in g] for b in g]
    assert gg.mixture_ise(p, q) == pytest.approx(signed @ np.array(products) @ signed, rel=1e-11, abs=0)


@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_sklearn_round_trip(kind):
    x = random_mixture(4, 3).sample(500, rng=0)
    model = GaussianMixture(3, covariance_type=kind, random_state=0).fit(x)
    mix = gg.Mixture.from_sklearn(model)
    np.testing.assert_allclose(mix.logpdf(x), model.score_samples(x), rtol=1e-11)
    back = gg.Mixture(7 * mix.weights, mix.components).to_sklearn()
    np.testing.assert_allclose(back.score_samples(x), model.score_samples(x), rtol=1e-11)
    np.testing.assert_array_equal(back.predict(x), model.predict(x))
    assert back.sample(10)[0].shape == (10, 3)


@pytest.mark.parametrize("d", [1, 3])
def test_from_kde(d, rng):
    kde, x = gaussian_kde(rng.normal(size=(d, 50)), weights=rng.random(50)), rng.normal(size=(20, d))
    np.testing.assert_allclose(gg.Mixture.from_kde(kde).logpdf(x), kde.logpdf(x.T), rtol=1e-11)


def test_results_pickle_and_have_short_reprs():
    mix = random_mixture(30, 2)
    tree, simplified, quantized = mix.merge_tree(), mix.simplify(4, rng=0), gg.quantize([mix, mix], 3)
    for value in mix, tree, simplified, quantized:
        assert repr(pickle.loads(pickle.dumps(value))) == repr(value)
        assert len(repr(value)) < 60
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tree)).cut(5).labels, tree.cut(5).labels)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(simplified)).average(range(30)), simplified.average(range(30))
    )


@pytest.mark.parametrize("weights", [[1, -1], [1, np.nan], [1, np.inf], [1], [[1, 1]], [1e308, 1e308]])
def test_bad_weights(weights):
    with pytest.raises(ValueError, match=r"expected .*weight"):
        gg.Mixture(weights, random_gaussians(2, 2))


@pytest.mark.parametrize(
    "call",
    [
        lambda mix: mix.logpdf([0, 0, 0]),
        lambda mix: mix.logpdf([[0, 0], [0, np.nan]]),
        lambda mix: mix.sample(-1),
        lambda mix: mix.simplify(0),
        lambda mix: mix.simplify(2, "prune"),
        lambda mix: mix.simplify(2, "merge", "hilbert"),
        lambda mix: mix.simplify(2, "kcenter", "kl"),
        lambda mix: mix.simplify(2).average([1, 2]),
        lambda mix: mix.merge_tree("l1"),
        lambda mix: gg.MergeTree(mix, np.zeros((4, 2), np.intp), np.zeros(4)).cut(2),
        lambda mix: gg.quantize([], 2),
        lambda mix: gg.quantize([mix, random_mixture(2, 3)], 2),
        lambda mix: gg.mixture_kl(mix, random_mixture(2, 3)),
        lambda mix: gg.mixture_ise(mix, mix.components),
        lambda mix: gg.Mixture.from_sklearn(GaussianMixture()),
        lambda mix: gg.Mixture.from_kde(mix),
    ],
)
def test_bad_arguments(call):
    with pytest.raises((TypeError, ValueError), match=r"expected|symmetric"):
        call(random_mixture(5, 2))


def test_every_call_reports_invalid_components():
    good, mix = random_mixture(40, 2), random_mixture(40, 2)
    mix.components.covariances[[33, 35]] = 1
    calls = [
        lambda: mix.logpdf([0, 0]),
        lambda: mix.sample(1),
        mix.merge_tree,
        lambda: gg.quantize([mix], 2, "kcenter"),
    ]
    calls += [lambda: mix.simplify(2), lambda: mix.simplify(40), lambda: gg.mixture_kl(good, mix)]
    for call in [*calls, lambda: gg.mixture_ise(mix, good)]:
        with pytest.raises(gg.InvalidGaussianError) as caught:
            call()
        assert (caught.value.index, caught.value.count) == (33, 2)


def test_simd_levels_agree():
    code = """
        from support import gg, np, random_gaussians
        mix = gg.Mixture(np.arange(600), random_gaussians(600, 3, spread=9))
        r = mix.simplify(12, rng=0).mixture
        print(*(mix.merge_tree(cost).costs.sum() for cost in ("kl", "l2")), r.logpdf([1, 2, 3]), gg.mixture_ise(mix, r))
    """
    found = np.array([run_code(code, GAUSSGEO_SIMD=level).split() for level in gg.simd_levels()], float)
    np.testing.assert_allclose(found / found[0], 1, rtol=1e-9)
