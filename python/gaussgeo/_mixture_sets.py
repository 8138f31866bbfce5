"""Operations on several mixtures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, overload

import numpy as np
from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, HoldsArrays, Indices, Seed, count, doubles, seed
from ._distances import Metric
from ._errors import InvalidGaussianError, warn_unless
from ._gaussians import Gaussians, Packed
from ._geodesics import Curve
from ._mixture import Cost, Method, Mixture

type Kind = Literal["transport", "variational_kl", "ise", "cauchy_schwarz"]


def _packed(mixture: Mixture, name: str) -> tuple[Floats, Packed]:
    if not isinstance(mixture, Mixture):
        raise TypeError(f"expected a Mixture for {name}, not {type(mixture).__name__}")
    return mixture._packed


def _each_packed(mixtures: Iterable[Mixture], name: str) -> list[tuple[Floats, Packed]]:
    """A single mixture is a collection of one, and not of its components."""
    if isinstance(mixtures, Mixture):
        return [mixtures._packed]
    return [_packed(mixture, f"each of {name}") for mixture in mixtures]


@dataclass(frozen=True, eq=False, repr=False)
class Quantized(HoldsArrays):
    """Mixtures that share their components. ``Mixture(weights[i], codebook)`` stands for mixture i.

    Attributes
    ----------
    codebook : Gaussians, shape (k,)
    weights : ndarray, shape (len(mixtures), k)
        Each row keeps its mixture's total weight.
    labels : list of ndarray of int
        For each mixture, the entry of the codebook that stands for each of its components.
    radius : float or None
        For "kcenter", the largest distance from a component to its entry.
    """

    codebook: Gaussians
    weights: Floats
    labels: list[Indices]
    radius: float | None

    def __repr__(self) -> str:
        return f"Quantized({len(self.weights)} mixtures, k={len(self.codebook)}, dim={self.codebook.dim})"


def quantize(
    mixtures: Iterable[Mixture],
    k: int,
    method: Method = "merge",
    metric: Metric | Cost | None = None,
    *,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Quantized:
    """One codebook of `k` Gaussians for many mixtures, each of which becomes a row of `k` weights.

    It simplifies the sum of the mixtures, and gives each component's weight to the entry that it went into. See
    `Mixture.simplify` for `method` and `metric`. Merging is not refined, because each entry must stand for whole
    components. "kcenter" keeps its centres as the entries, so that its covering radius holds for them. If there are
    fewer than `k` components in all, they are the codebook.

    Examples
    --------
    >>> a = gg.Mixture([0.25, 0.75], gg.Gaussians([[0], [10]], [[1]]))
    >>> b = gg.Mixture([1], gg.Gaussians([[10.5]], [[1]]))
    >>> gg.quantize([a, b], 2).weights
    array([[0.25, 0.75],
           [0.  , 1.  ]])
    """
    parts = _each_packed(mixtures, "mixtures")
    how, run = (method, metric, False if method == "merge" else None), (workers, progress)
    codebook, weights, labels, radius, converged = _core.quantize(parts, count(k, "k"), how, seed(rng), run)
    warn_unless(converged, method)
    ends = np.cumsum([len(part[0]) for part in parts])
    return Quantized(Gaussians._of(*codebook), weights, np.split(labels, ends[:-1]), radius)


def mixture_kl(
    p: Mixture,
    q: Mixture,
    samples: int = 10_000,
    *,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> tuple[float, float]:
    """KL(p ‖ q) = E[log p − log q] in nats, by Monte Carlo, after scaling both mixtures to a total weight of 1.

    The samples depend only on `p` and `rng`, so one seed compares several `q` on the same points.

    Returns
    -------
    estimate, standard_error : float

    Examples
    --------
    >>> p, q = (gg.Mixture([1], gg.Gaussians([[mean]], [[1]])) for mean in (0, 1))
    >>> np.round(gg.mixture_kl(p, q, 1_000_000, rng=0), 2)
    array([0.5, 0. ])
    """
    samples = count(samples, "samples", 2)
    return _core.mixture_kl(_packed(p, "p"), _packed(q, "q"), samples, seed(rng), (workers, progress))


def mixture_ise(p: Mixture, q: Mixture, *, workers: int | None = None, progress: bool = False) -> float:
    """The integrated squared error ∫(p − q)², after scaling both mixtures to a total weight of 1.

    It is a sum over all pairs of components, of ∫N₀N₁ = N(μ₀; μ₁, Σ₀ + Σ₁). Its error is rounding in ∫p² + ∫q².

    Examples
    --------
    >>> p, q = (gg.Mixture([1], gg.Gaussians([[mean]], [[1]])) for mean in (0, 100))
    >>> round(gg.mixture_ise(p, q) * np.pi**0.5, 12)
    1.0
    """
    return _core.mixture_ise(_packed(p, "p"), _packed(q, "q"), (workers, progress))


def mixture_cdist(
    a: Iterable[Mixture],
    b: Iterable[Mixture],
    kind: Kind = "transport",
    metric: Metric = "wasserstein",
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The distance from each mixture p = Σ αᵢpᵢ of `a` to each q = Σ βⱼqⱼ of `b`, all scaled to a total weight of 1.

    Parameters
    ----------
    kind : str
        - "transport": √(min Σ πᵢⱼ·metric(pᵢ, qⱼ)²) over the plans π with the marginals α and β, solved exactly
        - "variational_kl": Hershey and Olsen's approximation of KL(p ‖ q), which can be negative
        - "ise": ∫(p − q)²
        - "cauchy_schwarz": −log(∫pq / √(∫p² ∫q²))
    metric : str
        Between components, for "transport" alone. Under "wasserstein" it gives Delon and Desolneux's MW₂.

    Returns
    -------
    ndarray, shape (len(a), len(b))

    Raises
    ------
    InvalidGaussianError
        Its `index` is that of the mixture and of the component.

    Examples
    --------
    >>> p, q = (gg.Mixture(weights, gg.Gaussians([[0], [10]], [[1]])) for weights in ([1, 1], [3, 1]))
    >>> gg.mixture_cdist([p], [p, q])
    array([[0., 5.]])
    """
    sides = {"a": _each_packed(a, "a"), "b": _each_packed(b, "b")}
    try:
        return _core.mixture_cdist(sides["a"], sides["b"], kind, metric, (workers, progress))
    except InvalidGaussianError as error:
        if error.argument not in sides or isinstance(error.index, tuple):
            raise
        starts = np.cumsum([0, *(len(weights) for weights, _ in sides[error.argument])])
        mixture = int(np.searchsorted(starts, error.index, "right")) - 1
        index = mixture, error.index - int(starts[mixture])
        raise InvalidGaussianError(error.argument, index, *error.args[2:]) from None


