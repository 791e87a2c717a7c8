//! Questions that change nothing.

use super::graph::Tie;
use super::load::Step;
use super::{Machine, Record, Stage};
use crate::assets::explain::Explanation;
use crate::assets::{AssetPath, Size, State, Stats, UntypedId};
use alloc::collections::BTreeSet;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use hashbrown::{HashMap, HashSet};

/// What a blocking load has to wait for.
pub(crate) enum Activity {
    /// Nothing: it can get on by itself.
    Tick,
    /// The mount of each read. Ticking for every answer would take a core from the readers.
    Reading {
        mounts: Vec<u32>,
        can_tick: bool,
    },
    /// Another thread, which is decoding or is on its way to a source with reads.
    Thread,
    Time,
}

impl Machine {
    pub(crate) fn stats(&self) -> Stats {
        let blocked = self.count(&[Step::Blocked]);
        Stats {
            budget: self.ledger.budget,
            charged: self.ledger.charged(),
            peak: self.ledger.peak(),
            queued: self.stats.queued + blocked,
            loading: self.steps.iter().sum::<usize>() - blocked,
            ..self.stats
        }
    }

    /// Whether nothing will happen until something is requested, released or changed.
    pub(crate) fn is_idle(&self) -> bool {
        let resting = [Step::Blocked, Step::Following, Step::Parked, Step::Waiting];
        self.stats.queued == 0
            && self.steps.iter().sum::<usize>() == self.count(&resting)
            && self.blocked.waiting() == 0
            && !self.stirred
            && self.draining.is_zero()
            && self.notices.is_empty()
            && self.reloading.is_empty()
            && self.ledger.releasing().is_zero()
            && self.nodes.inbox.is_empty()
    }

    pub(crate) fn activity(&self) -> Activity {
        let ticks = [Step::Publishable, Step::Finishable, Step::Finishing, Step::Runnable];
        let can_tick = !self.notices.is_empty() || self.count(&ticks) > 0;
        // To wait on a simulated source that lacks its read would only run the clock out, and
        // finishers have no other thread.
        if self.flights.len() > 0 && !self.dispatching && self.count(&[Step::Finishable]) == 0 {
            let mounts = self.flights.iter().map(|flight| flight.mount).collect();
            Activity::Reading { mounts, can_tick }
        } else if can_tick {
            Activity::Tick
        } else if self.dispatching || self.count(&[Step::Running]) > 0 {
            Activity::Thread
        } else if self.count(&[Step::BackingOff, Step::Suspended]) > 0 {
            Activity::Time
        } else {
            Activity::Tick
        }
    }

