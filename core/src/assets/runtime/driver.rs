//! Runs the machine from any thread: takes its lock, and then does outside it what it asks for.

use super::decoder;
use super::generators::Generators;
use super::loaders::Loaders;
use super::savers::Savers;
use super::waiters::Waiters;
use crate::assets::identity::key::TypeInfo;
use crate::assets::identity::node::Inbox;
use crate::assets::identity::request::{Spec, Wish};
use crate::assets::machine::protocol::{Config, Effects, Notice, RecordId};
use crate::assets::machine::recipes::Recipes;
use crate::assets::machine::{Dispatch, Machine};
use crate::assets::source::{Answer, Requester};
use crate::assets::values::Published;
use crate::assets::{AssetError, AssetList, Limits, Mounts};
use crate::jobs::Spawner;
use crate::platform::{Lock, Parker};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Arc, AtomicBool};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::task::Waker;
use core::time::Duration;
use portable_atomic_util::Weak;

/// How many rounds of reads a thread starts before it leaves the rest to a background job. Answers
/// that arrive during one round often make room for another.
const ROUNDS: usize = 4;

/// The user's code that runs off the frame.
pub(crate) struct Makers {
    pub(crate) loaders: Loaders,
    pub(crate) generators: Generators,
    pub(crate) savers: Savers,
}

pub(crate) struct Driver {
    machine: Lock<Machine>,
    pub(crate) recipes: Arc<Recipes>,
    pub(crate) makers: Makers,
    pub(crate) spawner: Spawner,
    /// Its lock may be taken while the machine's is held, and never the other way round.
    pub(crate) published: Published,
    pub(crate) waiters: Arc<Waiters>,
    pub(crate) mounts: Mounts,
    pub(crate) limits: Limits,
    pub(crate) timeout: Duration,
    pub(super) job_priority: i32,
    owner_thread: Option<usize>,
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
        makers: Makers,
        mounts: Mounts,
        job_priority: i32,
    ) -> Arc<Self> {
        // Managers number their ids from far apart, so that one's id finds nothing in another.
        static MANAGERS: portable_atomic::AtomicU32 = portable_atomic::AtomicU32::new(0);
        let generation = MANAGERS.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9);
        let recipes = Arc::new(recipes);
        Arc::new_cyclic(|driver| {
            let requester = Arc::from(Box::new(driver.clone()) as Box<dyn Requester>);
            let machine =
                Machine::new(config, recipes.clone(), mounts.clone(), requester, generation);
            Self {
                inbox: machine.inbox(),
                machine: spawner.lock(machine),
                parker: spawner.parker(),
                published: Published::new(&spawner),
                waiters: Waiters::new(&spawner),
                is_quiet: AtomicBool::new(true),
                has_sleeper: AtomicBool::new(false),
                limits: config.limits,
                timeout: config.timeout,
                owner_thread: spawner.thread_tag(),
                mounts,
                recipes,
                makers,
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

    /// Where threads cannot be told apart, every caller is taken for the owner.
    pub(crate) fn is_on_owner_thread(&self) -> bool {
        self.spawner.thread_tag() == self.owner_thread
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

    /// Like `update`, for a server. A decoder or a read may keep the machine after its manager.
    pub(crate) fn while_open<R>(&self, change: impl FnOnce(&mut Machine) -> R) -> Option<R> {
        self.update(|machine| (!machine.is_closed()).then(|| change(machine)))
    }

    /// For the owner: like `update`, and takes the notices. Call `applied` once the store has them.
    pub(crate) fn update_for_store<R>(
        &self,
        change: impl FnOnce(&mut Machine) -> R,
    ) -> (R, Vec<Notice>) {
        self.update(|machine| {
            let result = change(machine);
            let notices = machine.take_notices();
            if !notices.is_empty() {
                self.published.fall_behind();
            }
            (result, notices)
        })
    }

    /// The store is up to date again.
    pub(crate) fn applied(&self) {
        self.published.catch_up();
        self.wake_waiters_of(Waiters::STORE);
    }

    /// The request, with a path even if it is for a generator.
    pub(crate) fn spec_of<T: 'static>(&self, wish: Wish<'_>) -> Spec {
        let mut spec = wish.to_spec::<T>();
        self.name(&mut spec);
        spec
    }

    /// The files in a folder that a loader of `T` takes. It may block.
    pub(crate) fn list_folder<T: 'static>(&self, folder: &str) -> Result<AssetList, AssetError> {
        let mut list = AssetList::new();
        for path in self.mounts.list(folder)? {
            if self.recipes.accepts(TypeInfo::of::<T>(), &path) {
                list.push::<T>(path);
            }
        }
        Ok(list)
    }

    pub(crate) fn name(&self, spec: &mut Spec) {
        self.makers.generators.name(spec, &self.recipes);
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
        this.wake_owner();
    }

    /// Has the owner look at the machine again, if it sleeps in a blocking load.
    pub(crate) fn wake_owner(&self) {
        if self.has_sleeper.load(Relaxed) {
            self.parker.unpark();
        }
    }

    pub(crate) fn wake_waiters_of(&self, record: RecordId) {
        self.wake(self.waiters.take(record));
    }

    /// Stops every load, and ends every wait.
    pub(crate) fn close(&self) {
        let garbage = self.update(Machine::close);
        self.wake(self.waiters.take_all());
        drop(garbage);
    }

    fn wake(&self, wakers: Vec<Waker>) {
        for waker in wakers {
            if self.spawner.catch(|| waker.wake()).is_err() {
                log::error!("the waker of a future that awaits an asset panicked");
            }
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
