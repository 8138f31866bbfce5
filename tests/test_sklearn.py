"""The estimators inside scikit-learn's machinery."""

import pickle

import gaussgeo as gg
import numpy as np
import pytest
from gaussgeo.sklearn import KCenter, KMeans, KMedoids, KNeighborsClassifier, _conventions
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import neighbors
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import BayesianGaussianMixture, GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from support import blobs, random_gaussians

X, Y = blobs(3, 15, 2)
every_clusterer = pytest.mark.parametrize("kind", [KMeans, KMedoids, KCenter])


@every_clusterer
def test_clusterers(kind):
    model = clone(kind(3, metric="calvo_oller", random_state=np.random.RandomState(0), n_jobs=-1))
    with pytest.raises(NotFittedError):
        model.predict(X)
    labels = model.fit_predict(X)
    assert adjusted_rand_score(labels, Y) == 1
    model = pickle.loads(pickle.dumps(model))
    assert_array_equal(model.predict(X), labels)
    assert_array_equal(model.transform(X).argmin(axis=1), labels)
    assert_allclose(model.score(X), -model.inertia_)


@pytest.mark.parametrize(
    ("model", "function"), [(KMeans(4, metric="kl"), gg.kmeans), (KMedoids(4, metric="fisher_rao"), gg.kmedoids)]
)
def test_sample_weights(model, function, rng):
    weights = rng.uniform(size=len(X))
    model = clone(model).set_params(random_state=1).fit(X, sample_weight=weights)
    assert model.inertia_ == function(X, 4, model.metric, weights=weights, rng=1).cost
    assert_allclose(model.score(X, sample_weight=weights), -model.inertia_)


@pytest.mark.parametrize("kind", [KMeans, KMedoids])
def test_one_number_is_the_weight_of_every_sample(kind):
    plain, weighted = (kind(3, random_state=0).fit(X, sample_weight=weight) for weight in (None, 2.5))
    assert_allclose(weighted.inertia_, 2.5 * plain.inertia_)
    assert_allclose(plain.score(X, sample_weight=2.5), 2.5 * plain.score(X))


