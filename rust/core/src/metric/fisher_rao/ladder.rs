//! Compression as stages. A pair's summary is x = log s for each axis, and then w = m²/s for each.

use super::attempt::attempt;
use super::compression::{FEWEST_NODES, rungs};
use super::fibre::Fibre;
use super::head_start::shortest_with_head_start;
use super::stopping::Goal;
use crate::linalg::{ROUNDING, Rule, dot, gram_of_product, sum};
use crate::metric::frame::Canonical;
use crate::metric::measure::{Attempt, Ladder, Stages, Summary, TOLERANCE};
use crate::prepared::{DiagonalNormal, Normal};
use crate::simd::{Backend, Dim, Elementary, Mask, Real, simd};
use crate::stage::{In, Layout, Nothing, Out, Record, Routine, Stage};

/// What the reduction leaves in every eigenvalue near 1, in roundings, beyond one for each axis.
const LEAST_ROUNDINGS: f64 = 16.0;
/// What it leaves in the smallest, in roundings of the largest. Up to about this has been seen.
const ROUNDINGS_OF_LARGEST: f64 = 2.5;

pub(super) fn stages(backend: Backend) -> Stages {
    let fast = Routine::new::<BySpectrum>(backend);
    Stages::Summarised { fast, careful: Routine::new::<ByRotations>(backend), ladder: ladder(backend) }
}

pub(super) fn diagonal_stages(backend: Backend) -> Stages<DiagonalNormal> {
    let exact = Routine::new::<ByAxes>(backend);
    Stages::Summarised { fast: exact, careful: exact, ladder: ladder(backend) }
}

fn ladder(backend: Backend) -> Ladder {
    let slots = Summary::slots(Layout::new(backend)) + 2 * backend.dim;
    Ladder { backend, slots, sizes: rungs(backend.dim), routine: Routine::new::<Rung> }
}

/// The status of a summary that is as good as can be had: infinite if it is beyond the range of doubles.
#[inline(always)]
fn final_status<V: Real>(total: V) -> V {
    total.is_finite().select(V::zero(), V::splat(f64::INFINITY))
}

/// From the eigenvalues s² of CCᵀ, and u's weights on them. It needs no eigenvectors.
struct BySpectrum;

impl Stage for BySpectrum {
    type First = Normal;
    type Second = Normal;
    type Output = Summary;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, (): (), mut out: Out<Summary, V, D>) {
        let d = a.d.get();
        let u = a.inverse().apply(&a.offset(b));
        let Rule { nodes, weights } = Rule::spectral(gram_of_product(a.inverse(), b.factor()), &u);
        let (x, w) = out.values()[..2 * d].split_at_mut(d);
        for i in 0..d {
            x[i] = nodes[i].ln() * 0.5;
            w[i] = weights[i] / nodes[i].sqrt();
        }
        // The summary is that of a Σ₁ which is off by a rounding of its largest eigenvalue. The distance errs by no
        // more than the length of that change, and its square is roughly at least `least`.
        let error =
            (nodes.largest() / nodes.smallest() * ROUNDINGS_OF_LARGEST + (LEAST_ROUNDINGS + d as f64)) * ROUNDING;
        let least = dot(x, x) * 2.0 + u.norm_squared().min(1.0) * 0.5;
        let trusted = error.square().le(least * TOLERANCE.powi(2));
        *out.status() = sum(0..d, |i| w[i]).zero_or_nan().only_if(trusted);
    }
}

/// From the canonical frame, which keeps the digits of every s.
struct ByRotations;

impl Stage for ByRotations {
    type First = Normal;
    type Second = Normal;
    type Output = Summary;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, (): (), mut out: Out<Summary, V, D>) {
        let d = a.d.get();
        let Canonical { s, m, .. } = Canonical::new(a, b);
        let (x, w) = out.values()[..2 * d].split_at_mut(d);
        for i in 0..d {
            x[i] = s[i].ln();
            w[i] = m[i] / s[i] * m[i];
        }
        *out.status() = final_status(sum(0..d, |i| x[i] + w[i]));
    }
}

/// Diagonal normals are in their canonical frame already.
struct ByAxes;

impl Stage for ByAxes {
    type First = DiagonalNormal;
    type Second = DiagonalNormal;
    type Output = Summary;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(
        a: In<DiagonalNormal, V, D>,
        b: In<DiagonalNormal, V, D>,
        (): (),
        mut out: Out<Summary, V, D>,
    ) {
        let d = a.d.get();
        let (x, w) = out.values()[..2 * d].split_at_mut(d);
        let mut total = V::zero();
        for (i, axis) in a.axes(b).enumerate() {
            x[i] = (axis.second / axis.first).ln();
            w[i] = axis.offset() / (axis.first * axis.second) * axis.offset();
            total += x[i] + w[i];
        }
        *out.status() = final_status(total);
    }
}

/// The solve with as many nodes as its back end's dimension. It is exact if that is the pair's, which is the setting.
struct Rung;

impl Stage for Rung {
    type First = Summary;
    type Second = Nothing;
    type Output = Attempt;
    type Setting = usize;
    const FIXED_UP_TO: usize = 6;

    #[simd]
    fn run<V: Real, D: Dim>(summary: In<Summary, V, D>, _: In<Nothing, V, D>, dim: usize, mut out: Out<Attempt, V, D>) {
        if const { !D::FIXED || D::SIZE >= FEWEST_NODES } {
            let nodes = summary.d;
            let (x, w) = summary.values()[..2 * dim].split_at(dim);
            if const { D::FIXED } || nodes.get() < dim {
                let outcome = attempt(nodes, x, w, summary.status());
                *out.value() = outcome.distance;
                *out.needed() = outcome.needed;
                *out.note() = outcome.ceiling;
            } else {
                let minimum = shortest_with_head_start(&Fibre::of_measure(nodes, x, w), Goal::Length);
                *out.value() = (minimum.value * 2.0).sqrt();
            }
        }
    }
}
