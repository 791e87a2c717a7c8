//! The manager's decisions: a state machine with no I/O, threads or clock of its own.
//!
//! It runs under one lock, and so calls no user code but the `Eq` of settings. Reads to start come
//! out of `advance`, loaders to poll out of `take_tasks`, and everything that a frame can see
//! leaves as a [`Notice`], which only the manager's owner applies.
//!
//! The data is in [`state`], under owners that each keep their own invariants. The [`rules`] join
//! them. This file has the ways in, `editing` those for edits and saves, and `inspect` the questions.

#[cfg(all(test, not(loom)))]
mod audit;
mod editing;
mod inspect;
pub(crate) mod protocol;
pub(crate) mod recipes;
mod rules;
mod state;

pub(crate) use inspect::Activity;
pub(crate) use rules::save::Shortage;
pub(crate) use state::clock::TickClock;
pub(crate) use state::flights::MOST_READS;

use super::identity::key::{Key, TypeInfo};
use super::identity::node::{Hold, Inbox, Nodes};
use super::identity::rank::{Class, Rank};
use super::identity::request::Spec;
use super::source::{Answer, Payload, Requester};
use super::{AssetError, AssetPath, ErrorKind, Memory, Mounts, Size, UntypedId};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::task::Poll;
use core::time::Duration;
use protocol::{Attempt, Config, Departures, Effects, FileRange, Finish, Notice, Polled};
use protocol::{RecordId, Task};
use rules::{budget, deadlines, decode, finish, links, names, outcome, read, reload, settle};
use rules::{edit, save, step, swap};
use state::dependencies::EdgeKinds;
use state::records::Stage;
use state::step::ReadId;
use state::{Fuel, Owners};

/// Who is to start the reads that have become possible.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dispatch {
    /// The calling thread starts one round of them.
    Here,
    /// It has done its share. A source that answers at once could keep it for the whole queue.
    InBackground,
}

pub(crate) struct Machine {
    owners: Owners,
    /// For each record that is retained by hand: how often, and the one hold for all of those.
    retained: BTreeMap<RecordId, (u64, Hold)>,
    /// Some thread is handing reads to sources, and will look for more when it is done.
    is_dispatching: bool,
    /// The manager is gone, and only reads and decoders under way still call.
    is_closed: bool,
}

/// For any thread.
impl Machine {
    pub(crate) fn new(
        config: Config,
        recipes: Arc<recipes::Recipes>,
        mounts: Mounts,
        requester: Arc<dyn Requester>,
        first_generation: u32,
    ) -> Self {
        let owners = Owners {
            config,
            recipes,
            clock: state::clock::TickClock::new(config.timeout),
            routing: state::routing::Routing::new(mounts),
            nodes: Nodes::new(),
            records: state::records::Records::new(config.capacity, first_generation),
            dependencies: Default::default(),
            loads: Default::default(),
            flights: state::flights::Flights::new(requester),
            decoders: Default::default(),
            outages: Default::default(),
            budget: state::budget::Budget::new(config.budget),
            scan: Default::default(),
            reloaded: Default::default(),
            reloads: Default::default(),
            remakes: Default::default(),
            edits: Default::default(),
            outbox: Default::default(),
        };
        Self { owners, retained: BTreeMap::new(), is_dispatching: false, is_closed: false }
    }

    pub(crate) fn inbox(&self) -> Arc<Inbox> {
        self.owners.nodes.inbox()
    }

