//! The assets that have been changed and not yet saved, and their saves.
//!
//! An asset has one save at a time, so an older version can never land on a newer one. It stays
//! here until a save has succeeded during which it was not changed again.

use crate::assets::machine::protocol::{RecordId, SaveTask, SourceId};
use crate::assets::{AssetError, Size};
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::time::Duration;

/// The most saves that are being encoded or written at once.
pub(crate) const MOST_SAVES: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Phase {
    /// It is in use, and no save has been asked for.
    Unasked,
    /// For a slot and for room. Lower numbers go first.
    Due(u64),
    Running(Meanwhile),
    /// Until this time, after a failure.
    BackingOff(Duration),
    /// Nothing can encode it, so there is no use in trying again.
    Unsavable,
}

/// What has happened to an asset since its save began.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Meanwhile {
    Nothing,
    Changed,
    /// A save of the newer version has been asked for too.
    ChangedAndAsked,
    Discarded,
}

#[derive(Clone, Copy)]
pub(crate) struct Edit {
    pub(crate) phase: Phase,
    /// Whether flushes, and loads that lack room, wait for its save. After a failure has been
    /// reported they do not, or a full disk would hang them.
    pub(crate) is_awaited: bool,
    /// In a row.
    pub(crate) failures: u32,
    /// Whether the user has been told that a reload passed over this version.
    pub(crate) has_skipped_reload: bool,
}

/// A save that is being encoded or written.
pub(crate) struct Running {
    pub(crate) record: RecordId,
    pub(crate) sink: SourceId,
    pub(crate) charge: Size,
    pub(crate) progress: Progress,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    Encoding,
    /// Its sink has it, and last showed life at this time.
    Writing(Duration),
    /// Its sink has been silent for too long. It may still land, so no other may be started.
    Overdue,
}

#[derive(Default)]
pub(crate) struct Edits {
    edits: BTreeMap<RecordId, Edit>,
    due: BTreeSet<(u64, RecordId)>,
    backing_off: BTreeSet<(Duration, RecordId)>,
    awaited: usize,
    asked: u64,
    running: Vec<Running>,
    /// Those of the running saves that no decoder has taken.
    unencoded: VecDeque<SaveTask>,
    /// The room that the largest would take to save. It falls only when none is left.
    largest: Size,
    /// The first failure that has been reported since all saves were last asked for.
    pub(crate) first_failure: Option<AssetError>,
}

impl Edits {
    pub(crate) fn len(&self) -> usize {
        self.edits.len()
    }

    pub(crate) fn get(&self, id: RecordId) -> Option<Edit> {
        self.edits.get(&id).copied()
    }

