//! One seed's manager, what the run holds of it, and the checks that follow every step.

use super::budget::{self, MEMORIES, fits};
use super::frame::{self, Frame};
use super::loaders::{Data, FileLoader, Shared, Upload, Uploader, shown};
use super::network::{Forgetful, Network};
use super::std::eprintln;
use super::world::{BASE, FILES, Features, File, Name, OVERLAY, one_in};
use super::{Tally, audit, explain_all, is_quiet, is_settled};
use crate::assets::Pinned;
use crate::assets::sim::{SimClock, SimDisk};
use crate::assets::{Assets, ErrorKind, Event, Group, Handle, Memory, MountId, Stats, UntypedId};
use crate::jobs::{Config, Pool};
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;
use fastrand::Rng;

const ROUNDS: usize = 3;
const STEPS_IN_A_ROUND: usize = 90;
/// Long enough that a healthy disk never times out, and that the longest step in time counts fully.
pub(super) const TIMEOUT: Duration = Duration::from_secs(4);

/// What keeps a required asset.
pub(super) enum Hold {
    Plain(Handle<Data>),
    Finished(Handle<Upload>),
    Group(Group),
    Retain,
}

pub(super) struct Member {
    pub(super) name: Name,
    pub(super) id: UntypedId,
    pub(super) was_ready: bool,
}

pub(super) struct Held {
    pub(super) hold: Hold,
    pub(super) members: Vec<Member>,
}

pub(super) struct Prefetch {
    pub(super) group: Group,
    pub(super) names: Vec<Name>,
}

/// How a run sets its budgets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Budgets {
    /// They are raised whenever the required assets would not fit, and by no more than that.
    JustEnough,
    Random,
    None,
}

pub(super) enum Overlay {
    Mounted(MountId),
    /// It was removed with no reload. Only the `kept` files were in use then.
    Removed {
        kept: [bool; FILES],
    },
    Absent,
}

/// What has happened since the manager last settled, as far as it weakens a promise.
#[derive(Default)]
pub(super) struct Period {
    pub(super) has_reload: bool,
    pub(super) has_failure: bool,
    pub(super) has_refusal: bool,
    /// Whether at some moment the required assets may not have fitted.
    pub(super) is_overcommitted: bool,
}

pub(super) struct Run<'a> {
    pub(super) rng: Rng,
    pub(super) features: Features,
    pub(super) budgets: Budgets,
    pub(super) is_strict: bool,
    pub(super) shared: Shared,
    pub(super) network: Network,
    pub(super) overlay: Overlay,
    pub(super) assets: Assets,
    pub(super) pool: Pool,
    pub(super) held: Vec<Held>,
    pub(super) prefetches: Vec<Prefetch>,
    /// Each with the number of the decode that made its value.
    pub(super) pins: Vec<(Pinned<Data>, u64)>,
    /// What has been edited since the manager last settled.
    pub(super) edited: Vec<UntypedId>,
    /// Required assets that the run has let go, of which the manager may not have heard.
    pub(super) released: Vec<Name>,
    /// Every file that has been prefetched since the manager last settled.
    pub(super) prefetched: Vec<usize>,
    pub(super) period: Period,
    /// Whether a failed reload or a change of mounts may have left old values in place.
    pub(super) may_be_stale: bool,
    /// Whether a strict budget has rightly refused something. The failure lasts while it is held.
    pub(super) was_refused: bool,
    pub(super) frame: Frame,
    /// The figures after the last step.
    pub(super) stats: Stats,
    pub(super) tally: &'a mut Tally,
    was_quiet: bool,
    logs: bool,
    /// What the log last said of each record.
    explanations: Vec<String>,
}

