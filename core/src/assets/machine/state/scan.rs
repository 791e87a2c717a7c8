//! The search for what must be loaded again, which may take many ticks.
//!
//! A sweep over the records finds those that read a changed file. From each such seed a walk goes
//! up through its dependents. Nothing is started until both have ended, or a dependent could be
//! finished against an old value that the search had yet to reach.

use super::inputs::Inputs;
use super::tables::{BitSet, DirtySet};
use crate::assets::machine::protocol::RecordId;
use crate::assets::{AssetPath, UntypedId};
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

/// A list of inputs that is longer than this is matched once for all the parts that share it.
const SHORT_LIST: usize = 8;

/// One pass over the records, for a set of changed files and folders.
pub(crate) struct Sweep {
    changed: BTreeSet<AssetPath>,
    next: RecordId,
    end: RecordId,
    /// By address. Holding each list keeps its address from being used again.
    matched: BTreeMap<usize, (Inputs, bool)>,
}

impl Sweep {
    pub(crate) fn next_slot(&mut self) -> Option<RecordId> {
        let slot = Some(self.next).filter(|&slot| slot < self.end)?;
        self.next = slot.next();
        Some(slot)
    }

    pub(crate) fn has_passed(&self, id: RecordId) -> bool {
        id < self.next || id >= self.end
    }

    pub(crate) fn has_changed(&self, path: &str) -> bool {
        is_among(path, &self.changed)
    }

    pub(crate) fn has_changed_any(&mut self, inputs: &Inputs) -> bool {
        if let Some(&(_, has_changed)) = self.matched.get(&inputs.address()) {
            return has_changed;
        }
        let has_changed = inputs.as_slice().iter().any(|input| self.has_changed(&input.path));
        if inputs.as_slice().len() > SHORT_LIST {
            self.matched.insert(inputs.address(), (inputs.clone(), has_changed));
        }
        has_changed
    }
}

/// Whether `names` has the file at `path`, or a folder that it is in.
pub(super) fn is_among(path: &str, names: &BTreeSet<AssetPath>) -> bool {
    let folders = path.match_indices('/').map(|(end, _)| &path[..end]);
    ["", path].into_iter().chain(folders).any(|name| names.contains(name))
}

/// What a walk loads again.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    AssetAndDependents,
    /// The asset itself has its new value already.
    Dependents,
}

/// A record whose dependents are being walked.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) id: UntypedId,
    pub(crate) reach: Reach,
    /// The dependents below this slot have been dealt with.
    pub(crate) next_parent: RecordId,
    /// One of those that is being reloaded. All such are in one batch with it.
    pub(crate) reloading_parent: Option<RecordId>,
}

#[derive(Default)]
pub(crate) struct Scan {
    /// The changes for the next sweep.
    changed: BTreeSet<AssetPath>,
    sweep: Option<Sweep>,
    seeds: VecDeque<(UntypedId, Reach)>,
    walk: Vec<Visit>,
    visiting: BitSet,
    /// Deferred loads. The parts go first, so that each is there when its whole is decoded.
    deferred_parts: DirtySet,
    deferred_wholes: DirtySet,
    /// Whether it has begun to start those. No new search begins until all have been.
    is_starting: bool,
}

impl Scan {
    pub(crate) fn is_idle(&self) -> bool {
        self.changed.is_empty()
            && !self.is_searching()
            && self.deferred_parts.is_empty()
            && self.deferred_wholes.is_empty()
    }

    pub(crate) fn is_searching(&self) -> bool {
        self.sweep.is_some() || !self.seeds.is_empty() || !self.walk.is_empty()
    }

    pub(crate) fn has_changes(&self) -> bool {
        !self.changed.is_empty()
    }

    pub(crate) fn add_changes(&mut self, mut changed: BTreeSet<AssetPath>) {
        self.changed.append(&mut changed);
    }

    /// Begins a sweep of the slots below `end` if any file has changed, and returns whether so.
    pub(crate) fn begin_sweep(&mut self, end: RecordId) -> bool {
        if !self.changed.is_empty() {
            let changed = core::mem::take(&mut self.changed);
            self.sweep =
                Some(Sweep { changed, next: RecordId::FIRST, end, matched: BTreeMap::new() });
        }
        self.sweep.is_some()
    }

    pub(crate) fn sweep(&mut self) -> Option<&mut Sweep> {
        self.sweep.as_mut()
    }

    pub(crate) fn end_sweep(&mut self) {
        self.sweep = None;
    }

    pub(crate) fn add_seed(&mut self, id: UntypedId) {
        self.seeds.push_back((id, Reach::AssetAndDependents));
    }

    pub(crate) fn add_seed_for_dependents(&mut self, id: UntypedId) {
        self.seeds.push_back((id, Reach::Dependents));
    }

    pub(crate) fn take_seed(&mut self) -> Option<(UntypedId, Reach)> {
        self.seeds.pop_front()
    }

    /// Whether the record's value or error is about to be found out of date.
    pub(crate) fn is_visiting(&self, id: RecordId) -> bool {
        self.visiting.contains(id)
    }

    /// Whether the walk began at an asset that was edited, and not at a file that has changed.
    pub(crate) fn is_remaking(&self) -> bool {
        self.walk.first().is_some_and(|seed| seed.reach == Reach::Dependents)
    }

    pub(crate) fn enter(&mut self, id: UntypedId, reach: Reach) {
        self.visiting.insert(RecordId::of(id));
        self.walk.push(Visit { id, reach, next_parent: RecordId::FIRST, reloading_parent: None });
    }

    pub(crate) fn visit(&mut self) -> Option<&mut Visit> {
        self.walk.last_mut()
    }

    pub(crate) fn leave(&mut self) {
        if let Some(visit) = self.walk.pop() {
            self.visiting.remove(RecordId::of(visit.id));
        }
    }

    pub(crate) fn defer_part(&mut self, id: RecordId) {
        self.deferred_parts.insert(id);
    }

    pub(crate) fn defer_whole(&mut self, id: RecordId) {
        self.deferred_wholes.insert(id);
    }

    pub(crate) fn is_starting(&self) -> bool {
        self.is_starting
    }

    pub(crate) fn take_deferred(&mut self) -> Option<RecordId> {
        let id = self.deferred_parts.pop().or_else(|| self.deferred_wholes.pop());
        self.is_starting = id.is_some();
        id
    }
}
