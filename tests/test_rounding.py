"""Matrices and samples are judged by the precision that they came in."""

import copy
import pickle

import dask.array as da
import gaussgeo as gg
import gaussgeo.dask
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import DENSE, random_gaussians


def referenced(rng, d, dtype="f4", n=30):
    """Mixed signals whose channels sum to zero, so that one direction is lost."""
    signals = (rng.normal(size=(n, 300, d)) @ (np.eye(d) + rng.normal(size=(d, d)) / d)).astype(dtype)
    return signals - signals.mean(2, keepdims=True)


def second_moments(signals):
    return signals.swapaxes(1, 2) @ signals / signals.shape[1]


def lucky(rng, d=5):
    """Rank-deficient float32 covariances whose float64 copies are valid."""
    covariances = second_moments(referenced(rng, d, n=60))
    return covariances[gg.spd.is_valid(covariances.astype(float))][:12]


@pytest.mark.parametrize("dtype", ["f4", ">f4", "f2"])
@pytest.mark.parametrize("d", [3, 4, 16, DENSE])
def test_a_lost_direction_is_found_and_a_full_rank_is_kept(d, dtype, rng):
    signals = referenced(rng, d)
    deficient, full = second_moments(signals).astype(dtype), second_moments(signals[..., : d // 2]).astype(dtype)
    assert not gg.spd.is_valid(deficient).any()
    assert not gg.Gaussians(np.zeros(d), list(deficient)).is_valid().any()
    assert not gg.Gaussians.from_precision(np.zeros(d), deficient).is_valid().any()
    assert gg.spd.is_valid(full).all()


@pytest.mark.parametrize(("dtype", "limit"), [("f4", 1.2e-6), ("f2", 1e-3)])
def test_the_limit_is_on_the_least_eigenvalue_of_the_correlations(dtype, limit):
    """However many eigenvalues lie near it, and whatever the units."""
    for d in 2, 3, 40, 100:
        units = 2.0 ** (np.arange(d) % 5)
        matrices = [(1 - gap * limit * (1 - np.eye(d))) * np.outer(units, units) for gap in (0.5, 2)]
        assert gg.spd.is_valid(np.array(matrices, dtype)).tolist() == [False, True]


def test_factors_are_not_rounded_into_singularity():
    assert gg.Gaussians.from_cholesky([0, 0], np.array([[1, 0], [1, 1e-9]], "f4")).is_valid()


CARRIERS = {
    "index": lambda g: g[np.arange(len(g))[::-1]][::-1],
    "reshape": lambda g: g.reshape(2, -1).reshape(-1),
    "iterate": lambda g: gg.concatenate(list(g)),
    "pickle": lambda g: pickle.loads(pickle.dumps(g)),
    "copy": copy.deepcopy,
    "with doubles": lambda g: gg.concatenate([g, random_gaussians(1, g.dim)])[:-1],
    "with factors": lambda g: gg.concatenate([g, gg.Gaussians.from_cholesky(g.means[0], np.eye(g.dim))])[:-1],
    "mixture": lambda g: pickle.loads(pickle.dumps(gg.Mixture(np.ones(len(g)), g))).components,
    "centres": lambda g: gg.kcenter(g, len(g), "wasserstein", rng=0).centers,
}


@pytest.mark.parametrize("carry", CARRIERS.values(), ids=CARRIERS)
def test_a_batch_keeps_its_precision(carry, rng):
    assert carry(gg.Gaussians(np.zeros(5), lucky(rng))).is_valid().tolist() == [False] * 12


def test_concatenation_keeps_the_verdict_on_each_part(rng):
    thin = 1 - 1e-9 * (1 - np.eye(5))
    parts = [(np.zeros(5), matrices) for matrices in (lucky(rng), thin, np.eye(5, dtype="f2"))]
    joined = gg.concatenate(parts)
    assert joined.is_valid().tolist() == [False] * 12 + [True, True]
    assert_allclose(joined.covariances[:12], parts[0][1], atol=1e-5)


CALLS = {
    "distance": lambda m, c: gg.distance((m, c), (m[0], np.eye(5)), "hilbert"),
    "cdist": lambda m, c: gg.cdist((m[0], np.eye(5)), (m, c), "kl"),
    "index": lambda m, c: gg.NeighborIndex((m, c), "hilbert"),
    "centroid": lambda m, c: gg.centroid((m, c), "kl"),
    "merge_tree": lambda m, c: gg.Mixture(np.ones(12), (m, c)).merge_tree(),
    "logpdf": lambda m, c: gg.Mixture(np.ones(12), (m, c)).logpdf(m),
    "spd.distance": lambda m, c: gg.spd.distance(np.eye(5), c),
    "spd.cdist": lambda m, c: gg.spd.cdist(c, np.eye(5)),
    "spd.pdist": lambda m, c: gg.spd.pdist(c),
    "unembed": lambda m, c: gg.unembed(c),
    "dask": lambda m, c: gaussgeo.dask.cdist((m, da.from_array(c, 5)), (m, np.eye(5)), "kl").compute(),
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_call_knows_the_precision(call, rng):
    with pytest.raises(gg.InvalidGaussianError, match=r"singular.*float32.*12 of 12"):
        call(np.zeros((12, 5)), lucky(rng))


@pytest.mark.parametrize(("d", "offset"), [(3, 3), (40, 2), (200, 1)])
def test_wasserstein_takes_what_running_sums_round_below_zero(d, offset, rng):
    n = d // 2 + 8
    x, y = (rng.normal(size=(2, n, d)) * np.logspace(0, -4, d) + offset).astype("f4")
    sums = [(z.mean(0), z.T @ z / n - np.outer(z.mean(0), z.mean(0))) for z in (x, y)]
    a, b = ((z - z.mean(0, float)) / n**0.5 for z in (x, y))
    gap = x.mean(0, float) - y.mean(0, float)
    expected = gap @ gap + (a * a).sum() + (b * b).sum() - 2 * np.linalg.svd(a @ b.T)[1].sum()
    assert_allclose(gg.distance(*sums, "wasserstein") ** 2, expected, rtol=2e-3)
    joined = gg.concatenate([sums[0], gg.Gaussians.from_samples(y.astype(float))])
    assert_allclose(gg.pdist(joined, "wasserstein") ** 2, expected, rtol=2e-3)


def test_a_clearly_negative_eigenvalue_is_not_rounding(rng):
    axes = np.linalg.qr(rng.normal(size=(30, 30)))[0]
    matrix = (axes * [-1e-4, *np.ones(29)] @ axes.T).astype("f4")
    with pytest.raises(gg.InvalidGaussianError, match="indefinite"):
        gg.distance((np.zeros(30), matrix), (np.zeros(30), np.eye(30)), "wasserstein")


def test_float16_may_be_asymmetric_by_its_rounding():
    matrix = np.array([[1, 0.5], [0.5005, 1]], "f2")
    assert matrix[0, 1] != matrix[1, 0]
    assert gg.spd.is_valid(matrix)
    assert gg.spd.is_valid(gg.spd.regularized(matrix))


@pytest.mark.parametrize(("dtype", "offset"), [("f4", 0), ("f4", 1e4), ("f2", 0), ("f2", 10)])
@pytest.mark.parametrize("d", [3, 16])
def test_samples_that_are_flat_but_for_rounding_are_singular(d, dtype, offset, rng):
    signals = (referenced(rng, d, "f8") + offset).astype(dtype)
    fitted = gg.Gaussians.from_samples(signals)
    assert not fitted.is_valid().any()
    assert_allclose(fitted.covariances, gg.Gaussians.from_samples(signals.astype(float)).covariances, atol=1e-3)
    assert np.isfinite(gg.pdist(fitted, "wasserstein")).all()
    kept = signals[..., 1:]
    assert_array_equal(*(gg.Gaussians.from_samples(list(x)).covariances for x in (kept, kept.astype(float))))


@pytest.mark.parametrize("d", [4, 16])
def test_repair_restores_the_distances_within_the_subspace(d, rng):
    signals = referenced(rng, d)
    expected = gg.spd.pdist(second_moments(signals[..., 1:].astype(float)))
    repaired = gg.spd.regularized(second_moments(signals))
    assert_allclose(gg.spd.pdist(repaired), expected, rtol=1e-3)
    assert gg.spd.is_valid(repaired.astype("f4")).all()
