//! Carrying a worker's panic to the page.
//!
//! A panic does not unwind here, so the job that panicked never ends, and the page might spin for
//! ever on it. Instead the page stops too, as it would have if it had run that job itself.

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::OnceLock;

/// What the first worker to crash said.
static MESSAGE: OnceLock<String> = OnceLock::new();

/// Has workers keep their panic's message, which the trap that follows it does not carry.
pub(super) fn keep_panic_messages() {
    static IS_HOOKED: AtomicBool = AtomicBool::new(false);
    if IS_HOOKED.swap(true, Relaxed) {
        return;
    }
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        hook(panic);
        if super::is_worker() {
            record(panic.to_string());
        }
    }));
}

/// Only for workers, since it may sleep.
pub(super) fn record(message: String) {
    MESSAGE.get_or_init(|| message);
}

/// Throws an exception with the worker's message.
pub(crate) fn stop_if_a_worker_crashed() {
    if let Some(message) = MESSAGE.get() {
        wasm_bindgen::throw_str(&format!("a framemill worker has stopped: {message}"));
    }
}
