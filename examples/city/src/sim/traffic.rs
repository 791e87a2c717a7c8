//! Cars and their traffic lights, as an ordered task list.

use super::{Pose, STEP};
use crate::layout::{CITY, REGION, REGIONS, unit};
use framemill::Pool;
use framemill::assets::BoxError;
use framemill::tasks::{Context, Denied, Game, Stage, Task, TaskList, Which};
use glam::Vec3;
use std::f32::consts::FRAC_PI_2;

const CARS_A_LANE: u32 = 12;
const SPEED: f32 = 2.6;
/// From the middle of a crossing to where a car waits.
const STOP_LINE: f32 = 2.1;
/// The steps for which one axis has a green light, and for which both then have red.
const GREEN: u32 = 240;
const CLEARING: u32 = 90;

/// The lights change first, so every car sees the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Lights,
    Car,
}

struct Streets;

impl Game for Streets {
    type Kind = Kind;
    /// Whether traffic along X, and along Z, may go.
    type World = [bool; 2];
    type Host = ();
    type Event = ();
}

struct Lights {
    step: u32,
}

impl Task<Streets> for Lights {
    fn update(&mut self, cx: &mut Context<Streets>) -> Result<(), Denied> {
        let turn = GREEN + CLEARING;
        self.step = (self.step + 1) % (2 * turn);
        *cx.world_mut()? = [0, 1].map(|axis| self.step / turn == axis && self.step % turn < GREEN);
        Ok(())
    }
}

struct Car {
    /// Quarter turns from +X towards +Z.
    heading: u32,
    /// Where its road crosses the other axis.
    road: f32,
    along: f32,
    speed: f32,
}

impl Task<Streets> for Car {
    fn update(&mut self, cx: &mut Context<Streets>) -> Result<(), Denied> {
        let to_line = REGION - (self.along + STOP_LINE) % REGION;
        let is_green = cx.world()?[self.heading as usize % 2];
        let limit = if is_green { SPEED } else { (2.0 * (to_line - 0.05)).clamp(0.0, SPEED) };
        self.speed = (self.speed + 2.5 * STEP).min(limit);
        self.along = (self.along + self.speed * STEP) % CITY;
        Ok(())
    }
}

impl Car {
    fn pose(&self) -> Pose {
        let back = CITY - self.along;
        let lane = 0.42;
        let [x, z] = [
            [self.along, self.road + lane],
            [self.road - lane, self.along],
            [back, self.road - lane],
            [self.road + lane, back],
        ][self.heading as usize];
        Pose { position: Vec3::new(x, 0.0, z), yaw: self.heading as f32 * FRAC_PI_2 }
    }
}

pub(crate) struct Traffic {
    tasks: TaskList<Streets>,
    green: [bool; 2],
}

impl Traffic {
    pub(crate) fn new() -> Result<Self, BoxError> {
        let mut tasks = TaskList::new(1 + (4 * REGIONS * CARS_A_LANE) as usize);
        tasks.spawn(Kind::Lights, Lights { step: 0 })?;
        // A lane's cars start over a block apart and keep the same pace, so they need not look.
        for lane in 4..4 * REGIONS {
            for car in 0..CARS_A_LANE {
                let along = (car as f32 + unit(lane, 0)) * CITY / CARS_A_LANE as f32;
                let road = (lane / 4) as f32 * REGION;
                tasks.spawn(Kind::Car, Car { heading: lane % 4, road, along, speed: SPEED })?;
            }
        }
        Ok(Self { tasks, green: [false; 2] })
    }

    pub(crate) fn step(&mut self, pool: &Pool) {
        let run = self.tasks.run(pool, Stage::UPDATE, &mut self.green, &mut ());
        run.expect("tasks that run in order may touch anything");
    }

    pub(crate) fn poses(&self) -> impl Iterator<Item = Pose> {
        self.tasks.iter(Which::Kind(Kind::Car)).map(Car::pose)
    }
}