    /// Starts a bounded amount of whatever has become possible.
    pub(crate) fn advance(&mut self, dispatch: Dispatch) -> Effects {
        let mut effects = Effects::default();
        let owners = &mut self.owners;
        if self.is_closed {
            owners.outbox.release_backlog(&mut Fuel::unlimited());
            effects.garbage = owners.outbox.take();
            return effects;
        }
        let mut fuel = Fuel::slice();
        names::refresh_mounts(owners);
        settle::rerank_dirty(owners, &mut fuel);
        budget::grant_blocked(owners, &mut fuel);
        effects.units = fuel.burnt();

        let mut has_reads_left = false;
        if !self.is_dispatching {
            if dispatch == Dispatch::Here {
                let mut fuel = Fuel::slice();
                read::start_reads(owners, &mut effects, &mut fuel);
                effects.units += fuel.burnt();
            }
            self.is_dispatching = !effects.reads.is_empty();
            has_reads_left = !self.is_dispatching && read::can_start(owners);
        }
        // A decoder job advances the machine at each step, whether or not it finds a task.
        let has_chores = has_reads_left || owners.dependencies.has_rank_dirty();
        let tasks = owners.loads.lanes().runnable.len() + owners.edits.unencoded();
        let waiting = tasks.max(has_chores.into());
        effects.decoders = owners.decoders.hire(waiting, &owners.config);
        effects
    }

    pub(crate) fn dispatched(&mut self) {
        self.is_dispatching = false;
    }

    pub(crate) fn request(&mut self, spec: &Spec) -> Hold {
        let id = names::intern_spec(&mut self.owners, spec);
        self.hold(id, Rank::new(Class::Required, spec.priority))
    }

    fn hold(&mut self, id: RecordId, rank: Rank) -> Hold {
        let hold = settle::hold(&mut self.owners, id, rank);
        settle::rerank_dirty(&mut self.owners, &mut Fuel::slice());
        hold
    }

    /// Makes a record with no file that wants `members`, and lists their ids.
    pub(crate) fn group(
        &mut self,
        name: &AssetPath,
        members: &mut dyn Iterator<Item = &Spec>,
        rank: Rank,
        ids: &mut Vec<UntypedId>,
    ) -> Hold {
        let owners = &mut self.owners;
        let key = Key::new(name.clone(), TypeInfo::of::<()>());
        let group = owners.records.create(&mut owners.nodes, &key, None, None);
        owners.records.set_stage(group, Stage::Group);
        let hold = settle::hold(owners, group, rank);
        for spec in members {
            let member = names::intern_spec(owners, spec);
            let Owners { records, dependencies, .. } = owners;
            links::link(records, dependencies, group, member, EdgeKinds::MEMBER);
            ids.push(records[member].node().id);
            // The caller pays for its own request, so that a long list leaves ticks no backlog.
            settle::rerank_dirty(owners, &mut Fuel::fan());
        }
        hold
    }

    /// Passes a group's new rank to all its edges now. Until a tick heard of it, one that it has
    /// come to require could be evicted.
    pub(crate) fn promote(&mut self, group: UntypedId) {
        let owners = &mut self.owners;
        if let Some(id) = owners.records.resolve(group) {
            settle::catch_up(owners, id);
            let Owners { records, dependencies, .. } = owners;
            links::pass_rank(records, dependencies, id, RecordId::FIRST, &mut Fuel::unlimited());
        }
    }

    pub(crate) fn upgrade(&mut self, id: UntypedId, ty: Option<&TypeInfo>) -> Option<Hold> {
        let id = self.owners.records.resolve(id)?;
        let record = &self.owners.records[id];
        if matches!(record.stage(), Stage::Group) || ty.is_some_and(|ty| ty != record.key().ty) {
            return None;
        }
        let priority = if record.own() == Rank::LOWEST { 0 } else { record.own().priority() };
        Some(self.hold(id, Rank::new(Class::Required, priority)))
    }

    pub(crate) fn retain(&mut self, id: UntypedId) -> Result<(), AssetError> {
        let hold = self.upgrade(id, None).ok_or_else(|| AssetError::stale(id))?;
        self.retained.entry(RecordId::of(id)).or_insert((0, hold)).0 += 1;
        Ok(())
    }

    pub(crate) fn release(&mut self, id: UntypedId) -> Result<(), AssetError> {
        let id = self.owners.records.resolve(id).ok_or_else(|| AssetError::stale(id))?;
        match self.retained.get_mut(&id) {
            Some((1, _)) => drop(self.retained.remove(&id)),
            Some((count, _)) => *count -= 1,
            None => {
                let message = "released more often than it was retained";
                return Err(self.owners.records[id].error(ErrorKind::NotHeld, message));
            }
        }
        Ok(())
    }

