//! The Cholesky factor of FFᵀ, found without squaring F.

use super::{Matrix, NEGLIGIBLE_SQUARE, Vector, dot};
use crate::runtime::checkpoint;
use crate::simd::{Dim, Elementary, Mask, Real, simd};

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
        let (normal, tail) = (&mut normal[i..], &mut f.row_mut(i)[i..]);
        let mut size = V::zero();
        for x in tail.iter() {
            size += x.abs();
        }
        let scale = size.unit_scale();
        for (normal, x) in normal.iter_mut().zip(tail.iter()) {
            *normal = *x * scale;
        }
        let square = dot(normal, normal);
        let (norm, first) = (square.sqrt(), normal[0]);
        normal[0] += norm.with_sign_of(first);
        let weight = square.gt(NEGLIGIBLE_SQUARE).select(square.add_product(norm, first.abs()).recip(), V::zero());
        tail.fill(V::zero());
        tail[0] = norm / scale;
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
