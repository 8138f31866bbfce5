"""Times every metric at each d from 1 to 130, and looks for a size that costs more than a larger one.

Prints the worst such ratio for each metric, and exits 1 if one is above 1.5.
"""

import argparse
import time

import gaussgeo as gg
import numpy as np
from common import METRICS, normals, table
from threadpoolctl import threadpool_limits

LIMIT = 1.5
# The shape of each `cdist`, and how many times it is repeated in a round.
SHAPES = {"One pair": (1, 1, 5), "A few pairs": (1, 5, 2), "A batch": (6, 32, 2)}


def sweep(metric, sets, repeats, rounds):
    """The best time for each set. The sizes take turns, so that drift hits all alike."""
    best = np.full(len(sets), np.inf)
    for _ in range(rounds):
        for k, (a, b) in enumerate(sets):
            for _ in range(repeats):
                start = time.perf_counter()
                gg.cdist(a, b, metric, workers=1)
                best[k] = min(best[k], time.perf_counter() - start)
    return best


def worst(dims, times):
    """The largest ratio of one size's time to a larger size's, and those two sizes."""
    ratios = np.triu(times[:, None] / times, 1)
    smaller, larger = np.unravel_index(ratios.argmax(), ratios.shape)
    return ratios.max(), dims[smaller], dims[larger]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--metrics", nargs="+", choices=METRICS, default=METRICS)
    parser.add_argument("--dims", nargs="+", type=int, default=range(1, 131))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    dims = sorted(options.dims)
    found = {metric: [] for metric in options.metrics}
    with threadpool_limits(1):
        for rows, columns, repeats in SHAPES.values():
            sets = [(normals(rows, d, 1), normals(columns, d, 2)) for d in dims]
            for metric, cliffs in found.items():
                cliffs.append(worst(dims, sweep(metric, sets, repeats, options.rounds)))
    cell = "{:.2f}× (d = {} against {})".format
    table(["Worst ratio", *SHAPES], ([f"`{name}`", *(cell(*cliff) for cliff in row)] for name, row in found.items()))
    raise SystemExit(any(cliff[0] > LIMIT for row in found.values() for cliff in row))


if __name__ == "__main__":
    main()
