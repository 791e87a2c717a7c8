//! Who depends on whom.
//!
//! There is at most one edge from a parent to a child, with a set of reasons. Everything that
//! follows from edges is kept here and changes only with them: who is needed, who is waiting, and
//! the rank that each child inherits. Edges are ordered by id, so a walk over a wide fan can stop
//! at any record and go on in a later tick, whatever was added or removed meanwhile.

use super::levels::{Levels, Towards};
use super::tables::{BitSet, Counts, Cursors, DirtySet};
use crate::assets::identity::rank::{Class, Rank};
use crate::assets::machine::protocol::RecordId;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec;
use alloc::vec::Vec;
use core::ops::{BitOr, RangeInclusive};
use hashbrown::HashSet;

/// The reasons for an edge. Each passes the parent's rank down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct EdgeKinds(u16);

impl EdgeKinds {
    pub(crate) const NONE: Self = Self(0);
    /// The parent's value refers to the child, which cannot be evicted before it.
    pub(crate) const NEEDS: Self = Self(1);
    /// The parent's value can do without the child, which is never required for its sake.
    pub(crate) const OPTIONAL: Self = Self(1 << 1);
    /// The same two for the value that is being loaded. They replace those when it is shown.
    pub(crate) const NEXT_NEEDS: Self = Self(1 << 2);
    pub(crate) const NEXT_OPTIONAL: Self = Self(1 << 3);
    /// From a group.
    pub(crate) const MEMBER: Self = Self(1 << 4);
    /// From a request, ahead of decoding. Each decoding adds `NEXT_NEEDS` beside it.
    pub(crate) const DECLARED: Self = Self(1 << 5);
    /// Left by an attempt that failed or was restarted, for the sake of the next one; or made
    /// early by one that is still decoding.
    pub(crate) const RETAINED: Self = Self(1 << 6);
    /// From a part to the whole whose decoding will emit it.
    pub(crate) const PART_OF: Self = Self(1 << 7);
    /// Beside another reason: the parent's load cannot go on without the child.
    pub(crate) const AWAITED: Self = Self(1 << 8);
    /// Beside `NEXT_NEEDS`: the child is a part that came of the parent's decoding.
    pub(crate) const EMITTED: Self = Self(1 << 9);

    pub(crate) const ALL: Self = Self((1 << 10) - 1);
    pub(crate) const NEEDING: Self = Self::NEEDS.with(Self::NEXT_NEEDS);
    pub(crate) const WEAK: Self = Self::OPTIONAL.with(Self::NEXT_OPTIONAL);
    /// What belongs to the value in memory.
    pub(crate) const OF_VALUE: Self = Self::NEEDS.with(Self::OPTIONAL);
    /// What belongs to the load under way, and ends with it.
    pub(crate) const OF_LOAD: Self =
        Self::ALL.without(Self::OF_VALUE.with(Self::MEMBER).with(Self::DECLARED));

    pub(crate) fn has_any(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub(crate) const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub(crate) const fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    /// `then` if it has any of `other`, and else nothing.
    pub(crate) fn if_any(self, other: Self, then: Self) -> Self {
        if self.has_any(other) { then } else { Self::NONE }
    }

    /// Whether all its reasons are optional.
    pub(crate) fn is_weak(self) -> bool {
        self.without(Self::WEAK) == Self::NONE
    }

    /// A part's edge to its whole is gone before the whole's edge to the part is made. Nothing
    /// depends on a group.
    pub(crate) fn is_dependency(self) -> bool {
        self.without(Self::PART_OF | Self::MEMBER) != Self::NONE
    }

    fn pass(self, parent: Rank) -> Rank {
        if self.is_weak() { parent.min(parent.with_class(Class::Optional)) } else { parent }
    }
}

impl BitOr for EdgeKinds {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.with(other)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Edge {
    pub(crate) kinds: EdgeKinds,
    /// What it passes to the child. Below a wide parent this may lag behind the parent's rank.
    pub(crate) rank: Rank,
}

type Pair = (RecordId, RecordId);

fn pairs_of(first: RecordId, from: RecordId) -> RangeInclusive<Pair> {
    (first, from)..=(first, RecordId::LAST)
}

#[derive(Default)]
pub(crate) struct Dependencies {
    /// By parent and child.
    edges: BTreeMap<Pair, Edge>,
    /// By child and parent.
    parents: BTreeSet<Pair>,
    /// How many edges pass each rank to each child, so that finding the highest for a shared
    /// texture does not walk the models that use it.
    passed: BTreeMap<(RecordId, Rank), u32>,
    needed_by: Counts,
    awaited: Counts,
    followers: Counts,
    /// How many records have parts that wait for their decoding, and wait for something themselves.
    held_up_wholes: usize,
    levels: Levels,
    /// The dependencies that the levels do not hold for. A reload that reverses one makes these.
    out_of_order: BTreeSet<Pair>,
    /// Wide parents whose rank has yet to reach their children from this one on.
    unpassed: Cursors,
    must_pass_again: BitSet,
    /// Wide children whose outcome has yet to reach their parents from this one on.
    untold: Cursors,
    rank_dirty: DirtySet,
    state_dirty: DirtySet,
}

impl Dependencies {
    pub(crate) fn kinds(&self, parent: RecordId, child: RecordId) -> EdgeKinds {
        self.edge(parent, child).kinds
    }

