//! The slots, as their owner has them and as other threads see them.

use super::version::{Pinned, Removed, Stored, Version};
use crate::assets::identity::index::KeyHash;
use crate::assets::identity::key::TypeInfo;
use crate::assets::identity::node::Node;
use crate::assets::machine::protocol::{Attempt, RecordId, Which};
use crate::assets::{AssetId, UntypedId};
use crate::jobs::Spawner;
use crate::platform::Lock;
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::any::Any;
use core::mem::{forget, replace, take};
use core::ptr::NonNull;

#[derive(Default)]
pub(crate) struct Slot {
    value: Option<Stored>,
    pub(crate) node: Option<Node>,
    generation: u32,
    pub(crate) hash: Option<KeyHash>,
}

impl Slot {
    #[inline]
    pub(crate) fn value(&self) -> Option<&dyn Any> {
        self.value.as_ref().map(Stored::get)
    }
}

#[inline]
fn slot_of(slots: &[Slot], id: UntypedId) -> Option<&Slot> {
    slots.get(id.index as usize).filter(|slot| slot.generation == id.generation)
}

/// Names a value for as long as it is in the table. A record has two while a reload is staged.
type Address = (RecordId, usize);

fn address_of(record: RecordId, value: NonNull<dyn Any>) -> Address {
    (record, value.cast::<()>().addr().get())
}

/// The table for threads that do not own it.
#[derive(Clone)]
pub(crate) struct Published(Arc<Lock<View>>);

struct View {
    slots: NonNull<[Slot]>,
    staged: BTreeMap<Attempt, NonNull<dyn Any>>,
    versions: BTreeMap<Address, Arc<Version>>,
    /// The record to whose value the owner has a `&mut`.
    editing: Option<RecordId>,
    /// Whether the owner has taken notices from the machine that it has not applied yet.
    is_behind: bool,
}

// SAFETY: see the top of the module.
unsafe impl Send for View {}

impl View {
    fn slot(&self, id: UntypedId) -> Option<&Slot> {
        // SAFETY: the lock is held, so the slots are there and do not change.
        slot_of(unsafe { self.slots.as_ref() }, id)
    }

    fn remove(&mut self, record: RecordId, value: Stored) -> Removed {
        let version = self.versions.remove(&address_of(record, value.pointer()));
        Removed::new(value, version)
    }
}

impl Published {
    pub(crate) fn new(spawner: &Spawner) -> Self {
        let view = View {
            slots: NonNull::from(&[][..]),
            staged: BTreeMap::new(),
            versions: BTreeMap::new(),
            editing: None,
            is_behind: false,
        };
        Self(Arc::new(spawner.lock(view)))
    }

    /// Call it under the machine's lock, so that whoever holds that next can trust `is_behind`.
    pub(crate) fn fall_behind(&self) {
        self.0.with(|view| view.is_behind = true);
    }

    pub(crate) fn catch_up(&self) {
        self.0.with(|view| view.is_behind = false);
    }

    pub(crate) fn is_behind(&self) -> bool {
        self.0.with(|view| view.is_behind)
    }

    pub(crate) fn is_shown(&self, id: UntypedId) -> bool {
        self.0.with(|view| view.slot(id).is_some_and(|slot| slot.value.is_some()))
    }

    /// How many pins the value that is shown has.
    pub(crate) fn pins(&self, id: UntypedId) -> usize {
        self.0.with(|view| {
            let slot = view.slot(id).filter(|_| view.editing != Some(RecordId::of(id)));
            let value = slot.and_then(|slot| slot.value.as_ref());
            let address = value.map(|value| address_of(RecordId::of(id), value.pointer()));
            let version = address.and_then(|address| view.versions.get(&address));
            // One reference is the table's own.
            version.map_or(0, |version| Arc::strong_count(version) - 1)
        })
    }

    /// `None` if there is no such value, or the owner is in the middle of editing it.
    pub(crate) fn pin<T: Send + Sync + 'static>(
        &self,
        id: AssetId<T>,
        which: Which,
    ) -> Option<Pinned<T>> {
        let record = RecordId::of(id.untyped());
        self.0.with(|view| {
            let slot = view.slot(id.untyped()).filter(|_| view.editing != Some(record))?;
            // The node tells the type without a look at a value that may not be `Sync`.
            if slot.node.as_ref()?.key().ty != TypeInfo::of::<T>() {
                return None;
            }
            let value = match which {
                Which::Shown => slot.value.as_ref()?.pointer(),
                Which::Staged(attempt) if attempt.record == record => *view.staged.get(&attempt)?,
                Which::Staged(_) => return None,
            };
            // SAFETY: the value is in the table, and the owner has no `&mut` to it.
            if !unsafe { value.as_ref() }.is::<T>() {
                return None;
            }
            // SAFETY: it is a `T`. The table forgets its own `Stored` when it finds this entry.
            let new_version = || Arc::new(unsafe { Version::new(value) });
            Pinned::new(view.versions.entry(address_of(record, value)).or_insert_with(new_version))
        })
    }
}

