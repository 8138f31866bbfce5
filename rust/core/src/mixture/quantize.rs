//! One codebook for many mixtures.

use super::method::Method;
use super::model::Mixture;
use super::simplify::SimplifyOptions;
use crate::error::require;
use crate::{Gaussians, KCenterOptions, Result, Runtime, kcenter, memory};

/// Mixtures that share their components.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Quantized {
    /// The shared components: `k` of them, or all the original ones if those are fewer.
    pub codebook: Gaussians<'static>,
    /// A row for each mixture, with a weight for each entry of the codebook. A row keeps its mixture's total weight.
    pub weights: Vec<f64>,
    /// The entry that stands for each original component, mixture after mixture.
    pub labels: Vec<usize>,
    /// For [`Method::KCenter`], the largest distance from a component to its entry.
    pub radius: Option<f64>,
    /// False if the clustering that made the codebook ended at its cap.
    pub converged: bool,
}

/// Simplifies the sum of all the mixtures, and gives each component's weight to the entry that it went into.
///
/// Merging is never refined here, because each entry must stand for whole components. [`Method::KCenter`] keeps its
/// centres as the entries, so that its covering radius holds for them.
///
/// ```
/// use gaussgeo::{Gaussians, Method, Mixture, Runtime, quantize};
///
/// let a = Mixture::new(&[0.25, 0.75], Gaussians::new(1, &[0.0, 10.0], &[1.0])?)?;
/// let b = Mixture::new(&[1.0], Gaussians::new(1, &[10.5], &[1.0])?)?;
/// let quantized = quantize(&[a, b], 2, Method::default(), Default::default(), &Runtime::new())?;
/// assert_eq!(quantized.weights, [0.25, 0.75, 0.0, 1.0]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn quantize(
    mixtures: &[Mixture],
    k: usize,
    method: Method,
    options: SimplifyOptions,
    runtime: &Runtime,
) -> Result<Quantized> {
    require!(!mixtures.is_empty(), "expected at least one mixture to quantize");
    require!(method != Method::Optimize, "expected a method whose entries stand for whole components, not optimize");
    runtime.run(|| {
        let pool = Mixture::concatenate(mixtures, runtime)?;
        pool.require_weight("their sum")?;
        let method =
            if let Method::Merge { cost, .. } = method { Method::Merge { cost, refine: false } } else { method };
        let (codebook, labels, radius, converged) = match method {
            Method::KCenter(metric) if (1..pool.len()).contains(&k) => {
                let clustering = kcenter(&pool.components, k, metric, KCenterOptions { seed: options.seed }, runtime)?;
                (clustering.centers, clustering.labels, Some(clustering.cost), true)
            }
            _ => {
                let simplified = pool.simplify(k, method, options, runtime)?;
                let radius = matches!(method, Method::KCenter(_)).then_some(0.0);
                (simplified.mixture.components, simplified.labels, radius, simplified.converged)
            }
        };
        let (mut weights, mut rest) =
            (memory::zeros::<f64>(mixtures.len().saturating_mul(codebook.len())), labels.iter());
        for (row, mixture) in weights.chunks_mut(codebook.len()).zip(mixtures) {
            mixture.weights.iter().zip(&mut rest).for_each(|(weight, &label)| row[label] += weight);
        }
        Ok(Quantized { codebook, weights, labels, radius, converged })
    })
}
