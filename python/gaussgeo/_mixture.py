"""Gaussian mixtures, and the results of making them smaller."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core, _mixture_interop
from ._arrays import Floats, HoldsArrays, Indices, Seed, count, doubles, indices, seed, unmasked
from ._averages import names_and_codes
from ._distances import FloatOrFloats, Metric
from ._errors import warn_unless
from ._gaussians import Gaussians, GaussiansLike, Packed, as_set, concatenate

type Method = Literal["merge", "optimize", "kmeans", "kmedoids", "kcenter"]
type Cost = Literal["kl", "l2"]


class Mixture(HoldsArrays):
    """A weighted sum of Gaussians, Σ wᵢ N(μᵢ, Σᵢ).

    ``mix[index]`` chooses components as NumPy does, and an integer gives a mixture of one. ``mix + other`` has the
    components of both. ``factor * mix`` and ``mix / divisor`` scale the weights, by a number or an array of shape (n,).

    Parameters
    ----------
    weights : array_like, shape (n,)
        Finite and not negative. They need not sum to 1. If they sum to 0, the calls that need a density refuse it.
    components : Gaussians or (means, covariances), shape (n,)
        As everywhere, their values are checked by each call that uses them.

    Examples
    --------
    >>> mix = gg.Mixture([1, 3], gg.Gaussians([[0, 0], [5, 5]], np.eye(2)))
    >>> 0.5 * mix + mix[mix.weights > 2]
    Mixture(n=3, dim=2, total_weight=5)
    """

    __slots__ = ("_components", "_weights")
    # NumPy then leaves `array * mixture` to `__rmul__`.
    __array_ufunc__ = None

    def __init__(self, weights: ArrayLike, components: GaussiansLike) -> None:
        self._weights, self._components = np.atleast_1d(doubles(weights, "weights")), as_set(components, "components")
        if self._weights.ndim != 1:
            raise ValueError(f"expected weights of shape (n,), not {self._weights.shape}")
        _core.mixture_check(self._packed)

    @classmethod
    def _of(cls, weights: Floats, components: Packed) -> Self:
        """From parts that need no check, which would take a filter as long as a small reduction does."""
        mixture = cls.__new__(cls)
        mixture._weights = weights
        mixture._components = Gaussians.__new__(Gaussians)
        mixture._components._packed = components
        mixture._components._shape = weights.shape
        return mixture

    def _copy(self) -> Self:
        """The same mixture in arrays of its own, which no caller can change."""
        means, matrices, form, rounding = self._components._packed
        return self._of(self._weights.copy(), (means.copy(), matrices.copy(), form, rounding))

    @classmethod
    def empty(cls, dim: int) -> Self:
        """A mixture without components, as a filter starts with.

        Examples
        --------
        >>> gg.Mixture.empty(4)
        Mixture(n=0, dim=4, total_weight=0)
        """
        dim = count(dim, "dim")
        return cls(np.empty(0), (np.empty((0, dim)), np.empty((0, dim, dim))))

    @classmethod
    def from_sklearn(cls, model: Any) -> Self:
        """The mixture of a fitted `GaussianMixture` or `BayesianGaussianMixture`, of any covariance type.

        Like the model's own predictions, it comes from `precisions_cholesky_`, so thin components stay valid. For a
        `GaussianMixture`, `logpdf` is therefore `score_samples`. For a `BayesianGaussianMixture` it is the density at
        the point estimates, which integrates to 1; `score_samples` averages each component's logarithm over the
        posterior instead, and is not a density.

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

    def __getitem__(self, index: Any) -> Self:
        return type(self)(self._weights[index], self._components[index])

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        """One object to NumPy, which would otherwise index mixtures of one without end."""
        holder = np.empty((), object)
        holder[()] = self
        return holder

    def __add__(self, other: Mixture) -> Self:
        if not isinstance(other, Mixture):
            return NotImplemented
        if other.dim != self.dim:
            raise ValueError(f"expected mixtures of one dimension, not of {self.dim} and {other.dim}")
        # The form of an empty one must not decide that of the other.
        parts = [part._components for part in (self, other) if len(part)] or [self._components]
        return type(self)(np.concatenate([self._weights, other._weights]), concatenate(parts))

    def __radd__(self, other: Literal[0]) -> Self:
        """`sum` starts from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: ArrayLike) -> Self:
        factors = doubles(factor, "the factor")
        if factors.shape not in [(), (1,), self._weights.shape]:
            raise ValueError(f"expected one factor, or factors of shape ({len(self)},), not {factors.shape}")
        return self._of(_core.scaled_weights(self._packed, factors), self._components._packed)

    __rmul__ = __mul__

    def __truediv__(self, divisor: ArrayLike) -> Self:
        divisors = doubles(divisor, "the divisor")
        if not divisors.all():
            raise ZeroDivisionError("a mixture cannot be divided by 0")
        if divisors.shape not in [(), (1,), self._weights.shape]:
            raise ValueError(f"expected one divisor, or divisors of shape ({len(self)},), not {divisors.shape}")
        return self * (1 / divisors)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._weights, self._components)

    def __repr__(self) -> str:
        return f"Mixture(n={len(self)}, dim={self.dim}, total_weight={self._weights.sum():.6g})"

    def marginal(self, coordinates: ArrayLike, *, workers: int | None = None) -> Self:
        """The mixture of some of the coordinates, which are given as to `Gaussians.marginal`.

        Examples
        --------
        >>> gg.Mixture([1, 3], gg.Gaussians(np.zeros((2, 4)), np.eye(4))).marginal([0, 2])
        Mixture(n=2, dim=2, total_weight=4)
        """
        return type(self)(self._weights, self._components.marginal(coordinates, workers=workers))

    def logpdf(self, x: ArrayLike, *, workers: int | None = None, progress: bool = False) -> FloatOrFloats:
        """log Σ (wᵢ/w) N(x; μᵢ, Σᵢ), where w is the total weight. It stays accurate far into the tails.

        Parameters
        ----------
        x : array_like, shape (..., d)
            In one dimension the last axis may be left out, unless the one before it has length 1.

        Returns
        -------
        float for one point, else ndarray of shape (...)

        Examples
        --------
        >>> gg.Mixture([2], gg.Gaussians([[0]], [[1]])).logpdf([[0], [100]]).round(2)
        array([-9.20000e-01, -5.00092e+03])
        """
        return _core.mixture_logpdf(self._packed, self._points(x), (workers, progress))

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
        if self.dim == 1 and x.shape[-1:] != (1,):
            x = x[..., None]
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

    def merge(self, labels: ArrayLike, *, workers: int | None = None) -> Simplified:
        """Merges the components that share a label into one with their weight, mean and covariance.

        Parameters
        ----------
        labels : array_like of int or str, shape (n,)
            The results are in their sorted order, without gaps. Among integers, −1 drops a component, which then need
            not be valid.

        Examples
        --------
        >>> r = gg.Mixture([1, 1, 2, 1], gg.Gaussians([[0], [2], [9], [50]], [[1]])).merge([70, 70, 5, -1])
        >>> r.labels, r.mixture.components.variances.ravel().round(6)
        (array([ 1,  1,  0, -1]), array([1., 2.]))
        """
        given = np.asarray(unmasked(labels, "labels"))
        if given.shape != self._weights.shape:
            raise ValueError(f"expected labels of shape ({len(self)},), not {given.shape}")
        kind = given.dtype.kind
        are_tags = kind in "STU" or (kind == "O" and not all(isinstance(label, Real) for label in given))
        labels = names_and_codes(given, given.shape)[1] if are_tags else indices(given, "labels")
        if labels.min(initial=0) < -1:
            raise ValueError(f"expected labels of at least -1, not {labels.min()}")
        return self._simplified(*_core.merge(self._packed, labels.view(np.uintp), (workers, False)))

    def reduce(
        self,
        prune: float = 1e-5,
        gate: float = 4.0,
        max_components: int | None = None,
        *,
        workers: int | None = None,
        progress: bool = False,
    ) -> Simplified:
        """The reduction that trackers use (Vo and Ma, 2006): prune, merge within a gate, and cap.

        The results come heaviest first, and ties go to the lowest index. What is pruned or beyond the cap has the label
        −1, and its weight is lost.

        Parameters
        ----------
        prune : float
            Components of at most this weight are dropped. They need not be valid.
        gate : float
            The heaviest component left, j, takes in every remaining i with (μᵢ − μⱼ)ᵀΣᵢ⁻¹(μᵢ − μⱼ) ≤ gate, until
            none is left. Each such j is in the result's `leaders`.
        max_components : int, optional
            The most results that are kept.

        Examples
        --------
        >>> r = gg.Mixture([0.25, 0.5, 1, 1e-9], gg.Gaussians([[0], [1], [9], [20]], [[1]])).reduce()
        >>> r.mixture.weights, r.labels, r.leaders
        (array([1.  , 0.75]), array([ 1,  1,  0, -1]), array([2, 1]))
        """
        cap = None if max_components is None else count(max_components, "max_components")
        return self._simplified(*_core.reduce(self._packed, prune, gate, cap, (workers, progress)))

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
    ) -> Simplified:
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
            For "merge", the cost: "kl" (the default) or "l2". For "optimize", "l2", while "kl" is the refined merge.
            For "kmeans", "kl" by default. For the others, any symmetric metric, "fisher_rao" by default. Under
            "wasserstein" the components may be singular.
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
    ) -> MergeTree:
        """Every level of greedy merging, which replaces the cheapest pair by one Gaussian w·N until one is left.

        `features`, `importance` and `blur` decide which components merge, and not what a merge is: every level keeps
        the mixture's total weight, mean and covariance.

        Parameters
        ----------
        cost : str
            With the weights as shares of their total:

            - "kl": Runnalls' ½(w log det Σ − w₀ log det Σ₀ − w₁ log det Σ₁), which ignores scale
            - "l2": the integrated squared error ∫(w₀N₀ + w₁N₁ − wN)². If √det Σ exceeds max(100, 5ᵈ) times
              what is usual for the components in the merge, the error is multiplied by that excess.
        features : array_like, shape (n, ...), optional
            Data such as colours, which the cost sees as more coordinates of each mean, with a variance that is always
            1. Divide them by the difference that should count as much as one standard deviation. The "l2" cost levels
            off beyond a few of those, so only "kl" keeps unlike features apart at any weight.
        importance : array_like, shape (n,), optional
            What the cost takes in place of the weights.
        blur : float
            The cost sees each covariance as Σ + blur²·I, and so ignores detail finer than this length. Σ itself must
            still be positive definite.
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
        own = self._copy()
        exact = None if exact is None else bool(exact)
        seen = (features, importance, blur)
        return MergeTree(own, *_core.merge_tree(own._packed, cost, exact, seen, (workers, progress)))

    def _simplified(
        self, weights: Floats, components: Packed, labels: Indices, refined: bool, *, copy: bool = True
    ) -> Simplified:
        """The result must not go stale if the caller changes the arrays, so it keeps a copy of this mixture."""
        original = self._copy() if copy else self
        mixture = Mixture._of(weights, components)
        result = Simplified.__new__(Simplified)
        vars(result).update(
            mixture=mixture, labels=labels, refined=refined, _original_weights=original._weights, _original=original
        )
        return result


