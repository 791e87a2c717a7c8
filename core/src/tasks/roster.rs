//! The tasks in their order, and how to find them. Its shape never changes while a task runs.

use super::commands::Command;
use super::rules::{KindNumber, Rules};
use super::walk::{CallAll, call_all_of};
use super::{Async, Game, Task, TaskError, TaskId, Which};
use alloc::collections::BTreeMap;
use alloc::{boxed::Box, format, rc::Rc, string::String, vec::Vec};
use core::any::TypeId;
use core::cell::UnsafeCell;
use core::ops::Range;

pub(super) type Boxed<G> = Box<dyn Task<G>>;

/// A task that is not in the list yet.
pub(super) struct Newcomer<G: Game> {
    pub(super) kind: G::Kind,
    pub(super) task: Boxed<G>,
    pub(super) type_name: &'static str,
    type_id: TypeId,
    call_all: CallAll<G>,
    local: bool,
}

impl<G: Game> Newcomer<G> {
    pub(super) fn new<T: Task<G>>(kind: G::Kind, task: T, local: bool) -> Self {
        let (type_name, type_id) = (core::any::type_name::<T>(), TypeId::of::<T>());
        Self {
            kind,
            task: Box::new(task),
            type_name,
            type_id,
            call_all: call_all_of::<G, T>(),
            local,
        }
    }
}

/// All about a task but its own state.
pub(super) struct Entry<G: Game> {
    pub(super) id: TaskId,
    type_name: &'static str,
    type_id: TypeId,
    call_all: CallAll<G>,
    /// Not `Send`, so never given rules.
    local: bool,
    pub(super) resident: bool,
    pub(super) started: bool,
    /// Killed, and waiting to be swept out.
    dead: bool,
    pub(super) rules: Option<Rc<Rules<G::Kind>>>,
    /// What it asked for while asynchronous. It goes with the task, to the thread that runs that.
    pub(super) outbox: UnsafeCell<Vec<Command<G>>>,
}

impl<G: Game> Entry<G> {
    pub(super) fn is<T: 'static>(&self) -> bool {
        self.type_id == TypeId::of::<T>()
    }

    pub(super) fn name(&self, kind: G::Kind) -> String {
        format!("{} {} of kind {kind:?}", self.type_name, self.id)
    }
}

/// The tasks of one kind, by ascending id. `tasks` is kept apart so that a run reads nothing else.
pub(super) struct Group<G: Game> {
    pub(super) kind: G::Kind,
    pub(super) number: KindNumber,
    pub(super) label: String,
    pub(super) tasks: Vec<UnsafeCell<Boxed<G>>>,
    pub(super) entries: Vec<Entry<G>>,
    /// The rules that later tasks of this kind get.
    rules: Option<Rc<Rules<G::Kind>>>,
    /// How many entries have rules, and how many are dead.
    pub(super) with_rules: usize,
    dead: usize,
    /// Whether any entry's type differs from the first's.
    mixed: bool,
}

impl<G: Game> Group<G> {
    /// How to call the tasks, if all are of one type.
    #[inline]
    pub(super) fn direct_calls(&self) -> Option<CallAll<G>> {
        let first = self.entries.first().filter(|_| !self.mixed && self.dead == 0)?;
        Some(first.call_all)
    }

    fn living(&self) -> usize {
        self.entries.len() - self.dead
    }

    fn set_rules(&mut self, index: usize, rules: Option<Rc<Rules<G::Kind>>>) {
        self.with_rules += usize::from(rules.is_some());
        let old = core::mem::replace(&mut self.entries[index].rules, rules);
        self.with_rules -= usize::from(old.is_some());
    }
}

/// Where a task is, until the roster next changes.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub(super) group: usize,
    pub(super) index: usize,
}

pub(super) struct Roster<G: Game> {
    /// By ascending kind.
    pub(super) groups: Vec<Group<G>>,
    /// The living tasks.
    kinds: BTreeMap<TaskId, G::Kind>,
    last_id: u64,
    has_dead: bool,
}

