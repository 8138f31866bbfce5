"""Splat files as tools write them, and the command."""

import contextlib
import gzip
import os
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from gaussgeo import splats
from numpy.lib.recfunctions import drop_fields, structured_to_unstructured
from numpy.testing import assert_allclose, assert_array_equal
from plyfile import PlyData, PlyElement
from test_splats import random_scene, with_columns

SCALES = ["scale_0", "scale_1", "scale_2"]


def save(path, table, **how):
    PlyData([PlyElement.describe(table, "vertex")], **how).write(path)
    return path


@pytest.fixture
def path(tmp_path):
    return tmp_path / "scene.ply"


@pytest.mark.parametrize("how", [{"text": True}, {"byte_order": "<"}, {"byte_order": ">"}], ids=str)
@pytest.mark.parametrize("degree", [0, 1, 4])
def test_columns_and_comments_are_kept(how, degree, path, rng):
    harmonics = {f"f_rest_{i}": rng.normal(size=60).astype("f4") for i in range(3 * (degree + 1) ** 2 - 3)}
    table = with_columns(random_scene(60), **harmonics, part=np.full(60, 7, "u2"), time=np.full(60, 1e9 + 0.5)).table
    scene = splats.read(save(path, table, comments=["Vertical axis: y", "by hand"], obj_info=["metres"], **how))
    assert_array_equal(scene.table, table, strict=True)
    splats.write(path.with_stem("level"), splats.levels(scene, [9])[0])
    ply = PlyData.read(path.with_stem("level"), mmap=False)
    assert (ply.comments, ply.obj_info) == (["Vertical axis: y", "by hand"], ["metres"])
    assert (len(ply["vertex"]), ply["vertex"].data.dtype) == (9, table.dtype)
    assert_array_equal(ply["vertex"]["part"], 7)
    assert_allclose(ply["vertex"]["time"], 1e9 + 0.5, rtol=1e-14)


def test_text_from_windows(path):
    table = random_scene(20).table
    path.write_bytes(save(path, table, text=True).read_bytes().replace(b"\n", b"\r\n").rstrip())
    assert_array_equal(splats.read(path).table, table)


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1"])
def test_untidy_headers(text, newline, encoding, path):
    table = random_scene(20).table
    header, rows = save(path, table, text=text).read_bytes().split(b"end_header\n")
    comment = "comment by Stéphane\n".encode(encoding)
    header += comment + b"\n \nobj_info late\nend_header \n"
    path.write_bytes(header.replace(b"\n", newline) + rows + newline)
    scene = splats.read(path)
    assert_array_equal(scene.table, table)
    splats.write(path.with_stem("copy"), scene)
    assert comment + b"obj_info late\n" in path.with_stem("copy").read_bytes()
    assert splats.read(path.with_stem("copy")).comments == scene.comments


def test_an_undeclared_column_is_noticed_in_a_few_rows(path):
    path.write_bytes(save(path, random_scene(3).table).read_bytes().replace(b"property float f_dc_2\n", b""))
    with pytest.raises(ValueError, match="more than the 3 rows of 13 columns"):
        splats.read(path)


def test_a_mesh_after_the_splats_is_not_surplus(path):
    faces = PlyElement.describe(np.zeros(30, [("vertex_indices", "i4", 3)]), "face")
    PlyData([PlyElement.describe(random_scene(20).table, "vertex"), faces]).write(path)
    assert len(splats.read(path)) == 20


def test_types_that_ply_lacks_are_converted_exactly(path):
    half = random_scene(20).table.astype([(name, "f2") for name in random_scene(1).table.dtype.names])
    scene = with_columns(splats.Scene(half), signed=np.arange(20) - 5, large=np.arange(20) + 2**31)
    splats.write(path, scene)
    assert splats.read(path).table.tolist() == [(*row, i - 5, i + 2**31) for i, row in enumerate(half.tolist())]


def test_what_cannot_be_written_is_refused_early(path):
    scene = random_scene(20)
    for name, value in [("id", 2**40), ("two words", 0), ("é", 0)]:
        with pytest.raises(ValueError, match=f"column.*{name}"):
            with_columns(scene, **{name: np.full(20, value)})
    assert splats.Scene(scene.table, comments="hello").comments == ("hello",)
    for lines in ("two\nlines", [1], b"bytes", None):
        with pytest.raises(ValueError, match="obj_info that are strings"):
            splats.Scene(scene.table, obj_info=lines)
    with pytest.raises(ValueError, match="only PLY"):
        splats.write(path.with_suffix(".SPZ"), scene)


