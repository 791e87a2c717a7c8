//! One load: its steps, its charge, and the ways it stops short.

use super::blocked::Turn;
use super::decode::{Ask, Work};
use super::graph::Tie;
use super::{Machine, Notice, Stage, Value};
use crate::assets::key::Key;
use crate::assets::registry::Recipe;
use crate::assets::source::{Payload, Route};
use crate::assets::{AssetError, AssetPath, Size, SourceError};
use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::ops::Range;
use core::time::Duration;

/// One try at loading a record. Whatever comes back for an earlier try is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Attempt {
    pub(crate) serial: u32,
    pub(crate) index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// For room, and then for `Load::then`.
    Blocked,
    /// For a read slot.
    Readable,
    Reading,
    BackingOff,
    Runnable,
    /// A decoder has its task.
    Running,
    /// Its loader awaits a future that is not ours.
    Suspended,
    /// A part, for its whole to be decoded.
    Following,
    /// Gave up its decoded bytes, and starts again once its dependencies are ready.
    Parked,
    /// Decoded, for its dependencies.
    Waiting,
    Finishable,
    /// The tick has its value.
    Finishing,
    Publishable,
    /// Reloaded, for the rest of its batch. The tick has its value.
    Staged,
}

impl Step {
    pub(super) const COUNT: usize = Self::Staged as usize + 1;

    pub(super) fn is_before_decoded(self) -> bool {
        (self as u8) < Self::Waiting as u8
    }
}

pub(super) struct Load {
    pub(super) attempt: Attempt,
    pub(super) key: Key,
    /// Kept through restarts, so that the oldest load always gets through.
    age: u64,
    pub(super) began: Duration,
    pub(super) step: Step,
    pub(super) recipe: Recipe,
    /// What the ledger has for it; `used` of that is spoken for, and the rest is credit.
    pub(super) charge: Size,
    pub(super) used: Size,
    /// The charge that it keeps as credit, being known to need it.
    pub(super) expected: Size,
    /// While blocked: its place in line, the charge it waits for, and the step that follows.
    pub(super) turn: Turn,
    pub(super) want: Size,
    pub(super) then: Step,

    /// The further file being read, or `None` for the asset's own.
    pub(super) input: Option<Box<(AssetPath, Option<Range<u64>>)>>,
    pub(super) flight: u32,
    /// Only mounts older than this may still have the file.
    pub(super) below: u32,
    pub(super) miss: Option<Box<SourceError>>,
    pub(super) failures: u32,
    pub(super) bytes_read: u64,

    pub(super) work: Option<Work>,
    pub(super) ask: Option<Box<Ask>>,
    pub(super) delivery: Option<Box<Result<Payload, AssetError>>>,
    pub(super) woken: bool,
    /// Records that the loader has named.
    pub(super) claims: Vec<u32>,

    pub(super) value: Option<Value>,
    /// Dependencies that are not ready.
    pub(super) pending: u32,
}

impl Machine {
    /// Gives the record a load, which the caller moves on to its first step.
    pub(super) fn begin_load(&mut self, index: u32, recipe: Recipe) {
        let age = self.next_serial();
        let record = &mut self.records[index];
        let load = Load {
            attempt: Attempt { serial: age as u32, index },
            key: record.node().to_key(),
            age,
            began: self.now,
            step: Step::Suspended,
            recipe,
            charge: Size::ZERO,
            used: Size::ZERO,
            expected: record.size,
            turn: Turn::new(record.rank, false, age, index),
            want: Size::ZERO,
            then: Step::Readable,
            input: None,
            flight: 0,
            below: Route::TOP,
            miss: None,
            failures: 0,
            bytes_read: 0,
            work: None,
            ask: None,
            delivery: None,
            woken: false,
            claims: Vec::new(),
            value: None,
            pending: 0,
        };
        record.load = Some(match self.spare_loads.pop() {
            Some(mut spare) => {
                *spare = load;
                spare
            }
            None => Box::new(load),
        });
        self.steps[Step::Suspended as usize] += 1;
        if !self.inputs.is_empty() {
            self.inputs.remove(&index);
        }
    }

