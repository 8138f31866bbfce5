//! Newton's step for f = Σ tᵢ².

use super::conjugate_gradients::{Basis, Preconditioned};
use super::curvature::{Curvature, Step};
use super::fibre::{Fibre, Lift};
use crate::linalg::{Matrix, Vector, dot, eliminate, product, solve_lower_transposed};
use crate::simd::{Dim, Mask, Real, inlined_closure, simd};

/// Factorising the Hessian costs d⁶, so larger dimensions use conjugate gradients. So do graded pairs, whose
/// Hessian is singular to working precision in any basis but theirs.
const DIRECT_UP_TO: usize = 9;
/// Enough to raise the damping by 24 orders of magnitude.
const MAX_DAMPINGS: usize = 40;
/// Each try costs a solve, so the damping rises in long strides.
const DAMPING_FACTOR: f64 = 4.0;

pub(super) fn always_iterates(dim: usize) -> bool {
    dim > DIRECT_UP_TO
}

/// The lanes that use conjugate gradients while other pairs of their dimension do not.
#[inline(always)]
pub(super) fn iterates_alone<V: Real, D: Dim>(fibre: &Fibre<V, D>) -> V::Mask {
    fibre.graded & V::Mask::splat((3..=DIRECT_UP_TO).contains(&fibre.d.get()))
}

/// How far the quadratic model is believed.
pub(super) struct Trust<V: Real, D: Dim> {
    /// The largest decrement that a step may promise.
    pub decrement: V,
    /// The damping that the last damped step needed.
    pub damping: V,
    pub basis: Basis<V, D>,
}

/// The step in X, and the lanes in which it is Newton's own. It need only be right to `accuracy`, in units of f.
#[inline(always)]
pub(super) fn step<V: Real, D: Dim>(
    fibre: &Fibre<V, D>,
    lift: &Lift<'_, V, D>,
    f: V,
    accuracy: V,
    trust: &mut Trust<V, D>,
    lanes: V::Mask,
) -> (Step<V, D>, V::Mask) {
    let r = product(fibre.times(lift.left, &fibre.n).view(), lift.right.t());
    let iterating = iterates_alone(fibre) | V::Mask::splat(always_iterates(fibre.d.get()));
    let system = if const { D::SIZE == 1 || D::SIZE == 2 } {
        None
    } else {
        (lanes & iterating)
            .any()
            .then(|| Preconditioned::new(lift, &r, &mut trust.basis, lanes & iterating, fibre.graded))
    };
    let mut curvature = Curvature::exact(lift);
    let mut step = Step { change: Matrix::zeros(fibre.d), decrement: V::zero() };
    let mut wanted = lanes;
    let mut undamped = lanes;
    let mut damping = V::zero();
    for _ in 0..MAX_DAMPINGS {
        if (wanted & !iterating).any() {
            step.replace(wanted & !iterating, &solve_directly(&curvature, &r, &lift.g));
        }
        if const { D::SIZE != 1 && D::SIZE != 2 }
            && let Some(system) = &system
        {
            step.replace(wanted & iterating, &system.solve(&curvature, f, accuracy, wanted & iterating));
        }
        wanted = wanted & !step.decrement.le(damping.ge(1.0).select(V::splat(f64::MAX), trust.decrement));
        if !wanted.any() {
            break;
        }
        let more = damping.eq(0.0).select(trust.damping * (1.0 / DAMPING_FACTOR), damping * DAMPING_FACTOR);
        trust.damping = wanted.select(more, trust.damping);
        curvature.damp(lift, more - damping);
        damping = more;
        undamped = undamped & !wanted;
    }
    // The direct solver's unknown is Y, and that of conjugate gradients is in their own basis.
    let mixed = system.is_some().then(
        #[inline(always)]
        || {
            let mut basis = lift.left.to_matrix();
            basis.replace(iterating, trust.basis.kept(fibre.d));
            basis
        },
    );
    let basis = mixed.as_ref().map_or(lift.left, Matrix::view);
    let x = product(basis.t(), product(step.change.view(), basis).view());
    step.change.update(|i, j, _| (x[(i, j)] - x[(j, i)]) * 0.5);
    (step, undamped)
}

