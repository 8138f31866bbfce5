#![doc = include_str!("../README.md")]

mod affine;
mod batch;
mod centroid;
mod cluster;
mod convert;
mod cover;
mod error;
mod features;
mod gaussians;
mod geodesic;
mod gradient;
mod groups;
mod kd_order;
mod linalg;
mod memory;
mod metric;
mod mixture;
mod moments;
mod neighbors;
mod options;
mod potato;
mod prepared;
mod quantile;
mod runtime;
mod secants;
mod simd;
mod single;
mod slices;
pub mod spd;
mod spectral;
mod splats;
mod stage;
mod weights;

pub use batch::{
    cdist, cdist_into, condensed_len, distance, distance_into, fisher_rao_bounds, pdist, pdist_into, square_distances,
};
pub use centroid::{Ball, BallOptions, CentroidOptions, centroid, centroids, enclosing_ball, median, medians};
pub use cluster::{Clustering, KCenterOptions, KMeansOptions, KMedoidsOptions, kcenter, kmeans, kmedoids};
pub use convert::{PackedOrder, QuaternionOrder, SampleOptions, Shrinkage, embed, unembed};
pub use error::{Defect, Error, Result};
pub use features::{from_tangent_features, tangent_features};
pub use gaussians::{AffineMaps, Form, Gaussians, Rounding, broadcast_shapes};
pub use geodesic::{Curve, Tangents, exp, geodesic, jeffreys_length, log, norm, paired_geodesic};
pub use gradient::{Gradient, GradientOptions, cdist_gradient, distance_and_gradient};
pub use memory::ReserveAllocator;
pub use metric::Metric;
pub use mixture::{
    Comparison, Covariance, DROPPED, Em, Estimate, FitOptions, Fitted, KlOptions, MergeCost, MergeOptions, MergeSearch,
    MergeTree, Method, Mixture, Points, Quantized, ReduceOptions, Simplified, SimplifyOptions, Summary,
    average_by_label, fit_mixture, fit_mixtures, leaders_by_label, mixture_cdist, mixture_geodesic, mixture_ise,
    mixture_kl, quantize,
};
pub use nalgebra;
pub use neighbors::{NeighborIndex, Neighbors, nearest};
pub use potato::{LogDistances, Potato, PotatoOptions};
pub use runtime::{Progress, Runtime};
pub use simd::{DENSE_FROM, SimdLevel};
pub use single::Gaussian;
pub use splats::{SplatLevel, Splats};
