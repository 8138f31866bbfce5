//! Lower bounds on the distance from a query, to a Gaussian or to all those in a box.
//!
//! They follow from |u|², |v|² and lower bounds on λmax and 1/λmin, in the notation of [`crate::metric`]. Hellinger's
//! bounds are those of Bhattacharyya's distance, which grows with it and does not saturate. Hilbert's are on
//! λmax/λmin − 1, which spares a logarithm.

use std::f64::consts::{FRAC_1_SQRT_2, SQRT_2};

use crate::Metric;
use crate::linalg::{Vector, dot, gram_of_product, sum};
use crate::metric::{Measure, bhattacharyya, divergence};
use crate::prepared::{Normal, Stage};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// Every bound is lowered by this much, for its own rounding and the distance's. Thin factors round at 1e-8.
const SLACK: f64 = 1e-6;
/// The Bhattacharyya distance beyond which Hellinger's rounds to 1.
const HELLINGER_IS_ONE: f64 = 40.0;

/// What a candidate has to be within.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    metric: Metric,
    /// The radius, in the units of the bounds.
    pub radius: f64,
    /// From this bound on, a candidate can at best tie.
    pub tied: f64,
    /// The largest λmax/λmin within the radius, where the radius limits it.
    condition: f64,
}

impl Reach {
    pub fn new(metric: Metric, radius: f64) -> Self {
        let saturated = metric == Metric::Hellinger && radius == 1.0;
        let tied = if radius == 0.0 {
            0.0
        } else if saturated {
            HELLINGER_IS_ONE
        } else {
            f64::INFINITY
        };
        let below_one = if radius < 1.0 { HELLINGER_IS_ONE } else { f64::INFINITY };
        // Distances near 0 are rounded absolutely. Wasserstein's has units, and its bounds allow for that themselves.
        let radius = match metric {
            Metric::Wasserstein => radius,
            Metric::Kl | Metric::Jeffreys | Metric::Bhattacharyya => (radius.sqrt() + 1e-13).powi(2),
            _ => radius + 1e-13,
        };
        let (radius, condition) = match metric {
            Metric::Hilbert => ((radius * (1.0 + SLACK)).exp_m1(), radius.exp()),
            Metric::CalvoOller | Metric::FisherRao => (radius, (2.0 * radius).exp()),
            // Near 1, Hellinger distances that differ round to the same number.
            Metric::Hellinger => {
                (-(-(radius * radius * (1.0 + 1e-15)).min(1.0)).ln_1p().max(-below_one), f64::INFINITY)
            }
            _ => (radius, f64::INFINITY),
        };
        Self { metric, radius, tied, condition }
    }
}

struct Evidence<V> {
    uu: V,
    vv: V,
    growth: V,
    shrinkage: V,
}

/// A bound that overflowed proves nothing.
#[inline(always)]
fn safe<V: Real>(bound: V) -> V {
    (bound.gt(0.0) & bound.is_finite()).select(bound * (1.0 - SLACK), V::zero())
}

/// The distance between two marginals is at least this, given δ²/4σ₀σ₁ for them.
#[inline(always)]
fn marginal_fisher_rao<V: Real>(separation: V) -> V {
    safe(separation.acosh_1p() * SQRT_2)
}

/// From the sum over the axes of the squared Wasserstein distances between the marginals.
#[inline(always)]
fn transport_bound<V: Real, D: Dim>(query: Normal<V, D>, square: V) -> V {
    safe(square.sqrt() - query.trace().sqrt() * 1e-14)
}

/// log(x) − 1 + 1/x, which is twice what an eigenvalue 1/x adds to KL.
#[inline(always)]
fn narrowing<V: Real>(x: V) -> V {
    (x.ln() - (x - 1.0) / x - 1e-15).max(0.0)
}

#[inline(always)]
fn bound<V: Real>(metric: Metric, Evidence { uu, vv, growth, shrinkage }: Evidence<V>) -> V {
    let growth = (growth * (1.0 - SLACK)).max(uu * (1.0 - SLACK) + 1.0);
    let shrinkage = (shrinkage * (1.0 - SLACK)).max(vv * (1.0 - SLACK) + 1.0);
    // Adding 1 has rounded small |u|² and |v|², possibly upwards.
    let (growth, shrinkage, far) = ((growth - 1e-15).max(1.0), (shrinkage - 1e-15).max(1.0), uu.max(vv));
    match metric {
        Metric::Hilbert => (growth * shrinkage - 1.0).max((far + (far * (far + 1.0)).sqrt()) * 2.0),
        Metric::CalvoOller | Metric::FisherRao => {
            let cone = ((growth.ln().square() + shrinkage.ln().square()) * 0.5).sqrt();
            let (stretch, scale) = if metric == Metric::FisherRao { (1.0, FRAC_1_SQRT_2) } else { (2.0, 0.5) };
            cone.max((far * stretch).acosh_1p() * scale)
        }
        Metric::Jeffreys => {
            ((growth - 1.0).square() / growth + (shrinkage - 1.0).square() / shrinkage).max(uu + vv) * 0.5
        }
        Metric::Kl => (narrowing(growth) + (shrinkage - 1.0 - shrinkage.ln() - 1e-15)).max(vv) * 0.5,
        _ => (far * 0.5).max(growth.max(shrinkage) * 0.25 - 1.0).ln_1p() * 0.25,
    }
}

