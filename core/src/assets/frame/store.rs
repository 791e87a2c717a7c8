//! What frames see: values, states and names as of the last tick. Only a tick changes it, through
//! `&mut`, so reading takes no lock and no atomic.
//!
//! It holds values that are neither `Send` nor `Sync`, and is itself `Sync` but not `Send`. That
//! is sound because through `&self` a value is reached only if its type is `Sync`, or by showing
//! a [`Local`], which cannot leave the thread that owns the store.

#![allow(unsafe_code)]

use crate::assets::identity::index::{Index, KeyHash};
use crate::assets::identity::key::KeyRef;
use crate::assets::identity::node::Node;
use crate::assets::machine::protocol::{Attempt, RecordId};
use crate::assets::{AssetError, AssetId, UntypedId};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::marker::PhantomData;

/// Proof of being on the store's own thread. Only its manager has one.
pub(crate) struct Local(PhantomData<*const ()>);

#[derive(Default)]
struct Slot {
    value: Option<Box<dyn Any>>,
    node: Option<Node>,
    generation: u32,
    hash: Option<KeyHash>,
}

pub(crate) struct Store {
    slots: Vec<Slot>,
    index: Index,
    errors: BTreeMap<RecordId, AssetError>,
    placeholders: BTreeMap<(TypeId, StandsFor), Box<dyn Any>>,
    /// Values that are not shown yet.
    kept: BTreeMap<Attempt, Box<dyn Any>>,
    /// Those of them that are whole, and wait only for their batch of reloads.
    staged: BTreeMap<RecordId, Attempt>,
}

/// Which assets a placeholder is shown for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum StandsFor {
    Unready,
    Failed,
}

// SAFETY: see the top of the file. Asking a value for its type reads only its vtable.
unsafe impl Sync for Store {}

impl Store {
    pub(crate) fn new(capacity: usize) -> (Self, Local) {
        let store = Self {
            slots: Vec::with_capacity(capacity),
            index: Index::with_capacity(capacity),
            errors: BTreeMap::new(),
            placeholders: BTreeMap::new(),
            kept: BTreeMap::new(),
            staged: BTreeMap::new(),
        };
        (store, Local(PhantomData))
    }

    #[inline]
    fn slot(&self, id: UntypedId) -> Option<&Slot> {
        self.slots.get(id.index as usize).filter(|slot| slot.generation == id.generation)
    }

