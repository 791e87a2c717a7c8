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
    /// Summed over the measured frames.
    cost: UnsafeCell<Cost>,
}

impl Body {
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
        Self { call: UnsafeCell::new(Box::new(call)), on_caller: true, skipped: false, cost }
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
        pool.with_context(|cx| {
            let offer = Offer::reserve(pool, cx);
            let (seat, observed) = (offer.seat(), measure || pool.trace().is_on());
            let (graph, plan, sign) = (&*self, &self.plan, offer.sign());
            let run = Run { graph, plan, pool, sign, measure, observed };
            if pool.shuffle().is_some() {
                return run.shuffled();
            }
            let posting = Posting::new(&run, Supply::Growing);
            offer.share(&posting, Terms::unknown(0), || run.follow(plan.start(), seat, true));
        });
        self.plan.interrupted = false;
    }
}

impl Run<'_> {
    /// Runs `node`, which this thread has claimed.
    #[inline]
    fn call(&self, node: u32) {
        let body = &self.graph.bodies[node as usize];
        // SAFETY: no other thread has this node in this run.
        let call = || body.call.with_mut(|call| unsafe { (*call)(self.pool, &self.graph.loans) });
        match (body.skipped, self.observed) {
            (false, false) => call(),
            (false, true) => self.observe(node, &call),
            (true, _) => {}
        }
    }

    #[cold]
    fn observe(&self, node: u32, call: &dyn Fn()) {
        // The barriers between levels have no name, and nothing to run.
        let Some(name) = self.graph.names.get(node as usize) else { return };
        let _span = self.pool.trace().span_of("node", name);
        if self.measure {
            let cost = self.pool.meter(call);
            // SAFETY: no other thread has this node in this run.
            self.graph.bodies[node as usize].cost.with_mut(|sum| unsafe { (*sum).add(cost) });
        } else {
            call();
        }
    }

    /// Goes on from the finished `node`: runs one successor that it releases, shares out the others,
    /// and so on to the end of that path.
    fn follow(&self, mut node: u32, seat: usize, is_caller: bool) {
        let ready = &self.plan.ready;
        loop {
            let (mut next, mut for_any, mut for_caller) =
                (None, Chain::default(), Chain::default());
            for successor in self.plan.finish(node) {
                match (successor.on_caller, next) {
                    (true, _) => ready.link(&mut for_caller, successor.node),
                    (false, None) => next = Some(successor.node),
                    (false, Some(_)) => ready.link(&mut for_any, successor.node),
                }
            }
            if for_caller.len > 0 {
                ready.push_for_caller(&for_caller);
                if !is_caller {
                    self.sign.call_owner();
                }
            }
            // Nobody else can do the caller's own nodes, so those come first.
            if is_caller && ready.has_caller_node() {
                next.take().into_iter().for_each(|node| ready.link(&mut for_any, node));
            }
            if for_any.len > 0 {
                ready.push(seat, &for_any);
                self.sign.restock(for_any.len);
            }
            let Some(claimed) = next else { return };
            node = claimed;
            self.call(node);
        }
    }

    /// Runs every node on this thread, in an order that the seed picks.
    fn shuffled(&self) {
        let mut ready: Vec<_> = self.plan.finish(self.plan.start()).collect();
        while let Some(shuffle) = self.pool.shuffle().filter(|_| !ready.is_empty()) {
            let node = ready.swap_remove(shuffle.below(ready.len())).node;
            self.call(node);
            ready.extend(self.plan.finish(node));
        }
    }
}

impl Work for Run<'_> {
    fn run(&self, seat: usize) {
        while let Some(node) = self.plan.ready.pop(seat) {
            self.call(node);
            self.follow(node, seat, false);
        }
    }

    fn run_as_owner(&self, seat: usize) {
        let ready = &self.plan.ready;
        while let Some(node) = ready.pop_for_caller().or_else(|| ready.pop(seat)) {
            self.call(node);
            self.follow(node, seat, true);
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
