//! Newton's step for f = Σ tᵢ².
//!
//! A skew step Y = UᵀXU changes UᵀKV by E = YR, where R = UᵀNV, and
//!
//! ```text
//! df = Σ gᵢEᵢᵢ        d²f = Σ pᵢⱼEᵢⱼ² + qᵢⱼEᵢⱼEⱼᵢ
//! ```

use super::conjugate_gradients::{Basis, Preconditioned};
use super::{Fibre, Lift};
use crate::linalg::{Matrix, Vector, dot, eliminate, product, solve_lower_transposed};
use crate::simd::{Dim, Mask, Real, carries_token, inlined_closure, simd};

/// Factorising the Hessian costs d⁶, so larger dimensions use conjugate gradients. So do graded pairs, whose
/// Hessian is singular to working precision in any basis but theirs.
const DIRECT_UP_TO: usize = 9;
const MAX_DAMPINGS: usize = 40;
const DAMPING_FACTOR: f64 = 4.0;

pub(super) fn always_iterates(dim: usize) -> bool {
    dim > DIRECT_UP_TO
}

/// The lanes that use conjugate gradients while other pairs of their dimension do not.
#[inline(always)]
pub(super) fn iterates_alone<V: Real, D: Dim>(fibre: &Fibre<V, D>) -> V::Mask {
    fibre.graded & V::Mask::splat((3..=DIRECT_UP_TO).contains(&fibre.d.get()))
}

/// The weights in d²f, which are symmetric.
pub(super) struct Curvature<V: Real, D: Dim> {
    pub p: Matrix<V, D>,
    pub q: Matrix<V, D>,
}

carries_token!(Curvature<V, D>);

pub(super) struct Step<V: Real, D: Dim> {
    /// A solver gives it in its own basis, and [`step`] turns it into X.
    pub change: Matrix<V, D>,
    /// Twice the fall in f that the model predicts. NaN where the model is not convex.
    pub decrement: V,
}

impl<V: Real, D: Dim> Step<V, D> {
    #[inline(always)]
    fn replace(&mut self, lanes: V::Mask, other: &Self) {
        self.change.replace(lanes, &other.change);
        self.decrement = lanes.select(other.decrement, self.decrement);
    }
}

impl<V: Real, D: Dim> Curvature<V, D> {
    /// p and q/σᵢσⱼ are the divided differences of gσ and g/σ by σ², where σ = cosh t.
    #[inline(always)]
    fn exact(lift: &Lift<'_, V, D>) -> Self {
        let (d, h, sigma, g) = (lift.g.d, &lift.sinh_squared, &lift.cosh, &lift.g);
        let (mut p, mut q) = (Matrix::unset(d), Matrix::unset(d));
        let g_over_sigma = Vector::from_fn(d, |i| g[i] * lift.sech[i]);
        for i in 0..d.get() {
            let second = h[i]
                .gt(1e-7)
                .select(V::splat(2.0).sub_product(g[i], sigma[i]) * lift.csch[i].square(), V::splat(-2.0 / 3.0));
            p[(i, i)] = (second + g_over_sigma[i]) * 0.5;
            q[(i, i)] = (second - g_over_sigma[i]) * 0.5;
            for j in 0..i {
                let (gap, reciprocal) = (h[i] - h[j], (h[i] - h[j]).recip());
                let apart = gap.abs().gt((h[i] + h[j] + 1.0) * 1e-5);
                let p_apart = (g[i] * sigma[i]).sub_product(g[j], sigma[j]) * reciprocal;
                let q_apart = (g[i] * sigma[j]).sub_product(g[j], sigma[i]) * reciprocal;
                p[(i, j)] = apart.select(p_apart, (p[(i, i)] + p[(j, j)]) * 0.5);
                q[(i, j)] = apart.select(q_apart, (q[(i, i)] + q[(j, j)]) * 0.5);
                (p[(j, i)], q[(j, i)]) = (p[(i, j)], q[(i, j)]);
            }
        }
        Self { p, q }
    }

    /// Adds `damping` times the weights of E's skew part, which are positive. From 1 on, the model is convex.
    #[inline(always)]
    fn damp(&mut self, lift: &Lift<'_, V, D>, damping: V) {
        self.p.update(|i, j, p| p.add_product(damping, (lift.g[i] + lift.g[j]) / (lift.cosh[i] + lift.cosh[j])));
    }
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
    let (mut wanted, mut undamped, mut damping) = (lanes, lanes, V::zero());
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
        (damping, undamped) = (more, undamped & !wanted);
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
    let (d, n, p, q, r) = (r.d, r.d.get(), curvature.p.view(), curvature.q.view(), r.view());
    let unknown = |i: usize, j: usize| i * (i.max(1) - 1) / 2 + j;
    let (mut hessian, mut y) = (Matrix::<V, D::Pairs>::unset(d.pairs()), Vector::zeros(d.pairs()));
    let (transposed, mut with_i, mut with_j) = (r.t().to_matrix(), Vector::<V, D>::unset(d), Vector::<V, D>::unset(d));
    let (transposed, with_i, with_j) = (transposed.view(), &mut *with_i, &mut *with_j);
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
                let (out, with_i, with_j) = (&mut row[unknown(k, 0)..][..k], &with_i[..k], &with_j[..k]);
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
                    let ((row, row_positive), (column, column_positive)) = (signed(j), signed(l));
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
