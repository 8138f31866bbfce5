//! What one more axis would add to a solved pair.
//!
//! An axis with x = log s and a slight weight w = m²/s adds 2x² + wG(x) to ρ². The lifted geodesic is exp(tA), where A
//! has the eigenvalues 2τ for τ = 0 and ±tₖ. Differentiating the logarithm by the new row of the lift, and leaving its
//! part c of Ω free, gives
//!
//! ```text
//! G(x) = min over c of Σ κ(τ − x) e^(−τ) (p − q·c)²        κ(z) = z / sinh z
//! ```
//!
//! where p and q are the second and third blocks of A's eigenvectors. Every term is positive, so nothing cancels.

use std::f64::consts::FRAC_1_SQRT_2;

use super::fibre::Fibre;
use super::search::Minimum;
use crate::linalg::{Enough, Matrix, Rule, Vector, dot, eliminate, solve_lower_transposed, sum};
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};

/// Below this |z|, sinh z cancels as a difference of exponentials, and these terms of sinh z / z are right to rounding.
const SERIES_BELOW: f64 = 0.25;
const SINH_SERIES: [f64; 6] = [1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362_880.0, 1.0 / 39_916_800.0];
/// A row of the decomposition with a smaller square has underflowed, and has no direction.
const LEAST_SQUARE: f64 = 1e-250;
/// A node nearer to 0 is moved here. Two at 0 would make a tₖ exactly zero, and leave the probe without a direction.
const LEAST_NODE: f64 = 1e-13;

/// The Gauss rule of the weights `w` at `x`, and the pair that has its nodes as axes.
#[inline(always)]
pub(super) fn small_pair<V: Real, R: Dim>(r: R, x: &[V], w: &[V]) -> (Rule<V, R>, Fibre<V, R>) {
    let mut rule = Rule::gauss(r, x, w);
    rule.nodes = rule.nodes.map(|node| node.abs().lt(LEAST_NODE).select(V::splat(LEAST_NODE), node));
    let fibre = Fibre::of_measure(r, &rule.nodes, &rule.weights);
    (rule, fibre)
}

pub(super) struct Probe<V: Real, D: Dim> {
    d: D,
    /// τ, e^τ/2 and e^(−τ)/2 for each of the 2d + 1 terms.
    rates: Vector<V, usize>,
    rising: Vector<V, usize>,
    falling: Vector<V, usize>,
    /// Rows as long as those: one for each entry of q, and then p. They include the factor e^(−τ/2).
    blocks: Vector<V, usize>,
}

carries_token!(Probe<V, D>);

impl<V: Real, D: Dim> Probe<V, D> {
    #[inline(always)]
    pub fn new(fibre: &Fibre<V, D>, minimum: &mut Minimum<V, D>) -> Self {
        let lift = fibre.lift(&minimum.x, &mut minimum.left, minimum.value.is_finite(), Enough::EXACT);
        let d = fibre.d;
        let n = d.get();
        let terms = 2 * n + 1;
        let [mut rates, mut rising, mut falling] = [Vector::zeros(terms), Vector::zeros(terms), Vector::zeros(terms)];
        let mut blocks = Vector::unset((n + 1) * terms);
        // With the rows (w, w₀) scaled to length 1, and v a right singular vector, q = (v ± w)/2 and p = ∓w₀/√2.
        let per_length = Vector::from_fn(d, |k| lift.csch[k].only_if(lift.sinh_squared[k].gt(LEAST_SQUARE)));
        let w = Matrix::from_fn(d, |k, i| lift.rows[(k, i)] * per_length[k]);
        let w_last = Vector::from_fn(d, |k| lift.last_column[k] * per_length[k]);
        let turned = fibre.times(lift.left, &fibre.c);
        for k in 0..n {
            let (up, down) = (2 * k, 2 * k + 1);
            let grown = lift.cosh[k] + lift.sinh_squared[k].sqrt();
            let shrunk = grown.recip();
            (rates[up], rising[up], falling[up]) = (lift.t[k], grown * 0.5, shrunk * 0.5);
            (rates[down], rising[down], falling[down]) = (-lift.t[k], shrunk * 0.5, grown * 0.5);
            let (small, large) = (shrunk.sqrt(), grown.sqrt());
            for i in 0..n {
                let v = lift.right[(k, i)];
                // For a large t, w is so close to v that their difference must come from KV = U cosh t.
                let gap =
                    lift.t[k].gt(1.0).select(turned[(k, i)].sub_product(shrunk, v) * per_length[k], v - w[(k, i)]);
                blocks[i * terms + up] = (v + w[(k, i)]) * small * 0.5;
                blocks[i * terms + down] = gap * large * 0.5;
            }
            blocks[n * terms + up] = -w_last[k] * small * FRAC_1_SQRT_2;
            blocks[n * terms + down] = w_last[k] * large * FRAC_1_SQRT_2;
        }
        let (null, null_last) = complement(&w, &w_last);
        (rising[2 * n], falling[2 * n]) = (V::splat(0.5), V::splat(0.5));
        for i in 0..n {
            blocks[i * terms + 2 * n] = null[i] * FRAC_1_SQRT_2;
        }
        blocks[n * terms + 2 * n] = -null_last;
        Self { d, rates, rising, falling, blocks }
    }

    /// Writes G at each x, and G′ too if there is room for it.
    #[inline(always)]
    pub fn evaluate(&self, x: &[V], values: &mut [V], derivatives: Option<&mut [V]>) {
        evaluate(self, x, values, derivatives, None);
    }

