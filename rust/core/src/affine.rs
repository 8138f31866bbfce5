//! The images of Gaussians under affine maps. Factors are mapped as factors, and never squared.

use crate::convert::{Polar, polar};
use crate::error::require;
use crate::gaussians::Argument;
use crate::linalg::{all_finite, multiply_matrices, multiply_rows};
use crate::moments::{Moments, Scatter};
use crate::prepared::diagnose::{report, surface_defect};
use crate::prepared::{Needs, Preparer};
use crate::runtime::{for_each, ranges, task_len};
use crate::simd::Pooled;
use crate::{AffineMaps, Defect, Error, Form, Gaussians, Result, Runtime, memory};

/// x → A(x − origin) + shift, where an empty origin or shift is zero.
#[derive(Clone, Copy)]
struct Map<'a> {
    matrix: &'a [f64],
    origin: &'a [f64],
    shift: &'a [f64],
}

impl Gaussians<'_> {
    /// The Gaussians of Ax + b, with batches paired as in [`distance`](crate::distance). They may be singular.
    ///
    /// Factors and precisions give factors, and the other forms covariances. Under one A, a tied batch stays tied.
    ///
    /// ```
    /// use gaussgeo::{AffineMaps, Gaussians, Runtime};
    ///
    /// let pair = Gaussians::from_diagonal(2, &[1.0, 2.0], &[3.0, 4.0])?;
    /// let sum = pair.transformed(&AffineMaps::new((1, 2), &[1.0, 1.0], &[0.0])?, &Runtime::new())?;
    /// assert_eq!(sum.into_parts(), (vec![3.0], vec![7.0]));
    /// # Ok::<(), gaussgeo::Error>(())
    /// ```
    pub fn transformed(&self, maps: &AffineMaps, runtime: &Runtime) -> Result<Gaussians<'static>> {
        let (n, m) = (self.len(), maps.len);
        require!(maps.columns == self.dim(), "expected a matrix with {} columns, not {}", self.dim(), maps.columns);
        require!(n == m || n == 1 || m == 1, "expected one map, or one for each of the {n} Gaussians, not {m}");
        runtime.run(|| {
            let map = |position| {
                let (matrix, shift) = maps.at(position);
                Map { matrix, origin: &[], shift }
            };
            images(self.named("gaussians"), if n == 1 { m } else { n }, maps.rows, maps.share_a_matrix(), &map)
        })
    }

    /// The images under x → S⁻¹(x − μ), which takes the `reference` N(μ, S²), with S symmetric, to N(0, I). It keeps
    /// every distance but Wasserstein's. See [`transformed`](Self::transformed).
    pub fn whitened(&self, reference: &Gaussians, runtime: &Runtime) -> Result<Gaussians<'static>> {
        let len = self.pair_count(reference)?;
        runtime.run(|| {
            Preparer::new(self.dim(), Needs::Inverse)?.check(reference.named("reference"))?;
            let inverses = polar(reference.stored_matrices().named("reference"), Polar::InverseRoot)?;
            let map = |position| {
                let index = reference.paired(position);
                Map { matrix: inverses.matrix(reference.stored_at(index)), origin: reference.mean(index), shift: &[] }
            };
            images(self.named("gaussians"), len, self.dim(), inverses.len() == 1, &map)
        })
    }

    /// The Gaussians of some of the coordinates, in the order given. A diagonal or tied batch stays so.
    pub fn marginal(&self, coordinates: &[usize], runtime: &Runtime) -> Result<Gaussians<'static>> {
        let (d, k) = (self.dim(), coordinates.len());
        require!(k > 0, "expected at least one coordinate");
        runtime.run(|| {
            let mut seen = memory::filled(d, false);
            for &axis in coordinates {
                require!(axis < d, "expected coordinates below {d}, not {axis}");
                require!(
                    !std::mem::replace(&mut seen[axis], true),
                    "expected each coordinate once, but {axis} repeats"
                );
            }
            if self.form() == Form::Precision || self.form().is_factor() {
                let mut matrix = memory::zeros::<f64>(k * d);
                coordinates.iter().enumerate().for_each(|(row, axis)| matrix[row * d + axis] = 1.0);
                let map = |_| Map { matrix: &matrix, origin: &[], shift: &[] };
                return images(self.named("gaussians"), self.len(), k, true, &map);
            }
            let places = match self.form() {
                Form::Diagonal => memory::copy(coordinates),
                _ => memory::collect(coordinates.iter().flat_map(|i| coordinates.iter().map(move |j| i * d + j))),
            };
            let means = gather(self.len(), coordinates, |index| self.mean(index));
            let matrices = gather(if self.is_tied() { 1 } else { self.len() }, &places, |index| self.matrix(index));
            Ok(Gaussians::with_form(self.form(), k, means, matrices)?.with_rounding(self.rounding()))
        })
    }
}

fn gather<'a>(len: usize, places: &[usize], item: impl Fn(usize) -> &'a [f64]) -> Vec<f64> {
    let mut values = memory::zeros(len.saturating_mul(places.len()));
    for (index, values) in values.chunks_mut(places.len()).enumerate() {
        let item = item(index);
        values.iter_mut().zip(places).for_each(|(value, &place)| *value = item[place]);
    }
    values
}

