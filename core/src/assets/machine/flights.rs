//! The reads that sources have, and how long each has been silent.

use super::load::Attempt;
use crate::assets::Size;
use crate::assets::source::{Signal, Sink};
use crate::sync::Arc;
use alloc::vec::Vec;
use core::time::Duration;

/// A read's id is its slot, under as much of its number as fits.
const SLOT_BITS: u32 = 12;
pub(super) const MOST_READS: usize = 1 << SLOT_BITS;

/// Reads beyond this many bytes only delay an urgent one that comes later.
const BYTES_AHEAD: u64 = 16 << 20;

pub(super) struct Flight {
    pub(super) signal: Arc<Signal>,
    /// `Err` once the load is given up, with the charge that the source may still be using.
    pub(super) owner: Result<Attempt, Size>,
    pub(super) mount: u32,
    number: u64,
    received: u64,
    silent_since: Option<Duration>,
}

#[derive(Default)]
pub(super) struct Flights {
    slots: Vec<Option<Flight>>,
    free: Vec<usize>,
    started: u64,
    next_check: Duration,
    /// The oldest read that has shown life since the last check.
    oldest_alive: Option<u64>,
    /// A moving average of the length of files.
    typical: u64,
}

impl Flights {
    pub(super) fn len(&self) -> usize {
        self.slots.len() - self.free.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Flight> {
        self.slots.iter().flatten()
    }

    /// Whether another read may start.
    pub(super) fn has_slot(&self, max_reads: usize) -> bool {
        let len = self.len();
        len < max_reads.min(MOST_READS)
            && (len < 4 || self.typical.saturating_mul(len as u64) < BYTES_AHEAD)
    }

    pub(super) fn start(&mut self, owner: Attempt, mount: u32, sink: Arc<dyn Sink>) -> Arc<Signal> {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.started += 1;
        let signal = Signal::new((self.started as u32) << SLOT_BITS | slot as u32, sink);
        self.slots[slot] = Some(Flight {
            signal: signal.clone(),
            owner: Ok(owner),
            mount,
            number: self.started,
            received: 0,
            silent_since: None,
        });
        signal
    }

    pub(super) fn get(&self, id: u32) -> Option<&Flight> {
        self.slots[id as usize % MOST_READS].as_ref().filter(|flight| flight.signal.id == id)
    }

    pub(super) fn orphan(&mut self, id: u32, charge: Size) {
        if let Some(flight) = &mut self.slots[id as usize % MOST_READS] {
            flight.signal.cancel();
            flight.owner = Err(charge);
        }
    }

    /// Ends a read that its source has answered, with `len` bytes if it succeeded.
    pub(super) fn land(&mut self, id: u32, len: Option<u64>) -> Option<Flight> {
        let flight = self.remove(id)?;
        self.alive(flight.number);
        if let Some(len) = len {
            self.typical = self.typical - self.typical / 8 + len / 8;
        }
        Some(flight)
    }

    /// Cancels and returns the reads that have been silent for `timeout`. One that may merely be
    /// in line behind an older read, which is making progress, is not silent.
    pub(super) fn expire(&mut self, now: Duration, timeout: Duration) -> Vec<Flight> {
        // Looking at every read pulls its line from the thread that is reading.
        if now < self.next_check {
            return Vec::new();
        }
        self.next_check = now.saturating_add(timeout / 16);
        let moved = self.slots.iter_mut().flatten().filter_map(|flight| {
            let before = core::mem::replace(&mut flight.received, flight.signal.received());
            (before != flight.received).then_some(flight.number)
        });
        if let Some(oldest) = moved.min() {
            self.alive(oldest);
        }
        let alive = self.oldest_alive.take();
        let mut expired = Vec::new();
        for flight in self.slots.iter_mut().flatten() {
            if alive.is_some_and(|alive| alive <= flight.number) {
                flight.silent_since = None;
            }
            if now.saturating_sub(*flight.silent_since.get_or_insert(now)) > timeout {
                flight.signal.cancel();
                expired.push(flight.signal.id);
            }
        }
        expired.into_iter().filter_map(|id| self.remove(id)).collect()
    }

    fn alive(&mut self, number: u64) {
        self.oldest_alive = Some(self.oldest_alive.map_or(number, |oldest| oldest.min(number)));
    }

    fn remove(&mut self, id: u32) -> Option<Flight> {
        self.get(id)?;
        self.free.push(id as usize % MOST_READS);
        self.slots[id as usize % MOST_READS].take()
    }
}
