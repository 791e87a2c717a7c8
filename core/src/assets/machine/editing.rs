//! The machine's ways in for edits and saves.

use super::protocol::{Effects, RecordId, SaveTask};
use super::rules::{edit, names, save};
use super::state::Fuel;
use super::state::edits::Progress;
use super::{Activity, Machine, Shortage};
use crate::assets::{AssetError, Size, UntypedId};
use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::time::Duration;

/// For any thread.
impl Machine {
    pub(crate) fn has_save(&self) -> bool {
        self.owners.edits.unencoded() > 0
    }

    pub(crate) fn take_save(&mut self) -> Option<SaveTask> {
        self.owners.edits.take_unencoded()
    }

    pub(crate) fn encoded(&mut self, id: RecordId, len: u64) {
        save::encoded(&mut self.owners, id, len);
    }

    pub(crate) fn saved(&mut self, id: RecordId, result: Result<(), AssetError>) {
        save::ended(&mut self.owners, id, result);
    }

    /// What the saves are waiting for, unless that is only a tick.
    pub(crate) fn save_activity(&self) -> Option<Activity> {
        let edits = &self.owners.edits;
        let writing =
            edits.running().iter().filter(|at| matches!(at.progress, Progress::Writing(_)));
        let mounts: BTreeSet<_> = writing.map(|save| save.sink).collect();
        if edits.unencoded() > 0 {
            Some(Activity::Tick)
        } else if !mounts.is_empty() {
            Some(Activity::Transfer { mounts, can_tick: false })
        } else if edits.has_live_save() {
            Some(Activity::Thread)
        } else {
            (edits.is_saving() && edits.first_due().is_none()).then_some(Activity::Time)
        }
    }

    /// How a flush has ended, if it has.
    pub(crate) fn flushed(&self) -> Option<Result<(), AssetError>> {
        let edits = &self.owners.edits;
        if edits.is_saving() {
            return None;
        }
        // A save that failed may have been tried again since, and have succeeded.
        let failure = edits.first_failure.clone().filter(|_| edits.len() > 0);
        Some(failure.map_or(Ok(()), Err))
    }

    pub(crate) fn is_edited(&self, id: UntypedId) -> bool {
        self.owners.records.resolve(id).is_some_and(|id| self.owners.edits.contains(id))
    }
}

/// For the manager's owner alone.
impl Machine {
    /// Returns the size of the asset, which is ready. Follow this with `resize`, unless the edit panics.
    pub(crate) fn begin_edit(&mut self, id: RecordId) -> Result<Size, AssetError> {
        edit::begin(&mut self.owners, id)?;
        Ok(self.size_of(id))
    }

    pub(crate) fn size_of(&self, id: RecordId) -> Size {
        self.owners.records[id].resident_size()
    }

    pub(crate) fn resize(&mut self, id: RecordId, size: Size) {
        edit::resize(&mut self.owners, id, size);
    }

    /// For an edit that was made to a copy. Returns the charge of the original, which is leaving.
    pub(crate) fn replace_by_copy(&mut self, id: RecordId, size: Size) -> Result<Size, AssetError> {
        self.begin_edit(id)?;
        let original = edit::copied(&mut self.owners, id);
        self.resize(id, size);
        Ok(original)
    }

    pub(crate) fn discard_edits(&mut self, id: UntypedId) {
        if let Some(id) = self.owners.records.resolve(id) {
            edit::discard(&mut self.owners, id);
        }
    }

    pub(crate) fn remake_dependents(&mut self, id: UntypedId) {
        if let Some(id) = self.owners.records.resolve(id) {
            edit::remake_dependents(&mut self.owners, id);
        }
    }

    pub(crate) fn save_all(&mut self) {
        save::ask_all(&mut self.owners);
    }

    pub(crate) fn save_failed_again(&mut self) {
        save::ask_failed(&mut self.owners);
    }

    pub(crate) fn queue_saves(&mut self, tasks: Vec<SaveTask>) {
        self.owners.edits.queue(tasks);
    }

    /// What a tick does for saves, and nothing else.
    pub(crate) fn work_on_saves(&mut self, now: Duration, shortage: Shortage) -> Effects {
        let owners = &mut self.owners;
        owners.clock.set(now);
        names::refresh_mounts(owners);
        let mut effects = Effects::default();
        save::keep_time(owners, &mut Fuel::slice());
        save::start(owners, shortage, &mut effects.saves, &mut Fuel::unlimited());
        effects
    }
}
