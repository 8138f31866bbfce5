"""Times neighbour search, k-means and the Jeffreys sum beside their peers, and prints Markdown tables.

The `bregman` section needs PYBREGMAN_PYTHON to name an interpreter that has pyBregMan, which wants NumPy 1.
"""

import os
import subprocess
import sys
import warnings
from pathlib import Path

import gaussgeo as gg
import numpy as np
from common import main, normals, read, seconds, show, table, times
from peers import clustering
from scipy.spatial import cKDTree

HERE = Path(__file__).parent


def scene(n):
    """Gaussians in three dimensions, spread out as splats are."""
    g = normals(n, 3)
    return gg.Gaussians(np.random.default_rng(0).uniform(0, 4 * n ** (1 / 3), (n, 3)), g.covariances)


def neighbors(data):
    splats = read(data / "splats_500k.npz") if data else scene(500_000)
    tenth = splats[np.random.default_rng(0).permutation(len(splats))[: len(splats) // 10]]
    means_only = seconds(lambda: cKDTree(splats.means).query(splats.means, 8))

    def row(metric):
        whole, part = (seconds(gg.nearest, g, g, 8, metric, workers=1) for g in (splats, tenth))
        return [f"`{metric}`", show(whole), times(whole / means_only), times(whole / part)]

    header = ["8 nearest of 500,000 splats", "Time", f"Over `cKDTree` ({show(means_only)})", "Over a tenth of them"]
    table(header, map(row, ["hilbert", "fisher_rao", "wasserstein", "bhattacharyya", "kl"]))


def scans(data):
    def row(name, g, metric):
        own, whole = (
            seconds(call, g, g, *more, metric, workers=1) for call, more in [(gg.nearest, [8]), (gg.cdist, [])]
        )
        return [name, f"`{metric}`", show(own), times(own / whole)]

    crowded, centred = normals(1500, 16), gg.Gaussians(np.zeros(3), normals(20_000, 3).covariances)
    cases = [("1,500 at d = 16", crowded, metric) for metric in ("hilbert", "bhattacharyya", "jeffreys")]
    cases.append(("20,000 at d = 3, one mean", centred, "calvo_oller"))
    table(["8 nearest, where means do not help", "Metric", "Time", "Over `cdist`"], (row(*case) for case in cases))


def kmeans(data):
    g, iterations = normals(5000, 3), 10
    model = clustering.Kmeans(n_clusters=32, max_iter=iterations, n_init=1, tol=0, random_state=0)
    with warnings.catch_warnings(action="ignore"):
        theirs = seconds(model.fit, gg.embed(g))

    def row(metric):
        assert gg.kmeans(g, 32, metric, rng=0, max_iter=iterations).iterations == iterations
        own = seconds(gg.kmeans, g, 32, metric, rng=0, max_iter=iterations, workers=1)
        return [f"`{metric}`", show(own), times(theirs / own)]

    header = ["k-means: 5,000 at d = 3, k = 32, 10 iterations", "Time", f"Against pyRiemann ({show(theirs)})"]
    table(header, map(row, ["calvo_oller", "fisher_rao"]))


def bregman(data):
    if "PYBREGMAN_PYTHON" not in os.environ:
        return print("\nPYBREGMAN_PYTHON is not set", file=sys.stderr)
    theirs = float(subprocess.check_output([os.environ["PYBREGMAN_PYTHON"], HERE / "pybregman_sum.py"]))
    own = seconds(gg.jeffreys_length, normals(10_000, 3, 1), normals(10_000, 3, 2), workers=1) / 10_000
    table(
        ["`jeffreys_length`, d = 3, 100 steps", "pyBregMan", "Ratio"], [[show(own), show(theirs), times(theirs / own)]]
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", gg.ConvergenceWarning)
    main(__doc__, neighbors, scans, kmeans, bregman)
