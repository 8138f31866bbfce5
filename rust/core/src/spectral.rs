//! Functions of symmetric matrices, which act on the eigenvalues.

use crate::gaussians::Argument;
use crate::linalg::{Matrix, Svd, Vector, gram, product, symmetric_eigen, weighted_outer_products};
use crate::prepared::{Needs, Normal, Point, Preparer, as_points};
use crate::simd::{Backend, Dim, Elementary, Mask, Real, simd};
use crate::stage::{Blocks, Driver, In, Layout, Nothing, Out, Routine, Source, Stage, record};
use crate::{Error, Gaussians, Result, memory};

/// Up to this λmax/λmin, the eigenvalues of the matrix itself give each log λ to eleven places.
const SQUARED_UP_TO: f64 = 1e5;
/// Decomposing a matrix takes about this many times as long as factorising it.
const EFFORT: f64 = 6.0;
/// It stands for the logarithm of zero, and its product with any exponent of use gives zero again.
const LOG_OF_ZERO: f64 = -1e300;

record! {
    /// An SPD matrix, by the logarithms of its eigenvalues and by its eigenvectors, as rows.
    struct Spectrum {
        logs: Row,
        vectors: Square,
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Function {
    Log,
    Power(f64),
}

/// The function of the covariances `index(0..len)`. Under a positive power they may be singular.
pub(crate) fn of_covariances<'a>(
    backend: Backend,
    given: Argument<'a>,
    (len, index): (usize, impl Fn(usize) -> usize + Sync + 'a),
    function: Function,
) -> Driver<'a, Point> {
    let takes_singular = matches!(function, Function::Power(exponent) if exponent > 0.0);
    let preparer = Preparer::on(backend, if takes_singular { Needs::Factor } else { Needs::Inverse });
    let (decompose, compose) = (Routine::new::<OfFactor>(backend), Routine::new::<Compose>(backend));
    Driver::new(preparer.layout, len, EFFORT * preparer.nanoseconds(), move |items, out| {
        let normals = preparer.some(given, items.len(), |lane| index(items.start + lane))?;
        let mut spectra = Blocks::unset(items.len(), preparer.layout);
        decompose.once(normals.first_block(), Source::NONE, (), &mut spectra);
        compose.once(spectra.first_block(), Source::NONE, function, out);
        require_finite(out, items)
    })
}

/// The exponentials of the matrices, which are finite and symmetric.
pub(crate) fn exponentials(logs: &Gaussians) -> Result<Vec<f64>> {
    let backend = Backend::new(logs.dim())?.for_count(logs.len());
    let preparer = Preparer::on(backend, Needs::Factor);
    let (decompose, compose) = (Routine::new::<OfLogarithm>(backend), Routine::new::<Compose>(backend));
    matrices(Driver::new(preparer.layout, logs.len(), EFFORT * preparer.nanoseconds(), |items, out| {
        let given = as_points(preparer.layout, logs, items.len(), |lane| items.start + lane);
        let mut spectra = Blocks::unset(items.len(), preparer.layout);
        decompose.once(given.first_block(), Source::NONE, (), &mut spectra);
        compose.once(spectra.first_block(), Source::NONE, Function::Power(1.0), out);
        require_finite(out, items)
    }))
}

/// The derivative of the exponential at the logarithm of one covariance, or its `inverse`, on each of the matrices.
pub(crate) fn derivatives(at: Argument, changes: &Gaussians, inverse: bool) -> Result<Vec<f64>> {
    let backend = Backend::new(at.dim())?.for_count(changes.len());
    let (preparer, layout) = (Preparer::on(backend, Needs::Inverse), Layout::new(backend));
    let mut spectrum = Blocks::unset(1, layout);
    Routine::new::<OfFactor>(backend).once(preparer.paired(at, 0..1)?.first_block(), Source::NONE, (), &mut spectrum);
    let routine = Routine::new::<Differentiate>(backend);
    matrices(Driver::new(layout, changes.len(), EFFORT * preparer.nanoseconds(), |items, out| {
        let given = as_points(layout, changes, items.len(), |lane| items.start + lane);
        routine.once(spectrum.first_block(), given.first_block(), inverse, out);
        require_finite(out, items)
    }))
}

pub(crate) fn matrices(driver: Driver<Point>) -> Result<Vec<f64>> {
    let mut values = memory::zeros(driver.len().saturating_mul(driver.dim().pow(2)));
    driver.reporting().map([(Point::matrix(), &mut values)]).map(|()| values)
}

fn require_finite(block: &Blocks<Point>, items: std::ops::Range<usize>) -> Result<()> {
    match items.zip(block.lanes(Point::status())).find(|(_, status)| !status.is_finite()) {
        Some((item, _)) => {
            Err(Error::out_of_range(format!("double precision cannot hold the result for matrix {item}")))
        }
        None => Ok(()),
    }
}

struct OfFactor;

impl Stage for OfFactor {
    type First = Normal;
    type Second = Nothing;
    type Output = Spectrum;
    type Setting = ();
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(normal: In<Normal, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Spectrum, V, D>) {
        let (d, factor) = (normal.d, normal.factor());
        let (mut values, mut vectors) = (Vector::zeros(d), Matrix::zeros(d));
        let mut wide = V::Mask::splat(true);
        if const { !D::FIXED } {
            // The pivots lie within the spectrum, so they may show at once that it is wide.
            let pivots = Vector::from_fn(d, |i| factor[(i, i)].square());
            let hopeful = pivots.largest().lt(pivots.smallest() * SQUARED_UP_TO);
            if hopeful.any() {
                (values, vectors) = symmetric_eigen(gram(factor));
                let narrow = values.largest().lt(values.smallest() * SQUARED_UP_TO);
                wide = !(hopeful & narrow & values.norm_squared().is_finite());
            }
        }
        let mut logs = values.map(V::ln);
        if wide.any() {
            // The singular values of Lᵀ are accurate however the rows of L are scaled.
            let scale = Svd::<V, D>::safe_scale(normal.trace());
            let svd = Svd::new(Matrix::from_fn(d, |i, j| factor[(j, i)] * scale).view());
            let careful = svd.values.map(
                #[inline(always)]
                |value| value.eq(0.0).select(V::splat(LOG_OF_ZERO), (value / scale).ln() * 2.0),
            );
            logs.replace(wide, &careful);
            vectors.replace(wide, &svd.right);
        }
        out.logs().copy_from_slice(&logs);
        out.vectors().set(&vectors);
    }
}

struct OfLogarithm;

impl Stage for OfLogarithm {
    type First = Point;
    type Second = Nothing;
    type Output = Spectrum;
    type Setting = ();
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(given: In<Point, V, D>, _: In<Nothing, V, D>, (): (), mut out: Out<Spectrum, V, D>) {
        let log = given.matrix();
        let (logs, vectors) = symmetric_eigen(Matrix::lower_from_fn(given.d, |i, j| (log[(i, j)] + log[(j, i)]) * 0.5));
        out.logs().copy_from_slice(&logs);
        out.vectors().set(&vectors);
    }
}

struct Compose;

impl Stage for Compose {
    type First = Spectrum;
    type Second = Nothing;
    type Output = Point;
    type Setting = Function;
    const FIXED_UP_TO: usize = 3;

