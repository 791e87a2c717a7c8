//! The last stage, which only a tick drives: finishing, publishing and evicting.

use super::graph::Tie;
use super::load::{Attempt, Step};
use super::{Machine, Notice, Stage, Value};
use crate::assets::key::Key;
use crate::assets::node::Hold;
use crate::assets::rank::{Class, Rank};
use crate::assets::request::Spec;
use crate::assets::{AssetError, AssetPath, Event, Size};
use alloc::vec::Vec;
use core::time::Duration;

/// A decoded value on loan to the tick, which keeps it, or what a finisher makes of it, until a
/// notice says what to do with it.
pub(crate) struct Finish {
    pub(crate) attempt: Attempt,
    pub(crate) finisher: u16,
    pub(crate) name: AssetPath,
    pub(crate) input: Value,
}

impl Machine {
    /// Publishes up to `most` values that need no finisher, and returns whether more are waiting.
    pub(crate) fn publish_some(&mut self, most: usize) -> bool {
        for _ in 0..most {
            let Some(attempt) = self.publishable.pop_front() else { break };
            if self.step_of(attempt) == Some(Step::Publishable) {
                let value = self.records[attempt.index].load_mut().value.take();
                self.complete(attempt.index, value);
            }
        }
        self.swap_reloaded();
        self.settle();
        !self.publishable.is_empty()
    }

    pub(crate) fn take_finish(&mut self) -> Option<Finish> {
        loop {
            let (rank, attempt) = self.finishable.pop()?;
            let (attempt, index) = (attempt.0, attempt.0.index);
            if self.step_of(attempt) == Some(Step::Finishable) && self.records[index].rank == rank {
                self.set_step(index, Step::Finishing);
                let name = self.records[index].node().title();
                let load = self.records[index].load_mut();
                let (finisher, input) = (load.recipe.finisher?, load.value.take()?);
                return Some(Finish { attempt, finisher, name, input });
            }
        }
    }

    /// Charges what a finisher is about to allocate. If that must wait, the input stays here.
    pub(crate) fn reserve_finish(&mut self, finish: Finish, size: Size) -> Option<Finish> {
        let index = finish.attempt.index;
        if self.step_of(finish.attempt).is_none() {
            self.trash(finish.input, Size::ZERO);
            return None;
        }
        let want = self.records[index].load().used + size;
        if self.try_charge(index, want) {
            return Some(finish);
        }
        self.records[index].load_mut().value = Some(finish.input);
        self.block(index, want, Step::Finishable);
        None
    }

    /// The finisher is done, and its asset takes this much memory.
    pub(crate) fn finished(&mut self, attempt: Attempt, result: Result<Size, AssetError>) {
        match result {
            Ok(size) if self.step_of(attempt).is_some() => {
                self.ledger.adjust(&mut self.records[attempt.index].load_mut().charge, size);
                self.complete(attempt.index, None);
            }
            Err(error) if self.step_of(attempt).is_some() => self.fail(attempt.index, error, None),
            late => self.trash(late, Size::ZERO),
        }
        self.settle();
    }

    /// The load's value is whole: here, or with the tick.
    fn complete(&mut self, index: u32, value: Option<Value>) {
        if self.records[index].stage == Stage::Ready {
            let attempt = self.records[index].load().attempt;
            self.notices.extend(value.map(|value| Notice::Staged(attempt, value)));
            self.set_step(index, Step::Staged);
        } else {
            self.publish(index, value);
        }
        self.release_parents(index);
    }

    pub(super) fn publish(&mut self, index: u32, value: Option<Value>) {
        let Some(load) = self.end_load(index) else { return };
        self.unlink(index, |edge| !core::mem::take(&mut edge.fresh) && edge.tie != Tie::Declares);
        self.show(load.attempt, value, load.charge, self.now.saturating_sub(load.began));
        self.recycle(load);
    }

