//! Splats as users hold them.

use crate::error::require;
use crate::linalg::all_finite;
use crate::{Result, memory};

/// A scene of Gaussian splats, as row-major arrays.
///
/// ```
/// use gaussgeo::{Runtime, Splats};
///
/// let splats = Splats {
///     means: &[0.0, 0.0, 0.0, 1.0, 0.0, 0.0, 50.0, 0.0, 0.0],
///     scales: &[1.0; 9],
///     quaternions: &[1.0; 12],
///     opacities: &[0.2, 0.2, 0.9],
///     colors: &[0.5; 9],
/// };
/// let level = &splats.levels(&[2], &Runtime::new())?[0];
/// assert_eq!(level.labels, [0, 0, 1]);
/// assert_eq!(level.opacities[1], 0.9);
/// assert_eq!(level.average(splats.colors)?, [0.5; 6]);
/// # Ok::<(), gaussgeo::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Splats<'a> {
    /// `n × 3` centres.
    pub means: &'a [f64],
    /// `n × 3` standard deviations, not their logarithms. A flat splat has one of 0.
    pub scales: &'a [f64],
    /// `n × 4` rotations as w, x, y, z, of any length but 0.
    pub quaternions: &'a [f64],
    /// `n` values from 0 to 1, not their logits.
    pub opacities: &'a [f64],
    /// `n × 3` values, from 0 for black to 1 for white.
    pub colors: &'a [f64],
}

impl Splats<'_> {
    pub(super) fn len(&self) -> usize {
        self.opacities.len()
    }

    pub(super) fn check(&self) -> Result<()> {
        let n = self.len();
        require!(n > 0, "expected at least one splat");
        let lengths = |row: &[f64]| row.iter().all(|x| (0.0..f64::INFINITY).contains(x));
        let rotation = |row: &[f64]| all_finite(row) && row.iter().any(|&x| x != 0.0);
        check_rows("means", self.means, [n, 3], "finite", all_finite)?;
        check_rows("scales", self.scales, [n, 3], "finite and not negative", lengths)?;
        check_rows("quaternions", self.quaternions, [n, 4], "finite and not zero", rotation)?;
        check_rows("opacities", self.opacities, [n, 1], "from 0 to 1", |row| (0.0..=1.0).contains(&row[0]))?;
        check_rows("colors", self.colors, [n, 3], "finite", all_finite)
    }

    pub(super) fn axes(&self) -> &[[f64; 3]] {
        self.scales.as_chunks().0
    }

    pub(super) fn is_flat(&self) -> bool {
        self.axes().iter().all(|scales| scales.contains(&0.0))
    }

    /// The colours as a screen shows them.
    pub(super) fn shown_colors(&self) -> Vec<[f64; 3]> {
        memory::collect(self.colors.as_chunks().0.iter().map(|color| color.map(|value| value.clamp(0.0, 1.0))))
    }
}

fn check_rows(
    name: &str,
    values: &[f64],
    [n, width]: [usize; 2],
    rule: &str,
    obeys: impl Fn(&[f64]) -> bool,
) -> Result<()> {
    require!(values.len() == n * width, "expected {n} × {width} {name}, not {} values", values.len());
    let bad = values.chunks_exact(width).position(|row| !obeys(row));
    require!(bad.is_none(), "expected {name} that are {rule}, but {name}[{}] is not", bad.unwrap_or(0));
    Ok(())
}
