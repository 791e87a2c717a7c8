//! Questions that change nothing.

use super::Machine;
use super::protocol::{RecordId, SourceId, Which};
use super::rules::{decode, read, settle};
use super::state::Owners;
use super::state::dependencies::EdgeKinds;
use super::state::edits::Phase;
use super::state::flights::Purpose;
use super::state::records::Stage;
use super::state::step::{Fetch, Step};
use crate::assets::explain::Explanation;
use crate::assets::identity::key::TypeInfo;
use crate::assets::{AssetError, AssetPath, Size, State, Stats, UntypedId};
use alloc::collections::{BTreeSet, VecDeque};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use hashbrown::{HashMap, HashSet};

/// What a blocking load has to wait for.
pub(crate) enum Activity {
    /// Nothing: it can get on by itself.
    Tick,
    /// The mounts that have reads or saves. Ticking for every answer would take a core from the readers.
    Transfer { mounts: BTreeSet<SourceId>, can_tick: bool },
    /// Another thread, which is decoding or encoding, or is on its way to a source with reads.
    Thread,
    /// A retry that is not yet due, or a future that a loader awaits.
    Time,
}

impl Machine {
    pub(crate) fn stats(&self) -> Stats {
        let Owners { records, loads, budget, outbox, .. } = &self.owners;
        let without_room = loads.lanes().blocked.len() + loads.lanes().starved.len();
        let counts = records.counts();
        let totals = outbox.totals();
        Stats {
            budget: budget.ledger.budget(),
            charged: budget.ledger.charged(),
            peak: budget.ledger.peak(),
            pinned: budget.ledger.pinned(),
            known: counts.known,
            queued: counts.queued + without_room,
            loading: loads.len() - without_room,
            resident: counts.resident,
            unsaved: self.owners.edits.len(),
            saves: totals.saves,
            loads: totals.loads,
            failures: totals.failures,
            evictions: totals.evictions,
            retries: totals.retries,
            bytes_read: totals.bytes_read,
        }
    }

    /// How many slots the store needs.
    pub(crate) fn slots(&self) -> usize {
        self.owners.records.end().index()
    }

    /// Whether a tick has bookkeeping to do.
    pub(crate) fn has_tick_work(&self) -> bool {
        let owners = &self.owners;
        !settle::is_settled(owners)
            || owners.records.has_births()
            || !owners.outbox.is_empty()
            || !owners.loads.lanes().ended.is_empty()
            || !owners.scan.is_idle()
            || owners.reloads.has_complete()
            || owners.outages.has_ended()
            || owners.budget.has_work()
            || owners.loads.is_starved_dirty()
    }

    /// Whether nothing will happen until something is requested, released or changed, or a source
    /// comes back.
    pub(crate) fn is_idle(&self) -> bool {
        let Owners { records, loads, budget, reloads, .. } = &self.owners;
        !self.has_tick_work()
            && records.counts().queued == 0
            && loads.lanes().active == 0
            && loads.lanes().blocked.is_empty()
            && reloads.is_empty()
            && self.owners.remakes.len() == 0
            && !self.owners.edits.is_saving()
            && budget.ledger.releasing().is_zero()
    }

    /// Whether it is idle, and has no use even for the time.
    pub(crate) fn is_quiet(&self) -> bool {
        let Owners { outages, flights, edits, .. } = &self.owners;
        self.is_idle() && outages.is_empty() && flights.is_empty() && edits.is_quiet()
    }

    /// Whether a reload that has been asked for may yet change what frames see of these.
    pub(crate) fn is_reloading(&self, assets: &[UntypedId]) -> bool {
        let Owners { records, scan, reloads, .. } = &self.owners;
        let is_in_batch =
            |&id: &UntypedId| records.resolve(id).is_some_and(|id| reloads.contains(id));
        let is_searching = !scan.is_idle() || self.owners.remakes.len() > 0;
        is_searching || (!reloads.is_empty() && assets.iter().any(is_in_batch))
    }

