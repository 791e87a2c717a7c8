//! Futures, prerequisites and long loops, on real threads.

use super::background::load_by_ticking;
use super::lifecycle::planted;
use super::pool_of;
use crate::Planted;
use crate::gate::Gate;
use framemill::jobs::{Config, JobContext};
use framemill_acceptance::{Backend, Case, cases};
use std::future::poll_fn;
use std::ops::ControlFlow;
use std::panic::panic_any;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::task::{Poll, Waker};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    a_future_is_woken_from_any_thread,
    a_job_can_wait_for_one_with_prerequisites,
    a_panic_cancels_the_jobs_after_it,
    a_running_job_sees_that_it_is_cancelled,
    a_long_loop_lets_frames_and_loads_through,
];

/// The wakes race with the polls, and with a thread that waits.
fn a_future_is_woken_from_any_thread(backend: &dyn Backend) {
    const WAKES: usize = 300;
    let pool = backend.pool();
    let events = Arc::new(AtomicUsize::new(0));
    let (send, wakers) = mpsc::channel::<Waker>();
    let seen = events.clone();
    let future = poll_fn(move |cx| {
        if seen.load(SeqCst) == WAKES {
            return Poll::Ready(());
        }
        send.send(cx.waker().clone()).unwrap();
        Poll::Pending
    });
    let job = pool.spawn_future(0, future).unwrap();
    let source = thread::spawn(move || {
        for waker in wakers {
            events.fetch_add(1, SeqCst);
            waker.wake();
        }
    });
    assert_eq!(job.wait(), Ok(()));
    source.join().unwrap();
}

/// The waiting job holds the only worker, so nobody else could run the prerequisites.
fn a_job_can_wait_for_one_with_prerequisites(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let (send, result) = mpsc::channel();
    let outer = pool.spawn(0, move |pool| {
        let mut steps = 0..3;
        let step =
            move |_: &_| steps.next().map_or(ControlFlow::Break(()), |_| ControlFlow::Continue(()));
        let first = pool.spawn_steps(0, step).unwrap();
        let second = pool.spawn(0, |_| ()).unwrap();
        let last = pool.background(0).after(&first).after(&second).run(|_| 7).unwrap();
        send.send(last.wait()).unwrap();
    });
    outer.unwrap();
    assert_eq!(result.recv().unwrap(), Ok(7));
}

fn a_panic_cancels_the_jobs_after_it(backend: &dyn Backend) {
    let pool = backend.pool();
    let bad = pool.spawn_future(0, async { panic_any(Planted(1)) }).unwrap();
    let after = pool.background(0).after::<()>(&bad).run(|_| ()).unwrap();
    assert!(after.wait().is_err());
    assert_eq!(planted(|| _ = bad.wait()), Planted(1));
}

fn a_running_job_sees_that_it_is_cancelled(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let begun = Arc::new(Gate::default());
    let until_cancelled = || {
        let begun = begun.clone();
        move |job: &JobContext| {
            begun.raise();
            while !job.is_cancelled() {
                thread::yield_now();
            }
            "gave up"
        }
    };
    let job = pool.background(0).run(until_cancelled()).unwrap();
    begun.wait_for(1);
    job.cancel();
    assert_eq!(job.wait(), Ok("gave up"));

    let job = pool.background(0).run(until_cancelled()).unwrap();
    begun.wait_for(2);
    drop(pool);
    assert_eq!(job.wait(), Ok("gave up"));
}

fn a_long_loop_lets_frames_and_loads_through(_: &dyn Backend) {
    for (workers, cap) in [(1, 1), (4, 2)] {
        // A cap that is set leaves loads no place of their own, so they too need the loop to give way.
        let pool = pool_of(workers, Config::new().background_cap(cap));
        let begun = Arc::new(Gate::default());
        let gate = begun.clone();
        // So many that the loop would outlast the watchdog.
        let bake = pool.background(-1).run_loop(vec![(); 1_000_000], move |_, ()| {
            gate.raise();
            thread::sleep(Duration::from_millis(1));
        });
        let bake = bake.unwrap();
        begun.wait_for(1);
        let frame = Gate::default();
        pool.for_each(0..workers + 1, 1, |_| frame.meet(workers + 1));
        load_by_ticking(&pool);
        bake.cancel();
        assert!(bake.wait().is_err());
    }
}
