//! The machine's view of the mounts.

use super::tables::BitSet;
use crate::assets::machine::protocol::{RecordId, SourceId};
use crate::assets::source::{Mount, Route};
use crate::assets::{AssetPath, Mounts};

pub(crate) struct Routing {
    mounts: Mounts,
    route: Route,
    version: u32,
    /// The values that were found to have something of a removed mount in them, and those found
    /// not to. Without this, requesting each link of a cached chain would be quadratic.
    outdated: BitSet,
    current: BitSet,
}

impl Routing {
    pub(crate) fn new(mounts: Mounts) -> Self {
        // The version is read first, so a change in between is only noticed once too often.
        let version = mounts.version();
        let route = mounts.route();
        Self { mounts, route, version, outdated: BitSet::default(), current: BitSet::default() }
    }

    /// Catches up with the mounts. If they have changed it returns the old table, which may be the
    /// last owner of a source and so must be dropped outside the lock.
    pub(crate) fn refresh(&mut self) -> Option<Route> {
        let version = self.mounts.version();
        if core::mem::replace(&mut self.version, version) == version {
            return None;
        }
        let old = core::mem::replace(&mut self.route, self.mounts.route());
        if old.removals() != self.route.removals() {
            self.current = BitSet::default();
        }
        Some(old)
    }

    pub(crate) fn len(&self) -> usize {
        self.route.mounts().len()
    }

    pub(crate) fn has_unmounted(&self) -> bool {
        self.route.removals() > 0
    }

    pub(crate) fn is_mounted(&self, mount: SourceId) -> bool {
        self.get(mount).is_some()
    }

    pub(crate) fn get(&self, mount: SourceId) -> Option<&Mount> {
        self.route.get(mount.0)
    }

    /// The mount to ask for `path` after the one that `missed` it, or with none the first.
    pub(crate) fn next(&self, path: &AssetPath, missed: Option<SourceId>) -> Option<SourceId> {
        let (mount, _) = self.route.next(path, missed.map_or(Route::TOP, |missed| missed.0))?;
        Some(SourceId(mount.id))
    }

    pub(crate) fn sink_for(&self, path: &AssetPath) -> Option<&Mount> {
        self.route.sink_for(path)
    }

    /// Whether the record's value is outdated, if that is known.
    pub(crate) fn verdict(&self, id: RecordId) -> Option<bool> {
        let is_outdated = self.outdated.contains(id);
        (is_outdated || self.current.contains(id)).then_some(is_outdated)
    }

    pub(crate) fn note_outdated(&mut self, id: RecordId) {
        self.outdated.insert(id);
    }

    pub(crate) fn note_current(&mut self, id: RecordId) {
        self.current.insert(id);
    }

    /// The record has a new value.
    pub(crate) fn forget_verdict(&mut self, id: RecordId) {
        self.outdated.remove(id);
        self.current.remove(id);
    }
}