/// Stands in for a killed task. Its box needs no allocation.
struct Gone;

impl<G: Game> Task<G> for Gone {}

impl<G: Game> Roster<G> {
    pub(super) fn new() -> Self {
        Self { groups: Vec::new(), kinds: BTreeMap::new(), last_id: 0, has_dead: false }
    }

    pub(super) fn len(&self) -> usize {
        self.kinds.len()
    }

    pub(super) fn entry(&self, spot: Spot) -> &Entry<G> {
        &self.groups[spot.group].entries[spot.index]
    }

    pub(super) fn entry_mut(&mut self, spot: Spot) -> &mut Entry<G> {
        &mut self.groups[spot.group].entries[spot.index]
    }

    fn search(&self, kind: G::Kind) -> Result<usize, usize> {
        self.groups.binary_search_by(|group| group.kind.cmp(&kind))
    }

    pub(super) fn locate(&self, id: TaskId) -> Option<Spot> {
        let group = self.search(*self.kinds.get(&id)?).ok()?;
        let index = self.groups[group].entries.binary_search_by_key(&id, |entry| entry.id).ok()?;
        Some(Spot { group, index })
    }

    /// The groups that `which` covers, and the indices within each.
    fn span(&self, which: Which<G::Kind>) -> (Range<usize>, Range<usize>) {
        let one = |at: usize| at..at + 1;
        match which {
            Which::All => Some((0..self.groups.len(), 0..usize::MAX)),
            Which::Kind(kind) => self.search(kind).ok().map(|group| (one(group), 0..usize::MAX)),
            Which::Id(id) => self.locate(id).map(|spot| (one(spot.group), one(spot.index))),
        }
        .unwrap_or_default()
    }

    /// The living tasks that `which` picks, in list order.
    pub(super) fn spots(&self, which: Which<G::Kind>) -> impl Iterator<Item = Spot> {
        let (groups, indices) = self.span(which);
        groups.flat_map(move |group| {
            let entries = &self.groups[group].entries;
            let living =
                (indices.start..indices.end.min(entries.len())).filter(|&i| !entries[i].dead);
            living.map(move |index| Spot { group, index })
        })
    }

    /// Like [`spots`](Self::spots), for changes that move no task.
    pub(super) fn edit(&mut self, which: Which<G::Kind>, mut change: impl FnMut(&mut Self, Spot)) {
        let (groups, indices) = self.span(which);
        for group in groups {
            for index in indices.start..indices.end.min(self.groups[group].entries.len()) {
                if !self.groups[group].entries[index].dead {
                    change(self, Spot { group, index });
                }
            }
        }
    }

    pub(super) fn count(&self, which: Which<G::Kind>) -> usize {
        match which {
            Which::All => self.len(),
            Which::Kind(kind) => self.search(kind).map_or(0, |group| self.groups[group].living()),
            Which::Id(id) => self.kinds.contains_key(&id).into(),
        }
    }

    fn group_of(&mut self, kind: G::Kind) -> usize {
        self.search(kind).unwrap_or_else(|at| {
            let (label, tasks, entries) = (format!("{kind:?}"), Vec::new(), Vec::new());
            let number = KindNumber(self.groups.len());
            let group = Group {
                kind,
                number,
                label,
                tasks,
                entries,
                rules: None,
                with_rules: 0,
                dead: 0,
                mixed: false,
            };
            self.groups.insert(at, group);
            at
        })
    }

    pub(super) fn insert(&mut self, newcomer: Newcomer<G>) -> TaskId {
        let Newcomer { kind, task, type_name, type_id, call_all, local } = newcomer;
        self.last_id += 1;
        let (id, group) = (TaskId(self.last_id), self.group_of(kind));
        let group = &mut self.groups[group];
        group.mixed |= group.entries.first().is_some_and(|first| first.type_id != type_id);
        group.entries.push(Entry {
            id,
            type_name,
            type_id,
            call_all,
            local,
            resident: false,
            started: false,
            dead: false,
            rules: None,
            outbox: UnsafeCell::default(),
        });
        group.tasks.push(UnsafeCell::new(task));
        group.set_rules(group.entries.len() - 1, group.rules.clone().filter(|_| !local));
        self.kinds.insert(id, kind);
        id
    }

