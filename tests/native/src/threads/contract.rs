//! The frame contract, forced with gates.

use super::{pool_of, workers};
use crate::gate::Gate;
use framemill::Pool;
use framemill::graph::Graph;
use framemill::jobs::{Config, Tuner};
use framemill_acceptance::{Backend, Case, cases};
use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

pub(crate) const CASES: &[Case] = cases![
    wait_runs_only_descendants,
    caller_finishes_alone,
    frame_never_runs_background,
    background_forks_count_against_the_cap,
    idle_workers_steal,
    every_worker_can_be_woken,
    no_lost_wakeup,
    caller_bound_nodes_stay,
    many_callers_share_one_pool,
];

fn me() -> ThreadId {
    thread::current().id()
}

fn wait_runs_only_descendants(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let caller = me();
    let [thief_is_free, inner_offered, inner_held, grandchild_ran] =
        [(); 4].map(|()| Gate::default());
    let (waiting, intruders) = (AtomicBool::new(false), AtomicUsize::new(0));
    let outer_item = || {
        intruders.fetch_add(usize::from(me() == caller && waiting.load(SeqCst)), SeqCst);
    };
    let stolen_half = || {
        assert_ne!(me(), caller);
        inner_held.raise();
        // Only the waiting caller is free to run the second half, which the first waits for.
        let grandchild = || (grandchild_ran.raise(), me()).1;
        let ((), ran_on) = pool.join(|| grandchild_ran.wait_for(1), grandchild);
        assert_eq!(ran_on, caller);
        // Time for the waiter to look around again, with nothing of its own to take.
        thread::sleep(Duration::from_millis(5));
    };
    // The thief is kept busy until the inner join is on offer, so that is what it takes.
    pool.scope(|outer| {
        outer.spawn(|| (thief_is_free.raise(), inner_offered.wait_for(1)).1);
        thief_is_free.wait_for(1);
        let own_half = || {
            inner_offered.raise();
            inner_held.wait_for(1);
            (0..20).for_each(|_| outer.spawn(outer_item));
            waiting.store(true, SeqCst);
        };
        pool.join(own_half, stolen_half);
        waiting.store(false, SeqCst);
    });
    assert_eq!(intruders.into_inner(), 0);
}

/// Holds every worker in a background job until the gate is raised.
fn hold_workers(pool: &Pool) -> Arc<Gate> {
    let (held, release) = (Arc::new(Gate::default()), Arc::new(Gate::default()));
    for _ in 0..pool.workers() {
        let (held, release) = (held.clone(), release.clone());
        pool.spawn(0, move |_| (held.raise(), release.wait_for(1))).unwrap();
    }
    held.wait_for(pool.workers());
    release
}

/// Every kind of frame work, nested. Returns the threads that took part.
pub(super) fn frame(pool: &Pool) -> HashSet<ThreadId> {
    let threads = Mutex::new(HashSet::new());
    let mut graph = Graph::builder();
    let seen = graph.key::<Mutex<HashSet<ThreadId>>>("seen");
    for name in ["a", "b", "c"] {
        graph.node(name).run(seen.read(), |pool, seen| {
            let note = || seen.lock().unwrap().insert(me());
            pool.scope(|scope| {
                scope.spawn(|| pool.for_each(0..50, 1, |_| _ = pool.join(note, note)));
                assert_eq!(pool.reduce(0..50, 1, |at| (note(), at.len()).1, |a, b| a + b), 50);
            });
        });
    }
    graph.build().unwrap().frame().share(seen, &threads).run(pool).unwrap();
    threads.into_inner().unwrap()
}

fn caller_finishes_alone(backend: &dyn Backend) {
    let workers = workers(backend, 1);
    let pool = pool_of(workers, Config::new().background_cap(workers));
    let release = hold_workers(&pool);
    assert_eq!(frame(&pool), HashSet::from([me()]));
    release.raise();
}

fn frame_never_runs_background(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 1), Config::new());
    let (caller, frames) = (me(), Arc::new(Gate::default()));
    let jobs: Vec<_> = (1..=20)
        .map(|turn| {
            let frames = frames.clone();
            // Each outlasts a frame, so a frame that ran one would never end.
            let long = move |pool: &Pool| {
                pool.for_each(0..8, 1, |_| (frames.wait_for(turn), assert_ne!(me(), caller)).0);
            };
            pool.spawn(0, long).unwrap()
        })
        .collect();
    while !jobs.iter().all(|job| job.is_finished()) {
        frame(&pool);
        frames.raise();
    }
    jobs.into_iter().for_each(|job| job.wait().unwrap());
}

fn background_forks_count_against_the_cap(_: &dyn Backend) {
    let pool = pool_of(6, Config::new());
    let counts = Arc::new((AtomicUsize::new(0), AtomicUsize::new(0), Gate::default()));
    let fork = move |counts: Arc<(AtomicUsize, AtomicUsize, Gate)>, pool: &Pool| {
        let (running, most, three_at_once) = &*counts;
        pool.for_each(0..40, 1, |_| {
            most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
            three_at_once.meet(3);
            thread::sleep(Duration::from_micros(200));
            running.fetch_sub(1, SeqCst);
        });
    };
    let jobs =
        [counts.clone(), counts.clone()].map(|c| pool.spawn(0, move |p| fork(c, p)).unwrap());
    while !jobs.iter().all(|job| job.is_finished()) {
        thread::yield_now();
    }
    assert_eq!(counts.1.load(SeqCst), 3, "half of six workers");
}

