//! The reference distances of the Python suite, for targets that have no Python. `GAUSSGEO_CASES` may name other files
//! of the same format, separated as in `PATH`.

use std::collections::BTreeMap;
use std::{env, fs};

use gaussgeo::{Gaussians, Metric, Result, Runtime};
use serde_json::Value;

const OWN_CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/distances.json");

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        _ => vec![value.as_f64().expect("a number")],
    }
}

fn side(cases: &[&Value], dim: usize, which: usize) -> Result<Gaussians<'static>> {
    let joined = |key: String| cases.iter().flat_map(|case| numbers(&case[&key])).collect::<Vec<_>>();
    Gaussians::new(dim, joined(format!("mean{which}")), joined(format!("cov{which}")))
}

/// The distance of each pair, by each driver.
fn by_driver(a: &Gaussians, b: &Gaussians, metric: Metric) -> Result<Vec<(&'static str, Vec<f64>)>> {
    let runtime = Runtime::new();
    let each = |measure: &dyn Fn(&Gaussians, &Gaussians) -> Result<Vec<f64>>| {
        (0..a.len()).map(|k| Ok(measure(&a.select(&[k])?, &b.select(&[k])?)?[0])).collect::<Result<Vec<_>>>()
    };
    let mut results = vec![
        ("one pair", each(&|p, q| gaussgeo::distance(p, q, metric, &runtime))?),
        ("distance", gaussgeo::distance(a, b, metric, &runtime)?),
        ("cdist", each(&|p, q| gaussgeo::cdist(p, q, metric, &runtime))?),
    ];
    if metric.is_symmetric() {
        results.push(("reversed", gaussgeo::distance(b, a, metric, &runtime)?));
        let of_both = each(&|p, q| gaussgeo::pdist(&Gaussians::concatenate(&[p, q], &runtime)?, metric, &runtime))?;
        results.push(("pdist", of_both));
    }
    Ok(results)
}

fn misses(cases: &[&Value], dim: usize, metric: Metric) -> Result<Vec<String>> {
    let mut misses = Vec::new();
    for (driver, values) in by_driver(&side(cases, dim, 0)?, &side(cases, dim, 1)?, metric)? {
        for (case, value) in cases.iter().zip(values) {
            let [expected, rtol] = ["expected", "rtol"].map(|key| case[key][metric.name()].as_f64().expect("a number"));
            let close = (value - expected).abs() <= rtol * expected;
            if !close {
                misses.push(format!("{metric} by {driver}, {} at d = {dim}: {value} for {expected}", case["family"]));
            }
        }
    }
    Ok(misses)
}

#[test]
fn every_driver_meets_every_tolerance() -> Result<()> {
    for path in env::split_paths(&env::var_os("GAUSSGEO_CASES").unwrap_or(OWN_CASES.into())) {
        let text = fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let cases: Vec<Value> = serde_json::from_str(&text).expect("a list of cases");
        assert!(!cases.is_empty());
        let mut by_dim = BTreeMap::<usize, Vec<&Value>>::new();
        for case in &cases {
            by_dim.entry(numbers(&case["mean0"]).len()).or_default().push(case);
        }
        let mut missed = Vec::new();
        for (&dim, group) in &by_dim {
            for &metric in Metric::ALL {
                missed.extend(misses(group, dim, metric)?);
            }
        }
        assert!(missed.is_empty(), "{}:\n{}", path.display(), missed.join("\n"));
        println!("{}: {} values are within their tolerances", path.display(), cases.len() * Metric::ALL.len());
    }
    Ok(())
}