/// The table for its owner.
pub(crate) struct Values {
    slots: Vec<Slot>,
    /// Values that are not shown yet.
    kept: BTreeMap<Attempt, Stored>,
    /// Those of them that are whole, and wait only for their batch of reloads.
    staged: BTreeMap<RecordId, Attempt>,
    published: Published,
}

impl Values {
    /// `published` must be no other table's.
    pub(crate) fn new(capacity: usize, published: Published) -> Self {
        let slots = Vec::with_capacity(capacity);
        Self { slots, kept: BTreeMap::new(), staged: BTreeMap::new(), published }
    }

    #[inline]
    pub(crate) fn slots(&self) -> &[Slot] {
        &self.slots
    }

    #[inline]
    pub(crate) fn slot(&self, id: UntypedId) -> Option<&Slot> {
        slot_of(&self.slots, id)
    }

    pub(crate) fn staged(&self, record: RecordId) -> Option<&dyn Any> {
        self.staged.get(&record).map(|attempt| self.kept[attempt].get())
    }

    /// Every change to the slots goes through here. `change` must run no user code.
    fn change<R>(&mut self, change: impl FnOnce(&mut Vec<Slot>, &mut View) -> R) -> R {
        self.published.0.with(|view| {
            // Should `change` panic after the slots have moved, no stale address is left.
            view.slots = NonNull::from(&[][..]);
            let result = change(&mut self.slots, view);
            view.slots = NonNull::from(self.slots.as_slice());
            result
        })
    }

    /// Adds up to `most` slots, and returns whether there are `len` now.
    pub(crate) fn grow_towards(&mut self, len: usize, most: usize) -> bool {
        let missing = len.saturating_sub(self.slots.len());
        if missing > 0 {
            self.change(|slots, _| {
                if len > slots.capacity() {
                    // Doubling would leave up to a slot unused for each asset.
                    slots.reserve_exact(missing.max(slots.len() / 4 + 16));
                }
                slots.resize_with(slots.len() + missing.min(most), Slot::default);
            });
        }
        missing <= most
    }

    /// Gives a slot that has no value to another record, or to none.
    pub(crate) fn assign(&mut self, record: RecordId, node: Option<Node>, hash: Option<KeyHash>) {
        let _old_node = self.change(|slots, _| {
            let slot = &mut slots[record.index()];
            debug_assert!(slot.value.is_none());
            slot.generation = node.as_ref().map_or(0, |node| node.id.generation);
            slot.hash = hash;
            replace(&mut slot.node, node)
        });
    }

    /// Shows `value`, or else the one that is kept for the attempt. Returns the one it replaces.
    pub(crate) fn show(
        &mut self,
        attempt: Attempt,
        value: Option<Box<dyn Any>>,
    ) -> Option<Removed> {
        let value = value.map(Stored::new).or_else(|| self.take_kept(attempt));
        self.replace(attempt.record, value)
    }

    /// Shows staged values so that no thread can pin one of them and then an older one of another.
    /// Returns the one that each replaces.
    pub(crate) fn swap(&mut self, attempts: &[Attempt]) -> Vec<Option<Removed>> {
        let has_slot = |attempt: &Attempt| attempt.record.index() < self.slots.len();
        assert!(attempts.iter().all(has_slot), "notices come in order");
        let values: Vec<_> = attempts.iter().map(|&attempt| self.take_kept(attempt)).collect();
        self.change(|slots, view| {
            let show = |(attempt, value): (&Attempt, _)| {
                let old = replace(&mut slots[attempt.record.index()].value, value)?;
                Some(view.remove(attempt.record, old))
            };
            attempts.iter().zip(values).map(show).collect()
        })
    }

    /// Shows a copy of a value in its place, and returns the original.
    pub(crate) fn show_copy(&mut self, record: RecordId, copy: Box<dyn Any>) -> Option<Removed> {
        self.replace(record, Some(Stored::new(copy)))
    }

