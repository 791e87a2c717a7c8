//! The asset manager and streaming, on a simulated disk.

pub(crate) mod budget;
pub(crate) mod costs;
pub(crate) mod decoding;
pub(crate) mod editing;
pub(crate) mod endless;
pub(crate) mod generating;
pub(crate) mod identity;
pub(crate) mod listing;
pub(crate) mod loading;
pub(crate) mod outages;
pub(crate) mod pressure;
pub(crate) mod reloading;
pub mod rig;
pub(crate) mod serving;
pub(crate) mod sources;
pub(crate) mod streaming;
pub(crate) mod ticking;
pub(crate) mod trees;
pub(crate) mod views;
pub mod voxels;