/// The images of dimension `k` at each of `len` positions.
fn images<'a>(
    given: Argument,
    len: usize,
    k: usize,
    share_a_matrix: bool,
    map: &(dyn Fn(usize) -> Map<'a> + Sync),
) -> Result<Gaussians<'static>> {
    let d = given.dim();
    let tied = share_a_matrix && given.is_tied();
    let stored = if tied { given.pick(0..1) } else { given.borrowed() };
    let shapes =
        stored.converted(if given.form() == Form::Precision { Form::Cholesky } else { given.form() }, given.name)?;
    // Singular and indefinite matrices have images too, so only what shows on the surface is refused.
    let is_unreadable =
        |&index: &usize| surface_defect(&given, index).is_some_and(|defect| defect != Defect::Magnitude);
    let refusal = || {
        let overflow = Error::out_of_range("double precision cannot hold an image under the map");
        report(given, (0..given.len()).filter(is_unreadable)).err().unwrap_or(overflow)
    };

    let mut means = memory::zeros::<f64>(len.saturating_mul(k));
    let step = task_len((4 + k * d) as f64);
    for_each(ranges(len, step).zip(means.chunks_mut(step * k)), |(task, means)| {
        let mut offset = memory::zeros::<f64>(d);
        for (position, mean) in task.zip(means.chunks_mut(k)) {
            let Map { matrix, origin, shift } = map(position);
            offset.copy_from_slice(given.mean(given.paired(position)));
            offset.iter_mut().zip(origin).for_each(|(x, origin)| *x -= origin);
            multiply_rows(mean, &offset, matrix, d);
            mean.iter_mut().zip(shift).for_each(|(x, shift)| *x += shift);
        }
        if all_finite(means) { Ok(()) } else { Err(refusal()) }
    })?;

    // A wide root is cut into square pieces, whose covariances add up to its own.
    let is_factor = shapes.form().is_factor();
    let pieces = if is_factor { d.div_ceil(k) } else { 1 };
    let count = if tied { 1 } else { len };
    let mut matrices = memory::zeros::<f64>(count.saturating_mul(pieces * k * k));
    let step = task_len((20 + k * d * (k + d) / 4) as f64);
    for_each(ranges(count, step).zip(matrices.chunks_mut(step * pieces * k * k)), |(task, matrices)| {
        let [mut half, mut transposed] = [k * d; 2].map(Pooled::doubles);
        let mut readable = true;
        let first = task.start;
        for (position, image) in task.zip(matrices.chunks_mut(pieces * k * k)) {
            let index = shapes.paired(position);
            let (a, own) = (map(position).matrix, shapes.matrix(index));
            readable &= has_its_pattern(own, shapes.form(), d) || !is_unreadable(&index);
            if is_factor {
                multiply_matrices(&mut half, a, own, d);
                for (i, row) in half.chunks(d).enumerate() {
                    for (piece, part) in row.chunks(k).enumerate() {
                        image[(piece * k + i) * k..][..part.len()].copy_from_slice(part);
                    }
                }
                continue;
            }
            if shapes.form() == Form::Diagonal {
                half.iter_mut().zip(a).zip(own.iter().cycle()).for_each(|((x, a), variance)| *x = a * variance);
            } else {
                multiply_matrices(&mut half, a, own, d);
            }
            if position == first || !share_a_matrix {
                transpose(&mut transposed, a, k);
            }
            multiply_matrices(image, &half, &transposed, d);
            for i in 1..k {
                let (above, row) = image.split_at_mut(i * k);
                above.chunks_exact_mut(k).zip(row.iter()).for_each(|(other, &entry)| other[i] = entry);
            }
        }
        if readable && all_finite(matrices) { Ok(()) } else { Err(refusal()) }
    })?;
    if pieces == 1 || count == 0 {
        let images = Gaussians::with_form(if is_factor { Form::Root } else { Form::Covariance }, k, means, matrices)?;
        // What is singular but for the rounding of its entries stays so.
        return Ok(if is_factor { images } else { images.with_rounding(given.rounding()) });
    }
    let parts = Gaussians::with_form(Form::Root, k, memory::zeros::<f64>(k), matrices)?;
    let moments = Moments::new(parts.named("image"), Needs::Factor).map_err(|_| refusal())?;
    let of_image = |image: usize| (image * pieces..(image + 1) * pieces).map(|piece| (piece, 1.0));
    Gaussians::with_form(Form::Cholesky, k, means, moments.of_groups(count, of_image, Scatter::Ignored)?.into_parts().1)
}

/// Whether a matrix is exactly as symmetric or triangular as its form says.
fn has_its_pattern(matrix: &[f64], form: Form, d: usize) -> bool {
    let mut rows = matrix.chunks_exact(d).enumerate();
    match form {
        Form::Root | Form::Diagonal => true,
        Form::Cholesky => rows.all(|(i, row)| row[i + 1..].iter().all(|&entry| entry == 0.0)),
        Form::Covariance | Form::Precision => {
            rows.all(|(i, row)| row[..i].iter().zip(matrix.chunks_exact(d)).all(|(&entry, other)| entry == other[i]))
        }
    }
}

fn transpose(out: &mut [f64], matrix: &[f64], rows: usize) {
    for (j, row) in out.chunks_exact_mut(rows).enumerate() {
        row.iter_mut().zip(matrix.chunks_exact(matrix.len() / rows)).for_each(|(entry, own)| *entry = own[j]);
    }
}
