//! A shared value and its name in one allocation, behind a pointer of one word. An `Arc` of each
//! would take 48 bytes of pointers and counts; this takes 8.
//!
//! Sound for the reasons that `Arc` is. The name is written once, before the pointer is shared.

#![allow(unsafe_code)]

use crate::sync::AtomicU32;
use crate::sync::Ordering::{AcqRel, Relaxed};
use alloc::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use alloc::boxed::Box;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::NonNull;

/// The name's bytes follow it.
struct Block<T> {
    value: T,
    owners: AtomicU32,
    len: u32,
}

pub(crate) struct ThinArc<T>(NonNull<Block<T>>, PhantomData<Box<T>>);

// SAFETY: any owner may read the value, and the last drops it.
unsafe impl<T: Send + Sync> Send for ThinArc<T> {}
// SAFETY: as above, since a reference can be cloned.
unsafe impl<T: Send + Sync> Sync for ThinArc<T> {}

impl<T> ThinArc<T> {
    pub(crate) fn new(name: &str, value: T) -> Self {
        let len = u32::try_from(name.len()).expect("an asset's name is under 4 GiB");
        let layout = Self::layout(len);
        // SAFETY: a block is never empty.
        let block = NonNull::new(unsafe { alloc(layout) }.cast::<Block<T>>());
        let named = Self(block.unwrap_or_else(|| handle_alloc_error(layout)), PhantomData);
        // SAFETY: the allocation begins with room for a block.
        unsafe { named.0.write(Block { value, owners: AtomicU32::new(1), len }) };
        // SAFETY: and has `len` bytes after it.
        unsafe { named.text().copy_from_nonoverlapping(name.as_ptr(), name.len()) };
        named
    }

    fn layout(len: u32) -> Layout {
        let whole = Layout::array::<u8>(len as usize)
            .and_then(|text| Layout::new::<Block<T>>().extend(text));
        whole.expect("the name has fitted in memory before").0
    }

    #[inline]
    fn block(&self) -> &Block<T> {
        // SAFETY: it lives while it has an owner.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn text(&self) -> *mut u8 {
        self.0.as_ptr().wrapping_add(1).cast()
    }

    #[inline]
    pub(crate) fn name(&self) -> &str {
        let bytes = core::ptr::slice_from_raw_parts(self.text(), self.block().len as usize);
        // SAFETY: `new` copied a whole `str` there.
        unsafe { &*(bytes as *const str) }
    }

    /// A second pointer that is not counted as an owner.
    ///
    /// # Safety
    /// It may be used only while there is an owner, and dropped only in the place of one.
    #[inline]
    pub(crate) unsafe fn alias(&self) -> ManuallyDrop<Self> {
        ManuallyDrop::new(Self(self.0, PhantomData))
    }

    pub(crate) fn as_raw(&self) -> NonNull<()> {
        self.0.cast()
    }

    /// # Safety
    /// `raw` must be from [`as_raw`](Self::as_raw) of an owner of this type that was then forgotten.
    pub(crate) unsafe fn from_raw(raw: NonNull<()>) -> Self {
        Self(raw.cast(), PhantomData)
    }

    #[cfg(test)]
    pub(crate) fn owners(&self) -> u32 {
        self.block().owners.load(Relaxed)
    }
}

impl<T> Deref for ThinArc<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        &self.block().value
    }
}

impl<T> Clone for ThinArc<T> {
    #[inline]
    fn clone(&self) -> Self {
        let owners = &self.block().owners;
        // Far more threads than there can be would have to race here for the count to wrap.
        if owners.fetch_add(1, Relaxed) > u32::MAX / 2 {
            owners.fetch_sub(1, Relaxed);
            panic!("a path has over two billion clones");
        }
        Self(self.0, PhantomData)
    }
}

impl<T> Drop for ThinArc<T> {
    fn drop(&mut self) {
        // AcqRel: every owner's use comes before the last one frees it.
        if self.block().owners.fetch_sub(1, AcqRel) == 1 {
            // SAFETY: this was the last owner.
            let block = unsafe { self.0.read() };
            // SAFETY: `new` allocated it so. The value drops afterwards, and may panic.
            unsafe { dealloc(self.0.as_ptr().cast(), Self::layout(block.len)) };
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;
    use alloc::rc::Rc;

    #[test]
    fn the_last_owner_drops_the_value() {
        for name in ["", "a", "städte/北京.png"] {
            let value = Rc::new(7_u128);
            let first = ThinArc::new(name, (value.clone(), 1_u128));
            let second = first.clone();
            drop(first);
            assert_eq!((second.name(), (*second).1, second.owners()), (name, 1, 1));
            assert_eq!(Rc::strong_count(&value), 2);
            drop(second);
            assert_eq!(Rc::strong_count(&value), 1);
        }
    }
}
