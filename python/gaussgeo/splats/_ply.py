"""Reading and writing PLY files."""

import os
import uuid
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.lib.recfunctions import repack_fields

from .._extras import requires
from . import _checks
from ._compressed import decompressed, is_compressed
from ._scene import Scene


def read(path: str | os.PathLike[str]) -> Scene:
    """The splats of a binary, ASCII or compressed PLY file.

    Rows are dropped, and counted in `dropped`, if they have NaN in any column, a zero quaternion, or an infinite
    position, rotation, colour or size.

    Raises
    ------
    ValueError
        If the file holds no splats, is damaged or is in another format. The message names the cause.
    """
    path = Path(path)
    try:
        _checks.check_header(path)
        scene = _parsed(path)
        usable = _checks.usable_rows(scene.table)
        if not usable.any():
            cause = "each has NaN, an infinity or a zero quaternion" if len(scene) else "the file has none"
            raise ValueError(f"no usable splats: {cause}")
        # This copies the rows, so that the scene does not depend on the file.
        table = scene.table.compress(usable).astype(scene.table.dtype.newbyteorder("="), copy=False)
        _checks.check_scales_are_logarithms(table)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return replace(scene, table=table, dropped=len(scene) - len(table))


def _parsed(path: Path) -> Scene:
    with requires("splats", "plyfile"):
        from plyfile import PlyData, PlyParseError
    try:
        with np.errstate(over="ignore"):
            ply = PlyData.read(path, mmap="r")
    except (PlyParseError, OverflowError, UnicodeDecodeError) as error:
        raise ValueError(f"the file is damaged or cut short: {error}") from None
    elements = {element.name: np.asarray(element.data) for element in ply}
    columns = elements.get("vertex", np.empty(0)).dtype.names
    if not columns:
        raise ValueError("expected splats in an element named vertex, but there is none")
    table = decompressed(elements) if is_compressed(columns) else elements["vertex"]
    comments = (*ply.comments, *(comment for element in ply for comment in element.comments))
    return Scene(table, comments, tuple(ply.obj_info), source=path.resolve())


def write(path: str | os.PathLike[str], scene: Scene) -> None:
    """Writes a binary PLY file with the scene's columns and comments. It appears whole, or not at all.

    Raises
    ------
    ValueError
        If `path` is the file that the scene was read from.
    """
    with requires("splats", "plyfile"):
        from plyfile import PlyData, PlyElement
    if not isinstance(scene, Scene):
        raise TypeError(f"expected a Scene to write, not {type(scene).__name__}")
    path = Path(path)
    check_destination(path, scene)
    vertices = PlyElement.describe(np.ascontiguousarray(repack_fields(scene.table)), "vertex")
    ply = PlyData([vertices], byte_order="<", comments=scene.comments, obj_info=scene.obj_info)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        ply.write(partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def check_destination(path: Path, scene: Scene) -> None:
    if scene.source and scene.source.exists() and path.exists() and path.samefile(scene.source):
        raise ValueError(f"{path} is the file that the scene was read from; write to another")
