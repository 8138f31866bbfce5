"""Times the reduction of a tracker's mixture and the distances between mixtures, and scores retrieval by them.

    python benches/mixture_jobs.py [--data DIR] [reduction | distances | retrieval ...]

DIR holds tracking_ais_gmphd.npz. Without it that set is generated.
"""

import gaussgeo as gg
import numpy as np
from common import main, normals, seconds, show, table
from mixtures import load
from scipy.spatial.distance import cdist
from sklearn.datasets import load_digits, load_sample_images
from sklearn.mixture import GaussianMixture

KINDS = [("transport", "wasserstein"), ("transport", "fisher_rao"), ("variational_kl",), ("ise",), ("cauchy_schwarz",)]


def quoted(names):
    return ", ".join(f"`{name}`" for name in names)


def reduction(data):
    def build_and_reduce(weights, means, covariances):
        return gg.Mixture(weights, (means, covariances)).reduce(prune=0, workers=1)

    tracker = load("tracker", data)
    order = np.random.default_rng(0).permutation(len(tracker))
    parts = [tracker[order[:n]] for n in (20, 100, 300, 2000)]
    times = [
        seconds(build_and_reduce, part.weights, part.components.means, part.components.covariances) for part in parts
    ]
    table(["Components, d = 4", *(f"{len(part):,}" for part in parts)], [["`reduce(prune=0)`", *map(show, times)]])


def distances(_):
    from ot.gmm import gmm_ot_loss

    def column(k):
        weights = np.random.default_rng(0).dirichlet(np.ones(k), 100)
        mixtures = [gg.Mixture(row, normals(k, 3, seed)) for seed, row in enumerate(weights)]
        ours = [seconds(gg.mixture_cdist, mixtures[:50], mixtures[50:], *kind, workers=1) / 50**2 for kind in KINDS]
        p, q = (mix.components for mix in mixtures[:2])
        return map(show, [*ours, seconds(gmm_ot_loss, p.means, q.means, p.covariances, q.covariances, *weights[:2])])

    rows = zip([*map(quoted, KINDS), "POT's `gmm_ot_loss`"], column(5), column(20), strict=True)
    table(["A pair among 50 by 50, d = 3", "5 components", "20 components"], rows)


def digits():
    images, classes = load_digits(return_X_y=True)
    pixels = gg.Gaussians(np.indices((8, 8)).reshape(2, -1).T, np.eye(2) / 4)
    return [gg.Mixture(ink / ink.sum(), pixels).simplify(6, refine=False).mixture for ink in images], classes


def patches():
    photos = np.array(load_sample_images().images)[:, :384]
    photos = photos + np.random.default_rng(0).uniform(size=photos.shape)
    squares = photos.reshape(12, 2, 32, 10, 2, 32, 3).transpose(0, 3, 1, 4, 2, 5, 6).reshape(-1, 32 * 32, 3)
    mixtures = [gg.Mixture.from_sklearn(GaussianMixture(5, random_state=0).fit(square)) for square in squares]
    return mixtures, np.arange(len(squares)) // 4


def retrieval(_):
    def column(mixtures, classes):
        def score(table):
            np.fill_diagonal(table, np.inf)
            return np.mean(classes[table.argmin(axis=1)] == classes)

        def score_of_rows(k, method, seed):
            roots = np.sqrt(gg.quantize(mixtures, k, method, rng=seed).weights)
            return score(cdist(roots, roots))

        scores = {quoted(kind): score(gg.mixture_cdist(mixtures, mixtures, *kind)) for kind in KINDS}
        for k in 64, 256:
            for method in "merge", "kmeans", "kcenter":
                scores[f"`quantize` to {k}, `{method}`"] = np.mean(
                    [score_of_rows(k, method, seed) for seed in range(3)]
                )
        return scores

    first, second = column(*digits()), column(*patches())
    table(["Compared by", "Digits", "Patches"], ([name, f"{first[name]:.2f}", f"{second[name]:.2f}"] for name in first))


if __name__ == "__main__":
    main(__doc__, reduction, distances, retrieval)
