//! The counters that release a node when its last input finishes.

use super::edges::Edges;
use super::ready::{Chain, Ready, STACKS};
use super::run::Body;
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

/// Past the end of any graph.
pub(super) const NO_NODE: u32 = u32::MAX;
/// From this many successors on, they are dealt to all threads' stacks.
pub(super) const WIDE: usize = 2 * STACKS;

/// What follows a node. The usual shapes are worked out at build; any thread may run their nodes.
#[derive(Clone, Copy)]
pub(super) enum Then {
    /// At most one successor, which has no other input.
    Next(u32),
    /// One successor, which has this many inputs.
    Meet { node: u32, inputs: u32 },
    /// Successors with no other input: one to go on with, and the rest, which stay linked.
    Fork(u32, Chain),
    /// Anything else: each successor is told in turn.
    Tell,
}

impl Then {
    fn new(successors: &[Successor], ready: &Ready) -> Self {
        let are_free = successors.iter().all(|next| next.inputs <= 1 && !next.on_caller);
        match *successors {
            [] => Self::Next(NO_NODE),
            [only] if are_free => Self::Next(only.node),
            [Successor { node, inputs, on_caller: false }] => Self::Meet { node, inputs },
            [first, ref rest @ ..] if are_free && successors.len() < WIDE => {
                let mut others = Chain::default();
                rest.iter().for_each(|other| ready.link(&mut others, other.node));
                Self::Fork(first.node, others)
            }
            _ => Self::Tell,
        }
    }

    #[inline]
    pub(super) fn meets_at(&self, place: u32) -> bool {
        matches!(*self, Self::Meet { node, .. } if node == place)
    }
}

pub(super) struct Plan {
    /// Each node's successors, and at the end the roots, with the longest paths first.
    successors: Vec<Successor>,
    starts: Vec<u32>,
    /// What follows [`start`](Self::start).
    pub(super) opening: Then,
    /// How many of each node's inputs have finished. Its last input puts it back to zero.
    arrived: Vec<AtomicU32>,
    pub(super) ready: Ready,
    /// Set while a run is under way, and so left set by a panic.
    pub(super) interrupted: bool,
}

impl Plan {
    pub(super) fn new(edges: &Edges, order: &[u32], bodies: &mut [Body]) -> Self {
        let (inputs, heights) = (edges.input_counts(), edges.heights(order));
        let roots: Vec<u32> = order.iter().copied().filter(|&n| inputs[n as usize] == 0).collect();
        let (mut successors, mut starts) = (Vec::new(), alloc::vec![0]);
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
        let ready = Ready::new(edges.nodes());
        let then = |node: usize| {
            Then::new(&successors[starts[node] as usize..starts[node + 1] as usize], &ready)
        };
        bodies.iter_mut().enumerate().for_each(|(node, body)| body.then = then(node));
        Self {
            opening: then(edges.nodes()),
            arrived: inputs.iter().map(|_| AtomicU32::new(0)).collect(),
            successors,
            starts,
            ready,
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
        self.successors(node).iter().copied().filter(|&next| self.arrive(next.node, next.inputs, 1))
    }

    /// Tells `node` that `count` more of its `inputs` have finished, and says whether that is all.
    #[inline(always)]
    pub(super) fn arrive(&self, node: u32, inputs: u32, count: u32) -> bool {
        let others = inputs.saturating_sub(count);
        if others == 0 {
            return true;
        }
        // The last to arrive acquires the work of all the others, and can see that it is last
        // without writing.
        let arrived = &self.arrived[node as usize];
        let last = arrived.load(Ordering::Acquire) == others
            || arrived.fetch_add(count, Ordering::AcqRel) == others;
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
