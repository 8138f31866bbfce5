//! Levels of detail for scenes of Gaussian splats.
//!
//! The constants here are pure numbers, and each length or colour that they scale is measured in the scene. The PSNR
//! changes little around their values, on both the captured and the generated scene of `benches/splats.py`.

mod footprint;
mod importance;
mod levels;
mod scene;

pub use levels::SplatLevel;
pub use scene::Splats;
