"""Smooths and resamples a noisy ring of diffusion tensors, whose background is zeros."""

import argparse

import gaussgeo as gg
import gaussgeo.plot
import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", nargs="?", default="smooth_tensors.png")
output = parser.parse_args().output

# Fibres run around the ring.
places = np.stack(np.meshgrid(*[np.arange(15) - 7.0] * 2, indexing="ij"), axis=-1)
radii = np.linalg.norm(places, axis=-1)
mask = (radii > 2.5) & (radii < 7.3)
along = np.pad(places[mask][:, ::-1] * [-1, 1] / radii[mask][:, None], ((0, 0), (0, 1)))
truth = 0.2 * np.eye(3) + 1.3 * along[:, :, None] * along[:, None]
field = np.zeros((15, 15, 3, 3))
steps = np.random.default_rng(0).normal(size=(len(truth), 10, 3)) @ gg.spd.powm(truth, 0.5)
field[mask] = gg.Gaussians.from_samples(steps).covariances

# Each voxel of the mask becomes the mean of its neighbours within the mask.
windows = sliding_window_view(np.pad(field, [(1, 1), (1, 1), (0, 0), (0, 0)]), (3, 3), axis=(0, 1))
weights = sliding_window_view(np.pad(mask, 1), (3, 3)) * np.outer([1, 2, 1], [1, 2, 1])
smooth = np.zeros_like(field)
smooth[mask] = gg.spd.mean(np.moveaxis(windows[mask], (1, 2), (3, 4)), weights=weights[mask], axis=(1, 2))

# A point between voxels is the mean of the four around it, with bilinear weights.
finer = np.stack(np.meshgrid(*[np.arange(0, 14, 2 / 3)] * 2), axis=-1).reshape(-1, 2)
finer = finer[mask[*finer.round().astype(int).T]]
corners = np.floor(finer).astype(int)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
shares = (1 - np.abs(corners - finer[:, None])).prod(axis=-1) * mask[*corners.T].T
resampled = gg.spd.mean(smooth[corners[..., 0], corners[..., 1]], weights=shares, axis=1)

errors = [gg.spd.distance(tensors[mask], truth).mean() for tensors in (field, smooth)]
panels = [
    (f"Noisy: error {errors[0]:.2f}", places[mask], field[mask], 0.38),
    (f"Smoothed: error {errors[1]:.2f}", places[mask], smooth[mask], 0.38),
    ("Resampled", finer - 7, resampled, 0.27),
]
figure, axes = plt.subplots(1, 3, figsize=(10, 3.6), layout="constrained")
for ax, (title, centres, tensors, size) in zip(axes, panels, strict=True):
    gaussgeo.plot.ellipses((centres, tensors[:, :2, :2]), ax=ax, deviations=size, alpha=0.9)
    ax.set(title=title, aspect="equal", xticks=[], yticks=[])
figure.savefig(output, dpi=90)
print(f"Wrote {output}. The mean error fell from {errors[0]:.2f} to {errors[1]:.2f}.")
