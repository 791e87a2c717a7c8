//! The tick: the one place where values are finished, shown and unloaded.

use super::engine::Engine;
use super::finisher::AnyFinisher;
use super::machine::{Attempt, Finish, Machine, Notice, Value};
use super::source::Subscription;
use super::store::Local;
use super::{AssetError, AssetPath, Event, FinishContext, Host, Memory, SharedAssets, Size};
use crate::platform::Clock;
use alloc::boxed::Box;
use alloc::collections::{BTreeSet, VecDeque};
use alloc::vec::Vec;
use core::any::Any;
use core::mem::take;
use core::task::Poll;
use core::time::Duration;

/// Plain values published for one visit to the lock, which the readers and decoders also need.
const PUBLISH_BATCH: usize = 256;
const UNREAD_EVENTS: usize = 4096;

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    pub(super) time: Duration,
    pub(super) count: usize,
}

/// What one tick has used of its allowance.
struct Spent {
    began: Duration,
    finishes: usize,
    unloads: usize,
    /// Bytes freed that the machine has not heard of.
    freed: Size,
}

enum Leaving {
    Asset(Box<dyn Any>),
    Trash(Value),
}

impl Leaving {
    /// Trash is dropped: it may have an asset's type, but it was never finished.
    fn into_asset(self) -> Option<Box<dyn Any>> {
        match self {
            Self::Asset(asset) => Some(asset),
            Self::Trash(trash) => {
                drop(trash);
                None
            }
        }
    }
}

/// An asset whose finisher needs further ticks.
struct Unfinished {
    attempt: Attempt,
    finisher: usize,
    name: AssetPath,
    size: Size,
}

pub(super) struct Ticker<H: Host> {
    finishers: Vec<Box<dyn AnyFinisher<H>>>,
    clock: Box<dyn Clock>,
    allowance: Allowance,
    unfinished: VecDeque<Unfinished>,
    leaving: VecDeque<(Leaving, Size)>,
    /// Assets whose finisher has put off their unloading until the next tick.
    lingering: Vec<(Leaving, Size)>,
    sources: Subscription,
    pub(super) changed: BTreeSet<AssetPath>,
    pub(super) events: Vec<Event>,
}

impl<H: Host> Ticker<H> {
    pub(super) fn new(
        finishers: Vec<Box<dyn AnyFinisher<H>>>,
        clock: Box<dyn Clock>,
        allowance: Allowance,
        sources: Subscription,
    ) -> Self {
        Self {
            sources,
            finishers,
            clock,
            allowance,
            unfinished: VecDeque::new(),
            leaving: VecDeque::new(),
            lingering: Vec::new(),
            changed: BTreeSet::new(),
            events: Vec::new(),
        }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.leaving.is_empty() && self.lingering.is_empty() && self.changed.is_empty()
    }

    /// How many assets a finisher is keeping pending, and the time.
    pub(super) fn pending(&self) -> (usize, Duration) {
        (self.unfinished.len() + self.lingering.len(), self.clock.now())
    }

    /// The bytes that it has been told to free and has not.
    #[cfg(all(test, not(loom)))]
    pub(super) fn unfreed(&self) -> Size {
        self.leaving.iter().chain(&self.lingering).fold(Size::ZERO, |sum, &(_, size)| sum + size)
    }

    pub(super) fn tick(
        &mut self,
        shared: &mut SharedAssets,
        local: &Local,
        host: &mut H::Lent<'_>,
    ) {
        let engine = shared.engine.clone();
        let trace = engine.spawner.trace();
        let _span = trace.span_of("assets", "tick");
        let mut spent =
            Spent { began: self.clock.now(), finishes: 0, unloads: 0, freed: Size::ZERO };
        self.sources.poll(&mut |path| self.changed.extend([path]));
        // They go last, or those that never stop waiting would use up every allowance.
        self.leaving.extend(self.lingering.drain(..));
        let mut resumable = self.unfinished.len();

        let mut start = Some((spent.began, take(&mut self.changed)));
        let mut in_time = true;
        loop {
            // A visit after the allowance has run out only reports, so that the ledger is exact.
            let more = self.visit(shared, |machine| {
                machine.freed(take(&mut spent.freed));
                if let Some((now, changed)) = start.take() {
                    machine.begin_tick(now);
                    if !changed.is_empty() {
                        machine.reload(&changed);
                    }
                }
                let more = machine.publish_some(if in_time { PUBLISH_BATCH } else { 0 });
                machine.make_room();
                more
            });
            if !in_time {
                break;
            }
            let unloaded = self.unload_some(&engine, host, &mut spent);
            let finished = self.finish_some(shared, local, host, &mut spent, &mut resumable);
            if !(more || unloaded || finished) {
                break;
            }
            in_time = self.has_time(&spent);
        }
        if self.leaving.is_empty() {
            self.leaving.shrink_to(PUBLISH_BATCH);
        }
        if trace.is_on() {
            let charged = shared.stats().charged;
            trace.counter("RAM", charged.get(Memory::Ram));
            trace.counter("GPU memory", charged.get(Memory::Gpu));
        }
    }

