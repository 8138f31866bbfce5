//! The distances between plain SPD matrices, as normals without means.

use super::cone::{careful_logs, extreme_eigenvalues, nearest_trusted, squared_length};
use super::measure::{Formula, Measure, Stages, TOLERANCE};
use super::wasserstein;
use crate::Result;
use crate::error::{named, require};
use crate::linalg::ROUNDING;
use crate::prepared::{Needs, Normal};
use crate::simd::{Backend, Dim, Elementary, Real, simd};
use crate::stage::In;

/// A distance between P and Q, where λ are the eigenvalues of P⁻¹Q.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Metric {
    /// √(Σ log²λ), the affine-invariant distance.
    #[default]
    Riemann,
    /// log(λmax/λmin), which ignores the scale of each matrix.
    Hilbert,
    /// max |log λ|.
    Thompson,
    /// ‖log P − log Q‖, which ignores only rotations and a common scale.
    LogEuclidean,
}

named!(Metric, "metric", Riemann "riemann", Hilbert "hilbert", Thompson "thompson", LogEuclidean "log_euclidean");

impl Metric {
    /// Only these have means, unique geodesics and tangent spaces.
    pub(crate) fn require_riemannian(self) -> Result<()> {
        let riemannian = matches!(self, Self::Riemann | Self::LogEuclidean);
        require!(riemannian, "expected the metric riemann or log_euclidean, not {self}");
        Ok(())
    }

    /// That of [`LogEuclidean`](Self::LogEuclidean) reads the coordinates of logarithms.
    pub(crate) fn measure(self) -> &'static Measure {
        match self {
            Self::Riemann => const { &measure(Stages::checked::<Riemann, CarefulRiemann>) },
            Self::Hilbert => const { &measure(Stages::checked::<Ends<false>, CarefulEnds<false>>) },
            Self::Thompson => const { &measure(Stages::checked::<Ends<true>, CarefulEnds<true>>) },
            Self::LogEuclidean => &wasserstein::DEFINITION.value,
        }
    }
}

const fn measure(stages: fn(Backend) -> Stages) -> Measure {
    Measure {
        needs: Needs::Inverse,
        stages,
        effort: |_| 1.5,
        wide_at: Some(2..=4),
        product: None,
        iteration: None,
        diagonal: None,
    }
}

struct Riemann;

impl Formula for Riemann {
    const FIXED_UP_TO: usize = 4;
    const WIDE: bool = true;

    #[simd]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        squared_length(a, b, a.d).sqrt()
    }
}

struct CarefulRiemann;

impl Formula for CarefulRiemann {
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        careful_logs(a, b, a.d.get()).squares.sqrt()
    }
}

/// Thompson's distance if it is `SCALED`, and otherwise Hilbert's.
#[inline(always)]
fn from_extreme_logs<const SCALED: bool, V: Real>(low: V, high: V) -> V {
    if SCALED { high.abs().max(low.abs()) + (high - low).zero_or_nan() } else { high - low }
}

#[simd]
fn extreme_logs<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> (V, V) {
    let (smallest, largest) = extreme_eigenvalues(a, b, a.d);
    (smallest.ln(), largest.ln())
}

struct Ends<const SCALED: bool>;

impl<const SCALED: bool> Formula for Ends<SCALED> {
    const FIXED_UP_TO: usize = 4;
    const WIDE: bool = true;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let (low, high) = extreme_logs(a, b);
        let distance = from_extreme_logs::<SCALED, V>(low, high);
        distance.only_if((distance - low.abs() * (ROUNDING / TOLERANCE)).ge(nearest_trusted(a.d.get())))
    }
}

struct CarefulEnds<const SCALED: bool>;

impl<const SCALED: bool> Formula for CarefulEnds<SCALED> {
    const FIXED_UP_TO: usize = 0;

    #[inline(always)]
    fn value<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>) -> V {
        let logs = careful_logs(a, b, a.d.get());
        from_extreme_logs::<SCALED, V>(logs.low, logs.high)
    }
}
