//! The λ of a diagonal pair, in O(d). They are the eigenvalues of diag(s², 0) + [m; 1][m; 1]ᵀ.

use crate::linalg::Vector;
use crate::prepared::DiagonalNormal;
use crate::simd::{Dim, Elementary, Mask, Real, simd};
use crate::stage::In;

/// The steps double at worst, from [`RESOLUTION`] to 1.
const MAX_STEPS: usize = 100;
/// A root this much nearer to its pole than the distance is long counts as at the pole.
const RESOLUTION: f64 = 1e-15;
/// Convergence is quadratic, so a step of this relative size leaves only rounding.
const LAST_STEP: f64 = 1e-7;

/// λmax − 1, the largest y for which h(y) = Σ m²/(y − (s² − 1)) equals y/(1 + y).
///
/// Each step replaces h by the function with one pole that touches it. That is never above h, so the steps approach the
/// root from below.
#[simd]
pub(crate) fn largest_root<V: Real, D: Dim>(a: In<DiagonalNormal, V, D>, b: In<DiagonalNormal, V, D>) -> Root<V, D> {
    let (mut m, mut gaps) = (Vector::<V, D>::unset(a.d), Vector::<V, D>::unset(a.d));
    let (mut pole, mut length) = (V::zero(), V::zero());
    for ((m, excess), axis) in m.iter_mut().zip(gaps.iter_mut()).zip(a.axes(b)) {
        let per_first = axis.first.recip();
        *m = axis.offset() * per_first;
        *excess = ((axis.second - axis.first) * per_first) * ((axis.second + axis.first) * per_first);
        pole = pole.max(*excess);
        length += m.abs();
    }
    gaps.iter_mut().for_each(|excess| *excess = pole - *excess);

    // The unknown is how far y is beyond the last pole.
    let least = (pole + length.min(1.0)) * RESOLUTION;
    let mut active = length.gt(0.0);
    let mut beyond = active.select(length.add_product(length, length).max(least), V::zero());
    for _ in 0..MAX_STEPS {
        if !active.any() {
            break;
        }
        let (mut h, mut slope) = (V::zero(), V::zero());
        for (&m, &gap) in m.iter().zip(gaps.iter()) {
            let ratio = m / (beyond + gap);
            h = h.add_product(ratio, m);
            slope = slope.add_product(ratio * beyond, ratio);
        }
        // The relative step solves a quadratic equation, scaled so that its coefficients are near 1.
        let y = pole + beyond;
        let (nearness, share) = (h.gt(0.0).select(slope / h, V::one()), beyond / y);
        let (square, linear, constant) = (nearness * share, nearness.add_product(share, -h + 1.0), -(h / y + h) + 1.0);
        let root = linear.square().sub_product(square * 4.0, constant).max(0.0).sqrt();
        let step = linear.gt(0.0).select(constant * -2.0 / (linear + root), (root - linear) / (square + square));
        let next = beyond.add_product(beyond, step).max(least) + step.zero_or_nan();
        let moving = (next - beyond).abs().gt((beyond * LAST_STEP).max(least * 0.5));
        beyond = active.select(next, beyond);
        active = active & moving;
    }
    Root { excess: (pole + beyond).only_if(!active), beyond, at_pole: beyond.le(least + least), m, gaps }
}

pub(crate) struct Root<V: Real, D: Dim> {
    /// λmax − 1
    pub excess: V,
    beyond: V,
    at_pole: V::Mask,
    m: Vector<V, D>,
    gaps: Vector<V, D>,
}

impl<V: Real, D: Dim> Root<V, D> {
    /// The derivatives of log λmax by each m, and the squares of the entries of its eigenvector. Tied axes share those.
    #[inline(always)]
    pub fn eigenvector(&self) -> (Vector<V, D>, Vector<V, D>) {
        let Self { excess, beyond, at_pole, m, gaps } = self;
        // The eigenvector is (m/(λ − s²), 1/λ), here times λ.
        let largest = *excess + 1.0;
        let on_top = gaps.map(
            #[inline(always)]
            |gap| gap.eq(0.0).select(V::one(), V::zero()),
        );
        let z = Vector::from_fn(
            m.d,
            #[inline(always)]
            |i| at_pole.select(on_top[i], m[i] * (largest / (*beyond + gaps[i]))),
        );
        let square = z.norm_squared() + at_pole.select(V::zero(), V::one());
        let share = square.gt(0.0).select(square.recip(), V::zero());
        (
            z.map(
                #[inline(always)]
                |z| at_pole.select(V::zero(), (z + z) * share),
            ),
            z.map(|z| z * share * z),
        )
    }
}

