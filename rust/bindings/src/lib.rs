//! `gaussgeo._core`: arrays in, arrays out, and no mathematics.

mod arrays;
mod call;
mod clusters;
mod distances;
mod gaussians;
mod geodesics;
mod gradients;
mod mixtures;
mod neighbors;
mod splats;

#[global_allocator]
static ALLOCATOR: gaussgeo::ReserveAllocator = gaussgeo::ReserveAllocator;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::clusters::{centroid, enclosing_ball, kcenter, kmeans, kmedoids};
    #[pymodule_export]
    use crate::distances::{
        cdist, distance, fisher_rao_bounds, pdist, spd_cdist, spd_distance, spd_pdist, square_distances,
    };
    #[pymodule_export]
    use crate::gaussians::{
        concatenate, embed, from_samples, from_scale_rotation, is_valid, regularized, simd_level, simd_levels,
        spd_is_valid, spd_regularized, to_form, to_scale_rotation, unembed, variances,
    };
    #[pymodule_export]
    use crate::geodesics::{exp, geodesic, jeffreys_length, log, norm};
    #[pymodule_export]
    use crate::gradients::{cdist_gradient, distance_and_gradient};
    #[pymodule_export]
    use crate::mixtures::{
        average_by_label, cut, merge_tree, mixture_check, mixture_ise, mixture_kl, mixture_logpdf, mixture_sample,
        quantize, simplify,
    };
    #[pymodule_export]
    use crate::neighbors::{NeighborIndex, convert_ranks, nearest, ranked_by};
    #[pymodule_export]
    use crate::splats::splat_levels;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
    #[pymodule_export]
    const DENSE_FROM: usize = gaussgeo::DENSE_FROM;

    #[pymodule_init]
    fn init(_module: &pyo3::Bound<pyo3::types::PyModule>) -> pyo3::PyResult<()> {
        super::ALLOCATOR.claim_reserve();
        Ok(())
    }
}
