//! Prints the seconds that `cdist` takes from Rust, for `operations.py` to set beside Python's.
//! The arguments are a file of three-dimensional means and then covariances, as raw doubles, and a metric.

use std::time::Instant;

use gaussgeo::{Gaussians, Runtime, cdist};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().collect();
    let (bytes, metric) = (std::fs::read(&arguments[1])?, arguments[2].parse()?);
    let values: Vec<f64> = bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
    let (means, covariances) = values.split_at(values.len() / 4);
    let (gaussians, runtime) = (Gaussians::new(3, means, covariances)?, Runtime::new().threads(1));
    let (begun, mut best) = (Instant::now(), f64::INFINITY);
    while begun.elapsed().as_secs_f64() < 1.5 {
        let start = Instant::now();
        cdist(&gaussians, &gaussians, metric, &runtime)?;
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{best}");
    Ok(())
}
