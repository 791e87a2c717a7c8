//! Reporting that the required assets do not fit.

use crate::assets::machine::protocol::RecordId;
use crate::assets::size::Kinds;
use crate::assets::{AssetPath, Memory};
use alloc::vec::Vec;
use core::time::Duration;

const LARGEST_NAMED: usize = 5;

/// A search of all records for the largest holders of one kind of memory.
pub(crate) struct Census {
    pub(crate) memory: Memory,
    pub(crate) next: RecordId,
    /// Largest first.
    pub(crate) largest: Vec<(AssetPath, u64)>,
}

impl Census {
    pub(crate) fn count(&mut self, bytes: u64, name: impl FnOnce() -> AssetPath) {
        let place = self.largest.partition_point(|&(_, larger)| larger >= bytes);
        if bytes > 0 && place < LARGEST_NAMED {
            self.largest.insert(place, (name(), bytes));
            self.largest.truncate(LARGEST_NAMED);
        }
    }
}

#[derive(Default)]
pub(crate) struct Overrun {
    /// An overrun is reported once, and again only after all has fitted.
    reported: Kinds,
    censuses: Vec<Census>,
    /// Since when only suspended loaders have stood between a required load and an overrun.
    stalled_since: Option<Duration>,
}

impl Overrun {
    pub(crate) fn reported(&self) -> Kinds {
        self.reported
    }

    pub(crate) fn report(&mut self, kinds: Kinds) {
        for memory in kinds.iter().filter(|&memory| !self.reported.has(memory)) {
            self.censuses.push(Census { memory, next: RecordId::FIRST, largest: Vec::new() });
        }
        self.reported = self.reported | kinds;
    }

    pub(crate) fn all_fits(&mut self) {
        self.reported = Kinds::NONE;
    }

    pub(crate) fn is_reporting(&self) -> bool {
        !self.censuses.is_empty()
    }

    pub(crate) fn census(&mut self) -> Option<&mut Census> {
        self.censuses.first_mut()
    }

    pub(crate) fn end_census(&mut self) -> Census {
        self.censuses.remove(0)
    }

    /// Notes a stall, and returns how long it has lasted.
    pub(crate) fn stalled_for(&mut self, now: Duration) -> Duration {
        now.saturating_sub(*self.stalled_since.get_or_insert(now))
    }

    pub(crate) fn end_stall(&mut self) {
        self.stalled_since = None;
    }
}
