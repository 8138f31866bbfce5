"""Every public operation, beside its peer or plain NumPy, for `survey.py`.

No library has Fisher-Rao geodesics in batch, so their peer is pyRiemann on the embeddings, an approximation.
"""

from functools import cached_property

import gaussgeo as gg
import gaussgeo.sklearn
import numpy as np
import numpy_baselines as plain
import ot
import peers
from common import normals, read
from numpy.linalg import cholesky, inv
from pyriemann import classification, tangentspace
from pyriemann.artifact_detection import Potato
from pyriemann.geometry import base, distance, geodesic, mean, median
from pyriemann.geometry import tangentspace as maps
from pyriemann.preprocessing import Whitening
from scipy.spatial.distance import pdist
from scipy.special import logsumexp
from sklearn.mixture import GaussianMixture

# The real set that stands for each dimension.
REAL = {3: "splats_40k", 16: "speech_fsdd_mfcc", 64: "digits_classes"}


class Inputs:
    """n pairs of Gaussians, and what is made from them. Calls on all pairs or on mixtures take a part of them."""

    def __init__(self, d, n, data=None):
        self.rng, self.n = np.random.default_rng(0), n
        if data is None:
            self.a, self.b = normals(n, d, 1), normals(n, d, 2)
        else:
            g = read(data / f"{REAL[d]}.npz").regularized()
            first = self.rng.integers(len(g), size=n)
            # A small set is drawn from again and again, so each draw gets a scale of its own.
            scales = self.rng.uniform(1, 1.1, (2, n, 1, 1))
            rows = first, (first + self.rng.integers(1, len(g), size=n)) % len(g)
            self.a, self.b = (gg.Gaussians(g.means[i], g.covariances[i] * s) for i, s in zip(rows, scales, strict=True))
        self.d, self.p, self.q = self.a.dim, self.a.covariances, self.b.covariances
        self.side = min(n, round((8 * n) ** 0.5))
        self.few, self.others = self.a[: self.side], self.b[: self.side]
        self.k = min(8, max(1, self.side // 4))
        self.labels = np.arange(n) % 2
        self.matrix = self.rng.normal(size=(self.d, self.d))
        self.mixture = gg.Mixture(np.ones(self.side) / self.side, self.few)

    cone = cached_property(lambda self: gg.embed(self.a))
    other_cone = cached_property(lambda self: gg.embed(self.b))
    velocity = cached_property(lambda self: gg.log(self.a, self.b))
    logs = cached_property(lambda self: gg.spd.logm(self.p))
    packed = cached_property(lambda self: self.a.to_packed("upper"))
    samples = cached_property(lambda self: self.rng.normal(size=(self.n, 2 * self.d + 2, self.d)))
    points = cached_property(lambda self: self.mixture.sample(self.n, rng=0))
    cloud = cached_property(lambda self: self.mixture[:8].sample(max(20 * self.n, 8 * self.d), rng=0))
    model = cached_property(lambda self: self.mixture.to_sklearn())
    index = cached_property(lambda self: gg.NeighborIndex(self.few, "hilbert"))
    radius = cached_property(lambda self: float(np.median(self.index.query(self.others, self.k)[0])))
    fours = cached_property(
        lambda self: self.p[np.arange(self.n + -self.n % 4) % self.n].reshape(-1, 4, self.d, self.d)
    )
    small_mixtures = cached_property(
        lambda self: [
            gg.Mixture(np.ones(len(g)) / len(g), g) for g in (self.few[i : i + 4] for i in range(0, self.side, 4))
        ][:20]
    )


def arrays(g):
    return g.means, g.covariances


def all_pairs(metric, x):
    return getattr(plain, metric)(arrays(x.few), arrays(x.others))


def sample_covariances(samples):
    offsets = samples - samples.mean(axis=1, keepdims=True)
    return offsets.mT @ offsets / samples.shape[1]


def checked(matrices):
    """The work of the test of validity, which needs the inverse too."""
    return inv(cholesky(matrices))


def unpacked(x):
    rows, columns = np.triu_indices(x.d)
    matrices = np.empty((x.n, x.d, x.d))
    matrices[:, rows, columns] = matrices[:, columns, rows] = x.packed
    return matrices


def mapped(x, matrix):
    return x.a.means @ matrix.T, matrix @ x.p @ matrix.T


def unembedded(cone):
    checked(cone)
    means = cone[:, :-1, -1] / cone[:, -1:, -1]
    return means, cone[:, :-1, :-1] - means[:, :, None] * cone[:, None, -1, :-1]


def fisher_norm(x):
    precisions, v = inv(x.p), x.velocity
    ratios = precisions @ v.covariance
    return np.sqrt(np.einsum("ni,nij,nj->n", v.mean, precisions, v.mean) + np.einsum("nij,nji->n", ratios, ratios) / 2)


def moments(x):
    offsets = x.a.means - x.a.means.mean(axis=0)
    return x.p.mean(axis=0) + offsets.T @ offsets / x.n


def drawn(x):
    chosen = x.rng.choice(x.side, x.n, p=x.mixture.weights)
    return x.few.means[chosen] + (cholesky(x.few.covariances)[chosen] @ x.rng.normal(size=(x.n, x.d, 1)))[..., 0]


def log_overlaps(a, b):
    sums, offsets = a.covariances[:, None] + b.covariances, a.means[:, None] - b.means
    squares = (offsets * np.linalg.solve(sums, offsets[..., None])[..., 0]).sum(-1)
    return logsumexp(-(squares + np.linalg.slogdet(sums)[1]) / 2)


def transport(mixtures):
    sides = [(m.components.means, m.components.covariances, m.weights) for m in mixtures]
    return [[ot.gmm.gmm_ot_loss(m, n, p, q, v, w) for n, q, w in sides[:3]] for m, p, v in sides]


def em(x):
    return GaussianMixture(x.k, max_iter=5, tol=0, random_state=0).fit(x.cloud)


def kmeans(x):
    return peers.clustering.Kmeans(x.k, max_iter=3, n_init=1, tol=0, random_state=0).fit(x.cone[: x.side])


# Each has our call on (inputs, workers), the peer's name, and its call on the inputs. A call without a peer has None.
CALLS = {
    "from_samples": (
        lambda x, w: gg.Gaussians.from_samples(x.samples, workers=w),
        "NumPy",
        lambda x: sample_covariances(x.samples),
    ),
    "from_packed": (lambda x, w: gg.Gaussians.from_packed(0, x.packed, "upper"), "NumPy", unpacked),
    "to_packed": (lambda x, w: x.a.to_packed("upper"), "NumPy", lambda x: x.p[:, *np.triu_indices(x.d)]),
    "is_valid": (lambda x, w: x.a.is_valid(workers=w), "NumPy", lambda x: checked(x.p)),
    "regularized": (lambda x, w: x.a.regularized(workers=w), "NumPy's `eigvalsh`", lambda x: np.linalg.eigvalsh(x.p)),
    "transformed": (lambda x, w: x.a.transformed(x.matrix, workers=w), "NumPy", lambda x: mapped(x, x.matrix)),
    "whitened": (lambda x, w: x.a.whitened(x.b[0], workers=w), "pyRiemann", lambda x: mapped(x, base.invsqrtm(x.q[0]))),
    "marginal": (
        lambda x, w: x.a.marginal([2, 0], workers=w),
        "NumPy",
        lambda x: (x.a.means[:, [2, 0]], x.p[:, [[2], [0]], [2, 0]]),
    ),
    "concatenate": (
        lambda x, w: gg.concatenate([x.a, x.b]),
        "NumPy",
        lambda x: [*map(np.concatenate, zip(arrays(x.a), arrays(x.b), strict=True))],
    ),
    "embed": (lambda x, w: gg.embed(x.a), "NumPy", lambda x: (checked(x.p), plain.embed(*arrays(x.a)))),
    "unembed": (lambda x, w: gg.unembed(x.cone), "NumPy", lambda x: unembedded(x.cone)),
    "distance": (
        lambda x, w: gg.distance(x.a, x.b, workers=w),
        "pyRiemann, a bound",
        lambda x: distance.distance_riemann(x.cone, x.other_cone),
    ),
    "cdist": (lambda x, w: gg.cdist(x.few, x.others, "hilbert", workers=w), "NumPy", lambda x: all_pairs("hilbert", x)),
    "pdist": (
        lambda x, w: gg.pdist(x.few, "calvo_oller", workers=w),
        "pyRiemann",
        lambda x: distance.pairwise_distance(x.cone[: x.side]),
    ),
    "fisher_rao_bounds": (
        lambda x, w: gg.fisher_rao_bounds(x.a, x.b, workers=w),
        "pyRiemann, the lower",
        lambda x: distance.distance_riemann(x.cone, x.other_cone),
    ),
    "distance_and_gradient": (
        lambda x, w: gg.distance_and_gradient(x.a, x.b, "calvo_oller", workers=w),
        "pyRiemann's `log_map`",
        lambda x: maps.log_map_riemann(x.other_cone, x.cone, C12=True),
    ),
    "cdist_gradient": (
        lambda x, w: gg.cdist_gradient(x.few, x.others, np.ones((x.side,) * 2), "calvo_oller", workers=w),
        "pyRiemann's `log_map`",
        lambda x: [maps.log_map_riemann(x.other_cone[: x.side], p, C12=True) for p in x.cone[: x.side]],
    ),
    "geodesic": (
        lambda x, w: gg.geodesic(x.a, x.b, 0.5, workers=w),
        "pyRiemann, on embeddings",
        lambda x: geodesic.geodesic_riemann(x.cone, x.other_cone, 0.5),
    ),
    "log": (
        lambda x, w: gg.log(x.a, x.b, workers=w),
        "pyRiemann, on embeddings",
        lambda x: maps.log_map_riemann(x.other_cone, x.cone, C12=True),
    ),
    "exp": (
        lambda x, w: gg.exp(x.a, x.velocity, 0.2, workers=w),
        "pyRiemann, on embeddings",
        lambda x: maps.exp_map_riemann(x.other_cone - x.other_cone / 2, x.other_cone, Cm12=True),
    ),
    "norm": (lambda x, w: gg.norm(x.a, x.velocity, workers=w), "NumPy", fisher_norm),
    "jeffreys_length": (
        lambda x, w: gg.jeffreys_length(x.few, x.others, 20, workers=w),
        "pyRiemann's points alone",
        lambda x: [
            geodesic.geodesic_riemann(x.cone[: x.side], x.other_cone[: x.side], t) for t in np.linspace(0, 1, 20)
        ],
    ),
    "nearest": (
        lambda x, w: gg.nearest(x.few, x.others, x.k, "hilbert", workers=w),
        "NumPy",
        lambda x: np.argsort(all_pairs("hilbert", x)),
    ),
    "query_radius": (
        lambda x, w: x.index.query_radius(x.others, x.radius, workers=w),
        "NumPy",
        lambda x: np.nonzero(all_pairs("hilbert", x) < x.radius),
    ),
    "centroid, calvo_oller": (
        lambda x, w: gg.centroid(x.a, "calvo_oller", workers=w),
        "pyRiemann, on embeddings",
        lambda x: mean.mean_riemann(x.cone),
    ),
    "centroid, fisher_rao": (
        lambda x, w: gg.centroid(x.a, workers=w),
        "pyRiemann, on embeddings",
        lambda x: mean.mean_riemann(x.cone),
    ),
    "centroid, wasserstein": (
        lambda x, w: gg.centroid(x.a, "wasserstein", workers=w),
        "pyRiemann",
        lambda x: mean.mean_wasserstein(x.p),
    ),
    "centroid, kl": (lambda x, w: gg.centroid(x.a, "kl", workers=w), "NumPy", lambda x: (checked(x.p), moments(x))),
    "median": (
        lambda x, w: gg.median((0, x.p), "calvo_oller", workers=w),
        "pyRiemann",
        lambda x: median.median_riemann(x.p, tol=1e-8),
    ),
    "enclosing_ball": (lambda x, w: gg.enclosing_ball(x.few[:20], "hilbert", tolerance=0.01, workers=w), None, None),
    "kcenter": (
        lambda x, w: gg.kcenter(x.a, x.k, "calvo_oller", rng=0, workers=w),
        "pyRiemann",
        lambda x: distance.pairwise_distance(x.cone[: x.k], x.cone),
    ),
    "kmedoids": (
        lambda x, w: gg.kmedoids(x.few, x.k, "calvo_oller", rng=0, workers=w),
        "pyRiemann's matrix alone",
        lambda x: distance.pairwise_distance(x.cone[: x.side]),
    ),
    "kmeans": (lambda x, w: gg.kmeans(x.few, x.k, "calvo_oller", rng=0, max_iter=3, workers=w), "pyRiemann", kmeans),
    "spd.distance": (
        lambda x, w: gg.spd.distance(x.p, x.q, workers=w),
        "pyRiemann",
        lambda x: distance.distance_riemann(x.p, x.q),
    ),
    "spd.pdist, log_euclidean": (
        lambda x, w: gg.spd.pdist(x.p[: x.side], "log_euclidean", workers=w),
        "SciPy",
        lambda x: pdist(base.logm(x.p[: x.side]).reshape(x.side, -1)),
    ),
    "spd.mean": (lambda x, w: gg.spd.mean(x.p, workers=w), "pyRiemann", lambda x: mean.mean_riemann(x.p)),
    "spd.mean, groups of 4": (
        lambda x, w: gg.spd.mean(x.fours[:200], axis=1, workers=w),
        "pyRiemann",
        lambda x: [*map(mean.mean_riemann, x.fours[:200])],
    ),
    "spd.geodesic": (
        lambda x, w: gg.spd.geodesic(x.p, x.q, 0.3, workers=w),
        "pyRiemann",
        lambda x: geodesic.geodesic_riemann(x.p, x.q, 0.3),
    ),
    "spd.logm": (lambda x, w: gg.spd.logm(x.p, workers=w), "pyRiemann", lambda x: base.logm(x.p)),
    "spd.expm": (lambda x, w: gg.spd.expm(x.logs, workers=w), "pyRiemann", lambda x: base.expm(x.logs)),
    "spd.powm": (lambda x, w: gg.spd.powm(x.p, 0.3, workers=w), "pyRiemann", lambda x: base.powm(x.p, 0.3)),
    "TangentSpace": (
        lambda x, w: gg.sklearn.TangentSpace(n_jobs=w).fit_transform(x.p),
        "pyRiemann",
        lambda x: tangentspace.TangentSpace().fit_transform(x.p),
    ),
    "NearestCentroid": (
        lambda x, w: gg.sklearn.NearestCentroid(n_jobs=w).fit(x.p, x.labels).predict(x.q),
        "pyRiemann",
        lambda x: classification.MDM().fit(x.p, x.labels).predict(x.q),
    ),
    "Recenter": (
        lambda x, w: gg.sklearn.Recenter(n_jobs=w).fit_transform(x.p),
        "pyRiemann",
        lambda x: Whitening("riemann").fit_transform(x.p),
    ),
    "Potato": (
        lambda x, w: gg.sklearn.Potato(n_jobs=w).fit(x.fours[:100].reshape(-1, x.d, x.d)),
        "pyRiemann",
        lambda x: Potato().fit(x.fours[:100].reshape(-1, x.d, x.d)) if x.n > 1 else mean.mean_riemann(x.p),
    ),
    "logpdf": (
        lambda x, w: x.mixture.logpdf(x.points, workers=w),
        "scikit-learn",
        lambda x: x.model.score_samples(x.points),
    ),
    "responsibilities": (
        lambda x, w: x.mixture.responsibilities(x.points[:2000], workers=w),
        "scikit-learn",
        lambda x: x.model.predict_proba(x.points[:2000]),
    ),
    "sample": (lambda x, w: x.mixture.sample(x.n, rng=0, workers=w), "NumPy", drawn),
    "fit_mixture": (lambda x, w: gg.fit_mixture(x.cloud, x.k, max_iter=5, tol=0, rng=0, workers=w), "scikit-learn", em),
    "reduce": (
        lambda x, w: x.mixture.reduce(0, workers=w),
        "numba",
        lambda x: peers.prune_and_merge(x.mixture.weights, *arrays(x.few), 0.0, 4.0),
    ),
    "merge_tree": (
        lambda x, w: x.mixture.merge_tree(workers=w).cut(x.k, workers=w),
        "NumPy's first costs alone",
        lambda x: plain.bhattacharyya(*[arrays(x.few)] * 2),
    ),
    "simplify": (lambda x, w: x.mixture.simplify(x.k, rng=0, workers=w), None, None),
    "simplify, optimize": (lambda x, w: x.mixture.simplify(x.k, "optimize", rng=0, workers=w), None, None),
    "quantize": (lambda x, w: gg.quantize(x.small_mixtures, x.k, workers=w), None, None),
    "mixture_kl": (
        lambda x, w: gg.mixture_kl(x.mixture, x.mixture, x.n + 1, rng=0, workers=w),
        "scikit-learn",
        lambda x: [x.model.score_samples(drawn(x)) for _ in range(2)],
    ),
    "mixture_ise": (
        lambda x, w: gg.mixture_ise(x.mixture, gg.Mixture(x.mixture.weights, x.others), workers=w),
        "NumPy",
        lambda x: [log_overlaps(*pair) for pair in [(x.few, x.few), (x.few, x.others), (x.others, x.others)]],
    ),
    "mixture_cdist": (
        lambda x, w: gg.mixture_cdist(x.small_mixtures, x.small_mixtures[:3], workers=w),
        "POT",
        lambda x: transport(x.small_mixtures),
    ),
    "mixture_geodesic": (
        lambda x, w: gg.mixture_geodesic(x.mixture, gg.Mixture(x.mixture.weights, x.others), 0.5, workers=w),
        "NumPy and POT's plan alone",
        lambda x: ot.emd([], [], all_pairs("wasserstein", x) ** 2),
    ),
}
