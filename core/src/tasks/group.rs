//! The tasks of one kind.
//!
//! A kill leaves a dead entry in place, because closing the gap at once would cost a move of every
//! later task. Searches jump over dead entries until [`Group::sweep`] removes them all in one pass.

use super::commands::{Command, PendingTask};
use super::ids::{KindId, TaskId};
use super::rules::Rules;
use super::{Boxed, CallAll, Game, Task};
use alloc::{boxed::Box, format, rc::Rc, string::String, vec::Vec};
use core::any::TypeId;
use core::cell::{Cell, UnsafeCell};

/// All about a task but its own state.
pub(super) struct Entry<G: Game> {
    pub(super) id: TaskId,
    type_name: &'static str,
    type_id: TypeId,
    call_all: CallAll<G>,
    /// Not `Send`, so never given rules.
    pub(super) local: bool,
    resident: bool,
    pub(super) started: bool,
    /// Zero while the task lives. In the first and the last of a stretch of dead entries, it is the
    /// length of the stretch.
    gap: usize,
    /// The number of the last event that the task was given.
    pub(super) last_event: Cell<u64>,
    pub(super) rules: Option<Rc<Rules<G::Kind>>>,
    /// What it asked for while asynchronous. It goes with the task, to the thread that runs that.
    pub(super) outbox: UnsafeCell<Vec<Command<G>>>,
}

impl<G: Game> Entry<G> {
    pub(super) fn is<T: 'static>(&self) -> bool {
        self.type_id == TypeId::of::<T>()
    }

    pub(super) fn is_resident(&self) -> bool {
        self.resident
    }

    pub(super) fn name(&self, kind: G::Kind) -> String {
        format!("{} {} of kind {kind:?}", self.type_name, self.id)
    }
}

/// The tasks of one kind, by ascending id. `tasks` is kept apart so that a run reads nothing else.
pub(super) struct Group<G: Game> {
    pub(super) kind: G::Kind,
    pub(super) kind_id: KindId,
    pub(super) label: String,
    pub(super) tasks: Vec<UnsafeCell<Boxed<G>>>,
    pub(super) entries: Vec<Entry<G>>,
    /// How many living entries have rules.
    pub(super) with_rules: usize,
    /// Where the group belongs in the list. It is up to date only while the roster sorts.
    pub(super) rank: usize,
    residents: usize,
    dead: usize,
    /// Whether any entry's type differs from the first's.
    mixed: bool,
    /// How many entries have been asked whether they live.
    #[cfg(all(test, not(loom)))]
    pub(super) probes: Cell<usize>,
}

/// Stands in for a killed task. Its box needs no allocation.
struct Gone;

impl<G: Game> Task<G> for Gone {}

impl<G: Game> Group<G> {
    pub(super) fn new(kind: G::Kind, kind_id: KindId) -> Self {
        Self {
            kind,
            kind_id,
            label: format!("{kind:?}"),
            tasks: Vec::new(),
            entries: Vec::new(),
            with_rules: 0,
            rank: 0,
            residents: 0,
            dead: 0,
            mixed: false,
            #[cfg(all(test, not(loom)))]
            probes: Cell::new(0),
        }
    }

    /// How to call the tasks, if all are of one type.
    #[inline]
    pub(super) fn direct_calls(&self) -> Option<CallAll<G>> {
        let first = self.entries.first().filter(|_| !self.mixed && self.dead == 0)?;
        Some(first.call_all)
    }

    pub(super) fn living(&self) -> usize {
        self.entries.len() - self.dead
    }

    pub(super) fn has_only_residents(&self) -> bool {
        self.residents == self.living()
    }

    #[inline]
    fn gap(&self, index: usize) -> usize {
        #[cfg(all(test, not(loom)))]
        self.probes.set(self.probes.get() + 1);
        self.entries.get(index).map_or(0, |entry| entry.gap)
    }

    /// The first living task at or after `index`, or the number of entries if there is none.
    /// `index` must not be inside a stretch of dead entries, though it may be the first of one.
    #[inline]
    pub(super) fn next_living(&self, index: usize) -> usize {
        let next = index + self.gap(index);
        debug_assert!(self.entries.get(next).is_none_or(|entry| entry.gap == 0));
        next
    }

    /// Adds a task at the end. It gets `rules` unless it is local.
    pub(super) fn push(
        &mut self,
        id: TaskId,
        new: PendingTask<G>,
        rules: Option<Rc<Rules<G::Kind>>>,
    ) {
        self.mixed |= self.entries.first().is_some_and(|first| first.type_id != new.type_id);
        self.entries.push(Entry {
            id,
            type_name: new.type_name,
            type_id: new.type_id,
            call_all: new.call_all,
            local: new.local,
            resident: false,
            started: false,
            gap: 0,
            last_event: Cell::new(0),
            rules: None,
            outbox: UnsafeCell::default(),
        });
        self.tasks.push(UnsafeCell::new(new.task));
        self.set_rules(self.entries.len() - 1, rules);
    }

    /// A local task must stay on the calling thread, so it is left without rules.
    pub(super) fn set_rules(&mut self, index: usize, rules: Option<Rc<Rules<G::Kind>>>) {
        let entry = &mut self.entries[index];
        self.with_rules -= usize::from(entry.rules.is_some());
        entry.rules = rules.filter(|_| !entry.local);
        self.with_rules += usize::from(entry.rules.is_some());
    }

    pub(super) fn set_resident(&mut self, index: usize, resident: bool) {
        let entry = &mut self.entries[index];
        self.residents -= usize::from(entry.resident);
        entry.resident = resident;
        self.residents += usize::from(resident);
    }

    /// Takes out the living task at `index`, and leaves its entry dead.
    pub(super) fn kill(&mut self, index: usize) -> Boxed<G> {
        debug_assert_eq!(self.entries[index].gap, 0);
        self.set_rules(index, None);
        self.set_resident(index, false);
        self.dead += 1;

        // The task was alive, so a dead neighbour is the end of its stretch and knows the length.
        // The two stretches and this entry become one.
        let before = index.checked_sub(1).map_or(0, |previous| self.gap(previous));
        let after = self.gap(index + 1);
        for at in [index - before, index, index + after] {
            self.entries[at].gap = before + 1 + after;
        }
        core::mem::replace(self.tasks[index].get_mut(), Box::new(Gone))
    }

    /// Removes the dead entries.
    pub(super) fn sweep(&mut self) {
        if self.dead == 0 {
            return;
        }
        let mut entries = self.entries.iter();
        self.tasks.retain(|_| entries.next().is_some_and(|entry| entry.gap == 0));
        self.entries.retain(|entry| entry.gap == 0);
        self.dead = 0;
        let differ = |pair: &[Entry<G>]| pair[0].type_id != pair[1].type_id;
        self.mixed = self.mixed && self.entries.windows(2).any(differ);
    }
}
