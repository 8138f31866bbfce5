"""Fisher-Rao pairs that are solved in fewer dimensions than they have."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DENSE


def spectrum(kind, n, d, rng):
    """log s and m, for pairs from N(0, I) to N(m, diag(s²))."""
    x = rng.uniform(-1, 1, (n, d)) * rng.uniform(0, 3, (n, 1))
    separation = np.exp(rng.uniform(-3, 2, (n, 1)) + rng.normal(size=(n, d)))
    if kind == "a long and a short axis":
        x /= 3
        x[:, :2] = rng.uniform(2, 7, (n, 2)) * [1, -1]
        separation[:, :2] *= np.exp(rng.uniform(-10, 0, (n, 2)))
    elif kind == "clustered":
        x = x[:, np.arange(d) % 3] + rng.normal(size=(n, d)) * 10 ** rng.uniform(-14, -1, (n, 1))
    elif kind == "shared axes":
        x[:, ::2] = 0
        separation[:, ::3] = 0
    elif kind == "close":
        x, separation = (values * 10 ** rng.uniform(-4, -1, (n, 1)) for values in (x, separation))
    elif kind == "graded":
        x = np.sort(x)
        separation *= np.exp(x)
    elif kind != "plain":
        separation *= {"huge means": 1e5, "tiny means": 1e-4}[kind]
    return x, separation * np.exp(x / 2)


KINDS = ["plain", "a long and a short axis", "clustered", "shared axes", "close", "graded", "huge means", "tiny means"]


def from_the_origin(x, m):
    d = x.shape[-1]
    return gg.Gaussians(np.zeros(d), np.eye(d)), gg.Gaussians(m, np.exp(2 * x)[..., None] * np.eye(d))


@pytest.mark.parametrize("d", [7, 11])
@pytest.mark.parametrize("kind", KINDS)
def test_the_distance_is_that_of_the_full_solver(kind, d, rng):
    # At these sizes a velocity is never compressed.
    a, b = from_the_origin(*spectrum(kind, 300, d, rng))
    assert_allclose(gg.distance(a, b), gg.norm(a, gg.log(a, b)), rtol=1e-10)


@pytest.mark.parametrize("copies", [2, 4, 12])
@pytest.mark.parametrize("kind", KINDS)
def test_spreading_the_mean_over_copies_of_each_axis_adds_only_their_scales(kind, copies, rng):
    x, m = spectrum(kind, 16, 11, rng)
    shares = rng.dirichlet(np.ones(copies), (16, 11)).reshape(16, -1)
    a, b = from_the_origin(x, m)
    expected = np.sqrt(gg.norm(a, gg.log(a, b)) ** 2 + 2 * (copies - 1) * (x**2).sum(1))
    spread = from_the_origin(x.repeat(copies, 1), m.repeat(copies, 1) * np.sqrt(shares))
    assert_allclose(gg.distance(*spread), expected, rtol=1e-10)


@pytest.mark.parametrize(("d", "n"), [(12, 48), (25, 16), (DENSE, 2)])
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "huge means"])
def test_the_velocity_leads_to_the_other_end(kind, d, n, rng):
    x, m = spectrum(kind, n, d, rng)
    x, m = x / 2, m / np.maximum(1, np.linalg.norm(m, axis=1, keepdims=True) / 8)
    a, b = from_the_origin(x, m)
    velocity, distance = gg.log(a, b), gg.distance(a, b)
    assert_allclose(gg.norm(a, velocity), distance, rtol=1e-10)
    assert gg.distance(gg.exp(a, velocity), b, "calvo_oller").max() < 1e-7
    middle, end = gg.geodesic(a, b, 0.5), gg.geodesic(a, b, 1.0)
    assert_allclose([gg.distance(a, middle), gg.distance(middle, b)], [distance / 2] * 2, rtol=1e-8)
    assert gg.distance(end, b, "calvo_oller").max() < 1e-11


@pytest.mark.parametrize("d", [13, 40, DENSE + 20])
def test_no_pair_depends_on_the_nodes_that_its_neighbours_need(d, rng):
    x, m = (np.concatenate(parts) for parts in zip(*(spectrum(kind, 5, d, rng) for kind in KINDS), strict=True))
    a, b = from_the_origin(x, m)
    order = rng.permutation(len(b))
    assert_array_equal(gg.distance(a, b[order]), gg.distance(a, b)[order])
    assert_array_equal(gg.cdist(a, b)[0], gg.distance(a, b))


@pytest.mark.parametrize("d", [7, 40, 160])
@pytest.mark.parametrize("kind", KINDS)
def test_diagonal_pairs_need_no_matrices(kind, d, rng):
    x, m = spectrum(kind, 3, d, rng)
    diagonal = gg.Gaussians.from_diagonal(np.zeros(d), np.ones(d)), gg.Gaussians.from_diagonal(m, np.exp(2 * x))
    assert_allclose(gg.distance(*diagonal), gg.distance(*from_the_origin(x, m)), rtol=1e-10)


def test_a_rule_whose_search_misses_the_shortest_geodesic_is_passed_over():
    x = [
        9.346571512038983,
        0.6701321800705412,
        -7.763711863433486,
        9.353778882696565,
        0.7617155102389077,
        1.5074303909363835,
        9.237188095468369,
        0.5406081863596945,
        -1.5346958136019317,
        9.463705813396327,
        0.009123459940065755,
        -7.437325725320192,
        9.580906623597668,
        1.7905887062112418,
    ]
    m = [
        16278.96002985371,
        66.30920740905418,
        2.2143762748043154,
        -55997.81972564948,
        -4.201282311473527,
        0.03788706810019001,
        728.8592685973365,
        45.25541616287947,
        0.00022359384304333738,
        52155.67775209654,
        0.010660462062269527,
        2.0687168020665516,
        51413.71110602526,
        0.05229350048469311,
    ]
    # From the solver in all fourteen dimensions.
    assert_allclose(gg.distance(*from_the_origin(np.array(x), np.array(m))), 37.98539149336627, rtol=1e-10)
