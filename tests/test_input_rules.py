"""What is accepted, what is refused, and what the refusal says. Extreme units are in test_properties.py."""

import pickle
import tracemalloc

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from support import CURVES, DENSE, INVARIANT, METRICS, random_gaussians


def test_float64_is_borrowed_and_never_written():
    g = random_gaussians(50_000, 3)
    means, covariances = g.means.copy(), g.covariances.copy()
    covariances[:, 0, 1] *= 1 + 1e-12
    before = covariances.copy()
    tracemalloc.start()
    borrowed = gg.Gaussians(means, covariances)
    gg.distance(borrowed, g[0], "hilbert")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < means.nbytes
    assert np.shares_memory(borrowed.means, means)
    assert np.shares_memory(borrowed.covariances, covariances)
    assert_array_equal(covariances, before)


def test_nothing_goes_stale():
    mean, covariance = np.zeros(1), np.ones((1, 1))
    g, origin = gg.Gaussians(mean, covariance), ([0], [[1]])
    assert gg.distance(g, origin, "wasserstein") == 0
    mean[0], covariance[0, 0] = 3, 25
    assert gg.distance(g, origin, "wasserstein") == pytest.approx(5)
    covariance[0, 0] = -1
    assert not g.is_valid()


def unaligned(x, _):
    view = np.zeros(x.nbytes + 1, np.uint8)[1:].view(np.float64).reshape(x.shape)
    view[...] = x
    return view


def memory_mapped(x, folder):
    np.save(folder / f"{x.ndim}.npy", x)
    return np.load(folder / f"{x.ndim}.npy", mmap_mode="r")


LAYOUTS = {
    "float32": lambda x, _: x.astype("f4"),
    "float16": lambda x, _: x.astype("f2"),
    "integers": lambda x, _: x.astype("i2"),
    "objects": lambda x, _: x.astype(object),
    "lists": lambda x, _: x.tolist(),
    "fortran": lambda x, _: np.asfortranarray(x),
    "reversed": lambda x, _: np.flip(np.flip(x).copy()),
    "strided": lambda x, _: np.repeat(x, 2, -1)[..., ::2],
    "big-endian": lambda x, _: x.astype(">f8"),
    "read-only": lambda x, _: np.broadcast_to(x, x.shape),
    "nothing masked": lambda x, _: np.ma.array(x),
    "unaligned": unaligned,
    "memory-mapped": memory_mapped,
}


@pytest.mark.parametrize("convert", LAYOUTS.values(), ids=LAYOUTS)
def test_any_layout_equals_its_float64_copy(convert, rng, tmp_path):
    roots = rng.integers(-4, 5, (9, 3, 3))
    plain = rng.integers(-9, 9, (9, 3)).astype(float), roots @ roots.swapaxes(1, 2) + np.eye(3)
    given = tuple(convert(x, tmp_path) for x in plain)
    for metric in METRICS:
        assert_array_equal(gg.cdist(given, plain, metric), gg.cdist(plain, plain, metric))
    assert_array_equal(gg.spd.pdist(given[1]), gg.spd.pdist(plain[1]))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("d", [3, DENSE])
def test_asymmetry_by_rounding_is_averaged(d, dtype, metric, rng):
    roots, weights = rng.normal(size=(4, d, 3 * d)).astype(dtype), rng.uniform(1, 2, 3 * d).astype(dtype)
    fitted = (roots * weights @ roots.swapaxes(1, 2)).astype(float)
    assert np.any(fitted != fitted.swapaxes(1, 2))
    other, averaged = random_gaussians(4, d), (fitted + fitted.swapaxes(1, 2)) / 2
    expected = gg.distance((np.zeros(d), averaged), other, metric)
    assert_allclose(gg.distance((np.zeros(d), fitted), other, metric), expected, rtol=1e-12)


