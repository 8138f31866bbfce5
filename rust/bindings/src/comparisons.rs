//! Distances and curves between mixtures.

use gaussgeo::{Comparison, Mixture};
use pyo3::prelude::*;

use crate::arrays::{Array, Doubles, array};
use crate::call::{Run, parse, raise};
use crate::mixtures::{Parts, Weighted, parts};

fn views<'a>(mixtures: &'a [Weighted]) -> PyResult<Vec<Mixture<'a>>> {
    mixtures.iter().map(Weighted::view).collect()
}

#[pyfunction]
pub fn mixture_cdist<'py>(
    py: Python<'py>,
    a: Vec<Weighted>,
    b: Vec<Weighted>,
    kind: &str,
    metric: &str,
    run: Run,
) -> PyResult<Array<'py>> {
    let (a, b) = (views(&a)?, views(&b)?);
    let comparison = Comparison::parse(kind, parse(metric)?).map_err(raise)?;
    array(py, run.call(py, |runtime| gaussgeo::mixture_cdist(&a, &b, comparison, runtime))?, &[&[a.len(), b.len()]])
}

/// The weights and the components at each time.
#[pyfunction]
pub fn mixture_geodesic<'py>(
    py: Python<'py>,
    p: Weighted,
    q: Weighted,
    t: Doubles,
    curve: &str,
    run: Run,
) -> PyResult<Vec<Parts<'py>>> {
    let (p, q) = (p.view()?, q.view()?);
    let times = t.values();
    let curve = parse(curve)?;
    let mixtures = run.call(py, |runtime| gaussgeo::mixture_geodesic(&p, &q, times, curve, runtime))?;
    mixtures.into_iter().map(|mixture| parts(py, mixture)).collect()
}
