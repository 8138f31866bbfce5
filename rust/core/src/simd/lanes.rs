//! The lane type of the small-matrix back end.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use fearless_simd::prelude::{Select, SimdBase, SimdFloat, SimdMask};
use fearless_simd::{ExtractToken, Simd};

use super::real::{INTEGER_BIAS, Isa, Mask, Real, derived_operators};

/// Whether the CPU's own `min` and `max` treat NaN as [`Real`] promises. NEON's pass it on from either side.
const MIN_MAX_ARE_SELECTIONS: bool = cfg!(target_arch = "x86_64");

/// One of the CPU's own vectors.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Native<S: Simd>(pub(super) S::f64s);

#[derive(Clone, Copy)]
pub(super) struct NativeMask<S: Simd>(S::mask64s);

/// Two vectors worked on in turn, so that one hides the latency of the other's divisions and square roots.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Twin<T>(T, T);

macro_rules! operator {
    ($Op:ident $op:ident, $Native:ident) => {
        impl<S: Simd> $Op for $Native<S> {
            type Output = Self;

            #[inline(always)]
            fn $op(self, other: Self) -> Self {
                Self(self.0.$op(other.0))
            }
        }

        impl<T: $Op<Output = T>> $Op for Twin<T> {
            type Output = Self;

            #[inline(always)]
            fn $op(self, other: Self) -> Self {
                Self(self.0.$op(other.0), self.1.$op(other.1))
            }
        }
    };
    (unary $Op:ident $op:ident, $Native:ident) => {
        impl<S: Simd> $Op for $Native<S> {
            type Output = Self;

            #[inline(always)]
            fn $op(self) -> Self {
                Self(self.0.$op())
            }
        }

        impl<T: $Op<Output = T>> $Op for Twin<T> {
            type Output = Self;

            #[inline(always)]
            fn $op(self) -> Self {
                Self(self.0.$op(), self.1.$op())
            }
        }
    };
}

operator!(Add add, Native);
operator!(Sub sub, Native);
operator!(Mul mul, Native);
operator!(Div div, Native);
operator!(unary Neg neg, Native);
operator!(BitAnd bitand, NativeMask);
operator!(BitOr bitor, NativeMask);
operator!(unary Not not, NativeMask);
derived_operators!([S: Isa] Native<S>);
derived_operators!([T: Real] Twin<T>);