@every_clusterer
@pytest.mark.parametrize("weights", [np.ones((45, 1)), np.ones((1, 45)), [1], np.ones(44), -1, np.full(45, np.nan)])
def test_wrong_weights_are_refused(kind, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        kind(3).fit(X).score(X, sample_weight=weights)
    if kind is not KCenter:
        with pytest.raises(ValueError, match="sample_weight"):
            kind(3).fit(X, sample_weight=weights)


@every_clusterer
def test_the_default_seed_comes_from_the_global_generator(kind):
    def labels(seed):
        np.random.seed(seed)  # noqa: NPY002
        return tuple(kind(9).fit(X).labels_)

    assert labels(0) == labels(0) == tuple(kind(9, random_state=np.random.RandomState(0)).fit(X).labels_)
    assert len({labels(seed) for seed in range(4)}) > 1


@pytest.mark.parametrize(("n_jobs", "workers"), [(None, None), (-1, None), (-2, 7), (-8, 1), (-99, 1), (3, 3)])
def test_negative_n_jobs_count_back_from_every_core(n_jobs, workers, monkeypatch):
    monkeypatch.setattr(_conventions, "cpu_count", lambda: 8)
    assert _conventions.workers_of(n_jobs) == workers
    model = KMeans(3, n_jobs=n_jobs, random_state=0).fit(X)
    assert_array_equal(model.transform(X).argmin(axis=1), model.predict(X))
    assert KNeighborsClassifier(n_jobs=n_jobs).fit(X, Y).score(X, Y) == 1


@every_clusterer
def test_outputs_have_names(kind):
    pipeline = make_pipeline(kind(2)).set_output(transform="default").fit(X)
    assert pipeline.get_feature_names_out().tolist() == [f"{kind.__name__.lower()}{i}" for i in range(2)]
    with pytest.raises(NotFittedError):
        kind().get_feature_names_out()


def test_n_iter_is_that_of_the_function():
    g = random_gaussians(200, 2)
    assert KMeans(5, metric="kl", random_state=0).fit(g).n_iter_ == gg.kmeans(g, 5, "kl", rng=0).iterations > 1


@pytest.mark.parametrize("kind", [KMeans, KMedoids, KCenter, KNeighborsClassifier])
def test_tags_say_that_x_is_not_a_table(kind):
    assert not get_tags(kind()).input_tags.two_d_array


@every_clusterer
def test_clusterers_in_pipelines_and_searches(kind):
    assert cross_val_score(make_pipeline(kind(3, random_state=0), LogisticRegression()), X, Y, cv=3).min() == 1
    assert GridSearchCV(kind(random_state=0), {"n_clusters": [1, 3]}, cv=3).fit(X).best_params_ == {"n_clusters": 3}


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_the_classifier_equals_scikit_learn_on_precomputed_distances(weights, rng):
    data, labels = random_gaussians(60, 3), rng.choice(["a", "b", "c"], 60)
    queries = gg.concatenate([random_gaussians(20, 3, 1), data[:2]])
    ours = pickle.loads(pickle.dumps(KNeighborsClassifier(weights=weights).fit(data, labels)))
    theirs = neighbors.KNeighborsClassifier(metric="precomputed", weights=weights).fit(gg.cdist(data, data), labels)
    assert_allclose(ours.predict_proba(queries), theirs.predict_proba(gg.cdist(queries, data)))
    assert_array_equal(ours.predict(queries), theirs.predict(gg.cdist(queries, data)))
    assert_array_equal(ours.kneighbors(queries, 3, False), theirs.kneighbors(gg.cdist(queries, data), 3, False))
    assert_allclose(ours.kneighbors(), theirs.kneighbors())
    assert_array_equal(ours.predict(None), theirs.predict(None))
    assert ours.n_samples_fit_ == theirs.n_samples_fit_


def test_a_duplicate_is_not_its_own_neighbour():
    found = KNeighborsClassifier(2).fit(X[[0, 0, 0, 0]], [0, 0, 1, 1]).kneighbors(return_distance=False)
    assert found.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]


def test_the_classifier_in_pipelines_and_searches(rng):
    grid = {"metric": ["hilbert", "kl"], "n_neighbors": [1, 3]}
    assert GridSearchCV(KNeighborsClassifier(), grid, error_score="raise").fit(X, Y).best_score_ == 1
    samples = rng.normal(size=(len(Y), 50, 2)) * 10.0 ** Y[:, None, None]
    pipeline = make_pipeline(FunctionTransformer(gg.Gaussians.from_samples), KNeighborsClassifier(3))
    assert cross_val_score(pipeline, samples, Y).min() == 1


def test_the_classifier_refuses_bad_arguments():
    with pytest.raises(ValueError, match="inconsistent"):
        KNeighborsClassifier().fit(X, Y[1:])
    with pytest.raises(ValueError, match="expected weights"):
        KNeighborsClassifier(weights="rank").fit(X, Y)
    with pytest.raises(NotFittedError):
        KNeighborsClassifier().predict(X)
    with pytest.raises(ValueError, match="n_jobs"):
        KNeighborsClassifier(n_jobs=0).fit(X, Y)


def test_a_float32_model_is_read_as_exact(rng):
    points = rng.normal(size=(200, 1)).astype("f4") * np.full(2, 1.5, "f4")
    model = GaussianMixture().fit(points)
    assert not gg.spd.is_valid(model.covariances_.astype("f4"))
    assert gg.Mixture.from_sklearn(model).components.is_valid()


def test_a_bayesian_mixture_gives_its_point_estimates(rng):
    points = rng.normal(size=(100, 2)) + 8 * (np.arange(100) % 2)[:, None]
    model = BayesianGaussianMixture(n_components=3, max_iter=1000, random_state=0).fit(points)
    terms = [
        multivariate_normal(*normal).logpdf(points) for normal in zip(model.means_, model.covariances_, strict=True)
    ]
    assert_allclose(gg.Mixture.from_sklearn(model).logpdf(points), logsumexp(terms, 0, model.weights_[:, None]))
