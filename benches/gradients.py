"""Times the gradients of every metric. `jobs.py` sets them beside autograd."""

import gaussgeo as gg
import numpy as np
from common import METRICS, main, normals, seconds, show, table

DIMS = [3, 16, 64]


def sums(data):
    def cell(d, metric):
        a, b = (normals(600 // d + 8, d, seed) for seed in range(2))
        return show(seconds(gg.cdist_gradient, a, b, np.ones((len(a), len(b))), metric, workers=1) / len(a) / len(b))

    rows = ([f"`{metric}`", *(cell(d, metric) for d in DIMS)] for metric in METRICS)
    table(["`cdist_gradient`, per pair", *(f"d = {d}" for d in DIMS)], rows)


if __name__ == "__main__":
    main(__doc__, sums)
