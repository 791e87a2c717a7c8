//! Loom models of the real queue, completion, sleep and shutdown code. A lost wake-up shows as a
//! deadlock, and a missing ordering as a race on a [`Watched`] value or on the work itself.

use crate::jobs::loom_support::{
    Flag, Meeting, Watched, model, spawn, with_shutdown, with_workers,
};
use crate::jobs::{Config, Helper};
use alloc::vec::Vec;
use core::ops::ControlFlow;
use loom::sync::{Arc, Mutex};

#[test]
fn a_loop_runs_each_item_once() {
    model(3, || {
        with_workers(1, Config::new(), |pool| {
            let items: [Watched; 3] = Default::default();
            pool.for_each(&items, 1, Watched::add);
            assert!(items.iter().all(|item| item.get() == 1));
        });
    });
}

/// The owner wakes two at most, so the third worker is woken by a visitor.
#[test]
fn visitors_wake_further_workers() {
    model(0, || {
        with_workers(3, Config::new(), |pool| {
            let meeting = Meeting::default();
            pool.for_each(0..4, 1, |_| meeting.of(4));
        });
    });
}

/// Two thieves compete for one slot and its cursors.
#[test]
fn two_thieves_share_a_loop() {
    model(1, || {
        with_workers(2, Config::new(), |pool| {
            let items: [Watched; 3] = Default::default();
            pool.for_each(&items, 1, Watched::add);
            assert!(items.iter().all(|item| item.get() == 1));
        });
    });
}

/// Queueing a load races with the job that fills the cap: one of the two wakes the other worker.
#[test]
fn a_load_gets_its_place() {
    model(1, || {
        with_workers(2, Config::new(), |pool| {
            let loaded = alloc::sync::Arc::new(Meeting::default());
            let [awaited, reached] = [loaded.clone(), loaded.clone()];
            pool.spawn(1, move |_| awaited.of(3)).unwrap();
            pool.spawner().spawn_load(0, move |_| {
                reached.of(3);
                ControlFlow::Break(())
            });
            loaded.of(3);
        });
    });
}

#[test]
fn a_background_job_wakes_a_worker() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let ran = Arc::new(Flag::default());
            let raised = ran.clone();
            let mut steps = 0..1;
            let step = move |_: &_| match steps.next() {
                Some(_) => ControlFlow::Continue(raised.raise()),
                None => ControlFlow::Break(7),
            };
            let job = pool.spawn_steps(0, step).unwrap();
            ran.wait();
            assert_eq!(job.wait(), Ok(7));
        });
    });
}

/// Shutdown races with the worker going to sleep, and with a job starting.
#[test]
fn shutdown_wakes_the_worker() {
    model(2, || {
        let job = with_shutdown(1, Config::new(), |pool| pool.spawn(0, |_| ()).unwrap());
        assert!(job.is_finished());
    });
}

/// An offer races with the helper's leaving: it is either seen, or calls the hook again.
#[test]
fn a_leaving_helper_misses_nothing() {
    model(2, || {
        let threads = Arc::new(Mutex::new(Vec::new()));
        let started = threads.clone();
        let hook = move |helper: Helper| {
            let thread = loom::thread::spawn(|| helper.help());
            started.lock().unwrap().push(thread);
        };
        with_workers(0, Config::new().helpers(1, hook), |pool| {
            for _ in 0..2 {
                let stolen = Flag::default();
                pool.join(|| stolen.wait(), || stolen.raise());
            }
        });
        let threads = core::mem::take(&mut *threads.lock().unwrap());
        threads.into_iter().for_each(|thread| thread.join().unwrap());
    });
}

/// Two callers take turns at one seat.
#[test]
fn a_seat_passes_between_callers() {
    model(2, || {
        with_workers(0, Config::new(), |pool| {
            let work = |pool: &crate::jobs::Pool| {
                let value = Watched::default();
                pool.scope(|scope| scope.spawn(|| value.add()));
                assert_eq!(value.get(), 1);
            };
            let callers = [pool.view(), pool.view()].map(|view| spawn(move || work(&view)));
            callers.into_iter().for_each(|caller| caller.join().unwrap());
        });
    });
}
