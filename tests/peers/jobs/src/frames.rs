//! `frame-cold`, `frame-idle` and `frame-loaded`: a frame's worth of work after a sleep, and under background load.

use crate::libraries::{Background, Bevy, Forte, Job, Micropool, Rayon};
use crate::libraries::{FRAMEMILLS, Library, chunk_counts, each_peer, framemill, with_chunks};
use crate::loops::{Items, heavy_rounds};
use crate::work::{ROUNDS_16_NS, US, churn};
use framemill::Pool;
use harness::{Entries, cpu_clock, quantile, serve, threads, time};
use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::thread::sleep;
use std::time::{Duration, Instant};

const PAUSE: Duration = Duration::from_millis(4);
const FRAMES: usize = 21;
/// Of 16 ns each.
const ITEMS: usize = 10_000;

/// The time of `work` after a pause, in which workers go to sleep.
pub fn cold(work: &mut dyn FnMut()) {
    let mut frame = || {
        sleep(PAUSE);
        time(&mut *work)
    };
    serve(|| quantile((0..FRAMES).map(|_| frame()), 0.5) / US);
}

/// The processor time that the whole process uses during the pauses, the caller's own sleep included.
fn idle(work: &mut dyn FnMut()) {
    work();
    let cpu_time = cpu_clock();
    let mut frame = || {
        work();
        let (used, began) = (cpu_time(), Instant::now());
        sleep(PAUSE);
        100.0 * (cpu_time() - used).as_secs_f64() / began.elapsed().as_secs_f64()
    };
    serve(|| quantile((0..FRAMES).map(|_| frame()), 0.5));
}

type Measure = fn(&mut dyn FnMut());

fn peer<L: Library>(entries: &mut Entries, row: &str, measure: Measure) {
    for chunks in chunk_counts([4, 32]) {
        entries.add(row, L::NAME, &format!("{chunks} chunks"), move || {
            with_chunks::<L>(Items::new(ITEMS, heavy_rounds).chunks(chunks), measure);
        });
    }
}

/// Keeps two jobs of 50 ms queued for each thread, and serves the p99 of `work`: of 200 frames, or of as many as
/// begin within a quarter of a second.
fn loaded<P: ?Sized>(
    pool: &mut P,
    spawn: impl Fn(&mut P, Background),
    mut work: impl FnMut(&mut P),
) {
    let backlog = 2 * threads() as u32;
    let mut queued = 0;
    let done = Arc::new(AtomicU32::new(0));
    let mut frame = || {
        while queued - done.load(Relaxed) < backlog {
            queued += 1;
            let done = done.clone();
            let job = move || {
                black_box(churn(black_box(1), ROUNDS_16_NS * 3_125_000));
                done.fetch_add(1, Relaxed);
            };
            spawn(pool, Box::new(job));
        }
        time(|| work(pool))
    };
    serve(|| {
        let began = Instant::now();
        let frames = (0..200).take_while(|_| began.elapsed() < Duration::from_millis(250));
        quantile(frames.map(|_| frame()), 0.99) / US
    });
    // Jobs that share a core may all outlast a short run.
    if harness::has_a_core_each() {
        assert!(done.load(Relaxed) > 0, "the background made progress");
    }
}

fn loaded_peer<L: Library>(entries: &mut Entries) {
    entries.add("frame-loaded", L::NAME, "", || {
        let mut items = Items::new(62_500, heavy_rounds);
        let mut chunks = items.chunks(8 * threads());
        let mut jobs: Vec<Job> = chunks.iter_mut().map(|chunk| chunk as Job).collect();
        L::with(|library| loaded(library, |l, job| l.spawn(job), |l| l.each(&mut jobs)));
    });
}

pub fn enter(entries: &mut Entries) {
    for (row, measure) in [("frame-cold", cold as Measure), ("frame-idle", idle)] {
        each_peer!(peer(entries, row, measure));
        for (name, pool) in FRAMEMILLS {
            entries.add(row, name, "", move || {
                let (pool, mut items) = (pool(), Items::new(ITEMS, heavy_rounds));
                measure(&mut || items.visit_on(&pool, 64));
            });
        }
        entries.add(row, "sequential", "", move || {
            measure(&mut Items::new(ITEMS, heavy_rounds).chunks(1).remove(0));
        });
    }
    let spawn = |pool: &mut Pool, job: Background| drop(pool.spawn(0, |_| job()).unwrap());
    entries.add("frame-loaded", "framemill", "", move || {
        let mut items = Items::new(62_500, heavy_rounds);
        loaded(&mut framemill(), spawn, |pool| items.visit_on(pool, 256));
    });
    entries.add("frame-loaded", "sequential", "", move || {
        let mut items = Items::new(62_500, heavy_rounds);
        let mut whole = items.chunks(1).remove(0);
        loaded(&mut framemill(), spawn, |_| whole());
    });
    loaded_peer::<Rayon>(entries);
    loaded_peer::<Micropool>(entries);
    loaded_peer::<Forte>(entries);
    loaded_peer::<Bevy>(entries);
}
