//! Centroids.

pub(crate) mod moments;
