//! Loops, joins and scopes give the sequential result.

use super::particles::Particles;
use super::pools;
use crate::meeting::Meeting;
use crate::tools::{Dice, stir};
use crate::{Backend, Case, cases};
use alloc::{boxed::Box, format, string::String, vec, vec::Vec};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;
use framemill_core::jobs::{Config, Pool, Scope, Tuner};

pub(crate) const CASES: &[Case] = cases![
    parallel_equals_sequential,
    chunks_and_scratch_cover_every_item,
    tuples_of_any_shape_stay_in_step,
    float_sum_has_fixed_shape,
    collect_keeps_order,
    full_queue_never_blocks,
    scope_takes_any_closure,
];

fn parallel_equals_sequential(backend: &dyn Backend) {
    let mut hash = 0;
    for (pool, count) in
        pools(backend).iter().flat_map(|p| [0, 1, 2, 1021, 100_000].map(|n| (p, n)))
    {
        let mut expected = Particles::new(count);
        let mut actual = expected.clone();
        let tuner = Tuner::new();
        for round in 0..9 {
            expected.x.iter_mut().zip(&mut expected.vx).for_each(Particles::step);
            let items = (&mut actual.x, &mut actual.vx);
            match round {
                0..5 => {
                    let grain = [1, 7, 1024, 99_999, usize::MAX][round];
                    let meeting = Meeting::in_loop(pool, count, grain);
                    pool.for_each(items, grain, |particle| {
                        meeting.arrive();
                        Particles::step(particle);
                    });
                    meeting.assert_met();
                }
                // With a cost or a tuner as the grain, the pool may rightly choose not to share.
                5 => pool.for_each(items, Duration::from_nanos(50), Particles::step),
                _ => pool.for_each(items, &tuner, Particles::step),
            }
            let same =
                |a: &[f32], b: &[f32]| a.iter().zip(b).all(|(a, b)| a.to_bits() == b.to_bits());
            assert!(
                same(&actual.x, &expected.x) && same(&actual.vx, &expected.vx),
                "{count}, {round}"
            );
        }
        hash = actual.hash();
    }
    backend.digest("particles", hash);
}

fn chunks_and_scratch_cover_every_item(backend: &dyn Backend) {
    for pool in pools(backend) {
        let mut cells = vec![(0, 0); 1000];
        pool.for_each_chunk((&mut cells, 5..1005), 64, |start, (chunk, numbers)| {
            assert_eq!(numbers.start, start + 5);
            chunk.fill((start, numbers.len()));
        });
        let chunk_of = |at: usize| (at / 64 * 64, if at < 960 { 64 } else { 40 });
        assert!(cells.into_iter().eq((0..1000).map(chunk_of)));

        for values in [1, 2, 40] {
            let mut seen = vec![Vec::new(); values];
            pool.for_each_with(0..1000, 3, &mut seen, |seen, at| seen.push(at));
            let mut all = seen.concat();
            all.sort_unstable();
            assert!(all.into_iter().eq(0..1000));
        }
    }
}

/// The widest tuple, with a nested one, offset ranges, and items of no size.
fn tuples_of_any_shape_stay_in_step(backend: &dyn Backend) {
    for (pool, len) in pools(backend).iter().flat_map(|pool| [0, 1, 333].map(|len| (pool, len))) {
        let (numbers, mut units): (Vec<usize>, _) = ((0..len).collect(), vec![(); len]);
        let [mut a, mut b, mut c, mut d] = [(); 4].map(|()| vec![0; len]);
        let nested = (&mut c, (7..7 + len, &mut d));
        let items = (0..len, &mut a, &numbers, &mut units, &mut b, nested, 3..3 + len, &numbers);
        pool.for_each(items, 10, |(at, a, number, (), b, (c, (seventh, d)), third, again)| {
            (*a, *b, *c, *d) = (at, *number, seventh - 7, third - 3 + again - at);
        });
        assert!([a, b, c, d].iter().all(|column| *column == numbers));
    }
}

