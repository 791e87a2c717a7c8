//! The nodes that may start: lock-free stacks, linked through a table made at build.
//!
//! A node is pushed at most once a run, so nothing overflows, and a pop cannot mistake a node that
//! has come back for one that never left.

use crate::sync::{AtomicU32, CachePadded, Ordering};
use alloc::vec::Vec;

/// Threads push to a stack of their own, so that no line is written for every node.
const STACKS: usize = if cfg!(loom) { 2 } else { 8 };
const END: u32 = u32::MAX;

pub(super) struct Ready {
    tops: [CachePadded<AtomicU32>; STACKS],
    /// One less than the number of stacks in use, a power of two.
    mask: usize,
    caller_top: CachePadded<AtomicU32>,
    below: Vec<AtomicU32>,
}

/// Nodes linked together to be pushed at once. They will be popped in the order they were added.
#[derive(Clone, Copy, Default)]
pub(super) struct Chain {
    first: u32,
    last: u32,
    pub(super) len: u32,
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

    #[inline]
    fn stacks(&self) -> usize {
        (self.mask & (STACKS - 1)) + 1
    }

    /// The stack that the thread in `seat` pushes to.
    #[inline]
    pub(super) fn stack(&self, seat: usize) -> Stack<'_> {
        Stack { top: &self.tops[seat & self.mask & (STACKS - 1)], below: &self.below }
    }

    /// The nodes that only the caller may run.
    #[inline]
    pub(super) fn for_caller(&self) -> Stack<'_> {
        Stack { top: &self.caller_top, below: &self.below }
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

    /// Takes from the stack of `seat`, or else from another.
    #[inline]
    pub(super) fn pop(&self, seat: usize) -> Option<u32> {
        (0..self.stacks()).find_map(|step| self.stack(seat ^ step).pop())
    }

    /// How many nodes any thread may take, counting no more than three in each stack.
    pub(super) fn unclaimed(&self) -> usize {
        let depth = |top: &CachePadded<AtomicU32>| {
            let node = |link: &AtomicU32| Some(link.load(Ordering::Relaxed)).filter(|&n| n != END);
            core::iter::successors(node(top), |&n| node(&self.below[n as usize])).take(3).count()
        };
        self.tops[..self.stacks()].iter().map(depth).sum()
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        let mut tops = self.tops[..self.stacks()].iter();
        self.for_caller().is_empty() && tops.all(|top| top.load(Ordering::Relaxed) == END)
    }

    /// Forgets every ready node.
    pub(super) fn discard(&self) {
        for top in self.tops.iter().chain([&self.caller_top]) {
            top.swap(END, Ordering::Relaxed);
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Stack<'r> {
    top: &'r AtomicU32,
    below: &'r [AtomicU32],
}

impl Stack<'_> {
    #[inline]
    pub(super) fn is_empty(self) -> bool {
        self.top.load(Ordering::Relaxed) == END
    }

    #[inline]
    pub(super) fn push(self, chain: Chain) {
        let link = &self.below[chain.last as usize];
        let on_top = |old| {
            link.store(old, Ordering::Relaxed);
            Some(chain.first)
        };
        // Release, paired with `pop`: whoever takes a node sees the links, and its inputs' work.
        let _ = self.top.fetch_update(Ordering::Release, Ordering::Relaxed, on_top);
    }

    #[inline]
    pub(super) fn pop(self) -> Option<u32> {
        let next = |node: u32| Some(self.below.get(node as usize)?.load(Ordering::Relaxed));
        self.top.fetch_update(Ordering::Acquire, Ordering::Acquire, next).ok()
    }
}
