"""Gradients of the distances."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, doubles
from ._distances import FloatOrFloats, Metric
from ._gaussians import Gaussians, GaussiansLike, as_gaussians, as_set


class Gradient(NamedTuple):
    """Derivatives by the arrays that some Gaussians hold.

    Attributes
    ----------
    means : ndarray, shape (..., d)
    matrices : ndarray, shape (..., d, d), or (..., d) for variances
        Symmetric for covariances and precisions, and lower triangular for Cholesky factors. Splats hold the factor
        ``rotation @ diag(scales)``.
    """

    means: Floats
    matrices: Floats


def distance_and_gradient(
    a: GaussiansLike,
    b: GaussiansLike,
    metric: Metric = "fisher_rao",
    squared: bool = False,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> tuple[FloatOrFloats, Gradient, Gradient]:
    """The values of `distance`, and the gradient of each at its Gaussian of `a` and at that of `b`.

    Between equal Gaussians the gradients are zero, and where the distance has a corner they are a subgradient. Singular
    covariances have none, and raise `InvalidGaussianError` under every metric.

    Returns
    -------
    values : float for one pair, else ndarray of the broadcast shape
    to_a, to_b : Gradient
        With that batch shape. For an array that was broadcast, sum over the axes that it lacks.

    Examples
    --------
    >>> a, b = gg.Gaussians.from_diagonal([0], [1]), gg.Gaussians.from_diagonal([3], [25])
    >>> gg.distance_and_gradient(a, b, "wasserstein", squared=True)[:2]
    (25.0, Gradient(means=array([-6.]), matrices=array([-4.])))
    """
    pairs = as_gaussians(a, "a")._packed, as_gaussians(b, "b")._packed
    values, to_a, to_b = _core.distance_and_gradient(*pairs, metric, bool(squared), (workers, progress))
    return values, Gradient(*to_a), Gradient(*to_b)


def cdist_gradient(
    a: GaussiansLike,
    b: GaussiansLike,
    weights: ArrayLike,
    metric: Metric = "fisher_rao",
    squared: bool = False,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> tuple[Gradient, Gradient]:
    """The gradients of ``(weights * cdist(a, b)).sum()`` at each Gaussian of `a` and of `b`.

    It holds no gradient for each pair, and does not measure the pairs of weight zero. See `distance_and_gradient`.

    Parameters
    ----------
    weights : array_like, shape (len(a), len(b))
        Finite, and of any sign.

    Examples
    --------
    >>> g = gg.Gaussians.from_diagonal([[0], [3]], [1])
    >>> gg.cdist_gradient(g, g, [[0, 1], [0, 0]], "wasserstein", squared=True)[1].means
    array([[0.],
           [6.]])
    """
    a, b, weights = as_set(a, "a"), as_set(b, "b"), doubles(weights, "weights")
    if weights.shape != (len(a), len(b)):
        raise ValueError(f"expected weights of shape {(len(a), len(b))}, not {weights.shape}")
    to_a, to_b = _core.cdist_gradient(a._packed, b._packed, weights, metric, bool(squared), (workers, progress))
    return Gradient(*to_a), Gradient(*to_b)


# For one argument of a framework's call: the form of its two arrays, or constant Gaussians, whose arrays are empty.
type Side = str | Gaussians


def both_sides(arrays: Sequence[Any], sides: tuple[Side, Side]) -> list[Gaussians]:
    """From the four arrays that a framework differentiates by."""
    pairs = zip(arrays[0:4:2], arrays[1:4:2], sides, strict=True)
    return [Gaussians._of(means, matrices, side) if isinstance(side, str) else side for means, matrices, side in pairs]


def cdist_gradient_of_any_weights(
    a: Gaussians, b: Gaussians, weights: Any, *options: Any, **run: Any
) -> tuple[Gradient, Gradient]:
    """For a backward pass, which hands an overflow on as NaN: loss scaling looks for that, and skips the step."""
    finite = np.isfinite(weights)
    if finite.all():
        return cdist_gradient(a, b, weights, *options, **run)
    to_a, to_b = cdist_gradient(a, b, np.where(finite, weights, 0), *options, **run)
    for gradient, axis in [(to_a, 1), (to_b, 0)]:
        gradient.means[~finite.all(axis)] = gradient.matrices[~finite.all(axis)] = np.nan
    return to_a, to_b
