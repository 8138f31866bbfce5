"""Distances, neighbours and mixtures over Dask arrays.

A set of Gaussians is a (means, covariances) tuple of arrays of shape (n, d) and (n, d, d); one (d, d) covariance is a
tied one. `from_diagonal` makes a diagonal set, and `Gaussians` in memory are one block. The chunks of the means along
their first axis are the blocks. Only `fit_mixture` computes before it is asked to. A task uses one thread.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core, _distances, _neighbors
from ._arrays import Floats, count
from ._distances import Metric
from ._errors import InvalidGaussianError
from ._extras import requires
from ._gaussians import Gaussians, as_set

with requires("dask", "dask[array]"):
    import dask.array as da
    from dask.delayed import delayed

    from ._dask_fitting import fit_mixture

__all__ = ["cdist", "fit_mixture", "from_diagonal", "nearest"]

type LazyGaussians = tuple[Any, Any] | Gaussians

_NEIGHBOR = np.dtype([("distance", np.float64), ("index", np.intp)])


class _Diagonal(NamedTuple):
    means: Any
    variances: Any


def from_diagonal(means: Any, variances: Any) -> LazyGaussians:
    """A lazy set with Σ = diag(variances), from two arrays of shape (n, d). Its blocks stay diagonal.

    Examples
    --------
    >>> import dask.array as da
    >>> g = gg.dask.from_diagonal(da.zeros((2, 3), chunks=1), np.array([[1, 1, 1], [1, 4, 1]]))
    >>> gg.dask.cdist(g, g, "wasserstein").compute()
    array([[0., 1.],
           [1., 0.]])
    """
    return _Diagonal(means, variances)


class _Block(NamedTuple):
    gaussians: Gaussians
    start: int


def _block(means: Floats, matrices: Floats, rows: NDArray[np.intp], name: str, form: str, metric: Metric) -> _Block:
    return _checked(Gaussians._of(means, matrices, form), rows, name, metric)


def _checked(gaussians: Gaussians, rows: NDArray[np.intp], name: str, metric: Metric) -> _Block:
    """Checks a block once, where its place in the whole set is known."""
    block = _Block(gaussians, int(rows[0]) if len(rows) else 0)
    try:
        suspects = ~block.gaussians.is_valid(workers=1)
        # Which of them matter depends on the metric.
        if suspects.any():
            _distances.distance(block.gaussians, block.gaussians, metric, workers=1)
    except InvalidGaussianError as error:
        index = block.start + int(np.ravel(error.index)[0])
        cause = f"{error.cause}, in the block of rows {block.start} to {rows[-1]}"
        raise InvalidGaussianError(name, index, error.count, error.total, cause, error.remedy) from None
    return block


def _blocks(value: LazyGaussians, name: str, metric: Metric) -> tuple[da.Array, int]:
    """An array with one `_Block` for each chunk, and the dimension."""
    if isinstance(value, Gaussians):
        whole = as_set(value, name)
        block = delayed(_checked)(delayed(whole, traverse=False), np.arange(len(whole)), name, metric)
        return da.from_delayed(block, whole.shape, meta=np.empty(0, object)), whole.dim
    if not isinstance(value, tuple) or len(value) != 2:
        raise TypeError(f"expected a (means, covariances) tuple of arrays for {name}, not {type(value).__name__}")
    means, matrices = map(da.asarray, value)
    if np.isnan(means.shape + matrices.shape).any():
        raise ValueError(f"expected {name} with known chunk sizes; call compute_chunk_sizes() on its arrays")
    form, axes, wanted = (
        ("diagonal", "j", "(n, d)") if isinstance(value, _Diagonal) else ("covariance", "jk", "(n, d, d)")
    )
    shared = means.shape[1:] * len(axes)
    if means.ndim != 2 or matrices.shape not in [shared, means.shape[:1] + shared]:
        hint = "; variances go through from_diagonal" if matrices.shape == means.shape and form != "diagonal" else ""
        raise ValueError(f"expected {name} of shapes (n, d) and {wanted}, not {means.shape} and {matrices.shape}{hint}")
    (n, d), chunks, tied = means.shape, means.chunks[0], matrices.shape == shared
    means, matrices = means.rechunk((chunks, -1)), matrices.rechunk(-1 if tied else (chunks, *[-1] * len(axes)))
    arguments = means, "ij", matrices, axes if tied else f"i{axes}", da.arange(n, chunks=(chunks,)), "i", name, None
    meta = np.empty(0, object)
    return da.blockwise(_block, "i", *arguments, form=form, metric=metric, concatenate=True, meta=meta), d


def _both(metric: Metric, **sets: LazyGaussians) -> tuple[da.Array, da.Array]:
    (first, d), (second, e) = (_blocks(value, name, metric) for name, value in sets.items())
    # An empty call refuses an unknown metric or unequal dimensions now, and not inside a task.
    _distances.cdist((np.empty((0, d)), np.eye(d)), (np.empty((0, e)), np.eye(e)), metric)
    return first, second


def _tile(a: _Block, b: _Block, metric: Metric, squared: bool) -> Floats:
    return _distances.cdist(a.gaussians, b.gaussians, metric, squared, workers=1)


def cdist(a: LazyGaussians, b: LazyGaussians, metric: Metric = "fisher_rao", squared: bool = False) -> da.Array:
    """The lazy (len(a), len(b)) matrix of `gaussgeo.cdist`, with one chunk for each pair of blocks.

    Examples
    --------
    >>> import dask.array as da
    >>> g = da.arange(3, chunks=2)[:, None], np.eye(1)
    >>> gg.dask.cdist(g, g, "wasserstein").max(axis=1).compute()
    array([2., 1., 2.])
    """
    rows, columns = _both(metric, a=a, b=b)
    matrix: da.Array = da.blockwise(
        _tile, "ij", rows, "i", columns, "j", metric=metric, squared=squared, meta=np.empty((0, 0))
    )
    return matrix


def _candidates(queries: _Block, data: _Block, k: int, metric: Metric) -> NDArray[np.void]:
    found = np.empty((len(queries.gaussians), min(k, len(data.gaussians))), _NEIGHBOR)
    if found.size:
        distances, indices = _neighbors.nearest(queries.gaussians, data.gaussians, found.shape[1], metric, workers=1)
        found["distance"], found["index"] = distances, indices + data.start
    return found


def _best(found: NDArray[np.void], k: int, **_: object) -> NDArray[np.void]:
    return np.take_along_axis(found, np.lexsort((found["index"], found["distance"]))[:, :k], axis=1)


def _of_ranks(ranks: Floats, metric: Metric) -> Floats:
    distances = ranks.copy()
    _core.convert_ranks(distances, metric)
    return distances


def nearest(
    queries: LazyGaussians, data: LazyGaussians, k: int = 1, metric: Metric = "fisher_rao"
) -> tuple[da.Array, da.Array]:
    """The lazy (distances, indices) of `gaussgeo.nearest`, each of shape (len(queries), k).

    Every block of queries searches every block of data, and a tree of merges keeps the best. Pass both results to one
    `dask.compute`, so that the search runs once.

    Examples
    --------
    >>> import dask.array as da
    >>> g = da.arange(4, chunks=2)[:, None] ** 2, np.eye(1)
    >>> distances, indices = gg.dask.nearest(g, g, 2)
    >>> indices[:, 1].compute()
    array([1, 0, 1, 2])
    """
    rows, columns = _both(metric, queries=queries, data=data)
    if (k := count(k, "k")) > len(columns):
        raise ValueError(f"expected k from 1 to {len(columns)}, the size of the data, not {k}")
    meta, widths = np.empty((0, 0), _NEIGHBOR), {"j": lambda size: min(k, size)}
    ranked_by = _core.ranked_by(metric)
    found = da.blockwise(
        _candidates, "ij", rows, "i", columns, "j", k=k, metric=ranked_by, adjust_chunks=widths, meta=meta
    )
    merge = partial(_best, k=k)
    best = da.reduction(found, merge, merge, axis=1, keepdims=True, dtype=_NEIGHBOR, output_size=k, meta=meta)
    return best["distance"].map_blocks(_of_ranks, metric, meta=np.empty((0, 0))), best["index"]
