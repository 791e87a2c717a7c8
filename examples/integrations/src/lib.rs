//! framemill with wgpu. The tile game and the hecs world are the programs in `src/bin`.

#[cfg(feature = "wgpu")]
pub mod texture;
