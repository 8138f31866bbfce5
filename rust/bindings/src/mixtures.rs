//! Mixtures.

use gaussgeo::{KlOptions, MergeOptions, MergeSearch, MergeTree, Method, Mixture, Simplified, SimplifyOptions};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::arrays::{Array, Batch, Doubles, Packed, array, array_or_float, indices, packed};
use crate::call::{Run, parse, raise};

/// The weights and the components of a `gaussgeo.Mixture`.
#[derive(FromPyObject)]
pub struct Weighted<'py>(Doubles<'py>, Batch<'py>);

impl Weighted<'_> {
    pub fn view(&self) -> PyResult<Mixture<'_>> {
        Mixture::new(self.0.values(), self.1.view()?).map_err(raise)
    }
}

/// The weights and the components of a result.
pub type Parts<'py> = (Array<'py>, Packed<'py>);

pub fn parts<'py>(py: Python<'py>, mixture: Mixture) -> PyResult<Parts<'py>> {
    let (weights, components) = mixture.into_parts();
    let k = [weights.len()];
    Ok((array(py, weights, &[&k])?, packed(py, components, &k)?))
}

/// Weights, components, labels, and whether a refinement moved them.
pub type Reduced<'py> = (Array<'py>, Packed<'py>, Array<'py>, bool);

pub fn reduced(py: Python, simplified: Simplified) -> PyResult<Reduced> {
    let (weights, components) = parts(py, simplified.mixture)?;
    let n = simplified.labels.len();
    Ok((weights, components, indices(py, simplified.labels, &[n])?, simplified.refined))
}

/// The method, its metric, and whether to refine.
type How = (String, Option<String>, Option<bool>);

fn method((name, metric, refine): How) -> PyResult<Method> {
    Method::parse(&name, metric.as_deref(), refine).map_err(raise)
}

#[pyfunction]
pub fn mixture_check(mixture: Weighted) -> PyResult<()> {
    mixture.view().map(drop)
}

#[pyfunction]
pub fn mixture_logpdf<'py>(py: Python<'py>, mixture: Weighted, x: Doubles, run: Run) -> PyResult<Array<'py>> {
    let (mixture, points) = (mixture.view()?, x.values());
    array_or_float(py, run.call(py, |runtime| mixture.logpdf(points, runtime))?, x.batch_shape(1))
}

#[pyfunction]
pub fn mixture_sample<'py>(py: Python<'py>, mixture: Weighted, n: usize, seed: u64, run: Run) -> PyResult<Array<'py>> {
    let mixture = mixture.view()?;
    array(py, run.call(py, |runtime| mixture.sample(n, seed, runtime))?, &[&[n, mixture.dim()]])
}

/// Whether it converged, and the result.
#[pyfunction]
pub fn simplify<'py>(
    py: Python<'py>,
    mixture: Weighted,
    k: usize,
    how: How,
    limits: (Option<usize>, Option<f64>),
    seed: u64,
    run: Run,
) -> PyResult<(bool, Reduced<'py>)> {
    let (mixture, method) = (mixture.view()?, method(how)?);
    let options = SimplifyOptions::default().seed(seed).max_iter(limits.0).tol(limits.1);
    let simplified = run.call(py, |runtime| mixture.simplify(k, method, options, runtime))?;
    Ok((simplified.converged, reduced(py, simplified)?))
}

#[pyfunction]
pub fn average_by_label<'py>(
    py: Python<'py>,
    attributes: Doubles,
    labels: PyReadonlyArray1<usize>,
    weights: Doubles,
) -> PyResult<Array<'py>> {
    let (attributes, labels, weights) = (attributes.values(), labels.as_slice()?, weights.values());
    let means = Run::default().call(py, |_| gaussgeo::average_by_label(attributes, labels, weights))?;
    let len = means.len();
    array(py, means, &[&[len]])
}

/// The children and the costs.
#[pyfunction]
pub fn merge_tree<'py>(
    py: Python<'py>,
    mixture: Weighted,
    cost: &str,
    exact: Option<bool>,
    seen: (Option<Doubles>, Option<Doubles>, f64),
    run: Run,
) -> PyResult<(Array<'py>, Array<'py>)> {
    let (mixture, cost) = (mixture.view()?, parse(cost)?);
    let search = exact.map_or(MergeSearch::Auto, |exact| if exact { MergeSearch::Exact } else { MergeSearch::Local });
    let (features, importance, blur) = &seen;
    let options = MergeOptions::default().cost(cost).search(search).blur(*blur);
    let options =
        options.features(features.as_ref().map(Doubles::values)).importance(importance.as_ref().map(Doubles::values));
    let tree = run.call(py, |runtime| mixture.merge_tree_with(options, runtime))?;
    let len = tree.costs().len();
    let (children, costs) = tree.into_parts();
    Ok((indices(py, children.into_flattened(), &[len, 2])?, array(py, costs, &[&[len]])?))
}

/// With a `max_cost`, `k` is ignored.
#[pyfunction]
pub fn cut<'py>(
    py: Python<'py>,
    mixture: Weighted,
    children: PyReadonlyArray1<usize>,
    costs: Doubles,
    k: usize,
    max_cost: Option<f64>,
    run: Run,
) -> PyResult<Reduced<'py>> {
    let (mixture, children, costs) = (mixture.view()?, children.as_slice()?.as_chunks().0, costs.values());
    let level = run.call(py, |runtime| {
        let tree = MergeTree::from_parts(mixture, children, costs)?;
        max_cost.map_or_else(|| tree.cut(k, runtime), |max_cost| tree.cut_at_cost(max_cost, runtime))
    })?;
    reduced(py, level)
}

/// The codebook, the weights, the labels, the radius, and whether it converged.
#[pyfunction]
pub fn quantize<'py>(
    py: Python<'py>,
    mixtures: Vec<Weighted>,
    k: usize,
    how: How,
    seed: u64,
    run: Run,
) -> PyResult<(Packed<'py>, Array<'py>, Array<'py>, Option<f64>, bool)> {
    let (mixtures, method) = (mixtures.iter().map(Weighted::view).collect::<PyResult<Vec<_>>>()?, method(how)?);
    let result = run
        .call(py, |runtime| gaussgeo::quantize(&mixtures, k, method, SimplifyOptions::default().seed(seed), runtime))?;
    let (k, n) = (result.codebook.len(), result.labels.len());
    let weights = array(py, result.weights, &[&[mixtures.len(), k]])?;
    Ok((
        packed(py, result.codebook, &[k])?,
        weights,
        indices(py, result.labels, &[n])?,
        result.radius,
        result.converged,
    ))
}

#[pyfunction]
pub fn mixture_kl(py: Python, p: Weighted, q: Weighted, samples: usize, seed: u64, run: Run) -> PyResult<(f64, f64)> {
    let (p, q) = (p.view()?, q.view()?);
    let options = KlOptions::default().samples(samples).seed(seed);
    let estimate = run.call(py, |runtime| gaussgeo::mixture_kl(&p, &q, options, runtime))?;
    Ok((estimate.value, estimate.standard_error))
}

#[pyfunction]
pub fn mixture_ise(py: Python, p: Weighted, q: Weighted, run: Run) -> PyResult<f64> {
    let (p, q) = (p.view()?, q.view()?);
    run.call(py, |runtime| gaussgeo::mixture_ise(&p, &q, runtime))
}
