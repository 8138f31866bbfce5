"""Gaussian mixtures, and the results of making them smaller."""

from dataclasses import dataclass
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from . import _core, _mixture_interop
from ._arrays import Floats, HoldsArrays, Indices, Seed, count, doubles, indices, seed
from ._distances import FloatOrFloats, Metric
from ._errors import warn_unless
from ._gaussians import Gaussians, GaussiansLike, Packed, as_set

Method: TypeAlias = Literal["merge", "optimize", "kmeans", "kmedoids", "kcenter"]
Cost: TypeAlias = Literal["kl", "l2"]


class Mixture(HoldsArrays):
    """A weighted sum of Gaussians, Σ wᵢ N(μᵢ, Σᵢ).

    Parameters
    ----------
    weights : array_like, shape (n,)
        Finite and not negative. They need not sum to 1, and all but one may be 0.
    components : Gaussians or (means, covariances), shape (n,)
        As everywhere, their values are checked by each call that uses them.

    Examples
    --------
    >>> gg.Mixture([1, 3], gg.Gaussians([[0, 0], [5, 5]], np.eye(2)))
    Mixture(n=2, dim=2, total_weight=4)
    """

    __slots__ = ("_components", "_weights")

    def __init__(self, weights: ArrayLike, components: GaussiansLike) -> None:
        self._weights, self._components = np.atleast_1d(doubles(weights, "weights")), as_set(components, "components")
        if self._weights.ndim != 1:
            raise ValueError(f"expected weights of shape (n,), not {self._weights.shape}")
        _core.mixture_check(self._packed)

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """The mixture of a fitted `GaussianMixture` or `BayesianGaussianMixture`, of any covariance type.

        It has the model's `weights_`, `means_` and `covariances_`. For a `GaussianMixture`, `logpdf` is therefore
        `score_samples`. For a `BayesianGaussianMixture` it is the density at those point estimates, which integrates
        to 1; `score_samples` averages each component's logarithm over the posterior instead, and is not a density.

        Examples
        --------
        >>> from sklearn.mixture import GaussianMixture
        >>> gg.Mixture.from_sklearn(GaussianMixture(2, covariance_type="diag").fit([[0], [1], [8], [9]]))
        Mixture(n=2, dim=1, total_weight=1)
        """
        return cls(*_mixture_interop.read_sklearn(model))

    @classmethod
    def from_kde(cls, kde: Any) -> Self:
        """The mixture of a `scipy.stats.gaussian_kde`: one component for each point, all with one covariance.

        Examples
        --------
        >>> from scipy.stats import gaussian_kde
        >>> gg.Mixture.from_kde(gaussian_kde([0, 1, 3, 7]))
        Mixture(n=4, dim=1, total_weight=1)
        """
        return cls(*_mixture_interop.read_kde(kde))

    def to_sklearn(self) -> Any:
        """A fitted `GaussianMixture` with full covariances, and with the weights scaled to sum to 1.

        Examples
        --------
        >>> gg.Mixture([1, 3], gg.Gaussians([[0], [5]], [[1]])).to_sklearn().predict([[1], [4]])
        array([0, 1])
        """
        return _mixture_interop.write_sklearn(self._weights, self._components)

    @property
    def weights(self) -> Floats:
        """The weights as they were given, of shape (n,)."""
        return self._weights

    @property
    def components(self) -> Gaussians:
        """The components, of shape (n,)."""
        return self._components

    @property
    def dim(self) -> int:
        """The dimension d of each component."""
        return self._components.dim

    @property
    def _packed(self) -> tuple[Floats, Packed]:
        return self._weights, self._components._packed

    def __len__(self) -> int:
        return len(self._weights)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._weights, self._components)

    def __repr__(self) -> str:
        return f"Mixture(n={len(self)}, dim={self.dim}, total_weight={self._weights.sum():.6g})"

    def logpdf(self, x: ArrayLike, *, workers: int | None = None, progress: bool = False) -> FloatOrFloats:
        """log Σ (wᵢ/w) N(x; μᵢ, Σᵢ), where w is the total weight. It stays accurate far into the tails.

        Parameters
        ----------
        x : array_like, shape (..., d)

        Returns
        -------
        float for one point, else ndarray of shape (...)

        Examples
        --------
        >>> gg.Mixture([2], gg.Gaussians([[0]], [[1]])).logpdf([[0], [100]]).round(2)
        array([-9.20000e-01, -5.00092e+03])
        """
        x = doubles(x, "x")
        if x.shape[-1:] != (self.dim,):
            raise ValueError(f"expected x of shape (..., {self.dim}), not {x.shape}")
        return _core.mixture_logpdf(self._packed, x, (workers, progress))

    def responsibilities(self, x: ArrayLike, *, workers: int | None = None) -> Floats:
        """The probability that each component drew each point of `x` (..., d), of shape (..., n).

        Examples
        --------
        >>> gg.Mixture([1, 3], gg.Gaussians([[0], [2]], [[1]])).responsibilities([[1]])
        array([[0.25, 0.75]])
        """
        return _core.responsibilities(self._packed, self._points(x), (workers, False))

    def _points(self, x: ArrayLike) -> Floats:
        x = doubles(x, "x")
        if x.shape[-1:] != (self.dim,):
            raise ValueError(f"expected x of shape (..., {self.dim}), not {x.shape}")
        return x

    def sample(self, n: int, *, rng: Seed = None, workers: int | None = None, progress: bool = False) -> Floats:
        """`n` independent points, of shape (n, d).

        Examples
        --------
        >>> gg.Mixture([1, 3], gg.Gaussians([[0, 0], [5, 5]], np.eye(2))).sample(100, rng=0).shape
        (100, 2)
        """
        return _core.mixture_sample(self._packed, count(n, "n", 0), seed(rng), (workers, progress))

    def simplify(
        self,
        k: int,
        method: Method = "merge",
        metric: Metric | Cost | None = None,
        *,
        refine: bool | None = None,
        max_iter: int | None = None,
        tol: float | None = None,
        rng: Seed = None,
        workers: int | None = None,
        progress: bool = False,
    ) -> "Simplified":
        """A mixture of `k` components with the same total weight and, but for "optimize", mean and covariance.

        Every method puts the components into `k` groups, and merges each group into one component.

        Parameters
        ----------
        k : int
            With k ≥ n, the result is this mixture as it is.
        method : str
            - "merge": greedy merging, as in `merge_tree`. Refined, it gives the least KL divergence.
            - "optimize": the least integrated squared error
            - "kmeans": weighted k-means
            - "kmedoids": weighted k-medoids
            - "kcenter": farthest-first k-center, which ignores the weights and serves the worst component
        metric : str, optional
            For "merge", the cost: "kl" (the default) or "l2". For "optimize", "l2". For "kmeans", "kl" by default.
            For the others, any symmetric metric, "fisher_rao" by default. Under "wasserstein" the components may be
            singular.
        refine : bool, optional
            Whether the components of "merge" under "kl" then move to lower KL(original ‖ simplified), as they do by
            default. Any other method refuses True.
        max_iter, tol : optional
            A refinement or "optimize" ends after `max_iter` passes, with a warning, or when a pass gains less than
            `tol`: in nats, or as a share of ∫p². By default it converges. For "kmeans" they are those of `kmeans`.
        rng : optional
            Whatever `numpy.random.default_rng` takes. Merging without refinement uses no random numbers.

        Examples
        --------
        >>> r = gg.Mixture([1, 1, 2], gg.Gaussians([[0], [2], [50]], [[1]])).simplify(2, rng=0)
        >>> r.labels, r.mixture.weights.round(6), r.mixture.components.covariances.ravel().round(6)
        (array([0, 0, 1]), array([2., 2.]), array([2., 1.]))
        """
        how = method, metric, None if refine is None else bool(refine)
        limits = None if max_iter is None else count(max_iter, "max_iter", 0), tol
        converged, reduced = _core.simplify(self._packed, count(k, "k"), how, limits, seed(rng), (workers, progress))
        warn_unless(converged, method)
        return self._simplified(*reduced)

    def merge_tree(
        self,
        cost: Cost = "kl",
        features: ArrayLike | None = None,
        importance: ArrayLike | None = None,
        blur: float = 0.0,
        *,
        exact: bool | None = None,
        workers: int | None = None,
        progress: bool = False,
    ) -> "MergeTree":
        """Every level of greedy merging, which replaces the cheapest pair by one Gaussian w·N until one is left.

        `features`, `importance` and `blur` decide which components merge, and not what a merge is: every level keeps
        the mixture's total weight, mean and covariance.

        Parameters
        ----------
        cost : str
            With the weights as shares of their total:

            - "kl": Runnalls' ½(w log det Σ − w₀ log det Σ₀ − w₁ log det Σ₁), which ignores scale
            - "l2": the integrated squared error ∫(w₀N₀ + w₁N₁ − wN)². If √det Σ exceeds that of the median
              component times max(100, 5ᵈ), the error is multiplied by that excess.
        features : array_like, shape (n, ...), optional
            Data such as colours, which the cost sees as more coordinates of each mean, with a variance that is always
            1. Divide them by the difference that should count as much as one standard deviation.
        importance : array_like, shape (n,), optional
            What the cost takes in place of the weights.
        blur : float
            The cost sees each covariance as Σ + blur²·I, and so ignores detail finer than this length.
        exact : bool, optional
            True looks for partners among all components, in quadratic time. False looks among up to 256 neighbours,
            in about n log n time. The default does that until 32,768/d are left (8,192/d for "l2"), and is then exact.

        Examples
        --------
        >>> tree = gg.Mixture(np.ones(4), gg.Gaussians([[0], [9], [1], [11]], [[1]])).merge_tree()
        >>> tree.cut(3).labels, tree.cut(2).labels
        (array([0, 1, 0, 2]), array([0, 1, 0, 1]))
        >>> tree.mixture.merge_tree(features=[0, 0, 10, 10]).cut(2).labels
        array([0, 0, 1, 1])
        """
        features = None if features is None else doubles(features, "features")
        importance = None if importance is None else doubles(importance, "importance")
        if features is not None and features.shape[:1] != (len(self),):
            raise ValueError(f"expected features of shape ({len(self)}, ...), not {features.shape}")
        if importance is not None and importance.shape != (len(self),):
            raise ValueError(f"expected importance of shape ({len(self)},), not {importance.shape}")
        # The tree must not go stale if the caller changes the arrays.
        own = Mixture(self._weights.copy(), self._components._copy())
        exact = None if exact is None else bool(exact)
        seen = (features, importance, blur)
        return MergeTree(own, *_core.merge_tree(own._packed, cost, exact, seen, (workers, progress)))

    def _simplified(self, weights: Floats, components: Packed, labels: Indices, refined: bool) -> "Simplified":
        return Simplified(Mixture(weights, Gaussians._of(*components)), labels, refined, self._weights.copy())


