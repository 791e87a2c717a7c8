//! Runs the machine from any thread: takes its lock, and then does outside it what it asks for.

use super::machine::{Attempt, Config, Decoded, Effects, Machine, Polled, Task, Work};
use super::registry::Registry;
use super::source::{Answer, Sink};
use super::{AssetError, Limits, LoadContext, Mounts, Read, Size};
use crate::jobs::Spawner;
use crate::platform::{Lock, Parker};
use crate::sync::Ordering::Relaxed;
use crate::sync::{Arc, AtomicBool};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::ControlFlow;
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use portable_atomic_util::Weak;
use portable_atomic_util::task::Wake;

/// A decoder takes up to this many loads for one visit to the lock...
const BATCH: usize = 32;
/// ...and starts no more of them after this long, so that its thread can turn to the frame.
const STEP: Duration = Duration::from_micros(200);

pub(crate) struct Engine {
    machine: Lock<Machine>,
    pub(crate) registry: Arc<Registry>,
    pub(crate) spawner: Spawner,
    pub(crate) limits: Limits,
    job_priority: i32,
    /// Set by a blocking load before it looks at the machine and parks.
    has_sleeper: AtomicBool,
    parker: Box<dyn Parker>,
}

impl Engine {
    pub(crate) fn new(
        spawner: Spawner,
        config: Config,
        registry: Registry,
        mounts: Mounts,
        job_priority: i32,
    ) -> Arc<Self> {
        // Managers number their ids from far apart, so that one's id finds nothing in another.
        static MANAGERS: portable_atomic::AtomicU32 = portable_atomic::AtomicU32::new(0);
        let generation = MANAGERS.fetch_add(1, Relaxed).wrapping_mul(0x9E37_79B9);
        let registry = Arc::new(registry);
        Arc::new_cyclic(|engine| {
            let sink = Arc::from(Box::new(engine.clone()) as Box<dyn Sink>);
            let machine = Machine::new(config, registry.clone(), mounts, sink, generation);
            Self {
                machine: spawner.lock(machine),
                parker: spawner.parker(),
                has_sleeper: AtomicBool::new(false),
                limits: config.limits,
                registry,
                spawner,
                job_priority,
            }
        })
    }

    /// For changes that can wait for the next `run` to take effect, and for questions.
    pub(crate) fn with<R>(&self, section: impl FnOnce(&mut Machine) -> R) -> R {
        self.machine.with(section)
    }

    /// Changes the machine, and starts the reads and decoders that this makes possible.
    pub(crate) fn run<R>(this: &Arc<Self>, section: impl FnOnce(&mut Machine) -> R) -> R {
        let (result, effects) = this.with(|machine| (section(machine), machine.advance()));
        Self::carry_out(this, effects);
        result
    }

    pub(crate) fn carry_out(this: &Arc<Self>, mut effects: Effects) {
        loop {
            for _ in 0..effects.decoders {
                let mut decoder = Decoder { engine: Some(this.clone()), batch: 1 };
                this.spawner.spawn_load(this.job_priority, move |_| decoder.step());
            }
            let Some(route) = effects.route.filter(|_| !effects.reads.is_empty()) else { break };
            for mount in route.mounts() {
                let is_its = |id: u32| id == mount.id;
                let count = effects.reads.iter().filter(|(id, _)| is_its(*id)).count();
                let mut reads: Vec<Read> = Vec::with_capacity(count);
                reads.extend(effects.reads.extract_if(.., |(id, _)| is_its(*id)).map(|at| at.1));
                // A source that panics drops its reads, which fails them.
                if !reads.is_empty() && this.spawner.catch(|| mount.source.read_all(reads)).is_err()
                {
                    log::error!("the source mounted at {:?} panicked", mount.prefix);
                }
            }
            effects = this.with(|machine| {
                machine.dispatched();
                machine.advance()
            });
        }
        if this.has_sleeper.load(Relaxed) {
            this.parker.unpark();
        }
    }

    /// Sleeps until another thread has run the machine, if `should` says so.
    pub(crate) fn sleep_if(&self, should: impl FnOnce(&mut Machine) -> bool) {
        // The lock orders this store before the load of whoever runs the machine next.
        self.has_sleeper.store(true, Relaxed);
        if self.with(should) {
            self.parker.park();
        }
        self.has_sleeper.store(false, Relaxed);
    }

