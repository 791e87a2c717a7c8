//! What could give way, and in which order: lowest rank first, and in the cache then longest
//! since release.
//!
//! There is an order for each kind of memory, so a lack of one never walks assets that hold only
//! the other. There are also running sums, so whether room can be made is known without a walk.

use super::super::tables::SparseMap;
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::RecordId;
use crate::assets::size::Kinds;
use crate::assets::{Memory, Size};
use alloc::collections::BTreeMap;

/// An asset or a load that is not required.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Candidate {
    pub(crate) rank: Rank,
    pub(crate) size: Size,
    /// The orders that it is in. A cached asset is in those of all that is below it, and while it
    /// is needed in none. Its bytes count even then, since its parents are cached too.
    pub(crate) listed: Kinds,
}

#[derive(Clone, Copy)]
struct Neighbours {
    previous: RecordId,
    next: RecordId,
}

struct Entry {
    candidate: Candidate,
    rings: [Neighbours; 2],
}

#[derive(Default)]
pub(crate) struct EvictionOrder {
    entries: SparseMap<Entry>,
    /// A ring for each rank, so that a change costs the same however many assets are cached.
    oldest: [BTreeMap<Rank, RecordId>; 2],
    cached_count: usize,
    cached: Size,
    optional: Size,
    optional_by_rank: BTreeMap<Rank, Size>,
    pub(super) is_dirty: bool,
}

impl EvictionOrder {
    pub(crate) fn get(&self, id: RecordId) -> Option<Candidate> {
        self.entries.get(id).map(|entry| entry.candidate)
    }

    pub(crate) fn cached_count(&self) -> usize {
        self.cached_count
    }

    /// The bytes of all candidates.
    pub(crate) fn total(&self) -> Size {
        self.cached + self.optional
    }

    /// The bytes of the candidates below a rank that is wanted. It may stop once it has `enough`.
    pub(crate) fn bytes_below(&self, rank: Rank, enough: Size) -> Size {
        if rank.is_required() {
            return self.total();
        }
        let mut bytes = self.cached;
        for (_, &size) in self.optional_by_rank.range(..rank) {
            if bytes.covers(enough) {
                break;
            }
            bytes += size;
        }
        bytes
    }

    /// The first to give way among those below `rank` that could help with any of `kinds`.
    pub(crate) fn first(&self, kinds: Kinds, rank: Rank) -> Option<(Rank, RecordId)> {
        let firsts = kinds.iter().filter_map(|kind| self.oldest[kind as usize].first_key_value());
        let (&lowest, &id) = firsts.min_by_key(|(rank, _)| **rank)?;
        (lowest < rank).then_some((lowest, id))
    }

    /// Enters, changes or removes a candidate. It keeps its place unless its rank or orders change.
    pub(crate) fn set(&mut self, id: RecordId, new: Option<Candidate>) {
        let old = self.get(id);
        if old == new {
            return;
        }
        self.is_dirty = true;
        let place = |candidate: Candidate| (candidate.rank, candidate.listed);
        let moves = old.map(place) != new.map(place);
        if let Some(old) = old {
            self.count(old, |sum, size| sum - size);
            self.cached_count -= usize::from(!old.rank.is_wanted());
            if moves {
                old.listed.iter().for_each(|kind| self.leave_ring(id, kind, old.rank));
            }
        }
        let Some(new) = new else {
            self.entries.remove(id);
            return;
        };
        self.count(new, |sum, size| sum + size);
        self.cached_count += usize::from(!new.rank.is_wanted());
        let alone = [Neighbours { previous: id, next: id }; 2];
        let rings = self.entries.get(id).filter(|_| !moves).map_or(alone, |entry| entry.rings);
        self.entries.insert(id, Entry { candidate: new, rings });
        if moves {
            // A cached child was released no later than the cached parent that has just gone.
            let was_needed = old.is_some_and(|old| old.listed.is_empty() && !old.rank.is_wanted());
            // Of equals that are still wanted the newest goes first. So it is always the same one
            // that is pushed out, and its growing margin puts an end to that.
            let goes_first = was_needed || new.rank.is_wanted();
            for kind in new.listed.iter() {
                self.join_ring(id, kind, new.rank);
                if goes_first {
                    self.oldest[kind as usize].insert(new.rank, id);
                }
            }
        }
    }