    #[inline]
    fn value<T: 'static>(&self, id: AssetId<T>) -> Option<&T> {
        self.slot(id.untyped())?.value.as_ref()?.downcast_ref()
    }

    #[inline]
    fn value_or_placeholder<T: 'static>(&self, id: AssetId<T>) -> Option<&T> {
        self.value(id).or_else(|| {
            let placeholder = |kind| self.placeholders.get(&(TypeId::of::<T>(), kind));
            let for_failure =
                placeholder(StandsFor::Failed).filter(|_| self.is_failed(id.untyped()));
            for_failure.or_else(|| placeholder(StandsFor::Unready))?.downcast_ref()
        })
    }

    #[inline]
    pub(crate) fn get<T: Sync + 'static>(&self, id: AssetId<T>) -> Option<&T> {
        self.value(id)
    }

    #[inline]
    pub(crate) fn get_local<T: 'static>(&self, id: AssetId<T>, _: &Local) -> Option<&T> {
        self.value(id)
    }

    #[inline]
    pub(crate) fn shown<T: Sync + 'static>(&self, id: AssetId<T>) -> Option<&T> {
        self.value_or_placeholder(id)
    }

    #[inline]
    pub(crate) fn shown_local<T: 'static>(&self, id: AssetId<T>, _: &Local) -> Option<&T> {
        self.value_or_placeholder(id)
    }

    /// The value that a reload has staged, or else the one shown.
    pub(crate) fn newest<T: 'static>(&self, id: AssetId<T>, _: &Local) -> Option<&T> {
        let shown = &self.slot(id.untyped())?.value;
        let staged =
            self.staged.get(&RecordId::of(id.untyped())).map(|attempt| &self.kept[attempt]);
        staged.or(shown.as_ref())?.downcast_ref()
    }

    #[inline]
    pub(crate) fn is_ready(&self, id: UntypedId) -> bool {
        self.slot(id).is_some_and(|slot| slot.value.is_some())
    }

    #[inline]
    pub(crate) fn is_failed(&self, id: UntypedId) -> bool {
        self.slot(id).is_some_and(|slot| slot.value.is_none())
            && self.errors.contains_key(&RecordId::of(id))
    }

    pub(crate) fn error(&self, id: UntypedId) -> Option<&AssetError> {
        self.slot(id).and_then(|_| self.errors.get(&RecordId::of(id)))
    }

    #[inline]
    pub(crate) fn find(&self, key: KeyRef<'_>) -> Option<&Node> {
        let node = |index: u32| self.slots[index as usize].node.as_ref();
        let matches = |index| node(index).is_some_and(|node| node.key() == key);
        node(self.index.find(key.hash(), matches)?)
    }

    /// The node in a slot that is in use.
    pub(crate) fn node(&self, record: RecordId) -> &Node {
        self.slots[record.index()].node.as_ref().expect("notices come in order")
    }

    /// Adds up to `most` slots, and returns whether there are `len` now.
    pub(crate) fn grow_towards(&mut self, len: usize, most: usize) -> bool {
        let missing = len.saturating_sub(self.slots.len());
        if len > self.slots.capacity() {
            // Doubling would leave up to a slot unused for each asset.
            self.slots.reserve_exact(missing.max(self.slots.len() / 4 + 16));
        }
        self.slots.resize_with(self.slots.len() + missing.min(most), Slot::default);
        missing <= most
    }

    pub(crate) fn add(&mut self, node: Node, hash: Option<KeyHash>) {
        let UntypedId { index, generation } = node.id;
        self.grow_towards(index as usize + 1, usize::MAX);
        if let Some(hash) = hash {
            // It takes the place of an asset from a mount that has been removed.
            let is_same = |old: u32| {
                let old = &self.slots[old as usize];
                old.hash == Some(hash)
                    && old.node.as_ref().is_some_and(|old| old.key() == node.key())
            };
            if let Some(old) = self.index.find(hash, is_same) {
                self.index.remove(old, hash);
            }
            let hash_of = |slot: u32| self.slots[slot as usize].hash.expect("it is in the index");
            self.index.insert(index, hash, hash_of);
        }
        self.slots[index as usize] = Slot { node: Some(node), generation, hash, value: None };
    }

    /// A record may be forgotten before the store has heard of it.
    pub(crate) fn forget(&mut self, id: UntypedId) {
        if self.slot(id).is_some()
            && let Some(hash) = core::mem::take(&mut self.slots[id.index as usize]).hash
        {
            self.index.remove(id.index, hash);
        }
    }

    /// Returns the value that was there.
    pub(crate) fn set(
        &mut self,
        record: RecordId,
        value: Option<Box<dyn Any>>,
    ) -> Option<Box<dyn Any>> {
        core::mem::replace(&mut self.slots.get_mut(record.index())?.value, value)
    }

    /// It drops any earlier error, which may be a user's.
    pub(crate) fn set_error(&mut self, record: RecordId, error: Option<AssetError>) {
        match error {
            Some(error) => self.errors.insert(record, error),
            None => self.errors.remove(&record),
        };
    }

    pub(crate) fn set_placeholder<T: 'static>(
        &mut self,
        stands_for: StandsFor,
        value: T,
    ) -> Option<Box<dyn Any>> {
        self.placeholders.insert((TypeId::of::<T>(), stands_for), Box::new(value))
    }

    pub(crate) fn keep(&mut self, attempt: Attempt, value: Box<dyn Any>) {
        self.kept.insert(attempt, value);
    }

    /// Lets finishers see a value that is not shown: this one, or the one already kept.
    pub(crate) fn stage(&mut self, attempt: Attempt, value: Option<Box<dyn Any>>) {
        self.kept.extend(value.map(|value| (attempt, value)));
        self.staged.insert(attempt.record, attempt);
    }

    pub(crate) fn kept_mut(&mut self, attempt: Attempt) -> Option<&mut dyn Any> {
        self.kept.get_mut(&attempt).map(Box::as_mut)
    }

    pub(crate) fn take_kept(&mut self, attempt: Attempt) -> Option<Box<dyn Any>> {
        if self.staged.get(&attempt.record) == Some(&attempt) {
            self.staged.remove(&attempt.record);
        }
        self.kept.remove(&attempt)
    }

    /// Takes every value: those not shown yet, those in the slots of `order`, and the placeholders.
    pub(crate) fn take_all(&mut self, order: &[RecordId]) -> Vec<Box<dyn Any>> {
        self.staged.clear();
        let mut values: Vec<_> = core::mem::take(&mut self.kept).into_values().collect();
        values.extend(order.iter().filter_map(|&record| self.set(record, None)));
        values.extend(core::mem::take(&mut self.placeholders).into_values());
        values
    }
}
