"""An outlier detector."""

import math
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import OutlierMixin, TransformerMixin

from .. import _core
from .._arrays import Floats, Indices
from .._gaussians import Gaussians
from ._conventions import weights_of
from ._spaces import Estimator, Samples


class Potato(OutlierMixin, TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """The Riemannian potato: a sample is an outlier if its log distance to the centroid has a high z-score.

    `fit` drops the outliers and finds the centroid again, until none is left.

    Parameters
    ----------
    metric : str, optional
        One of `gaussgeo.centroid`, or for an array, of `gaussgeo.spd.mean`.
    threshold : float
        The z-score from which a sample is an outlier.
    n_jobs : int, optional
        The most threads to use. By default every core is used, and −2 leaves one free.

    Attributes
    ----------
    centroid_ : Gaussians or ndarray
    mean_, deviation_ : float
        Of the log distances of the training samples that are not outliers.
    offset_ : float
        Minus the threshold.

    Examples
    --------
    >>> clean = np.exp(np.random.default_rng(0).normal(size=(50, 4, 1))) * np.eye(4)
    >>> gg.sklearn.Potato().fit(clean).predict([2 * np.eye(4), 1e6 * np.eye(4)])
    array([ 1, -1])
    """

    def __init__(self, metric: str | None = None, threshold: float = 3.0, *, n_jobs: int | None = None) -> None:
        self.metric = metric
        self.threshold = threshold
        self.n_jobs = n_jobs

    def fit(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centroid and the spread of the samples that are not outliers."""
        data, space = self._read_to_fit(X), self._space
        weights = weights_of(sample_weight, len(data))
        if weights is not None:
            space.check(data, weights)
            data, weights = data[weights > 0], weights[weights > 0]
        gaussians, metric, scale = space.stand_ins(data)
        center, mean, deviation = _core.potato(
            gaussians._packed, metric, weights, self.threshold, (space.workers, False)
        )
        self.centroid_ = space.from_stand_ins(Gaussians._of(*center), data)
        self.mean_ = mean + math.log(scale)
        self.deviation_ = deviation
        self.offset_ = -self.threshold
        return self

    def transform(self, X: Samples) -> Floats:
        """The z-score of each sample, of shape (len(X),)."""
        distances = self._space.cdist(self._read(X), self.centroid_).ravel()
        return _core.z_scores(distances, self.mean_, self.deviation_)

    def score_samples(self, X: Samples) -> Floats:
        """Minus the z-scores, so that lower is more abnormal."""
        return -self.transform(X)

    def decision_function(self, X: Samples) -> Floats:
        """The threshold less the z-score, which is negative for an outlier."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Samples) -> Indices:
        """1 for an inlier, and −1 for an outlier."""
        return np.where(self.decision_function(X) >= 0, 1, -1)
