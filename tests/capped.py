"""Runs calls under caps on memory, each in a forked process, and prints those that neither end nor raise MemoryError.

Usage: python capped.py VALUES KILOBYTES..., where VALUES is about how many numbers a batch holds.
"""

import os
import resource
import signal
import sys
import traceback
from contextlib import suppress

import gaussgeo as gg
import numpy as np

CALLS = [
    "g.is_valid()",
    "gg.Gaussians(g.means, g.covariances * (g.means[:, :1, None] > 0)).regularized()",
    "gg.Gaussians.from_samples(g.covariances)",
    "gg.unembed(gg.embed(g))",
    "gg.concatenate([g, g])",
    "gg.distance(g, g[::-1])",
    "gg.distance(g, g, 'wasserstein')",
    "gg.cdist(g[:50], g[:2000], 'kl')",
    "gg.distance_and_gradient(g, g[0], 'kl')",
    "gg.cdist_gradient(g[:2], g, np.ones((2, len(g))), 'kl')",
    "gg.pdist(g[:300], 'hilbert')",
    "gg.spd.pdist(g.covariances[:300])",
    "gg.geodesic(g, g[::-1], [0.3, 0.6], 'calvo_oller')",
    "gg.exp(g, gg.log(g, g[::-1]))",
    "gg.nearest(g[:500], g, 3, 'hellinger')",
    "gg.NeighborIndex(g, 'kl').query_radius(g[:50], 5)",
    "gg.nearest(diagonal[:200], diagonal, 3, 'jeffreys')",
    "gg.cdist(g[:20], gg.Gaussians(g.means[:2000], g.covariances[0]), 'bhattacharyya')",
    "gg.centroid(g, 'wasserstein')",
    "gg.centroid(g, 'calvo_oller')",
    "gg.enclosing_ball(g[:300], 'hilbert', tolerance=0.1)",
    "gg.kcenter(g, 3, rng=0)",
    "gg.kmedoids(g[:1000], 3, 'jeffreys', rng=0)",
    "gg.kmeans(g, 3, 'kl', max_iter=2, rng=0)",
    "mixture.logpdf(mixture.sample(200, rng=0))",
    "mixture.merge_tree(exact=False).cut(2)",
    "gg.quantize([mixture, mixture], 3, 'kcenter', rng=0)",
    "few.simplify(2, rng=0)",
    "gg.mixture_kl(few, few, 1000, rng=0)",
    "gg.mixture_ise(few, few)",
    "gg.mixture_cdist([few, few], [few])",
    "few.reduce()",
]


def arguments(n, d):
    rng = np.random.default_rng(0)
    g = gg.Gaussians(rng.normal(size=(n, d)), rng.uniform(1, 2, (n, d, 1)) * np.eye(d) + 0.1)
    weights = np.ones(n)
    mixtures = {"mixture": gg.Mixture(weights, g), "few": gg.Mixture(weights[:200], g[:200])}
    return {"gg": gg, "np": np, "g": g, "diagonal": gg.Gaussians.from_diagonal(g.means, g.variances), **mixtures}


def survives(call, names, kilobytes):
    if os.fork():
        return os.wait()[1] == 0
    try:
        signal.alarm(120)
        with open("/proc/self/statm") as status:
            cap = int(status.read().split()[0]) * resource.getpagesize() + 1024 * kilobytes
        resource.setrlimit(resource.RLIMIT_AS, (cap, resource.RLIM_INFINITY))
        with suppress(MemoryError):
            eval(call, names)
        resource.setrlimit(resource.RLIMIT_AS, (resource.RLIM_INFINITY,) * 2)
        assert gg.distance(([0], [[1]]), ([3], [[1]]), "wasserstein") == 3
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


if __name__ == "__main__":
    values, *caps = map(int, sys.argv[1:])
    for d in 3, 20, round((values / 4) ** 0.5):
        names = arguments(max(values // d**2, 4), d)
        for call in CALLS:
            for kilobytes in caps:
                if not survives(compile(call, call, "eval"), names, kilobytes):
                    print(f"{call} at d = {d} with {kilobytes} kB", flush=True)
