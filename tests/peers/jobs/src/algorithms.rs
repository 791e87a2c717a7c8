//! `sort-*`, `scan`, `extend` and `handles`. `cpp/algorithms.hpp` has the same data.

use crate::libraries::{chunk_counts, framemill, in_rayon};
use crate::work::{Random, US, compute};
use framemill::jobs::{ExtendBuffer, JobBuffer, SortBuffer};
use harness::{Entries, serve_mean, serve_median, time};
use rayon::prelude::*;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub fn enter(entries: &mut Entries) {
    sort_keys(entries);
    sort_by(entries);
    scan(entries);
    extend(entries);
    entries.add("handles", "framemill", "", handles);
    entries
        .add("handles", "sequential", "", || serve_mean(US, || (0..JOBS).for_each(|_| compute(1))));
}

/// Times `work` on a fresh copy of `input`, and checks what it leaves.
fn in_place<T: Copy>(input: &[T], is_right: impl Fn(&[T]) -> bool, mut work: impl FnMut(&mut [T])) {
    let mut items = input.to_vec();
    serve_median(US, || {
        items.copy_from_slice(input);
        let nanos = time(|| work(&mut items));
        assert!(is_right(&items));
        nanos
    });
}

#[derive(Clone, Copy)]
struct DrawCall {
    key: u64,
    _arguments: [u32; 6],
}

fn random_key(random: &mut Random) -> u64 {
    let high = random.below(1 << 32) as u64;
    high << 32 | random.below(1 << 32) as u64
}

/// Two passes of unequal size, 40 shaders, 1,000 materials and a depth, with unused bits between them.
fn packed_key(random: &mut Random) -> u64 {
    let pass = usize::from(random.below(8) == 0);
    let shader = random.below(40);
    let material = shader * 25 + random.below(25);
    (pass << 60 | shader << 48 | material << 32 | random.below(1 << 24)) as u64
}

fn sort_keys(entries: &mut Entries) {
    fn measure(key: fn(&mut Random) -> u64, sort: impl FnMut(&mut [DrawCall])) {
        let mut random = Random(1);
        let call = |_| DrawCall { key: key(&mut random), _arguments: [0; 6] };
        let calls: Vec<_> = (0..100_000).map(call).collect();
        in_place(&calls, |calls| calls.is_sorted_by_key(|call| call.key), sort);
    }
    for (case, key) in [("random", random_key as fn(&mut _) -> _), ("packed", packed_key)] {
        let row = format!("sort-keys/{case}");
        entries.add(&row, "framemill", "", move || {
            let pool = framemill();
            let mut buffer = SortBuffer::new();
            measure(key, |calls| pool.radix_sort(calls, &mut buffer, |call| call.key));
        });
        entries.add(&row, "rayon", "unstable", move || {
            in_rayon(|| measure(key, |calls| calls.par_sort_unstable_by_key(|call| call.key)));
        });
        entries.add(&row, "rayon", "stable", move || {
            in_rayon(|| measure(key, |calls| calls.par_sort_by_key(|call| call.key)));
        });
        entries.add(&row, "sequential", "", move || {
            measure(key, |calls| calls.sort_unstable_by_key(|call| call.key));
        });
    }
}

fn sort_by(entries: &mut Entries) {
    type Shape = fn(&mut Random, u64) -> u64;
    fn measure(shape: Shape, sort: impl FnMut(&mut [u64])) {
        let mut random = Random(1);
        let items: Vec<_> = (0..1_000_000).map(|at| shape(&mut random, at)).collect();
        in_place(&items, <[u64]>::is_sorted, sort);
    }
    let shapes: [(&str, Shape); 3] = [
        ("random", |random, _| random_key(random)),
        ("sorted", |_, at| at),
        ("few", |random, _| random.below(16) as u64),
    ];
    for (name, shape) in shapes {
        let row = format!("sort-by/stable-{name}");
        entries.add(&row, "framemill", "", move || {
            let pool = framemill();
            let mut buffer = SortBuffer::new();
            measure(shape, |items| pool.sort_by(items, &mut buffer, u64::cmp));
        });
        entries.add(&row, "rayon", "", move || {
            in_rayon(|| measure(shape, |items| items.par_sort_by(u64::cmp)));
        });
        entries.add(&row, "sequential", "", move || measure(shape, <[u64]>::sort));

        let row = format!("sort-by/unstable-{name}");
        entries.add(&row, "framemill", "", move || {
            let pool = framemill();
            measure(shape, |items| pool.sort_unstable_by(items, u64::cmp));
        });
        entries.add(&row, "rayon", "", move || {
            in_rayon(|| measure(shape, |items| items.par_sort_unstable_by(u64::cmp)));
        });
        entries.add(&row, "sequential", "", move || measure(shape, <[u64]>::sort_unstable));
    }
}

