//! The loads under way.
//!
//! A load's step, rank and charge change only here, and each change files it again. So it is
//! always in the lane for its step, and the ledger always has what it is charged.

use super::budget::ledger::Ledger;
use super::inputs::Inputs;
use super::lanes::{Filing, Lanes, Move, Turn};
use super::records::Record;
use super::step::{PollNote, Step};
use super::tables::{DirtySet, SparseMap};
use crate::assets::identity::rank::{Class, Rank};
use crate::assets::machine::protocol::{Attempt, RecordId, SourceId};
use crate::assets::machine::recipes::Recipe;
use crate::assets::source::Payload;
use crate::assets::{AssetError, Size};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::{replace, take};
use core::time::Duration;

/// The boxes of ended loads that are kept for new ones. Another thread often allocated one, and
/// freeing it would wait, with the lock held, for that thread's share of the allocator.
const MOST_SPARES: usize = 512;

pub(crate) struct Load {
    attempt: Attempt,
    /// Kept through restarts, so that the oldest load always gets through.
    age: u64,
    rank: Rank,
    step: Step,
    charge: Size,
    recipe: Recipe,
    is_part: bool,
    pub(crate) began: Duration,
    /// The part of the charge that is spoken for. The rest is credit.
    pub(crate) used: Size,
    /// The credit that it keeps, being known to need it.
    pub(crate) expected: Size,
    /// What it took while it was decoded, once that is over.
    pub(crate) earlier_peak: Size,
    /// The mount that was last asked for its own file.
    pub(crate) mount: Option<SourceId>,
    pub(crate) bytes_read: u64,
    pub(crate) has_begun_generating: bool,
    /// The highest progress that has been reported for it.
    pub(crate) progress: f32,
    pub(crate) inputs: Inputs,
    /// A further file that has arrived, until the loader takes it.
    pub(crate) delivery: Option<Box<Result<Payload, AssetError>>>,
    /// The records that the loader has named.
    pub(crate) claims: Vec<RecordId>,
    /// Whether it has given up a read for a more urgent one, which a load does only once.
    pub(crate) has_yielded: bool,
}

impl Load {
    pub(crate) fn attempt(&self) -> Attempt {
        self.attempt
    }

    pub(crate) fn turn(&self) -> Turn {
        Turn::new(self.rank, self.age, self.attempt.record)
    }

    pub(crate) fn age(&self) -> u64 {
        self.age
    }

    pub(crate) fn step(&self) -> &Step {
        &self.step
    }

    pub(crate) fn charge(&self) -> Size {
        self.charge
    }

    pub(crate) fn recipe(&self) -> Recipe {
        self.recipe
    }

    /// Whether it has got as far as its file's bytes, or its generator.
    pub(crate) fn has_done_work(&self) -> bool {
        self.bytes_read > 0 || self.has_begun_generating
    }

    /// The charge that it waits for, if it waits for room.
    pub(crate) fn want(&self) -> Size {
        self.step.block().map_or(Size::ZERO, |block| block.want)
    }

    /// The most that it is known to take at once.
    pub(crate) fn known_peak(&self) -> Size {
        self.expected.max(self.used).max(self.want()).max(self.earlier_peak)
    }

    /// What the loader has done so far in the poll that is running, if one is.
    pub(crate) fn note_mut(&mut self) -> Option<&mut PollNote> {
        match &mut self.step {
            Step::Running(note) => Some(note),
            _ => None,
        }
    }

    fn filing(&self) -> Filing<'_> {
        Filing {
            turn: self.turn(),
            step: &self.step,
            charge: self.charge,
            is_part: self.is_part,
            has_finisher: self.recipe.finisher().is_some(),
        }
    }
}

/// What an attempt leaves behind. Whoever gets it must account for its charge and its claims.
#[must_use]
pub(crate) struct Remains {
    pub(crate) attempt: Attempt,
    pub(crate) step: Step,
    pub(crate) charge: Size,
    pub(crate) used: Size,
    pub(crate) delivery: Option<Box<Result<Payload, AssetError>>>,
    pub(crate) claims: Vec<RecordId>,
}

#[derive(Default)]
pub(crate) struct Loads {
    loads: SparseMap<Box<Load>>,
    #[allow(clippy::vec_box)]
    spares: Vec<Box<Load>>,
    lanes: Lanes,
    /// Numbers attempts, and dates loads.
    serial: u64,
    state_dirty: DirtySet,
    starved_dirty: bool,
    /// The first starved load that lacks only room which other optional assets have.
    edge: Option<Turn>,
    /// While detail is being pushed out of the budget, the room that more of it must leave spare.
    detail_margin: Size,
}

