//! The tasks in their order, and how to find them. Its shape never changes while a task runs.

use super::commands::PendingTask;
use super::error::TaskError;
use super::group::{Entry, Group};
use super::ids::{KindId, TaskId, TaskIndex, Which};
use super::rules::{Async, Rules};
use super::{Boxed, Game};
use alloc::collections::BTreeMap;
use alloc::{format, rc::Rc, vec::Vec};
use core::ops::Range;

/// A kind that `set_async` has named. This outlives the kind's tasks, as it holds for later ones.
struct Declared<K> {
    id: KindId,
    /// The rules that later tasks of this kind get.
    rules: Option<Rc<Rules<K>>>,
}

pub(super) struct Roster<G: Game> {
    /// After a sweep these are by ascending kind, and none is empty. A new kind is added at the end,
    /// so that it moves no other.
    pub(super) groups: Vec<Group<G>>,
    /// The index in `groups` of each kind that has a living task.
    by_kind: BTreeMap<G::Kind, usize>,
    declared: BTreeMap<G::Kind, Declared<G::Kind>>,
    /// How long `declared` may grow before it is searched for kinds that nothing needs.
    declared_limit: usize,
    /// The kind of each living task.
    kinds: BTreeMap<TaskId, G::Kind>,
    last_id: u64,
    /// How many dead entries the groups hold.
    dead: usize,
    /// Whether a group has been added since the last sweep.
    unsorted: bool,
    /// Whether it is known that a kill of all would spare every task.
    only_residents: bool,
}

const LEAST_DECLARED_LIMIT: usize = 16;

/// Stands for all the entries of a group, however many it has.
const WHOLE_GROUP: Range<usize> = 0..usize::MAX;

/// Calls `change` for each living task at `indices`. It may kill the task that it is given.
fn edit_group<G: Game>(
    group: &mut Group<G>,
    indices: Range<usize>,
    mut change: impl FnMut(&mut Group<G>, usize),
) {
    let end = indices.end.min(group.entries.len());
    let mut index = group.next_living(indices.start);
    while index < end {
        // A kill would put `index + 1` inside a stretch of dead entries, so look ahead first.
        let next = group.next_living(index + 1);
        change(group, index);
        index = next;
    }
}

/// The group that an id or a kind picks, if any, and the entries that it covers there.
struct Selection {
    group: Option<usize>,
    indices: Range<usize>,
}

