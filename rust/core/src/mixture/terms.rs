//! The terms of a density, and their logarithms at a point in each lane.

use crate::linalg::Vector;
use crate::prepared::Normal;
use crate::simd::{Dim, Real, simd};
use crate::stage::{In, Lane, Out, Record, Stage, Value, record, triangle};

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
pub(super) struct MakeTerm;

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

/// Overwrites `u` with L⁻¹(x − μ) for the [`Term`] at the start of `rows`, and returns the logarithm of the term, less
/// its constant −(d/2) log 2π.
#[inline(always)]
pub(super) fn log_term<V: Real, D: Dim>(rows: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
    let term = Lane::of_row(rows, u.d.get());
    whiten(term.slice(Term::mean()), term.slice(Term::inverse()), x, u)
        .mul_add(V::splat(-0.5), V::splat(term.get(Term::log_scale())))
}

/// Overwrites `u` with L⁻¹(x − μ), given the packed `inverse`, and returns |u|².
#[inline(always)]
fn whiten<V: Real, D: Dim>(mean: &[f64], inverse: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
    let n = u.d.get();
    for i in 0..n {
        u[i] = x[i] - mean[i];
    }
    let mut square = V::zero();
    for i in (0..n).rev() {
        let entries = &inverse[triangle(i)..][..i + 1];
        let mut total = u[i] * entries[i];
        for (&offset, &entry) in u[..i].iter().zip(entries) {
            total = total.add_product(offset, V::splat(entry));
        }
        u[i] = total;
        square = square.add_product(total, total);
    }
    square
}

record! {
    /// A [`Term`] whose L is diagonal.
    pub(super) struct DiagonalTerm {
        log_scale: Scalar,
        mean: Row,
        per_deviation: Row,
    }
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

    /// As [`log_term`], for which `u` is scratch.
    fn log<V: Real, D: Dim>(row: &[f64], shared_inverse: &[f64], x: &[V], u: &mut Vector<V, D>) -> V;
}

impl TermRecord for Term {
    const FIXED_UP_TO: usize = 6;

    #[inline(always)]
    fn log<V: Real, D: Dim>(row: &[f64], _: &[f64], x: &[V], u: &mut Vector<V, D>) -> V {
        log_term(row, x, u)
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
        let term = Lane::of_row(row, x.len());
        let mut square = V::zero();
        for ((&x, &mean), &scale) in x.iter().zip(term.slice(Self::mean())).zip(term.slice(Self::per_deviation())) {
            let u = (x - mean) * scale;
            square = square.add_product(u, u);
        }
        square * -0.5 + term.get(Self::log_scale())
    }
}
