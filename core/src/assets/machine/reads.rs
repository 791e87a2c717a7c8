//! The first stage: starting reads, and what their answers lead to.

use super::blocked::Turn;
use super::decode::{Decoded, Work};
use super::flights::Flight;
use super::load::Step;
use super::{Machine, Notice, Stage};
use crate::assets::source::{Answer, Payload, ReadPolicy, Route};
use crate::assets::{AssetError, AssetPath, ErrorKind, Event, Memory, Read, Size, SourceError};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::ops::Range;

/// While memory is plentiful each read starts with this much charged, so that the thread reading
/// a small file never needs the lock to reserve it.
const CREDIT: u64 = 16 << 10;

/// What the machine wants done outside the lock.
#[derive(Default)]
pub(crate) struct Effects {
    pub(crate) route: Option<Route>,
    /// Each with the id of its mount in `route`. Call `dispatched` once sources have them.
    pub(crate) reads: Vec<(u32, Read)>,
    /// How many decoders to start.
    pub(crate) decoders: usize,
    /// What came back after the last tick there will ever be.
    pub(crate) garbage: Vec<Notice>,
}

impl Machine {
    /// Starts whatever has become possible.
    pub(crate) fn advance(&mut self) -> Effects {
        let mut effects = Effects::default();
        if self.closed {
            effects.garbage = core::mem::take(&mut self.notices);
            return effects;
        }
        self.settle();
        self.grant_waiting();
        while !self.dispatching && self.flights.has_slot(self.config.max_reads) {
            match self.readable.pop_front() {
                Some(attempt) if self.step_of(attempt) == Some(Step::Readable) => {
                    self.dispatch(attempt.index, &mut effects);
                }
                Some(_) => {}
                None if self.start_next() => {}
                None => break,
            }
            self.settle();
            self.grant_waiting();
        }
        self.dispatching |= !effects.reads.is_empty();
        let useful = self.count(&[Step::Runnable, Step::Running]).min(self.config.max_decodes);
        if self.count(&[Step::Runnable]) > 0 {
            effects.decoders = useful.saturating_sub(self.decoders);
            self.decoders += effects.decoders;
        }
        effects
    }

    /// The mounts have a spin lock. Taken inside ours, it never makes the frame spin on a reader's
    /// thread that the frame itself has preempted.
    pub(crate) fn route(&self) -> Route {
        self.mounts.route()
    }

    pub(crate) fn dispatched(&mut self) {
        self.dispatching = false;
    }

    /// Takes the next request from the queue, if the later stages can take it.
    fn start_next(&mut self) -> bool {
        if self.count(&[Step::Runnable]) >= 2 * self.config.max_reads {
            return false;
        }
        let records = &self.records;
        let Some(entry) = self.queue.peek(|entry| records[entry.index()].is_queued_as(entry))
        else {
            return false;
        };
        let (index, record) = (entry.index(), &records[entry.index()]);
        let claimed = self.blocked.claimed_before(Turn::new(record.rank, false, u64::MAX, index));
        // Behind loads that wait for room, a read of unknown size would only be refused. One of
        // known size costs nothing to line up, which lets a tick make room for many at once.
        if !self.ledger.fits(claimed)
            && (record.size.is_zero() || self.blocked.waiting() >= self.config.max_reads)
        {
            return false;
        }
        self.queue.pop();
        self.stats.queued -= 1;
        self.records[index].stage = Stage::Loading;
        self.start(index);
        true
    }

    /// Begins the load of a whole file.
    pub(super) fn start(&mut self, index: u32) {
        self.begin_load(index, Default::default());
        let load = self.records[index].load_mut();
        match self.registry.recipe(&load.key) {
            Ok(recipe) => {
                load.recipe = recipe;
                let expected = self.records[index].size;
                if self.try_charge(index, expected) {
                    self.set_step(index, Step::Readable);
                } else {
                    self.block(index, expected, Step::Readable);
                }
            }
            Err(message) => self.fail(index, self.error(index, ErrorKind::NoLoader, message), None),
        }
    }

    fn file_of(&self, index: u32) -> (AssetPath, Option<Range<u64>>) {
        let load = self.records[index].load();
        let own = || (load.key.path.clone(), load.key.range());
        load.input.as_deref().cloned().unwrap_or_else(own)
    }

    fn dispatch(&mut self, index: u32, effects: &mut Effects) {
        let (path, range) = self.file_of(index);
        let route = effects.route.get_or_insert_with(|| self.route());
        let load = self.records[index].load_mut();
        let Some((mount, offset)) = route.next(&path, load.below) else {
            let error = load.miss.take().map_or_else(Route::uncovered, |miss| *miss);
            return self.deliver(index, Err(error));
        };
        if self.blocked.waiting() == 0 && self.ledger.is_roomy(CREDIT) {
            let charge = load.charge.max(load.used + Size::ram(CREDIT));
            self.ledger.adjust(&mut load.charge, charge);
        }
        let signal = self.flights.start(load.attempt, mount.id, self.sink.clone());
        load.flight = signal.id;
        let granted = (load.charge - load.used).get(Memory::Ram);
        let policy = ReadPolicy {
            max_size: self.config.limits.file_size(),
            strict_names: self.config.strict_names,
        };
        if effects.reads.is_empty() {
            let free = self.config.max_reads.saturating_sub(self.flights.len());
            effects.reads.reserve(1 + free.min(self.stats.queued + self.readable.len()));
        }
        effects.reads.push((mount.id, Read::new(signal, path, offset, range, policy, granted)));
        self.set_step(index, Step::Reading);
    }

