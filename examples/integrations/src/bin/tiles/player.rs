//! A player that walks to the nearest coin, and to the exit when none is left.

use crate::level::{Kind, Level, Place, TileSet};
use std::collections::{BTreeSet, VecDeque};

#[derive(Default)]
pub struct Player {
    pub place: Place,
    pub coins: BTreeSet<Place>,
    pub steps: usize,
    /// It has reached the exit, or cannot.
    pub has_stopped: bool,
}

impl Player {
    pub fn walk(&mut self, level: &Level, tiles: &TileSet) {
        let towards = |goal| self.first_step(level, tiles, goal);
        match towards(Kind::Coin).or_else(|| towards(Kind::Exit)) {
            Some(next) if next != self.place => (self.place, self.steps) = (next, self.steps + 1),
            _ => self.has_stopped = true,
        }
        if level.kind(tiles, self.place) == Kind::Coin {
            self.coins.insert(self.place);
        }
    }

    /// Searches breadth first.
    fn first_step(&self, level: &Level, tiles: &TileSet, goal: Kind) -> Option<Place> {
        let mut seen = BTreeSet::from([self.place]);
        let mut queue = VecDeque::from([(self.place, None)]);
        while let Some((place @ (y, x), first)) = queue.pop_front() {
            if level.kind(tiles, place) == goal && !self.coins.contains(&place) {
                return first.or(Some(place));
            }
            for next in [(y.wrapping_sub(1), x), (y + 1, x), (y, x.wrapping_sub(1)), (y, x + 1)] {
                if level.kind(tiles, next) != Kind::Solid && seen.insert(next) {
                    queue.push_back((next, first.or(Some(next))));
                }
            }
        }
        None
    }
}
