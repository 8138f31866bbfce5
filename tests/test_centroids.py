"""Centroids and enclosing balls."""

import gaussgeo as gg
import numpy as np
import pytest
import reference
from numpy.testing import assert_allclose
from scipy import optimize
from support import CENTROID_METRICS, DENSE, assert_same, mapped, random_gaussians, scaled, varied_gaussians

every_metric = pytest.mark.parametrize("metric", CENTROID_METRICS)
every_ball = pytest.mark.parametrize("metric", ["fisher_rao", "hilbert"])


def moved(center, steps):
    """Steps (..., d + 1, d) of the mean and of the Cholesky factor, in the centre's own frame."""
    factor = np.linalg.cholesky(center.covariances)
    roots = factor @ (np.eye(center.dim) + np.tril(steps[..., 1:, :]))
    return gg.Gaussians(center.means + steps[..., 0, :] @ factor.T, roots @ roots.swapaxes(-1, -2))


@every_metric
@pytest.mark.parametrize("make", [random_gaussians, varied_gaussians])
@pytest.mark.parametrize("d", [1, 2, 3, 5, 9])
def test_nudging_a_centroid_raises_its_cost(d, make, metric, rng):
    g, weights = make(21, d), rng.uniform(size=21)
    center, steps = gg.centroid(g, metric, weights=weights), 1e-4 * rng.normal(size=(15, d + 1, d))
    candidates = gg.concatenate([center, moved(center, steps), moved(center, -steps)])
    costs = weights @ gg.cdist(g, candidates, metric) ** (1 if metric == "kl" else 2)
    assert center.shape == ()
    assert costs[1:].min() > costs[0]


@every_metric
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 9, 12, DENSE - 1, DENSE])
def test_the_textbook_cost_is_least_at_the_centroid(d, metric, rng):
    g = random_gaussians(11 if d < 20 else 3, d)
    weights = rng.uniform(0.2, 1, len(g))
    center = gg.centroid(g, metric, weights=weights)
    # Along each line, in deviations, a parabola through three costs finds the minimum to about step².
    step = 3e-4
    for direction in rng.normal(size=(2, d + 1, d)):
        points = moved(center, np.multiply.outer([-step, 0, step], direction / np.linalg.norm(direction)))
        before, at, after = weights @ reference.matrix(g, points, metric) ** (1 if metric == "kl" else 2)
        assert before > at < after
        assert abs(step * (before - after) / (2 * (before - 2 * at + after))) < 1e-6


@pytest.mark.parametrize("metric", ["fisher_rao", "wasserstein"])
@pytest.mark.parametrize("d", [1, 3, 12, DENSE])
def test_the_centroid_of_two_lies_on_their_geodesic(d, metric):
    g = random_gaussians(2, d)
    assert_same(gg.centroid(g, metric, weights=[3, 1]), gg.geodesic(*g, 0.25, metric), 1e-6)


def test_the_kl_centroid_matches_moments(rng):
    g, weights = random_gaussians(30, 4), rng.uniform(size=30)
    covariance = np.average(g.covariances, 0, weights) + np.cov(g.means.T, aweights=weights, bias=True)
    expected = gg.Gaussians(np.average(g.means, 0, weights) + 1e7, covariance)
    assert_same(gg.centroid((g.means + 1e7, g.covariances), "kl", weights=weights), expected, 1e-8)


@every_metric
@pytest.mark.parametrize("unit", [1e-6, 1e-60, 1e60])
def test_scaling_the_data_scales_the_centroid(unit, metric):
    g = random_gaussians(20, 3, spread=3)
    assert_same(gg.centroid(scaled(g, unit), metric), scaled(gg.centroid(g, metric), unit), 1e-8)


@pytest.mark.parametrize("metric", ["fisher_rao", "calvo_oller", "kl"])
def test_centroids_follow_affine_maps(metric, rng):
    g, matrix = random_gaussians(20, 3), rng.normal(size=(3, 3)) * [[1e-6], [1], [1e6]]
    assert_same(gg.centroid(mapped(g, matrix, 1), metric), mapped(gg.centroid(g, metric), matrix, 1), 1e-6)


@every_metric
def test_weights_count_as_copies(metric):
    g = random_gaussians(3, 2)
    assert_same(gg.centroid(g, metric, weights=[2e-30, 0, 1e-30]), gg.centroid(g[[0, 0, 2]], metric), 1e-6)
    assert_same(gg.centroid(g[[1, 1, 1]], metric), g[1], 1e-12)
    with pytest.raises(ValueError, match="expected"):
        gg.centroid(g, metric, weights=np.zeros(3))


@every_metric
def test_centroids_ignore_the_thread_count(metric):
    g = random_gaussians(5000, 3)
    assert_same(gg.centroid(g, metric, workers=1), gg.centroid(g, metric, workers=3))


def scattered(n, d, rng):
    """Thin Gaussians at all angles, whose means are thousands of deviations apart."""
    roots = np.linalg.qr(rng.normal(size=(n, d, d)))[0] * 10 ** rng.uniform(-2.5, 0.5, (n, 1, d))
    return gg.Gaussians(100 * rng.normal(size=(n, d)), roots @ roots.swapaxes(1, 2))


