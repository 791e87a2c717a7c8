//! `loop-*` and `reduce`.

use crate::libraries::{
    self, Bevy, Chili, FRAMEMILLS, Forte, Lace, Library, chunk_counts, each_peer, framemill,
    in_rayon, with_chunks,
};
use crate::work::{ROUNDS_16_NS, US, churn};
use framemill::Pool;
use framemill::jobs::{Grain, Tuner};
use harness::{Entries, quantile, serve, serve_mean, threads, time};
use micropool::iter::{ExactParallelSourceExt, IntoExactParallelSource, ParallelIteratorExt};
use rayon::prelude::*;
use std::cell::Cell;
use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

const DT: f32 = 0.5;

pub fn enter(entries: &mut Entries) {
    empty(entries);
    light(entries);
    dear::<true>(entries);
    dear::<false>(entries);
    sweep(entries);
    reduce(entries);
}

fn empty(entries: &mut Entries) {
    const ROW: &str = "loop-empty";
    let item = |at: usize| _ = black_box(at);
    entries.add(ROW, "framemill", "", move || {
        let pool = framemill();
        serve_mean(1.0, || pool.for_each(0..black_box(2), 1, item));
    });
    entries.add(ROW, "rayon", "", move || {
        let indices = || IntoParallelIterator::into_par_iter(0..black_box(2));
        in_rayon(|| serve_mean(1.0, || indices().for_each(item)));
    });
    entries.add(ROW, "micropool", "", move || {
        let pool = libraries::micropool();
        let indices = || IntoExactParallelSource::into_par_iter(0..black_box(2));
        serve_mean(1.0, || indices().with_thread_pool(pool.split_per_item()).for_each(item));
    });
    fn without_loops<L: Library>(entries: &mut Entries) {
        let items = [0, 1].map(|at: usize| move || _ = black_box(at));
        entries
            .add(ROW, L::NAME, "", move || with_chunks::<L>(items.into(), |f| serve_mean(1.0, f)));
    }
    without_loops::<Chili>(entries);
    without_loops::<Forte>(entries);
    without_loops::<Lace>(entries);
    without_loops::<Bevy>(entries);
}

struct Particles([Vec<f32>; 4]);

impl Particles {
    fn new(count: usize) -> Self {
        Self([0.0, 0.0, 1.0, -1.0].map(|value| vec![value; count]))
    }

    fn step(x: &mut [f32], y: &mut [f32], vx: &[f32], vy: &[f32]) {
        for (((x, y), vx), vy) in x.iter_mut().zip(y).zip(vx).zip(vy) {
            *x += vx * DT;
            *y += vy * DT;
        }
    }

    fn step_in_order(&mut self) {
        let [x, y, vx, vy] = &mut self.0;
        Self::step(x, y, vx, vy);
    }

    fn step_on_rayon(&mut self) {
        let [x, y, vx, vy] = &mut self.0;
        IntoParallelIterator::into_par_iter((x, y, &*vx, &*vy)).for_each(|(x, y, vx, vy)| {
            *x += vx * DT;
            *y += vy * DT;
        });
    }

    fn step_on(&mut self, pool: &Pool, grain: impl Grain) {
        let [x, y, vx, vy] = &mut self.0;
        pool.for_each((x, y, &*vx, &*vy), grain, |(x, y, vx, vy)| {
            *x += vx * DT;
            *y += vy * DT;
        });
    }
}

/// Every particle has moved, and as often as every other.
impl Drop for Particles {
    fn drop(&mut self) {
        let [x, y, ..] = &self.0;
        assert!(x[0] > 0.0 && x.iter().zip(y).all(|(&a, &b)| a == x[0] && b == -a));
    }
}

