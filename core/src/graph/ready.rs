//! The nodes that may start: lock-free stacks, linked through a table made at build.
//!
//! A node is pushed at most once a run, so nothing overflows, and a pop cannot mistake a node that
//! has come back for one that never left.

use crate::sync::{AtomicU32, CachePadded, Ordering};
use alloc::vec::Vec;

/// Threads push to a stack of their own, so that no line is written for every node.
pub(super) const STACKS: usize = if cfg!(loom) { 2 } else { 8 };
const END: u32 = u32::MAX;

pub(super) struct Ready {
    tops: [CachePadded<AtomicU32>; STACKS],
    /// One less than the number of stacks in use, a power of two.
    mask: usize,
    /// The nodes that only the caller may run.
    caller_top: CachePadded<AtomicU32>,
    below: Vec<AtomicU32>,
}

/// Nodes linked together to be pushed at once. They will be popped in the order they were added.
#[derive(Clone, Copy, Default)]
pub(super) struct Chain {
    first: u32,
    last: u32,
    pub(super) len: usize,
}

impl Chain {
    pub(super) fn of(node: u32) -> Self {
        Self { first: node, last: node, len: 1 }
    }
}

impl Ready {
    pub(super) fn new(nodes: usize) -> Self {
        let empty = || CachePadded::new(AtomicU32::new(END));
        let below = (0..nodes).map(|_| AtomicU32::new(END)).collect();
        Self { tops: core::array::from_fn(|_| empty()), mask: 0, caller_top: empty(), below }
    }

    /// Between runs: uses no more stacks than there are threads, since every look visits them all.
    pub(super) fn set_threads(&mut self, thread_bits: u32) {
        self.mask = (1 << thread_bits).min(STACKS) - 1;
    }

    pub(super) fn stacks(&self) -> usize {
        self.mask + 1
    }

    #[inline]
    fn top(&self, seat: usize) -> &AtomicU32 {
        &self.tops[seat & self.mask & (STACKS - 1)]
    }

    #[inline]
    pub(super) fn link(&self, chain: &mut Chain, node: u32) {
        match chain.len {
            0 => chain.first = node,
            _ => self.below[chain.last as usize].store(node, Ordering::Relaxed),
        }
        chain.last = node;
        chain.len += 1;
    }

    #[inline]
    pub(super) fn push(&self, seat: usize, chain: &Chain) {
        self.push_on(self.top(seat), chain);
    }

    pub(super) fn push_for_caller(&self, node: u32) {
        self.push_on(&self.caller_top, &Chain::of(node));
    }

    #[inline]
    fn push_on(&self, top: &AtomicU32, chain: &Chain) {
        let on_top = |old| {
            self.below[chain.last as usize].store(old, Ordering::Relaxed);
            Some(chain.first)
        };
        // Whoever pops a node sees the links, and the work of its inputs. `SeqCst`, for `restock`.
        let _ = top.fetch_update(Ordering::SeqCst, Ordering::Relaxed, on_top);
    }

    /// Takes from the stack of `seat`, or else from another.
    #[inline]
    pub(super) fn pop(&self, seat: usize) -> Option<u32> {
        (0..self.mask + 1).find_map(|step| self.pop_from(self.top(seat ^ step), |_| true))
    }

    /// Takes the top of the stack of `seat`, if it is `wanted`.
    #[inline]
    pub(super) fn pop_if(&self, seat: usize, wanted: impl Fn(u32) -> bool) -> Option<u32> {
        self.pop_from(self.top(seat), wanted)
    }

    #[inline]
    pub(super) fn pop_for_caller(&self) -> Option<u32> {
        self.pop_from(&self.caller_top, |_| true)
    }

    #[inline]
    fn pop_from(&self, top: &AtomicU32, wanted: impl Fn(u32) -> bool) -> Option<u32> {
        let next = |node: u32| {
            let below = self.below.get(node as usize).filter(|_| wanted(node))?;
            Some(below.load(Ordering::Relaxed))
        };
        top.fetch_update(Ordering::Acquire, Ordering::Acquire, next).ok()
    }

    /// How many nodes any thread may take, counting no more than three in each stack.
    pub(super) fn unclaimed(&self) -> usize {
        let depth = |seat| {
            let node = |link: &AtomicU32| Some(link.load(Ordering::Relaxed)).filter(|&n| n != END);
            core::iter::successors(node(self.top(seat)), |&n| node(&self.below[n as usize]))
                .take(3)
                .count()
        };
        (0..self.mask + 1).map(depth).sum()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let is_empty = |seat| self.top(seat).load(Ordering::Relaxed) == END;
        !self.has_caller_node() && (0..self.mask + 1).all(is_empty)
    }

    #[inline]
    pub(super) fn has_caller_node(&self) -> bool {
        self.caller_top.load(Ordering::Relaxed) != END
    }

    /// Forgets every ready node.
    pub(super) fn discard(&self) {
        for top in self.tops.iter().chain([&self.caller_top]) {
            top.swap(END, Ordering::Relaxed);
        }
    }
}