    pub(crate) fn edge(&self, parent: RecordId, child: RecordId) -> Edge {
        self.edges.get(&(parent, child)).copied().unwrap_or_default()
    }

    pub(crate) fn children(&self, parent: RecordId) -> impl Iterator<Item = (RecordId, EdgeKinds)> {
        let edges = self.edges.range(pairs_of(parent, RecordId::FIRST));
        edges.map(|(&(_, child), edge)| (child, edge.kinds))
    }

    /// The children that have any of `kinds`.
    pub(crate) fn children_by(
        &self,
        parent: RecordId,
        kinds: EdgeKinds,
    ) -> impl Iterator<Item = RecordId> {
        self.children(parent).filter(move |(_, has)| has.has_any(kinds)).map(|(child, _)| child)
    }

    pub(crate) fn parents(&self, child: RecordId) -> impl Iterator<Item = (RecordId, EdgeKinds)> {
        let pairs = self.parents.range(pairs_of(child, RecordId::FIRST));
        pairs.map(|&(child, parent)| (parent, self.kinds(parent, child)))
    }

    /// The first child whose id is `from` or later.
    pub(crate) fn next_child(&self, parent: RecordId, from: RecordId) -> Option<RecordId> {
        self.edges.range(pairs_of(parent, from)).next().map(|(&(_, child), _)| child)
    }

    /// The first parent whose id is `from` or later.
    pub(crate) fn next_parent(&self, child: RecordId, from: RecordId) -> Option<RecordId> {
        self.parents.range(pairs_of(child, from)).next().map(|&(_, parent)| parent)
    }

    pub(crate) fn has_children(&self, parent: RecordId) -> bool {
        self.next_child(parent, RecordId::FIRST).is_some()
    }

    pub(crate) fn has_parents(&self, child: RecordId) -> bool {
        self.next_parent(child, RecordId::FIRST).is_some()
    }

    /// How many parents need the child. It cannot be evicted before them.
    pub(crate) fn needed_by(&self, child: RecordId) -> u32 {
        self.needed_by.get(child)
    }

    /// The parts that wait for this whole to be decoded.
    pub(crate) fn followers(&self, whole: RecordId) -> Vec<RecordId> {
        let parts = self.parents(whole).filter(|(_, kinds)| kinds.has_any(EdgeKinds::PART_OF));
        parts.map(|(part, _)| part).collect()
    }

    pub(crate) fn is_waiting(&self, parent: RecordId) -> bool {
        self.awaited.get(parent) > 0
    }

    /// The highest rank that a wanted parent passes down.
    pub(crate) fn inherited(&self, child: RecordId) -> Option<Rank> {
        let mut ranks = self.passed.range((child, Rank::LOWEST)..=(child, Rank::HIGHEST));
        ranks.next_back().map(|(&(_, rank), _)| rank)
    }

