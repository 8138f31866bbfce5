"""Curves between Gaussians, and velocities along them."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, common_shape, count, doubles
from ._distances import FloatOrFloats
from ._gaussians import Gaussians, GaussiansLike, Packed, as_gaussians

type Curve = Literal["fisher_rao", "hilbert", "calvo_oller", "wasserstein", "mixture", "exponential", "linear"]


class Tangent(NamedTuple):
    """Velocities (μ′, Σ′) at some Gaussians. Any (mean, covariance) pair of arrays may stand for one.

    It is a vector: it adds, subtracts, and scales by a number or by an array of the batch's shape.

    Attributes
    ----------
    mean : ndarray, shape (..., d)
    covariance : ndarray, shape (..., d, d)
        Symmetric, and of any sign.
    """

    mean: Floats
    covariance: Floats

    def __add__(self, other: Any) -> Tangent:
        # `sum` starts from 0.
        if isinstance(other, int) and other == 0:
            return self
        if not isinstance(other, tuple) or len(other) != 2:
            raise TypeError(f"expected a Tangent to add to a Tangent, not {type(other).__name__}")
        v, w = Gaussians(*self), Gaussians(*other)
        if v.dim != w.dim:
            raise ValueError(f"expected Tangents of one dimension, not of {v.dim} and {w.dim}")
        return Tangent(v.means + w.means, v.covariances + w.covariances)

    def __mul__(self, factor: Any) -> Tangent:
        v, factors = Gaussians(*self), doubles(factor, "the factor of a Tangent")[..., None]
        return Tangent(v.means * factors, v.covariances * factors[..., None])

    def __radd__(self, other: Any) -> Tangent:
        return self.__add__(other)

    def __rmul__(self, factor: Any) -> Tangent:
        return self.__mul__(factor)

    def __truediv__(self, divisor: Any) -> Tangent:
        return self * (1 / doubles(divisor, "the divisor of a Tangent"))

    def __neg__(self) -> Tangent:
        return self * -1

    def __sub__(self, other: Any) -> Tangent:
        return -self.__rsub__(other)

    def __rsub__(self, other: Any) -> Tangent:
        return (-self).__add__(other)

    def __repr__(self) -> str:
        try:
            velocities = Gaussians(*self)
        except TypeError, ValueError:
            return f"Tangent(mean={self.mean!r}, covariance={self.covariance!r})"
        return f"Tangent(shape={velocities.shape}, dim={velocities.dim})"


# NumPy then leaves `array * tangent` to `__rmul__`.
Tangent.__array_ufunc__ = None  # type: ignore[attr-defined]


def _velocities(v: tuple[ArrayLike, ArrayLike]) -> Packed:
    if not isinstance(v, tuple) or len(v) != 2:
        raise TypeError(f"expected a Tangent or a (mean, covariance) tuple for v, not {type(v).__name__}")
    return Gaussians(*v)._packed


def time_of_each_pair(t: ArrayLike, **ends: tuple[int, ...]) -> Floats:
    times = doubles(t, "t")
    return doubles(np.broadcast_to(times, common_shape(**ends, t=times.shape)), "t")


def geodesic(
    a: GaussiansLike,
    b: GaussiansLike,
    t: ArrayLike,
    curve: Curve = "fisher_rao",
    paired: bool = False,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Gaussians:
    """The points at `t` on the curves from `a` to `b`.

    Parameters
    ----------
    a, b : Gaussians or (means, covariances)
        Their batch shapes broadcast.
    t : float or array_like
        0 gives `a` and 1 gives `b`. Outside [0, 1] the curve goes on, until it leaves the cone.
    curve : str
        - "fisher_rao": the shortest geodesic, at constant speed
        - "hilbert": the "mixture" curve at constant Hilbert speed
        - "calvo_oller": the SPD geodesic between the embeddings, mapped back
        - "wasserstein": McCann's interpolation
        - "mixture": μ₀ + tδ, (1 − t)Σ₀ + tΣ₁ + t(1 − t)δδᵀ
        - "exponential": linear in (Σ⁻¹μ, Σ⁻¹)
        - "linear": linear in (μ, Σ)
    paired : bool
        Whether `t` broadcasts against the pairs, so that each has its own. Otherwise every pair takes every `t`.

    Returns
    -------
    Gaussians of shape ``t.shape + batch shape``, or if `paired`, of the broadcast shape

    Raises
    ------
    OutOfRangeError
        If a curve has left the cone, or double precision cannot hold a point.

    Examples
    --------
    >>> a, b = gg.Gaussians([0], [[1]]), gg.Gaussians([0], [[16]])
    >>> gg.geodesic(a, b, [0, 0.5, 1]).covariances.ravel()
    array([ 1.,  4., 16.])
    """
    a, b = as_gaussians(a, "a"), as_gaussians(b, "b")
    times = time_of_each_pair(t, a=a.shape, b=b.shape) if paired else doubles(t, "t")
    follow = _core.paired_geodesic if paired else _core.geodesic
    return Gaussians._of(*follow(a._packed, b._packed, times, curve, (workers, progress)))


def jeffreys_length(
    a: GaussiansLike,
    b: GaussiansLike,
    steps: int = 100,
    curve: Curve = "fisher_rao",
    *,
    workers: int | None = None,
    progress: bool = False,
) -> FloatOrFloats:
    """Σ √jeffreys(N(i/T), N((i + 1)/T)) over the T `steps` of each curve from `a` to `b`. See `geodesic`.

    It is never below the Fisher-Rao distance, and on the Fisher-Rao geodesic it falls to that as 1/T².

    Returns
    -------
    float for one pair, else ndarray of the broadcast shape

    Examples
    --------
    >>> a = gg.Gaussians.from_diagonal([0, 0], [1, 0.1])
    >>> b = gg.Gaussians.from_diagonal([1, 1], [0.1, 1])
    >>> round(gg.jeffreys_length(a, b, steps=100), 6)
    3.133046
    """
    ends = as_gaussians(a, "a")._packed, as_gaussians(b, "b")._packed
    return _core.jeffreys_length(*ends, count(steps, "steps"), curve, (workers, progress))


def log(a: GaussiansLike, b: GaussiansLike, *, workers: int | None = None, progress: bool = False) -> Tangent:
    """The velocity at `a` of the Fisher-Rao geodesic that reaches `b` at t = 1, for each pair, broadcasting.

    Examples
    --------
    >>> a, b = gg.Gaussians([0], [[1]]), gg.Gaussians([0], [[np.e]])
    >>> gg.log(a, b).covariance
    array([[1.]])
    """
    return Tangent(*_core.log(as_gaussians(a, "a")._packed, as_gaussians(b, "b")._packed, (workers, progress)))


def exp(
    a: GaussiansLike,
    v: tuple[ArrayLike, ArrayLike],
    t: ArrayLike = 1.0,
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Gaussians:
    """The points at `t` on the Fisher-Rao geodesics that leave `a` with the velocities `v`.

    Returns
    -------
    Gaussians of shape ``t.shape + batch shape``

    Examples
    --------
    >>> a, b = gg.Gaussians([0], [[1]]), gg.Gaussians([3], [[2]])
    >>> gg.exp(a, gg.log(a, b)).means
    array([3.])
    """
    return Gaussians._of(*_core.exp(as_gaussians(a, "a")._packed, _velocities(v), doubles(t, "t"), (workers, progress)))


def norm(a: GaussiansLike, v: tuple[ArrayLike, ArrayLike], *, workers: int | None = None) -> FloatOrFloats:
    """The Fisher norm √(μ′ᵀΣ⁻¹μ′ + ½ tr((Σ⁻¹Σ′)²)) of the velocities `v` at `a`, broadcasting.

    Examples
    --------
    >>> gg.norm(gg.Gaussians([0], [[4]]), gg.Tangent([6], [[0]]))
    3.0
    """
    return _core.norm(as_gaussians(a, "a")._packed, _velocities(v), (workers, False))