fn light(entries: &mut Entries) {
    const ROW: &str = "loop-light";
    const COUNT: usize = 100_000;
    fn peer<L: Library>(entries: &mut Entries) {
        for chunks in chunk_counts([1, 2, 4, 8]) {
            entries.add(ROW, L::NAME, &format!("{chunks} chunks"), move || {
                let mut particles = Particles::new(COUNT);
                let len = COUNT.div_ceil(chunks);
                let [x, y, vx, vy] = &mut particles.0;
                let parts = x
                    .chunks_mut(len)
                    .zip(y.chunks_mut(len))
                    .zip(vx.chunks(len).zip(vy.chunks(len)));
                let parts = parts.map(|((x, y), (vx, vy))| move || Particles::step(x, y, vx, vy));
                with_chunks::<L>(parts.collect(), |step| serve_mean(US, step));
            });
        }
    }
    each_peer!(peer(entries));
    for (name, pool) in FRAMEMILLS {
        entries.add(ROW, name, "", move || {
            let (pool, mut particles) = (pool(), Particles::new(COUNT));
            serve_mean(US, || particles.step_on(&pool, 4096));
        });
    }
    entries.add(ROW, "sequential", "", || {
        let mut particles = Particles::new(COUNT);
        serve_mean(US, || particles.step_in_order());
    });
}

/// Items that each take some rounds of [`churn`], and count their visits.
pub struct Items<F> {
    pub values: Vec<(u64, u32)>,
    pub rounds: F,
}

impl<F: Fn(usize) -> u32 + Copy + Send + Sync> Items<F> {
    pub fn new(count: usize, rounds: F) -> Self {
        Self { values: vec![(1, 0); count], rounds }
    }

    #[inline(always)]
    fn visit(rounds: F, at: usize, (value, visits): &mut (u64, u32)) {
        // Each item waits for the thread's last, or the processor would overlap several.
        thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
        *value = churn(*value ^ LAST.get(), rounds(at));
        LAST.set(*value);
        *visits += 1;
    }

    pub fn chunks(&mut self, chunks: usize) -> Vec<impl FnMut() + Send> {
        let (len, rounds) = (self.values.len().div_ceil(chunks), self.rounds);
        let parts = self.values.chunks_mut(len).zip((0..).step_by(len));
        let visit_all = move |part: &mut [_], start: usize| {
            part.iter_mut().zip(start..).for_each(|(item, at)| Self::visit(rounds, at, item));
        };
        parts.map(|(part, start)| move || visit_all(part, start)).collect()
    }

    pub fn visit_on(&mut self, pool: &Pool, grain: impl Grain) {
        let (items, rounds) = ((0..self.values.len(), &mut self.values), self.rounds);
        pool.for_each(items, grain, |(at, item)| Self::visit(rounds, at, item));
    }
}

impl<F> Drop for Items<F> {
    fn drop(&mut self) {
        assert!(self.values.iter().all(|item| item.1 > 0 && item.1 == self.values[0].1));
    }
}

pub fn heavy_rounds(_: usize) -> u32 {
    ROUNDS_16_NS
}

fn skewed_rounds(at: usize) -> u32 {
    ROUNDS_16_NS * if at < 100 { 400 } else { 4 }
}

/// `loop-heavy`, or else `loop-skewed`.
fn dear<const HEAVY: bool>(entries: &mut Entries) {
    fn items<const HEAVY: bool>() -> Items<impl Fn(usize) -> u32 + Copy + Send + Sync> {
        let rounds = |at| if HEAVY { heavy_rounds(at) } else { skewed_rounds(at) };
        Items::new(if HEAVY { 100_000 } else { 1000 }, rounds)
    }
    fn peer<L: Library>(entries: &mut Entries, row: &str, heavy: bool) {
        for chunks in chunk_counts([8, 32, 125, 500]) {
            entries.add(row, L::NAME, &format!("{chunks} chunks"), move || match heavy {
                true => with_chunks::<L>(items::<true>().chunks(chunks), |f| serve_mean(US, f)),
                false => with_chunks::<L>(items::<false>().chunks(chunks), |f| serve_mean(US, f)),
            });
        }
    }
    let (row, grain) = if HEAVY { ("loop-heavy", 256) } else { ("loop-skewed", 4) };
    each_peer!(peer(entries, row, HEAVY));
    for (name, pool) in FRAMEMILLS {
        entries.add(row, name, "", move || {
            let (pool, mut items) = (pool(), items::<HEAVY>());
            serve_mean(US, || items.visit_on(&pool, grain));
        });
    }
    entries.add(row, "sequential", "", || serve_mean(US, items::<HEAVY>().chunks(1).remove(0)));
}

