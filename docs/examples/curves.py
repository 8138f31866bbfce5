"""Draws six curves between the same two Gaussians, with the Fisher-Rao length of each."""

import argparse

import gaussgeo as gg
import gaussgeo.plot
import matplotlib.pyplot as plt

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", nargs="?", default="curves.png")
output = parser.parse_args().output

a = gg.Gaussians([0, 0], [[0.5, 0.25], [0.25, 0.2]])
b = gg.Gaussians([4, 0.5], [[0.08, -0.1], [-0.1, 0.6]])

figure, axes = plt.subplots(2, 3, figsize=(10, 4.6), sharex=True, sharey=True, layout="constrained")
curves = "fisher_rao", "calvo_oller", "hilbert", "wasserstein", "mixture", "exponential"
for ax, curve in zip(axes.flat, curves, strict=True):
    gaussgeo.plot.geodesic(a, b, curve, ax=ax)
    length = gg.jeffreys_length(a, b, 10_000, curve)
    ax.set(title=f"{curve}: length {length:.2f}", aspect="equal", xticks=[], yticks=[])
figure.savefig(output, dpi=90)
print(f"Wrote {output}. The Fisher-Rao distance is {gg.distance(a, b):.2f}.")
