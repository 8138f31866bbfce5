"""k-means, k-medoids and k-center."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin

from .._arrays import Floats, Indices, Seed, count
from .._clusters import kcenter, kmeans, kmedoids
from .._neighbors import nearest
from ._conventions import rng_of, weights_of
from ._spaces import Estimator, Samples


class _Clusterer(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, Estimator):
    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str | None = None,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _fit(self, cluster: Any, X: Samples, sample_weight: ArrayLike | None = None, **options: object) -> Self:
        data, space = self._read_to_fit(X), self._space
        if sample_weight is not None:
            options["weights"] = weights_of(sample_weight, len(data))
        k = count(self.n_clusters, "n_clusters")
        gaussians, metric, scale = space.stand_ins(data)
        result = cluster(gaussians, k, metric, rng=rng_of(self.random_state), workers=space.workers, **options)
        chosen = result.indices
        self.cluster_centers_ = (
            space.from_stand_ins(result.centers, data) if chosen is None else space.joined([data[chosen]])
        )
        self.labels_ = result.labels
        self.inertia_ = result.cost * scale**self._power
        self.n_iter_ = result.iterations
        return self

    @property
    def _power(self) -> int:
        """That of the distances in the cost."""
        return 1

    @property
    def _n_features_out(self) -> int:
        return len(self.cluster_centers_)

    def _closest(self, X: Samples) -> tuple[Floats, Indices]:
        data, space = self._read(X), self._space
        (queries, metric, scale), centers = space.stand_ins(data), space.stand_ins(self.cluster_centers_).gaussians
        distances, indices = nearest(queries, centers, 1, metric, workers=space.workers)
        return scale * distances.ravel(), indices.ravel()

    def _cost(self, distances: Floats, weights: Any) -> float:
        return float(np.sum(weights * distances**self._power))

    def predict(self, X: Samples) -> Indices:
        """The index of the nearest centre of each sample."""
        return self._closest(X)[1]

    def transform(self, X: Samples) -> Floats:
        """The (len(X), n_clusters) distances to the centres: ordinary features for the next step of a pipeline."""
        distances: Floats = self._space.cdist(self._read(X), self.cluster_centers_)
        return distances

    def score(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> float:
        """Minus the cost of X under the fitted centres, so that higher is better."""
        distances = self._closest(X)[0]
        weights = weights_of(sample_weight, len(distances))
        return -self._cost(distances, 1.0 if weights is None else weights)


class KMeans(_Clusterer):
    """`gaussgeo.kmeans` as an estimator.

    Parameters
    ----------
    n_clusters, metric, n_init, max_iter, tol, random_state, n_jobs
        The `k`, `metric`, `n_init`, `max_iter`, `tol`, `rng` and `workers` of the function. By default the seed comes
        from NumPy's global generator, and every core is used. An `n_jobs` of −2 leaves one core free.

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
    n_init = 1
    tol = 1e-7

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str | None = None,
        n_init: int = n_init,
        max_iter: int = 1000,
        tol: float = tol,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_clusters, metric=metric, random_state=random_state, n_jobs=n_jobs)
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol

    def fit(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the centres. A sample of weight 0 gets the label of its nearest centre, so it too must be valid."""
        return self._fit(kmeans, X, sample_weight, n_init=self.n_init, max_iter=self.max_iter, tol=self.tol)

    @property
    def _power(self) -> int:
        return 1 if self.metric == "kl" else 2


class KMedoids(_Clusterer):
    """`gaussgeo.kmedoids` as an estimator. It is like `KMeans`, less `max_iter` and `tol`."""

    _needs_centroids = False
    # For pickles that hold none.
    n_init = 1

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str | None = None,
        n_init: int = n_init,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(n_clusters, metric=metric, random_state=random_state, n_jobs=n_jobs)
        self.n_init = n_init

    def fit(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses the centres among X. A sample of weight 0 gets a label, so it too must be valid."""
        return self._fit(kmedoids, X, sample_weight, n_init=self.n_init)


class KCenter(_Clusterer):
    """`gaussgeo.kcenter` as an estimator. See `KMeans`; here `inertia_` is the covering radius."""

    _needs_centroids = False

    def fit(self, X: Samples, y: object = None) -> Self:
        """Chooses the centres among X."""
        return self._fit(kcenter, X)

    def _cost(self, distances: Floats, weights: Any) -> float:
        return float(np.max(distances, initial=0.0, where=weights > 0))
