"""Levels of detail for splat scenes."""

import dataclasses
import os
import runpy
from pathlib import Path

import numpy as np
import pytest
from gaussgeo import splats
from numpy.lib.recfunctions import append_fields, drop_fields, structured_to_unstructured
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation
from support import ROOT

EXAMPLE = runpy.run_path(str(ROOT / "docs/examples/splat_levels.py"))
garden, plain_levels, psnr = (EXAMPLE[name] for name in ("garden", "plain_levels", "psnr"))


def picture(scene):
    return EXAMPLE["render"](scene, eye=(1.5, -1.8, 1), size=96)


def random_scene(n, seed=0):
    rng = np.random.default_rng(seed)
    scales = rng.lognormal(-4, 0.5, (n, 3))
    return splats.Scene.from_arrays(
        rng.random((n, 3)), scales, rng.normal(size=(n, 4)), rng.random(n), rng.random((n, 3))
    )


def with_columns(scene, **columns):
    return splats.Scene(append_fields(scene.table, list(columns), list(columns.values()), usemask=False))


def drawn_areas(scene):
    """With the low-pass filter of 0.3 times the median size."""

    def areas(variances):
        return np.sqrt((variances * np.roll(variances, 1, axis=1)).sum(axis=1))

    variances = np.linalg.eigvalsh(scene.gaussians.covariances)
    blur = 0.09 * np.sort(areas(variances))[len(scene) // 2]
    return areas(variances + blur), lambda covariance: areas(np.linalg.eigvalsh(covariance)[None] + blur)[0]


@pytest.mark.parametrize("crowded", [False, True])
def test_a_merge_follows_its_formula(crowded, rng):
    scene = with_columns(random_scene(30), heat=rng.normal(size=30), kind=rng.integers(200, size=30).astype("u1"))
    for name in "xyz":
        scene.table[name] *= 0.02 if crowded else 1
    areas, area_of = drawn_areas(scene)
    weights, g = scene.opacities * areas, scene.gaussians
    mean = np.average(g.means, 0, weights)
    covariance = np.average(g.covariances, 0, weights) + np.cov(g.means.T, aweights=weights, ddof=0)
    opacity = weights.sum() / area_of(covariance)
    assert (opacity > 1) == crowded
    variances, axes = np.linalg.eigh(covariance)
    variances[1:] *= max(opacity, 1) ** 0.45

    (level,) = splats.levels(scene, [1])
    assert_allclose(level.gaussians.means[0], mean, rtol=1e-6)
    assert_allclose(level.gaussians.covariances[0], axes * variances @ axes.T, atol=2e-6 * variances[2])
    assert_allclose(level.opacities, min(opacity, 1), rtol=1e-5)
    assert_allclose(level.colors[0], np.average(scene.colors, 0, weights), rtol=1e-6)
    assert_allclose(level.table["heat"], np.average(scene.table["heat"], 0, weights), rtol=1e-6)
    assert level.table["kind"] == round(np.average(scene.table["kind"], 0, weights))


def test_splats_that_were_not_merged_keep_their_bytes():
    scene = with_columns(random_scene(400), serial=np.arange(400, dtype="i4"))
    scene.table["opacity"][::3] = [np.inf, 40] * 67
    scene.table["scale_2"][::5] = -np.inf
    before = scene.table.copy()
    nearly, whole, more = splats.levels(scene, [390, 400, 10**6])
    assert len({row.tobytes() for row in nearly.table} & {row.tobytes() for row in before}) >= 380
    assert whole.table.tobytes() == more.table.tobytes() == scene.table.tobytes() == before.tobytes()


def test_units_and_orientation_make_no_difference():
    scene, turn = random_scene(1500), Rotation.random(random_state=1)
    doubles = splats.Scene(scene.table.astype([(name, float) for name in scene.table.dtype.names]))
    means, scales, rotations = ["x", "y", "z"], ["scale_0", "scale_1", "scale_2"], ["rot_0", "rot_1", "rot_2", "rot_3"]

    def moved(unit, turn):
        table = doubles.table.copy()
        points, xyzw = (structured_to_unstructured(table[names]) for names in (means, np.roll(rotations, -1).tolist()))
        values = np.c_[unit * turn.apply(points), np.roll((turn * Rotation.from_quat(xyzw)).as_quat(), 1, axis=1)]
        for name, column in zip(means + rotations, values.T, strict=True):
            table[name] = column
        for name in scales:
            table[name] += np.log(unit)
        return splats.levels(splats.Scene(table), [200])[0]

    expected = moved(1, Rotation.identity())
    for unit in 1e-30, 1e30:
        found = moved(unit, Rotation.identity())
        assert_allclose(found.gaussians.covariances / unit**2, expected.gaussians.covariances, atol=1e-12)
        assert_allclose(found.opacities, expected.opacities, rtol=1e-9)
    # Neighbourhoods follow the axes, so a turned scene gets other merges of the same kind.
    turned = moved(7, turn)
    assert_allclose(np.median(turned.opacities), np.median(expected.opacities), rtol=0.1)


def test_colours_stay_apart(rng):
    means, colors = rng.random((2000, 3)) * [1, 1, 0], rng.integers(2, size=(2000, 1))
    (level,) = splats.levels(splats.Scene.from_arrays(means, 0.03, [1, 0, 0, 0], 0.1, colors), [500])
    assert np.mean(abs(level.colors - 0.5) > 0.49) > 0.95


@pytest.mark.parametrize("two_scales", [False, True])
def test_flat_scenes_stay_flat(two_scales):
    table = random_scene(300).table
    table["scale_2"] = -np.inf
    scene = splats.Scene(drop_fields(table, "scale_2", usemask=False) if two_scales else table)
    (level,) = splats.levels(scene, [40])
    assert level.table.dtype == scene.table.dtype
    assert_allclose(np.linalg.eigvalsh(level.gaussians.covariances)[:, 0], 0, atol=1e-15)
    assert np.isfinite([level.table["scale_0"], level.table["scale_1"], level.table["opacity"]]).all()


def test_levels_look_better_than_plain_merges_and_ignore_strays(rng):
    scene, counts = garden(12_000), [3000, 600]
    original = picture(scene)
    far = rng.normal(size=(10, 3)) * 1e4 - [0, 0, 5e4]
    strays = splats.Scene.from_arrays(far, 10 ** rng.uniform(-3, 2, (10, 1)), [1, 0, 0, 0], 0.9, 1)
    littered = splats.levels(splats.Scene(np.r_[scene.table, strays.table]), counts)
    for plain, level, with_strays in zip(
        plain_levels(scene, counts), splats.levels(scene, counts), littered, strict=True
    ):
        quality = psnr(picture(level), original)
        assert quality > psnr(picture(plain), original) + 4
        assert psnr(picture(with_strays), original) > quality - 0.7


def test_threads_make_no_difference():
    one, many = (splats.levels(random_scene(15_000), [900], workers=workers)[0] for workers in (1, 3))
    assert_array_equal(one.table, many.table)


@pytest.mark.parametrize("seed", range(40))
def test_odd_scenes_give_finite_levels(seed):
    rng = np.random.default_rng(seed)
    n = rng.choice([1, 2, 5, 70, 600])
    scene = random_scene(n, seed)
    oddities = {
        ("x", "y", "z"): [0, 1e7, 1e30, -3e37],
        ("scale_0", "scale_1"): [-80, -20, 0, 30],
        ("scale_2",): [-np.inf, -700, 10],
        ("opacity",): [-np.inf, -800, 800, np.inf],
        ("f_dc_0", "f_dc_1", "f_dc_2"): [0, -3e38, 3e38],
        ("rot_0",): [1e-40, 3e38],
    }
    for names, values in oddities.items():
        rows, value = rng.random(n) < rng.choice([0, 0.1, 1]), rng.choice(values)
        for name in names:
            scene.table[name][rows] = value
    for count, level in zip([1, n // 2 + 1], splats.levels(scene, [1, n // 2 + 1]), strict=True):
        assert len(level) == count
        assert np.isfinite(np.c_[level.gaussians.means, level.gaussians.variances, level.opacities, level.colors]).all()


def test_bad_arguments_are_named():
    scene = random_scene(5)
    assert splats.levels(scene, []) == []
    for counts, error in [([0], ValueError), ([2.5], TypeError), (3, TypeError)]:
        with pytest.raises(error, match="counts"):
            splats.levels(scene, counts)
    with pytest.raises(TypeError, match="Scene"):
        splats.levels(scene.table, [2])
    with pytest.raises(ValueError, match="at least one splat"):
        splats.levels(dataclasses.replace(scene, table=scene.table[:0]), [2])
    with pytest.raises(ValueError, match="splats of some size"):
        splats.levels(splats.Scene.from_arrays(np.eye(3), 0, [1, 0, 0, 0], 1, 1), [2])
    with pytest.raises(ValueError, match=r"quaternions\[0\]"):
        splats.levels(splats.Scene.from_arrays(np.eye(3), 1, 0, 1, 1), [2])
    for arguments, message in [
        ((-1, 1, 1, 1), "exp"),
        ((1, 1, 4, 1), "sigmoid"),
        ((1, [1, 0, 0], 1, 1), "quaternions"),
    ]:
        with pytest.raises(ValueError, match=message):
            splats.Scene.from_arrays(np.eye(3), *arguments)
    scene.table["y"][3] = np.nan
    with pytest.raises(ValueError, match=r"means\[3\]"):
        splats.levels(scene, [2])


@pytest.mark.skipif("GAUSSGEO_DATA" not in os.environ, reason="GAUSSGEO_DATA is not set")
def test_real_levels_look_better_than_plain_merges():
    data = np.load(Path(os.environ["GAUSSGEO_DATA"], "splats_40k.npz"))
    shapes = data["means"], np.exp(data["log_scales"]), data["quats_wxyz"]
    scene, centre = splats.Scene.from_arrays(*shapes, data["opacity"], data["rgb"]), np.median(data["means"], axis=0)
    original, ours, plain = (
        EXAMPLE["render"](each, centre + np.array([0.5, -0.6, 0.5]), centre, (0, -1, 0), size=200)
        for each in (scene, splats.levels(scene, [4000])[0], *plain_levels(scene, [4000]))
    )
    assert psnr(ours, original) > psnr(plain, original) + 1
