//! Lane types, their elementary functions, and the choice of instruction set at run time.
//!
//! Code that is generic over [`Real`] handles one problem per lane. A function that is not inlined loses its target
//! features, so each such function carries `#[simd]`, which takes them from its first argument.
#![allow(unsafe_code)]

mod buffer;
mod dim;
mod dispatch;
mod elementary;
mod lanes;
mod real;
mod single;
mod strided;

pub(crate) use buffer::{
    Pooled, align_spills, as_entries, as_entries_mut, as_lanes, as_lanes_mut, as_packets, as_packets_mut, as_scalar,
    as_scalars, as_scalars_mut,
};
pub(crate) use dim::{Dim, Fixed, Storage, TABLE_COLUMNS};
pub(crate) use dispatch::{Backend, Visitor, WIDEST};
pub use dispatch::{DENSE_FROM, SimdLevel};
pub(crate) use elementary::Elementary;
pub(crate) use fearless_simd_macros::simd;
pub(crate) use real::{Mask, Real, inlined_closure};
pub(crate) use strided::Strided;

/// Lets a type that holds lanes of `V` be the first argument of a `#[simd]` function.
macro_rules! carries_token {
    ($type:ty) => {
        impl<V: $crate::simd::Real, D: $crate::simd::Dim> fearless_simd::ExtractToken for $type {
            type S = V::S;

            #[inline(always)]
            fn token(&self) -> V::S {
                V::splat(0.0).token()
            }
        }
    };
}
pub(crate) use carries_token;

/// The exponential of anything lower is close to underflow.
pub(crate) const LEAST_EXPONENT: f64 = -700.0;
