//! The types that a field can have, and how a stage reads and writes each.

use super::field::Kind;
use crate::linalg::{Matrix, View};
use crate::simd::{Dim, Real};

pub(crate) trait Part {
    const KIND: Kind;
    type Read<'a, V: Real, D: Dim>;
    type Write<'a, V: Real>;

    fn read<V: Real, D: Dim>(slots: &[V], d: D) -> Self::Read<'_, V, D>;
    fn write<V: Real>(slots: &mut [V]) -> Self::Write<'_, V>;
}

/// The slots of a matrix that is to be written.
pub(crate) struct MatrixSlots<'a, V>(&'a mut [V]);

impl<V: Real> MatrixSlots<'_, V> {
    #[inline(always)]
    pub fn set<D: Dim>(self, matrix: &Matrix<V, D>) {
        matrix.store(self.0);
    }

    /// Mirrors the lower half of the matrix.
    #[inline(always)]
    pub fn set_symmetric<D: Dim>(self, lower: &Matrix<V, D>) {
        self.set(&Matrix::from_fn(lower.d, |i, j| lower[(i.max(j), i.min(j))]));
    }
}

macro_rules! parts {
    ($(
        $(#[$doc:meta])*
        $Name:ident $(<const $N:ident>)?: $kind:expr, |$slots:ident, $d:pat_param| -> ($Read:ty, $Write:ty)
            { $read:expr, $write:expr }
    )*) => {$(
        $(#[$doc])*
        pub(crate) struct $Name $(<const $N: usize>)?;

        impl $(<const $N: usize>)? Part for $Name $(<$N>)? {
            const KIND: Kind = $kind;
            type Read<'a, V: Real, D: Dim> = $Read;
            type Write<'a, V: Real> = $Write;

            #[inline(always)]
            fn read<V: Real, D: Dim>($slots: &[V], $d: D) -> Self::Read<'_, V, D> {
                $read
            }

            #[inline(always)]
            fn write<V: Real>($slots: &mut [V]) -> Self::Write<'_, V> {
                $write
            }
        }
    )*};
}

parts! {
    Scalar: Kind::Values(1), |slots, _| -> (V, &'a mut V) { slots[0], &mut slots[0] }
    Array<const N>: Kind::Values(N), |slots, _| -> (&'a [V], &'a mut [V]) { slots, slots }
    /// A value for each coordinate.
    Row: Kind::Row, |slots, _| -> (&'a [V], &'a mut [V]) { slots, slots }
    Square: Kind::Square, |slots, d| -> (View<'a, V, D>, MatrixSlots<'a, V>)
        { View::new(d, slots), MatrixSlots(slots) }
    /// A lower triangular matrix, with its zeros.
    Lower: Kind::LowerHalf, |slots, d| -> (View<'a, V, D>, MatrixSlots<'a, V>)
        { View::new(d, slots).lower(), MatrixSlots(slots) }
    /// The lower half of a symmetric matrix.
    Symmetric: Kind::LowerHalf, |slots, d| -> (View<'a, V, D>, MatrixSlots<'a, V>)
        { View::new(d, slots), MatrixSlots(slots) }
    /// The rows of a lower triangle, one after another.
    Packed: Kind::Packed, |slots, _| -> (&'a [V], &'a mut [V]) { slots, slots }
    Rest: Kind::Rest, |slots, _| -> (&'a [V], &'a mut [V]) { slots, slots }
}
