"""Operations on several mixtures."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from . import _core
from ._arrays import Floats, HoldsArrays, Indices, Seed, count, seed
from ._distances import Metric
from ._errors import warn_unless
from ._gaussians import Gaussians, Packed
from ._mixture import Cost, Method, Mixture


def _packed(mixture: Mixture, name: str) -> tuple[Floats, Packed]:
    if not isinstance(mixture, Mixture):
        raise TypeError(f"expected a Mixture for {name}, not {type(mixture).__name__}")
    return mixture._packed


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
    parts = [_packed(mixture, "each of mixtures") for mixture in mixtures]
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