    /// Like `progress`, for one asset. It never falls while the asset's load lasts.
    pub(crate) fn progress_of(&mut self, id: UntypedId) -> f32 {
        let now = self.progress(&[id]);
        let loading =
            self.owners.records.resolve(id).filter(|&id| self.owners.loads.get(id).is_some());
        let Some(id) = loading else { return now };
        let highest = &mut self.owners.loads[id].progress;
        *highest = highest.max(now);
        *highest
    }

    pub(crate) fn reserve_read(&mut self, read: u32, total: u64) -> bool {
        read::reserve(&mut self.owners, ReadId(read), total)
    }

    pub(crate) fn answer(&mut self, answer: Answer) {
        read::answer(&mut self.owners, answer);
    }

    /// Lends up to `most` loads. If it lends any, bring them all back with one call of `polled`.
    pub(crate) fn take_tasks(&mut self, most: usize, tasks: &mut Vec<Task>) {
        decode::take_tasks(&mut self.owners, most, tasks);
    }

    pub(crate) fn polled(&mut self, tasks: impl Iterator<Item = (Attempt, Polled)>) {
        self.owners.decoders.ended_tasks();
        tasks.for_each(|(attempt, polled)| decode::polled(&mut self.owners, attempt, polled));
    }

    pub(crate) fn decoder_stopped(&mut self) {
        self.owners.decoders.job_stopped();
    }

    pub(crate) fn wake(&mut self, attempt: Attempt) {
        decode::wake(&mut self.owners.loads, attempt);
    }

    pub(crate) fn poll_reserve(&mut self, attempt: Attempt, size: Size) -> Option<Poll<()>> {
        decode::poll_reserve(&mut self.owners.loads, &mut self.owners.budget.ledger, attempt, size)
    }

    pub(crate) fn poll_file(
        &mut self,
        attempt: Attempt,
        file: Option<FileRange>,
    ) -> Option<Poll<Result<Payload, AssetError>>> {
        decode::poll_file(&mut self.owners.loads, &mut self.owners.outbox, attempt, file)
    }

    pub(crate) fn poll_value(
        &mut self,
        attempt: Attempt,
        child: RecordId,
        others: &mut Vec<RecordId>,
    ) -> Option<Poll<()>> {
        decode::poll_value(&mut self.owners, attempt, child, others)
    }

    pub(crate) fn claim(&mut self, attempt: Attempt, spec: &Spec) -> Option<UntypedId> {
        decode::claim(&mut self.owners, attempt, spec)
    }
}

/// For the manager's owner alone. These count on nobody acquiring a handle without the lock, and
/// on their notices being applied before anybody can. A server always takes the lock.
impl Machine {
    pub(crate) fn begin_tick(&mut self, now: Duration, changed: BTreeSet<AssetPath>) {
        let owners = &mut self.owners;
        owners.clock.set(now);
        names::refresh_mounts(owners);
        owners.reloaded.add(&changed);
        owners.scan.add_changes(changed);
        owners.budget.begin_tick(owners.outbox.totals().loads);
        deadlines::expire_reads(owners);
        deadlines::make_way(owners);
        // However much the loads give the tick to settle, handles are heard a little in each.
        settle::hear(owners, &mut Fuel::slice());
    }

