"""Data, timing and tables for the benchmarks."""

import argparse
import time
from pathlib import Path

import gaussgeo as gg
import numpy as np
from threadpoolctl import threadpool_limits

METRICS = ["fisher_rao", "hilbert", "calvo_oller", "wasserstein", "bhattacharyya", "hellinger", "kl", "jeffreys"]


def normals(n, d, seed=0):
    """Standard normal means, and well-conditioned Wishart covariances."""
    rng = np.random.default_rng([seed, n, d])
    draws = rng.normal(size=(n, d, 2 * d + 2))
    return gg.Gaussians(rng.normal(size=(n, d)), draws @ draws.swapaxes(1, 2) / (2 * d + 2) + 0.1 * np.eye(d))


def read(path):
    """The Gaussians of an .npz file: `means` with `covariances`, or with `log_scales` and `quats_wxyz`."""
    arrays = np.load(path)
    if "covariances" in arrays:
        return gg.Gaussians(arrays["means"], arrays["covariances"])
    return gg.Gaussians.from_scale_rotation(arrays["means"], np.exp(arrays["log_scales"]), arrays["quats_wxyz"])


def seconds(call, *arguments, budget=0.5, **keywords):
    """The best of as many runs as fit in the budget."""
    times = []
    while sum(times) < budget and len(times) < 100:
        start = time.perf_counter()
        call(*arguments, **keywords)
        times.append(time.perf_counter() - start)
    return min(times)


def show(time):
    for unit, name in (1, "s"), (1e-3, "ms"), (1e-6, "µs"):
        if time >= 0.9995 * unit:
            return f"{time / unit:.3g} {name}"
    return f"{time * 1e9:.3g} ns"


def times(ratio):
    return f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2f}×" if ratio < 2 else f"{ratio:.1f}×"


def table(header, rows):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(row) + " |", flush=True)


def main(description, *sections):
    """Runs the sections that the command line names, or all, with the peers held to one thread."""
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, help="a folder of real sets, as .npz files")
    parser.add_argument("sections", nargs="*", default=list(by_name), help=", ".join(by_name))
    options = parser.parse_args()
    print(f"gaussgeo {gg.__version__} on {gg.simd_level()}")
    with threadpool_limits(1):
        for name in options.sections:
            by_name[name](options.data)
