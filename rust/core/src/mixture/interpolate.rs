//! Curves between mixtures.

use super::model::Mixture;
use super::transport::Transport;
use crate::batch::all_pairs;
use crate::prepared::{Needs, Preparer};
use crate::{Curve, Form, Metric, Result, Runtime, geodesic, memory};

/// The mixture at each of `times` on the way from `p` to `q`, with a total weight of 1.
///
/// For each entry πᵢⱼ > 0 of the plan of [`Comparison::Transport`](crate::Comparison::Transport), in row-major order,
/// it has a component of that weight on the curve from pᵢ to qⱼ. The plan is under the metric of the curve's name, or
/// under [`Metric::Wasserstein`] if there is none.
///
/// ```
/// use gaussgeo::{Curve, Gaussians, Mixture, Runtime, mixture_geodesic};
///
/// let p = Mixture::new(&[1.0], Gaussians::new(1, &[0.0], &[1.0])?)?;
/// let q = Mixture::new(&[1.0, 3.0], Gaussians::new(1, &[-4.0, 4.0], &[1.0])?)?;
/// let middle = &mixture_geodesic(&p, &q, &[0.5], Curve::Wasserstein, &Runtime::new())?[0];
/// assert_eq!((middle.weights(), middle.components().mean(1)), (&[0.25, 0.75][..], &[2.0][..]));
/// # Ok::<(), gaussgeo::Error>(())
/// ```
pub fn mixture_geodesic(
    p: &Mixture,
    q: &Mixture,
    times: &[f64],
    curve: Curve,
    runtime: &Runtime,
) -> Result<Vec<Mixture<'static>>> {
    let metric = match curve {
        Curve::FisherRao => Metric::FisherRao,
        Curve::Hilbert => Metric::Hilbert,
        Curve::CalvoOller => Metric::CalvoOller,
        Curve::Wasserstein | Curve::Mixture | Curve::Exponential | Curve::Linear => Metric::Wasserstein,
    };
    let needs = if curve == Curve::Wasserstein { Needs::Factor } else { Needs::Inverse };
    runtime.run(|| {
        for (mixture, name) in [(p, "p"), (q, "q")] {
            mixture.require_weight(name)?;
            Preparer::new(mixture.dim(), needs)?.check(mixture.components.named(name))?;
        }
        let plan = plan(p, q, metric)?;
        let starts = p.components.pick(plan.iter().map(|entry| entry.0));
        // From factors come factors, which hold the thin points between distant components.
        let starts = starts.converted(Form::Cholesky, "p")?;
        let ends = q.components.pick(plan.iter().map(|entry| entry.1));
        let points = geodesic(&starts, &ends, times, curve, runtime)?;
        let at = |time: usize| {
            let weights = memory::collect(plan.iter().map(|entry| entry.2));
            Mixture::new(weights, points.pick(time * plan.len()..(time + 1) * plan.len()))
        };
        (0..times.len()).map(at).collect()
    })
}

/// The component of each mixture, and the weight that goes from one to the other.
fn plan(p: &Mixture, q: &Mixture, metric: Metric) -> Result<Vec<(usize, usize, f64)>> {
    let mut distances = memory::zeros(p.len().saturating_mul(q.len()));
    all_pairs(p.components.named("p"), q.components.named("q"), &metric.definition().value, &mut distances)?;
    let supplies = memory::collect((0..p.len()).map(|index| p.share(index)));
    let demands = memory::collect((0..q.len()).map(|index| q.share(index)));
    let mut transport = Transport::default();
    transport.solve(&supplies, &demands, |row| &distances[row * q.len()..][..q.len()]);
    let mut plan = memory::collect(transport.plan());
    plan.sort_unstable_by_key(|&(row, column, _)| (row, column));
    Ok(plan)
}
