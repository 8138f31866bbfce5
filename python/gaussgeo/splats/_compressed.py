"""The compressed PLY of SuperSplat and gsplat.

Each splat is four 32-bit words of fixed-point fractions. They span ranges that a chunk of splats shares.
"""

from collections.abc import Sequence

import numpy as np

from .._arrays import Floats
from . import _columns
from ._columns import COLOR, POSITION, ROTATION, SCALES, STANDARD, Table

_CHUNK = 256
_WORDS = ("packed_position", "packed_rotation", "packed_scale", "packed_color")
_SCALE_RANGES = ("scale_x", "scale_y", "scale_z")
_VECTOR_BITS = (11, 10, 11)
# A byte of the higher harmonics spans −4 to 4.
_HARMONIC_SPAN = 8


def is_compressed(columns: Sequence[str]) -> bool:
    return _WORDS[0] in columns


def decompressed(elements: dict[str, Table]) -> Table:
    vertices = elements["vertex"]
    chunks, harmonics = (elements.get(name, np.empty(0)) for name in ("chunk", "sh"))
    _check(vertices, chunks, harmonics)
    others = [name for name in _columns.names(vertices) if name not in _WORDS]
    types = [(name, np.dtype("f4")) for name in (*STANDARD, *_columns.names(harmonics))]
    table = np.empty(len(vertices), types + [(name, vertices.dtype[name].newbyteorder("=")) for name in others])

    position, rotation, scale, color = (vertices[name] for name in _WORDS)
    _columns.scatter(table, POSITION, _spanned(_fractions(position, _VECTOR_BITS), chunks, POSITION))
    _columns.scatter(table, SCALES, _spanned(_fractions(scale, _VECTOR_BITS), chunks, _SCALE_RANGES))
    _columns.scatter(table, ROTATION, _quaternions(rotation))
    rgba = _fractions(color, (8, 8, 8, 8))
    # The first version of the format has no ranges for colours.
    rgb = _spanned(rgba[:, :3], chunks, "rgb") if "min_r" in _columns.names(chunks) else rgba[:, :3]
    _columns.scatter(table, COLOR, _columns.harmonics(rgb))
    table["opacity"] = _columns.logits(rgba[:, 3])
    # Writers truncate, so a byte stands for the middle of its step, except at the ends.
    steps = (np.r_[0, np.arange(1.5, 255), 256] / 256 - 0.5) * _HARMONIC_SPAN
    for name in _columns.names(harmonics):
        table[name] = steps[harmonics[name]]
    for name in others:
        table[name] = vertices[name]
    return table


def _check(vertices: Table, chunks: Table, harmonics: Table) -> None:
    ranges = [*POSITION, *_SCALE_RANGES, *("rgb" if "min_r" in _columns.names(chunks) else "")]
    for table, names, kind in [
        (vertices, _WORDS, "uint32"),
        (chunks, [f"{end}_{name}" for end in ("min", "max") for name in ranges], "float32"),
        (harmonics, _columns.names(harmonics), "uint8"),
    ]:
        for name in names:
            if name not in _columns.names(table) or table.dtype[name].name != kind:
                raise ValueError(f"a compressed PLY file needs the column {name}, of type {kind}")
    if len(chunks) != -(-len(vertices) // _CHUNK) or (_columns.names(harmonics) and len(harmonics) != len(vertices)):
        found = f"{len(chunks)} chunks and {len(harmonics)} rows of harmonics for {len(vertices)} splats"
        raise ValueError(f"expected a chunk for every {_CHUNK} compressed splats and harmonics for each, not {found}")


def _fractions(words: Table, bits: Sequence[int]) -> Floats:
    """Fields of so many bits, the highest first, each scaled to [0, 1]."""
    shifts = [sum(bits[place + 1 :]) for place in range(len(bits))]
    fields = [(words >> shift & 2**width - 1) / (2**width - 1) for shift, width in zip(shifts, bits, strict=True)]
    return np.column_stack(fields)


def _spanned(fractions: Floats, chunks: Table, names: Sequence[str]) -> Floats:
    ends = (_columns.gather(chunks, [f"{end}_{name}" for name in names]) for end in ("min", "max"))
    low, high = (end.repeat(_CHUNK, axis=0)[: len(fractions)] for end in ends)
    with np.errstate(invalid="ignore"):
        return low * (1 - fractions) + high * fractions


def _quaternions(words: Table) -> Floats:
    """Two bits say which entry is the largest. The other three lie within ±1/√2, and give it."""
    others = (_fractions(words, (10, 10, 10)) - 0.5) * np.sqrt(2)
    is_largest = (words >> 30)[:, None] == np.arange(4)
    quaternions = np.empty((len(words), 4))
    quaternions[is_largest] = np.sqrt(np.maximum(0, 1 - np.square(others).sum(axis=1)))
    quaternions[~is_largest] = others.ravel()
    return quaternions
