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
from ._header import ENCODING, open_without_comments, read_header
from ._scene import Scene

_OTHER_SUFFIXES = {".glb", ".gltf", ".gz", ".ksplat", ".lcc", ".npy", ".npz", ".sog", ".splat", ".spz", ".usdz", ".zip"}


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
        scene = _parsed(path)
        usable = _checks.usable_rows(scene.table)
        if not usable.any():
            raise ValueError(f"no usable splats: {_checks.why_unusable(scene.table)}")
        # This copies the rows, so that the scene does not depend on the file.
        table = scene.table.compress(usable).astype(scene.table.dtype.newbyteorder("="), copy=False)
        _checks.check_scales_are_logarithms(table)
        _checks.check_opacities_are_logits(table)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None
    return replace(scene, table=table, dropped=len(scene) - len(table))


def _parsed(path: Path) -> Scene:
    header = read_header(path)
    with requires("splats", "plyfile"):
        from plyfile import PlyData, PlyParseError
    try:
        with open_without_comments(path, header) as stream, np.errstate(over="ignore"):
            elements = {element.name: np.asarray(element.data) for element in PlyData.read(stream, mmap="r")}
            columns = elements.get("vertex", np.empty(0)).dtype.names
            if not columns:
                raise ValueError("expected splats in an element named vertex, but there is none")
            _checks.check_nothing_is_left(stream, elements["vertex"])
    except (PlyParseError, OverflowError, UnicodeDecodeError) as error:
        # The parser numbers the header's lines without the comments, so quote the line instead.
        line = getattr(error, "line", None)
        cause = f"{header.layout.decode().splitlines()[line - 1]!r}: {vars(error)['message']}" if line else error
        raise ValueError(f"the file is damaged or cut short: {cause}") from None
    table = decompressed(elements) if is_compressed(columns) else elements["vertex"]
    return Scene(table, header.comments, header.obj_info, source=path.resolve())


def write(path: str | os.PathLike[str], scene: Scene) -> None:
    """Writes a binary PLY file with the scene's columns and comments. It appears whole, or not at all.

    Raises
    ------
    ValueError
        If `path` is the file that the scene was read from, or has the suffix of another format, such as `.spz`.
    """
    with requires("splats", "plyfile"):
        from plyfile import PlyData, PlyElement
    if not isinstance(scene, Scene):
        raise TypeError(f"expected a Scene to write, not {type(scene).__name__}")
    path = Path(path)
    check_destination(path, scene)
    vertices = PlyElement.describe(np.ascontiguousarray(repack_fields(scene.table)), "vertex")
    magic, form, *layout = PlyData([vertices], byte_order="<").header.splitlines()
    remarks = [f"comment {text}" for text in scene.comments] + [f"obj_info {text}" for text in scene.obj_info]
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            file.write("\n".join([magic, form, *remarks, *layout, ""]).encode(*ENCODING))
            file.write(vertices.data.astype(vertices.dtype("<"), copy=False).data)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def check_destination(path: Path, scene: Scene) -> None:
    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise ValueError(f"{path}: only PLY files can be written, not {path.suffix}; end the name in .ply")
    if scene.source and scene.source.exists() and path.exists() and path.samefile(scene.source):
        raise ValueError(f"{path} is the file that the scene was read from; write to another")