fn float_sum_has_fixed_shape(backend: &dyn Backend) {
    let mut dice = Dice(2);
    let values: Vec<f32> =
        (0..50_000).map(|_| dice.unit() * (1 << dice.below(24)) as f32).collect();
    let sum = |chunk: &[f32]| chunk.iter().sum::<f32>();
    fn by_halves(leaves: &[f32]) -> f32 {
        let (left, right) = leaves.split_at(leaves.len() / 2);
        if left.is_empty() { right[0] } else { by_halves(left) + by_halves(right) }
    }
    let expected = |chunk| by_halves(&values.chunks(chunk).map(sum).collect::<Vec<_>>()).to_bits();
    assert_ne!(
        expected(100),
        sum(&values).to_bits(),
        "the order must matter for this to be a test"
    );

    for pool in pools(backend) {
        for _ in 0..10 {
            let meeting = Meeting::on(&pool);
            let meet_and_sum = |chunk: &[f32]| {
                meeting.arrive();
                sum(chunk)
            };
            let total = pool.reduce(&values, 100, meet_and_sum, |a, b| a + b);
            meeting.assert_met();
            assert_eq!(total.to_bits(), expected(100));
        }
        // The documented chunk for a cost: at the floor, in between, and at the ceiling.
        for (nanos, chunk) in [(2, 2000), (100, 195), (10_000, 50), (900_000, 1)] {
            let total = pool.reduce(&values, Duration::from_nanos(nanos), sum, |a, b| a + b);
            assert_eq!(total.to_bits(), expected(chunk), "{nanos} ns");
        }
        let shape = |len| -> String {
            pool.reduce(0..len, 2, |at| format!("{at:?}"), |a, b| format!("({a} {b})"))
        };
        assert_eq!(shape(0), "0..0");
        assert_eq!(shape(9), "((0..2 2..4) (4..6 (6..8 8..9)))");
    }
    let mixed = backend.pool().reduce(&values, 7, |chunk| sum(chunk).to_bits().into(), stir);
    backend.digest("reduction", mixed);
}

fn collect_keeps_order(backend: &dyn Backend) {
    for pool in pools(backend) {
        let mut kept = vec![Box::new(usize::MAX)];
        for (len, every) in
            [(0, 1), (1, 1), (1000, 1), (1000, 2000), (20_011, 3), (255, 2), (257, 2)]
        {
            let select = |at: usize| stir(0, at as u64).is_multiple_of(every).then(|| Box::new(at));
            let expected: Vec<_> = (0..len).filter_map(select).collect();
            for grain in [1, 64, usize::MAX] {
                let meeting = Meeting::in_loop(&pool, len, grain);
                pool.collect(0..len, grain, &mut kept, |at| {
                    meeting.arrive();
                    select(at)
                });
                meeting.assert_met();
                assert_eq!(kept, expected);
            }
            pool.collect(0..len, &Tuner::new(), &mut kept, select);
            assert_eq!(kept, expected);
        }
    }
}

fn full_queue_never_blocks(backend: &dyn Backend) {
    let pool = backend.pool_with(Config::new().queue_capacity(4).background_capacity(4));
    let ran = AtomicUsize::new(0);
    let submit_all = || {
        pool.scope(|scope| (0..10_000).for_each(|_| scope.spawn(|| _ = ran.fetch_add(1, Relaxed))));
    };
    fn nest(pool: &Pool, depth: usize, job: &(dyn Fn() + Sync)) {
        pool.for_each(0..2, 1, |at| match (at, depth) {
            (0, 0) => job(),
            (0, _) => nest(pool, depth - 1, job),
            _ => {}
        });
    }
    submit_all();
    nest(&pool, 1, &submit_all);
    nest(&pool, 10, &submit_all);
    assert_eq!(ran.into_inner(), 30_000);

    // Background work comes back instead. The seeded pool has no worker to empty the queue.
    let pool = backend.pool_with(Config::new().background_capacity(4).seed(0));
    let refusals = |pool: &Pool| {
        let refused = (0..10_000).filter_map(|at| pool.spawn(0, move |_| at).err());
        refused.map(|refused| refused.into_inner()(pool)).eq(4..10_000)
    };
    assert!(refusals(&pool));
    assert_eq!(pool.pump(Duration::MAX), 4);
    assert_eq!(pool.spawn(0, refusals).unwrap().wait(), Ok(true));
}

fn scope_takes_any_closure(backend: &dyn Backend) {
    #[repr(align(64))]
    struct Aligned(usize);

    fn chain<'scope>(scope: &'scope Scope<'scope, '_>, left: usize, total: &'scope AtomicUsize) {
        if left > 0 {
            total.fetch_add(1, Relaxed);
            scope.spawn(move || chain(scope, left - 1, total));
        }
    }

    let total = &AtomicUsize::new(0);
    let result = backend.pool().scope(|scope| {
        let (fits, too_large, aligned) = ([1_u8; 104], [1_u8; 500], Aligned(1000));
        scope.spawn(move || _ = total.fetch_add(fits.iter().filter(|&&b| b == 1).count(), Relaxed));
        scope.spawn(move || {
            _ = total.fetch_add(too_large.iter().filter(|&&b| b == 1).count(), Relaxed)
        });
        scope.spawn(move || {
            assert!(core::ptr::from_ref(&aligned).is_aligned());
            total.fetch_add(aligned.0, Relaxed);
        });
        // Jobs that each spawn the next must not pile up on the stack.
        chain(scope, 100_000, total);
        "done"
    });
    assert_eq!((result, total.load(Relaxed)), ("done", 101_604));
}
