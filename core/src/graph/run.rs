//! One run of a graph, as work for the pool.
//!
//! Sound because the plan releases each node once a run, to one thread, after all of its inputs; a
//! node that is not `Send` is released only to the owner, which is the thread that holds the graph.

#![allow(unsafe_code)]

use super::access::Loans;
use super::plan::{Plan, Successor};
use super::ready::{Chain, STACKS};
use super::{Access, Graph, SendAccess};
use crate::jobs::sched::{Posting, Reservation, Sign, Supply, Terms, Work};
use crate::jobs::{Cost, Pool};
use crate::sync::UnsafeCell;
use alloc::{boxed::Box, vec::Vec};
use core::mem::take;

type Call = dyn FnMut(&Pool, &Loans);

const NO_NODE: u32 = Successor::NONE.node;
/// From this many successors on, they are dealt to all threads' stacks.
const WIDE: usize = 2 * STACKS;

/// What a node runs.
pub(super) struct Body {
    /// Callable only under the conditions of [`Access::fetch`].
    call: UnsafeCell<Box<Call>>,
    on_caller: bool,
    pub(super) skipped: bool,
    /// The only successor, if any thread may run it.
    pub(super) sequel: Successor,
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
        Self {
            call: UnsafeCell::new(Box::new(call)),
            on_caller: true,
            skipped: false,
            sequel: Successor::NONE,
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
    sign: Option<Sign<'a>>,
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
        self.plan.ready.set_threads(pool.shared.thread_bits);
        pool.with_context(|cx| {
            let slot = Reservation::new(cx);
            let (seat, observed) = (slot.seat(), measure || pool.trace().is_on());
            let (graph, plan, sign) = (&*self, &self.plan, slot.sign());
            let run = Run { graph, plan, pool, sign, measure, observed };
            if pool.shuffle().is_some() {
                return run.shuffled();
            }
            let posting = Posting::new(&run, Supply::Growing);
            let part = || run.work(Some(plan.start()), seat, plan.has_caller_nodes);
            slot.share(&posting, Terms::unknown(0), part);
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

    /// Runs nodes until none is ready, beginning with those that `finished` releases. With
    /// `mind_own` this is the caller, and its own nodes come first.
    fn work(&self, finished: Option<u32>, seat: usize, mind_own: bool) {
        let (bodies, ready) = (&*self.graph.bodies, &self.plan.ready);
        let mut node = finished.map_or(NO_NODE, |node| self.release(node, seat, mind_own));
        // How many inputs of the running node's sequel this thread has finished and not yet counted.
        let mut owed = 0;
        loop {
            while let Some(body) = bodies.get(node as usize) {
                self.call(node, body);
                let (sequel, is_called) = (body.sequel, mind_own && ready.has_caller_node());
                if sequel.inputs == 1 && !is_called {
                    node = sequel.node;
                } else if sequel.node == NO_NODE {
                    node = self.release(node, seat, mind_own);
                } else {
                    // The sequel must wait for a sibling anyway, so the two are counted as one write.
                    let is_sibling = |other| bodies[other as usize].sequel.node == sequel.node;
                    owed += 1;
                    node = match ready.pop_if(seat, |other| !is_called && is_sibling(other)) {
                        Some(sibling) => sibling,
                        None if !self.plan.arrive(sequel, take(&mut owed)) => NO_NODE,
                        None if is_called => self.put_back(sequel.node, seat),
                        None => sequel.node,
                    };
                }
            }
            let own = if mind_own { ready.pop_for_caller() } else { None };
            let Some(next) = own.or_else(|| ready.pop(seat)) else { return };
            node = next;
        }
    }

    /// Releases what was waiting for the finished `node`. Returns one for this thread to go on with,
    /// or [`NO_NODE`], and shares out the others.
    #[inline(always)]
    fn release(&self, node: u32, seat: usize, mind_own: bool) -> u32 {
        let (ready, successors) = (&self.plan.ready, self.plan.successors(node));
        if successors.len() >= WIDE {
            return self.deal(node, seat, mind_own);
        }
        let (mut next, mut others) = (NO_NODE, Chain::default());
        for &successor in successors {
            if !self.plan.arrive(successor, 1) {
            } else if successor.on_caller {
                self.pass_to_caller(successor.node, mind_own);
            } else if next == NO_NODE {
                next = successor.node;
            } else {
                ready.link(&mut others, successor.node);
            }
        }
        self.share(others, seat);
        // Nobody else can do the caller's own nodes, so those come first.
        if mind_own && next != NO_NODE && ready.has_caller_node() {
            return self.put_back(next, seat);
        }
        next
    }

    /// Like [`release`](Self::release), so that not every thread takes every node from one stack.
    #[cold]
    fn deal(&self, node: u32, seat: usize, mind_own: bool) -> u32 {
        let (ready, mut hands) = (&self.plan.ready, [Chain::default(); STACKS]);
        let mut turns = (0..ready.stacks()).cycle();
        for successor in self.plan.finish(node) {
            if successor.on_caller {
                self.pass_to_caller(successor.node, mind_own);
            } else if let Some(turn) = turns.next() {
                ready.link(&mut hands[turn], successor.node);
            }
        }
        hands.into_iter().enumerate().for_each(|(turn, hand)| self.share(hand, seat + turn));
        NO_NODE
    }

    #[inline(always)]
    fn share(&self, nodes: Chain, seat: usize) {
        if nodes.len > 0 {
            self.plan.ready.push(seat, &nodes);
            self.sign.as_ref().inspect(|sign| sign.restock(nodes.len));
        }
    }

    /// Leaves a node that this thread has released to any other, and returns [`NO_NODE`].
    #[inline(never)]
    fn put_back(&self, node: u32, seat: usize) -> u32 {
        self.share(Chain::of(node), seat);
        NO_NODE
    }

    #[inline(never)]
    fn pass_to_caller(&self, node: u32, is_caller: bool) {
        self.plan.ready.push_for_caller(node);
        self.sign.filter(|_| !is_caller).inspect(Sign::call_owner);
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
        self.work(None, seat, false);
    }

    fn run_as_owner(&self, seat: usize) {
        self.work(None, seat, self.plan.has_caller_nodes);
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
