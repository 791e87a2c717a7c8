//! Who depends on whom. Every walk is iterative.

use super::paged::{NONE, Paged};
use crate::assets::rank::Rank;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::iter::successors;
use hashbrown::HashMap;

/// Why a parent wants a child. Every kind passes the parent's rank down.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Tie {
    /// The parent's value refers to the child, which cannot be evicted before it.
    #[default]
    Needs,
    /// An optional dependency.
    Likes,
    /// From a group.
    Lists,
    /// From a request, ahead of decoding. Each decoding adds `Needs` beside it.
    Declares,
    /// Left by an attempt that failed or was restarted, for the sake of the next one.
    Keeps,
    /// From a part to the whole whose decoding will emit it.
    Follows,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Edge {
    pub(super) parent: u32,
    pub(super) child: u32,
    pub(super) tie: Tie,
    /// Made by the load under way, not by the value in memory.
    pub(super) fresh: bool,
    /// The parent's load waits for this child.
    pub(super) awaited: bool,
    rank: Rank,
    /// The parent's next edge, or the next free one.
    sibling: u32,
    /// The ring of the child's edges.
    previous: u32,
    next: u32,
}

impl Edge {
    /// What the edge passes to its child.
    pub(super) fn rank(&self) -> Rank {
        self.rank
    }
}

struct Ends {
    down: u32,
    up: u32,
    /// Parents that need the asset. It cannot be evicted before them.
    pins: u32,
}

impl Default for Ends {
    fn default() -> Self {
        Self { down: NONE, up: NONE, pins: 0 }
    }
}

/// A child's edges from wanted parents come first, so that ranking a shared texture never walks
/// the cached models that use it.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) edges: Paged<Edge>,
    ends: Paged<Ends>,
    made: u32,
    free: Option<u32>,
}

fn some(edge: u32) -> Option<u32> {
    (edge != NONE).then_some(edge)
}

impl Graph {
    pub(super) fn pins(&self, child: u32) -> u32 {
        self.ends.get(child).map_or(0, |ends| ends.pins)
    }

    /// Undoes the pin of an edge that was added as [`Tie::Needs`], and is gone or no longer that.
    pub(super) fn unpin(&mut self, child: u32) {
        self.ends[child].pins -= 1;
    }

    pub(super) fn first_down(&self, parent: u32) -> Option<u32> {
        some(self.ends.get(parent)?.down)
    }

    pub(super) fn next_down(&self, edge: u32) -> Option<u32> {
        some(self.edges[edge].sibling)
    }

    /// The edges to children, latest first.
    pub(super) fn down(&self, parent: u32) -> impl Iterator<Item = &Edge> {
        let edges = successors(self.first_down(parent), |&edge| self.next_down(edge));
        edges.map(|edge| &self.edges[edge])
    }

    /// The edges from parents, those that want the child first.
    pub(super) fn up(&self, child: u32) -> impl Iterator<Item = (u32, &Edge)> {
        let first = self.ends.get(child).and_then(|ends| some(ends.up));
        let after = move |&edge: &u32| Some(self.edges[edge].next).filter(|&n| Some(n) != first);
        successors(first, after).map(|edge| (edge, &self.edges[edge]))
    }

    /// Adds an edge that passes no rank yet.
    pub(super) fn add(&mut self, parent: u32, child: u32, tie: Tie) -> u32 {
        let edge = self.free.unwrap_or(self.made);
        if self.free.is_some() {
            self.free = self.next_down(edge);
        } else {
            self.made += 1;
            self.edges.grow_to(edge);
        }
        self.ends.grow_to(parent.max(child));
        self.ends[child].pins += u32::from(tie == Tie::Needs);
        let sibling = core::mem::replace(&mut self.ends[parent].down, edge);
        self.edges[edge] = Edge { parent, child, tie, sibling, ..Edge::default() };
        self.join_ring(edge);
        edge
    }

    pub(super) fn set_rank(&mut self, edge: u32, rank: Rank) {
        let before = core::mem::replace(&mut self.edges[edge].rank, rank);
        if before.is_wanted() != rank.is_wanted() {
            self.leave_ring(edge);
            self.join_ring(edge);
        }
    }

