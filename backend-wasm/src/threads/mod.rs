//! Pools on Web Workers.
//!
//! Two facts shape this. The page's thread may not sleep, so wherever a worker would, the page
//! spins. And a worker never returns to its event loop, so whatever needs one is handed to the page.

mod clock;
mod crash;
mod page;
mod platform;
mod reserve;
mod start;

pub(crate) use crash::stop_if_a_worker_crashed;
pub(crate) use page::{is_worker, send_to_page};
pub(crate) use platform::build_pool;
pub(crate) use reserve::start_first_thread;

use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Set once a thread has failed to start, since the next would fail in the same way.
static CANNOT_START: AtomicBool = AtomicBool::new(false);

/// Whether pools can have workers. The first time that they cannot, the console is told why.
pub(crate) fn are_available() -> bool {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);

    let obstacle = if !cfg!(target_feature = "atomics") {
        "the module was built without atomics and shared memory; see docs/web.md"
    } else if !crate::global::is_isolated() {
        "the page is not cross-origin isolated; serve it over HTTPS with the headers \
         `Cross-Origin-Opener-Policy: same-origin` and `Cross-Origin-Embedder-Policy: require-corp`"
    } else {
        return !CANNOT_START.load(Relaxed);
    };
    if !HAS_WARNED.swap(true, Relaxed) {
        web_sys::console::warn_1(&format!("framemill runs on one thread: {obstacle}").into());
    }
    false
}