    /// Changes the machine and applies its notices.
    fn visit<R>(
        &mut self,
        shared: &mut SharedAssets,
        section: impl FnOnce(&mut Machine) -> R,
    ) -> R {
        let (result, effects, notices) = shared
            .engine
            .with(|machine| (section(machine), machine.advance(), machine.take_notices()));
        Engine::carry_out(&shared.engine, effects);
        self.apply(notices, shared);
        result
    }

    fn has_time(&self, spent: &Spent) -> bool {
        self.clock.now().saturating_sub(spent.began) < self.allowance.time
    }

    fn allows(&self, done: usize, spent: &Spent) -> bool {
        done == 0 || (done < self.allowance.count && self.has_time(spent))
    }

    pub(super) fn drop_unread_events(&mut self) {
        if self.events.len() > UNREAD_EVENTS {
            let weight = |event| if let Event::Dropped { count } = event { count } else { 1 };
            let count = take(&mut self.events).into_iter().map(weight).sum();
            self.events.push(Event::Dropped { count });
        }
    }

    pub(super) fn apply(&mut self, notices: Vec<Notice>, shared: &mut SharedAssets) {
        let (store, spawner) = (&mut shared.store, &shared.engine.spawner);
        let tracing = spawner.trace().is_on();
        for notice in notices {
            match notice {
                Notice::Born(node, hash) => store.add(node, hash),
                // A destructor that panics must not lose the notices after it.
                Notice::Forgotten(index) => drop(spawner.catch(|| drop(store.forget(index)))),
                Notice::Ready { attempt, value, replaces, took } => {
                    let value = value.map(|value| value as _).or_else(|| store.take_kept(attempt));
                    let old = store.set(attempt.index, value);
                    let node = store.node(attempt.index);
                    let (id, path) = (node.id, node.title());
                    if tracing {
                        spawner.trace().interval("load", &path, spawner.now().saturating_sub(took));
                    }
                    self.events.push(match old {
                        Some(_) => Event::Reloaded { id, path },
                        None => Event::Loaded { id, path },
                    });
                    self.retire(old, replaces);
                }
                Notice::Staged(attempt, value) => store.keep(attempt, value),
                Notice::Discarded(attempt, size) => {
                    self.unfinished.retain(|unfinished| unfinished.attempt != attempt);
                    let value = store.take_kept(attempt).map(Leaving::Asset);
                    self.leaving.push_back((value.unwrap_or(Leaving::Trash(Box::new(()))), size));
                }
                Notice::Failed(index, error) => {
                    log::warn!("{error}");
                    store.set_error(index, Some(error.clone()));
                    self.events.push(Event::Failed { id: store.node(index).id, error });
                }
                Notice::Unfailed(index) => store.set_error(index, None),
                Notice::Evicted(index, size) => {
                    self.retire(store.set(index, None), size);
                    let node = store.node(index);
                    let (id, path) = (node.id, node.title());
                    if tracing {
                        spawner.trace().instant("evict", &path, size.total());
                    }
                    self.events.push(Event::Evicted { id, path, size });
                }
                Notice::Trash(trash, Size::ZERO) => drop(spawner.catch(|| drop(trash))),
                Notice::Trash(trash, size) => self.leaving.push_back((Leaving::Trash(trash), size)),
                Notice::Event(event) => {
                    warn_of(&event);
                    self.events.push(event);
                }
            }
        }
    }

    pub(super) fn retire(&mut self, asset: Option<Box<dyn Any>>, size: Size) {
        self.leaving.extend(asset.map(|asset| (Leaving::Asset(asset), size)));
    }

    fn finisher_of(&mut self, asset: &dyn Any) -> Option<&mut Box<dyn AnyFinisher<H>>> {
        self.finishers.iter_mut().rfind(|finisher| finisher.makes() == asset.type_id())
    }

    /// Returns whether it unloaded anything.
    fn unload_some(&mut self, engine: &Engine, host: &mut H::Lent<'_>, spent: &mut Spent) -> bool {
        let before = spent.unloads;
        while !self.leaving.is_empty() && self.allows(spent.unloads, spent) {
            let Some((leaving, size)) = self.leaving.pop_front() else { break };
            let lingers = engine.spawner.catch(|| {
                let mut asset = leaving.into_asset()?;
                let finisher = self.finisher_of(&*asset)?;
                if finisher.poll_unload(host, &mut *asset).is_pending() {
                    return Some(asset);
                }
                finisher.unload(host, asset);
                None
            });
            match lingers {
                Ok(Some(asset)) => self.lingering.push((Leaving::Asset(asset), size)),
                done => {
                    if done.is_err() {
                        log::error!("an asset panicked while it was unloaded");
                    }
                    spent.unloads += 1;
                    spent.freed += size;
                }
            }
        }
        spent.unloads > before
    }

