//! What a tick does and what the manager keeps, counted, when there are very many assets.

use super::rig::{FRAME, Rig, pool_without_workers};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::String;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use core::time::Duration;
use framemill_core::assets::{
    AssetList, Assets, AssetsBuilder, Bytes, Explanation, Handle, Memory,
};
use framemill_core::assets::{Read, Request, Size, Source, SourceError, UntypedId};
use framemill_core::jobs::Pool;
use framemill_core::streaming::{Bounds, Levels, Observer, Region, Streamer};

pub(crate) const CASES: &[Case] = cases![
    mass_events_keep_the_allowance,
    records_of_empty_and_missing_files_are_bounded,
    a_starved_prefetch_costs_a_tick_nothing,
    parts_do_not_each_remember_every_input,
    capacity_spares_ticks_from_growing_tables,
    quiet_frames_allocate_nothing,
];

/// Has every file, and answers at once. What a file holds goes by its folder.
#[derive(Clone, Default)]
struct Endless {
    reads: Arc<AtomicUsize>,
}

impl Source for Endless {
    fn read(&self, read: Read) {
        self.reads.fetch_add(1, Relaxed);
        let result = match read.path().split('/').next() {
            Some("missing") => Err(SourceError::not_found()),
            Some("empty") => Ok(Bytes::default()),
            Some("large") => Ok(Bytes::from_static(&[0; 1_000])),
            _ => Ok(Bytes::from_static(&[0; 8])),
        };
        read.finish(result);
    }
}

/// A manager of [`Endless`] files, with no workers, so that all a count sees is the tick's doing.
struct Bench {
    assets: Assets,
    source: Endless,
    pool: Pool,
}

impl Bench {
    fn new(set_up: impl FnOnce(AssetsBuilder) -> AssetsBuilder) -> Self {
        let pool = pool_without_workers();
        let source = Endless::default();
        let assets = set_up(Assets::builder(&pool).mount("", source.clone())).build();
        Self { assets, source, pool }
    }

    fn load_all(&self, folder: &str, files: core::ops::Range<usize>) -> Vec<Handle<Bytes>> {
        files.map(|file| self.assets.load(format!("{folder}/{file}"))).collect()
    }

    fn frame(&mut self) {
        self.assets.tick(&mut ());
        self.pool.pump(Duration::MAX);
        self.assets.events().for_each(drop);
    }

    fn settle(&mut self) {
        self.assets.wait_until_idle(&mut ()).unwrap();
        self.assets.events().for_each(drop);
    }

    /// Ticks until idle, and panics if any tick handles more than `most` assets, as far as events,
    /// reads, records and `handled` show. Returns the number of events.
    fn settle_in_steps(
        &mut self,
        what: &str,
        most: usize,
        handled: impl Fn(&Assets) -> usize,
    ) -> usize {
        let counts = |bench: &Self| {
            let stats = bench.assets.stats();
            [handled(&bench.assets), bench.source.reads.load(Relaxed), stats.known, stats.resident]
        };
        let mut all_events = 0;
        loop {
            let before = counts(self);
            self.assets.tick(&mut ());
            let after = counts(self);
            let events = self.assets.events().len();
            let changes = before.into_iter().zip(after).map(|(old, new)| old.abs_diff(new));
            let work = changes.fold(events, usize::max);
            assert!(work <= most, "one tick handled {work} assets that were {what}");
            all_events += events;
            self.pool.pump(Duration::MAX);
            if self.assets.is_idle() {
                return all_events;
            }
        }
    }
}

