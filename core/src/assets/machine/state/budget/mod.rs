//! The budget: what is charged, what could give way, and what is still owed.

pub(crate) mod eviction;
pub(crate) mod ledger;
pub(crate) mod overrun;
pub(crate) mod planner;
pub(crate) mod thrash;

use super::lanes::Turn;
use super::tables::SparseMap;
use crate::assets::machine::protocol::RecordId;
use crate::assets::size::Kinds;
use crate::assets::{Memory, Size, UntypedId};
use core::mem::take;

/// How many cached assets a tick evicts for the sake of headroom, beside two for each load. A
/// tenth of a large cache at once would be a hitch for whoever unloads them.
const SPARE_AT_ONCE: usize = 32;

/// Records are charged to nothing, so their number is limited instead: one cached record for this
/// many bytes of the RAM budget, which keeps ours at about a fifth of it...
const BUDGET_PER_RECORD: u64 = 1024;
/// ...but no fewer than this, unless the budget has fewer bytes.
const FEWEST_RECORDS: u64 = 4096;

/// After this many ticks with no change of optional ranks, the camera is taken to have stopped.
const TICKS_TO_CALM: u32 = 30;

/// What needed a displaced asset's room.
#[derive(Clone, Copy, Default)]
pub(crate) enum Cause {
    /// The charge was over the budget.
    #[default]
    Excess,
    /// Nearer detail, of which a moving camera will always find more.
    Detail,
    Load(UntypedId),
}

/// Why an asset that is still wanted is not in memory.
#[derive(Clone, Copy)]
pub(crate) struct Displacement {
    pub(crate) cause: Cause,
    pub(crate) times: u32,
    /// What it took, with the dependencies that went with it.
    pub(crate) footprint: Size,
}

/// A pass over the starved loads, in turn, to find those for which there is room now.
#[derive(Clone, Copy)]
pub(crate) struct StarvedWalk {
    pub(crate) last: Option<Turn>,
    /// The room that an earlier load could have had. No later one can have more.
    pub(crate) ceiling: Size,
}

#[derive(Default)]
pub(crate) struct Budget {
    pub(crate) ledger: ledger::Ledger,
    pub(crate) eviction: eviction::EvictionOrder,
    pub(crate) overrun: overrun::Overrun,
    pub(crate) thrash: thrash::ThrashWatch,
    displacements: SparseMap<Displacement>,
    latest_cause: Cause,
    /// How many ticks ago the last unrest was, up to `TICKS_TO_CALM`.
    calm_ticks: u32,
    /// Whether a load lacks only the margin that it must leave while ranks are changing.
    is_withholding: bool,
    walk: Option<StarvedWalk>,
    /// The kinds of memory in which cached assets go until a tenth of the budget is spare.
    headroom_owed: Kinds,
    /// How many more may go for that in this tick, and the count of loads when it began.
    spare_quota: usize,
    loads_before: u64,
    is_purging: bool,
}

impl Budget {
    pub(crate) fn new(budget: Size) -> Self {
        Self { ledger: ledger::Ledger::new(budget), ..Self::default() }
    }

    pub(crate) fn set(&mut self, memory: Memory, bytes: u64) {
        if bytes > self.ledger.budget().get(memory) {
            // The edge has moved, so what was pushed over the old one deserves a fresh start.
            self.displacements = SparseMap::default();
        }
        self.ledger.set_budget(memory, bytes);
    }

    pub(crate) fn has_work(&self) -> bool {
        self.ledger.is_dirty
            || self.eviction.is_dirty
            || self.walk.is_some()
            || !self.headroom_owed.is_empty()
            || self.is_purging
            || self.is_withholding
            || self.overrun.is_reporting()
    }

    /// The walk that is under way, or a new one if anything has changed since the last began.
    pub(crate) fn take_walk(
        &mut self,
        loads_changed: impl FnOnce() -> bool,
    ) -> Option<StarvedWalk> {
        self.walk.take().or_else(|| {
            let is_dirty = take(&mut self.ledger.is_dirty)
                | take(&mut self.eviction.is_dirty)
                | loads_changed();
            is_dirty.then_some(StarvedWalk { last: None, ceiling: Size::MAX })
        })
    }

    pub(crate) fn pause_walk(&mut self, walk: StarvedWalk) {
        self.walk = Some(walk);
    }

    pub(crate) fn displacement(&self, id: RecordId) -> Option<&Displacement> {
        self.displacements.get(id)
    }

    /// The cause of the latest displacement, if any asset that was displaced is still wanted.
    pub(crate) fn pressure(&self) -> Option<Cause> {
        (self.displacements.len() > 0).then_some(self.latest_cause)
    }

    pub(crate) fn note_displaced(&mut self, id: RecordId, cause: Cause, footprint: Size) {
        let times = self.displacement(id).map_or(0, |before| before.times).saturating_add(1);
        self.displacements.insert(id, Displacement { cause, times, footprint });
        self.latest_cause = cause;
    }

    pub(crate) fn forget_displacement(&mut self, id: RecordId) {
        self.displacements.remove(id);
    }

    /// `loads` counts those that have ever ended. Headroom must outpace them.
    pub(crate) fn begin_tick(&mut self, loads: u64) {
        if !self.is_calm() {
            self.calm_ticks += 1;
            self.ledger.is_dirty |= self.is_calm();
        }
        let recent = loads - core::mem::replace(&mut self.loads_before, loads);
        self.spare_quota = SPARE_AT_ONCE.saturating_add(2 * recent as usize);
    }

    /// An optional asset has changed its rank, or has lost its room to something that is not optional.
    pub(crate) fn note_unrest(&mut self) {
        self.calm_ticks = 0;
    }

    pub(crate) fn is_calm(&self) -> bool {
        self.calm_ticks == TICKS_TO_CALM
    }

    pub(crate) fn set_withholding(&mut self, is_withholding: bool) {
        self.is_withholding = is_withholding;
    }

    pub(crate) fn owe_headroom(&mut self, kinds: Kinds) {
        self.headroom_owed = self.headroom_owed | kinds;
    }

    /// The headroom for which a cached asset should go now, when blocked loads have `earmarked` so much.
    pub(crate) fn lacking_headroom(&mut self, earmarked: Size) -> Size {
        let short = self.ledger.shortfall(earmarked + self.ledger.tenth());
        self.headroom_owed = short.only(self.headroom_owed).kinds();
        if self.spare_quota > 0 { short.only(self.headroom_owed) } else { Size::ZERO }
    }

    pub(crate) fn made_headroom(&mut self) {
        self.spare_quota -= 1;
    }

    /// Nothing is cached that could pay it.
    pub(crate) fn waive_headroom(&mut self) {
        self.headroom_owed = Kinds::NONE;
    }

    pub(crate) fn begin_purge(&mut self) {
        self.is_purging = true;
    }

    pub(crate) fn end_purge(&mut self) {
        self.is_purging = false;
    }

    /// Whether a cached asset should go, whatever its size.
    pub(crate) fn has_too_many_cached(&self) -> bool {
        let ram = self.ledger.budget().get(Memory::Ram);
        let most = (ram / BUDGET_PER_RECORD).max(ram.min(FEWEST_RECORDS));
        self.eviction.cached_count() as u64 > if self.is_purging { 0 } else { most }
    }
}
