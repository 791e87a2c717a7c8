//! Pools on Web Workers. The driver's half of the last two is in `xtask/web/src/threads.rs`.

#![allow(unreachable_pub, reason = "wasm-bindgen exports only what is `pub`")]

use framemill::assets::{Assets, Bytes, Folder};
use framemill::{Frames, Pool, PoolBuilder};
use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;
use wasm_bindgen::prelude::wasm_bindgen;

async fn until(mut is_done: impl FnMut() -> bool) {
    let mut frames = Frames::new();
    while !is_done() {
        frames.next().await;
    }
}

/// Leaves `count` threads running and idle.
pub(crate) async fn start(count: usize) {
    let started = Arc::new(AtomicUsize::new(0));
    let counter = started.clone();
    let builder =
        PoolBuilder::new().workers(count).on_start(move |_| _ = counter.fetch_add(1, SeqCst));
    let pool = builder.build().unwrap();
    assert_eq!(pool.workers(), count);
    until(|| started.load(SeqCst) == count).await;
}

/// Runs `job` on a worker as part of a frame, while the page waits in the same call.
fn on_a_worker<R: Send>(pool: &Pool, job: impl FnOnce() -> R + Send) -> R {
    let has_begun = AtomicBool::new(false);
    let hold_the_page = || {
        while !has_begun.load(SeqCst) {
            std::hint::spin_loop()
        }
    };
    let other_half = || {
        has_begun.store(true, SeqCst);
        job()
    };
    let ((), result) = pool.join(hold_the_page, other_half);
    result
}

pub(crate) async fn threads_serve_one_pool_after_another() {
    js_sys::eval("Worker = class { constructor() { window.needless = true } }").unwrap();
    let (stopped, stops) = mpsc::channel();
    let mut threads = HashSet::new();
    for _ in 0..50 {
        let stopped = stopped.clone();
        let builder = PoolBuilder::new().workers(1);
        let pool = builder.on_stop(move |index| stopped.send(index).unwrap()).build().unwrap();
        threads.insert(on_a_worker(&pool, || thread::current().id()));
        drop(pool);
        assert_eq!(stops.try_recv(), Ok(0), "dropping the pool did not join its worker");
    }
    assert!(!threads.contains(&thread::current().id()));
    assert!(js_sys::eval("window.needless").unwrap().is_undefined());
}

pub(crate) async fn a_pool_works_before_its_threads_start() {
    // No thread has a stack of this size, and none can start before this function returns.
    let builder = PoolBuilder::new().workers(2).stack_size(300_000);
    let pool = builder.on_start(|_| unreachable!("the pool is gone by then")).build().unwrap();
    assert_eq!(pool.reduce(0..1000, 10, |chunk| chunk.len(), |a, b| a + b), 1000);
    assert_eq!(pool.spawn(0, |_| 7).unwrap().wait(), Ok(7));
}

pub(crate) async fn reads_asked_for_on_a_worker_end() {
    let pool = PoolBuilder::new().workers(1).build().unwrap();
    let mut assets = Assets::new(&pool, Folder::new("."));
    let server = assets.server();
    // It is a String, so that a worker must decode it too: the page never pumps.
    let script = on_a_worker(&pool, || server.load::<String>("framemill_browser_tests.js"));
    let script = script.unwrap();
    until(|| {
        assets.tick(&mut ());
        assert!(assets.error(&script).is_none());
        assets.is_ready(&script)
    })
    .await;
    assert!(assets.get(&script).unwrap().contains("framemill_thread"));

    // The manager may have started that read on the page. This source always passes it to a worker.
    let mut assets = Assets::new(&pool, OnAWorker(Arc::new(Folder::new(".")), pool.spawner()));
    let bytes = assets.load::<Bytes>("framemill_browser_tests.js");
    until(|| {
        assets.tick(&mut ());
        assert!(assets.error(&bytes).is_none());
        assets.is_ready(&bytes)
    })
    .await;
}

/// Passes each read to a folder from a background job.
struct OnAWorker(Arc<Folder>, framemill::jobs::Spawner);

impl framemill::assets::Source for OnAWorker {
    fn read(&self, read: framemill::assets::Read) {
        let folder = self.0.clone();
        drop(self.1.spawn(0, move |_| folder.read(read)));
    }
}

pub(crate) async fn threads_share_one_clock() {
    let pool = PoolBuilder::new().workers(1).build().unwrap();
    for _ in 0..200 {
        let before = pool.now();
        let [first, last] = on_a_worker(&pool, || {
            let first = pool.now();
            // The page reads no clock while it is held, so this ends only if the worker's own runs.
            while pool.now() < first + Duration::from_micros(200) {}
            [first, pool.now()]
        });
        assert!(before <= first && last <= pool.now());
    }
    // Threads that pushed each other's clocks on would have left the page's own behind by now.
    let shared = pool.now();
    let own = js_sys::eval("performance.now()").unwrap().as_f64().unwrap();
    assert!(shared.as_secs_f64() * 1e3 < own + 1.0, "{shared:?} against {own} ms");
}

/// Panics on a worker: in a job that the page is waiting for, or else in the background.
#[wasm_bindgen]
pub async fn panic_on_a_worker(is_awaited: bool) {
    start(1).await;
    let pool = PoolBuilder::new().workers(1).build().unwrap();
    if is_awaited {
        on_a_worker(&pool, || panic!("on purpose"));
    }
    let _job = pool.spawn(0, |_| panic!("on purpose"));
    until(|| false).await;
}

/// Starts a game that loads a file, and writes on the console how many workers it had.
#[wasm_bindgen]
pub fn play() {
    framemill::run(async {
        let pool = PoolBuilder::new().workers(2).build()?;
        let mut assets = Assets::new(&pool, Folder::new("."));
        let script = assets.load::<String>("framemill_browser_tests.js");
        until(|| {
            if pool.workers() == 0 {
                pool.pump(Duration::from_millis(2));
            }
            assets.tick(&mut ());
            assets.is_ready(&script)
        })
        .await;
        Err::<(), framemill::assets::BoxError>(format!("{} workers", pool.workers()).into())
    });
}