@dataclass(frozen=True, eq=False, repr=False)
class Simplified(HoldsArrays):
    """A smaller mixture, and how the original components went into it.

    Attributes
    ----------
    mixture : Mixture
    labels : ndarray of int, shape (n,)
        The new component that each original one was merged into.
    refined : bool
        Whether EM moved the components afterwards, so that each is no longer just the merge of its group.
    """

    mixture: Mixture
    labels: Indices
    refined: bool
    _original_weights: Floats

    def __post_init__(self) -> None:
        labels, weights = indices(self.labels, "labels"), doubles(self._original_weights, "weights")
        if labels.ndim != 1 or weights.shape != labels.shape:
            raise ValueError(f"expected labels and weights of shape (n,), not {labels.shape} and {weights.shape}")
        vars(self).update(labels=labels, _original_weights=weights)

    def __repr__(self) -> str:
        return f"Simplified({len(self.labels)} -> {len(self.mixture)} components, dim={self.mixture.dim})"

    def average(self, attributes: ArrayLike) -> Floats:
        """Carries data such as colours along: Σ wᵢaᵢ / Σ wᵢ over each group, or the plain mean if it has no weight.

        Parameters
        ----------
        attributes : array_like, shape (n, ...)

        Returns
        -------
        ndarray, shape (k, ...)

        Examples
        --------
        >>> gg.Mixture([1, 3, 2], gg.Gaussians([[0], [1], [50]], [[1]])).simplify(2).average([0, 4, 7])
        array([3., 7.])
        """
        attributes = doubles(attributes, "attributes")
        if attributes.shape[:1] != self.labels.shape:
            raise ValueError(f"expected attributes of shape ({len(self.labels)}, ...), not {attributes.shape}")
        k = len(self.mixture)
        if self.labels.min() < 0 or self.labels.max() != k - 1:
            raise ValueError(f"expected labels from 0 to {k - 1}, not from {self.labels.min()} to {self.labels.max()}")
        means = _core.average_by_label(attributes, self.labels.view(np.uintp), self._original_weights)
        return means.reshape(k, *attributes.shape[1:])


