//! Batches of reloads, each of which is swapped whole or not at all.
//!
//! A *member* is a record that has an old value and is loading a new one. A *guest* is a first
//! load that has been built on a member's new value, and so must not be shown before it. A batch
//! is handed out only when none of its members is still loading, and only whole.

use super::tables::{DirtySet, SparseMap};
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::RecordId;
use crate::sync::Arc;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct BatchId(u64);

#[derive(Default)]
struct Batch {
    /// With those that have left since, who are told apart by their [`Place`].
    records: Vec<RecordId>,
    outstanding: usize,
    /// The highest with which a member has joined.
    rank: Rank,
}

#[derive(Clone, Copy)]
struct Place {
    batch: BatchId,
    is_outstanding: bool,
}

/// A member's share in a batch that could not be swapped.
struct Setback {
    /// All that kept their old values. Their files have still changed, so they go together again.
    members: Arc<Vec<RecordId>>,
    is_cause: bool,
}

#[derive(Default)]
pub(crate) struct Reloads {
    batches: BTreeMap<BatchId, Batch>,
    complete: BTreeSet<BatchId>,
    places: SparseMap<Place>,
    setbacks: SparseMap<Setback>,
    made: u64,
    /// Every member that only optional things want, and some records that no longer are one.
    pub(crate) may_be_optional: DirtySet,
}

impl Reloads {
    pub(crate) fn is_empty(&self) -> bool {
        self.batches.is_empty()
    }

    pub(crate) fn has_complete(&self) -> bool {
        !self.complete.is_empty()
    }

    /// Whether the record is a member or a guest.
    pub(crate) fn contains(&self, id: RecordId) -> bool {
        self.places.get(id).is_some()
    }

    /// A member is loading. If it is in no batch yet, it gets one of its own.
    pub(crate) fn loading(&mut self, id: RecordId) {
        if !self.contains(id) {
            self.made += 1;
            self.add(id, BatchId(self.made));
        }
        let place = self.places.get_mut(id).expect("it has just been added");
        if !core::mem::replace(&mut place.is_outstanding, true) {
            self.batches.entry(place.batch).or_default().outstanding += 1;
            self.complete.remove(&place.batch);
        }
    }

    pub(crate) fn raise_batch(&mut self, id: RecordId, rank: Rank) {
        if let Some(batch) = self.places.get(id).and_then(|at| self.batches.get_mut(&at.batch)) {
            batch.rank = batch.rank.max(rank);
        }
    }

    pub(crate) fn batch_rank(&self, id: RecordId) -> Rank {
        self.places.get(id).map_or(Rank::LOWEST, |place| self.batches[&place.batch].rank)
    }

    /// The members that a record's batch waits for.
    pub(crate) fn outstanding_with(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        let batch = self.places.get(id).map(|place| place.batch);
        let is_outstanding = move |&other: &RecordId| {
            self.places.get(other).is_some_and(|at| Some(at.batch) == batch && at.is_outstanding)
        };
        batch
            .into_iter()
            .flat_map(|batch| &self.batches[&batch].records)
            .copied()
            .filter(is_outstanding)
    }

    /// The record has its new value or its error, so its batch no longer waits for it.
    pub(crate) fn loaded(&mut self, id: RecordId) {
        let Some(place) = self.places.get_mut(id).filter(|place| place.is_outstanding) else {
            return;
        };
        place.is_outstanding = false;
        let batch = self.batches.get_mut(&place.batch).expect("a place is in a batch");
        batch.outstanding -= 1;
        if batch.outstanding == 0 {
            self.complete.insert(place.batch);
        }
    }

    pub(crate) fn leave(&mut self, id: RecordId) {
        self.loaded(id);
        self.places.remove(id);
    }

    /// Puts `id`, and any batch that it is in, into one batch with `host`.
    pub(crate) fn join(&mut self, id: RecordId, host: RecordId) {
        let Some(host) = self.places.get(host).map(|place| place.batch) else { return };
        match self.places.get(id) {
            Some(place) => self.merge(place.batch, host),
            None => self.add(id, host),
        }
    }

