//! Sorts, scans, extends and searches give the sequential result, and allocate nothing once warm.

use super::pools;
use crate::tools::{Dice, hash_floats, stir};
use crate::{Backend, Case, cases};
use alloc::{boxed::Box, vec, vec::Vec};
use core::cmp::{Ordering, Reverse};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;
use framemill_core::jobs::{ExtendBuffer, Pool, SortBuffer, SortKey, Tuner};

pub(crate) const CASES: &[Case] = cases![
    algorithms_equal_sequential,
    every_key_type_sorts_in_its_own_order,
    inconsistent_comparisons_lose_nothing,
    no_input_makes_a_sort_quadratic,
    a_search_stops_early,
];

/// Ways to give item `at` of `len` a key.
const SHAPES: [fn(&mut Dice, u64, u64) -> u64; 8] = [
    |dice, _, _| dice.roll(),
    |dice, _, _| dice.roll() % 5,
    |_, at, _| at,
    |_, at, len| (len - at) / 3,
    |_, at, len| at.min(len - at),
    |_, at, _| at % 4096,
    // Fields with gaps between them, and one value that most items share.
    |dice, _, _| {
        u64::from(dice.below(9) == 0) << 62 | (dice.roll() % 40) << 32 | (dice.roll() % 900)
    },
    |dice, _, _| 1 << dice.below(64),
];

/// Each key, with its position so that the order of equal keys shows.
fn keyed(shape: usize, len: usize) -> Vec<(u64, u32)> {
    let mut dice = Dice(len as u64);
    (0..len as u32).map(|at| (SHAPES[shape](&mut dice, at.into(), len as u64), at)).collect()
}

fn without_allocating<R>(backend: &dyn Backend, work: impl FnOnce() -> R) -> R {
    let before = backend.heap().allocations();
    let result = work();
    assert_eq!(backend.heap().allocations(), before, "it allocated");
    result
}

fn algorithms_equal_sequential(backend: &dyn Backend) {
    let hashes = pools(backend).map(|pool| {
        // A worker allocates as it starts, so each must have started before anything is counted.
        let started = AtomicUsize::new(0);
        pool.for_each(0..pool.workers() + 1, 1, |_| {
            started.fetch_add(1, Relaxed);
            while started.load(Relaxed) <= pool.workers() {
                core::hint::spin_loop();
            }
        });
        let mut hash = 0;
        for len in [0, 1, 2, 13, 100, 4097, 18_000] {
            hash = stir(hash, sorts(backend, &pool, len));
            hash = stir(hash, scans(backend, &pool, len));
            extends(backend, &pool, len);
            searches(backend, &pool, len);
        }
        hash
    });
    assert_eq!(hashes[0], hashes[1]);
    backend.digest("algorithms", hashes[0]);
}

/// Returns a hash of the order that the unstable sort gives.
fn sorts(backend: &dyn Backend, pool: &Pool, len: usize) -> u64 {
    let mut buffer = SortBuffer::new();
    pool.radix_sort(&mut keyed(2, len), &mut buffer, |item| item.0);
    let by_key = |a: &(u64, u32), b: &(u64, u32)| a.0.cmp(&b.0);
    let mut hash = 0;
    for shape in 0..SHAPES.len() {
        let mut expected = keyed(shape, len);
        expected.sort_unstable();

        let mut items = keyed(shape, len);
        without_allocating(backend, || pool.sort_by(&mut items, &mut buffer, by_key));
        assert!(items == expected, "stable, shape {shape}, {len} items");

        let mut items = keyed(shape, len);
        without_allocating(backend, || pool.radix_sort(&mut items, &mut buffer, |item| item.0));
        assert!(items == expected, "radix, shape {shape}, {len} items");

        let mut items = keyed(shape, len);
        without_allocating(backend, || pool.sort_unstable_by(&mut items, by_key));
        assert!(items.is_sorted_by_key(|item| item.0), "unstable, shape {shape}, {len} items");
        hash = items.iter().fold(hash, |hash, item| stir(hash, item.1.into()));
        items.sort_unstable();
        assert!(items == expected, "unstable, shape {shape}, {len} items");
    }
    hash
}

