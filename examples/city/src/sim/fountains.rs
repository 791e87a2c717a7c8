//! The particles: drops of water in the parks' fountains.

use super::STEP;
use crate::layout::{self, unit};
use framemill::Pool;
use glam::Vec3;

const DROPS: usize = 100_000;
const GRAVITY: f32 = 2.4;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Drop {
    /// Relative to the fountain.
    pub(crate) offset: Vec3,
    velocity: Vec3,
}

#[derive(Debug)]
pub(crate) struct Fountains {
    centres: Vec<Vec3>,
    /// Fountain by fountain.
    pub(crate) drops: Vec<Drop>,
}

impl Fountains {
    pub(crate) fn new() -> Self {
        let parks = layout::regions().filter(|&region| layout::is_park(region));
        let drops = (0..DROPS as u32).map(|index| {
            // Each starts part of the way through its first flight.
            let Drop { offset, mut velocity } = launch(index, 0);
            let age = unit(index, u32::MAX) * 2.0 * velocity.y / GRAVITY;
            let offset = offset + velocity * age - Vec3::Y * (0.5 * GRAVITY * age * age);
            velocity.y -= GRAVITY * age;
            Drop { offset, velocity }
        });
        Self { centres: parks.map(layout::centre).collect(), drops: drops.collect() }
    }

    pub(crate) fn step(&mut self, pool: &Pool, frame: u32) {
        pool.for_each_chunk(&mut self.drops, 8192, |start, drops| {
            for (index, drop) in (start as u32..).zip(drops) {
                drop.velocity.y -= GRAVITY * STEP;
                drop.offset += drop.velocity * STEP;
                if drop.offset.y < 0.0 {
                    *drop = launch(index, frame);
                }
            }
        });
    }

    /// Each fountain's place and its drops.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (Vec3, &[Drop])> {
        self.centres.iter().copied().zip(self.drops.chunks(DROPS.div_ceil(self.centres.len())))
    }
}

/// A third of the drops make the tall jet, and the rest eight arcs around it.
fn launch(index: u32, frame: u32) -> Drop {
    let jitter = |axis| unit(index, frame.wrapping_mul(3).wrapping_add(axis)) - 0.5;
    let spray = Vec3::new(jitter(0), jitter(1), jitter(2));
    let velocity = if index.is_multiple_of(3) {
        Vec3::Y * 2.7 + spray * Vec3::new(0.2, 0.7, 0.2)
    } else {
        let angle = (index % 8) as f32 * std::f32::consts::FRAC_PI_4;
        Vec3::new(0.62 * libm::cosf(angle), 1.6, 0.62 * libm::sinf(angle)) + spray * 0.1
    };
    Drop { offset: Vec3::Y * 0.3, velocity }
}
