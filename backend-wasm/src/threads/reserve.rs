//! The Web Workers, which outlive pools and serve the next one.
//!
//! A new Web Worker starts only once the page has returned to its event loop, and its stack is never
//! given back. So a thread is started only when more are wanted at once than ever before.

use super::page::{self, lock};
use super::start::start_thread;
use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

/// As the standard library's threads have.
pub(super) const DEFAULT_STACK_SIZE: usize = 2 << 20;

/// The threads, by the size of their stacks.
static RESERVES: Mutex<BTreeMap<usize, Reserve>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Reserve {
    /// How many threads have been asked to start.
    threads: usize,
    /// How many bodies are waiting or running.
    bodies: usize,
    waiting: VecDeque<Waiting>,
    idle: Vec<Thread>,
}

struct Waiting {
    body: Box<dyn FnOnce() + Send>,
    /// Held until the body has ended.
    alive: Arc<()>,
}

/// A body that has been given to a thread.
pub(super) struct JoinHandle {
    stack_size: usize,
    alive: Arc<()>,
}

/// Starts a thread ahead of any pool, and waits until it runs or has failed. A pool that is built
/// afterwards therefore has a worker at once, or knows that it will get none.
pub(crate) async fn start_first_thread() {
    if super::are_available() && with_reserve(DEFAULT_STACK_SIZE, Reserve::add_first_thread) {
        _ = wasm_bindgen_futures::JsFuture::from(start_thread(DEFAULT_STACK_SIZE)).await;
    }
}

pub(super) fn spawn(stack_size: usize, body: Box<dyn FnOnce() + Send>) -> JoinHandle {
    let alive = Arc::new(());
    let needs_thread = with_reserve(stack_size, |reserve| {
        reserve.waiting.push_back(Waiting { body, alive: alive.clone() });
        reserve.idle.drain(..).for_each(|thread| thread.unpark());
        reserve.bodies += 1;
        let needs_thread = reserve.bodies > reserve.threads;
        reserve.threads = reserve.threads.max(reserve.bodies);
        needs_thread
    });
    if needs_thread {
        crate::on_page(move || drop(start_thread(stack_size)));
    }
    JoinHandle { stack_size, alive }
}

/// Runs bodies for as long as the page lives.
pub(super) fn serve(stack_size: usize) -> ! {
    loop {
        let next = with_reserve(stack_size, |reserve| {
            let next = reserve.waiting.pop_front();
            if next.is_none() {
                reserve.idle.push(thread::current());
            }
            next
        });
        let Some(Waiting { body, alive }) = next else {
            thread::park();
            continue;
        };
        body();
        // Before the joiner goes on, or the next pool would start a thread that it does not need.
        with_reserve(stack_size, |reserve| reserve.bodies -= 1);
        drop(alive);
    }
}

impl JoinHandle {
    /// Waits for the body to end. One that has not begun is dropped instead, since its thread may
    /// be unable to start until the caller returns.
    pub(super) fn join(mut self) {
        let unstarted = with_reserve(self.stack_size, |reserve| {
            let is_ours = |waiting: &Waiting| Arc::ptr_eq(&waiting.alive, &self.alive);
            let place = reserve.waiting.iter().position(is_ours)?;
            reserve.bodies -= 1;
            reserve.waiting.remove(place)
        });
        drop(unstarted);
        while Arc::get_mut(&mut self.alive).is_none() {
            page::spin();
        }
    }
}

impl Reserve {
    /// Returns whether there was none.
    fn add_first_thread(&mut self) -> bool {
        let is_first = self.threads == 0;
        self.threads = self.threads.max(1);
        is_first
    }
}

fn with_reserve<R>(stack_size: usize, change: impl FnOnce(&mut Reserve) -> R) -> R {
    change(lock(&RESERVES).entry(stack_size).or_default())
}
