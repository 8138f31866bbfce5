"""Groups of samples, as the extension takes them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, Rounded, doubles, rounded

type Samples = ArrayLike | Sequence[ArrayLike]

_FINEST_FIRST = ["float64", "float32", "float16"]


class Groups(NamedTuple):
    """The samples and the weights hold the groups one after another."""

    samples: Rounded
    weights: Floats | None
    sizes: list[int]
    shape: list[int]


def groups_of(samples: Any, weights: Any) -> Groups:
    if isinstance(samples, list | tuple) and samples and np.ndim(samples[0]) == 2:
        return _listed(samples, weights)
    stacked, rounding = rounded(samples, "samples")
    if stacked.ndim < 2:
        raise ValueError(f"expected samples of shape (..., n, d), not {stacked.shape}")
    *shape, size = stacked.shape[:-1]
    spread = None if weights is None else _spread(weights, (*shape, size))
    return Groups((stacked, rounding), spread, [size] * math.prod(shape), shape)


def _listed(samples: Sequence[ArrayLike], weights: Any) -> Groups:
    groups, roundings = zip(*(rounded(group, "samples") for group in samples), strict=True)
    if any(group.shape[1:] != groups[0].shape[1:] for group in groups):
        raise ValueError("expected every group of samples to have shape (n, d), with one d")
    sizes = [len(group) for group in groups]
    if weights is None:
        spread = None
    elif len(set(sizes)) == 1:
        spread = _spread(weights, (len(sizes), sizes[0]))
    elif np.iterable(weights) and [np.shape(part) for part in weights] == [(size,) for size in sizes]:
        spread = np.concatenate([doubles(part, "weights") for part in weights])
    else:
        raise ValueError("expected weights with an array for each group, and in it a weight for each sample")
    return Groups((np.concatenate(groups), max(roundings, key=_FINEST_FIRST.index)), spread, sizes, [len(groups)])


def _spread(weights: ArrayLike, shape: tuple[int, ...]) -> Floats:
    given = doubles(weights, "weights")
    try:
        return doubles(np.broadcast_to(given, shape), "weights")
    except ValueError:
        raise ValueError(f"expected weights that broadcast to {shape}, not of shape {given.shape}") from None
