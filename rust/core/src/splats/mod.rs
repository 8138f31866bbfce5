//! Levels of detail for scenes of Gaussian splats.
//!
//! The constants here are pure numbers, and each length or colour that they scale is measured in the scene. They are
//! round values from the flat optimum of the PSNR of a captured scene, which `benches/splats.py` measures, and of a
//! generated one with a distant sky.

mod footprint;
mod importance;
mod levels;
mod scene;

pub use levels::SplatLevel;
pub use scene::Splats;
