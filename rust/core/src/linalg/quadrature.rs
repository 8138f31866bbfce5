//! Discrete measures from tridiagonal matrices (Golub and Welsch): the nodes are the eigenvalues, and the weights are
//! the squares of one row of the eigenvectors.

use super::householder::{SMALLEST_SIZE, reduce};
use super::matrix::Matrix;
use super::rounding::ROUNDING;
use super::spectrum::{Follower, WEAKEST_COUPLING, deflate};
use super::vector::{Vector, sum};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// A weight changes to first order in an entry that is dropped, so its square must be this far below the diagonal's.
const DEFLATION: f64 = 1e-26;
/// Lanczos' process has used up a measure once a coupling is below this, which is rounding for points of order one.
const EXHAUSTED: f64 = 1e-30;
/// A smaller total weight counts as none, and its reciprocal is still finite.
const LEAST_MASS: f64 = 1e-300;

/// Weights at nodes, in no order. The nodes are NaN where the iteration failed.
pub(crate) struct Rule<V: Real, N: Dim> {
    pub nodes: Vector<V, N>,
    pub weights: Vector<V, N>,
}

impl<V: Real, N: Dim> Rule<V, N> {
    /// The eigenvalues of the positive definite matrix whose lower half is given, each with an error of a few roundings
    /// of the largest, and the squares of `u`'s components along the eigenvectors.
    #[inline(always)]
    pub fn spectral(mut m: Matrix<V, N>, u: &Vector<V, N>) -> Self {
        let d = m.d;
        let n = d.get();
        let (mut diagonal, mut coupling) = (Vector::unset(d.next()), Vector::unset(d.next()));
        // The first reflection turns u into the last axis.
        reduce(&mut m, u.packets(), d.next(), &mut diagonal, &mut coupling);
        let in_range = sum(0..n, |i| diagonal[i]).gt(SMALLEST_SIZE);
        let mut rule = Self { nodes: Vector::copy_of(d, &diagonal), weights: Vector::zeros(d) };
        rule.weights[n - 1] = coupling[n - 1].sqrt();
        diagonalize(V::zero().only_if(in_range), &mut rule.nodes, &mut coupling[..n - 1], &mut rule.weights);
        rule
    }

    /// The rule of `n` nodes that has the first 2n moments of these weights at these points. If fewer nodes would do,
    /// the others have next to no weight.
    #[inline(always)]
    pub fn gauss(n: N, points: &[V], weights: &[V]) -> Self {
        let mut rule = Self { nodes: Vector::zeros(n), weights: Vector::zeros(n) };
        gauss(sum(0..points.len(), |i| weights[i]), points, weights, &mut rule.nodes, &mut rule.weights);
        rule
    }
}

/// Lanczos' process on diag(`points`) from the roots of the weights. Its vectors lose their orthogonality, which may
/// repeat a node but keeps the moments.
#[simd]
#[inline(never)]
fn gauss<V: Real>(mass: V, points: &[V], weights: &[V], nodes: &mut [V], components: &mut [V]) {
    let per_mass = mass.max(LEAST_MASS).recip();
    let mean = sum(0..points.len(), |i| weights[i] * points[i]) * per_mass;
    let mut latest = Vector::from_fn(points.len(), |i| (weights[i] * per_mass).sqrt());
    let mut earlier = Vector::<V, usize>::zeros(points.len());
    let mut coupling = Vector::<V, usize>::unset(nodes.len());
    // The vectors are stored at the length that they come with, and these scale them to 1.
    let (mut latest_scale, mut earlier_scale) = (V::one(), V::zero());
    let mut beside = V::zero();
    for k in 1..nodes.len() {
        let shift = (mean + nodes[k - 1]) * latest_scale;
        let back = beside * earlier_scale;
        let (mut square, mut moment) = (V::zero(), V::zero());
        for ((next, &latest), &point) in earlier.iter_mut().zip(latest.iter()).zip(points) {
            *next = (point.mul_add(latest_scale, -shift) * latest).sub_product(back, *next);
            square += next.square();
            moment = moment.add_product(next.square(), point - mean);
        }
        std::mem::swap(&mut latest, &mut earlier);
        coupling[k - 1] = square.gt(EXHAUSTED).select(square, V::zero());
        beside = coupling[k - 1].sqrt();
        (earlier_scale, latest_scale) = (latest_scale, square.gt(EXHAUSTED).select(beside.recip(), V::zero()));
        nodes[k] = moment * latest_scale.square();
    }
    components[0] = mass.sqrt();
    diagonalize(mean, nodes, &mut coupling[..nodes.len() - 1], components);
}

