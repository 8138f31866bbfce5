//! The point at t on each curve, in coordinates that suit the pair.

use super::curve::Curve;
use super::lifted::{launch, point};
use super::local::{Local, sinh_over_rate};
use crate::linalg::{Matrix, Svd, Vector, add_roots, cholesky, gram, product, sum, triangularize};
use crate::metric::cone::{careful_logs, transposed_root};
use crate::metric::fisher_rao::{Lifted, connect};
use crate::metric::frame::{Canonical, Whitened};
use crate::metric::wasserstein::{Matched, match_roots};
use crate::prepared::Normal;
use crate::simd::{Dim, Elementary, Mask, Real, carries_token, simd};
use crate::stage::In;

enum Shape<V: Real, D: Dim> {
    Lifted(Lifted<V, D>),
    /// The second end is N(m, diag(s²)). For the Hilbert curve, `logs` are log λmin and log λmax.
    Canonical {
        curve: Curve,
        s: Vector<V, D>,
        m: Vector<V, D>,
        logs: (V, V),
    },
    /// The decomposition of B, whose powers are the SPD geodesic.
    Embedded(Svd<V, usize>),
    Transport {
        roots: Matched<V, D>,
        delta: Vector<V, D>,
    },
}

/// A curve, solved once. Its local point x stands for μ₀ + base·x.
pub(super) struct Path<V: Real, D: Dim> {
    shape: Shape<V, D>,
    pub base: Matrix<V, D>,
    /// NaN where the solver did not converge.
    pub status: V,
}

carries_token!(Path<V, D>);

impl<V: Real, D: Dim> Path<V, D> {
    #[inline(always)]
    pub fn may_be_singular(&self) -> bool {
        matches!(self.shape, Shape::Transport { .. })
    }
}

#[simd]
pub(super) fn between<V: Real, D: Dim>(a: In<Normal, V, D>, b: In<Normal, V, D>, curve: Curve) -> Path<V, D> {
    let (shape, base) = match curve {
        Curve::FisherRao => {
            let connection = connect(a, b);
            return Path { shape: Shape::Lifted(connection.curve), base: connection.base, status: connection.status };
        }
        Curve::CalvoOller => {
            let Whitened { base, c, u, .. } = Whitened::new(a, b);
            (Shape::Embedded(Svd::new(transposed_root(&c, &u, 1.0, a.d.get() + 1).t())), base)
        }
        Curve::Wasserstein => {
            (Shape::Transport { roots: match_roots(a, b), delta: a.offset(b) }, Matrix::identity(a.d))
        }
        Curve::Hilbert | Curve::Mixture | Curve::Exponential | Curve::Linear => {
            let frame = Canonical::new(a, b);
            let logs = (curve == Curve::Hilbert).then(|| careful_logs(a, b, a.d.get() + 1));
            let logs = logs.map_or((V::zero(), V::zero()), |logs| (logs.low, logs.high));
            let base = frame.base();
            (Shape::Canonical { curve, s: frame.s, m: frame.m, logs }, base)
        }
    };
    Path { shape, base, status: V::zero() }
}

/// The geodesic from `a` with the whitened velocity (`mean`, `covariance`).
#[inline(always)]
pub(super) fn from_velocity<V: Real, D: Dim>(a: In<Normal, V, D>, mean: &[V], covariance: Matrix<V, D>) -> Path<V, D> {
    let (curve, axes) = launch(covariance, mean);
    Path { shape: Shape::Lifted(curve), base: product(a.factor(), axes.t()), status: V::zero() }
}

#[simd]
#[inline(never)]
pub(super) fn local<V: Real, D: Dim>(path: &Path<V, D>, t: V) -> Local<V, D> {
    match &path.shape {
        Shape::Lifted(curve) => point(curve, t),
        Shape::Canonical { curve, s, m, logs } => {
            let weights = if *curve == Curve::Hilbert { hilbert_weights(*logs, t) } else { (V::one() - t, t) };
            blend(s, m, *curve, weights)
        }
        Shape::Embedded(svd) => embedded(svd, path.base.d, t),
        Shape::Transport { roots, delta } => transport(roots, delta, t),
    }
}

/// A map counts as positive semidefinite if this share more on its diagonal makes it definite.
const SEMIDEFINITE_SLACK: f64 = 1e-12;
/// Below this share of the traces, the square of a root's column is only rounding.
const ROUNDING_OF_TRACES: f64 = 1e-28;

