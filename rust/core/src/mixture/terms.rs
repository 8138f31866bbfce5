//! The terms of a density, and their logarithms at a point in each lane.

use super::component::tabulate;
use super::model::Mixture;
use crate::Result;
use crate::linalg::Vector;
use crate::prepared::{Needs, Normal, Preparer};
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Lane, Layout, Out, Record, Rows, Stage, Value, record, triangle};

record! {
    /// One term w·N(x; μ, LLᵀ) of a density.
    pub(super) struct Term {
        /// log(w / det L)
        log_scale: Scalar,
        mean: Row,
        /// L⁻¹
        inverse: Packed,
    }
}

/// From a normal and the logarithm of its weight.
struct MakeTerm;

impl Stage for MakeTerm {
    type First = Normal;
    type Second = Value;
    type Output = Term;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, log_weight: In<Value, V, D>, (): (), mut out: Out<Term, V, D>) {
        *out.log_scale() = log_weight.value() - normal.half_log_det();
        out.mean().copy_from_slice(normal.mean());
        for i in 0..normal.d.get() {
            out.inverse()[triangle(i)..][..=i].copy_from_slice(&normal.inverse().row(i)[..=i]);
        }
    }
}

/// Overwrites `u` with L⁻¹(x − μ), given the packed `inverse`, and returns |u|².
#[inline(always)]
fn whiten<V: Real, D: Dim>(mean: &[f64], inverse: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
    let n = u.d.get();
    for i in 0..n {
        u[i] = x[i] - mean[i];
    }
    // From the last row up, so that the offsets are still there. Four rows at a time share their loads.
    let mut square = V::zero();
    let single = if const { D::FIXED } { n } else { n % 4 };
    for group in (0..(n - single) / 4).rev() {
        whiten_rows::<V, 4>(inverse, single + 4 * group, u, &mut square);
    }
    for row in (0..single).rev() {
        whiten_rows::<V, 1>(inverse, row, u, &mut square);
    }
    square
}

#[inline(always)]
fn whiten_rows<V: Real, const ROWS: usize>(inverse: &[f64], first: usize, u: &mut [V], square: &mut V) {
    let mut rows = [inverse; ROWS];
    let mut totals = [V::zero(); ROWS];
    let (shared, own) = u.split_at_mut(first);
    for r in 0..ROWS {
        let (row, corner) = inverse[triangle(first + r)..][..first + r + 1].split_at(first);
        rows[r] = row;
        totals[r] = own[0] * corner[0];
        for c in 1..=r {
            totals[r] = totals[r].add_product(own[c], V::splat(corner[c]));
        }
    }
    for j in 0..first {
        for r in 0..ROWS {
            totals[r] = totals[r].add_product(shared[j], V::splat(rows[r][j]));
        }
    }
    for r in 0..ROWS {
        own[r] = totals[r];
        *square = square.add_product(totals[r], totals[r]);
    }
}

record! {
    /// A [`Term`] whose L is diagonal.
    pub(super) struct DiagonalTerm {
        log_scale: Scalar,
        mean: Row,
        per_deviation: Row,
    }
}

pub(super) fn full_terms(mixture: &Mixture, argument: &'static str) -> Result<Rows<Term>> {
    tabulate::<MakeTerm>(mixture, argument, |index| mixture.log_share(index))
}

/// The components must be diagonal.
pub(super) fn diagonal_terms(mixture: &Mixture, argument: &'static str) -> Result<Rows<DiagonalTerm>> {
    let components = mixture.components.named(argument);
    Preparer::new(mixture.dim(), Needs::Inverse)?.check(components)?;
    let mut terms = Rows::zeros(mixture.len(), Layout::in_rows(mixture.dim()));
    for index in 0..mixture.len() {
        let (variances, mut term) = (components.matrix(index), terms.lane_mut(index));
        let half_log_det = 0.5 * variances.iter().map(|variance| variance.ln()).sum::<f64>();
        term.set(DiagonalTerm::log_scale(), mixture.log_share(index) - half_log_det);
        term.put(DiagonalTerm::mean(), components.mean(index));
        let scales = term.slice_mut(DiagonalTerm::per_deviation());
        scales.iter_mut().zip(variances).for_each(|(scale, variance)| *scale = variance.sqrt().recip());
    }
    Ok(terms)
}

record! {
    /// A [`Term`] that shares its L with all the others.
    pub(super) struct TiedTerm {
        log_scale: Scalar,
        mean: Row,
    }
}

/// The rows of a density's terms, and the packed L⁻¹ of tied ones.
#[derive(Clone, Copy)]
pub(super) struct Terms<'a> {
    pub rows: &'a [f64],
    pub shared_inverse: &'a [f64],
}

/// A record that holds one term of a density.
pub(super) trait TermRecord: Record {
    const FIXED_UP_TO: usize;

    /// The logarithm of the term, less its constant −(d/2) log 2π. A full or tied one leaves L⁻¹(x − μ) in `u`.
    fn log<V: Real, D: Dim>(row: &[f64], shared_inverse: &[f64], x: &[V], u: &mut Vector<V, D>) -> V;
}

impl TermRecord for Term {
    const FIXED_UP_TO: usize = 6;

    #[inline(always)]
    fn log<V: Real, D: Dim>(row: &[f64], _: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
        let term = Lane::of_row(row, u.d.get());
        let square = whiten(term.slice(Self::mean()), term.slice(Self::inverse()), x, u);
        square.mul_add(V::splat(-0.5), V::splat(term.get(Self::log_scale())))
    }
}

impl TermRecord for TiedTerm {
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn log<V: Real, D: Dim>(row: &[f64], shared_inverse: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
        let term = Lane::of_row(row, u.d.get());
        whiten(term.slice(Self::mean()), shared_inverse, x, u) * -0.5 + term.get(Self::log_scale())
    }
}

impl TermRecord for DiagonalTerm {
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn log<V: Real, D: Dim>(row: &[f64], _: &[f64], x: &[V], _: &mut Vector<V, D>) -> V {
        Self::logs(row, [x])[0]
    }
}

impl DiagonalTerm {
    /// [`log`](TermRecord::log) at several blocks of points, which share the loads of the term.
    #[inline(always)]
    pub(super) fn logs<V: Real, const BLOCKS: usize>(row: &[f64], mut blocks: [&[V]; BLOCKS]) -> [V; BLOCKS] {
        let d = blocks[0].len();
        let term = Lane::of_row(row, d);
        let (mean, scales) = (&term.slice(Self::mean())[..d], &term.slice(Self::per_deviation())[..d]);
        for block in &mut blocks {
            *block = &block[..d];
        }
        // For a lone block two sums take turns, so that neither waits for itself.
        let [mut squares, mut others] = [[V::zero(); BLOCKS]; 2];
        for i in 0..d {
            for b in 0..BLOCKS {
                let u = (blocks[b][i] - mean[i]) * scales[i];
                squares[b] = squares[b].add_product(u, u);
            }
            if BLOCKS == 1 {
                std::mem::swap(&mut squares, &mut others);
            }
        }
        for b in 0..BLOCKS {
            squares[b] = (squares[b] + others[b]) * -0.5 + term.get(Self::log_scale());
        }
        squares
    }
}