    fn show(&mut self, attempt: Attempt, value: Option<Value>, charge: Size, took: Duration) {
        let record = &mut self.records[attempt.index];
        let replaces = record.holding();
        self.ledger.give_up(replaces);
        self.stats.resident += usize::from(record.stage != Stage::Ready);
        self.stats.loads += 1;
        (record.stage, record.size) = (Stage::Ready, charge);
        self.notices.push(Notice::Ready { attempt, value, replaces, took });
        self.relist(attempt.index);
    }

    /// Tells the loads that wait for `child` that it is there.
    pub(super) fn release_parents(&mut self, child: u32) {
        let awaited = self.graph.up(child).filter(|(_, edge)| edge.awaited);
        for edge in awaited.map(|(edge, _)| edge).collect::<Vec<_>>() {
            let edge = &mut self.graph.edges[edge];
            edge.awaited = false;
            let parent = edge.parent;
            let load = self.records[parent].load_mut();
            load.pending -= 1;
            if load.pending == 0 {
                self.dependencies_ready(parent);
            }
        }
    }

    /// Publishes a value that the tick keeps under the returned attempt. With no request, it gets
    /// a record under `anonymous` that nothing can look up.
    pub(crate) fn insert(&mut self, spec: Result<&Spec, Key>, size: Size) -> (Hold, Attempt) {
        let priority = spec.as_ref().map_or(0, |spec| spec.priority);
        let index = match spec {
            Ok(spec) => self.intern(&spec.key, spec.invalid),
            Err(anonymous) => self.create(&anonymous, None, None),
        };
        let hold = self.hold(index, Rank::new(Class::Required, priority));
        self.stats.queued -= usize::from(self.records[index].stage == Stage::Queued);
        self.abort(index);
        self.unfail(index);
        self.unlink(index, |_| true);
        self.inputs.remove(&index);
        self.records[index].inserted = true;
        let attempt = Attempt { serial: self.next_serial() as u32, index };
        let mut charge = Size::ZERO;
        self.ledger.adjust(&mut charge, size);
        self.show(attempt, None, charge, Duration::ZERO);
        self.release_parents(index);
        self.dismiss_followers(index);
        self.settle();
        (hold, attempt)
    }

    /// Takes a ready asset out of memory. If it is still wanted it queues again.
    pub(super) fn evict(&mut self, index: u32) {
        let record = &mut self.records[index];
        (record.stage, record.inserted) = (Stage::Unloaded, false);
        self.ledger.give_up(record.size);
        self.stats.resident -= 1;
        self.stats.evictions += 1;
        self.notices.push(Notice::Evicted(index, record.size));
        self.eviction.set(index, None);
        self.unlink(index, |edge| edge.tie != Tie::Declares);
        self.touched.push_back(index);
    }

    /// Evicts for the sake of room, watching for assets that keep coming back.
    pub(super) fn displace(&mut self, index: u32) {
        let node = self.records[index].node();
        if self.thrash.evicted(node.key().hash().get(), self.now) {
            self.notices.push(Notice::Event(Event::Thrashing { path: node.title() }));
        }
        self.evict(index);
    }

    /// The tick has dropped things that were charged this much.
    pub(crate) fn freed(&mut self, size: Size) {
        if !size.is_zero() {
            self.ledger.freed(size);
            self.stirred = true;
        }
    }

    /// Every record, each before those it needs.
    pub(crate) fn dependents_first(&self) -> Vec<u32> {
        let needs = |index| self.graph.down(index).filter(|edge| edge.tie == Tie::Needs);
        let mut parents = alloc::vec![0_u32; self.made as usize];
        (0..self.made).flat_map(needs).for_each(|edge| parents[edge.child as usize] += 1);
        let mut order: Vec<u32> = (0..self.made).filter(|&at| parents[at as usize] == 0).collect();
        let mut next = 0;
        while let Some(&index) = order.get(next) {
            next += 1;
            for edge in needs(index) {
                parents[edge.child as usize] -= 1;
                order.extend((parents[edge.child as usize] == 0).then_some(edge.child));
            }
        }
        order
    }
}
