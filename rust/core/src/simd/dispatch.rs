//! Picks the lane type and the size type for a CPU and a dimension.

use std::fmt;
use std::sync::LazyLock;

use super::dim::{Fixed, row_stride};
use super::lanes::{Native, Twin};
use super::real::Isa;
use super::single::Single;
use super::{Dim, Real};
use crate::{Error, Result};

/// From this dimension on, each pair runs alone on the dense back end instead of in a SIMD lane.
pub const DENSE_FROM: usize = 57;

/// The share of a block's problems that the dense back end does in the time of the block grows about linearly with the
/// dimension. Fitted to `benches/cliffs.py`, that line goes from none to all between these two.
const NO_PAIR_AT: usize = 6;
const FULL_BLOCK_AT: usize = 88;

/// The most lanes that any back end has.
pub(crate) const WIDEST: usize = 32;

/// An instruction set that the kernels are compiled for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SimdLevel {
    /// What every CPU of the architecture has; SSE2 on x86-64.
    Baseline,
    /// AVX2 with FMA.
    Avx2,
    /// AVX-512, as in Ice Lake, Zen 4 and later CPUs.
    Avx512,
    /// NEON, on 64-bit Arm.
    Neon,
}

impl SimdLevel {
    /// The levels that this CPU has, the fastest last.
    pub fn available() -> Vec<Self> {
        #[cfg(target_arch = "x86_64")]
        let levels = {
            let cpu = fearless_simd::Level::new();
            [Some(Self::Baseline), cpu.as_avx2().map(|_| Self::Avx2), cpu.as_avx512().map(|_| Self::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let levels = [Some(if cfg!(target_arch = "aarch64") { Self::Neon } else { Self::Baseline })];
        levels.into_iter().flatten().filter(|level| level.is_compiled()).collect()
    }

    const fn is_compiled(self) -> bool {
        match self {
            Self::Baseline | Self::Neon => cfg!(kernels = "baseline"),
            Self::Avx2 => cfg!(kernels = "avx2"),
            Self::Avx512 => cfg!(kernels = "avx512"),
        }
    }

    /// The level in use: the one that the environment variable `GAUSSGEO_SIMD` named at first use, else the fastest.
    ///
    /// # Errors
    /// If the variable names a level that this CPU does not have.
    pub fn active() -> Result<Self> {
        static ACTIVE: LazyLock<Result<SimdLevel>> = LazyLock::new(|| {
            let wanted = std::env::var("GAUSSGEO_SIMD").unwrap_or_default().to_lowercase();
            let levels = SimdLevel::available();
            levels.iter().copied().rfind(|level| wanted.is_empty() || wanted == level.to_string()).ok_or_else(|| {
                let names: Vec<_> = levels.iter().map(SimdLevel::to_string).collect();
                Error::argument(format!("GAUSSGEO_SIMD is '{wanted}', but this CPU has only {}", names.join(", ")))
            })
        });
        ACTIVE.clone()
    }
}

impl fmt::Display for SimdLevel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(target_arch = "x86_64")]
mod isa {
    use std::arch::x86_64::__m256d;

    use fearless_simd::SimdInto;
    pub use fearless_simd::x86::{Avx2, Avx512, Sse2 as Baseline};

    impl super::Isa for Avx2 {
        const HAS_FMA: bool = true;

        /// LLVM would turn a selection that is stored back into a masked store, which is very slow on Zen 3 and before.
        #[inline(always)]
        fn selected(value: Self::f64s) -> Self::f64s {
            opaque(value.simd, value.into()).simd_into(value.simd)
        }
    }

    fearless_simd::kernel!(
        #[inline(always)]
        fn opaque(_token: Avx2, value: __m256d) -> __m256d {
            let mut value = value;
            // SAFETY: there is no instruction, only a register that the compiler must assume to have changed.
            unsafe {
                std::arch::asm!("/* {0} */", inout(ymm_reg) value, options(pure, nomem, nostack, preserves_flags))
            };
            value
        }
    );

    impl super::Isa for Avx512 {
        const HAS_FMA: bool = true;
    }
}

#[cfg(not(target_arch = "x86_64"))]
mod isa {
    #[cfg(not(target_arch = "aarch64"))]
    pub use fearless_simd::Fallback as Baseline;
    #[cfg(target_arch = "aarch64")]
    pub use fearless_simd::aarch64::Neon as Baseline;
}

impl Isa for isa::Baseline {
    const HAS_FMA: bool = cfg!(target_arch = "aarch64");
}

/// Code to be compiled for every lane type and size type.
pub(crate) trait Visitor {
    type Output;
    /// The largest dimension that is worth a copy of its own. Each copy costs build time.
    const FIXED_UP_TO: usize;
    /// Whether it is compiled for [wide](Backend::widened) back ends too.
    const WIDE: bool = false;

    fn visit<V: Real, D: Dim>() -> Self::Output;
}

/// A level that the CPU is known to have, and a dimension. Together they fix the layout of all prepared data.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backend {
    level: SimdLevel,
    wide: bool,
    dense: bool,
    pub dim: usize,
    /// Problems per vector.
    pub width: usize,
    /// The distance between the rows of a matrix.
    pub stride: usize,
}

struct Width;

impl Visitor for Width {
    type Output = usize;
    const FIXED_UP_TO: usize = 0;
    const WIDE: bool = true;

