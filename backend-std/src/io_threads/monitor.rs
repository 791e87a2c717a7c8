//! Looks in on the sources that are being read. A thread that is blocked in a read can do nothing
//! for the rest of its batch, and a program need not tick, so another thread has to notice.

use super::cache::{self, Task};
use super::lock;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, thread};

pub(super) const INTERVAL: Duration = Duration::from_millis(5);

pub(super) trait Monitored: Send + Sync {
    /// Called once an interval, until it returns `false`.
    fn look(self: Arc<Self>) -> bool;
}

struct State {
    added: Vec<Weak<dyn Monitored>>,
    is_running: bool,
}

static STATE: Mutex<State> = Mutex::new(State { added: Vec::new(), is_running: false });

pub(super) fn add(source: Weak<dyn Monitored>) {
    if !cache::HAS_THREADS {
        return;
    }
    let mut state = lock(&STATE);
    state.added.push(source);
    let was_running = std::mem::replace(&mut state.is_running, true);
    drop(state);
    if !was_running {
        cache::run(Arc::new(Monitor));
    }
}

/// It runs only while some source is being read, so an idle process is never woken.
struct Monitor;

impl Task for Monitor {
    fn run(self: Arc<Self>) {
        let mut sources = Vec::new();
        loop {
            let mut state = lock(&STATE);
            sources.append(&mut state.added);
            if sources.is_empty() {
                state.is_running = false;
                return;
            }
            drop(state);
            thread::sleep(INTERVAL);
            sources.retain(|source| {
                // A look can run a waker or a destructor, whose panic must not end all monitoring.
                let look = || source.upgrade().is_some_and(Monitored::look);
                catch_unwind(AssertUnwindSafe(look)).unwrap_or(true)
            });
        }
    }

    /// Reads work without it, and the next `add` tries again.
    fn refuse(&self, _: &io::Error) {
        lock(&STATE).is_running = false;
    }
}
