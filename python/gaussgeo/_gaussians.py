"""Batches of Gaussians."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _core
from ._arrays import Floats, HoldsArrays, common_shape, doubles, rounded, square_matrices
from ._samples import Samples, groups_of

# Means, matrices, the form of the matrices, and the type that they came in.
type Packed = tuple[Floats, Floats, str, str]
type GaussiansLike = Gaussians | tuple[ArrayLike, ArrayLike]
type PackedOrder = Literal["upper", "lower", "diagonal_first"]

_MATRIX_NAMES = {"covariance": "covariances", "precision": "precisions", "cholesky": "factors", "root": "factors"}


def _matrix_axes(form: str) -> int:
    return 1 if form == "diagonal" else 2


def _spread(array: Floats, shape: tuple[int, ...]) -> Floats:
    return array if array.shape == shape else np.broadcast_to(array, shape)


class Gaussians(HoldsArrays):
    """A batch of multivariate normals N(μ, Σ).

    Aligned float64 arrays in C order are borrowed, not copied. Only shapes are checked here: the values are checked
    by each call that uses them, so a batch may hold Gaussians that are yet to be repaired or dropped. A batch
    remembers if its matrices came as float32 or float16, and they are judged by that precision.

    Parameters
    ----------
    means : array_like, shape (..., d), or a number
        A number is every coordinate of every mean, so ``Gaussians(0, covariances)`` holds plain matrices.
    covariances : array_like, shape (..., d, d)
        The leading axes broadcast against those of `means`, so one (d, d) matrix is a tied covariance.

    Examples
    --------
    >>> g = gg.Gaussians([[0, 0], [1, 1], [2, 0]], np.eye(2))
    >>> g
    Gaussians(shape=(3,), dim=2)
    >>> g[1].means
    array([1., 1.])
    """

    __slots__ = ("_packed", "_shape")
    _packed: Packed
    _shape: tuple[int, ...]

    def __init__(self, means: ArrayLike, covariances: ArrayLike) -> None:
        self._hold(means, covariances, "covariance")

    def _hold(self, means: ArrayLike, matrices: ArrayLike, form: str, rounding: str | None = None) -> None:
        means = doubles(means, "means")
        if form == "diagonal":
            name, item = "variances", "d"
            matrices, given_rounding = rounded(matrices, name)
        else:
            name, item = _MATRIX_NAMES[form], "d, d"
            matrices, given_rounding = square_matrices(matrices, name)
        if means.ndim == 0:
            means = np.full(matrices.shape[-1:], means)
        if means.shape[-1:] != matrices.shape[-1:] or means.shape[-1:] in [(), (0,)]:
            given = f"{means.shape} and {matrices.shape}"
            raise ValueError(f"expected means (..., d) and {name} (..., {item}) with d >= 1, not {given}")
        shape, other = means.shape[:-1], matrices.shape[: -_matrix_axes(form)]
        self._shape = shape if shape == other else common_shape(**{"means": shape, name: other})
        self._packed = (means, matrices, form, rounding or given_rounding)

    @classmethod
    def _of(cls, means: ArrayLike, matrices: ArrayLike, form: str, rounding: str | None = None) -> Self:
        gaussians = cls.__new__(cls)
        gaussians._hold(means, matrices, form, rounding)
        return gaussians

    def _copy(self) -> Self:
        """The same batch in arrays of its own, which no caller can change."""
        means, matrices, form, rounding = self._packed
        return self._of(means.copy(), matrices.copy(), form, rounding)

    @classmethod
    def from_diagonal(cls, means: ArrayLike, variances: ArrayLike) -> Self:
        """Gaussians with Σ = diag(variances), from two arrays of shape (..., d).

        The variances are kept as they are, and a distance between two such Gaussians costs O(d).

        Examples
        --------
        >>> gg.Gaussians.from_diagonal([0, 0], [4, 9]).covariances
        array([[4., 0.],
               [0., 9.]])
        """
        return cls._of(means, variances, "diagonal")

    @classmethod
    def from_precision(cls, means: ArrayLike, precisions: ArrayLike) -> Self:
        """Gaussians with Σ⁻¹ = precisions, of shape (..., d, d).

        Examples
        --------
        >>> gg.Gaussians.from_precision([0], [[4]]).covariances
        array([[0.25]])
        """
        return cls._of(means, precisions, "precision")

    @classmethod
    def from_cholesky(cls, means: ArrayLike, factors: ArrayLike) -> Self:
        """Gaussians with Σ = LLᵀ, from lower triangular factors of shape (..., d, d).

        The factors are kept and never squared, so axis ratios up to 1e13 are valid.

        Examples
        --------
        >>> gg.Gaussians.from_cholesky([0, 0], [[1, 0], [1, 1e-8]]).is_valid()
        array(True)
        """
        return cls._of(means, factors, "cholesky")

    @classmethod
    def from_packed(cls, means: ArrayLike, values: ArrayLike, order: PackedOrder) -> Self:
        """Gaussians from the entries of their covariances, of shape (..., d(d + 1)/2), as files of tensors hold them.

        Parameters
        ----------
        order : str
            There is no default, as a wrong guess would be a silent misread.

            - "upper": xx xy xz yy yz zz, as in FSL
            - "lower": xx xy yy xz yz zz, as in DIPY and ANTs
            - "diagonal_first": xx yy zz xy xz yz, as in MRtrix

        Examples
        --------
        >>> gg.Gaussians.from_packed(0, [4, 9, 1], "diagonal_first").covariances
        array([[4., 1.],
               [1., 9.]])
        """
        values, rounding = rounded(values, "values")
        d = math.isqrt(2 * values.shape[-1]) if values.ndim else 0
        if d == 0 or values.shape[-1] != d * (d + 1) // 2:
            raise ValueError(f"expected values of shape (..., d(d + 1)/2), such as (..., 6), not {values.shape}")
        return cls._of(means, _core.from_packed(d, values, order), "covariance", rounding)

    @classmethod
    def from_scale_rotation(
        cls, means: ArrayLike, scales: ArrayLike, quaternions: ArrayLike, *, scalar_first: bool = True
    ) -> Self:
        """Splats, with Σ = R diag(scales²) Rᵀ. The root R diag(scales) is kept and never squared.

        Parameters
        ----------
        means : array_like, shape (..., 3)
        scales : array_like, shape (..., 3)
            Standard deviations. Splat files hold their logarithms.
        quaternions : array_like, shape (..., 4)
            Of any length. One of zero, which is no rotation, gives an invalid Gaussian.
        scalar_first : bool
            Whether the order is w, x, y, z, as in splat files, or x, y, z, w, as in SciPy.

        Examples
        --------
        >>> np.diag(gg.Gaussians.from_scale_rotation([0, 0, 0], [1, 2, 3], [1, 0, 0, 0]).covariances)
        array([1., 4., 9.])
        """
        scales, quaternions = doubles(scales, "scales"), doubles(quaternions, "quaternions")
        if scales.shape[-1:] != (3,) or quaternions.shape[-1:] != (4,):
            given = f"{scales.shape} and {quaternions.shape}"
            raise ValueError(f"expected scales of shape (..., 3) and quaternions of shape (..., 4), not {given}")
        shape = common_shape(scales=scales.shape[:-1], quaternions=quaternions.shape[:-1])
        scales, quaternions = (doubles(_spread(x, shape + x.shape[-1:]), "scales") for x in (scales, quaternions))
        return cls._of(means, _core.from_scale_rotation(scales, quaternions, bool(scalar_first)), "root")

    @classmethod
    def from_samples(
        cls,
        samples: Samples,
        ddof: float = 0,
        weights: Samples | None = None,
        *,
        shrinkage: float | Literal["oas"] = 0.0,
        workers: int | None = None,
    ) -> Self:
        """The Gaussian of each group of samples: by default that of maximum likelihood, which divides by n.

        Parameters
        ----------
        samples : array_like of shape (..., n, d), or a list of arrays of shape (nᵢ, d)
        ddof : float
            Covariances divide by n − ddof. With 1 they are unbiased, as those of `numpy.cov` are.
        weights : array_like that broadcasts to (..., n), or a list of arrays of shape (nᵢ,), optional
            As `aweights` in `numpy.cov`: their scale does not matter, and the divisor is Σw − ddof·Σw²/Σw. A sample
            of weight 0 is not read, so it may be padding or NaN.
        shrinkage : float or "oas"
            The covariance S becomes (1 − s)S + s·tr(S)/d·I. "oas" chooses s for each group, as scikit-learn's `OAS`.

        Examples
        --------
        >>> gg.Gaussians.from_samples([[[0], [2]], [[1], [1], [4]]]).covariances.ravel()
        array([1., 2.])
        >>> gg.Gaussians.from_samples([[0], [2], [99]], ddof=1, weights=[1, 1, 0]).covariances
        array([[2.]])
        """
        if isinstance(shrinkage, str) and shrinkage != "oas":
            raise ValueError(f'expected a shrinkage from 0 to 1, or "oas", not {shrinkage!r}')
        amount = None if shrinkage == "oas" else shrinkage
        return cls._of(*_core.from_samples(groups_of(samples, weights), ddof, amount, (workers, False)))

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the batch; () for a single Gaussian."""
        return self._shape

    @property
    def dim(self) -> int:
        """The dimension d of each Gaussian."""
        return int(self._packed[0].shape[-1])

    @property
    def means(self) -> Floats:
        """The means, of shape ``shape + (d,)``."""
        return _spread(self._packed[0], (*self._shape, self.dim))

    @property
    def covariances(self) -> Floats:
        """The covariances, of shape ``shape + (d, d)``. From any other form they are computed on each use."""
        _, matrices, form, rounding = self._packed
        if form != "covariance":
            matrices = _core.to_form((np.zeros(self.dim), matrices, form, rounding), "covariance")[1]
        return _spread(matrices, (*self._shape, self.dim, self.dim))

    @property
    def variances(self) -> Floats:
        """The diagonals of the covariances, of shape ``shape + (d,)``.

        Examples
        --------
        >>> gg.Gaussians.from_cholesky([0, 0], [[1, 0], [3, 4]]).variances
        array([ 1., 25.])
        """
        _, matrices, form, rounding = self._packed
        if form != "diagonal":
            matrices = _core.variances((np.zeros(self.dim), matrices, form, rounding))
        return _spread(matrices, (*self._shape, self.dim))

    def _rearranged(self, arrange: Any) -> Self:
        """Applies `arrange(array, item_axes)` to both arrays, and keeps a shared item shared."""
        _, matrices, form, rounding = self._packed
        axes = _matrix_axes(form)
        if matrices.ndim > axes:
            matrices = arrange(_spread(matrices, self._shape + matrices.shape[-axes:]), axes)
        return self._of(arrange(self.means, 1), matrices, form, rounding)

    def __getitem__(self, index: Any) -> Self:
        """Indexes the batch axes, as NumPy does."""
        key = index if isinstance(index, tuple) else (index,)
        return self._rearranged(lambda array, item_axes: array[key + (slice(None),) * item_axes])

    def reshape(self, *shape: int | tuple[int, ...]) -> Self:
        """The same Gaussians in another batch shape.

        Examples
        --------
        >>> gg.Gaussians(np.zeros((4, 5, 3)), np.eye(3)).reshape(-1)
        Gaussians(shape=(20,), dim=3)
        """
        extents: Any = shape
        new = np.broadcast_to(False, self._shape).reshape(*extents).shape
        return self._rearranged(lambda array, item_axes: array.reshape(new + array.shape[-item_axes:]))

    def __len__(self) -> int:
        if not self._shape:
            raise TypeError("a single Gaussian has no length")
        return self._shape[0]

    def __iter__(self) -> Iterator[Self]:
        return (self[i] for i in range(len(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return self._of, self._packed

    def __repr__(self) -> str:
        if self._shape or self.dim > 4:
            return f"Gaussians(shape={self._shape}, dim={self.dim})"
        return f"Gaussians(mean={np.array2string(self.means, precision=4, separator=', ')}, dim={self.dim})"

    def is_valid(self, *, workers: int | None = None) -> NDArray[np.bool_]:
        """Which Gaussians are finite, symmetric and positive definite, as a boolean array of the batch's shape.

        A covariance is singular when some Σᵢᵢ(Σ⁻¹)ᵢᵢ exceeds 1e13. One that came as float32 is singular when its
        correlation matrix has an eigenvalue below 1.2e-6, and as float16, below 1e-3. These tests ignore units.

        Examples
        --------
        >>> gg.Gaussians.from_diagonal([0, 0], [[1, 1e-30], [1, 0]]).is_valid()
        array([ True, False])
        """
        return _core.is_valid(self._packed, (workers, False))

    def regularized(self, amount: float | None = None, *, workers: int | None = None) -> Self:
        """A valid copy. A change of units changes it only by those units. NaN and asymmetry are errors.

        By default, Gaussians that need no repair stay as they are. In the others, each direction whose variance is
        negative, zero, or only the rounding of the matrix or of the mean gets a width that is ordinary for the batch.

        Parameters
        ----------
        amount : float, optional
            Every covariance becomes Σ + amount·diag(Σ) instead. A variance of zero borrows the median variance of its
            coordinate in the batch.

        Examples
        --------
        >>> gg.Gaussians.from_diagonal([0, 0], [[4, 1], [4, 1], [9, 0]]).regularized().covariances[2].round(6)
        array([[9., 0.],
               [0., 1.]])
        """
        return self._of(*_core.regularized(self._packed, amount, (workers, False)))

    def transformed(self, matrix: ArrayLike, shift: ArrayLike = 0, *, workers: int | None = None) -> Self:
        """The Gaussians of Ax + b. They may be singular. Factors stay factors, and under one A a tied batch stays tied.

        Parameters
        ----------
        matrix : array_like, shape (..., k, d)
        shift : array_like, shape (..., k), or a number
            The leading axes of both broadcast against the batch.

        Examples
        --------
        >>> total = gg.Gaussians.from_diagonal([1, 2], [3, 4]).transformed([[1, 1]], 10)
        >>> total.means, total.covariances
        (array([13.]), array([[7.]]))
        """
        matrix, shift = doubles(matrix, "matrix"), doubles(shift, "shift")
        if matrix.ndim < 2 or matrix.shape[-1] != self.dim:
            raise ValueError(f"expected a matrix of shape (..., k, {self.dim}), not {matrix.shape}")
        if shift.ndim == 0:
            shift = np.full(matrix.shape[-2], shift)
        if shift.shape[-1] != matrix.shape[-2]:
            raise ValueError(f"expected a shift of shape (..., {matrix.shape[-2]}), not {shift.shape}")
        return self._of(*_core.transformed(self._packed, matrix, shift, (workers, False)))

    def marginal(self, coordinates: ArrayLike, *, workers: int | None = None) -> Self:
        """The Gaussians of some coordinates, in the order given: indices, a slice or a mask, as NumPy takes them.

        Examples
        --------
        >>> gg.Gaussians.from_diagonal([1, 2, 3], [4, 5, 6]).marginal([-1, 0]).variances
        array([6., 4.])
        """
        index: Any = list(coordinates) if isinstance(coordinates, tuple) else coordinates
        try:
            chosen = np.arange(self.dim)[index]
        except IndexError as error:
            raise ValueError(f"expected coordinates of Gaussians of dimension {self.dim}: {error}") from None
        return self._of(*_core.marginal(self._packed, chosen.ravel().tolist(), (workers, False)))

    def whitened(self, reference: GaussiansLike, *, workers: int | None = None) -> Self:
        """The images under x → Σ^(−½)(x − μ), which takes the `reference` N(μ, Σ) to N(0, I), broadcasting.

        The root is the symmetric one. Every distance but "wasserstein" stays as it is.

        Examples
        --------
        >>> gg.Gaussians([5], [[36]]).whitened(gg.Gaussians([1], [[4]])).covariances
        array([[9.]])
        """
        return self._of(*_core.whitened(self._packed, as_gaussians(reference, "reference")._packed, (workers, False)))

    def to_packed(self, order: PackedOrder) -> Floats:
        """The entries of the covariances, of shape ``shape + (d(d + 1)/2,)``. See `from_packed`.

        Examples
        --------
        >>> gg.Gaussians(0, [[4, 1], [1, 9]]).to_packed("upper")
        array([4., 1., 9.])
        """
        return _core.to_packed(self._packed, order)

    def to_scale_rotation(self, *, scalar_first: bool = True) -> tuple[Floats, Floats]:
        """The scales (..., 3), longest first, and the unit quaternions (..., 4) of three-dimensional Gaussians.

        Examples
        --------
        >>> gg.Gaussians.from_diagonal([0, 0, 0], [9, 4, 1]).to_scale_rotation()
        (array([3., 2., 1.]), array([1., 0., 0., 0.]))
        """
        return _core.to_scale_rotation(self._packed, bool(scalar_first))


def as_gaussians(value: GaussiansLike, name: str) -> Gaussians:
    if isinstance(value, Gaussians):
        return value
    if isinstance(value, tuple) and len(value) == 2:
        return Gaussians(*value)
    raise TypeError(f"expected Gaussians or a (means, covariances) tuple for {name}, not {type(value).__name__}")


def as_set(value: GaussiansLike, name: str) -> Gaussians:
    """A batch with one axis. A single Gaussian is a set of one."""
    gaussians = as_gaussians(value, name)
    if len(gaussians.shape) > 1:
        raise ValueError(f"expected {name} with one batch axis, not of shape {gaussians.shape}; use .reshape(-1)")
    return gaussians if gaussians.shape else gaussians[None]


def concatenate(batches: Iterable[GaussiansLike]) -> Gaussians:
    """Joins batches along their first axis. A single Gaussian counts as a batch of one.

    Examples
    --------
    >>> g = gg.Gaussians(np.zeros((3, 2)), np.eye(2))
    >>> gg.concatenate([g, g[0]])
    Gaussians(shape=(4,), dim=2)
    """
    parts = [as_gaussians(batch, "batches") for batch in batches]
    shapes = [part.shape or (1,) for part in parts]
    if len({shape[1:] for shape in shapes}) != 1:
        raise ValueError(f"expected at least one batch, with shapes that differ only in the first axis, not {shapes}")
    shape = [sum(shape[0] for shape in shapes), *shapes[0][1:]]
    return Gaussians._of(*_core.concatenate([part._packed for part in parts], shape))


def embed(g: GaussiansLike, a: float = 1.0) -> Floats:
    """Calvo and Oller's embedding [[Σ + aμμᵀ, aμ], [aμᵀ, a]], as SPD matrices of shape (..., d + 1, d + 1).

    Far from the origin μμᵀ swamps Σ, so pass the Gaussians themselves to `distance`, which never forms this matrix.

    Examples
    --------
    >>> gg.embed(gg.Gaussians([2], [[1]]))
    array([[5., 2.],
           [2., 1.]])
    """
    return _core.embed(as_gaussians(g, "g")._packed, a)


def unembed(matrices: ArrayLike) -> Gaussians:
    """The Gaussians μ = P[:d, d]/c, Σ = P[:d, :d] − cμμᵀ of SPD matrices P (..., d + 1, d + 1), with c = P[d, d].

    Examples
    --------
    >>> gg.unembed([[5, 2], [2, 1]]).covariances
    array([[1.]])
    """
    return Gaussians._of(*_core.unembed(square_matrices(matrices, "matrices")))
