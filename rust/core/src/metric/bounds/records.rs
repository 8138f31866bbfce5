//! What a search knows about a set of Gaussians.

use crate::stage::record;

/// How many Gaussians the others are measured against, where their means say little.
pub(crate) const PIVOTS: usize = 12;

record! {
    /// A box around the means and the deviations of each coordinate, and around the volumes.
    pub(crate) struct Region {
        least_mean: Row,
        greatest_mean: Row,
        least_deviation: Row,
        greatest_deviation: Row,
        least_half_log_det: Scalar,
        greatest_half_log_det: Scalar,
    }
}

record! {
    /// The range of the distances to each pivot.
    pub(crate) struct Shell {
        least: Array<PIVOTS>,
        greatest: Array<PIVOTS>,
    }
}

record! {
    /// A query's distance to each pivot.
    pub(crate) struct ToPivots {
        distances: Array<PIVOTS>,
    }
}
