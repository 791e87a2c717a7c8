//! Tables by record. None of them ever moves or rehashes its entries in bulk, which at a million
//! records would be a hitch.

use crate::assets::machine::protocol::RecordId;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

/// Small enough for a microcontroller, and large enough that the table of pages stays in cache.
const PAGE: usize = 32;

struct Page<T> {
    len: usize,
    items: [Option<T>; PAGE],
}

/// A map for what only some records have. It holds memory only around those.
pub(crate) struct SparseMap<T> {
    pages: Vec<Option<Box<Page<T>>>>,
    /// The last page that fell empty, so that one entry that comes and goes allocates nothing.
    spare: Option<Box<Page<T>>>,
    len: usize,
}

impl<T> Default for SparseMap<T> {
    fn default() -> Self {
        Self { pages: Vec::new(), spare: None, len: 0 }
    }
}

impl<T> SparseMap<T> {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn get(&self, id: RecordId) -> Option<&T> {
        self.pages.get(id.index() / PAGE)?.as_ref()?.items[id.index() % PAGE].as_ref()
    }

    pub(crate) fn get_mut(&mut self, id: RecordId) -> Option<&mut T> {
        self.pages.get_mut(id.index() / PAGE)?.as_mut()?.items[id.index() % PAGE].as_mut()
    }

    pub(crate) fn insert(&mut self, id: RecordId, item: T) {
        if self.pages.len() <= id.index() / PAGE {
            self.pages.resize_with(id.index() / PAGE + 1, || None);
        }
        let page = self.pages[id.index() / PAGE].get_or_insert_with(|| {
            let empty = || Box::new(Page { len: 0, items: [const { None }; PAGE] });
            self.spare.take().unwrap_or_else(empty)
        });
        if page.items[id.index() % PAGE].replace(item).is_none() {
            page.len += 1;
            self.len += 1;
        }
    }

    pub(crate) fn remove(&mut self, id: RecordId) -> Option<T> {
        let place = self.pages.get_mut(id.index() / PAGE)?;
        let page = place.as_mut()?;
        let item = page.items[id.index() % PAGE].take()?;
        page.len -= 1;
        self.len -= 1;
        if page.len == 0 {
            self.spare = place.take();
        }
        Some(item)
    }

    pub(crate) fn set(&mut self, id: RecordId, item: Option<T>) {
        match item {
            Some(item) => self.insert(id, item),
            None => drop(self.remove(id)),
        }
    }
}

/// A count for each record, which is nearly always zero.
#[derive(Default)]
pub(crate) struct Counts(SparseMap<u32>);

impl Counts {
    pub(crate) fn get(&self, id: RecordId) -> u32 {
        self.0.get(id).copied().unwrap_or(0)
    }

    pub(crate) fn increment(&mut self, id: RecordId) {
        self.0.insert(id, self.get(id) + 1);
    }

    pub(crate) fn decrement(&mut self, id: RecordId) {
        self.0.set(id, Some(self.get(id) - 1).filter(|&count| count > 0));
    }

    /// Panics unless it counts just `records`.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn audit(&self, mut records: Vec<RecordId>) {
        records.sort_unstable();
        let runs = || records.chunk_by(PartialEq::eq);
        assert!(runs().all(|run| self.get(run[0]) as usize == run.len()));
        assert_eq!(runs().count(), self.0.len());
    }
}

#[derive(Default)]
pub(crate) struct BitSet(Vec<u32>);

impl BitSet {
    fn place(id: RecordId) -> (usize, u32) {
        (id.index() / 32, 1 << (id.index() % 32))
    }

    pub(crate) fn contains(&self, id: RecordId) -> bool {
        let (word, bit) = Self::place(id);
        self.0.get(word).is_some_and(|word| word & bit != 0)
    }

    /// Returns whether it is new.
    pub(crate) fn insert(&mut self, id: RecordId) -> bool {
        let (word, bit) = Self::place(id);
        if self.0.len() <= word {
            self.0.resize(word + 1, 0);
        }
        let is_new = self.0[word] & bit == 0;
        self.0[word] |= bit;
        is_new
    }

    /// Returns whether it was there.
    pub(crate) fn remove(&mut self, id: RecordId) -> bool {
        let was_there = self.contains(id);
        if was_there {
            let (word, bit) = Self::place(id);
            self.0[word] &= !bit;
        }
        was_there
    }
}

/// Records that need attention, each listed once, oldest first.
#[derive(Default)]
pub(crate) struct DirtySet {
    order: VecDeque<RecordId>,
    members: BitSet,
}

impl DirtySet {
    /// What an ordinary frame needs. The room that a flood took is given back.
    const KEPT: usize = 256;

    pub(crate) fn is_empty(&self) -> bool {
        self.order.is_empty()
    }

    pub(crate) fn insert(&mut self, id: RecordId) {
        if self.members.insert(id) {
            self.order.push_back(id);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<RecordId> {
        let id = self.order.pop_front()?;
        self.members.remove(id);
        if self.order.is_empty() {
            self.order.shrink_to(Self::KEPT);
        }
        Some(id)
    }
}

/// Walks over wide fans that are to go on later, each from some record.
#[derive(Default)]
pub(crate) struct Cursors {
    cursors: BTreeMap<RecordId, RecordId>,
    last_turn: Option<RecordId>,
}

impl Cursors {
    pub(crate) fn is_empty(&self) -> bool {
        self.cursors.is_empty()
    }

    pub(crate) fn contains(&self, id: RecordId) -> bool {
        self.cursors.contains_key(&id)
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = RecordId> {
        self.cursors.keys().copied()
    }

    pub(crate) fn set(&mut self, id: RecordId, from: Option<RecordId>) {
        match from {
            Some(from) => self.cursors.insert(id, from),
            None => self.cursors.remove(&id),
        };
    }

    /// They take turns, so that a fan of a hundred does not wait for one of a million.
    pub(crate) fn take_turn(&mut self) -> Option<(RecordId, RecordId)> {
        let later = self.last_turn.and_then(|last| self.cursors.range(last.next()..).next());
        let (&id, &from) = later.or(self.cursors.first_key_value())?;
        self.last_turn = Some(id);
        Some((id, from))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sparse_map_keeps_pages_only_where_it_has_entries() {
        let mut map = SparseMap::default();
        for index in [3, 4, 1_000_000] {
            map.insert(RecordId(index), index);
        }
        assert_eq!((map.len(), map.pages.iter().flatten().count()), (3, 2));
        assert_eq!(map.remove(RecordId(1_000_000)), Some(1_000_000));
        assert_eq!(map.remove(RecordId(5)), None);
        assert_eq!((map.get(RecordId(4)), map.pages.iter().flatten().count()), (Some(&4), 1));
    }

    #[test]
    fn a_dirty_record_is_listed_once_until_it_is_taken() {
        let mut dirty = DirtySet::default();
        [7, 2, 7].into_iter().for_each(|index| dirty.insert(RecordId(index)));
        assert_eq!(dirty.pop(), Some(RecordId(7)));
        dirty.insert(RecordId(7));
        assert!(core::iter::from_fn(|| dirty.pop()).eq([RecordId(2), RecordId(7)]));
    }
}