impl<'a> Run<'a> {
    pub(super) fn new(seed: u64, logs: bool, tally: &'a mut Tally) -> Self {
        let mut rng = Rng::with_seed(seed);
        let features = Features::random(&mut rng);
        let budgets = match rng.u32(..10) {
            0..6 => Budgets::JustEnough,
            6..9 => Budgets::Random,
            _ => Budgets::None,
        };
        let is_strict = rng.bool();
        let clock = SimClock::new();
        let pool = Pool::single_threaded(clock.clone(), Config::new());
        let network = Network::new(&clock);
        for disk in &network.disks {
            disk.set_bandwidth(rng.u64(10_000..100_000));
            disk.set_latency(Duration::from_millis(rng.u64(..3)));
        }
        let shared = Shared::default();

        let loader = FileLoader { shared: shared.clone(), spawner: pool.spawner() };

        let mut builder = Assets::builder(&pool)
            .mount("", network.link(BASE))
            .loader(loader.clone())
            .generator(loader)
            .finisher(Uploader(shared.clone()))
            .strict_budget(is_strict)
            .retries(rng.u32(..3), Duration::from_millis(5))
            .timeout(TIMEOUT);
        if features.edits {
            let saves = SimDisk::new(&clock);
            saves.set_latency(Duration::from_millis(rng.u64(..20)));
            builder = builder.mount_sink("", Forgetful(saves));
            builder = builder.saver(|data: &Data, _| Ok(alloc::vec![0; data.size as usize]));
        }
        if budgets != Budgets::None {
            builder = builder.budget(Memory::Ram, rng.u64(200..800));
            builder = builder.budget(Memory::Gpu, rng.u64(50..400));
        }
        if rng.bool() {
            builder = builder.max_reads(rng.usize(1..7));
        }
        if rng.bool() {
            builder = builder.max_decodes(rng.usize(1..4));
        }
        if rng.bool() {
            builder = builder.tick_count(rng.usize(1..5));
        }
        // With no time, a tick does one slice of each kind of work.
        if one_in(&mut rng, 3) {
            builder = builder.tick_time(Duration::from_nanos(rng.u64(..3) * 1_000));
        }
        let assets = builder.build();

        Self {
            stats: assets.stats(),
            rng,
            features,
            budgets,
            is_strict,
            shared,
            network,
            overlay: Overlay::Absent,
            assets,
            pool,
            held: Vec::new(),
            prefetches: Vec::new(),
            pins: Vec::new(),
            edited: Vec::new(),
            released: Vec::new(),
            prefetched: Vec::new(),
            period: Period::default(),
            may_be_stale: false,
            was_refused: false,
            frame: Frame::default(),
            tally,
            was_quiet: false,
            logs,
            explanations: Vec::new(),
        }
    }

    pub(super) fn play(mut self) {
        let Self { features, budgets, is_strict, .. } = self;
        self.log(format_args!("{features:?}, budgets: {budgets:?}, strict: {is_strict}"));
        self.write_first_files();
        for _ in 0..ROUNDS {
            self.take_steps();
            self.end_round();
        }
        // The end comes while loads and reloads are under way.
        self.take_steps();

        let shared = self.shared.clone();
        self.tally.add("a retry", self.stats.retries);
        self.tally.add("an unload", shared.lock().unloads);
        self.tally.add("a generated asset", shared.lock().generated);
        self.tally.add("an awaited value", shared.lock().values_awaited);
        self.tally.add("a save", self.stats.saves);
        self.tally.add("a drop during a decode", shared.lock().drops_in_decodes);
        if one_in(&mut self.rng, 3) {
            self.log(format_args!("shutdown"));
            self.tally.add("a shutdown", 1);
            self.assets.shutdown(&mut ());
            assert!(self.pins.iter().all(|(data, decode)| data.decode == *decode));
        } else {
            self.assert_empties();
        }
        // An unload consumes its value, so equal counts mean that each was unloaded once.
        let records = shared.lock();
        assert_eq!(records.unloads, records.finishes, "a finished value was never unloaded");
    }

    fn write_first_files(&mut self) {
        for number in 0..FILES {
            let file = File::random(&mut self.rng, self.features, number, BASE);
            self.write(file);
            if self.features.bad_files && one_in(&mut self.rng, 25) {
                self.delete(number);
            }
            if self.features.mounts && one_in(&mut self.rng, 3) {
                let file = File::random(&mut self.rng, self.features, number, OVERLAY);
                self.write(file);
            }
        }
    }

    fn take_steps(&mut self) {
        for _ in 0..STEPS_IN_A_ROUND {
            self.step();
            self.check();
        }
    }

    pub(super) fn log(&self, line: fmt::Arguments<'_>) {
        if self.logs {
            eprintln!("{:>10.3?} {line}", self.pool.now());
        }
    }

    pub(super) fn members(&self) -> impl Iterator<Item = &Member> {
        self.held.iter().flat_map(|held| &held.members)
    }

    /// The assets that the manager may take to be held.
    pub(super) fn roots(&self) -> Vec<Name> {
        self.members().map(|member| member.name).chain(self.released.iter().copied()).collect()
    }

    /// Follows every change to what is required, before the manager can act on it: either makes
    /// the budget enough, or notes that it may not be.
    pub(super) fn review_budget(&mut self) {
        let copies = if self.period.has_reload { 2 } else { 1 };
        let required = budget::requirement(&self.shared.lock().world, &self.roots(), copies);
        let budget = self.assets.stats().budget;
        if self.budgets != Budgets::JustEnough {
            self.period.is_overcommitted |= !fits(required, budget);
            return;
        }
        for memory in MEMORIES {
            if required.get(memory) > budget.get(memory) {
                self.set_budget(memory, required.get(memory));
            }
        }
    }

