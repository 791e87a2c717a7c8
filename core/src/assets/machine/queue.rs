//! Requests that have not started: highest rank first, and then by path.

use crate::assets::rank::Rank;
use crate::assets::{AssetPath, UntypedId};
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;
use hashbrown::HashSet;

/// The greatest goes first. Nothing is ever searched for: a change of rank adds an entry, and the
/// old one is live only if the rank comes back, when the two are equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) rank: Rank,
    pub(super) path: Reverse<AssetPath>,
    /// The bits of its id, which put the older of two records first.
    pub(super) id: Reverse<u64>,
}

impl Entry {
    pub(super) fn index(&self) -> u32 {
        UntypedId::from_bits(self.id.0).index
    }
}

/// Requests come in floods, which one sort orders far faster than a heap would, and in trickles,
/// which a heap takes without sorting everything again.
#[derive(Default)]
pub(super) struct Queue {
    arrivals: Vec<Entry>,
    sorted: Vec<Entry>,
    heap: BinaryHeap<Entry>,
}

impl Queue {
    pub(super) fn push(&mut self, entry: Entry) {
        self.arrivals.push(entry);
    }

    pub(super) fn len(&self) -> usize {
        self.arrivals.len() + self.sorted.len() + self.heap.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Entry> {
        self.arrivals.iter().chain(&self.sorted).chain(&self.heap)
    }

    /// Keeps one live entry for each record.
    pub(super) fn retain(&mut self, is_live: impl Fn(&Entry) -> bool) {
        let mut seen = HashSet::with_capacity(self.len() / 2);
        let mut keep = |entry: &Entry| is_live(entry) && seen.insert(entry.index());
        self.sorted.retain(&mut keep);
        self.heap.retain(&mut keep);
        self.arrivals.retain(&mut keep);
    }

    /// The first entry that is still live. Those before it are dropped.
    pub(super) fn peek(&mut self, is_live: impl Fn(&Entry) -> bool) -> Option<&Entry> {
        if self.arrivals.len() > self.sorted.len() / 4 + 8 {
            self.sorted.append(&mut self.arrivals);
            self.sorted.sort_unstable();
        } else {
            self.heap.extend(self.arrivals.drain(..));
        }
        while self.sorted.last().max(self.heap.peek()).is_some_and(|entry| !is_live(entry)) {
            self.pop();
        }
        self.sorted.last().max(self.heap.peek())
    }

    /// Removes the entry that [`peek`](Self::peek) returned.
    pub(super) fn pop(&mut self) -> Option<Entry> {
        if self.sorted.last() > self.heap.peek() { self.sorted.pop() } else { self.heap.pop() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::format;

    #[test]
    fn floods_and_trickles_leave_in_one_order() {
        let entry = |index: u32| Entry {
            rank: Rank(index % 2),
            path: Reverse(AssetPath::unchecked(&format!("{index:02}"))),
            id: Reverse(UntypedId { index, generation: 1 }.to_bits()),
        };
        let mut queue = Queue::default();
        (2..20).for_each(|index| queue.push(entry(index)));
        assert_eq!(queue.peek(|_| true).unwrap().index(), 3);
        (0..2).for_each(|index| queue.push(entry(index)));
        (0..20).for_each(|index| queue.push(entry(index)));
        queue.retain(|_| true);
        assert_eq!(queue.len(), 20, "equal entries are kept once");
        let mut order = Vec::new();
        while queue.peek(|entry| entry.index() < 6).is_some() {
            order.push(queue.pop().unwrap().index());
        }
        assert_eq!(order, [1, 3, 5, 0, 2, 4]);
    }
}
