//! No core idles while there is work that it may take. "N at once" means that N jobs meet at a gate.

use super::pool_of;
use crate::gate::Gate;
use framemill::Pool;
use framemill::graph::Graph;
use framemill::jobs::{Config, Scope, Tuner};
use framemill_acceptance::{Backend, Case, cases};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    deep_joins_find_idle_workers,
    late_workers_take_a_busy_owners_joins,
    a_list_of_joins_stays_shared_to_its_end,
    any_two_leaves_of_a_reduction_overlap,
    large_closures_are_shared,
    bounded_recursion_in_a_scope_does_not_allocate,
    tuner_notices_a_spike,
    caller_leaves_a_loop_for_its_own_node,
    woken_workers_get_their_cores_back,
];

/// How many of two or more leaves go to the first closure of a join.
type Split = fn(usize) -> usize;

const EVEN: Split = |leaves| leaves / 2;
const FOUR_TO_ONE: Split = |leaves| leaves * 4 / 5;
const REST_THEN_ITEM: Split = |leaves| leaves - 1;
const ITEM_THEN_REST: Split = |_| 1;

fn tree(pool: &Pool, leaves: Range<usize>, split: Split, leaf: &(dyn Fn(usize) + Sync)) {
    if leaves.len() == 1 {
        return leaf(leaves.start);
    }
    let cut = leaves.start + split(leaves.len());
    pool.join(
        || tree(pool, leaves.start..cut, split, leaf),
        || tree(pool, cut..leaves.end, split, leaf),
    );
}

/// Runs `corner` under `depth` joins whose other halves do nothing.
fn in_a_corner(pool: &Pool, depth: usize, corner: &(dyn Fn() + Sync)) {
    match depth {
        0 => corner(),
        _ => _ = pool.join(|| in_a_corner(pool, depth - 1, corner), || ()),
    }
}

fn deep_joins_find_idle_workers(backend: &dyn Backend) {
    let pool = pool_with_at_least(backend, 7);
    for _ in 0..5 {
        // The only eight slow leaves run at once, at the start, middle or end of the tree. They must be
        // the first of a subtree. Otherwise a thread could run a quick half, and wait for one whose slow
        // leaves others had all taken: it may help with nothing else, so only seven would meet.
        // In `REST_THEN_ITEM` the first slow leaf is its owner's, since thieves take the last ones first.
        let ends = [(EVEN, 248), (FOUR_TO_ONE, 245), (REST_THEN_ITEM, 248), (ITEM_THEN_REST, 248)];
        for (split, end) in ends {
            for slow in [0..8, 104..112, end..end + 8] {
                let gate = Gate::default();
                let leaf = |at| {
                    if slow.contains(&at) {
                        gate.meet(8);
                    }
                };
                tree(&pool, 0..256, split, &leaf);
                assert_eq!(gate.count(), 8);
            }
        }
        for depth in [20, 200] {
            let gate = Gate::default();
            in_a_corner(&pool, depth, &|| tree(&pool, 0..8, EVEN, &|_| gate.meet(8)));
            assert_eq!(gate.count(), 8);
        }
    }
}

/// The backend's pool, so that stalls apply, if that has `workers`.
fn pool_with_at_least(backend: &dyn Backend, workers: usize) -> Pool {
    let pool = backend.pool();
    if pool.workers() >= workers { pool } else { pool_of(workers, Config::new()) }
}

/// Nobody is hungry while the owner forks, and it forks no more once anybody is.
fn late_workers_take_a_busy_owners_joins(_: &dyn Backend) {
    let pool = pool_of(7, Config::new());
    for _ in 0..20 {
        let [held, forked, all] = [(); 3].map(|()| Gate::default());
        pool.scope(|scope| {
            for _ in 0..7 {
                scope.spawn(|| {
                    held.raise();
                    forked.wait_for(1);
                });
            }
            held.wait_for(7);
            let leaf = |_| {
                forked.raise();
                all.meet(8);
            };
            in_a_corner(&pool, 20, &|| tree(&pool, 0..8, REST_THEN_ITEM, &leaf));
        });
        assert_eq!(all.count(), 8);
    }
}

/// Two threads take the rest from each other, so each waits inside its last wait, ever deeper.
fn a_list_of_joins_stays_shared_to_its_end(_: &dyn Backend) {
    let pool = framemill::PoolBuilder::new().workers(1).stack_size(8 << 20).build().unwrap();
    let pairs: Vec<Gate> = (0..60).map(|_| Gate::default()).collect();
    tree(&pool, 0..120, ITEM_THEN_REST, &|at| pairs[at / 2].meet(2));
    assert!(pairs.iter().all(|pair| pair.count() == 2));
}

fn any_two_leaves_of_a_reduction_overlap(backend: &dyn Backend) {
    let pool = pool_with_at_least(backend, 1);
    for slow in [[0, 1], [0, 31], [500, 501], [1022, 1023]] {
        let gate = Gate::default();
        let map = |at: Range<usize>| {
            if slow.contains(&at.start) {
                gate.meet(2);
            }
            at.len()
        };
        assert_eq!(pool.reduce(0..1024, 1, map, |a, b| a + b), 1024);
    }
}

const SIDE: usize = 512;

