//! The reads that sources have, and how long each has been silent.

use super::step::ReadId;
use super::traffic::Traffic;
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::{Attempt, Config, RecordId, SourceId};
use crate::assets::source::{Requester, Signal};
use crate::assets::{Size, UntypedId};
use crate::sync::Arc;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::time::Duration;

/// A read's id is its slot, under as much of its number as fits.
const SLOT_BITS: u32 = 13;
const SLOTS: usize = 1 << SLOT_BITS;
/// The most reads for loads. Probes have the other slots.
pub(crate) const MOST_READS: usize = SLOTS / 2;

/// Whom a read is for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Load(Attempt, Rank),
    /// A load that was given up, with the charge that the source may still be using.
    Abandoned(Size, Rank),
    /// To learn whether the source of this failed record is back. It takes no slot from loads.
    Probe(UntypedId),
}

impl Purpose {
    /// The rank at which a load's read was started.
    fn rank(self) -> Option<Rank> {
        match self {
            Self::Load(_, rank) | Self::Abandoned(_, rank) => Some(rank),
            Self::Probe(_) => None,
        }
    }
}

pub(crate) struct Flight {
    pub(crate) purpose: Purpose,
    pub(crate) mount: SourceId,
    signal: Arc<Signal>,
    number: u64,
    received: u64,
    /// Whether it had the source to itself, and has yet to show how soon that answers.
    measures_latency: bool,
    /// The times of the first tick that saw it, and of the last that saw it alive.
    seen: Option<(Duration, Duration)>,
}

impl Flight {
    pub(crate) fn received(&self) -> u64 {
        self.signal.received()
    }

    fn age(&self, now: Duration) -> Duration {
        self.seen.map_or(Duration::ZERO, |(first, _)| now.saturating_sub(first))
    }
}

pub(crate) struct Flights {
    requester: Arc<dyn Requester>,
    slots: Vec<Option<Flight>>,
    free: Vec<usize>,
    started: u64,
    /// The reads that are not probes.
    reads: usize,
    sources: BTreeMap<SourceId, Traffic>,
    /// For each mount, the number of the oldest read that has shown life since the last tick.
    oldest_alive: BTreeMap<SourceId, u64>,
}

impl Flights {
    pub(crate) fn new(requester: Arc<dyn Requester>) -> Self {
        Self {
            requester,
            slots: Vec::new(),
            free: Vec::new(),
            started: 0,
            reads: 0,
            sources: BTreeMap::new(),
            oldest_alive: BTreeMap::new(),
        }
    }