/// The positive nodes and the weights of Gauss and Legendre's rule of twelve points on [−1, 1].
const RULE: [(f64, f64); 6] = [
    (0.1252334085114689, 0.24914704581340277),
    (0.3678314989981802, 0.2334925365383548),
    (0.5873179542866175, 0.20316742672306592),
    (0.7699026741943047, 0.16007832854334622),
    (0.9041172563704749, 0.10693932599531843),
    (0.9815606342467192, 0.04717533638651183),
];
/// The integrand has no singularity within π of the real line, so on panels this long the rule is good to 1e-13.
const PANEL: f64 = 4.0;

/// Σ log²λ = Σ log²s² + 2 ∫₀¹ log((1 + t·p/(1 + t))(1 + t·q/(1 + t))) dt/t, with p = Σ m²/(1 + ts²) and
/// q = Σ m²/(s² + t). Every term is positive. Its derivatives by x = log s and by w = m²/s are added to `derivatives`.
#[simd]
pub(crate) fn squared_length_on_axes<V: Real, D: Dim>(
    a: In<DiagonalNormal, V, D>,
    b: In<DiagonalNormal, V, D>,
    mut derivatives: Option<[&mut Vector<V, D>; 2]>,
) -> V {
    let mut weights = Vector::<V, D>::unset(a.d);
    let (mut s, mut per_s) = (Vector::<V, D>::unset(a.d), Vector::<V, D>::unset(a.d));
    let (mut squared_logs, mut widest, mut separation) = (V::zero(), V::one(), V::one());
    for (i, axis) in a.axes(b).enumerate() {
        let (per_first, per_second) = (axis.first.recip(), axis.second.recip());
        let (u, v) = (axis.offset() * per_first, axis.offset() * per_second);
        (s[i], per_s[i], weights[i]) = (axis.second * per_first, axis.first * per_second, u * v);
        let widening = axis.second - axis.first;
        let x = (widening.abs() * per_first.max(per_second)).ln_1p().with_sign_of(widening);
        squared_logs = squared_logs.add_product(x, x);
        if let Some([by_x, _]) = &mut derivatives {
            by_x[i] += x * 8.0;
        }
        widest = widest.max(s[i].max(per_s[i]));
        separation += u.mul_add(u, v.square());
    }
    // No λ or 1/λ exceeds the bound, so with t = (eˣ − 1)/bound the singularities have an imaginary part of ±π.
    let bound = separation.add_product(widest, widest);
    let span = bound.ln_1p();
    let mut panels = V::zero();
    while (panels * PANEL).lt(span).any() {
        panels = (panels * PANEL).lt(span).select(panels + 1.0, panels);
    }
    let half_width = span / (panels + panels);
    let (mut integral, mut done) = (span.zero_or_nan(), 0.0);
    while panels.gt(done).any() {
        for k in 0..2 * RULE.len() {
            let (node, weight) = RULE[k / 2];
            let place = half_width * (2.0 * done + 1.0 + if k % 2 == 0 { node } else { -node });
            let grown = place.min(span).exp_m1();
            let t = grown / bound;
            let (mut p, mut q) = (V::zero(), V::zero());
            for ((&weight, &s), &per_s) in weights.iter().zip(s.iter()).zip(per_s.iter()) {
                let (below_p, below_q) = (per_s.add_product(t, s), s.add_product(t, per_s));
                let common = weight / (below_p * below_q);
                p = p.add_product(common, below_q);
                q = q.add_product(common, below_p);
            }
            let share = t / (t + 1.0);
            let logs = (p * share).ln_1p() + (q * share).ln_1p();
            let weight = panels.gt(done).select((grown.recip() + 1.0) * half_width * (2.0 * weight), V::zero());
            integral = integral.add_product(logs, weight);
            if let Some([by_x, by_w]) = &mut derivatives {
                let (of_p, of_q) = (weight * share / (p * share + 1.0), weight * share / (q * share + 1.0));
                for i in 0..a.d.get() {
                    let (per_p, per_q) = (per_s[i].add_product(t, s[i]).recip(), s[i].add_product(t, per_s[i]).recip());
                    let (from_p, from_q) = (of_p * per_p, of_q * per_q);
                    let (slope_p, slope_q) =
                        (per_s[i].sub_product(t, s[i]) * per_p, s[i].sub_product(t, per_s[i]) * per_q);
                    by_w[i] += from_p + from_q;
                    by_x[i] += (from_p * slope_p).sub_product(from_q, slope_q) * weights[i];
                }
            }
        }
        done += 1.0;
    }
    squared_logs * 4.0 + integral
}
