//! Centroids, medians and enclosing balls.

mod average;
mod ball;
mod barycenter;
mod center;
mod descent;
mod functions;
mod gradients;
mod lockstep;
mod many;
mod median;
mod newton;
mod starts;

pub(crate) use average::Averager;
pub use ball::{Ball, BallOptions, enclosing_ball};
pub(crate) use center::Center;
pub use functions::{CentroidOptions, centroid, centroids, median, medians};
pub(crate) use many::of_groups;
