//! Loads on real threads.

use crate::Planted;
use crate::gate::Gate;
use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{Assets, BlockingSource, Bytes, ErrorKind, Handle, IoThreads, Memory};
use framemill::assets::{BoxError, FinishContext, Finisher, LoadContext, Loader};
use framemill::assets::{MemorySource, Read, Request, Size, Source, SourceError};
use framemill::jobs::Config;
use framemill::platform::{Clock, Parker, Platform, RawLock, ThreadWord};
use framemill::streaming::{Bounds, Levels, Observer, Region, Streamer};
use framemill::{Pool, PoolBuilder};
use framemill_acceptance::assets::rig::{Script, Thing};
use framemill_acceptance::tools::Dice;
use framemill_acceptance::{Backend, Case, cases};
use std::cell::Cell;
use std::future::poll_fn;
use std::panic::{self, AssertUnwindSafe};
use std::pin::pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    drop_does_not_wait_for_reads,
    a_panic_fails_one_asset,
    a_finishers_panic_fails_one_asset,
    a_panic_in_an_unload_skips_no_other,
    a_panic_in_a_sources_tick_stops_no_load,
    panicking_settings_leave_no_dead_names,
    an_abandoned_file_drops_outside_the_lock,
    loading_needs_no_ticks,
    a_held_up_worker_costs_no_simulated_time,
    threads_keep_the_budget,
    a_wait_keeps_to_max_decodes,
    quiet_frames_take_no_lock,
];

/// Serves what a function makes of the path.
struct Made<F>(F);

impl<F: Fn(&str) -> String + Send + Sync + 'static> BlockingSource for Made<F> {
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        Ok(self.0(read.path()).into())
    }
}

struct RaisesOnDrop(Arc<Gate>);

impl Drop for RaisesOnDrop {
    fn drop(&mut self) {
        self.0.raise();
    }
}

fn drop_does_not_wait_for_reads(backend: &dyn Backend) {
    let (pool, gate) = (backend.pool(), Arc::new(Gate::default()));
    let source = RaisesOnDrop(gate.clone());
    let source = IoThreads::new(Made(move |path: &str| {
        let source = &source;
        if path == "gated" {
            source.0.meet(2);
        }
        String::from(if path == "suspended" { "read gated" } else { "" })
    }));
    let mut assets = Assets::builder(&pool).mount("", source).loader(Script).build();
    let ready = assets.load::<Thing>("ready");
    assets.wait(&ready, &mut ()).unwrap();
    let suspended = assets.load::<Thing>("suspended");
    while gate.count() == 0 {
        assets.tick(&mut ());
        pool.pump(Duration::ZERO);
    }
    drop((assets, pool));
    let clone = suspended.clone();
    thread::spawn(move || drop(ready)).join().unwrap();
    gate.raise();
    // The source has dropped: no thread, read or suspended loader still keeps the manager's insides.
    gate.wait_for(3);
    clone.set_priority(1);
    assert_eq!((clone.path(), clone.count()), ("suspended", 2));
}

fn a_panic_fails_one_asset(backend: &dyn Backend) {
    let pool = backend.pool();
    let plant =
        |text: &str, at| if text == at { panic::panic_any(Planted(0)) } else { text.into() };
    let mut assets = Assets::builder(&pool)
        .mount("", IoThreads::new(Made(move |path: &str| plant(path, "source"))).threads(1))
        .loader_fn(move |bytes| Ok(plant(str::from_utf8(&bytes)?, "loader").len()))
        .build();
    let handles = ["a", "loader", "source", "zz"].map(|path| assets.load::<usize>(path));
    let outcomes =
        handles.map(|at| assets.wait(&at, &mut ()).copied().map_err(|error| error.kind()));
    assert_eq!(outcomes, [Ok(1), Err(ErrorKind::Panicked), Err(ErrorKind::Panicked), Ok(2)]);
    assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!(assets.stats().charged, Size::ram(3));
}

/// Panics in the method that an asset's file names, and counts the unloads that return.
struct Touchy(Rc<Cell<usize>>);

struct Finished(String);

fn panic_if(text: &str, method: &str) {
    if text == method {
        panic::panic_any(Planted(0));
    }
}

impl Finisher<()> for Touchy {
    type Input = String;
    type Asset = Finished;

    fn size(&self, text: &String) -> Size {
        panic_if(text, "size");
        Size::gpu(1)
    }

    fn finish(
        &mut self,
        (): &mut (),
        text: String,
        _: &FinishContext<'_>,
    ) -> Result<Finished, BoxError> {
        panic_if(&text, "finish");
        Ok(Finished(text))
    }

    fn poll_finish(&mut self, (): &mut (), asset: &mut Finished) -> Poll<Result<(), BoxError>> {
        panic_if(&asset.0, "poll_finish");
        Poll::Ready(Ok(()))
    }

