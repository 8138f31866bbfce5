//! When a descent ends. The decrement is twice the fall in f that the quadratic model predicts for a step.

use crate::linalg::Enough;
use crate::simd::Real;

/// The relative rounding error of f, at most. A step that raises f by less is not uphill.
pub(super) const ROUNDING_OF_F: f64 = 1e-11;
/// The start is wrong by at most about f² relative to f, which below this f is nothing.
pub(super) const CLOSE: f64 = 1e-8;

/// With this relative decrement, the third-order error of the last step is far below the promised 1e-10.
const LENGTH_TOLERANCE: f64 = 2e-9;
/// The place of a minimum is known only to the square root of its value, so a direction needs all that f can show.
const DIRECTION_TOLERANCE: f64 = 1e-15;
/// A relative decrement that is below the rounding of f, so that even a damped step gains nothing.
const NOTHING_TO_GAIN: f64 = 1e-18;
/// The third derivative does not fall as f grows beyond this, so neither may a forecast's absolute error rise.
const FORECAST_SCALE: f64 = 4.0;
/// A forecast is believed for a decrement of up to this many tolerances, where convergence has become quadratic.
const FORECAST_REACH: f64 = 2e3;
/// The share of the tolerance that the forecast error may take, as it is only an estimate.
const FORECAST_MARGIN: f64 = 5e-3;

/// With this relative decrement, the prediction is right to the decrement's power 3/2, and can be set against a rival.
const NEARLY_CONVERGED: f64 = 1e-5;
/// Up to this decrement the model is roughly right, and f will not fall by more than `MOST_DECREMENTS` of them.
const MODEL_HOLDS: f64 = 0.3;
const MOST_DECREMENTS: f64 = 4.0;
/// The steps that a descent gets while it is above its rival by more than a crawl gains, in units of √f.
const LOSING_STEPS: f64 = 20.0;
const CRAWLING_GAIN: f64 = 0.2;

/// If a step with this relative decrement fails even at `STALLED_LENGTH`, rounding in f hides what is left to gain.
const STALLED_DECREMENT: f64 = 1e-7;
const STALLED_LENGTH: f64 = 0.01;
/// A shorter step changes no digit of X.
const SHORTEST_LENGTH: f64 = 1e-15;
/// A descent that needs more steps is crawling along a narrow valley.
const MAX_STEPS: f64 = 40.0;

/// What the descent is for, which decides when it stops.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The value at Ω = 0.
    Bound,
    /// The least value. The last step is folded into it without being taken, which leaves a third-order error.
    Length,
    /// The place of the least value.
    Direction,
}

impl Goal {
    /// An axis that both normals share has t = 0, and its row is rounding noise that no sweep would settle. A value
    /// errs only to second order in the cosines that are left, so it needs fewer sweeps than a direction.
    pub fn enough(self) -> Enough {
        match self {
            Self::Direction => Enough { negligible: 1e-24, ..Enough::EXACT },
            _ => Enough { cosine: 1e-4, negligible: 1e-18 },
        }
    }

    /// The decrement, relative to f, at which a Newton step is the last.
    pub(super) fn tolerance(self) -> f64 {
        if self == Self::Direction { DIRECTION_TOLERANCE } else { LENGTH_TOLERANCE }
    }
}

/// Where each lane's descent stands.
#[derive(Clone, Copy)]
pub(super) struct Progress<V> {
    /// f = Σ tᵢ². Infinite before the first step, and if K is beyond the range of doubles.
    pub value: V,
    /// Of the next step, of which the share `length` will be tried.
    pub decrement: V,
    pub length: V,
    pub steps: V,
}

impl<V: Real> Progress<V> {
    /// The value after the next step.
    #[inline(always)]
    pub fn predicted(self) -> V {
        self.value - self.decrement * 0.5
    }

    /// Whether the next step is the last. Convergence is quadratic, so its decrement and the `previous` one forecast
    /// the error of the prediction.
    #[inline(always)]
    pub fn has_converged(self, previous: V, undamped: V::Mask, tolerance: f64) -> V::Mask {
        let Self { value, decrement, .. } = self;
        let allowed = value.min(FORECAST_SCALE) * tolerance;
        let forecast =
            decrement.le(allowed * FORECAST_REACH) & decrement.square().le(allowed * previous * FORECAST_MARGIN);
        (undamped & (forecast | decrement.le(value * tolerance))) | decrement.le(value * NOTHING_TO_GAIN)
    }

    /// Whether an undamped step shows that this minimum is no lower than `rival`.
    #[inline(always)]
    pub fn cannot_beat(self, rival: V) -> V::Mask {
        let Self { value, decrement, .. } = self;
        let same = decrement.le(value * NEARLY_CONVERGED)
            & self.predicted().add_product(decrement, decrement.sqrt()).ge(rival);
        let above = decrement.le(MODEL_HOLDS) & (value - decrement * MOST_DECREMENTS).gt(rival);
        same | above
    }

    #[inline(always)]
    pub fn crawls_behind(self, rival: V) -> V::Mask {
        self.steps.gt(LOSING_STEPS) & (self.value - rival).max(0.0).square().gt(rival * CRAWLING_GAIN.powi(2))
    }

    /// Whether a step that has just failed was at the minimum, as far as rounding can tell.
    #[inline(always)]
    pub fn has_stalled(self) -> V::Mask {
        self.decrement.le(self.value * STALLED_DECREMENT) & self.length.lt(STALLED_LENGTH)
    }

    #[inline(always)]
    pub fn can_go_on(self) -> V::Mask {
        self.decrement.is_finite() & self.length.gt(SHORTEST_LENGTH) & self.steps.lt(MAX_STEPS)
    }
}
