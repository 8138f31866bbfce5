"""Writes levels of detail for a Gaussian-splat .ply file: scene.ply gives scene_50000.ply and so on, beside it."""

import argparse
from pathlib import Path

import gaussgeo as gg
import numpy as np
from plyfile import PlyData, PlyElement

POSITION, SCALES, ROTATION = ["x", "y", "z"], [f"scale_{i}" for i in range(3)], [f"rot_{i}" for i in range(4)]


def columns(table: np.ndarray, names: list[str]) -> np.ndarray:
    return np.column_stack([table[name] for name in names]).astype(float)


def area(scales: np.ndarray) -> np.ndarray:
    return np.sort(scales)[:, 1:].prod(axis=1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("scene", type=Path)
parser.add_argument("--fractions", type=float, nargs="+", default=[0.5, 0.1, 0.02], help="how many splats to keep")
parser.add_argument("--cost", choices=["kl", "l2"], default="l2")
arguments = parser.parse_args()

# The file holds the logarithms of the scales and the logit of the opacity.
table = PlyData.read(arguments.scene)["vertex"].data
scales, opacity = np.exp(columns(table, SCALES)), (1 + np.tanh(table["opacity"].astype(float) / 2)) / 2
splats = gg.Gaussians.from_scale_rotation(columns(table, POSITION), scales, columns(table, ROTATION))
weights = opacity * area(scales)
usable = splats.is_valid() & (weights > 0)
print(f"{usable.sum():,} of {len(table):,} splats are usable")

tree = gg.Mixture(weights[usable], splats[usable]).merge_tree(cost=arguments.cost)
for fraction in arguments.fractions:
    level = tree.cut(max(1, round(fraction * usable.sum())))
    merged = level.mixture.components
    scales, quaternions = merged.to_scale_rotation()
    opacity = np.clip(level.mixture.weights / area(scales), 1e-6, 0.99)
    geometry = np.column_stack([merged.means, np.log(scales), quaternions, np.log(opacity / (1 - opacity))])
    values = dict(zip([*POSITION, *SCALES, *ROTATION, "opacity"], geometry.T, strict=True))

    result = np.empty(len(merged), table.dtype)
    for name in table.dtype.names:
        result[name] = values[name] if name in values else level.average(table[name][usable])
    path = arguments.scene.with_stem(f"{arguments.scene.stem}_{len(result)}")
    PlyData([PlyElement.describe(result, "vertex")]).write(path)
    print(f"Wrote {path}")