    pub(super) fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.log(format_args!("set the budget of {memory:?} to {bytes}"));
        self.assets.set_budget(memory, bytes);
    }

    pub(super) fn tick(&mut self) {
        self.log(format_args!("tick, with {:?} charged", self.stats.charged));
        let has_let_go = self.shared.lock().to_drop.is_empty();
        self.assets.tick(&mut ());
        if has_let_go && is_settled(&self.assets) {
            self.released.clear();
        }
        for member in self.held.iter_mut().flat_map(|held| &mut held.members) {
            member.was_ready |= self.assets.is_ready(member.id);
        }
    }

    /// Checks all that must hold between any two calls.
    pub(super) fn check(&mut self) {
        self.network.conditions().ticks_in_step = 0;
        let arrivals = self.read_events();
        if self.logs {
            let now: Vec<_> = explain_all(&self.assets).iter().map(ToString::to_string).collect();
            let new = now.iter().filter(|line| !self.explanations.contains(line));
            new.for_each(|line| self.log(format_args!("        {line}")));
            self.explanations = now;
        }
        // Most frames are quiet, and the tick of such a frame does not touch the machine.
        let is_quiet = is_quiet(&self.assets);
        if !(is_quiet && self.was_quiet && self.assets.stats() == self.stats) {
            audit(&self.assets);
        }
        self.was_quiet = is_quiet;

        let stats = self.assets.stats();
        // A save goes ahead even over a strict budget.
        if (self.is_strict && !self.features.edits) || !self.period.is_overcommitted {
            budget::assert_no_overrun(&self.stats, &stats);
        }
        self.stats = stats;

        for (data, decode) in &self.pins {
            assert_eq!(data.decode, *decode, "a pinned version has changed");
            assert!(stats.charged.get(Memory::Ram) >= data.size, "a pinned version is not charged");
        }
        self.tally.add("an old version that is pinned", (!stats.pinned.is_zero()).into());

        let records = self.shared.lock();
        assert!(records.gpu_in_use <= stats.charged.get(Memory::Gpu), "an upload is not charged");
        self.frame.advance(&self.assets, &arrivals, &records.world);
        for member in self.members() {
            let Some(data) = shown(&self.assets, member.id) else {
                assert!(!member.was_ready, "a held asset disappeared: {:?}", member.name);
                continue;
            };
            assert_eq!(data.name, member.name, "a request got another's value");
            if let Overlay::Removed { kept } = &self.overlay {
                frame::assert_not_from_overlay(&self.assets, data, &records.world, kept);
            }
        }
    }

    /// Returns the assets that have been loaded.
    fn read_events(&mut self) -> Vec<UntypedId> {
        let mut arrivals = Vec::new();
        for event in self.assets.events() {
            self.log(format_args!("    {event:?}"));
            match event {
                Event::Loaded { id, .. } => arrivals.push(id),
                Event::Reloaded { .. } => self.tally.add("a reload", 1),
                Event::ReloadSkipped { .. } => self.tally.add("a skipped reload", 1),
                Event::Failed { id, error, .. } => self.note_failure(id, error.root().kind()),
                Event::Evicted { .. } if self.period.is_overcommitted => {
                    self.tally.add("an eviction", 1);
                }
                Event::Evicted { .. } => {
                    self.tally.add("an eviction while the required assets fit", 1);
                }
                Event::OverBudget { .. } => {
                    assert!(self.period.is_overcommitted, "what is required fits: {event:?}");
                    self.tally.add("an overrun", 1);
                }
                _ => {}
            }
        }
        self.may_be_stale |= self.period.has_reload && self.period.has_failure;
        arrivals
    }

    fn note_failure(&mut self, id: UntypedId, cause: ErrorKind) {
        self.period.has_failure = true;
        if self.assets.is_ready(id) {
            self.tally.add("a failed reload", 1);
        }
        match cause {
            ErrorKind::OverBudget => {
                // A new dependent can inherit a refusal from an earlier period.
                let may_refuse = self.period.is_overcommitted || self.was_refused;
                assert!(self.is_strict && may_refuse, "a load was refused room that there is");
                self.was_refused = true;
                self.period.has_refusal = true;
                self.tally.add("a refusal", 1);
            }
            ErrorKind::Transient | ErrorKind::TimedOut => {
                assert!(self.features.outages, "a load gave up on a healthy source");
                self.tally.add("a failure after the retries", 1);
            }
            ErrorKind::Cycle => self.tally.add("a cycle", 1),
            ErrorKind::NotFound => self.tally.add("a missing file", 1),
            ErrorKind::Decode => {}
            _ => panic!("nothing here should fail with {cause:?}"),
        }
    }
}