fn mass_events_keep_the_allowance(backend: &dyn Backend) {
    // The clock stands still, but each asset counts as 100 ns at least: 1,000 of them a tick.
    const TICK_TIME: Duration = Duration::from_micros(100);
    const MOST: usize = 2_000;
    const SAMPLE_EVERY: usize = 100;
    let count = if backend.is_small() || cfg!(debug_assertions) { 5_000 } else { 100_000 };
    let mut bench = Bench::new(|builder| builder.tick_time(TICK_TIME));

    let handles = bench.load_all("small", 0..count);
    assert_eq!(bench.settle_in_steps("requested", MOST, |_| 0), count);

    // A change of priority or a drop sends no event, so a sample shows how far they have got.
    let sample: Vec<UntypedId> = handles.iter().step_by(SAMPLE_EVERY).map(Into::into).collect();
    let estimate = |assets: &Assets, sample: &[UntypedId], is_handled: fn(Explanation) -> bool| {
        let handled = sample.iter().filter(|&&id| is_handled(assets.explain(id).unwrap()));
        handled.count() * SAMPLE_EVERY
    };
    let raised = |assets: &Assets| estimate(assets, &sample, |asset| asset.priority == 3);
    handles.iter().for_each(|handle| handle.set_priority(3));
    bench.settle_in_steps("reprioritised", MOST, raised);
    assert_eq!(raised(&bench.assets), count);

    bench.assets.reload("small").unwrap();
    assert_eq!(bench.settle_in_steps("reloaded", MOST, |_| 0), count);

    let released =
        |assets: &Assets, sample: &[UntypedId]| estimate(assets, sample, |asset| !asset.required);
    drop(handles);
    bench.settle_in_steps("dropped", MOST, |assets| released(assets, &sample));
    assert_eq!(released(&bench.assets, &sample), count);

    bench.assets.evict_unused();
    assert_eq!(bench.settle_in_steps("unused", MOST, |_| 0), count);

    // A group's members all hang on one hold, which is a different way to be many.
    let mut list = AssetList::new();
    (0..count).for_each(|file| list.push::<Bytes>(format!("small/{file}")));
    let group = bench.assets.load_group(&list, 0);
    assert_eq!(bench.settle_in_steps("requested in a group", MOST, |_| 0), count);
    let sample: Vec<UntypedId> = group.members().iter().step_by(SAMPLE_EVERY).copied().collect();
    drop(group);
    bench.settle_in_steps("dropped in a group", MOST, |assets| released(assets, &sample));
    bench.assets.set_budget(Memory::Ram, 0);
    assert_eq!(bench.settle_in_steps("over the budget", MOST, |_| 0), count);

    bench.assets.set_budget(Memory::Ram, u64::MAX);
    let missing = bench.load_all("missing", 0..count);
    assert_eq!(bench.settle_in_steps("missing", MOST, |_| 0), count);
    drop(missing);
    bench.settle_in_steps("forgotten", MOST, |_| 0);
    assert_eq!(bench.assets.stats().known, 0);
}

/// They are charged nothing, so the budget alone would never evict them.
fn records_of_empty_and_missing_files_are_bounded(_: &dyn Backend) {
    const MOST_CACHED: usize = 4_096;
    const EACH_FRAME: usize = 200;
    for folder in ["empty", "missing"] {
        let mut bench = Bench::new(|builder| builder.budget(Memory::Ram, 1 << 20));
        for frame in 0..45 {
            let _handles = bench.load_all(folder, frame * EACH_FRAME..(frame + 1) * EACH_FRAME);
            bench.settle();
            let known = bench.assets.stats().known;
            assert!(known <= MOST_CACHED + EACH_FRAME, "{known} records of {folder} files");
        }
    }
}