    /// Changes the reasons for an edge, which exists while it has any, and has it pass `rank`.
    /// Returns the edge as it was.
    pub(crate) fn update(
        &mut self,
        parent: RecordId,
        child: RecordId,
        rank: Rank,
        change: impl FnOnce(EdgeKinds) -> EdgeKinds,
    ) -> Edge {
        let old = self.edge(parent, child);
        let kinds = change(old.kinds);
        let new = if kinds == EdgeKinds::NONE {
            self.edges.remove(&(parent, child));
            self.parents.remove(&(child, parent));
            // That may have been all that kept the child's record.
            self.state_dirty.insert(child);
            Edge::default()
        } else {
            let new = Edge { kinds, rank: kinds.pass(rank) };
            if self.edges.insert((parent, child), new).is_none() {
                self.parents.insert((child, parent));
            }
            new
        };
        self.count_kinds(parent, child, old.kinds, new.kinds);
        match (old.kinds.is_dependency(), new.kinds.is_dependency()) {
            (false, true) => self.put_in_order(parent, child),
            (true, false) => _ = self.out_of_order.remove(&(parent, child)),
            _ => {}
        }
        if old.rank != new.rank {
            self.count_rank(child, old.rank, new.rank);
        }
        old
    }

    fn put_in_order(&mut self, parent: RecordId, child: RecordId) {
        let mut levels = core::mem::take(&mut self.levels);
        let is_in_order = |pair: Pair| {
            pair != (parent, child)
                && self.kinds(pair.0, pair.1).is_dependency()
                && !self.out_of_order.contains(&pair)
        };
        let next = |id, towards, from| match towards {
            Towards::Children => self.next_child(id, from).map(|at| (at, is_in_order((id, at)))),
            Towards::Parents => self.next_parent(id, from).map(|at| (at, is_in_order((at, id)))),
        };
        if !levels.order(parent, child, next) {
            self.out_of_order.insert((parent, child));
        }
        self.levels = levels;
    }

    /// For a record that has no edges left.
    pub(crate) fn forget(&mut self, id: RecordId) {
        self.levels.forget(id);
    }

    fn is_held_up_whole(&self, id: RecordId) -> bool {
        self.followers.get(id) > 0 && self.is_waiting(id)
    }

    pub(crate) fn has_held_up_whole(&self) -> bool {
        self.held_up_wholes > 0
    }

    fn count_kinds(&mut self, parent: RecordId, child: RecordId, old: EdgeKinds, new: EdgeKinds) {
        if old.has_any(EdgeKinds::NEEDING) != new.has_any(EdgeKinds::NEEDING) {
            if new.has_any(EdgeKinds::NEEDING) {
                self.needed_by.increment(child);
            } else {
                self.needed_by.decrement(child);
            }
            self.state_dirty.insert(child);
        }
        let held_up =
            |this: &Self| [parent, child].map(|id| usize::from(this.is_held_up_whole(id)));
        self.held_up_wholes -= held_up(self).iter().sum::<usize>();
        match (old.has_any(EdgeKinds::AWAITED), new.has_any(EdgeKinds::AWAITED)) {
            (false, true) => self.awaited.increment(parent),
            (true, false) => self.awaited.decrement(parent),
            _ => {}
        }
        match (old.has_any(EdgeKinds::PART_OF), new.has_any(EdgeKinds::PART_OF)) {
            (false, true) => self.followers.increment(child),
            (true, false) => self.followers.decrement(child),
            _ => {}
        }
        self.held_up_wholes += held_up(self).iter().sum::<usize>();
    }

    fn count_rank(&mut self, child: RecordId, old: Rank, new: Rank) {
        if old.is_wanted() {
            match self.passed.get_mut(&(child, old)) {
                Some(count) if *count > 1 => *count -= 1,
                _ => _ = self.passed.remove(&(child, old)),
            }
        }
        if new.is_wanted() {
            *self.passed.entry((child, new)).or_default() += 1;
        }
        self.rank_dirty.insert(child);
    }

    /// The records on a way down from `top` to `bottom`, both included, over the dependencies that
    /// `counts`, which is given each one's parent.
    pub(crate) fn path(
        &self,
        top: RecordId,
        bottom: RecordId,
        counts: impl Fn(RecordId, EdgeKinds) -> bool,
    ) -> Option<Vec<RecordId>> {
        let levels = self.levels.get(bottom) + 1..=self.levels.get(top);
        let is_between =
            |id| !self.out_of_order.is_empty() || levels.contains(&self.levels.get(id));
        if top != bottom && !is_between(top) {
            return None;
        }
        self.search(top, bottom, |parent, kinds| {
            kinds.is_dependency() && is_between(parent) && counts(parent, kinds)
        })
    }

