//! Background jobs that wait for others or for a waker, and long loops.

use crate::tools::pool_with_clock;
use crate::{Backend, Case, cases};
use alloc::{sync::Arc, vec, vec::Vec};
use core::future::{pending, poll_fn};
use core::ops::ControlFlow;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::task::Poll;
use core::time::Duration;
use framemill_core::jobs::{Config, Job, JobContext, Pool};
use spin::mutex::SpinMutex;

pub(crate) const CASES: &[Case] = cases![
    a_job_starts_after_others,
    cancellation_reaches_dependents,
    a_job_that_gives_up_starts_no_other,
    futures_run_only_when_woken,
    a_job_reports_its_progress,
    a_long_loop_keeps_its_steps_short,
];

fn a_job_starts_after_others(backend: &dyn Backend) {
    let (pool, _) = pool_with_clock(Config::new());
    let turns = Arc::new(AtomicU32::new(0));
    let take_turn = || {
        let turns = turns.clone();
        move |_: &JobContext| turns.fetch_add(1, Relaxed)
    };
    let low = pool.background(0).run(take_turn()).unwrap();
    let high = pool.background(1).run(take_turn()).unwrap();
    let both = pool.background(9).after(&low).after(&high).after(&low).run(take_turn()).unwrap();
    assert_eq!(pool.pump(Duration::MAX), 3);
    let late = pool.background(0).after(&both).run(take_turn()).unwrap();
    assert_eq!([high, low, both, late].map(|job| job.wait().unwrap()), [0, 1, 2, 3]);

    // A wait runs the prerequisites, even another pool's, and no other job.
    let (other_pool, _) = pool_with_clock(Config::new());
    let stranger = pool.background(9).run(take_turn()).unwrap();
    let first = other_pool.background(0).run(take_turn()).unwrap();
    assert_eq!(pool.background(0).after(&first).run(take_turn()).unwrap().wait(), Ok(5));
    assert!(!stranger.is_finished());

    let pool = backend.pool();
    let len = if backend.is_small() { 500 } else { 4000 };
    let first = pool.background(0).run(take_turn()).unwrap();
    let follow = |last: Job<u32>, _| pool.background(0).after(&last).run(take_turn()).unwrap();
    assert_eq!((0..len).fold(first, follow).wait(), Ok(6 + len));
}

fn cancellation_reaches_dependents(_: &dyn Backend) {
    let (pool, _) = pool_with_clock(Config::new().background_capacity(4));
    let held = Arc::new(());
    let after = |other: &Job<()>| {
        let held = held.clone();
        pool.background(0).after(other).run(move |_| drop(held))
    };
    let first = pool.spawn_future(0, pending()).unwrap();
    let second = after(&first).unwrap();
    let third = after(&second).unwrap();
    let other = after(&first).unwrap();
    assert_eq!(pool.pump(Duration::MAX), 1);
    assert!(after(&first).is_err(), "suspended jobs count against the capacity");
    other.cancel();
    assert!(other.is_finished() && !first.is_finished());
    first.cancel();
    assert!(third.wait().is_err() && second.wait().is_err());
    assert_eq!(Arc::strong_count(&held), 1);

    let first = pool.spawn_future(0, pending()).unwrap();
    let second = after(&first).unwrap();
    pool.pump(Duration::MAX);
    drop(pool);
    assert!(first.wait().is_err() && second.wait().is_err());
    assert_eq!(Arc::strong_count(&held), 1);
}

