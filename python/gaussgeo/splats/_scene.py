"""A scene, as the table that its file holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .._arrays import Floats, HoldsArrays, doubles
from .._gaussians import Gaussians
from . import _columns
from ._columns import COLOR, POSITION, ROTATION, SCALES, STANDARD, Table


@dataclass(frozen=True, eq=False, repr=False)
class Scene(HoldsArrays):
    """Gaussian splats with all the columns of their file. `read` and `from_arrays` make one.

    Attributes
    ----------
    table : structured ndarray, shape (n,)
        The columns of a standard PLY file: `x`, `y`, `z`, the logit `opacity`, the logarithms `scale_0` to `scale_2`,
        the quaternion `rot_0` to `rot_3` as w, x, y, z, and any others. PLY has no float16 or 64-bit integers, so such
        columns become 32-bit, if no value changes.
    comments, obj_info : tuple of str
        Those lines of the header. A single string is one line.
    dropped : int
        How many rows of the file `read` left out.
    source : Path or None
        The file that it came from, which `write` will not replace.
    """

    table: Table
    comments: tuple[str, ...] = ()
    obj_info: tuple[str, ...] = ()
    dropped: int = 0
    source: Path | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.table, np.ndarray) or self.table.ndim != 1 or not self.table.dtype.names:
            raise TypeError("expected a structured array of shape (n,); for separate arrays, use Scene.from_arrays")
        names, types = _columns.names(self.table), self.table.dtype
        _columns.require_splats(names)
        for name in names:
            if types[name].kind not in "fiu":
                raise ValueError(f"expected one number in each row of the column {name}, not a list or other object")
            if name in STANDARD and types[name].kind != "f":
                raise ValueError(f"expected floating-point numbers in the column {name}, not {types[name]}")
            if not name.isascii() or name.split() != [name]:
                raise ValueError(f"expected a column name in ASCII without spaces, not {name!r}")
        stored = [(name, _stored_type(self.table[name], name)) for name in names]
        if any(kind != types[name] for name, kind in stored):
            vars(self).update(table=self.table.astype(stored))
        vars(self).update(comments=_lines(self.comments, "comments"), obj_info=_lines(self.obj_info, "obj_info"))

    @classmethod
    def from_arrays(
        cls, means: ArrayLike, scales: ArrayLike, quaternions: ArrayLike, opacities: ArrayLike, colors: ArrayLike
    ) -> Self:
        """A scene with the standard float32 columns. The other arguments broadcast to the number of means.

        Parameters
        ----------
        means : array_like, shape (n, 3)
        scales : array_like, shape (n, 3)
            Standard deviations, not their logarithms.
        quaternions : array_like, shape (n, 4)
            As w, x, y, z.
        opacities : array_like, shape (n,)
            From 0 to 1.
        colors : array_like, shape (n, 3)
            From 0 for black to 1 for white.
        """
        means = doubles(means, "means")
        if means.shape[1:] != (3,):
            raise ValueError(f"expected means of shape (n, 3), not {means.shape}")
        n = len(means)
        scales, opacities = _broadcast(scales, "scales", (n, 3)), _broadcast(opacities, "opacities", (n,))
        if (scales < 0).any():
            raise ValueError("expected scales that are not negative; take exp() of log scales")
        if ((opacities < 0) | (opacities > 1)).any():
            raise ValueError("expected opacities from 0 to 1; take the sigmoid of logits")
        table = np.empty(n, [(name, "f4") for name in STANDARD])
        _columns.scatter(table, POSITION, means)
        _columns.scatter(table, COLOR, _columns.harmonics(_broadcast(colors, "colors", (n, 3))))
        _columns.scatter(table, SCALES, _columns.log_scales(scales))
        _columns.scatter(table, ROTATION, _broadcast(quaternions, "quaternions", (n, 4)))
        table["opacity"] = _columns.logits(opacities)
        return cls(table)

    @property
    def gaussians(self) -> Gaussians:
        """The splats' shapes, of shape (n,). Flat ones are singular."""
        means, quaternions = (_columns.gather(self.table, names) for names in (POSITION, ROTATION))
        return Gaussians.from_scale_rotation(means, _columns.scales(self.table), quaternions)

    @property
    def opacities(self) -> Floats:
        """From 0 to 1, of shape (n,)."""
        return _columns.opacities(self.table)

    @property
    def colors(self) -> Floats:
        """The part of each colour that does not depend on the view, of shape (n, 3). Grey if the file has none."""
        return _columns.colors(self.table)

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return f"Scene(n={len(self)}, columns={len(_columns.names(self.table))})"


def _stored_type(column: NDArray[Any], name: str) -> np.dtype[Any]:
    """A type of PLY that holds the column exactly."""
    is_float = column.dtype.kind == "f"
    if column.itemsize in ((4, 8) if is_float else (1, 2, 4)):
        return column.dtype
    for kind in ("f4", "f8") if is_float else ("i4", "u4"):
        with np.errstate(over="ignore"):
            if np.array_equal(column.astype(kind), column, equal_nan=True):
                return np.dtype(kind)
    raise ValueError(f"the column {name} has {column.dtype} values that no type of PLY holds; convert it to float64")


def _lines(value: str | Iterable[str], name: str) -> tuple[str, ...]:
    lines = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else (value,)
    for line in lines:
        if not isinstance(line, str) or "\n" in line or "\r" in line:
            raise ValueError(f"expected {name} that are strings of one line each, not {line!r}")
    return lines


def _broadcast(value: ArrayLike, name: str, shape: tuple[int, ...]) -> Floats:
    array = doubles(value, name)
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(f"expected {name} that broadcast to {shape}, not {array.shape}") from None
