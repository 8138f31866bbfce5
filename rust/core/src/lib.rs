#![doc = include_str!("../README.md")]

mod batch;
mod centroid;
mod cluster;
mod convert;
mod cover;
mod error;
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
mod prepared;
mod quantile;
mod runtime;
mod simd;
mod single;
pub mod spd;
mod splats;
mod stage;
mod weights;

pub use batch::{
    cdist, cdist_into, condensed_len, distance, distance_into, fisher_rao_bounds, pdist, pdist_into, square_distances,
};
pub use centroid::{Ball, BallOptions, CentroidOptions, centroid, enclosing_ball};
pub use cluster::{Clustering, KCenterOptions, KMeansOptions, KMedoidsOptions, kcenter, kmeans, kmedoids};
pub use convert::{QuaternionOrder, SampleOptions, Shrinkage, embed, unembed};
pub use error::{Defect, Error, Result};
pub use gaussians::{Form, Gaussians, Rounding, broadcast_shapes};
pub use geodesic::{Curve, Tangents, exp, geodesic, jeffreys_length, log, norm};
pub use gradient::{Gradient, GradientOptions, cdist_gradient, distance_and_gradient};
pub use memory::ReserveAllocator;
pub use metric::Metric;
pub use mixture::{
    Estimate, KlOptions, MergeCost, MergeOptions, MergeSearch, MergeTree, Method, Mixture, Quantized, Simplified,
    SimplifyOptions, average_by_label, mixture_ise, mixture_kl, quantize,
};
pub use nalgebra;
pub use neighbors::{NeighborIndex, Neighbors, nearest};
pub use runtime::{Progress, Runtime};
pub use simd::{DENSE_FROM, SimdLevel};
pub use single::Gaussian;
pub use splats::{SplatLevel, Splats};
