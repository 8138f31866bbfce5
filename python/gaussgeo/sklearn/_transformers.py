"""Features in a tangent space, and recentring."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from .._arrays import Floats, doubles
from .._averages import names_and_codes
from ._conventions import weights_of
from ._spaces import Estimator, Samples


class TangentSpace(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Each sample as a row of ordinary features: its velocity from the centroid of the training samples.

    For an array, a row is the upper triangle of log(C^(−½) P C^(−½)), times √2 off the diagonal, as in pyRiemann.
    For Gaussians, d entries for the mean come first, and "calvo_oller" adds one at the end. The length of a row is the
    distance to the reference, except under "log_euclidean", where it is the velocity of the matrix itself.

    Parameters
    ----------
    metric : "fisher_rao" or "calvo_oller"; for an array, "riemann" or "log_euclidean"; optional
    n_jobs : int, optional
        The most threads to use. By default every core is used, and −2 leaves one free.

    Attributes
    ----------
    reference_ : Gaussians or ndarray

    Examples
    --------
    >>> gg.sklearn.TangentSpace().fit_transform([[[1]], [[np.e**2]]]).round(6)
    array([[-1.],
           [ 1.]])
    """

    def __init__(self, metric: str | None = None, *, n_jobs: int | None = None) -> None:
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Finds the reference."""
        data, space = self._read_to_fit(X), self._space
        if not self._plain and space.metric not in ("fisher_rao", "calvo_oller"):
            raise ValueError(f"expected the metric fisher_rao or calvo_oller for Gaussians, not {space.metric!r}")
        self.reference_ = space.centroids(data, weights_of(sample_weight, len(data)))
        return self

    @property
    def _n_features_out(self) -> int:
        return int(self._space.feature_count(self.reference_))

    def transform(self, X: Samples) -> Floats:
        """A row of features for each sample."""
        data = self._read(X)
        return np.reshape(self._space.features(self.reference_, data), (len(data), self._n_features_out))

    def inverse_transform(self, X: ArrayLike) -> Any:
        """The Gaussians or matrices that have these rows of features."""
        check_is_fitted(self)
        rows = doubles(X, "X")
        if rows.ndim != 2 or rows.shape[1] != self._n_features_out:
            raise ValueError(f"expected X of shape (n, {self._n_features_out}), not {rows.shape}")
        return self._space.from_features(self.reference_, rows)


class Recenter(TransformerMixin, Estimator, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Whitens the samples by their centroid, or by that of each one's group, such as a subject or a session.

    Under an affine-invariant metric each centroid moves to N(0, I), or to the identity, and distances within a group
    stay as they are. In a pipeline, turn on metadata routing: `groups` is requested by default.

    Parameters
    ----------
    metric : str, optional
        One of `gaussgeo.centroid`, or for an array, of `gaussgeo.spd.mean`.
    n_jobs : int, optional
        The most threads to use. By default every core is used, and −2 leaves one free.

    Attributes
    ----------
    groups_ : ndarray, or None if `fit` had none
    centroids_ : Gaussians or ndarray
        One for each group, or one in all.

    Examples
    --------
    >>> gg.sklearn.Recenter().fit_transform([[[1]], [[4]], [[50]]], groups=["a", "a", "b"]).ravel().round(6)
    array([0.5, 2. , 1. ])
    """

    __metadata_request__fit = {"groups": True}  # noqa: RUF012
    __metadata_request__transform = {"groups": True}  # noqa: RUF012

    def __init__(self, metric: str | None = None, *, n_jobs: int | None = None) -> None:
        self.metric = metric
        self.n_jobs = n_jobs

    def fit(
        self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Finds the centroid of each group."""
        data = self._read_to_fit(X)
        if not len(data):
            raise ValueError("expected at least one sample to fit")
        labels = np.zeros(len(data), int) if groups is None else groups
        self.centroids_ = self._space.centroids(data, weights_of(sample_weight, len(data)), labels)
        self.groups_ = None if groups is None else np.unique(np.asarray(groups))
        return self

    def transform(self, X: Samples, groups: ArrayLike | None = None) -> Any:
        """The whitened samples. A group that `fit` did not see, such as a new subject, gets its own centroid."""
        data, space = self._read(X), self._space
        if groups is None and len(self.centroids_) > 1:
            raise ValueError("expected the groups of X, as in fit; in a pipeline, turn on metadata routing")
        space.check(data)
        if groups is None or not len(data):
            return space.whitened(data, self.centroids_[0])
        known = {} if self.groups_ is None else dict(zip(self.groups_.tolist(), self.centroids_, strict=True))
        names, codes = names_and_codes(groups, (len(data),))
        order = np.argsort(codes, kind="stable")
        parts = []
        for name, members in zip(names.tolist(), np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True):
            part = data[members]
            parts.append(space.whitened(part, known[name] if name in known else space.centroids(part, None)))
        return space.joined(parts)[np.argsort(order)]

    def fit_transform(
        self, X: Samples, y: object = None, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Any:
        """`fit`, and then `transform` with the same groups."""
        return self.fit(X, y, sample_weight, groups).transform(X, groups)