/// Visits the places below the diagonal, row by row.
#[inline(always)]
fn each_pair<D: Dim>(n: usize, mut visit: impl FnMut(usize, usize)) {
    D::each_in(
        1..n,
        #[inline(always)]
        |i| {
            D::each_in(
                0..i,
                #[inline(always)]
                |j| visit(i, j),
            );
        },
    );
}

/// The unknowns are the entries Yᵢⱼ below the diagonal, row by row.
#[simd]
fn solve_directly<V: Real, D: Dim>(curvature: &Curvature<V, D>, r: &Matrix<V, D>, g: &[V]) -> Step<V, D> {
    let d = r.d;
    let n = d.get();
    let (p, q) = (curvature.p.view(), curvature.q.view());
    let r = r.view();
    let unknown = |i: usize, j: usize| i * (i.max(1) - 1) / 2 + j;
    let mut hessian = Matrix::<V, D::Pairs>::unset(d.pairs());
    let mut y = Vector::zeros(d.pairs());
    let transposed = r.t().to_matrix();
    let transposed = transposed.view();
    let (mut with_i, mut with_j) = (Vector::<V, D>::unset(d), Vector::<V, D>::unset(d));
    let (with_i, with_j) = (&mut *with_i, &mut *with_j);
    each_pair::<D>(
        n,
        #[inline(always)]
        |i, j| {
            y[unknown(i, j)] = (g[j] * r[(i, j)]).sub_product(g[i], r[(j, i)]);
            let row = hessian.row_mut(unknown(i, j));
            // R's columns i and j, as rows of its transpose.
            let (down_i, down_j) = (transposed.row(i), transposed.row(j));
            for l in 0..i + 1 {
                (with_i[l], with_j[l]) = (q[(i, l)] * r[(j, l)], q[(j, l)] * r[(i, l)]);
            }
            for k in 1..i + 1 {
                let (a, b, c, e) = (with_i[k], with_j[k], down_j[k], down_i[k]);
                let out = &mut row[unknown(k, 0)..][..k];
                let (with_i, with_j) = (&with_i[..k], &with_j[..k]);
                for (l, (&down_i, &down_j)) in down_i[..k].iter().zip(down_j).enumerate() {
                    out[l] = (a * down_i).sub_product(b, down_j).add_product(c, with_j[l]).sub_product(e, with_i[l]);
                }
            }
        },
    );
    // The terms in p join only the unknowns that share an index.
    let mut weighted = Vector::<V, D>::unset(d);
    let mut join = inlined_closure(
        #[inline(always)]
        |shared: usize, j: usize| {
            let signed = |other: usize| (unknown(shared.max(other), shared.min(other)), other < shared);
            for ((weighted, &p), &r) in weighted.iter_mut().zip(p.row(shared)).zip(r.row(j)) {
                *weighted = p * r;
            }
            for l in 0..j + 1 {
                if l != shared {
                    let (row, row_positive) = signed(j);
                    let (column, column_positive) = signed(l);
                    let term = dot(&weighted, r.row(l));
                    hessian[(row, column)] += if row_positive == column_positive { term } else { -term };
                }
            }
        },
    );
    each_pair::<D>(
        n,
        #[inline(always)]
        |i, j| {
            join(i, j);
            join(j, i);
        },
    );
    let reciprocals = eliminate(&mut hessian, None, Some(&mut y));
    let mut decrement = V::splat(-0.0);
    for (&entry, &reciprocal) in y.iter().zip(reciprocals.iter()) {
        decrement = decrement.add_product(entry * reciprocal, entry);
    }
    solve_lower_transposed(&hessian, &reciprocals, &mut y);
    let change = Matrix::from_fn(d, |i, j| match i.cmp(&j) {
        std::cmp::Ordering::Greater => y[unknown(i, j)],
        std::cmp::Ordering::Equal => V::zero(),
        std::cmp::Ordering::Less => -y[unknown(j, i)],
    });
    Step { change, decrement }
}
