"""The scripts in docs/examples."""

import re

import gaussgeo as gg
import numpy as np
import pytest
from PIL import Image
from support import ROOT, run_python

EXAMPLES = ROOT / "docs" / "examples"
DRAWINGS = sorted({path.stem for path in EXAMPLES.glob("*.py")} - {"quickstart", "learn_projection"})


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
