"""Mixtures as scikit-learn and SciPy hold them."""

from typing import Any

import numpy as np

from . import _core
from ._arrays import Floats, doubles
from ._extras import requires
from ._gaussians import Gaussians


def read_sklearn(model: Any) -> tuple[Floats, Gaussians]:
    """From `precisions_cholesky_`, as scikit-learn predicts. The covariance of a thin component can be singular."""
    has_factors = hasattr(model, "precisions_cholesky_")
    # A model that was put together by hand may have only covariances.
    source = "precisions_cholesky_" if has_factors else "covariances_"
    if not all(hasattr(model, name) for name in ("weights_", "means_", source, "covariance_type")):
        raise TypeError(f"expected a fitted GaussianMixture, not this {type(model).__name__}")
    # Whatever their type, these very values define the model's density, so they are not judged as rounded.
    means, values = doubles(model.means_, "means_"), doubles(getattr(model, source), source)
    if model.covariance_type not in ("full", "tied"):
        variances = (values**-2 if has_factors else values).reshape(len(means), -1)
        return model.weights_, Gaussians.from_diagonal(means, np.broadcast_to(variances, means.shape))
    if has_factors:
        # As a root, since a factor that a user sets may be lower triangular.
        return model.weights_, Gaussians._of(means, np.linalg.inv(values).swapaxes(-1, -2), "root")
    return model.weights_, Gaussians(means, values)


def read_kde(kde: Any) -> tuple[Floats, Gaussians]:
    if not all(hasattr(kde, name) for name in ("weights", "dataset", "covariance")):
        raise TypeError(f"expected a scipy.stats.gaussian_kde, not {type(kde).__name__}")
    return kde.weights, Gaussians(kde.dataset.T, kde.covariance)


def write_sklearn(weights: Floats, components: Gaussians) -> Any:
    if not weights.any():
        raise ValueError("expected a mixture with a positive total weight")
    with requires("sklearn", "scikit-learn"):
        from sklearn.mixture import GaussianMixture

    model = GaussianMixture(len(weights), covariance_type="full")
    set_parameters(model, weights, components)
    model.n_features_in_, model.converged_, model.n_iter_, model.lower_bound_ = components.dim, True, 0, -np.inf
    return model


def set_parameters(model: Any, weights: Floats, components: Gaussians) -> None:
    """In the shapes of the model's `covariance_type`, which the components must fit."""
    # scikit-learn takes the logarithm of each weight.
    model.weights_ = np.maximum(weights / weights.sum(), np.finfo(np.float64).tiny)
    model.means_ = np.array(components.means)
    if model.covariance_type in ("diag", "spherical"):
        variances = np.array(components.variances if model.covariance_type == "diag" else components.variances[:, 0])
        model.covariances_, model.precisions_, model.precisions_cholesky_ = variances, 1 / variances, variances**-0.5
        return
    shapes = components[0] if model.covariance_type == "tied" else components
    model.covariances_ = np.array(shapes.covariances)
    model.precisions_ = _core.to_form(shapes._packed, "precision")[1]
    # An upper triangular matrix needs no pivoting, so its inverse is exactly triangular.
    model.precisions_cholesky_ = np.linalg.inv(_core.to_form(shapes._packed, "cholesky")[1].swapaxes(-1, -2))
