//! Frame jobs on real threads: overlap, what a wait helps with, panics, and the threads' numbers.

use super::lifecycle::planted;
use super::{pool_of, workers};
use crate::Planted;
use crate::gate::Gate;
use framemill::Pool;
use framemill::jobs::{Config, JobBuffer, JobHandle};
use framemill_acceptance::{Backend, Case, cases};
use send_wrapper::SendWrapper;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    frame_jobs_overlap,
    a_wait_helps_only_its_own_jobs,
    a_failed_job_stops_its_dependents,
    an_unwinding_caller_drops_its_jobs,
    a_results_destructor_cannot_take_another_result,
    thread_indices_are_dense_and_distinct,
];

fn frame_jobs_overlap(_: &dyn Backend) {
    let pool = pool_of(7, Config::new());
    let begun = Gate::default();
    let fan = Gate::default();
    pool.frame_jobs(&mut JobBuffer::new(9), |jobs| {
        let root = jobs.start((), |()| begun.meet(2)).unwrap();
        for _ in 0..8 {
            jobs.start(&root, |()| fan.meet(8)).unwrap();
        }
        // The job runs while this thread does something else.
        begun.meet(2);
        while !root.is_done() {
            thread::yield_now();
        }
    });
    assert_eq!(fan.count(), 8);
}

fn a_wait_helps_only_its_own_jobs(_: &dyn Backend) {
    let pool = pool_of(2, Config::new());
    let caller = thread::current().id();
    let [begun, helped, waited] = [(); 3].map(|()| Gate::default());
    let stranger = || {
        assert!(thread::current().id() != caller || waited.count() > 0, "the wait ran a stranger");
        waited.wait_for(1);
    };
    pool.frame_jobs(&mut JobBuffer::new(4), |jobs| {
        // Each of the first two holds a worker, so only the caller can help the second.
        let forks = |()| {
            pool.for_each(0..4, 1, |_| {
                begun.raise();
                stranger();
            });
        };
        let own = |()| {
            begun.raise();
            begun.wait_for(3);
            // The caller is likely to be asleep by now, and to need waking.
            thread::sleep(Duration::from_millis(5));
            pool.for_each(0..2, 1, |_| helped.meet(2));
        };
        let own = jobs.start((), own).unwrap();
        begun.wait_for(1);
        jobs.start((), forks).unwrap();
        begun.wait_for(2);
        jobs.start((), move |()| stranger()).unwrap();
        begun.raise();
        jobs.combine(own).unwrap().wait();
        waited.raise();
    });
}

fn a_failed_job_stops_its_dependents(backend: &dyn Backend) {
    // The last has no platform, so a panic unwinds through its waits.
    let bare = Pool::single_threaded(|| Duration::ZERO, Config::new());
    let mut buffer = JobBuffer::new(8);
    for pool in [backend.pool(), backend.pool_with(Config::new().seed(1)), bare] {
        let held = Arc::new(());
        let ran = AtomicUsize::new(0);
        let holding = || {
            let (held, ran) = (held.clone(), &ran);
            move |()| {
                ran.fetch_add(1, SeqCst);
                held
            }
        };
        pool.frame_jobs(&mut buffer, |jobs| {
            let bad = jobs.start((), |()| -> () { panic_any(Planted(1)) }).unwrap();
            let child = jobs.start(&bad, holding()).unwrap();
            let grandchild = jobs.start(child.id(), holding()).unwrap();
            let bystander = jobs.start((), holding()).unwrap();
            assert_eq!(planted(|| drop(grandchild.wait())), Planted(1));
            let late = jobs.start(bad, holding()).unwrap();
            for failed in [child, late] {
                assert!(catch_unwind(AssertUnwindSafe(|| failed.wait())).is_err());
            }
            bystander.wait();
        });
        assert_eq!((ran.load(SeqCst), Arc::strong_count(&held)), (1, 1));

        let unawaited = planted(|| {
            pool.frame_jobs(&mut buffer, |jobs| {
                let bad = jobs.start((), |()| -> () { panic_any(Planted(2)) }).unwrap();
                jobs.start(bad, holding()).unwrap();
            });
        });
        assert_eq!((unawaited, ran.into_inner(), Arc::strong_count(&held)), (Planted(2), 1, 1));
    }
}

