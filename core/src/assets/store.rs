//! What frames see: values, states and names as of the last tick. Only a tick changes it, through
//! `&mut`, so reading takes no lock and no atomic.
//!
//! It holds values that are neither `Send` nor `Sync`, and is itself `Sync` but not `Send`. That
//! is sound because through `&self` a value is reached only if its type is `Sync`, or by showing
//! a [`Local`], which cannot leave the thread that owns the store.

#![allow(unsafe_code)]

use super::index::{Index, KeyHash};
use super::key::KeyRef;
use super::machine::Attempt;
use super::node::Node;
use super::{AssetError, AssetId, UntypedId};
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
    errors: BTreeMap<u32, AssetError>,
    /// By type, and by whether it stands for a failure.
    placeholders: BTreeMap<(TypeId, bool), Box<dyn Any>>,
    /// Finished values that are not shown yet, by slot and attempt.
    kept: BTreeMap<(u32, u32), Box<dyn Any>>,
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
            let placeholder = |failed| self.placeholders.get(&(TypeId::of::<T>(), failed));
            placeholder(self.is_failed(id.untyped())).or_else(|| placeholder(false))?.downcast_ref()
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
        let (shown, index) = (self.value(id)?, id.untyped().index);
        let staged = self.kept.range((index, 0)..=(index, u32::MAX)).next_back();
        staged.map_or(Some(shown), |(_, value)| value.downcast_ref())
    }

    #[inline]
    pub(crate) fn is_ready(&self, id: UntypedId) -> bool {
        self.slot(id).is_some_and(|slot| slot.value.is_some())
    }

    #[inline]
    pub(crate) fn is_failed(&self, id: UntypedId) -> bool {
        self.slot(id).is_some_and(|slot| slot.value.is_none())
            && self.errors.contains_key(&id.index)
    }

    pub(crate) fn error(&self, id: UntypedId) -> Option<&AssetError> {
        self.slot(id).and_then(|_| self.errors.get(&id.index))
    }

    #[inline]
    pub(crate) fn find(&self, key: KeyRef<'_>) -> Option<&Node> {
        let node = |index: u32| self.slots[index as usize].node.as_ref();
        let matches = |index| node(index).is_some_and(|node| node.key() == key);
        node(self.index.find(key.hash(), matches)?)
    }

    /// The node in a slot that is in use.
    pub(crate) fn node(&self, index: u32) -> &Node {
        self.slots[index as usize].node.as_ref().expect("notices come in order")
    }

    pub(crate) fn add(&mut self, node: Node, hash: Option<KeyHash>) {
        let UntypedId { index, generation } = node.id;
        if index as usize >= self.slots.len() {
            if self.slots.len() == self.slots.capacity() {
                // Doubling would leave up to a slot unused for each asset.
                self.slots.reserve_exact(self.slots.len() / 4 + 16);
            }
            self.slots.resize_with(index as usize + 1, Slot::default);
        }
        self.slots[index as usize] = Slot { node: Some(node), generation, hash, value: None };
        self.index.insert(index, |index| self.slots[index as usize].hash);
    }

    /// Returns the node, whose settings are a user's to drop.
    pub(crate) fn forget(&mut self, index: u32) -> Option<Node> {
        self.set_error(index, None);
        let slot = core::mem::take(&mut self.slots[index as usize]);
        self.index.remove(index, slot.hash);
        slot.node
    }

    /// Returns the value that was there.
    pub(crate) fn set(&mut self, index: u32, value: Option<Box<dyn Any>>) -> Option<Box<dyn Any>> {
        self.set_error(index, None);
        core::mem::replace(&mut self.slots.get_mut(index as usize)?.value, value)
    }

    pub(crate) fn set_error(&mut self, index: u32, error: Option<AssetError>) {
        match error {
            Some(error) => self.errors.insert(index, error),
            None => self.errors.remove(&index),
        };
    }

    pub(crate) fn set_placeholder<T: 'static>(
        &mut self,
        failed: bool,
        value: T,
    ) -> Option<Box<dyn Any>> {
        self.placeholders.insert((TypeId::of::<T>(), failed), Box::new(value))
    }

    pub(crate) fn keep(&mut self, attempt: Attempt, value: Box<dyn Any>) {
        self.kept.insert((attempt.index, attempt.serial), value);
    }

    pub(crate) fn kept_mut(&mut self, attempt: Attempt) -> Option<&mut dyn Any> {
        self.kept.get_mut(&(attempt.index, attempt.serial)).map(Box::as_mut)
    }

    pub(crate) fn take_kept(&mut self, attempt: Attempt) -> Option<Box<dyn Any>> {
        self.kept.remove(&(attempt.index, attempt.serial))
    }

    /// Takes every value: those not shown yet, those in the slots of `order`, and the placeholders.
    pub(crate) fn take_all(&mut self, order: &[u32]) -> Vec<Box<dyn Any>> {
        let mut values: Vec<_> = core::mem::take(&mut self.kept).into_values().collect();
        values.extend(order.iter().filter_map(|&index| self.set(index, None)));
        values.extend(core::mem::take(&mut self.placeholders).into_values());
        values
    }
}
