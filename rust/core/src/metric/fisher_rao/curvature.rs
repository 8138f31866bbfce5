//! The quadratic model of f = Σ tᵢ².
//!
//! A skew step Y = UᵀXU changes UᵀKV by E = YR, where R = UᵀNV, and
//!
//! ```text
//! df = Σ gᵢEᵢᵢ        d²f = Σ pᵢⱼEᵢⱼ² + qᵢⱼEᵢⱼEⱼᵢ
//! ```

use super::fibre::Lift;
use crate::linalg::{Matrix, Vector};
use crate::simd::{Dim, Mask, Real, carries_token};

/// Below this sinh² t, the second derivative of t² by cosh t cancels, and its limit −⅔ is the more accurate.
const LIMIT_BELOW: f64 = 1e-7;
/// Across a smaller relative gap, a divided difference errs by more than the mean of the two derivatives.
const LEAST_GAP: f64 = 1e-5;

/// The weights in d²f, which are symmetric.
pub(super) struct Curvature<V: Real, D: Dim> {
    pub p: Matrix<V, D>,
    pub q: Matrix<V, D>,
}

carries_token!(Curvature<V, D>);

pub(super) struct Step<V: Real, D: Dim> {
    /// A solver gives it in its own basis, which is then turned into X.
    pub change: Matrix<V, D>,
    /// Twice the fall in f that the model predicts. NaN where the model is not convex.
    pub decrement: V,
}

impl<V: Real, D: Dim> Step<V, D> {
    #[inline(always)]
    pub fn replace(&mut self, lanes: V::Mask, other: &Self) {
        self.change.replace(lanes, &other.change);
        self.decrement = lanes.select(other.decrement, self.decrement);
    }
}

impl<V: Real, D: Dim> Curvature<V, D> {
    /// p and q/σᵢσⱼ are the divided differences of gσ and g/σ by σ², where σ = cosh t.
    #[inline(always)]
    pub fn exact(lift: &Lift<'_, V, D>) -> Self {
        let Lift { sinh_squared: h, cosh: sigma, g, .. } = lift;
        let d = g.d;
        let (mut p, mut q) = (Matrix::unset(d), Matrix::unset(d));
        let g_over_sigma = Vector::from_fn(d, |i| g[i] * lift.sech[i]);
        for i in 0..d.get() {
            let second = h[i]
                .gt(LIMIT_BELOW)
                .select(V::splat(2.0).sub_product(g[i], sigma[i]) * lift.csch[i].square(), V::splat(-2.0 / 3.0));
            p[(i, i)] = (second + g_over_sigma[i]) * 0.5;
            q[(i, i)] = (second - g_over_sigma[i]) * 0.5;
            for j in 0..i {
                let gap = h[i] - h[j];
                let reciprocal = gap.recip();
                let apart = gap.abs().gt((h[i] + h[j] + 1.0) * LEAST_GAP);
                let p_apart = (g[i] * sigma[i]).sub_product(g[j], sigma[j]) * reciprocal;
                let q_apart = (g[i] * sigma[j]).sub_product(g[j], sigma[i]) * reciprocal;
                p[(i, j)] = apart.select(p_apart, (p[(i, i)] + p[(j, j)]) * 0.5);
                q[(i, j)] = apart.select(q_apart, (q[(i, i)] + q[(j, j)]) * 0.5);
                (p[(j, i)], q[(j, i)]) = (p[(i, j)], q[(i, j)]);
            }
        }
        Self { p, q }
    }

    /// Adds `damping` times the weights of E's skew part, which are positive. From 1 on, the model is convex.
    #[inline(always)]
    pub fn damp(&mut self, lift: &Lift<'_, V, D>, damping: V) {
        self.p.update(|i, j, p| p.add_product(damping, (lift.g[i] + lift.g[j]) / (lift.cosh[i] + lift.cosh[j])));
    }
}
