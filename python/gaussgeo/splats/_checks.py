"""What can be wrong with a splat file, beyond what its parser sees."""

import re
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from . import _columns
from ._columns import BYTE_COLOR, COLOR, POSITION, ROTATION, SCALES, Table
from ._compressed import is_compressed

# A header with every harmonic takes 2 kB. This leaves room for long comments.
_LONGEST_HEADER = 1 << 20
_OTHER_FORMATS = {
    b"\x1f\x8b": "an SPZ or gzip file",
    b"NGSP": "an SPZ file",
    b"PK\x03\x04": "a SOG or zip file",
    b"glTF": "a glTF file",
    b"version https://git-lfs": "a Git LFS pointer",
    b"\xef\xbb\xbf": "text with a byte order mark",
}
# The scale of a larger logarithm is infinite in a renderer's float32.
_LARGEST_LOG_SCALE = np.log(np.finfo("f4").max)
# Fewer splats say too little about what their scales mean.
_FEWEST_TO_JUDGE = 10
# Logarithms that are never negative, with a median below this, would make nearly every splat a ball of radius 1.
_SMALL_LOG_SCALE = 0.25
# No splat is so many times larger than its scene.
_OVERSIZE = 10


def check_header(path: Path) -> None:
    """Refuses other formats, other tables, and counts that the file cannot hold, before any row is parsed."""
    with path.open("rb") as file:
        start = file.read(_LONGEST_HEADER)
    if not start.startswith(b"ply"):
        kinds = [kind for magic, kind in _OTHER_FORMATS.items() if start.startswith(magic)]
        kind = kinds[0] if kinds else f"in another format ({path.suffix or 'no suffix'})" if start else "empty"
        raise ValueError(f"expected a PLY file, but this is {kind}")
    end = re.search(rb"(?<=[\r\n])end_header", start)
    if not end:
        raise ValueError("the header has no end_header line; the file may be cut short")
    header = start[: end.start()]
    if not header.isascii():
        raise ValueError("the header has characters that are not ASCII, which PLY does not allow")
    lines = [line.split() for line in header.splitlines()]
    columns = [words[-1].decode() for words in lines if words[:1] == [b"property"]]
    if not is_compressed(columns):
        _columns.require_splats(columns)
    counts = [int(words[-1]) for words in lines if words[:1] == [b"element"] and words[-1].lstrip(b"-").isdigit()]
    # A row takes at least a byte, or a line. The parser checks the size of a binary table exactly, and at once.
    room = path.stat().st_size - len(header)
    if [b"format", b"ascii", b"1.0"] in lines:
        with path.open(encoding="latin-1") as text:
            room = sum(1 for _ in text) - len(lines) - 1
    if sum(counts) > room or min(counts, default=0) < 0:
        raise ValueError(f"the header counts {sum(counts):,} rows, which the file does not hold; it may be cut short")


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


def check_scales_are_logarithms(table: Table) -> None:
    names = [name for name in SCALES if name in _columns.names(table)]
    if len(table) < _FEWEST_TO_JUDGE or any(table[name].min() < 0 for name in names):
        return
    scales = _columns.gather(table, names)
    extent = np.ptp(_columns.gather(table, POSITION), axis=0).max()
    are_small = scales.max() > 0 and np.median(scales) < _SMALL_LOG_SCALE
    if are_small or (extent > 0 and scales.max() > np.log(_OVERSIZE * extent)):
        found = f"from {scales.min():.3g} to {scales.max():.3g} in a scene {extent:.3g} across"
        raise ValueError(f"the scales look linear, {found}; a splat file holds their logarithms")
