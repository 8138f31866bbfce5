"""Reductions that reach the least error."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import softmax
from support import assert_same, random_gaussians
from test_mixture import random_mixture

# Crouse, Willett, Pattipati and Svensson (2011).
CROUSE = gg.Mixture(
    [0.03, 0.18, 0.12, 0.19, 0.02, 0.16, 0.06, 0.10, 0.08, 0.06],
    gg.Gaussians.from_diagonal(
        np.c_[[1.45, 2.20, 0.67, 0.48, 1.49, 0.91, 1.01, 1.42, 2.77, 0.89]],
        np.c_[[0.0487, 0.0305, 0.1171, 0.0174, 0.0295, 0.0102, 0.0323, 0.0380, 0.0115, 0.0679]],
    ),
)


def divergence_on_a_grid(p, q):
    axis = np.linspace(-3, 6, 2001)
    logs = p.logpdf(axis[:, None])
    return np.exp(logs) @ (logs - q.logpdf(axis[:, None])) * (axis[1] - axis[0])


def assert_same_moments(small, large):
    assert_allclose(small.weights.sum(), large.weights.sum())
    assert_same(*(gg.centroid(mix.components, "kl", mix.weights) for mix in (small, large)), 1e-10)


# The least errors that are known. SciPy's L-BFGS from 20 random starts finds none lower.
@pytest.mark.parametrize(
    ("k", "kl", "ise"), [(3, 0.042, 0.0228), (4, 0.0204, 0.0113), (5, 0.0023, 1.7e-4), (6, 7.3e-6, 3.3e-6)]
)
def test_the_published_mixture_reaches_its_optima(k, kl, ise):
    small = CROUSE.simplify(k, rng=0).mixture
    assert divergence_on_a_grid(CROUSE, small) < 1.05 * kl
    assert_same_moments(small, CROUSE)
    assert gg.mixture_ise(CROUSE, CROUSE.simplify(k, "optimize", "l2", rng=0).mixture) < 1.05 * ise


def test_groups_far_apart_are_refined_without_noise_too():
    both = gg.Mixture(
        np.tile(CROUSE.weights, 2), gg.concatenate([CROUSE.components, CROUSE.components.transformed([[1e3]], 1e7)])
    )
    small = both.simplify(12, rng=0).mixture
    near = small.components.means[:, 0] < 10
    assert divergence_on_a_grid(CROUSE, gg.Mixture(small.weights[near], small.components[near])) < 1.2 * 7.3e-6


@pytest.mark.parametrize("d", [2, 3])
def test_no_search_lowers_the_optimised_error(d):
    mix, lower = random_mixture(12, d, spread=2), np.tril_indices(d)
    small = mix.simplify(3, "optimize", rng=0).mixture
    assert_allclose(small.weights.sum(), mix.weights.sum())

    def error(x):
        changes, factors = x.reshape(3, -1), np.linalg.cholesky(small.components.covariances)
        factors[:, *lower] += changes[:, 1 + d :]
        moved = gg.Gaussians.from_cholesky(small.components.means + changes[:, 1 : 1 + d], factors)
        return gg.mixture_ise(mix, gg.Mixture(softmax(np.log(small.weights) + changes[:, 0]), moved)) / reached

    reached = gg.mixture_ise(mix, small)
    assert minimize(error, np.zeros(3 * (1 + d + len(lower[0]))), options={"maxiter": 20}).fun > 0.999


def test_many_components_are_optimised_in_cells():
    mix = random_mixture(5000, 2, spread=120)
    results = mix.simplify(900, "merge", "l2"), mix.simplify(900, "optimize", tol=1e-5, rng=0)
    merged, optimised = (gg.mixture_ise(mix, result.mixture) for result in results)
    assert optimised < merged


@pytest.mark.parametrize(("n", "k", "d"), [(1500, 260, 15), (60, 4, 20), (60, 3, 48)])
def test_high_dimensions_are_refined(n, k, d, rng):
    means = np.pad(rng.normal(size=(n, 2)) * k**0.5, ((0, 0), (0, d - 2)))
    mix = gg.Mixture(rng.uniform(size=n), gg.Gaussians(means, random_gaussians((), d).covariances))
    plain, refined = (mix.simplify(k, refine=refine, rng=0) for refine in (False, True))
    before, after = (gg.mixture_kl(mix, result.mixture, rng=1)[0] for result in (plain, refined))
    assert refined.refined
    assert after < before
    assert_same_moments(refined.mixture, mix)


@pytest.mark.parametrize(
    "how",
    [
        {"metric": "l2", "refine": True},
        {"method": "kmeans", "refine": True},
        {"method": "optimize", "refine": False},
        {"refine": False, "max_iter": 5},
        {"method": "kcenter", "tol": 0.1},
        {"tol": -1},
    ],
    ids=str,
)
def test_no_option_is_ignored(how):
    with pytest.raises(ValueError, match=r"refine|tol|merge"):
        CROUSE.simplify(3, **how)


@pytest.mark.parametrize("method", ["merge", "optimize"])
def test_limits_end_a_refinement(method):
    with pytest.warns(gg.ConvergenceWarning):
        capped = CROUSE.simplify(6, method, max_iter=2, rng=0)
    errors = [gg.mixture_ise(CROUSE, result.mixture) for result in (CROUSE.simplify(6, method, rng=0), capped)]
    assert 10 * errors[0] < errors[1]


@pytest.mark.parametrize("seed", range(4))
def test_labels_follow_the_components_to_where_they_have_moved(seed):
    mix = gg.Mixture(np.random.default_rng(seed).random(30), random_gaussians(30, 2, seed))
    result = mix.simplify(5, rng=0)
    nearest = gg.cdist(mix.components, result.mixture.components, "kl").argmin(axis=1)
    assert result.refined
    assert set(result.labels) == set(range(5))
    assert not set(result.labels[result.labels != nearest]) & set(nearest)


def test_a_refinement_needs_a_pass():
    with pytest.raises(ValueError, match="max_iter >= 1"):
        random_mixture(10, 2).simplify(3, max_iter=0)
