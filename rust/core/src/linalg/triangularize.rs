//! The Cholesky factor of FFᵀ, found without squaring F.

use std::ops::Range;

use super::dense;
use super::matrix::Matrix;
use super::reflector::Reflector;
use super::rounding::NEGLIGIBLE_SQUARE;
use super::vector::{Vector, dot};
use crate::runtime::ranges;
use crate::simd::{Dim, Elementary, Mask, Pooled, Real, as_scalar, as_scalars, simd};

/// Below this size, products do not pay on the dense back end.
pub(super) const IN_PANELS_FROM: usize = 96;

/// Overwrites F with the lower triangular L = FQ, by Householder reflections. Its diagonal is not negative.
/// The row vector `carried` is multiplied by the same Q.
#[simd]
#[inline(never)]
pub(crate) fn triangularize<V: Real, D: Dim>(f: &mut Matrix<V, D>, mut carried: Option<&mut [V]>) {
    let n = f.d.get();
    let mut normal = Vector::zeros(f.d);
    if const { V::DENSE } && n >= IN_PANELS_FROM {
        return in_panels(f, &mut normal, carried);
    }
    for i in 0..n {
        clear_row(f, i..n, &mut normal[i..], carried.as_deref_mut());
    }
}

/// The rows below a panel get all its reflections at once. Columns of zeros at the end are left out.
#[inline(always)]
fn in_panels<V: Real, D: Dim>(f: &mut Matrix<V, D>, normal: &mut [V], mut carried: Option<&mut [V]>) {
    let n = f.d.get();
    let used = |row: &[V]| row.iter().rposition(|entry| (!entry.eq(0.0)).any()).map_or(0, |last| last + 1);
    let width = (0..n).fold(0, |width, i| width + used(&f.row(i)[width..]));
    for panel in ranges(width, dense::PANEL) {
        let len = width - panel.start;
        let mut normals = Pooled::doubles(panel.len() * len);
        let (mut weights, mut pivots) = (Vec::new(), Vec::new());
        for (i, kept) in panel.clone().zip(normals.chunks_mut(len)) {
            let (weight, pivot) = clear_row(f, i..panel.end, &mut normal[i..width], carried.as_deref_mut());
            kept[..i - panel.start].fill(0.0);
            kept[i - panel.start..].copy_from_slice(as_scalars(&normal[i..width]));
            weights.push(as_scalar(weight));
            pivots.push(pivot);
        }
        let below = dense::borrow_mut(f).submatrix_mut(panel.end, panel.start, n - panel.end, len);
        dense::reflect_rows(below, faer::MatRef::from_row_major_slice(&normals, panel.len(), len), &weights);
        for i in panel.end..n {
            for (entry, &pivot) in f.row_mut(i)[panel.clone()].iter_mut().zip(&pivots) {
                *entry = (-*entry).with_sign_of(pivot);
            }
        }
    }
}

/// Clears the first of the `rows` after its diagonal, and reflects the others. `normal` gets the reflection's vector,
/// from that column on. Returns its weight and the pivot.
#[inline(always)]
fn clear_row<V: Real, D: Dim>(
    f: &mut Matrix<V, D>,
    rows: Range<usize>,
    normal: &mut [V],
    carried: Option<&mut [V]>,
) -> (V, V) {
    let i = rows.start;
    let tail = &mut f.row_mut(i)[i..];
    let mut size = V::zero();
    for x in tail.iter() {
        size += x.abs();
    }
    let scale = size.unit_scale();
    for (normal, x) in normal.iter_mut().zip(tail.iter()) {
        *normal = *x * scale;
    }
    let pivot = normal[0];
    let reflector = Reflector::new(pivot, dot(normal, normal));
    let weight = reflector.weight(NEGLIGIBLE_SQUARE);
    normal[0] = reflector.head;
    tail.fill(V::zero());
    tail[0] = reflector.norm / scale;
    for k in i + 1..rows.end {
        reflect(&mut f.row_mut(k)[i..], normal, weight, pivot);
    }
    if let Some(carried) = carried {
        reflect(&mut carried[i..], normal, weight, pivot);
    }
    (weight, pivot)
}

/// The reflection, then the change of sign that makes the new diagonal entry positive.
#[inline(always)]
fn reflect<V: Real>(row: &mut [V], normal: &[V], weight: V, pivot: V) {
    let along = dot(normal, row) * weight;
    for (x, &normal) in row.iter_mut().zip(normal) {
        *x = x.sub_product(along, normal);
    }
    row[0] = (-row[0]).with_sign_of(pivot);
}
