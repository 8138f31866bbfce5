"""Singular covariances, which every call under "wasserstein" takes."""

import gaussgeo as gg
import numpy as np
import pytest
from gaussgeo.sklearn import KCenter, KMeans, KMedoids
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize
from support import CLUSTERINGS, DENSE, mapped, random_gaussians

pytestmark = pytest.mark.filterwarnings("error::gaussgeo.ConvergenceWarning")


def of_ranks(ranks, d, rng):
    """The Gaussians, and roots of their covariances."""
    roots = rng.normal(size=(len(ranks), d, d)) * (np.arange(d) < np.reshape(ranks, (-1, 1, 1)))
    return gg.Gaussians(rng.normal(size=(len(ranks), d)), roots @ roots.swapaxes(1, 2)), roots


def cost(g, center):
    return np.sum(gg.distance(g, center, "wasserstein") ** 2)


@pytest.mark.parametrize(("flat", "d"), [(1, 2), (2, 3), (3, 7), (20, DENSE)])
@pytest.mark.parametrize("oblique", [False, True])
def test_the_centroid_of_flat_gaussians_is_that_within_their_plane(flat, d, oblique, rng):
    g = random_gaussians(7, flat)
    plane = (np.linalg.qr(rng.normal(size=(d, d)))[0] if oblique else rng.permutation(np.eye(d)))[:, :flat]
    expected = mapped(gg.centroid(g, "wasserstein"), plane, 5)
    g = mapped(g, plane, 5)
    for found in gg.centroid(g, "wasserstein"), gg.kmeans(g, 1, "wasserstein", rng=0).centers[0]:
        assert_allclose(found.means, expected.means, atol=1e-12)
        assert_allclose(found.covariances, expected.covariances, atol=1e-9)
        assert_array_equal(found.covariances[~plane.any(axis=1)], 0)
        assert not found.is_valid()


@pytest.mark.parametrize("ranks", [[1, 1], [1, 1, 1], [0, 1, 2], [2, 2], [1] * 12, [0, 0, 3], [2, 1, 2, 1]], ids=str)
@pytest.mark.parametrize("d", [3, 4])
def test_no_optimiser_finds_a_better_centroid(ranks, d, rng):
    g, roots = of_ranks(ranks, d, rng)

    def cost_and_gradient(x):
        root = x.reshape(d, d)
        left, _, right = np.linalg.svd(roots.swapaxes(1, 2) @ root)
        gaps = root - roots @ left @ right
        return np.sum(gaps**2), 2 * gaps.sum(axis=0).ravel()

    least = optimize.minimize(cost_and_gradient, np.eye(d).ravel(), jac=True, tol=1e-12).fun
    assert cost(g, gg.centroid(g, "wasserstein")) <= (least + np.sum((g.means - g.means.mean(axis=0)) ** 2)) * (
        1 + 1e-10
    )


def test_small_units_keep_their_digits_beside_a_constant_coordinate(rng):
    units, deviations = np.array([1e-9, 1, 1, 1e6]), rng.uniform(1, 9, (9, 4)) * [1, 0, 1, 1]
    center = gg.centroid((np.zeros(4), (deviations * units)[:, None] ** 2 * np.eye(4)), "wasserstein")
    assert_allclose(center.covariances / np.outer(units, units), np.diag(deviations.mean(axis=0) ** 2), atol=1e-9)


def test_points_have_points_for_centres(rng):
    points = rng.normal(size=(60, 3)) + 1e3 * (np.arange(60) % 3)[:, None]
    result = gg.kmeans((points, np.zeros((3, 3))), 3, "wasserstein", rng=0)
    assert_allclose(result.centers.means[result.labels[:3]], [points[k::3].mean(axis=0) for k in range(3)], atol=1e-12)
    assert not result.centers.covariances.any()


def test_kmeans_centres_can_gain_rank(rng):
    g = of_ranks(rng.integers(3, size=200), 4, rng)[0]
    result = gg.kmeans(g, 30, "wasserstein", rng=0)
    clusters = [g[result.labels == label] for label in range(30)]
    assert_allclose(result.cost, sum(cost(part, gg.centroid(part, "wasserstein")) for part in clusters), rtol=1e-9)


@pytest.mark.parametrize("d", [1, 2, 3, 6, DENSE])
def test_geodesics_have_constant_speed(d, rng):
    a, b = (of_ranks(rng.integers(d + 1, size=40 if d < 9 else 4), d, rng)[0] for _ in range(2))
    axes = [gg.Gaussians(np.zeros(d), rng.integers(2, size=(20, d, 1)) * np.eye(d)) for _ in range(2)]
    for start, end in (a, b), axes:
        point, whole = gg.geodesic(start, end, 0.3, "wasserstein"), gg.distance(start, end, "wasserstein")
        assert_allclose(gg.distance(start, point, "wasserstein"), 0.3 * whole, rtol=1e-7, atol=1e-14)
        assert_allclose(gg.distance(point, end, "wasserstein"), 0.7 * whole, rtol=1e-7, atol=1e-14)


def test_a_geodesic_goes_on_until_a_deviation_would_be_negative():
    a, b = gg.Gaussians.from_diagonal(np.zeros(3), [[0, 0, 9], [0, 1, 4]])
    assert_allclose(gg.geodesic(a, b, 2, "wasserstein").covariances, np.diag([0, 4, 1]), atol=1e-14)
    assert_allclose(gg.geodesic(b, a, -1, "wasserstein").covariances, np.diag([0, 4, 1]), atol=1e-14)
    for start, end, t in (a, b, -0.1), (a, b, 3.1), (b, a, 1.1), (b, a, -2.1):
        with pytest.raises(gg.OutOfRangeError, match="cone"):
            gg.geodesic(start, end, t, "wasserstein")


@pytest.mark.parametrize("method", CLUSTERINGS)
@pytest.mark.parametrize("k", [1, 7, 90, 100, 200])
def test_groups_are_merged_with_their_moments(method, k, rng):
    g = mapped(of_ranks(rng.integers(3, size=100), 3, rng)[0], np.eye(4)[:, [0, 2, 3]], 7)
    mixture = gg.Mixture(rng.uniform(size=100), g)
    result = mixture.simplify(k, method, "wasserstein", rng=0)
    assert len(result.mixture) == len(gg.quantize([mixture], k, method, "wasserstein", rng=0).codebook) == min(k, 100)
    for label, merged in enumerate(result.mixture.components):
        weights = mixture.weights * (result.labels == label)
        scatter = np.cov(g.means.T, aweights=weights, bias=True)
        assert_allclose(merged.means, np.average(g.means, 0, weights), atol=1e-13)
        assert_allclose(merged.covariances, np.average(g.covariances, 0, weights) + scatter, atol=1e-12)
        assert not merged.covariances[1].any()


@pytest.mark.parametrize("estimator", [KMeans, KMedoids, KCenter])
def test_estimators(estimator, rng):
    g = of_ranks(rng.integers(3, size=50), 3, rng)[0]
    model = estimator(4, metric="wasserstein", random_state=0).fit(g)
    assert_array_equal(model.predict(g), model.labels_)
    assert_array_equal(model.transform(g).argmin(axis=1), model.labels_)
    assert_allclose(-model.score(g), model.inertia_)