    /// Like `path`, over any edges. It searches from both ends in turn, an edge at a time, so it
    /// costs only as much as the smaller of what is below `top` and what is above `bottom`.
    pub(crate) fn search(
        &self,
        top: RecordId,
        bottom: RecordId,
        counts: impl Fn(RecordId, EdgeKinds) -> bool,
    ) -> Option<Vec<RecordId>> {
        if top != bottom && !(self.has_children(top) && self.has_parents(bottom)) {
            return None;
        }
        // Each is the way so far, with the neighbour from which each record's search goes on.
        let mut descent = vec![(top, RecordId::FIRST)];
        let mut ascent = vec![(bottom, RecordId::FIRST)];
        let mut below = HashSet::new();
        let mut above = HashSet::new();
        loop {
            let (parent, from) = descent.pop()?;
            if parent == bottom {
                return Some(descent.into_iter().map(|(id, _)| id).chain([bottom]).collect());
            }
            if let Some(child) = self.next_child(parent, from) {
                descent.push((parent, child.next()));
                if counts(parent, self.kinds(parent, child)) && child != top && below.insert(child)
                {
                    descent.push((child, RecordId::FIRST));
                }
            }
            // The ascent only serves to end the search early, if it runs out without finding `top`.
            if above.contains(&top) {
                continue;
            }
            let (child, from) = ascent.pop()?;
            if let Some(parent) = self.next_parent(child, from) {
                ascent.push((child, parent.next()));
                if counts(parent, self.kinds(parent, child)) && above.insert(parent) {
                    ascent.push((parent, RecordId::FIRST));
                }
            }
        }
    }

    /// Notes where passing a parent's rank down is to go on, or that it is done.
    pub(crate) fn set_unpassed(&mut self, parent: RecordId, from: Option<RecordId>) {
        let again = || self.must_pass_again.remove(parent).then_some(RecordId::FIRST);
        self.unpassed.set(parent, from.or_else(again));
    }

    /// If the parent's rank is being passed down now, has that done once more afterwards.
    pub(crate) fn repeat_pass_later(&mut self, parent: RecordId) -> bool {
        let is_passing = self.unpassed.contains(parent);
        if is_passing {
            self.must_pass_again.insert(parent);
        }
        is_passing
    }

    /// The parents whose rank is being passed down.
    pub(crate) fn passing(&self) -> impl Iterator<Item = RecordId> {
        self.unpassed.ids()
    }

    pub(crate) fn next_unpassed(&mut self) -> Option<Pair> {
        self.unpassed.take_turn()
    }

    /// Notes where telling a child's parents of its outcome is to go on, or that it is done.
    pub(crate) fn set_untold(&mut self, child: RecordId, from: Option<RecordId>) {
        self.untold.set(child, from);
    }

    pub(crate) fn next_untold(&mut self) -> Option<Pair> {
        self.untold.take_turn()
    }

    /// For a change of rank whose cause is not an edge.
    pub(crate) fn mark_rank_dirty(&mut self, id: RecordId) {
        self.rank_dirty.insert(id);
    }

    /// Takes a slot whose record may inherit another rank.
    pub(crate) fn take_rank_dirty(&mut self) -> Option<RecordId> {
        self.rank_dirty.pop()
    }

    pub(crate) fn has_rank_dirty(&self) -> bool {
        !self.rank_dirty.is_empty()
    }

