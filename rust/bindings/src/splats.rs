//! Levels of detail for splat scenes.

use gaussgeo::Splats;
use pyo3::prelude::*;

use crate::arrays::{Array, Doubles, array, indices};
use crate::call::Run;

/// The weights, and for each level its labels, means, scales, quaternions and opacities.
#[pyfunction]
pub fn splat_levels<'py>(
    py: Python<'py>,
    scene: [Doubles; 5],
    counts: Vec<usize>,
    run: Run,
) -> PyResult<(Array<'py>, Vec<[Array<'py>; 5]>)> {
    let [means, scales, quaternions, opacities, colors] = scene.each_ref().map(Doubles::values);
    let splats = Splats { means, scales, quaternions, opacities, colors };
    let levels = run.call(py, |runtime| splats.levels(&counts, runtime))?;
    let weights = numpy::PyArray1::from_slice(py, levels.first().map_or(&[], |level| level.weights())).into_any();
    let levels = levels.into_iter().map(|level| {
        let k = level.opacities.len();
        Ok([
            indices(py, level.labels, &[opacities.len()])?,
            array(py, level.means, &[&[k, 3]])?,
            array(py, level.scales, &[&[k, 3]])?,
            array(py, level.quaternions, &[&[k, 4]])?,
            array(py, level.opacities, &[&[k]])?,
        ])
    });
    Ok((weights, levels.collect::<PyResult<_>>()?))
}