    /// Whether a loader awaits a future that is not ours.
    pub(crate) fn has_suspended_loader(&self) -> bool {
        self.owners.loads.lanes().suspensions > 0
    }

    pub(crate) fn activity(&self) -> Activity {
        let Owners { loads, flights, decoders, config, .. } = &self.owners;
        let lanes = loads.lanes();
        let can_tick = self.has_tick_work()
            || !lanes.finishable.is_empty()
            || self.owners.edits.unencoded() > 0
            || (!lanes.runnable.is_empty() && decoders.may_decode(config))
            || (!self.is_dispatching && read::can_start(&self.owners));
        // To wait on a simulated source that lacks its read would only run the clock out, and
        // finishers have no other thread.
        if flights.reads() > 0 && !self.is_dispatching && lanes.finishable.is_empty() {
            let reads = flights.iter().filter(|at| !matches!(at.purpose, Purpose::Probe(_)));
            Activity::Transfer { mounts: reads.map(|flight| flight.mount).collect(), can_tick }
        } else if can_tick {
            Activity::Tick
        } else if self.is_dispatching || decoders.is_busy() {
            Activity::Thread
        } else if let Some(activity) = self.save_activity() {
            activity
        } else if lanes.is_backing_off() || self.has_suspended_loader() {
            Activity::Time
        } else {
            Activity::Tick
        }
    }

    pub(crate) fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// How the asset's load has ended, if it has. The store may not have been told yet.
    pub(crate) fn outcome(&self, id: UntypedId) -> Option<Result<(), AssetError>> {
        match self.owners.records[self.owners.records.resolve(id)?].stage() {
            Stage::Ready(_) | Stage::Reloading(_) => Some(Ok(())),
            Stage::Failed(error) => Some(Err(error.clone())),
            _ => None,
        }
    }

    pub(crate) fn is_of_type(&self, id: UntypedId, ty: &TypeInfo) -> bool {
        let records = &self.owners.records;
        // A loader whose load was cancelled may have a stale id, and is told of that instead.
        records.resolve(id).is_none_or(|id| records[id].key().ty == ty)
    }

    pub(crate) fn newest_value(&self, id: UntypedId) -> Option<Which> {
        decode::newest_value(&self.owners, self.owners.records.resolve(id)?)
    }

    pub(crate) fn knows(&self, id: UntypedId) -> bool {
        self.owners.records.resolve(id).is_some()
    }

    /// The state of an asset that frames see as neither ready nor failed.
    pub(crate) fn unpublished_state(&self, id: UntypedId) -> State {
        let Owners { records, loads, flights, .. } = &self.owners;
        let Some(id) = records.resolve(id) else { return State::Unloaded };
        let Some(load) = loads.get(id) else {
            return match records[id].stage() {
                Stage::Unloaded | Stage::Group if records[id].node().holders() == 0 => {
                    State::Unloaded
                }
                Stage::Ready(_) | Stage::Failed(_) => State::Loading { bytes: 0 },
                _ => State::Queued,
            };
        };
        match *load.step() {
            Step::Blocked(_) | Step::Starved(_) if !load.has_done_work() => State::Queued,
            Step::Reading(_, read) => {
                let receiving = flights.get(read).map_or(0, |flight| flight.received());
                State::Loading { bytes: load.bytes_read + receiving }
            }
            _ => State::Loading { bytes: load.bytes_read },
        }
    }

    /// The state of a group that is not done.
    pub(crate) fn group_state(&self, members: &[UntypedId]) -> State {
        let started = members.iter().filter_map(|&id| match self.unpublished_state(id) {
            State::Loading { bytes } => Some(bytes),
            _ => None,
        });
        started.reduce(u64::saturating_add).map_or(State::Queued, |bytes| State::Loading { bytes })
    }