    #[simd]
    fn run<V: Real, D: Dim>(
        of: In<Spectrum, V, D>,
        _: In<Nothing, V, D>,
        function: Function,
        mut out: Out<Point, V, D>,
    ) {
        /// Below this, an exponential underflows.
        const LEAST_LOG: f64 = -707.0;
        let mut values = Vector::copy_of(of.d, of.logs());
        if let Function::Power(exponent) = function {
            for value in values.iter_mut() {
                *value = (*value * exponent).lt(LEAST_LOG).select(V::zero(), (*value * exponent).exp());
            }
        }
        let vectors = of.vectors().to_matrix();
        out.matrix().set_symmetric(&weighted_outer_products(&vectors, &values, &vectors));
        *out.status() = values.map(V::zero_or_nan).norm_squared();
    }
}

/// In the eigenbasis it multiplies by the divided differences of exp. Its setting is whether to divide instead.
struct Differentiate;

impl Stage for Differentiate {
    type First = Spectrum;
    type Second = Point;
    type Output = Point;
    type Setting = bool;
    const FIXED_UP_TO: usize = 0;

    #[simd]
    fn run<V: Real, D: Dim>(at: In<Spectrum, V, D>, change: In<Point, V, D>, inverse: bool, mut out: Out<Point, V, D>) {
        let (logs, vectors) = (at.logs(), at.vectors());
        let mut turned = product(product(vectors, change.matrix()).view(), vectors.t());
        let mut status = V::zero();
        for i in 0..at.d.get() {
            for j in 0..=i {
                let slope = ((logs[i] + logs[j]) * 0.5).exp() * ((logs[i] - logs[j]) * 0.5).cosh_sinhc().1;
                turned[(i, j)] *= if inverse { slope.recip() } else { slope };
                turned[(j, i)] = turned[(i, j)];
                status += turned[(i, j)].zero_or_nan();
            }
        }
        out.matrix().set_symmetric(&product(vectors.t(), product(turned.view(), vectors).view()));
        *out.status() = status;
    }
}