def test_a_scene_outlives_its_file(path):
    table = random_scene(2000).table
    scene = splats.read(save(path, table))
    path.write_bytes(b"")
    assert_array_equal(scene.table, table)


def test_bad_rows_are_dropped_and_counted(path):
    table = with_columns(random_scene(30), extra=np.zeros(30), f_rest_0=np.zeros(30, "f4")).table
    bad = [("x", np.nan), ("extra", np.nan), ("opacity", np.nan), ("z", np.inf), ("scale_1", 200), ("f_rest_0", np.inf)]
    harmless = [("opacity", np.inf), ("opacity", -np.inf), ("scale_2", -np.inf), ("extra", np.inf), ("extra", -np.inf)]
    for row, (name, value) in enumerate(bad + harmless, 1):
        table[name][row] = value
    for i in range(4):
        table[f"rot_{i}"][0] = 0
    scene = splats.read(save(path, table))
    assert scene.dropped == 7
    assert_array_equal(scene.table, table[7:])
    assert not np.isnan(splats.levels(scene, [1])[0].table.tolist()).any()


def test_colours_in_bytes_or_none(path):
    bare = splats.Scene(drop_fields(random_scene(20).table, ["f_dc_0", "f_dc_1", "f_dc_2"], usemask=False))
    assert_array_equal(splats.levels(splats.read(save(path, bare.table)), [3])[0].colors, 0.5)
    painted = with_columns(bare, **{name: np.full(20, 51, "u1") for name in ("red", "green", "blue")})
    assert_array_equal(splats.levels(splats.read(save(path, painted.table)), [3])[0].colors, 0.2)


def pack(fractions, widths):
    word = 0
    for fraction, width in zip(fractions, widths, strict=True):
        word = word << width | round(fraction * (2**width - 1))
    return word


def compressed(scene, harmonics, color_ranges):
    """The bytes of the file, a splat at a time."""
    scales = structured_to_unstructured(scene.table[SCALES])
    quaternions = structured_to_unstructured(scene.table[[f"rot_{i}" for i in range(4)]])
    groups = {("x", "y", "z"): scene.gaussians.means, ("scale_x", "scale_y", "scale_z"): scales}
    groups |= {("r", "g", "b"): scene.colors} if color_ranges else {}
    chunks, words = b"", b""
    for start in range(0, len(scene), 256):
        rows = np.s_[start : start + 256]
        chunks += b"".join(np.r_[v[rows].min(0), v[rows].max(0)].astype("<f4").tobytes() for v in groups.values())
        fractions = [(v[rows] - v[rows].min(0)) / np.ptp(v[rows], axis=0) for v in groups.values()]
        rows = zip(*[*fractions, scene.colors[rows]][:3], scene.opacities[rows], quaternions[rows], strict=True)
        for position, scale, color, opacity, q in rows:
            largest = int(np.argmax(abs(q)))
            others = np.delete(q, largest) / np.linalg.norm(q) * np.sign(q[largest]) / np.sqrt(2) + 0.5
            vectors = pack(position, [11, 10, 11]), largest << 30 | pack(others, [10] * 3), pack(scale, [11, 10, 11])
            words += struct.pack("<4I", *vectors, pack([*color, opacity], [8] * 4))
    header = [
        f"ply\nformat binary_little_endian 1.0\ncomment packed\nelement chunk {-(-len(scene) // 256)}",
        *(f"property float {end}_{name}" for names in groups for end in ("min", "max") for name in names),
        f"element vertex {len(scene)}",
        *(f"property uint packed_{name}" for name in ("position", "rotation", "scale", "color")),
        f"element sh {len(scene)}",
        *(f"property uchar f_rest_{i}" for i in range(harmonics.shape[1])),
        "end_header\n",
    ]
    return "\n".join(header).encode() + chunks + words + (harmonics * 32 + 128).astype("u1").tobytes()


