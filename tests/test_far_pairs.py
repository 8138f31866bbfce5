"""Fisher-Rao pairs that are joined by several geodesics, or that take many steps."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DENSE, random_gaussians

# From N(0, I) to N(m, diag(s²)), as (s, m, the shortest length). The lengths are from Newton's method on the fibre in
# 50 or more digits, started at the block-triangular points. Each pair has another geodesic, up to 1% longer.
SEVERAL_GEODESICS = {
    "the first cut alone": ([11300, 2.11, 6.17e-4], [7.03e4, 78.7, 7.38], 25.245665259439),
    "the second cut alone": ([5245, 0.312, 1.1e-5], [7.94e4, 62.8, 7.77], 30.758665957447),
    "no cut, with a heavy middle axis": ([741, 1.28, 9.28e-4], [1.155e4, 718, 10.95], 26.643584588809),
    "a cut beside a light axis": ([57.7, 0.131, 9.83e-4], [474, 27.5, 0.63], 18.313998235648),
    "the end of a long valley": ([3255, 9.66, 5.91e-3, 1.095e-5], [1.147e5, 889, 351, 34.7], 37.697410036839),
    "a cut between axes of like weight": ([122.7, 0.4074, 0.01276], [697.4, 20.42, 0.7923], 15.247735963549),
    "a cut beside a very thin axis": ([1.725, 6.3e-11], [35.06, 23.67], 41.938848190512),
    "a well that a long step leaps over": ([113.3, 21.79, 0.1818], [347.8, 150.3, 10.13], 14.038637692544),
}


def from_the_origin(deviations, means):
    d = np.shape(means)[-1]
    return gg.Gaussians(np.zeros(d), np.eye(d)), gg.Gaussians(means, np.square(deviations)[..., None] * np.eye(d))


def far_pairs(n, d, rng):
    deviations = np.exp(rng.uniform(-1, 1, (n, d)) * rng.uniform(0, 9, (n, 1)))
    separations = np.exp(rng.uniform(-1, 4, (n, 1)) + rng.normal(size=(n, d)))
    return from_the_origin(deviations, separations * np.hypot(1, deviations))


@pytest.mark.parametrize("shared_axes", [0, 1, 9, DENSE])
@pytest.mark.parametrize("case", SEVERAL_GEODESICS)
def test_the_shortest_geodesic_is_found(case, shared_axes, rng):
    deviations, means, shortest = SEVERAL_GEODESICS[case]
    order = rng.permutation(len(means) + shared_axes)
    a, b = from_the_origin(np.r_[deviations, np.ones(shared_axes)][order], np.r_[means, np.zeros(shared_axes)][order])
    assert_allclose([gg.distance(a, b), gg.distance(b, a), gg.norm(a, gg.log(a, b))], shortest, rtol=1e-8)


@pytest.mark.parametrize(("d", "n"), [(2, 600), (3, 400), (5, 150), (7, 70), (11, 40)])
def test_pausing_a_slow_pair_changes_no_result(d, n, rng):
    a, b = far_pairs(n, d, rng)
    alone = np.array([gg.distance(a, q) for q in b])
    assert_array_equal(gg.distance(a, b), alone)
    assert_array_equal(gg.cdist(a, b[::-1])[0], alone[::-1])
    assert_array_equal(gg.pdist(gg.concatenate([a, b[:40]]))[:40], alone[:40])


@pytest.mark.parametrize(("d", "n"), [(2, 20_000), (3, 10_000), (4, 3000), (6, 300), (12, 32)])
def test_far_pairs_are_symmetric_and_within_their_bounds(d, n, rng):
    a, b = far_pairs(n, d, rng)
    found, (lower, upper) = gg.distance(a, b), gg.fisher_rao_bounds(a, b)
    assert_allclose(gg.distance(b, a), found, rtol=1e-9)
    assert np.all((lower <= found * (1 + 1e-10)) & (found <= upper * (1 + 1e-10)))


@pytest.mark.parametrize(
    "call",
    [gg.distance, gg.cdist, gg.log, gg.jeffreys_length, lambda a, b: gg.geodesic(a, b, 0.5)],
    ids=["distance", "cdist", "log", "jeffreys_length", "geodesic"],
)
def test_a_pair_that_does_not_converge_is_an_error_that_names_it(call):
    # The solver gives up from about 1e40 deviations, and from about 1e77 it does not start.
    a, b = random_gaussians((2, 20), 3)
    means = b.means.copy()
    means[13:] *= 1e60
    with pytest.raises(gg.ConvergenceError, match=r"Fisher-Rao .*\b13\b"):
        call(a, (means, b.covariances))