    fn count(&mut self, candidate: Candidate, apply: fn(Size, Size) -> Size) {
        let Candidate { rank, size, .. } = candidate;
        if !rank.is_wanted() {
            self.cached = apply(self.cached, size);
            return;
        }
        self.optional = apply(self.optional, size);
        let sum = self.optional_by_rank.entry(rank).or_default();
        *sum = apply(*sum, size);
        if sum.is_zero() {
            self.optional_by_rank.remove(&rank);
        }
    }

    fn ring(&mut self, id: RecordId, kind: Memory) -> &mut Neighbours {
        &mut self.entries.get_mut(id).expect("a ring links only entries").rings[kind as usize]
    }

    /// Makes it the newest of its rank, which in a ring is just before the oldest.
    fn join_ring(&mut self, id: RecordId, kind: Memory, rank: Rank) {
        let next = *self.oldest[kind as usize].entry(rank).or_insert(id);
        let previous = self.ring(next, kind).previous;
        *self.ring(id, kind) = Neighbours { previous, next };
        self.ring(previous, kind).next = id;
        self.ring(next, kind).previous = id;
    }

    fn leave_ring(&mut self, id: RecordId, kind: Memory, rank: Rank) {
        let Neighbours { previous, next } = *self.ring(id, kind);
        self.ring(previous, kind).next = next;
        self.ring(next, kind).previous = previous;
        let oldest = &mut self.oldest[kind as usize];
        if next == id {
            oldest.remove(&rank);
        } else if oldest[&rank] == id {
            oldest.insert(rank, next);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assets::identity::rank::Class;
    use alloc::vec::Vec;

    fn enter(order: &mut EvictionOrder, index: u32, rank: Rank, size: Size) {
        order.set(RecordId(index), Some(Candidate { rank, size, listed: size.kinds() }));
    }

    fn drain(order: &mut EvictionOrder, kinds: Kinds) -> Vec<u32> {
        let next = || {
            let (_, id) = order.first(kinds, Rank::HIGHEST)?;
            order.set(id, None);
            Some(id.0)
        };
        core::iter::from_fn(next).collect()
    }

    #[test]
    fn rank_comes_before_age_and_each_kind_has_its_own_order() {
        let mut order = EvictionOrder::default();
        for (index, rank) in [(0, 2), (1, 1), (2, 2), (3, 1), (4, 1), (1, 2), (3, 1)] {
            enter(&mut order, index, Rank(rank), Size::ram(1));
        }
        enter(&mut order, 5, Rank(9), Size::gpu(1));
        order.set(
            RecordId(6),
            Some(Candidate { rank: Rank(1), size: Size::ZERO, listed: Kinds::NONE }),
        );
        enter(&mut order, 6, Rank(1), Size::ram(1));
        assert_eq!(drain(&mut order, Size::gpu(1).kinds()), [5]);
        assert_eq!(drain(&mut order, Kinds::ALL), [6, 3, 4, 0, 2, 1]);
        assert_eq!((order.total(), order.cached_count()), (Size::ZERO, 0));
    }

    #[test]
    fn the_sums_leave_out_equal_and_higher_ranks() {
        let mut order = EvictionOrder::default();
        let optional = |priority| Rank::new(Class::Optional, priority);
        enter(&mut order, 0, Rank::LOWEST, Size::ram(1));
        enter(&mut order, 1, optional(1), Size::ram(10));
        enter(&mut order, 2, optional(2), Size::ram(100));
        assert_eq!(order.bytes_below(optional(2), Size::MAX), Size::ram(11));
        assert_eq!(order.bytes_below(Rank::new(Class::Required, -9), Size::MAX), Size::ram(111));
    }
}