/// Returns a hash of a scan of floats.
fn scans(backend: &dyn Backend, pool: &Pool, len: usize) -> u64 {
    let mut dice = Dice(7);
    // Maps of the form `x * a + b`. Composing them is associative, and their order matters.
    let then = |f: [u32; 2], g: [u32; 2]| {
        [f[0].wrapping_mul(g[0]), f[1].wrapping_mul(g[0]).wrapping_add(g[1])]
    };
    let maps: Vec<_> = (0..len).map(|_| [dice.roll() as u32 | 1, dice.roll() as u32]).collect();
    let mut sums = vec![[1, 0]];
    maps.iter().for_each(|&map| sums.push(then(sums[sums.len() - 1], map)));

    let mut values = maps.clone();
    let total = without_allocating(backend, || pool.scan_exclusive(&mut values, [1, 0], then));
    assert!(values == sums[..len] && total == sums[len]);
    let mut values = maps;
    let total = without_allocating(backend, || pool.scan_inclusive(&mut values, [1, 0], then));
    assert!(values == sums[1..] && total == sums[len]);

    // The shape that the docs promise, written out.
    let mut floats: Vec<f32> = (0..len).map(|_| dice.unit()).collect();
    let mut expected = Vec::new();
    let mut before = 0.0;
    for segment in floats.chunks(4096) {
        expected.extend(segment.iter().scan(before, |sum: &mut f32, value| {
            *sum += value;
            Some(*sum)
        }));
        before += segment.iter().fold(0.0, |sum, value| sum + value);
    }
    pool.scan_inclusive(&mut floats, 0.0, |a, b| a + b);
    assert_eq!(hash_floats(&floats), hash_floats(&expected));
    hash_floats(&floats)
}

fn extends(backend: &dyn Backend, pool: &Pool, len: usize) {
    let results =
        |at: usize| (0..if at == 50 { 700 } else { at * 7 % 5 }).map(move |n| (at + n) as u32);
    let expected: Vec<u32> = [9].into_iter().chain((0..len).flat_map(results)).collect();
    let mut buffer = ExtendBuffer::new();
    let mut output = vec![9];
    pool.extend(0..len, 1, &mut output, &mut buffer, |at, sink| sink.extend(results(at)));
    assert!(output == expected);

    let tuner = Tuner::new();
    for round in 0..4 {
        output.truncate(1);
        without_allocating(backend, || match round {
            0 => pool.extend(0..len, 1000, &mut output, &mut buffer, |at, sink| {
                results(at).for_each(|result| sink.push(result));
            }),
            _ => pool.extend(0..len, &tuner, &mut output, &mut buffer, |at, sink| {
                sink.extend(results(at));
            }),
        });
        assert!(output == expected);
    }
}

fn searches(backend: &dyn Backend, pool: &Pool, len: usize) {
    for first in [0, 1, len / 3, len.saturating_sub(1), len] {
        let expected = (first < len).then_some(first);
        let matches = |at: usize| at == first || at > first && at.is_multiple_of(3);
        let found = without_allocating(backend, || {
            pool.find_first(0..len, Duration::from_nanos(90), |at| matches(at).then_some(at))
        });
        assert_eq!(found, expected);

        let mut visits = vec![0_u8; len];
        let outcome = without_allocating(backend, || {
            pool.try_for_each((0..len, &mut visits), 16, |(at, visits)| {
                *visits += 1;
                if matches(at) { Err(at) } else { Ok(()) }
            })
        });
        assert_eq!(outcome.err(), expected);
        assert!(
            visits.iter().enumerate().all(|(at, &visits)| visits == 1 || at > first && visits == 0)
        );
    }
}

