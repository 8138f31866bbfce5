"""Curves, velocities and the Jeffreys sum."""

import gaussgeo as gg
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from support import CASES, CURVES, DENSE, assert_same, pair_of, random_gaussians, scaled, varied_gaussians

A, B = gg.Gaussians.from_diagonal([[0, 0], [1, 1]], [[1, 0.1], [0.1, 1]])
TIMES = np.array([0.1, 0.25, 0.5, 0.8, 1.0])
every_size = pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 9, 12, DENSE - 1, DENSE])
every_curve = pytest.mark.parametrize("curve", CURVES)


@every_size
def test_the_geodesic_equation_leads_from_log_to_the_other_end(d):
    a, b = random_gaussians(2, d, spread=2)
    v = gg.log(a, b)
    path = gg.Gaussians(*reference.shoot(a, v, np.r_[TIMES, 1.3]))
    assert_same(path[-2], b, 1e-8)
    assert_same(gg.geodesic(a, b, np.r_[TIMES, 1.3]), path, 1e-8)
    assert_same(gg.exp(a, v, np.r_[TIMES, 1.3]), path, 1e-8)
    assert_same(gg.geodesic(a, b, [-0.4]), gg.Gaussians(*reference.shoot(a, v, [-0.4])), 1e-8)
    assert_allclose(gg.norm(a, v), gg.distance(a, b), rtol=1e-9)


@pytest.mark.parametrize("case", [case for case in CASES if case["family"] == "several_geodesics"])
def test_log_and_geodesic_follow_the_shortest_of_several(case):
    (a, b), length, rtol = pair_of(case), case["expected"]["fisher_rao"], case["rtol"]["fisher_rao"]
    middle = gg.geodesic(a, b, 0.5)
    assert_allclose([gg.norm(a, gg.log(a, b)), 2 * gg.distance(a, middle), 2 * gg.distance(middle, b)], length, rtol)


@pytest.mark.parametrize("d", [1, 2, 3, 7, DENSE])
def test_exp_takes_zero_and_rank_deficient_velocities(d, rng):
    a, line = random_gaussians((), d), rng.normal(size=d) / np.sqrt(d)
    still, flat = np.zeros(d), np.zeros((d, d))
    for v in (still, flat), (line, flat), (still, np.outer(line, line)), (line, -np.outer(line, line)):
        assert_same(gg.exp(a, v, TIMES), gg.Gaussians(*reference.shoot(a, v, TIMES)), 1e-9)
        turn = np.linalg.solve(a.covariances, v[1])
        assert_allclose(gg.norm(a, v) ** 2, v[0] @ np.linalg.solve(a.covariances, v[0]) + np.trace(turn @ turn) / 2)
    assert gg.norm(a, gg.log(a, a)) == 0


@pytest.mark.parametrize("v", [([np.nan, 0], np.eye(2)), ([0, 0], [[0, 1], [0, 0]]), ([0], [[1]])])
@pytest.mark.parametrize("call", [gg.exp, gg.norm])
def test_bad_velocities_are_refused(call, v):
    with pytest.raises(ValueError, match=r"expected|v\["):
        call(A, v)


@every_size
@pytest.mark.parametrize("curve", ["fisher_rao", "hilbert", "wasserstein"])
@pytest.mark.parametrize("spread", [1, 30])
def test_constant_speed(d, curve, spread):
    a, b = random_gaussians((2, 9 if d < 20 else 1), d, spread=spread)
    points, whole = gg.geodesic(a, b, TIMES[:-1], curve), gg.distance(a, b, curve)
    assert_allclose(gg.distance(a, points, curve), np.outer(TIMES[:-1], whole), rtol=1e-8)
    assert_allclose(gg.distance(points, b, curve), np.outer(1 - TIMES[:-1], whole), rtol=1e-8)


@every_size
@pytest.mark.parametrize("curve", CURVES[1:])
def test_curves_equal_their_plain_formulas_inside_and_outside(d, curve):
    a, b = random_gaussians(2, d)
    for t in [-0.01, 0.2, 0.5, 0.9, 1.01]:
        assert_same(gg.geodesic(a, b, t, curve), gg.Gaussians(*reference.point(a, b, t, curve)), 1e-10)


@every_curve
@pytest.mark.parametrize("d", [1, 3, 9])
def test_the_ends_are_the_given_ones(d, curve):
    a, b = varied_gaussians(11, d, 1), varied_gaussians(11, d, 2)[::-1]
    start, end = gg.geodesic(a, b, [0, 1], curve)
    assert_same(start, a, 1e-15)
    assert_same(end, b, 1e-15)
    assert_same(gg.geodesic(a, a, 0.3, curve), a, 1e-12)


