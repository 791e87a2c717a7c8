//! Endless grids, far places, and the events of regions.

use super::rig::{FRAME, Gpu, MS, Rig, Thing};
use crate::tools::{Dice, stir};
use crate::{Backend, Case, cases};
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use framemill_core::assets::{BoxError, ErrorKind, Generator, LoadContext, Memory, Request};
use framemill_core::assets::{Size, State};
use framemill_core::streaming::{Bounds, Change, Grid, Levels, Observer, Point, Region};
use framemill_core::streaming::{RegionEvent, StreamError, Streamer};

pub(crate) const CASES: &[Case] = cases![
    endless_world_stays_flat,
    far_places_keep_centimetres,
    a_grid_wants_what_a_list_would,
    events_follow_a_region,
    events_are_reproducible,
    grids_can_change_their_answers,
    bad_grids_are_refused,
];

/// 20,000 km, in metres.
const FAR: f64 = 2e7;
const CHUNK_BYTES: u64 = 100;
const STILL: [f32; 2] = [0.0; 2];

struct Chunk;

/// Generates the chunk of a cell.
struct Chunks;

impl Generator for Chunks {
    type Key = [i64; 2];
    type Asset = Chunk;

    async fn generate(&self, _: &[i64; 2], cx: &mut LoadContext) -> Result<Chunk, BoxError> {
        cx.reserve(Size::ram(CHUNK_BYTES)).await?;
        Ok(Chunk)
    }
}

fn chunk(cell: [i64; 2], bounds: Bounds) -> Option<Region> {
    Some(Region::new(bounds).asset::<Chunk>(Request::generated(cell)).tagged(cell))
}

fn changes(world: &Streamer) -> Vec<Change> {
    world.events().iter().map(RegionEvent::change).collect()
}

fn endless_world_stays_flat(backend: &dyn Backend) {
    let (cells, radius) = if backend.is_small() { (20_000, 60.0) } else { (1_000_000, 160.0) };
    // The first tenth of the flight must fill the budget, or the cache's growth would look like a leak.
    let budget = if backend.is_small() { 10 } else { 100 } * CHUNK_BYTES;
    let mut rig =
        Rig::without_workers(&[], |builder| builder.generator(Chunks).budget(Memory::Ram, budget));
    let asked = Arc::new(AtomicU32::new(0));
    let count = asked.clone();
    let mut world = Streamer::new(16.0).unwrap();
    // Most cells are open sea, which keeps the case quick. Some are regions with no assets.
    let islands = Grid::new([16.0; 2], move |[x, y], bounds| {
        count.fetch_add(1, Relaxed);
        match (x + 7 * y).rem_euclid(64) {
            0 => chunk([x, y], bounds),
            1 => Some(Region::new(bounds)),
            _ => None,
        }
    });
    world.add_grid(islands).unwrap();
    let observer = world.add_observer(Observer::new(STILL, radius, radius + 16.0)).unwrap();

    let mut place = [FAR, -FAR];
    let mut fly_until = |cells: u32| {
        backend.heap().reset_peak();
        while asked.load(Relaxed) < cells {
            place = [place[0] + f64::from(radius) / 2.0, place[1] + 11.3];
            world.move_observer(observer, Point::from_f64(place), Point::default()).unwrap();
            world.update(&rig.assets);
            rig.run_frames(2, FRAME);
            rig.assets.events().for_each(drop);
        }
        backend.heap().peak()
    };
    let early = fly_until(cells / 10);
    let late = fly_until(cells);
    assert!(late <= early + 16_384, "the heap grew from {early} to {late} bytes");

    rig.settle();
    assert!(world.is_ready(&rig.assets, Point::from_f64(place), radius));
    let stats = rig.assets.stats();
    assert!(stats.loads > u64::from(cells) / 128 && stats.evictions > 0, "{stats:?}");
    assert!(rig.peak(Memory::Ram) <= budget);
    drop(world);
    rig.assert_empties();
}