    fn add(&mut self, id: RecordId, batch: BatchId) {
        self.batches.entry(batch).or_default().records.push(id);
        self.places.insert(id, Place { batch, is_outstanding: false });
    }

    fn merge(&mut self, first: BatchId, second: BatchId) {
        if first == second {
            return;
        }
        // Moving the smaller one keeps any run of merges at n log n.
        let mut pair = [first, second];
        pair.sort_unstable_by_key(|batch| self.batches[batch].records.len());
        let [from, into] = pair;
        let moved = self.batches.remove(&from).expect("a place is in a batch");
        let batch = self.batches.get_mut(&into).expect("a place is in a batch");
        for id in moved.records {
            if let Some(place) = self.places.get_mut(id).filter(|place| place.batch == from) {
                place.batch = into;
                batch.records.push(id);
            }
        }
        batch.outstanding += moved.outstanding;
        batch.rank = batch.rank.max(moved.rank);
        self.complete.remove(&from);
        if batch.outstanding > 0 {
            self.complete.remove(&into);
        }
    }

    /// Takes the members and guests of a batch that waits for none of them.
    pub(crate) fn take_complete(&mut self) -> Option<Vec<RecordId>> {
        let id = self.complete.pop_first()?;
        let mut records = self.batches.remove(&id).expect("a complete batch exists").records;
        records.retain(|&record| {
            let is_here = self.places.get(record).is_some_and(|place| place.batch == id);
            is_here && self.places.remove(record).is_some()
        });
        Some(records)
    }

    /// Remembers the members that kept their old values, and which of them failed.
    pub(crate) fn set_back(&mut self, members: Vec<RecordId>, is_cause: impl Fn(RecordId) -> bool) {
        let members = Arc::new(members);
        for &id in members.iter() {
            self.setbacks.insert(id, Setback { members: members.clone(), is_cause: is_cause(id) });
        }
    }

    /// Takes the others that were set back with a record which is being reloaded again.
    pub(crate) fn take_setback(&mut self, id: RecordId) -> Vec<RecordId> {
        let Some(Setback { members, .. }) = self.setbacks.remove(id) else { return Vec::new() };
        let mut others = Vec::new();
        for &other in members.iter() {
            if self.setbacks.get(other).is_some_and(|its| Arc::ptr_eq(&its.members, &members)) {
                self.setbacks.remove(other);
                others.push(other);
            }
        }
        others
    }

    /// The record's old value is gone. If it held others back, returns those.
    pub(crate) fn leave_setback(&mut self, id: RecordId) -> Vec<RecordId> {
        if self.setbacks.get(id).is_some_and(|setback| setback.is_cause) {
            return self.take_setback(id);
        }
        self.setbacks.remove(id);
        Vec::new()
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn is_outstanding(&self, id: RecordId) -> bool {
        self.places.get(id).is_some_and(|place| place.is_outstanding)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_is_handed_out_whole_once_its_members_have_loaded() {
        let mut reloads = Reloads::default();
        let [a, b, alone, guest, gone] = [0, 1, 2, 3, 4].map(RecordId);
        [a, b, alone].into_iter().for_each(|id| reloads.loading(id));
        reloads.loaded(a);
        [b, guest, gone].into_iter().for_each(|id| reloads.join(id, a));
        reloads.leave(gone);
        assert_eq!(reloads.take_complete(), None);

        reloads.loaded(b);
        let mut batch = reloads.take_complete().unwrap();
        batch.sort();
        assert_eq!(batch, [a, b, guest]);
        assert!(reloads.contains(alone) && !reloads.contains(guest) && !reloads.has_complete());
    }

    #[test]
    fn only_the_cause_of_a_setback_frees_the_others() {
        let mut reloads = Reloads::default();
        let [broken, released, held] = [0, 1, 2].map(RecordId);
        reloads.set_back([broken, released, held].into(), |id| id == broken);
        assert_eq!(reloads.leave_setback(released), []);
        assert_eq!(reloads.leave_setback(broken), [held]);
        assert_eq!(reloads.take_setback(held), []);
    }
}
