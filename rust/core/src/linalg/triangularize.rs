//! The Cholesky factor of FFᵀ, found without squaring F.

use super::matrix::Matrix;
use super::reflector::Reflector;
use super::rounding::NEGLIGIBLE_SQUARE;
use super::vector::{Vector, dot};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Real, simd};

/// Overwrites F with the lower triangular L = FQ, by Householder reflections. Its diagonal is not negative.
/// The row vector `carried` is multiplied by the same Q.
#[simd]
#[inline(never)]
pub(crate) fn triangularize<V: Real, D: Dim>(f: &mut Matrix<V, D>, mut carried: Option<&mut [V]>) {
    let n = f.d.get();
    let mut normal = Vector::zeros(f.d);
    for i in 0..n {
        if V::DENSE {
            checkpoint();
        }
        let normal = &mut normal[i..];
        let tail = &mut f.row_mut(i)[i..];
        let mut size = V::zero();
        for x in tail.iter() {
            size += x.abs();
        }
        let scale = size.unit_scale();
        for (normal, x) in normal.iter_mut().zip(tail.iter()) {
            *normal = *x * scale;
        }
        let first = normal[0];
        let reflector = Reflector::new(first, dot(normal, normal));
        let weight = reflector.weight(NEGLIGIBLE_SQUARE);
        normal[0] = reflector.head;
        tail.fill(V::zero());
        tail[0] = reflector.norm / scale;
        for k in i + 1..n {
            reflect(&mut f.row_mut(k)[i..], normal, weight, first);
        }
        if let Some(carried) = &mut carried {
            reflect(&mut carried[i..], normal, weight, first);
        }
    }
}

/// The reflection, then the change of sign that makes the new diagonal entry positive.
#[inline(always)]
fn reflect<V: Real>(row: &mut [V], normal: &[V], weight: V, first: V) {
    let along = dot(normal, row) * weight;
    for (x, &normal) in row.iter_mut().zip(normal) {
        *x = x.sub_product(along, normal);
    }
    row[0] = (-row[0]).with_sign_of(first);
}
