//! One run of a graph, as work for the pool.
//!
//! Sound because the plan releases each node once a run, to one thread, after all of its inputs; a
//! node that is not `Send` is released only to the owner, which is the thread that holds the graph.

#![allow(unsafe_code)]

use super::access::Loans;
use super::plan::{NO_NODE, Plan, Then, WIDE};
use super::ready::{Chain, STACKS, Stack};
use super::{Access, Graph, SendAccess};
use crate::jobs::Pool;
use crate::jobs::sched::{JobRef, Notifier, Reservation, WakeHints, Work, WorkKind};
use crate::sync::UnsafeCell;
use alloc::{boxed::Box, vec::Vec};
use core::mem::take;

type Call = dyn FnMut(&Pool, &Loans);

/// What a node runs.
pub(super) struct Body {
    /// Callable only under the conditions of [`Access::fetch`].
    call: UnsafeCell<Box<Call>>,
    on_caller: bool,
    pub(super) skipped: bool,
    pub(super) then: Then,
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
        Self {
            call: UnsafeCell::new(Box::new(call)),
            on_caller: true,
            skipped: false,
            then: Then::Tell,
        }
    }

    pub(super) fn is_on_caller(&self) -> bool {
        self.on_caller
    }
}

struct Run<'a> {
    graph: &'a Graph,
    plan: &'a Plan,
    pool: &'a Pool,
    sign: Option<Notifier<'a>>,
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
            let posting = JobRef::new(&run, WorkKind::Growing);
            let part = || run.work(true, seat, true);
            slot.share(&posting, WakeHints::unknown(0), part);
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
            self.graph.costs[node as usize].with_mut(|sum| unsafe { (*sum).add(cost) });
        } else {
            self.call_plain(body);
        }
    }

    /// Runs nodes until none is ready, first releasing the roots if it `opens` the run. The
    /// caller's own nodes come first.
    fn work(&self, opens: bool, seat: usize, is_caller: bool) {
        let (plan, bodies) = (self.plan, &*self.graph.bodies);
        let (stack, own) = (plan.ready.stack(seat), plan.ready.own(is_caller));
        let (mut node, mut then) =
            (plan.start(), if opens { &plan.opening } else { &Then::Next(NO_NODE) });
        // Earlier inputs of the same meeting that this thread has finished, and not yet counted.
        let mut owed = 0;
        loop {
            node = match *then {
                Then::Next(next) => next,
                Then::Fork(next, others) => (self.share(others, stack), next).1,
                // The meeting must wait for a sibling anyway, so the two are counted in one write.
                Then::Meet { node: place, inputs } => {
                    let is_sibling = |other| bodies[other as usize].then.meets_at(place);
                    owed += 1;
                    match stack.pop_if(|other| own.is_empty() && is_sibling(other)) {
                        Some(sibling) => sibling,
                        None if plan.arrive(place, inputs, take(&mut owed)) => place,
                        None => NO_NODE,
                    }
                }
                Then::Tell => self.tell(node, seat, is_caller),
            };
            // Nobody else can do the caller's own nodes. A sibling is kept, for what is owed.
            if !own.is_empty() && owed == 0 {
                node = self.turn_to_own(node, stack);
            }
            let mut body = match bodies.get(node as usize) {
                Some(body) => body,
                None => {
                    let Some(next) = plan.ready.pop(seat) else { return };
                    node = next;
                    &bodies[next as usize]
                }
            };
            if matches!(body.then, Then::Next(next) if next != NO_NODE) {
                (node, body) = self.follow(node, own);
            } else {
                self.call(node, body);
            }
            then = &body.then;
        }
    }

    /// Runs `node` and the plain chain that it begins, and returns the last that it ran. A loop
    /// this small keeps its state in registers.
    #[inline(never)]
    fn follow(&self, mut node: u32, own: Stack) -> (u32, &Body) {
        let bodies = &*self.graph.bodies;
        let mut body = &bodies[node as usize];
        loop {
            // Read first, so that the next node is being fetched while this one runs.
            let next = if let Then::Next(next) = body.then { next } else { NO_NODE };
            self.call(node, body);
            match bodies.get(next as usize) {
                Some(following) if own.is_empty() => (node, body) = (next, following),
                _ => return (node, body),
            }
        }
    }

    /// Releases what was waiting for the finished `node`. Returns one for this thread to go on with,
    /// or [`NO_NODE`], and shares out the others.
    #[inline(always)]
    fn tell(&self, node: u32, seat: usize, is_caller: bool) -> u32 {
        let (ready, successors) = (&self.plan.ready, self.plan.successors(node));
        if successors.len() >= WIDE {
            self.deal(node, seat, is_caller);
            return NO_NODE;
        }
        let (mut next, mut others, mut bound) = (NO_NODE, Chain::default(), Chain::default());
        for successor in self.plan.finish(node) {
            if successor.on_caller {
                ready.link(&mut bound, successor.node);
            } else if next == NO_NODE {
                next = successor.node;
            } else {
                ready.link(&mut others, successor.node);
            }
        }
        if bound.len > 0 {
            self.pass_to_caller(bound, is_caller);
        }
        if others.len > 0 {
            self.share(others, ready.stack(seat));
        }
        next
    }

    /// Like [`tell`](Self::tell), so that not every thread takes every node from one stack.
    #[cold]
    fn deal(&self, node: u32, seat: usize, is_caller: bool) {
        let (ready, mut hands) = (&self.plan.ready, [Chain::default(); STACKS]);
        let (mut turns, mut bound) = ((0..ready.stacks()).cycle(), Chain::default());
        for successor in self.plan.finish(node) {
            if successor.on_caller {
                ready.link(&mut bound, successor.node);
            } else if let Some(turn) = turns.next() {
                ready.link(&mut hands[turn], successor.node);
            }
        }
        if bound.len > 0 {
            self.pass_to_caller(bound, is_caller);
        }
        for (turn, hand) in hands.into_iter().enumerate().filter(|(_, hand)| hand.len > 0) {
            self.share(hand, ready.stack(seat + turn));
        }
    }

    #[inline(always)]
    fn share(&self, nodes: Chain, stack: Stack) {
        stack.push(nodes);
        self.sign.as_ref().inspect(|sign| sign.notify_work(nodes.len as usize));
    }

    /// The caller leaves the node that it was going on with, if any, and takes one of its own.
    #[inline(never)]
    fn turn_to_own(&self, node: u32, stack: Stack) -> u32 {
        if node != NO_NODE {
            self.share(Chain::of(node), stack);
        }
        self.plan.ready.for_caller().pop().unwrap_or(NO_NODE)
    }

    #[inline(never)]
    fn pass_to_caller(&self, nodes: Chain, is_caller: bool) {
        self.plan.ready.for_caller().push(nodes);
        self.sign.filter(|_| !is_caller).inspect(Notifier::call_owner);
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
        self.work(false, seat, false);
    }

    fn run_as_owner(&self, seat: usize) {
        self.work(false, seat, true);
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