fn sweep(entries: &mut Entries) {
    /// Asleep, each call follows a millisecond in which the caller is busy and the worker idle.
    fn measure(asleep: bool, allowance: f64, mut step: impl FnMut()) {
        let mut once = || {
            let began = Instant::now();
            while began.elapsed() < Duration::from_millis(1) {}
            time(&mut step)
        };
        if asleep {
            return serve(|| (quantile((0..21).map(|_| once()), 0.5) + allowance) / US);
        }
        serve(|| (harness::mean(&mut step) + allowance) / US);
    }
    for count in [1_000, 3_000, 10_000, 30_000, 100_000, 300_000, 1_000_000] {
        for (asleep, state) in [(false, "hot"), (true, "asleep")] {
            let row = format!("loop-sweep/{count} {state}");
            entries.add(&row, "framemill", "", move || {
                let (pool, tuner, mut particles) =
                    (framemill(), Tuner::new(), Particles::new(count));
                measure(asleep, 0.0, || particles.step_on(&pool, &tuner));
            });
            // The only peer that picks its own grain.
            entries.add(&row, "rayon", "", move || {
                let mut particles = Particles::new(count);
                in_rayon(|| measure(asleep, 0.0, || particles.step_on_rayon()));
            });
            entries.add(&row, "sequential + 100 ns", "", move || {
                let mut particles = Particles::new(count);
                measure(asleep, 100.0, || particles.step_in_order());
            });
        }
    }
}

fn reduce(entries: &mut Entries) {
    const COUNT: usize = 1_000_000;
    /// Eight running sums, so that it vectorises.
    fn sum(values: &[f32]) -> f32 {
        let (eights, rest) = values.as_chunks::<8>();
        let add = |sums: [f32; 8], eight: &[f32; 8]| std::array::from_fn(|at| sums[at] + eight[at]);
        eights.iter().fold([0.0; 8], add).iter().chain(rest).sum()
    }
    fn measure(total: impl Fn(&[f32]) -> f32) {
        let values = vec![0.5; COUNT];
        serve_mean(US, || assert_eq!(total(black_box(&values)), COUNT as f32 / 2.0));
    }
    entries.add("reduce", "framemill", "", || {
        let pool = framemill();
        measure(|values| pool.reduce(values, COUNT.div_ceil(4 * threads()), sum, |a, b| a + b));
    });
    for chunks in chunk_counts([1, 4, 32]) {
        entries.add("reduce", "rayon", &format!("{chunks} chunks"), move || {
            in_rayon(|| measure(|values| values.par_chunks(COUNT.div_ceil(chunks)).map(sum).sum()));
        });
    }
    let chunks = 32 * threads();
    entries.add("reduce", "micropool", &format!("{chunks} chunks"), move || {
        let pool = libraries::micropool();
        let len = COUNT.div_ceil(chunks);
        measure(|values| {
            let chunks = IntoExactParallelSource::into_par_iter(0..COUNT.div_ceil(len))
                .with_thread_pool(pool.split_per_item());
            chunks.map(|chunk| sum(&values[chunk * len..COUNT.min((chunk + 1) * len)])).sum()
        });
    });
    fn without_reductions<L: Library>(entries: &mut Entries, chunks: usize) {
        entries.add("reduce", L::NAME, &format!("{chunks} chunks"), move || {
            let values = vec![0.5; COUNT];
            let sums: Vec<_> = (0..chunks).map(|_| AtomicU32::new(0)).collect();
            let parts = values.chunks(COUNT.div_ceil(chunks)).zip(&sums);
            let parts = parts.map(|(part, out)| move || out.store(sum(part).to_bits(), Relaxed));
            let total = || sums.iter().map(|sum| f32::from_bits(sum.swap(0, Relaxed))).sum::<f32>();
            with_chunks::<L>(parts.collect(), |step| {
                serve_mean(US, || {
                    step();
                    assert_eq!(total(), COUNT as f32 / 2.0);
                });
            });
        });
    }
    for chunks in chunk_counts([1, 4]) {
        without_reductions::<Chili>(entries, chunks);
        without_reductions::<Forte>(entries, chunks);
        without_reductions::<Lace>(entries, chunks);
        without_reductions::<Bevy>(entries, chunks);
    }
    entries.add("reduce", "sequential", "", || measure(sum));
}
