//! Newton's equation solved by conjugate gradients, in a basis Z that makes the Hessian nearly diagonal.

use super::curvature::{Curvature, Step};
use super::fibre::Lift;
use crate::linalg::{Enough, Matrix, Vector, dot, orthogonalize_rows, product, sum};
use crate::simd::{Dim, Mask, Real, carries_token, simd};

/// Only a guard against a hang: a solve that is cut short still gives a step downhill.
const MAX_STEPS: usize = 400;
/// A new basis costs several Newton steps, and an old one only a few more iterations.
const STEPS_PER_BASIS: f64 = 4.0;
/// The basis only preconditions, so it need not be exact.
const ROUGHLY: Enough = Enough { cosine: 0.3, ..Enough::EXACT };

/// The squared residual falls at least to this share, which gives a step one digit.
const ROUGH_RESIDUAL: f64 = 0.01;
/// An estimate of the diagonal keeps this share of its positive terms, as cancellation could leave it anywhere.
const LEAST_DIAGONAL_SHARE: f64 = 0.01;
/// Keeps its reciprocal finite.
const LEAST_DIAGONAL: f64 = 1e-300;

/// With Y = ZᵀWZ the change in K is E = ZᵀW(ZR). The unknown is W.
pub(super) struct Preconditioned<V: Real, D: Dim> {
    z: Matrix<V, D>,
    zr: Matrix<V, D>,
    /// Minus the gradient.
    downhill: Matrix<V, D>,
}

/// ZUᵀ, which changes little from step to step, and the steps that it has served.
pub(super) struct Basis<V: Real, D: Dim> {
    kept: Option<Matrix<V, D>>,
    pub age: V,
}

impl<V: Real, D: Dim> Basis<V, D> {
    #[inline(always)]
    pub fn unknown() -> Self {
        Self { kept: None, age: V::splat(STEPS_PER_BASIS) }
    }

    #[inline(always)]
    pub fn kept(&mut self, d: D) -> &mut Matrix<V, D> {
        match &mut self.kept {
            Some(kept) => kept,
            none => none.insert(Matrix::unset(d)),
        }
    }
}

carries_token!(Preconditioned<V, D>);

#[inline(always)]
fn skew<V: Real, D: Dim>(a: &Matrix<V, D>) -> Matrix<V, D> {
    Matrix::from_fn(a.d, |i, j| a[(i, j)] - a[(j, i)])
}

#[inline(always)]
fn entrywise<V: Real, D: Dim>(a: &Matrix<V, D>, b: &Matrix<V, D>) -> Matrix<V, D> {
    Matrix::from_fn(a.d, |i, j| a[(i, j)] * b[(i, j)])
}

/// The inner product of skew matrices, over the entries below the diagonal.
#[inline(always)]
fn inner<V: Real, D: Dim>(a: &Matrix<V, D>, b: &Matrix<V, D>) -> V {
    sum(
        1..a.d.get(),
        #[inline(always)]
        |i| dot(&a.row(i)[..i], b.row(i)),
    )
}

impl<V: Real, D: Dim> Preconditioned<V, D> {
    #[inline(always)]
    pub fn new(
        lift: &Lift<'_, V, D>,
        r: &Matrix<V, D>,
        basis: &mut Basis<V, D>,
        lanes: V::Mask,
        graded: V::Mask,
    ) -> Self {
        choose_basis(lift, r, basis, lanes, lanes & (graded | basis.age.ge(STEPS_PER_BASIS)))
    }

    #[inline(always)]
    pub fn solve(&self, curvature: &Curvature<V, D>, f: V, accuracy: V, lanes: V::Mask) -> Step<V, D> {
        solve(self, curvature, f, accuracy, lanes)
    }

    /// The gradient by W of Σ FᵢⱼEᵢⱼ.
    #[inline(always)]
    fn pull_back(&self, f: &Matrix<V, D>) -> Matrix<V, D> {
        skew(&product(product(self.z.view(), f.view()).view(), self.zr.t()))
    }

    #[inline(always)]
    fn hessian_times(&self, Curvature { p, q }: &Curvature<V, D>, w: &Matrix<V, D>) -> Matrix<V, D> {
        let e = product(self.z.t(), product(w.view(), self.zr.view()).view());
        self.pull_back(&Matrix::from_fn(e.d, |i, j| (p[(i, j)] * e[(i, j)]).add_product(q[(i, j)], e[(j, i)])))
    }

