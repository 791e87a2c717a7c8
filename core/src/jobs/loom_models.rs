//! Loom models of the real queue, completion, sleep and shutdown code. A lost wake-up shows as a
//! deadlock, and a missing ordering as a race on a [`Watched`] value or on the work itself.

use crate::jobs::loom_support::{Flag, Watched, model, spawn, with_shutdown, with_workers};
use crate::jobs::{Config, Helper};
use alloc::vec::Vec;
use core::ops::ControlFlow;
use loom::sync::{Arc, Mutex};

/// JobRef, entering, closing and leaving, with the slot used twice.
#[test]
fn join_hands_over_and_back() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let value = Watched::default();
            for _ in 0..2 {
                value.add();
                pool.join(|| (), || value.add());
            }
            assert_eq!(value.get(), 4);
        });
    });
}

/// The worker must wake for the offer, and the owner for the worker's leaving.
#[test]
fn no_wake_is_lost() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let stolen = Flag::default();
            pool.join(|| stolen.wait(), || stolen.raise());
        });
    });
}

/// Only the sleeping owner is free to run the grandchild.
#[test]
fn a_waiter_wakes_for_a_descendant() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let (stolen, helped) = (Flag::default(), Flag::default());
            let child = || (stolen.raise(), pool.join(|| helped.wait(), || helped.raise()));
            pool.join(|| stolen.wait(), child);
        });
    });
}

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

/// Cells are filled, emptied and reused, from the body and from a job.
#[test]
fn a_scope_runs_each_job_once() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let items: [Watched; 3] = Default::default();
            pool.scope(|scope| {
                scope.spawn(|| items[0].add());
                scope.spawn(|| (items[1].add(), scope.spawn(|| items[2].add())).0);
            });
            assert!(items.iter().all(|item| item.get() == 1));
        });
    });
}

/// A spawn races with the visitor that is draining and closing the slot. Only it can run the job.
#[test]
fn a_closing_scope_is_reopened() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let (inside, ran, value) = (Flag::default(), Flag::default(), Watched::default());
            loom::stop_exploring();
            pool.scope(|scope| {
                scope.spawn(|| (inside.raise(), loom::explore()).0);
                inside.wait();
                value.add();
                scope.spawn(|| (value.add(), ran.raise()).0);
                ran.wait();
            });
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
                pool.join(|| (), || value.add());
                assert_eq!(value.get(), 1);
            };
            let callers = [pool.view(), pool.view()].map(|view| spawn(move || work(&view)));
            callers.into_iter().for_each(|caller| caller.join().unwrap());
        });
    });
}
