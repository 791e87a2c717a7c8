//! The lines in which loads wait, one for each thing that a load can wait for.

use super::step::Step;
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::{RecordId, SourceId};
use crate::assets::{Memory, Size};
use alloc::collections::BTreeSet;
use core::cmp::Reverse;
use core::ops::Bound::{Excluded, Unbounded};
use core::time::Duration;

/// A load's place in every line; the least goes first.
///
/// A load takes room only from what comes after it in this order, and room is given out in this
/// order too. So no two loads can take it from each other in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    rank: Reverse<Rank>,
    age: u64,
    pub(crate) record: RecordId,
}

impl Turn {
    const FIRST: Self = Self { rank: Reverse(Rank::HIGHEST), age: 0, record: RecordId::FIRST };
    const LAST: Self = Self::last_of(Rank::LOWEST);

    pub(crate) fn new(rank: Rank, age: u64, record: RecordId) -> Self {
        Self { rank: Reverse(rank), age, record }
    }

    /// Behind every load of this rank, and ahead of all lower ones.
    pub(crate) const fn last_of(rank: Rank) -> Self {
        Self { rank: Reverse(rank), age: u64::MAX, record: RecordId::LAST }
    }

    pub(crate) fn rank(self) -> Rank {
        self.rank.0
    }
}

#[derive(Default, PartialEq)]
pub(crate) struct Lane(BTreeSet<Turn>);

impl Lane {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn contains(&self, turn: Turn) -> bool {
        self.0.contains(&turn)
    }

    pub(crate) fn first(&self) -> Option<Turn> {
        self.0.first().copied()
    }

    /// The next turn after `turn`, or with none the first.
    pub(crate) fn after(&self, turn: Option<Turn>) -> Option<Turn> {
        self.0.range((turn.map_or(Unbounded, Excluded), Unbounded)).next().copied()
    }

    /// The turns between two others, last first.
    pub(crate) fn backwards(&self, after: Turn, before: Turn) -> impl Iterator<Item = Turn> {
        self.0.range((Excluded(after), Excluded(before))).rev().copied()
    }

    pub(crate) fn last(&self) -> Option<Turn> {
        self.0.last().copied()
    }
}

/// All that decides where a load is filed.
pub(crate) struct Filing<'a> {
    pub(crate) turn: Turn,
    pub(crate) step: &'a Step,
    pub(crate) charge: Size,
    pub(crate) is_part: bool,
    pub(crate) has_finisher: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Move {
    Join,
    Leave,
}

impl Move {
    fn list<T: Ord>(self, set: &mut BTreeSet<T>, item: T) {
        let changed = match self {
            Self::Join => set.insert(item),
            Self::Leave => set.remove(&item),
        };
        debug_assert!(changed, "a load is in a lane once, and leaves the lane that it joined");
    }

    fn tally(self, count: &mut usize) {
        match self {
            Self::Join => *count += 1,
            Self::Leave => *count -= 1,
        }
    }

    fn count(self, sum: &mut Size, size: Size) {
        // Wrapping keeps the sum exact even if absurd sizes have passed through it.
        *sum = match self {
            Self::Join => sum.zip(size, u64::wrapping_add),
            Self::Leave => sum.zip(size, u64::wrapping_sub),
        };
    }
}

/// Only [`Loads`](super::loads::Loads) can change these; the rules get a shared reference.
#[derive(Default, PartialEq)]
pub(crate) struct Lanes {
    pub(crate) blocked: Lane,
    pub(crate) starved: Lane,
    /// Those of both that hold bytes, which they could give up by reading their file again.
    pub(crate) restartable: Lane,
    /// Those that hold bytes which will be freed, but only once their dependencies are ready.
    pub(crate) parkable: Lane,
    pub(crate) runnable: Lane,
    pub(crate) finishable: Lane,
    /// Those with a value or an error for the tick to show.
    pub(crate) ended: Lane,
    readable: BTreeSet<(Option<SourceId>, Turn)>,
    backing_off: BTreeSet<(Duration, RecordId)>,
    /// For each kind of memory, how much more of it each starved load needs.
    starved_needs: [BTreeSet<(u64, RecordId)>; 2],

