//! Sources that could not be reached, and the failed records that wait for them to come back.
//!
//! Each source is asked for one file at a time, at a falling rate. If it answers, that record is
//! loaded again as a trial. Only when the trial's bytes arrive do the others follow, so a server
//! that sends headers and then fails is not met by all of them each time.

use crate::assets::machine::protocol::{RecordId, SourceId};
use alloc::collections::{BTreeMap, BTreeSet};
use core::time::Duration;

const FIRST_DELAY: Duration = Duration::from_secs(1);
const LONGEST_DELAY: Duration = Duration::from_secs(8);

#[derive(Clone, Copy, PartialEq)]
enum Phase {
    /// Until the next probe.
    Down(Duration),
    Probing,
    Back,
}

struct Outage {
    phase: Phase,
    delay: Duration,
    /// Some may have been released or mended since.
    waiting: BTreeSet<RecordId>,
    /// The record that was last probed for. They take turns, in case only one file is at fault.
    last: Option<RecordId>,
    /// Whether that probe was answered, and the record has not failed again since.
    is_on_trial: bool,
}

/// What to do about a record that failed during an outage.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Next {
    Probe(RecordId),
    Revive(RecordId),
}

#[derive(Default)]
pub(crate) struct Outages(BTreeMap<SourceId, Outage>);

impl Outages {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether records are to be loaded again now.
    pub(crate) fn has_ended(&self) -> bool {
        self.0.values().any(|outage| outage.phase == Phase::Back)
    }

    pub(crate) fn add(&mut self, mount: SourceId, record: RecordId, now: Duration) {
        let outage = self.0.entry(mount).or_insert_with(|| Outage {
            phase: Phase::Down(now.saturating_add(FIRST_DELAY)),
            delay: FIRST_DELAY,
            waiting: BTreeSet::new(),
            last: None,
            is_on_trial: false,
        });
        if outage.last == Some(record) && core::mem::take(&mut outage.is_on_trial) {
            outage.phase = Phase::Down(now.saturating_add(outage.delay));
        }
        outage.waiting.insert(record);
    }

    /// Takes the next thing that is due. For a probe, call `probing` or `remove`.
    pub(crate) fn next(&mut self, now: Duration) -> Option<(SourceId, Next)> {
        // An outage is remembered until its next probe, so that a trial that fails keeps the rate.
        self.0.retain(|_, outage| !(outage.waiting.is_empty() && outage.is_due(now)));
        let (&mount, outage) = self.0.iter_mut().find(|(_, outage)| outage.is_due(now))?;
        if outage.phase == Phase::Back {
            return Some((mount, Next::Revive(outage.waiting.pop_first()?)));
        }
        let later = outage.last.and_then(|last| outage.waiting.range(last.next()..).next());
        Some((mount, Next::Probe(*later.or(outage.waiting.first())?)))
    }

    pub(crate) fn remove(&mut self, mount: SourceId, record: RecordId) {
        if let Some(outage) = self.0.get_mut(&mount) {
            outage.waiting.remove(&record);
        }
    }

    pub(crate) fn probing(&mut self, mount: SourceId, record: RecordId) {
        if let Some(outage) = self.0.get_mut(&mount) {
            outage.phase = Phase::Probing;
            outage.last = Some(record);
        }
    }

    pub(crate) fn probe_failed(&mut self, mount: SourceId, now: Duration) {
        if let Some(outage) = self.0.get_mut(&mount).filter(|at| at.phase == Phase::Probing) {
            outage.is_on_trial = false;
            outage.delay = LONGEST_DELAY.min(2 * outage.delay);
            outage.phase = Phase::Down(now.saturating_add(outage.delay));
        }
    }

    /// The caller loads the record that was probed for.
    pub(crate) fn probe_answered(&mut self, mount: SourceId, now: Duration) {
        if let Some(outage) = self.0.get_mut(&mount).filter(|at| at.phase == Phase::Probing) {
            outage.delay = LONGEST_DELAY.min(2 * outage.delay);
            // A trial may never come to read, for lack of room. Then a second answer must do.
            outage.phase = if core::mem::replace(&mut outage.is_on_trial, true) {
                Phase::Back
            } else {
                Phase::Down(now.saturating_add(2 * FIRST_DELAY))
            };
        }
    }

    /// A load of `record` has had a final answer from `mount`.
    pub(crate) fn answered(&mut self, mount: SourceId, record: RecordId) {
        if self.0.get(&mount).is_some_and(|outage| outage.last == Some(record)) {
            self.end(mount);
        }
    }

    pub(crate) fn end(&mut self, mount: SourceId) {
        if let Some(outage) = self.0.get_mut(&mount) {
            outage.phase = Phase::Back;
        }
    }
}

impl Outage {
    fn is_due(&self, now: Duration) -> bool {
        match self.phase {
            Phase::Down(until) => until <= now,
            Phase::Probing => false,
            Phase::Back => true,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alloc::vec::Vec;

    #[test]
    fn probes_slow_down_and_take_turns_until_a_trial_succeeds() {
        let mut outages = Outages::default();
        let mount = SourceId(0);
        [1, 2].into_iter().for_each(|index| outages.add(mount, RecordId(index), Duration::ZERO));
        let mut probes = Vec::new();
        for now in (0..30).map(Duration::from_secs) {
            if let Some((_, Next::Probe(record))) = outages.next(now) {
                probes.push((now.as_secs(), record.0));
                outages.probing(mount, record);
                outages.probe_failed(mount, now);
            }
        }
        assert_eq!(probes, [(1, 1), (3, 2), (7, 1), (15, 2), (23, 1)]);

        outages.remove(mount, RecordId(1));
        outages.answered(mount, RecordId(1));
        assert_eq!(outages.next(Duration::ZERO), Some((mount, Next::Revive(RecordId(2)))));
        assert!(outages.next(Duration::ZERO).is_none() && outages.is_empty());
    }
}
