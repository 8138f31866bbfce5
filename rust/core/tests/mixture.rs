//! Mixtures through the public API, against one-dimensional formulas.

use std::f64::consts::TAU;
use std::ops::ControlFlow;

use gaussgeo::{
    Em, Error, Form, Gaussians, KlOptions, MergeCost, MergeSearch, MergeTree, Method, Metric, Mixture, Points, Result,
    Runtime, mixture_ise, mixture_kl, quantize,
};

/// Weight, mean and variance.
type Part = [f64; 3];

fn scattered(n: usize) -> Vec<Part> {
    (1..=n).map(|i| i as f64).map(|i| [1.1 + i.sin(), 20.0 * (i * i).sin(), 1.2 + (3.0 * i).cos()]).collect()
}

fn mixture(parts: &[Part]) -> Result<Mixture<'static>> {
    let [weights, means, variances] = [0, 1, 2].map(|k| parts.iter().map(|part| part[k]).collect::<Vec<_>>());
    Mixture::new(weights, Gaussians::new(1, means, variances)?)
}

fn parts(mixture: &Mixture) -> Result<Vec<Part>> {
    let g = mixture.components().to_form(Form::Covariance, &Runtime::new())?;
    Ok(mixture.weights().iter().enumerate().map(|(i, &weight)| [weight, g.mean(i)[0], g.matrix(i)[0]]).collect())
}

fn merged(parts: &[Part]) -> Part {
    let weight: f64 = parts.iter().map(|[w, ..]| w).sum();
    let mean = parts.iter().map(|[w, m, _]| w * m).sum::<f64>() / weight;
    [weight, mean, parts.iter().map(|[w, m, v]| w * (v + (m - mean).powi(2))).sum::<f64>() / weight]
}

fn density(parts: &[Part], x: f64) -> f64 {
    let term = |[w, m, v]: &Part| w * (-0.5 * (x - m).powi(2) / v).exp() / (TAU * v).sqrt();
    parts.iter().map(term).sum::<f64>() / merged(parts)[0]
}

fn assert_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    let close = found.iter().zip(expected).all(|(x, y)| (x - y).abs() <= 1e-11 * y.abs());
    assert!(close, "{found:?} for {expected:?}");
}

#[test]
fn densities_and_divergences_agree_with_quadrature() -> Result<()> {
    let (a, b, runtime) = (scattered(40), [[1.0, -9.0, 30.0], [2.0, 8.0, 50.0]], Runtime::new());
    let (p, q) = (mixture(&a)?, mixture(&b)?);
    assert_close(&p.logpdf(&[-3.0, 25.0], &runtime)?, &[-3.0, 25.0].map(|x| density(&a, x).ln()));
    let integral = |f: fn(f64, f64) -> f64| {
        (-1200..1200).map(|i| f64::from(i) / 20.0).map(|x| f(density(&a, x), density(&b, x)) / 20.0).sum::<f64>()
    };
    assert_close(&[mixture_ise(&p, &q, &runtime)?], &[integral(|p, q| (p - q).powi(2))]);
    let kl = mixture_kl(&p, &q, KlOptions::default().samples(20_000), &runtime)?;
    assert!((kl.value - integral(|p, q| if p > 0.0 { p * (p / q).ln() } else { 0.0 })).abs() < 4.0 * kl.standard_error);
    Ok(())
}

#[test]
fn every_cut_equals_plain_runnalls() -> Result<()> {
    let (mut left, runtime) = (scattered(45), Runtime::new());
    let original = mixture(&left)?;
    let tree = original.merge_tree(MergeCost::Kl, MergeSearch::Exact, &runtime)?;
    let entropy = |[w, _, v]: Part| w * v.ln();
    while left.len() > 1 {
        let cost =
            |&(i, j): &(usize, usize)| entropy(merged(&[left[i], left[j]])) - entropy(left[i]) - entropy(left[j]);
        let pairs = (0..left.len()).flat_map(|j| (0..j).map(move |i| (i, j)));
        let (i, j) = pairs.min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap();
        left[i] = merged(&[left[i], left.remove(j)]);
        assert_close(parts(&tree.cut(left.len(), &runtime)?.mixture)?.as_flattened(), left.as_flattened());
    }
    Ok(())
}