    /// `roots` and all that they require so far, each after what it needs.
    fn closure(&self, roots: &[UntypedId]) -> Vec<RecordId> {
        enum Visit {
            Enter(RecordId),
            Leave(RecordId),
        }
        let Owners { records, dependencies, .. } = &self.owners;
        let roots = roots.iter().rev().filter_map(|&id| records.resolve(id));
        let mut stack: Vec<Visit> = roots.map(Visit::Enter).collect();
        let mut seen = HashSet::new();
        let mut order = Vec::new();
        while let Some(visit) = stack.pop() {
            match visit {
                Visit::Leave(id) => order.push(id),
                Visit::Enter(id) if seen.insert(id) => {
                    stack.push(Visit::Leave(id));
                    let first = stack.len();
                    let required = dependencies.children(id).filter(|(_, kinds)| !kinds.is_weak());
                    stack.extend(required.map(|(child, _)| Visit::Enter(child)));
                    stack[first..].reverse();
                }
                Visit::Enter(_) => {}
            }
        }
        order
    }

    fn name(&self, id: RecordId) -> AssetPath {
        self.owners.records[id].node().title()
    }

    /// All that is charged to a record.
    pub(super) fn holding(&self, id: RecordId) -> Size {
        let loading = self.owners.loads.get(id).map_or(Size::ZERO, |load| load.charge());
        self.owners.records[id].resident_size() + loading
    }

    pub(crate) fn load_order(&self, id: UntypedId) -> Vec<AssetPath> {
        self.closure(&[id]).into_iter().map(|id| self.name(id)).collect()
    }

    /// The memory of `roots` and all that they require.
    pub(crate) fn footprint(&self, roots: &[UntypedId]) -> Size {
        self.closure(roots).into_iter().fold(Size::ZERO, |sum, id| sum + self.holding(id))
    }

    /// The share of the known work that is done. Decoding an asset counts as half of it.
    pub(crate) fn progress(&self, roots: &[UntypedId]) -> f32 {
        let Owners { records, loads, .. } = &self.owners;
        let all = self.closure(roots);
        let halves = all.iter().map(|&id| match (records[id].stage(), loads.step(id)) {
            (Stage::Ready(_) | Stage::Reloading(_) | Stage::Failed(_), _) => 2,
            (_, None | Some(Step::Following | Step::Parked)) => 0,
            (_, Some(step)) => usize::from(!step.will_decode()),
        });
        halves.sum::<usize>() as f32 / (2 * all.len()).max(1) as f32
    }

    /// Every record, each before those that its value needs.
    pub(crate) fn dependents_first(&self) -> Vec<RecordId> {
        let Owners { records, dependencies, .. } = &self.owners;
        let needs = |id| dependencies.children_by(id, EdgeKinds::NEEDS);
        let mut parents = alloc::vec![0_u32; records.end().index()];
        records.ids().flat_map(needs).for_each(|child| parents[child.index()] += 1);
        let mut order: Vec<RecordId> =
            records.ids().filter(|id| parents[id.index()] == 0).collect();
        let mut next = 0;
        while let Some(&id) = order.get(next) {
            next += 1;
            for child in needs(id) {
                parents[child.index()] -= 1;
                if parents[child.index()] == 0 {
                    order.push(child);
                }
            }
        }
        order
    }

    /// The machine sees no values, so the caller counts their `pins`.
    pub(crate) fn explain(&self, id: UntypedId, pins: usize) -> Option<Explanation> {
        let id = self.owners.records.resolve(id)?;
        let record = &self.owners.records[id];
        let retains = self.retained.get(&id).map_or(0, |&(count, _)| count);
        let awaited =
            self.owners.dependencies.children_by(id, EdgeKinds::AWAITED | EdgeKinds::PART_OF);
        let is_done = matches!(self.owners.loads.step(id), Some(Step::Staged | Step::Rejected(_)));
        let awaited = awaited.chain(self.owners.reloads.outstanding_with(id).filter(|_| is_done));
        Some(Explanation {
            path: self.name(id),
            size: self.holding(id),
            priority: record.rank().priority(),
            required: record.rank().is_required(),
            handles: record.node().holders() as usize - usize::from(retains > 0),
            retains,
            pins,
            kept_by: self.keepers(id).into_iter().map(|id| self.name(id)).collect(),
            waiting_for: awaited.map(|id| self.name(id)).collect(),
            is_generated: record.key().generator_key().is_some(),
            doing: self.describe(id),
        })
    }