    /// The reciprocals of the Hessian's diagonal, but for terms that vanish when Z and ZR have parallel rows.
    #[inline(always)]
    fn inverse_diagonal(&self, Curvature { p, q }: &Curvature<V, D>) -> Matrix<V, D> {
        let d = p.d;
        let mixed = entrywise(&self.z, &self.zr);
        let straight =
            product(product(entrywise(&self.z, &self.z).view(), p.view()).view(), entrywise(&self.zr, &self.zr).t());
        let crossed = product(product(mixed.view(), q.view()).view(), mixed.t());
        Matrix::from_fn(
            d,
            #[inline(always)]
            |i, j| {
                let both = straight[(i, j)] + straight[(j, i)];
                let estimate = (both - (crossed[(i, j)] + crossed[(j, i)])).abs();
                estimate.max(both.abs() * LEAST_DIAGONAL_SHARE).max(LEAST_DIAGONAL).recip()
            },
        )
    }
}

/// With D = diag(√(g/σ)), the Hessian is close to ‖D^½ Y R D^½‖². That is diagonal in W if Z = QD^-½, where Q makes
/// the rows of D^-½ R D^½ orthogonal.
#[simd]
#[inline(never)]
fn choose_basis<V: Real, D: Dim>(
    lift: &Lift<'_, V, D>,
    r: &Matrix<V, D>,
    basis: &mut Basis<V, D>,
    lanes: V::Mask,
    renewed: V::Mask,
) -> Preconditioned<V, D> {
    basis.age = renewed.select(V::one(), lanes.select(basis.age + 1.0, basis.age));
    let d = r.d;
    let kept = basis.kept(d);
    let (mut z, mut zr) = if (lanes & !renewed).any() {
        let z = product(kept.view(), lift.left.t());
        let zr = product(z.view(), r.view());
        (z, zr)
    } else {
        (Matrix::zeros(d), Matrix::zeros(d))
    };
    if renewed.any() {
        let roots = Vector::from_fn(d, |i| (lift.g[i] * lift.sech[i]).sqrt().sqrt());
        let reciprocals = roots.map(V::recip);
        let mut rows = Matrix::from_fn(d, |i, j| reciprocals[i] * r[(i, j)] * roots[j]);
        let mut rotation = Matrix::identity(d);
        orthogonalize_rows(&mut rows, &mut Vector::zeros(d), Some(&mut rotation), renewed, ROUGHLY);
        z.update(|i, j, entry| renewed.select(rotation[(i, j)] * reciprocals[j], entry));
        zr.update(|i, j, entry| renewed.select(rows[(i, j)] * reciprocals[j], entry));
        kept.replace(renewed, &product(z.view(), lift.left));
    }
    let downhill = skew(&product(Matrix::from_fn(d, |i, j| -z[(i, j)] * lift.g[j]).view(), zr.t()));
    Preconditioned { z, zr, downhill }
}

#[simd]
#[inline(never)]
fn solve<V: Real, D: Dim>(
    system: &Preconditioned<V, D>,
    curvature: &Curvature<V, D>,
    f: V,
    accuracy: V,
    lanes: V::Mask,
) -> Step<V, D> {
    let d = system.z.d;
    let inverse_diagonal = system.inverse_diagonal(curvature);
    let mut w = Matrix::<V, D>::zeros(d);
    let mut residual = system.downhill.view().to_matrix();
    let mut direction = entrywise(&residual, &inverse_diagonal);
    let mut size = inner(&residual, &direction);
    // Far from the minimum a rough step is as good as an exact one.
    let enough = (size * (size / f).min(ROUGH_RESIDUAL)).max(accuracy.min(size * ROUGH_RESIDUAL));
    let mut active = lanes & size.gt(0.0);
    let mut decrement = size.zero_or_nan();
    for _ in 0..MAX_STEPS {
        if !active.any() {
            break;
        }
        let image = system.hessian_times(curvature, &direction);
        let bend = inner(&direction, &image);
        let length = size / bend;
        decrement = active.select(decrement.add_product(length, size).only_if(bend.gt(0.0)), decrement);
        w.update(|i, j, entry| active.select(entry.add_product(length, direction[(i, j)]), entry));
        residual.update(|i, j, entry| entry.sub_product(length, image[(i, j)]));
        let preconditioned = entrywise(&residual, &inverse_diagonal);
        let next_size = inner(&residual, &preconditioned);
        let memory = next_size / size;
        direction.update(|i, j, entry| preconditioned[(i, j)].add_product(memory, entry));
        size = next_size;
        active = active & bend.gt(0.0) & size.gt(enough);
    }
    Step { change: w, decrement }
}
