"""Describes a photo as a mixture over (x, y, R, G, B), simplifies the mixture, and draws the photo again from it."""

import argparse

import gaussgeo as gg
import gaussgeo.plot
import matplotlib.pyplot as plt
import numpy as np
from scipy.special import softmax
from sklearn.datasets import load_sample_image

SIDE = 4


def fit(photo: np.ndarray) -> gg.Mixture:
    """One component for each small square of pixels."""
    y, x = np.indices(photo.shape[:2])
    pixels = np.dstack([x, y, photo]).reshape(len(photo) // SIDE, SIDE, -1, SIDE, 5).swapaxes(1, 2)
    squares = gg.Gaussians.from_samples(pixels.reshape(-1, SIDE * SIDE, 5))
    # A pixel has a width, and its colour some noise.
    components = gg.Gaussians(squares.means, squares.covariances + np.diag([1 / 12, 1 / 12, 4, 4, 4]))
    return gg.Mixture(np.ones(len(components)), components)


def paint(mixture: gg.Mixture, height: int, width: int) -> np.ndarray:
    """The expected colour at each position."""
    means, covariances = mixture.components.means, mixture.components.covariances
    precisions = np.linalg.inv(covariances[:, :2, :2])
    log_peaks = np.log(mixture.weights) + np.linalg.slogdet(precisions)[1] / 2
    image = np.empty((height, width, 3))
    for y in range(height):
        offsets = np.column_stack([np.arange(width), np.full(width, y)]) - means[:, None, :2]
        pulls = offsets @ precisions
        shares = softmax(log_peaks[:, None] - np.sum(pulls * offsets, axis=-1) / 2, axis=0)
        image[y] = np.einsum("kx,kxc->xc", shares, means[:, None, 2:] + pulls @ covariances[:, :2, 2:])
    return np.clip(image / 255, 0, 1)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", nargs="?", default="photo_mixture.png")
parser.add_argument("--components", type=int, default=300)
arguments = parser.parse_args()

photo = load_sample_image("china.jpg")[:424].reshape(212, 2, 320, 2, 3).mean(axis=(1, 3))
original = fit(photo)
simple = original.simplify(arguments.components).mixture

figure, axes = plt.subplots(1, 3, figsize=(11, 2.8), sharex=True, sharey=True, layout="constrained")
colours = np.clip(simple.components.means[:, 2:] / 255, 0, 1)
gaussgeo.plot.ellipses(simple.components, ax=axes[1], facecolor=colours, edgecolor="0.3", linewidth=0.3, alpha=0.8)
axes[0].imshow(photo / 255)
axes[2].imshow(paint(simple, *photo.shape[:2]))
titles = "The photo", f"{len(original.weights):,} Gaussians merged to {len(simple.weights)}", "Drawn again from those"
for ax, title in zip(axes, titles, strict=True):
    ax.set(title=title, aspect="equal", xticks=[], yticks=[])
figure.savefig(arguments.output, dpi=90)
print(f"Wrote {arguments.output}")
