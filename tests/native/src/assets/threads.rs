//! Loads on real threads.

use crate::Planted;
use crate::gate::Gate;
use framemill::PoolBuilder;
use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{Assets, BlockingSource, Bytes, ErrorKind, Handle, IoThreads, Memory};
use framemill::assets::{BoxError, LoadContext, Loader};
use framemill::assets::{MemorySource, Read, Request, Size, Source, SourceError};
use framemill::platform::Clock;
use framemill_acceptance::assets::rig::{Script, Thing};
use framemill_acceptance::tools::Dice;
use framemill_acceptance::{Backend, Case, cases};
use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::thread;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    drop_does_not_wait_for_reads,
    a_panic_fails_one_asset,
    panicking_settings_leave_no_dead_names,
    an_abandoned_file_drops_outside_the_lock,
    loading_needs_no_ticks,
    a_held_up_worker_costs_no_simulated_time,
    threads_keep_the_budget,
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
        |text: &str, at| if text == at { std::panic::panic_any(Planted(0)) } else { text.into() };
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

fn panicking_settings_leave_no_dead_names(backend: &dyn Backend) {
    #[derive(Clone, Default, PartialEq, Eq, Hash)]
    struct Bomb(bool);

    impl Drop for Bomb {
        fn drop(&mut self) {
            if self.0 {
                std::panic::panic_any(Planted(0));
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
