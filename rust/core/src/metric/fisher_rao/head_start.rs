//! A start for the search, from the solution for a short Gauss rule.
//!
//! In Ωᵢⱼ = ½ mᵢmⱼτ(xᵢ, xⱼ), τ is smooth. A [`Probe`] gives it wherever one argument is a node, and Gordon's blending of
//! those curves errs only by the product of the two errors of interpolation. It saves steps, and decides nothing.

use super::fibre::Fibre;
use super::guess::guess;
use super::probe::{Probe, small_pair};
use super::search::{Minimum, shortest, shortest_from};
use super::starts::largest_cosh;
use super::stopping::Goal;
use crate::linalg::{Matrix, Vector, dot, sum};
use crate::simd::{Dim, Elementary, Fixed, Mask, Real, simd};

const FEWEST_NODES: usize = 4;
/// A smaller pair costs too little more than the rule.
const SMALLEST_DIM: usize = FEWEST_NODES + 2;
/// With so many axes for each node, the rule costs a small part of one step.
const AXES_PER_NODE: usize = 3;
/// No second geodesic has been seen while the largest tᵢ was below this. Beyond it, the start decides which is found.
const LONGEST_RATE: f64 = 7.0;

/// [`shortest`], in fewer steps.
#[inline(always)]
pub(super) fn shortest_with_head_start<V: Real, D: Dim>(fibre: &Fibre<V, D>, goal: Goal) -> Minimum<V, D> {
    if const { !D::FIXED || D::SIZE >= SMALLEST_DIM } && fibre.d.get() >= SMALLEST_DIM {
        return shortest_from(fibre, head_start(fibre), goal);
    }
    shortest(fibre, goal)
}

#[simd]
#[inline(never)]
fn head_start<V: Real, D: Dim>(fibre: &Fibre<V, D>) -> Matrix<V, D> {
    let d = fibre.d;
    let mut start = guess(fibre);
    let lanes = largest_cosh(fibre).le(LONGEST_RATE.cosh()) & fibre.uv.gt(0.0);
    if !lanes.any() {
        return start;
    }
    let x = Vector::from_fn(d.get(), |i| lanes.select(fibre.s[i].ln(), V::zero()));
    let w = Vector::from_fn(d.get(), |i| lanes.select(fibre.m[i].square() / fibre.s[i], V::zero()));
    let nodes = (d.get() / AXES_PER_NODE).max(FEWEST_NODES);
    let factors = if const { !V::DENSE } && nodes == FEWEST_NODES {
        blend(&x, &w, Fixed::<FEWEST_NODES>)
    } else {
        blend(&x, &w, nodes)
    };
    // Nodes that repeat or have no weight spoil the interpolation.
    let sound = lanes & factors.view().norm_squared().is_finite();
    start.replace(sound, &fibre.in_frame(|i, j| factors[(i, j)].min(1.0).max(-1.0)));
    start
}

/// τ below the diagonal.
#[simd]
#[inline(never)]
fn blend<V: Real, R: Dim>(x: &Vector<V, usize>, w: &[V], r: R) -> Matrix<V, usize> {
    let (d, n) = (x.d, r.get());
    let (rule, fibre) = small_pair(r, x, w);
    let probe = Probe::new(&fibre, &mut shortest(&fibre, Goal::Length));
    let nodes = &rule.nodes;
    let mut on_curves = probe.factors(&fibre, x);
    let at_nodes = probe.factors(&fibre, nodes);

    let mut lagrange = Vector::<V, usize>::unset(d * n);
    for k in 0..n {
        let scale = product_of_gaps(nodes[k], nodes, k).recip();
        for i in 0..d {
            lagrange[i * n + k] = product_of_gaps(x[i], nodes, k) * scale;
        }
    }
    // Each of the two families of curves takes away half of what both interpolate.
    for i in 0..d {
        for k in 0..n {
            on_curves[i * n + k] -= sum(0..n, |l| lagrange[i * n + l] * at_nodes[l * n + k]) * 0.5;
        }
    }
    Matrix::lower_from_fn(
        d,
        #[inline(always)]
        |i, j| dot(&on_curves[i * n..][..n], &lagrange[j * n..]) - dot(&on_curves[j * n..][..n], &lagrange[i * n..]),
    )
}

/// Π (x − node) over all nodes but one.
#[inline(always)]
fn product_of_gaps<V: Real>(x: V, nodes: &[V], skipped: usize) -> V {
    let mut product = V::one();
    for (k, &node) in nodes.iter().enumerate() {
        if k != skipped {
            product *= x - node;
        }
    }
    product
}
