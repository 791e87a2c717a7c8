//! Background jobs on a pool with no workers.

use crate::tools::pool_with_clock;
use crate::{Backend, Case, cases};
use alloc::{sync::Arc, task::Wake, vec::Vec};
use core::ops::ControlFlow;
use core::pin::Pin;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use core::task::{Context, Poll, Waker};
use core::time::Duration;
use framemill_core::jobs::{Config, Pool};

pub(crate) const CASES: &[Case] =
    cases![background_runs_when_pumped, equal_priorities_take_turns, job_handles_are_futures];

fn background_runs_when_pumped(backend: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    let turns = Arc::new(AtomicU32::new(0));
    let take_turn = || {
        let turns = turns.clone();
        move |_: &Pool| turns.fetch_add(1, Relaxed)
    };
    let jobs: Vec<_> =
        [0, 5, -3, 5, 9].map(|priority| pool.spawn(priority, take_turn()).unwrap()).into();
    assert!(!jobs.iter().any(|job| job.is_finished()));
    jobs[4].cancel();
    assert_eq!(Arc::strong_count(&turns), 5, "a cancelled closure is dropped at once");
    assert_eq!(pool.pump(Duration::ZERO), 1);
    assert_eq!(pool.pump(Duration::from_millis(1)), 3);
    let order: Vec<_> = jobs.into_iter().map(|job| job.wait().ok()).collect();
    assert_eq!(order, [Some(2), Some(0), Some(3), Some(1), None]);

    // Steps of 1 ms keep an allowance of 3, and yield to a higher priority in between.
    let clock = micros.clone();
    let step = move |_: &Pool| {
        let elapsed = clock.fetch_add(1000, Relaxed) + 1000;
        if elapsed < 10_000 { ControlFlow::Continue(()) } else { ControlFlow::Break(elapsed) }
    };
    let long = pool.spawn_steps(0, step.clone()).unwrap();
    assert_eq!((pool.pump(Duration::from_millis(3)), micros.load(Relaxed)), (3, 3000));
    let urgent = pool.spawner().spawn(1, take_turn()).unwrap();
    assert_eq!((pool.pump(Duration::ZERO), urgent.is_finished()), (1, true));
    assert_eq!(long.wait(), Ok(10_000));

    micros.store(0, Relaxed);
    let abandoned = pool.spawn_steps(0, step).unwrap();
    pool.pump(Duration::ZERO);
    abandoned.cancel();
    assert_eq!((pool.pump(Duration::MAX), abandoned.wait().ok()), (0, None));

    let pool = backend.pool();
    let forks = |pool: &Pool| pool.reduce(0..1000, 10, |at| at.len(), |a, b| a + b);
    assert_eq!(pool.spawn(0, forks).unwrap().wait(), Ok(1000));
}

fn equal_priorities_take_turns(_: &dyn Backend) {
    let (pool, _) = pool_with_clock(Config::new());
    let digits = Arc::new(AtomicU32::new(0));
    let jobs = [(0, 1), (0, 2), (-1, 9), (0, 3)].map(|(priority, digit)| {
        let digits = digits.clone();
        let endless = move |_: &Pool| {
            digits.store(digits.load(Relaxed) * 10 + digit, Relaxed);
            ControlFlow::<()>::Continue(())
        };
        pool.spawn_steps(priority, endless).unwrap()
    });
    (0..4).for_each(|_| _ = pool.pump(Duration::ZERO));
    // A handle finds its job whichever turn that now has.
    jobs[0].cancel();
    assert!(jobs[0].is_finished());
    (0..4).for_each(|_| _ = pool.pump(Duration::ZERO));
    assert_eq!(digits.load(Relaxed), 12_312_323);
}

fn job_handles_are_futures(_: &dyn Backend) {
    struct Wakes(AtomicU32);

    impl Wake for Wakes {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Relaxed);
        }
    }

    let (pool, _) = pool_with_clock(Config::new());
    let wakes = Arc::new(Wakes(AtomicU32::new(0)));
    let waker = Waker::from(wakes.clone());
    let mut cx = Context::from_waker(&waker);
    let mut jobs = [1, 2].map(|value| pool.spawn(0, move |_| value).unwrap());
    assert!(jobs.iter_mut().all(|job| Pin::new(job).poll(&mut cx).is_pending()));
    pool.pump(Duration::ZERO);
    assert_eq!(wakes.0.load(Relaxed), 1);
    assert_eq!(Pin::new(&mut jobs[0]).poll(&mut cx), Poll::Ready(Ok(1)));
    drop(pool);
    assert_eq!(wakes.0.load(Relaxed), 2);
    assert!(matches!(Pin::new(&mut jobs[1]).poll(&mut cx), Poll::Ready(Err(_))));
}
