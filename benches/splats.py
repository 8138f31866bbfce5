"""The figures in docs/splats.md.

    python benches/splats.py [--data DIR] [quality | speed ...]

DIR holds splats_500k.npz and scenes/splats_500k_colours.npz. Without them, only the generated scene is measured.
"""

import os
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from common import main, show, table
from gaussgeo import splats

EXAMPLE = runpy.run_path(str(Path(__file__).parents[1] / "docs/examples/splat_levels.py"))
COUNTS = [250_000, 125_000, 31_000, 8406]
CAPTURED_VIEWS = [
    {"eye": eye, "target": (0, -0.4, 0), "up": (0, -1, 0), "size": 512, "degrees": 45}
    for eye in [(1.9, -1.3, 1.2), (-2.0, -0.9, 0.9), (0.3, -2.4, -0.9), (-0.6, -0.7, -1.5)]
]
GARDEN_VIEWS = [{"eye": eye} for eye in [(0.3, -2.4, 0.9), (-1.8, 1.5, 1.4)]]


def captured(data):
    shapes, looks = np.load(data / "splats_500k.npz"), np.load(data / "scenes/splats_500k_colours.npz")
    geometry = shapes["means"], np.exp(shapes["log_scales"]), shapes["quats_wxyz"]
    return splats.Scene.from_arrays(*geometry, looks["opacity"], looks["rgb"])


def compare(name, scene, counts, views):
    originals = [EXAMPLE["render"](scene, **view) for view in views]

    def score(level):
        pairs = zip(views, originals, strict=True)
        return f"{np.mean([EXAMPLE['psnr'](EXAMPLE['render'](level, **view), image) for view, image in pairs]):.1f}"

    methods = {"`splats.levels`": splats.levels, "Plain merging": EXAMPLE["plain_levels"]}
    rows = ([method, *map(score, levels(scene, counts))] for method, levels in methods.items())
    table([f"{name}, {len(scene):,} splats", *(f"{count:,}" for count in counts)], rows)


def quality(data):
    compare("Generated", EXAMPLE["garden"](60_000), [30_000, 15_000, 4000, 1000], GARDEN_VIEWS)
    if data:
        compare("Captured", captured(data), COUNTS, CAPTURED_VIEWS)


def run_command(scene, copies):
    """The time and the peak memory of the command, on copies of the scene that stand side by side."""
    rows = np.tile(scene.table, copies)
    rows["x"] += np.ptp(scene.table["x"]) * np.arange(copies).repeat(len(scene))
    with tempfile.TemporaryDirectory() as folder:
        path, counts = Path(folder, "scene.ply"), [str(copies * count) for count in COUNTS]
        splats.write(path, splats.Scene(rows))
        start = time.perf_counter()
        with subprocess.Popen([sys.executable, "-m", "gaussgeo.splats", path, "--quiet", "--counts", *counts]) as child:
            _, status, usage = os.wait4(child.pid, 0)
        elapsed = time.perf_counter() - start
    if status:
        sys.exit("the command failed")
    return [
        f"{len(rows):,}",
        show(elapsed),
        f"{usage.ru_maxrss / (1e9 if sys.platform == 'darwin' else 1e9 / 1024):.2f} GB",
    ]


def speed(data):
    scene = captured(data) if data else EXAMPLE["garden"](500_000)
    table(["Splats", "Time", "Peak memory"], (run_command(scene, copies) for copies in (1, 10)))


if __name__ == "__main__":
    main(__doc__, quality, speed)
