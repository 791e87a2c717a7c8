//! The street plan, which the generator, the simulation and the streamer all follow.
//!
//! The city is a square grid of regions. Roads run along their borders, and each holds a park or
//! a block of three by three lots. Y is up.

use glam::Vec3;

/// Where the generated files are mounted, out of the way of anyone's models.
pub const MOUNT: &str = ".city";

/// Regions along each side of the city.
pub const REGIONS: u32 = 20;
/// The side of a region.
pub const REGION: f32 = 9.0;
/// The side of the city.
pub const CITY: f32 = REGIONS as f32 * REGION;
/// The side of a lot.
pub const LOT: f32 = 2.0;
/// Taller models are shrunk to this, which is under the autopilot.
pub const TALLEST: f32 = 6.0;

/// The grid position of every region, row by row.
pub fn regions() -> impl Iterator<Item = [u32; 2]> {
    (0..REGIONS).flat_map(|z| (0..REGIONS).map(move |x| [x, z]))
}

/// The middle of a region, on the ground.
pub fn centre([x, z]: [u32; 2]) -> Vec3 {
    Vec3::new((x as f32 + 0.5) * REGION, 0.0, (z as f32 + 0.5) * REGION)
}

/// Whether a region is a park, with a fountain in its middle.
pub fn is_park([x, z]: [u32; 2]) -> bool {
    (x + 3 * z + random(z, 1) % 3).is_multiple_of(8)
}

/// The file that describes a region.
pub fn region_path([x, z]: [u32; 2]) -> String {
    format!("regions/{x}_{z}.json")
}

/// The sides of the three ground textures of a region, coarse to fine.
pub const GROUND_SIDES: [u32; 3] = [32, 128, 512];

/// One of a region's ground textures.
pub fn ground_path([x, z]: [u32; 2], level: usize) -> String {
    format!("ground/{x}_{z}_{}.png", GROUND_SIDES[level])
}

/// Well-mixed bits that depend on the arguments alone.
pub fn random(a: u32, b: u32) -> u32 {
    let mut bits = a.wrapping_mul(0x9e37_79b1) ^ b.wrapping_add(1).wrapping_mul(0x85eb_ca77);
    for _ in 0..2 {
        bits = (bits ^ (bits >> 15)).wrapping_mul(0x2c1b_3c6d);
    }
    bits ^ (bits >> 16)
}

/// As [`random`], in `0.0..1.0`.
pub fn unit(a: u32, b: u32) -> f32 {
    (random(a, b) >> 8) as f32 / (1 << 24) as f32
}

/// The number of different cars, and of balloons.
pub const LIVERIES: u32 = 6;

/// A generated model.
pub fn model_path(kind: &str, index: u32) -> String {
    format!("models/{kind}_{index}.gltf")
}