    pub(crate) fn remove(&mut self, record: RecordId) -> Option<Removed> {
        self.slots.get(record.index())?;
        self.replace(record, None)
    }

    fn replace(&mut self, record: RecordId, value: Option<Stored>) -> Option<Removed> {
        assert!(record.index() < self.slots.len(), "notices come in order");
        self.change(|slots, view| {
            let old = replace(&mut slots[record.index()].value, value)?;
            Some(view.remove(record, old))
        })
    }

    pub(crate) fn keep(&mut self, attempt: Attempt, value: Box<dyn Any>) {
        self.kept.entry(attempt).or_insert(Stored::new(value));
    }

    /// Lets finishers and loaders see a value that is not shown: this one, or the one already kept.
    pub(crate) fn stage(&mut self, attempt: Attempt, value: Option<Box<dyn Any>>) {
        if let Some(value) = value {
            self.keep(attempt, value);
        }
        let value = self.kept[&attempt].pointer();
        self.staged.insert(attempt.record, attempt);
        self.published.0.with(|view| view.staged.insert(attempt, value));
    }

    /// A value that is being finished. Once it is staged, it can no longer be changed.
    pub(crate) fn unfinished(&mut self, attempt: Attempt) -> Option<&mut dyn Any> {
        if self.published.0.with(|view| view.staged.contains_key(&attempt)) {
            return None;
        }
        // SAFETY: a kept value can be pinned only once it is staged, which lasts while it is kept.
        self.kept.get_mut(&attempt).map(|value| unsafe { value.get_mut() })
    }

    /// Removes a value that will not be shown.
    pub(crate) fn discard(&mut self, attempt: Attempt) -> Option<Removed> {
        let value = self.take_kept(attempt)?;
        Some(self.published.0.with(|view| view.remove(attempt.record, value)))
    }

    /// The value may have a version, so the caller must put it in a slot or ask for that.
    fn take_kept(&mut self, attempt: Attempt) -> Option<Stored> {
        if self.staged.get(&attempt.record) == Some(&attempt) {
            self.staged.remove(&attempt.record);
        }
        self.published.0.with(|view| view.staged.remove(&attempt));
        self.kept.remove(&attempt)
    }

    pub(crate) fn discard_all(&mut self) -> Vec<Removed> {
        let attempts: Vec<Attempt> = self.kept.keys().copied().collect();
        attempts.into_iter().filter_map(|attempt| self.discard(attempt)).collect()
    }

    /// Lends a shown value, unless it is pinned or is no `T`. It cannot be pinned meanwhile.
    pub(crate) fn borrow_mut<T: 'static>(&mut self, id: AssetId<T>) -> Option<Borrowed<'_, T>> {
        let record = RecordId::of(id.untyped());
        let value = self.slot(id.untyped())?.value.as_ref()?;
        let value = value.get().is::<T>().then(|| value.pointer())?;
        let is_ours = self.published.0.with(|view| {
            let address = address_of(record, value);
            match view.versions.remove(&address).map(Arc::try_unwrap) {
                Some(Err(pinned)) => {
                    view.versions.insert(address, pinned);
                    return false;
                }
                // Its pins have all gone, so the slot owns the value again.
                Some(Ok(version)) => forget(version),
                None => {}
            }
            view.editing = Some(record);
            true
        });
        is_ours.then(|| Borrowed { value: value.cast(), published: &self.published })
    }
}

/// A value that its owner is changing.
pub(crate) struct Borrowed<'a, T> {
    /// Not a reference, which would still count as live while the drop lets other threads in.
    value: NonNull<T>,
    published: &'a Published,
}

impl<T> Borrowed<'_, T> {
    pub(crate) fn get(&mut self) -> &mut T {
        // SAFETY: it is a `T`, and has no pin, nor can it get one until this is dropped. Frames
        // cannot see it either, since this has the table's `&mut`.
        unsafe { self.value.as_mut() }
    }
}

impl<T> Drop for Borrowed<'_, T> {
    fn drop(&mut self) {
        self.published.0.with(|view| view.editing = None);
    }
}

impl Drop for Values {
    fn drop(&mut self) {
        let mut removed = self.discard_all();
        // Nothing is freed before every pinned value has left its slot, since freeing may panic.
        let _slots = self.change(|slots, view| {
            while let Some((&(record, _), _)) = view.versions.first_key_value() {
                let value = slots[record.index()].value.take();
                removed
                    .push(view.remove(record, value.expect("a version's value is in the table")));
            }
            take(slots)
        });
    }
}
