//! framemill with wgpu. The tile game and the hecs world are the programs in `src/bin`.

#[cfg(feature = "desktop-gpu")]
pub mod desktop;
#[cfg(feature = "wgpu")]
pub mod texture;
