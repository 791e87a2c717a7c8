//! The camera and its autopilot.

use super::STEP;
use crate::layout::{CITY, TALLEST};
use glam::Vec3;
use libm::{atan2f, cosf, remainderf, sinf};
use std::f32::consts::TAU;

const SPEED: f32 = 11.0;
/// The autopilot's height, which clears the balloons.
const CRUISE: f32 = TALLEST + 2.2;

/// What the player asks for, each from -1 to 1.
#[derive(Clone, Copy, Debug, Default)]
pub struct Controls {
    /// Ahead or back.
    pub forward: f32,
    /// Right or left.
    pub turn: f32,
    /// Up or down.
    pub climb: f32,
}

/// Where the picture is taken from.
#[derive(Clone, Copy, Debug)]
pub struct Camera {
    /// The eye.
    pub position: Vec3,
    /// The heading in radians, from +X towards +Z.
    pub yaw: f32,
    /// Units a second.
    pub velocity: Vec3,
    controls: Controls,
    waypoint: u32,
}

impl Default for Camera {
    fn default() -> Self {
        let position = Vec3::new(0.3 * CITY, CRUISE, 0.25 * CITY);
        Self {
            position,
            yaw: 0.5,
            velocity: Vec3::ZERO,
            controls: Controls::default(),
            waypoint: 0,
        }
    }
}

impl Camera {
    /// The level direction it faces.
    pub fn heading(&self) -> Vec3 {
        Vec3::new(cosf(self.yaw), 0.0, sinf(self.yaw))
    }

    /// Flies one step, on autopilot if there are no controls.
    pub(crate) fn fly(&mut self, controls: Option<Controls>) {
        let wanted = controls.unwrap_or_else(|| self.autopilot());
        let ease = |now: &mut f32, to: f32| *now += (to.clamp(-1.0, 1.0) - *now) * 5.0 * STEP;
        ease(&mut self.controls.forward, wanted.forward);
        ease(&mut self.controls.turn, wanted.turn);
        ease(&mut self.controls.climb, wanted.climb);
        let Controls { forward, turn, climb } = self.controls;
        self.yaw = remainderf(self.yaw + turn * 1.5 * STEP, TAU);
        self.velocity = (self.heading() * forward + Vec3::Y * climb * 0.4) * SPEED;
        self.position = (self.position + self.velocity * STEP)
            .clamp(Vec3::new(0.0, 0.8, 0.0), Vec3::new(CITY, 16.0, CITY));
    }

    /// Steers along the lines of a seven-pointed star, which cross the whole city.
    fn autopilot(&mut self) -> Controls {
        let angle = 0.3 + (self.waypoint * 2 % 7) as f32 * TAU / 7.0;
        let to_x = CITY * (0.5 + 0.27 * cosf(angle)) - self.position.x;
        let to_z = CITY * (0.5 + 0.27 * sinf(angle)) - self.position.z;
        if to_x * to_x + to_z * to_z < 20.0 * 20.0 {
            self.waypoint = (self.waypoint + 1) % 7;
        }
        Controls {
            forward: 1.0,
            turn: remainderf(atan2f(to_z, to_x) - self.yaw, TAU).clamp(-0.45, 0.45),
            climb: CRUISE - self.position.y,
        }
    }
}
