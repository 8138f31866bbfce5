"""Gradients against central differences in high precision, and against one another."""

from functools import cache

import gaussgeo as gg
import gmpy2
import numpy as np
import oracle
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DENSE, METRICS, random_gaussians, varied_gaussians

every_metric = pytest.mark.parametrize("metric", METRICS)
FORMS = {
    "covariance": (gg.Gaussians, lambda c: c, lambda c: c),
    "precision": (gg.Gaussians.from_precision, np.linalg.inv, oracle.inverse),
    "cholesky": (gg.Gaussians.from_cholesky, lambda c: -np.linalg.cholesky(c), lambda f: f @ f.T),
    "diagonal": (gg.Gaussians.from_diagonal, lambda c: np.einsum("...ii->...i", c), np.diag),
}


def held(g, form):
    matrices = FORMS[form][1](g.covariances)
    return g.means, (matrices + matrices.swapaxes(-1, -2)) / 2 if form == "precision" else matrices


def direction(means, matrices, form, rng):
    """A change of about one standard deviation, in the arrays of one Gaussian."""
    root = np.linalg.cholesky(FORMS[form][0](means, matrices).covariances)
    noise = rng.normal(size=root.shape)
    change = {
        "covariance": lambda: root @ noise @ root.T,
        "precision": lambda: np.linalg.inv(root).T @ noise @ np.linalg.inv(root),
        "cholesky": lambda: root @ np.tril(noise),
        "diagonal": lambda: matrices * noise[0],
    }[form]()
    return root @ rng.normal(size=len(root)), change + change.T if form in ("covariance", "precision") else change


def pair(kind, d):
    a, b = random_gaussians(2, d, seed=d)
    if kind == "close":
        return a, gg.Gaussians(a.means + 1e-5 * b.means, a.covariances + 1e-5 * b.covariances)
    if kind == "far":
        return a, gg.Gaussians(b.means * 100, b.covariances * 30)
    if kind == "thin":
        units = np.geomspace(1, 1e-4, d)
        return a, gg.Gaussians(b.means, b.covariances * np.outer(units, units))
    return a, b


@cache
def differences(kind, d, forms):
    """For each side: a direction, and the derivative of every metric along it."""
    arrays = [held(g, form) for g, form in zip(pair(kind, d), forms, strict=True)]
    rng, step, found = np.random.default_rng(0), gmpy2.mpfr("1e-13"), []
    for side in range(2):
        change, ends = direction(*arrays[side], forms[side], rng), []
        for sign in (1, -1):
            moved = [[oracle.big(array) for array in own] for own in arrays]
            moved[side] = [x + sign * step * oracle.big(dx) for x, dx in zip(moved[side], change, strict=True)]
            (m0, c0), (m1, c1) = moved
            values, s, m = oracle.exact_closed_forms(m0, FORMS[forms[0]][2](c0), m1, FORMS[forms[1]][2](c1))
            ends.append({"fisher_rao": min(oracle.geodesic_lengths(s, m, None)), **values})
        found.append((change, {metric: float((ends[0][metric] - ends[1][metric]) / (2 * step)) for metric in METRICS}))
    return arrays, found


@pytest.mark.parametrize("kind", ["ordinary", "close", "far", "thin"])
@pytest.mark.parametrize("d", [1, 2, 3, 5])
@pytest.mark.parametrize("forms", [("covariance", "precision"), ("cholesky", "diagonal"), ("diagonal", "diagonal")])
def test_gradients_agree_with_differences_in_high_precision(kind, d, forms):
    arrays, found = differences(kind, d, forms)
    a, b = (FORMS[form][0](*own) for form, own in zip(forms, arrays, strict=True))
    for metric in METRICS:
        value, *gradients = gg.distance_and_gradient(a, b, metric)
        assert_allclose(value, gg.distance(a, b, metric), rtol=2e-10, atol=1e-14, err_msg=metric)
        for gradient, (change, expected) in zip(gradients, found, strict=True):
            terms = np.concatenate([(g * dx).ravel() for g, dx in zip(gradient, change, strict=True)])
            assert abs(terms.sum() - expected[metric]) <= 1e-8 * np.abs(terms).sum() + 1e-60, metric


