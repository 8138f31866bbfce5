"""Odd shapes, types and magnitudes: every public call gives finite results or a documented exception."""

import dataclasses

import gaussgeo as gg
import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from support import CENTROID_METRICS, CURVES, METRICS, SYMMETRIC

DOCUMENTED = (ValueError, TypeError, gg.ConvergenceError)
EXPONENTS = [0, 0, 0, 0, -3, 3, -8, 8, -60, 60, -140, 140, -155, 153]
ODDITIES = [np.nan, np.inf, -np.inf, 0.0, -1.0, 5e-324, 1e-300, 1e300, -1.7e308]


class Inputs:
    """Draws arguments that are mostly acceptable, so that most calls reach the kernels."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.d, self.n = self.pick([1, 2, 2, 3, 3, 3, 4, 6, 11]), self.pick([0, 1, 2, 3, 5, 9, 9, 17, 40])
        self.unit, self.decades = 10.0 ** self.pick(EXPONENTS), self.pick([0, 0, 0, 1, 2, 5, 9])

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def rarely(self):
        return self.rng.uniform() < 0.02

    def spoiled(self, array):
        array = np.array(array, float)
        if array.size and self.rarely():
            array.flat[self.rng.integers(array.size)] = self.pick(ODDITIES)
        if self.rarely():
            array = array.astype(self.pick(["f2", "f4", ">f8", "g", "i1", "u8", "?", "c16", "O", "U5"]))
        if array.ndim and self.rarely():
            return self.pick([array.T, array[None], array[..., 1:], array.ravel(), array.tolist(), None])
        return array

    def array(self, *shape, unit=1.0):
        return self.spoiled(self.rng.normal(size=shape) * unit)

    def number(self, *usual):
        return self.pick([*ODDITIES, -1, 0, 2**70, None, "1"] if self.rarely() else usual)

    def units(self):
        return self.pick(
            [self.unit] * 3 + [10.0 ** self.pick(EXPONENTS), 10 ** self.rng.uniform(-9, 9, (self.n, 1, 1))]
        )

    def roots(self):
        roots = np.tril(self.rng.normal(size=(self.n, self.d, self.d))) + 2 * np.eye(self.d)
        grading = 10 ** (self.rng.uniform(-1, 0, (self.n, self.d, 1)) * self.decades)
        return roots * self.pick([grading, grading.swapaxes(1, 2)]) * self.units() * (not self.rarely())

    def matrices(self):
        roots = self.roots()
        return self.spoiled(roots @ roots.swapaxes(1, 2))

    def gaussians(self):
        means = self.array(self.n, self.d, unit=self.unit * self.pick([0, 1e-9, 1, 1, 1, 1e3, 1e9, 1e100]))
        g = self.pick(
            [
                lambda: gg.Gaussians(means, self.matrices()),
                lambda: gg.Gaussians(means, self.matrices()).regularized(),
                lambda: gg.Gaussians.from_precision(means, self.matrices()),
                lambda: gg.Gaussians.from_cholesky(means, self.spoiled(self.roots())),
                lambda: gg.Gaussians.from_diagonal(means, self.spoiled(np.sum(self.roots() ** 2, axis=2))),
            ]
        )()
        return g[self.rng.integers(2, size=self.n)] if g.shape[:1] > (1,) and self.rarely() else g

    def pair(self):
        return self.gaussians(), self.gaussians()

    def splats(self):
        scales = self.spoiled(self.unit * 10 ** self.rng.uniform(-8, 0, (self.n, 3)))
        return gg.Gaussians.from_scale_rotation(self.array(self.n, 3), scales, self.array(self.n, 4, unit=self.unit))

    def velocities(self):
        unit, square = self.unit * self.pick([0, 1e-9, 1, 1, 1e3]), self.rng.normal(size=(self.n, self.d, self.d))
        return self.array(self.n, self.d, unit=unit), self.spoiled((square + square.swapaxes(1, 2)) * unit * self.unit)

    def times(self):
        return self.spoiled(self.pick([0.5, [0, 1], [1e-300, 0.3, 1 - 1e-16], [[-1, 2]], 1e3, []]))

    def weights(self):
        weights = 10 ** (self.rng.uniform(-1, 0, self.n) * self.pick([0, 1, 30, 300])) * self.pick([1, 1e-300, 1e300])
        return self.spoiled(weights * (self.rng.uniform(size=self.n) < self.pick([1, 1, 0.5])))

    def k(self):
        return self.number(1, 2, 3, self.n)

    def mixture(self):
        return gg.Mixture(self.weights(), self.gaussians())

    def method(self):
        return self.pick([("merge", "kl"), ("merge", "l2"), ("kmeans", None), ("kmedoids", None), ("kcenter", None)])


SPD = ["riemann", "hilbert", "thompson"]
CALLS = {
    "Gaussians": lambda x: x.gaussians().is_valid(),
    "Gaussians.regularized": lambda x: x.gaussians().regularized(x.number(1e-12, 1e-6, 1)),
    "Gaussians.from_samples": lambda x: gg.Gaussians.from_samples(
        x.array(2, x.n, x.d, unit=x.unit), shrinkage=x.number(0, 0.5, "oas")
    ),
    "Gaussians.from_scale_rotation": lambda x: gg.pdist(x.splats(), x.pick(SYMMETRIC)),
    "Gaussians.to_scale_rotation": lambda x: x.pick([x.splats, x.gaussians])().to_scale_rotation(),
    "concatenate": lambda x: gg.concatenate(x.pair()).is_valid(),
    "embed": lambda x: gg.embed(x.gaussians(), x.number(1, 1e-9, 1e9)),
    "unembed": lambda x: gg.unembed(x.matrices()),
    "distance": lambda x: gg.distance(*x.pair(), x.pick(METRICS), workers=x.number(None, 1, 2)),
    "cdist": lambda x: gg.cdist(*x.pair(), x.pick(METRICS)),
    "pdist": lambda x: gg.pdist(x.gaussians(), x.pick(METRICS)),
    "fisher_rao_bounds": lambda x: gg.fisher_rao_bounds(*x.pair()),
    "spd.distance": lambda x: gg.spd.distance(x.matrices(), x.matrices(), x.pick(SPD)),
    "spd.cdist": lambda x: gg.spd.cdist(x.matrices(), x.matrices(), x.pick(SPD)),
    "spd.pdist": lambda x: gg.spd.pdist(x.matrices(), x.pick(SPD)),
    "geodesic": lambda x: gg.geodesic(*x.pair(), x.times(), x.pick(CURVES)),
    "jeffreys_length": lambda x: gg.jeffreys_length(*x.pair(), x.number(1, 2, 9), x.pick(CURVES)),
    "log": lambda x: gg.log(*x.pair()),
    "exp": lambda x: gg.exp(x.gaussians(), x.velocities(), x.times()),
    "norm": lambda x: gg.norm(x.gaussians(), x.velocities()),
    "nearest": lambda x: gg.nearest(*x.pair(), x.k(), x.pick(METRICS)),
    "NeighborIndex.query": lambda x: gg.NeighborIndex(x.gaussians(), x.pick(METRICS)).query(x.gaussians(), x.k()),
    "NeighborIndex.query_radius": lambda x: gg.NeighborIndex(x.gaussians(), x.pick(METRICS)).query_radius(
        x.gaussians(), x.number(0, 3, 1e9, np.inf)
    ),
    "centroid": lambda x: gg.centroid(x.gaussians(), x.pick(CENTROID_METRICS), weights=x.weights()),
    "enclosing_ball": lambda x: gg.enclosing_ball(
        x.gaussians()[:5], x.pick(["fisher_rao", "hilbert"]), tolerance=x.number(0.1, 0.01)
    ),
    "kcenter": lambda x: gg.kcenter(x.gaussians(), x.k(), x.pick(SYMMETRIC), rng=0),
    "kmedoids": lambda x: gg.kmedoids(x.gaussians(), x.k(), x.pick(SYMMETRIC), weights=x.weights(), rng=0),
    "kmeans": lambda x: gg.kmeans(x.gaussians(), x.k(), x.pick(CENTROID_METRICS), weights=x.weights(), rng=0),
    # A logarithm below -1.8e308 rounds to -inf.
    "Mixture.logpdf": lambda x: np.maximum(x.mixture().logpdf(x.array(3, x.d, unit=x.unit)), np.finfo(float).min),
    "Mixture.sample": lambda x: x.mixture().sample(x.number(0, 1, 20), rng=0),
    "Mixture.simplify": lambda x: x.mixture().simplify(x.k(), *x.method(), rng=0),
    "Mixture.merge_tree": lambda x: (
        x.mixture().merge_tree(x.pick(["kl", "l2"]), exact=x.pick([True, False])).cut(x.k())
    ),
    "quantize": lambda x: gg.quantize([x.mixture(), x.mixture()], x.k(), *x.method(), rng=0),
    "mixture_kl": lambda x: gg.mixture_kl(x.mixture(), x.mixture(), x.number(2, 50), rng=0),
    "mixture_ise": lambda x: gg.mixture_ise(x.mixture(), x.mixture()),
}


def is_finite(result):
    match result:
        case gg.Gaussians():
            return is_finite(result._packed[:2])
        case gg.Mixture():
            return is_finite([result.weights, result.components])
        case tuple() | list():
            return all(map(is_finite, result))
        case _ if dataclasses.is_dataclass(result):
            return is_finite(list(vars(result).values()))
    return result is None or np.isfinite(result).all()


def test_every_public_function_is_stressed():
    inert = {"Clustering", "MergeTree", "Quantized", "Simplified", "Tangent", "simd_level", "simd_levels"}
    assert {name.partition(".")[0] for name in CALLS} == {name for name in gg.__all__ if "Error" not in name} - inert


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning:test_stress")
def test_results_are_finite_or_refused(call):
    answered = []

    @settings(
        max_examples=150,
        derandomize=True,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=[HealthCheck.too_slow],
    )
    @given(st.integers(0, 2**32))
    def check(seed):
        try:
            result = call(Inputs(seed))
        except DOCUMENTED:
            return
        assert is_finite(result)
        answered.append(seed)

    check()
    assert len(answered) >= 10
