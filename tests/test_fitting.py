"""EM on points: in memory, over Dask, and as an estimator."""

import dask.array as da
import gaussgeo as gg
import gaussgeo.dask
import gaussgeo.sklearn
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import softmax
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture
from support import COVARIANCES, DENSE, assert_same, random_gaussians

every_covariance = pytest.mark.parametrize("covariance", COVARIANCES)
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def drawn(n, d, k=3, spread=4):
    return gg.Mixture(np.arange(k) + 2, random_gaussians(k, d, spread=spread)).sample(n, rng=0)


def start(points, k=3):
    return gg.Mixture(np.ones(k), gg.Gaussians(points[:k], 4 * np.eye(points.shape[1])))


def assert_same_fit(found, expected, tolerance):
    assert_allclose(found.weights, expected.weights, atol=tolerance)
    assert_same(found.components, expected.components, tolerance)


@every_covariance
@pytest.mark.parametrize("d", [1, 2, 3, 4, 5, 6, 7, 8, 13, DENSE])
def test_passes_equal_those_of_scikit_learn(covariance, d):
    points, kind = drawn(1100, d), covariance.replace("diagonal", "diag")
    precisions = {
        "full": np.tile(np.eye(d), (3, 1, 1)),
        "tied": np.eye(d),
        "diag": np.ones((3, d)),
        "spherical": np.ones(3),
    }
    given = {"weights_init": np.full(3, 1 / 3), "means_init": points[:3], "precisions_init": precisions[kind] / 4}
    options = {"covariance_type": kind, "max_iter": 4, "tol": 0, "reg_covar": 0.01, **given}
    theirs = GaussianMixture(3, **options).fit(points)
    ours = gg.sklearn.GaussianMixture(3, **options).fit(points)
    for name in "weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-9, err_msg=name)
    assert_allclose(ours.predict_proba(points), theirs.predict_proba(points), atol=1e-9)
    assert_array_equal(ours.predict(points), theirs.predict(points))
    assert_allclose([ours.bic(points), ours.lower_bound_], [theirs.bic(points), theirs.score(points)])


@every_covariance
def test_a_weight_counts_as_repeats(covariance, rng):
    points, counts = drawn(300, 3), rng.integers(4, size=300)
    options = {"covariance": covariance, "init": start(points)}
    repeated = gg.fit_mixture(points.repeat(counts, axis=0), 3, **options)
    weighted = gg.fit_mixture(np.where(counts[:, None], points, np.nan), 3, 1e-200 * counts, **options)
    assert_same_fit(weighted.mixture, repeated.mixture, 1e-10)
    assert_allclose(weighted.log_likelihood, np.average(weighted.mixture.logpdf(points), weights=counts))
    assert (weighted.iterations, weighted.converged) == (repeated.iterations, True)


@pytest.mark.parametrize("covariance", ["full", "diagonal", "tied"])
@pytest.mark.parametrize("n", [500, 20_000])
def test_units_and_offsets_make_no_difference(covariance, n):
    points, units, offsets = drawn(n, 3), np.array([1e-40, 1, 1e30]), np.array([0, 1e6, -1e33])
    plain, other = (
        gg.fit_mixture(x, 3, covariance=covariance, rng=0).mixture for x in (points, points * units + offsets)
    )
    assert_same_fit(other, gg.Mixture(plain.weights, plain.components.transformed(np.diag(units), offsets)), 1e-7)


def test_the_default_start_finds_every_cluster_even_a_rare_one(rng):
    centres = 30.0 * np.array([[0, 0], [1, 0], [0, 1], [1, 1], [40, 40]])
    points = centres.repeat([30_000] * 4 + [4], axis=0) + rng.normal(size=(120_004, 2))
    means = gg.fit_mixture(points, 5, n_init=3, rng=0).mixture.components.means
    assert np.linalg.norm(means[:, None] - centres, axis=-1).min(axis=0).max() < 2


@pytest.mark.parametrize(("d", "k", "gap"), [(2, 4, 20), (3, 8, 20), (10, 2, 20), (20, 4, 12), (2, 3, 1e7)])
def test_clusters_along_one_axis_are_found_in_any_units(d, k, gap, rng):
    points = rng.normal(size=(2000, d))
    points[:, 0] += gap * (np.arange(2000) % k)
    units = 10 ** rng.uniform(-5, 5, d)
    for seed in range(3):
        components = gg.fit_mixture(points * units, k, rng=seed).mixture.components
        assert_allclose(np.sort(components.means[:, 0]) / units[0], gap * np.arange(k), atol=0.3)
        assert_allclose(components.variances / units**2, 1, atol=0.3)


