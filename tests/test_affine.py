"""Affine maps, marginals, packed tensors, and velocities as vectors."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import fractional_matrix_power
from support import CURVES, DENSE, INVARIANT, assert_same, random_gaussians

FORMS = {
    "covariance": lambda g: g,
    "tied": lambda g: gg.Gaussians(g.means, g.covariances[0]),
    "diagonal": lambda g: gg.Gaussians.from_diagonal(g.means, g.variances),
    "precision": lambda g: gg.Gaussians.from_precision(g.means, np.linalg.inv(g.covariances)),
    "cholesky": lambda g: gg.Gaussians.from_cholesky(g.means, np.linalg.cholesky(g.covariances)),
    "tied factor": lambda g: gg.Gaussians.from_cholesky(g.means, np.linalg.cholesky(g.covariances[0])),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize(("k", "d"), [(1, 1), (3, 3), (2, 5), (6, 4), (3, DENSE), (DENSE, DENSE + 2)])
@pytest.mark.parametrize("maps", [(), (5,), (2, 1)])
def test_images_equal_numpy(form, k, d, maps, rng):
    g, a, b = form(random_gaussians(5, d)), rng.normal(size=(*maps, k, d)), rng.normal(size=(*maps, k))
    expected = gg.Gaussians((a @ g.means[..., None])[..., 0] + b, a @ g.covariances @ a.swapaxes(-1, -2))
    assert_same(g.transformed(a, b), expected, 1e-11)


@every_form
@pytest.mark.parametrize("index", [[3, 0], -1, slice(1, 3), (0, 2), [True, False, True, True]])
def test_marginals_are_submatrices(form, index):
    g, chosen = form(random_gaussians(5, 4)), np.ravel(np.arange(4)[list(index) if type(index) is tuple else index])
    assert_same(g.marginal(index), gg.Gaussians(g.means[:, chosen], g.covariances[:, chosen][:, :, chosen]), 1e-12)


def test_compact_batches_stay_compact():
    g = random_gaussians(50, 4)
    assert FORMS["diagonal"](g).marginal([0, 1])._packed[1].shape == (50, 2)
    for tied in FORMS["tied"](g), FORMS["tied factor"](g):
        for image in (
            tied.marginal([0, 1]),
            tied.transformed(np.ones((2, 4))),
            tied.marginal([0, 1]).whitened(g[0].marginal([0, 1])),
        ):
            assert (image.shape, image._packed[1].shape) == ((50,), (2, 2))


def test_thin_factors_keep_their_thin_axes(rng):
    splats = gg.Gaussians.from_scale_rotation(rng.normal(size=(9, 3)), [1, 1e-9, 1e-9], rng.normal(size=(9, 4)))
    turned = splats.transformed(np.linalg.qr(rng.normal(size=(3, 3)))[0])
    assert_allclose(turned.to_scale_rotation()[0], np.tile([1, 1e-9, 1e-9], (9, 1)), rtol=1e-5)
    assert splats.marginal([0, 2]).is_valid().all()


@every_form
@pytest.mark.parametrize("d", [1, 3, 12, DENSE])
def test_whitening_is_by_the_symmetric_root_and_keeps_distances(form, d):
    g, reference = form(random_gaussians(5, d)), random_gaussians((), d, 1)
    root = fractional_matrix_power(reference.covariances, -0.5)
    assert_same(g.whitened(reference), g.transformed(root, -root @ reference.means), 1e-10)
    assert_same(g.whitened(g), gg.Gaussians(np.zeros((5, d)), np.eye(d)), 1e-12)
    for metric in INVARIANT:
        assert_allclose(gg.cdist(*[g.whitened(reference)] * 2, metric), gg.cdist(g, g, metric), rtol=1e-8, atol=1e-12)


def test_whitening_takes_unlike_units_and_far_origins():
    g = random_gaussians(5, 4).transformed(np.diag([1e-30, 1, 1e20, 1e3]), [0, 1e6, 0, 0])
    assert_same(g.whitened(g), gg.Gaussians(np.zeros((5, 4)), np.eye(4)), 1e-12)


def test_bad_maps_and_coordinates_are_named():
    g = random_gaussians(3, 2)
    with pytest.raises(ValueError, match=r"shape \(..., k, 2\)"):
        g.transformed(np.eye(3))
    with pytest.raises(ValueError, match="matrix without NaN"):
        g.transformed([[np.nan, 1]])
    with pytest.raises(gg.InvalidGaussianError, match=r"\[1\].*not symmetric"):
        gg.Gaussians(0, [np.eye(2), [[1, 1], [0, 1]]]).transformed(np.eye(2))
    with pytest.raises(gg.OutOfRangeError):
        g.transformed(1e200 * np.eye(2))
    with pytest.raises(gg.InvalidGaussianError, match="reference"):
        g.whitened(gg.Gaussians(0, np.ones((2, 2))))
    for coordinates in [0, 0], [2], [], [0.5]:
        with pytest.raises(ValueError, match="coordinate"):
            g.marginal(coordinates)


@pytest.mark.parametrize(
    ("order", "values"),
    [
        ("upper", [11, 12, 13, 22, 23, 33]),
        ("lower", [11, 12, 22, 13, 23, 33]),
        ("diagonal_first", [11, 22, 33, 12, 13, 23]),
    ],
)
def test_packed_orders(order, values):
    field = gg.Gaussians.from_packed(0, np.tile(values, (4, 5, 1)), order)
    assert field.shape == (4, 5)
    assert_array_equal(field[1, 2].covariances, [[11, 12, 13], [12, 22, 23], [13, 23, 33]])
    assert_array_equal(field.to_packed(order)[3, 4], values)


def test_packed_values_are_judged_as_they_came():
    nearly_flat = [1, 1 - 2e-7, 1]
    assert gg.Gaussians.from_packed(0, nearly_flat, "upper").is_valid()
    assert not gg.Gaussians.from_packed(0, np.float32(nearly_flat), "upper").is_valid()
    with pytest.raises(ValueError, match=r"d\(d \+ 1\)/2"):
        gg.Gaussians.from_packed(0, np.ones(5), "upper")
    with pytest.raises(ValueError, match="diagonal_first"):
        gg.Gaussians.from_packed(0, np.ones(6), "fsl")
    with pytest.raises(gg.InvalidGaussianError, match="not symmetric"):
        gg.Gaussians(0, [[1, 1], [0, 1]]).to_packed("upper")


@pytest.mark.parametrize("curve", CURVES)
@pytest.mark.parametrize("d", [2, 13])
def test_each_pair_has_its_own_time(curve, d, rng):
    a, b, t = random_gaussians(40, d), random_gaussians(40, d, 1), rng.uniform(size=40).round(1)
    every = gg.geodesic(a, b, t, curve)
    assert_same(gg.geodesic(a, b, t, curve, paired=True), every[np.arange(40), np.arange(40)], 1e-9)
    assert_same(gg.geodesic(a, b, t[:3, None], curve, paired=True), every[:3], 1e-9)


def test_a_tangent_is_a_vector():
    a = random_gaussians(4, 3)
    v, w = gg.log(a, a[::-1]), gg.log(a, a[0])
    for double in 2 * v, v * 2, np.float64(2) * v, v + v, sum([v, v]), v / 0.5, v - -v, np.full(4, 2) * v:
        assert type(double) is gg.Tangent
        assert_same(gg.exp(a, double), gg.exp(a, v, 2), 1e-9)
    sides = gg.norm(a, v) ** 2 + gg.norm(a, w) ** 2
    assert_allclose(gg.norm(a, v + w) ** 2 + gg.norm(a, v - w) ** 2, 2 * sides)
    with pytest.raises(TypeError, match="Tangent"):
        v + 1


def test_what_is_singular_in_single_precision_stays_so(rng):
    signals = rng.normal(size=(40, 100, 8))
    signals -= signals.mean(axis=2, keepdims=True)
    flat = gg.Gaussians(0, (signals.swapaxes(1, 2) @ signals).astype(np.float32))
    assert not flat.is_valid().any()
    assert not flat.transformed(2 * np.eye(8)).is_valid().any()
