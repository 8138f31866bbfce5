//! A pair in any dimension, solved in a few.
//!
//! With x = log s and w = m²/s for each axis, ρ² = 2 Σ x² + E(ν), where ν has the weight w at each x. The Gauss rule of ν
//! stands in for it, and a [`Probe`] gives the derivative G of E there. That corrects the rule to first order, and
//! tells how large the second order is.

use std::f64::consts::PI;

use super::head_start::shortest_with_head_start;
use super::probe::{Probe, small_pair};
use super::stopping::Goal;
use crate::linalg::{Rule, Vector, dot, sum};
use crate::simd::{Dim, Elementary, Mask, Real, simd};

/// The numbers of nodes to try. The cost of a solve grows at most about twofold from each to the next.
const RUNGS: [usize; 18] = [5, 6, 7, 8, 9, 10, 11, 13, 16, 20, 24, 28, 32, 40, 48, 64, 96, 144];
/// With fewer axes to spare than this, a rule and its probe cost as much as the exact solve.
const LEAST_SAVING: usize = 2;
pub(super) const FEWEST_NODES: usize = RUNGS[0];
pub(super) const COMPRESSED_FROM: usize = FEWEST_NODES + LEAST_SAVING;

/// The numbers of nodes that are worth trying in this dimension, rising.
pub(super) fn rungs(dim: usize) -> &'static [usize] {
    &RUNGS[..RUNGS.partition_point(|nodes| nodes + LEAST_SAVING <= dim)]
}

/// G and G′ at each axis, by one rule.
pub(super) struct Compressed<V: Real> {
    /// E(ν), corrected to first order. Not finite where the small solve failed.
    pub excess: V,
    pub values: Vector<V, usize>,
    /// Zeros, unless the goal was a direction.
    pub derivatives: Vector<V, usize>,
    /// ∫G dν, which is the scale of the two errors when there is no node at all.
    pub load: V,
    /// Estimates of the error of `excess`, and of the largest relative error of G.
    pub excess_error: V,
    pub value_error: V,
}

impl<V: Real> Compressed<V> {
    #[inline(always)]
    pub fn new<R: Dim>(nodes: R, x: &[V], w: &[V], goal: Goal) -> Self {
        compress(V::zero(), nodes, x, w, goal)
    }
}

#[simd]
#[inline(never)]
fn compress<V: Real, R: Dim>(_token: V, r: R, x: &[V], w: &[V], goal: Goal) -> Compressed<V> {
    let d = x.len();
    let (Rule { nodes, weights }, fibre) = small_pair(r, x, w);
    let mut minimum = shortest_with_head_start(&fibre, goal);

    // The axes and then the nodes carry the signed measure G·(ν − rule).
    let len = d + r.get();
    let points = Vector::from_fn(len, |i| if i < d { x[i] } else { nodes[i - d] });
    let (mut values, mut derivatives) = (Vector::unset(len), Vector::zeros(len));
    Probe::new(&fibre, &mut minimum).evaluate(
        &points,
        &mut values,
        (goal == Goal::Direction).then_some(&mut derivatives),
    );
    let charges = Vector::from_fn(len, |i| values[i] * if i < d { w[i] } else { -weights[i - d] });
    let potentials = potentials(&points, &charges);
    Compressed {
        excess: (minimum.value - nodes.norm_squared()) * 2.0 + sum(0..len, |i| charges[i]),
        load: sum(0..d, |i| charges[i]),
        excess_error: dot(&charges, &potentials).abs(),
        value_error: potentials.map(V::abs).largest(),
        values,
        derivatives,
    }
}

/// The second derivative of E by the weights at x and y has poles at x − y = ±iπ, which decide how well a rule
/// integrates it. They are those of −2G(x)G(y)/(π² + (x − y)²), so this kernel stands in for it.
#[inline(always)]
fn potentials<V: Real>(points: &[V], charges: &[V]) -> Vector<V, usize> {
    let mut potentials = Vector::unset(points.len());
    for (i, (&point, &charge)) in points.iter().zip(charges).enumerate() {
        let mut own = charge * (1.0 / (PI * PI));
        for ((potential, &other), &other_charge) in potentials[..i].iter_mut().zip(points).zip(charges) {
            let kernel = (point - other).mul_add(point - other, V::splat(PI * PI)).recip();
            own = own.add_product(kernel, other_charge);
            *potential = V::add_product(*potential, kernel, charge);
        }
        potentials[i] = own;
    }
    potentials
}

/// How many nodes would bring an error down to `allowed`, if it goes on falling as it has from `at_first`, with none,
/// to `error`, with `nodes`. It is at least one more.
#[inline(always)]
pub(super) fn nodes_needed<V: Real>(nodes: usize, at_first: V, error: V, allowed: V) -> V {
    /// The first few nodes say little about a far pair.
    const MOST_GROWTH: f64 = 2.4;
    /// A rung that is too low costs less than one that is too high would, and the fall mostly steepens.
    const ROUNDED_DOWN: f64 = 0.25;
    let growth = (allowed / at_first).ln() / (error / at_first).ln();
    let growth = growth.gt(1.0).select(growth.min(MOST_GROWTH), V::splat(MOST_GROWTH));
    (growth * nodes as f64 - ROUNDED_DOWN).max(nodes as f64 + 1.0)
}