DEFECTS = {
    "asymmetric": ([[1, 0.5], [0.1, 1]], "not symmetric", "transpose"),
    "asymmetric in tiny units": ([[1e-40, 5e-41], [1e-41, 1e-40]], "not symmetric", "transpose"),
    "nan above": ([[1, np.nan], [0, 1]], "NaN", "is_valid"),
    "nan below": ([[1, 0], [np.nan, 1]], "NaN", "is_valid"),
    "inf above": ([[1, np.inf], [0, 1]], "infinite", "is_valid"),
    "inf on the diagonal": ([[np.inf, 0], [0, 1]], "infinite", "is_valid"),
    "indefinite": ([[1, 2], [2, 1]], "indefinite", "regularized"),
    "negative": ([[-1, 0], [0, 1]], "indefinite", "regularized"),
    "singular": ([[1, 1], [1, 1]], "singular", "regularized"),
    "zero": ([[0, 0], [0, 0]], "singular", "regularized"),
}


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 9, DENSE])
@pytest.mark.parametrize(("block", "cause", "remedy"), DEFECTS.values(), ids=DEFECTS)
def test_invalid_gaussians_are_named(block, cause, remedy, d, metric):
    good = gg.Gaussians(np.zeros((13, d)), np.eye(d))
    bad = gg.Gaussians(good.means, good.covariances.copy())
    bad.covariances[[5, 11], :2, :2] = block
    assert_array_equal(np.flatnonzero(~bad.is_valid()), [5, 11])
    if metric == "wasserstein" and cause == "singular":
        return
    for driver, arguments, name in (gg.distance, (good, bad), "b"), (gg.cdist, (bad, good), "a"):
        with pytest.raises(gg.InvalidGaussianError, match=rf"{name}\[5\].*{cause}.*2 of 13.*{remedy}"):
            driver(*arguments, metric)


@pytest.mark.parametrize(
    "call", [gg.distance, gg.log, gg.fisher_rao_bounds, gg.jeffreys_length, lambda a, b: gg.geodesic(a, b, 0.5)]
)
def test_an_invalid_gaussian_is_placed_in_its_own_shape(call):
    means = np.zeros((2, 1, 3, 2))
    means[1, 0, 2, 0] = np.nan
    with pytest.raises(ValueError, match=r"b\[1, 0, 2\] has a mean") as caught:
        call(random_gaussians((5, 1), 2), (means, np.eye(2)))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.argument, error.index, error.count, error.total) == ("b", (1, 0, 2), 1, 6)


@pytest.mark.parametrize("workers", [1, 3])
def test_the_first_invalid_gaussian_is_reported_from_any_thread(workers):
    variances = np.ones((200_000, 1))
    variances[[70_001, 150_000, 199_999]] = -1
    with pytest.raises(gg.InvalidGaussianError, match=r"a\[70001\].*3 of 200000"):
        gg.distance(gg.Gaussians.from_diagonal([0], variances), ([0], [[1]]), workers=workers)


def test_rank_deficient_matrices_that_pass_cholesky_are_singular(rng):
    roots = rng.normal(size=(2000, 4, 3)) * np.logspace(-6, 6, 4)[:, None]
    assert not gg.Gaussians(np.zeros(4), roots @ roots.swapaxes(1, 2)).is_valid().any()


G = random_gaussians(3, 2)
REFUSED = {
    "complex": (lambda: gg.Gaussians([1j, 0], np.eye(2)), TypeError),
    "complex objects": (lambda: gg.Gaussians(np.array([1j, 0], object), np.eye(2)), TypeError),
    "strings": (lambda: gg.Gaussians(["1", "2"], np.eye(2)), TypeError),
    "masked": (lambda: gg.Gaussians(np.ma.array([0, 0], mask=[0, 1]), np.eye(2)), ValueError),
    "masked in a list": (lambda: gg.Gaussians([np.ma.array([0, 0], mask=[0, 1])], np.eye(2)), ValueError),
    "ragged": (lambda: gg.Gaussians([[0, 0], [0]], np.eye(2)), ValueError),
    "scalars": (lambda: gg.Gaussians(0, 1), ValueError),
    "not square": (lambda: gg.Gaussians(np.zeros(2), np.ones((3, 2))), ValueError),
    "no dimensions": (lambda: gg.Gaussians(np.zeros(0), np.eye(0)), ValueError),
    "two dimensions": (lambda: gg.Gaussians(np.zeros(3), np.eye(2)), ValueError),
    "two lengths": (lambda: gg.Gaussians(np.zeros((4, 2)), G.covariances), ValueError),
    "a bare array": (lambda: gg.distance(G.covariances, G), TypeError),
    "pairs of two dimensions": (lambda: gg.distance(G, random_gaussians(3, 3)), ValueError),
    "sets of two dimensions": (lambda: gg.cdist(G, random_gaussians(3, 3)), ValueError),
    "pairs of two lengths": (lambda: gg.distance(G, G[:2]), ValueError),
    "a set with two axes": (lambda: gg.cdist(G[None], G), ValueError),
    "unknown metric": (lambda: gg.distance(G, G, "euclidean"), ValueError),
    "unknown curve": (lambda: gg.geodesic(G, G, 0.5, "straight"), ValueError),
    "no workers": (lambda: gg.distance(G, G, workers=0), ValueError),
    "no steps": (lambda: gg.jeffreys_length(G, G, steps=0), ValueError),
    "fractional steps": (lambda: gg.jeffreys_length(G, G, steps=2.5), TypeError),
    "nan time": (lambda: gg.geodesic(G, G, np.nan), ValueError),
    "no clusters": (lambda: gg.kmeans(G, 0), ValueError),
    "too many clusters": (lambda: gg.kcenter(G, 4), ValueError),
    "too many neighbours": (lambda: gg.nearest(G, G, 4), ValueError),
    "negative weights": (lambda: gg.centroid(G, weights=[1, -1, 1]), ValueError),
    "too few weights": (lambda: gg.centroid(G, weights=[1, 1]), ValueError),
    "a centroid of nothing": (lambda: gg.centroid(G[:0]), ValueError),
}