/// To each Gaussian of a block. A bound beyond the reach may be given as infinity.
pub(super) struct ToGaussians;

impl Stage for ToGaussians {
    type Setting = Reach;
    const FIXED_UP_TO: usize = 4;

    #[simd]
    fn run<V: Real, D: Dim>(query: Normal<V, D>, other: &[V], reach: Reach, out: &mut [V]) {
        let (other, d) = (Normal::new(query.d, other), query.d.get());
        let delta = query.offset(other);
        if reach.metric == Metric::Wasserstein {
            let own = Vector::from_fn(query.d, |i| query.factor().row_norm_squared(i).sqrt());
            let others = Vector::from_fn(query.d, |i| other.factor().row_norm_squared(i).sqrt());
            let shapes = sum(0..d, |i| (own[i] - others[i]).square());
            out[0] = transport_bound(query, delta.norm_squared() + shapes);
            return;
        }
        let (u, v) = (query.inverse().apply(&delta), other.inverse().apply(&delta));
        let (uu, vv) = (u.norm_squared(), v.norm_squared());
        let mut evidence = Evidence { uu, vv, growth: V::one(), shrinkage: V::one() };
        if !matches!(reach.metric, Metric::Hilbert | Metric::CalvoOller | Metric::FisherRao) {
            let rough = safe(bound(reach.metric, evidence));
            out[0] = rough;
            if rough.le(reach.radius).any() {
                // The divergences cost less here, in place, than gathering the candidates does.
                if matches!(reach.metric, Metric::Kl | Metric::Jeffreys) {
                    divergence::Fast::run(query, other.slots, Measure::Gaussian(reach.metric), out);
                } else {
                    bhattacharyya::Fast::run(query, other.slots, Measure::Gaussian(Metric::Bhattacharyya), out);
                }
                out[0] = rough.le(reach.radius).select(safe(out[0]).max(rough), rough);
            }
            return;
        }
        let hopeless = reach.condition * (1.0 + 4.0 * SLACK);
        out[0] = V::splat(f64::INFINITY);
        if !(!((uu + 1.0) * (vv + 1.0)).gt(hopeless)).any() {
            return;
        }
        let (forward, backward) = (Moments::new(query, other, &u), Moments::new(other, query, &v));
        evidence.growth = forward.largest_at_least(&backward);
        evidence.shrinkage = backward.largest_at_least(&forward);
        if !(!(evidence.growth * evidence.shrinkage).gt(hopeless)).any() {
            return;
        }
        let mut lower = bound(reach.metric, evidence);
        if reach.metric != Metric::Hilbert {
            // acosh²(1 + x) is concave, so Σ log²λ is least when one eigenvalue makes all of Jeffreys' divergence.
            let jeffreys = (forward.mean + backward.mean - (2.0 + SLACK)).max(0.0) * (0.5 * (d + 1) as f64);
            lower = lower.max(jeffreys.acosh_1p() * FRAC_1_SQRT_2);
        }
        if reach.metric == Metric::FisherRao {
            lower = lower.max(marginal_fisher_rao(forward.marginal.max(backward.marginal)));
        }
        out[0] = safe(lower);
    }
}

/// The mean and the variance of the eigenvalues of BBᵀ, and a number that none exceeds.
struct Moments<V> {
    mean: V,
    variance: V,
    ceiling: V,
    /// δ²/4σ₀σ₁ for the marginals along u.
    marginal: V,
}

impl<V: Real> Moments<V> {
    #[inline(always)]
    fn new<D: Dim>(a: Normal<V, D>, b: Normal<V, D>, u: &Vector<V, D>) -> Self {
        let (d, mut m) = (a.d.get(), gram_of_product(a.inverse(), b.factor()));
        let (uu, image) = (u.norm_squared(), m.lower().apply(u));
        let (mut on_diagonal, mut size) = (V::zero(), V::zero());
        for i in 0..d {
            (on_diagonal, size) = (on_diagonal.add_product(m[(i, i)], u[i].square()), size + m[(i, i)]);
        }
        let stretch = ((dot(&image, u) * 2.0 - on_diagonal) / uu).sqrt();
        // Rounding in the thin axes of M could hide some of the stretch.
        let stretch = stretch + size.sqrt() * 1e-7;
        let marginal = uu * 0.25 / stretch;
        let mut across = uu;
        for i in 0..d {
            for j in 0..=i {
                m[(i, j)] = m[(i, j)].add_product(u[i], u[j]);
            }
            across += dot(&m.row(i)[..i], m.row(i));
        }
        let mean = (size + uu + 1.0) * (1.0 / (d + 1) as f64);
        let scatter = sum(0..d, |i| (m[(i, i)] - mean).square()) + (mean - 1.0).square() + (across + across);
        let variance = scatter * (1.0 / (d + 1) as f64);
        Self { marginal, mean, variance, ceiling: (mean + (variance * d as f64).sqrt()) * (1.0 + SLACK) }
    }

