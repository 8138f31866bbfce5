"""The distances against references, at every size."""

import gaussgeo as gg
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import block_diag
from support import CASES, DENSE, METRICS, SIZES, missed_cases, pair_of, random_gaussians, scaled, varied_gaussians

LARGE = [6, 9, 11, 33, DENSE - 1, DENSE, 129]


@pytest.mark.parametrize("metric", METRICS)
def test_reference_cases(metric):
    assert missed_cases(CASES, metric) == []


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", SIZES)
def test_ordinary_pairs_at_every_size(d, metric):
    a, b = random_gaussians(2, d, 1), random_gaussians(2, d, 2)
    expected = [reference.distance(p, q, metric) for p, q in zip(a, b, strict=True)]
    assert_allclose(gg.distance(a, b, metric), expected, rtol=1e-10)
    assert_allclose(np.diag(gg.cdist(a, b, metric)), expected, rtol=1e-10)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 8, 9, 12, DENSE])
def test_identical_inputs_give_exactly_zero(d, metric):
    g = varied_gaussians(27 if d < DENSE else 5, d)
    assert_array_equal(gg.distance(g, g, metric), 0)
    assert_array_equal(np.diag(gg.cdist(g, g, metric)), 0)


def padded(case, d):
    """The pair among further coordinates on which both agree. That changes no distance."""
    order = np.random.default_rng(d).permutation(d)
    # Wasserstein has units, and the rounding of larger coordinates would swamp the pair.
    rest = scaled(random_gaussians((), d - len(case["mean0"])), np.diag(case["cov0"]).min() ** 0.5)
    means = [np.r_[g.means, rest.means][order] for g in pair_of(case)]
    covariances = [block_diag(g.covariances, rest.covariances)[np.ix_(order, order)] for g in pair_of(case)]
    return gg.Gaussians(means, covariances)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", LARGE)
def test_reference_cases_inside_larger_gaussians(d, metric):
    cases = [case for case in CASES if len(case["mean0"]) in (2, 3, 5)]
    if d > 11:
        cases = list({case["family"]: case for case in cases}.values())
    for case in cases:
        value = gg.distance(*padded(case, d), metric)
        assert_allclose(value, case["expected"][metric], rtol=case["rtol"][metric], err_msg=case["family"])


def reflected(variances, shift):
    """A diagonal Gaussian after a reflection whose entries are short binary fractions, so that nothing rounds."""
    d = len(variances)
    v = np.arange(d) < 2 ** int(np.log2(d))
    mirror = np.eye(d) - 2 * np.outer(v, v) / v.sum()
    return gg.Gaussians(shift * mirror[0], mirror * variances @ mirror)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", LARGE)
@pytest.mark.parametrize("kind", ["near", "far", "repeated"])
def test_hard_dense_pairs(kind, d, metric, rng):
    first, other = rng.integers(1, 9, (2, d)).astype(float)
    # Rounding the inputs' last digit would move the near pair's distance by 2^-33; the tolerance is 200 times that.
    second, shift, rtol = {
        "near": (first + other * 2.0**-20, 2.0**-20, 200 * 2.0**-33),
        "far": (other, 2.0**20, 1e-6 if metric == "fisher_rao" else 1e-10),
        "repeated": (4 * first, 1.0, 1e-10),
    }[kind]
    expected = reference.diagonal_distances(first, second, shift)[metric]
    assert_allclose(gg.distance(reflected(first, 0), reflected(second, shift), metric), expected, rtol=rtol)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 3, *LARGE])
def test_variances_graded_in_opposite_directions(d, metric):
    variances, mean = np.logspace(-12, 12, d), np.eye(d)[0]
    a, b = gg.Gaussians.from_diagonal(0 * mean, variances), gg.Gaussians.from_diagonal(mean, variances[::-1])
    expected = reference.diagonal_distances(variances, variances[::-1], 1.0)[metric]
    assert_allclose(gg.distance(a, b, metric), expected, rtol=1e-10)


@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 8, *LARGE])
def test_wasserstein_takes_singular_covariances(d, rng):
    for ranks in [(0, 0), (0, d), (1, 1), (d // 2, d), (d // 2, d - 1)]:
        p, q = (rng.integers(-3, 4, (d, rank)).astype(float) for rank in ranks)
        expected = np.sqrt(d + np.sum(p**2) + np.sum(q**2) - 2 * np.linalg.svd(p.T @ q, compute_uv=False).sum())
        a, b = (np.zeros(d), p @ p.T), (np.ones(d), q @ q.T)
        assert_allclose([gg.distance(a, b, "wasserstein"), gg.distance(b, a, "wasserstein")], expected, rtol=1e-10)
        assert gg.distance(a, a, "wasserstein") == 0


@pytest.mark.parametrize("metric", ["hilbert", "kl", "bhattacharyya"])
def test_a_thousand_dimensions(metric, rng):
    first, second = rng.integers(1, 9, (2, 1025)).astype(float)
    expected = reference.diagonal_distances(first, second, 3.0)[metric]
    assert_allclose(gg.distance(reflected(first, 0), reflected(second, 3.0), metric), expected, rtol=1e-10)
