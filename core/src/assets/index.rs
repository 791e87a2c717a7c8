//! From a key to its slot.

use core::num::NonZeroU32;
use hashbrown::HashTable;

/// Of a key. An asset that cannot be looked up has none.
pub(crate) type KeyHash = NonZeroU32;

/// Stores only slots. Its owner compares their keys, and keeps their hashes, so that growing it
/// touches no key.
#[derive(Default)]
pub(crate) struct Index(HashTable<u32>);

/// The table takes its bucket from the low bits and its tag from the high ones.
#[inline]
fn widen(hash: KeyHash) -> u64 {
    u64::from(hash.get()) << 32 | u64::from(hash.get())
}

impl Index {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    #[inline]
    pub(crate) fn find(&self, hash: KeyHash, mut matches: impl FnMut(u32) -> bool) -> Option<u32> {
        self.0.find(widen(hash), |&slot| matches(slot)).copied()
    }

    /// Adds `slot`, if it has a hash.
    pub(crate) fn insert(&mut self, slot: u32, hash_of: impl Fn(u32) -> Option<KeyHash>) {
        if let Some(hash) = hash_of(slot) {
            self.0.insert_unique(widen(hash), slot, |&slot| hash_of(slot).map_or(0, widen));
        }
    }

    pub(crate) fn remove(&mut self, slot: u32, hash: Option<KeyHash>) {
        if let Some(Ok(entry)) = hash.map(|hash| self.0.find_entry(widen(hash), |&at| at == slot)) {
            entry.remove();
        }
    }
}
