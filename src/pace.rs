//! Cuts a long load into steps, so that with no workers it is spread over many pumps.

use core::future::poll_fn;
use core::task::Poll;

/// The work of one step, in bytes read or written. That is a few hundred microseconds, and a yield
/// costs about one.
const STEP_BYTES: u64 = 256 << 10;

/// Counts the work since the loader last yielded.
#[derive(Default)]
pub(crate) struct Pace {
    bytes: u64,
}

impl Pace {
    /// Counts work that has been done.
    pub(crate) fn add(&mut self, bytes: u64) {
        self.bytes = self.bytes.saturating_add(bytes);
    }

    /// Yields if a step's work has been done. Call it before each piece of work.
    pub(crate) async fn pause(&mut self) {
        if self.bytes < STEP_BYTES {
            return;
        }
        self.bytes = 0;
        let mut has_yielded = false;
        poll_fn(|context| {
            if has_yielded {
                return Poll::Ready(());
            }
            has_yielded = true;
            // Nothing else will wake the loader, so it asks to be polled again itself.
            context.waker().wake_by_ref();
            Poll::Pending
        })
        .await;
    }
}