    /// The step of an attempt that has not been given up.
    pub(super) fn step_of(&self, attempt: Attempt) -> Option<Step> {
        let load = self.records[attempt.index].load.as_ref()?;
        (load.attempt == attempt).then_some(load.step)
    }

    pub(super) fn count(&self, steps: &[Step]) -> usize {
        steps.iter().map(|&step| self.steps[step as usize]).sum()
    }

    pub(super) fn set_step(&mut self, index: u32, step: Step) {
        let load = self.records[index].load_mut();
        if load.step == Step::Blocked {
            self.blocked.remove(load.turn);
        }
        self.steps[load.step as usize] -= 1;
        self.steps[step as usize] += 1;
        load.step = step;
        self.stirred = true;
        match step {
            Step::Readable => self.readable.push_back(load.attempt),
            Step::Publishable => self.publishable.push_back(load.attempt),
            _ => self.reorder(index),
        }
        if !self.records[index].rank.is_required() {
            self.relist(index);
        }
    }

    /// Puts a load in the line for its step, at its present rank. Lanes skip the older entries.
    pub(super) fn reorder(&mut self, index: u32) {
        let record = &mut self.records[index];
        let Some(load) = &mut record.load else { return };
        match load.step {
            Step::Runnable => self.runnable.push((record.rank, Reverse(load.attempt))),
            Step::Finishable => self.finishable.push((record.rank, Reverse(load.attempt))),
            Step::Blocked => {
                let starved = self.blocked.is_starved(load.turn) && !record.rank.is_required();
                self.blocked.remove(load.turn);
                load.turn = Turn::new(record.rank, load.then == Step::Finishable, load.age, index);
                if starved {
                    self.blocked.starve(load.turn, load.want - load.charge);
                } else {
                    self.blocked.wait(load.turn, load.want - load.charge);
                }
            }
            _ => {}
        }
    }

    /// Raises the load's charge to `want` if there is room that no earlier load waits for.
    pub(super) fn try_charge(&mut self, index: u32, want: Size) -> bool {
        let record = &mut self.records[index];
        let rank = record.rank;
        let load = record.load_mut();
        let extra = want - load.charge;
        if extra.is_zero() {
            return true;
        }
        let turn = Turn::new(rank, load.step == Step::Finishing, load.age, index);
        let fits = self.ledger.fits(extra + self.blocked.claimed_before(turn).in_kinds_of(extra));
        if fits {
            let charge = load.charge + extra;
            self.ledger.adjust(&mut load.charge, charge);
            self.relist(index);
        }
        fits
    }

    pub(super) fn block(&mut self, index: u32, want: Size, then: Step) {
        let load = self.records[index].load_mut();
        (load.want, load.then) = (want, then);
        self.set_step(index, Step::Blocked);
    }

    /// Returns the credit that the load is not known to need.
    pub(super) fn trim(&mut self, index: u32) {
        let load = self.records[index].load_mut();
        let needed = load.used.max(load.expected.zip(load.charge, u64::min));
        self.ledger.adjust(&mut load.charge, needed);
    }

    /// Has the tick drop something, and then free its charge.
    pub(super) fn trash(&mut self, garbage: impl Send + 'static, charge: Size) {
        self.ledger.give_up(charge);
        self.notices.push(Notice::Trash(Box::new(garbage), charge));
    }

    /// Takes the load from the record and from every line. Its charge is left to the caller.
    pub(super) fn end_load(&mut self, index: u32) -> Option<Box<Load>> {
        let mut load = self.records[index].load.take()?;
        if load.step == Step::Blocked {
            self.blocked.remove(load.turn);
        }
        self.steps[load.step as usize] -= 1;
        self.stirred = true;
        load.claims.drain(..).for_each(|claim| self.unclaim(claim));
        // A file that the loader stopped waiting for. Its source's destructors may call us.
        if let Some(unclaimed) = load.delivery.take() {
            self.trash(unclaimed, Size::ZERO);
        }
        Some(load)
    }

