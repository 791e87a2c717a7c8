//! Two simulated disks, each behind a link that can fail.

use super::std::sync::{Mutex, MutexGuard};
use super::world::{BASE, OVERLAY};
use crate::assets::sim::{Fault, SimClock, SimDisk};
use crate::assets::{Read, Save, SaveSink, Source, SourceError};
use alloc::sync::Arc;
use core::time::Duration;

/// No step needs nearly this many ticks, so a `wait` that takes them would never end.
const MOST_TICKS_IN_A_STEP: u32 = 20_000;

/// A link's trouble: its next `reads` reads end in `fault`.
#[derive(Clone, Copy, Debug)]
pub(super) struct Outage {
    pub(super) fault: Fault,
    pub(super) reads: u32,
}

#[derive(Default)]
pub(super) struct Conditions {
    pub(super) outages: [Option<Outage>; 2],
    pub(super) ticks_in_step: u32,
}

#[derive(Clone)]
pub(super) struct Network {
    pub(super) disks: [SimDisk; 2],
    conditions: Arc<Mutex<Conditions>>,
}

impl Network {
    pub(super) fn new(clock: &SimClock) -> Self {
        Self { disks: [SimDisk::new(clock), SimDisk::new(clock)], conditions: Arc::default() }
    }

    pub(super) fn conditions(&self) -> MutexGuard<'_, Conditions> {
        self.conditions.lock().unwrap()
    }

    pub(super) fn link(&self, disk: usize) -> Link {
        Link { network: self.clone(), disk }
    }

    pub(super) fn advance(&self, time: Duration) {
        // The disks share one clock, which must move only once.
        self.disks[BASE].advance(time);
        self.disks[OVERLAY].advance(Duration::ZERO);
    }

    pub(super) fn reads(&self) -> u64 {
        self.disks.iter().map(SimDisk::reads).sum()
    }
}

pub(super) struct Link {
    network: Network,
    disk: usize,
}

impl Source for Link {
    fn read(&self, read: Read) {
        let disk = &self.network.disks[self.disk];
        if let Some(outage) = &mut self.network.conditions().outages[self.disk]
            && outage.reads > 0
        {
            outage.reads -= 1;
            disk.add_fault(read.path(), outage.fault);
        }
        disk.read(read);
    }

    fn tick(&self, _changed: &mut dyn FnMut(&str)) {
        // A disk that has been unmounted still ends the reads that it has.
        self.network.advance(Duration::ZERO);
        let mut conditions = self.network.conditions();
        conditions.ticks_in_step += 1;
        assert!(conditions.ticks_in_step < MOST_TICKS_IN_A_STEP, "a wait never ends");
    }

    fn wait(&self) -> bool {
        self.network.disks[self.disk].wait()
    }
}

/// A sink that takes time to save, and then has no such file. So the files stay as the model has them.
pub(super) struct Forgetful(pub(super) SimDisk);

impl Source for Forgetful {
    fn read(&self, read: Read) {
        read.finish(Err(SourceError::not_found()));
    }

    fn tick(&self, changed: &mut dyn FnMut(&str)) {
        self.0.tick(changed);
    }

    fn wait(&self) -> bool {
        self.0.wait()
    }
}

impl SaveSink for Forgetful {
    fn save(&self, save: Save) {
        self.0.save(save);
    }
}