    /// By Bhatia and Davis, variance ≤ (λmax − mean)(mean − λmin), and the reversed pair bounds λmin.
    #[inline(always)]
    fn largest_at_least(&self, reversed: &Self) -> V {
        let largest = self.mean + self.variance * reversed.ceiling / (self.mean * reversed.ceiling - 1.0).max(SLACK);
        largest.is_finite().select(largest, V::one())
    }
}

/// The slots of a box for each coordinate: the least and greatest mean, then the least and greatest deviation.
pub(super) const BOX_SLOTS: usize = 4;

/// To all the Gaussians in each box of a block.
pub(super) struct ToBoxes;

impl Stage for ToBoxes {
    type Setting = Metric;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(query: Normal<V, D>, boxes: &[V], metric: Metric, out: &mut [V]) {
        let d = query.d;
        let (mut centre, mut half) = (Vector::zeros(d), Vector::<V, D>::zeros(d));
        let mut evidence = Evidence { uu: V::zero(), vv: V::zero(), growth: V::one(), shrinkage: V::one() };
        let mut direct = V::zero();
        for i in 0..d.get() {
            let (low, high) = (boxes[BOX_SLOTS * i], boxes[BOX_SLOTS * i + 1]);
            let (narrowest, widest) = (boxes[BOX_SLOTS * i + 2], boxes[BOX_SLOTS * i + 3]);
            let (low, high, variance) =
                (low - query.mean()[i], high - query.mean()[i], query.factor().row_norm_squared(i));
            let gap = low.max(-high).max(0.0).square();
            if metric == Metric::Wasserstein {
                let own = variance.sqrt();
                direct += gap + (narrowest - own).max(own - widest).max(0.0).square();
                continue;
            }
            (centre[i], half[i]) = ((low + high) * 0.5, (high - low) * (0.5 + 1e-12));
            let (per_own, per_widest) = (variance.recip(), widest.square().recip());
            evidence.uu = evidence.uu.max(gap * per_own);
            evidence.vv = evidence.vv.max(gap * per_widest);
            evidence.growth = evidence.growth.max((gap + narrowest.square()) * per_own);
            evidence.shrinkage = evidence.shrinkage.max((gap + variance) * per_widest);
            if matches!(metric, Metric::Bhattacharyya | Metric::Hellinger) {
                direct = direct.max(gap / (variance + widest.square()) * 0.25);
            } else if metric == Metric::FisherRao {
                direct = direct.max(gap * (per_own * per_widest).sqrt() * 0.25);
            }
        }
        if metric == Metric::Wasserstein {
            out[0] = transport_bound(query, direct);
            return;
        }
        // Interval arithmetic on u sees the thin axes of a query that is not aligned with the box.
        let (inverse, middle) = (query.inverse(), query.inverse().apply(&centre));
        let gaps =
            Vector::from_fn(d, |i| (middle[i].abs() - sum(0..i + 1, |j| inverse[(i, j)].abs() * half[j])).max(0.0));
        evidence.uu = evidence.uu.max(gaps.norm_squared());
        let direct = if metric == Metric::FisherRao { marginal_fisher_rao(direct) } else { direct };
        out[0] = safe(bound(metric, evidence).max(direct));
    }
}

/// By the triangle inequality. It reads the query's distance to each pivot, and the least and greatest of each box's.
pub(super) struct ByPivots;

impl Stage for ByPivots {
    /// The metric to bound, which need not be the one that the pivots are measured in.
    type Setting = Metric;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(query: Normal<V, D>, boxes: &[V], metric: Metric, out: &mut [V]) {
        let mut gap = V::zero();
        for (&own, range) in query.slots[..super::arrange::PIVOTS].iter().zip(boxes.chunks_exact(2)) {
            gap = gap.max((range[0] - own).max(own - range[1]).sub_product(own, V::splat(SLACK)));
        }
        out[0] = safe(match metric {
            Metric::Jeffreys => gap.square(),
            Metric::Kl => ((gap * -SQRT_2).exp_m1() + gap * (SQRT_2 - 1e-15)) * 0.5,
            Metric::Bhattacharyya | Metric::Hellinger => -(-gap.square()).ln_1p(),
            Metric::Hilbert => gap.min(700.0).exp_m1(),
            _ => gap,
        });
    }
}
