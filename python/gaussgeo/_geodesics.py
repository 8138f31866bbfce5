"""Curves between Gaussians, and velocities along them."""

from typing import Literal, NamedTuple, TypeAlias

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, count, doubles
from ._distances import FloatOrFloats
from ._gaussians import Gaussians, GaussiansLike, Packed, as_gaussians

Curve: TypeAlias = Literal["fisher_rao", "hilbert", "calvo_oller", "wasserstein", "mixture", "exponential", "linear"]


class Tangent(NamedTuple):
    """Velocities (μ′, Σ′) at some Gaussians. Any (mean, covariance) pair of arrays may stand for one.

    Attributes
    ----------
    mean : ndarray, shape (..., d)
    covariance : ndarray, shape (..., d, d)
        Symmetric, and of any sign.
    """

    mean: Floats
    covariance: Floats

    def __repr__(self) -> str:
        try:
            velocities = Gaussians(*self)
        except (TypeError, ValueError):
            return f"Tangent(mean={self.mean!r}, covariance={self.covariance!r})"
        return f"Tangent(shape={velocities.shape}, dim={velocities.dim})"


def _velocities(v: tuple[ArrayLike, ArrayLike]) -> Packed:
    if not isinstance(v, tuple) or len(v) != 2:
        raise TypeError(f"expected a Tangent or a (mean, covariance) tuple for v, not {type(v).__name__}")
    return Gaussians(*v)._packed


def geodesic(
    a: GaussiansLike,
    b: GaussiansLike,
    t: ArrayLike,
    curve: Curve = "fisher_rao",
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

    Returns
    -------
    Gaussians of shape ``t.shape + batch shape``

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
    ends = as_gaussians(a, "a")._packed, as_gaussians(b, "b")._packed
    return Gaussians._of(*_core.geodesic(*ends, doubles(t, "t"), curve, (workers, progress)))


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
