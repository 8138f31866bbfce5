"""Exact neighbour search."""

from itertools import pairwise
from typing import Any

from . import _core
from ._arrays import Floats, HoldsArrays, Indices, count
from ._distances import Metric
from ._gaussians import GaussiansLike, as_set


def nearest(
    queries: GaussiansLike,
    data: GaussiansLike,
    k: int = 1,
    metric: Metric = "fisher_rao",
    *,
    workers: int | None = None,
    progress: bool = False,
) -> tuple[Floats, Indices]:
    """The `k` nearest Gaussians of `data` to each query, exactly, without the distance matrix.

    Distances run from the query to the data, which matters for "kl". See `distance` for the metrics and keywords.

    Returns
    -------
    distances, indices : ndarray, shape (len(queries), k)
        Nearest first, and by index among equals.

    Examples
    --------
    >>> data = gg.Gaussians([[0], [5], [2]], [[1]])
    >>> gg.nearest(gg.Gaussians([[4]], [[1]]), data, 2, "wasserstein")
    (array([[1., 2.]]), array([[1, 2]]))
    """
    sets = as_set(queries, "queries")._packed, as_set(data, "data")._packed
    return _core.nearest(*sets, count(k, "k"), metric, (workers, progress))


class NeighborIndex(HoldsArrays):
    """Gaussians arranged for many exact searches under one metric. It keeps a copy of them, and pickles.

    Parameters
    ----------
    data : Gaussians or (means, covariances)
    metric : str
        Any metric of `distance`.

    Examples
    --------
    >>> index = gg.NeighborIndex(gg.Gaussians([[0], [5], [2]], [[1]]), "wasserstein")
    >>> index.query(gg.Gaussians([[4]], [[1]]), 1)
    (array([[1.]]), array([[1]]))
    >>> index.query_radius(gg.Gaussians([[4]], [[1]]), 2.5)
    ([array([1., 2.])], [array([1, 2])])
    """

    def __init__(self, data: GaussiansLike, metric: Metric = "fisher_rao", *, workers: int | None = None) -> None:
        self._data = as_set(data, "data")._copy()
        self._metric = metric
        self._index = _core.NeighborIndex(self._data._packed, metric, (workers, False))

    @property
    def metric(self) -> Metric:
        """The metric that the index searches under."""
        return self._metric

    def query(
        self, queries: GaussiansLike, k: int = 1, *, workers: int | None = None, progress: bool = False
    ) -> tuple[Floats, Indices]:
        """The distances and indices, each (len(queries), k), of the `k` nearest Gaussians, as `nearest` gives them."""
        return self._index.query(as_set(queries, "queries")._packed, count(k, "k"), (workers, progress))

    def query_radius(
        self, queries: GaussiansLike, r: float, *, workers: int | None = None, progress: bool = False
    ) -> tuple[list[Floats], list[Indices]]:
        """The Gaussians at distance `r` or less: a list of distances and one of indices, with an array for each query.

        They come nearest first, and by index among equals.
        """
        packed = as_set(queries, "queries")._packed
        distances, indices, offsets = self._index.query_radius(packed, r, (workers, progress))
        # A list of slices or pairs would keep the garbage collector busy, on one thread.
        ends = offsets.tolist()
        return [distances[i:j] for i, j in pairwise(ends)], [indices[i:j] for i, j in pairwise(ends)]

    def __len__(self) -> int:
        return len(self._data)

    def __reduce__(self) -> tuple[Any, ...]:
        # The tree's layout depends on the CPU, so it is built again where it is loaded.
        return type(self), (self._data, self._metric)

    def __repr__(self) -> str:
        return f"NeighborIndex(len={len(self)}, dim={self._data.dim}, metric={self._metric!r})"