    /// How much more the blocked loads need, together.
    pub(crate) earmarked: Size,
    /// The charges of loads that get on by themselves, and may free working bytes when they do:
    /// those that wait for a source or a device,
    transferring: Size,
    /// those that only need processor time,
    pub(crate) computing: Size,
    /// and those that await something unknown to us.
    pub(crate) suspended: Size,
    /// How many loads are at one of those steps, charged or not.
    pub(crate) active: usize,
    pub(crate) suspensions: usize,
}

impl Lanes {
    pub(super) fn file(&mut self, load: Filing<'_>, change: Move) {
        let Filing { turn, step, charge, .. } = load;
        match step {
            Step::Blocked(block) => {
                change.list(&mut self.blocked.0, turn);
                change.count(&mut self.earmarked, block.need(charge));
            }
            Step::Starved(block) => {
                change.list(&mut self.starved.0, turn);
                for (needs, memory) in self.starved_needs.iter_mut().zip(Memory::ALL) {
                    change.list(needs, (block.need(charge).get(memory), turn.record));
                }
            }
            Step::Readable(fetch) => change.list(&mut self.readable, (fetch.mount, turn)),
            Step::BackingOff(_, due) => change.list(&mut self.backing_off, (*due, turn.record)),
            Step::Runnable(_) => change.list(&mut self.runnable.0, turn),
            Step::Suspended(_) => change.tally(&mut self.suspensions),
            Step::AwaitingValue(_) if charge.get(Memory::Ram) > 0 => {
                change.list(&mut self.parkable.0, turn);
            }
            Step::Waiting(_) if load.has_finisher && charge.get(Memory::Ram) > 0 => {
                change.list(&mut self.parkable.0, turn);
            }
            Step::Finishable(_) => change.list(&mut self.finishable.0, turn),
            Step::Publishable(_) | Step::Failing(_) => change.list(&mut self.ended.0, turn),
            _ => {}
        }
        // A part cannot be read again without its whole.
        if step.block().is_some() && !charge.is_zero() && !load.is_part {
            change.list(&mut self.restartable.0, turn);
        }

        let sum = match step {
            Step::Readable(_) | Step::Reading(..) | Step::BackingOff(..) => &mut self.transferring,
            Step::Finishing => &mut self.transferring,
            Step::Runnable(_) | Step::Running(_) | Step::Finishable(_) => &mut self.computing,
            Step::Suspended(_) => &mut self.suspended,
            _ => return,
        };
        change.count(sum, charge);
        change.tally(&mut self.active);
    }

    /// The charges of the loads that will get on unless a source or a device fails.
    pub(crate) fn working(&self) -> Size {
        self.transferring + self.computing
    }

    /// The room that a load at `turn` must leave to others.
    pub(crate) fn earmarked_before(&self, turn: Turn) -> Size {
        match self.blocked.first() {
            Some(first) if first < turn => self.earmarked,
            _ => Size::ZERO,
        }
    }

    /// In each kind of memory, the least that any starved load needs.
    pub(crate) fn least_starved_need(&self) -> Size {
        let [ram, gpu] = self.starved_needs.each_ref().map(|needs| needs.first());
        Size::ram(ram.map_or(0, |need| need.0)) + Size::gpu(gpu.map_or(0, |need| need.0))
    }

    /// The mounts for which loads wait.
    pub(crate) fn readable_mounts(&self) -> impl Iterator<Item = Option<SourceId>> {
        let first = self.readable.first().map(|&(mount, _)| mount);
        core::iter::successors(first, |&mount| {
            let mut later = self.readable.range((Excluded((mount, Turn::LAST)), Unbounded));
            later.next().map(|&(mount, _)| mount)
        })
    }

    pub(crate) fn first_readable(&self, mount: Option<SourceId>) -> Option<Turn> {
        let mut waiting = self.readable.range((mount, Turn::FIRST)..(mount, Turn::LAST));
        waiting.next().map(|&(_, turn)| turn)
    }

    /// A load whose retry is due.
    pub(crate) fn due(&self, now: Duration) -> Option<RecordId> {
        self.backing_off.first().filter(|&&(due, _)| due <= now).map(|&(_, record)| record)
    }

    pub(crate) fn is_backing_off(&self) -> bool {
        !self.backing_off.is_empty()
    }
}
