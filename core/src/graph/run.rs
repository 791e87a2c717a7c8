//! One run of a graph, as work for the pool.
//!
//! Sound because the plan releases each node once a run, to one thread, after all of its inputs; a
//! node that is not `Send` is released only to the owner, which is the thread that holds the graph.

#![allow(unsafe_code)]

use super::access::Loans;
use super::plan::Plan;
use super::ready::Chain;
use super::{Access, Graph, SendAccess};
use crate::jobs::sched::{Offer, Posting, Sign, Supply, Terms, Work};
use crate::jobs::{Cost, Pool};
use crate::sync::UnsafeCell;
use alloc::{boxed::Box, vec::Vec};

type Call = dyn FnMut(&Pool, &Loans);

/// What a node runs.
pub(super) struct Body {
    /// Callable only under the conditions of [`Access::fetch`].
    call: UnsafeCell<Box<Call>>,
    on_caller: bool,
    pub(super) skipped: bool,
    /// The only successor, if it has no other input and any thread may run it.
    pub(super) sequel: u32,
    /// Summed over the measured frames.
    cost: UnsafeCell<Cost>,
}

impl Body {
    /// Past the end of any graph.
    pub(super) const NO_SEQUEL: u32 = u32::MAX;

    pub(super) fn anywhere<A: SendAccess>(
        access: A,
        body: impl for<'a> FnMut(&Pool, A::Data<'a>) + Send + 'static,
    ) -> Self {
        Self { on_caller: false, ..Self::on_caller(access, body) }
    }

    pub(super) fn on_caller<A: Access>(
        access: A,
        mut body: impl for<'a> FnMut(&Pool, A::Data<'a>) + 'static,
    ) -> Self {
        // SAFETY: only `Run::call` calls this, and `body` cannot keep the references.
        let call = move |pool: &Pool, loans: &Loans| body(pool, unsafe { access.fetch(loans) });
        let cost = UnsafeCell::new(Cost::default());
        Self {
            call: UnsafeCell::new(Box::new(call)),
            on_caller: true,
            skipped: false,
            sequel: Self::NO_SEQUEL,
            cost,
        }
    }

    pub(super) fn is_on_caller(&self) -> bool {
        self.on_caller
    }

    pub(super) fn take_cost(&mut self) -> Cost {
        core::mem::replace(&mut self.cost, UnsafeCell::new(Cost::default())).into_inner()
    }
}

struct Run<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    pool: &'a Pool,
    sign: Sign<'a>,
    measure: bool,
    /// Whether nodes are measured or traced.
    observed: bool,
}

// SAFETY: see the top of this file. All else that a run reaches in the graph is atomic or unchanging.
unsafe impl Sync for Run<'_> {}

impl Graph {
    /// # Safety
    /// Every key that a node which is not skipped receives must be lent strongly enough, by a borrow
    /// that lasts for this call.
    pub(super) unsafe fn run(&mut self, pool: &Pool, measure: bool) {
        if core::mem::replace(&mut self.plan.interrupted, true) {
            self.plan.reset();
        }
        self.plan.ready.set_workers(pool.workers());
        pool.with_context(|cx| {
            let offer = Offer::reserve(pool, cx);
            let (seat, observed) = (offer.seat(), measure || pool.trace().is_on());
            let (graph, plan, sign) = (&*self, &self.plan, offer.sign());
            let run = Run { graph, plan, pool, sign, measure, observed };
            if pool.shuffle().is_some() {
                return run.shuffled();
            }
            let posting = Posting::new(&run, Supply::Growing);
            offer.share(&posting, Terms::unknown(0), || {
                let first = run.release(plan.start(), seat, plan.has_caller_nodes);
                run.follow(first, seat, plan.has_caller_nodes);
            });
        });
        self.plan.interrupted = false;
    }
}

