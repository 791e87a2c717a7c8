//! The fixed course of a headless run: dig, fly off until the digs are evicted, and come back.
//!
//! Each stage waits for what it needs, so a slow machine takes more frames over it.

use crate::digs::{CRATER_DEPTH, Patch};
use crate::game::{Game, SIGHT, START};
use crate::tiles::{LEAF, ROOT, Square};
use framemill::assets::Request;
use glam::{DVec2, DVec3};
use std::collections::HashMap;
use std::f32::consts::PI;

/// Relative to the start, in whole metres so that each has a vertex at its centre.
const CRATERS: [[f64; 2]; 5] =
    [[56.0, -24.0], [52.0, 9.0], [68.0, -8.0], [64.0, 16.0], [84.0, 30.0]];
const METRES_A_FRAME: f64 = 8.0;
const FURTHEST: f64 = 1_400.0;
const ALTITUDE: f64 = 26.0;

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Arriving,
    Digging,
    Leaving,
    Returning,
}

#[derive(Default)]
pub struct Course {
    stage: Stage,
    /// How far east of the start the camera is.
    away: f64,
    has_seen_roots: bool,
    pub holes: u32,
    pub edits_made: usize,
    pub edits_found: usize,
}

fn craters() -> impl Iterator<Item = DVec2> {
    CRATERS.into_iter().map(|offset| START + DVec2::from(offset))
}

impl Course {
    /// Moves the camera and digs, before the frame's update.
    pub fn steer(&mut self, game: &mut Game) {
        let is_dug =
            |at: &DVec2| depth_drawn(game, *at).is_some_and(|depth| depth > 0.9 * CRATER_DEPTH);
        let dug = craters().filter(is_dug).count();
        match self.stage {
            Stage::Arriving if craters().all(|at| depth_drawn(game, at).is_some()) => {
                self.stage = Stage::Digging
            }
            Stage::Arriving => {}
            // The next one waits until the last one shows.
            Stage::Digging if dug < self.edits_made => {}
            Stage::Digging => match craters().nth(self.edits_made) {
                Some(centre) => {
                    game.dig(centre);
                    self.edits_made += 1;
                }
                None => self.stage = Stage::Leaving,
            },
            Stage::Leaving if self.away >= FURTHEST && are_digs_evicted(game) => {
                self.stage = Stage::Returning
            }
            Stage::Leaving => self.away += METRES_A_FRAME,
            Stage::Returning => {
                self.away = (self.away - METRES_A_FRAME).max(0.0);
                self.edits_found = dug;
            }
        }

        let place = START + DVec2::X * self.away;
        let ground = f64::from(game.land.height(place).max(0.0));
        game.camera.position = DVec3::new(place.x, ground + ALTITUDE, place.y);
        // It looks where it is going, and turns to the craters again once it is back.
        let yaw = if self.stage == Stage::Returning && self.away > 0.0 { PI } else { 0.0 };
        game.camera.yaw += (yaw - game.camera.yaw).clamp(-0.1, 0.1);
    }

    /// Counts the frame as a hole unless the tiles of each root in sight add up to its area.
    pub fn check_cover(&mut self, game: &Game) {
        let mut areas = HashMap::new();
        for (square, ..) in game.tiles() {
            *areas.entry(Square::around(square.corner(), ROOT)).or_insert(0) += square.size.pow(2);
        }
        let eye = DVec2::new(game.camera.position.x, game.camera.position.z);
        let reach = (SIGHT / ROOT as f32).ceil() as i32;
        let offsets = (-reach..=reach)
            .flat_map(|x| (-reach..=reach).map(move |z| DVec2::new(x.into(), z.into())));
        let roots = offsets.map(|offset| Square::around(eye + offset * ROOT as f64, ROOT));
        let is_in_sight = |root: &Square| {
            eye.clamp(root.corner(), root.corner() + ROOT as f64).distance(eye) <= SIGHT.into()
        };
        let is_whole = roots.filter(is_in_sight).all(|root| areas.get(&root) == Some(&ROOT.pow(2)));
        self.holes += u32::from(self.has_seen_roots && !is_whole);
        self.has_seen_roots |= is_whole;
    }
}

/// How far the drawn ground is below the natural land, if it is drawn in the finest detail there.
fn depth_drawn(game: &Game, place: DVec2) -> Option<f32> {
    let leaf = Square::around(place, LEAF);
    let (.., tile) = game.tiles().find(|&(square, ..)| square == leaf)?;
    // A leaf has a vertex at each metre.
    let vertex = place - leaf.corner();
    Some(game.land.height(place) - tile.heights.at(vertex.x as usize, vertex.y as usize))
}

/// A tile keeps its patch in memory, so by then the tiles that show the craters are gone too.
fn are_digs_evicted(game: &Game) -> bool {
    let is_loaded = |square| {
        let patch = game.assets.find::<Patch>(Request::generated(square));
        patch.is_some_and(|patch| game.assets.is_ready(patch))
    };
    !craters().flat_map(Patch::under_crater).any(is_loaded)
}
