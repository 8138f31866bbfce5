"""Compares the colour statistics of every 8×8 patch of a photo with those of every other."""

import time

import gaussgeo as gg
import numpy as np
from sklearn.datasets import load_sample_image

SIDE = 8

photo = load_sample_image("china.jpg")
rows, columns = photo.shape[0] // SIDE, photo.shape[1] // SIDE
patches = photo[: rows * SIDE, : columns * SIDE].reshape(rows, SIDE, columns, SIDE, 3).swapaxes(1, 2)

# Flat patches, as in the sky, have singular covariances until they are regularized.
g = gg.Gaussians.from_samples(patches.reshape(-1, SIDE * SIDE, 3)).regularized(1e-3)
print(f"{len(g):,} Gaussians of dimension {g.dim}; instruction set: {gg.simd_level()}")

for metric in ("hilbert", "fisher_rao"):
    start = time.perf_counter()
    distances = gg.pdist(g, metric)
    seconds = time.perf_counter() - start
    print(
        f"{metric:>10}: {distances.size:,} distances in {seconds:.2f} s, "
        f"{distances.size / seconds / 1e6:.1f} million a second; median {np.median(distances):.3f}"
    )

distances, indices = gg.nearest(g, g, 2)
loneliest = int(distances[:, 1].argmax())
row, column = divmod(loneliest, columns)
print(
    f"The most unusual patch is at x = {column * SIDE}, y = {row * SIDE}: {distances[loneliest, 1]:.3f} from any other"
)
