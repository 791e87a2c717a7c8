//! One run of a graph, as work for the pool.
//!
//! Sound because the plan releases each node once a run, to one thread, after all of its inputs; a
//! node that is not `Send` is released only to the owner, which is the thread that holds the graph.

#![allow(unsafe_code)]

use super::Graph;
use super::body::Body;
use super::plan::Plan;
use super::ready::Chain;
use crate::jobs::Pool;
use crate::jobs::sched::{JobRef, Notifier, Reservation, Visitor, WakeHints, Work, WorkKind};
use alloc::vec::Vec;

/// A wide fork is dealt to the threads' stacks this many nodes at a time, so that not every thread
/// takes every node from one stack.
const DEALT_AT_ONCE: u32 = 32;

struct Run<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    pool: &'a Pool,
    notifier: Option<Notifier<'a>>,
    measure: bool,
    /// Whether nodes are measured or traced.
    observed: bool,
}

// SAFETY: see the top of this file. All else that a run reaches in the graph is atomic or unchanging.
unsafe impl Sync for Run<'_> {}

/// The thread that is running nodes.
#[derive(Clone, Copy)]
enum Runner<'a> {
    Caller { seat: usize },
    Visitor(&'a Visitor<'a>),
}

impl Runner<'_> {
    #[inline]
    fn seat(self) -> usize {
        match self {
            Self::Caller { seat } => seat,
            Self::Visitor(visitor) => visitor.seat(),
        }
    }
}

impl Graph {
    /// # Safety
    /// Every key that a node which is not skipped receives must be lent strongly enough, by a borrow
    /// that lasts for this call.
    pub(super) unsafe fn run(&mut self, pool: &Pool, measure: bool) {
        if core::mem::replace(&mut self.plan.interrupted, true) {
            self.plan.reset();
        }
        self.plan.ready.set_threads(pool.scheduler().thread_bits);
        pool.scheduler().with_context(|cx| {
            let reservation = Reservation::new(cx);
            let run = Run {
                graph: self,
                plan: &self.plan,
                pool,
                notifier: reservation.notifier(),
                measure,
                observed: measure || pool.trace().is_on(),
            };
            if let Some(shuffle) = pool.shuffle() {
                return run.in_any_order(|ready| shuffle.take_any(ready));
            }
            let caller = Runner::Caller { seat: reservation.seat() };
            reservation.share(&JobRef::new(&run, WorkKind::Growing), WakeHints::unknown(0), || {
                let first = run.release_successors(run.plan.start(), caller);
                run.run_as_caller(first, caller);
            });
        });
        self.plan.interrupted = false;
    }
}

