"""scikit-learn estimators whose X is a `Gaussians` with one batch axis."""

from typing import Any, Literal, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._arrays import Floats, Indices, Seed, count, doubles
from ._clusters import CentroidMetric, kcenter, kmeans, kmedoids
from ._distances import Metric, cdist
from ._extras import requires
from ._gaussians import GaussiansLike, as_set
from ._neighbors import NeighborIndex, nearest

with requires("sklearn", "scikit-learn"):
    from joblib import cpu_count
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        ClusterMixin,
        TransformerMixin,
    )
    from sklearn.utils import Tags, check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

__all__ = ["KCenter", "KMeans", "KMedoids", "KNeighborsClassifier"]


def _workers(n_jobs: int | None) -> int | None:
    """As in joblib, −1 is every core, −2 is all but one, and so on down to one."""
    if n_jobs is None or n_jobs == -1:
        return None
    return max(cpu_count() + 1 - count(-n_jobs, "n_jobs"), 1) if n_jobs < 0 else count(n_jobs, "n_jobs")


def _rng(random_state: Seed) -> Seed:
    """None stands for the generator that `numpy.random.seed` sets."""
    return check_random_state(None) if random_state is None else random_state


def _weights(sample_weight: ArrayLike | None, n: int) -> Floats | None:
    """One weight for each of `n` samples. A single number is the weight of all."""
    if sample_weight is None:
        return None
    weights = doubles(sample_weight, "sample_weight")
    if weights.shape not in [(), (n,)]:
        raise ValueError(f"expected a number or shape ({n},) for sample_weight, not {weights.shape}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise ValueError("expected every sample_weight to be finite and not negative")
    return np.full(n, weights)


class _Estimator(BaseEstimator):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags


class _Clusterer(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, _Estimator):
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

    def _fit(self, cluster: Any, X: GaussiansLike, sample_weight: ArrayLike | None = None, **options: object) -> Self:
        data = as_set(X, "X")
        if sample_weight is not None:
            options["weights"] = _weights(sample_weight, len(data))
        k = count(self.n_clusters, "n_clusters")
        result = cluster(data, k, self.metric, rng=_rng(self.random_state), workers=_workers(self.n_jobs), **options)
        self.cluster_centers_ = result.centers
        self.labels_ = result.labels
        self.inertia_ = result.cost
        self.n_iter_ = result.iterations
        return self

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _closest(self, X: GaussiansLike) -> tuple[Floats, Indices]:
        check_is_fitted(self)
        distances, indices = nearest(
            as_set(X, "X"), self.cluster_centers_, 1, self.metric, workers=_workers(self.n_jobs)
        )
        return distances.ravel(), indices.ravel()

    def _cost(self, distances: Floats, weights: Any) -> float:
        return float(np.sum(weights * distances))

    def predict(self, X: GaussiansLike) -> Indices:
        """The index of the nearest centre of each Gaussian."""
        return self._closest(X)[1]

    def transform(self, X: GaussiansLike) -> Floats:
        """The (len(X), n_clusters) distances to the centres: ordinary features for the next step of a pipeline."""
        check_is_fitted(self)
        return cdist(as_set(X, "X"), self.cluster_centers_, self.metric, workers=_workers(self.n_jobs))

    def score(self, X: GaussiansLike, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the cost of X under the fitted centres, so that higher is better."""
        distances = self._closest(X)[0]
        weights = _weights(sample_weight, len(distances))
        return -self._cost(distances, 1.0 if weights is None else weights)


class KMeans(_Clusterer):
    """`gaussgeo.kmeans` as an estimator.

    Parameters
    ----------
    n_clusters, metric, max_iter, tol, random_state, n_jobs
        The `k`, `metric`, `max_iter`, `tol`, `rng` and `workers` of the function. By default the seed comes from
        NumPy's global generator, and every core is used. An `n_jobs` of −2 leaves one core free.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_iter_
        The `centers`, `labels`, `cost` and `iterations` of its result.

    Examples
    --------
    >>> g = gg.Gaussians([[0], [1], [50], [51]], [[1]])
    >>> labels = gg.sklearn.KMeans(2, random_state=0).fit(g).predict(g)
    >>> labels == labels[0]
    array([ True,  True, False, False])
    """

    # For pickles that hold none.
    tol = 1e-7

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: CentroidMetric = "fisher_rao",
        max_iter: int = 1000,
        tol: float = tol,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_clusters, metric=metric, random_state=random_state, n_jobs=n_jobs)
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: GaussiansLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centres."""
        return self._fit(kmeans, X, sample_weight, max_iter=self.max_iter, tol=self.tol)

    def _cost(self, distances: Floats, weights: Any) -> float:
        return super()._cost(distances if self.metric == "kl" else distances**2, weights)


class KMedoids(_Clusterer):
    """`gaussgeo.kmedoids` as an estimator. It is like `KMeans`, less `max_iter` and `tol`."""

    def fit(self, X: GaussiansLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses the centres among X."""
        return self._fit(kmedoids, X, sample_weight)


class KCenter(_Clusterer):
    """`gaussgeo.kcenter` as an estimator. See `KMeans`; here `inertia_` is the covering radius."""

    def fit(self, X: GaussiansLike, y: object = None) -> Self:
        """Chooses the centres among X."""
        return self._fit(kcenter, X)

    def _cost(self, distances: Floats, weights: Any) -> float:
        return float(np.max(distances, initial=0.0, where=weights > 0))


class KNeighborsClassifier(ClassifierMixin, _Estimator):
    """A vote among the exact nearest neighbours. A tied vote goes to the first class.

    Parameters
    ----------
    n_neighbors : int
    metric : str
        See `gaussgeo.distance`.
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
        self.index_ = NeighborIndex(data, self.metric, workers=_workers(self.n_jobs))
        self.classes_, self._codes = np.unique(labels, return_inverse=True)
        return self

    @property
    def n_samples_fit_(self) -> int:
        """The number of training Gaussians."""
        return len(self.index_)

    @overload
    def kneighbors(
        self, X: "GaussiansLike | None" = None, n_neighbors: int | None = None, return_distance: Literal[True] = True
    ) -> tuple[Floats, Indices]: ...

    @overload
    def kneighbors(
        self, X: "GaussiansLike | None" = None, n_neighbors: int | None = None, *, return_distance: Literal[False]
    ) -> Indices: ...

    def kneighbors(
        self, X: "GaussiansLike | None" = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Indices] | Indices:
        """The distances and indices of the nearest training Gaussians, each of shape (len(X), n_neighbors).

        Without X, they are those of each training Gaussian among the others.
        """
        check_is_fitted(self)
        k = count(self.n_neighbors if n_neighbors is None else n_neighbors, "n_neighbors")
        if X is None:
            distances, indices = self._neighbors_among_others(k)
        else:
            distances, indices = self.index_.query(as_set(X, "X"), k, workers=_workers(self.n_jobs))
        return (distances, indices) if return_distance else indices

    def _neighbors_among_others(self, k: int) -> tuple[Floats, Indices]:
        n = len(self.index_)
        if k >= n:
            raise ValueError(f"expected n_neighbors below {n}, the number of training Gaussians, not {k}")
        distances, indices = self.index_.query(self.index_._data, k + 1, workers=_workers(self.n_jobs))
        others = indices != np.arange(n)[:, None]
        # Earlier duplicates can crowd a Gaussian out of its own row.
        others[others.all(axis=1), -1] = False
        return distances[others].reshape(n, k), indices[others].reshape(n, k)

    def predict_proba(self, X: "GaussiansLike | None") -> Floats:
        """Each class's share of the vote, of shape (len(X), len(classes_))."""
        distances, indices = self.kneighbors(X)
        votes = np.ones_like(distances)
        if self.weights == "distance":
            np.divide(distances[:, :1], distances, out=votes, where=distances > 0)
        shares = np.zeros((len(votes), len(self.classes_)))
        np.add.at(shares, (np.arange(len(votes))[:, None], self._codes[indices]), votes / votes.sum(1, keepdims=True))
        return shares

    def predict(self, X: "GaussiansLike | None") -> NDArray[Any]:
        """The class with the most votes. For None, each training Gaussian's class by the votes of the others."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])
