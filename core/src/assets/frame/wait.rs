//! Blocking until something has loaded or been saved: ticking, decoding, and sleeping on whatever is slowest.

use super::finisher::Host;
use super::store::{Local, Store};
use super::tick::Ticker;
use crate::assets::machine::protocol::SourceId;
use crate::assets::machine::{Activity, Machine, Shortage, TickClock};
use crate::assets::runtime::driver::Driver;
use crate::assets::runtime::{decoder, savers};
use crate::assets::{AssetError, AssetPath, ErrorKind, UntypedId};
use crate::sync::Arc;
use core::time::Duration;

/// What a wait is for.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// That each of these is ready or has failed, after any reload that has been asked for.
    Assets(&'a [UntypedId]),
    Idle,
}

pub(crate) struct Wait<'a, H: Host> {
    pub(crate) ticker: &'a mut Ticker<H>,
    pub(crate) store: &'a mut Store,
    pub(crate) local: &'a Local,
    pub(crate) driver: &'a Arc<Driver>,
    /// For errors.
    pub(crate) name: &'a str,
}

impl<H: Host> Wait<'_, H> {
    pub(crate) fn until(
        mut self,
        goal: Goal<'_>,
        host: &mut H::Lent<'_>,
    ) -> Result<(), AssetError> {
        self.ticker.limit_events();
        let mut finishers = Stall::new(self.driver.timeout);
        let mut loaders = Stall::new(self.driver.timeout);
        let mut polls = 0;
        let mut ended = 0;
        loop {
            self.ticker.tick(self.store, self.local, host);
            if self.has_reached(goal, &mut ended) {
                return Ok(());
            }
            let polled = decoder::help(self.driver);
            polls += polled;
            if polled > 0 {
                continue;
            }
            // A finisher may be waiting for a frame to be submitted, which this call holds up.
            let pending = self.ticker.pending();
            let progress = (pending > 0).then_some([pending, self.ticker.unread_events()]);
            if finishers.has_timed_out(progress, self.ticker.now()) {
                return Err(self.error(ErrorKind::TimedOut, "a finisher stays pending"));
            }
            // With no workers, only this thread can run a job that a loader awaits. Whatever else
            // it awaits may well need this thread too.
            let spawner = &self.driver.spawner;
            let is_alone = spawner.workers() == 0 || spawner.is_closed();
            let must_pump = is_alone && self.driver.inspect(Machine::has_suspended_loader);
            let progress = must_pump.then_some([polls, self.ticker.unread_events()]);
            if loaders.has_timed_out(progress, self.ticker.now()) {
                return Err(
                    self.error(ErrorKind::TimedOut, "a future that a loader awaits stays pending")
                );
            }
            if must_pump && spawner.pump_once() {
                continue;
            }
            if !self.sleep(Machine::activity) {
                return Err(self.error(ErrorKind::Unsupported, "its source cannot be waited for"));
            }
        }
    }

    /// Saves every edited asset, and ticks until each save has ended.
    pub(crate) fn flush(&mut self, host: &mut H::Lent<'_>) -> Result<(), AssetError> {
        self.ticker.limit_events();
        self.driver.update(Machine::save_all);
        loop {
            // Looked at before the tick too, so that the events of the last saves are out by the end.
            let had_ended = self.driver.inspect(Machine::flushed).is_some();
            self.ticker.tick(self.store, self.local, host);
            if had_ended && let Some(outcome) = self.driver.inspect(Machine::flushed) {
                return outcome;
            }
            // A finisher may be waiting for a frame, so the room that it has cannot be waited for.
            if self.ticker.pending() > 0 {
                self.ticker.work_on_saves(self.store, Shortage::GoAlone);
            }
            if decoder::help(self.driver) == 0 {
                self.sleep_for_saves(|machine| {
                    machine.save_activity().unwrap_or(machine.activity())
                })?;
            }
        }
    }

    /// The last chance for edits, when the manager is going. With no host there are no ticks.
    pub(crate) fn save_before_closing(&mut self, host: Option<&mut H::Lent<'_>>) {
        if self.driver.inspect(Machine::stats).unsaved == 0 {
            return;
        }
        let first_try = match host {
            Some(host) => self.flush(host),
            None => {
                self.driver.update(Machine::save_all);
                self.await_saves(Shortage::GoAlone)
            }
        };
        if first_try.is_ok() {
            return;
        }
        // A sink that is stuck, or cannot be waited for, may still store what it is given now.
        self.driver.update(Machine::save_failed_again);
        if let Err(error) = self.await_saves(Shortage::Ignore) {
            let unsaved = self.driver.inspect(Machine::stats).unsaved;
            log::error!(
                "the manager is closing, and edits may be lost ({unsaved} unsaved): {error}"
            );
        }
    }

    /// Encodes and sleeps, without ticking or decoding, until the saves have ended.
    fn await_saves(&mut self, shortage: Shortage) -> Result<(), AssetError> {
        loop {
            self.ticker.work_on_saves(self.store, shortage);
            while savers::encode_next(self.driver) {}
            if let Some(outcome) = self.driver.inspect(Machine::flushed) {
                return outcome;
            }
            self.sleep_for_saves(|machine| machine.save_activity().unwrap_or(Activity::Tick))?;
        }
    }

    fn sleep_for_saves(&self, activity: fn(&Machine) -> Activity) -> Result<(), AssetError> {
        if self.sleep(activity) {
            return Ok(());
        }
        let message =
            "its sink cannot be waited for; call `save_all`, and tick until none is unsaved";
        Err(AssetError::named(self.name, ErrorKind::Unsupported, message))
    }

    /// `ended` counts the assets that have been seen to end, so that a long list is not gone
    /// through from its start after every tick.
    fn has_reached(&mut self, goal: Goal<'_>, ended: &mut usize) -> bool {
        if let Goal::Assets(assets) = goal {
            let has_ended = |&&id: &&UntypedId| self.store.is_ready(id) || self.store.is_failed(id);
            *ended += assets[*ended..].iter().take_while(has_ended).count();
            // One that had ended may have been evicted, or have started again.
            if *ended == assets.len()
                && !self.driver.inspect(|machine| machine.is_reloading(assets))
            {
                *ended = assets.iter().take_while(has_ended).count();
                if *ended == assets.len() {
                    return true;
                }
            }
        }
        self.ticker.is_idle() && self.driver.inspect(Machine::is_idle)
    }

    /// Sleeps briefly, if there is nothing to do. Returns false if blocking can get no further.
    fn sleep(&self, activity: impl Fn(&Machine) -> Activity) -> bool {
        let mut mounts = self.ticker.route().mounts().iter();
        match self.driver.inspect(&activity) {
            Activity::Tick => true,
            Activity::Thread => {
                self.driver.sleep_if(|machine| matches!(activity(machine), Activity::Thread));
                true
            }
            Activity::Transfer { mounts: reading, can_tick } => {
                // A mount that has been removed cannot be asked, but its reads can still time out.
                let route = self.ticker.route();
                let is_removed = reading.iter().all(|mount| route.get(mount.0).is_none());
                let mut busy = mounts.filter(|at| is_removed || reading.contains(&SourceId(at.id)));
                busy.all(|mount| mount.source.wait()) || can_tick || self.ticker.pending() > 0
            }
            Activity::Time => mounts.all(|mount| mount.source.wait()),
        }
    }

    fn error(&self, kind: ErrorKind, cause: &str) -> AssetError {
        let message = alloc::format!("{cause}; tick each frame until it is ready");
        AssetError::new(&AssetPath::unchecked(self.name), kind, message)
    }
}

/// Notices when something has been pending for the whole timeout, with nothing else happening.
struct Stall {
    clock: TickClock,
    timeout: Duration,
    last_change: Option<([usize; 2], Duration)>,
}

impl Stall {
    fn new(timeout: Duration) -> Self {
        Self { clock: TickClock::new(timeout), timeout, last_change: None }
    }

    /// `progress` is a pair of counts that change when anything happens, if something is pending.
    fn has_timed_out(&mut self, progress: Option<[usize; 2]>, now: Duration) -> bool {
        self.clock.set(now);
        let now = self.clock.awake();
        match self.last_change {
            Some((counts, since)) if Some(counts) == progress => now - since > self.timeout,
            _ => {
                self.last_change = progress.map(|counts| (counts, now));
                false
            }
        }
    }
}