@pytest.mark.parametrize("outliers", [[[1e6, 1e6]], [[0, -1e9]], [[-9999, -9999]] * 30, [[3.4e38, 3.4e38]]])
def test_outliers_do_not_blur_the_other_components(outliers, rng):
    points = rng.normal(size=(600, 2)) + 6 * rng.integers(2, size=(600, 2))
    mixture = gg.fit_mixture(np.r_[points, outliers], 5, rng=0).mixture
    assert_allclose(mixture[mixture.weights > 0.1].components.variances, np.ones((4, 2)), atol=0.3)


def test_a_variance_that_underflows_is_not_taken_for_a_constant(rng):
    with pytest.raises(gg.OutOfRangeError, match="change the units"):
        gg.fit_mixture(rng.normal(size=(100, 2)) * 1e-170, 2)


@every_covariance
def test_duplicates_constants_and_emptied_components(covariance):
    points = np.c_[np.tile([0.0, 1.0], 50), np.full(100, 0.1)]
    for data in points, points[::2]:
        mixture = gg.fit_mixture(data, 4, covariance=covariance, rng=0).mixture
        assert mixture.components.is_valid().all()
        assert_allclose(mixture.weights @ mixture.components.means, data.mean(axis=0), atol=1e-12)
    far = gg.Mixture([1, 1], gg.Gaussians([[0, 0], [1e3, 0]], np.eye(2)))
    emptied = gg.fit_mixture(points, 2, covariance=covariance, init=far).mixture
    assert_allclose(emptied.weights, [1, 0])
    assert_array_equal(emptied.components.means[1], [1e3, 0])
    with pytest.raises(gg.OutOfRangeError, match="ridge"):
        gg.fit_mixture(points, 2, covariance=covariance, ridge=0, rng=0)


@every_covariance
def test_a_start_far_from_the_points_loses_no_digits(covariance):
    points = drawn(200, 2)
    near, far = (gg.Mixture([1], gg.Gaussians([[x, x]], np.eye(2))) for x in (0, 1e12))
    assert_same_fit(
        *(gg.fit_mixture(points, 1, covariance=covariance, init=init).mixture for init in (far, near)), 1e-9
    )


def test_threads_and_other_sets_make_no_difference():
    points = drawn(60_000, 3)
    assert_same_fit(*(gg.fit_mixture(points, 4, rng=0, workers=workers).mixture for workers in (1, 2)), 0)
    sets = np.array_split(points[:5000], 20)
    for together, own in zip(gg.fit_mixtures(sets, 2, rng=1), sets, strict=True):
        assert_same_fit(together.mixture, gg.fit_mixture(own, 2, rng=1).mixture, 0)


