"""Fitting mixtures to points, by EM."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from numpy.typing import ArrayLike

from . import _core
from ._arrays import Floats, HoldsArrays, Seed, count, doubles, seed
from ._errors import warn_unless
from ._gaussians import Packed
from ._mixture import Mixture

type Covariance = Literal["full", "diagonal", "tied", "spherical"]
ADVICE = "; raise max_iter or tol"


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(HoldsArrays):
    """A mixture that EM has fitted.

    Attributes
    ----------
    mixture : Mixture
        Its weights sum to 1.
    log_likelihood : float
        The weighted mean of its `logpdf` over the points.
    iterations : int
    converged : bool
        False if the passes ended at their cap.
    """

    mixture: Mixture
    log_likelihood: float
    iterations: int
    converged: bool

    def __repr__(self) -> str:
        state = "" if self.converged else ", converged=False"
        return f"Fitted(k={len(self.mixture)}, dim={self.mixture.dim}, log_likelihood={self.log_likelihood:.6g}{state})"


class Settings(NamedTuple):
    """The crate's `FitOptions`."""

    covariance: str
    n_init: int
    max_iter: int
    tol: float
    ridge: float
    absolute_ridge: float
    seed: int


def settings_of(covariance: str, n_init: int, max_iter: int, tol: float, ridge: float, rng: Seed) -> Settings:
    return Settings(covariance, count(n_init, "n_init"), count(max_iter, "max_iter", 0), tol, ridge, 0.0, seed(rng))


def part_of(points: ArrayLike, weights: ArrayLike | None, first_row: int = 0) -> tuple[Floats, Floats | None, int]:
    coordinates = doubles(points, "points")
    if coordinates.ndim not in (1, 2):
        raise ValueError(f"expected points of shape (n, d), or (n,) for one dimension, not {coordinates.shape}")
    shares = None if weights is None else doubles(weights, "weights")
    if shares is not None and shares.shape != coordinates.shape[:1]:
        raise ValueError(f"expected weights of shape {coordinates.shape[:1]}, not {shares.shape}")
    return coordinates if coordinates.ndim == 2 else coordinates[:, None], shares, first_row


def packed_init(init: Mixture | None) -> tuple[Floats, Packed] | None:
    if not isinstance(init, Mixture | None):
        raise TypeError(f"expected a Mixture for init, not {type(init).__name__}")
    return None if init is None else init._packed


def fit_one(
    part: tuple[Floats, Floats | None, int],
    k: int,
    init: Mixture | None,
    settings: Settings,
    run: tuple[int | None, bool],
) -> Fitted:
    [(mixture, likelihood, iterations, converged)] = _core.fit_mixtures(
        [part], True, count(k, "k"), packed_init(init), settings, run
    )
    return Fitted(Mixture._of(*mixture), likelihood, iterations, converged)


def fit_mixture(
    points: ArrayLike,
    k: int,
    weights: ArrayLike | None = None,
    covariance: Covariance = "full",
    init: Mixture | None = None,
    n_init: int = 1,
    max_iter: int = 100,
    tol: float = 1e-3,
    ridge: float = 1e-6,
    *,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> Fitted:
    """The mixture of `k` components that EM finds for weighted points. Their units and offsets make no difference.

    Parameters
    ----------
    points : array_like, shape (n, d), or (n,) for one dimension
    weights : array_like, shape (n,), optional
        A weight of 2 counts as two such points. A point of weight 0 is not read.
    covariance : "full", "diagonal", "tied" or "spherical"
    init : Mixture, optional
        Where to start. By default that is k-means, from k-means++ seeds.
    n_init : int
        The likeliest of so many runs is kept.
    max_iter, tol
        It has converged when a pass changes the mean log-likelihood by less than `tol`. If `max_iter` passes come
        first, it warns, unless either is 0.
    ridge : float
        This share of each coordinate's variance over all points is added to its variance in each component.
        Outliers and wide gaps do not count towards that variance.

    Examples
    --------
    >>> fitted = gg.fit_mixture([0, 1, 100, 102], 2, weights=[1, 1, 3, 3], rng=0)
    >>> np.sort(fitted.mixture.weights), np.sort(fitted.mixture.components.means.ravel()).round(6)
    (array([0.25, 0.75]), array([  0.5, 101. ]))
    """
    settings = settings_of(covariance, n_init, max_iter, tol, ridge, rng)
    fitted = fit_one(part_of(points, weights), k, init, settings, (workers, progress))
    warn_unless(fitted.converged or not (tol and max_iter), "EM", ADVICE)
    return fitted


def fit_mixtures(
    point_sets: Iterable[ArrayLike],
    k: int,
    weights: Iterable[ArrayLike | None] | None = None,
    covariance: Covariance = "full",
    init: Mixture | None = None,
    n_init: int = 1,
    max_iter: int = 100,
    tol: float = 1e-3,
    ridge: float = 1e-6,
    *,
    rng: Seed = None,
    workers: int | None = None,
    progress: bool = False,
) -> list[Fitted]:
    """`fit_mixture` on each set of points, with the same seed. `weights` has an array for each set.

    Examples
    --------
    >>> patches = np.random.default_rng(0).normal(size=(50, 200, 3))
    >>> len(gg.fit_mixtures(patches, 2, rng=0))
    50
    """
    sets = list(point_sets)
    each = [None] * len(sets) if weights is None else list(weights)
    if len(each) != len(sets):
        raise ValueError(f"expected weights for each of the {len(sets)} sets, not for {len(each)}")
    parts = list(map(part_of, sets, each, strict=True))
    settings = settings_of(covariance, n_init, max_iter, tol, ridge, rng)
    results = _core.fit_mixtures(parts, False, count(k, "k"), packed_init(init), settings, (workers, progress))
    fits = [Fitted(Mixture._of(*result[0]), *result[1:]) for result in results]
    capped = sum(not fitted.converged for fitted in fits)
    warn_unless(not (capped and tol and max_iter), f"on {capped} of {len(fits)} sets, EM", ADVICE)
    return fits
