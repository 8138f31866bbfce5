"""The two kinds of X behind one interface, and the base of the estimators that take both."""

from dataclasses import dataclass
from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .. import _core, spd
from .._arrays import Floats, square_matrices
from .._averages import centroid
from .._distances import cdist
from .._gaussians import Gaussians, GaussiansLike, as_set, concatenate
from ._conventions import workers_of

type Samples = GaussiansLike | ArrayLike


class StandIns(NamedTuple):
    """Gaussians whose distances under `metric`, times `scale`, are those of the samples."""

    gaussians: Gaussians
    metric: Any
    scale: float


@dataclass
class GaussianSpace:
    metric: Any
    workers: int | None

    def read(self, X: Any) -> Gaussians:
        return as_set(X, "X")

    def check(self, samples: Gaussians, weights: Floats | None = None) -> None:
        """Refuses an invalid sample that has weight, by its place among all of them."""
        if not samples.is_valid(workers=self.workers).all():
            # The centroid finds the cause, and knows which metrics allow singular samples.
            self.centroids(samples, weights)

    def stand_ins(self, samples: Gaussians) -> StandIns:
        return StandIns(samples, self.metric, 1.0)

    def from_stand_ins(self, gaussians: Gaussians, like: Gaussians) -> Gaussians:
        return gaussians

    def cdist(self, samples: Gaussians, others: Gaussians) -> Floats:
        return cdist(samples, others, self.metric, workers=self.workers)

    def centroids(self, samples: Gaussians, weights: Floats | None, groups: ArrayLike | None = None) -> Gaussians:
        return centroid(samples, self.metric, weights, groups=groups, workers=self.workers)

    def whitened(self, samples: Gaussians, reference: Gaussians) -> Gaussians:
        return samples.whitened(reference, workers=self.workers)

    def joined(self, parts: list[Gaussians]) -> Gaussians:
        return concatenate(parts)

    def feature_count(self, reference: Gaussians) -> int:
        return reference.dim * (reference.dim + 3) // 2 + int(self.metric == "calvo_oller")

    def features(self, reference: Gaussians, samples: Gaussians) -> Floats:
        return _core.tangent_features(reference._packed, samples._packed, self.metric, (self.workers, False))

    def from_features(self, reference: Gaussians, rows: Floats) -> Gaussians:
        return Gaussians._of(*_core.from_tangent_features(reference._packed, rows, self.metric, (self.workers, False)))


@dataclass
class MatrixSpace:
    metric: Any
    workers: int | None

    def read(self, X: Any) -> Any:
        if isinstance(X, Gaussians | tuple):
            raise TypeError("expected an (n, d, d) array for X, as in fit, not Gaussians")
        if np.ndim(X) != 3:
            raise ValueError(f"expected Gaussians or an array of shape (n, d, d) for X, not {np.shape(X)}")
        matrices, rounding = square_matrices(X, "X")
        # The type says by what precision they are judged.
        return matrices if rounding == "float64" else np.asarray(X)

    def check(self, samples: Floats, weights: Floats | None = None) -> None:
        if not spd.is_valid(samples, workers=self.workers).all():
            self.centroids(samples, weights)

    def stand_ins(self, samples: Floats) -> StandIns:
        packed, metric, scale = _core.spd_to_gaussians(square_matrices(samples, "X"), self.metric, self._run)
        return StandIns(Gaussians._of(*packed), metric, scale)

    def from_stand_ins(self, gaussians: Gaussians, like: Floats) -> Floats:
        return _core.spd_from_gaussians(like.shape[-1], gaussians._packed, self.metric, self._run)

    def cdist(self, samples: Floats, others: Floats) -> Floats:
        return spd.cdist(samples, others, self.metric, workers=self.workers)

    def centroids(self, samples: Floats, weights: Floats | None, groups: ArrayLike | None = None) -> Floats:
        return spd.mean(samples, self.metric, weights, groups=groups, workers=self.workers)

    def whitened(self, samples: Floats, reference: Floats) -> Floats:
        return Gaussians(0, samples).whitened(Gaussians(0, reference), workers=self.workers).covariances

    def joined(self, parts: list[Floats]) -> Floats:
        return np.concatenate(parts)

    def feature_count(self, reference: Floats) -> int:
        return len(reference) * (len(reference) + 1) // 2

    def features(self, reference: Floats, samples: Floats) -> Floats:
        origin = square_matrices(reference, "reference")
        return _core.spd_tangent_features(origin, square_matrices(samples, "X"), self.metric, self._run)

    def from_features(self, reference: Floats, rows: Floats) -> Floats:
        return _core.spd_from_tangent_features(square_matrices(reference, "reference"), rows, self.metric, self._run)

    @property
    def _run(self) -> tuple[int | None, bool]:
        return self.workers, False


class Estimator(BaseEstimator):
    metric: str | None
    n_jobs: int | None
    # Whether it was fitted to an array. A pickle that does not say was not.
    _plain = False
    # The d of that array. Stand-ins have another, so their errors would mislead.
    _matrix_size: int | None = None
    _needs_centroids = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags

    @property
    def _space(self) -> Any:
        kind, default = (MatrixSpace, "riemann") if self._plain else (GaussianSpace, "fisher_rao")
        return kind(default if self.metric is None else self.metric, workers_of(self.n_jobs))

    def _read_to_fit(self, X: Samples) -> Any:
        self._plain = not isinstance(X, Gaussians | tuple)
        data, metric = self._space.read(X), self._space.metric
        if self._plain and self._needs_centroids and metric not in get_args(spd.RiemannianMetric.__value__):
            raise ValueError(f"expected the metric riemann or log_euclidean for an array, not {metric!r}")
        self._matrix_size = data.shape[-1] if self._plain else None
        return data

    def _read(self, X: Samples) -> Any:
        check_is_fitted(self)
        data, d = self._space.read(X), self._matrix_size
        if d is not None and data.shape[-1] != d:
            raise ValueError(f"expected X of shape (n, {d}, {d}), as in fit, not {data.shape}")
        return data
