//! What limited-memory BFGS remembers of its last steps.

use std::collections::VecDeque;

use crate::memory;
use crate::slices::add_multiple;

pub(crate) struct Secant {
    step: Vec<f64>,
    /// The rise in the gradient along the step.
    pub change: Vec<f64>,
    /// Their inner product.
    pub bend: f64,
}

pub(crate) struct Secants<F> {
    inner: F,
    most: usize,
    kept: VecDeque<Secant>,
}

impl<F: Fn(&[f64], &[f64]) -> f64> Secants<F> {
    pub fn new(most: usize, inner: F) -> Self {
        Self { inner, most, kept: VecDeque::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.kept.is_empty()
    }

    pub fn clear(&mut self) {
        self.kept.clear();
    }

    /// Notes a step with the steepest descents at its ends. If the cost was not convex along it, all is forgotten.
    pub fn learn(&mut self, step: Vec<f64>, before: Vec<f64>, after: &[f64]) -> Option<&Secant> {
        let mut change = before;
        add_multiple(&mut change, -1.0, after);
        let bend = (self.inner)(&step, &change);
        if !(bend > 0.0 && bend.is_normal()) {
            self.clear();
            return None;
        }
        if self.kept.len() == self.most {
            self.kept.pop_front();
        }
        self.kept.push_back(Secant { step, change, bend });
        self.kept.back()
    }

    /// The quasi-Newton step. In directions that no step has explored, `guess` turns a descent into a step.
    pub fn step(&self, descent: &[f64], guess: impl FnOnce(&mut [f64])) -> Vec<f64> {
        let mut step = memory::copy(descent);
        let mut shares = Vec::new();
        for secant in self.kept.iter().rev() {
            let share = (self.inner)(&secant.step, &step) / secant.bend;
            add_multiple(&mut step, -share, &secant.change);
            shares.push(share);
        }
        guess(&mut step);
        for (secant, share) in self.kept.iter().zip(shares.into_iter().rev()) {
            let excess = share - (self.inner)(&secant.change, &step) / secant.bend;
            add_multiple(&mut step, excess, &secant.step);
        }
        step
    }
}
