//! Centroids and enclosing balls.

mod average;
mod ball;
mod center;
mod descent;
mod gradients;
mod moments;

pub(crate) use average::Averager;
pub use average::{CentroidOptions, centroid};
pub use ball::{Ball, BallOptions, enclosing_ball};
pub(crate) use center::Center;
