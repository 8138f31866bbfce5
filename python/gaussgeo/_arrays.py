"""From what users pass to what the extension takes."""

import operator
import sys
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type Indices = NDArray[np.intp]
# Doubles, and the name of the type that they came in.
type Rounded = tuple[Floats, str]
type Seed = (
    ArrayLike | np.random.SeedSequence | np.random.BitGenerator | np.random.Generator | np.random.RandomState | None
)

_DOUBLE = np.dtype(np.float64)
_NARROWER = {"f": "float32", "e": "float16"}


class HoldsArrays:
    """Counts the arrays among its attributes in `sys.getsizeof`, by which Dask decides when to spill to disk."""

    __slots__ = ()

    def __sizeof__(self) -> int:
        return object.__sizeof__(self) + _bytes_in(object.__getstate__(self))


def _bytes_in(value: object) -> int:
    if isinstance(value, dict):
        return sum(map(_bytes_in, value.values()))
    if isinstance(value, list | tuple):
        return sum(map(_bytes_in, value))
    return value.nbytes if isinstance(value, np.ndarray) else sys.getsizeof(value)


def _has_masked(value: object) -> bool:
    # A masked array exists only once its module is loaded, and loading that is slow.
    if "numpy.ma" not in sys.modules:
        return False
    if isinstance(value, list | tuple):
        return any(_has_masked(item) for item in value if not isinstance(item, float | int))
    return bool(np.ma.is_masked(value))


def unmasked(value: ArrayLike, name: str) -> ArrayLike:
    """The same value, unless `numpy.asarray` would drop a mask that hides part of it."""
    if _has_masked(value):
        raise ValueError(f"expected {name} without masked values; drop or fill them")
    return value


def doubles(value: ArrayLike, name: str) -> Floats:
    """The same array if it is aligned float64 in C order, and otherwise such a copy."""
    return rounded(value, name)[0]


def rounded(value: ArrayLike, name: str) -> Rounded:
    """As `doubles`, with the type whose rounding the values have."""
    if type(value) is np.ndarray and value.dtype is _DOUBLE and (flags := value.flags).c_contiguous and flags.aligned:
        return value, "float64"
    unmasked(value, name)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise ValueError(f"expected {name} to be a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biufO":
        raise TypeError(f"expected real numbers for {name}, not {array.dtype}")
    try:
        with np.errstate(over="ignore", invalid="ignore"):
            return np.require(array, _DOUBLE, ["C", "A"]), _NARROWER.get(array.dtype.char, "float64")
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"expected real numbers for {name}: {error}") from None


def indices(value: ArrayLike, name: str) -> Indices:
    """Whole numbers of any type, as an aligned array of NumPy's index type in C order."""
    if type(value) is np.ndarray and value.dtype == np.intp:
        return np.require(value, np.intp, ["C", "A"])
    numbers = doubles(value, name)
    with np.errstate(invalid="ignore"):
        whole = numbers.astype(np.intp)
    if (inexact := whole != numbers).any():
        raise ValueError(f"expected whole numbers for {name}, not {numbers[inexact][0]}")
    return whole


def square_matrices(value: ArrayLike, name: str) -> Rounded:
    array, rounding = rounded(value, name)
    if array.ndim < 2 or array.shape[-1] != array.shape[-2] or array.shape[-1] == 0:
        raise ValueError(f"expected {name} of shape (..., d, d) with d >= 1, not {array.shape}")
    return array, rounding


def common_shape(**batch_shapes: tuple[int, ...]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*batch_shapes.values())
    except ValueError:
        given = " and ".join(f"{shape} for {name}" for name, shape in batch_shapes.items())
        raise ValueError(f"expected leading axes that broadcast, not {given}") from None


def count(value: SupportsIndex, name: str, least: int = 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"expected an integer for {name}, not {value!r}") from None
    if not least <= number <= sys.maxsize:
        raise ValueError(f"expected {name} >= {least}, and within reason, not {number}")
    return number


def seed(rng: Seed) -> int:
    """A seed for the extension, drawn from whatever `numpy.random.default_rng` takes."""
    source: Any = rng
    return int(np.random.default_rng(source).integers(2**63))


def output(out: object, shape: list[int]) -> Floats:
    """The array that a driver fills: `out` if it fits, or a new one."""
    if out is None:
        try:
            return np.empty(shape)
        except ValueError as error:
            raise MemoryError(f"cannot allocate a result of shape {tuple(shape)}") from error
    if not isinstance(out, np.ndarray) or out.dtype != _DOUBLE:
        raise TypeError("expected out to be a float64 array")
    if out.shape != tuple(shape):
        raise ValueError(f"expected out of shape {tuple(shape)}, not {out.shape}")
    if not (out.flags.c_contiguous and out.flags.aligned and out.flags.writeable):
        raise ValueError("expected out to be writeable, aligned and in C order")
    return out
