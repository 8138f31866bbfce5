"""Times a loss and its four gradients through PyTorch, beside autograd, and the NumPy drivers."""

import gaussgeo as gg
import gaussgeo.torch
import numpy as np
import torch
from common import METRICS, main, normals, seconds, show, table, times

DIMS = [3, 16, 64]


def calvo_oller(a, b):
    def root(means, covariances):
        column = torch.nn.functional.pad(means, (0, 1), value=1)[..., None]
        return torch.linalg.cholesky(torch.nn.functional.pad(covariances, (0, 1, 0, 1)) + column @ column.mT)

    ratio = torch.linalg.solve_triangular(root(*a), root(*b), upper=False)
    return torch.linalg.eigvalsh(ratio @ ratio.mT).log().square().sum(-1) / 2


def wasserstein(a, b):
    root = torch.linalg.cholesky(a[1])
    overlap = torch.linalg.eigvalsh(root.mT @ b[1] @ root).sqrt().sum(-1)
    return (a[0] - b[0]).square().sum(-1) + (a[1] + b[1]).diagonal(0, -1, -2).sum(-1) - 2 * overlap


def pairs(d):
    return [normals(200_000 // d**2, d, seed) for seed in range(2)]


def against_autograd(data):
    torch.set_num_threads(1)

    def cell(d, metric, peer):
        a, b = ([torch.tensor(x, requires_grad=True) for x in (g.means, g.covariances)] for g in pairs(d))
        ours = seconds(lambda: gg.torch.distance(a, b, metric, True, workers=1).sum().backward())
        return f"{show(ours / len(a[0]))} ({times(seconds(lambda: peer(a, b).sum().backward()) / ours)})"

    peers = {"calvo_oller": calvo_oller, "wasserstein": wasserstein, "fisher_rao": calvo_oller}
    rows = ([f"`{metric}`", *(cell(d, metric, peer) for d in DIMS)] for metric, peer in peers.items())
    table(["Forward and backward, per pair", *(f"d = {d}" for d in DIMS)], rows)


def sums(data):
    def cell(d, metric):
        a, b = (normals(600 // d + 8, d, seed) for seed in range(2))
        return show(seconds(gg.cdist_gradient, a, b, np.ones((len(a), len(b))), metric, workers=1) / len(a) / len(b))

    rows = ([f"`{metric}`", *(cell(d, metric) for d in DIMS)] for metric in METRICS)
    table(["`cdist_gradient`, per pair", *(f"d = {d}" for d in DIMS)], rows)


if __name__ == "__main__":
    main(__doc__, against_autograd, sums)
