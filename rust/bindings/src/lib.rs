//! `gaussgeo._core`: arrays in, arrays out, and no mathematics.

mod arrays;
mod averages;
mod call;
mod clusters;
mod comparisons;
mod distances;
mod fitting;
mod gaussians;
mod geodesics;
mod gradients;
mod matrices;
mod mixtures;
mod neighbors;
mod splats;
mod tracking;

#[global_allocator]
static ALLOCATOR: gaussgeo::ReserveAllocator = gaussgeo::ReserveAllocator;

#[pyo3::pymodule]
mod _core {
    #[pymodule_export]
    use crate::averages::{averages, from_tangent_features, potato, spd_means, tangent_features, z_scores};
    #[pymodule_export]
    use crate::clusters::{enclosing_ball, kcenter, kmeans, kmedoids};
    #[pymodule_export]
    use crate::comparisons::{mixture_cdist, mixture_geodesic};
    #[pymodule_export]
    use crate::distances::{
        cdist, distance, fisher_rao_bounds, pdist, spd_cdist, spd_distance, spd_pdist, square_distances,
    };
    #[pymodule_export]
    use crate::fitting::{em_maximize, em_start, em_summary, em_sums, fit_mixtures, responsibilities};
    #[pymodule_export]
    use crate::gaussians::{
        concatenate, embed, from_packed, from_samples, from_scale_rotation, is_valid, marginal, regularized,
        simd_level, simd_levels, spd_is_valid, to_form, to_packed, to_scale_rotation, transformed, unembed, variances,
        whitened,
    };
    #[pymodule_export]
    use crate::geodesics::{exp, geodesic, jeffreys_length, log, norm, paired_geodesic};
    #[pymodule_export]
    use crate::gradients::{cdist_gradient, distance_and_gradient};
    #[pymodule_export]
    use crate::matrices::{
        spd_expm, spd_from_gaussians, spd_from_tangent_features, spd_geodesic, spd_logm, spd_powm, spd_regularized,
        spd_tangent_features, spd_to_gaussians,
    };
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
    use crate::tracking::{leaders_by_label, merge, pixel_densities, reduce, scaled_weights};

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
