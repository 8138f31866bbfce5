//! Centroids and enclosing balls.

mod average;
mod ball;
mod barycenter;
mod center;
mod descent;
mod gradients;
mod newton;
mod secants;
mod starts;

pub(crate) use average::Averager;
pub use average::{CentroidOptions, centroid};
pub use ball::{Ball, BallOptions, enclosing_ball};
pub(crate) use center::Center;