fn far_places_keep_centimetres(backend: &dyn Backend) {
    let rig = Rig::new(backend, &[]);
    let mut world = Streamer::new(0.01).unwrap();
    let centimetres = |cell: [i64; 3], bounds| Some(Region::new(bounds).tagged(cell));
    world.add_grid(Grid::new([0.01; 3], centimetres)).unwrap();
    let observer = world.add_observer(Observer::new(STILL, 0.001, 0.001)).unwrap();
    for step in 0..10 {
        let along = 0.005 + 0.01 * step as f64;
        let place = Point::from_f64([FAR + along, -FAR + 0.005, FAR - along]);
        world.move_observer(observer, place, Point::default()).unwrap();
        world.update(&rig.assets);
        let cells: Vec<[i64; 3]> = world.active().map(|region| *region.tag().unwrap()).collect();
        assert_eq!(cells, [[2_000_000_000 + step, -2_000_000_000, 1_999_999_999 - step]]);
    }
}

fn a_grid_wants_what_a_list_would(backend: &dyn Backend) {
    let rig = Rig::new(backend, &[]);
    let mut dice = Dice(3);
    for layers in [0..=0, -2..=1] {
        let region = |cell: [i64; 3], bounds| Region::new(bounds).tagged(cell);
        let mut worlds = [Streamer::new(8.0).unwrap(), Streamer::new(8.0).unwrap()];
        let grid = Grid::new([8.0; 3], move |cell, bounds| Some(region(cell, bounds)));
        let grid = grid.limit(0, -6..=6).limit(1, -6..=6).limit(2, layers.clone());
        worlds[0].add_grid(grid).unwrap();
        for (x, y) in (-6..=6).flat_map(|x| (-6..=6).map(move |y| (x, y))) {
            for cell in layers.clone().map(|z| [x, y, z]) {
                let bounds = Bounds::cell(cell.map(|at| at as i32), 8.0);
                worlds[1].add_region(region(cell, bounds)).unwrap();
            }
        }
        let observer = Observer::new(STILL, 8.0, 16.0).look_ahead(1_000 * MS);
        let observers =
            worlds.each_mut().map(|world| [0; 2].map(|_| world.add_observer(observer).unwrap()));
        let mut most_active = 0;
        let mut places = [[0.0; 3]; 2];
        for round in 0..if backend.is_small() { 20 } else { 100 } {
            // Whole steps often put a cell exactly at a radius.
            let stride = if round % 10 == 0 { 60.0 } else { 6.0 };
            let mut step = |at: f32| (at + (dice.unit() * stride) as i32 as f32) % 60.0;
            places = places.map(|[x, y, z]| [step(x), step(y), step(z) % 20.0]);
            let velocity = [0; 3].map(|_| dice.unit() * 30.0);
            let active = [0, 1].map(|at| {
                let world = &mut worlds[at];
                for (observer, place) in observers[at].into_iter().zip(places) {
                    world.move_observer(observer, place, velocity).unwrap();
                }
                world.update(&rig.assets);
                let cells = world.active().map(|region| *region.tag::<[i64; 3]>().unwrap());
                let states =
                    [8.0, 30.0].map(|radius| world.state_at(&rig.assets, places[0], radius));
                (cells.collect::<BTreeSet<_>>(), states)
            });
            assert_eq!(active[0], active[1], "in round {round}");
            most_active = most_active.max(active[0].0.len());
        }
        assert!(most_active > 10);
    }
}