    /// A source asks that a read may hold `total` bytes.
    pub(crate) fn reserve_read(&mut self, read: u32, total: u64) -> bool {
        let Some(&Flight { owner: Ok(attempt), .. }) = self.flights.get(read) else { return false };
        let want = self.records[attempt.index].load().used + Size::ram(total);
        self.try_charge(attempt.index, want)
    }

    pub(crate) fn answer(&mut self, answer: Answer) {
        let len = answer.result.as_ref().ok().map(|&(_, len)| len);
        let (index, mount) = match self.flights.land(answer.id, len) {
            Some(Flight { owner: Ok(attempt), mount, .. }) => (attempt.index, mount),
            late => {
                let charge = late.and_then(|flight| flight.owner.err()).unwrap_or(Size::ZERO);
                return self.notices.push(Notice::Trash(Box::new(answer), charge));
            }
        };
        // From here on the source has none of the load's bytes.
        self.set_step(index, Step::Suspended);
        if let Some(guard) = answer.interest {
            self.interests.entry(index).or_default().push(guard);
        }
        if let Some(actual) = answer.found_as {
            let requested = self.file_of(index).0;
            self.inputs.entry(index).or_default().push(actual.clone());
            if self.misnamed.insert(requested.clone()) {
                self.notices.push(Notice::Event(Event::Misnamed { requested, actual }));
            }
        }
        match (answer.refused, answer.result) {
            (Some(total), _) => {
                self.trim(index);
                let want = self.records[index].load().used + Size::ram(total);
                self.block(index, want, Step::Readable);
            }
            (None, Err(error)) => self.read_failed(index, mount, error),
            (None, Ok(payload)) => self.deliver(index, Ok(payload)),
        }
    }

    fn read_failed(&mut self, index: u32, mount: u32, mut error: SourceError) {
        self.trim(index);
        let load = self.records[index].load_mut();
        match error.kind() {
            ErrorKind::NotFound => {
                (load.below, load.miss) = (mount, Some(Box::new(error)));
                return self.set_step(index, Step::Readable);
            }
            ErrorKind::Transient | ErrorKind::TimedOut if load.failures < self.config.retries => {
                let delay = self.config.backoff.saturating_mul(1 << load.failures.min(10));
                load.failures += 1;
                self.stats.retries += 1;
                self.backing_off.push((self.now.saturating_add(delay), load.attempt));
                return self.set_step(index, Step::BackingOff);
            }
            kind @ (ErrorKind::Transient | ErrorKind::TimedOut) if load.failures > 0 => {
                error = SourceError::new(kind, format!("{error} ({} tries)", load.failures + 1));
            }
            _ => {}
        }
        self.deliver(index, Err(error));
    }

    /// Passes the outcome of a read to the loader, which starts if this is the asset's own file.
    fn deliver(&mut self, index: u32, result: Result<(Payload, u64), SourceError>) {
        let result = result.map_err(|error| AssetError::from_source(&self.file_of(index).0, error));
        let load = self.records[index].load_mut();
        let is_raw = self.registry.is_raw(load.recipe, &load.key);
        let len = result.as_ref().map_or(0, |&(_, len)| len);
        load.used += Size::ram(len);
        load.bytes_read += len;
        (load.below, load.miss, load.failures) = (Route::TOP, None, 0);
        self.stats.bytes_read += len;

        match (load.input.take(), result) {
            (Some(_), result) => load.delivery = Some(Box::new(result.map(|(payload, _)| payload))),
            (None, Err(error)) => return self.fail(index, error, None),
            // Raw bytes need no decoder. But an answer from inside `Source::read` takes the usual
            // way, whose bound keeps the thread that is dispatching from loading the whole queue.
            (None, Ok((Payload::Ready(bytes), _))) if is_raw && !self.dispatching => {
                return self.commit(index, Decoded::plain(Box::new(bytes), Size::ram(len)));
            }
            (None, Ok((payload, _))) => load.work = Some(Work::Start(payload, len)),
        }
        self.trim(index);
        self.set_step(index, Step::Runnable);
    }

    /// Times out silent reads, and ends back-offs.
    pub(super) fn check_deadlines(&mut self) {
        let timeout = self.config.timeout;
        for flight in self.flights.expire(self.now, timeout) {
            match flight.owner {
                Ok(attempt) => {
                    self.set_step(attempt.index, Step::Suspended);
                    let message = format!("the source was silent for {timeout:?}");
                    let error = SourceError::new(ErrorKind::TimedOut, message);
                    self.read_failed(attempt.index, flight.mount, error);
                }
                Err(charge) => self.freed(charge),
            }
        }
        let now = self.now;
        let due: Vec<_> = self.backing_off.extract_if(.., |(due, _)| *due <= now).collect();
        for (_, attempt) in due {
            if self.step_of(attempt) == Some(Step::BackingOff) {
                self.set_step(attempt.index, Step::Readable);
            }
        }
    }
}