impl<G: Game> Roster<G> {
    pub(super) fn new() -> Self {
        Self {
            groups: Vec::new(),
            by_kind: BTreeMap::new(),
            declared: BTreeMap::new(),
            declared_limit: LEAST_DECLARED_LIMIT,
            kinds: BTreeMap::new(),
            last_id: 0,
            dead: 0,
            unsorted: false,
            only_residents: true,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.kinds.len()
    }

    #[cfg(all(test, not(loom)))]
    pub(super) fn declared_kinds(&self) -> usize {
        self.declared.len()
    }

    pub(super) fn entry(&self, at: TaskIndex) -> &Entry<G> {
        &self.groups[at.group].entries[at.index]
    }

    pub(super) fn entry_mut(&mut self, at: TaskIndex) -> &mut Entry<G> {
        &mut self.groups[at.group].entries[at.index]
    }

    pub(super) fn locate(&self, id: TaskId) -> Option<TaskIndex> {
        let group = *self.by_kind.get(self.kinds.get(&id)?)?;
        let index = self.groups[group].entries.binary_search_by_key(&id, |entry| entry.id).ok()?;
        Some(TaskIndex { group, index })
    }

    /// The one group that an id or a kind covers. `Which::All` gives none.
    fn select_one(&self, which: Which<G::Kind>) -> Selection {
        match which {
            Which::Kind(kind) => {
                Selection { group: self.by_kind.get(&kind).copied(), indices: WHOLE_GROUP }
            }
            Which::Id(id) => match self.locate(id) {
                Some(TaskIndex { group, index }) => {
                    Selection { group: Some(group), indices: index..index + 1 }
                }
                None => Selection { group: None, indices: 0..0 },
            },
            Which::All => Selection { group: None, indices: WHOLE_GROUP },
        }
    }

    /// The living tasks that `which` picks, in list order.
    pub(super) fn select(&self, which: Which<G::Kind>) -> impl Iterator<Item = TaskIndex> {
        let Selection { group: one, indices } = self.select_one(which);
        let all = matches!(which, Which::All).then(|| self.by_kind.values().copied());
        one.into_iter().chain(all.into_iter().flatten()).flat_map(move |at| {
            let group = &self.groups[at];
            let end = indices.end.min(group.entries.len());
            let mut from = indices.start;
            core::iter::from_fn(move || {
                let index = group.next_living(from);
                if index >= end {
                    return None;
                }
                from = index + 1;
                Some(TaskIndex { group: at, index })
            })
        })
    }

    /// Calls `change` for each living task that `which` picks. It must not kill any.
    fn edit(&mut self, which: Which<G::Kind>, mut change: impl FnMut(&mut Group<G>, usize)) {
        if let Selection { group: Some(at), indices } = self.select_one(which) {
            edit_group(&mut self.groups[at], indices, change);
        } else if matches!(which, Which::All) {
            for &at in self.by_kind.values() {
                edit_group(&mut self.groups[at], WHOLE_GROUP, &mut change);
            }
        }
    }

    pub(super) fn count(&self, which: Which<G::Kind>) -> usize {
        match which {
            Which::All => self.len(),
            Which::Kind(kind) => self.by_kind.get(&kind).map_or(0, |&at| self.groups[at].living()),
            Which::Id(id) => self.kinds.contains_key(&id).into(),
        }
    }

    pub(super) fn insert(&mut self, new: PendingTask<G>) -> TaskId {
        let kind = new.kind;
        let declared = self.declared.get(&kind);
        let at = *self.by_kind.entry(kind).or_insert_with(|| {
            let kind_id = declared.map_or_else(KindId::new, |declared| declared.id.clone());
            self.groups.push(Group::new(kind, kind_id));
            self.unsorted = true;
            self.groups.len() - 1
        });
        self.last_id += 1;
        let id = TaskId(self.last_id);
        self.groups[at].push(id, new, declared.and_then(|declared| declared.rules.clone()));
        self.kinds.insert(id, kind);
        self.only_residents = false;
        id
    }

    pub(super) fn set_resident(&mut self, which: Which<G::Kind>, resident: bool) {
        self.only_residents &= resident;
        self.edit(which, |group, index| group.set_resident(index, resident));
    }

    /// Takes out the tasks that `which` picks, sparing residents unless it is an id.
    pub(super) fn kill(
        &mut self,
        which: Which<G::Kind>,
        mut killed: impl FnMut(G::Kind, &Entry<G>, Boxed<G>),
    ) {
        let one = self.select_one(which);
        let spare_residents = !matches!(which, Which::Id(_));
        let mut kill_in = |group: &mut Group<G>, indices| {
            // Many tasks may ask for the same kill in one run. Only the first finds anything to do,
            // so the others must not each visit every survivor.
            if spare_residents && group.has_only_residents() {
                return;
            }
            edit_group(group, indices, |group, index| {
                if !(spare_residents && group.entries[index].is_resident()) {
                    let task = group.kill(index);
                    self.dead += 1;
                    self.kinds.remove(&group.entries[index].id);
                    killed(group.kind, &group.entries[index], task);
                }
            });
        };
        // A kind leaves `by_kind` with its last task, so that no search visits an empty group.
        if let Some(at) = one.group {
            let group = &mut self.groups[at];
            kill_in(group, one.indices);
            if group.living() == 0 {
                self.by_kind.remove(&group.kind);
            }
        } else if matches!(which, Which::All) && !self.only_residents {
            self.by_kind.retain(|_, &mut at| {
                kill_in(&mut self.groups[at], WHOLE_GROUP);
                self.groups[at].living() > 0
            });
            self.only_residents = true;
        }
    }

    /// Sweeps if the dead outnumber the living, so that the kills pay for the pass.
    pub(super) fn sweep_if_sparse(&mut self) {
        if self.dead > self.len() {
            self.sweep();
        }
    }

    /// Removes dead entries and empty groups, and puts the groups in order, as a walk needs them.
    pub(super) fn sweep(&mut self) {
        if self.dead > 0 {
            self.dead = 0;
            for group in &mut self.groups {
                group.sweep();
                self.unsorted |= group.living() == 0;
            }
        }
        if self.unsorted {
            self.unsorted = false;
            // `by_kind` is in order already, so the ranks come from it. Sorting by the user's `Ord`
            // could panic halfway, and leave `by_kind` pointing at the wrong groups.
            self.by_kind.retain(|_, &mut at| self.groups[at].living() > 0);
            for (rank, at) in self.by_kind.values_mut().enumerate() {
                self.groups[*at].rank = rank;
                *at = rank;
            }
            self.groups.retain(|group| group.living() > 0);
            self.groups.sort_unstable_by_key(|group| group.rank);
        }
    }

    fn declare(&mut self, kind: G::Kind) -> &mut Declared<G::Kind> {
        if self.declared.len() >= self.declared_limit {
            // A kind with no rules, no tasks and no readers would be declared afresh to the same
            // effect, so it can go. Doubling the limit spreads this pass over as many declarations.
            self.declared.retain(|_, declared| declared.rules.is_some() || declared.id.is_shared());
            self.declared_limit = LEAST_DECLARED_LIMIT.max(2 * self.declared.len());
        }
        self.declared.entry(kind).or_insert_with(|| {
            let group = self.by_kind.get(&kind).map(|&at| &self.groups[at]);
            let id = group.map_or_else(KindId::new, |group| group.kind_id.clone());
            Declared { id, rules: None }
        })
    }

    pub(super) fn resolve(&mut self, rules: Async<G>) -> Rc<Rules<G::Kind>> {
        let Async { join_before, reads, reads_world } = rules;
        let reads = reads.into_iter().map(|kind| self.declare(kind).id.clone()).collect();
        Rc::new(Rules { join_before, reads, reads_world })
    }

    pub(super) fn set_rules(&mut self, which: Which<G::Kind>, rules: Option<Rc<Rules<G::Kind>>>) {
        match which {
            Which::All if rules.is_none() => {
                // No rules are left to name a kind, so no declaration is needed either.
                self.declared.clear();
            }
            Which::All => {
                let groups = self.by_kind.values().map(|&at| &self.groups[at]);
                let living = groups.filter(|group| group.living() > 0);
                for kind in living.map(|group| group.kind).collect::<Vec<_>>() {
                    self.declare(kind).rules = rules.clone();
                }
            }
            Which::Kind(kind) => self.declare(kind).rules = rules.clone(),
            Which::Id(_) => {}
        }
        self.edit(which, |group, index| group.set_rules(index, rules.clone()));
    }

    pub(super) fn check_rules(
        &self,
        which: Which<G::Kind>,
        rules: &Async<G>,
    ) -> Result<(), TaskError> {
        let latest = match which {
            Which::All => {
                let mut groups = self.by_kind.values().map(|&at| &self.groups[at]);
                groups.rfind(|group| group.living() > 0).map(|group| group.kind)
            }
            Which::Kind(kind) => Some(kind),
            Which::Id(id) => Some(*self.kinds.get(&id).ok_or(TaskError::NotFound(id))?),
        };
        if let Some((kind, join)) =
            latest.zip(rules.join_before).filter(|(kind, join)| join <= kind)
        {
            let kind = format!("{kind:?}");
            let join_before = format!("{join:?}");
            return Err(TaskError::JoinPoint { kind, join_before });
        }
        match self.select(which).find(|&at| self.entry(at).local) {
            Some(at) => {
                Err(TaskError::Local { task: self.entry(at).name(self.groups[at.group].kind) })
            }
            None => Ok(()),
        }
    }
}
