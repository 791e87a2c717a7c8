//! The radix sort. It copies the items out, sorts their keys and positions, and copies them back.
//!
//! Sound because the user's code runs only while the keys are read, before any item is overwritten, and
//! sorting the keys keeps each position once.

use super::SortBuffer;
use super::digits::{self, Keyed};
use crate::jobs::Pool;
use crate::jobs::loops::{Exclusive, Raw};
use crate::jobs::sched::AbortOnUnwind;
use core::cmp::Reverse;
use core::ptr;
use core::time::Duration;

/// About what it costs to read an item's key.
const KEY_COST: Duration = Duration::from_nanos(2);

/// What [`Pool::radix_sort`] can sort by: an integer of up to 64 bits, a float, or a [`Reverse`] of one.
/// Floats are in the order of `total_cmp`.
///
/// It cannot be implemented outside this crate.
#[diagnostic::on_unimplemented(
    note = "for several keys, sort by each in turn with the most important last, or call `Pool::sort_by`"
)]
pub trait SortKey: Sealed {}

pub trait Sealed {
    /// A number that sorts as this does.
    fn bits(self) -> u64;
}

macro_rules! keys {
    ($($type:ty),* => |$key:ident| $bits:expr) => {$(
        impl SortKey for $type {}

        impl Sealed for $type {
            #[inline]
            fn bits(self) -> u64 {
                let $key = self;
                ($bits) as u64
            }
        }
    )*};
}

keys!(u8, u16, u32, u64, usize => |key| key);
keys!(i8, i16, i32, i64, isize => |key| key.abs_diff(Self::MIN));
// A negative float's bits fall as it rises, so they are inverted. A positive one's go above those.
keys!(f32, f64 => |key| {
    let sign = (-0.0 as Self).to_bits();
    if key.is_sign_negative() { !key.to_bits() } else { key.to_bits() | sign }
});

impl<K: SortKey> SortKey for Reverse<K> {}

impl<K: SortKey> Sealed for Reverse<K> {
    #[inline]
    fn bits(self) -> u64 {
        !self.0.bits()
    }
}

impl Pool {
    /// Sorts by a number, and keeps items with equal keys in their order: for draw calls and depths.
    ///
    /// It calls `key` once for each item, and moves each item twice. If `key` panics, none has moved.
    ///
    /// ```
    /// # use framemill_core::jobs::{Config, Pool, SortBuffer};
    /// # use core::cmp::Reverse;
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut buffer = SortBuffer::new(); // kept between frames
    /// let mut panes = [("near", 0.5_f32), ("far", 80.0), ("behind", -2.0)];
    /// pool.radix_sort(&mut panes, &mut buffer, |&(_, depth)| Reverse(depth));
    /// assert_eq!(panes.map(|(name, _)| name), ["far", "near", "behind"]);
    /// ```
    ///
    /// # Panics
    /// If there are 2^32 items or more, or `key` panics.
    pub fn radix_sort<T: Send, K: SortKey>(
        &self,
        items: &mut [T],
        buffer: &mut SortBuffer,
        key: impl Fn(&T) -> K + Sync,
    ) {
        let len = items.len();
        assert!(u32::try_from(len).is_ok(), "a radix sort takes under 2^32 items, not {len}");
        let copies = buffer.items.room_for(items);
        if buffer.keys.len() < 2 * len {
            buffer.keys.resize(2 * len, Keyed::default());
        }
        let (keys, spare_keys) = buffer.keys[..2 * len].split_at_mut(len);

        self.for_each((0..len, &mut *items, &mut *keys), KEY_COST, |(position, item, keyed)| {
            *keyed = Keyed { key: key(item).bits(), position };
        });

        // Once items are being overwritten there is no way back. Only the pool's own hook could panic.
        let abort = AbortOnUnwind;
        let items = Exclusive::from(items);
        let copies = Exclusive::from(copies);
        // Each item is copied out to near its final place, so that copying back reads no distant memory.
        let copy_out = move |place, keyed: Keyed| {
            // SAFETY: no other key has this position.
            let item = unsafe { items.item(keyed.position) };
            // SAFETY: no other key is given this place.
            let copy = unsafe { copies.item(place) };
            // SAFETY: the copy is never dropped, and comes into use only as the items are overwritten.
            copy.write(unsafe { ptr::read(item) });
            Keyed { position: place, ..keyed }
        };
        digits::sort(self, keys, spare_keys, copy_out, &move |first_place, keys| {
            // SAFETY: each place is given out once.
            let places = unsafe { items.chunk(first_place..first_place + keys.len()) };
            for (item, keyed) in places.iter_mut().zip(keys) {
                // SAFETY: no other key has this position.
                let copy = unsafe { copies.item(keyed.position) };
                // SAFETY: every copy has been written, and the item that is overwritten lives on in its own.
                unsafe { ptr::copy_nonoverlapping(copy.as_ptr(), item, 1) };
            }
        });
        core::mem::forget(abort);
    }
}
