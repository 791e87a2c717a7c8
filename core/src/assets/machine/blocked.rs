//! Loads that wait for room, in the order in which they get it.

use crate::assets::Size;
use crate::assets::rank::{Class, Rank};
use alloc::collections::BTreeMap;
use core::cmp::Reverse;
use core::ops::Bound::{Excluded, Unbounded};

/// A load's place in line; the least goes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Turn {
    class: Reverse<Class>,
    /// Finishing frees the decoded bytes, so it goes before work that needs more.
    finishing: Reverse<bool>,
    rank: Reverse<Rank>,
    age: u64,
    pub(super) index: u32,
}

impl Turn {
    pub(super) fn new(rank: Rank, finishing: bool, age: u64, index: u32) -> Self {
        let class = Reverse(rank.class());
        Self { class, finishing: Reverse(finishing), rank: Reverse(rank), age, index }
    }

    pub(super) fn rank(self) -> Rank {
        self.rank.0
    }
}

/// Each load with the further bytes it needs.
#[derive(Default)]
pub(super) struct Blocked {
    /// Room is being made for these, and later loads may not take it.
    waiting: BTreeMap<Turn, Size>,
    claimed: Size,
    /// Optional loads for which no room can be made. They hold nobody up.
    starved: BTreeMap<Turn, Size>,
}

impl Blocked {
    pub(super) fn wait(&mut self, turn: Turn, need: Size) {
        self.remove(turn);
        self.waiting.insert(turn, need);
        self.claimed += need;
    }

    pub(super) fn starve(&mut self, turn: Turn, need: Size) {
        self.remove(turn);
        self.starved.insert(turn, need);
    }

    pub(super) fn remove(&mut self, turn: Turn) {
        match self.waiting.remove(&turn) {
            Some(need) => self.claimed -= need,
            None => drop(self.starved.remove(&turn)),
        }
    }

    pub(super) fn is_starved(&self, turn: Turn) -> bool {
        self.starved.contains_key(&turn)
    }

    pub(super) fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub(super) fn first_waiting(&self) -> Option<(Turn, Size)> {
        self.waiting.first_key_value().map(|(&turn, &need)| (turn, need))
    }

    /// The room that the load at `turn` must leave to others.
    pub(super) fn claimed_before(&self, turn: Turn) -> Size {
        match self.first_waiting() {
            Some((first, _)) if first < turn => self.claimed,
            _ => Size::ZERO,
        }
    }

    /// The next load after `turn`, waiting or starved.
    pub(super) fn after(&self, turn: Option<Turn>) -> Option<(Turn, Size)> {
        let range = (turn.map_or(Unbounded, Excluded), Unbounded);
        let firsts = self.waiting.range(range).take(1).chain(self.starved.range(range).take(1));
        firsts.map(|(&turn, &need)| (turn, need)).min_by_key(|&(turn, _)| turn)
    }

    /// The loads after `turn`, roughly last first.
    pub(super) fn behind(&self, turn: Turn) -> impl Iterator<Item = u32> {
        let range = (Excluded(turn), Unbounded);
        let behind = self.starved.range(range).rev().chain(self.waiting.range(range).rev());
        behind.map(|(turn, _)| turn.index)
    }
}
