//! Compares and clusters the hypotheses of a made-up tracker: `cargo run --release --example tracks`.

use gaussgeo::{Gaussians, Metric, Runtime, SimdLevel};

fn main() -> gaussgeo::Result<()> {
    // Three targets with a hundred hypotheses each, which grow less certain along the track.
    let (mut means, mut covariances) = (Vec::new(), Vec::new());
    for target in 0..3 {
        for step in 0..100 {
            let age = f64::from(step) / 100.0;
            means.extend([40.0 * f64::from(target) + 3.0 * age, age * age]);
            covariances.extend([1.0 + age, 0.5 * age, 0.5 * age, 0.5 + age]);
        }
    }
    let (hypotheses, runtime) = (Gaussians::new(2, &means, &covariances)?, Runtime::new());

    let distances = gaussgeo::pdist(&hypotheses, Metric::FisherRao, &runtime)?;
    let farthest = distances.iter().copied().fold(0.0, f64::max);
    println!("{} distances on {}; the largest is {farthest:.3}", distances.len(), SimdLevel::active()?);

    let clusters = gaussgeo::kmeans(&hypotheses, 3, Metric::FisherRao, Default::default(), &runtime)?;
    for label in 0..3 {
        let (center, size) =
            (clusters.centers.get(label)?, clusters.labels.iter().filter(|&&own| own == label).count());
        println!("{size} hypotheses around {:.2?}", center.mean_vector().as_slice());
    }
    Ok(())
}
