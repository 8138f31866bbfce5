"""Times the distances beside batched NumPy, pyRiemann and POT on one thread, and prints Markdown tables."""

from functools import partial

import gaussgeo as gg
import numba_baselines
import numpy as np
import numpy_baselines
import ot
import scipy.linalg
from common import METRICS, main, normals, read, seconds, show, table, times
from pyriemann.geometry.distance import pairwise_distance

DIMENSIONS = [1, 2, 3, 5, 8, 16, 32, 64, 128]


def batch_size(metric, d):
    if metric in ("kl", "jeffreys"):
        return 1024 if d <= 16 else 256
    n = next(n for limit, n in [(3, 384), (8, 192), (32, 64), (64, 32), (np.inf, 16)] if d <= limit)
    return n // 2 if metric == "fisher_rao" and d > 8 else n


def per_pair(metric, a, b):
    return seconds(gg.cdist, a, b, metric, workers=1) / (len(a) * len(b))


def metrics(data):
    def row(metric):
        sets = ([normals(batch_size(metric, d), d, seed) for seed in (1, 2)] for d in DIMENSIONS)
        return [f"`{metric}`", *(show(per_pair(metric, a, b)) for a, b in sets)]

    table(["`cdist`, per pair", *(f"d = {d}" for d in DIMENSIONS)], map(row, METRICS))


def diagonals(data):
    def cell(metric, d):
        rng = np.random.default_rng(d)
        a, b = (gg.Gaussians.from_diagonal(rng.normal(size=(n, d)), rng.lognormal(0, 0.5, (n, d))) for n in (100, 1000))
        return show(per_pair(metric, a[: 16 if metric == "fisher_rao" else None], b))

    dims = [3, 16, 64, 256, 1024]
    rows = ([f"`{metric}`", *(cell(metric, d) for d in dims)] for metric in METRICS)
    table(["Diagonal `cdist`, per pair", *(f"d = {d}" for d in dims)], rows)


def library(metric, a, b):
    """The name of a library that computes the metric, and a call that does."""
    if metric == "calvo_oller":
        return "pyRiemann", lambda: pairwise_distance(gg.embed(a), gg.embed(b), metric="riemann") / np.sqrt(2)
    if metric == "wasserstein" and a.dim <= 32:  # POT takes minutes beyond
        return "POT", lambda: ot.gaussian.bures_wasserstein_distance(a.means, b.means, a.covariances, b.covariances)
    return None, None


def peers(data):
    def row(metric, d):
        a, b = (normals(batch_size(metric, d), d, seed) for seed in (1, 2))
        arrays = (a.means, a.covariances), (b.means, b.covariances)
        name, other = library(metric, a, b)
        calls = [partial(getattr(numpy_baselines, metric), *arrays), *([other] if other else [])]
        ours = partial(gg.cdist, *arrays, metric, workers=1)
        for call in calls:
            np.testing.assert_allclose(call(), ours(), rtol=1e-6)
        own, *theirs = (seconds(call) / len(a) ** 2 for call in [ours, *calls])
        cells = [f"{show(time)} ({times(time / own)})" for time in theirs]
        return [f"`{metric}`", str(d), show(own), cells[0], f"{name} {cells[1]}" if other else ""]

    with_peers = ["hilbert", "calvo_oller", "wasserstein", "bhattacharyya", "jeffreys"]
    table(["Per pair", "d", "gaussgeo", "NumPy", "Library"], (row(m, d) for m in with_peers for d in (3, 16, 128)))


def compiled(data):
    def cell(metric, d):
        a, b = ((g.means, g.covariances) for g in (normals(batch_size(metric, d), d, seed) for seed in (1, 2)))
        ours, theirs = partial(gg.cdist, a, b, metric, workers=1), partial(getattr(numba_baselines, metric), a, b)
        np.testing.assert_allclose(theirs(), ours(), rtol=1e-6)
        return times(seconds(theirs) / seconds(ours))

    dims, shown = [2, 3, 8, 16, 32], ["hilbert", "calvo_oller", "wasserstein", "bhattacharyya"]
    rows = ([f"`{metric}`", *(cell(metric, d) for d in dims)] for metric in shown)
    table(["numba's time over ours", *(f"d = {d}" for d in dims)], rows)


def numpy_hilbert(a, b):
    white = np.linalg.inv(np.linalg.cholesky(numpy_baselines.embed(a.means, a.covariances)))
    spectrum = np.linalg.eigvalsh(white @ numpy_baselines.embed(b.means, b.covariances) @ white.swapaxes(1, 2))
    return np.log(spectrum[:, -1] / spectrum[:, 0])


def repeated(call, *arguments):
    return seconds(lambda: [call(*arguments) for _ in range(1000)]) / 1000


def shapes(data):
    a, b = normals(1_000_000, 3, 1), normals(1_000_000, 3, 2)
    rows = [
        (
            "One `hilbert` pair, d = 3",
            repeated(gg.distance, a[0], b[0], "hilbert"),
            "`scipy.linalg.eigvalsh` on ready embeddings",
            repeated(scipy.linalg.eigvalsh, gg.embed(a[0]), gg.embed(b[0])),
        ),
        (
            "`distance`, a million `hilbert` pairs",
            seconds(gg.distance, a, b, "hilbert", workers=1),
            "NumPy",
            seconds(numpy_hilbert, a, b),
        ),
        (
            "`cdist`, 1 against a million",
            seconds(gg.cdist, a[:1], b, "hilbert", workers=1),
            "The reverse",
            seconds(gg.cdist, b, a[:1], "hilbert", workers=1),
        ),
    ]
    for n, d in (400, 4), (100, 32):
        p = normals(n, d).covariances
        own, theirs = seconds(gg.spd.pdist, p, workers=1), seconds(pairwise_distance, p, metric="riemann")
        rows.append((f"`spd.pdist`, {n} matrices, d = {d}", own, "pyRiemann's `pairwise_distance`", theirs))
    cells = ([call, show(own), peer, show(theirs), times(theirs / own)] for call, own, peer, theirs in rows)
    table(["Call", "Time", "Against", "Its time", "Ratio"], cells)


def real(data):
    shown = ["hilbert", "calvo_oller", "fisher_rao"]

    def row(path):
        g, rng = read(path).regularized(), np.random.default_rng(0)
        n = min(len(g), batch_size("hilbert", g.dim))
        sets = [g[rng.permutation(len(g))[:n]] for _ in range(2)]
        generated = [normals(n, g.dim, seed) for seed in (1, 2)]
        ratios = (times(per_pair(metric, *sets) / per_pair(metric, *generated)) for metric in shown)
        return [f"`{path.stem}`", str(g.dim), *ratios]

    paths = sorted(data.glob("*.npz")) if data else []
    table(["Time on real data, over generated", "d", *(f"`{metric}`" for metric in shown)], map(row, paths))


if __name__ == "__main__":
    main(__doc__, metrics, diagonals, peers, compiled, shapes, real)
