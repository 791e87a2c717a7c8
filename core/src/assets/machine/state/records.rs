//! One record for each asset or group that the manager knows.
//!
//! This is the only writer of a record's stage and rank. So the counts, and the queue of requests
//! that have not started, always agree with them.

use super::inputs::Inputs;
use super::tables::{BitSet, Counts, DirtySet, SparseMap};
use crate::assets::identity::index::{Index, KeyHash};
use crate::assets::identity::key::{Key, KeyRef};
use crate::assets::identity::node::{Node, Nodes};
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::{RecordId, SourceId};
use crate::assets::size::Kinds;
use crate::assets::{AssetError, AssetPath, BoxError, ErrorKind, PathError, Size, UntypedId};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::cmp::Ordering;
use core::ops::Bound::{Excluded, Unbounded};

const PAGE: usize = 64;

pub(crate) enum Stage {
    /// The slot has no record, and this is the next such slot.
    Free(Option<RecordId>),
    Group,
    Unloaded,
    /// For a read slot at this mount, if any covers its path.
    Queued(Option<SourceId>),
    /// It has a load, and no value yet.
    Loading,
    Ready(Resident),
    /// It has a value, and a load for the next one.
    Reloading(Resident),
    Failed(AssetError),
}

/// What is known of a value in memory.
#[derive(Clone, Copy)]
pub(crate) struct Resident {
    /// Where its own file came from. For one that was generated, where a saved one would have.
    pub(crate) mount: Option<SourceId>,
    /// Whether the user put it there, so that there is nothing to load it again from.
    pub(crate) is_inserted: bool,
    /// The kinds of memory that it, or anything that it needs, takes.
    pub(crate) kinds: Kinds,
    /// Whether a later request may have it. If not, it goes as soon as it is not required.
    pub(crate) is_cacheable: bool,
}

pub(crate) struct Record {
    node: Option<Node>,
    stage: Stage,
    size: Size,
    rank: Rank,
    own: Rank,
}

const _: () = assert!(size_of::<Record>() <= 48);

impl Record {
    fn free(next: Option<RecordId>) -> Self {
        let stage = Stage::Free(next);
        Self { node: None, stage, size: Size::ZERO, rank: Rank::LOWEST, own: Rank::LOWEST }
    }

    pub(crate) fn node(&self) -> &Node {
        self.node.as_ref().expect("the record is in use")
    }

    pub(crate) fn key(&self) -> KeyRef<'_> {
        self.node().key()
    }

    pub(crate) fn is_part(&self) -> bool {
        self.key().label().is_some()
    }

    pub(crate) fn stage(&self) -> &Stage {
        &self.stage
    }

    pub(crate) fn resident(&self) -> Option<Resident> {
        match self.stage {
            Stage::Ready(resident) | Stage::Reloading(resident) => Some(resident),
            _ => None,
        }
    }

    pub(crate) fn is_reloading(&self) -> bool {
        matches!(self.stage, Stage::Reloading(_))
    }

    /// The charge of its value; with none, what its next load is expected to take.
    pub(crate) fn size(&self) -> Size {
        self.size
    }

    pub(crate) fn resident_size(&self) -> Size {
        self.resident().map_or(Size::ZERO, |_| self.size)
    }

    /// The higher of `own` and what its parents pass down.
    pub(crate) fn rank(&self) -> Rank {
        self.rank
    }

    /// What its handles ask for; with none, the priority at which it was last wanted.
    pub(crate) fn own(&self) -> Rank {
        self.own
    }

    pub(crate) fn error(&self, kind: ErrorKind, error: impl Into<BoxError>) -> AssetError {
        AssetError::new(&self.node().title(), kind, error)
    }
}

/// A place in a mount's queue: highest rank first, then by path, then the older record.
///
/// The greatest goes first. Requests often come in the order of their paths, and a B-tree finds the
/// place of a new least item with the fewest comparisons.
struct Queued {
    rank: Rank,
    node: Node,
}

impl Ord for Queued {
    fn cmp(&self, other: &Self) -> Ordering {
        self.rank
            .cmp(&other.rank)
            .then_with(|| other.node.key().path.cmp(self.node.key().path))
            .then_with(|| other.node.id.to_bits().cmp(&self.node.id.to_bits()))
    }
}