fn a_job_that_gives_up_starts_no_other(_: &dyn Backend) {
    let (pool, _) = pool_with_clock(Config::new());
    let handle = Arc::new(SpinMutex::<Option<Job<bool>>>::new(None));
    let own_handle = handle.clone();
    let save = pool.background(0).run(move |job| {
        job.set_progress(0.5);
        own_handle.lock().as_ref().unwrap().cancel();
        job.is_cancelled()
    });
    let save = save.unwrap();
    let upload = pool.background(0).after(&save).run(|_| ()).unwrap();
    *handle.lock() = Some(save);
    pool.pump(Duration::MAX);
    let save = handle.lock().take().unwrap();
    assert_eq!(save.progress(), 0.5);
    assert_eq!(save.wait(), Ok(true));
    assert!(upload.wait().is_err());

    // Cancelling a job that has finished takes nothing back.
    let save = pool.background(0).run(|_| ()).unwrap();
    pool.pump(Duration::MAX);
    save.cancel();
    assert_eq!(pool.background(0).after(&save).run(|_| ()).unwrap().wait(), Ok(()));
}

fn futures_run_only_when_woken(backend: &dyn Backend) {
    let (pool, _) = pool_with_clock(Config::new());
    let (slow_pool, _) = pool_with_clock(Config::new());
    let slow = slow_pool.spawn(0, |_| 20).unwrap();
    let future = pool.spawner().spawn_future(0, async { slow.await.unwrap() + 1 }).unwrap();
    assert_eq!([pool.pump(Duration::MAX), pool.pump(Duration::MAX)], [1, 0]);
    slow_pool.pump(Duration::MAX);
    assert_eq!((pool.pump(Duration::MAX), future.wait()), (1, Ok(21)));

    let mut polls = 0;
    let yielding = poll_fn(move |cx| {
        polls += 1;
        cx.waker().wake_by_ref();
        cx.waker().wake_by_ref();
        if polls < 5 { Poll::Pending } else { Poll::Ready(()) }
    });
    pool.spawn_future(0, yielding).unwrap();
    assert_eq!(pool.pump(Duration::MAX), 5);

    let pool = backend.pool();
    let sum = pool.background(0).run_future(|job| async move {
        let parts: Vec<_> = (0..50).map(|n| job.pool().spawn(0, move |_| n).unwrap()).collect();
        let mut sum = 0;
        for part in parts {
            sum += part.await.unwrap();
        }
        sum
    });
    assert_eq!(sum.unwrap().wait(), Ok(1225));
}

fn a_job_reports_its_progress(_: &dyn Backend) {
    let (pool, _) = pool_with_clock(Config::new());
    let mut reports = [0.25, f32::NAN, 7.0, 0.5].into_iter();
    let job = pool.background(0).run_steps(move |job| match reports.next() {
        Some(progress) => {
            job.set_progress(progress);
            ControlFlow::Continue(())
        }
        None => ControlFlow::Break(job.is_cancelled()),
    });
    let job = job.unwrap();
    for expected in [0.0, 0.25, 0.0, 1.0, 0.5, 1.0] {
        assert_eq!(job.progress(), expected);
        pool.pump(Duration::ZERO);
    }
    assert_eq!(job.wait(), Ok(false));
}

fn a_long_loop_keeps_its_steps_short(backend: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    let clock = micros.clone();
    // Items that cost nothing are followed by ones that cost 100 µs.
    let light = move |at: usize, texel: &mut usize| {
        clock.fetch_add(if at < 900 { 0 } else { 100 }, Relaxed);
        *texel += at;
    };
    let bake = pool.background(0).run_loop(vec![0; 1000], light.clone()).unwrap();
    for step in 1..=20 {
        assert!(!bake.is_finished());
        pool.pump(Duration::ZERO);
        assert_eq!(micros.load(Relaxed), step * 500);
        assert_eq!(bake.progress(), (900 + 5 * step) as f32 / 1000.0);
    }
    assert!(bake.wait().unwrap().into_iter().eq(0..1000));

    let bake = pool.background(0).run_loop(vec![0; 1000], light).unwrap();
    pool.pump(Duration::ZERO);
    bake.cancel();
    assert!(bake.wait().is_err());

    let pool: Pool = backend.pool();
    for len in [0, 1, 40_000] {
        let bake = pool.background(0).run_loop(vec![0; len], |at, texel| *texel += at);
        assert!(bake.unwrap().wait().unwrap().into_iter().eq(0..len));
    }
}
