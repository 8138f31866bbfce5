"""Saves the results of every call that draws or chooses, to compare between instruction sets."""

import sys

import gaussgeo as gg
import numpy as np
from support import DENSE, random_gaussians


def results():
    grid = gg.Gaussians(0.3 * np.indices((30, 23)).reshape(2, -1).T, [[0.7, 0.2], [0.2, 0.4]])
    repeated = random_gaussians(90, 2, spread=5)[np.arange(1001) % 90]
    sets = {"grid": grid, "repeated": repeated, "many": random_gaussians(6501, 3, spread=5)}
    sets |= {f"d = {d}": random_gaussians(n, d, spread=2) for n, d in [(670, 10), (45, DENSE)]}
    for name, g in sets.items():
        mixture = gg.Mixture(np.ones(len(g)), g)
        yield f"{name}: sample", mixture.sample(3000, rng=1)
        yield f"{name}: kl tree", mixture.merge_tree("kl", exact=False).children
        yield f"{name}: simplify", mixture.simplify(6, rng=1).mixture.weights
        for metric in "hellinger", "wasserstein":
            yield f"{name}: {metric} kcenter", gg.kcenter(g, 20, metric, rng=1).indices
        # On the grid, last digits decide between equally near centres, and between equal squared errors.
        if g is not grid:
            yield f"{name}: l2 tree", mixture.merge_tree("l2", exact=False).children
            yield f"{name}: kmeans", gg.kmeans(g, 9, "kl", rng=1).labels
            yield f"{name}: kmedoids", gg.kmedoids(g, 9, "jeffreys", rng=1).indices
            yield f"{name}: nearest", gg.nearest(g[:200], g, 4, "hilbert")[1]


if __name__ == "__main__":
    np.savez(sys.argv[1], **dict(results()))