fn events_follow_a_region(backend: &dyn Backend) {
    use Change::{Entered, Failed, Hidden, Left, Level, Ready, Shown};
    let mut rig = Rig::new(backend, &[("coarse", ""), ("fine", "")]);
    let mut world = Streamer::new(10.0).unwrap();
    let levels = Levels::<Thing>::new("coarse").finer("fine", 5.0);
    let house = Region::new(Bounds::cell([0, 0], 10.0)).asset::<Thing>("key").progressive(levels);
    let house = world.add_region(house.tagged("house")).unwrap();
    let observer = Observer::new(STILL, 20.0, 30.0).look_ahead(10_000 * MS);
    let observer = world.add_observer(observer).unwrap();
    // The changes of an update, and of a second one once loading has settled.
    let go_to = |rig: &mut Rig, world: &mut Streamer, x: f32| {
        world.move_observer(observer, [x, 5.0], [-10.0, 0.0]).unwrap();
        world.update(&rig.assets);
        let at_once = changes(world);
        rig.settle();
        world.update(&rig.assets);
        [at_once, changes(world)]
    };

    assert_eq!(go_to(&mut rig, &mut world, 500.0), [[], []]);
    assert_eq!(go_to(&mut rig, &mut world, 25.0), [[Entered], [Failed]]);
    rig.write("key", "");
    rig.assets.reload("key").unwrap();
    assert_eq!(go_to(&mut rig, &mut world, 25.0), [&[][..], &[Ready, Shown]]);
    let level = |level| Level { entry: 1, level };
    assert_eq!(go_to(&mut rig, &mut world, 12.0), [&[][..], &[level(1)]]);
    assert_eq!(go_to(&mut rig, &mut world, 35.0), [&[level(0)][..], &[]]);
    // It is still prefetched from here, which a game need not hear of.
    assert_eq!(go_to(&mut rig, &mut world, 60.0), [&[Hidden, Left][..], &[]]);
    assert_eq!(go_to(&mut rig, &mut world, 5.0), [&[Entered, Ready, Shown, level(1)][..], &[]]);

    world.remove_region(house).unwrap();
    world.update(&rig.assets);
    assert_eq!(changes(&world), [Hidden, Left]);
    let left = &world.events()[1];
    assert_eq!((left.id(), left.tag()), (house, Some(&"house")));
    assert_eq!(left.bounds(), Bounds::cell([0, 0], 10.0));
}

/// The digest is compared between backends and numbers of workers.
fn events_are_reproducible(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[], |builder| builder.generator(Chunks));
    let mut dice = Dice(9);
    let mut world = Streamer::new(10.0).unwrap();
    world.add_grid(Grid::new([10.0; 2], chunk)).unwrap();
    let observers = [0; 2].map(|_| world.add_observer(Observer::new(STILL, 12.0, 16.0)).unwrap());
    let mut present = BTreeSet::new();
    let mut hash = 0;
    for _ in 0..30 {
        for observer in observers {
            world.move_observer(observer, [0; 2].map(|_| dice.unit() * 30.0), STILL).unwrap();
        }
        world.update(&rig.assets);
        for event in world.events() {
            let cell: [i64; 2] = *event.tag().unwrap();
            match event.change() {
                Change::Entered => assert!(present.insert((event.id(), cell))),
                Change::Left => assert!(present.remove(&(event.id(), cell))),
                // When these come depends on the workers.
                _ => continue,
            }
            hash = stir(stir(hash, cell[0] as u64), cell[1] as u64);
        }
        let active = world.active().map(|region| (region.id(), *region.tag().unwrap()));
        assert!(active.eq(present.iter().copied()));
        rig.frame();
    }
    backend.digest("regions", hash);
}