    /// Removes the edges of `parent` that `doomed` picks, and appends them to `removed`.
    pub(super) fn remove(
        &mut self,
        parent: u32,
        mut doomed: impl FnMut(&mut Edge) -> bool,
        removed: &mut Vec<Edge>,
    ) {
        let (mut kept, mut next) = (None, self.first_down(parent));
        while let Some(edge) = next {
            next = self.next_down(edge);
            if !doomed(&mut self.edges[edge]) {
                kept = Some(edge);
                continue;
            }
            match kept {
                Some(kept) => self.edges[kept].sibling = next.unwrap_or(NONE),
                None => self.ends[parent].down = next.unwrap_or(NONE),
            }
            self.leave_ring(edge);
            removed.push(self.edges[edge]);
            self.edges[edge].sibling = self.free.replace(edge).unwrap_or(NONE);
        }
    }

    /// The edges of a way down from `top` to `bottom`, if there is one. It searches from both ends
    /// in turn, so a long chain costs little whichever end it is built from.
    pub(super) fn path(&self, top: u32, bottom: u32) -> Option<Vec<Edge>> {
        if top == bottom {
            return Some(Vec::new());
        }
        if self.first_down(top).is_none() || self.up(bottom).next().is_none() {
            return None;
        }
        let mut below: HashMap<u32, Edge> = HashMap::new();
        let mut above: HashMap<u32, ()> = HashMap::new();
        let (mut descent, mut ascent) = (VecDeque::from([top]), VecDeque::from([bottom]));
        while !below.contains_key(&bottom) {
            for edge in self.down(descent.pop_front()?).filter(|edge| edge.tie != Tie::Follows) {
                below.entry(edge.child).or_insert_with(|| {
                    descent.push_back(edge.child);
                    *edge
                });
            }
            if !above.contains_key(&top) {
                let edges = self.up(ascent.pop_front()?).map(|(_, edge)| edge);
                let parents = edges.filter(|edge| edge.tie != Tie::Follows).map(|edge| edge.parent);
                ascent.extend(parents.filter(|&parent| above.insert(parent, ()).is_none()));
            }
        }
        let before = |edge: &Edge| (edge.parent != top).then(|| below[&edge.parent]);
        let mut path: Vec<Edge> = successors(Some(below[&bottom]), before).collect();
        path.reverse();
        Some(path)
    }

    fn join_ring(&mut self, edge: u32) {
        let Edge { child, rank, .. } = self.edges[edge];
        let first = some(self.ends[child].up);
        let (previous, next) = first.map_or((edge, edge), |next| (self.edges[next].previous, next));
        (self.edges[edge].previous, self.edges[edge].next) = (previous, next);
        self.edges[previous].next = edge;
        self.edges[next].previous = edge;
        if first.is_none() || rank.is_wanted() {
            self.ends[child].up = edge;
        }
    }

    fn leave_ring(&mut self, edge: u32) {
        let Edge { child, previous, next, .. } = self.edges[edge];
        self.edges[previous].next = next;
        self.edges[next].previous = previous;
        if self.ends[child].up == edge {
            self.ends[child].up = if next == edge { NONE } else { next };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::assets::rank::Class;

    #[test]
    fn wanted_parents_come_first() {
        let mut graph = Graph::default();
        let edges = [1, 2, 3].map(|parent| graph.add(parent, 0, Tie::Needs));
        graph.set_rank(edges[1], Rank::new(Class::Required, 0));
        assert!(graph.up(0).map(|(_, edge)| edge.parent).eq([2, 1, 3]));
        graph.remove(2, |_| true, &mut Vec::new());
        assert!(graph.up(0).map(|(_, edge)| edge.parent).eq([1, 3]));
        assert_eq!(graph.add(4, 5, Tie::Needs), edges[1]);
    }

    #[test]
    fn a_path_is_found_only_downwards() {
        let mut graph = Graph::default();
        for (parent, child) in [(0, 1), (0, 4), (1, 2), (2, 3), (4, 5), (6, 3)] {
            graph.add(parent, child, Tie::Needs);
        }
        assert!(graph.path(0, 3).unwrap().iter().map(|edge| edge.child).eq([1, 2, 3]));
        assert!(graph.path(4, 3).is_none() && graph.path(2, 1).is_none());
    }
}
