//! The kernels against faer, on every back end.

mod dense_spectra;
mod eigenvalues;
mod factors;
mod harness;
mod products;
mod quadrature;
mod singular_values;
