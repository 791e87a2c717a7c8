//! Panics, drops and the builder.

use super::{pool_of, workers};
use crate::Planted;
use crate::gate::Gate;
use framemill::graph::Graph;
use framemill::jobs::{Config, Tuner};
use framemill::{Pool, PoolBuilder, StartError};
use framemill_acceptance::{Backend, Case, cases};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    panic_reaches_its_owner,
    panic_drops_every_closure_once,
    panic_skips_dependents,
    second_panics_do_not_abort,
    waiter_runs_its_job_past_the_cap,
    workers_take_over_from_a_pump,
    workers_outlive_a_destructor_panic,
    drop_joins_workers,
    drop_wakes_waiters,
    builder_sets_up_threads,
    bad_input_is_named,
];

pub(super) fn planted(job: impl FnOnce()) -> Planted {
    *catch_unwind(AssertUnwindSafe(job)).unwrap_err().downcast().unwrap()
}

fn panic_reaches_its_owner(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 2), Config::new());
    let done = AtomicBool::new(false);
    thread::scope(|threads| {
        threads.spawn(|| {
            while !done.load(SeqCst) {
                assert_eq!(pool.reduce(0..1000, 10, |at| at.len(), |a, b| a + b), 1000);
                thread::yield_now();
            }
        });
        // Both halves are running when one panics: first the stolen half, then the owner's.
        for round in 0..100 {
            let (both, sibling_ended) = (Gate::default(), AtomicBool::new(false));
            let half = |half: usize| {
                both.meet(2);
                if half == round % 2 {
                    panic_any(Planted(round));
                }
                thread::sleep(Duration::from_micros(200));
                sibling_ended.store(true, SeqCst);
            };
            let caught = planted(|| match round / 2 % 3 {
                0 => _ = pool.join(|| half(0), || half(1)),
                1 => pool.for_each(0..2, 1, half),
                _ => pool.scope(|scope| (scope.spawn(|| half(1)), half(0)).1),
            });
            assert_eq!((caught, sibling_ended.into_inner()), (Planted(round), true));
        }
        done.store(true, SeqCst);
    });
    let job = pool.spawn(0, |_| panic_any(Planted(7))).unwrap();
    assert_eq!(planted(|| job.wait().unwrap()), Planted(7));
}

fn panic_drops_every_closure_once(backend: &dyn Backend) {
    let pool = backend.pool();
    let token = Arc::new(());
    for fuse in 0..100 {
        let burn = |at: usize| assert!(at != fuse || panic_any(Planted(at)));
        let spawn_all = || {
            pool.scope(|scope| {
                for at in 0..100 {
                    let token = token.clone();
                    scope.spawn(move || (burn(at), drop(token)).0);
                }
            });
        };
        assert_eq!(planted(spawn_all), Planted(fuse));
        let mut kept = Vec::new();
        planted(|| pool.collect(0..100, 7, &mut kept, |at| (burn(at), Some(token.clone())).1));
        drop(kept);
        planted(|| _ = pool.reduce(0..100, 1, |at| (burn(at.start), token.clone()).1, |a, _| a));
        let (first, second) = (token.clone(), token.clone());
        planted(|| _ = pool.join(move || (burn(fuse), first), move || second));
        assert_eq!(Arc::strong_count(&token), 1);
    }
}

/// While one panic is on its way, closures that never ran and other panics' payloads are dropped.
fn second_panics_do_not_abort(_: &dyn Backend) {
    /// A guard that keeps quiet during a panic if it is polite.
    struct Bomb {
        is_polite: bool,
    }

    impl Drop for Bomb {
        fn drop(&mut self) {
            assert!(self.is_polite && thread::panicking() || panic_any(Planted(99)));
        }
    }

    let pool = pool_of(1, Config::new());
    for is_polite in [true, false] {
        // The worker's job panics with a sibling queued, and then perhaps the owner does too.
        for owner_panics in [false, true] {
            let gate = Gate::default();
            let caught = planted(|| {
                pool.scope(|scope| {
                    scope.spawn(|| {
                        gate.meet(2);
                        gate.meet(4);
                        panic_any(Planted(1));
                    });
                    gate.meet(2);
                    let bomb = Bomb { is_polite };
                    scope.spawn(move || std::mem::forget(bomb));
                    gate.raise();
                    assert!(!owner_panics || panic_any(Planted(2)));
                    thread::sleep(Duration::from_millis(5));
                });
            });
            assert_eq!(caught, Planted(1 + usize::from(owner_panics)));
        }
        let bomb = Bomb { is_polite };
        let second = move || std::mem::forget(bomb);
        assert_eq!(planted(|| _ = pool.join(|| panic_any(Planted(3)), second)), Planted(3));
    }

    // The worker's panic carries a payload that panics as it drops.
    let owner = thread::current().id();
    for way in 0..2 {
        let both = Gate::default();
        let half = || {
            both.meet(2);
            assert!(thread::current().id() != owner || panic_any(Planted(4)));
            resume_unwind(Box::new(Bomb { is_polite: false }));
        };
        let caught = planted(|| match way {
            0 => _ = pool.join(half, half),
            _ => pool.for_each(0..2, 1, |_| half()),
        });
        assert_eq!(caught, Planted(4));
    }
}

