//! The tick: the one place where values are finished, shown and unloaded.

use super::allowance::{Allowance, Meter, Tally};
use super::events::Events;
use super::finisher::{Finishers, Host};
use super::finishing::{Call, Finishing, Outcome};
use super::store::{Local, Store};
use super::unloading::{Leaving, Unloading, guard};
use crate::assets::machine::protocol::{Effects, Notice, RecordId};
use crate::assets::machine::{Dispatch, Machine, Shortage};
use crate::assets::runtime::driver::Driver;
use crate::assets::runtime::{decoder, savers};
use crate::assets::source::{Route, Subscription};
use crate::assets::values::Removed;
use crate::assets::{AssetPath, AssetType, Event, Memory, Size};
use crate::platform::Clock;
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::mem::take;
use core::time::Duration;

/// The store grows by this many slots at a time, which count as this many units of work.
const SLOTS_AT_ONCE: usize = 4096;
const UNITS_FOR_SLOTS: usize = 256;
/// What polling a loader counts as, when the tick has to do that itself.
const UNITS_FOR_POLL: usize = 16;

pub(crate) struct Ticker<H: Host> {
    clock: Box<dyn Clock>,
    allowance: Allowance,
    sources: Subscription,
    /// The files and folders that the next tick has the machine reload.
    changed: BTreeSet<AssetPath>,
    stages: Stages<H>,
}

/// What a tick changes, apart from the machine and the store.
struct Stages<H: Host> {
    driver: Arc<Driver>,
    finishers: Finishers<H>,
    finishing: Finishing,
    unloading: Unloading,
    events: Events,
    /// What the last swap replaced, for the notices that follow it, in their order.
    replaced: VecDeque<Option<Removed>>,
}

impl<H: Host> Ticker<H> {
    pub(crate) fn new(
        driver: Arc<Driver>,
        finishers: Finishers<H>,
        clock: Box<dyn Clock>,
        allowance: Allowance,
        sources: Subscription,
    ) -> Self {
        let stages = Stages {
            driver,
            finishers,
            finishing: Finishing::default(),
            unloading: Unloading::default(),
            events: Events::default(),
            replaced: VecDeque::new(),
        };
        Self { clock, allowance, sources, changed: BTreeSet::new(), stages }
    }

    pub(crate) fn is_idle(&self) -> bool {
        self.stages.unloading.is_idle() && self.changed.is_empty()
    }

    pub(crate) fn now(&self) -> Duration {
        self.clock.now()
    }

    /// The mounts as of the last tick.
    pub(super) fn route(&self) -> &Route {
        self.sources.route()
    }

    /// How many assets a finisher is keeping pending.
    pub(super) fn pending(&self) -> usize {
        self.stages.finishing.pending() + self.stages.unloading.lingering()
    }

    pub(super) fn unread_events(&self) -> usize {
        self.stages.events.len()
    }

    pub(crate) fn take_events(&mut self) -> Vec<Event> {
        self.stages.events.take()
    }

    pub(crate) fn limit_events(&mut self) {
        self.stages.events.limit();
    }

    pub(crate) fn reload(&mut self, path: AssetPath) {
        self.changed.insert(path);
    }

    /// Has a later tick unload a value, and free a charge that the ledger knows to be leaving.
    pub(crate) fn retire(&mut self, asset: Option<Removed>, size: Size) {
        self.stages.retire(asset, size);
    }

    pub(crate) fn apply(&mut self, notices: Vec<Notice>, store: &mut Store) {
        self.stages.apply(notices, store);
    }

    pub(crate) fn unload_all(&mut self, values: Vec<Removed>, host: &mut H::Lent<'_>) {
        let Stages { driver, finishers, unloading, .. } = &mut self.stages;
        unloading.unload_all(values, finishers, host, &driver.spawner);
    }

