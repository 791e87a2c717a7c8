//! The end of a round: the manager must go quiet, and then show what the model predicts.

use super::budget::{self, MEMORIES};
use super::run::{Budgets, Overlay, Period, Run, TIMEOUT};
use super::world::{FILES, Name, PartPlan};
use crate::assets::{ErrorKind, Size, State, UntypedId};
use core::time::Duration;

/// Short enough that a read takes several frames.
const SHORT_FRAME: Duration = Duration::from_millis(3);
/// The longest gap between two ticks that the manager counts in full.
const LONG_FRAME: Duration = TIMEOUT.checked_div(4).unwrap();
/// This many long frames are more than the longest time between two probes.
const FRAMES_BETWEEN_PROBES: u32 = 10;
/// Probes come after 1, 2 and 4 s. Each source has its own, and one may pass through both mounts.
const MOST_PROBE_READS: u64 = 4 * 3;
/// Both are far more than it takes to read every asset several times, with every retry.
const MOST_FRAMES: u32 = 4_000;
const MOST_READS: u64 = 1_500;

impl Run<'_> {
    pub(super) fn end_round(&mut self) {
        self.log(format_args!("the wishes stop changing"));
        self.shared.lock().to_drop.clear();
        self.settle();
        self.drop_pins_and_edits();
        self.settle();
        if self.features.outages {
            self.check_probes();
            self.end_outages();
        }
        self.assert_stays_quiet();
        self.check_outcomes();
        if self.may_be_stale {
            self.start_period();
            self.repair();
        }
        self.start_period();
        if self.budgets == Budgets::JustEnough {
            self.tighten_budgets();
        }
    }

    fn run_frame(&mut self, time: Duration) {
        self.network.advance(time);
        self.pool.pump(Duration::MAX);
        self.tick();
        self.check();
    }

    pub(super) fn settle(&mut self) {
        let first_reads = self.network.reads();
        for frame in 0..MOST_FRAMES {
            self.run_frame(if frame < 20 { SHORT_FRAME } else { LONG_FRAME });
            if self.assets.is_idle() {
                return;
            }
            let reads = self.network.reads() - first_reads;
            assert!(reads <= MOST_READS, "it never stops reading: {:?}", self.stats);
        }
        for member in self.members() {
            self.log(format_args!("{}", self.assets.explain(member.id).unwrap()));
        }
        panic!("it never goes idle: {:?}", self.stats);
    }

    /// Runs long frames for the time between two probes, and returns how many reads they made.
    fn let_probes_happen(&mut self) -> u64 {
        let first_reads = self.network.reads();
        (0..FRAMES_BETWEEN_PROBES).for_each(|_| self.run_frame(LONG_FRAME));
        self.network.reads() - first_reads
    }

    /// While every mounted source is down for good, no probe succeeds, so only probes are read.
    fn check_probes(&mut self) {
        let mounted = if matches!(self.overlay, Overlay::Mounted(_)) { 2 } else { 1 };
        let outages = self.network.conditions().outages;
        let are_all_down = outages[..mounted]
            .iter()
            .all(|outage| outage.is_some_and(|outage| u64::from(outage.reads) > MOST_PROBE_READS));
        if !are_all_down {
            return;
        }
        let failures = self.stats.failures;
        let reads = self.let_probes_happen();
        self.tally.add("a probe", reads);
        assert!(reads <= MOST_PROBE_READS, "a source that is down got {reads} reads");
        assert!(self.assets.is_idle(), "a probe counts against being idle");
        assert_eq!(self.stats.failures, failures, "a probe counts as a failure");
    }

    fn end_outages(&mut self) {
        self.log(format_args!("the outages end"));
        self.network.conditions().outages = [None; 2];
        // A probe that is out now may still have to time out, and only the next one succeeds.
        self.let_probes_happen();
        self.let_probes_happen();
        self.settle();
    }

    fn assert_stays_quiet(&mut self) {
        let reads = self.let_probes_happen();
        assert_eq!(reads, 0, "it reads while nothing changes");
        assert!(self.assets.is_idle(), "it did not stay idle");
    }

    fn check_outcomes(&mut self) {
        for member in self.members() {
            self.check_outcome(member.name, member.id);
        }
        // With no budget there is always room, so even what is optional must end.
        if self.budgets == Budgets::None {
            for prefetch in &self.prefetches {
                for (&name, &id) in prefetch.names.iter().zip(prefetch.group.members()) {
                    self.check_outcome(name, id);
                }
            }
        }
        if !self.may_be_stale {
            self.frame.assert_current(&self.shared.lock().world);
            self.tally.add("an exact outcome after a reload", self.period.has_reload.into());
        }
    }

    /// A ready asset is right if all its values are current, which `check_outcomes` sees to.
    fn check_outcome(&self, name: Name, id: UntypedId) {
        let explain = || self.assets.explain(id).unwrap();
        match self.assets.state(id) {
            State::Ready => return,
            State::Failed => {}
            state => panic!("the manager is idle, but this is {state:?}: {}", explain()),
        }
        let error = self.assets.error(id).expect("a failed asset has an error");
        let world = &self.shared.lock().world;
        let is_right = match error.root().kind() {
            ErrorKind::Transient | ErrorKind::TimedOut => false,
            ErrorKind::OverBudget => self.was_refused,
            // A part may fail along with its whole, though it could have loaded alone.
            _ => self.may_be_stale || !world.loads(name) || !world.loads(name.whole()),
        };
        assert!(is_right, "{name:?} should have loaded: {error}");
    }

    /// Forgets what no longer matters once the manager is idle.
    fn start_period(&mut self) {
        self.released.clear();
        let prefetched = self.prefetches.iter().flat_map(|prefetch| &prefetch.names);
        self.prefetched = prefetched.map(|name| name.file).collect();
        self.period = Period::default();
        self.review_budget();
    }

    /// Mends every file and reloads them all, after which nothing may be stale or failed.
    fn repair(&mut self) {
        self.log(format_args!("repair the files"));
        self.tally.add("a repair", 1);
        // A mended file needs only later ones, which by then all load.
        for number in (0..FILES).rev() {
            let mut file = self.shared.lock().world.draft(number);
            let mut is_sound = self.shared.lock().world.loads(Name::of(number));
            let held = self.members().filter(|member| member.name.file == number);
            for part in held.filter_map(|member| member.name.part) {
                is_sound &= file.parts[part].is_some();
                file.parts[part].get_or_insert(PartPlan { size: 1, has_need: false });
            }
            if !is_sound {
                file.needs.retain(|&need| need > number);
                file.further = None;
                file.flaw = None;
                self.write(file);
            }
        }
        self.reload("");
        self.settle();
        self.may_be_stale = self.period.has_refusal;
        // Other failures here are of prefetched parts that do not exist, which spoil no reload.
        self.period.has_failure = false;
        self.check_outcomes();
    }

    /// Lowers the budgets to what is required now, so that the next round starts short of room.
    fn tighten_budgets(&mut self) {
        let required = budget::requirement(&self.shared.lock().world, &self.roots(), 1);
        for memory in MEMORIES {
            let spare = self.rng.u64(..150);
            self.set_budget(memory, required.get(memory) + spare);
        }
    }

    /// Checks that, with nothing held, the manager gives back every byte and record.
    pub(super) fn assert_empties(&mut self) {
        self.release_everything();
        self.assets.evict_unused();
        self.settle();
        // A probe that was cancelled is charged until its source drops it.
        self.run_frame(SHORT_FRAME);
        assert_eq!((self.stats.charged, self.stats.known), (Size::ZERO, 0), "it does not empty");
    }
}