/// A tick that walked the loads that wait for room would list them, or use up its allowance on
/// them before it came to the small load.
fn a_starved_prefetch_costs_a_tick_nothing(backend: &dyn Backend) {
    let costs = [500, 5_000].map(|count| {
        let mut bench = Bench::new(|builder| {
            builder.budget(Memory::Ram, 50_500).tick_time(Duration::from_micros(100))
        });
        let mut list = AssetList::new();
        (0..count).for_each(|file| list.push::<Bytes>(format!("large/{file}")));
        let _prefetch = bench.assets.prefetch(&list, 0);
        bench.settle();
        bench.source.reads.store(0, Relaxed);

        let mut held = Vec::with_capacity(20);
        let mut transient_bytes = Vec::with_capacity(20);
        for file in 0..20 {
            held.push(bench.assets.load::<Bytes>(format!("small/{file}")));
            backend.heap().reset_peak();
            (0..3).for_each(|_| bench.frame());
            transient_bytes.push(backend.heap().peak() - backend.heap().live());
            assert!(bench.assets.is_ready(&held[file]) && bench.assets.is_idle());
        }
        assert_eq!(bench.source.reads.load(Relaxed), 20, "only the small files are read");
        // The median leaves out the frames in which a table happened to grow.
        transient_bytes.sort_unstable();
        transient_bytes[10]
    });
    assert!(costs[1] <= 2 * costs[0] + 1_000, "a frame's allocations grew: {costs:?}");
}

fn parts_do_not_each_remember_every_input(backend: &dyn Backend) {
    let bytes_a_part = [60, 600].map(|count| {
        let mut rig = Rig::without_workers(&[], |builder| builder);
        let script: String = (0..count).map(|at| format!("read {at}.bin; part {at};")).collect();
        rig.write("model", &script);
        (0..count).for_each(|at| rig.write(&format!("{at}.bin"), ""));
        let before = backend.heap().live();
        let _model = rig.loaded("model");
        rig.assets.events().for_each(drop);
        rig.reads();
        (backend.heap().live() - before) / count
    });
    assert!(bytes_a_part[1] <= 2 * bytes_a_part[0], "{bytes_a_part:?}");
}

fn capacity_spares_ticks_from_growing_tables(backend: &dyn Backend) {
    const COUNT: usize = 8_000;
    const EACH_FRAME: usize = 10;
    let mut bench = Bench::new(|builder| builder.capacity(COUNT));
    let mut handles = Vec::new();
    for first in (0..COUNT).step_by(EACH_FRAME) {
        handles.extend(bench.load_all("small", first..first + EACH_FRAME));
        let before = backend.heap().live();
        backend.heap().reset_peak();
        bench.assets.tick(&mut ());
        // Any table of all the assets takes at least four bytes for each.
        let growth = backend.heap().peak() - before;
        assert!(growth < 4 * COUNT, "a tick allocated {growth} bytes at {first} assets");
        bench.pool.pump(Duration::MAX);
        bench.assets.events().for_each(drop);
    }
    bench.settle();
    assert_eq!(bench.assets.stats().resident, COUNT);
}

fn quiet_frames_allocate_nothing(backend: &dyn Backend) {
    let mut rig = Rig::without_workers(&[("cached", "")], |b| b.budget(Memory::Ram, 1_000));
    rig.disk.declare(|path| path.contains('.').then_some(100));
    let mut world = Streamer::new(10.0).unwrap();
    for x in 0..20 {
        let levels = Levels::<Bytes>::new(format!("{x}.0")).finer(format!("{x}.1"), 50.0);
        world.add_region(Region::new(Bounds::cell([x, 0], 10.0)).progressive(levels)).unwrap();
    }
    let camera = world.add_observer(Observer::new([5.0, 5.0], 60.0, 70.0)).unwrap();
    // Quiet is not empty: one asset is cached, one has failed, and some wait for room.
    drop(rig.loaded("cached"));
    let _failed = rig.load("missing");
    let huge = Request::<Bytes>::new("huge.bin").size(Size::ram(5_000));
    let _starved = rig.assets.prefetch(&AssetList::new().with(huge), 0);

    let mut frame = |rig: &mut Rig| {
        world.move_observer(camera, [5.0, 5.0], [0.0; 2]).unwrap();
        world.update(&rig.assets);
        rig.run_frames(1, FRAME);
        rig.assets.events().for_each(drop);
    };
    (0..50).for_each(|_| frame(&mut rig));
    assert!(rig.assets.is_idle());
    let before = backend.heap().allocations();
    (0..100).for_each(|_| frame(&mut rig));
    assert_eq!(backend.heap().allocations(), before);
}