    fn visit<V: Real, D: Dim>() -> usize {
        V::WIDTH
    }
}

impl Backend {
    pub fn new(dim: usize) -> Result<Self> {
        Ok(Self::unchecked(SimdLevel::active()?, dim))
    }

    #[cfg(test)]
    pub fn at_level(level: SimdLevel, dim: usize) -> Self {
        assert!(SimdLevel::available().contains(&level));
        Self::unchecked(level, dim)
    }

    fn unchecked(level: SimdLevel, dim: usize) -> Self {
        Self { level, wide: false, dense: dim >= DENSE_FROM, dim, width: 0, stride: 0 }.laid_out()
    }

    fn laid_out(self) -> Self {
        let width = self.visit::<Width>();
        Self { width, stride: row_stride(self.dim, width), ..self }
    }

    /// With four vectors side by side instead of two, where that is compiled. It hides more of the latency of a small
    /// eigenvalue problem, and changes no result.
    pub fn widened(self) -> Self {
        let wide =
            !self.dense && matches!(self.level, SimdLevel::Avx2 | SimdLevel::Avx512) && (2..=4).contains(&self.dim);
        Self { wide, ..self }.laid_out()
    }

    /// The reverse of [`widened`](Self::widened). Records keep their slots.
    pub fn narrowed(self) -> Self {
        Self { wide: false, ..self }.laid_out()
    }

    /// The faster back end for problems that come `count` at a time: the dense one, if too many lanes would idle.
    pub fn for_count(self, count: usize) -> Self {
        let alone =
            count.saturating_mul(FULL_BLOCK_AT - NO_PAIR_AT) <= self.dim.saturating_sub(NO_PAIR_AT) * self.width;
        Self { dense: self.dense || (alone && count > 0), ..self }.laid_out()
    }

    /// With lanes at any dimension, for records that hold no matrix.
    pub fn in_lanes(self) -> Self {
        Self { dense: false, ..self }.laid_out()
    }

    /// The usual back end of this level for another dimension.
    pub fn resized(self, dim: usize) -> Self {
        Self::unchecked(self.level, dim)
    }

    pub fn visit<T: Visitor>(self) -> T::Output {
        assert!(T::WIDE || !self.wide);
        #[cfg(target_arch = "x86_64")]
        if const { SimdLevel::Avx512.is_compiled() } && self.level == SimdLevel::Avx512 {
            return self.visit_at::<T, isa::Avx512>();
        } else if const { SimdLevel::Avx2.is_compiled() } && self.level == SimdLevel::Avx2 {
            return self.visit_at::<T, isa::Avx2>();
        }
        if const { SimdLevel::Baseline.is_compiled() } {
            return visit_size::<T, isa::Baseline>(self);
        }
        unreachable!("a back end has one of the available levels")
    }

    #[cfg(target_arch = "x86_64")]
    fn visit_at<T: Visitor, S: Isa>(self) -> T::Output {
        if const { T::WIDE } && self.wide { visit_wide::<T, S>(self.dim) } else { visit_size::<T, S>(self) }
    }
}

// The conditions are constants, so that the copies that they rule out are never compiled. Unoptimised, the copies
// would gain nothing and take minutes to build.
macro_rules! fixed_sizes {
    ($T:ty, $V:ty, $dim:expr, $worthwhile:expr, $($size:literal)*) => {$(
        if const { $worthwhile && $size <= <$T>::FIXED_UP_TO && !cfg!(debug_assertions) } {
            if $dim == $size {
                return <$T>::visit::<$V, Fixed<$size>>();
            }
        }
    )*};
}

fn visit_size<T: Visitor, S: Isa>(backend: Backend) -> T::Output {
    if backend.dense {
        return T::visit::<Single<S>, usize>();
    }
    fixed_sizes!(T, Twin<Native<S>>, backend.dim, S::HAS_FMA, 1 2 3 4 5 6 7 8);
    T::visit::<Twin<Native<S>>, usize>()
}

#[cfg(target_arch = "x86_64")]
fn visit_wide<T: Visitor, S: Isa>(dim: usize) -> T::Output {
    fixed_sizes!(T, Twin<Twin<Native<S>>>, dim, true, 2 3);
    if const { T::FIXED_UP_TO >= 4 && !cfg!(debug_assertions) } {
        assert_eq!(dim, 4);
        T::visit::<Twin<Twin<Native<S>>>, Fixed<4>>()
    } else {
        T::visit::<Twin<Twin<Native<S>>>, usize>()
    }
}
