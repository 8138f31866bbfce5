"""Every public call answers valid input, and gives finite results or a documented exception on any other."""

import dataclasses

import gaussgeo as gg
import numpy as np
import pytest
from draws import Hostile, Valid
from support import CENTROID_METRICS, CLUSTERINGS, COVARIANCES, CURVES, MEDIAN_METRICS, METRICS, SYMMETRIC

DOCUMENTED = (ValueError, TypeError, gg.ConvergenceError)
DRAWS = 150

RIEMANNIAN = ["riemann", "log_euclidean"]
SPD = [*RIEMANNIAN, "hilbert", "thompson"]
KINDS = ["transport", "variational_kl", "ise", "cauchy_schwarz"]
CALLS = {
    "Gaussians": lambda x: x.gaussians().is_valid(),
    "Gaussians.regularized": lambda x: x.gaussians().regularized(x.pick([None, x.number(1e-12, 1e-6, 1)])),
    "Gaussians.regularized.singular": lambda x: gg.pdist(x.singular_gaussians().regularized(), x.pick(SYMMETRIC)),
    "Gaussians.from_samples": lambda x: gg.Gaussians.from_samples(
        x.array(2, x.n, x.d, unit=x.unit), shrinkage=x.number(0, 0.5, "oas")
    ),
    "Gaussians.from_scale_rotation": lambda x: gg.pdist(x.splats(), x.pick(SYMMETRIC)),
    "Gaussians.to_scale_rotation": lambda x: x.pick([x.splats, x.spatial_gaussians])().to_scale_rotation(),
    "Gaussians.transformed": lambda x: x.gaussians().transformed(x.array(x.k(), x.d), x.number(0, 1e9)),
    "Gaussians.marginal": lambda x: x.gaussians().marginal(slice(None, None, -2)).is_valid(),
    "Gaussians.whitened": lambda x: x.gaussians().whitened(x.gaussians()),
    "Gaussians.from_packed": lambda x: gg.Gaussians.from_packed(
        0, x.gaussians().to_packed("lower"), "lower"
    ).is_valid(),
    "concatenate": lambda x: gg.concatenate(x.pair()).is_valid(),
    "embed": lambda x: gg.embed(x.gaussians(), x.number(1, 1e-9, 1e9)),
    "unembed": lambda x: gg.unembed(x.embeddings()),
    "distance": lambda x: gg.distance(*x.pair(), x.pick(METRICS), workers=x.number(None, 1, 2)),
    "distance.singular": lambda x: gg.distance(x.singular_gaussians(), x.singular_gaussians(), "wasserstein"),
    "cdist": lambda x: gg.cdist(*x.pair(), x.pick(METRICS)),
    "pdist": lambda x: gg.pdist(x.gaussians(), x.pick(SYMMETRIC)),
    "distance_and_gradient": lambda x: gg.distance_and_gradient(*x.pair(), x.pick(METRICS), x.pick([False, True])),
    "cdist_gradient": lambda x: gg.cdist_gradient(x.gaussians(), x.gaussians(), x.array(x.n, x.n), x.pick(METRICS)),
    "fisher_rao_bounds": lambda x: gg.fisher_rao_bounds(*x.pair()),
    "spd.distance": lambda x: gg.spd.distance(x.matrices(), x.matrices(), x.pick(SPD)),
    "spd.cdist": lambda x: gg.spd.cdist(x.matrices(), x.matrices(), x.pick(SPD)),
    "spd.is_valid": lambda x: gg.spd.is_valid(x.matrices()),
    "spd.regularized": lambda x: gg.spd.pdist(gg.spd.regularized(x.singular_gaussians().covariances)),
    "spd.pdist": lambda x: gg.spd.pdist(x.matrices(), x.pick(SPD)),
    "spd.mean": lambda x: gg.spd.mean(x.matrices(), x.pick(RIEMANNIAN), x.weights()),
    "spd.geodesic": lambda x: gg.spd.geodesic(x.matrices(), x.matrices(), x.times(), x.pick(RIEMANNIAN)),
    "spd.logm": lambda x: gg.spd.expm(gg.spd.logm(x.matrices())),
    "spd.powm": lambda x: gg.spd.powm(x.matrices(), x.number(-1, 0, 0.5)),
    "geodesic": lambda x: gg.geodesic(*x.pair(), x.times(), x.pick(CURVES)),
    "geodesic.singular": lambda x: gg.geodesic(
        x.singular_gaussians(), x.singular_gaussians(), x.times(), "wasserstein"
    ),
    "jeffreys_length": lambda x: gg.jeffreys_length(*x.pair(), x.number(1, 2, 9), x.pick(CURVES)),
    "log": lambda x: gg.log(*x.pair()),
    "exp": lambda x: gg.exp(*x.gaussians_and_velocities(), x.times()),
    "norm": lambda x: gg.norm(*x.gaussians_and_velocities()),
    "nearest": lambda x: gg.nearest(*x.pair(), x.k(), x.pick(METRICS)),
    "nearest.singular": lambda x: gg.nearest(x.singular_gaussians(), x.singular_gaussians(), x.k(), "wasserstein"),
    "NeighborIndex.query": lambda x: gg.NeighborIndex(x.gaussians(), x.pick(METRICS)).query(x.gaussians(), x.k()),
    "NeighborIndex.query_radius": lambda x: gg.NeighborIndex(x.gaussians(), x.pick(METRICS)).query_radius(
        x.gaussians(), x.number(0, 3, 1e9, np.inf)
    ),
    "centroid": lambda x: gg.centroid(x.gaussians(), x.pick(CENTROID_METRICS), weights=x.weights()),
    "centroid.many": lambda x: gg.centroid(
        gg.concatenate([x.gaussians()] * 18), x.pick(CENTROID_METRICS), groups=np.arange(18 * x.n) // 2 % 17
    ),
    "median": lambda x: gg.median(x.gaussians(), x.pick(MEDIAN_METRICS), weights=x.weights()),
    "median.singular": lambda x: gg.median(x.singular_gaussians(), "wasserstein", weights=x.weights()),
    "centroid.singular": lambda x: gg.centroid(x.singular_gaussians(), "wasserstein", weights=x.weights()),
    "enclosing_ball": lambda x: gg.enclosing_ball(
        x.gaussians()[:5], x.pick(["fisher_rao", "hilbert"]), tolerance=x.number(0.1, 0.01)
    ),
    "kcenter": lambda x: gg.kcenter(x.gaussians(), x.k(), x.pick(SYMMETRIC), rng=0),
    "kmedoids": lambda x: gg.kmedoids(x.gaussians(), x.k(), x.pick(SYMMETRIC), weights=x.weights(), rng=0),
    "kmedoids.singular": lambda x: gg.kmedoids(x.singular_gaussians(), x.k(), "wasserstein", rng=0),
    "kmeans": lambda x: gg.kmeans(x.gaussians(), x.k(), x.pick(CENTROID_METRICS), weights=x.weights(), rng=0),
    "kmeans.singular": lambda x: gg.kmeans(x.singular_gaussians(), x.k(), "wasserstein", weights=x.weights(), rng=0),
    # A logarithm below -1.8e308 rounds to -inf.
    "Mixture.logpdf": lambda x: np.maximum(x.mixture().logpdf(x.array(3, x.d, unit=x.unit)), np.finfo(float).min),
    "Mixture.arithmetic": lambda x: (x.number(0, 0.5, 3) * x.mixture()[::2] + x.mixture()).weights,
    "Mixture.merge": lambda x: x.mixture().merge(x.rng.integers(-1, 3, x.n)).mixture,
    "Mixture.reduce": lambda x: (
        x.mixture().reduce(x.number(0, 1e-5), x.number(0, 4, 100), x.number(None, 1, 3)).mixture
    ),
    "Mixture.sample": lambda x: x.mixture().sample(x.number(0, 1, 20), rng=0),
    "Mixture.simplify": lambda x: x.mixture().simplify(x.k(), *x.method(), rng=0),
    "Mixture.simplify.optimize": lambda x: x.mixture().simplify(x.k(), "optimize", rng=0),
    "Mixture.responsibilities": lambda x: x.mixture().responsibilities(x.array(3, x.d, unit=x.unit)),
    "fit_mixture": lambda x: gg.fit_mixture(
        x.array(x.n, x.d, unit=x.unit),
        x.k(),
        x.pick([None, np.arange(x.n) + 1]),
        x.pick(COVARIANCES),
        max_iter=1000,
        rng=0,
    ),
    "fit_mixtures": lambda x: gg.fit_mixtures(x.array(2, x.n, x.d, unit=x.unit), x.k(), max_iter=1000, rng=0),
    "Mixture.simplify.singular": lambda x: x.singular_mixture().simplify(
        x.k(), x.pick(CLUSTERINGS), "wasserstein", rng=0
    ),
    "Mixture.merge_tree": lambda x: (
        x.mixture().merge_tree(x.pick(["kl", "l2"]), exact=x.pick([True, False])).cut(x.k())
    ),
    "Mixture.merge_tree.features": lambda x: (
        x.mixture()
        .merge_tree(x.pick(["kl", "l2"]), x.array(x.n, 2, unit=x.pick([1, x.unit])), x.weights(), x.number(0, x.unit))
        .cut(max_cost=x.number(0, 0.1, np.inf))
    ),
    "quantize": lambda x: gg.quantize([x.mixture(), x.mixture()], x.k(), *x.method(), rng=0),
    "quantize.singular": lambda x: gg.quantize(
        [x.singular_mixture(), x.mixture()], x.k(), x.pick(CLUSTERINGS), "wasserstein", rng=0
    ),
    "mixture_kl": lambda x: gg.mixture_kl(x.mixture(), x.mixture(), x.number(2, 50), rng=0),
    "mixture_cdist": lambda x: gg.mixture_cdist(x.densities(), x.densities(), x.pick(KINDS)),
    "mixture_cdist.transport": lambda x: gg.mixture_cdist([x.mixture()], [x.mixture()], metric=x.pick(METRICS)),
    "mixture_cdist.singular": lambda x: gg.mixture_cdist([x.singular_mixture()], [x.singular_mixture(), x.mixture()]),
    "mixture_geodesic": lambda x: gg.mixture_geodesic(x.mixture(), x.mixture(), np.ravel(x.times()), x.pick(CURVES)),
    "mixture_ise": lambda x: gg.mixture_ise(*x.densities()),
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
    inert = {
        "Clustering",
        "Fitted",
        "Gradient",
        "MergeTree",
        "Quantized",
        "Simplified",
        "Tangent",
        "simd_level",
        "simd_levels",
    }
    assert {name.partition(".")[0] for name in CALLS} == {
        name for name in gg.__all__ if not name.endswith(("Error", "Warning"))
    } - inert


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.filterwarnings("error::gaussgeo.ConvergenceWarning")
def test_valid_input_is_answered(call):
    for seed in range(DRAWS):
        print("seed", seed)
        assert is_finite(call(Valid(seed)))


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
@pytest.mark.filterwarnings("ignore::RuntimeWarning:draws", "ignore::RuntimeWarning:test_stress")
def test_hostile_input_is_answered_or_refused(call):
    answered = 0
    for seed in range(DRAWS):
        print("seed", seed)
        try:
            result = call(Hostile(seed))
        except DOCUMENTED:
            continue
        assert is_finite(result)
        answered += 1
    assert answered >= 10, "too few draws get past the checks to try the kernels"
