"""Distances, geodesics, clustering and mixture reduction for multivariate normals."""

from . import _core, spd
from ._averages import centroid, median
from ._clusters import Clustering, enclosing_ball, kcenter, kmeans, kmedoids
from ._distances import cdist, distance, fisher_rao_bounds, pdist, simd_level, simd_levels
from ._errors import ConvergenceError, ConvergenceWarning, InvalidGaussianError, OutOfRangeError
from ._fitting import Fitted, fit_mixture, fit_mixtures
from ._gaussians import Gaussians, concatenate, embed, unembed
from ._geodesics import Tangent, exp, geodesic, jeffreys_length, log, norm
from ._gradients import Gradient, cdist_gradient, distance_and_gradient
from ._mixture import MergeTree, Mixture, Simplified
from ._mixture_sets import Quantized, mixture_cdist, mixture_geodesic, mixture_ise, mixture_kl, quantize
from ._neighbors import NeighborIndex, nearest

__all__ = [
    "Clustering",
    "ConvergenceError",
    "ConvergenceWarning",
    "Fitted",
    "Gaussians",
    "Gradient",
    "InvalidGaussianError",
    "MergeTree",
    "Mixture",
    "NeighborIndex",
    "OutOfRangeError",
    "Quantized",
    "Simplified",
    "Tangent",
    "cdist",
    "cdist_gradient",
    "centroid",
    "concatenate",
    "distance",
    "distance_and_gradient",
    "embed",
    "enclosing_ball",
    "exp",
    "fisher_rao_bounds",
    "fit_mixture",
    "fit_mixtures",
    "geodesic",
    "jeffreys_length",
    "kcenter",
    "kmeans",
    "kmedoids",
    "log",
    "median",
    "mixture_cdist",
    "mixture_geodesic",
    "mixture_ise",
    "mixture_kl",
    "nearest",
    "norm",
    "pdist",
    "quantize",
    "simd_level",
    "simd_levels",
    "spd",
    "unembed",
]
__version__ = _core.VERSION