impl Loads {
    pub(crate) fn len(&self) -> usize {
        self.loads.len()
    }

    pub(crate) fn lanes(&self) -> &Lanes {
        &self.lanes
    }

    pub(crate) fn get(&self, id: RecordId) -> Option<&Load> {
        self.loads.get(id).map(Box::as_ref)
    }

    pub(crate) fn step(&self, id: RecordId) -> Option<&Step> {
        self.get(id).map(Load::step)
    }

    /// Whether the attempt has neither ended nor been given up.
    pub(crate) fn is_current(&self, attempt: Attempt) -> bool {
        self.get(attempt.record).is_some_and(|load| load.attempt == attempt)
    }

    /// No load so far has a greater age.
    pub(crate) fn newest_age(&self) -> u64 {
        self.serial
    }

    pub(crate) fn new_attempt(&mut self, record: RecordId) -> Attempt {
        self.serial += 1;
        Attempt { record, serial: self.serial as u32 }
    }

    /// Gives a record a load, which the caller moves on to its first step.
    pub(crate) fn begin(&mut self, id: RecordId, record: &Record, now: Duration) {
        debug_assert!(self.get(id).is_none());
        let load = Load {
            attempt: self.new_attempt(id),
            age: self.serial,
            rank: record.rank(),
            step: Step::Changing,
            charge: Size::ZERO,
            recipe: Recipe::default(),
            is_part: record.is_part(),
            began: now,
            used: Size::ZERO,
            expected: record.size(),
            earlier_peak: Size::ZERO,
            mount: None,
            bytes_read: 0,
            has_begun_generating: false,
            progress: 0.0,
            inputs: Inputs::default(),
            delivery: None,
            claims: Vec::new(),
            has_yielded: false,
        };
        let boxed = match self.spares.pop() {
            Some(mut spare) => {
                *spare = load;
                spare
            }
            None => Box::new(load),
        };
        self.loads.insert(id, boxed);
    }

    /// Takes a load's step apart. The caller gives it another.
    pub(crate) fn take_step(&mut self, id: RecordId) -> Step {
        self.replace_step(id, Step::Changing)
    }

    pub(crate) fn replace_step(&mut self, id: RecordId, step: Step) -> Step {
        self.refile(id, |load| replace(&mut load.step, step))
    }

    pub(crate) fn set_step(&mut self, id: RecordId, step: Step) {
        let old = self.replace_step(id, step);
        debug_assert!(!old.holds_user_data(), "it would be dropped under the lock");
    }

    pub(crate) fn set_recipe(&mut self, id: RecordId, recipe: Recipe) {
        self.refile(id, |load| load.recipe = recipe);
    }

    pub(crate) fn set_rank(&mut self, id: RecordId, rank: Rank) {
        self.refile(id, |load| {
            load.rank = rank;
            load.step = match replace(&mut load.step, Step::Changing) {
                Step::Starved(block) if rank.is_required() => Step::Blocked(block),
                step => step,
            };
        });
    }

    /// Changes a load's charge, whether or not that fits.
    pub(crate) fn set_charge(&mut self, id: RecordId, charge: Size, ledger: &mut Ledger) {
        if self[id].charge != charge {
            let before = self.refile(id, |load| replace(&mut load.charge, charge));
            ledger.exchange(before, charge);
        }
    }

    /// Ends the attempt. The load keeps its place in line, and the caller gives it a step.
    pub(crate) fn renew(&mut self, id: RecordId) -> Remains {
        let next = self.new_attempt(id);
        self.refile(id, |load| Remains {
            attempt: replace(&mut load.attempt, next),
            step: replace(&mut load.step, Step::Changing),
            charge: take(&mut load.charge),
            used: take(&mut load.used),
            delivery: load.delivery.take(),
            claims: take(&mut load.claims),
        })
    }

    /// Ends the load.
    pub(crate) fn end(&mut self, id: RecordId) -> Remains {
        let remains = self.renew(id);
        let mut load = self.loads.remove(id).expect("the record is loading");
        if self.spares.len() < MOST_SPARES {
            load.inputs = Inputs::default();
            self.spares.push(load);
        }
        remains
    }

    /// For when no more loads are about to begin.
    pub(crate) fn free_spares(&mut self) {
        self.spares = Vec::new();
    }