impl PartialOrd for Queued {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Queued {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Queued {}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct RecordCounts {
    pub(crate) known: usize,
    pub(crate) queued: usize,
    pub(crate) resident: usize,
}

pub(crate) struct Records {
    /// In pages, so that growing moves nothing and leaves little slack.
    #[allow(clippy::vec_box)]
    pages: Vec<Box<[Record; PAGE]>>,
    /// The slots below this have been used.
    end: RecordId,
    first_free: Option<RecordId>,
    generation: u32,
    index: Index,
    counts: RecordCounts,
    /// A queue for each mount, so that a slow one holds up only its own requests. None is empty.
    queues: BTreeMap<Option<SourceId>, BTreeSet<Queued>>,
    /// What went into each value, and into each failure.
    inputs: SparseMap<Inputs>,
    failed_inputs: SparseMap<Inputs>,
    /// How often running loaders have named a record, whose id must stay good until they end.
    claims: Counts,
    /// Records that the store has not been told of, and the order in which they were made.
    unannounced: BitSet,
    births: DirtySet,
    state_dirty: DirtySet,
}

impl Records {
    pub(crate) fn new(capacity: usize, first_generation: u32) -> Self {
        Self {
            pages: Vec::new(),
            end: RecordId::FIRST,
            first_free: None,
            generation: first_generation,
            index: Index::with_capacity(capacity),
            counts: RecordCounts::default(),
            queues: BTreeMap::new(),
            inputs: SparseMap::default(),
            failed_inputs: SparseMap::default(),
            claims: Counts::default(),
            unannounced: BitSet::default(),
            births: DirtySet::default(),
            state_dirty: DirtySet::default(),
        }
    }

    pub(crate) fn counts(&self) -> RecordCounts {
        self.counts
    }

    /// The first slot that has never been used.
    pub(crate) fn end(&self) -> RecordId {
        self.end
    }