    /// A row for each x, with the factors τ in Ω = ½mm′τ between an axis there and each of the pair's own.
    #[inline(always)]
    pub fn factors(&self, fibre: &Fibre<V, D>, x: &[V]) -> Vector<V, usize> {
        let mut factors = Vector::unset(x.len() * self.d.get());
        evaluate(self, x, &mut Vector::unset(x.len()), None, Some(&mut factors));
        let scales = Vector::from_fn(
            self.d,
            #[inline(always)]
            |k| fibre.s[k] / fibre.m[k] * 2.0,
        );
        for row in factors.chunks_exact_mut(self.d.get()) {
            fibre.columns.reflect(row);
            for (entry, &scale) in row.iter_mut().zip(scales.iter()) {
                *entry = *entry * scale - 1.0;
            }
        }
        factors
    }
}

/// The unit vector that is orthogonal to the orthonormal rows of [`rows`, `last`]. It is the projection of the axis
/// that they cover least.
#[inline(always)]
fn complement<V: Real, D: Dim>(rows: &Matrix<V, D>, last: &Vector<V, D>) -> (Vector<V, D>, V) {
    let d = rows.d;
    let columns = rows.t().to_matrix();
    let mut column = last.map(|entry| entry);
    let mut covered = last.norm_squared();
    let mut axis = V::splat(d.get() as f64);
    for i in 0..d.get() {
        let square = columns.view().row_norm_squared(i);
        let less = square.lt(covered);
        column.replace(less, columns.row(i));
        covered = covered.min(square);
        axis = less.select(V::splat(i as f64), axis);
    }
    let scale = (V::one() - covered).sqrt().recip();
    let mut null = Vector::unset(d);
    for i in 0..d.get() {
        null[i] = (axis.eq(i as f64).select(V::one(), V::zero()) - dot(columns.row(i), &column)) * scale;
    }
    (null, (axis.eq(d.get() as f64).select(V::one(), V::zero()) - dot(last, &column)) * scale)
}

#[simd]
#[inline(never)]
fn evaluate<V: Real, D: Dim>(
    probe: &Probe<V, D>,
    x: &[V],
    values: &mut [V],
    mut derivatives: Option<&mut [V]>,
    mut minimisers: Option<&mut [V]>,
) {
    let d = probe.d;
    let n = d.get();
    let terms = 2 * n + 1;
    let (rates, rising, falling) = (&probe.rates[..terms], &probe.rising[..terms], &probe.falling[..terms]);
    let blocks = &probe.blocks[..(n + 1) * terms];
    let block = |i: usize| &blocks[i * terms..][..terms];
    let (mut kappa, mut work) = (Vector::<V, usize>::unset(terms), Vector::<V, usize>::unset(terms));
    let (kappa, work) = (&mut kappa[..terms], &mut work[..terms]);
    let (mut normal, mut c) = (Matrix::zeros(d), Vector::zeros(d));
    for (point, (&x, value)) in x.iter().zip(values).enumerate() {
        let s = x.exp();
        let per_s = s.recip();
        for k in 0..terms {
            kappa[k] = over_sinh(rates[k] - x, (rising[k] * per_s).sub_product(falling[k], s));
        }
        d.each(
            #[inline(always)]
            |i| {
                for k in 0..terms {
                    work[k] = kappa[k] * block(i)[k];
                }
                for j in 0..=i {
                    normal[(i, j)] = dot(work, block(j));
                }
                c[i] = dot(work, block(n));
            },
        );
        let reciprocals = eliminate(&mut normal, None, Some(&mut c));
        solve_lower_transposed(&normal, &reciprocals, &mut c);
        if let Some(minimisers) = &mut minimisers {
            minimisers[point * n..][..n].copy_from_slice(&c);
        }
        // Summing the squares leaves the error of c only in second order.
        for (k, square) in work.iter_mut().enumerate() {
            let mut residual = block(n)[k];
            for i in 0..n {
                residual = residual.sub_product(c[i], block(i)[k]);
            }
            *square = residual.square();
        }
        *value = dot(kappa, work);
        if let Some(derivatives) = &mut derivatives {
            derivatives[point] = -sum(
                0..terms,
                #[inline(always)]
                |k| {
                    let cosh = (rising[k] * per_s).add_product(falling[k], s);
                    over_sinh_derivative(rates[k] - x, kappa[k], cosh) * work[k]
                },
            );
        }
    }
}

/// κ(z), given sinh z with the rounding of cosh z.
#[inline(always)]
fn over_sinh<V: Real>(z: V, sinh: V) -> V {
    let mut series = V::splat(SINH_SERIES[5]);
    for power in (0..5).rev() {
        series = series.mul_add(z.square(), V::splat(SINH_SERIES[power]));
    }
    let small = z.abs().lt(SERIES_BELOW);
    small.select(V::one(), z) / small.select(series, sinh)
}

#[inline(always)]
fn over_sinh_derivative<V: Real>(z: V, kappa: V, cosh: V) -> V {
    let mut series = V::zero();
    for power in (1..6).rev() {
        series = series.mul_add(z.square(), V::splat(SINH_SERIES[power] * (2 * power) as f64));
    }
    kappa * z.abs().lt(SERIES_BELOW).select(-kappa * z * series, V::one().sub_product(kappa, cosh) / z)
}
