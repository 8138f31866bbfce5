"""What mathematics says of every metric."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import ortho_group
from support import DENSE, INVARIANT, METRICS, SYMMETRIC, TRUE_METRICS, mapped, random_gaussians, scaled

pytestmark = pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 9, 12, DENSE])


def pairs(d, spread=1.0):
    n = 37 if d < DENSE else 3
    return random_gaussians(n, d, 1, spread), random_gaussians(n, d, 2, spread)


@pytest.mark.parametrize("metric", SYMMETRIC)
def test_symmetry(d, metric):
    a, b = pairs(d, spread=10)
    assert_allclose(gg.distance(a, b, metric), gg.distance(b, a, metric), rtol=2e-10)


@pytest.mark.parametrize("metric", TRUE_METRICS)
def test_triangle_inequality(d, metric):
    g = gg.concatenate(pairs(d, spread=3))
    direct = gg.cdist(g, g, metric)
    assert np.all(direct[:, None, :] <= (direct[:, :, None] + direct[None]) * (1 + 2e-10))


@pytest.mark.parametrize("metric", METRICS)
def test_invariance(d, metric, rng):
    a, b = pairs(d)
    matrix = ortho_group.rvs(d, random_state=rng) if d > 1 else -np.eye(1)
    if metric != "wasserstein":
        matrix = matrix * rng.uniform(0.3, 3, d)
    shift = rng.normal(size=d)
    moved = gg.distance(mapped(a, matrix, shift), mapped(b, matrix, shift), metric)
    assert_allclose(moved, gg.distance(a, b, metric), rtol=2e-10)


@pytest.mark.parametrize("metric", INVARIANT)
def test_mixed_units_change_nothing(d, metric):
    (a, b), units = pairs(d), np.logspace(-6, 6, d)
    assert_allclose(gg.distance(scaled(a, units), scaled(b, units), metric), gg.distance(a, b, metric), rtol=2e-10)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_tiny_and_huge_units(d, metric, unit):
    a, b = pairs(d)
    expected = gg.distance(a, b, metric) * (unit if metric == "wasserstein" else 1)
    assert_allclose(gg.distance(scaled(a, unit), scaled(b, unit), metric), expected, rtol=2e-10)


@pytest.mark.parametrize("metric", METRICS)
def test_means_far_from_the_origin(d, metric):
    far = [gg.Gaussians(g.means + 1e7, g.covariances) for g in pairs(d)]
    near = [gg.Gaussians(g.means - 1e7, g.covariances) for g in far]
    assert_allclose(gg.cdist(*far, metric), gg.cdist(*near, metric), rtol=2e-10)


@pytest.mark.parametrize("spread", [0.1, 3, 1000])
def test_chain_of_bounds(d, spread):
    a, b = pairs(d, spread)
    lower, upper = gg.fisher_rao_bounds(a, b)
    exact = gg.distance(a, b)
    assert_allclose(lower, gg.distance(a, b, "calvo_oller"), rtol=2e-10)
    for chain in [gg.distance(a, b, "hilbert") / 2, lower, exact, upper], [exact, gg.distance(a, b, "jeffreys") ** 0.5]:
        assert np.all(np.diff(np.log(chain), axis=0) >= -2e-10)


def test_upper_bound_is_exact_for_equal_means_and_proportional_covariances(d):
    a, b = pairs(d)
    for other in (a.means, b.covariances), (b.means, 3 * a.covariances):
        assert_allclose(gg.fisher_rao_bounds(a, other)[1], gg.distance(a, other), rtol=2e-10)