    /// Does a slice of each kind of bookkeeping, so that a flood of one holds up no other, and then
    /// advances. The effects count no units only if there was nothing to do.
    pub(crate) fn work(&mut self) -> Effects {
        let mut units = 0;
        let mut slice = |owners: &mut Owners, chore: fn(&mut Owners, &mut Fuel)| {
            let mut fuel = Fuel::slice();
            chore(owners, &mut fuel);
            units += fuel.burnt();
            fuel.burnt()
        };
        let owners = &mut self.owners;
        // More is heard only once the last has had its effect, which keeps the lists short.
        slice(owners, |owners, fuel| {
            if settle::settle(owners, fuel) {
                settle::hear(owners, fuel);
            }
        });
        slice(owners, |owners, fuel| _ = settle::settle(owners, fuel));
        slice(owners, deadlines::retry_reads);
        slice(owners, save::keep_time);
        slice(owners, edit::start_remakes);
        slice(owners, reload::scan);
        slice(owners, finish::show_ended);
        slice(owners, swap::swap_complete);
        slice(owners, |owners, fuel| _ = settle::settle(owners, fuel));
        // Saves have the first claim to room, since each one that ends lets an asset be evicted.
        let mut saves = Vec::new();
        let mut for_saves = Fuel::slice();
        save::start(owners, Shortage::Wait, &mut saves, &mut for_saves);
        if slice(owners, budget::make_room) == 0 && budget::is_at_rest(owners) {
            save::start(owners, Shortage::GoAlone, &mut saves, &mut for_saves);
        }
        slice(owners, |owners, fuel| {
            while let Some(id) = fuel.take(|| owners.records.take_birth()) {
                outcome::announce(&mut owners.records, &mut owners.outbox, id);
            }
        });
        slice(owners, |owners, fuel| owners.outbox.release_backlog(fuel));
        if owners.records.counts().queued == 0 && owners.scan.is_idle() {
            owners.loads.free_spares();
        }

        let may_dispatch = !self.is_dispatching;
        let mut effects = self.advance(Dispatch::Here);
        if may_dispatch {
            let mut fuel = Fuel::slice();
            deadlines::probe_sources(&mut self.owners, &mut effects, &mut fuel);
            self.is_dispatching = !effects.reads.is_empty();
            units += fuel.burnt();
        }
        effects.units += units + for_saves.burnt();
        effects.saves = saves;
        effects
    }

    pub(crate) fn take_notices(&mut self) -> Vec<Notice> {
        self.owners.outbox.take()
    }

    pub(crate) fn take_finish(&mut self) -> Option<Finish> {
        let Owners { records, scan, loads, .. } = &mut self.owners;
        finish::take_finish(records, scan, loads)
    }

    pub(crate) fn reserve_finish(&mut self, finish: Finish, size: Size) -> Option<Finish> {
        finish::reserve_finish(&mut self.owners, finish, size)
    }

    pub(crate) fn finished(&mut self, attempt: Attempt, result: Result<Size, AssetError>) {
        finish::finished(&mut self.owners, attempt, result);
    }

    pub(crate) fn departed(&mut self, departures: Departures) {
        self.owners.budget.ledger.departed(departures);
    }

    /// Shows a value from code under a name. The tick keeps it under the returned attempt.
    pub(crate) fn insert(&mut self, spec: &Spec, size: Size) -> (Hold, Attempt) {
        let id = names::intern(&mut self.owners, &spec.key, spec.invalid);
        let attempt = finish::insert(&mut self.owners, id, size);
        if self.owners.edits.contains(id) {
            // An earlier version may be on its way to the sink, and must not be what stays there.
            self.owners.edits.changed(id);
            edit::resize(&mut self.owners, id, size);
        }
        (self.hold(id, Rank::new(Class::Required, spec.priority)), attempt)
    }

    /// The same for a value that no request can find, and that so goes with its last handle.
    pub(crate) fn add(&mut self, key: &Key, size: Size) -> (Hold, Attempt) {
        let id = self.owners.records.create(&mut self.owners.nodes, key, None, None);
        let attempt = finish::insert(&mut self.owners, id, size);
        self.owners.records.detach(id);
        (self.hold(id, Rank::new(Class::Required, 0)), attempt)
    }

    pub(crate) fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.owners.budget.set(memory, bytes);
    }

    pub(crate) fn evict_unused(&mut self) {
        self.owners.budget.begin_purge();
    }

    /// Stops every load, and returns what must be dropped outside the lock: suspended loaders
    /// refer to the machine, and would keep it alive.
    pub(crate) fn close(&mut self) -> Vec<Notice> {
        let owners = &mut self.owners;
        owners.nodes.close(|node| owners.outbox.trash(Box::new(node), Size::ZERO));
        (0..owners.records.end().0).for_each(|slot| step::abort(owners, RecordId(slot)));
        owners.flights.cancel_all();
        self.is_closed = true;
        self.advance(Dispatch::InBackground).garbage
    }
}
