"""Times every operation but the mixtures', at two sizes, on two threads, and beside its peers. Prints Markdown tables.

The `rust` section needs cargo. The `bregman` section needs PYBREGMAN_PYTHON to name an interpreter that has pyBregMan,
which wants NumPy 1.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import gaussgeo as gg
import numpy as np
from common import main, normals, read, seconds, show, table, times
from pyriemann.clustering import Kmeans
from scipy.spatial import cKDTree

HERE = Path(__file__).parent


def scene(n):
    """Gaussians in three dimensions, spread out as splats are."""
    g = normals(n, 3)
    return gg.Gaussians(np.random.default_rng(0).uniform(0, 4 * n ** (1 / 3), (n, 3)), g.covariances)


def threaded_calls(n):
    """Calls on n Gaussians or n pairs, as (function, arguments, keywords)."""
    a, b, spread, side = normals(n, 3, 1), normals(n, 3, 2), scene(n), round((100 * n) ** 0.5)
    v, index, seeded = gg.log(a, b), gg.NeighborIndex(spread, "hilbert"), {"rng": 0}
    samples, mixture = np.random.default_rng(0).normal(size=(n, 20, 3)), gg.Mixture(np.ones(100), a[:100])
    return {
        "`from_samples`, 20 each": (gg.Gaussians.from_samples, [samples], {}),
        "`is_valid`": (a.is_valid, [], {}),
        "`regularized`": (a.regularized, [], {}),
        "`distance`": (gg.distance, [a, b], {}),
        "`cdist`, `hilbert`, 100n pairs": (gg.cdist, [a[:side], b[:side], "hilbert"], {}),
        "`pdist`, `hilbert`, 50n pairs": (gg.pdist, [a[:side], "hilbert"], {}),
        "`spd.distance`": (gg.spd.distance, [a.covariances, b.covariances], {}),
        "`spd.cdist`, 100n pairs": (gg.spd.cdist, [a.covariances[:side], b.covariances[:side]], {}),
        "`spd.pdist`, 50n pairs": (gg.spd.pdist, [a.covariances[:side]], {}),
        "`fisher_rao_bounds`": (gg.fisher_rao_bounds, [a, b], {}),
        "`geodesic`, the midpoint": (gg.geodesic, [a, b, 0.5], {}),
        "`log`": (gg.log, [a, b], {}),
        "`exp`": (gg.exp, [a, v], {}),
        "`norm`": (gg.norm, [a, v], {}),
        "`jeffreys_length`, 100 steps": (gg.jeffreys_length, [a, b], {}),
        "`nearest`, `hilbert`, k = 8": (gg.nearest, [spread, spread, 8, "hilbert"], {}),
        "`NeighborIndex`, `hilbert`": (gg.NeighborIndex, [spread, "hilbert"], {}),
        "`query`, k = 8": (index.query, [spread, 8], {}),
        "`query_radius`, r = 4": (index.query_radius, [spread, 4.0], {}),
        "`centroid`": (gg.centroid, [a], {}),
        "`enclosing_ball`": (gg.enclosing_ball, [a], {}),
        "`kcenter`, k = 32": (gg.kcenter, [a, 32], seeded),
        "`kmedoids`, `hilbert`, k = 32": (gg.kmedoids, [a, 32, "hilbert"], seeded),
        "`kmeans`, k = 32, 10 iterations": (gg.kmeans, [a, 32], seeded | {"max_iter": 10}),
        "`logpdf`, 100 components": (mixture.logpdf, [a.means], {}),
    }


def conversions(n):
    g = normals(n, 3)
    splat, embedded = g.to_scale_rotation(), gg.embed(g)
    factors, variances = np.linalg.cholesky(g.covariances), g.variances
    return {
        "`Gaussians`": seconds(gg.Gaussians, g.means, g.covariances),
        "`from_cholesky`": seconds(gg.Gaussians.from_cholesky, g.means, factors),
        "`from_precision`": seconds(gg.Gaussians.from_precision, g.means, g.covariances),
        "`from_diagonal`": seconds(gg.Gaussians.from_diagonal, g.means, variances),
        "`embed`": seconds(gg.embed, g),
        "`unembed`": seconds(gg.unembed, embedded),
        "`to_scale_rotation`": seconds(g.to_scale_rotation),
        "`from_scale_rotation`": seconds(gg.Gaussians.from_scale_rotation, g.means, *splat),
        "`concatenate`": seconds(gg.concatenate, [g, g]),
    }


def operations(data):
    sizes = [1000, 20_000, 200_000]
    calls, converted = [threaded_calls(n) for n in sizes], [conversions(n) for n in sizes]

    def row(name):
        alone = [
            seconds(call, *arguments, workers=1, **keywords) for call, arguments, keywords in (c[name] for c in calls)
        ]
        call, arguments, keywords = calls[-1][name]
        return [name, *map(show, alone), times(alone[-1] / seconds(call, *arguments, workers=2, **keywords))]

    rows = [*map(row, calls[0]), *([name, *(show(c[name]) for c in converted), ""] for name in converted[0])]
    table(["d = 3", *(f"n = {n:,}" for n in sizes), "Gain from two threads"], rows)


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
    model = Kmeans(n_clusters=32, max_iter=iterations, n_init=1, tol=0, random_state=0)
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


def rust(data):
    # With the bindings selected, the core is not compiled again after a wheel's build.
    packages = ["--package", "gaussgeo-benches", "--package", "gaussgeo-python"]
    subprocess.run(["cargo", "build", "--quiet", "--release", *packages, "--bins"], cwd=HERE, check=True)

    def cell(d, form, job):
        g = normals(600 // d + 24, d)
        matrices = g.variances if form == "diagonal" else g.covariances
        g = gg.Gaussians.from_diagonal(g.means, matrices) if form == "diagonal" else g
        with tempfile.NamedTemporaryFile() as file:
            np.concatenate([g.means.ravel(), matrices.ravel()]).tofile(file.name)
            program = HERE.parent / "target/release/same_call"
            native = float(subprocess.check_output([program, file.name, form, str(d), "fisher_rao", job]))
        weights = [np.ones((len(g), len(g)))] if job == "cdist_gradient" else []
        return times(seconds(getattr(gg, job), g, g, *weights, workers=1) / native)

    jobs = [(form, job) for job in ("cdist", "cdist_gradient") for form in ("covariance", "diagonal")]
    rows = ([f"`{job}`, {form}", *(cell(d, form, job) for d in (3, 16, 64))] for form, job in jobs)
    table(["Python's time over Rust's, `fisher_rao`", "d = 3", "d = 16", "d = 64"], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", gg.ConvergenceWarning)
    main(__doc__, operations, neighbors, scans, kmeans, bregman, rust)