    fn poll_unload(&mut self, (): &mut (), asset: &mut Finished) -> Poll<()> {
        panic_if(&asset.0, "poll_unload");
        Poll::Ready(())
    }

    fn unload(&mut self, (): &mut (), asset: Finished) {
        panic_if(&asset.0, "unload");
        self.0.set(self.0.get() + usize::from(asset.0 == "sound"));
    }
}

/// Loads a file for each of `texts` through a [`Touchy`] finisher.
fn finish_all(
    pool: &Pool,
    texts: &[&'static str],
    finisher: Touchy,
) -> (Assets, Vec<Handle<Finished>>) {
    let files = MemorySource::new();
    let mut assets = Assets::builder(pool).mount("", files.clone()).finisher(finisher).build();
    let mut handles = Vec::new();
    for (number, &text) in texts.iter().enumerate() {
        files.insert(&number.to_string(), text);
        handles.push(assets.load(number.to_string()));
    }
    assets.wait_until_idle(&mut ()).unwrap();
    (assets, handles)
}

fn a_finishers_panic_fails_one_asset(backend: &dyn Backend) {
    let pool = backend.pool();
    let texts = ["sound", "size", "finish", "poll_finish", "sound"];
    let (assets, handles) = finish_all(&pool, &texts, Touchy(Rc::default()));
    for (text, handle) in texts.into_iter().zip(&handles) {
        let expected = (text != "sound").then_some(ErrorKind::Panicked);
        assert_eq!(assets.error(handle).map(|error| error.kind()), expected, "{text}");
    }
    assert_eq!(assets.stats().charged, Size::gpu(2));
}

fn a_panic_in_an_unload_skips_no_other(backend: &dyn Backend) {
    let pool = backend.pool();
    let texts = ["sound", "unload", "sound", "poll_unload", "sound", "unload", "sound"];
    for shuts_down in [false, true] {
        let unloads = Rc::new(Cell::new(0));
        let (mut assets, handles) = finish_all(&pool, &texts, Touchy(unloads.clone()));
        drop(handles);
        if shuts_down {
            // It may pass the panic on, but only after the other unloads.
            drop(panic::catch_unwind(AssertUnwindSafe(|| assets.shutdown(&mut ()))));
        } else {
            assets.evict_unused();
            assets.wait_until_idle(&mut ()).unwrap();
            assert_eq!(assets.stats().charged, Size::ZERO);
        }
        assert_eq!(unloads.get(), 4, "in a shutdown: {shuts_down}");
    }
}

fn a_panic_in_a_sources_tick_stops_no_load(backend: &dyn Backend) {
    struct Faulty;

    impl Source for Faulty {
        fn read(&self, read: Read) {
            read.finish(Ok("faulty".into()));
        }

        fn tick(&self, _: &mut dyn FnMut(&str)) {
            panic::panic_any(Planted(0));
        }
    }

    let pool = backend.pool();
    let clock = SimClock::new();
    let disk = SimDisk::new(&clock);
    disk.files().insert("a", "sound");
    // The disk ends its reads in its own tick, whichever side of it the panic comes.
    let builder = Assets::builder(&pool).mount("before", Faulty).mount("", disk);
    let mut assets = builder.mount("after", Faulty).clock(clock).build();
    let handles = ["a", "after/a"].map(|path| assets.load::<String>(path));
    while !assets.is_idle() {
        assets.tick(&mut ());
        pool.pump(Duration::MAX);
    }
    assert_eq!(handles.each_ref().map(|at| assets.get(at).unwrap()), ["sound", "faulty"]);
}

fn panicking_settings_leave_no_dead_names(backend: &dyn Backend) {
    #[derive(Clone, Default, PartialEq, Eq, Hash)]
    struct Bomb(bool);

    impl Drop for Bomb {
        fn drop(&mut self) {
            if self.0 {
                panic::panic_any(Planted(0));
            }
        }
    }

    let pool = backend.pool();
    let mut assets = Assets::new(&pool, MemorySource::new().with("b", "text"));
    // Both are forgotten in one tick, in this order.
    drop(assets.load::<String>(Request::new("a").settings(Bomb(true))));
    drop(assets.load::<String>("b"));
    assets.tick(&mut ());
    assert_eq!((assets.stats().known, assets.find::<String>("b")), (0, None));
    let again = assets.load::<String>("b");
    assert_eq!(assets.wait(&again, &mut ()).unwrap(), "text");
}

/// Its destructor is user code, which here calls the manager.
fn an_abandoned_file_drops_outside_the_lock(backend: &dyn Backend) {
    /// Asks for a further file, and stops waiting for it as soon as it is woken.
    struct Fickle;

    impl Loader for Fickle {
        type Asset = u8;

        async fn load(&self, _: Bytes, cx: &mut LoadContext) -> Result<u8, BoxError> {
            let (mut read, mut asked) = (pin!(cx.read("further")), false);
            let once = poll_fn(|cx| match std::mem::replace(&mut asked, true) {
                false => read.as_mut().poll(cx).map(|_| 0),
                true => Poll::Ready(7),
            });
            Ok(once.await)
        }
    }

    /// The answer for the further file owns the read of another, which fails when it is dropped.
    struct Nesting(Mutex<Option<Read>>);

    impl Source for Nesting {
        fn read(&self, read: Read) {
            match read.path() {
                "another" => *self.0.lock().unwrap() = Some(read),
                "further" => {
                    let another = self.0.lock().unwrap().take().unwrap();
                    read.finish_in_job(0, move || Ok(another.path().to_owned().into()));
                }
                _ => read.finish(Ok(Bytes::default())),
            }
        }
    }

    let pool = backend.pool();
    let source = Nesting(Mutex::default());
    let mut assets = Assets::builder(&pool).mount("", source).loader(Fickle).build();
    let (another, fickle) = (assets.load::<Bytes>("another"), assets.load::<u8>("fickle"));
    assert_eq!(assets.wait(&fickle, &mut ()).unwrap(), &7);
    assert_eq!(assets.wait(&another, &mut ()).unwrap_err().kind(), ErrorKind::Io);
}

fn loading_needs_no_ticks(_: &dyn Backend) {
    let (pool, files) = (PoolBuilder::new().workers(1).build().unwrap(), MemorySource::new());
    let (decoded, frame_thread) = (Arc::new(Gate::default()), thread::current().id());
    let counter = decoded.clone();
    let builder = Assets::builder(&pool).mount("", files.clone()).max_reads(4);
    let decode = move |_| {
        counter.raise();
        Ok(thread::current().id())
    };
    let mut assets = builder.loader_fn(decode).build();
    let load = |file| {
        files.insert(&format!("{file}"), "");
        assets.load::<thread::ThreadId>(format!("{file}"))
    };
    let handles: Vec<_> = (0..1_000).map(load).collect();
    assets.tick(&mut ());
    decoded.wait_for(1_000);
    assets.wait_until_idle(&mut ()).unwrap();
    assert!(handles.iter().all(|handle| *assets.get(handle).unwrap() != frame_thread));
}

/// A blocking load must not wait on a source for a read that another thread is still bringing it.
fn a_held_up_worker_costs_no_simulated_time(_: &dyn Backend) {
    struct Preempted(SimDisk, Arc<Gate>);

    impl Source for Preempted {
        fn read(&self, read: Read) {
            if read.path() == "child" {
                self.1.raise();
                // Its length decides only how surely a fault shows.
                thread::sleep(Duration::from_millis(50));
            }
            self.0.read(read);
        }

        fn wait(&self) -> bool {
            self.0.wait()
        }
    }

    let (pool, clock) = (PoolBuilder::new().workers(1).build().unwrap(), SimClock::new());
    let (disk, held_up) = (SimDisk::new(&clock), Arc::new(Gate::default()));
    let latency = Duration::from_millis(1);
    disk.set_latency(latency);
    disk.files().insert("parent", "need child");
    disk.files().insert("child", "");
    let builder = Assets::builder(&pool).mount("", Preempted(disk.clone(), held_up.clone()));
    let mut assets = builder.clock(clock.clone()).loader(Script).build();
    let parent = assets.load::<Thing>("parent");
    assets.tick(&mut ());
    disk.advance(latency);
    held_up.wait_for(1);
    assets.wait(&parent, &mut ()).unwrap();
    assert_eq!((assets.stats().retries, clock.now()), (0, 2 * latency));
}

/// Readers, decoders and a thread that drops handles, all against a ticking thread that evicts.
fn threads_keep_the_budget(backend: &dyn Backend) {
    const BUDGET: u64 = 6_000;
    let pool = backend.pool();
    let script = |path: &str| match path.parse::<u32>().unwrap() {
        file @ 0..10 => format!("scratch 300; size {}", 50 + file),
        file => format!(
            "size 100; read {}; need {}; like {}; scratch 900",
            file % 7,
            file % 10,
            file + 1 - file % 2
        ),
    };
    let builder = Assets::builder(&pool).mount("", IoThreads::new(Made(script))).loader(Script);
    let mut assets = builder.budget(Memory::Ram, BUDGET).max_reads(8).build();
    let (sender, receiver) = mpsc::sync_channel::<Handle<Thing>>(2);
    let dropper =
        thread::spawn(move || receiver.into_iter().for_each(|at| at.clone().set_priority(1)));
    let (mut dice, mut held) = (Dice(1), Vec::new());
    for round in 0..3_000 {
        held.push(assets.load::<Thing>(format!("{}", dice.below(200))));
        if held.len() > 12 {
            sender.send(held.swap_remove(dice.below(12))).unwrap();
        }
        assets.tick(&mut ());
        if round % 10 == 0 {
            let thing = assets.wait(&held[0], &mut ()).unwrap();
            assert!(thing.needs.first().copied().is_none_or(|need| assets.is_ready(need)));
        }
    }
    drop((sender, held));
    dropper.join().unwrap();
    let stats = assets.stats();
    assert!(stats.peak.get(Memory::Ram) <= BUDGET && stats.evictions > 100, "{stats:?}");
    assets.set_budget(Memory::Ram, 0);
    assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!((assets.stats().charged, assets.stats().known), (Size::ZERO, 0));
}

fn a_wait_keeps_to_max_decodes(_: &dyn Backend) {
    let pool = PoolBuilder::new().workers(1).build().unwrap();
    let started = Arc::new(Gate::default());
    let starts = started.clone();
    // The first decode gives the number that had started by its end.
    let decode = move |_| {
        starts.raise();
        // Its length decides only how surely a fault shows.
        thread::sleep(Duration::from_millis(50));
        Ok(starts.count())
    };
    let files = MemorySource::new().with("first", "").with("second", "");
    let builder = Assets::builder(&pool).mount("", files).max_decodes(1);
    let mut assets = builder.loader_fn(decode).build();
    let first = assets.load::<usize>("first");
    assets.tick(&mut ());
    started.wait_for(1);
    let second = assets.load::<usize>("second");
    assets.wait(&second, &mut ()).unwrap();
    assert_eq!(assets.wait(&first, &mut ()).unwrap(), &1);
}

/// A platform for one thread, which counts how often any of its locks is taken.
struct CountingLocks(Arc<AtomicUsize>);

struct CountedLock {
    mutex: Mutex<()>,
    count: Arc<AtomicUsize>,
}

struct NeverParks;

impl Clock for CountingLocks {
    fn now(&self) -> Duration {
        Duration::ZERO
    }
}

#[allow(unsafe_code)]
// SAFETY: the word is a thread-local with no destructor, so it lasts as long as its thread.
unsafe impl Platform for CountingLocks {
    fn thread_word() -> *const ThreadWord {
        thread_local!(static WORD: ThreadWord = const { ThreadWord::new() });
        WORD.with(std::ptr::from_ref)
    }

    fn parker(&self) -> Box<dyn Parker> {
        Box::new(NeverParks)
    }

    fn lock(&self) -> Box<dyn RawLock> {
        Box::new(CountedLock { mutex: Mutex::default(), count: self.0.clone() })
    }
}

#[allow(unsafe_code)]
// SAFETY: the guard is held for the whole section.
unsafe impl RawLock for CountedLock {
    fn with(&self, section: &mut dyn FnMut()) {
        self.count.fetch_add(1, SeqCst);
        let _guard = self.mutex.lock().unwrap();
        section();
    }
}

impl Parker for NeverParks {
    fn park(&self) {}

    fn unpark(&self) {}
}

fn quiet_frames_take_no_lock(_: &dyn Backend) {
    let locks = Arc::new(AtomicUsize::new(0));
    let pool = Pool::new(CountingLocks(locks.clone()), 0, Config::new()).unwrap();
    let clock = SimClock::new();
    let disk = SimDisk::new(&clock);
    disk.declare(|path| (path != "missing").then_some(100));
    let builder = Assets::builder(&pool).mount("", disk).clock(clock.clone());
    let mut assets = builder.budget(Memory::Ram, 1_000).build();
    let mut world = Streamer::new(10.0).unwrap();
    for x in 0..20 {
        let levels = Levels::<Bytes>::new(format!("{x}.0")).finer(format!("{x}.1"), 50.0);
        world.add_region(Region::new(Bounds::cell([x, 0], 10.0)).progressive(levels)).unwrap();
    }
    let camera = world.add_observer(Observer::new([5.0, 5.0], 60.0, 70.0)).unwrap();
    // Quiet is not empty: one asset has failed, and some detail waits for room.
    let _failed = assets.load::<Bytes>("missing");
    world.update(&assets);
    assets.wait_until_idle(&mut ()).unwrap();
    assets.tick(&mut ());
    assert!(locks.swap(0, SeqCst) > 0, "loading takes the locks that are counted");

    for _ in 0..100 {
        clock.advance(Duration::from_millis(16));
        world.move_observer(camera, [5.0, 5.0], [0.0; 2]).unwrap();
        world.update(&assets);
        assert_eq!(locks.load(SeqCst), 0, "a still streamer's update took a lock");
        assets.tick(&mut ());
        assert_eq!(locks.load(SeqCst), 0, "a quiet tick took a lock");
    }
}
