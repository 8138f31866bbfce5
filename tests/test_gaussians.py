"""Making, indexing, repairing and embedding batches."""

import pickle

import gaussgeo as gg
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from sklearn.covariance import oas, shrunk_covariance
from support import DENSE, METRICS, assert_same, random_gaussians, scaled

FORMS = {
    "covariance": lambda g: g,
    "precision": lambda g: gg.Gaussians.from_precision(g.means, np.linalg.inv(g.covariances)),
    "cholesky": lambda g: gg.Gaussians.from_cholesky(g.means, np.linalg.cholesky(g.covariances)),
    "negated cholesky": lambda g: gg.Gaussians.from_cholesky(g.means, -np.linalg.cholesky(g.covariances)),
}
every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)


@every_form
@pytest.mark.parametrize("d", [1, 3, 9, DENSE])
def test_every_form_is_the_same_gaussian(form, d):
    g, other = random_gaussians(3, d, 1), random_gaussians(3, d, 2)
    assert_same(form(g), g, 1e-12)
    assert_same(gg.geodesic(form(g), other, 0.3), gg.geodesic(g, other, 0.3), 1e-9)
    for metric in METRICS:
        assert_allclose(gg.distance(form(g), other, metric), gg.distance(g, other, metric), rtol=2e-10)


def test_from_diagonal(rng):
    variances = rng.uniform(1, 2, (5, 3))
    assert_array_equal(gg.Gaussians.from_diagonal(np.zeros(3), variances).covariances, list(map(np.diag, variances)))


def test_an_upper_triangular_factor_is_refused():
    with pytest.raises(gg.InvalidGaussianError, match="lower triangular"):
        gg.distance(gg.Gaussians.from_cholesky([0, 0], [[1, 1], [0, 1]]), ([0, 0], np.eye(2)))


@pytest.mark.parametrize("scalar_first", [True, False])
def test_scale_and_rotation(scalar_first, rng):
    def covariances(scales, quaternions):
        roots = Rotation.from_quat(quaternions, scalar_first=scalar_first).as_matrix() * scales[:, None]
        return roots @ roots.swapaxes(1, 2)

    means, scales, quaternions = rng.normal(size=(50, 3)), rng.uniform(0.1, 3, (50, 3)), rng.normal(size=(50, 4))
    scales[:5, 1:] = scales[:5, :1]
    expected = gg.Gaussians(means, covariances(scales, quaternions))
    g = gg.Gaussians.from_scale_rotation(means, scales, quaternions, scalar_first=scalar_first)
    assert_same(g, expected, 1e-12)
    for source in g, expected:
        lengths, turns = source.to_scale_rotation(scalar_first=scalar_first)
        assert_allclose(lengths, -np.sort(-scales), rtol=1e-12)
        assert_allclose(np.linalg.norm(turns, axis=1), 1, rtol=1e-14)
        assert_same(gg.Gaussians(means, covariances(lengths, turns)), expected, 1e-12)


def test_thin_splats_keep_their_scales():
    g = gg.Gaussians.from_scale_rotation(np.zeros(3), [1, 1e-3, 1e-8], [1, 2, 3, 4])
    for kept in g, gg.concatenate([g, g])[1], pickle.loads(pickle.dumps(g)):
        assert_allclose(kept.to_scale_rotation()[0], [1, 1e-3, 1e-8], rtol=1e-7)


@pytest.mark.parametrize("scales", [[3e-141, 2e-141, 1e-141], [1, 2e-144, 1e-144], [1e144, 1, 1e-144]])
def test_extreme_axes_come_back(scales):
    g = gg.Gaussians.from_diagonal(np.zeros(3), np.square(scales))
    assert_allclose(g.to_scale_rotation()[0], scales, rtol=1e-14)


@pytest.mark.parametrize("quaternion", [[0, 0, 0, 0], [1, np.nan, 0, 0], [np.inf, 0, 0, 0]])
def test_a_quaternion_that_is_no_rotation_is_one_invalid_row(quaternion):
    g = gg.Gaussians.from_scale_rotation(np.zeros(3), [1, 2, 3], [[1, 0, 0, 0], quaternion, [0, 0, 0, 2]])
    assert g.is_valid().tolist() == [True, False, True]
    assert_allclose(g.covariances[::2], [np.diag([1, 4, 9])] * 2)
    with pytest.raises(gg.InvalidGaussianError, match=r"a\[1\] has a zero quaternion.*1 of 3.*is_valid"):
        gg.pdist(g, "wasserstein")


@pytest.mark.parametrize("shrinkage", [0.0, 0.3, "oas"])
def test_from_samples_equals_scikit_learn(shrinkage, rng):
    groups = [rng.normal(size=(n, 4)) * [1, 2, 3, 4] + 1e6 for n in (2, 7, 7, 3000)]
    covariances = [
        oas(x)[0] if shrinkage == "oas" else shrunk_covariance(np.cov(x.T, bias=True), shrinkage) for x in groups
    ]
    expected = gg.Gaussians([x.mean(0) for x in groups], covariances)
    assert_same(gg.Gaussians.from_samples(groups, shrinkage=shrinkage), expected, 1e-8)
    assert_same(gg.Gaussians.from_samples(np.stack(groups[1:3])[None], shrinkage=shrinkage), expected[None, 1:3], 1e-8)
    assert_same(gg.Gaussians.from_samples(groups[3], shrinkage=shrinkage), expected[3], 1e-8)