impl Run<'_> {
    /// Runs `node`, which this thread has claimed.
    #[inline(always)]
    fn call(&self, node: u32, body: &Body) {
        if body.skipped | self.observed {
            self.call_unusual(node, body);
        } else {
            self.call_plain(body);
        }
    }

    #[inline(always)]
    fn call_plain(&self, body: &Body) {
        // SAFETY: no other thread has this node in this run.
        body.call.with_mut(|call| unsafe { (*call)(self.pool, &self.graph.loans) });
    }

    #[cold]
    fn call_unusual(&self, node: u32, body: &Body) {
        // The barriers between levels have no name, and nothing to run.
        let Some(name) = self.graph.names.get(node as usize).filter(|_| !body.skipped) else {
            return;
        };
        let _span = self.pool.trace().span_of("node", name);
        if self.measure {
            let cost = self.pool.meter(&|| self.call_plain(body));
            // SAFETY: no other thread has this node in this run.
            body.cost.with_mut(|sum| unsafe { (*sum).add(cost) });
        } else {
            self.call_plain(body);
        }
    }

    /// Runs the claimed `node`, then one successor that it releases, and so on to the end of a path.
    /// With `mind_own` this is the caller, and it turns back for its own nodes.
    fn follow(&self, mut node: u32, seat: usize, mind_own: bool) {
        let bodies = &*self.graph.bodies;
        while let Some(body) = bodies.get(node as usize) {
            self.call(node, body);
            node = match body.sequel {
                Body::NO_SEQUEL => self.release(node, seat, mind_own),
                _ if mind_own && self.plan.ready.has_caller_node() => {
                    self.release(node, seat, true)
                }
                sequel => sequel,
            };
        }
    }

    /// Releases what was waiting for the finished `node`. Returns one for this thread to go on with,
    /// or [`Body::NO_SEQUEL`], and shares out the others.
    #[inline(never)]
    fn release(&self, node: u32, seat: usize, mind_own: bool) -> u32 {
        let (ready, mut next, mut others) = (&self.plan.ready, Body::NO_SEQUEL, Chain::default());
        for successor in self.plan.finish(node) {
            if successor.on_caller {
                ready.push_for_caller(successor.node);
                if !mind_own {
                    self.sign.call_owner();
                }
            } else if next == Body::NO_SEQUEL {
                next = successor.node;
            } else {
                ready.link(&mut others, successor.node);
            }
        }
        // Nobody else can do the caller's own nodes, so those come first.
        if mind_own && next != Body::NO_SEQUEL && ready.has_caller_node() {
            ready.link(&mut others, core::mem::replace(&mut next, Body::NO_SEQUEL));
        }
        if others.len > 0 {
            ready.push(seat, &others);
            self.sign.restock(others.len);
        }
        next
    }

    /// Runs every node on this thread, in an order that the seed picks.
    fn shuffled(&self) {
        let mut ready: Vec<_> = self.plan.finish(self.plan.start()).collect();
        while let Some(shuffle) = self.pool.shuffle().filter(|_| !ready.is_empty()) {
            let node = ready.swap_remove(shuffle.below(ready.len())).node;
            self.call(node, &self.graph.bodies[node as usize]);
            ready.extend(self.plan.finish(node));
        }
    }
}

impl Work for Run<'_> {
    fn run(&self, seat: usize) {
        while let Some(node) = self.plan.ready.pop(seat) {
            self.follow(node, seat, false);
        }
    }

    fn run_as_owner(&self, seat: usize) {
        let ready = &self.plan.ready;
        while let Some(node) = ready.pop_for_caller().or_else(|| ready.pop(seat)) {
            self.follow(node, seat, self.plan.has_caller_nodes);
        }
    }

    fn unclaimed(&self) -> usize {
        self.plan.ready.unclaimed()
    }

    fn needs_owner(&self) -> bool {
        self.plan.ready.has_caller_node() || self.unclaimed() > 0
    }

    fn abandon(&self) {
        self.plan.ready.discard();
    }
}
