"""The columns of a splat file, and how they encode a splat."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from .._arrays import Floats

# A structured array with a row for each splat.
type Table = NDArray[Any]

POSITION = ("x", "y", "z")
COLOR = ("f_dc_0", "f_dc_1", "f_dc_2")
BYTE_COLOR = ("red", "green", "blue")
SCALES = ("scale_0", "scale_1", "scale_2")
ROTATION = ("rot_0", "rot_1", "rot_2", "rot_3")
# A flat splat may lack its third scale.
_REQUIRED = (*POSITION, "opacity", *SCALES[:2], *ROTATION)
STANDARD = (*POSITION, *COLOR, "opacity", *SCALES, *ROTATION)

# The spherical harmonic of degree 0, 1/(2√π).
_HARMONIC = 0.28209479177387814
# An opacity is kept this far from 0 and 1, where its logit is infinite. No picture shows the difference.
_OPACITY_MARGIN = 1e-6


def names(table: Table) -> tuple[str, ...]:
    return table.dtype.names or ()


def require_splats(present: Sequence[str]) -> None:
    if missing := [name for name in _REQUIRED if name not in present]:
        is_cloud = {*POSITION} <= {*present} and not {*SCALES, *ROTATION} & {*present}
        cause = "this is a point cloud or a mesh, not splats" if is_cloud else "these are not standard splats"
        raise ValueError(f"{cause}: the columns {', '.join(missing)} are missing")


def gather(table: Table, wanted: Sequence[str]) -> Floats:
    """A new array with these columns."""
    with np.errstate(invalid="ignore"):
        return np.array(structured_to_unstructured(table[list(wanted)]), float, order="C")


def scales(table: Table) -> Floats:
    present = [name for name in SCALES if name in names(table)]
    result = np.zeros((len(table), 3))
    with np.errstate(over="ignore"):
        np.exp(gather(table, present), out=result[:, : len(present)])
    return result


def opacities(table: Table) -> Floats:
    with np.errstate(over="ignore"):
        odds_against: Floats = np.exp(-gather(table, ["opacity"])[:, 0])
    return 1 / (1 + odds_against)


def colors(table: Table) -> Floats:
    if set(COLOR) <= set(names(table)):
        return gather(table, COLOR) * _HARMONIC + 0.5
    if set(BYTE_COLOR) <= set(names(table)):
        return gather(table, BYTE_COLOR) / (255 if table.dtype["red"].kind in "iu" else 1)
    return np.full((len(table), 3), 0.5)


def log_scales(scales: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return np.log(scales)


def logits(opacities: Floats) -> Floats:
    opacities = np.clip(opacities, _OPACITY_MARGIN, 1 - _OPACITY_MARGIN)
    return np.log(opacities / (1 - opacities))


def harmonics(colors: Floats) -> Floats:
    return (colors - 0.5) / _HARMONIC


def scatter(table: Table, wanted: Sequence[str], values: Floats, rows: Any = ...) -> None:
    """Writes those of the columns that the table has. Integer ones are rounded."""
    for name, column in zip(wanted, values.T, strict=True):
        if name in names(table):
            table[name][rows] = column if table.dtype[name].kind == "f" else np.rint(column)
