//! What only Rust programs see: nalgebra types, slices, errors and the runtime. The Python suite tests the numbers.

use std::ops::ControlFlow;

use gaussgeo::nalgebra::{DMatrix, DVector, matrix, vector};
use gaussgeo::{Curve, Defect, Error, Form, Gaussian, Gaussians, Metric, Runtime};
use rayon::prelude::*;

/// Unrelated, well-conditioned Gaussians.
fn scattered(len: usize, dim: usize) -> Gaussians<'static> {
    let noise = |k: usize| (k as f64 * 12.9898).sin() * 43758.5453 % 1.0;
    let roots = (0..len * dim * dim).map(|k| noise(k) * 0.3 + f64::from((k % (dim * dim)).is_multiple_of(dim + 1)));
    let means: Vec<f64> = (0..len * dim).map(|k| noise(k + 1_000_003)).collect();
    Gaussians::with_form(Form::Root, dim, means, roots.collect::<Vec<_>>()).unwrap()
}

fn embedding(gaussian: &Gaussian) -> DMatrix<f64> {
    let lifted = gaussian.mean_vector().push(1.0);
    gaussian.covariance().clone().resize(lifted.len(), lifted.len(), 0.0) + &lifted * lifted.transpose()
}

#[test]
fn cone_distances_agree_with_nalgebra() {
    for dim in [1, 2, 3, 8, 9, gaussgeo::DENSE_FROM - 1, gaussgeo::DENSE_FROM] {
        let batch = scattered(2, dim).regularized(0.1, &Runtime::new()).unwrap();
        let (a, b) = (batch.get(0).unwrap(), batch.get(1).unwrap());
        let whitener = embedding(&a).cholesky().unwrap().l().try_inverse().unwrap();
        let logs = (&whitener * embedding(&b) * whitener.transpose()).symmetric_eigenvalues().map(f64::ln);
        for (metric, expected) in
            [(Metric::Hilbert, logs.max() - logs.min()), (Metric::CalvoOller, logs.norm() / 2_f64.sqrt())]
        {
            assert!((a.distance(&b, metric).unwrap() / expected - 1.0).abs() < 1e-10, "{metric} at d = {dim}");
        }
    }
}

#[test]
fn a_factor_is_read_by_rows_and_columns_whatever_its_storage() {
    let factor = matrix![2.0, 0.0; 1.0, 3.0];
    let gaussian = Gaussian::with_form(Form::Cholesky, &DVector::from_element(2, 1.0), &factor).unwrap();
    assert_eq!(gaussian.covariance().as_slice(), (factor * factor.transpose()).as_slice());
    let upper = Gaussian::with_form(Form::Cholesky, &vector![1.0, 1.0], &factor.transpose());
    assert!(matches!(upper, Err(Error::InvalidGaussian { defect: Defect::NotTriangular, .. })));
}

#[test]
fn the_midpoint_of_the_standard_pair() {
    let a = Gaussian::new(&vector![0.0, 0.0], &matrix![1.0, 0.0; 0.0, 0.1]).unwrap();
    let b = Gaussian::new(&vector![1.0, 1.0], &matrix![0.1, 0.0; 0.0, 1.0]).unwrap();
    let middle = a.geodesic(&b, 0.5, Curve::FisherRao).unwrap();
    assert!((middle.mean_vector() - vector![0.739070, 0.260930]).amax() < 1e-6);
    assert!((middle.covariance() - matrix![0.406985, 0.055776; 0.055776, 0.406985]).amax() < 1e-6);
}

#[test]
fn errors_name_their_cause() {
    let runtime = Runtime::new();
    let bad = Gaussians::new(1, &[0.0], &[1.0, -1.0, f64::NAN]).unwrap();
    let error = gaussgeo::cdist(&scattered(2, 1), &bad, Metric::Kl, &runtime).unwrap_err();
    let defect = Defect::Indefinite;
    assert_eq!(
        error,
        Error::InvalidGaussian { argument: "b", index: 1, count: 2, total: 3, defect, remedy: defect.remedy() }
    );
    assert!(matches!(Gaussians::new(2, &[0.0; 3], &[1.0; 4]), Err(Error::InvalidArgument(_))));
    assert!(gaussgeo::pdist_into(&scattered(3, 2), Metric::Hilbert, &mut [0.0; 2], &runtime).is_err());
    assert!("euclid".parse::<Metric>().unwrap_err().to_string().contains("fisher_rao"));

    let many = Gaussians::broadcast(Form::Covariance, 1, (&[0.0], &[]), (&[1.0], &[]), &[1 << 28]).unwrap();
    assert!(matches!(gaussgeo::cdist(&many, &many, Metric::Kl, &runtime), Err(Error::OutOfMemory { .. })));
}

#[test]
fn threads_change_no_bit() {
    let batch = scattered(150, 3);
    for &metric in Metric::ALL {
        let [alone, together] =
            [1, 3].map(|threads| gaussgeo::cdist(&batch, &batch, metric, &Runtime::new().threads(threads)));
        assert_eq!(alone.unwrap(), together.unwrap(), "{metric}");
    }
}

#[test]
fn an_observer_stops_a_call_and_the_next_one_works() {
    let batch = scattered(2, 3);
    let runtime = Runtime::new().observe(|_| ControlFlow::Break(()));
    let endless = gaussgeo::jeffreys_length(&batch, &batch.get(0).unwrap(), 1 << 40, Curve::Linear, &runtime);
    assert_eq!(endless, Err(Error::Interrupted));
    assert_eq!(gaussgeo::distance(&batch, &batch, Metric::FisherRao, &Runtime::new()).unwrap(), [0.0, 0.0]);
}

#[test]
fn calls_from_every_thread_of_the_callers_pool_finish_with_the_same_bits() {
    let batch = scattered(150, 3);
    let alone = gaussgeo::pdist(&batch, Metric::FisherRao, &Runtime::new().threads(1)).unwrap();
    let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap();
    let runtime = Runtime::new().in_current_pool();
    assert_eq!(pool.install(|| runtime.thread_count()), 3);
    let results: Vec<_> = pool
        .install(|| (0..12).into_par_iter().map(|_| gaussgeo::pdist(&batch, Metric::FisherRao, &runtime)).collect());
    assert!(results.into_iter().all(|result| result.unwrap() == alone));
}

#[test]
fn a_failing_pair_is_a_field_of_the_error() {
    let near = Gaussians::new(1, &[0.0], &[1.0]).unwrap();
    let far = Gaussians::new(1, &[1.0, 2.0, 1e200], &[1.0]).unwrap();
    let blamed = |outcome: gaussgeo::Result<Vec<f64>>| match outcome {
        Err(Error::OutOfRange { pair, .. }) => pair,
        other => panic!("{other:?}"),
    };
    assert_eq!(blamed(gaussgeo::cdist(&near, &far, Metric::Kl, &Runtime::new())), Some((0, 2)));
    assert_eq!(blamed(gaussgeo::distance(&far, &near, Metric::Kl, &Runtime::new())), Some((2, 0)));
    assert_eq!(blamed(gaussgeo::jeffreys_length(&far, &near, 1, Curve::Linear, &Runtime::new())), Some((2, 0)));
}
