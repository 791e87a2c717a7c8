//! The worst tick after something happens to a million assets at once.
//!
//! The pool has no workers and is pumped between ticks, so the process's processor time during a
//! tick is that tick's own.

use framemill::assets::{AssetList, Assets, Bytes, Group, Handle, Memory};
use framemill::assets::{Read, Source, SourceError};
use framemill::{Pool, PoolBuilder};
use harness::Entries;
use std::time::Duration;

const ALLOWANCE: Duration = Duration::from_millis(2);
const FILE: &[u8] = b"12345678";

/// Sets up a scene, makes an event happen in it, checks the result and returns the worst tick.
type Case = fn(&mut Scene) -> Duration;

const CASES: [(&str, Case); 11] = [
    ("requested", requested),
    ("reprioritised", reprioritised),
    ("dropped", dropped),
    ("budget-halved", budget_halved),
    ("evict-unused", evict_unused),
    ("all-missing", all_missing),
    ("reload-one", reload_one),
    ("reload-all", reload_all),
    ("group-requested", group_requested),
    ("group-reprioritised", group_reprioritised),
    ("group-dropped", group_dropped),
];

pub fn enter(entries: &mut Entries) {
    let millis = |time: Duration| time.as_secs_f64() * 1e3;
    for (name, case) in CASES {
        let row = format!("tick-worst/{name}");
        entries.add(&row, "framemill", "1 thread", move || {
            harness::serve(|| millis(case(&mut Scene::new())));
        });
        entries.add(&row, "the allowance", "", move || harness::serve(|| millis(ALLOWANCE)));
    }
}

fn requested(scene: &mut Scene) -> Duration {
    let _held = scene.request("here");
    let worst = scene.settle();
    assert_eq!(scene.resident(), scene.count);
    worst
}

fn reprioritised(scene: &mut Scene) -> Duration {
    let held = scene.load();
    for handle in &held {
        handle.set_priority(3);
    }
    scene.settle()
}

fn dropped(scene: &mut Scene) -> Duration {
    drop(scene.load());
    scene.settle()
}

fn budget_halved(scene: &mut Scene) -> Duration {
    scene.fill_cache();
    let half = scene.assets.stats().charged.get(Memory::Ram) / 2;
    scene.assets.set_budget(Memory::Ram, half);
    let worst = scene.settle();
    assert!(scene.assets.stats().charged.get(Memory::Ram) <= half);
    worst
}

fn evict_unused(scene: &mut Scene) -> Duration {
    scene.fill_cache();
    scene.assets.evict_unused();
    let worst = scene.settle();
    assert_eq!(scene.resident(), 0);
    worst
}

fn all_missing(scene: &mut Scene) -> Duration {
    let held = scene.request("missing");
    let worst = scene.settle();
    assert!(held.iter().all(|handle| scene.assets.error(handle).is_some()));
    worst
}

fn reload_one(scene: &mut Scene) -> Duration {
    reload(scene, "here/1", 1)
}

fn reload_all(scene: &mut Scene) -> Duration {
    reload(scene, "", scene.count)
}

fn reload(scene: &mut Scene, path: &str, files: usize) -> Duration {
    let _held = scene.load();
    let before = scene.assets.stats().bytes_read;
    scene.assets.reload(path).unwrap();
    let worst = scene.settle();
    assert_eq!(scene.assets.stats().bytes_read - before, (files * FILE.len()) as u64);
    worst
}

fn group_requested(scene: &mut Scene) -> Duration {
    let _group = scene.request_group();
    let worst = scene.settle();
    assert_eq!(scene.resident(), scene.count);
    worst
}

fn group_reprioritised(scene: &mut Scene) -> Duration {
    let group = scene.request_group();
    scene.settle();
    group.set_priority(3);
    scene.settle()
}

fn group_dropped(scene: &mut Scene) -> Duration {
    let group = scene.request_group();
    scene.settle();
    drop(group);
    scene.settle()
}

/// Answers at once. It has every file in the folder `here`, and no other.
struct Immediate;

impl Source for Immediate {
    fn read(&self, read: Read) {
        let found = read.path().starts_with("here/").then(|| Bytes::from_static(FILE));
        read.finish(found.ok_or_else(SourceError::not_found));
    }
}

/// An asset that depends on no other.
struct Item;

struct Scene {
    assets: Assets,
    pool: Pool,
    count: usize,
}

impl Scene {
    fn new() -> Self {
        let count = match std::env::var("BENCH_ASSETS") {
            Ok(count) => count.parse().expect("a number of assets"),
            Err(_) => 1_000_000,
        };
        let pool = PoolBuilder::new().workers(0).build().unwrap();
        let builder = Assets::builder(&pool).mount("", Immediate).loader_fn(|_| Ok(Item));
        Self { assets: builder.tick_time(ALLOWANCE).build(), pool, count }
    }

    /// Multiplying by a prime shuffles the names, so that no index gains from a sorted order.
    fn names(&self, folder: &str) -> impl Iterator<Item = String> {
        (0..self.count).map(move |index| format!("{folder}/{}", index * 7_919 % self.count))
    }

    fn request(&self, folder: &str) -> Vec<Handle<Item>> {
        self.names(folder).map(|name| self.assets.load(name)).collect()
    }

    fn request_group(&self) -> Group {
        let list = self.names("here").fold(AssetList::new(), AssetList::with::<Item>);
        self.assets.load_group(&list, 0)
    }

    fn load(&mut self) -> Vec<Handle<Item>> {
        let held = self.request("here");
        self.settle();
        held
    }

    fn fill_cache(&mut self) {
        drop(self.load());
        self.settle();
        assert_eq!(self.resident(), self.count);
    }

    fn resident(&self) -> usize {
        self.assets.stats().resident
    }

    /// Ticks until the manager has nothing left to do, and returns the worst tick's processor time.
    fn settle(&mut self) -> Duration {
        let clock = harness::cpu_clock();
        let mut worst = Duration::ZERO;
        // Being idle speaks only of requests. Work that the manager has put off, such as freeing,
        // counts too, so ticking goes on until several ticks in a row have done next to nothing.
        let mut quiet_ticks = 0;
        // A manager whose idle ticks never become cheap must not hang the row.
        let mut idle_ticks = 0;
        while quiet_ticks < 16 && idle_ticks < 5_000 {
            let began = clock();
            self.assets.tick(&mut ());
            let took = clock() - began;
            worst = worst.max(took);
            let is_idle = self.assets.is_idle();
            idle_ticks += u32::from(is_idle);
            let is_quiet = is_idle && took < ALLOWANCE / 10;
            quiet_ticks = if is_quiet { quiet_ticks + 1 } else { 0 };
            self.assets.events().for_each(drop);
            self.pool.pump(2 * ALLOWANCE);
        }
        worst
    }
}
