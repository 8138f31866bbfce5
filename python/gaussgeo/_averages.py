"""Centroids and medians, of a batch or of many groups within it."""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, Indices, doubles, unmasked
from ._gaussians import Gaussians, GaussiansLike, as_gaussians

type CentroidMetric = Literal["fisher_rao", "calvo_oller", "kl", "wasserstein"]
type MedianMetric = Literal["fisher_rao", "calvo_oller", "wasserstein"]
type Axis = int | tuple[int, ...] | None


def grouping(
    shape: tuple[int, ...], weights: ArrayLike | None, axis: Axis, groups: ArrayLike | None
) -> tuple[NDArray[np.uintp], tuple[int, ...], Floats | None]:
    """The group of each item of a batch, the shape that the groups make, and the weight of each item."""
    axes = tuple(range(len(shape)))
    if groups is not None:
        if axis is not None:
            raise ValueError("expected an axis or groups, not both")
        names, labels = names_and_codes(groups, shape)
        result: tuple[int, ...] = names.shape
    else:
        if axis is not None:
            axes = _axes(axis, shape)
        result = tuple(extent for place, extent in enumerate(shape) if place not in axes)
        if math.prod(result) and not math.prod(shape):
            raise ValueError("expected at least one item to average; there is no centroid or median of none")
        labels = np.broadcast_to(np.expand_dims(np.arange(math.prod(result)).reshape(result), axes), shape)
    shares = _weights(weights, shape, axes)
    if groups is not None and shares is not None:
        weightless = names[np.bincount(labels, shares.ravel() != 0) == 0].tolist()
        if weightless:
            raise ValueError(f"expected some weight in every group, but group {weightless[0]!r} has none; leave it out")
    return labels.astype(np.uintp, order="C").ravel(), result, shares


def names_and_codes(groups: ArrayLike, shape: tuple[int, ...]) -> tuple[NDArray[Any], Indices]:
    """The distinct labels in order, and the place of each item's label among them."""
    labels = np.asarray(unmasked(groups, "groups"))
    if labels.shape != shape:
        raise ValueError(f"expected groups of the batch's shape {shape}, not {labels.shape}")
    try:
        names, codes = np.unique(labels.ravel(), return_inverse=True)
    except TypeError as error:
        raise TypeError(f"expected groups with labels of one kind, and none missing: {error}") from None
    if (names != names).any():
        raise ValueError("expected groups with no label missing, but one is NaN")
    return names, codes


def _axes(axis: int | tuple[int, ...], shape: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return tuple(np.arange(len(shape))[np.atleast_1d(axis)].tolist())
    except IndexError:
        raise ValueError(f"expected an axis of the batch, whose shape is {shape}, not {axis!r}") from None


def _weights(weights: ArrayLike | None, shape: tuple[int, ...], axes: tuple[int, ...]) -> Floats | None:
    if weights is None:
        return None
    given = doubles(weights, "weights")
    along = tuple(shape[axis] for axis in axes)
    if given.shape != shape and given.shape == along:
        given = np.moveaxis(given.reshape(along + (1,) * (len(shape) - len(axes))), range(len(axes)), axes)
    elif given.size == 1 == math.prod(shape):
        given = given.reshape(shape)
    elif given.ndim != len(shape) or (len(shape) == 1 and given.shape != shape):
        other = "" if along == shape else f" or {along}"
        raise ValueError(f"expected one weight for each item: weights of shape {shape}{other}, not {given.shape}")
    try:
        return doubles(np.broadcast_to(given, shape), "weights")
    except ValueError:
        raise ValueError(f"expected weights that broadcast to {shape}, not of shape {given.shape}") from None


def centroid(
    g: GaussiansLike,
    metric: CentroidMetric = "fisher_rao",
    weights: ArrayLike | None = None,
    axis: Axis = None,
    groups: ArrayLike | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Gaussians:
    """The Gaussian c that minimises Σ wᵢ·distance(gᵢ, c)², or Σ wᵢ·KL(gᵢ ‖ c) for "kl".

    Parameters
    ----------
    g : Gaussians or (means, covariances)
    metric : "fisher_rao", "calvo_oller", "kl" or "wasserstein"
        Under "wasserstein" the Gaussians may be singular, and so may their centroid.
    weights : array_like, optional
        Of the batch's shape, or of that of the `axis`. None is negative, and each centroid needs some that is not zero.
        A Gaussian of weight 0 is ignored even if it is invalid, so a mask will do.
    axis : int or tuple of int, optional
        The axes of the batch to average over. By default, all of them.
    groups : array_like of the batch's shape, optional
        Labels of any kind, in place of an `axis`. There is a centroid for each, in the order of `numpy.unique`.

    Returns
    -------
    Gaussians, of the shape that the `axis` leaves, or with one for each label

    Examples
    --------
    >>> g = gg.Gaussians(0, [[[1]], [[16]], [[9]]])
    >>> gg.centroid(g[:2]).covariances.round(6)
    array([[4.]])
    >>> gg.centroid(g, groups=["b", "b", "a"]).covariances.ravel().round(6)
    array([9., 4.])
    """
    g = as_gaussians(g, "g")
    arranged = grouping(g.shape, weights, axis, groups)
    return Gaussians._of(*_core.averages(g._packed, metric, False, arranged, (workers, progress)))


def median(
    g: GaussiansLike,
    metric: MedianMetric = "fisher_rao",
    weights: ArrayLike | None = None,
    axis: Axis = None,
    groups: ArrayLike | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Gaussians:
    """The Gaussian c that minimises Σ wᵢ·distance(gᵢ, c), which a minority cannot drag far. See `centroid`.

    There is none under "kl": Σ wᵢ·KL(gᵢ ‖ c) is least at the centroid, which one outlier can drag anywhere.

    Examples
    --------
    >>> gg.median(gg.Gaussians(0, [[[1]], [[4]], [[1e9]]])).covariances
    array([[4.]])
    """
    g = as_gaussians(g, "g")
    arranged = grouping(g.shape, weights, axis, groups)
    return Gaussians._of(*_core.averages(g._packed, metric, True, arranged, (workers, progress)))