    /// Takes out the tasks that `which` picks, sparing residents unless it is an id.
    pub(super) fn kill(
        &mut self,
        which: Which<G::Kind>,
        mut killed: impl FnMut(G::Kind, &Entry<G>, Boxed<G>),
    ) {
        self.edit(which, |roster, Spot { group, index }| {
            let group = &mut roster.groups[group];
            if matches!(which, Which::Id(_)) || !group.entries[index].resident {
                group.set_rules(index, None);
                let entry = &mut group.entries[index];
                (entry.dead, roster.has_dead) = (true, true);
                group.dead += 1;
                roster.kinds.remove(&entry.id);
                let task = core::mem::replace(group.tasks[index].get_mut(), Box::new(Gone));
                killed(group.kind, entry, task);
            }
        });
    }

    /// Closes the gaps that kills have left, all in one pass.
    pub(super) fn sweep(&mut self) {
        if core::mem::take(&mut self.has_dead) {
            for group in self.groups.iter_mut().filter(|group| group.dead > 0) {
                let mut entries = group.entries.iter();
                group.tasks.retain(|_| entries.next().is_some_and(|entry| !entry.dead));
                group.entries.retain(|entry| !entry.dead);
                group.dead = 0;
                let differ = |pair: &[Entry<G>]| pair[0].type_id != pair[1].type_id;
                group.mixed = group.mixed && group.entries.windows(2).any(differ);
            }
        }
    }

    pub(super) fn resolve(&mut self, rules: Async<G>) -> Rc<Rules<G::Kind>> {
        let Async { join_before, reads, reads_world } = rules;
        let number = |kind| {
            let group = self.group_of(kind);
            self.groups[group].number
        };
        Rc::new(Rules { join_before, reads: reads.into_iter().map(number).collect(), reads_world })
    }

    pub(super) fn set_rules(&mut self, which: Which<G::Kind>, rules: Option<Rc<Rules<G::Kind>>>) {
        match which {
            Which::All => {
                let groups = self.groups.iter_mut();
                let picked = groups.filter(|group| rules.is_none() || group.living() > 0);
                picked.for_each(|group| group.rules = rules.clone());
            }
            Which::Kind(kind) => {
                let group = self.group_of(kind);
                self.groups[group].rules = rules.clone();
            }
            Which::Id(_) => {}
        }
        self.edit(which, |roster, spot| {
            let rules = rules.clone().filter(|_| !roster.entry(spot).local);
            roster.groups[spot.group].set_rules(spot.index, rules);
        });
    }

    pub(super) fn check_rules(
        &self,
        which: Which<G::Kind>,
        rules: &Async<G>,
    ) -> Result<(), TaskError> {
        let latest = match which {
            Which::All => {
                self.groups.iter().rfind(|group| group.living() > 0).map(|group| group.kind)
            }
            Which::Kind(kind) => Some(kind),
            Which::Id(id) => Some(*self.kinds.get(&id).ok_or(TaskError::NotFound(id))?),
        };
        if let Some((kind, join)) =
            latest.zip(rules.join_before).filter(|(kind, join)| join <= kind)
        {
            let (kind, join_before) = (format!("{kind:?}"), format!("{join:?}"));
            return Err(TaskError::JoinPoint { kind, join_before });
        }
        match self.spots(which).find(|&spot| self.entry(spot).local) {
            Some(spot) => {
                Err(TaskError::Local { task: self.entry(spot).name(self.groups[spot.group].kind) })
            }
            None => Ok(()),
        }
    }
}
