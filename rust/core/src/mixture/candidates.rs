//! Components as the cost of a merge sees them, which need not be as they are merged.

use super::component::{Component, Weigh, WeighBlurred, tabulate, tabulate_with};
use super::costs::vast_from;
use super::model::Mixture;
use crate::error::{require, require_not_negative};
use crate::stage::Rows;
use crate::{Result, memory, weights};

/// Shares are raised to this, so that weightless components merge first, yet with partners that resemble them.
const LEAST_SHARE: f64 = 1e-290;

pub(crate) struct Candidates {
    pub(super) records: Rows<Component>,
    /// See [`vast_from`].
    pub(super) vast: Vec<f64>,
    /// A row for each record.
    pub(super) features: Vec<f64>,
    pub(super) feature_count: usize,
}

impl Candidates {
    /// The arguments are those of [`MergeOptions`](super::MergeOptions).
    pub fn new(mixture: &Mixture, features: Vec<f64>, importance: Option<&[f64]>, blur: f64) -> Result<Self> {
        mixture.require_weight("it")?;
        let n = mixture.len();
        require!(u32::try_from(n).is_ok(), "expected fewer than 2³² components, not {n}");
        require!(features.len().is_multiple_of(n), "expected {n} rows of features, not {} values", features.len());
        let feature_count = features.len() / n;
        let bad = features.iter().position(|feature| !feature.is_finite());
        require!(bad.is_none(), "expected finite features, but features[{}] is not", bad.unwrap_or(0) / feature_count);
        require_not_negative("blur", blur)?;
        let importance = importance.unwrap_or(mixture.weights());
        let total = weights::named_total(importance, n, "importance")?;
        let share = |index: usize| (importance[index] / total).max(LEAST_SHARE);
        let records = if blur > 0.0 {
            tabulate_with::<WeighBlurred>(mixture, "components", blur, share)?
        } else {
            tabulate::<Weigh>(mixture, "components", share)?
        };
        Ok(Self { vast: vast_from(&records), records, features, feature_count })
    }

    pub(super) fn features_of(&self, index: usize) -> &[f64] {
        &self.features[index * self.feature_count..][..self.feature_count]
    }

    pub(super) fn clear(&mut self) {
        self.records.resize(0);
        self.vast.clear();
        self.features.clear();
    }

    pub(super) fn append(&mut self, other: &Self) {
        let start = self.records.values().len();
        self.records.resize(self.records.len + other.records.len);
        self.records.values_mut()[start..].copy_from_slice(other.records.values());
        memory::reserve(&mut self.vast, other.vast.len());
        self.vast.extend(&other.vast);
        memory::reserve(&mut self.features, other.features.len());
        self.features.extend(&other.features);
    }
}