    /// How many reads loads have, or had when they were given up.
    pub(crate) fn reads(&self) -> usize {
        self.reads
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.slots.len() == self.free.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Flight> {
        self.slots.iter().flatten()
    }

    pub(crate) fn get(&self, id: ReadId) -> Option<&Flight> {
        self.slots[id.0 as usize % SLOTS].as_ref().filter(|flight| flight.signal.id == id.0)
    }

    /// Whether `mount`, which is one of `mounts`, should be given a read of this rank.
    pub(crate) fn admits(
        &self,
        mount: SourceId,
        mounts: usize,
        rank: Rank,
        config: &Config,
    ) -> bool {
        let free = config.total_reads.saturating_sub(self.reads);
        let Some(traffic) = self.sources.get(&mount) else { return free > 0 };
        // One of several sources leaves as many slots free as it has, in case it gets stuck.
        let left_for_others = if mounts > 1 { traffic.reads() } else { 0 };
        free > left_for_others && traffic.admits(rank, config.reads_per_source)
    }

    /// A moving average of the length of the files that `mount` has delivered.
    pub(crate) fn typical_len(&self, mount: SourceId) -> u64 {
        self.sources.get(&mount).map_or(0, Traffic::typical_len)
    }

    pub(crate) fn has_slot_for_probe(&self) -> bool {
        self.slots.len() - self.free.len() - self.reads < SLOTS - MOST_READS
    }

    pub(crate) fn start(&mut self, purpose: Purpose, mount: SourceId) -> Arc<Signal> {
        let slot = self.free.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        let mut measures_latency = false;
        if let Some(rank) = purpose.rank() {
            let traffic = self.sources.entry(mount).or_default();
            measures_latency = traffic.reads() == 0;
            traffic.started(rank);
            self.reads += 1;
        }
        self.started += 1;
        let id = (self.started as u32) << SLOT_BITS | slot as u32;
        let signal = Signal::new(id, self.requester.clone());
        self.slots[slot] = Some(Flight {
            purpose,
            mount,
            signal: signal.clone(),
            number: self.started,
            received: 0,
            measures_latency,
            seen: None,
        });
        signal
    }

    /// Cancels a load's read. It keeps its slot and `charge` until the source lets go of it.
    pub(crate) fn abandon(&mut self, id: ReadId, charge: Size) {
        if let Some(flight) = &mut self.slots[id.0 as usize % SLOTS]
            && let Purpose::Load(_, rank) = flight.purpose
        {
            flight.signal.cancel();
            flight.purpose = Purpose::Abandoned(charge, rank);
        }
    }

    pub(crate) fn cancel_all(&self) {
        self.iter().for_each(|flight| flight.signal.cancel());
    }

    /// Ends a read that its source has answered, with `len` bytes if it succeeded.
    pub(crate) fn land(&mut self, id: ReadId, len: Option<u64>, now: Duration) -> Option<Flight> {
        let flight = self.remove(id)?;
        if let (Purpose::Load(_, rank), Some(traffic)) =
            (flight.purpose, self.sources.get_mut(&flight.mount))
        {
            note_alive(&mut self.oldest_alive, &flight);
            if let Some(len) = len {
                if flight.measures_latency {
                    traffic.measured_latency(flight.age(now));
                }
                traffic.delivered(rank, len, flight.age(now));
            }
        }
        Some(flight)
    }

    /// Once a tick: cancels and returns the reads that have been silent for `timeout`. One that
    /// may merely be in line behind an older read of its source, which is alive, is not silent.
    pub(crate) fn expire(&mut self, now: Duration, timeout: Duration) -> Vec<Flight> {
        // A read that is new in this tick is left alone. Most end before the next, and looking at
        // one pulls its cache line from the thread that is reading.
        for flight in self.slots.iter_mut().flatten().filter(|flight| flight.seen.is_some()) {
            let received = flight.signal.received();
            if core::mem::replace(&mut flight.received, received) == received {
                continue;
            }
            note_alive(&mut self.oldest_alive, flight);
            if core::mem::take(&mut flight.measures_latency)
                && let Some(traffic) = self.sources.get_mut(&flight.mount)
            {
                traffic.measured_latency(flight.age(now));
            }
        }
        let mut expired = Vec::new();
        for flight in self.slots.iter_mut().flatten() {
            let (_, last_alive) = flight.seen.get_or_insert((now, now));
            if self.oldest_alive.get(&flight.mount).is_some_and(|&alive| alive <= flight.number) {
                *last_alive = now;
            }
            if now.saturating_sub(*last_alive) > timeout {
                flight.signal.time_out();
                expired.push(ReadId(flight.signal.id));
            }
        }
        self.oldest_alive.clear();
        expired.into_iter().filter_map(|id| self.remove(id)).collect()
    }

    /// The loads' reads that are late at a source which has optional reads.
    pub(crate) fn late(&self, now: Duration) -> impl Iterator<Item = (SourceId, RecordId)> {
        self.iter().filter_map(move |flight| {
            let Purpose::Load(attempt, _) = flight.purpose else { return None };
            let traffic = &self.sources[&flight.mount];
            let is_late = traffic.has_optional_reads() && traffic.is_late(flight.age(now));
            is_late.then_some((flight.mount, attempt.record))
        })
    }

    /// The records whose loads are reading from `mount`.
    pub(crate) fn readers_of(&self, mount: SourceId) -> impl Iterator<Item = RecordId> {
        self.iter().filter_map(move |flight| match flight.purpose {
            Purpose::Load(attempt, _) if flight.mount == mount => Some(attempt.record),
            _ => None,
        })
    }

    pub(crate) fn narrow(&mut self, mount: SourceId) {
        self.sources.entry(mount).or_default().narrow();
    }

    /// Forgets what it has learnt of sources that are gone.
    pub(crate) fn retain_sources(&mut self, is_mounted: impl Fn(SourceId) -> bool) {
        self.sources.retain(|&mount, traffic| traffic.reads() > 0 || is_mounted(mount));
    }

    fn remove(&mut self, id: ReadId) -> Option<Flight> {
        self.get(id)?;
        let slot = id.0 as usize % SLOTS;
        self.free.push(slot);
        let flight = self.slots[slot].take()?;
        if let Some(rank) = flight.purpose.rank() {
            self.sources
                .get_mut(&flight.mount)
                .expect("a source is known while it has reads")
                .ended(rank);
            self.reads -= 1;
        }
        Some(flight)
    }
}

fn note_alive(oldest_alive: &mut BTreeMap<SourceId, u64>, flight: &Flight) {
    let oldest = oldest_alive.entry(flight.mount).or_insert(flight.number);
    *oldest = flight.number.min(*oldest);
}