    pub(super) fn unload_all(&mut self, values: Vec<Box<dyn Any>>, host: &mut H::Lent<'_>) {
        let leaving = take(&mut self.lingering).into_iter().chain(take(&mut self.leaving));
        for asset in leaving.filter_map(|(leaving, _)| leaving.into_asset()).chain(values) {
            if let Some(finisher) = self.finisher_of(&*asset) {
                finisher.unload(host, asset);
            }
        }
    }

    /// Goes on with `resumable` finishes of earlier ticks and starts new ones, most urgent first.
    /// Returns whether the machine has changed.
    fn finish_some(
        &mut self,
        shared: &mut SharedAssets,
        local: &Local,
        host: &mut H::Lent<'_>,
        spent: &mut Spent,
        resumable: &mut usize,
    ) -> bool {
        let mut changed = false;
        let mut polled = 0;
        while *resumable > 0 && (polled == 0 || self.has_time(spent)) {
            let Some(unfinished) = self.unfinished.pop_front() else { break };
            (*resumable, polled) = (*resumable - 1, polled + 1);
            changed |= self.poll_finish(shared, host, unfinished);
        }
        *resumable = 0;
        while !self.finishers.is_empty() && self.allows(spent.finishes, spent) {
            let Some(finish) = shared.engine.with(Machine::take_finish) else { break };
            changed = true;
            spent.finishes += usize::from(self.finish(shared, local, host, finish));
        }
        changed
    }

    /// Returns whether there was room to run the finisher.
    fn finish(
        &mut self,
        shared: &mut SharedAssets,
        local: &Local,
        host: &mut H::Lent<'_>,
        finish: Finish,
    ) -> bool {
        let engine = shared.engine.clone();
        let (attempt, name, index) = (finish.attempt, finish.name.clone(), finish.finisher.into());
        let finisher: &mut Box<dyn AnyFinisher<H>> = &mut self.finishers[index];
        let _span = engine.spawner.trace().span_of("finish", &name);
        let made = engine.spawner.catch(|| {
            let size = finisher.size(&finish.input);
            let finish = engine.with(|machine| machine.reserve_finish(finish, size))?;
            let cx = FinishContext { path: &name, store: &shared.store, local };
            Some((finisher.finish(host, finish.input, &cx), size))
        });
        let error = match made {
            Ok(None) => return false,
            Ok(Some((Ok(asset), size))) => {
                shared.store.keep(attempt, asset);
                let unfinished = Unfinished { attempt, finisher: index, name: name.clone(), size };
                self.poll_finish(shared, host, unfinished);
                return true;
            }
            Ok(Some((Err(error), _))) => AssetError::from_loader(&name, error),
            Err(panic) => AssetError::from_panic(&name, &panic),
        };
        self.visit(shared, |machine| machine.finished(attempt, Err(error)));
        true
    }

    /// Returns whether the finish has ended.
    fn poll_finish(
        &mut self,
        shared: &mut SharedAssets,
        host: &mut H::Lent<'_>,
        unfinished: Unfinished,
    ) -> bool {
        let Unfinished { attempt, finisher, ref name, size } = unfinished;
        let Some(asset) = shared.store.kept_mut(attempt) else { return false };
        let result =
            match shared.engine.spawner.catch(|| self.finishers[finisher].poll_finish(host, asset))
            {
                Ok(Poll::Pending) => {
                    self.unfinished.push_back(unfinished);
                    return false;
                }
                Ok(Poll::Ready(Ok(()))) => Ok(size),
                Ok(Poll::Ready(Err(error))) => Err(AssetError::from_loader(name, error)),
                Err(panic) => Err(AssetError::from_panic(name, &panic)),
            };
        // At once, because the next finisher may be a dependent that reads this asset.
        self.visit(shared, |machine| machine.finished(attempt, result));
        true
    }
}

fn warn_of(event: &Event) {
    match event {
        Event::OverBudget { memory, budget, largest } => log::warn!(
            "the required assets do not fit the {memory:?} budget of {budget} bytes; \
             the largest are {largest:?}"
        ),
        Event::Thrashing { path } => log::warn!(
            "{path} keeps being evicted and loaded again; raise the budget or the unload radius"
        ),
        Event::Misnamed { requested, actual } => {
            log::warn!("{requested:?} was found as {actual:?}; a web server would not find it");
        }
        _ => {}
    }
}