fn panic_skips_dependents(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut graph = Graph::builder();
    let (fail, ran) = (graph.key::<bool>("fail"), graph.key::<usize>("ran"));
    graph.node("sound").run((), |_, ()| thread::yield_now());
    graph.node("shaky").run(fail.read(), |_, &fail| assert!(!fail || panic_any(Planted(1))));
    graph.node("last").after("sound").after("shaky").run_on_caller(ran.write(), |_, ran| *ran += 1);
    let (mut graph, mut count) = (graph.build().unwrap(), 0);
    for round in 1..=200 {
        planted(|| graph.frame().share(fail, &true).lend(ran, &mut count).run(&pool).unwrap());
        graph.frame().share(fail, &false).lend(ran, &mut count).run(&pool).unwrap();
        assert_eq!(count, round);
    }
}

fn waiter_runs_its_job_past_the_cap(_: &dyn Backend) {
    let pool = pool_of(2, Config::new().background_cap(1));
    let gate = Arc::new(Gate::default());
    let holds = gate.clone();
    let holder = pool.spawn(0, move |_| (holds.raise(), holds.wait_for(2))).unwrap();
    gate.wait_for(1);
    let ran_on = pool.spawn(0, |_| thread::current().id()).unwrap().wait();
    assert_eq!(ran_on, Ok(thread::current().id()));
    gate.raise();
    holder.wait().unwrap();

    // A stepping job that a worker has begun is finished for a sleeping waiter, or cancelled.
    for cancel in [false, true] {
        let steps = Arc::new(Gate::default());
        let counted = steps.clone();
        let step = move |_: &Pool| {
            counted.raise();
            let done = !cancel && counted.count() == 1000;
            if done { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let job = pool.spawn_steps(0, step).unwrap();
        steps.wait_for(1);
        if cancel {
            job.cancel();
        }
        assert_eq!(job.wait().is_err(), cancel);
        assert_eq!(Arc::strong_count(&steps), 1);
    }
}

fn workers_take_over_from_a_pump(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let (gate, (sender, finished)) = (Arc::new(Gate::default()), mpsc::channel());
    let held = gate.clone();
    pool.spawn(0, move |_| (held.raise(), held.wait_for(2))).unwrap();
    gate.wait_for(1);
    // The worker is let go, and falls asleep, while the pump has the job's first step.
    let step = move |_: &Pool| {
        if gate.count() == 2 {
            return sender.send(()).map_or(ControlFlow::Continue(()), ControlFlow::Break);
        }
        gate.raise();
        thread::sleep(Duration::from_millis(20));
        ControlFlow::Continue(())
    };
    pool.spawn_steps(0, step).unwrap();
    assert_eq!(pool.scope(|_| pool.pump(Duration::ZERO)), 1);
    finished.recv().unwrap();
}

fn workers_outlive_a_destructor_panic(_: &dyn Backend) {
    struct Bomb;

    impl Drop for Bomb {
        fn drop(&mut self) {
            panic_any(Planted(0));
        }
    }

    let pool = pool_of(1, Config::new());
    let ((detached, is_detached), (sender, ran)) = (mpsc::channel(), mpsc::channel());
    drop(pool.spawn(0, move |_| (is_detached.recv(), Bomb)));
    detached.send(()).unwrap();
    pool.spawn(0, move |_| sender.send(())).unwrap();
    ran.recv().unwrap();
}

fn drop_joins_workers(backend: &dyn Backend) {
    let workers = workers(backend, 1).min(3);
    let (stopped, token) = (Arc::new(Gate::default()), Arc::new(()));
    let counted = stopped.clone();
    let builder = PoolBuilder::new().workers(workers).on_stop(move |_| counted.raise());
    for round in 1..=1000 {
        let pool = builder.clone().build().unwrap();
        for _ in 0..5 {
            let token = token.clone();
            let endless = move |_: &Pool| (token.clone(), ControlFlow::<()>::Continue(())).1;
            pool.spawn_steps(0, endless).unwrap();
        }
        drop(pool);
        assert_eq!((stopped.count(), Arc::strong_count(&token)), (round * workers, 1));
    }

    let pool = builder.build().unwrap();
    let (give, take) = mpsc::channel::<Pool>();
    let job = pool.spawn(0, move |_| drop(take.recv())).unwrap();
    give.send(pool).unwrap();
    stopped.wait_for(1001 * workers);
    assert!(job.is_finished());
}

fn drop_wakes_waiters(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let (spawner, started) = (pool.spawner(), Arc::new(Gate::default()));
    let steps = started.clone();
    let endless = move |_: &Pool| (steps.raise(), ControlFlow::<()>::Continue(())).1;
    let job = spawner.spawn_steps(0, endless).unwrap();
    started.wait_for(1);
    let waiter = thread::spawn(move || job.wait());
    started.wait_for(1000);
    drop(pool);
    assert!(waiter.join().unwrap().is_err());
    assert!(spawner.spawn(0, |_| ()).unwrap_err().is_closed());
}

fn builder_sets_up_threads(_: &dyn Backend) {
    let log = Arc::new(Mutex::new(Vec::new()));
    let note = |what: &'static str| {
        let log = log.clone();
        move |index| {
            let thread = thread::current();
            log.lock().unwrap().push(format!("{what} {index} on {}", thread.name().unwrap()));
        }
    };
    let builder = PoolBuilder::new().workers(2).name("mill").stack_size(32 << 20);
    let pool = builder.on_start(note("start")).on_stop(note("stop")).build().unwrap();
    assert_eq!(*log.lock().unwrap(), ["start 0 on mill-0", "start 1 on mill-1"]);
    let (sender, receiver) = mpsc::channel();
    // More than a default stack holds.
    let deep = move |_: &Pool| sender.send(std::hint::black_box([1_u8; 4 << 20]).len());
    pool.spawn(0, deep).unwrap();
    assert_eq!(receiver.recv(), Ok(4 << 20));
    drop(pool);
    log.lock().unwrap().sort();
    assert_eq!(log.lock().unwrap()[2..], ["stop 0 on mill-0", "stop 1 on mill-1"]);
}

fn bad_input_is_named(backend: &dyn Backend) {
    let pool = backend.pool();
    let hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(|_| {}));
    let calls: [(&dyn Fn(), &str); 10] = [
        (&|| pool.for_each(0..0, 0, |_| {}), "grain of a loop must be at least one"),
        (&|| pool.reduce(0..9, 0, |_| (), |(), ()| ()), "grain of a loop must be at least one"),
        (&|| pool.for_each(0..9, Duration::ZERO, |_| {}), "cost of an item must be above zero"),
        (&|| pool.for_each((0..9, &[0; 8]), &Tuner::new(), |_| {}), "but have [9, 8]"),
        (&|| pool.for_each_with(0..9, 1, &mut [0; 0], |_, _| {}), "needs at least one"),
        (&|| _ = Config::new().queue_capacity(0), "from 1 to 32, not 0"),
        (&|| _ = Config::new().queue_capacity(33), "from 1 to 32, not 33"),
        (&|| _ = Config::new().background_capacity(0), "capacity must be at least 1"),
        (&|| _ = Config::new().background_cap(0), "cap must be at least 1"),
        (&|| _ = Config::new().callers(0), "at least one caller"),
    ];
    let outcomes = calls.map(|(call, wanted)| (catch_unwind(AssertUnwindSafe(call)), wanted));
    std::panic::set_hook(hook);
    for (outcome, wanted) in outcomes {
        let panic = outcome.expect_err(wanted);
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap();
        assert!(text.contains(wanted), "{text:?} should say {wanted:?}");
    }

    let error = |builder: PoolBuilder| builder.build().unwrap_err();
    assert!(error(PoolBuilder::new().workers(usize::MAX)).to_string().contains("at most 1000"));
    assert!(error(PoolBuilder::new().workers(1).name("a\0b")).to_string().contains("NUL"));
    let stopped = Arc::new(Gate::default());
    let counted = stopped.clone();
    let third_fails = PoolBuilder::new().workers(4).on_stop(move |_| counted.raise());
    let third_fails = third_fails.on_start(|index| assert!(index != 2 || panic_any(Planted(0))));
    assert_eq!(error(third_fails).to_string(), "could not start worker 2: its start hook panicked");
    assert_eq!(stopped.count(), 2);
    // The sanitizers abort where the system would refuse.
    if std::env::var_os("FRAMEMILL_SANITIZER").is_none() {
        let no_such_stack = PoolBuilder::new().workers(1).stack_size(usize::MAX / 4);
        assert!(matches!(error(no_such_stack), StartError::Thread { worker: 0, .. }));
    }
}
