"""A process keeps one instruction set, so the tests against references run again in a process for each other one."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import run_code, run_python

AGAINST_REFERENCES = ["test_accuracy.py", "test_centroids.py", "test_geodesics.py"]


@pytest.mark.parametrize("level", [level for level in gg.simd_levels() if level != gg.simd_level()])
@pytest.mark.parametrize("file", AGAINST_REFERENCES)
def test_the_other_levels_pass_too(file, level):
    run_python("-m", "pytest", "--quiet", "-p", "no:cacheprovider", file, GAUSSGEO_SIMD=level, PYTEST_ADDOPTS="")


@pytest.mark.skipif(len(gg.simd_levels()) < 2, reason="needs two instruction sets")
def test_one_seed_gives_one_result_at_every_level(tmp_path):
    for level in gg.simd_levels():
        run_python("seeded.py", tmp_path / level, GAUSSGEO_SIMD=level)
    first, *others = (np.load(tmp_path / f"{level}.npz") for level in gg.simd_levels())
    for other in others:
        for name in first:
            assert_allclose(other[name], first[name], rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("level", gg.simd_levels())
def test_the_environment_chooses_the_level(level):
    assert run_code("import gaussgeo as gg; print(gg.simd_level())", GAUSSGEO_SIMD=level) == level


def test_an_unknown_level_is_an_error_that_lists_the_known_ones():
    code = """
        import gaussgeo as gg
        try:
            gg.distance(([0], [[1]]), ([1], [[1]]))
        except ValueError as error:
            print(error)
    """
    assert ", ".join(gg.simd_levels()) in run_code(code, GAUSSGEO_SIMD="mmx")
