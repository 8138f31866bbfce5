"""Plain symmetric positive definite matrices: distances, validity and repair.

With λ the eigenvalues of P⁻¹Q, "riemann" is √(Σ log²λ), "hilbert" is log(λmax/λmin) and "thompson" is max |log λ|.
The keywords are those of `gaussgeo.distance`.
"""

from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, Rounded, square_matrices
from ._distances import FloatOrFloats, squared_if

__all__ = ["cdist", "distance", "is_valid", "pdist", "regularized"]

Metric: TypeAlias = Literal["riemann", "hilbert", "thompson"]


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
