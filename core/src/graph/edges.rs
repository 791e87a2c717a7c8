//! A directed graph of numbered nodes, and the walks that building needs. All are iterative.

use alloc::collections::VecDeque;
use alloc::{vec, vec::Vec};

/// Each node's successors, ascending and without repeats.
pub(super) struct Edges {
    starts: Vec<u32>,
    targets: Vec<u32>,
}

impl Edges {
    pub(super) fn new(nodes: usize, mut pairs: Vec<(u32, u32)>) -> Self {
        pairs.sort_unstable();
        pairs.dedup();
        assert!(pairs.len().max(nodes) < 1 << 30, "a graph takes under 2^30 nodes and edges");
        let mut starts = vec![0; nodes + 1];
        pairs.iter().for_each(|&(from, _)| starts[from as usize + 1] += 1);
        (0..nodes).for_each(|node| starts[node + 1] += starts[node]);
        Self { starts, targets: pairs.into_iter().map(|(_, to)| to).collect() }
    }

    pub(super) fn nodes(&self) -> usize {
        self.starts.len() - 1
    }

    pub(super) fn from(&self, node: u32) -> &[u32] {
        &self.targets[self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize]
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..self.nodes() as u32).flat_map(|from| self.from(from).iter().map(move |&to| (from, to)))
    }

    /// The same graph with each pair passed through `change`.
    pub(super) fn map(&self, change: impl Fn((u32, u32)) -> (u32, u32)) -> Self {
        Self::new(self.nodes(), self.pairs().map(change).collect())
    }

    pub(super) fn input_counts(&self) -> Vec<u32> {
        let mut inputs = vec![0; self.nodes()];
        self.targets.iter().for_each(|&to| inputs[to as usize] += 1);
        inputs
    }

    /// An order that respects every edge. It leaves out the nodes in and behind cycles.
    pub(super) fn order(&self) -> Vec<u32> {
        let mut inputs = self.input_counts();
        let mut order: Vec<u32> =
            (0..self.nodes() as u32).filter(|&node| inputs[node as usize] == 0).collect();
        let mut next = 0;
        while let Some(&node) = order.get(next) {
            next += 1;
            for &to in self.from(node) {
                inputs[to as usize] -= 1;
                if inputs[to as usize] == 0 {
                    order.push(to);
                }
            }
        }
        order
    }

    /// For each node of an acyclic graph, the most edges on any path from it.
    pub(super) fn heights(&self, order: &[u32]) -> Vec<u32> {
        let mut heights = vec![0; self.nodes()];
        for &node in order.iter().rev() {
            let below = self.from(node).iter().map(|&to| heights[to as usize] + 1).max();
            heights[node as usize] = below.unwrap_or(0);
        }
        heights
    }

    /// The same nodes, and an extra one between each level and the next, with only those edges.
    pub(super) fn with_level_barriers(&self) -> Self {
        let reversed_order: Vec<u32> = self.order().into_iter().rev().collect();
        let levels = self.map(|(from, to)| (to, from)).heights(&reversed_order);
        let nodes = self.nodes() as u32;
        let last = levels.iter().copied().max().unwrap_or(0);
        // The barrier after level `n` is node `nodes + n`.
        let mut pairs = Vec::new();
        for (node, &level) in (0..).zip(&levels) {
            pairs.extend((level > 0).then(|| (nodes + level - 1, node)));
            pairs.extend((level < last).then_some((node, nodes + level)));
        }
        Self::new((nodes + last) as usize, pairs)
    }

    /// Walks depth first from each unvisited root, and calls `done(node, root)` after its successors.
    pub(super) fn post_order(
        &self,
        roots: impl Iterator<Item = u32>,
        mut done: impl FnMut(u32, u32),
    ) {
        let mut seen = vec![false; self.nodes()];
        let mut first_visit = |node: u32| !core::mem::replace(&mut seen[node as usize], true);
        let mut stack = Vec::new();
        for root in roots {
            if first_visit(root) {
                stack.push((root, self.from(root).iter()));
            }
            while let Some((node, rest)) = stack.last_mut() {
                if let Some(&to) = rest.find(|&&to| first_visit(to)) {
                    stack.push((to, self.from(to).iter()));
                } else {
                    done(*node, root);
                    stack.pop();
                }
            }
        }
    }

    /// For each node, one member of the group that it can reach and be reached from (Kosaraju).
    pub(super) fn groups(&self) -> Vec<u32> {
        let mut finished = Vec::with_capacity(self.nodes());
        self.post_order(0..self.nodes() as u32, |node, _| finished.push(node));
        let mut groups = vec![0; self.nodes()];
        let reversed = self.map(|(from, to)| (to, from));
        reversed.post_order(finished.into_iter().rev(), |node, root| groups[node as usize] = root);
        groups
    }

    /// For each of `groups` that has one, the shortest cycle through its first node.
    pub(super) fn cycles(&self, groups: &[u32]) -> Vec<Vec<u32>> {
        let mut came_from = vec![None; self.nodes()];
        let mut searched = vec![false; self.nodes()];
        let mut search = |start: u32| {
            let group = groups[start as usize];
            if core::mem::replace(&mut searched[group as usize], true) {
                return None;
            }
            let mut frontier = VecDeque::from([start]);
            while let Some(node) = frontier.pop_front() {
                for &to in self.from(node).iter().filter(|&&to| groups[to as usize] == group) {
                    if to == start {
                        let back = core::iter::successors(Some(node), |&n| came_from[n as usize]);
                        let mut path: Vec<u32> = back.collect();
                        path.reverse();
                        return Some(path);
                    }
                    if came_from[to as usize].is_none() {
                        came_from[to as usize] = Some(node);
                        frontier.push_back(to);
                    }
                }
            }
            None
        };
        (0..self.nodes() as u32).filter_map(&mut search).collect()
    }
}
