//! Requests that have not started: highest rank first, and then by path.

use crate::assets::AssetPath;
use crate::assets::rank::Rank;
use alloc::collections::BinaryHeap;
use alloc::vec::Vec;
use core::cmp::Reverse;

/// The greatest goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) rank: Rank,
    pub(super) path: Reverse<AssetPath>,
    /// Tells an entry from the later one that replaced it; nothing is ever searched for.
    pub(super) ticket: Reverse<u32>,
    pub(super) index: u32,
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

    pub(super) fn retain(&mut self, is_live: impl Fn(&Entry) -> bool) {
        self.arrivals.retain(&is_live);
        self.sorted.retain(&is_live);
        self.heap.retain(&is_live);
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
            ticket: Reverse(0),
            index,
        };
        let mut queue = Queue::default();
        (2..20).for_each(|index| queue.push(entry(index)));
        assert_eq!(queue.peek(|_| true).unwrap().index, 3);
        (0..2).for_each(|index| queue.push(entry(index)));
        let mut order = Vec::new();
        while queue.peek(|entry| entry.index < 6).is_some() {
            order.push(queue.pop().unwrap().index);
        }
        assert_eq!(order, [1, 3, 5, 0, 2, 4]);
    }
}
