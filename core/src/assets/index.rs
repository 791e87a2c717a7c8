//! From a key to its slot.

use hashbrown::HashTable;

/// Stores only slots and their hashes: growing it touches no key, and the owner compares them.
#[derive(Default)]
pub(crate) struct Index(HashTable<(u32, u32)>);

/// The table takes its bucket from the low bits and its tag from the high ones.
#[inline]
fn widen(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}

impl Index {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self(HashTable::with_capacity(capacity))
    }

    #[inline]
    pub(crate) fn find(&self, hash: u32, mut matches: impl FnMut(u32) -> bool) -> Option<u32> {
        let entry = self.0.find(widen(hash), |entry| entry.0 == hash && matches(entry.1));
        entry.map(|entry| entry.1)
    }

    pub(crate) fn insert(&mut self, hash: u32, slot: u32) {
        self.0.insert_unique(widen(hash), (hash, slot), |entry| widen(entry.0));
    }

    pub(crate) fn remove(&mut self, hash: u32, slot: u32) {
        if let Ok(entry) = self.0.find_entry(widen(hash), |entry| entry.1 == slot) {
            entry.remove();
        }
    }
}