    /// The shortest chain of parents up to one that is held, or else up to a cached one.
    fn keepers(&self, id: RecordId) -> Vec<RecordId> {
        let Owners { records, dependencies, .. } = &self.owners;
        let is_wanted = records[id].rank().is_wanted();
        let mut child_of = HashMap::new();
        let mut line = VecDeque::from([id]);
        let mut top = id;
        while let Some(next) = line.pop_front() {
            top = next;
            if next != id && records[next].own().is_wanted() {
                break;
            }
            for (parent, kinds) in dependencies.parents(next) {
                let keeps = if is_wanted {
                    records[parent].rank().is_wanted()
                } else {
                    kinds.has_any(EdgeKinds::NEEDING)
                };
                if keeps && parent != id && !child_of.contains_key(&parent) {
                    child_of.insert(parent, next);
                    line.push_back(parent);
                }
            }
        }
        let chain = core::iter::successors(Some(top), |parent| child_of.get(parent).copied());
        let mut chain: Vec<RecordId> = chain.take_while(|&link| link != id).collect();
        chain.reverse();
        chain
    }

    fn describe(&self, id: RecordId) -> String {
        let Owners { records, loads, .. } = &self.owners;
        let record = &records[id];
        if let Some(edit) = self.owners.edits.get(id) {
            return String::from(match edit.phase {
                Phase::Unasked => "edited",
                Phase::Due(_) => "edited, and waiting to be saved",
                Phase::Running(_) => "edited, and being saved",
                Phase::BackingOff(_) => "edited, and kept since its save has failed",
                Phase::Unsavable => "edited, and kept since it cannot be saved",
            });
        }
        let Some(load) = loads.get(id) else {
            return match record.stage() {
                &Stage::Queued(mount) => {
                    format!("queued behind {} more", records.queued_ahead_of(id, mount))
                }
                Stage::Failed(error) => format!("failed ({:?})", error.root().kind()),
                Stage::Ready(_) if record.rank().is_wanted() => "ready".into(),
                Stage::Ready(_) => "cached".into(),
                _ => "unloaded".into(),
            };
        };
        let further = load.step().fetch().and_then(|fetch| fetch.further.as_ref());
        let file = further.map_or(record.key().path, |further| &further.file.path);
        match load.step() {
            Step::Blocked(block) | Step::Starved(block) => match block.need(load.charge()) {
                Size::ZERO => "waiting for room behind a more urgent load".into(),
                need => format!("waiting for room for {need}"),
            },
            Step::Readable(Fetch { mount: None, further: None, .. })
                if load.recipe().generator().is_some() =>
            {
                "waiting to be generated".into()
            }
            Step::Readable(_) => format!("waiting for a slot to read {file}"),
            Step::Reading(..) => format!("reading {file}"),
            Step::BackingOff(..) => format!("waiting to retry {file}"),
            Step::Runnable(_) => "waiting for a decoder (with no workers, pump the pool)".into(),
            Step::Running(_) if load.has_begun_generating => "generating".into(),
            Step::Running(_) => "decoding".into(),
            Step::Suspended(_) => "awaiting a future of its loader's".into(),
            Step::AwaitingValue(_) => "awaiting the value of a dependency".into(),
            Step::Following => "waiting for its file to be decoded".into(),
            Step::Parked | Step::Waiting(_) => "waiting for its dependencies".into(),
            Step::Changing
            | Step::Deferred
            | Step::Finishable(_)
            | Step::Publishable(_)
            | Step::Failing(_) => "waiting for a tick".into(),
            Step::Finishing => "finishing".into(),
            Step::Staged | Step::Rejected(_) => "waiting for the rest of its reload".into(),
        }
    }
}