@every_metric
@pytest.mark.parametrize("d", [8, 13, 33, DENSE + 3])
@pytest.mark.parametrize("form", FORMS)
def test_gradients_agree_with_differences_at_larger_sizes(metric, d, form, rng):
    arrays, make, step = [held(g, form) for g in pair("ordinary", d)], FORMS[form][0], 2e-5
    square, *gradients = gg.distance_and_gradient(make(*arrays[0]), make(*arrays[1]), metric, squared=True)
    assert_allclose(square, gg.distance(make(*arrays[0]), make(*arrays[1]), metric, squared=True), rtol=4e-10)
    for side, gradient in enumerate(gradients):
        change = direction(*arrays[side], form, rng)
        ends = [make(*own) for own in arrays]
        steps = np.array([-2, -1, 1, 2]) * step
        ends[side] = make(*(x + np.multiply.outer(steps, dx) for x, dx in zip(arrays[side], change, strict=True)))
        expected = gg.distance(*ends, metric, squared=True) @ [1, -8, 8, -1] / (12 * step)
        assert_allclose(sum(map(np.vdot, gradient, change, strict=True)), expected, rtol=1e-6, atol=1e-7 * square)


@every_metric
@pytest.mark.parametrize("d", [2, 12, 40])
def test_diagonal_gradients_are_those_of_full_matrices(metric, d):
    a, b = (gg.Gaussians.from_diagonal(g.means, g.variances) for g in (varied_gaussians(20, d, s) for s in (0, 1)))
    values, *found = gg.distance_and_gradient(a, b, metric)
    expected_values, *expected = gg.distance_and_gradient((a.means, a.covariances), (b.means, b.covariances), metric)
    assert_allclose(values, expected_values, rtol=1e-6)
    for g, own, full in zip((a, b), found, expected, strict=True):
        own = np.hstack([own.means * np.sqrt(g.variances), own.matrices * g.variances])
        full = np.hstack([full.means * np.sqrt(g.variances), np.einsum("nii->ni", full.matrices) * g.variances])
        assert np.all(np.abs(own - full) <= 1e-7 * np.abs(full).max(axis=1, keepdims=True))


def test_a_root_has_the_gradient_of_its_square(rng):
    g, other = gg.Gaussians.from_scale_rotation([0, 0, 1], [3, 2, 1], [1, 1, 0, 0]), random_gaussians((), 3)
    root = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]]) * [3, 2, 1]
    for metric in METRICS:
        by_covariance = gg.distance_and_gradient((g.means, g.covariances), other, metric)[1].matrices
        assert_allclose(gg.distance_and_gradient(g, other, metric)[1].matrices, 2 * by_covariance @ root, atol=1e-12)


@every_metric
@pytest.mark.parametrize("d", [1, 3, 14, DENSE])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("squared", [False, True])
def test_equal_gaussians_give_zeros(metric, d, form, squared):
    g = FORMS[form][0](*held(random_gaussians(3, d), form))
    values, to_a, to_b = gg.distance_and_gradient(g, g, metric, squared)
    assert not any(array.any() for array in (values, *to_a, *to_b))


@pytest.mark.parametrize("d", [1, 2, 3, 5, 13, DENSE])
@pytest.mark.parametrize("form", ["covariance", "diagonal"])
@pytest.mark.parametrize("offset", [1e-12, 1e-16, 1e-100])
def test_nearly_equal_gaussians_have_the_gradient_of_the_fisher_metric(d, form, offset):
    means, matrices = held(random_gaussians((), d), form)
    a, b = FORMS[form][0](0 * means, matrices), FORMS[form][0](offset * means, matrices)
    slope = np.linalg.solve(a.covariances, means)
    length = np.sqrt(slope @ means)
    for metric, scale in {"fisher_rao": 1, "calvo_oller": 1, "hilbert": 2, "hellinger": 8**-0.5}.items():
        value, *gradients = gg.distance_and_gradient(a, b, metric)
        assert_allclose(value, scale * offset * length, rtol=1e-10, err_msg=metric)
        for sign, gradient in zip((-1, 1), gradients, strict=True):
            assert_allclose(gradient.means, sign * scale * slope / length, atol=1e-8, err_msg=metric)
            assert np.abs(gradient.matrices).max() < 1e-8


@pytest.mark.parametrize("d", [2, 3, 6, 20])
@pytest.mark.parametrize("form", ["covariance", "diagonal"])
def test_repeated_eigenvalues(d, form):
    a, b = (FORMS[form][0](np.zeros(d), FORMS[form][1](scale * np.eye(d))) for scale in (1.0, 4.0))
    slopes = {
        "fisher_rao": np.log(4) / 4,
        "calvo_oller": np.log(4) / 4,
        "wasserstein": 0.5,
        "hilbert": np.log(4) / 2 / d,
    }
    for metric, slope in slopes.items():
        gradient = gg.distance_and_gradient(a, b, metric, squared=True)[2]
        assert_allclose(gradient.matrices, FORMS[form][1](slope * np.eye(d)), atol=1e-12, err_msg=metric)
        assert_allclose(gradient.means, 0, atol=1e-12)


