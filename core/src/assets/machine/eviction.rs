//! The order in which assets give way: lowest rank first, and then longest since release.

use super::paged::{NONE, Paged};
use crate::assets::rank::Rank;
use alloc::collections::BTreeMap;
use alloc::collections::btree_map::Entry;

/// A ring for each rank, so that a change costs the same however many assets are cached.
#[derive(Default)]
pub(super) struct EvictionOrder {
    oldest: BTreeMap<Rank, u32>,
    links: Paged<Link>,
}

#[derive(Clone, Copy)]
struct Link {
    rank: Rank,
    previous: u32,
    next: u32,
}

impl Default for Link {
    fn default() -> Self {
        Self { rank: Rank::LOWEST, previous: NONE, next: NONE }
    }
}

impl EvictionOrder {
    pub(super) fn is_empty(&self) -> bool {
        self.oldest.is_empty()
    }

    pub(super) fn rank_of(&self, index: u32) -> Option<Rank> {
        self.links.get(index).filter(|link| link.next != NONE).map(|link| link.rank)
    }

    /// Lists `index` as the newest of `rank`, unless it is listed there already, or unlists it.
    pub(super) fn set(&mut self, index: u32, rank: Option<Rank>) {
        let listed = self.rank_of(index);
        if listed == rank {
            return;
        }
        if listed.is_some() {
            self.remove(index);
        }
        let Some(rank) = rank else { return };
        self.links.grow_to(index);
        let next = *self.oldest.entry(rank).or_insert(index);
        let previous = if next == index { index } else { self.links[next].previous };
        self.links[index] = Link { rank, previous, next };
        self.links[previous].next = index;
        self.links[next].previous = index;
    }

    /// Makes the newest entry of its rank the oldest.
    pub(super) fn age(&mut self, index: u32) {
        if let Some(rank) = self.rank_of(index) {
            self.oldest.insert(rank, index);
        }
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Rank, u32)> {
        self.oldest.iter().flat_map(move |(&rank, &first)| {
            let after = move |&index: &u32| Some(self.links[index].next).filter(|&n| n != first);
            core::iter::successors(Some(first), after).map(move |index| (rank, index))
        })
    }

    fn remove(&mut self, index: u32) {
        let Link { rank, previous, next } = core::mem::take(&mut self.links[index]);
        if next != index {
            self.links[previous].next = next;
            self.links[next].previous = previous;
        }
        match self.oldest.entry(rank) {
            Entry::Occupied(oldest) if next == index => drop(oldest.remove()),
            Entry::Occupied(mut oldest) if *oldest.get() == index => drop(oldest.insert(next)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rank_comes_before_age() {
        let mut order = EvictionOrder::default();
        for (index, rank) in [(0, 2), (1, 1), (2, 2), (3, 1), (4, 1), (1, 2), (3, 1), (5, 1)] {
            order.set(index, Some(Rank(rank)));
        }
        order.age(5);
        order.set(0, None);
        assert!(order.iter().map(|(_, index)| index).eq([5, 3, 4, 2, 1]));
        (0..6).for_each(|index| order.set(index, None));
        assert!(order.is_empty());
    }
}
