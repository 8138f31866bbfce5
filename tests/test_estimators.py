"""The estimators on plain matrices, those that learn from centroids, and scikit-learn's own checks."""

import gaussgeo as gg
import gaussgeo.sklearn as estimators
import numpy as np
import pytest
import sklearn
from gaussgeo.sklearn import (
    KCenter,
    KMeans,
    KMedoids,
    KNeighborsClassifier,
    NearestCentroid,
    Potato,
    Recenter,
    TangentSpace,
)
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import expm, logm, sqrtm
from sklearn.decomposition import PCA
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import DENSE, assert_same, random_gaussians

SPD = ["riemann", "hilbert", "thompson", "log_euclidean"]
P = random_gaussians(40, 3).covariances
Y = np.arange(40) % 2


@pytest.mark.parametrize("metric", SPD)
def test_neighbours_and_medoids_of_matrices_are_on_their_scale(metric):
    queries = random_gaussians(7, 3, 1).covariances
    matrix = gg.spd.cdist(queries, P, metric)
    distances, indices = KNeighborsClassifier(metric=metric).fit(P, Y).kneighbors(queries)
    assert_allclose(distances, np.sort(matrix)[:, :5])
    assert_array_equal(indices, np.argsort(matrix)[:, :5])
    for model, total in [(KMedoids(3, metric=metric), np.sum), (KCenter(3, metric=metric), np.max)]:
        to_centers = gg.spd.cdist(P, model.fit(P).cluster_centers_, metric)
        assert_allclose(model.transform(P), to_centers)
        assert_array_equal(model.predict(P), to_centers.argmin(axis=1))
        assert_allclose([model.inertia_, -model.score(P)], total(to_centers.min(axis=1)))


@pytest.mark.parametrize("metric", [None, "log_euclidean"])
def test_kmeans_of_matrices_has_their_means(metric):
    model = KMeans(3, metric=metric, n_init=2, tol=0, random_state=0).fit(P)
    assert_allclose(model.cluster_centers_, gg.spd.mean(P, metric or "riemann", groups=model.labels_), atol=1e-8)
    assert_allclose([model.inertia_, -model.score(P)], (model.transform(P).min(axis=1) ** 2).sum())


def test_the_kind_of_x_and_the_metric_must_fit():
    with pytest.raises(ValueError, match="riemann"):
        KMeans(2, metric="fisher_rao").fit(P)
    with pytest.raises(TypeError, match="array"):
        NearestCentroid().fit(P, Y).predict(gg.Gaussians(0, P))
    with pytest.raises(ValueError, match=r"\(n, d, d\)"):
        TangentSpace().fit(P[0])
    with pytest.raises(ValueError, match="fisher_rao or calvo_oller"):
        TangentSpace("kl").fit(gg.Gaussians(0, P))


@pytest.mark.parametrize("d", [1, 3, 8, DENSE])
def test_features_of_matrices_equal_scipy(d):
    p, upper = random_gaussians(6, d).covariances, np.triu_indices(d)
    scales = np.where(np.eye(d), 1, np.sqrt(2))
    model = TangentSpace().fit(p)
    whitener = np.linalg.inv(sqrtm(model.reference_))
    assert_allclose(model.transform(p), [(scales * logm(whitener @ x @ whitener))[upper] for x in p], atol=1e-10)
    assert_allclose(model.inverse_transform(model.transform(p)), p, atol=1e-10)
    model = TangentSpace("log_euclidean").fit(p)
    origin = logm(model.reference_)
    velocities = [expm(np.block([[origin, logm(x) - origin], [0 * origin, origin]]))[:d, d:] for x in p]
    assert_allclose(model.transform(p), [(scales * velocity)[upper] for velocity in velocities], atol=1e-10)
    assert_allclose(model.inverse_transform(model.transform(p)), p, atol=1e-10)


