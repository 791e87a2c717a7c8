//! The land as nature made it: its height and its colour at any place.

use fastnoise_lite::FastNoiseLite;
use glam::{DVec2, FloatExt, Vec3, vec3};

/// No mountain is higher than this many metres above the sea.
pub const HIGHEST: f32 = 2048.0;
/// Towards the sun.
pub const SUN: Vec3 = vec3(-0.1, 0.42, -0.902);

pub struct Land(FastNoiseLite);

/// The ground at one place.
pub struct Ground {
    /// Below zero under the sea.
    pub height: f32,
    pub normal: Vec3,
    /// How much has been dug away.
    pub dug: f32,
}

impl Land {
    pub fn new() -> Self {
        let mut noise = FastNoiseLite::with_seed(7);
        noise.set_frequency(Some(1.0));
        Self(noise)
    }

    /// From -1 to 1, in hills that are about `width` metres wide.
    fn noise(&self, at: DVec2, width: f64) -> f32 {
        self.0.get_noise_2d(at.x / width, at.y / width)
    }

    pub fn height(&self, at: DVec2) -> f32 {
        let inland = self.noise(at, 15_000.0) + 0.3 * self.noise(at, 3_700.0);
        let mut ridges = 0.0;
        let mut bumps = 0.0;
        let mut width = 5_200.0;
        let mut roughness: f32 = 1.0;
        for _ in 0..10 {
            let noise = self.noise(at, width);
            let ridge = (1.0 - noise.abs()).powi(2);
            ridges += ridge * roughness * width as f32;
            bumps += noise * width.min(900.0) as f32;
            // Crests are rugged, and valleys smooth.
            roughness = (roughness * (0.45 + ridge)).min(1.0);
            width /= 2.13;
        }
        let mountains = ramp(-0.25, 0.75, inland).powi(2);
        (55.0 + 130.0 * inland + 0.013 * bumps + 0.16 * mountains * ridges).min(HIGHEST)
    }

    /// The colour of the ground in sunlight, with linear components.
    pub fn colour(&self, at: DVec2, ground: &Ground) -> Vec3 {
        let patches = self.noise(at, 420.0) + 0.5 * self.noise(at, 61.0);
        let grain = self.noise(at, 9.0) + 0.6 * self.noise(at, 1.7);
        let Ground { height, normal, dug } = *ground;
        let altitude = height + 70.0 * patches + 12.0 * grain;

        let meadow =
            vec3(0.13, 0.21, 0.035).lerp(vec3(0.25, 0.23, 0.08), ramp(150.0, 650.0, altitude));
        let wooded = ramp(-0.3, 0.8, patches + 0.3 * grain) * (1.0 - ramp(380.0, 560.0, altitude));
        let bare = ramp(0.86, 0.74, normal.y).max(ramp(620.0, 800.0, altitude));
        let snowy = ramp(700.0, 820.0, altitude) * ramp(0.4, 0.58, normal.y);
        let colour = meadow
            .lerp(vec3(0.03, 0.085, 0.03), wooded)
            .lerp(vec3(0.5, 0.43, 0.27), ramp(3.0, 1.2, height))
            .lerp(vec3(0.21, 0.18, 0.16), bare)
            .lerp(vec3(0.2, 0.1, 0.045), ramp(0.0, 0.5, dug));
        let colour = (colour * (1.0 + 0.09 * grain)).lerp(Vec3::splat(0.75), snowy);

        let sunlight = vec3(1.45, 1.25, 0.98) * normal.dot(SUN).max(0.0);
        let skylight = vec3(0.24, 0.32, 0.48) * normal.y;
        let water = vec3(0.05, 0.27, 0.27).lerp(vec3(0.008, 0.06, 0.13), ramp(0.0, -22.0, height));
        (colour * (sunlight + skylight)).lerp(water, ramp(0.3, -1.5, height))
    }
}

/// Rises smoothly from 0 at `start` to 1 at `end`.
pub fn ramp(start: f32, end: f32, value: f32) -> f32 {
    let share = f32::inverse_lerp(start, end, value).clamp(0.0, 1.0);
    share * share * (3.0 - 2.0 * share)
}