/// Turns the diagonal into the eigenvalues plus `offset`, and a vector into the squares of its components along the
/// eigenvectors.
#[simd]
#[inline(never)]
fn diagonalize<V: Real>(offset: V, diagonal: &mut [V], coupling: &mut [V], components: &mut [V]) {
    let n = diagonal.len();
    let mut beside = Vector::from_fn(n, |k| if k + 1 < n { coupling[k].sqrt() } else { V::zero() });
    let size = sum(0..n, |k| diagonal[k].abs() + beside[k]);
    let scale = size.unit_scale();
    let mut largest = V::zero();
    for k in 0..n {
        diagonal[k] *= scale;
        beside[k] *= scale;
        largest = largest.max(diagonal[k].abs() + beside[k]);
    }
    coupling.iter_mut().zip(beside.iter()).for_each(|(coupling, beside)| *coupling = beside.square());
    let floor = (largest * ROUNDING).square();
    let mut converged = size.is_finite();
    for last in (1..n).rev() {
        let mut follower = Components::new(&mut components[..=last], &mut beside[..last]);
        converged = converged
            & deflate(
                &mut diagonal[..=last],
                &mut coupling[..last],
                &mut follower,
                converged,
                #[inline(always)]
                |product| (product * DEFLATION).max(floor),
            );
    }
    let unit = scale.recip().only_if(converged);
    for (node, component) in diagonal.iter_mut().zip(components) {
        *node = offset.add_product(*node, unit);
        *component = component.square();
    }
}

/// A vector that turns with the rotations of a QR step. They need the entries beside the diagonal and not only their
/// squares, so it keeps those too, which spares each row a second square root.
struct Components<'a, V> {
    values: &'a mut [V],
    beside: &'a mut [V],
    /// The component that the next rotation finishes.
    open: V,
    /// Of the last rotation: its sine, and √Sₖ with its reciprocal.
    sin: V,
    root: V,
    per_root: V,
}

impl<'a, V: Real> Components<'a, V> {
    #[inline(always)]
    fn new(values: &'a mut [V], beside: &'a mut [V]) -> Self {
        Self { values, beside, open: V::zero(), sin: V::zero(), root: V::one(), per_root: V::one() }
    }
}

impl<V: Real> Follower<V> for Components<'_, V> {
    #[inline(always)]
    fn begin(&mut self) {
        self.open = self.values[0];
        self.root = V::one();
    }

    #[inline(always)]
    fn rotate(&mut self, k: usize, minor: V, total: V, reciprocal: V, active: V::Mask) {
        let root = total.sqrt();
        if k > 0 {
            self.beside[k - 1] = active.select(self.sin * self.per_root * root, self.beside[k - 1]);
        }
        self.per_root = root * reciprocal;
        self.sin = self.beside[k].max(WEAKEST_COUPLING.sqrt()) * self.root * self.per_root;
        self.root = root;
        let cos = minor * self.per_root;
        let next = self.values[k + 1];
        self.values[k] = active.select((self.sin * next).add_product(cos, self.open), self.values[k]);
        self.open = (cos * next).sub_product(self.sin, self.open);
    }

    #[inline(always)]
    fn rescale(&mut self, scale: V) {
        self.root *= scale;
        self.per_root = self.root.recip();
    }

    /// The last entry beside the diagonal has the sign of the minor. Turning the last axis round keeps it positive.
    #[inline(always)]
    fn end(&mut self, minor: V, active: V::Mask) {
        let last = self.beside.len();
        self.beside[last - 1] = active.select(self.sin * self.per_root * minor.abs(), self.beside[last - 1]);
        self.values[last] = active.select(self.open.with_sign_of(minor), self.values[last]);
    }
}