    /// The state of an asset that frames see as neither ready nor failed.
    pub(crate) fn unpublished_state(&self, id: UntypedId) -> State {
        let Some(index) = self.resolve(id) else { return State::Unloaded };
        let record = &self.records[index];
        match (record.stage, &record.load) {
            (_, Some(load)) if load.step == Step::Blocked && load.bytes_read == 0 => State::Queued,
            (_, Some(load)) => {
                let flight = self.flights.get(load.flight).filter(|_| load.step == Step::Reading);
                let receiving = flight.map_or(0, |flight| flight.signal.received());
                State::Loading { bytes: load.bytes_read + receiving }
            }
            (Stage::Unloaded | Stage::Group, _) if record.node().holders() == 0 => State::Unloaded,
            (Stage::Ready | Stage::Failed, _) => State::Loading { bytes: 0 },
            _ => State::Queued,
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
    fn closure(&self, roots: &[UntypedId]) -> Vec<u32> {
        let roots = roots.iter().rev().filter_map(|&id| self.resolve(id));
        let mut stack: Vec<(u32, bool)> = roots.map(|index| (index, false)).collect();
        let (mut seen, mut order) = (HashSet::new(), Vec::new());
        while let Some((index, expanded)) = stack.pop() {
            if expanded {
                order.push(index);
            } else if seen.insert(index) {
                stack.push((index, true));
                let required = self.graph.down(index).filter(|edge| edge.tie != Tie::Likes);
                stack.extend(required.map(|edge| (edge.child, false)));
            }
        }
        order
    }

    pub(crate) fn load_order(&self, id: UntypedId) -> Vec<AssetPath> {
        self.closure(&[id]).into_iter().map(|index| self.records[index].node().title()).collect()
    }

    /// The memory of `roots` and all that they require.
    pub(crate) fn footprint(&self, roots: &[UntypedId]) -> Size {
        let sizes = self.closure(roots).into_iter().map(|index| self.records[index].holding());
        sizes.fold(Size::ZERO, |sum, size| sum + size)
    }

    pub(crate) fn timeout(&self) -> core::time::Duration {
        self.config.timeout
    }

    /// The share of the known work that is done. Decoding an asset counts as half of it.
    pub(crate) fn progress(&self, roots: &[UntypedId]) -> f32 {
        let all = self.closure(roots);
        let halves = all.iter().map(|&index| match &self.records[index] {
            Record { stage: Stage::Ready | Stage::Failed, .. } => 2,
            record => usize::from(record.load.as_ref().is_some_and(|load| load.value.is_some())),
        });
        halves.sum::<usize>() as f32 / (2 * all.len()).max(1) as f32
    }

    pub(crate) fn explain(&self, id: UntypedId) -> Option<Explanation> {
        let index = self.resolve(id)?;
        let record = &self.records[index];
        let name = |index: u32| self.records[index].node().title();
        let retains = self.retained.get(&index).map_or(0, |&(count, _)| count);
        let awaited =
            self.graph.down(index).filter(|edge| edge.awaited || edge.tie == Tie::Follows);
        Some(Explanation {
            path: name(index),
            size: record.holding(),
            priority: record.rank.priority(),
            required: record.rank.is_required(),
            handles: record.node().holders() as usize - usize::from(retains > 0),
            retains,
            kept_by: self.keepers(index).into_iter().map(name).collect(),
            waiting_for: awaited.map(|edge| name(edge.child)).collect(),
            doing: self.describe(index),
        })
    }

    /// The shortest chain of parents up to one that is held, or else up to a cached one.
    fn keepers(&self, index: u32) -> Vec<u32> {
        let wanted = self.records[index].rank.is_wanted();
        let (mut child_of, mut line) = (HashMap::new(), VecDeque::from([index]));
        let mut top = index;
        while let Some(next) = line.pop_front() {
            top = next;
            if next != index && self.records[next].own.is_wanted() {
                break;
            }
            for (_, edge) in self.graph.up(next) {
                let keeps = if wanted { edge.rank().is_wanted() } else { edge.tie == Tie::Needs };
                if keeps && edge.parent != index && !child_of.contains_key(&edge.parent) {
                    child_of.insert(edge.parent, next);
                    line.push_back(edge.parent);
                }
            }
        }
        let chain = core::iter::successors(Some(top), |parent| child_of.get(parent).copied());
        let mut chain: Vec<u32> = chain.take_while(|&link| link != index).collect();
        chain.reverse();
        chain
    }

    fn describe(&self, index: u32) -> String {
        let record = &self.records[index];
        let Some(load) = &record.load else {
            return match record.stage {
                Stage::Queued => {
                    let live =
                        || self.queue.iter().filter(|e| self.records[e.index()].is_queued_as(e));
                    let own = live().find(|entry| entry.index() == index);
                    let ahead: BTreeSet<_> = live().filter(|&e| Some(e) > own).collect();
                    format!("queued behind {} more", ahead.len())
                }
                Stage::Failed => format!("failed ({:?})", self.errors[&index].root().kind()),
                Stage::Ready if record.rank.is_wanted() => "ready".into(),
                Stage::Ready => "cached".into(),
                _ => "unloaded".into(),
            };
        };
        let file = load.input.as_ref().map_or(&load.key.path, |input| &input.0);
        match load.step {
            Step::Blocked => format!("waiting for room for {}", load.want - load.charge),
            Step::Readable => format!("waiting for a slot to read {file}"),
            Step::Reading => format!("reading {file}"),
            Step::BackingOff => format!("waiting to retry {file}"),
            Step::Runnable => "waiting for a decoder (with no workers, pump the pool)".into(),
            Step::Running => "decoding".into(),
            Step::Suspended => "awaiting a future of its loader's".into(),
            Step::Following => "waiting for its file to be decoded".into(),
            Step::Parked | Step::Waiting => "waiting for its dependencies".into(),
            Step::Finishable | Step::Publishable => "waiting for a tick".into(),
            Step::Finishing => "finishing".into(),
            Step::Staged => "reloaded, and waiting for the rest of its batch".into(),
        }
    }

    /// Panics unless the ledger, the counts and the pins agree with the records. `outside` is what
    /// the tick has been told to free and has not.
    #[cfg(all(test, not(loom)))]
    pub(crate) fn audit(&self, outside: Size) {
        let (mut held, mut steps) = (Size::ZERO, [0; Step::COUNT]);
        let mut pins = alloc::vec![0; self.made as usize];
        for (index, record) in self.records.iter() {
            held += record.holding();
            let needs = self.graph.down(index).filter(|edge| edge.tie == Tie::Needs);
            needs.for_each(|edge| pins[edge.child as usize] += 1);
            if let Some(load) = &record.load {
                steps[load.step as usize] += 1;
                let awaited = self.graph.down(index).filter(|edge| edge.awaited).count();
                assert_eq!(load.pending as usize, awaited);
            }
            let parents = self.graph.up(index).map(|(_, edge)| edge.rank());
            let rank = parents.filter(|rank| rank.is_wanted()).fold(record.own, Ord::max);
            assert!(
                record.reloading
                    || rank == record.rank
                    || !(rank.is_wanted() || record.rank.is_wanted())
            );
        }
        assert!((0..).zip(pins).all(|(index, pins)| pins == self.graph.pins(index)));
        assert_eq!(steps, self.steps);
        let orphans = self.flights.iter().filter_map(|flight| flight.owner.err());
        let unheard = self.notices.iter().map(|notice| match notice {
            super::Notice::Trash(_, size) | super::Notice::Discarded(_, size) => *size,
            _ => Size::ZERO,
        });
        let leaving = orphans.chain(unheard).chain(self.abandoned.values().copied());
        let leaving = leaving.fold(outside, |sum, size| sum + size);
        assert_eq!(self.ledger.releasing(), leaving);
        assert_eq!(self.ledger.charged(), held + leaving);
    }
}
