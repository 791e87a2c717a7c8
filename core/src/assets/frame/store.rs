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
use crate::assets::machine::protocol::RecordId;
use crate::assets::values::{Published, Removed, Slot, Values};
use crate::assets::{AssetError, AssetId, UntypedId};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::marker::PhantomData;

/// Proof of being on the store's own thread. Only its manager has one.
pub(crate) struct Local(PhantomData<*const ()>);

pub(crate) struct Store {
    values: Values,
    index: Index,
    errors: BTreeMap<RecordId, AssetError>,
    placeholders: BTreeMap<(TypeId, StandsFor), Box<dyn Any>>,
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
    pub(crate) fn new(capacity: usize, published: Published) -> (Self, Local) {
        let store = Self {
            values: Values::new(capacity, published),
            index: Index::with_capacity(capacity),
            errors: BTreeMap::new(),
            placeholders: BTreeMap::new(),
        };
        (store, Local(PhantomData))
    }

    pub(crate) fn values(&mut self) -> &mut Values {
        &mut self.values
    }

    #[inline]
    fn slot(&self, id: UntypedId) -> Option<&Slot> {
        self.values.slot(id)
    }

    #[inline]
    fn value<T: 'static>(&self, id: AssetId<T>) -> Option<&T> {
        self.slot(id.untyped())?.value()?.downcast_ref()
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
        let shown = self.slot(id.untyped())?.value();
        self.values.staged(RecordId::of(id.untyped())).or(shown)?.downcast_ref()
    }

    #[inline]
    pub(crate) fn is_ready(&self, id: UntypedId) -> bool {
        self.slot(id).is_some_and(|slot| slot.value().is_some())
    }

    #[inline]
    pub(crate) fn is_failed(&self, id: UntypedId) -> bool {
        self.slot(id).is_some_and(|slot| slot.value().is_none())
            && self.errors.contains_key(&RecordId::of(id))
    }

    pub(crate) fn error(&self, id: UntypedId) -> Option<&AssetError> {
        self.slot(id).and_then(|_| self.errors.get(&RecordId::of(id)))
    }

    #[inline]
    pub(crate) fn find(&self, key: KeyRef<'_>) -> Option<&Node> {
        let node = |index: u32| self.values.slots()[index as usize].node.as_ref();
        let matches = |index| node(index).is_some_and(|node| node.key() == key);
        node(self.index.find(key.hash(), matches)?)
    }

    /// The node in a slot that is in use.
    pub(crate) fn node(&self, record: RecordId) -> &Node {
        self.values.slots()[record.index()].node.as_ref().expect("notices come in order")
    }

    pub(crate) fn add(&mut self, node: Node, hash: Option<KeyHash>) {
        let record = RecordId::of(node.id);
        self.values.grow_towards(record.index() + 1, usize::MAX);
        if let Some(hash) = hash {
            let slots = self.values.slots();
            // It takes the place of an asset from a mount that has been removed.
            let is_same = |old: u32| {
                let old = &slots[old as usize];
                old.hash == Some(hash)
                    && old.node.as_ref().is_some_and(|old| old.key() == node.key())
            };
            if let Some(old) = self.index.find(hash, is_same) {
                self.index.remove(old, hash);
            }
            let hash_of = |slot: u32| slots[slot as usize].hash.expect("it is in the index");
            self.index.insert(record.0, hash, hash_of);
        }
        self.values.assign(record, Some(node), hash);
    }

    /// A record may be forgotten before the store has heard of it.
    pub(crate) fn forget(&mut self, id: UntypedId) {
        let Some(slot) = self.values.slot(id) else { return };
        if let Some(hash) = slot.hash {
            self.index.remove(id.index, hash);
        }
        self.values.assign(RecordId::of(id), None, None);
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

    /// Takes every value: those not shown yet, those in the slots of `order`, and the placeholders.
    pub(crate) fn take_all(&mut self, order: &[RecordId]) -> Vec<Removed> {
        let mut values = self.values.discard_all();
        values.extend(order.iter().filter_map(|&record| self.values.remove(record)));
        values.extend(core::mem::take(&mut self.placeholders).into_values().map(Removed::from));
        values
    }
}