def test_bad_input_is_named():
    points = drawn(50, 2)
    broken = points.copy()
    broken[37, 1] = np.nan
    for call, message in [
        (lambda: gg.fit_mixture(broken, 2), "row 37"),
        (lambda: gg.dask.fit_mixture(da.from_array(broken, chunks=10), 2), "row 37"),
        (lambda: gg.fit_mixtures([points, broken], 2), "set 1.*row 37"),
        (lambda: gg.fit_mixture(points, 51), "k from 1 to 50"),
        (lambda: gg.fit_mixture(points, 2, -np.ones(50)), "weights"),
        (lambda: gg.fit_mixture(points[:0], 2), "at least one point"),
        (lambda: gg.fit_mixture(points, 2, init=start(points)), "init"),
        (lambda: gg.fit_mixture(points, 3, init=start(points), n_init=2), "n_init"),
        (lambda: gg.fit_mixture(points, 2, covariance="diag"), "diagonal"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.warns(gg.ConvergenceWarning):
        assert not gg.fit_mixture(points, 3, max_iter=1, rng=0).converged


@pytest.mark.parametrize("d", [1, 3, 12])
@pytest.mark.parametrize("diagonal", [False, True])
def test_responsibilities_equal_scipy(d, diagonal, rng):
    g, weights, x = random_gaussians(7, d, spread=5), rng.uniform(size=7), 3 * rng.normal(size=(2, 300, d))
    g = gg.Gaussians.from_diagonal(g.means, g.variances) if diagonal else g
    logs = np.stack([multivariate_normal(*normal).logpdf(x) for normal in zip(g.means, g.covariances, strict=True)], -1)
    assert_allclose(gg.Mixture(weights, g).responsibilities(x), softmax(logs + np.log(weights), -1), 1e-10, 1e-300)


@every_covariance
def test_blocks_give_the_fit_of_the_whole(covariance, rng):
    points, weights = drawn(2000, 3) + 1e5, rng.uniform(size=2000) * (np.arange(2000) > 150)
    lazy, options = da.from_array(points, chunks=(100, 2)), {"covariance": covariance, "init": start(points)}
    found, expected = gg.dask.fit_mixture(lazy, 3, weights, **options), gg.fit_mixture(points, 3, weights, **options)
    assert_same_fit(found.mixture, expected.mixture, 1e-8)
    assert (found.iterations, found.log_likelihood) == (expected.iterations, pytest.approx(expected.log_likelihood))
    seeded = gg.dask.fit_mixture(lazy, 3, weights, covariance, n_init=3, rng=0)
    assert seeded.log_likelihood > expected.log_likelihood - 0.01


def test_the_estimator_starts_as_it_is_told():
    points = drawn(500, 2)
    for init_params in "random_from_data", "k-means++":
        ours, theirs = (
            kind(3, init_params=init_params, random_state=0) for kind in (gg.sklearn.GaussianMixture, GaussianMixture)
        )
        assert_allclose(ours.fit(points).means_, theirs.fit(points).means_, atol=1e-8)
    warm = gg.sklearn.GaussianMixture(3, warm_start=True, max_iter=2, tol=0, random_state=0).fit(points).fit(points)
    assert_allclose(warm.means_, gg.sklearn.GaussianMixture(3, max_iter=4, tol=0, random_state=0).fit(points).means_)


@pytest.mark.parametrize("covariance", ["full", "tied"])
def test_the_estimator_predicts_with_thin_components(covariance):
    points = drawn(600, 2)
    flat = np.c_[points, points.sum(axis=1)] * 1e4
    model = gg.sklearn.GaussianMixture(3, covariance, random_state=0, warm_start=True).fit(flat).fit(flat)
    assert_allclose(model.score(flat), model.lower_bound_, rtol=1e-6)
    assert_array_equal(model.predict(flat), model.predict_proba(flat).argmax(axis=1))


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_the_estimator_predicts_from_attributes_that_are_set(covariance):
    points = drawn(200, 3)
    theirs = GaussianMixture(3, covariance_type=covariance, random_state=0).fit(points)
    if covariance in ("full", "tied"):
        theirs.precisions_cholesky_ = np.linalg.cholesky(theirs.precisions_)
    ours = gg.sklearn.GaussianMixture(3, covariance)
    ours.weights_, ours.means_, ours.precisions_cholesky_ = theirs.weights_, theirs.means_, theirs.precisions_cholesky_
    assert_allclose(ours.score_samples(points), theirs.score_samples(points))


@pytest.mark.parametrize("init_params", ["kmeans", "random_from_data"])
def test_the_estimator_names_a_row_of_nan_unless_it_has_no_weight(init_params):
    points, mask = drawn(200, 2), np.arange(200) != 17
    holed = np.where(mask[:, None], points, np.nan)
    model = gg.sklearn.GaussianMixture(3, init_params=init_params, random_state=0)
    expected = model.fit(points, sample_weight=mask).score(points[mask])
    assert_allclose(model.fit(holed, sample_weight=mask).score(holed, sample_weight=mask), expected)
    for call in model.fit, model.predict, model.predict_proba, model.score, model.score_samples:
        with pytest.raises(ValueError, match="row 17 holds NaN"):
            call(holed)
        with pytest.raises(ValueError, match="masked"):
            call(np.ma.masked_invalid(holed))


def test_values_that_span_hundreds_of_decades_are_fitted(rng):
    tiny = np.r_[10 ** rng.uniform(-300, -200, 700), rng.random(300)]
    assert np.isfinite(gg.fit_mixture(np.c_[tiny, rng.normal(size=1000)], 3, rng=0).log_likelihood)


def test_a_model_with_thin_components_keeps_its_density(rng):
    points = rng.normal(size=(600, 2)) + 6 * rng.integers(2, size=(600, 2))
    points = np.c_[points, points.sum(axis=1)] * 1e4
    model = pytest.importorskip("sklearn.mixture").GaussianMixture(4, random_state=0).fit(points)
    assert_allclose(gg.Mixture.from_sklearn(model).logpdf(points), model.score_samples(points), rtol=1e-9)
