"""Prints the seconds that pyBregMan takes for a Jeffreys sum of 100 steps along its geodesic, at d = 3."""

import time
from itertools import pairwise

import numpy as np
from bregman.application.distribution.exponential_family.gaussian import FisherRaoKobayashiGeodesic, GaussianManifold
from bregman.base import LAMBDA_COORDS, Point
from bregman.dissimilarity.bregman import JeffreysDivergence

rng, manifold = np.random.default_rng(0), GaussianManifold(3)


def point():
    draws = rng.normal(size=(3, 8))
    return Point(LAMBDA_COORDS, np.concatenate([rng.normal(size=3), (draws @ draws.T / 8 + 0.1 * np.eye(3)).ravel()]))


def timed_sum():
    ends, start = (point(), point()), time.perf_counter()
    curve, jeffreys = FisherRaoKobayashiGeodesic(manifold, *ends), JeffreysDivergence(manifold)
    length = sum(np.sqrt(jeffreys(p, q)) for p, q in pairwise(curve.path(t) for t in np.linspace(0, 1, 101)))
    assert np.isfinite(length)
    return time.perf_counter() - start


print(min(timed_sum() for _ in range(5)))