fn fill<'s>(scope: &'s Scope<'s, '_>, visits: &'s [AtomicU32], x: usize, y: usize) {
    for (x, y) in [(x + 1, y), (x.wrapping_sub(1), y), (x, y + 1), (x, y.wrapping_sub(1))] {
        if x < SIDE && y < SIDE && visits[y * SIDE + x].fetch_add(1, SeqCst) == 0 {
            scope.spawn(move || fill(scope, visits, x, y));
        }
    }
}

fn large_closures_are_shared(backend: &dyn Backend) {
    let pool = pool_of(63, Config::new());
    let gate = &Gate::default();
    let intact = &AtomicUsize::new(0);
    pool.scope(|scope| {
        // Enough to go round the queue several times.
        for job in 0..2000_usize {
            let captured: [u8; 1024] = std::array::from_fn(|at| (job + at) as u8);
            scope.spawn(move || {
                gate.meet(64);
                let is_intact = (job..).zip(captured).all(|(sum, byte)| byte == sum as u8);
                intact.fetch_add(usize::from(is_intact), SeqCst);
            });
        }
    });
    assert_eq!(intact.load(SeqCst), 2000);

    let alone = Pool::single_threaded(|| Duration::ZERO, Config::new());
    for pool in [backend.pool(), alone] {
        let visits: Vec<_> = (0..SIDE * SIDE).map(|_| AtomicU32::new(0)).collect();
        let before = backend.heap().live();
        pool.scope(|scope| fill(scope, &visits, SIDE / 2, SIDE / 2));
        // Each cell's job ran once, and visited each of its neighbours.
        let total: u32 = visits.iter().map(|visits| visits.load(SeqCst)).sum();
        assert_eq!(total as usize, 4 * SIDE * SIDE - 4 * SIDE + 4);
        assert!(backend.heap().live() < before + 4096, "what spilled has been freed");
    }
}

fn bounded_recursion_in_a_scope_does_not_allocate(backend: &dyn Backend) {
    fn divide<'s>(scope: &'s Scope<'s, '_>, depth: usize, leaves: &'s AtomicUsize) {
        if depth == 0 {
            leaves.fetch_add(1, SeqCst);
            return;
        }
        for _ in 0..2 {
            scope.spawn(move || divide(scope, depth - 1, leaves));
        }
    }

    let pool = backend.pool();
    let leaves = AtomicUsize::new(0);
    let before = backend.heap().allocations();
    pool.scope(|scope| divide(scope, 15, &leaves));
    assert_eq!(backend.heap().allocations(), before);
    assert_eq!(leaves.into_inner(), 1 << 15);
}

fn tuner_notices_a_spike(backend: &dyn Backend) {
    let pool = pool_with_at_least(backend, 1);
    // The items that show the spike run alone, as nothing could have been known. Two later ones meet.
    for (len, alone) in [(128, 0..1), (128, 1..16), (1000, 0..1), (1000, 400..401)] {
        let tuner = Tuner::new();
        let mut kept = Vec::new();
        for _ in 0..40 {
            pool.collect(0..len, &tuner, &mut kept, Some);
        }
        let gate = Gate::default();
        pool.collect(0..len, &tuner, &mut kept, |at| {
            if alone.contains(&at) {
                thread::sleep(Duration::from_millis(40) / alone.len() as u32);
            } else if at >= len / 2 {
                gate.meet(2);
            }
            (at % 3 > 0).then_some(at)
        });
        assert!(kept.into_iter().eq((0..len).filter(|at| at % 3 > 0)));
    }
}

fn caller_leaves_a_loop_for_its_own_node(_: &dyn Backend) {
    const ITEMS: usize = 100_000;

    #[derive(Default)]
    struct Frame {
        started: Gate,
        caller_helps: Gate,
        rendered: AtomicBool,
        items: AtomicUsize,
    }

    let pool = pool_of(2, Config::new());
    let caller = thread::current().id();
    let mut graph = Graph::builder();
    let frame = graph.key::<Frame>("frame");
    // This forces the next two onto the workers.
    graph.node("events").run_on_caller(frame.read(), |_, frame| frame.started.meet(3));
    graph.node("particles").run(frame.read(), move |pool, frame| {
        frame.started.meet(3);
        pool.for_each(0..ITEMS, 1, |_| {
            frame.items.fetch_add(1, SeqCst);
            if thread::current().id() == caller {
                frame.caller_helps.raise();
            }
            if !frame.rendered.load(SeqCst) {
                thread::sleep(Duration::from_micros(100));
            }
        });
    });
    graph.node("culling").run(frame.read(), |_, frame| {
        frame.started.meet(3);
        frame.caller_helps.wait_for(1);
    });
    graph.node("render").after("culling").run_on_caller(frame.read(), |_, frame| {
        assert!(frame.items.load(SeqCst) < ITEMS, "the caller stayed for the whole loop");
        frame.rendered.store(true, SeqCst);
    });
    let state = Frame::default();
    graph.build().unwrap().frame().share(frame, &state).run(&pool).unwrap();
    assert_eq!(state.items.into_inner(), ITEMS);
}

/// A waker narrows a worker's affinity for a moment. No job may see that, nor pass it on to a thread.
fn woken_workers_get_their_cores_back(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let cores = || thread::available_parallelism().unwrap();
    let all = cores();
    for _ in 0..50 {
        thread::sleep(Duration::from_millis(1));
        let gate = Gate::default();
        pool.for_each(0..2, 1, |_| {
            gate.meet(2);
            assert_eq!(cores(), all);
        });
    }
}
