#![doc = include_str!("../README.md")]

mod batch;
mod centroid;
mod cluster;
mod error;
mod gaussians;
mod geodesic;
mod linalg;
mod memory;
mod metric;
mod mixture;
mod neighbors;
mod prepared;
mod quantile;
mod runtime;
mod simd;
pub mod spd;
mod weights;

pub use batch::{cdist, cdist_into, distance, distance_into, fisher_rao_bounds, pdist, pdist_into};
pub use centroid::{Ball, centroid, enclosing_ball};
pub use cluster::{Clustering, kcenter, kmeans, kmedoids};
pub use error::{Defect, Error, Result};
pub use gaussians::{Form, Gaussian, Gaussians, QuaternionOrder, Shrinkage, embed, unembed};
pub use geodesic::{Curve, Tangents, exp, geodesic, jeffreys_length, log, norm};
pub use metric::Metric;
pub use mixture::{
    Estimate, MergeCost, MergeSearch, MergeTree, Method, Mixture, Quantized, Simplified, average_by_label, mixture_ise,
    mixture_kl, quantize,
};
pub use nalgebra;
pub use neighbors::{NeighborIndex, Neighbors, nearest};
pub use runtime::{Progress, Runtime};
pub use simd::{DENSE_FROM, SimdLevel};
