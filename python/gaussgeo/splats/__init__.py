"""Levels of detail for Gaussian-splat scenes. Reading and writing need the `splats` extra.

From a shell, `python -m gaussgeo.splats scene.ply --counts 125000 31000` does all three steps.

Examples
--------
>>> from gaussgeo import splats
>>> means = np.random.default_rng(0).random((1000, 3))
>>> scene = splats.Scene.from_arrays(means, scales=0.02, quaternions=[1, 0, 0, 0], opacities=0.8, colors=means)
>>> splats.levels(scene, [500, 50])
[Scene(n=500, columns=14), Scene(n=50, columns=14)]
"""

from ._levels import levels
from ._ply import read, write
from ._scene import Scene

__all__ = ["Scene", "levels", "read", "write"]
