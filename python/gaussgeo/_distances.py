"""Distances in batch."""

from typing import Any, Literal

import numpy as np

from . import _core
from ._arrays import Floats
from ._gaussians import GaussiansLike, as_gaussians, as_set

type Metric = Literal[
    "fisher_rao", "hilbert", "calvo_oller", "kl", "jeffreys", "bhattacharyya", "hellinger", "wasserstein"
]
# A float for single Gaussians, and otherwise an array. Types cannot tell the two apart.
type FloatOrFloats = Any


def squared_if[Values](squared: bool, values: Values) -> Values:
    if not squared:
        return values
    array = np.asarray(values)
    _core.square_distances(array)
    return array.item() if isinstance(values, float) else values


def distance(
    a: GaussiansLike,
    b: GaussiansLike,
    metric: Metric = "fisher_rao",
    squared: bool = False,
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> FloatOrFloats:
    """The distance from each Gaussian of `a` to its partner in `b`.

    Parameters
    ----------
    a, b : Gaussians or (means, covariances)
        Their batch shapes broadcast.
    metric : str
        With δ = μ₁ − μ₀, S = (Σ₀ + Σ₁)/2, and λ the eigenvalues of ``embed(a)⁻¹ embed(b)``:

        - "fisher_rao": the length of the shortest geodesic under ds² = dμᵀΣ⁻¹dμ + ½ tr((Σ⁻¹dΣ)²)
        - "hilbert": log(λmax/λmin)
        - "calvo_oller": √(½ Σ log²λ)
        - "kl": KL(a ‖ b)
        - "jeffreys": KL(a ‖ b) + KL(b ‖ a)
        - "bhattacharyya": ⅛ δᵀS⁻¹δ + ½ log(det S / √(det Σ₀ det Σ₁))
        - "hellinger": √(1 − exp(−bhattacharyya))
        - "wasserstein": √(|δ|² + tr(Σ₀ + Σ₁ − 2(Σ₀^½ Σ₁ Σ₀^½)^½)), which takes singular covariances too
    squared : bool
        Whether to give the squares of these.
    out : ndarray, optional
        A float64 array in C order to write the result to.
    workers : int, optional
        The most threads to use. The default is every core, capped by RAYON_NUM_THREADS, else by OMP_NUM_THREADS.
    progress : bool
        Whether to show a tqdm bar.

    Returns
    -------
    float for one pair, else ndarray of the broadcast shape

    Examples
    --------
    >>> a = gg.Gaussians.from_diagonal([0, 0], [1, 0.1])
    >>> b = gg.Gaussians.from_diagonal([1, 1], [0.1, 1])
    >>> round(gg.distance(a, b), 10)
    3.1329316711
    """
    values = _core.distance(
        as_gaussians(a, "a")._packed, as_gaussians(b, "b")._packed, metric, out, (workers, progress)
    )
    return squared_if(squared, values)


def cdist(
    a: GaussiansLike,
    b: GaussiansLike,
    metric: Metric = "fisher_rao",
    squared: bool = False,
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The distance from every Gaussian of `a` to every one of `b`. See `distance` for the metrics and keywords.

    Returns
    -------
    ndarray, shape (len(a), len(b))

    Examples
    --------
    >>> g = gg.Gaussians([[0], [3]], [[[1]], [[25]]])
    >>> gg.cdist(g, g, "wasserstein")
    array([[0., 5.],
           [5., 0.]])
    """
    values = _core.cdist(as_set(a, "a")._packed, as_set(b, "b")._packed, metric, out, (workers, progress))
    return squared_if(squared, values)


def pdist(
    a: GaussiansLike,
    metric: Metric = "fisher_rao",
    squared: bool = False,
    *,
    out: Floats | None = None,
    workers: int | None = None,
    progress: bool = False,
) -> Floats:
    """The distances of all pairs within `a`, in SciPy's condensed order. See `distance`; "kl" is refused.

    Returns
    -------
    ndarray, shape (n(n − 1)/2,)

    Examples
    --------
    >>> gg.pdist(gg.Gaussians([[0], [1], [3]], [[1]]), "wasserstein")
    array([1., 3., 2.])
    """
    values = _core.pdist(as_set(a, "a")._packed, metric, out, (workers, progress))
    return squared_if(squared, values)


def fisher_rao_bounds(
    a: GaussiansLike, b: GaussiansLike, *, workers: int | None = None, progress: bool = False
) -> tuple[FloatOrFloats, FloatOrFloats]:
    """Bounds on the Fisher-Rao distance of each pair, with no search for the geodesic.

    Returns
    -------
    lower, upper : float for one pair, else ndarray of the broadcast shape
        The Calvo-Oller distance, and the length that the exact solver starts from. The upper bound is exact for
        d = 1, for equal means and for proportional covariances.

    Examples
    --------
    >>> a = gg.Gaussians.from_diagonal([0, 0], [1, 0.1])
    >>> b = gg.Gaussians.from_diagonal([1, 1], [0.1, 1])
    >>> lower, upper = gg.fisher_rao_bounds(a, b)
    >>> lower <= gg.distance(a, b) <= upper
    True
    """
    return _core.fisher_rao_bounds(as_gaussians(a, "a")._packed, as_gaussians(b, "b")._packed, (workers, progress))


def simd_level() -> str:
    """The instruction set in use: "avx512", "avx2", "neon" or "baseline". GAUSSGEO_SIMD forces one.

    Examples
    --------
    >>> gg.simd_level() in gg.simd_levels()
    True
    """
    return _core.simd_level()


def simd_levels() -> list[str]:
    """The instruction sets that this CPU has, the fastest last."""
    return _core.simd_levels()