/// Mass moves along straight lines. The part of the second end that is matched with nothing grows from a point.
#[inline(always)]
fn transport<V: Real, D: Dim>(Matched { x, y, unmatched }: &Matched<V, D>, delta: &Vector<V, D>, t: V) -> Local<V, D> {
    let d = x.d;
    let mut root = Matrix::from_fn(d, |i, j| ((V::one() - t) * x[(i, j)]).add_product(t, y[(i, j)]));
    let rounding = ((x.view().norm_squared() + y.view().norm_squared()) * ROUNDING_OF_TRACES).max(f64::MIN_POSITIVE);
    let growing = unmatched.view().norm_squared().gt(rounding);
    if growing.any() {
        let mut moved = root.view().to_matrix();
        let mut grown = Matrix::from_fn(d, |i, j| unmatched[(i, j)] * t);
        triangularize(&mut moved, None);
        triangularize(&mut grown, None);
        add_roots(&mut moved, grown, Vector::zeros(d));
        root.replace(growing, &moved);
    }
    let mut inside = t.ge(0.0) & t.le(1.0);
    if (!inside).any() {
        // Beyond an end, the lines must not have crossed. With F the root of the other end and s > 1 the time since,
        // (1 − s)FᵀF + s·XᵀY is then positive semidefinite.
        let backwards = t.lt(0.0);
        let s = backwards.select(V::one() - t, t);
        let far = Matrix::from_fn(d, |i, j| backwards.select(y[(i, j)], x[(i, j)]));
        let mut form = gram(far.t());
        form.update(|_, _, entry| entry - entry * s);
        for j in 0..d.get() {
            let sigma = sum(0..d.get(), |i| x[(i, j)] * y[(i, j)]).abs();
            form[(j, j)] += s * sigma.mul_add(V::splat(1.0 + SEMIDEFINITE_SLACK), rounding);
        }
        inside = inside | (cholesky(&mut form) & !(backwards & growing));
    }
    Local { mean: delta.map(|entry| entry * t), root, inside }
}

/// The weights of the two ends at constant Hilbert speed: βαᵗ − αβᵗ and βᵗ − αᵗ, over their sum.
#[inline(always)]
fn hilbert_weights<V: Real>((log_alpha, log_beta): (V, V), t: V) -> (V, V) {
    let half = (log_beta - log_alpha) * 0.5;
    let first = sinh_over_rate(V::one() - t, half) * (log_alpha + half).exp();
    let second = sinh_over_rate(t, half);
    // A sum below zero is a matrix outside the cone, however the ratio looks.
    let total = (first + second).only_if((first + second).gt(0.0));
    (first / total, second / total)
}

/// The curves that weigh N(0, I) and N(m, diag(s²)) in some coordinates.
#[inline(always)]
fn blend<V: Real, D: Dim>(s: &Vector<V, D>, m: &Vector<V, D>, curve: Curve, (first, second): (V, V)) -> Local<V, D> {
    let (variances, mean) = if curve == Curve::Exponential {
        let variances = s.map(|s| (first + second / s.square()).recip());
        let mean = Vector::from_fn(s.d, |i| second * m[i] / s[i].square() * variances[i]);
        (variances, mean)
    } else {
        (s.map(|s| first.add_product(second, s.square())), m.map(|m| m * second))
    };
    let deviations = variances.map(V::sqrt);
    // A root of D² + ρmmᵀ is D + κm(D⁻¹m)ᵀ, which keeps D's digits however long m is.
    let rho = if matches!(curve, Curve::Hilbert | Curve::Mixture) { first * second } else { V::zero() };
    let whitened = Vector::from_fn(s.d, |i| m[i] / deviations[i]);
    let growth = V::one().add_product(rho, whitened.norm_squared());
    let kappa = rho / (growth.sqrt() + 1.0);
    let root = Matrix::from_fn(s.d, |i, j| {
        (if i == j { deviations[i] } else { V::zero() }).add_product(kappa * m[i], whitened[j])
    });
    Local { mean, root, inside: variances.smallest().gt(0.0) & growth.gt(0.0) }
}

/// With the last coordinate first, the triangular root of the embedded point is [[c, 0], [cμ, L]].
#[inline(always)]
fn embedded<V: Real, D: Dim>(svd: &Svd<V, usize>, d: D, t: V) -> Local<V, D> {
    let n = d.get() + 1;
    let powers = svd.values.map(|value| (value.ln() * t).exp());
    let mut root = Matrix::from_fn(n, |i, k| svd.left[(k, (i + n - 1) % n)] * powers[k]);
    triangularize(&mut root, None);
    Local {
        mean: Vector::from_fn(d, |i| root[(i + 1, 0)] / root[(0, 0)]),
        root: Matrix::from_fn(d, |i, j| root[(i + 1, j + 1)]),
        inside: V::Mask::splat(true),
    }
}
