//! Fitting mixtures to points.

use gaussgeo::{Em, FitOptions, Fitted, Points, Summary};
use pyo3::prelude::*;

use crate::arrays::{Array, Doubles, array};
use crate::call::{Run, parse, raise};
use crate::mixtures::{Parts, Weighted, parts};

/// Points, their weights, and the row of the first in the whole set.
#[derive(FromPyObject)]
pub struct Part<'py>(Doubles<'py>, Option<Doubles<'py>>, usize);

impl Part<'_> {
    fn view(&self) -> PyResult<Points<'_>> {
        let points = Points::new(self.0.dim(), self.0.values(), self.1.as_ref().map(Doubles::values));
        Ok(points.map_err(raise)?.from_row(self.2))
    }
}

#[derive(FromPyObject)]
pub struct Settings {
    covariance: String,
    n_init: usize,
    max_iter: usize,
    tol: f64,
    ridge: f64,
    absolute_ridge: f64,
    seed: u64,
}

impl Settings {
    fn options(&self) -> PyResult<FitOptions> {
        let limited = FitOptions::default().n_init(self.n_init).max_iter(self.max_iter).tol(self.tol).seed(self.seed);
        Ok(limited.covariance(parse(&self.covariance)?).ridge(self.ridge).absolute_ridge(self.absolute_ridge))
    }

    fn em(&self, summaries: Vec<SummaryFields>) -> PyResult<Em> {
        let summary = |(total, [mean, variances, widths, reaches]): SummaryFields| Summary {
            total,
            mean,
            variances,
            widths,
            reaches,
        };
        Em::new(&summaries.into_iter().map(summary).collect::<Vec<_>>(), self.options()?).map_err(raise)
    }
}

type SummaryFields = (f64, [Vec<f64>; 4]);
/// For each set the mixture, its log-likelihood, the iterations, and whether they converged. An error in a `lone` set
/// does not number it.
#[pyfunction]
pub fn fit_mixtures<'py>(
    py: Python<'py>,
    sets: Vec<Part>,
    lone: bool,
    k: usize,
    init: Option<Weighted>,
    settings: Settings,
    run: Run,
) -> PyResult<Vec<(Parts<'py>, f64, usize, bool)>> {
    let sets = sets.iter().map(Part::view).collect::<PyResult<Vec<_>>>()?;
    let (init, options) = (init.as_ref().map(Weighted::view).transpose()?, settings.options()?);
    let all = run.call(py, |runtime| match sets[..] {
        [points] if lone => Ok(vec![gaussgeo::fit_mixture(points, k, init.as_ref(), options, runtime)?]),
        _ => gaussgeo::fit_mixtures(&sets, k, init.as_ref(), options, runtime),
    })?;
    let fields = |Fitted { mixture, log_likelihood, iterations, converged, .. }| {
        Ok((parts(py, mixture)?, log_likelihood, iterations, converged))
    };
    all.into_iter().map(fields).collect()
}

#[pyfunction]
pub fn responsibilities<'py>(py: Python<'py>, mixture: Weighted, x: Doubles, run: Run) -> PyResult<Array<'py>> {
    let (mixture, points) = (mixture.view()?, x.values());
    let shares = run.call(py, |runtime| mixture.responsibilities(points, runtime))?;
    array(py, shares, &[x.batch_shape(1), &[mixture.weights().len()]])
}

#[pyfunction]
pub fn em_summary(py: Python, part: Part) -> PyResult<Option<SummaryFields>> {
    let points = part.view()?;
    let summary = Run::default().call(py, |runtime| points.summary(runtime))?;
    Ok(summary.map(|Summary { total, mean, variances, widths, reaches }| (total, [mean, variances, widths, reaches])))
}

#[pyfunction]
pub fn em_start<'py>(
    py: Python<'py>,
    summaries: Vec<SummaryFields>,
    settings: Settings,
    init: Weighted,
) -> PyResult<Parts<'py>> {
    let (em, init) = (settings.em(summaries)?, init.view()?);
    parts(py, Run::default().call(py, |runtime| em.start(&init, runtime))?)
}

#[pyfunction]
pub fn em_sums<'py>(
    py: Python<'py>,
    summaries: Vec<SummaryFields>,
    settings: Settings,
    mixture: Weighted,
    part: Part,
    run: Run,
) -> PyResult<Array<'py>> {
    let (em, mixture, points) = (settings.em(summaries)?, mixture.view()?, part.view()?);
    let sums = run.call(py, |runtime| em.sums(&mixture, points, runtime))?;
    let len = sums.len();
    array(py, sums, &[&[len]])
}

#[pyfunction]
pub fn em_maximize<'py>(
    py: Python<'py>,
    summaries: Vec<SummaryFields>,
    settings: Settings,
    mixture: Weighted,
    sums: Doubles,
) -> PyResult<Parts<'py>> {
    let (em, mixture, sums) = (settings.em(summaries)?, mixture.view()?, sums.values().to_vec());
    parts(py, Run::default().call(py, |runtime| em.maximize(&mixture, sums, runtime))?)
}