/// From 0 to 8.
fn counts(len: usize) -> Vec<u32> {
    let mut random = Random(1);
    (0..len).map(|_| random.below(9) as u32).collect()
}

fn scan(entries: &mut Entries) {
    fn in_order(values: &mut [u32]) {
        let mut sum = 0;
        for value in values {
            sum += std::mem::replace(value, sum);
        }
    }
    fn measure(scan: impl FnMut(&mut [u32])) {
        let counts = counts(1_000_000);
        let mut offsets = counts.clone();
        in_order(&mut offsets);
        in_place(&counts, |values| values == offsets, scan);
    }
    entries.add("scan", "framemill", "", || {
        let pool = framemill();
        measure(|values| _ = pool.scan_exclusive(values, 0, |a, b| a + b));
    });
    entries.add("scan", "sequential", "", || measure(in_order));
}

fn extend(entries: &mut Entries) {
    type Pair = (u32, u32);
    fn results((item, &count): (usize, &u32)) -> impl Iterator<Item = Pair> {
        (0..count).map(move |number| (item as u32, number))
    }
    fn measure(mut extend: impl FnMut(&[u32], &mut Vec<Pair>)) {
        let counts = counts(100_000);
        let expected: Vec<_> = counts.iter().enumerate().flat_map(results).collect();
        let mut output = Vec::new();
        serve_median(US, || {
            output.clear();
            let nanos = time(|| extend(&counts, &mut output));
            assert!(output == expected);
            nanos
        });
    }
    entries.add("extend", "framemill", "", || {
        let pool = framemill();
        let mut buffer = ExtendBuffer::new();
        measure(|counts, output| {
            let items = (0..counts.len(), counts);
            pool.extend(items, 1024, output, &mut buffer, |item, sink| sink.extend(results(item)));
        });
    });
    for chunks in chunk_counts([1, 4, 32]) {
        entries.add("extend", "rayon", &format!("{chunks} chunks"), move || {
            in_rayon(|| {
                measure(|counts, output| {
                    let items = counts.par_iter().enumerate().with_min_len(counts.len() / chunks);
                    output.par_extend(items.flat_map_iter(results));
                });
            });
        });
    }
    entries.add("extend", "sequential", "", || {
        measure(|counts, output| {
            counts.iter().enumerate().for_each(|item| output.extend(results(item)));
        });
    });
}

const JOBS: usize = 1000;

fn handles() {
    #[derive(Default)]
    #[repr(align(64))]
    struct Runs(AtomicU64);

    let mut random = Random(1);
    let two_before = |job: usize| {
        let first = random.below(job);
        [first, (first + 1 + random.below(job - 1)) % job]
    };
    let inputs: Vec<_> = (2..JOBS).map(two_before).collect();
    let runs: Vec<_> = (0..JOBS).map(|_| Runs::default()).collect();
    let work = |job: usize| {
        let Runs(runs) = &runs[job];
        move |()| {
            compute(1);
            runs.store(runs.load(Relaxed) + 1, Relaxed);
        }
    };
    let pool = framemill();
    let mut buffer = JobBuffer::new(JOBS);
    let mut frames = 0;
    serve_mean(US, || {
        pool.frame_jobs(&mut buffer, |jobs| {
            let mut ids = Vec::with_capacity(JOBS);
            ids.extend([0, 1].map(|job| jobs.start((), work(job)).unwrap().id()));
            for (job, inputs) in (2..).zip(&inputs) {
                ids.push(jobs.start(inputs.map(|input| ids[input]), work(job)).unwrap().id());
            }
        });
        frames += 1;
    });
    assert!(frames > 0 && runs.iter().all(|runs| runs.0.load(Relaxed) == frames));
}