    /// The record in a slot, unless that is free.
    pub(crate) fn get(&self, id: RecordId) -> Option<&Record> {
        let record = &self.pages.get(id.index() / PAGE)?[id.index() % PAGE];
        record.node.is_some().then_some(record)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = RecordId> {
        (0..self.end.0).map(RecordId).filter(|&id| self.get(id).is_some())
    }

    /// The record that `id` names, unless that is stale.
    pub(crate) fn resolve(&self, id: UntypedId) -> Option<RecordId> {
        let slot = RecordId::of(id);
        (self.get(slot)?.node().id == id).then_some(slot)
    }

    pub(crate) fn find(&self, key: KeyRef<'_>, hash: KeyHash) -> Option<RecordId> {
        self.index.find(hash, |slot| self[RecordId(slot)].key() == key).map(RecordId)
    }

    /// Makes an unloaded record that nothing wants. With no hash, no request can find it.
    pub(crate) fn create(
        &mut self,
        nodes: &mut Nodes,
        key: &Key,
        invalid: Option<PathError>,
        hash: Option<KeyHash>,
    ) -> RecordId {
        let id = self.take_slot();
        self.generation = self.generation.wrapping_add(1).max(1);
        let node = nodes.make(key, invalid, UntypedId { index: id.0, generation: self.generation });
        *self.slot(id) = Record { node: Some(node), stage: Stage::Unloaded, ..Record::free(None) };
        if let Some(hash) = hash {
            let pages = &self.pages;
            let hash_of = |slot| pages[slot as usize / PAGE][slot as usize % PAGE].key().hash();
            self.index.insert(id.0, hash, hash_of);
        }
        self.counts.known += 1;
        self.unannounced.insert(id);
        self.births.insert(id);
        id
    }

    fn take_slot(&mut self) -> RecordId {
        if let Some(id) = self.first_free {
            let Stage::Free(next) = self[id].stage else { unreachable!("a listed slot is free") };
            self.first_free = next;
            return id;
        }
        let id = self.end;
        self.end = id.next();
        if id.index() == self.pages.len() * PAGE {
            self.pages.push(Box::new(core::array::from_fn(|_| Record::free(None))));
        }
        id
    }

    fn slot(&mut self, id: RecordId) -> &mut Record {
        &mut self.pages[id.index() / PAGE][id.index() % PAGE]
    }

    /// Frees the slot, and returns the node, which must be dropped outside the lock.
    pub(crate) fn forget(&mut self, id: RecordId) -> Node {
        debug_assert!(matches!(self[id].stage, Stage::Unloaded | Stage::Group));
        self.index.remove(id.0, self[id].key().hash());
        self.unannounced.remove(id);
        self.counts.known -= 1;
        let free = Record::free(self.first_free.replace(id));
        core::mem::replace(self.slot(id), free).node.expect("the record was in use")
    }

    /// Hides a ready record from later requests, which get a record of their own.
    pub(crate) fn detach(&mut self, id: RecordId) {
        self.index.remove(id.0, self[id].key().hash());
        if let Stage::Ready(resident) | Stage::Reloading(resident) = &mut self.slot(id).stage {
            resident.is_cacheable = false;
        }
        self.state_dirty.insert(id);
    }

    pub(crate) fn set_stage(&mut self, id: RecordId, stage: Stage) {
        self.unfile(id);
        // A required record that moves forward needs no attention, and that is the usual case.
        if matches!(stage, Stage::Unloaded) || !self[id].rank.is_required() {
            self.state_dirty.insert(id);
        }
        if matches!(stage, Stage::Unloaded) {
            self.inputs.remove(id);
            self.failed_inputs.remove(id);
        }
        self.slot(id).stage = stage;
        self.file(id);
    }

    pub(crate) fn set_rank(&mut self, id: RecordId, rank: Rank) {
        self.unfile(id);
        let record = self.slot(id);
        let before = core::mem::replace(&mut record.rank, rank);
        let could_give_way = !before.is_required() && !matches!(record.stage, Stage::Unloaded);
        if could_give_way || !rank.is_required() {
            self.state_dirty.insert(id);
        }
        self.file(id);
    }

    /// The caller works out the record's rank again.
    pub(crate) fn set_own(&mut self, id: RecordId, own: Rank) {
        self.slot(id).own = own;
        if !own.is_required() {
            self.state_dirty.insert(id);
        }
    }

    pub(crate) fn set_size(&mut self, id: RecordId, size: Size) {
        self.slot(id).size = size;
    }

    fn file(&mut self, id: RecordId) {
        match self[id].stage {
            Stage::Queued(mount) => {
                let place = self.place_in_queue(id);
                self.queues.entry(mount).or_default().insert(place);
                self.counts.queued += 1;
            }
            Stage::Ready(_) | Stage::Reloading(_) => self.counts.resident += 1,
            _ => {}
        }
    }

    fn unfile(&mut self, id: RecordId) {
        match self[id].stage {
            Stage::Queued(mount) => {
                self.leave_queue(id, mount);
                self.counts.queued -= 1;
            }
            Stage::Ready(_) | Stage::Reloading(_) => self.counts.resident -= 1,
            _ => {}
        }
    }

    fn leave_queue(&mut self, id: RecordId, mount: Option<SourceId>) {
        // Nearly every request leaves from the front, which takes no comparing of paths.
        let place = (self.first_queued(mount) != Some(id)).then(|| self.place_in_queue(id));
        let queue = self.queues.get_mut(&mount).expect("a queued record has a queue");
        match place {
            Some(place) => _ = queue.remove(&place),
            None => _ = queue.pop_last(),
        }
        if queue.is_empty() {
            self.queues.remove(&mount);
        }
    }

    fn place_in_queue(&self, id: RecordId) -> Queued {
        Queued { rank: self[id].rank, node: self[id].node().clone() }
    }

    /// The mounts for which requests are queued.
    pub(crate) fn queued_mounts(&self) -> impl Iterator<Item = Option<SourceId>> {
        self.queues.keys().copied()
    }

    pub(crate) fn first_queued(&self, mount: Option<SourceId>) -> Option<RecordId> {
        Some(RecordId::of(self.queues.get(&mount)?.last()?.node.id))
    }

    /// How many requests are ahead of one that is queued for `mount`.
    pub(crate) fn queued_ahead_of(&self, id: RecordId, mount: Option<SourceId>) -> usize {
        self.queues[&mount].range((Excluded(self.place_in_queue(id)), Unbounded)).count()
    }

    pub(crate) fn inputs(&self, id: RecordId) -> Option<&Inputs> {
        self.inputs.get(id)
    }

    pub(crate) fn failed_inputs(&self, id: RecordId) -> Option<&Inputs> {
        self.failed_inputs.get(id)
    }

    /// Notes what went into a new value, which also ends any failure.
    pub(crate) fn set_inputs(&mut self, id: RecordId, inputs: Inputs) {
        self.inputs.set(id, Some(inputs).filter(|inputs| !inputs.as_slice().is_empty()));
        self.failed_inputs.remove(id);
    }

    pub(crate) fn set_failed_inputs(&mut self, id: RecordId, inputs: Inputs) {
        self.failed_inputs.set(id, Some(inputs).filter(|inputs| !inputs.as_slice().is_empty()));
    }

    /// The file for which a record that is still wanted has failed, if `mount` was unreachable.
    pub(crate) fn unreachable_file(&self, id: RecordId, mount: SourceId) -> Option<&AssetPath> {
        let (path, unreachable) = self.failed_inputs(id)?.unreachable()?;
        (unreachable == mount && self[id].rank.is_wanted()).then_some(path)
    }

    pub(crate) fn is_claimed(&self, id: RecordId) -> bool {
        self.claims.get(id) > 0
    }

    pub(crate) fn claim(&mut self, id: RecordId) {
        self.claims.increment(id);
    }

    pub(crate) fn unclaim(&mut self, id: RecordId) {
        self.claims.decrement(id);
        self.state_dirty.insert(id);
    }

    /// Takes a slot whose record was made since the store last heard of it, or since forgotten.
    pub(crate) fn take_birth(&mut self) -> Option<RecordId> {
        self.births.pop()
    }

    /// What to tell the store of a record, the first time that this is asked.
    pub(crate) fn announce(&mut self, id: RecordId) -> Option<(Node, Option<KeyHash>)> {
        if !self.unannounced.remove(id) {
            return None;
        }
        Some((self[id].node().clone(), self.indexed_hash(id)))
    }

    /// The hash by which requests find the record, if they can.
    pub(crate) fn indexed_hash(&self, id: RecordId) -> Option<KeyHash> {
        let hash = self[id].key().hash();
        self.index.find(hash, |slot| slot == id.0).map(|_| hash)
    }

    pub(crate) fn mark_state_dirty(&mut self, id: RecordId) {
        self.state_dirty.insert(id);
    }

    /// Takes a slot whose record may have to start, stop, go, or move in the eviction order.
    pub(crate) fn take_state_dirty(&mut self) -> Option<RecordId> {
        self.state_dirty.pop()
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.state_dirty.is_empty()
    }

    pub(crate) fn has_births(&self) -> bool {
        !self.births.is_empty()
    }
}

impl core::ops::Index<RecordId> for Records {
    type Output = Record;