@overload
def mixture_geodesic(
    p: Mixture, q: Mixture, t: float, curve: Curve = ..., *, workers: int | None = ..., progress: bool = ...
) -> Mixture: ...
@overload
def mixture_geodesic(
    p: Mixture,
    q: Mixture,
    t: Sequence[float] | Floats,
    curve: Curve = ...,
    *,
    workers: int | None = ...,
    progress: bool = ...,
) -> list[Mixture]: ...
def mixture_geodesic(
    p: Mixture,
    q: Mixture,
    t: ArrayLike,
    curve: Curve = "wasserstein",
    *,
    workers: int | None = None,
    progress: bool = False,
) -> Mixture | list[Mixture]:
    """The mixture at `t` on the way from `p` to `q`, with a total weight of 1.

    For each entry πᵢⱼ > 0 of the transport plan of `mixture_cdist`, it has a component of that weight on the curve
    from pᵢ to qⱼ.

    Parameters
    ----------
    t : float, or array_like with one axis
        An array gives a list of mixtures, whose components are in the same order.
    curve : str
        As in `geodesic`. The plan is under the metric of that name, or under "wasserstein" if there is none.

    Examples
    --------
    >>> p, q = gg.Mixture([1], gg.Gaussians([[0]], [[1]])), gg.Mixture([1, 3], gg.Gaussians([[-4], [4]], [[1]]))
    >>> middle = gg.mixture_geodesic(p, q, 0.5)
    >>> middle.weights, middle.components.means.ravel()
    (array([0.25, 0.75]), array([-2.,  2.]))
    """
    times = doubles(t, "t")
    if times.ndim > 1:
        raise ValueError(f"expected a number or an array with one axis for t, not one of shape {times.shape}")
    points = _core.mixture_geodesic(_packed(p, "p"), _packed(q, "q"), times, curve, (workers, progress))
    mixtures = [Mixture._of(*parts) for parts in points]
    return mixtures if times.ndim else mixtures[0]