@pytest.mark.parametrize("metric", ["fisher_rao", "calvo_oller"])
@pytest.mark.parametrize("d", [1, 2, 5, 16, DENSE])
def test_features_of_gaussians_have_the_length_of_the_distance(metric, d):
    g = random_gaussians(20, d, spread=2)
    model = TangentSpace(metric)
    features = model.fit_transform(g)
    assert features.shape[1] == len(model.get_feature_names_out())
    assert_allclose(np.linalg.norm(features, axis=1), gg.distance(model.reference_, g, metric), rtol=1e-9)
    assert_allclose(features[:, : d * (d + 3) // 2].mean(axis=0), 0, atol=1e-8)
    assert_same(model.inverse_transform(features), g, 1e-7)


def test_one_principal_geodesic_explains_points_on_a_geodesic():
    g = gg.geodesic(*random_gaussians(2, 3), np.linspace(0, 1, 9))
    analysis = make_pipeline(TangentSpace(), PCA(1))
    assert_same(analysis.inverse_transform(analysis.fit_transform(g)), g, 1e-7)


@pytest.mark.parametrize("metric", ["fisher_rao", "kl"])
def test_the_nearest_centroid(metric, rng):
    g, labels, weights = random_gaussians(30, 2), np.array(list("bac") * 10), rng.uniform(size=30)
    weights[labels == "c"] = 0
    model = NearestCentroid(metric).fit(g, labels, weights)
    centroids = gg.concatenate([gg.centroid(g[labels == name], metric, weights[labels == name]) for name in "ab"])
    distances = gg.cdist(g, centroids, metric)
    odds = np.exp(-distances if metric == "kl" else -(distances**2))
    assert_allclose(model.transform(g), distances)
    assert_allclose(model.predict_proba(g), odds / odds.sum(axis=1, keepdims=True))
    assert_array_equal(model.predict(g), np.array(["a", "b"])[distances.argmin(axis=1)])


def test_recentring_moves_each_group_to_the_standard_normal():
    g, groups = random_gaussians(30, 3), np.arange(30) % 3
    model = Recenter()
    moved = model.fit_transform(g, groups=groups)
    assert_same(gg.centroid(moved, groups=groups), gg.Gaussians(np.zeros((3, 3)), np.eye(3)), 1e-8)
    assert_same(model.transform(g[:2], groups[:2]), moved[:2], 1e-12)
    assert_same(model.transform(g, groups + 10), moved, 1e-8)
    with pytest.raises(ValueError, match="groups"):
        model.transform(g)


def test_groups_reach_recenter_through_routing(rng):
    subjects, labels = np.arange(120) // 30, np.arange(120) % 2
    gains = np.exp(3 * rng.normal(size=(4, 3)))[subjects] * np.where(labels[:, None], [2, 1, 1], 1)
    p = gg.Gaussians.from_samples(rng.normal(size=(120, 200, 3)) * gains[:, None]).covariances
    assert cross_val_score(NearestCentroid(), p, labels, groups=subjects, cv=GroupKFold(4)).min() == 0.5
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(Recenter(), NearestCentroid()).fit(p[:90], labels[:90], groups=subjects[:90])
        assert_array_equal(pipeline.predict(p[90:], groups=subjects[90:]), labels[90:])


@pytest.mark.parametrize("plain", [False, True])
def test_the_potato_scores_against_what_is_left(plain):
    p = random_gaussians(100, 4).covariances * np.r_[np.ones(97), 30, 1e3, 1e9][:, None, None]
    x = p if plain else gg.Gaussians(0, p)
    model = Potato().fit(x)
    assert np.flatnonzero(model.predict(x) == -1).tolist() == [97, 98, 99]
    logs = np.log(gg.spd.distance(p, gg.spd.mean(p[:97])))
    assert_allclose(model.transform(x), (logs - logs[:97].mean()) / logs[:97].std(), atol=1e-7)
    assert_array_equal(Potato().fit(x[[0, 0, 0]]).predict(x[:2]), [1, -1])


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("fault", [-1, 0, np.nan])
def test_an_invalid_sample_is_named_by_its_place_in_x(plain, fault):
    p = P * np.where(np.arange(40) == 17, fault, 1)[:, None, None]
    clean, bad = (P, p) if plain else (gg.Gaussians(0, P), gg.Gaussians(0, p))
    for call in [
        lambda: Potato().fit(bad, sample_weight=np.arange(40) >= 5),
        lambda: Recenter().fit(clean).transform(bad),
        lambda: Recenter().fit(clean, groups=Y).transform(bad, Y),
        lambda: Recenter().fit(clean, groups=Y).transform(bad, Y + 2),
        lambda: KMeans(2).fit(bad, sample_weight=np.arange(40) != 17),
    ]:
        with pytest.raises(gg.InvalidGaussianError, match=r"\[17\].*1 of 40"):
            call()
    ignoring = Potato().fit(bad, sample_weight=np.arange(40) != 17)
    assert_allclose(ignoring.mean_, Potato().fit(clean[np.arange(40) != 17]).mean_)


def test_recentring_judges_samples_by_their_type_and_the_metric():
    thin = [[[1, 1, 0], [1, 1 + 2e-7, 0], [0, 0, 1]]]
    Recenter().fit(P).transform(thin)
    with pytest.raises(gg.InvalidGaussianError):
        Recenter().fit(P).transform(np.float32(thin))
    assert not Recenter("wasserstein").fit((0, P)).transform((0, 0 * P)).covariances.any()


def test_bad_labels_are_named():
    with pytest.raises(ValueError, match="group 'b' has none"):
        Recenter().fit(P, sample_weight=1 - Y, groups=np.array(["a", "b"])[Y])
    with pytest.raises(TypeError, match="missing"):
        Recenter().fit(P, groups=np.where(Y, "a", None))
    masked = np.ma.masked_equal(Y, 1)
    with pytest.raises(ValueError, match="masked"):
        Recenter().fit(P, groups=Y).transform(P, masked)
    with pytest.raises(ValueError, match="masked"):
        NearestCentroid().fit(P, masked)


@pytest.mark.parametrize("kind", [KMeans, NearestCentroid, Potato, Recenter, TangentSpace])
@pytest.mark.parametrize("metric", ["thompson", "kl"])
def test_a_metric_without_a_mean_of_matrices_is_named(kind, metric):
    with pytest.raises(ValueError, match=f"riemann or log_euclidean for an array, not '{metric}'"):
        kind(metric=metric).fit(P, Y)


@pytest.mark.parametrize("kind", [KMedoids, KNeighborsClassifier])
@pytest.mark.parametrize("metric", SPD)
def test_matrices_of_another_size_are_named(kind, metric):
    with pytest.raises(ValueError, match=r"\(n, 3, 3\), as in fit, not \(1, 5, 5\)"):
        kind(metric=metric).fit(P, Y).predict([np.eye(5)])


class OnTables:
    """Reads each row of a table as a diagonal matrix, so that scikit-learn's checks reach the estimator."""

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = True, False
        return tags

    def stack(self, X, reset):
        rows = sklearn.utils.validation.validate_data(self, X, reset=reset, dtype=float)
        return np.exp(np.arcsinh(rows))[:, :, None] * np.eye(rows.shape[1])

    def _read_to_fit(self, X):
        return super()._read_to_fit(self.stack(X, True))

    def _read(self, X):
        sklearn.utils.validation.check_is_fitted(self)
        return super()._read(self.stack(X, False))


TABULAR = {
    f"Tabular{kind.__name__}": type(f"Tabular{kind.__name__}", (OnTables, kind), {"__module__": __name__})
    for kind in (KCenter, KMeans, KMedoids, KNeighborsClassifier, NearestCentroid, Potato, Recenter, TangentSpace)
}
# Pickle looks for them here.
globals().update(TABULAR)


def expected_failures(estimator):
    # As with scikit-learn's KMeans, repeating a sample changes the draws.
    seeded = isinstance(estimator, KMeans | KMedoids)
    return {"check_sample_weight_equivalence_on_dense_data": "seeded by rows"} if seeded else {}


# The checks want outliers among plain blobs.
CHECKED = [kind(threshold=1.5) if issubclass(kind, Potato) else kind() for kind in TABULAR.values()]


@parametrize_with_checks([*CHECKED, estimators.GaussianMixture()], expected_failed_checks=expected_failures)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_every_estimator_of_matrices_is_checked():
    assert {f"Tabular{name}" for name in estimators.__all__} - TABULAR.keys() == {"TabularGaussianMixture"}
