//! The public gradient functions.

use super::diagonal::Diagonal;
use super::full::Full;
use super::paired::paired;
use super::route::{Gradient, Problem, Target};
use super::sums::weighted_sums;
use crate::batch::Operands;
use crate::error::require;
use crate::options::options;
use crate::prepared::Needs;
use crate::runtime::{advance, foresee};
use crate::{Defect, Error, Gaussians, Metric, Result, Runtime};

options! {
    /// The optional arguments of [`distance_and_gradient`] and [`cdist_gradient`].
    pub struct GradientOptions {
        /// Whether the square of the distance takes its place.
        squared: bool = false,
    }
}

/// The distance of each pair, paired as in [`distance`](crate::distance), and its gradients at `a` and at `b`. Those have
/// an item for each pair.
///
/// Between equal Gaussians they are zero, and where the distance has a corner they are a subgradient.
///
/// ```
/// use gaussgeo::{Gaussians, GradientOptions, Metric, Runtime, distance_and_gradient};
///
/// let (a, b) = (Gaussians::new(1, &[0.0], &[1.0])?, Gaussians::new(1, &[3.0], &[25.0])?);
/// let options = GradientOptions::default().squared(true);
/// let (squares, to_a, _) = distance_and_gradient(&a, &b, Metric::Wasserstein, options, &Runtime::new())?;
/// assert!((squares[0] - 25.0).abs() < 1e-12 && (to_a.matrices[0] + 4.0).abs() < 1e-12);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
///
/// # Errors
/// Singular covariances are invalid under every metric, because no gradient exists there.
pub fn distance_and_gradient(
    a: &Gaussians,
    b: &Gaussians,
    metric: Metric,
    options: GradientOptions,
    runtime: &Runtime,
) -> Result<(Vec<f64>, Gradient, Gradient)> {
    let (len, problem) = (a.pair_count(b)?, problem(a, b, metric, options));
    let outcome = runtime.run(|| {
        foresee(len);
        if Operands::of(a, b).diagonal {
            paired(&Diagonal::new(problem)?, problem, len, advance)
        } else {
            paired(&Full::new(problem, len)?, problem, len, advance)
        }
    });
    outcome.map_err(|error| explained(error, metric))
}

/// The gradients at `a` and at `b` of Σ weightᵢⱼ·distance(aᵢ, bⱼ), with an item for each Gaussian. The `weights` are
/// row-major, and pairs of weight zero are not measured. See [`distance_and_gradient`].
pub fn cdist_gradient(
    a: &Gaussians,
    b: &Gaussians,
    weights: &[f64],
    metric: Metric,
    options: GradientOptions,
    runtime: &Runtime,
) -> Result<(Gradient, Gradient)> {
    b.require_dim(a.dim())?;
    require!(
        a.len().checked_mul(b.len()) == Some(weights.len()),
        "expected {} × {} weights, not {}",
        a.len(),
        b.len(),
        weights.len()
    );
    require!(weights.iter().all(|weight| weight.is_finite()), "expected finite weights, not NaN or an infinity");
    let (count, problem) = (weights.iter().filter(|&&weight| weight != 0.0).count(), problem(a, b, metric, options));
    let outcome = runtime.run(|| {
        if Operands::of(a, b).diagonal {
            weighted_sums(&Diagonal::new(problem)?, problem, weights, count)
        } else {
            weighted_sums(&Full::new(problem, count)?, problem, weights, count)
        }
    });
    outcome.map_err(|error| explained(error, metric))
}

fn problem<'a>(a: &'a Gaussians, b: &'a Gaussians, metric: Metric, options: GradientOptions) -> Problem<'a> {
    let target = if options.squared { Target::Square } else { Target::Distance };
    Problem { sides: [a.named("a"), b.named("b")], metric: metric.definition(), target }
}

/// Says why a Gaussian that has a distance is refused.
fn explained(mut error: Error, metric: Metric) -> Error {
    if let Error::InvalidGaussian {
        defect: Defect::Singular | Defect::SingularInSingle | Defect::SingularInHalf | Defect::Zero,
        remedy,
        ..
    } = &mut error
        && metric.definition().value.needs == Needs::Factor
    {
        *remedy = "the distance has no gradient at a singular covariance, so repair them with regularized()";
    }
    error
}
