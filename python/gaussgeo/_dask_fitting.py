"""EM over the blocks of a Dask array. `gaussgeo.dask` exports it."""

from types import SimpleNamespace
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute
from dask.delayed import delayed

from . import _core
from ._arrays import Floats, Seed, count
from ._errors import warn_unless
from ._fitting import ADVICE, Covariance, Fitted, Settings, fit_one, packed_init, part_of, settings_of
from ._mixture import Mixture

# The start is found in memory, from a sample of about so many points, and at least so many for each component.
_SAMPLE = 100_000
_SAMPLED_FOR_EACH = 100
# Sums are added in a tree with so many branches, in an order that does not depend on the workers.
_BRANCHES = 16


def _parts(points: Any, weights: Any) -> list[Any]:
    points = da.asarray(points)
    if np.isnan(points.shape).any():
        raise ValueError("expected points with known chunk sizes; call compute_chunk_sizes() on them")
    if points.ndim not in (1, 2):
        raise ValueError(f"expected points of shape (n, d), or (n,) for one dimension, not {points.shape}")
    sizes = points.chunks[0]
    blocks = points.rechunk((sizes, -1)[: points.ndim]).to_delayed().ravel()
    shares = [None] * len(sizes)
    if weights is not None:
        weights = da.asarray(weights)
        if weights.shape != points.shape[:1]:
            raise ValueError(f"expected weights of shape {points.shape[:1]}, not {weights.shape}")
        shares = weights.rechunk((sizes,)).to_delayed().tolist()
    starts = np.cumsum((0, *sizes[:-1])).tolist()
    return [delayed(part_of)(*arguments) for arguments in zip(blocks, shares, starts, strict=True)]


def _sample(part: Any, share_of_draws: float, seed: int) -> tuple[Floats, Floats]:
    """Each point is kept by a chance in proportion to its weight, and then stands for those that are not."""
    points, weights, first_row = part
    weights = np.ones(len(points)) if weights is None else weights
    chances = np.minimum(weights * share_of_draws, 1)
    kept = np.random.default_rng([seed, first_row]).random(len(points)) < chances
    return points[kept], weights[kept] / chances[kept]


def _summary(part: Any) -> Any:
    return _core.em_summary(part)


def _sums(part: Any, model: SimpleNamespace) -> Floats:
    return _core.em_sums(model.summaries, model.settings, model.mixture, part, (1, False))


def _total(parts: list[Any], summaries: list[Any], settings: Settings, mixture: Any) -> Floats:
    model = delayed(SimpleNamespace(summaries=summaries, settings=settings, mixture=mixture), traverse=False)
    sums = [delayed(_sums)(part, model) for part in parts]
    while len(sums) > 1:
        sums = [delayed(sum)(sums[first : first + _BRANCHES]) for first in range(0, len(sums), _BRANCHES)]
    return np.asarray(sums[0].compute())


def fit_mixture(
    points: Any,
    k: int,
    weights: Any = None,
    covariance: Covariance = "full",
    init: Mixture | None = None,
    n_init: int = 1,
    max_iter: int = 100,
    tol: float = 1e-3,
    ridge: float = 1e-6,
    *,
    rng: Seed = None,
) -> Fitted:
    """`gaussgeo.fit_mixture` on a Dask array. It computes at once, and reads the points once in each pass.

    Without an `init`, it starts from the fit to a sample of about 100,000 points, which is the best of `n_init`.
    Persist the points if they fit in the cluster's memory.

    Examples
    --------
    >>> import dask.array as da
    >>> import gaussgeo.dask
    >>> points = da.from_array([[0], [1], [100], [102]], chunks=(2, 1))
    >>> np.sort(gg.dask.fit_mixture(points, 2, rng=0).mixture.components.means.ravel()).round(6)
    array([  0.5, 101. ])
    """
    settings, parts = settings_of(covariance, n_init, max_iter, tol, ridge, rng), _parts(points, weights)
    summaries = [summary for summary in compute(*map(delayed(_summary), parts)) if summary is not None]
    if not summaries:
        raise ValueError("expected at least one point that has weight")
    start = packed_init(init)
    if start is None:
        draws = max(_SAMPLE, _SAMPLED_FOR_EACH * count(k, "k")) / sum(summary[0] for summary in summaries)
        samples = compute(*(delayed(_sample)(part, draws, settings.seed) for part in parts))
        kept, shares = map(np.concatenate, zip(*samples, strict=True))
        start = fit_one(part_of(kept, shares), k, None, settings, (None, False)).mixture._packed
    elif (given := len(start[0])) != k or n_init != 1:
        raise ValueError(f"expected an init of k = {k} components and n_init = 1, not {given} and {n_init}")

    mixture = _core.em_start(summaries, settings, start)
    sums = _total(parts, summaries, settings, mixture)
    reached, iterations, converged = -np.inf, 0, False
    while iterations < max_iter and not converged:
        converged, reached = bool(abs(sums[0] - reached) < tol), sums[0]
        mixture = _core.em_maximize(summaries, settings, mixture, sums)
        sums = _total(parts, summaries, settings, mixture)
        iterations += 1
    warn_unless(converged or not (tol and max_iter), "EM", ADVICE)
    return Fitted(Mixture._of(*mixture), float(sums[0]), iterations, converged)