    /// Takes a slot whose record has gained or lost a parent that needs it, or lost any other.
    pub(crate) fn take_state_dirty(&mut self) -> Option<RecordId> {
        self.state_dirty.pop()
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.rank_dirty.is_empty()
            && self.state_dirty.is_empty()
            && self.unpassed.is_empty()
            && self.untold.is_empty()
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn audit(&self, exists: impl Fn(RecordId) -> bool) {
        let mut needed = Vec::new();
        let mut awaited = Vec::new();
        let mut passed = Vec::new();
        let mut parents = Vec::new();
        for (&(parent, child), edge) in &self.edges {
            assert!(exists(parent) && exists(child), "an edge has outlived a record");
            needed.extend(edge.kinds.has_any(EdgeKinds::NEEDING).then_some(child));
            awaited.extend(edge.kinds.has_any(EdgeKinds::AWAITED).then_some(parent));
            passed.extend(edge.rank.is_wanted().then_some((child, edge.rank)));
            parents.push((child, parent));
            let is_in_order = self.levels.get(parent) > self.levels.get(child);
            let is_known = self.out_of_order.contains(&(parent, child));
            assert!(!edge.kinds.is_dependency() || is_in_order || is_known);
        }
        let wholes: BTreeSet<RecordId> = parents.iter().map(|&(child, _)| child).collect();
        let held_up = wholes.into_iter().filter(|&id| self.is_held_up_whole(id));
        assert_eq!(held_up.count(), self.held_up_wholes);
        self.needed_by.audit(needed);
        self.awaited.audit(awaited);
        passed.sort_unstable();
        let counted = passed.chunk_by(PartialEq::eq).map(|run| (run[0], run.len() as u32));
        assert!(counted.eq(self.passed.iter().map(|(&key, &count)| (key, count))));
        parents.sort_unstable();
        assert!(parents.iter().eq(&self.parents));
    }

    #[cfg(all(test, not(loom)))]
    pub(crate) fn edges(&self) -> impl Iterator<Item = (Pair, Edge)> {
        self.edges.iter().map(|(&pair, &edge)| (pair, edge))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(graph: &mut Dependencies, parent: u32, child: u32, kinds: EdgeKinds, rank: Rank) {
        graph.update(RecordId(parent), RecordId(child), rank, |_| kinds);
    }

    #[test]
    fn needs_and_ranks_follow_edges() {
        let mut graph = Dependencies::default();
        let child = RecordId(0);
        let required = |priority| Rank::new(Class::Required, priority);
        set(&mut graph, 1, 0, EdgeKinds::NEEDS | EdgeKinds::NEXT_NEEDS, required(1));
        set(&mut graph, 2, 0, EdgeKinds::OPTIONAL, required(9));
        assert_eq!((graph.needed_by(child), graph.inherited(child)), (1, Some(required(1))));
        assert_eq!((graph.take_rank_dirty(), graph.take_rank_dirty()), (Some(child), None));

        set(&mut graph, 1, 0, EdgeKinds::NONE, required(1));
        let optional = Rank::new(Class::Optional, 9);
        assert_eq!((graph.needed_by(child), graph.inherited(child)), (0, Some(optional)));
        assert_eq!(graph.take_rank_dirty(), Some(child));
    }

    #[test]
    fn the_search_for_a_cycle_in_a_grid_costs_no_more_as_it_grows() {
        let looks_for_each_edge = |side: u32| {
            let mut graph = Dependencies::default();
            let mut cells: Vec<u32> = (0..side * side).collect();
            fastrand::Rng::with_seed(1).shuffle(&mut cells);
            let looks = core::cell::Cell::new(0);
            let count = |_, _| {
                looks.set(looks.get() + 1);
                true
            };
            for cell in cells.into_iter().filter(|cell| cell / side > 0 && cell % side > 0) {
                for neighbour in [cell - 1, cell - side] {
                    assert!(graph.path(RecordId(neighbour), RecordId(cell), count).is_none());
                    set(&mut graph, cell, neighbour, EdgeKinds::NEEDS, Rank::LOWEST);
                }
            }
            let corner = RecordId(side * side - 1);
            assert!(graph.path(corner, RecordId(1), |_, _| true).is_some());
            f64::from(looks.get()) / f64::from(side * side)
        };
        assert!(looks_for_each_edge(95) < 2.0 * looks_for_each_edge(30));
    }

    #[test]
    fn a_path_is_found_only_downwards_and_over_edges_that_count() {
        let mut graph = Dependencies::default();
        for (parent, child) in [(0, 1), (0, 4), (1, 2), (2, 3), (4, 5), (6, 3)] {
            set(&mut graph, parent, child, EdgeKinds::NEEDS, Rank::LOWEST);
        }
        let path = |top, bottom, barred| {
            graph.path(RecordId(top), RecordId(bottom), |parent, _| parent != RecordId(barred))
        };
        assert_eq!(path(0, 3, 9).unwrap(), [0, 1, 2, 3].map(RecordId));
        assert!(path(4, 3, 9).is_none() && path(2, 1, 9).is_none() && path(0, 3, 1).is_none());
    }
}