@dataclass(frozen=True, eq=False, repr=False)
class MergeTree(HoldsArrays):
    """Every level of greedy merging. `Mixture.merge_tree` makes it, and its three attributes make it again.

    Attributes
    ----------
    mixture : Mixture
        A copy of the original.
    children : ndarray of int, shape (n − 1, 2)
        The two nodes of each merge. The components are the nodes below n, and merge i makes node n + i.
    costs : ndarray, shape (n − 1,)
        What each merge cost. A merge can make a later one cheaper, so they do not always rise.
    """

    mixture: Mixture
    children: Indices
    costs: Floats

    def __post_init__(self) -> None:
        merges = len(self.mixture) - 1
        children, costs = indices(self.children, "children"), doubles(self.costs, "costs")
        if children.size == 0:
            children = children.reshape(0, 2)
        if children.shape != (merges, 2) or costs.shape != (merges,):
            given = f"{children.shape} and {costs.shape}"
            raise ValueError(f"expected children of shape ({merges}, 2) and costs of shape ({merges},), not {given}")
        if children.min(initial=0) < 0:
            raise ValueError(f"expected children that are not negative, not {children.min()}")
        vars(self).update(children=children, costs=costs)

    def __repr__(self) -> str:
        return f"MergeTree(n={len(self.mixture)}, dim={self.mixture.dim})"

    def cut(self, k: int | None = None, *, max_cost: float | None = None, workers: int | None = None) -> Simplified:
        """One level, in linear time. Give either `k` or `max_cost`.

        Parameters
        ----------
        k : int, optional
            The number of components. With k ≥ n, the level is the mixture as it is.
        max_cost : float, optional
            Stop before the first merge whose entry in `costs` is above this.

        Examples
        --------
        >>> tree = gg.Mixture(np.ones(3), gg.Gaussians([[0], [9], [1]], [[1]])).merge_tree()
        >>> tree.cut(2), tree.cut(max_cost=0.1)
        (Simplified(3 -> 2 components, dim=1), Simplified(3 -> 2 components, dim=1))
        """
        if (k is None) == (max_cost is None):
            raise TypeError("expected exactly one of k and max_cost")
        k = 0 if k is None else count(k, "k")
        children, run = self.children.ravel().view(np.uintp), (workers, False)
        return self.mixture._simplified(*_core.cut(self.mixture._packed, children, self.costs, k, max_cost, run))
