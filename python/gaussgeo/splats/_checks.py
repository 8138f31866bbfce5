"""What can be wrong with a splat file, beyond what its parser sees."""

import warnings
from statistics import NormalDist
from typing import IO, Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from .._arrays import Floats
from . import _columns
from ._columns import BYTE_COLOR, COLOR, POSITION, ROTATION, SCALES, Table

# The scale of a larger logarithm is infinite in a renderer's float32.
_LARGEST_LOG_SCALE = np.log(np.finfo("f4").max)
# Fewer splats say too little about what their scales and opacities mean.
_FEWEST_TO_JUDGE = 10
# Logarithms that are never negative, with a median below this, would make nearly every splat a ball of radius 1.
_SMALL_LOG_SCALE = 0.25
# No splat is so many times larger than its scene.
_OVERSIZE = 10
# The shape of a distribution takes more splats to judge.
_FEWEST_FOR_SHAPE = 500
# Chance does not make the logarithms of so many normal values look this many times more normal than the values.
_CLEARLY_BETTER_FIT = 10
# Just over the logit of 0.7, so that a scene with opacities drawn from 0.5 to 0.7 passes.
_NEARLY_OPAQUE = 0.85


def check_nothing_is_left(stream: IO[Any], vertices: Table) -> None:
    """Whole rows or columns that are left over mean a wrong header. A ragged end is that of a file cut from another."""
    rest = stream.read()
    if not rest.strip():
        return
    described = f"more than the {len(vertices):,} rows of {len(_columns.names(vertices))} columns in its header"
    if isinstance(rest, str) or not len(rest) % vertices.itemsize or not len(rest) % max(len(vertices), 1):
        raise ValueError(f"the file holds {described}; a count or a property is wrong")
    if len(rest) > vertices.itemsize:
        warnings.warn(f"the file holds {len(rest):,} bytes {described}, which are not read", stacklevel=4)


def usable_rows(table: Table) -> NDArray[np.bool_]:
    """False for NaN in any column, a zero quaternion, and an infinite position, rotation, colour or size."""
    floats = [name for name in _columns.names(table) if table.dtype[name].kind == "f"]
    values = structured_to_unstructured(table[floats])
    usable: NDArray[np.bool_] = np.isfinite(values).all(axis=1)
    doubtful = np.flatnonzero(~usable)
    finite = [name in (*POSITION, *ROTATION, *COLOR, *BYTE_COLOR) or name.startswith("f_rest_") for name in floats]
    usable[doubtful] = ~(np.isnan(values[doubtful]) | (np.isinf(values[doubtful]) & finite)).any(axis=1)
    usable &= np.logical_or.reduce([table[name] != 0 for name in ROTATION])
    for name in {*SCALES} & {*floats}:
        usable &= table[name] < _LARGEST_LOG_SCALE
    return usable


def why_unusable(table: Table) -> str:
    if not len(table):
        return "the file has none"
    if spoiled := [name for name in _columns.names(table) if np.isnan(table[name]).all()]:
        return f"every row has NaN in {', '.join(spoiled)}"
    suspects = [name for name in _columns.names(table) if not np.isfinite(table[name]).all()]
    suspects += [name for name in SCALES if name in _columns.names(table) and table[name].max() >= _LARGEST_LOG_SCALE]
    where = f" (see {', '.join(dict.fromkeys(suspects))})" if suspects else ""
    return f"each has NaN, an infinity or a zero quaternion{where}"


def check_scales_are_logarithms(table: Table) -> None:
    names = [name for name in SCALES if name in _columns.names(table)]
    if len(table) < _FEWEST_TO_JUDGE or any(table[name].min() < 0 for name in names):
        return
    scales = _columns.gather(table, names)
    extent = np.ptp(_columns.gather(table, POSITION), axis=0).max()
    are_small = scales.max() > 0 and np.median(scales) < _SMALL_LOG_SCALE
    are_huge = extent > 0 and scales.max() > np.log(_OVERSIZE * extent)
    if are_small or are_huge or (len(table) >= _FEWEST_FOR_SHAPE and _are_log_normal(scales)):
        found = f"from {scales.min():.3g} to {scales.max():.3g} in a scene {extent:.3g} across"
        raise ValueError(f"the scales look linear, {found}; a splat file holds their logarithms")


def _are_log_normal(values: Floats) -> bool:
    """As sizes tend to be in any unit, and their logarithms do not."""
    shares = np.arange(1, 100) / 100
    quantiles = np.quantile(values, shares)
    if not 0 < quantiles[0] < quantiles[-1]:
        return False
    normal = [NormalDist().inv_cdf(share) for share in shares]
    misfit, misfit_of_logs = 1 - np.corrcoef([normal, quantiles, np.log(quantiles)])[0, 1:]
    return bool(misfit > _CLEARLY_BETTER_FIT * misfit_of_logs)


def check_opacities_are_logits(table: Table) -> None:
    """Logits from 0 to 1 are opacities from 0.5 to 0.73. A scene may well have one such value, but not that range."""
    values = table["opacity"]
    if len(table) < _FEWEST_TO_JUDGE or values.min() < 0 or not _NEARLY_OPAQUE < values.max() <= 1:
        return
    if np.quantile(values, 0.25) < np.quantile(values, 0.75):
        found = f"from {values.min():.3g} to {values.max():.3g}"
        raise ValueError(f"the opacities look linear, {found}; a splat file holds their logits")
