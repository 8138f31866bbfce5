"""The scripts in docs/examples."""

import re

import gaussgeo as gg
import numpy as np
import pytest
from PIL import Image
from plyfile import PlyData, PlyElement
from support import ROOT, run_python

EXAMPLES = ROOT / "docs" / "examples"
DRAWINGS = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"quickstart", "splat_lod", "learn_projection"})


def test_quickstart(tmp_path):
    printed = run_python(EXAMPLES / "quickstart.py", cwd=tmp_path, GAUSSGEO_SIMD=gg.simd_level())
    assert gg.simd_level() in printed
    assert printed.count("8,986,680 distances") == 2


@pytest.mark.parametrize("name", DRAWINGS)
def test_drawings(name, tmp_path):
    run_python(EXAMPLES / f"{name}.py", cwd=tmp_path)
    with Image.open(tmp_path / f"{name}.png") as picture:
        assert np.std(picture.convert("L")) > 10


def test_a_learned_projection_separates_the_digits(tmp_path):
    pytest.importorskip("torch")
    start, end = map(float, re.findall(r"0\.\d+", run_python(EXAMPLES / "learn_projection.py", cwd=tmp_path)))
    assert end > max(start + 0.04, 0.88)
    assert (tmp_path / "learn_projection.png").exists()


def test_splat_levels_of_detail(tmp_path, rng):
    names = ["x", "y", "z", "f_dc_0", "opacity", "scale_0", "scale_1", "scale_2", "rot_0", "rot_1", "rot_2", "rot_3"]
    table = rng.normal(size=(500, len(names))).astype("f4").view([(name, "f4") for name in names]).ravel()
    table["f_dc_0"] = 0.25
    table["x"][7] = np.nan
    PlyData([PlyElement.describe(table, "vertex")]).write(tmp_path / "scene.ply")
    assert "499 of 500" in run_python(EXAMPLES / "splat_lod.py", "scene.ply", cwd=tmp_path)
    for size in 250, 50, 10:
        level = PlyData.read(tmp_path / f"scene_{size}.ply", mmap=False)["vertex"].data
        assert (len(level), level.dtype) == (size, table.dtype)
        assert np.isfinite(level.tolist()).all()
        np.testing.assert_allclose(level["f_dc_0"], 0.25)