@every_curve
@pytest.mark.parametrize("unit", [1e-60, 1e60])
def test_curves_ignore_units(curve, unit):
    a, b = random_gaussians((2, 5), 3)
    expected = scaled(gg.geodesic(a, b, 0.3, curve), unit)
    assert_same(gg.geodesic(scaled(a, unit), scaled(b, unit), 0.3, curve), expected, 1e-9)


@every_curve
def test_broadcasting_lanes_and_threads_change_nothing(curve):
    a, b, t = random_gaussians((30, 1), 3, 1), random_gaussians(41, 3, 2), np.array([[0.1, 0.5, 0.7]])
    points, lengths = gg.geodesic(a, b, t, curve, workers=1), gg.jeffreys_length(a, b, 9, curve, workers=1)
    assert points.shape == (1, 3, 30, 41)
    assert_same(points[0, 2, 7, 40], gg.geodesic(a[7, 0], b[40], 0.7, curve))
    assert_same(gg.geodesic(a, b, t, curve, workers=3), points)
    assert lengths[7, 40] == gg.jeffreys_length(a[7, 0], b[40], 9, curve)
    assert_array_equal(gg.jeffreys_length(a, b, 9, curve, workers=3), lengths)


@pytest.mark.parametrize("curve", ["mixture", "exponential", "linear"])
def test_leaving_the_cone_is_an_error(curve):
    with pytest.raises(gg.OutOfRangeError, match="cone"):
        gg.geodesic(A, B, [0.5, 3], curve)


def test_a_point_that_doubles_cannot_hold_is_an_error():
    with pytest.raises(gg.OutOfRangeError):
        gg.geodesic(A, B, 1e4)
    with pytest.raises(gg.OutOfRangeError):
        gg.exp(A, gg.log(A, B), 1e4)


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_exp_arrives_or_refuses(d, rng):
    refused = 0
    for _ in range(150):
        a, b = random_gaussians(2, d, rng.integers(2**32))
        b = gg.Gaussians(b.means * 10 ** rng.uniform(0, 9), b.covariances * 10 ** rng.uniform(-12, 12))
        try:
            assert gg.distance(gg.exp(a, gg.log(a, b)), b) < 0.05
        except gg.OutOfRangeError:
            assert gg.distance(a, b) > 25
            refused += 1
    assert 0 < refused < 130


@pytest.mark.parametrize("d", [1, 3, DENSE])
@pytest.mark.parametrize("factor", [1e-100, 1e100])
def test_exp_follows_long_changes_of_scale(d, factor):
    a = random_gaussians((), d)
    b = gg.Gaussians(a.means, a.covariances * factor)
    assert_same(gg.exp(a, gg.log(a, b)), b, 1e-9)
    a, b = (gg.Gaussians(a.means, np.diag(variances)) for variances in (np.ones(d), np.geomspace(factor, 1e20, d)))
    assert_same(gg.exp(a, gg.log(a, b)), b, 1e-9)


def test_the_standard_midpoint():
    middle = gg.geodesic(A, B, 0.5)
    assert_allclose(middle.means, [0.739070, 0.260930], atol=5e-7)
    assert_allclose(middle.covariances, [[0.406985, 0.055776], [0.055776, 0.406985]], atol=5e-7)


@pytest.mark.parametrize(
    ("curve", "sums"),
    {
        "fisher_rao": [4.3703547, 3.1443778, 3.1330460, 3.1329328],
        "calvo_oller": [4.3703547, 3.1530168, 3.1419942, 3.1418841],
        "linear": [4.3703547, 3.4874825, 3.4570925, 3.4567686],
        "mixture": [4.3703547, 3.6794942, 3.5926396, 3.5915142],
        "exponential": [4.3703547, 3.7981148, 3.7438467, 3.7432378],
    }.items(),
)
def test_the_standard_jeffreys_sums(curve, sums):
    assert_allclose([gg.jeffreys_length(A, B, steps, curve) for steps in (1, 10, 100, 1000)], sums, rtol=0, atol=5e-8)


@every_size
@every_curve
def test_jeffreys_length_sums_along_the_curve(d, curve):
    a, b = random_gaussians(2, d)
    points = gg.geodesic(a, b, np.linspace(0, 1, 8), curve)
    expected = sum(reference.distance(points[i], points[i + 1], "jeffreys") ** 0.5 for i in range(7))
    assert_allclose(gg.jeffreys_length(a, b, 7, curve), expected, rtol=1e-9)
    assert expected >= gg.distance(a, b)


@pytest.mark.parametrize("d", [1, 2, 3, 6])
def test_the_jeffreys_sum_falls_to_the_distance_as_one_over_steps_squared(d):
    a, b = random_gaussians((2, 9), d, spread=3)
    excess = np.array([gg.jeffreys_length(a, b, steps) - gg.distance(a, b) for steps in (50, 100, 200)])
    assert np.all(excess > 0)
    assert_allclose(excess[:-1] / excess[1:], 4, rtol=0.01)
