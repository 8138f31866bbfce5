//! The lane type of the dense back end: one double, whose rows are handled in packets.

use std::marker::PhantomData;
use std::ops::{Add, Div, Mul, Neg, Sub};

use fearless_simd::ExtractToken;
use fearless_simd::prelude::SimdBase;

use super::lanes::{Native, inlined};
use super::real::{INTEGER_BIAS, Isa, Mask, Real, derived_operators};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Single<S>(f64, PhantomData<S>);

macro_rules! operator {
    ($($Op:ident $op:ident),*) => {$(
        impl<S> $Op for Single<S> {
            type Output = Self;
            inlined! { fn $op(self, other: Self) -> Self => Self(self.0.$op(other.0), PhantomData); }
        }
    )*};
}

operator!(Add add, Sub sub, Mul mul, Div div);
derived_operators!([S: Isa] Single<S>);

impl<S> Neg for Single<S> {
    type Output = Self;
    inlined! { fn neg(self) -> Self => Self(-self.0, PhantomData); }
}

impl<S: Isa> ExtractToken for Single<S> {
    type S = S;
    inlined! { fn token(&self) -> S => <S as Isa>::token(); }
}

impl<S: Isa> Mask<Single<S>> for bool {
    inlined! {
        fn splat(value: bool) -> bool => value;
        fn any(self) -> bool => self;
        fn count(self) -> u32 => self.into();
        fn select(self, yes: Single<S>, no: Single<S>) -> Single<S> => if self { yes } else { no };
    }
}

// SAFETY: a transparent wrapper of one double.
unsafe impl<S: Isa> Real for Single<S> {
    const WIDTH: usize = 1;
    const REGISTERS: usize = 16;
    type Mask = bool;
    type Packet = Native<S>;
    type Half = Self;

    inlined! {
        fn splat(value: f64) -> Self => Self(value, PhantomData);
        fn sqrt(self) -> Self => self.0.sqrt().into();
        fn abs(self) -> Self => self.0.abs().into();
        fn min(self, other: impl Into<Self>) -> Self => { let x = other.into(); if self.0 < x.0 { self } else { x } };
        fn max(self, other: impl Into<Self>) -> Self => { let x = other.into(); if self.0 > x.0 { self } else { x } };
        fn mul_add(self, b: Self, c: Self) -> Self => if S::HAS_FMA { self.0.mul_add(b.0, c.0).into() } else { self * b + c };
        fn lt(self, other: impl Into<Self>) -> bool => self.0 < other.into().0;
        fn le(self, other: impl Into<Self>) -> bool => self.0 <= other.into().0;
        fn eq(self, other: impl Into<Self>) -> bool => self.0 == other.into().0;
        fn exponent_bits(self) -> Self => f64::from_bits((self.0.to_bits() >> 52) | INTEGER_BIAS.to_bits()).into();
        fn bits_as_exponent(self) -> Self => f64::from_bits(self.0.to_bits() << 52).into();
        fn halves(self) -> [Self; 2] => [self; 2];
        fn from_halves(halves: [Self; 2]) -> Self => halves[0];
        fn to_packet(self) -> Native<S> => self.0.into();
        fn total(packet: Native<S>) -> Self => packet.0.reduce_sum().into();
    }

    #[inline(always)]
    fn keep_first(packet: Native<S>, count: usize) -> Native<S> {
        const POSITIONS: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
        let positions = Native::<S>(SimdBase::from_slice(<S as Isa>::token(), &POSITIONS[..S::f64s::LEN]));
        positions.lt(count as i32 as f64).select(packet, Native::zero())
    }
}