@dataclass(frozen=True, eq=False, repr=False)
class Simplified(HoldsArrays):
    """A smaller mixture, and how the original components went into it.

    Attributes
    ----------
    mixture : Mixture
    labels : ndarray of int, shape (n,)
        The new component that each original one was merged into, or −1 if it was dropped.
    refined : bool
        Whether the components were moved afterwards. Each original one then has the label of the new one that it
        diverges least from, and a new one is no longer just the merge of its group.
    """

    mixture: Mixture
    labels: Indices
    refined: bool
    _original_weights: Floats
    # Pickles of version 0.1 lack it.
    _original: Mixture | None = None

    def __post_init__(self) -> None:
        labels, weights = indices(self.labels, "labels"), doubles(self._original_weights, "weights")
        if labels.ndim != 1 or weights.shape != labels.shape:
            raise ValueError(f"expected labels and weights of shape (n,), not {labels.shape} and {weights.shape}")
        vars(self).update(labels=labels, _original_weights=weights)

    def __repr__(self) -> str:
        return f"Simplified({len(self.labels)} -> {len(self.mixture)} components, dim={self.mixture.dim})"

    @property
    def leaders(self) -> Indices:
        """The heaviest original component of each new one, of shape (k,). ``tags[leaders]`` carries tags along."""
        return _core.leaders_by_label(self._checked_labels(), self._original_weights)

    def _checked_labels(self) -> NDArray[np.uintp]:
        k = len(self.mixture)
        if self.labels.min(initial=-1) < -1 or self.labels.max(initial=-1) != k - 1:
            given = f"from {self.labels.min(initial=k)} to {self.labels.max(initial=-1)}"
            raise ValueError(f"expected labels from 0 to {k - 1}, not {given}; only -1 marks a dropped component")
        return self.labels.view(np.uintp)

    def error(
        self,
        metric: Cost = "kl",
        *,
        samples: int = 10_000,
        rng: Seed = None,
        workers: int | None = None,
        progress: bool = False,
    ) -> float:
        """How far the result is from the original mixture, with both scaled to a total weight of 1.

        Parameters
        ----------
        metric : str
            - "kl": KL(original ‖ result) in nats, as `mixture_kl` estimates it from `samples` points drawn by `rng`
            - "l2": the integrated squared error, as in `mixture_ise`

        Examples
        --------
        >>> r = gg.Mixture([1, 1], gg.Gaussians([[-2], [2]], [[1]])).merge([0, 0])
        >>> round(r.error(samples=1_000_000, rng=0), 2), round(r.error("l2"), 3)
        (0.17, 0.036)
        """
        if self._original is None:
            raise ValueError("this result does not hold its original mixture; pass both to mixture_kl or mixture_ise")
        if not self.mixture.weights.any():
            raise ValueError("expected a result with a positive total weight, but no such component is left")
        pair = self._original._packed, self.mixture._packed
        if metric == "kl":
            return _core.mixture_kl(*pair, count(samples, "samples", 2), seed(rng), (workers, progress))[0]
        if metric == "l2":
            return _core.mixture_ise(*pair, (workers, progress))
        raise ValueError(f"unknown metric {metric!r}; expected one of kl, l2")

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
        means = _core.average_by_label(attributes, self._checked_labels(), self._original_weights)
        return means.reshape(len(self.mixture), *attributes.shape[1:])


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
        level = _core.cut(self.mixture._packed, children, self.costs, k, max_cost, run)
        return self.mixture._simplified(*level, copy=False)