@pytest.mark.parametrize(("n", "width", "color_ranges"), [(600, 9, True), (256, 0, True), (40, 0, False)])
def test_compressed_files(n, width, color_ranges, path, rng):
    original, harmonics = random_scene(n), rng.uniform(-3.9, 3.9, (n, width))
    original.table["opacity"][:2] = -np.inf, np.inf
    path.write_bytes(compressed(original, harmonics, color_ranges))
    scene = splats.read(path)
    assert (scene.comments, len(scene.table.dtype)) == (("packed",), 14 + width)
    # Each tolerance is half a step of the format.
    assert_allclose(scene.gaussians.means, original.gaussians.means, rtol=0, atol=0.5 / 1023)
    assert_allclose(np.c_[scene.colors, scene.opacities], np.c_[original.colors, original.opacities], atol=0.5 / 255)
    for name in SCALES:
        assert_allclose(scene.table[name], original.table[name], rtol=0, atol=np.ptp(original.table[name]) / 2046)
    for i in range(width):
        assert_allclose(scene.table[f"f_rest_{i}"], harmonics[:, i], rtol=0, atol=1 / 64)
    errors = np.linalg.norm(scene.gaussians.covariances - original.gaussians.covariances, axis=(1, 2))
    assert (errors < 0.01 * original.gaussians.variances.sum(axis=1)).all()


def linear(table, unit):
    for name in SCALES:
        table[name] = np.exp(table[name]) * unit
    for name in "xyz":
        table[name] *= unit
    return table


def recounted(count):
    return lambda data: data.replace(b"vertex 50", b"vertex %d" % count)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: drop_fields(table, table.dtype.names[3:], usemask=False), "point cloud"),
        (lambda table: drop_fields(table, "rot_3", usemask=False), "rot_3 are missing"),
        (lambda table: table.astype([(name, "i2") for name in table.dtype.names]), "floating-point"),
        (lambda table: linear(table, 1), "scales look linear"),
        (lambda table: linear(table, 1000), "scales look linear"),
        (lambda table: table[:0], "the file has none"),
        (lambda table: with_columns(splats.Scene(table), nx=np.full(50, np.nan)).table, "every row has NaN in nx"),
        (lambda table: with_columns(splats.Scene(table), f_rest_0=np.full(50, np.inf)).table, "see f_rest_0"),
        (np.zeros_like, "zero quaternion"),
    ],
)
def test_other_tables_are_refused(change, message, path):
    with pytest.raises(ValueError, match=f"scene.ply: .*{message}"):
        splats.read(save(path, change(random_scene(50).table)))


@pytest.mark.parametrize(("size", "extent"), [(0.3, 10), (0.5, 100), (1, 200), (3, 1000), (20, 5000)])
def test_linear_scales_are_told_from_logarithms_in_any_unit(size, extent, path, rng):
    sizes = size * rng.lognormal(0, 0.3, (2000, 3))
    scene = splats.Scene.from_arrays(extent * rng.random((2000, 3)), sizes, [1, 0, 0, 0], 0.8, 0.5)
    for level in splats.levels(scene, [2000, 1500, 600]):
        splats.read(save(path, level.table))
    with pytest.raises(ValueError, match="scales look linear"):
        splats.read(save(path, linear(scene.table, 1)))


def test_linear_opacities_are_told_from_logits(path, rng):
    for opacities in (0.5, 0.72, rng.uniform(0.5, 0.7, 200)):
        table = splats.Scene.from_arrays(rng.random((200, 3)), 0.02, [1, 0, 0, 0], opacities, 0.5).table
        splats.read(save(path, table))
    table["opacity"] = rng.random(200)
    with pytest.raises(ValueError, match="opacities look linear"):
        splats.read(save(path, table))


def test_logarithms_in_millimetres_are_not_taken_for_linear(path):
    table = linear(random_scene(50).table, 1000)
    for name in SCALES:
        table[name] = np.log(table[name])
        assert table[name].min() > 0
    assert len(splats.read(save(path, table))) == 50


@pytest.mark.parametrize("text", [False, True])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (recounted(10**15), "header counts 1,000,000,000,000,000 rows"),
        (recounted(51), "cut short"),
        (recounted(-5), "header counts -5"),
        (lambda data: data[:-300], "cut short"),
        (lambda data: data[:100], "end_header"),
        (lambda data: data.replace(b"float x", b"quad x"), "damaged.*property quad x"),
        (lambda data: data.replace(b"vertex", b"points"), "named vertex"),
        (lambda data: data.replace(b"float x", "float é".encode()), "float é' is not ASCII"),
        (recounted(49), "more than the 49 rows"),
        (lambda data: data.replace(b"property float f_dc_2\n", b""), "of 13 columns|expected end-of-line"),
        (lambda data: b"", "empty"),
        (lambda data: data[400:], "another format"),
        (gzip.compress, "SPZ or gzip"),
    ],
)
def test_damaged_files_are_refused(change, message, text, path):
    path.write_bytes(change(save(path, random_scene(50).table, text=text).read_bytes()))
    with pytest.raises(ValueError, match=message):
        splats.read(path)


