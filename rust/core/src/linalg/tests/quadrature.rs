use faer::{Mat, Side};

use super::harness::{Draws, Kernel, SMALL_SIZES, ascending, assert_within, diagonal, each_case};
use crate::linalg::{Matrix, Rule, Vector};
use crate::simd::{Dim, Real, simd};

fn integral(rule: &[Vec<f64>], function: impl Fn(f64) -> f64) -> f64 {
    rule[0].iter().zip(&rule[1]).map(|(&node, weight)| weight * function(node)).sum()
}

struct Spectral;

impl Kernel for Spectral {
    #[simd]
    fn run<V: Real, D: Dim>(m: Matrix<V, D>, u: Matrix<V, D>) -> Vec<Vec<V>> {
        let rule = Rule::spectral(m, &Vector::copy_of(u.d, u.row(0)));
        vec![rule.nodes.to_vec(), rule.weights.to_vec()]
    }
}

#[test]
fn spectral_measure_of_a_vector() {
    let draw = |draws: &mut Draws, n, case| {
        let axes = if case % 5 == 4 { Mat::identity(n, n) } else { draws.orthogonal(n) };
        let matrix = &axes * diagonal(&draws.values(n, case, 3.0)) * axes.transpose();
        [matrix, draws.normal(n, n) * [1.0, 1e8, 0.0][case % 3]]
    };
    each_case::<Spectral>(SMALL_SIZES.into_iter().skip(2).chain([130]), draw, |[matrix, u], found| {
        let eigen = matrix.self_adjoint_eigen(Side::Lower).unwrap();
        let values: Vec<_> = eigen.S().column_vector().iter().copied().collect();
        let squares = (u.row(0) * eigen.U()).iter().map(|component| component * component).collect();
        for (found, &expected) in ascending(&found[0]).into_iter().zip(&values) {
            assert_within(found, expected, 3e-14);
        }
        let expected = [values, squares];
        for function in [f64::sqrt, f64::recip, f64::exp] {
            assert_within(
                integral(found, function),
                integral(&expected, function),
                1e-11 * integral(&expected, function),
            );
        }
    });
}

struct Gauss;

impl Kernel for Gauss {
    #[simd]
    fn run<V: Real, D: Dim>(points: Matrix<V, D>, weights: Matrix<V, D>) -> Vec<Vec<V>> {
        let rule = Rule::gauss(6_usize, points.row(0), weights.row(0));
        vec![rule.nodes.to_vec(), rule.weights.to_vec()]
    }
}

#[test]
fn gauss_rule_keeps_the_moments() {
    let draw = |draws: &mut Draws, n, case| {
        let points = draws.values(n, case, 3.0);
        let weights = draws.values(n, case / 4, 12.0);
        [Mat::from_fn(n, n, |_, j| 2.0 * points[j] - 1.0), Mat::from_fn(n, n, |_, j| weights[j])]
    };
    each_case::<Gauss>(SMALL_SIZES, draw, |case, found| {
        let measure = case.each_ref().map(|matrix| matrix.row(0).iter().copied().collect());
        for power in 0..12 {
            let moment = |rule: &[Vec<f64>]| integral(rule, |x| x.powi(power));
            assert_within(moment(found), moment(&measure), 1e-12 * integral(&measure, |_| 1.0));
        }
    });
}
