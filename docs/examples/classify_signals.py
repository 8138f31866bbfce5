"""Classifies simulated signals of four subjects by their covariances, and draws what recentring does to them."""

import argparse

import gaussgeo as gg
import matplotlib.pyplot as plt
import numpy as np
from gaussgeo.sklearn import Recenter, TangentSpace
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("output", nargs="?", default="classify_signals.png")
output = parser.parse_args().output

# The task strengthens one of two sources, and each subject's electrodes mix the sources a little differently.
rng = np.random.default_rng(0)
subjects, tasks = np.arange(320) // 80, np.arange(320) % 2
strengths = np.where(np.arange(8) == tasks[:, None], 1.25, 1)
noise = rng.normal(size=(4, 8, 8))
mixing = gg.spd.expm(0.12 * (noise + noise.swapaxes(1, 2)))
signals = rng.normal(size=(320, 250, 8)) * strengths[:, None] @ mixing[subjects]
covariances = gg.Gaussians.from_samples(signals).covariances

figure, axes = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
versions = {"As recorded": covariances, "Recentred": Recenter().fit_transform(covariances, groups=subjects)}
for ax, (name, matrices) in zip(axes, versions.items(), strict=True):
    classifier = make_pipeline(TangentSpace(), LogisticRegression())
    accuracy = cross_val_score(classifier, matrices, tasks, groups=subjects, cv=GroupKFold(4)).mean()
    plane = make_pipeline(TangentSpace(), PCA(2)).fit_transform(matrices)
    for task, marker in enumerate("ox"):
        ax.scatter(*plane[tasks == task].T, c=[f"C{i}" for i in subjects[tasks == task]], marker=marker, s=14)
    ax.set(title=f"{name}: {accuracy:.0%} right on a new subject", xticks=[], yticks=[])
    print(f"{name}: {accuracy:.2f}")
figure.savefig(output, dpi=90)