@pytest.mark.parametrize(
    ("samples", "shrinkage"),
    [([1, 2], 0), (np.zeros((0, 2)), 0), ([[1], [np.nan]], 0), ([np.eye(2), np.eye(3)], 0), (np.eye(2), 1.5)],
)
def test_from_samples_refuses(samples, shrinkage):
    with pytest.raises(ValueError, match=r"expected|NaN"):
        gg.Gaussians.from_samples(samples, shrinkage=shrinkage)


@every_form
@pytest.mark.parametrize(
    "index", [1, -1, (1, 2), np.s_[::-1], np.s_[..., 0], np.s_[None, :, 1:], [2, 0], np.eye(3, 4) > 0]
)
def test_indexing_follows_numpy(form, index):
    g = random_gaussians((3, 4), 2)
    places = np.arange(12).reshape(3, 4)[index]
    expected = gg.Gaussians(g.means.reshape(12, 2)[places], g.covariances.reshape(12, 2, 2)[places])
    assert_same(form(g)[index], expected, 1e-12)


def test_shapes_and_iteration():
    g = gg.Gaussians(np.zeros((3, 1, 2)), np.ones((4, 1, 1)) * np.eye(2))
    assert (g.shape, g.dim, len(g), g.means.shape, g.covariances.shape) == ((3, 4), 2, 3, (3, 4, 2), (3, 4, 2, 2))
    assert [row.shape for row in g] == [(4,)] * 3
    assert g.reshape(2, -1).shape == (2, 6)
    with pytest.raises(TypeError, match="single"):
        len(g[0, 0])
    for index in 3, (0, 0, 0):
        with pytest.raises(IndexError):
            g[index]


def test_concatenate_mixes_forms():
    g = random_gaussians(4, 3)
    assert_same(gg.concatenate([form(g[i]) for i, form in enumerate(FORMS.values())]), g, 1e-12)
    for parts in [], [g, random_gaussians(2, 2)], [g, g[None]]:
        with pytest.raises(ValueError, match="expected"):
            gg.concatenate(parts)


def damaged(d, rng):
    g = random_gaussians(8, d)
    line = rng.normal(size=d)
    g.covariances[1] = 0
    g.covariances[2] = np.outer(line, line)
    g.covariances[3, 0] = g.covariances[3, :, 0] = 0
    g.covariances[4, 0, 1] = g.covariances[4, 1, 0] = 50
    g.covariances[5, 0, 0] = -1e-9
    return g


@pytest.mark.parametrize("d", [2, 3, 13, DENSE])
def test_regularized_repairs_and_ignores_units(d, rng):
    # Powers of two change the units without rounding the input.
    g, units = damaged(d, rng), 2.0 ** np.linspace(-30, 30, d).round()
    repaired = g.regularized()
    assert repaired.is_valid().all()
    assert np.isfinite(gg.pdist(repaired)).all()
    assert_same(scaled(g, units).regularized(), scaled(repaired, units), 1e-12)
    assert_allclose(g.regularized(0.01).covariances[0], g.covariances[0] * (1 + 0.01 * np.eye(d)), rtol=1e-14)


def test_regularized_points_take_their_scale_from_the_means(rng):
    g, units = gg.Gaussians(rng.normal(size=(5, 2)), np.zeros((2, 2))), [1e-8, 1e5]
    assert g.regularized().is_valid().all()
    assert g[0].regularized().is_valid()
    assert_same(scaled(g, units).regularized(), scaled(g.regularized(), units), 1e-10)


def test_regularized_refuses_what_it_cannot_repair():
    with pytest.raises(gg.InvalidGaussianError, match="NaN"):
        gg.Gaussians([0], [[np.nan]]).regularized()
    with pytest.raises(ValueError, match="amount"):
        gg.Gaussians([0], [[1]]).regularized(-1)


@pytest.mark.parametrize("a", [1.0, 0.25])
@pytest.mark.parametrize("d", [1, 3, DENSE])
def test_embed_and_unembed(d, a):
    g = random_gaussians((2, 3), d)
    matrices, units = gg.embed(g, a), np.r_[np.ones(d), a**0.5]
    expected = reference.embedding(a**0.5 * g.means[1, 2], g.covariances[1, 2]) * np.outer(units, units)
    assert_allclose(matrices[1, 2], expected, atol=1e-14)
    assert_same(gg.unembed(matrices), g, 1e-12)


def test_embedding_refusals():
    with pytest.raises(ValueError, match="expected"):
        gg.embed(([0], [[1]]), a=0)
    with pytest.raises(ValueError, match="expected"):
        gg.unembed([[1]])
    with pytest.raises(gg.InvalidGaussianError, match=r"matrices\[1\]"):
        gg.unembed([np.eye(2), [[1, 2], [2, 1]]])