fn an_unwinding_caller_drops_its_jobs(backend: &dyn Backend) {
    struct PanicsAsItDrops(#[allow(dead_code, reason = "it is only held")] Arc<()>);

    impl Drop for PanicsAsItDrops {
        fn drop(&mut self) {
            panic_any(Planted(2));
        }
    }

    let pool = pool_of(workers(backend, 1), Config::new());
    let mut buffer = JobBuffer::new(100);
    let held = Arc::new(());
    let begun = Gate::default();
    let has_ended = AtomicBool::new(false);
    let payload = planted(|| {
        pool.frame_jobs(&mut buffer, |jobs| {
            let running = jobs.start((), |()| {
                begun.raise();
                thread::sleep(Duration::from_millis(5));
                has_ended.store(true, SeqCst);
                PanicsAsItDrops(held.clone())
            });
            let running = running.unwrap().id();
            for _ in 0..99 {
                let held = held.clone();
                jobs.start(running, move |()| held).unwrap();
            }
            begun.wait_for(1);
            panic_any(Planted(1));
        })
    });
    assert_eq!((payload, has_ended.into_inner(), Arc::strong_count(&held)), (Planted(1), true, 1));

    let payload = planted(|| {
        pool.frame_jobs(&mut buffer, |jobs| {
            for _ in 0..3 {
                jobs.start((), |()| PanicsAsItDrops(held.clone())).unwrap();
            }
        });
    });
    assert_eq!((payload, Arc::strong_count(&held)), (Planted(2), 1));
}

fn thread_indices_are_dense_and_distinct(_: &dyn Backend) {
    let pool = pool_of(3, Config::new().callers(1));
    assert_eq!((pool.thread_index(), pool.thread_index_bound()), (Some(0), 5));
    let all_here = Gate::default();
    let indices = Mutex::new(Vec::new());
    let note = || {
        let index = pool.thread_index();
        all_here.meet(5);
        let other_pool = pool_of(0, Config::new());
        other_pool.scope(|_| assert_eq!(pool.thread_index(), index));
        pool.scope(|_| assert_eq!(pool.thread_index(), index));
        indices.lock().unwrap().push(index);
    };
    thread::scope(|threads| {
        threads.spawn(|| {
            assert_eq!(pool.thread_index(), None);
            pool.scope(|_| {
                note();
                let seatless = || pool.scope(|_| pool.thread_index());
                assert_eq!(thread::scope(|threads| threads.spawn(seatless).join().unwrap()), None);
            });
        });
        pool.for_each(0..4, 1, |_| note());
    });
    let mut indices = indices.into_inner().unwrap();
    indices.sort_unstable();
    assert_eq!(indices, [0, 1, 2, 3, 4].map(Some));

    let bare = Pool::single_threaded(|| Duration::ZERO, Config::new());
    assert_eq!((bare.thread_index(), bare.thread_index_bound()), (Some(0), 1));
    assert_eq!(
        thread::scope(|threads| threads.spawn(|| bare.thread_index()).join().unwrap()),
        None
    );
}

fn a_results_destructor_cannot_take_another_result(backend: &dyn Backend) {
    type Carried<'scope> = SendWrapper<JobHandle<'scope, Arc<()>>>;
    struct WaitsOnDrop<'scope>(Arc<Mutex<Option<Carried<'scope>>>>);

    impl Drop for WaitsOnDrop<'_> {
        fn drop(&mut self) {
            let handle = self.0.lock().unwrap().take().unwrap().take();
            assert!(catch_unwind(AssertUnwindSafe(|| handle.wait())).is_err());
        }
    }

    let result = Arc::new(());
    backend.pool().frame_jobs(&mut JobBuffer::new(2), |jobs| {
        let shared = Arc::new(Mutex::new(None));
        let waits = WaitsOnDrop(shared.clone());
        jobs.start((), move |()| waits).unwrap();
        let later = jobs.start((), |()| result.clone()).unwrap();
        *shared.lock().unwrap() = Some(SendWrapper::new(later));
    });
    assert_eq!(Arc::strong_count(&result), 1);
}
