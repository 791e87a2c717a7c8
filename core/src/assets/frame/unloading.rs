//! Values on their way out. Each stays charged until it is gone.

use super::allowance::{Meter, Tally};
use super::finisher::{Finishers, Host};
use crate::assets::Size;
use crate::assets::machine::protocol::{Departures, Value};
use crate::assets::values::Removed;
use crate::jobs::Spawner;
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::any::Any;
use core::mem::take;

/// The room that the list keeps when it is empty.
const KEPT: usize = 256;
/// How many pinned values are looked at in one go, to see whether their pins have gone.
const LOOKS_AT_ONCE: usize = 512;

pub(super) enum Leaving {
    Asset(Box<dyn Any>),
    /// It may have an asset's type, but it was never finished, so it is only dropped.
    Trash(Value),
    /// The charge of a finish that made nothing.
    Nothing,
}

#[derive(Default)]
pub(super) struct Unloading {
    leaving: VecDeque<(Leaving, Size)>,
    /// Assets whose finisher has put off their unloading until the next tick.
    lingering: VecDeque<(Leaving, Size)>,
    /// Old versions that are still pinned. Dropping a pin tells nobody, so ticks look at these in turn.
    pinned: VecDeque<(Removed, Size)>,
    /// What the machine has not heard of.
    departures: Departures,
}

impl Unloading {
    pub(super) fn is_idle(&self) -> bool {
        self.leaving.is_empty() && self.lingering.is_empty()
    }

    pub(super) fn lingering(&self) -> usize {
        self.lingering.len()
    }

    pub(super) fn push(&mut self, leaving: Leaving, size: Size) {
        self.leaving.push_back((leaving, size));
    }

    /// Has a value unloaded, once it is not pinned.
    pub(super) fn retire(&mut self, value: Removed, size: Size) {
        match value.into_box() {
            Ok(asset) => self.push(Leaving::Asset(asset), size),
            Err(value) => {
                self.departures.pinned += size;
                self.pinned.push_back((value, size));
            }
        }
    }

    /// Moves on the old versions whose pins have gone, for as long as it finds some and has time.
    pub(super) fn collect_unpinned(&mut self, meter: &mut Meter<'_>) {
        while !self.pinned.is_empty() {
            let before = self.pinned.len();
            for _ in 0..before.min(LOOKS_AT_ONCE) {
                let (value, size) = self.pinned.pop_front().expect("each look has its own");
                match value.into_box() {
                    Ok(asset) => {
                        self.departures.unpinned += size;
                        self.push(Leaving::Asset(asset), size);
                    }
                    Err(value) => self.pinned.push_back((value, size)),
                }
            }
            meter.count(before - self.pinned.len());
            if self.pinned.len() == before || !meter.is_for_bookkeeping() {
                return;
            }
        }
        self.pinned.shrink_to(KEPT);
    }

    pub(super) fn take_departures(&mut self) -> Departures {
        take(&mut self.departures)
    }

    pub(super) fn begin_tick(&mut self) {
        // They go last, or those that never stop waiting would use up every allowance.
        self.leaving.append(&mut self.lingering);
    }

    /// Returns whether it unloaded anything.
    pub(super) fn unload_some<H: Host>(
        &mut self,
        finishers: &mut Finishers<H>,
        host: &mut H::Lent<'_>,
        spawner: &Spawner,
        meter: &mut Meter<'_>,
        tally: &mut Tally,
    ) -> bool {
        let before = tally.done;
        while !self.leaving.is_empty() && meter.allows(tally) {
            let Some((leaving, size)) = self.leaving.pop_front() else { break };
            let lingers = guard(spawner, || {
                let mut asset = leaving.into_asset()?;
                if finishers.poll_unload(host, &mut *asset).is_pending() {
                    return Some(asset);
                }
                finishers.unload(host, asset);
                None
            });
            match lingers.flatten() {
                Some(asset) => self.lingering.push_back((Leaving::Asset(asset), size)),
                None => {
                    tally.done += 1;
                    self.departures.freed += size;
                }
            }
        }
        if self.leaving.is_empty() {
            self.leaving.shrink_to(KEPT);
        }
        tally.done > before
    }

    /// Unloads what is leaving and then `rest`, without asking whether the time is right. What is
    /// still pinned is left to its last pin.
    pub(super) fn unload_all<H: Host>(
        &mut self,
        rest: Vec<Removed>,
        finishers: &mut Finishers<H>,
        host: &mut H::Lent<'_>,
        spawner: &Spawner,
    ) {
        let leaving = self.lingering.drain(..).chain(self.leaving.drain(..));
        let rest = self.pinned.drain(..).map(|(value, _)| value).chain(rest);
        let rest = rest.filter_map(|value| guard(spawner, || value.into_box().ok()).flatten());
        for leaving in leaving.map(|(leaving, _)| leaving).chain(rest.map(Leaving::Asset)) {
            guard(spawner, || leaving.into_asset().map(|asset| finishers.unload(host, asset)));
        }
    }

    #[cfg(all(test, not(loom)))]
    pub(super) fn unfreed(&self) -> Size {
        let Departures { pinned, unpinned, freed } = self.departures;
        let sizes = self.leaving.iter().chain(&self.lingering).map(|&(_, size)| size);
        sizes.fold(freed + pinned, |sum, size| sum + size) - unpinned
    }
}

impl Leaving {
    fn into_asset(self) -> Option<Box<dyn Any>> {
        match self {
            Self::Asset(asset) => return Some(asset),
            Self::Trash(trash) => drop(trash),
            Self::Nothing => {}
        }
        None
    }
}

/// Runs a user's unloading or destructor. One that panics must not skip those after it.
pub(super) fn guard<R>(spawner: &Spawner, unload: impl FnOnce() -> R) -> Option<R> {
    let result = spawner.catch(unload);
    if result.is_err() {
        log::error!("an asset panicked while it was unloaded");
    }
    result.ok()
}
