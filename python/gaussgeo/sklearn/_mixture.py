"""A drop-in for scikit-learn's own GaussianMixture."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn import mixture
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from .._arrays import Floats, Indices, doubles, unmasked
from .._fitting import fit_one, part_of, settings_of
from .._gaussians import Gaussians
from .._mixture import Mixture
from .._mixture_interop import set_parameters
from ._conventions import weights_of, workers_of

# They take 32 MB.
_SHARES_AT_ONCE = 1 << 22


def _require_finite(points: Floats, weights: Floats | None = None) -> None:
    finite = np.isfinite(points)
    if weights is not None:
        finite[weights == 0] = True
    if not finite.all():
        raise ValueError(f"expected finite X, but row {finite.all(axis=1).argmin()} holds NaN or an infinity")


class GaussianMixture(mixture.GaussianMixture):
    """`sklearn.mixture.GaussianMixture` on `gaussgeo.fit_mixture`, with `sample_weight`. X is points.

    The parameters and attributes are scikit-learn's, so `reg_covar` is a variance in the units of X. The default start
    is this package's k-means, which scales each coordinate; any other is made by scikit-learn. `lower_bound_` is the
    mean log-likelihood of the result, and there is no history `lower_bounds_`. `verbose` shows a progress bar, and
    `n_jobs` is the most threads to use. `fit` and `score` ignore a row of weight 0, so it may hold NaN.

    Examples
    --------
    >>> model = gg.sklearn.GaussianMixture(2, random_state=0).fit([[0], [1], [8], [9]], sample_weight=[1, 1, 3, 3])
    >>> np.sort(model.weights_)
    array([0.25, 0.75])
    """

    def __init__(
        self,
        n_components: int = 1,
        covariance_type: str = "full",
        *,
        tol: float = 1e-3,
        reg_covar: float = 1e-6,
        max_iter: int = 100,
        n_init: int = 1,
        init_params: str = "kmeans",
        weights_init: ArrayLike | None = None,
        means_init: ArrayLike | None = None,
        precisions_init: ArrayLike | None = None,
        random_state: Any = None,
        warm_start: bool = False,
        verbose: int = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            n_components,
            covariance_type=covariance_type,
            tol=tol,
            reg_covar=reg_covar,
            max_iter=max_iter,
            n_init=n_init,
            init_params=init_params,
            weights_init=weights_init,
            means_init=means_init,
            precisions_init=precisions_init,
            random_state=random_state,
            warm_start=warm_start,
            verbose=verbose,
        )
        self.n_jobs = n_jobs

    def _starts(self, X: Floats, weights: Floats | None, rng: Any) -> list[Mixture | None]:
        if self.warm_start and hasattr(self, "converged_"):
            return [Mixture.from_sklearn(self)]
        given = self.weights_init, self.means_init, self.precisions_init
        if self.init_params == "kmeans" and all(value is None for value in given):
            return [None] * self.n_init
        kind = {
            "covariance_type": self.covariance_type,
            "reg_covar": self.reg_covar,
            "max_iter": 0,
            "random_state": rng,
        }
        theirs = mixture.GaussianMixture(self.n_components, weights_init=given[0], means_init=given[1], **kind)
        points = X if weights is None else X[weights > 0]
        if all(value is not None for value in given):
            # It then only checks what is given.
            theirs.set_params(init_params="random", reg_covar=1.0)
            points = points[: max(2, self.n_components)]
        else:
            theirs.set_params(init_params=self.init_params)
        return [self._with_given_precisions(theirs.fit(points)) for _ in range(self.n_init)]

    def _with_given_precisions(self, model: Any) -> Mixture:
        if self.precisions_init is None:
            return Mixture.from_sklearn(model)
        precisions, means = doubles(self.precisions_init, "precisions_init"), model.means_
        if precisions.shape != model.precisions_.shape:
            raise ValueError(f"expected precisions_init of shape {model.precisions_.shape}, not {precisions.shape}")
        if self.covariance_type in ("full", "tied"):
            return Mixture(model.weights_, Gaussians.from_precision(means, precisions))
        variances = np.broadcast_to(1 / precisions.reshape(len(means), -1), means.shape)
        return Mixture(model.weights_, Gaussians.from_diagonal(means, variances))

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Runs EM."""
        self._validate_params()
        points = self._points(X, ensure_min_samples=2)
        weights, rng = weights_of(sample_weight, len(points)), check_random_state(self.random_state)
        _require_finite(points, weights)
        kind = "diagonal" if self.covariance_type == "diag" else self.covariance_type
        fits = []
        for start in self._starts(points, weights, rng):
            settings = settings_of(kind, 1, self.max_iter, self.tol, 0.0, rng)._replace(absolute_ridge=self.reg_covar)
            run = workers_of(self.n_jobs), bool(self.verbose)
            fits.append(fit_one(part_of(points, weights), self.n_components, start, settings, run))
        best = max(fits, key=lambda fitted: fitted.log_likelihood)
        set_parameters(self, best.mixture.weights, best.mixture.components)
        self.converged_, self.n_iter_, self.lower_bound_ = best.converged, best.iterations, best.log_likelihood
        if not best.converged and self.max_iter:
            warnings.warn("EM ended at max_iter before it converged", ConvergenceWarning, stacklevel=2)
        return self

    def fit_predict(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Indices:
        """`fit`, and then `predict`."""
        return self.fit(X, y, sample_weight).predict(X)

    def _points(self, X: ArrayLike, **options: object) -> Floats:
        return np.asarray(validate_data(self, unmasked(X, "X"), dtype=np.float64, ensure_all_finite=False, **options))

    def _read(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        points = self._points(X, reset=False)
        _require_finite(points)
        return points

    def score_samples(self, X: ArrayLike) -> Floats:
        """The log density at each point."""
        points = self._read(X)
        return np.asarray(Mixture.from_sklearn(self).logpdf(points, workers=workers_of(self.n_jobs)))

    def score(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """The weighted mean of the log density."""
        check_is_fitted(self)
        points = self._points(X, reset=False)
        weights = weights_of(sample_weight, len(points))
        _require_finite(points, weights)
        if weights is not None:
            points, weights = points[weights > 0], weights[weights > 0]
        densities = Mixture.from_sklearn(self).logpdf(points, workers=workers_of(self.n_jobs))
        return float(np.average(densities, weights=weights))

    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability that each component drew each point."""
        points = self._read(X)
        return Mixture.from_sklearn(self).responsibilities(points, workers=workers_of(self.n_jobs))

    def predict(self, X: ArrayLike) -> Indices:
        """The likeliest component of each point."""
        points = self._read(X)
        fitted, workers = Mixture.from_sklearn(self), workers_of(self.n_jobs)
        pieces = np.array_split(points, 1 + len(points) * len(fitted) // _SHARES_AT_ONCE)
        return np.concatenate([fitted.responsibilities(piece, workers=workers).argmax(axis=1) for piece in pieces])