def test_compressed_files_without_their_ranges_are_refused(path):
    path.write_bytes(compressed(random_scene(9), np.empty((9, 0)), True).replace(b"max_scale_y", b"other"))
    with pytest.raises(ValueError, match="needs the column max_scale_y"):
        splats.read(path)


def test_the_input_is_never_overwritten(path):
    before = save(path, random_scene(20).table).read_bytes()
    with pytest.raises(ValueError, match="was read from"):
        splats.write(path.parent / ".." / path.parent.name / path.name, splats.levels(splats.read(path), [5])[0])
    assert path.read_bytes() == before


def test_a_failed_write_leaves_what_was_there(path, monkeypatch):
    def fill_the_disk(*_):
        raise OSError(28, "No space left on device")

    path.write_bytes(b"old")
    monkeypatch.setattr(Path, "replace", fill_the_disk)
    with pytest.raises(OSError, match=r"No space.*scene\.ply"):
        splats.write(path, random_scene(5))
    assert [(each.name, each.read_bytes()) for each in path.parent.iterdir()] == [("scene.ply", b"old")]


def test_slices_of_a_table_can_be_written(path):
    table = with_columns(random_scene(20), extra=np.zeros(20)).table
    part = table[list(table.dtype.names[:-1])][::2]
    splats.write(path, splats.Scene(part))
    assert splats.read(path).table.tolist() == part.tolist()


def command(*arguments, cwd):
    line = [sys.executable, "-m", "gaussgeo.splats", *arguments]
    return subprocess.run(line, cwd=cwd, capture_output=True, text=True, timeout=300)


def test_the_command_writes_levels(path):
    table = random_scene(501).table
    table["x"][7] = np.nan
    save(path, table)
    done = command("scene.ply", cwd=path.parent)
    assert done.returncode == 0
    assert "Read 500 splats, and dropped 1" in done.stdout
    assert "100%" in done.stderr
    for count, level in zip([250, 50, 10], splats.levels(splats.read(path), [250, 50, 10]), strict=True):
        assert_array_equal(splats.read(path.with_stem(f"scene_{count}")).table, level.table)

    done = command("--counts", "7", "7", "9000", "scene.ply", "--output", "out", "--quiet", cwd=path.parent)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert {each.name for each in (path.parent / "out").iterdir()} == {"scene_7.ply", "scene_500.ply"}
    assert "--fractions" in command("--help", cwd=path.parent).stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.ply"], "missing.ply: No such file"),
        (["--fractions", "0.5", "scene.splat"], "another format (.splat)"),
        (["scene.ply", "--counts", "0"], "at least 1"),
        (["scene.ply", "--fractions", "50"], "at most 1"),
        (["scene.ply", "--counts", "5"], "was read from"),
    ],
)
def test_the_command_fails_in_one_line(arguments, message, path):
    os.link(save(path, random_scene(20).table), path.with_stem("scene_5"))
    path.with_suffix(".splat").write_bytes(bytes(64))
    done = command(*arguments, cwd=path.parent)
    assert done.returncode != 0
    assert message in done.stderr
    assert done.stderr.count("\n") == 1


def test_without_the_extra_the_command_says_what_to_install(path):
    save(path, random_scene(20).table)
    path.with_name("plyfile.py").write_text("raise ImportError")
    (line,) = command("scene.ply", cwd=path.parent).stderr.splitlines()
    assert "[splats] extra" in line


@pytest.mark.skipif("GAUSSGEO_DATA" not in os.environ, reason="GAUSSGEO_DATA is not set")
@pytest.mark.parametrize(
    ("name", "n", "columns"), [("pc_short", 100, 62), ("minimal_ascii", 3, 14), ("playcanvas_test", 64, 59)]
)
def test_real_files(name, n, columns, path):
    source = Path(os.environ["GAUSSGEO_DATA"], f"scenes/{name}.ply")
    # That one was cut from a larger file, and holds 56 rows and a half more than its header counts.
    with pytest.warns(match="more than the 100 rows") if name == "pc_short" else contextlib.nullcontext():
        scene = splats.read(source)
    assert (len(scene), len(scene.table.dtype), scene.dropped) == (n, columns, 0)
    splats.write(path, splats.levels(scene, [n // 2])[0])
    level = splats.read(path)
    assert (len(level), level.comments) == (n // 2, scene.comments)
    assert level.gaussians.is_valid().all()
