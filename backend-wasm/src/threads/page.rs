//! What sets the page's thread apart: it has an event loop, and it may not sleep.

use super::stop_if_a_worker_crashed;
use core::cell::Cell;
use core::future::poll_fn;
use core::task::{Poll, Waker};
use std::sync::{Mutex, MutexGuard};

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

/// The calls that workers have left for the page.
static INBOX: Mutex<Inbox> = Mutex::new(Inbox { calls: Vec::new(), page: None, is_served: false });

struct Inbox {
    calls: Vec<Box<dyn FnOnce() + Send>>,
    page: Option<Waker>,
    is_served: bool,
}

pub(super) fn become_worker() {
    IS_WORKER.set(true);
}

/// Whether this is one of our threads. Any other counts as the page, even if the game itself runs
/// in a Web Worker of its own.
pub(crate) fn is_worker() -> bool {
    IS_WORKER.get()
}

/// One turn of a wait that must not sleep.
pub(super) fn spin() {
    stop_if_a_worker_crashed();
    core::hint::spin_loop();
}

/// Locks a mutex on any thread. Nothing is ever poisoned, since panics do not unwind.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    if is_worker() {
        return mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
    }
    loop {
        match mutex.try_lock() {
            Ok(guard) => return guard,
            Err(_) => spin(),
        }
    }
}

/// Has the page make `call` when it next returns to its event loop.
pub(crate) fn send_to_page(call: Box<dyn FnOnce() + Send>) {
    let mut inbox = lock(&INBOX);
    inbox.calls.push(call);
    let page = inbox.page.take();
    drop(inbox);
    if let Some(page) = page {
        page.wake();
    }
}

/// Makes those calls from now on. The page calls it before it starts a worker.
pub(super) fn serve_inbox() {
    if core::mem::replace(&mut lock(&INBOX).is_served, true) {
        return;
    }
    wasm_bindgen_futures::spawn_local(poll_fn(|cx| {
        let mut inbox = lock(&INBOX);
        inbox.page = Some(cx.waker().clone());
        let calls = core::mem::take(&mut inbox.calls);
        drop(inbox);
        calls.into_iter().for_each(|call| call());
        Poll::Pending
    }));
}
