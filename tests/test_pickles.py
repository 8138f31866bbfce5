"""Pickles are stored data: old ones keep opening, and new ones name only what will stay."""

import dataclasses
import io
import pickle

import gaussgeo as gg
import gaussgeo.sklearn
import gaussgeo.splats
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, clone
from support import TESTS, random_gaussians

# Everything of ours that a pickle may name. Add to this list, but never change or remove a line: users' files hold it.
PATHS = {
    "gaussgeo._clusters.Clustering",
    "gaussgeo._errors.ConvergenceError",
    "gaussgeo._errors.ConvergenceWarning",
    "gaussgeo._errors.InvalidGaussianError",
    "gaussgeo._errors.OutOfRangeError",
    "gaussgeo._fitting.Fitted",
    "gaussgeo._gaussians.Gaussians",
    "gaussgeo._gaussians.Gaussians._of",
    "gaussgeo._geodesics.Tangent",
    "gaussgeo._gradients.Gradient",
    "gaussgeo._mixture.MergeTree",
    "gaussgeo._mixture.Mixture",
    "gaussgeo._mixture.Simplified",
    "gaussgeo._mixture_sets.Quantized",
    "gaussgeo._neighbors.NeighborIndex",
    "gaussgeo.sklearn.GaussianMixture",
    "gaussgeo.sklearn.KCenter",
    "gaussgeo.sklearn.KMeans",
    "gaussgeo.sklearn.KMedoids",
    "gaussgeo.sklearn.KNeighborsClassifier",
    "gaussgeo.sklearn.NearestCentroid",
    "gaussgeo.sklearn.Potato",
    "gaussgeo.sklearn.Recenter",
    "gaussgeo.sklearn.TangentSpace",
    "gaussgeo.splats._scene.Scene",
}

every_file = pytest.mark.parametrize("path", sorted(TESTS.glob("stored/*.pickle")), ids=lambda path: path.stem)


def readings(objects):
    """What each stored object gives. A file holds these beside its objects, as the commit that wrote it saw them."""
    g = objects["covariance"]
    forms = ["covariance", "tied", "diagonal", "precision", "cholesky", "splats"]
    return {form: gg.cdist(objects[form], g, "kl") for form in forms} | {
        "tangent": gg.exp(g[0], objects["tangent"]).covariances,
        "index": objects["index"].query(g, 3)[1],
        "clustering": objects["clustering"].centers[objects["clustering"].labels].means,
        "mixture": objects["mixture"].logpdf(g.means),
        "simplified": objects["simplified"].average(g.means),
        "tree": objects["tree"].cut(5).mixture.weights,
        "quantized": objects["quantized"].weights @ objects["quantized"].codebook.means,
        "error": objects["error"].index,
        "kmeans": objects["kmeans"].transform(g),
        "classifier": objects["classifier"].predict_proba(g),
    }


def paths_named_by(data):
    """The classes and methods of this package that loading a pickle looks up."""
    paths = set()

    def noted_getattr(owner, name):
        paths.add(f"{owner.__module__}.{owner.__qualname__}.{name}")
        return getattr(owner, name)

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            paths.add(f"{module}.{name}")
            found = super().find_class(module, name)
            return noted_getattr if found is getattr else found

    Reader(io.BytesIO(data)).load()
    return {path for path in paths if path.startswith("gaussgeo")}


def new_objects():
    g = random_gaussians(12, 3)
    mixture = gg.Mixture(np.ones(12), g)
    with pytest.raises(gg.InvalidGaussianError) as invalid:
        gg.pdist((g.means, -g.covariances))
    with pytest.raises(gg.OutOfRangeError) as out_of_range:
        gg.geodesic(g[0], g[1], 1e4)
    estimators = gg.sklearn.KCenter, gg.sklearn.KMeans, gg.sklearn.KMedoids
    return [
        gg.Gaussians(g.means, np.eye(3)),
        gg.Gaussians.from_diagonal(g.means, np.exp(g.means)),
        gg.Gaussians.from_precision(g.means, g.covariances),
        gg.Gaussians.from_cholesky(g.means, np.linalg.cholesky(g.covariances)),
        gg.Gaussians.from_scale_rotation(g.means, np.exp(g.means), [1, 2, 3, 4]),
        gg.log(g[0], g),
        gg.NeighborIndex(g),
        gg.kmeans(g, 3, rng=0),
        mixture.simplify(4, rng=0),
        gg.fit_mixture(g.means, 2, rng=0),
        gg.sklearn.GaussianMixture().fit(g.means),
        mixture.merge_tree(),
        gg.quantize([mixture, mixture], 3, rng=0),
        gg.splats.Scene.from_arrays(g.means, 1, 1, 1, 1),
        invalid.value,
        out_of_range.value,
        *(estimator(3, random_state=0).fit(g) for estimator in estimators),
        gg.sklearn.KNeighborsClassifier(3).fit(g, np.arange(12) % 2),
        gg.sklearn.NearestCentroid().fit(g.covariances, np.arange(12) % 2),
        *(estimator().fit(g) for estimator in (gg.sklearn.Potato, gg.sklearn.Recenter, gg.sklearn.TangentSpace)),
    ]


@every_file
@pytest.mark.parametrize("saved_again", [False, True])
def test_stored_objects_read_as_they_did(path, saved_again):
    stored = pickle.loads(path.read_bytes())
    objects = pickle.loads(pickle.dumps(stored["objects"])) if saved_again else stored["objects"]
    found = readings(objects)
    assert found.keys() == objects.keys()
    for name, expected in stored["readings"].items():
        assert_allclose(found[name], expected, rtol=1e-8, atol=1e-10, err_msg=name)


@every_file
def test_stored_objects_have_the_fields_and_parameters_added_since(path):
    for value in pickle.loads(path.read_bytes())["objects"].values():
        assert repr(value).startswith(type(value).__name__)
        if dataclasses.is_dataclass(value):
            assert [field.name for field in dataclasses.fields(value) if not hasattr(value, field.name)] == []
        if isinstance(value, BaseEstimator):
            assert clone(value).get_params() == value.get_params()


@every_file
def test_stored_pickles_name_only_listed_paths(path):
    assert paths_named_by(path.read_bytes()) <= PATHS


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_new_pickles_name_exactly_the_listed_paths(protocol):
    public = [getattr(module, name) for module in (gg, gaussgeo.sklearn, gaussgeo.splats) for name in module.__all__]
    classes = [value for value in public if isinstance(value, type)]
    assert paths_named_by(pickle.dumps([new_objects(), classes], protocol)) == PATHS