    /// The bytes that it has been told to free and has not.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn unfreed(&self) -> Size {
        self.stages.unloading.unfreed()
    }

    /// Does for saves what a tick does. It needs no host, and so frees nothing.
    pub(super) fn work_on_saves(&mut self, store: &mut Store, shortage: Shortage) {
        let mut meter = Meter::start(&*self.clock, self.allowance);
        let now = meter.began();
        self.sources.poll(&self.stages.driver.spawner, &mut |path| _ = self.changed.insert(path));
        self.stages.visit(store, &mut meter, |machine| machine.work_on_saves(now, shortage));
    }

    pub(crate) fn tick(&mut self, store: &mut Store, local: &Local, host: &mut H::Lent<'_>) {
        let driver = self.stages.driver.clone();
        let trace = driver.spawner.trace();
        let _span = trace.span_of("assets", "tick");
        let mut meter = Meter::start(&*self.clock, self.allowance);
        let has_new_mounts = self.sources.is_behind();
        self.sources.poll(&driver.spawner, &mut |path| _ = self.changed.insert(path));

        self.stages.unloading.collect_unpinned(&mut meter);

        let is_quiet = driver.is_quiet() && self.is_idle() && !self.stages.events.has_discarded();
        if has_new_mounts || !is_quiet {
            let slots = driver.update(|machine| {
                machine.begin_tick(meter.began(), take(&mut self.changed));
                machine.slots()
            });
            if grow(store, slots, &mut meter) {
                self.stages.work(store, local, host, &mut meter);
            }
        }
        if trace.is_on() {
            let charged = driver.inspect(Machine::stats).charged;
            trace.memory("RAM", charged.get(Memory::Ram));
            trace.memory("GPU memory", charged.get(Memory::Gpu));
        }
    }
}

/// Gives the store its slots in steps, since the first asset of a flood to be shown may have the
/// last of them. Returns whether it has them all.
fn grow(store: &mut Store, slots: usize, meter: &mut Meter<'_>) -> bool {
    while !store.values().grow_towards(slots, SLOTS_AT_ONCE) {
        meter.count(UNITS_FOR_SLOTS);
        if !meter.has_time() {
            return false;
        }
    }
    true
}

impl<H: Host> Stages<H> {
    fn work(
        &mut self,
        store: &mut Store,
        local: &Local,
        host: &mut H::Lent<'_>,
        meter: &mut Meter<'_>,
    ) {
        self.unloading.begin_tick();
        self.finishing.begin_tick();
        let mut unloads = Tally::default();
        let mut finishes = Tally::default();
        loop {
            let mut has_more = self.keep_books(store, meter);
            while has_more && meter.is_for_bookkeeping() {
                has_more = self.keep_books(store, meter);
            }
            let Self { driver, finishers, unloading, .. } = self;
            has_more |=
                unloading.unload_some(finishers, host, &driver.spawner, meter, &mut unloads);
            has_more |= self.finish_some(store, local, host, meter, &mut finishes);
            if !has_more {
                return;
            }
            if !meter.has_time() {
                // The ledger must be exact between ticks, and loads may be waiting for the room.
                return self.visit(store, meter, |machine| machine.advance(Dispatch::InBackground));
            }
        }
    }

    /// Does a slice of bookkeeping, and returns whether there was any.
    fn keep_books(&mut self, store: &mut Store, meter: &mut Meter<'_>) -> bool {
        let before = meter.units();
        self.visit(store, meter, Machine::work);
        meter.count(self.events.drop_some());
        if self.driver.spawner.is_closed() {
            // The pool has been dropped, and no other thread will ever decode.
            meter.count(UNITS_FOR_POLL * decoder::help(&self.driver));
        }
        meter.units() != before
    }

    /// Changes the machine, and applies its notices.
    fn visit(
        &mut self,
        store: &mut Store,
        meter: &mut Meter<'_>,
        change: impl FnOnce(&mut Machine) -> Effects,
    ) {
        let departures = self.unloading.take_departures();
        let (mut effects, notices) = self.driver.update_for_store(|machine| {
            machine.departed(departures);
            change(machine)
        });
        meter.count(effects.units);
        let saves = take(&mut effects.saves);
        Driver::carry_out(&self.driver, effects, 0);
        self.apply(notices, store);
        savers::start(&self.driver, saves);
    }

