//! From a key to its slot.

use core::num::NonZeroU32;
use hashbrown::HashTable;

/// Of a key. An asset that cannot be looked up has none.
pub(crate) type KeyHash = NonZeroU32;

/// How many buckets of an outgrown table each insertion empties.
const MOVES: usize = 4;

/// Stores only slots. Its owner compares their keys, and knows their hashes.
///
/// It grows a little with each insertion: moving a million entries at once would stall six frames.
pub(crate) struct Index {
    table: HashTable<u32>,
    outgrown: HashTable<u32>,
    /// The next bucket of `outgrown` to empty.
    cursor: usize,
}

/// The table takes its bucket from the low bits and its tag from the high ones.
#[inline]
fn widen(hash: KeyHash) -> u64 {
    u64::from(hash.get()) << 32 | u64::from(hash.get())
}

impl Index {
    pub(crate) fn with_capacity(capacity: usize) -> Self {
        Self { table: HashTable::with_capacity(capacity), outgrown: HashTable::new(), cursor: 0 }
    }

    #[inline]
    pub(crate) fn find(&self, hash: KeyHash, matches: impl Fn(u32) -> bool) -> Option<u32> {
        let find = |table: &HashTable<u32>| table.find(widen(hash), |&slot| matches(slot)).copied();
        find(&self.table).or_else(|| find(&self.outgrown))
    }

    /// `hash_of` is asked only for a few of the slots that are there already.
    pub(crate) fn insert(&mut self, slot: u32, hash: KeyHash, hash_of: impl Fn(u32) -> KeyHash) {
        // Removals can leave a table full with few entries, so this may also shrink it.
        if self.table.len() == self.table.capacity() && self.outgrown.is_empty() {
            let len = self.table.len();
            let steps = self.table.num_buckets().div_ceil(MOVES);
            let larger = HashTable::with_capacity(len + len.max(steps));
            self.outgrown = core::mem::replace(&mut self.table, larger);
            self.cursor = 0;
        }
        let hasher = |&slot: &u32| widen(hash_of(slot));
        self.table.insert_unique(widen(hash), slot, hasher);
        if self.outgrown.is_empty() {
            self.outgrown = HashTable::new();
            return;
        }
        for bucket in self.cursor..self.cursor + MOVES {
            if let Ok(entry) = self.outgrown.get_bucket_entry(bucket) {
                let (moved, _) = entry.remove();
                self.table.insert_unique(hasher(&moved), moved, hasher);
            }
        }
        self.cursor += MOVES;
    }

    /// Does nothing if the slot is not there.
    pub(crate) fn remove(&mut self, slot: u32, hash: KeyHash) {
        for table in [&mut self.table, &mut self.outgrown] {
            if let Ok(entry) = table.find_entry(widen(hash), |&at| at == slot) {
                entry.remove();
                break;
            }
        }
        if self.outgrown.is_empty() {
            self.outgrown = HashTable::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use core::cell::Cell;

    #[test]
    fn it_grows_in_small_steps_and_loses_nothing() {
        let hash =
            |slot: u32| KeyHash::new((slot + 1).wrapping_mul(0x9E37_79B9).rotate_left(15)).unwrap();
        let mut index = Index::with_capacity(0);
        let hashed = Cell::new(0);
        let has = |index: &Index, slot| index.find(hash(slot), |at| at == slot).is_some();
        // Slots come and go, while a third of them stay.
        for slot in 0..20_000 {
            index.insert(slot, hash(slot), |slot| {
                hashed.set(hashed.get() + 1);
                hash(slot)
            });
            assert!(hashed.take() <= MOVES + 2, "at {slot}");
            let old = slot.saturating_sub(500);
            if !old.is_multiple_of(3) {
                assert!(has(&index, old));
                index.remove(old, hash(old));
            }
        }
        let stays = |slot: u32| slot.is_multiple_of(3) || slot >= 19_500;
        assert!((0..20_000).all(|slot| has(&index, slot) == stays(slot)));
    }

    #[test]
    fn a_table_that_is_full_of_removals_shrinks_in_small_steps() {
        // Neighbouring buckets, whose removal leaves marks that count against the capacity.
        let hash = |slot: u32| KeyHash::new(slot + 1).unwrap();
        let mut index = Index::with_capacity(10_000);
        let hashed = Cell::new(0);
        let full = index.table.capacity() as u32;
        (0..full).for_each(|slot| index.insert(slot, hash(slot), hash));
        (40..full - 40).for_each(|slot| index.remove(slot, hash(slot)));
        assert_eq!(index.table.capacity(), 80);
        for slot in full..2 * full {
            index.insert(slot, hash(slot), |slot| {
                hashed.set(hashed.get() + 1);
                hash(slot)
            });
            assert!(hashed.take() <= MOVES + 2, "at {slot}");
        }
    }
}
