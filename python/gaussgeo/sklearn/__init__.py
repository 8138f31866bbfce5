"""scikit-learn estimators.

X is a `Gaussians` with one batch axis, or an (n, d, d) array of SPD matrices; only `GaussianMixture` takes points.
For an array, the metrics and the scale of distances are those of `gaussgeo.spd`. The default metric is "fisher_rao" for
Gaussians, and "riemann" for an array.
"""

from .._extras import requires

with requires("sklearn", "scikit-learn"):
    from ._classifiers import KNeighborsClassifier, NearestCentroid
    from ._clusterers import KCenter, KMeans, KMedoids
    from ._mixture import GaussianMixture
    from ._potato import Potato
    from ._transformers import Recenter, TangentSpace

__all__ = [
    "GaussianMixture",
    "KCenter",
    "KMeans",
    "KMedoids",
    "KNeighborsClassifier",
    "NearestCentroid",
    "Potato",
    "Recenter",
    "TangentSpace",
]

# Pickles then name this module, whichever file holds the class.
for _name in __all__:
    globals()[_name].__module__ = __name__
