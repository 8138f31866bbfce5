"""Learns four filters that move the ten digits' Gaussians far apart under the exact Fisher-Rao distance."""

import argparse

import gaussgeo as gg
import gaussgeo.plot
import gaussgeo.torch
import matplotlib.pyplot as plt
import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.model_selection import train_test_split

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", nargs="?", default="learn_projection.png")
output = parser.parse_args().output

pixels, digits = load_digits(return_X_y=True)
train, test, train_digits, test_digits = train_test_split(pixels / 16, digits, stratify=digits, random_state=0)
classes = gg.Gaussians.from_samples([train[train_digits == digit] for digit in range(10)])
# Without noise, the filters would find the pixels that some digit never touches.
means, covariances = torch.tensor(classes.means), torch.tensor(classes.covariances + 0.01 * np.eye(64))
first, second = torch.triu_indices(10, 10, 1)

start = PCA(4).fit(train).components_.T
filters = torch.tensor(start, requires_grad=True)
optimizer = torch.optim.Adam([filters], lr=0.02)
for _ in range(200):
    m, c = means @ filters, filters.T @ covariances @ filters
    distances = gaussgeo.torch.distance((m[first], c[first]), (m[second], c[second]))
    optimizer.zero_grad()
    # Close pairs count most, as they are the ones that get confused.
    distances.pow(-2).mean().backward()
    optimizer.step()

figure, axes = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
for ax, name, projection in zip(
    axes, ["Principal components", "Learned"], [start, filters.detach().numpy()], strict=True
):
    accuracy = (
        QuadraticDiscriminantAnalysis().fit(train @ projection, train_digits).score(test @ projection, test_digits)
    )
    print(f"{name}: {accuracy:.3f} of the held-out digits are classified correctly.")
    points = test @ projection[:, :2]
    ax.scatter(*points.T, c=test_digits, cmap="tab10", s=8)
    for digit in range(10):
        own = gg.Gaussians.from_samples(points[test_digits == digit])
        gaussgeo.plot.ellipses(own, ax=ax, deviations=1.5, facecolor="none", edgecolor=f"C{digit}", linewidth=2)
        ax.annotate(str(digit), own.means, ha="center", va="center", size=14, weight="bold")
    ax.set(title=f"{name}: accuracy {accuracy:.3f}", xlabel="filter 1", ylabel="filter 2", xticks=[], yticks=[])
figure.savefig(output, dpi=90)
