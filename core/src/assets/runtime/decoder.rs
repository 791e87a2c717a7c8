//! Polling loaders, and encoding saves: in background jobs, and on a thread that would otherwise only wait.

use super::context::LoadContext;
use super::driver::Driver;
use super::savers;
use crate::assets::AssetError;
use crate::assets::machine::Machine;
use crate::assets::machine::protocol::{Attempt, Polled, Task, Work};
use crate::sync::Arc;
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

/// Starts a job that the machine has already counted.
pub(super) fn spawn(driver: &Arc<Driver>) {
    let mut job = DecoderJob { driver: Some(driver.clone()), batch: 1 };
    driver.spawner.spawn_load(driver.job_priority, move |_| job.step());
}

/// Decodes and encodes for one step on this thread, and returns for how many assets.
pub(crate) fn help(driver: &Arc<Driver>) -> usize {
    let done = work(driver, BATCH / 4);
    done.polled + done.encoded
}

/// What one step has done.
struct Done {
    taken: usize,
    polled: usize,
    encoded: usize,
}

/// Decodes up to `most` loads, and encodes one save, so that a flood of either holds up neither.
fn work(driver: &Arc<Driver>, most: usize) -> Done {
    let mut tasks = Vec::with_capacity(most);
    let has_save = driver.update(|machine| {
        machine.take_tasks(most, &mut tasks);
        machine.has_save()
    });
    let taken = tasks.len();
    let polled = if tasks.is_empty() { 0 } else { decode(driver, tasks) };
    // It is taken only now, so that another thread can have it while a loader is slow.
    let encoded = usize::from(has_save && savers::encode_next(driver));
    Done { taken, polled, encoded }
}

/// Polls `tasks` until the step's time is up, hands all back, and returns how many it polled.
fn decode(driver: &Arc<Driver>, tasks: Vec<Task>) -> usize {
    let spawner = &driver.spawner;
    let began = spawner.now();
    let mut polls = 0;
    // `collect` would reallocate `tasks`, which waits for whichever thread allocated it.
    let mut outcomes = Vec::with_capacity(tasks.len());
    for task in tasks {
        let attempt = task.attempt;
        if polls > 0 && spawner.now().saturating_sub(began) > STEP {
            outcomes.push((attempt, Polled::Skipped(task.work)));
            continue;
        }
        polls += 1;
        let path = task.key.path.clone();
        let category = if task.is_generating { "generate" } else { "decode" };
        let _span = spawner.trace().span_of(category, &path);
        let panicked = |panic| Polled::Done(Err(AssetError::from_panic(&path, &panic)));
        outcomes.push((attempt, spawner.catch(|| poll(driver, task)).unwrap_or_else(panicked)));
    }
    Driver::run(driver, |machine| machine.polled(outcomes.drain(..)));
    polls
}

fn poll(driver: &Arc<Driver>, task: Task) -> Polled {
    let Task { attempt, key, recipe, work, .. } = task;
    let mut loader = match work {
        Work::Resume(loader) => loader,
        Work::Generate => {
            let generator = recipe.generator().expect("only such a recipe generates");
            let cx = LoadContext::new(driver.clone(), key.clone(), attempt, 0);
            driver.makers.generators.start(generator, &key, cx)
        }
        Work::Start(payload, len) => match payload.into_bytes() {
            Ok(bytes) => {
                let cx = LoadContext::new(driver.clone(), key, attempt, len);
                driver.makers.loaders.start(recipe, bytes, cx)
            }
            Err(error) => return Polled::Done(Err(AssetError::from_source(&key.path, error))),
        },
    };
    let waker = Waker::from(Arc::new(LoaderWaker { driver: Arc::downgrade(driver), attempt }));
    match loader.as_mut().poll(&mut Context::from_waker(&waker)) {
        Poll::Ready(result) => Polled::Done(result),
        Poll::Pending => Polled::Pending(loader),
    }
}

/// A background job that decodes for as long as there is anything to decode.
struct DecoderJob {
    /// `None` once the machine knows that it has stopped.
    driver: Option<Arc<Driver>>,
    batch: usize,
}

impl DecoderJob {
    fn step(&mut self) -> ControlFlow<()> {
        let Some(driver) = &self.driver else { return ControlFlow::Break(()) };
        let Done { taken, polled, encoded } = work(driver, self.batch);
        if taken + encoded == 0 {
            // This also starts the reads that another thread has left, and asks for a new job if
            // work has come since the line above.
            Driver::run(driver, Machine::decoder_stopped);
            self.driver = None;
            return ControlFlow::Break(());
        }
        self.batch = if polled < taken { polled } else { BATCH.min(2 * self.batch) };
        ControlFlow::Continue(())
    }
}

impl Drop for DecoderJob {
    fn drop(&mut self) {
        if let Some(driver) = &self.driver {
            driver.update(Machine::decoder_stopped);
        }
    }
}

struct LoaderWaker {
    driver: Weak<Driver>,
    attempt: Attempt,
}

impl Wake for LoaderWaker {
    fn wake(this: Arc<Self>) {
        if let Some(driver) = this.driver.upgrade() {
            Driver::run(&driver, |machine| machine.wake(this.attempt));
        }
    }
}
