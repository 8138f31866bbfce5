//! The kernels against faer, on every back end.

mod eigenvalues;
mod factors;
mod harness;
mod products;
mod quadrature;
mod singular_values;