#[test]
fn every_method_keeps_the_moments() -> Result<()> {
    let (given, runtime) = (scattered(100), Runtime::new());
    let original = mixture(&given)?;
    let l2 = Method::Merge { cost: MergeCost::L2, refine: false };
    let clusterings =
        [Method::KMeans(Metric::Kl), Method::KMedoids(Metric::Hilbert), Method::KCenter(Metric::FisherRao)];
    for method in [Method::default(), l2].into_iter().chain(clusterings) {
        let simplified = original.simplify(4, method, Default::default(), &runtime)?;
        assert_close(&merged(&parts(&simplified.mixture)?), &merged(&given));
        assert_close(&simplified.average(&[7.0; 200])?, &[7.0; 8]);
        let quantized = quantize(&[original.clone(), original.clone()], 4, method, Default::default(), &runtime)?;
        assert_close(&[quantized.weights[4..].iter().sum()], &[original.total_weight()]);
    }
    Ok(())
}

#[test]
fn bad_arguments_are_errors() -> Result<()> {
    let (three, runtime) = (mixture(&scattered(3))?, Runtime::new());
    assert!(mixture(&[[-1.0, 0.0, 1.0]]).is_err());
    assert!(mixture(&[])?.sample(1, 0, &runtime).is_err());
    assert!(three.simplify(0, Method::default(), Default::default(), &runtime).is_err());
    assert!(MergeTree::from_parts(three.clone(), &[[0, 1], [2, 3]], &[0.0; 2]).is_ok());
    assert!(MergeTree::from_parts(three, &[[0, 1], [1, 3]], &[0.0; 2]).is_err());
    assert!(matches!(mixture(&[[1.0, 0.0, -1.0]])?.sample(1, 0, &runtime), Err(Error::InvalidGaussian { .. })));
    Ok(())
}

#[test]
fn a_long_merge_can_be_stopped() -> Result<()> {
    let (large, runtime) = (mixture(&scattered(100_000))?, Runtime::new().observe(|_| ControlFlow::Break(())));
    assert_eq!(large.merge_tree(MergeCost::L2, MergeSearch::Exact, &runtime).err(), Some(Error::Interrupted));
    Ok(())
}

#[test]
fn refinement_follows_only_the_kl_cost() -> Result<()> {
    let (original, runtime) = (mixture(&scattered(60))?, Runtime::new());
    let refined = |cost| original.simplify(4, Method::Merge { cost, refine: true }, Default::default(), &runtime);
    assert!(refined(MergeCost::Kl)?.refined);
    assert!(matches!(refined(MergeCost::L2), Err(Error::InvalidArgument(_))));
    Ok(())
}

#[test]
fn the_steps_of_em_refuse_what_does_not_fit() -> Result<()> {
    let (points, runtime) = (Points::new(1, &[0.0, 1.0, 5.0], None)?, Runtime::new());
    let mut summary = points.summary(&runtime)?.unwrap();
    let em = Em::new(std::slice::from_ref(&summary), Default::default())?;
    let start = em.start(&mixture(&scattered(2))?, &runtime)?;
    let mut sums = em.sums(&start, points, &runtime)?;
    assert_close(&[merged(&parts(&em.maximize(&start, sums.clone(), &runtime)?)?)[1]], &[2.0]);
    sums[2] = f64::NAN;
    assert!(em.maximize(&start, sums, &runtime).is_err());
    assert!(em.sums(&mixture(&[])?, points, &runtime).is_err());
    assert!(em.maximize(&mixture(&[])?, vec![0.0], &runtime).is_err());
    summary.variances[0] = -1.0;
    assert!(Em::new(&[summary], Default::default()).is_err());
    Ok(())
}
