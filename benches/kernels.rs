//! The kernels on one thread, through the Rust API: `cargo bench --package gaussgeo-benches`.

use criterion::{BenchmarkId, Criterion, Throughput};
use gaussgeo::{Curve, Gaussians, KMeansOptions, Metric, Runtime, SampleOptions, Shrinkage};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Fitted to a few samples each, around random centres.
fn normals(len: usize, dim: usize, seed: u64) -> Gaussians<'static> {
    let (mut rng, count) = (Xoshiro256PlusPlus::seed_from_u64(seed), 2 * dim + 2);
    let mut group = || {
        let centre: Vec<f64> = (0..dim).map(|_| rng.random_range(-1.7..1.7)).collect();
        (0..count * dim).map(|k| centre[k % dim] + rng.random_range(-1.7..1.7)).collect::<Vec<f64>>()
    };
    let groups: Vec<_> = (0..len).map(|_| group()).collect();
    let groups: Vec<&[f64]> = groups.iter().map(Vec::as_slice).collect();
    Gaussians::from_samples(dim, &groups, SampleOptions::default().shrinkage(Shrinkage::Fixed(0.1)), &Runtime::new())
        .unwrap()
}

fn distances(criterion: &mut Criterion, runtime: &Runtime) {
    for &metric in Metric::ALL {
        let mut group = criterion.benchmark_group(metric.name());
        for (dim, len) in [(1, 512), (3, 256), (8, 128), (16, 32), (64, 8)] {
            let (a, b, mut out) = (normals(len, dim, 1), normals(len, dim, 2), vec![0.0; len * len]);
            group.throughput(Throughput::Elements(out.len() as u64));
            group.bench_function(BenchmarkId::new("cdist", dim), |bencher| {
                bencher.iter(|| gaussgeo::cdist_into(&a, &b, metric, &mut out, runtime).unwrap());
            });
        }
    }
}

fn operations(criterion: &mut Criterion, runtime: &Runtime) {
    let (a, b) = (normals(1024, 3, 1), normals(1024, 3, 2));
    let v = gaussgeo::log(&a, &b, runtime).unwrap();
    let mut group = criterion.benchmark_group("1024 at d = 3");
    let mut time = |name: &str, call: &dyn Fn() -> gaussgeo::Result<()>| {
        group.bench_function(name, |bencher| bencher.iter(|| call().unwrap()));
    };
    time("validate", &|| a.validate(runtime));
    time("log", &|| gaussgeo::log(&a, &b, runtime).map(drop));
    time("exp", &|| gaussgeo::exp(&a, &v, &[1.0], runtime).map(drop));
    for &curve in Curve::ALL {
        time(&format!("geodesic {curve}"), &|| gaussgeo::geodesic(&a, &b, &[0.5], curve, runtime).map(drop));
    }
    time("jeffreys_length", &|| gaussgeo::jeffreys_length(&a, &b, 100, Curve::FisherRao, runtime).map(drop));
    time("nearest", &|| gaussgeo::nearest(&a, &b, 8, Metric::Hilbert, runtime).map(drop));
    time("kmeans", &|| {
        gaussgeo::kmeans(&a, 32, Metric::CalvoOller, KMeansOptions::default().max_iter(10), runtime).map(drop)
    });
}

fn main() {
    let (mut criterion, runtime) =
        (Criterion::default().sample_size(20).configure_from_args(), Runtime::new().threads(1));
    distances(&mut criterion, &runtime);
    operations(&mut criterion, &runtime);
    criterion.final_summary();
}
