//! Prints the seconds that the calls of `survey_calls.py` take from Rust, for `survey.py` to set beside Python's.
//!
//! The arguments are a file of raw doubles, and then d, n, side and k as `Inputs` has them. The file holds the means and
//! the covariances of both batches, and then the cloud of points.

use std::time::Instant;

use gaussgeo::{
    AffineMaps, Curve, FitOptions, Gaussians, KMeansOptions, MergeCost, MergeSearch, Method, Metric, Mixture, Points,
    Runtime, spd,
};

fn time<T>(name: &str, call: impl Fn() -> gaussgeo::Result<T>) -> gaussgeo::Result<()> {
    let (begun, mut best) = (Instant::now(), f64::INFINITY);
    while begun.elapsed().as_secs_f64() < 0.1 {
        let start = Instant::now();
        call()?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{name}\t{best}");
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let sizes = arguments.iter().skip(1).map(|size| size.parse()).collect::<Result<Vec<usize>, _>>()?;
    let [d, n, side, k] = sizes[..] else { return Err("expected a file and four sizes".into()) };
    let bytes = std::fs::read(&arguments[0])?;
    let values: Vec<f64> = bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
    let mut cloud = &values[..];
    let [a_means, p, b_means, q] = [d, d * d, d, d * d].map(|size| cloud.split_off(..n * size).unwrap_or_default());

    let (a, b) = (Gaussians::new(d, a_means, p)?, Gaussians::new(d, b_means, q)?);
    let first: Vec<usize> = (0..side).collect();
    let (few, others) = (a.select(&first)?, b.select(&first)?);
    let (plain, other_plain) = (spd::Matrices::new(d, p)?, spd::Matrices::new(d, q)?);
    let maps = AffineMaps::new((d, d), &q[..d * d], &b_means[..d])?;
    let mixture = Mixture::new(vec![1.0 / side as f64; side], few.clone())?;
    let other_mixture = Mixture::new(mixture.weights(), others.clone())?;
    let (weights, rt) = (vec![1.0; side * side], &Runtime::new().threads(1));
    let (velocity, points) = (gaussgeo::log(&a, &b, rt)?, mixture.sample(n, 0, rt)?);
    let (cone, riemann) = (Metric::CalvoOller, spd::Metric::Riemann);

    time("is_valid", || a.is_valid(rt))?;
    time("transformed", || a.transformed(&maps, rt))?;
    time("distance", || gaussgeo::distance(&a, &b, Metric::FisherRao, rt))?;
    time("cdist", || gaussgeo::cdist(&few, &others, Metric::Hilbert, rt))?;
    time("cdist_gradient", || gaussgeo::cdist_gradient(&few, &others, &weights, cone, Default::default(), rt))?;
    time("geodesic", || gaussgeo::geodesic(&a, &b, &[0.5], Curve::FisherRao, rt))?;
    time("exp", || gaussgeo::exp(&a, &velocity, &[0.2], rt))?;
    time("nearest", || gaussgeo::nearest(&few, &others, k, Metric::Hilbert, rt))?;
    time("centroid, calvo_oller", || gaussgeo::centroid(&a, cone, Default::default(), rt))?;
    time("median", || gaussgeo::median(&Gaussians::new(d, vec![0.0; d], p)?, cone, Default::default(), rt))?;
    time("kmeans", || gaussgeo::kmeans(&few, k, cone, KMeansOptions::default().max_iter(3), rt))?;
    time("spd.geodesic", || spd::geodesic(&plain, &other_plain, &[0.3], riemann, rt))?;
    time("spd.logm", || spd::logm(&plain, rt))?;
    time("TangentSpace", || {
        let mean = spd::mean(&plain, riemann, Default::default(), rt)?;
        spd::tangent_features(&spd::Matrices::new(d, &mean)?, &plain, riemann, rt)
    })?;
    time("logpdf", || mixture.logpdf(&points, rt))?;
    let passes = FitOptions::default().max_iter(5).tol(0.0);
    time("fit_mixture", || gaussgeo::fit_mixture(Points::new(d, cloud, None)?, k, None, passes, rt))?;
    time("merge_tree", || mixture.merge_tree(MergeCost::Kl, MergeSearch::Auto, rt)?.cut(k, rt))?;
    time("simplify", || mixture.simplify(k, Method::default(), Default::default(), rt))?;
    time("mixture_ise", || gaussgeo::mixture_ise(&mixture, &other_mixture, rt))?;
    Ok(())
}