fn every_key_type_sorts_in_its_own_order(backend: &dyn Backend) {
    fn check<K: SortKey + Copy + Send>(
        pool: &Pool,
        key: fn(u64) -> K,
        order: fn(&K, &K) -> Ordering,
    ) {
        let mut dice = Dice(1);
        let extremes = [0, u64::MAX, 1 << 63, 1 << 31, 1 << 15, 1 << 7, u64::MAX >> 1, 0x7F80_0000];
        let bits = (0..500).map(|_| dice.roll()).chain(extremes);
        let mut keys: Vec<K> = bits.map(key).collect();
        pool.radix_sort(&mut keys, &mut SortBuffer::new(), |&key| key);
        assert!(keys.is_sorted_by(|a, b| order(a, b).is_le()), "{}", core::any::type_name::<K>());
    }
    let pool = backend.pool();
    macro_rules! integers {
        ($($type:ty)*) => {$(check(&pool, |bits| bits as $type, Ord::cmp);)*};
    }
    integers!(u8 u16 u32 usize i8 i16 i32 i64 isize);
    check(&pool, |bits| f32::from_bits(bits as u32), f32::total_cmp);
    check(&pool, f64::from_bits, f64::total_cmp);
    check(&pool, |bits| Reverse(bits as i16), Ord::cmp);

    // One buffer serves any type, however it is aligned and however small.
    #[repr(align(256))]
    struct Aligned(u8);
    let mut buffer = SortBuffer::new();
    let mut items: Vec<_> = (0..40).rev().map(Aligned).collect();
    pool.sort_by(&mut items, &mut buffer, |a, b| {
        assert!(core::ptr::from_ref(a).is_aligned());
        a.0.cmp(&b.0)
    });
    assert!(items.iter().map(|item| item.0).eq(0..40));
    pool.sort_by(&mut [(); 100], &mut buffer, |(), ()| Ordering::Less);
    pool.radix_sort(&mut [(); 100], &mut buffer, |()| 0);
}

fn inconsistent_comparisons_lose_nothing(backend: &dyn Backend) {
    const LEN: u32 = 5000;
    let pool = backend.pool();
    let calls = AtomicUsize::new(0);
    let roll = || Dice(calls.fetch_add(1, Relaxed) as u64).roll();
    let answers: [&(dyn Fn() -> Ordering + Sync); 3] =
        [&|| Ordering::Less, &|| (roll() % 3).cmp(&1), &|| (roll() % 50).cmp(&1)];
    let mut buffer = SortBuffer::new();
    for (answer, sort) in answers.into_iter().flat_map(|answer| [0, 1, 2].map(|n| (answer, n))) {
        let mut items: Vec<Box<u32>> = (0..LEN).map(Box::new).collect();
        match sort {
            0 => pool.sort_by(&mut items, &mut buffer, |_, _| answer()),
            1 => pool.sort_unstable_by(&mut items, |_, _| answer()),
            _ => pool.radix_sort(&mut items, &mut buffer, |_| answer() as i8),
        }
        items.sort_unstable();
        assert!(items.iter().map(|item| **item).eq(0..LEN));
    }
}

fn no_input_makes_a_sort_quadratic(backend: &dyn Backend) {
    const LEN: usize = 10_000;
    let pool = backend.pool();
    let count = |shape, is_consistent: bool| {
        let comparisons = AtomicUsize::new(0);
        pool.sort_unstable_by(&mut keyed(shape, LEN), |a, b| {
            comparisons.fetch_add(1, Relaxed);
            if is_consistent { a.0.cmp(&b.0) } else { Ordering::Less }
        });
        comparisons.into_inner() / LEN
    };
    let levels = LEN.ilog2() as usize;
    for shape in 0..SHAPES.len() {
        assert!(count(shape, true) <= 2 * levels, "shape {shape}");
    }
    assert!(count(1, true) <= 6, "five distinct values take a few passes");
    assert!(count(2, true) <= 1, "sorted items take one");
    // Every pivot then seems to be the greatest item.
    assert!(count(0, false) <= 6 * levels);
}

fn a_search_stops_early(backend: &dyn Backend) {
    for pool in pools(backend) {
        let furthest = AtomicUsize::new(0);
        let found = pool.find_first(0..usize::MAX, 10, |at| {
            furthest.fetch_max(at, Relaxed);
            (at >= 3000).then_some(at)
        });
        assert_eq!(found, Some(3000));
        assert!(furthest.into_inner() < 2 * 3000 + 10 * (pool.workers() + 1));
    }
}
