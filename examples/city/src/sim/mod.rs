//! The simulation. It never looks at what has loaded and takes its sines from `libm`, so it gives
//! the same bits on every machine.

mod camera;
mod fountains;
mod traffic;

pub use camera::{Camera, Controls};
pub(crate) use fountains::Fountains;
pub(crate) use traffic::Traffic;

use crate::layout::{CITY, TALLEST, unit};
use glam::Vec3;
use std::f32::consts::TAU;

/// The seconds that one frame simulates.
pub const STEP: f32 = 1.0 / 60.0;

const BALLOONS: u32 = 50;

/// Where something is, and its heading from +X towards +Z.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Pose {
    pub(crate) position: Vec3,
    pub(crate) yaw: f32,
}

/// Each balloon drifts in a circle and bobs, just above the towers.
pub(crate) fn balloons(frame: u32) -> impl Iterator<Item = Pose> {
    (0..BALLOONS).map(move |index| {
        let yaw = unit(index, 0) * TAU + frame as f32 * STEP * 0.1;
        let height = TALLEST + 0.4 * unit(index, 1) + 0.2 * libm::sinf(yaw * 5.0);
        let home = Vec3::new(unit(index, 2) * CITY, height, unit(index, 3) * CITY);
        Pose { position: home + Vec3::new(libm::cosf(yaw), 0.0, libm::sinf(yaw)) * 6.0, yaw }
    })
}

/// FNV-1a over the bits of every pose.
pub(crate) fn hash(poses: impl Iterator<Item = Pose>) -> u64 {
    let words = poses.flat_map(|pose| pose.position.extend(pose.yaw).to_array());
    words.flat_map(f32::to_le_bytes).fold(0xcbf2_9ce4_8422_2325, |hash, byte| {
        (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)
    })
}