impl Run<'_> {
    /// Runs `node`, which this thread has claimed.
    #[inline(always)]
    fn call(&self, node: u32) {
        let body = &self.graph.bodies[node as usize];
        if body.skipped | self.observed {
            self.call_unusual(node, body);
        } else {
            self.call_plain(body);
        }
    }

    #[inline(always)]
    fn call_plain(&self, body: &Body) {
        // SAFETY: the loans were checked, and the plan has released the node to this thread alone.
        unsafe { body.call(self.pool, &self.graph.loans) };
    }

    #[cold]
    fn call_unusual(&self, node: u32, body: &Body) {
        // The barriers between levels have no name, and nothing to run.
        let Some(name) = self.graph.declared.names.get(node as usize).filter(|_| !body.skipped)
        else {
            return;
        };
        let _span = self.pool.trace().span_of("node", name);
        if self.measure {
            let cost = self.pool.scheduler().meter(&|| self.call_plain(body));
            // SAFETY: no other thread has this node in this run.
            self.graph.costs[node as usize].with_mut(|sum| unsafe { (*sum).add(cost) });
        } else {
            self.call_plain(body);
        }
    }

    /// Runs `next`, if there is one, and then nodes until none is ready.
    #[inline(always)]
    fn run_as_caller(&self, mut next: Option<u32>, caller: Runner) {
        let ready = &self.plan.ready;
        loop {
            // Nobody else can run the caller's own nodes, so they go before the one that it holds.
            if !ready.for_caller().is_empty() {
                self.put_back(next, caller);
                next = ready.for_caller().pop();
            }
            let Some(node) = next.or_else(|| ready.pop(caller.seat())) else { return };
            self.call(node);
            next = self.release_successors(node, caller);
        }
    }

    /// Releases what was waiting for the finished `node`. Returns the one with the longest path behind
    /// it, for this thread to go on with, and shares out the others.
    #[inline(always)]
    fn release_successors(&self, node: u32, runner: Runner) -> Option<u32> {
        // Most nodes are links in a chain, and this keeps the rest of the work out of their way.
        match self.plan.successors(node) {
            [only] if only.inputs <= 1 && !only.on_caller => Some(only.node),
            _ => self.release_many(node, runner),
        }
    }

    fn release_many(&self, node: u32, runner: Runner) -> Option<u32> {
        let ready = &self.plan.ready;
        let mut next = None;
        let mut for_anyone = Chain::default();
        let mut for_caller = Chain::default();
        let mut stack = runner.seat();
        for successor in self.plan.finish(node) {
            if successor.on_caller {
                ready.link(&mut for_caller, successor.node);
            } else if next.is_none() {
                next = Some(successor.node);
            } else {
                ready.link(&mut for_anyone, successor.node);
                if for_anyone.len == DEALT_AT_ONCE {
                    self.share(core::mem::take(&mut for_anyone), stack);
                    stack += 1;
                }
            }
        }
        if for_caller.len > 0 {
            self.pass_to_caller(for_caller, runner);
        }
        if for_anyone.len > 0 {
            self.share(for_anyone, stack);
        }
        next
    }

    /// Lets another thread have the node that this one was going to run next.
    #[inline(never)]
    fn put_back(&self, node: Option<u32>, runner: Runner) {
        if let Some(node) = node {
            self.share(Chain::of(node), runner.seat());
        }
    }

    #[inline]
    fn share(&self, nodes: Chain, stack: usize) {
        self.plan.ready.stack(stack).push(nodes);
        if let Some(notifier) = &self.notifier {
            notifier.notify_work(nodes.len as usize);
        }
    }

    #[inline(never)]
    fn pass_to_caller(&self, nodes: Chain, runner: Runner) {
        self.plan.ready.for_caller().push(nodes);
        if let (Runner::Visitor(_), Some(notifier)) = (runner, &self.notifier) {
            notifier.call_owner();
        }
    }

    /// Runs every node on this thread, each time the one that `pick` removes from those that are ready.
    fn in_any_order(&self, pick: impl Fn(&mut Vec<u32>) -> Option<u32>) {
        let released = |node| self.plan.finish(node).map(|successor| successor.node);
        let mut ready: Vec<u32> = released(self.plan.start()).collect();
        while let Some(node) = pick(&mut ready) {
            self.call(node);
            ready.extend(released(node));
        }
    }
}

impl Work for Run<'_> {
    fn run(&self, visitor: &Visitor) {
        let runner = Runner::Visitor(visitor);
        let mut next = None;
        while let Some(node) = next.or_else(|| self.plan.ready.pop(visitor.seat())) {
            self.call(node);
            next = self.release_successors(node, runner);
            if visitor.should_leave() {
                return self.put_back(next, runner);
            }
        }
    }

    fn run_as_owner(&self, seat: usize) {
        self.run_as_caller(None, Runner::Caller { seat });
    }

    fn unclaimed(&self) -> usize {
        self.plan.ready.unclaimed()
    }

    fn needs_owner(&self) -> bool {
        !self.plan.ready.is_empty()
    }

    fn abandon(&self) {
        self.plan.ready.discard();
    }
}
