"""Pairs with a chosen spectrum, whose distances are known without any decomposition."""

import gaussgeo as gg
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

# Formulas, then integrals of the characteristic polynomial, then the QR iteration.
SIZES = [2, 3, 4, 5, 6, 8, 9, 16, 32, 33, 34]


def deviations(kind, n, d, rng):
    def around_one(widest, count):
        return np.exp(rng.uniform(-1, 1, (n, count)) * rng.uniform(0.05, widest, (n, 1)))

    levels = np.take_along_axis(around_one(5, 2), rng.integers(2, size=(n, d)), 1)
    jitter = 10 ** rng.uniform(-14, -1, (n, 1)) * rng.normal(size=(n, d))
    return {
        "spread": around_one(5, d),
        "near one": around_one(1, d) ** (10 ** rng.uniform(-2, 0, (n, 1))),
        "two levels": levels,
        "two clusters": levels * np.exp(jitter),
        "one apart": np.c_[around_one(5, 1), np.exp(jitter[:, 1:])],
        "all large": 1e6 * around_one(1, d),
    }[kind]


def turned(deviations, rng):
    """Gaussians at the origin with these principal deviations, given by factors so that the thin axes survive."""
    n, d = deviations.shape
    roots = np.linalg.qr(rng.normal(size=(n, d, d))).Q * deviations[:, None]
    return gg.Gaussians.from_cholesky(np.zeros(d), np.linalg.qr(roots.swapaxes(1, 2)).R.swapaxes(1, 2))


@pytest.mark.parametrize("d", SIZES)
@pytest.mark.parametrize("kind", ["spread", "near one", "two levels", "two clusters", "one apart", "all large"])
def test_distances_from_the_standard_normal(kind, d, rng):
    s = deviations(kind, 12_800 // d**2, d, rng)
    origin, g, logs = gg.Gaussians(np.zeros(d), np.eye(d)), turned(s, rng), 2 * np.log(s)
    expected = {
        "hilbert": logs.max(1, initial=0) - logs.min(1, initial=0),
        "calvo_oller": np.linalg.norm(logs, axis=1) / np.sqrt(2),
        "fisher_rao": np.linalg.norm(logs, axis=1) / np.sqrt(2),
        "wasserstein": np.linalg.norm(s - 1, axis=1),
    }
    for metric, values in expected.items():
        for found in gg.distance(origin, g, metric), gg.distance(g, origin, metric):
            assert_allclose(found, values, rtol=1e-10, atol=1e-14, err_msg=metric)


@pytest.mark.parametrize("d", SIZES)
@pytest.mark.parametrize("separation", [0, 1, 1e3])
def test_wasserstein_with_vanishing_axes(separation, d, rng):
    n = 12_800 // d**2
    s = 10 ** (rng.uniform(-9, 0, (n, d)) * (rng.random((n, d)) < rng.random((n, 1))))
    other = gg.Gaussians(separation * np.eye(d)[0], 4 * np.eye(d))
    expected = np.hypot(separation, np.linalg.norm(s - 2, axis=1))
    assert_allclose(gg.distance(turned(s, rng), other, "wasserstein"), expected, rtol=1e-10)


@pytest.mark.parametrize("d", [4, 16, 33, 56, 64])
@pytest.mark.parametrize("units", [(1e-6, 1e-6), (1e12, 1e12), (1e100, 1e100), (1e-100, 1e100)])
def test_the_rounding_of_a_log_determinant_does_not_add_up(units, d, rng):
    before = np.resize(units, d)
    after = before * (1 + 1e-9 * rng.normal(size=(400, d)))
    after[:, 0] *= np.exp(-np.geomspace(1e-3, 1, 400))
    change = (after - before) / before
    a, b = (gg.Gaussians.from_diagonal(np.zeros(d), variances) for variances in (before, after))
    assert_allclose(gg.distance(a, b, "calvo_oller"), np.linalg.norm(np.log1p(change), axis=1) / np.sqrt(2), rtol=1e-10)
    assert_allclose(gg.distance(b, a, "kl"), (change - np.log1p(change)).sum(1) / 2, rtol=1e-10)


@pytest.mark.parametrize("metric", ["hilbert", "calvo_oller", "wasserstein"])
@pytest.mark.parametrize("d", [2, 3, 4, 5, 9])
def test_the_nodes_of_one_pair_do_not_reach_another(d, metric, rng):
    origin, g = gg.Gaussians(np.ones(d), np.eye(d)), turned(deviations("spread", 96, d, rng) ** 2, rng)
    assert_array_equal(gg.cdist(origin, g, metric)[0], [gg.distance(origin, q, metric) for q in g])