fn grids_can_change_their_answers(backend: &dyn Backend) {
    let mut rig = Rig::new(backend, &[("0", "size 10"), ("1", "size 10")]);
    let built = Arc::new(AtomicU32::new(1));
    let houses = built.clone();
    let street = Grid::new([10.0; 2], move |[x, _], bounds| {
        let is_built = (0..i64::from(houses.load(Relaxed))).contains(&x);
        is_built.then(|| Region::new(bounds).asset::<Thing>(format!("{x}")))
    });
    let mut world = Streamer::new(10.0).unwrap();
    let street = world.add_grid(street.limit(1, 0..=0)).unwrap();
    world.add_observer(Observer::new([5.0, 5.0], 30.0, 30.0)).unwrap();
    assert_eq!(world.state_at(&rig.assets, [5.0, 5.0], 1.0), State::Unloaded);
    world.update(&rig.assets);
    rig.settle();
    assert_eq!(rig.reads(), ["0"]);

    built.store(2, Relaxed);
    world.rediscover();
    world.update(&rig.assets);
    rig.settle();
    assert_eq!((rig.reads(), world.cover(&rig.assets).count()), (["1".into()].into(), 2));

    let cell = world.active().next().unwrap().id();
    assert_eq!(world.remove_region(cell).unwrap_err(), StreamError::NotListed);
    assert_eq!(world.centers().count(), 0);
    rig.assets.set_budget(Memory::Ram, 0);
    let mut survey = |radius| {
        world.find_overruns(&mut rig.assets, &mut Gpu(&mut rig.gpu), [[-500.0, 5.0]], radius)
    };
    assert_eq!(survey(505.0).unwrap()[0].required, Size::ram(10));
    assert_eq!(survey(1e9).unwrap_err().kind(), ErrorKind::TooLarge);

    world.remove_grid(street).unwrap();
    assert_eq!(world.remove_grid(street), Err(StreamError::Removed));
    world.update(&rig.assets);
    assert_eq!(changes(&world).iter().filter(|&&change| change == Change::Left).count(), 2);
    rig.assert_empties();
}

fn bad_grids_are_refused(backend: &dyn Backend) {
    let rig = Rig::new(backend, &[]);
    let mut world = Streamer::new(1.0).unwrap();
    let empty = |size: f64| Grid::new([1.0, size], |_, _| None);
    for size in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert_eq!(world.add_grid(empty(size)), Err(StreamError::CellSize));
    }
    let backwards = core::ops::RangeInclusive::new(1, 0);
    assert_eq!(world.add_grid(empty(1.0).limit(0, backwards)), Err(StreamError::GridLimit));
    assert_eq!(world.add_grid(empty(1.0).limit(2, 0..=0)), Err(StreamError::GridLimit));

    // Whichever comes last is refused: the grid, the observer, or its radius.
    let all_seeing = Observer::new(STILL, 1e9, 1e9);
    let observer = world.add_observer(all_seeing).unwrap();
    assert_eq!(world.add_grid(empty(1.0)), Err(StreamError::TooManyCells));
    world.add_grid(empty(1.0).limit(0, 0..=9).limit(1, 0..=9)).unwrap();
    world.set_radii(observer, 0.1, 0.1).unwrap();
    let nowhere = Region::new(Bounds::new([f32::NAN; 2], STILL));
    world
        .add_grid(Grid::new([1.0; 2], move |cell, _| (cell == [3, 4]).then(|| nowhere.clone())))
        .unwrap();
    assert_eq!(world.add_observer(all_seeing), Err(StreamError::TooManyCells));
    assert_eq!(world.set_radii(observer, 1.0, 1e9), Err(StreamError::TooManyCells));
    assert_eq!(world.state_at(&rig.assets, STILL, f32::INFINITY), State::Unloaded);

    world.move_observer(observer, [3.5, 4.5], STILL).unwrap();
    world.update(&rig.assets);
    assert_eq!(changes(&world), [Change::Refused(StreamError::Bounds)]);
    assert_eq!(world.events()[0].bounds(), Bounds::cell([3, 4], 1.0));

    // Neither the end of the numbers nor the velocity of a teleport takes long.
    let hasty = world.add_observer(Observer::new(STILL, 1.0, 1.0).look_ahead(1_000 * MS)).unwrap();
    world.move_observer(hasty, [-100.0; 2], [1e30; 2]).unwrap();
    world.move_observer(observer, [f32::MAX, f32::MIN], STILL).unwrap();
    world.update(&rig.assets);
    assert_eq!(changes(&world), []);
    let beyond = Point::from_f64([1e300, 0.0]);
    assert_eq!(
        world.move_observer(observer, beyond, Point::default()),
        Err(StreamError::NotFinite)
    );
}
