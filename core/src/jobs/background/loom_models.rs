//! Loom models of suspended jobs: a wake that races with the poll, and with a thread that waits.

use crate::jobs::Config;
use crate::jobs::loom_support::{model, pool, spawn};
use crate::sync::{AtomicBool, Ordering::Relaxed};
use alloc::sync::Arc;
use core::future::poll_fn;
use core::task::Poll;
use core::time::Duration;

/// The event has no ordering of its own, so only the waker can make it visible.
#[test]
fn a_wake_during_a_poll_is_not_lost() {
    model(2, || {
        let pool = pool(0, Config::new());
        let has_happened = Arc::new(AtomicBool::new(false));
        let mut source = None;
        let future = poll_fn(move |cx| {
            if has_happened.load(Relaxed) {
                return Poll::Ready(source.take());
            }
            let has_happened = has_happened.clone();
            let waker = cx.waker().clone();
            source.get_or_insert_with(|| {
                // A wake for no reason, so that a second poll races with the real one.
                waker.wake_by_ref();
                spawn(move || {
                    has_happened.store(true, Relaxed);
                    waker.wake();
                })
            });
            Poll::Pending
        });
        let source = pool.spawn_future(0, future).unwrap().wait().unwrap();
        source.unwrap().join().unwrap();
    });
}

/// Another thread may run either prerequisite, and then leaves the rest to the waiter.
#[test]
fn a_waiter_gets_past_prerequisites_that_another_thread_runs() {
    model(1, || {
        let pool = Arc::new(pool(0, Config::new()));
        let [first, second] = [(); 2].map(|()| pool.spawn(0, |_| ()).unwrap());
        let other_pool = pool.clone();
        let other = spawn(move || _ = other_pool.pump(Duration::ZERO));
        let last = pool.background(0).after(&second).after(&first).run(|_| ()).unwrap();
        assert_eq!(last.wait(), Ok(()));
        other.join().unwrap();
    });
}