/// Defines each method as the expression after its arrow, inlined.
macro_rules! inlined {
    ($(fn $name:ident($($arguments:tt)*) -> $output:ty => $body:expr;)*) => {
        $(#[inline(always)] fn $name($($arguments)*) -> $output { $body })*
    };
}
pub(super) use inlined;

impl<S: Isa> ExtractToken for Native<S> {
    type S = S;
    inlined! { fn token(&self) -> S => <S as Isa>::token(); }
}

impl<T: Real> ExtractToken for Twin<T> {
    type S = T::S;
    inlined! { fn token(&self) -> T::S => self.0.token(); }
}

impl<S: Isa> Mask<Native<S>> for NativeMask<S> {
    inlined! {
        fn splat(value: bool) -> Self => Self(SimdMask::splat(<S as Isa>::token(), value));
        fn any(self) -> bool => self.0.any_true();
        fn count(self) -> u32 => self.0.to_bitmask().count_ones();
        fn select(self, yes: Native<S>, no: Native<S>) -> Native<S> =>
            Native(S::selected(self.0.select(yes.0, no.0)));
    }
}

impl<T: Real<Mask = M>, M: Mask<T>> Mask<Twin<T>> for Twin<M> {
    inlined! {
        fn splat(value: bool) -> Self => Self(M::splat(value), M::splat(value));
        fn any(self) -> bool => (self.0 | self.1).any();
        fn count(self) -> u32 => self.0.count() + self.1.count();
        fn select(self, yes: Twin<T>, no: Twin<T>) -> Twin<T> =>
            Twin(self.0.select(yes.0, no.0), self.1.select(yes.1, no.1));
    }
}

// SAFETY: the vector types of `fearless_simd` are documented to have the layout of an array.
unsafe impl<S: Isa> Real for Native<S> {
    const WIDTH: usize = S::f64s::LEN;
    const REGISTERS: usize = if Self::WIDTH == 8 || cfg!(target_arch = "aarch64") { 32 } else { 16 };
    type Mask = NativeMask<S>;
    type Packet = Self;
    type Half = Self;

    inlined! {
        fn splat(value: f64) -> Self => Self(SimdBase::splat(<S as Isa>::token(), value));
        fn sqrt(self) -> Self => Self(self.0.sqrt());
        fn abs(self) -> Self => Self(self.0.abs());
        fn min(self, other: impl Into<Self>) -> Self => {
            let x = other.into();
            if MIN_MAX_ARE_SELECTIONS { Self(self.0.min(x.0)) } else { self.lt(x).select(self, x) }
        };
        fn max(self, other: impl Into<Self>) -> Self => {
            let x = other.into();
            if MIN_MAX_ARE_SELECTIONS { Self(self.0.max(x.0)) } else { self.gt(x).select(self, x) }
        };
        fn mul_add(self, factor: Self, term: Self) -> Self => Self(self.0.mul_add(factor.0, term.0));
        fn lt(self, other: impl Into<Self>) -> Self::Mask => NativeMask(self.0.simd_lt(other.into().0));
        fn le(self, other: impl Into<Self>) -> Self::Mask => NativeMask(self.0.simd_le(other.into().0));
        fn eq(self, other: impl Into<Self>) -> Self::Mask => NativeMask(self.0.simd_eq(other.into().0));
        fn exponent_bits(self) -> Self => Self(S::f64s::from_bits((self.0.to_bits() >> 52) | INTEGER_BIAS.to_bits()));
        fn bits_as_exponent(self) -> Self => Self(S::f64s::from_bits(self.0.to_bits() << 52));
        fn halves(self) -> [Self; 2] => [self; 2];
        fn from_halves(halves: [Self; 2]) -> Self => halves[0];
        fn to_packet(self) -> Self => self;
        fn total(packet: Self) -> Self => packet;
        fn keep_first(packet: Self, _count: usize) -> Self => packet;
    }
}

// SAFETY: two arrays of doubles in a `repr(C)` struct, with no padding between equal types.
unsafe impl<T: Real> Real for Twin<T> {
    const WIDTH: usize = 2 * T::WIDTH;
    const REGISTERS: usize = T::REGISTERS / 2;
    type Mask = Twin<T::Mask>;
    type Packet = Self;
    type Half = T;

    inlined! {
        fn splat(value: f64) -> Self => Self(T::splat(value), T::splat(value));
        fn sqrt(self) -> Self => Self(self.0.sqrt(), self.1.sqrt());
        fn abs(self) -> Self => Self(self.0.abs(), self.1.abs());
        fn min(self, other: impl Into<Self>) -> Self => { let x = other.into(); Self(self.0.min(x.0), self.1.min(x.1)) };
        fn max(self, other: impl Into<Self>) -> Self => { let x = other.into(); Self(self.0.max(x.0), self.1.max(x.1)) };
        fn mul_add(self, b: Self, c: Self) -> Self => Self(self.0.mul_add(b.0, c.0), self.1.mul_add(b.1, c.1));
        fn lt(self, other: impl Into<Self>) -> Self::Mask => { let x = other.into(); Twin(self.0.lt(x.0), self.1.lt(x.1)) };
        fn le(self, other: impl Into<Self>) -> Self::Mask => { let x = other.into(); Twin(self.0.le(x.0), self.1.le(x.1)) };
        fn eq(self, other: impl Into<Self>) -> Self::Mask => { let x = other.into(); Twin(self.0.eq(x.0), self.1.eq(x.1)) };
        fn exponent_bits(self) -> Self => Self(self.0.exponent_bits(), self.1.exponent_bits());
        fn bits_as_exponent(self) -> Self => Self(self.0.bits_as_exponent(), self.1.bits_as_exponent());
        fn halves(self) -> [T; 2] => [self.0, self.1];
        fn from_halves(halves: [T; 2]) -> Self => Self(halves[0], halves[1]);
        fn to_packet(self) -> Self => self;
        fn total(packet: Self) -> Self => packet;
        fn keep_first(packet: Self, _count: usize) -> Self => packet;
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use crate::simd::{Backend, DENSE_FROM, Dim, Real, SimdLevel, Visitor, as_scalars};

    struct CompareWithScalars;

    impl Visitor for CompareWithScalars {
        type Output = ();
        const FIXED_UP_TO: usize = 0;

        fn visit<V: Real, D: Dim>() {
            let values = [f64::NAN, f64::NEG_INFINITY, -1.0, -0.0, 0.0, 2.0, f64::INFINITY];
            for (a, b) in values.into_iter().flat_map(|a| values.map(|b| (a, b))) {
                let [x, y] = black_box([a, b]).map(V::splat);
                for (found, takes_first) in [(x.min(y), a < b), (x.max(y), a > b)] {
                    let expected = if takes_first { a } else { b };
                    assert!(as_scalars(&[found]).iter().all(|lane| lane.to_bits() == expected.to_bits()), "{a}, {b}");
                }
            }
        }
    }

    #[test]
    fn min_and_max_give_the_second_operand_unless_the_first_wins() {
        for level in SimdLevel::available() {
            for dim in [3, DENSE_FROM] {
                Backend::at_level(level, dim).visit::<CompareWithScalars>();
            }
        }
    }
}
