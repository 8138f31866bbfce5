"""scikit-learn estimators whose X is a `Gaussians` with one batch axis."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats, Indices, Seed
from ._clusters import CentroidMetric, kcenter, kmeans, kmedoids
from ._distances import Metric, cdist
from ._extras import requires
from ._gaussians import GaussiansLike, as_set
from ._neighbors import NeighborIndex, nearest

with requires("sklearn", "scikit-learn"):
    from sklearn.base import BaseEstimator, ClassifierMixin, ClusterMixin, TransformerMixin
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

__all__ = ["KCenter", "KMeans", "KMedoids", "KNeighborsClassifier"]


class _Clusterer(ClusterMixin, TransformerMixin, BaseEstimator):
    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: Metric = "fisher_rao",
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, cluster: Any, X: GaussiansLike, **options: object) -> Self:
        result = cluster(X, self.n_clusters, self.metric, rng=self.random_state, workers=self.n_jobs, **options)
        self.cluster_centers_, self.labels_, self.inertia_ = result.centers, result.labels, result.cost
        return self

    def _closest(self, X: GaussiansLike) -> tuple[Floats, Indices]:
        check_is_fitted(self)
        distances, indices = nearest(X, self.cluster_centers_, 1, self.metric, workers=self.n_jobs)
        return distances.ravel(), indices.ravel()

    def _cost(self, distances: Floats, weights: Any) -> float:
        return float(np.sum(weights * distances))

    def predict(self, X: GaussiansLike) -> Indices:
        """The index of the nearest centre of each Gaussian."""
        return self._closest(X)[1]

    def transform(self, X: GaussiansLike) -> Floats:
        """The (len(X), n_clusters) distances to the centres: ordinary features for the next step of a pipeline."""
        check_is_fitted(self)
        return cdist(X, self.cluster_centers_, self.metric, workers=self.n_jobs)

    def score(self, X: GaussiansLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the cost of X under the fitted centres, so that higher is better."""
        return -self._cost(self._closest(X)[0], 1.0 if sample_weight is None else np.asarray(sample_weight))


class KMeans(_Clusterer):
    """`gaussgeo.kmeans` as an estimator.

    Parameters
    ----------
    n_clusters, metric, max_iter, random_state, n_jobs
        The `k`, `metric`, `max_iter`, `rng` and `workers` of the function. By default every core is used.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_
        The `centers`, `labels` and `cost` of its result.

    Examples
    --------
    >>> g = gg.Gaussians([[0], [1], [50], [51]], [[1]])
    >>> labels = gg.sklearn.KMeans(2, random_state=0).fit(g).predict(g)
    >>> labels == labels[0]
    array([ True,  True, False, False])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: CentroidMetric = "fisher_rao",
        max_iter: int = 100,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_clusters, metric=metric, random_state=random_state, n_jobs=n_jobs)
        self.max_iter = max_iter

    def fit(self, X: GaussiansLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centres."""
        return self._fit(kmeans, X, weights=sample_weight, max_iter=self.max_iter)

    def _cost(self, distances: Floats, weights: Any) -> float:
        return super()._cost(distances if self.metric == "kl" else distances**2, weights)


class KMedoids(_Clusterer):
    """`gaussgeo.kmedoids` as an estimator. The parameters and attributes are those of `KMeans`, less `max_iter`."""

    def fit(self, X: GaussiansLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses the centres among X."""
        return self._fit(kmedoids, X, weights=sample_weight)


class KCenter(_Clusterer):
    """`gaussgeo.kcenter` as an estimator. See `KMeans`; here `inertia_` is the covering radius."""

    def fit(self, X: GaussiansLike, y: object = None) -> Self:
        """Chooses the centres among X."""
        return self._fit(kcenter, X)

    def _cost(self, distances: Floats, weights: Any) -> float:
        return float(np.max(distances, initial=0.0, where=weights > 0))


class KNeighborsClassifier(ClassifierMixin, BaseEstimator):
    """A vote among the exact nearest neighbours. A tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    metric : str
        See `gaussgeo.distance`.
    weights : "uniform" or "distance"
        With "distance" a vote counts as 1/distance, and neighbours at distance 0 share the whole vote.
    n_jobs : int, optional
        The most threads to use. By default every core is used.

    Examples
    --------
    >>> g = gg.Gaussians([0], [[[1]], [[100]]])
    >>> gg.sklearn.KNeighborsClassifier(1).fit(g, ["narrow", "wide"]).predict(([[1]], [[50]])).tolist()
    ['wide']
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        metric: Metric = "fisher_rao",
        weights: Literal["uniform", "distance"] = "uniform",
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.metric = metric
        self.weights = weights
        self.n_jobs = n_jobs

    def fit(self, X: GaussiansLike, y: ArrayLike) -> Self:
        """Indexes a copy of X."""
        if self.weights not in ("uniform", "distance"):
            raise ValueError(f'expected weights of "uniform" or "distance", not {self.weights!r}')
        data, labels = as_set(X, "X"), column_or_1d(y, warn=True)
        check_consistent_length(data, labels)
        check_classification_targets(labels)
        self.index_ = NeighborIndex(data, self.metric, workers=self.n_jobs)
        self.classes_, self._codes = np.unique(labels, return_inverse=True)
        return self

    def kneighbors(self, X: GaussiansLike, n_neighbors: int | None = None) -> tuple[Floats, Indices]:
        """The distances and indices of the nearest training Gaussians, each of shape (len(X), n_neighbors)."""
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        return self.index_.query(as_set(X, "X"), k, workers=self.n_jobs)

    def predict_proba(self, X: GaussiansLike) -> Floats:
        """Each class's share of the vote, of shape (len(X), len(classes_))."""
        distances, indices = self.kneighbors(X)
        votes = np.ones_like(distances)
        if self.weights == "distance":
            np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self._codes[indices]), votes / votes.sum(1, keepdims=True))
        return shares

    def predict(self, X: GaussiansLike) -> NDArray[Any]:
        """The class with the most votes."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])
