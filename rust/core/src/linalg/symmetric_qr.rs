//! The eigenvectors of a symmetric matrix, by QR steps on its tridiagonal form.
//!
//! The shifts are explicit, so a step runs through a zero beside the diagonal, and no lane has to split its matrix.

use super::householder::reduce_keeping_reflectors;
use super::matrix::Matrix;
use super::rotation::rotate;
use super::rounding::ROUNDING;
use super::spectrum::push_apart;
use super::vector::{Vector, dot};
use crate::simd::{Dim, Mask, Real, simd};

/// For one eigenvalue, which mostly takes two.
const MAX_STEPS: usize = 60;
/// A coupling of so many roundings of the largest entry is one that no shift can lower.
const UNRESOLVED: f64 = 4.0 * ROUNDING;
/// A coupling far below rounding. Smaller ones are raised to it, so that no step divides by zero.
const WEAKEST_COUPLING: f64 = 1e-40;

/// The eigenvalues, and the eigenvectors as rows, from the lower half of a matrix of about unit size.
/// Their errors are a few roundings of the largest eigenvalue.
#[simd]
#[inline(never)]
pub(super) fn eigen_in_lanes<V: Real, D: Dim>(mut a: Matrix<V, D>) -> (Vector<V, D>, Matrix<V, D>) {
    let (d, n) = (a.d, a.d.get());
    let [mut diagonal, mut beside, mut weights] = [Vector::<V, D>::zeros(d), Vector::zeros(d), Vector::zeros(d)];
    reduce_keeping_reflectors(&mut a, &mut diagonal, &mut beside, &mut weights);
    let mut vectors = Matrix::identity(d);
    for last in 1..n {
        let normal = &a.row(last)[..last];
        for i in 0..last {
            let row = &mut vectors.row_mut(i)[..last];
            let along = dot(normal, row) * weights[last];
            for (entry, &normal) in row.iter_mut().zip(normal) {
                *entry = entry.sub_product(along, normal);
            }
        }
    }
    let converged = diagonalize(&mut diagonal, &mut beside, &mut vectors);
    (diagonal.map(|value| value.only_if(converged)), vectors)
}

/// Turns a tridiagonal matrix into its eigenvalues, and rotates the rows of `vectors` with it. Returns the lanes that
/// converged. The last entry of `beside` is not read.
#[inline(always)]
pub(super) fn diagonalize<V: Real, D: Dim>(
    diagonal: &mut [V],
    beside: &mut [V],
    vectors: &mut Matrix<V, D>,
) -> V::Mask {
    let (d, n) = (vectors.d, vectors.d.get());
    beside[n - 1] = V::zero();
    let size = Vector::from_fn(d, |i| diagonal[i].abs() + beside[i].abs()).largest();
    let negligible = size * UNRESOLVED + WEAKEST_COUPLING;
    let mut failed = V::Mask::splat(false);
    for last in (1..n).rev() {
        let mut active = !failed;
        for _ in 0..MAX_STEPS {
            active = active & beside[last - 1].abs().gt(negligible);
            if !active.any() {
                break;
            }
            step(&mut diagonal[..=last], &mut beside[..last], vectors, active);
        }
        failed = failed | active;
    }
    !failed
}

/// T − σ = QR becomes RQ + σ, with Wilkinson's shift σ.
#[inline(always)]
fn step<V: Real, D: Dim>(a: &mut [V], b: &mut [V], vectors: &mut Matrix<V, D>, active: V::Mask) {
    let last = b.len();
    let shift = a[last] + push_apart(a[last], a[last - 1], b[last - 1].square());
    let mut pivot = a[0] - shift;
    let (mut cos, mut sin) = (V::one(), V::zero());
    for k in 0..last {
        let coupling = b[k].abs().max(WEAKEST_COUPLING).with_sign_of(b[k]);
        let (turned_pivot, turned_coupling) = (cos * pivot, cos * coupling);
        let norm = pivot.mul_add(pivot, coupling.square()).sqrt();
        if k > 0 {
            b[k - 1] = active.select(sin * norm, b[k - 1]);
        }
        let reciprocal = norm.recip();
        (cos, sin) = (pivot * reciprocal, coupling * reciprocal);
        let next = a[k + 1] - shift;
        pivot = (cos * next).sub_product(sin, turned_coupling);
        let moved = turned_pivot.add_product(sin, (cos * turned_coupling).add_product(sin, next));
        a[k] = active.select(moved + shift, a[k]);
        let (x, y) = vectors.two_rows_packets(k, k + 1);
        rotate(x, y, active.select(cos, V::one()).to_packet(), active.select(-sin, V::zero()).to_packet());
    }
    b[last - 1] = active.select(sin * pivot, b[last - 1]);
    a[last] = active.select(cos.mul_add(pivot, shift), a[last]);
}
