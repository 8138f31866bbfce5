"""What the tests share: data, names and subprocesses."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import gaussgeo as gg
import numpy as np

TESTS = Path(__file__).parent
ROOT = TESTS.parent

TRUE_METRICS = ["fisher_rao", "hilbert", "calvo_oller", "hellinger", "wasserstein"]
SYMMETRIC = [*TRUE_METRICS, "jeffreys", "bhattacharyya"]
METRICS = [*SYMMETRIC, "kl"]
INVARIANT = [metric for metric in METRICS if metric != "wasserstein"]
CENTROID_METRICS = ["fisher_rao", "calvo_oller", "kl", "wasserstein"]
MEDIAN_METRICS = [metric for metric in CENTROID_METRICS if metric != "kl"]
CLUSTERINGS = ["kmeans", "kmedoids", "kcenter"]
COVARIANCES = ["full", "diagonal", "tied", "spherical"]
CURVES = ["fisher_rao", "hilbert", "calvo_oller", "wasserstein", "mixture", "exponential", "linear"]
CASES = json.loads((TESTS / "distances.json").read_text())

# Both sides of every size at which the kernels, or the libraries under them, change method.
DENSE = gg._core.DENSE_FROM
SIZES = sorted({*range(1, 13), 16, 17, 32, 33, 34, DENSE - 1, DENSE, 128, 129})


def random_gaussians(shape, d, seed=0, spread=1.0):
    rng = np.random.default_rng(seed)
    shape = np.atleast_1d(shape).astype(int).tolist()
    roots = rng.normal(size=(*shape, d, d + 2)) / np.sqrt(d + 2)
    covariances = roots @ roots.swapaxes(-1, -2) + 0.2 * np.eye(d)
    return gg.Gaussians(spread * rng.normal(size=(*shape, d)) / np.sqrt(d), covariances)


def varied_gaussians(n, d, seed=0):
    """Ordinary, distant, thin and nearly equal Gaussians in one batch, so that neighbouring lanes take other paths."""
    rng = np.random.default_rng(seed)
    g = random_gaussians(n, d, seed)
    means, covariances = g.means.copy(), g.covariances.copy()
    means[1::5] *= 300
    units = 10 ** rng.uniform(-2, 2, covariances[2::5].shape[:2])
    covariances[2::5] *= units[:, :, None] * units[:, None, :]
    means[3::5] = means[0] + 1e-6 * means[3::5]
    covariances[3::5] = covariances[0] + 1e-6 * covariances[3::5]
    return gg.Gaussians(means, covariances)


def blobs(k, each, d, seed=0):
    """k groups of similar Gaussians, far from one another, and the group of each."""
    g, groups = random_gaussians(k * each, d, seed, spread=0.3), np.arange(k * each) % k
    return gg.Gaussians(g.means + 100.0 * groups[:, None], np.eye(d) + 0.2 * g.covariances), groups


def mapped(g, matrix, shift=0.0):
    return gg.Gaussians(g.means @ matrix.T + shift, matrix @ g.covariances @ matrix.T)


def scaled(g, units):
    return mapped(g, np.diag(np.broadcast_to(units, g.dim)))


def pair_of(case):
    return gg.Gaussians(case["mean0"], case["cov0"]), gg.Gaussians(case["mean1"], case["cov1"])


def assert_same(g, h, tolerance=0.0):
    """Compares in units of the standard deviations of `h`."""
    assert g.shape == h.shape
    deviations = np.sqrt(np.einsum("...ii->...i", h.covariances))
    products = deviations[..., :, None] * deviations[..., None, :]
    np.testing.assert_allclose((g.means - h.means) / deviations, 0, atol=tolerance)
    np.testing.assert_allclose((g.covariances - h.covariances) / products, 0, atol=tolerance)


def missed_cases(cases, metric):
    """The reference cases that some driver gets wrong."""
    missed = []
    for d in {len(case["mean0"]) for case in cases}:
        group = [case for case in cases if len(case["mean0"]) == d]
        pairs = [pair_of(case) for case in group]
        a, b = (gg.concatenate(side) for side in zip(*pairs, strict=True))
        results = {
            "one pair": [gg.distance(p, q, metric) for p, q in pairs],
            "distance": gg.distance(a, b, metric),
            "cdist": [gg.cdist(p, q, metric)[0, 0] for p, q in pairs],
            "cdist of sets": [gg.cdist(p[None][[0] * 25], q[None][[0] * 25], metric)[-1, 3] for p, q in pairs[:6]],
        }
        if metric != "kl":
            results["reversed"] = gg.distance(b, a, metric)
            results["pdist"] = [gg.pdist(gg.concatenate(pair), metric)[0] for pair in pairs]
        for driver, values in results.items():
            for case, value in zip(group, values, strict=False):
                expected = case["expected"][metric]
                if not abs(value - expected) <= case["rtol"][metric] * expected:
                    missed.append((metric, driver, case["family"], d, float(value), expected))
    return missed


def run_python(*arguments, cwd=TESTS, **environment):
    """The output of a new interpreter, which must succeed."""
    command, environment = [sys.executable, *map(str, arguments)], os.environ | environment
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.strip()


def run_code(code, **environment):
    return run_python("-c", textwrap.dedent(code), **environment)


def assert_nearest(found, matrix, ranks=None):
    """`found` holds the least entries of each row of `matrix`, in order, with ties broken by `ranks`, then by index."""
    distances, indices = found
    np.testing.assert_allclose(distances, np.sort(matrix)[:, : indices.shape[1]], rtol=2e-10)
    np.testing.assert_allclose(distances, np.take_along_axis(matrix, indices, 1), rtol=2e-10)
    steps = np.diff(distances if ranks is None else np.take_along_axis(ranks, indices, 1))
    assert np.all((steps > 0) | ((steps == 0) & (np.diff(indices) > 0)))
