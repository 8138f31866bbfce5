//! Typical values of a sample.

use crate::memory;

/// The value that this fraction of the others are below, if there are any values. The fraction is less than 1.
pub(crate) fn quantile(values: impl Iterator<Item = f64>, fraction: f64) -> Option<f64> {
    let mut values = memory::collect(values);
    let place = (values.len() as f64 * fraction) as usize;
    (place < values.len()).then(|| *values.select_nth_unstable_by(place, f64::total_cmp).1)
}
