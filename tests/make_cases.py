"""Writes pairs of normals with their distances from the oracle. A pair is (mean0, cov0, mean1, cov1)."""

import argparse
import json
from pathlib import Path

import numpy as np
import oracle

EPSILON = np.finfo(float).eps

# The accuracy that docs/mathematics.md promises.
TOLERANCE = 1e-10
TIMES_THE_ROUNDING = 200
FAR_FISHER_RAO = 11
FAR_TOLERANCE = 1e-6

# The larger pairs are all well-conditioned, and would take long to solve four more times.
LARGEST_DISTURBED_DIM = 11
# Lengths in a larger ratio than this belong to different geodesics.
DISTINCT = 1.001


def symmetric(a):
    return (a + a.T) / 2


def rotation(d, rng):
    return np.linalg.qr(rng.normal(size=(d, d)))[0]


def covariance(d, rng, condition=10.0):
    axes = rotation(d, rng)
    return symmetric((axes * np.geomspace(condition**-0.5, condition**0.5, d) * rng.uniform(0.8, 1.25, d)) @ axes.T)


def random_pair(d, rng, condition=10.0):
    return rng.normal(size=d), covariance(d, rng, condition), rng.normal(size=d), covariance(d, rng, condition)


def in_units(pair, first, second):
    return pair[0] * first, pair[1] * np.outer(first, first), pair[2] * second, pair[3] * np.outer(second, second)


def far_apart(d, reach, rng):
    m0, c0, m1, c1 = random_pair(d, rng)
    return m0, c0, m1 * reach, c1


def several_geodesics(d, count, rng):
    """2·count far pairs with two geodesics. In half of them, the one found from Ω = 0 is not the shortest."""
    wanted = {True: count, False: count}
    while any(wanted.values()):
        small = np.exp(rng.uniform(-6.5, -4))
        large = np.exp(rng.uniform(1, 3.5))
        reach = np.exp(rng.uniform(5, 7.5))
        s = np.r_[large, small, np.exp(rng.normal(size=d - 2) * 2)]
        m = np.r_[reach, reach * np.exp(rng.uniform(-4.5, -2)), rng.normal(size=d - 2) * 3]
        root = np.linalg.cholesky(covariance(d, rng)) @ rotation(d, rng)
        origin = rng.normal(size=d)
        pair = origin, symmetric(root @ root.T), origin + root @ m, symmetric((root * s * s) @ root.T)
        lengths = oracle.distances(*pair, rng)[1]
        misleading = lengths[0] > min(lengths) * DISTINCT
        if max(lengths) > min(lengths) * DISTINCT and wanted[misleading]:
            wanted[misleading] -= 1
            yield pair


def pairs(rng):
    """Each pair with the name of its family. Add new ones at the end, so that the others keep their random numbers."""
    common = np.array([[1.1, 0.9], [0.9, 1.1]])
    yield "published", (np.zeros(2), np.diag([1, 0.1]), np.ones(2), np.diag([0.1, 1]))
    yield "published", (np.array([-1.0, 0]), common, np.array([6.0, 3]), common)
    for d in 1, 2, 3, 4, 5, 7, 9, 16, 17, 33:
        for _ in range(3 if d < 6 else 1):
            yield "ordinary", random_pair(d, rng)
    for d in 1, 2, 3, 5, 9:
        m0, c0, m1, c1 = random_pair(d, rng)
        thin = covariance(d, rng, 1e10)
        yield "identical", (m0, thin, m0, thin)
        for gap in 1e-3, 1e-6, 1e-9:
            yield "near", (m0, c0, m0 + gap * m1, c0 + gap * (c1 - covariance(d, rng)))
        yield "repeated_eigenvalues", (m0, c0, m0, c1)
        yield "repeated_eigenvalues", (m0, c0, m1, c0)
        yield "repeated_eigenvalues", (m0, c0, m0, 4 * c0)
        yield "repeated_eigenvalues", (m0, np.eye(d), m1, 0.25 * np.eye(d))
        yield "far_from_origin", (m0 + 1e7, c0, m1 + 1e7, c1)
        for size in 1e-60, 1e60:
            yield "tiny_or_huge", in_units(random_pair(d, rng), np.full(d, size), np.full(d, size))
        units = rng.permutation(np.geomspace(1e-6, 1e6, d))
        yield "mixed_units", in_units(random_pair(d, rng), units, units)
    for d in 1, 2, 3, 5:
        for reach in 1e2, 1e4, 1e6:
            yield "far_apart", far_apart(d, reach, rng)
    for d in 2, 3, 5:
        for condition in 1e4, 1e8, 1e12:
            yield "ill_conditioned", random_pair(d, rng, condition)
        units = rng.permutation(np.geomspace(1e-3, 1e3, d))
        yield "opposite_units", in_units(random_pair(d, rng), units, 1 / units)
    for d, count in (2, 3), (3, 2), (4, 1):
        for pair in several_geodesics(d, count, rng):
            yield "several_geodesics", pair
    for d in 2, 3, 5:
        for reach in 1e10, 1e14:
            yield "far_apart", far_apart(d, reach, rng)


def disturbed(x, rng):
    """x with its last digit disturbed; an entry of a covariance in units of √(Σᵢᵢ Σⱼⱼ)."""
    noise = rng.uniform(-1, 1, x.shape)
    if x.ndim == 1:
        return oracle.big(x) + EPSILON * abs(x) * noise
    return oracle.big(x) + EPSILON * np.sqrt(np.outer(x.diagonal(), x.diagonal())) * symmetric(noise)


def case(family, pair, rng):
    expected, lengths = oracle.distances(*pair, rng)
    rtol = dict.fromkeys(expected, TOLERANCE)
    if family == "identical":
        expected = dict.fromkeys(expected, 0.0)
    elif len(pair[0]) <= LARGEST_DISTURBED_DIM:
        from_one_start = expected | {"fisher_rao": lengths[0]}
        for _ in range(4):
            for metric, moved in oracle.distances(*(disturbed(x, rng) for x in pair))[0].items():
                rtol[metric] = max(rtol[metric], TIMES_THE_ROUNDING * abs(moved / from_one_start[metric] - 1))
    if expected["fisher_rao"] > FAR_FISHER_RAO:
        rtol["fisher_rao"] = max(rtol["fisher_rao"], FAR_TOLERANCE)
    return {
        "family": family,
        **{name: x.tolist() for name, x in zip(["mean0", "cov0", "mean1", "cov1"], pair, strict=True)},
        "expected": expected,
        "rtol": {metric: float(f"{value:.1e}") for metric, value in rtol.items()},
    }


def cases(seed):
    rng = np.random.default_rng(seed)
    return (case(family, pair, rng) for family, pair in pairs(rng))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    arguments.output.write_text("[\n" + ",\n".join(map(json.dumps, cases(arguments.seed))) + "\n]\n")
