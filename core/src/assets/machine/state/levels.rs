//! A number for each record that is higher than those of its dependencies.
//!
//! A way down the dependencies passes ever lower levels, so a search for a cycle can leave out all
//! but the levels between its ends. Without that, each new edge in a deep and wide graph, such as a
//! grid whose cells await their neighbours, would cost a walk over most of it.

use super::tables::SparseMap;
use crate::assets::machine::protocol::RecordId;
use alloc::collections::{BTreeMap, BinaryHeap};

#[derive(Clone, Copy)]
pub(super) enum Towards {
    Children,
    Parents,
}

/// Why levels could not be moved.
enum Halt {
    Cycle,
    TooFar,
}

#[derive(Default)]
pub(super) struct Levels(SparseMap<i64>);

impl Levels {
    pub(super) fn get(&self, id: RecordId) -> i64 {
        self.0.get(id).copied().unwrap_or(0)
    }

    /// For a record that has no edges.
    pub(super) fn forget(&mut self, id: RecordId) {
        self.0.remove(id);
    }

    /// Puts `parent` above `child`, and returns false if a cycle prevents that.
    ///
    /// `next` gives a record's first neighbour from some slot on, and whether that edge is in order.
    pub(super) fn order(
        &mut self,
        parent: RecordId,
        child: RecordId,
        next: impl Fn(RecordId, Towards, RecordId) -> Option<(RecordId, bool)>,
    ) -> bool {
        if self.get(parent) > self.get(child) {
            return true;
        }
        // Either the child's side sinks or the parent's rises. Trying each for ever longer costs a
        // few times the shorter of the two.
        let mut most_edges = 4;
        loop {
            let sides = [(child, parent, Towards::Children), (parent, child, Towards::Parents)];
            for (first, other, towards) in sides {
                match self.plan(first, other, towards, most_edges, &next) {
                    Ok(moves) => {
                        moves.into_iter().for_each(|(id, level)| self.0.insert(id, level));
                        return true;
                    }
                    Err(Halt::Cycle) => return false,
                    Err(Halt::TooFar) => most_edges += most_edges / 2,
                }
            }
        }
    }

    /// The new levels that take `first`, and all that it pushes along, past `other`.
    fn plan(
        &self,
        first: RecordId,
        other: RecordId,
        towards: Towards,
        mut most_edges: usize,
        next: impl Fn(RecordId, Towards, RecordId) -> Option<(RecordId, bool)>,
    ) -> Result<BTreeMap<RecordId, i64>, Halt> {
        // With this sign, rising is sinking too.
        let sign = match towards {
            Towards::Children => 1,
            Towards::Parents => -1,
        };
        let height = |id| sign * self.get(id);
        let mut heights = BTreeMap::from([(first, height(other) - 1)]);
        // Highest first, so that all who push a record have done so before its own turn.
        let mut pushed = BinaryHeap::from([(height(first), first)]);
        while let Some((_, id)) = pushed.pop() {
            if id == other {
                return Err(Halt::Cycle);
            }
            let below = heights[&id] - 1;
            let mut from = RecordId::FIRST;
            while let Some((neighbour, is_in_order)) = next(id, towards, from) {
                most_edges = most_edges.checked_sub(1).ok_or(Halt::TooFar)?;
                from = neighbour.next();
                let now = heights.get(&neighbour).copied().unwrap_or(height(neighbour));
                if is_in_order && now > below && heights.insert(neighbour, below).is_none() {
                    pushed.push((height(neighbour), neighbour));
                }
            }
        }
        heights.values_mut().for_each(|height| *height *= sign);
        Ok(heights)
    }
}
