"""Distances between plain symmetric positive definite matrices.

With λ the eigenvalues of P⁻¹Q, "riemann" is √(Σ log²λ), "hilbert" is log(λmax/λmin) and "thompson" is max |log λ|.
The keywords are those of `gaussgeo.distance`.
"""

from typing import Literal, TypeAlias

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, square_matrices
from ._distances import FloatOrFloats

__all__ = ["cdist", "distance", "pdist"]

Metric: TypeAlias = Literal["riemann", "hilbert", "thompson"]


def _stack(matrices: ArrayLike, name: str) -> Floats:
    array = square_matrices(matrices, name)
    if array.ndim > 3:
        raise ValueError(f"expected {name} of shape (n, d, d), not {array.shape}")
    return array


def distance(
    p: ArrayLike,
    q: ArrayLike,
    metric: Metric = "riemann",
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
    return _core.spd_distance(square_matrices(p, "p"), square_matrices(q, "q"), metric, out, (workers, progress))


def cdist(
    p: ArrayLike,
    q: ArrayLike,
    metric: Metric = "riemann",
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
    return _core.spd_cdist(_stack(p, "p"), _stack(q, "q"), metric, out, (workers, progress))


def pdist(
    p: ArrayLike,
    metric: Metric = "riemann",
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
    return _core.spd_pdist(_stack(p, "p"), metric, out, (workers, progress))
