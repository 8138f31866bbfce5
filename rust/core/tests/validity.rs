//! Rounding, repair and estimation, as the crate offers them.

use gaussgeo::{Defect, Error, Gaussians, Result, Rounding, Runtime, SampleOptions, spd};

/// Singular in single precision, and valid in double.
const THIN: [f64; 4] = [1.0, 1.0 - 1e-7, 1.0 - 1e-7, 1.0];

#[test]
fn a_batch_keeps_its_rounding() -> Result<()> {
    let runtime = Runtime::new();
    let exact = Gaussians::new(2, &[0.0; 2], &THIN)?;
    let rounded = exact.clone().with_rounding(Rounding::Single);
    assert_eq!(rounded.select(&[0, 0])?.into_owned().is_valid(&runtime)?, [false, false]);
    assert_eq!(Gaussians::concatenate(&[&rounded, &rounded], &runtime)?.rounding(), Rounding::Single);
    assert_eq!(Gaussians::concatenate(&[&rounded, &exact], &runtime)?.is_valid(&runtime)?, [false, true]);
    assert!(matches!(rounded.validate(&runtime), Err(Error::InvalidGaussian { defect: Defect::SingularInSingle, .. })));
    Ok(())
}

#[test]
fn plain_matrices_are_checked_and_repaired() -> Result<()> {
    let runtime = Runtime::new();
    let values = [[1.0, 0.5, 0.5, 1.0], THIN].concat();
    let matrices = spd::Matrices::new(2, &values)?.with_rounding(Rounding::Single);
    assert_eq!(spd::is_valid(&matrices, &runtime)?, [true, false]);
    let refusal = spd::pdist(&matrices, spd::Metric::Riemann, &runtime).unwrap_err();
    assert!(refusal.to_string().contains("spd.regularized"));
    let repaired = spd::regularized(&matrices, None, &runtime)?;
    assert_eq!(repaired[..4], values[..4]);
    // The lost direction takes the other matrix's least eigenvalue, and the main axis keeps its 2.
    assert!((repaired[4] - repaired[5] - 0.5).abs() < 1e-4 && (repaired[4] + repaired[5] - 2.0).abs() < 1e-4);
    Ok(())
}

#[test]
fn samples_take_weights() -> Result<()> {
    let runtime = Runtime::new();
    let options = SampleOptions::default().weights(Some(&[&[3.0, 1.0]]));
    let fitted = Gaussians::from_samples(1, &[&[0.0, 4.0]], options, &runtime)?;
    assert!((fitted.mean(0)[0] - 1.0).abs() < 1e-14 && (fitted.matrix(0)[0] - 3.0).abs() < 1e-14);
    assert!(Gaussians::from_samples(1, &[&[0.0, 4.0], &[1.0]], options, &runtime).is_err());
    Ok(())
}
