//! Prints the seconds that a job takes from Rust, for `operations.py` to set beside Python's.
//! The arguments are a file of means and then matrices, as raw doubles, their form and dimension, a metric and the job.

use std::time::Instant;

use gaussgeo::{Form, Gaussians, GradientOptions, Runtime, cdist, cdist_gradient};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [file, form, dim, metric, job] = arguments.as_slice() else { return Err("expected five arguments".into()) };
    let (bytes, form, dim, metric) =
        (std::fs::read(file)?, form.parse::<Form>()?, dim.parse::<usize>()?, metric.parse()?);
    let values: Vec<f64> = bytes.as_chunks().0.iter().copied().map(f64::from_ne_bytes).collect();
    let len = values.len() / (dim + dim.pow(form.matrix_axes().try_into()?));
    let (means, matrices) = values.split_at(len * dim);
    let (g, runtime) = (Gaussians::with_form(form, dim, means, matrices)?, Runtime::new().threads(1));
    let weights = vec![1.0; len * len];
    let (begun, mut best) = (Instant::now(), f64::INFINITY);
    while begun.elapsed().as_secs_f64() < 0.5 {
        let start = Instant::now();
        if job == "cdist_gradient" {
            cdist_gradient(&g, &g, &weights, metric, GradientOptions::default(), &runtime)?;
        } else {
            cdist(&g, &g, metric, &runtime)?;
        }
        best = best.min(start.elapsed().as_secs_f64());
    }
    println!("{best}");
    Ok(())
}
