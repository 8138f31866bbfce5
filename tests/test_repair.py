"""regularized() changes as little as validity needs, and leaves no outliers."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.linalg import eigvalsh
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from support import DENSE, assert_same, random_gaussians, scaled


def tensors(rng, n, least):
    """Diffusion tensors whose least eigenvalue is `least`, a third of them with that axis nearly along z."""
    turns = rng.normal(size=(n, 3))
    turns[::3, :2] *= 0.1
    axes = Rotation.from_rotvec(turns).as_matrix()
    values = np.stack([np.full(n, 1.5e-3), rng.uniform(3e-4, 1e-3, n), np.broadcast_to(least, n)], axis=1)
    return (axes * values[:, None]) @ axes.swapaxes(1, 2)


def patches(rng, n=600):
    """Colour statistics, of which every sixth is flat, grey, or saturated in one channel."""
    samples = rng.normal(size=(n, 16, 3)) * np.exp(rng.normal(size=(n, 1, 1))) + rng.uniform(0, 20, (n, 1, 3))
    samples[0::18] = samples[0::18, :1]
    samples[6::18] = samples[6::18, :, :1]
    samples[12::18, :, 2] = 20
    return gg.Gaussians.from_samples(samples)


@pytest.mark.parametrize("amount", [None, 1e-6])
def test_slightly_indefinite_tensors_keep_their_main_axis(amount, rng):
    bad = tensors(rng, 150, -(10 ** rng.uniform(-7, -4.3, 150)))
    bad[0] = [[1.2e-3, 0, 1e-4], [0, 6e-4, 2e-4], [1e-4, 2e-4, 1e-8]]
    bad[1] = bad[0] * (1 - np.diag([0, 0, 1]))
    together = gg.spd.regularized(np.concatenate([bad, tensors(rng, 300, 1e-4)]), amount)[:150]
    alone = np.array([gg.spd.regularized(tensor, amount) for tensor in bad])
    for repaired, least, most in (together, 0.95, 1.05), (alone, 0.85, 1.1):
        assert gg.spd.is_valid(repaired).all()
        growth = eigvalsh(repaired)[:, -1] / eigvalsh(bad)[:, -1]
        assert least < growth.min() < growth.max() < most


def test_a_batch_in_which_all_have_one_fault_keeps_its_main_axes(rng):
    bad = tensors(rng, 200, 3e-4)
    bad[:, 2, 2] = 10 ** rng.uniform(-9, -7, 200)
    assert (eigvalsh(gg.spd.regularized(bad))[:, -1] / eigvalsh(bad)[:, -1]).max() < 1.05


def test_only_lost_directions_change_and_they_get_an_ordinary_width(rng):
    g = patches(rng)
    valid, repaired = g.is_valid(), g.regularized()
    assert_array_equal(np.flatnonzero(~valid), np.arange(0, 600, 6))
    assert_same(repaired[valid], g[valid])
    assert_array_equal(repaired.means, g.means)
    values, before = eigvalsh(repaired.covariances), eigvalsh(g.covariances)
    assert_allclose(np.median(values[~valid, 0]), np.quantile(values[valid, 0], 0.1), rtol=0.2)
    assert_allclose(values[6::18, -1], before[6::18, -1], rtol=0.05)
    assert_same(repaired.regularized(), repaired)


def test_repaired_gaussians_are_not_the_outliers(rng):
    g = patches(rng)
    assert np.mean(gg.kcenter(g.regularized(), 20, "hilbert", rng=0).indices % 6 == 0) <= 0.5


def test_neither_units_nor_order_matter(rng):
    g, units, order = patches(rng), [3e-20, 7, 1e30], rng.permutation(600)
    assert_same(scaled(g, units)[order].regularized(), scaled(g.regularized(), units)[order], 1e-8)


def test_a_small_gaussian_among_large_ones_keeps_its_size():
    g = gg.Gaussians.from_diagonal([0, 0], [[1, 1]] * 9 + [[1e-6, 0]])
    assert_allclose(g.regularized().covariances[-1], 1e-6 * np.eye(2), rtol=1e-6, atol=1e-20)


@pytest.mark.parametrize("height", [0, 1.5, 5e6])
def test_a_coordinate_that_never_varies_stays_thin(height, rng):
    samples = rng.normal(size=(20, 9, 3)) * 0.01 + rng.uniform(0, 1e3 + height, (20, 1, 3))
    samples[..., 2] = height
    g = gg.Gaussians.from_samples(samples)
    repaired = g.regularized()
    assert repaired.covariances[:, 2, 2].max() < g.covariances[:, 0, 0].min()
    flat = g.means[:, :2], g.covariances[:, :2, :2]
    assert_allclose(gg.pdist(repaired, "jeffreys"), gg.pdist(flat, "jeffreys"), rtol=1e-6)


@pytest.mark.parametrize("moored", [10, 50])
def test_a_variance_that_is_the_rounding_of_its_mean_is_lost(moored, rng):
    roots = rng.normal(size=(60, 2, 5)) * np.where(np.arange(60) < moored, 1e-9, 10)[:, None, None]
    g = gg.Gaussians(5e6 + 1e3 * rng.normal(size=(60, 2)), roots @ roots.swapaxes(1, 2))
    assert g.is_valid().all()
    repaired = g.regularized()
    assert eigvalsh(repaired.covariances).min() > 1
    assert_same(repaired[moored:], g[moored:])
    for curve in "fisher_rao", "hilbert", "mixture":
        assert gg.geodesic(repaired, repaired[::-1], 0.5, curve).is_valid().all()


def test_the_rounding_of_a_float32_mean_is_lost_too(rng):
    pixels = rng.uniform(0, 1, (200, 49, 3)).astype("f4")
    pixels[:40] = pixels[:40, :1]
    centred = pixels - pixels.mean(1, keepdims=True)
    for covariances in centred.swapaxes(1, 2) @ centred / 49, pixels.var(1)[:, None] * np.eye(3, dtype="f4"):
        assert eigvalsh(gg.Gaussians(pixels.mean(1), covariances).regularized().covariances).min() > 0.01


def test_a_thin_variance_far_from_the_origin_is_real():
    g = gg.Gaussians.from_diagonal([1e7, 1e7], [[1e-12, 1e12], [1, 1]])
    assert_same(g.regularized(), g)


def test_thin_splats_stay_as_thin_and_flat_ones_are_widened(rng):
    scales = np.array([[1, 0.5, 0.1]] * 20 + [[1, 1e-3, 1e-9], [1, 0.5, 0]])
    repaired = gg.Gaussians.from_scale_rotation(np.zeros(3), scales, rng.normal(size=(22, 4))).regularized()
    found = repaired.to_scale_rotation()[0]
    assert_allclose(found[:-1], scales[:-1], rtol=1e-6)
    assert_allclose(found[-1], [1, 0.5, 0.1], rtol=0.3)


@pytest.mark.parametrize("build", [gg.Gaussians, gg.Gaussians.from_precision])
@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("d", [1, 2, 3, 9, DENSE])
def test_any_symmetric_matrix_is_repaired(d, dtype, build, rng):
    roots = rng.normal(size=(12, d, d)) * (rng.uniform(size=(12, 1, d)) < 0.6) * 10 ** rng.uniform(-4, 4, (12, d, 1))
    signs = np.where(rng.uniform(size=(12, 1, d)) < np.linspace(0, 1, 12)[:, None, None], -1, 1)
    matrices = (roots * signs) @ roots.swapaxes(1, 2)
    g = build(rng.normal(size=(12, d)), (matrices + matrices.swapaxes(1, 2)).astype(dtype))
    for amount in None, 1e-12, 1e-3:
        assert all(batch.regularized(amount).is_valid().all() for batch in (g, g[0], g[5], g[-1]))


def test_an_amount_keeps_its_formula():
    g = random_gaussians(5, 3)
    g.covariances[4, 0] = g.covariances[4, :, 0] = 0
    expected = g.covariances * (1 + 0.01 * np.eye(3))
    expected[4, 0, 0] = 0.01 * np.sort(g.covariances[:4, 0, 0])[2]
    assert_allclose(g.regularized(0.01).covariances, expected, rtol=1e-14)
    assert_allclose(gg.spd.regularized(g.covariances, 0.01), expected, rtol=1e-14)


def test_plain_matrices_keep_their_shape(rng):
    matrices = patches(rng, 24).covariances.reshape(2, 3, 4, 3, 3)
    g = gg.Gaussians(np.zeros(3), matrices)
    assert_array_equal(gg.spd.is_valid(matrices), g.is_valid(), strict=True)
    assert_array_equal(gg.spd.regularized(matrices), g.regularized().covariances, strict=True)
    assert gg.spd.regularized(np.empty((0, 3, 3))).shape == (0, 3, 3)
    matrices[1, 2, 0, 0, 0] = np.nan
    with pytest.raises(gg.InvalidGaussianError, match=r"p\[1, 2, 0\].*NaN.*spd.is_valid"):
        gg.spd.regularized(matrices)


@pytest.mark.parametrize("call", [gg.spd.pdist, gg.unembed, lambda p: gg.spd.distance(p, np.eye(2))])
@pytest.mark.parametrize("matrix", [np.ones((2, 2)), [[1, 2], [2, 1]], np.zeros((2, 2))])
def test_errors_about_plain_matrices_name_what_arrays_have(call, matrix):
    with pytest.raises(gg.InvalidGaussianError) as caught:
        call([np.eye(2), matrix])
    assert "spd.regularized()" in caught.value.remedy
    assert "spd.is_valid()" in caught.value.remedy


def test_a_background_of_zeros_is_sent_to_is_valid_first():
    with pytest.raises(gg.InvalidGaussianError, match=r"zeros.*is_valid\(\).*regularized\(\)"):
        gg.pdist((np.zeros(2), [np.zeros((2, 2)), np.eye(2)]))


LARGEST = np.finfo(float).max


@pytest.mark.parametrize("amount", [None, 1e-3])
@pytest.mark.parametrize(
    "g",
    [
        gg.Gaussians.from_diagonal([0, 0], [1, LARGEST]),
        gg.Gaussians([0, 0], np.full((2, 2), LARGEST)),
        gg.Gaussians.from_precision([0, 0], LARGEST * np.eye(2)),
        gg.Gaussians.from_cholesky([0, 0], 1e200 * np.eye(2)),
        gg.Gaussians.from_scale_rotation([0, 0, 0], [1e200, 1, 1], [1, 2, 3, 4]),
        gg.Gaussians([0, 0], 1e-300 * np.eye(2)),
    ],
)
def test_a_finite_variance_out_of_range_is_called_that(g, amount):
    with pytest.raises(ValueError, match="beyond the range"):
        g.regularized(amount)


def test_a_sum_of_no_weight_has_no_sign():
    with pytest.raises(ValueError, match=r"not 0$"):
        gg.centroid(([[0]], [[1]]), weights=[-0.0])
