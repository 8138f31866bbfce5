"""Levels of detail, as tables with the columns of the original."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from .. import _core
from .._arrays import Floats, Indices, count
from . import _columns
from ._columns import POSITION, ROTATION, SCALES, Table
from ._scene import Scene

_GEOMETRY = (*POSITION, *SCALES, *ROTATION, "opacity")
# Other columns are averaged so many at a time, which bounds the memory that their doubles take.
_COLUMNS_AT_ONCE = 8


def levels(scene: Scene, counts: Iterable[int], *, workers: int | None = None, progress: bool = False) -> list[Scene]:
    """A scene with each of these numbers of splats, all from one hierarchy of merges.

    Splats that are close, and alike in shape and colour, merge first. A splat that was not merged keeps its row
    exactly. In a merge, the columns other than position, scales, rotation and opacity are averaged by opacity times
    area, and rounded if they are integers. With a count of at least n, the level is the scene as it is.
    """
    if not isinstance(scene, Scene):
        raise TypeError(f"expected a Scene, as from splats.read, not {type(scene).__name__}")
    if not isinstance(counts, Iterable):
        raise TypeError(f"expected a list of counts, not {counts!r}")
    counts = [count(each, "counts") for each in counts]
    if not counts:
        return []
    table = scene.table
    weights, merged = _core.splat_levels(_decoded(scene), counts, (workers, progress))
    tables = [_Level(table, *parts) for parts in merged]
    others = [name for name in _columns.names(table) if name not in _GEOMETRY]
    for start in range(0, len(others), _COLUMNS_AT_ONCE):
        names = others[start : start + _COLUMNS_AT_ONCE]
        values = _columns.gather(table, names)
        for level in tables:
            level.average(names, values, weights)
    return [replace(scene, table=level.table) for level in tables]


def _decoded(scene: Scene) -> list[Floats]:
    means, quaternions = (_columns.gather(scene.table, names) for names in (POSITION, ROTATION))
    return [means, _columns.scales(scene.table), quaternions, scene.opacities, scene.colors]


class _Level:
    """Each row starts as that of a member, and only the rows of merges are overwritten."""

    def __init__(
        self, original: Table, labels: Indices, means: Floats, scales: Floats, quaternions: Floats, opacities: Floats
    ) -> None:
        members = np.empty(len(means), np.intp)
        members[labels] = np.arange(len(labels))
        self.table = original.take(members)
        self._labels = labels.view(np.uintp)
        self._merges = rows = np.flatnonzero(np.bincount(labels) > 1)
        _columns.scatter(self.table, POSITION, means[rows], rows)
        _columns.scatter(self.table, SCALES, _columns.log_scales(scales[rows]), rows)
        _columns.scatter(self.table, ROTATION, quaternions[rows], rows)
        self.table["opacity"][rows] = _columns.logits(opacities[rows])

    def average(self, names: list[str], values: Floats, weights: Floats) -> None:
        means = _core.average_by_label(values, self._labels, weights).reshape(-1, len(names))[self._merges]
        # Infinities of both signs have no mean.
        means[np.isnan(means)] = 0
        _columns.scatter(self.table, names, means, self._merges)
