//! Runs the machine from any thread: takes its lock, and then does outside it what it asks for.

use super::decoder;
use super::loaders::Loaders;
use crate::assets::identity::node::Inbox;
use crate::assets::machine::protocol::{Config, Effects};
use crate::assets::machine::recipes::Recipes;
use crate::assets::machine::{Dispatch, Machine};
use crate::assets::source::{Answer, Requester};
use crate::assets::{Limits, Mounts};
use crate::jobs::Spawner;
use crate::platform::{Lock, Parker};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Arc, AtomicBool};
use alloc::boxed::Box;
use core::time::Duration;
use portable_atomic_util::Weak;

/// How many rounds of reads a thread starts before it leaves the rest to a background job. Answers
/// that arrive during one round often make room for another.
const ROUNDS: usize = 4;

pub(crate) struct Driver {
    machine: Lock<Machine>,
    pub(crate) recipes: Arc<Recipes>,
    pub(crate) loaders: Loaders,
    pub(crate) spawner: Spawner,
    pub(crate) limits: Limits,
    pub(crate) timeout: Duration,
    pub(super) job_priority: i32,
    /// What the machine said of itself when it was last changed. With the inbox, this lets a tick
    /// that has nothing to do find that out without the lock.
    is_quiet: AtomicBool,
    inbox: Arc<Inbox>,
    /// Set by a blocking load before it looks at the machine and parks.
    has_sleeper: AtomicBool,
    parker: Box<dyn Parker>,
}

impl Driver {
    pub(crate) fn new(
        spawner: Spawner,
        config: Config,
        recipes: Recipes,
        loaders: Loaders,
        mounts: Mounts,
        job_priority: i32,
    ) -> Arc<Self> {
        // Managers number their ids from far apart, so that one's id finds nothing in another.
        static MANAGERS: portable_atomic::AtomicU32 = portable_atomic::AtomicU32::new(0);
        let generation = MANAGERS.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9);
        let recipes = Arc::new(recipes);
        Arc::new_cyclic(|driver| {
            let requester = Arc::from(Box::new(driver.clone()) as Box<dyn Requester>);
            let machine = Machine::new(config, recipes.clone(), mounts, requester, generation);
            Self {
                inbox: machine.inbox(),
                machine: spawner.lock(machine),
                parker: spawner.parker(),
                is_quiet: AtomicBool::new(true),
                has_sleeper: AtomicBool::new(false),
                limits: config.limits,
                timeout: config.timeout,
                recipes,
                loaders,
                spawner,
                job_priority,
            }
        })
    }

    /// Whether a tick would find nothing to do. What another thread does at this very moment may
    /// be missed, and is then found by the next tick.
    pub(crate) fn is_quiet(&self) -> bool {
        self.is_quiet.load(Relaxed) && self.inbox.is_empty()
    }

    pub(crate) fn inspect<R>(&self, question: impl FnOnce(&Machine) -> R) -> R {
        self.machine.with(|machine| question(machine))
    }

    /// For a change that can wait for the next tick or `run` to take effect.
    pub(crate) fn update<R>(&self, change: impl FnOnce(&mut Machine) -> R) -> R {
        self.machine.with(|machine| {
            let result = change(machine);
            self.is_quiet.store(machine.is_quiet(), Relaxed);
            result
        })
    }

    /// Changes the machine, and starts the reads and decoders that this makes possible.
    pub(crate) fn run(this: &Arc<Self>, change: impl FnOnce(&mut Machine)) {
        let effects = this.update(|machine| {
            change(machine);
            machine.advance(Dispatch::Here)
        });
        Self::carry_out(this, effects, ROUNDS);
    }

    /// Carries out `effects`, and then those of up to `rounds` further rounds of reads.
    pub(crate) fn carry_out(this: &Arc<Self>, mut effects: Effects, mut rounds: usize) {
        loop {
            (0..effects.decoders).for_each(|_| decoder::spawn(this));
            if effects.reads.is_empty() {
                break;
            }
            for (mount, reads) in effects.reads {
                // A source that panics drops its reads, which fails them.
                if this.spawner.catch(|| mount.source.read_all(reads)).is_err() {
                    log::error!("the source mounted at {:?} panicked", mount.prefix);
                }
            }
            let dispatch = if rounds > 0 { Dispatch::Here } else { Dispatch::InBackground };
            rounds = rounds.saturating_sub(1);
            effects = this.update(|machine| {
                machine.dispatched();
                machine.advance(dispatch)
            });
        }
        if this.has_sleeper.load(Relaxed) {
            this.parker.unpark();
        }
    }

    /// Sleeps until another thread has run the machine, if `should` says so.
    pub(crate) fn sleep_if(&self, should: impl FnOnce(&Machine) -> bool) {
        // The lock orders this store before the load of whoever runs the machine next.
        self.has_sleeper.store(true, Relaxed);
        if self.inspect(should) {
            self.parker.park();
        }
        self.has_sleeper.store(false, Relaxed);
    }
}

impl Requester for Weak<Driver> {
    fn reserve(&self, read: u32, total: u64) -> bool {
        self.upgrade()
            .is_some_and(|driver| driver.update(|machine| machine.reserve_read(read, total)))
    }

    fn answer(&self, answers: &mut dyn Iterator<Item = Answer>) {
        if let Some(driver) = self.upgrade() {
            Driver::run(&driver, |machine| answers.for_each(|answer| machine.answer(answer)));
        }
    }
}
