//! What a pass over the points gathers.

use crate::Form;
use crate::stage::triangle;

/// The weighted sum of the log density, and then the moments of each component: its sums of 1, u and uuᵀ, where
/// u = L⁻¹(x − μ) and each point counts by the component's share in it. In that frame even a thin component is round.
///
/// The uuᵀ are packed lower triangles, or for diagonal components only their diagonals.
pub(crate) struct Sums {
    pub values: Vec<f64>,
    pub dim: usize,
    pub form: Form,
}

impl Sums {
    /// The values of one component.
    pub fn each(dim: usize, form: Form) -> usize {
        1 + dim + if form == Form::Diagonal { dim } else { triangle(dim) }
    }

    pub fn likelihood(&self) -> f64 {
        self.values[0]
    }

    pub fn all_moments(&self) -> &[f64] {
        &self.values[1..]
    }

    /// The sums of 1, u and uuᵀ.
    pub fn moments(&self, component: usize) -> (f64, &[f64], &[f64]) {
        let each = Self::each(self.dim, self.form);
        let own = &self.all_moments()[component * each..][..each];
        (own[0], &own[1..=self.dim], &own[1 + self.dim..])
    }
}
