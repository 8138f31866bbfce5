//! The arithmetic that kernels are written in.

use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, MulAssign, Neg, Not, Sub, SubAssign};

use fearless_simd::{ExtractToken, Simd};

/// An instruction set that kernels are compiled for.
pub(super) trait Isa: Simd {
    const HAS_FMA: bool;

    #[inline(always)]
    fn token() -> Self {
        const { assert!(size_of::<Self>() == 0) };
        // SAFETY: a token is an empty proof that the CPU has the instructions. The lane types that call this are
        // private to `simd`, and `Backend::visit` names them only for a level that was detected.
        unsafe { std::mem::zeroed() }
    }

    /// The result of a selection, as the optimiser may see it.
    #[inline(always)]
    fn selected(value: Self::f64s) -> Self::f64s {
        value
    }
}

/// One truth value per lane of `V`.
pub(crate) trait Mask<V>: Copy + BitAnd<Output = Self> + BitOr<Output = Self> + Not<Output = Self> {
    fn splat(value: bool) -> Self;
    fn any(self) -> bool;
    fn count(self) -> u32;
    fn select(self, if_true: V, if_false: V) -> V;
}

/// `WIDTH` doubles that move in lock step. Comparisons with NaN are false. On every CPU, `min` and `max` give their
/// second operand if either is NaN.
///
/// # Safety
/// An implementor has the layout of `[f64; WIDTH]`, but for its alignment.
pub(crate) unsafe trait Real:
    Copy
    + 'static
    + ExtractToken
    + Neg<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Add<f64, Output = Self>
    + Sub<f64, Output = Self>
    + Mul<f64, Output = Self>
    + AddAssign
    + SubAssign
    + MulAssign
    + From<f64>
{
    const WIDTH: usize;
    /// The dense back end holds one large problem, and vectorises along its rows instead.
    const DENSE: bool = Self::WIDTH == 1;
    /// How many values fit in the CPU's vector registers.
    const REGISTERS: usize;

    type Mask: Mask<Self>;
    /// Neighbouring entries of a row, taken together: several for the dense back end, otherwise one.
    type Packet: Real;
    /// Half of the lanes.
    type Half: Real;

    fn splat(value: f64) -> Self;
    fn sqrt(self) -> Self;
    fn abs(self) -> Self;
    fn min(self, other: impl Into<Self>) -> Self;
    fn max(self, other: impl Into<Self>) -> Self;
    /// `self * factor + term`
    fn mul_add(self, factor: Self, term: Self) -> Self;
    fn lt(self, other: impl Into<Self>) -> Self::Mask;
    fn le(self, other: impl Into<Self>) -> Self::Mask;
    fn eq(self, other: impl Into<Self>) -> Self::Mask;

    /// The bits of the exponent field, moved into the last place of 2⁵².
    fn exponent_bits(self) -> Self;
    /// The last bits, moved into the exponent field.
    fn bits_as_exponent(self) -> Self;

    /// The same one twice, if there is only one vector.
    fn halves(self) -> [Self::Half; 2];
    fn from_halves(halves: [Self::Half; 2]) -> Self;

    /// A packet with this value in every entry.
    fn to_packet(self) -> Self::Packet;
    /// The sum of a packet's entries.
    fn total(packet: Self::Packet) -> Self;
    /// The packet with all but its first `count` entries set to zero.
    fn keep_first(packet: Self::Packet, count: usize) -> Self::Packet;

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0.0)
    }

    #[inline(always)]
    fn one() -> Self {
        Self::splat(1.0)
    }

    #[inline(always)]
    fn gt(self, other: impl Into<Self>) -> Self::Mask {
        other.into().lt(self)
    }

    #[inline(always)]
    fn ge(self, other: impl Into<Self>) -> Self::Mask {
        other.into().le(self)
    }

    #[inline(always)]
    fn is_finite(self) -> Self::Mask {
        self.abs().lt(f64::INFINITY)
    }

    #[inline(always)]
    fn square(self) -> Self {
        self * self
    }

    #[inline(always)]
    fn recip(self) -> Self {
        Self::one() / self
    }

    /// `self + a * b`
    #[inline(always)]
    fn add_product(self, a: Self, b: Self) -> Self {
        a.mul_add(b, self)
    }

    /// `self - a * b`
    #[inline(always)]
    fn sub_product(self, a: Self, b: Self) -> Self {
        (-a).mul_add(b, self)
    }

    /// `self`, negated where `sign` is below zero. Both zeros count as positive, because a frozen lane may see
    /// either, depending on its neighbours.
    #[inline(always)]
    fn with_sign_of(self, sign: Self) -> Self {
        sign.lt(0.0).select(-self, self)
    }

    /// Zero, or NaN where `self` is not finite. Added to a result, it passes on a failure that `min` or `max` may drop.
    #[inline(always)]
    fn zero_or_nan(self) -> Self {
        self * 0.0
    }

    /// NaN is how a kernel says that it has no answer for a lane.
    #[inline(always)]
    fn only_if(self, trusted: Self::Mask) -> Self {
        trusted.select(self, Self::splat(f64::NAN))
    }
}

/// The operators that follow from `Add`, `Sub`, `Mul` and `splat`.
macro_rules! derived_operators {
    ([$($generics:tt)*] $type:ty) => {
        derived_operators!(@one [$($generics)*] $type, Add add AddAssign add_assign);
        derived_operators!(@one [$($generics)*] $type, Sub sub SubAssign sub_assign);
        derived_operators!(@one [$($generics)*] $type, Mul mul MulAssign mul_assign);

        impl<$($generics)*> From<f64> for $type {
            #[inline(always)]
            fn from(value: f64) -> Self {
                Self::splat(value)
            }
        }
    };
    (@one [$($generics:tt)*] $type:ty, $Op:ident $op:ident $Assign:ident $assign:ident) => {
        impl<$($generics)*> std::ops::$Op<f64> for $type {
            type Output = Self;

            #[inline(always)]
            fn $op(self, other: f64) -> Self {
                std::ops::$Op::$op(self, Self::splat(other))
            }
        }

        impl<$($generics)*> std::ops::$Assign for $type {
            #[inline(always)]
            fn $assign(&mut self, other: Self) {
                *self = std::ops::$Op::$op(*self, other);
            }
        }
    };
}
pub(super) use derived_operators;

/// The closure itself. Stable Rust takes `#[inline(always)]` on a closure only where that is an argument.
#[inline(always)]
pub(crate) fn inlined_closure<F>(closure: F) -> F {
    closure
}

/// 2⁵², whose last place is worth one.
pub(super) const INTEGER_BIAS: f64 = 4_503_599_627_370_496.0;