    /// Decodes for one step on this thread, and returns whether there was anything to decode.
    pub(crate) fn help(this: &Arc<Self>) -> bool {
        let mut tasks = Vec::new();
        this.with(|machine| machine.take_tasks(BATCH / 4, &mut tasks));
        !tasks.is_empty() && Self::decode(this, tasks) > 0
    }

    /// Polls `tasks` until the step's time is up, hands all back, and returns how many it polled.
    fn decode(this: &Arc<Self>, tasks: Vec<Task>) -> usize {
        let (began, mut polls) = (this.spawner.now(), 0);
        let outcome = |task: Task| {
            if polls > 0 && this.spawner.now().saturating_sub(began) > STEP {
                return (task.attempt, Polled::Skipped(task.work));
            }
            polls += 1;
            let (attempt, path) = (task.attempt, task.key.path.clone());
            let _span = this.spawner.trace().span_of("decode", &path);
            let polled = this.spawner.catch(|| Self::poll(this, task));
            let panicked = |panic| Polled::Done(Err(AssetError::from_panic(&path, &panic)));
            (attempt, polled.unwrap_or_else(panicked))
        };
        // `collect` would reallocate `tasks`, which waits for whichever thread allocated it.
        let mut outcomes = Vec::with_capacity(tasks.len());
        outcomes.extend(tasks.into_iter().map(outcome));
        Self::run(this, |machine| {
            outcomes.into_iter().for_each(|(attempt, polled)| machine.polled(attempt, polled));
        });
        polls
    }

    fn poll(this: &Arc<Self>, Task { attempt, key, recipe, work }: Task) -> Polled {
        let mut future = match work {
            Work::Resume(future) => future,
            Work::Start(payload, len) => match payload.into_bytes() {
                Ok(bytes) if this.registry.is_raw(recipe, &key) => {
                    return Polled::Done(Ok(Decoded::plain(Box::new(bytes), Size::ram(len))));
                }
                Ok(bytes) => {
                    let cx = LoadContext::new(this.clone(), key, attempt, len);
                    this.registry.start(recipe, bytes, cx)
                }
                Err(error) => {
                    return Polled::Done(Err(AssetError::from_source(&key.path, error)));
                }
            },
        };
        let waker = Waker::from(Arc::new(Wakes(Arc::downgrade(this), attempt)));
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => Polled::Done(result),
            Poll::Pending => Polled::Pending(Work::Resume(future)),
        }
    }
}

/// A background job that decodes for as long as there is anything to decode.
struct Decoder {
    /// `None` once the machine knows that it has stopped.
    engine: Option<Arc<Engine>>,
    batch: usize,
}

impl Decoder {
    fn step(&mut self) -> ControlFlow<()> {
        let Some(engine) = &self.engine else { return ControlFlow::Break(()) };
        let mut tasks = Vec::with_capacity(self.batch);
        engine.with(|machine| {
            machine.take_tasks(self.batch, &mut tasks);
            if tasks.is_empty() {
                machine.decoder_stopped();
            }
        });
        if tasks.is_empty() {
            self.engine = None;
            return ControlFlow::Break(());
        }
        let taken = tasks.len();
        let polled = Engine::decode(engine, tasks);
        self.batch = if polled < taken { polled } else { BATCH.min(2 * self.batch) };
        ControlFlow::Continue(())
    }
}

impl Drop for Decoder {
    fn drop(&mut self) {
        if let Some(engine) = &self.engine {
            engine.with(Machine::decoder_stopped);
        }
    }
}

struct Wakes(Weak<Engine>, Attempt);

impl Wake for Wakes {
    fn wake(this: Arc<Self>) {
        if let Some(engine) = this.0.upgrade() {
            Engine::run(&engine, |machine| machine.wake(this.1));
        }
    }
}

impl Sink for Weak<Engine> {
    fn reserve(&self, read: u32, total: u64) -> bool {
        self.upgrade()
            .is_some_and(|engine| engine.with(|machine| machine.reserve_read(read, total)))
    }

    fn answer(&self, answers: &mut dyn Iterator<Item = Answer>) {
        if let Some(engine) = self.upgrade() {
            Engine::run(&engine, |machine| answers.for_each(|answer| machine.answer(answer)));
        }
    }
}
