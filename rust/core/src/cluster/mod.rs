//! Clustering under any metric.

mod clustering;
mod kcenter;
mod kmeans;
mod kmedoids;
mod swaps;

pub use clustering::Clustering;
pub use kcenter::{KCenterOptions, kcenter};
pub use kmeans::{KMeansOptions, kmeans};
pub use kmedoids::{KMedoidsOptions, kmedoids};
