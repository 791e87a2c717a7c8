//! What the tick has yet to hear, and the running totals.

use super::Fuel;
use crate::assets::machine::protocol::{Notice, Value};
use crate::assets::{AssetPath, Event, Size};
use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;

/// After this many misnamed files it starts afresh, and may warn of one a second time.
const MISNAMED_REMEMBERED: usize = 4096;

#[derive(Clone, Copy, Default)]
pub(crate) struct Totals {
    pub(crate) loads: u64,
    pub(crate) failures: u64,
    pub(crate) evictions: u64,
    pub(crate) retries: u64,
    pub(crate) saves: u64,
    pub(crate) bytes_read: u64,
}

#[derive(Default)]
pub(crate) struct Outbox {
    /// Changes to what frames see. The store must never lag behind these: a frame could take a
    /// handle to something that the machine has already evicted. A tick makes them itself, a
    /// slice at a time, and takes them all.
    changes: Vec<Notice>,
    /// What any thread may add at any rate, and what can wait.
    backlog: VecDeque<Notice>,
    misnamed: BTreeSet<AssetPath>,
    totals: Totals,
}

impl Outbox {
    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.backlog.is_empty()
    }

    pub(crate) fn totals(&self) -> Totals {
        self.totals
    }

    pub(crate) fn push(&mut self, notice: Notice) {
        match notice {
            Notice::Ready { .. } => self.totals.loads += 1,
            Notice::Failed(..) => self.totals.failures += 1,
            Notice::Evicted(..) => self.totals.evictions += 1,
            _ => {}
        }
        self.changes.push(notice);
    }

    /// Has the tick drop something, and then free `charge`, which the ledger knows to be leaving.
    pub(crate) fn trash(&mut self, garbage: Value, charge: Size) {
        self.backlog.push_back(Notice::Trash(garbage, charge));
    }

    pub(crate) fn misnamed(&mut self, requested: AssetPath, actual: AssetPath) {
        if self.misnamed.len() == MISNAMED_REMEMBERED {
            self.misnamed.clear();
        }
        if self.misnamed.insert(requested.clone()) {
            self.tell(Event::Misnamed { requested, actual });
        }
    }

    /// Sends an event that goes with no change to what frames see. Any thread may.
    pub(crate) fn tell(&mut self, event: Event) {
        self.backlog.push_back(Notice::Event(event));
    }

    pub(crate) fn saved(&mut self, event: Event) {
        self.totals.saves += 1;
        self.tell(event);
    }

    pub(crate) fn count_retry(&mut self) {
        self.totals.retries += 1;
    }

    pub(crate) fn count_bytes_read(&mut self, bytes: u64) {
        self.totals.bytes_read += bytes;
    }

    /// Moves some of the backlog to the notices that are taken next.
    pub(crate) fn release_backlog(&mut self, fuel: &mut Fuel) {
        while let Some(notice) = fuel.take(|| self.backlog.pop_front()) {
            self.changes.push(notice);
        }
        if self.backlog.is_empty() {
            self.backlog.shrink_to(Fuel::SLICE);
        }
    }

    pub(crate) fn take(&mut self) -> Vec<Notice> {
        core::mem::take(&mut self.changes)
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn leaving_charge(&self) -> Size {
        let charges = self.changes.iter().chain(&self.backlog).map(|notice| match notice {
            Notice::Trash(_, size) | Notice::Discarded(_, size) | Notice::Evicted(_, size) => *size,
            Notice::Ready { replaces, .. } => *replaces,
            _ => Size::ZERO,
        });
        charges.fold(Size::ZERO, |sum, size| sum + size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assets::machine::protocol::RecordId;
    use alloc::boxed::Box;

    #[test]
    fn changes_leave_at_once_and_trash_by_the_slice() {
        let mut outbox = Outbox::default();
        for index in 0..1_000 {
            outbox.trash(Box::new(()), Size::ZERO);
            outbox.push(Notice::Evicted(RecordId(index), Size::ZERO));
        }
        assert_eq!((outbox.take().len(), outbox.totals().evictions), (1_000, 1_000));
        outbox.release_backlog(&mut Fuel::slice());
        assert_eq!(outbox.take().len(), Fuel::SLICE);
    }
}