    /// Goes on with the finishes of earlier ticks, and starts new ones, most urgent first. Returns
    /// whether the machine has changed.
    fn finish_some(
        &mut self,
        store: &mut Store,
        local: &Local,
        host: &mut H::Lent<'_>,
        meter: &mut Meter<'_>,
        tally: &mut Tally,
    ) -> bool {
        let mut has_changed = false;
        let mut resumed = Tally::default();
        while !self.finishers.is_empty() {
            let Self { driver, finishers, finishing, .. } = self;
            let call = Call { finishers, host, store, local, driver };
            let outcome = if finishing.can_resume() && meter.allows(&mut resumed) {
                finishing.resume(call)
            } else if meter.would_allow(tally)
                && let Some(finish) = driver.update(Machine::take_finish)
            {
                meter.count_try(tally);
                let outcome = finishing.start(finish, call);
                tally.done += usize::from(!matches!(outcome, Outcome::PutOff));
                has_changed = true;
                outcome
            } else {
                break;
            };
            if let Outcome::Ended(attempt, result) = outcome {
                has_changed = true;
                // At once, because the next finisher may be a dependent that reads this asset.
                self.visit(store, meter, |machine| {
                    machine.finished(attempt, result);
                    machine.advance(Dispatch::Here)
                });
            }
        }
        has_changed
    }

    fn retire(&mut self, asset: Option<Removed>, size: Size) {
        match asset {
            Some(asset) => self.unloading.retire(asset, size),
            None if size.is_zero() => {}
            None => self.unloading.push(Leaving::Nothing, size),
        }
    }

    fn apply(&mut self, notices: Vec<Notice>, store: &mut Store) {
        if !notices.is_empty() {
            notices.into_iter().for_each(|notice| self.apply_one(notice, store));
            self.driver.applied();
        }
    }

    fn apply_one(&mut self, notice: Notice, store: &mut Store) {
        let spawner = &self.driver.spawner;
        let trace = spawner.trace();
        match notice {
            Notice::Born(node, hash) => store.add(node, hash),
            Notice::Forgotten(node) => {
                store.forget(node.id);
                self.driver.wake_waiters_of(RecordId::of(node.id));
                guard(spawner, || drop(node));
            }
            Notice::Ready { attempt, value, replaces, took } => {
                guard(spawner, || store.set_error(attempt.record, None));
                let show = || store.values().show(attempt, value.map(|value| value as _));
                let old = self.replaced.pop_front().unwrap_or_else(show);
                let node = store.node(attempt.record);
                let id = node.id;
                let path = node.title();
                let asset_type = AssetType::of_node(node);
                if trace.is_on() {
                    trace.interval("load", &path, spawner.now().saturating_sub(took));
                }
                self.events.push(match old {
                    Some(_) => Event::Reloaded { id, path, asset_type },
                    None => Event::Loaded { id, path, asset_type },
                });
                self.retire(old, replaces);
                self.driver.wake_waiters_of(attempt.record);
            }
            Notice::Staged(attempt, value) => {
                store.values().stage(attempt, value.map(|value| value as _));
            }
            Notice::Swap(attempts) => self.replaced = store.values().swap(&attempts).into(),
            Notice::Discarded(attempt, size) => self.retire(store.values().discard(attempt), size),
            Notice::Failed(record, error) => {
                guard(spawner, || store.set_error(record, Some(error.clone())));
                let node = store.node(record);
                let asset_type = AssetType::of_node(node);
                if trace.is_on() {
                    trace.instant("failed load", &node.title(), None);
                }
                self.events.push(Event::Failed { id: node.id, error, asset_type });
                self.driver.wake_waiters_of(record);
            }
            Notice::Unfailed(record) => _ = guard(spawner, || store.set_error(record, None)),
            Notice::Evicted(record, size) => self.evict(record, size, store),
            Notice::Trash(trash, Size::ZERO) => _ = guard(spawner, || drop(trash)),
            Notice::Trash(trash, size) => self.unloading.push(Leaving::Trash(trash), size),
            Notice::Event(event) => self.events.push(event),
        }
    }

    fn evict(&mut self, record: RecordId, size: Size, store: &mut Store) {
        guard(&self.driver.spawner, || store.set_error(record, None));
        self.retire(store.values().remove(record), size);
        let node = store.node(record);
        let path = node.title();
        let trace = self.driver.spawner.trace();
        if trace.is_on() {
            trace.instant("evict", &path, Some(size.total()));
        }
        let asset_type = AssetType::of_node(node);
        self.events.push(Event::Evicted { id: node.id, path, size, asset_type });
    }
}
