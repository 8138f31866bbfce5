"""The estimators inside scikit-learn's machinery."""

import pickle

import gaussgeo as gg
import numpy as np
import pytest
from gaussgeo.sklearn import KCenter, KMeans, KMedoids, KNeighborsClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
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


@pytest.mark.parametrize(("model", "function"), [(KMeans(4, metric="kl"), gg.kmeans), (KMedoids(4), gg.kmedoids)])
def test_sample_weights(model, function, rng):
    weights = rng.uniform(size=len(X))
    model = clone(model).set_params(random_state=1).fit(X, sample_weight=weights)
    assert model.inertia_ == function(X, 4, model.metric, weights=weights, rng=1).cost
    assert_allclose(model.score(X, sample_weight=weights), -model.inertia_)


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