@pytest.mark.parametrize("d", [2, 3, 5])
def test_the_centroid_and_the_ball_of_two_distant_gaussians_are_at_the_midpoint(d, rng):
    for _ in range(20):
        g = scattered(2, d, rng)
        half = gg.distance(*g) / 2
        assert_allclose(gg.distance(g, gg.centroid(g)), half, rtol=1e-5)
        assert gg.enclosing_ball(g)[1] <= half * 1.001


@pytest.mark.parametrize("metric", ["fisher_rao", "calvo_oller"])
def test_kmeans_centres_of_distant_gaussians_are_their_centroids(metric, rng):
    for _ in range(12):
        g = scattered(7, 2, rng)
        result = gg.kmeans(g, 2, metric, rng=0)
        clusters = [g[result.labels == label] for label in range(2)]
        least = sum(np.sum(gg.distance(part, gg.centroid(part, metric), metric) ** 2) for part in clusters)
        assert result.converged
        assert result.cost <= least * (1 + 1e-6)


@pytest.mark.parametrize(("n", "d", "spread"), [(9, 6, 1e6), (5, 11, 1e7), (5, 6, 1e9)])
def test_the_mean_of_a_centroid_crosses_millions_of_its_deviations(n, d, spread):
    g = random_gaussians(n, d, spread=spread)
    center = gg.centroid(g)
    shifts = np.concatenate([np.zeros((1, d)), 1e-2 * (g.means - center.means)])
    candidates = gg.Gaussians._of(center.means + shifts, *center._packed[1:])
    costs = np.sum(gg.cdist(g, candidates) ** 2, axis=0)
    assert costs[1:].min() > costs[0]


@every_ball
@pytest.mark.parametrize(("d", "n", "spread"), [(1, 9, 1), (2, 2, 1), (2, 30, 1), (3, 12, 1), (2, 12, 20)])
def test_no_optimiser_finds_a_much_smaller_ball(d, n, spread, metric):
    g = random_gaussians(n, d, spread=spread)
    center, radius = gg.enclosing_ball(g, metric)
    assert_allclose(gg.distance(center, g, metric).max(), radius, rtol=1e-9)

    def distances(x):
        return gg.distance(moved(center, x[1:].reshape(d + 1, d)), g, metric)

    steps, inside = d * (d + 1), {"type": "ineq", "fun": lambda x: x[0] - distances(x)}
    bounds = [(0, None)] + [(-0.5, 0.5)] * steps
    best = optimize.minimize(lambda x: x[0], np.r_[radius, np.zeros(steps)], bounds=bounds, constraints=inside)
    assert radius <= 1.001 * distances(best.x).max()


@every_ball
def test_balls_around_a_geodesic_and_around_one_gaussian(metric):
    a, b = random_gaussians(2, 4, spread=3)
    radius = gg.enclosing_ball(gg.geodesic(a, b, [0.1, 0, 0.3, 1, 0.9], metric), metric)[1]
    assert_allclose(radius, gg.distance(a, b, metric) / 2, rtol=1e-3)
    center, radius = gg.enclosing_ball(gg.concatenate([a, a]), metric)
    assert_same(center, a, 1e-12)
    assert radius < 1e-12


@pytest.mark.parametrize("call", [gg.centroid, gg.enclosing_ball])
def test_refusals(call):
    g = random_gaussians(3, 2)
    for arguments in (g, "hellinger"), (g[:0],):
        with pytest.raises(ValueError, match="expected"):
            call(*arguments)


@every_metric
@pytest.mark.parametrize(("n", "d"), [(30, 3), (30, 12), (1000, 32)])
@pytest.mark.parametrize("tied", [False, True])
def test_compact_batches_have_the_centroids_of_their_full_forms(n, d, tied, metric, rng):
    means, weights = rng.normal(size=(n, d)) / d, rng.uniform(size=n)
    factor = np.linalg.cholesky(random_gaussians(1, d).covariances[0])
    variances = rng.uniform(1, 2, (n, d))
    g = gg.Gaussians.from_cholesky(means, factor) if tied else gg.Gaussians.from_diagonal(means, variances)
    full = gg.Gaussians(means, g.covariances.copy())
    assert_same(gg.centroid(g, metric, weights=weights), gg.centroid(full, metric, weights=weights), 1e-8)
    if n < 100:
        assert_same(gg.kmeans(g, 3, metric, rng=0).centers, gg.kmeans(full, 3, metric, rng=0).centers, 1e-7)


def test_wasserstein_centres_of_diagonal_gaussians_need_no_matrix(rng):
    means, deviations = rng.normal(size=(6, 60_001)), rng.uniform(size=(6, 60_001))
    means[3:] += 5
    g = gg.Gaussians.from_diagonal(means, deviations**2)
    assert_allclose(gg.centroid(g, "wasserstein").variances, deviations.mean(axis=0) ** 2, rtol=1e-13)
    result = gg.kmeans(g, 2, "wasserstein", rng=0)
    assert_allclose(result.centers[result.labels[0]].variances, deviations[:3].mean(axis=0) ** 2, rtol=1e-13)


def test_the_ball_of_near_duplicates():
    g = random_gaussians((), 12)
    pair = gg.Gaussians([g.means, np.nextafter(g.means, g.means + np.eye(12)[0])], g.covariances)
    assert gg.enclosing_ball(pair)[1] < 1e-14
