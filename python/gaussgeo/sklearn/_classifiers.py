"""Classifiers by the nearest class centroid, and by the nearest neighbours."""

from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from .._arrays import Floats, Indices, count, unmasked
from .._neighbors import NeighborIndex
from ._conventions import weights_of, workers_of
from ._spaces import Estimator, Samples


def _labels(y: ArrayLike, data: Any) -> NDArray[Any]:
    labels: NDArray[Any] = column_or_1d(unmasked(y, "y"), warn=True)
    check_consistent_length(data, labels)
    check_classification_targets(labels)
    if not len(labels):
        raise ValueError("expected at least one sample to fit")
    return labels


class NearestCentroid(ClassNamePrefixFeaturesOutMixin, ClassifierMixin, TransformerMixin, Estimator):
    """The minimum distance to mean: each sample goes to the class whose centroid is nearest.

    Parameters
    ----------
    metric : str, optional
        One of `gaussgeo.centroid`, or for an array, of `gaussgeo.spd.mean`.
    n_jobs : int, optional
        The most threads to use. By default every core is used, and −2 leaves one free.

    Attributes
    ----------
    classes_ : ndarray
        Those that have some weight.
    centroids_ : Gaussians or ndarray
        One for each class.

    Examples
    --------
    >>> model = gg.sklearn.NearestCentroid().fit([[[1]], [[4]], [[100]]], ["narrow", "narrow", "wide"])
    >>> model.centroids_.ravel().round(6), model.predict([[[20]]]).tolist()
    (array([  2., 100.]), ['wide'])
    """

    def __init__(self, metric: str | None = None, *, n_jobs: int | None = None) -> None:
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: Samples, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centroid of each class."""
        data = self._read_to_fit(X)
        labels, weights = _labels(y, data), weights_of(sample_weight, len(data))
        classes = np.unique(labels if weights is None else labels[weights > 0])
        # A sample whose class has no weight can stand in any group.
        codes = np.searchsorted(classes, labels) % len(classes)
        self.centroids_ = self._space.centroids(data, weights, codes)
        self.classes_ = classes
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.classes_)

    def transform(self, X: Samples) -> Floats:
        """The (len(X), len(classes_)) distances to the centroids."""
        distances: Floats = self._space.cdist(self._read(X), self.centroids_)
        return distances

    def predict(self, X: Samples) -> NDArray[Any]:
        """The class of the nearest centroid."""
        winners = np.asarray(self.transform(X)).argmin(axis=1)
        return np.asarray(self.classes_[winners])

    def predict_proba(self, X: Samples) -> Floats:
        """The softmax of minus the squared distances, or of minus the divergences under "kl"."""
        distances = np.asarray(self.transform(X))
        return np.asarray(softmax(-distances if self.metric == "kl" else -(distances**2), axis=1))


class KNeighborsClassifier(ClassifierMixin, Estimator):
    """A vote among the exact nearest neighbours. A tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    metric : str, optional
        One of `gaussgeo.distance`, or for an array, of `gaussgeo.spd.distance`.
    weights : "uniform" or "distance"
        With "distance" a vote counts as 1/distance, and neighbours at distance 0 share the whole vote.
    n_jobs : int, optional
        The most threads to use. By default every core is used, and −2 leaves one free.

    Examples
    --------
    >>> g = gg.Gaussians([0], [[[1]], [[100]]])
    >>> gg.sklearn.KNeighborsClassifier(1).fit(g, ["narrow", "wide"]).predict(([[1]], [[50]])).tolist()
    ['wide']
    """

    _needs_centroids = False
    # For pickles that hold none.
    _scale = 1.0

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: str | None = None,
        weights: Literal["uniform", "distance"] = "uniform",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.n_jobs = n_jobs

    def fit(self, X: Samples, y: ArrayLike) -> Self:
        """Indexes a copy of X."""
        if self.weights not in ("uniform", "distance"):
            raise ValueError(f'expected weights of "uniform" or "distance", not {self.weights!r}')
        data = self._read_to_fit(X)
        labels = _labels(y, data)
        gaussians, metric, self._scale = self._space.stand_ins(data)
        self.index_ = NeighborIndex(gaussians, metric, workers=workers_of(self.n_jobs))
        self.classes_, self._codes = np.unique(labels, return_inverse=True)
        return self

    @property
    def n_samples_fit_(self) -> int:
        """The number of training samples."""
        return len(self.index_)

    @overload
    def kneighbors(
        self, X: Samples | None = None, n_neighbors: int | None = None, return_distance: Literal[True] = True
    ) -> tuple[Floats, Indices]: ...

    @overload
    def kneighbors(
        self, X: Samples | None = None, n_neighbors: int | None = None, *, return_distance: Literal[False]
    ) -> Indices: ...

    def kneighbors(
        self, X: Samples | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Indices] | Indices:
        """The distances and indices of the nearest training samples, each of shape (len(X), n_neighbors).

        Without X, they are those of each training sample among the others.
        """
        check_is_fitted(self)
        k = count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if X is None:
            distances, indices = self._neighbors_among_others(k)
        else:
            queries = self._space.stand_ins(self._read(X)).gaussians
            distances, indices = self.index_.query(queries, k, workers=workers_of(self.n_jobs))
        return (self._scale * distances, indices) if return_distance else indices

    def _neighbors_among_others(self, k: int) -> tuple[Floats, Indices]:
        n = len(self.index_)
        if k >= n:
            raise ValueError(f"expected n_neighbors below {n}, the number of training samples, not {k}")
        distances, indices = self.index_.query(self.index_._data, k + 1, workers=workers_of(self.n_jobs))
        others = indices != np.arange(n)[:, None]
        # Earlier duplicates can crowd a Gaussian out of its own row.
        others[others.all(axis=1), -1] = False
        return distances[others].reshape(n, k), indices[others].reshape(n, k)

    def predict_proba(self, X: Samples | None) -> Floats:
        """Each class's share of the vote, of shape (len(X), len(classes_))."""
        distances, indices = self.kneighbors(X)
        votes = np.ones_like(distances)
        if self.weights == "distance":
            np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self._codes[indices]), votes / votes.sum(1, keepdims=True))
        return shares

    def predict(self, X: Samples | None) -> NDArray[Any]:
        """The class with the most votes. For None, each training sample's class by the votes of the others."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])