    /// Keeps an ended load's box for one that is queued. A reader's thread allocated it, and freeing
    /// it here would wait, with the lock held, for that thread's share of the allocator.
    pub(super) fn recycle(&mut self, load: Box<Load>) {
        const MOST: usize = 512;
        if load.key.settings().is_none() && self.spare_loads.len() < self.stats.queued.min(MOST) {
            self.spare_loads.push(load);
        }
    }

    /// Ends the load, if there is one. Its bytes stay charged until whoever has them lets go.
    pub(super) fn abort(&mut self, index: u32) {
        let Some(load) = self.end_load(index) else { return };
        let charge = load.charge;
        match load.step {
            Step::Reading => {
                self.ledger.give_up(charge - load.used);
                self.flights.orphan(load.flight, charge - load.used);
                let used = load.used;
                self.trash(load, used);
            }
            Step::Running => {
                self.ledger.give_up(charge);
                self.abandoned.insert(load.attempt, charge);
                self.trash(load, Size::ZERO);
            }
            Step::Finishing | Step::Staged => {
                self.ledger.give_up(charge);
                self.notices.push(Notice::Discarded(load.attempt, charge));
            }
            _ if load.work.is_none() && load.value.is_none() => {
                self.ledger.adjust(&mut { charge }, Size::ZERO);
            }
            _ => self.trash(load, charge),
        }
    }

    /// Frees the load's bytes and sends it back to its first read, now knowing what it needs. What
    /// it was found to depend on stays wanted meanwhile.
    pub(super) fn restart(&mut self, index: u32, after_dependencies: bool) {
        let old = self.records[index].load();
        let (age, recipe, pending) = (old.age, old.recipe, old.pending);
        let want = if old.step == Step::Blocked { old.want } else { Size::ZERO };
        let expected = old.expected.max(old.used).max(want);
        self.abort(index);
        self.unlink(index, |edge| edge.fresh && edge.tie == Tie::Likes);
        let mut next = self.graph.first_down(index);
        while let Some(at) = next {
            next = self.graph.next_down(at);
            let edge = &mut self.graph.edges[at];
            edge.awaited &= after_dependencies;
            if core::mem::take(&mut edge.fresh) {
                edge.tie = Tie::Keeps;
                let child = edge.child;
                self.unpin(child);
            }
        }
        self.begin_load(index, recipe);
        let load = self.records[index].load_mut();
        (load.age, load.expected) = (age, expected);
        if after_dependencies {
            load.pending = pending;
            self.set_step(index, Step::Parked);
        } else {
            self.block(index, expected, Step::Readable);
        }
    }

    /// Fails a record, and all that wait for it. It keeps wanting `culprit`, so that mending that
    /// mends this too. A record that is being reloaded keeps its value.
    pub(super) fn fail(&mut self, index: u32, error: AssetError, culprit: Option<u32>) {
        let mut failures = vec![(index, error, culprit)];
        while let Some((index, error, culprit)) = failures.pop() {
            let stage = self.records[index].stage;
            if stage == Stage::Failed
                || (stage == Stage::Ready && self.records[index].load.is_none())
            {
                self.trash(error, Size::ZERO);
                continue;
            }
            self.stats.queued -= usize::from(stage == Stage::Queued);
            self.stats.failures += 1;
            self.abort(index);
            self.unlink(index, |edge| edge.fresh || matches!(edge.tie, Tie::Keeps | Tie::Follows));
            // A dependency has been checked for cycles; a part's whole has not.
            let is_part = self.records[index].key().label().is_some();
            if let Some(culprit) = culprit
                && !(is_part && self.graph.path(culprit, index).is_some())
            {
                self.link(index, culprit, Tie::Keeps);
            }
            for (_, edge) in self.graph.up(index) {
                if edge.tie == Tie::Follows {
                    failures.push((edge.parent, error.clone(), Some(index)));
                } else if edge.awaited && stage != Stage::Ready {
                    let name = self.records[edge.parent].node().title();
                    failures.push((edge.parent, AssetError::needs(&name, &error), Some(index)));
                }
            }
            if stage == Stage::Ready {
                self.release_parents(index);
            } else {
                self.records[index].stage = Stage::Failed;
                self.errors.insert(index, error.clone());
            }
            self.notices.push(Notice::Failed(index, error));
            self.touched.push_back(index);
        }
    }
}
