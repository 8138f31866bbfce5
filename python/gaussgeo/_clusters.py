"""Enclosing balls and clustering."""

from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, HoldsArrays, Indices, Seed, count, doubles, seed
from ._averages import CentroidMetric
from ._distances import Metric
from ._errors import warn_unless
from ._gaussians import Gaussians, GaussiansLike, as_set


@dataclass(frozen=True, eq=False, repr=False)
class Clustering(HoldsArrays):
    """n Gaussians in k clusters, none of them empty.

    Attributes
    ----------
    centers : Gaussians, shape (k,)
    labels : ndarray of int, shape (n,)
        The cluster of each Gaussian, whose centre is a nearest one.
    distances : ndarray, shape (n,)
        From each Gaussian to its centre.
    cost : float
        What the method minimises.
    indices : ndarray of int, shape (k,), or None
        Which Gaussians the centres are, for `kcenter` and `kmedoids`.
    iterations : int
        The iterations of `kmeans`, or the passes of `kmedoids`.
    converged : bool
        False if those ended at their cap, which also gives a `ConvergenceWarning`.
    """

    centers: Gaussians
    labels: Indices
    distances: Floats
    cost: float
    indices: Indices | None
    iterations: int
    converged: bool

    def __repr__(self) -> str:
        state = "" if self.converged else ", converged=False"
        return f"Clustering(k={len(self.centers)}, n={len(self.labels)}, cost={self.cost:.6g}{state})"


def _clustering(fields: tuple[Any, ...]) -> Clustering:
    return Clustering(Gaussians._of(*fields[0]), *fields[1:])


def _weights(weights: ArrayLike | None) -> Floats | None:
    array = None if weights is None else doubles(weights, "weights")
    if array is not None and array.ndim != 1:
        raise ValueError(f"expected weights of shape (n,), not {array.shape}")
    return array


def enclosing_ball(
    g: GaussiansLike,
    metric: Literal["fisher_rao", "hilbert"] = "fisher_rao",
    *,
    tolerance: float = 1e-3,
    workers: int | None = None,
) -> tuple[Gaussians, float]:
    """The centre c that minimises max distance(c, gᵢ), and that radius, to within `tolerance` times the least.

    Returns
    -------
    center : Gaussians, shape ()
    radius : float
        The distance from the centre to the farthest Gaussian.

    Examples
    --------
    >>> center, radius = gg.enclosing_ball(gg.Gaussians([0], [[[1]], [[2]], [[16]]]), "hilbert")
    >>> round(radius, 2)
    1.39
    """
    center, radius = _core.enclosing_ball(as_set(g, "g")._packed, metric, tolerance, (workers, False))
    return Gaussians._of(*center), radius


def kcenter(
    g: GaussiansLike,
    k: int,
    metric: Metric = "fisher_rao",
    *,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Clustering:
    """`k` of the Gaussians, each the farthest from those before it. The cost is the largest distance to a centre.

    The metric is any symmetric one. With the triangle inequality the cost is within twice the least possible.
    `rng`, which draws the first centre, is whatever `numpy.random.default_rng` takes.

    Examples
    --------
    >>> gg.kcenter(gg.Gaussians([[0], [1], [100]], [[1]]), 2, "wasserstein", rng=0)
    Clustering(k=2, n=3, cost=1)
    """
    return _clustering(_core.kcenter(as_set(g, "g")._packed, count(k, "k"), metric, seed(rng), (workers, progress)))


def kmedoids(
    g: GaussiansLike,
    k: int,
    metric: Metric = "fisher_rao",
    n_init: int = 1,
    *,
    weights: ArrayLike | None = None,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Clustering:
    """`k` of the Gaussians that minimise Σ weight·distance to the nearest of them, under any symmetric metric.

    Up to 6,000 Gaussians no single swap improves the result (FasterPAM). Beyond, the swaps run on a weighted sample,
    and each medoid is then improved within its whole cluster. The best of `n_init` runs is kept.

    Examples
    --------
    >>> gg.kmedoids(gg.Gaussians([[0], [1], [5]], [[1]]), 1, "wasserstein", rng=0).indices
    array([1])
    """
    arguments = as_set(g, "g")._packed, count(k, "k"), metric, _weights(weights), (seed(rng), count(n_init, "n_init"))
    result = _clustering(_core.kmedoids(*arguments, (workers, progress)))
    warn_unless(result.converged, "kmedoids")
    return result


def kmeans(
    g: GaussiansLike,
    k: int,
    metric: CentroidMetric = "fisher_rao",
    n_init: int = 1,
    *,
    weights: ArrayLike | None = None,
    rng: Seed = None,
    max_iter: int = 1000,
    tol: float = 1e-7,
    workers: int | None = None,
    progress: bool = False,
) -> Clustering:
    """Lloyd's iteration from k-means++ seeds, with the `centroid` of the metric.

    The cost is Σ weight·distance², or Σ weight·KL(g ‖ centre). A cluster that empties takes the costliest Gaussian.
    The best of `n_init` runs is kept.

    It has converged once the centres have moved to the centroids of their clusters, and that changed no label, or
    lowered the cost by at most `tol` times itself. If `max_iter` iterations come first, it warns.

    Examples
    --------
    >>> gg.kmeans(gg.Gaussians([[0], [1], [100], [101]], [[1]]), 2, "wasserstein", rng=0)
    Clustering(k=2, n=4, cost=1)
    """
    arguments = as_set(g, "g")._packed, count(k, "k"), metric, _weights(weights), (seed(rng), count(n_init, "n_init"))
    result = _clustering(_core.kmeans(*arguments, count(max_iter, "max_iter"), tol, (workers, progress)))
    warn_unless(result.converged, "kmeans", "; raise max_iter or tol")
    return result