@every_metric
@pytest.mark.parametrize(("n", "m", "d"), [(1, 1, 2), (90, 70, 3), (5, 900, 2), (30, 4, 13), (3, 4, DENSE), (0, 3, 2)])
@pytest.mark.parametrize("forms", [("covariance", "cholesky"), ("diagonal", "diagonal"), ("precision", "diagonal")])
def test_sums_over_all_pairs(metric, n, m, d, forms, rng):
    a, b = (
        FORMS[form][0](*held(random_gaussians(size, d, size + k), form))
        for k, (size, form) in enumerate(zip((n, m), forms, strict=True))
    )
    weights = rng.normal(size=(n, m)) * (rng.random((n, m)) < 0.8)
    found = gg.cdist_gradient(a, b, weights, metric, workers=1)
    each = gg.distance_and_gradient(a[:, None], b, metric)[1:]
    again = gg.cdist_gradient(a, b, weights, metric, workers=3)
    for kept, sums, pairs, same in zip("ij", found, each, again, strict=True):
        for total, terms, same_total in zip(sums, pairs, same, strict=True):
            assert_allclose(total, np.einsum(f"ij,ij...->{kept}...", weights, terms), rtol=1e-8, atol=1e-8)
            assert_array_equal(total, same_total)


def test_pairs_of_weight_zero_are_not_measured():
    g = gg.Gaussians([[0], [1], [1e200]], [[1]])
    assert_allclose(gg.cdist_gradient(g, g, np.eye(3, k=1) * [1, 1, 0], "kl")[1].means, [[0], [1], [0]])
    with pytest.raises(gg.OutOfRangeError, match=r"\(0, 2\)"):
        gg.cdist_gradient(g, g, np.eye(3, k=2), "kl")


def test_a_diagonal_pair_that_overflows_is_out_of_range_and_alone_to_blame():
    a = gg.Gaussians.from_diagonal(np.zeros((3, 2)), np.ones((3, 2)))
    b = gg.Gaussians.from_diagonal([[1, 1], [1e8, 1], [1e160, 1]], [[1, 2]] * 3)
    with pytest.raises(gg.OutOfRangeError, match="pair 2 "):
        gg.distance_and_gradient(a, b)
    with pytest.raises(gg.OutOfRangeError, match=r"\(0, 2\)"):
        gg.cdist_gradient(a[:1], b, np.ones((1, 3)))


@pytest.mark.parametrize(
    "singular", [gg.Gaussians([0, 0], np.ones((2, 2))), gg.Gaussians.from_diagonal([0, 0], [1, 0])]
)
def test_wasserstein_has_no_gradient_at_a_singular_covariance(singular):
    with pytest.raises(gg.InvalidGaussianError, match="no gradient"):
        gg.distance_and_gradient(singular, gg.Gaussians.from_diagonal([1, 1], [1, 2]), "wasserstein")


@pytest.mark.parametrize(("weights", "cause"), [(np.ones((3, 2)), "shape"), (np.full((2, 3), np.nan), "finite")])
def test_bad_weights(weights, cause):
    with pytest.raises(ValueError, match=cause):
        gg.cdist_gradient(random_gaussians(2, 2), random_gaussians(3, 2), weights)


def test_every_driver_squares():
    g, out = random_gaussians(4, 3), np.empty(6)
    p = g.covariances
    calls = [(gg.distance, g[0], g[1]), (gg.distance, g, g[1]), (gg.cdist, g, g), (gg.pdist, g)]
    for driver, *arguments in [*calls, (gg.spd.distance, p[0], p[1]), (gg.spd.cdist, p, p), (gg.spd.pdist, p)]:
        squares, values = driver(*arguments, squared=True), driver(*arguments)
        assert type(squares) is type(values)
        assert_array_equal(squares, np.square(values))
    assert gg.pdist(g, squared=True, out=out) is out
    with pytest.raises(gg.OutOfRangeError, match="squared"):
        gg.distance(([0], [[1]]), ([1e100], [[1]]), "kl", squared=True)