@pytest.mark.parametrize(("call", "error"), REFUSED.values(), ids=REFUSED)
def test_refusals_say_what_was_expected(call, error):
    with pytest.raises(error, match="expected"):
        call()


@pytest.mark.parametrize("metric", INVARIANT)
def test_cholesky_factors_with_an_axis_ratio_of_1e8(metric):
    thin = np.array([[1, 0], [1, 2.0**-27]])
    means, factors = np.array([[0, 0], [1, 2]]), np.array([[[1, 0], [0, 1]], [[2, 0], [1, 0.5]]])
    expected = gg.distance(*gg.Gaussians(means, factors @ factors.swapaxes(1, 2)), metric)
    # The factors hold the thin axis to 2^-26.
    assert_allclose(gg.distance(*gg.Gaussians.from_cholesky(means @ thin.T, thin @ factors), metric), expected, 1e-6)


@pytest.mark.parametrize("metric", INVARIANT)
def test_splats_with_an_axis_ratio_of_1e8(metric):
    scales, stretch = np.array([1, 1e-4, 1e-8]), np.array([2, 0.5, 3])
    turn = Rotation.from_rotvec([0.3, -1.0, 0.7]).as_quat(scalar_first=True)
    splats = gg.Gaussians.from_scale_rotation(np.zeros(3), [scales, scales * stretch], turn)
    expected = gg.distance(*gg.Gaussians.from_diagonal(np.zeros(3), [np.ones(3), stretch**2]), metric)
    assert_allclose(gg.distance(*splats, metric), expected, rtol=1e-6)


def test_thin_splats_in_any_orientation(rng):
    means, scales, turns = rng.normal(size=(200, 3)), 10 ** rng.uniform(-8, 0, (200, 3)), rng.normal(size=(200, 4))
    g = gg.Gaussians.from_scale_rotation(means, scales, turns)
    exact, (lower, upper) = gg.cdist(g, g), gg.fisher_rao_bounds(g[:, None], g)
    assert_allclose(exact, exact.T, rtol=1e-6)
    assert np.all((lower <= exact * (1 + 1e-6)) & (exact <= upper * (1 + 1e-6)))


@pytest.mark.parametrize("d", [2, DENSE])
def test_empty_batches_give_empty_results(d):
    g = random_gaussians(3, d)
    none = g[:0]
    for metric in METRICS:
        assert gg.distance(none, g[0], metric).shape == (0,)
        assert gg.cdist(none, g, metric).shape == (0, 3)
        assert gg.cdist(g, none, metric).shape == (3, 0)
    for curve in CURVES:
        assert gg.geodesic(none, none, [0.2, 0.4], curve).shape == (2, 0)
        assert gg.geodesic(g, g, [], curve).shape == (0, 3)
        assert gg.jeffreys_length(none, none, 5, curve).shape == (0,)
    assert gg.pdist(none).shape == gg.pdist(g[:1]).shape == (0,)
    assert none.is_valid().shape == none.regularized().shape == gg.exp(none, gg.log(none, none)).shape == (0,)
    assert gg.embed(none).shape == (0, d + 1, d + 1)
    assert gg.unembed(gg.embed(none)).shape == (0,)