    fn refile<R>(&mut self, id: RecordId, change: impl FnOnce(&mut Load) -> R) -> R {
        let load = self.loads.get_mut(id).expect("the record is loading");
        // Whatever happens to one that waits for room may let a starved one go on.
        self.starved_dirty |= load.step.block().is_some();
        self.lanes.file(load.filing(), Move::Leave);
        let result = change(load);
        self.lanes.file(load.filing(), Move::Join);
        self.starved_dirty |= load.step.block().is_some();
        if !load.rank.is_required() {
            self.state_dirty.insert(id);
        }
        result
    }

    pub(crate) fn set_edge(&mut self, edge: Option<Turn>) {
        self.edge = edge;
    }

    /// Whether a load at `turn` comes after the point at which the budget ran out. Any gap that is
    /// left there will soon be wanted by the load that it was too small for.
    pub(crate) fn is_past_the_edge(&self, turn: Turn) -> bool {
        self.edge.is_some_and(|edge| edge < turn && self.lanes.starved.contains(edge))
    }

    /// Whether the load at `turn` must leave such a gap alone, however small the load is.
    pub(crate) fn must_keep_order(&self, turn: Turn) -> bool {
        turn.rank().class() == Class::Detail && self.is_past_the_edge(turn)
    }

    pub(crate) fn set_detail_margin(&mut self, margin: Size) {
        self.detail_margin = margin;
    }

    /// What the load at `turn` must be able to have, in order to take `need`.
    pub(crate) fn with_margin(&self, turn: Turn, need: Size) -> Size {
        match turn.rank().class() {
            Class::Detail => need + self.detail_margin.only(need.kinds()),
            _ => need,
        }
    }

    /// Takes a slot whose load may have to move in the eviction order.
    pub(crate) fn take_state_dirty(&mut self) -> Option<RecordId> {
        self.state_dirty.pop()
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.state_dirty.is_empty()
    }

    /// Whether the loads that wait for room have changed since this was last asked.
    pub(crate) fn take_starved_dirty(&mut self) -> bool {
        take(&mut self.starved_dirty)
    }

    pub(crate) fn is_starved_dirty(&self) -> bool {
        self.starved_dirty
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn audit(&self, ids: impl Iterator<Item = RecordId>) {
        let mut lanes = Lanes::default();
        for load in ids.filter_map(|id| self.get(id)) {
            assert!(!matches!(load.step, Step::Changing));
            lanes.file(load.filing(), Move::Join);
        }
        assert!(lanes == self.lanes, "a load is in the wrong lane");
    }
}

impl core::ops::Index<RecordId> for Loads {
    type Output = Load;

    fn index(&self, id: RecordId) -> &Load {
        self.get(id).expect("the record is loading")
    }
}

impl core::ops::IndexMut<RecordId> for Loads {
    fn index_mut(&mut self, id: RecordId) -> &mut Load {
        self.loads.get_mut(id).expect("the record is loading")
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::super::records::Records;
    use super::super::step::{Block, Fetch, Resume};
    use super::*;
    use crate::assets::AssetPath;
    use crate::assets::identity::key::{Key, TypeInfo};
    use crate::assets::identity::node::Nodes;

    #[test]
    fn a_load_is_always_in_the_lane_for_its_step() {
        let mut records = Records::new(0, 0);
        let mut loads = Loads::default();
        let mut ledger = Ledger::new(Size::MAX);
        let key = Key::new(AssetPath::unchecked("a"), TypeInfo::of::<()>());
        let id = records.create(&mut Nodes::new(), &key, None, None);
        loads.begin(id, &records[id], Duration::ZERO);
        let block = Block::new(Size::ram(100), Resume::Read(Fetch::own_file(None)));
        loads.set_step(id, Step::Starved(block));
        loads.set_charge(id, Size::ram(30), &mut ledger);
        assert_eq!(loads.lanes().least_starved_need(), Size::ram(70));
        assert_eq!((loads.lanes().earmarked, ledger.charged()), (Size::ZERO, Size::ram(30)));

        loads.set_rank(id, Rank::new(Class::Required, 0));
        assert!(loads.lanes().starved.is_empty(), "a required load is never starved");
        assert_eq!((loads.lanes().earmarked, loads.lanes().restartable.len()), (Size::ram(70), 1));

        let attempt = loads[id].attempt();
        assert_eq!(loads.end(id).charge, Size::ram(30));
        assert!(!loads.is_current(attempt) && *loads.lanes() == Lanes::default());
    }
}