    pub(crate) fn contains(&self, id: RecordId) -> bool {
        self.edits.contains_key(&id)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = RecordId> {
        self.edits.keys().copied()
    }

    /// Whether any save is awaited.
    pub(crate) fn is_saving(&self) -> bool {
        self.awaited > 0
    }

    /// Whether nothing will happen here until an asset is released, or a save is asked for.
    pub(crate) fn is_quiet(&self) -> bool {
        self.due.is_empty() && self.backing_off.is_empty() && self.running.is_empty()
    }

    /// Every change goes through here, so that the lines and the count follow the edits.
    pub(crate) fn set(&mut self, id: RecordId, new: Option<Edit>) {
        if let Some(old) = self.edits.remove(&id) {
            self.awaited -= usize::from(old.is_awaited);
            match old.phase {
                Phase::Due(turn) => _ = self.due.remove(&(turn, id)),
                Phase::BackingOff(until) => _ = self.backing_off.remove(&(until, id)),
                _ => {}
            }
        }
        if let Some(new) = new {
            self.edits.insert(id, new);
            self.awaited += usize::from(new.is_awaited);
            match new.phase {
                Phase::Due(turn) => _ = self.due.insert((turn, id)),
                Phase::BackingOff(until) => _ = self.backing_off.insert((until, id)),
                _ => {}
            }
        } else if self.edits.is_empty() {
            self.largest = Size::ZERO;
        }
    }

    pub(crate) fn update(&mut self, id: RecordId, change: impl FnOnce(&mut Edit)) {
        let mut edit = self.edits[&id];
        change(&mut edit);
        self.set(id, Some(edit));
    }

    /// The asset has a new version that is not saved.
    pub(crate) fn changed(&mut self, id: RecordId) {
        let first = Edit {
            phase: Phase::Unasked,
            is_awaited: false,
            failures: 0,
            has_skipped_reload: false,
        };
        let mut edit = self.get(id).unwrap_or(first);
        edit.has_skipped_reload = false;
        if let Phase::Running(meanwhile @ (Meanwhile::Nothing | Meanwhile::Discarded)) =
            &mut edit.phase
        {
            *meanwhile = Meanwhile::Changed;
        }
        self.set(id, Some(edit));
    }

    /// Has the asset's present version saved, unless that is under way or has failed.
    pub(crate) fn ask(&mut self, id: RecordId) {
        match self.edits[&id].phase {
            Phase::Unasked => self.ask_afresh(id),
            Phase::Running(Meanwhile::Changed) => {
                self.update(id, |edit| edit.phase = Phase::Running(Meanwhile::ChangedAndAsked));
            }
            _ => {}
        }
    }

    /// Like `ask`, but one that has failed is tried at once, and is awaited again.
    pub(crate) fn ask_afresh(&mut self, id: RecordId) {
        match self.edits[&id].phase {
            Phase::Running(_) => self.ask(id),
            Phase::Due(_) => {}
            _ => self.make_due(id),
        }
        self.update(id, |edit| {
            edit.is_awaited = true;
            edit.failures = 0;
        });
    }

    /// Gives the saves that are overdue another timeout, from `now`.
    pub(crate) fn extend_overdue(&mut self, now: Duration) {
        for save in self.running.iter_mut().filter(|save| save.progress == Progress::Overdue) {
            save.progress = Progress::Writing(now);
        }
    }

    pub(crate) fn make_due(&mut self, id: RecordId) {
        self.asked += 1;
        let turn = self.asked;
        self.update(id, |edit| edit.phase = Phase::Due(turn));
    }

    pub(crate) fn first_due(&self) -> Option<RecordId> {
        self.due.first().map(|&(_, id)| id)
    }

    /// An asset whose retry is due.
    pub(crate) fn retry_due(&self, now: Duration) -> Option<RecordId> {
        self.backing_off.first().filter(|&&(until, _)| until <= now).map(|&(_, id)| id)
    }

    pub(crate) fn running(&self) -> &[Running] {
        &self.running
    }

    /// Whether a save is under way that can be expected to end.
    pub(crate) fn has_live_save(&self) -> bool {
        self.running.iter().any(|save| save.progress != Progress::Overdue)
    }

    pub(crate) fn begin_save(&mut self, record: RecordId, sink: SourceId, charge: Size) {
        self.update(record, |edit| edit.phase = Phase::Running(Meanwhile::Nothing));
        self.running.push(Running { record, sink, charge, progress: Progress::Encoding });
    }

    fn position(&self, record: RecordId) -> usize {
        self.running.iter().position(|save| save.record == record).expect("its save is running")
    }

    /// The save has its bytes. Returns what it was charged until now.
    pub(crate) fn encoded(&mut self, record: RecordId, charge: Size, now: Duration) -> Size {
        let position = self.position(record);
        self.running[position].progress = Progress::Writing(now);
        core::mem::replace(&mut self.running[position].charge, charge)
    }

    /// The caller gives the asset another phase.
    pub(crate) fn end_save(&mut self, record: RecordId, now: Duration) -> Running {
        let ended = self.running.remove(self.position(record));
        // Later saves may merely have been in line behind this one.
        for save in &mut self.running[..] {
            if let Progress::Writing(since) = &mut save.progress
                && save.sink == ended.sink
            {
                *since = now;
            }
        }
        ended
    }

    /// Marks one save whose sink has been silent for `timeout`, and returns its record.
    pub(crate) fn next_overdue(&mut self, now: Duration, timeout: Duration) -> Option<RecordId> {
        let is_late = |since| now.saturating_sub(since) > timeout;
        let mut saves = self.running.iter_mut();
        let save =
            saves.find(|save| matches!(save.progress, Progress::Writing(at) if is_late(at)))?;
        save.progress = Progress::Overdue;
        Some(save.record)
    }

    pub(crate) fn queue(&mut self, tasks: Vec<SaveTask>) {
        self.unencoded.extend(tasks);
    }

    pub(crate) fn unencoded(&self) -> usize {
        self.unencoded.len()
    }

    pub(crate) fn take_unencoded(&mut self) -> Option<SaveTask> {
        self.unencoded.pop_front()
    }

    pub(crate) fn note_save_size(&mut self, size: Size) {
        self.largest = self.largest.max(size);
    }

    /// The charges of the running saves.
    pub(crate) fn charge(&self) -> Size {
        self.running.iter().fold(Size::ZERO, |sum, save| sum + save.charge)
    }

    /// The room that loads must leave, so that one save can always go ahead. Only a save lets an
    /// edited asset be evicted, so a budget that was full of them could otherwise never be freed.
    pub(crate) fn room_to_leave(&self) -> Size {
        self.largest - self.charge()
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn audit(&self) {
        let count = |is: fn(&Edit) -> bool| self.edits.values().filter(|edit| is(edit)).count();
        assert_eq!(count(|edit| edit.is_awaited), self.awaited);
        assert_eq!(count(|edit| matches!(edit.phase, Phase::Running(_))), self.running.len());
        let is_at_rest = |edit: &Edit| matches!(edit.phase, Phase::Unasked | Phase::Unsavable);
        assert!(!self.edits.values().any(|edit| edit.is_awaited && is_at_rest(edit)));
    }
}
