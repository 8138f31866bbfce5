"""Plain symmetric positive definite matrices: distances, means, geodesics, functions, validity and repair.

With λ the eigenvalues of P⁻¹Q, "riemann" is √(Σ log²λ), "hilbert" is log(λmax/λmin) and "thompson" is max |log λ|.
"log_euclidean" is the Frobenius norm of log P − log Q. The keywords are those of `gaussgeo.distance`.
"""

from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, Rounded, doubles, square_matrices
from ._averages import Axis, grouping
from ._distances import FloatOrFloats, squared_if
from ._geodesics import time_of_each_pair

__all__ = ["cdist", "distance", "expm", "geodesic", "is_valid", "logm", "mean", "pdist", "powm", "regularized"]

type Metric = Literal["riemann", "hilbert", "thompson", "log_euclidean"]
type RiemannianMetric = Literal["riemann", "log_euclidean"]


def _stack(matrices: ArrayLike, name: str) -> Rounded:
    array, rounding = square_matrices(matrices, name)
    if array.ndim > 3:
        raise ValueError(f"expected {name} of shape (n, d, d), not {array.shape}")
    return array, rounding


def distance(
    p: ArrayLike,
    q: ArrayLike,
    metric: Metric = "riemann",
    squared: bool = False,
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> FloatOrFloats:
    """The distance from each matrix of `p` (..., d, d) to its partner in `q`, broadcasting; a float for one pair.

    Examples
    --------
    >>> round(gg.spd.distance(np.eye(2), np.diag([np.e**3, np.e**-4])), 10)
    5.0
    """
    values = _core.spd_distance(square_matrices(p, "p"), square_matrices(q, "q"), metric, out, (workers, progress))
    return squared_if(squared, values)


def cdist(
    p: ArrayLike,
    q: ArrayLike,
    metric: Metric = "riemann",
    squared: bool = False,
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The (n, m) distances from every matrix of `p` (n, d, d) to every one of `q` (m, d, d).

    Examples
    --------
    >>> gg.spd.cdist([np.eye(2)], [np.eye(2), np.e * np.eye(2)], "thompson")
    array([[0., 1.]])
    """
    values = _core.spd_cdist(_stack(p, "p"), _stack(q, "q"), metric, out, (workers, progress))
    return squared_if(squared, values)


def pdist(
    p: ArrayLike,
    metric: Metric = "riemann",
    squared: bool = False,
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The distances of all pairs within `p` (n, d, d), in SciPy's condensed order.

    Examples
    --------
    >>> gg.spd.pdist([np.eye(2), np.diag([1, np.e]), np.diag([np.e, 1])], "hilbert")
    array([1., 1., 2.])
    """
    values = _core.spd_pdist(_stack(p, "p"), metric, out, (workers, progress))
    return squared_if(squared, values)


def mean(
    p: ArrayLike,
    metric: RiemannianMetric = "riemann",
    weights: ArrayLike | None = None,
    axis: Axis = None,
    groups: ArrayLike | None = None,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The matrix that minimises Σ wᵢ·distance² to those of `p` (..., d, d). The keywords are `gaussgeo.centroid`'s.

    An `axis` counts only the leading axes, so −1 is the last of those.

    Examples
    --------
    >>> gg.spd.mean([np.diag([1, 9]), np.diag([16, 1])]).round(6)
    array([[4., 0.],
           [0., 3.]])
    """
    matrices = square_matrices(p, "p")
    arranged = grouping(matrices[0].shape[:-2], weights, axis, groups)
    return _core.spd_means(matrices, metric, arranged, (workers, progress))


def geodesic(
    p: ArrayLike,
    q: ArrayLike,
    t: ArrayLike,
    metric: RiemannianMetric = "riemann",
    paired: bool = False,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The matrices at `t` on the geodesics from `p` to `q`, with shapes as in `gaussgeo.geodesic`.

    Examples
    --------
    >>> gg.spd.geodesic([[1]], [[16]], [0.5, 2]).ravel().round(6)
    array([  4., 256.])
    """
    start, end = square_matrices(p, "p"), square_matrices(q, "q")
    times = time_of_each_pair(t, p=start[0].shape[:-2], q=end[0].shape[:-2]) if paired else doubles(t, "t")
    return _core.spd_geodesic(start, end, times, metric, bool(paired), (workers, progress))


def logm(p: ArrayLike, *, workers: int | None = None, progress: bool = False) -> Floats:
    """The symmetric logarithm of each matrix of `p` (..., d, d).

    Examples
    --------
    >>> np.diag(gg.spd.logm(np.diag([np.e, np.e**-2]))).round(12)
    array([ 1., -2.])
    """
    return _core.spd_logm(square_matrices(p, "p"), (workers, progress))


def expm(s: ArrayLike, *, workers: int | None = None, progress: bool = False) -> Floats:
    """The exponential of each symmetric matrix of `s` (..., d, d), which may have any sign.

    Examples
    --------
    >>> np.diag(gg.spd.expm(np.zeros((2, 2))))
    array([1., 1.])
    """
    return _core.spd_expm(square_matrices(s, "s"), (workers, progress))


def powm(p: ArrayLike, exponent: float, *, workers: int | None = None, progress: bool = False) -> Floats:
    """Each matrix of `p` (..., d, d) to a real power. For a positive one they may be singular.

    Examples
    --------
    >>> np.diag(gg.spd.powm(np.diag([4, 25]), -0.5)).round(12)
    array([0.5, 0.2])
    """
    return _core.spd_powm(square_matrices(p, "p"), exponent, (workers, progress))


def is_valid(p: ArrayLike, *, workers: int | None = None) -> NDArray[np.bool_]:
    """Which matrices of `p` (..., d, d) are finite, symmetric and positive definite. See `Gaussians.is_valid`.

    Examples
    --------
    >>> gg.spd.is_valid([np.eye(2), np.ones((2, 2))])
    array([ True, False])
    """
    return _core.spd_is_valid(square_matrices(p, "p"), (workers, False))


def regularized(p: ArrayLike, amount: float | None = None, *, workers: int | None = None) -> Floats:
    """A valid float64 copy of `p` (..., d, d), repaired as `Gaussians.regularized` repairs covariances.

    Examples
    --------
    >>> gg.spd.is_valid(gg.spd.regularized([np.eye(2), np.ones((2, 2))]))
    array([ True,  True])
    """
    return _core.spd_regularized(square_matrices(p, "p"), amount, (workers, False))