fn idle_workers_steal(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 1), Config::new());
    // The costly item ends only when all the others have, so another thread must do them.
    for costly in [0, 499, 500, 999] {
        let done = Gate::default();
        pool.for_each(
            0..1000,
            1,
            |at| if at == costly { done.wait_for(999) } else { done.raise() },
        );
    }
    let halves = Gate::default();
    let (first, second) = pool.join(|| (halves.meet(2), me()).1, || (halves.meet(2), me()).1);
    assert_ne!(first, second);

    // Known costs are shared too, from sleep, and so is a tuned loop before and after its first timing.
    let (tuner, slow) = (Tuner::new(), Duration::from_millis(1));
    for _ in 0..3 {
        let (by_cost, by_tuner) = (Gate::default(), Gate::default());
        thread::sleep(slow);
        pool.for_each(0..2, slow, |_| by_cost.meet(2));
        pool.for_each(0..2, &tuner, |_| (by_tuner.meet(2), thread::sleep(slow)).0);
    }
}

fn every_worker_can_be_woken(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 3), Config::new());
    let threads = pool.workers() + 1;
    let mut graph = Graph::builder();
    let gate = graph.key::<Gate>("gate");
    for node in 0..threads {
        graph.node(node.to_string()).run(gate.read(), move |_, gate| gate.meet(threads));
    }
    let mut graph = graph.build().unwrap();
    for _ in 0..20 {
        let [in_loop, in_scope, in_graph] = [(); 3].map(|()| Gate::default());
        pool.for_each(0..threads, 1, |_| in_loop.meet(threads));
        pool.scope(|scope| (0..threads).for_each(|_| scope.spawn(|| in_scope.meet(threads))));
        graph.frame().share(gate, &in_graph).run(&pool).unwrap();
    }
}

fn no_lost_wakeup(backend: &dyn Backend) {
    let spin = Duration::from_micros(8);
    let pool = pool_of(workers(backend, 1).min(2), Config::new().spin(spin));
    let dawdle = |time: Duration| {
        let began = Instant::now();
        while began.elapsed() < time {}
    };
    // Work arrives before, as and after the worker gives up spinning; a waiter spins six times as long.
    for step in 0..2000 {
        let delay = spin * (step % 200) / 100;
        dawdle(delay);
        let job = pool.spawn(0, |_| ()).unwrap();
        while !job.is_finished() {
            thread::yield_now();
        }
        dawdle(delay);
        let second_ran = Gate::default();
        pool.join(|| second_ran.wait_for(1), || (second_ran.raise(), dawdle(delay * 6)));
    }
}

fn caller_bound_nodes_stay(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 1), Config::new());
    let (caller, draws) = (me(), Rc::new(Cell::new(0)));
    let mut graph = Graph::builder();
    let gates = graph.key::<[Gate; 2]>("gates");
    let host = graph.key::<Rc<Cell<u32>>>("host");
    // A node that holds the caller at a gate forces the node it meets onto a worker.
    let on_worker = |turn: usize| {
        move |_: &Pool, gates: &[Gate; 2]| (gates[turn].meet(2), assert_ne!(me(), caller)).0
    };
    graph.node("hold 1").run_on_caller(gates.read(), |_, gates| gates[0].meet(2));
    graph.node("cull").run(gates.read(), on_worker(0));
    let counted = draws.clone();
    graph.node("draw").after("cull").run_on_caller(host.write(), move |_, host| {
        assert_eq!(me(), caller);
        counted.set(counted.get() + 1);
        host.set(host.get() + 1);
    });
    graph.node("hold 2").after("draw").run_on_caller(gates.read(), |_, gates| gates[1].meet(2));
    graph.node("audio").after("draw").run(gates.read(), on_worker(1));
    let (mut graph, mut renderer) = (graph.build().unwrap(), Rc::new(Cell::new(0)));
    for _ in 0..1000 {
        graph
            .frame()
            .share(gates, &Default::default())
            .lend(host, &mut renderer)
            .run(&pool)
            .unwrap();
    }
    assert_eq!((draws.get(), renderer.get()), (1000, 1000));
}

fn many_callers_share_one_pool(backend: &dyn Backend) {
    // More callers than seats, so some work alone; and a second pool inside the first.
    let (pool, other) = (backend.pool_with(Config::new().callers(2)), backend.pool());
    let start = Gate::default();
    thread::scope(|threads| {
        for _ in 0..5 {
            threads.spawn(|| {
                start.meet(5);
                for _ in 0..20 {
                    assert!(!frame(&pool).is_empty());
                    let inner = |at: std::ops::Range<usize>| {
                        other.reduce(at, 3, |at| at.sum::<usize>(), |a, b| a + b)
                    };
                    assert_eq!(pool.reduce(0..100, 10, inner, |a, b| a + b), 4950);
                }
            });
        }
    });
}
