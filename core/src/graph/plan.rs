//! The counters that release a node when its last input finishes.

use super::body::Body;
use super::edges::Edges;
use super::ready::Ready;
use crate::sync::{AtomicU32, Ordering};
use alloc::vec::Vec;
use core::cmp::Reverse;

/// An edge, with what its source needs to know of its target.
#[derive(Clone, Copy)]
pub(super) struct Successor {
    pub(super) node: u32,
    pub(super) on_caller: bool,
    pub(super) inputs: u32,
}

pub(super) struct Plan {
    /// Each node's successors, and at the end the roots, with the longest paths first.
    successors: Vec<Successor>,
    starts: Vec<u32>,
    /// How many of each node's inputs have finished. Its last input puts it back to zero.
    arrived: Vec<AtomicU32>,
    pub(super) ready: Ready,
    /// Set while a run is under way, and so left set by a panic.
    pub(super) interrupted: bool,
}

impl Plan {
    pub(super) fn new(edges: &Edges, order: &[u32], bodies: &[Body]) -> Self {
        let inputs = edges.input_counts();
        let heights = edges.heights(order);
        let roots: Vec<u32> = order.iter().copied().filter(|&n| inputs[n as usize] == 0).collect();
        let mut successors = Vec::new();
        let mut starts = alloc::vec![0];
        for targets in (0..edges.nodes() as u32).map(|node| edges.from(node)).chain([&*roots]) {
            let start = successors.len();
            successors.extend(targets.iter().map(|&node| Successor {
                node,
                on_caller: bodies[node as usize].is_on_caller(),
                inputs: inputs[node as usize],
            }));
            successors[start..].sort_by_key(|next| Reverse(heights[next.node as usize]));
            starts.push(successors.len() as u32);
        }
        Self {
            arrived: inputs.iter().map(|_| AtomicU32::new(0)).collect(),
            successors,
            starts,
            ready: Ready::new(edges.nodes()),
            interrupted: false,
        }
    }

    /// A node that is not there, whose successors are the roots.
    pub(super) fn start(&self) -> u32 {
        self.arrived.len() as u32
    }

    #[inline]
    pub(super) fn successors(&self, node: u32) -> &[Successor] {
        let (start, end) = (self.starts[node as usize], self.starts[node as usize + 1]);
        &self.successors[start as usize..end as usize]
    }

    /// Tells the successors of `node` that it has finished, and yields those it was the last for.
    #[inline]
    pub(super) fn finish(&self, node: u32) -> impl Iterator<Item = Successor> {
        self.successors(node).iter().copied().filter(|&next| self.arrive(next.node, next.inputs))
    }

    /// Tells `node` that one more of its `inputs` has finished, and says whether that is all.
    #[inline(always)]
    fn arrive(&self, node: u32, inputs: u32) -> bool {
        let others = inputs.saturating_sub(1);
        if others == 0 {
            return true;
        }
        // The last to arrive acquires the work of all the others, and can see that it is last
        // without writing.
        let arrived = &self.arrived[node as usize];
        let last = arrived.load(Ordering::Acquire) == others
            || arrived.fetch_add(1, Ordering::AcqRel) == others;
        if last {
            arrived.store(0, Ordering::Relaxed);
        }
        last
    }

    /// Clears up after a run that panicked.
    #[cold]
    pub(super) fn reset(&self) {
        self.arrived.iter().for_each(|arrived| arrived.store(0, Ordering::Relaxed));
        self.ready.discard();
    }
}