    fn index(&self, id: RecordId) -> &Record {
        &self.pages[id.index() / PAGE][id.index() % PAGE]
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use crate::assets::AssetPath;
    use crate::assets::identity::key::TypeInfo;
    use crate::assets::identity::rank::Class;

    fn create(records: &mut Records, name: &str) -> RecordId {
        let key = Key::new(AssetPath::unchecked(name), TypeInfo::of::<()>());
        records.create(&mut Nodes::new(), &key, None, Some(key.borrowed().hash()))
    }

    #[test]
    fn the_queue_follows_stage_and_rank() {
        let mut records = Records::new(0, 0);
        let [c, a, b] = ["c", "a", "b"].map(|name| create(&mut records, name));
        [c, a, b].into_iter().for_each(|id| records.set_stage(id, Stage::Queued(None)));
        assert_eq!((records.first_queued(None), records.queued_ahead_of(c, None)), (Some(a), 2));
        records.set_rank(c, Rank::new(Class::Optional, 0));
        assert_eq!(records.first_queued(None), Some(c));
        [b, c].into_iter().for_each(|id| records.set_stage(id, Stage::Loading));
        assert_eq!((records.first_queued(None), records.counts().queued), (Some(a), 1));
    }

    #[test]
    fn an_id_is_stale_once_its_slot_is_used_again() {
        let mut records = Records::new(0, 0);
        let slot = create(&mut records, "a");
        let old = records.forget(slot);
        assert_eq!(create(&mut records, "b"), slot);
        assert_eq!(records.resolve(old.id), None);
        assert_eq!(records.find(old.key(), old.key().hash()), None);
        assert!(records.announce(slot).is_some() && records.announce(slot).is_none());
    }
}
