//! Regions, observers and detail.

use super::rig::{FRAME, Gpu, Kind, MS, Rig, Thing};
use crate::tools::Dice;
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use framemill_core::assets::{Memory, Size, State};
use framemill_core::streaming::{Bounds, Levels, Observer, ObserverId, Point, Region};
use framemill_core::streaming::{StreamError, Streamer};

pub(crate) const CASES: &[Case] = cases![
    hysteresis_holds,
    teleport_leaks_nothing,
    detail_follows_distance,
    still_camera_is_quiet,
    moving_camera_does_not_thrash,
    detail_does_not_depend_on_the_route,
    nearest_loads_first_and_velocity_looks_ahead,
    overruns_are_found,
];

/// A row of `count` regions, 10 wide, and an observer in the first.
fn row(
    count: i32,
    radii: (f32, f32),
    fill: impl Fn(Region, i32) -> Region,
) -> (Streamer, ObserverId) {
    let mut world = Streamer::new(10.0).unwrap();
    for x in 0..count {
        world.add_region(fill(Region::new(Bounds::cell([x, 0], 10.0)), x)).unwrap();
    }
    let observer = Observer::new([5.0, 5.0], radii.0, radii.1).look_ahead(1_000 * MS);
    let observer = world.add_observer(observer).unwrap();
    (world, observer)
}

fn stand_at(rig: &mut Rig, (world, observer): &mut (Streamer, ObserverId), x: f32) {
    world.move_observer(*observer, [x, 5.0], [0.0, 0.0]).unwrap();
    world.update(&rig.assets);
    rig.settle();
}

fn levels(rig: &Rig, world: &Streamer) -> Vec<usize> {
    world.active().map(|region| region.best::<Thing>(&rig.assets, 0).unwrap().0).collect()
}

fn hysteresis_holds(backend: &dyn Backend) {
    for (unload, most, least) in [(25.0, 2, 1), (20.0, 100, 99)] {
        let mut rig = Rig::with_ram(backend, &[("a", "size 1")], 0);
        let mut world = row(1, (20.0, unload), |region, _| region.asset::<Thing>("a"));
        (0..100).for_each(|step| stand_at(&mut rig, &mut world, [29.0, 31.0][step % 2]));
        let stats = rig.assets.stats();
        assert!((least..=most).contains(&(stats.loads + stats.evictions)), "{stats:?}");
    }
}

fn teleport_leaks_nothing(backend: &dyn Backend) {
    for depth in [1, 6] {
        let (mut rig, mut dice) = (Rig::with_ram(backend, &[], 0), Dice(depth));
        let mut world = Streamer::new(10.0).unwrap();
        let mut regions = Vec::new();
        for cell in 0..36 * depth as i32 {
            let [x, y, z] = [cell % 6 - 3, cell / 6 % 6 - 3, cell / 36];
            let bounds =
                if depth == 1 { Bounds::cell([x, y], 10.0) } else { Bounds::cell([x, y, z], 10.0) };
            rig.write(&format!("{cell}"), "size 1");
            let region = Region::new(bounds).asset::<Thing>(format!("{cell}"));
            regions.push((world.add_region(region).unwrap(), bounds));
        }
        let observers =
            [0; 2].map(|_| world.add_observer(Observer::new([0.0; 2], 8.0, 12.0)).unwrap());
        for jump in 0..60 {
            let height = (depth - 1) as f32 * 10.0;
            let places = [0; 2]
                .map(|_| [dice.unit() * 30.0, dice.unit() * 30.0, dice.unit().abs() * height]);
            (0..2).for_each(|at| world.move_observer(observers[at], places[at], [0.0; 3]).unwrap());
            world.update(&rig.assets);
            if jump % 3 > 0 {
                rig.frame();
                continue;
            }
            rig.settle();
            for (id, bounds) in &regions {
                let distance = bounds.distance(places[0]).min(bounds.distance(places[1]));
                let is_active = world.region(*id).is_some();
                assert!(if is_active { distance <= 12.0 } else { distance > 8.0 });
            }
            assert_eq!(rig.ram(), world.active().count() as u64);
            assert!(
                world.is_ready(&rig.assets, places[1], 8.0) && world.progress(&rig.assets) == 1.0
            );
            assert_eq!(world.state_at(&rig.assets, places[1], 100.0), State::Unloaded);
        }

        let first = observers[0];
        assert_eq!(
            world.move_observer(first, [f32::NAN, 0.0], [0.0; 2]),
            Err(StreamError::NotFinite)
        );
        assert_eq!(
            world.move_observer(first, [0.0; 2], [f32::INFINITY; 2]),
            Err(StreamError::NotFinite)
        );
        for (load, unload) in [(5.0, 4.0), (-1.0, 4.0), (f32::NAN, 4.0), (1.0, f32::INFINITY)] {
            assert_eq!(world.set_radii(first, load, unload), Err(StreamError::Radii));
        }
        let inverted = Region::new(Bounds::new([1.0, 1.0], [0.0, 2.0]));
        assert_eq!(world.add_region(inverted), Err(StreamError::Bounds));
        assert!(Streamer::new(0.0).is_err());

        world.set_radii(first, 1e30, 1e30).unwrap();
        world.remove_region(regions[0].0).unwrap();
        world.update(&rig.assets);
        assert_eq!(world.active().count(), regions.len() - 1);
        assert_eq!(world.remove_region(regions[0].0).unwrap_err(), StreamError::Removed);
        assert!(observers.into_iter().all(|id| world.remove_observer(id).is_ok()));
        world.update(&rig.assets);
        rig.assert_empties();
    }
}

fn ladder(x: i32, mid: f32, fine: f32) -> Levels<Thing> {
    Levels::new(format!("{x}.0")).finer(format!("{x}.1"), mid).finer(format!("{x}.2"), fine)
}

fn write_ladders(rig: &Rig, count: i32) {
    for (x, (level, size)) in
        (0..count).flat_map(|x| [(0, 10), (1, 40), (2, 160)].map(|at| (x, at)))
    {
        rig.write(&format!("{x}.{level}"), &format!("size {size}"));
    }
}

fn detail_follows_distance(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[], |builder| builder.max_reads(1));
    write_ladders(&rig, 5);
    rig.write("3.2", "nonsense");
    rig.write("3.1", "nonsense");
    let mut world = row(5, (100.0, 100.0), |region, x| region.progressive(ladder(x, 20.0, 4.0)));
    stand_at(&mut rig, &mut world, 5.0);
    assert_eq!(levels(&rig, &world.0), [2, 1, 1, 0, 0]);
    assert_eq!(rig.reads(), ["0.0", "1.0", "2.0", "3.0", "4.0", "0.1", "0.2", "1.1", "2.1"]);
    for (x, expected) in [(45.0, [0, 0, 1, 0, 2]), (52.0, [0, 0, 1, 0, 2]), (55.0, [0, 0, 0, 0, 1])]
    {
        stand_at(&mut rig, &mut world, x);
        assert_eq!(levels(&rig, &world.0), expected, "at {x}");
    }
    stand_at(&mut rig, &mut world, 35.0);
    let failed = world.0.active().nth(3).unwrap();
    assert_eq!((failed.wanted_level(0), failed.state(&rig.assets)), (2, State::Ready));
    assert_eq!(levels(&rig, &world.0), [0, 1, 1, 0, 1]);

    let far = Region::new(Bounds::cell([99, 0], 10.0));
    let unordered = far.clone().progressive(ladder(99, 4.0, 20.0));
    assert_eq!(world.0.add_region(unordered), Err(StreamError::Levels));
    rig.write("99.0", "size 10");
    world.0.add_region(far.progressive(ladder(99, 20.0, 4.0).resident())).unwrap();
    stand_at(&mut rig, &mut world, 35.0);
    assert!(rig.has("99.0") && world.0.active().count() == 5);
    drop(world);
    rig.assert_empties();
}

fn still_camera_is_quiet(backend: &dyn Backend) {
    let wanted = 20 * (10 + 40 + 160);
    let mut rig = Rig::with_ram(backend, &[], wanted * 10 / 11);
    write_ladders(&rig, 20);
    let mut world =
        row(20, (500.0, 500.0), |region, x| region.progressive(ladder(x, 500.0, 499.0)));
    for x in [5.0, 195.0, 100.0] {
        stand_at(&mut rig, &mut world, x);
        rig.reads();
        for frame in 0..100 {
            stand_at(&mut rig, &mut world, x + [0.0, -0.5, 0.5][frame % 3]);
        }
        assert!(rig.reads().is_empty(), "even when it trembles");
        let mut by_distance: Vec<_> = world.0.active().zip(levels(&rig, &world.0)).collect();
        by_distance.sort_by(|a, b| a.0.distance().total_cmp(&b.0.distance()));
        let fine = by_distance.iter().take_while(|&&(_, level)| level == 2).count();
        assert!((16..20).contains(&fine), "{by_distance:?}");
    }
    assert!(rig.peak(Memory::Ram) <= wanted * 10 / 11 && rig.assets.stats().evictions > 0);
}

fn nearest_loads_first_and_velocity_looks_ahead(backend: &dyn Backend) {
    let mut rig = Rig::with(backend, &[], |builder| builder.max_reads(1));
    (0..20).for_each(|x| rig.write(&format!("{x}"), "size 1"));
    let (mut world, observer) =
        row(20, (30.0, 200.0), |region, x| region.asset::<Thing>(format!("{x}")));
    world.update(&rig.assets);
    rig.tick();
    world.move_observer(observer, [45.0, 5.0], [0.0, 0.0]).unwrap();
    world.update(&rig.assets);
    rig.settle();
    assert_eq!(rig.reads(), ["0", "4", "3", "5", "2", "6", "1", "7"]);
    let id = world.active().next().unwrap().asset::<Thing>(0).unwrap();
    assert!(rig.assets.explain(id).unwrap().to_string().ends_with("the region at [5.0, 5.0, 0.0]"));

    world.set_radii(observer, 30.0, 30.0).unwrap();
    world.move_observer(observer, [45.0, 5.0], [30.0, 0.0]).unwrap();
    world.update(&rig.assets);
    rig.settle();
    assert_eq!((rig.reads(), world.active().count()), (["8", "9", "10"].map(Into::into).into(), 7));
}

fn overruns_are_found(backend: &dyn Backend) {
    for strict in [false, true] {
        let mut rig = Rig::with(backend, &[("tower", "size 900")], |builder| {
            builder.budget(Memory::Ram, 1_000).strict_budget(strict)
        });
        (0..9).for_each(|x| rig.write(&format!("{x}"), "size 100"));
        rig.write("4", "size 100; need tower");
        let (world, _) = row(9, (6.0, 6.0), |region, x| region.asset::<Thing>(format!("{x}")));
        let overruns =
            world.find_overruns(&mut rig.assets, &mut Gpu(&mut rig.gpu), world.centers(), 6.0);
        let overruns = overruns.unwrap();
        let places = [35.0, 45.0, 55.0].map(|x| Point::from([x, 5.0]));
        assert!(overruns.iter().map(|overrun| overrun.place).eq(places), "{overruns:?}");
        assert!(strict || overruns[0].excess == Size::ram(200));
        assert_eq!(overruns[0].to_string().contains("strict budget refuses"), strict);

        rig.write("huge", "size 100000");
        let (world, _) =
            row(1, (6.0, 6.0), |region, _| region.asset::<Thing>("huge").asset::<Thing>("absent"));
        let result =
            world.find_overruns(&mut rig.assets, &mut Gpu(&mut rig.gpu), world.centers(), 6.0);
        assert_eq!(result.unwrap_err().path(), "absent");
    }
}

fn moving_camera_does_not_thrash(backend: &dyn Backend) {
    const BUDGET: u64 = 10_000_000;
    let frames = if backend.is_small() { 150 } else { 400 };
    // A decoder's scratch leaves a gap after each load, which invites another to refill it.
    for scratch in [0, 300_000] {
        let mut rig = Rig::without_workers(&[], |builder| builder.budget(Memory::Ram, BUDGET));
        let mut world = Streamer::new(8.0).unwrap();
        for (x, z) in (0..24).flat_map(|x| (0..14).map(move |z| (x, z))) {
            for (level, size) in [4_000, 64_000, 1_000_000].into_iter().enumerate() {
                rig.write(&format!("{x}_{z}.{level}"), &format!("scratch {scratch}; size {size}"));
            }
            let levels = Levels::<Thing>::new(format!("{x}_{z}.0"))
                .finer(format!("{x}_{z}.1"), 30.0)
                .finer(format!("{x}_{z}.2"), 14.0);
            world.add_region(Region::new(Bounds::cell([x, z], 8.0)).progressive(levels)).unwrap();
        }
        let camera = world.add_observer(Observer::new([50.0, 46.0], 42.0, 46.0)).unwrap();
        for frame in 0..frames {
            let place = [50.0 + frame as f32 * 0.2, 46.0 + frame as f32 * 0.04];
            world.move_observer(camera, place, [0.0; 2]).unwrap();
            world.update(&rig.assets);
            rig.run_frames(1, FRAME);
            assert_eq!(rig.events(Kind::Thrashing), [""; 0], "in frame {frame}");
        }
        let most_reads = rig.most_reads_of_a_file();
        assert!(most_reads <= 2, "a file was read {most_reads} times");
        assert!(rig.peak(Memory::Ram) <= BUDGET && rig.assets.stats().evictions > 0);

        // Loading no detail at all would not thrash either.
        rig.settle();
        let underfoot = world.active().find(|region| region.distance() == 0.0).unwrap();
        assert_eq!(underfoot.best::<Thing>(&rig.assets, 0).unwrap().0, 2);
    }
}

fn detail_does_not_depend_on_the_route(_: &dyn Backend) {
    const REGIONS: i32 = 40;
    const ROOM_FOR_DETAIL: u64 = 1_650;
    // No two regions are equally far from here.
    const VIEWPOINT: f32 = 203.0;
    // Sizes differ, so that a small far one could slip into a gap that a nearer one does not fit.
    let size_at = |x: i32| if x % 3 == 0 { 200 } else { 50 };
    let detail_after = |route: &[f32]| {
        let budget = 10 * REGIONS as u64 + ROOM_FOR_DETAIL;
        let mut rig = Rig::without_workers(&[], |builder| builder.budget(Memory::Ram, budget));
        let mut world = row(REGIONS, (500.0, 500.0), |region, x| {
            rig.write(&format!("{x}.0"), "size 10");
            rig.write(&format!("{x}.1"), &format!("size {}", size_at(x)));
            let levels = Levels::<Thing>::new(format!("{x}.0")).finer(format!("{x}.1"), 150.0);
            region.progressive(levels.hysteresis(0.0))
        });
        route.iter().chain([&VIEWPOINT]).for_each(|&x| stand_at(&mut rig, &mut world, x));
        let has_detail = |x: &i32| {
            let mut regions = world.0.active();
            let region = regions.find(|region| region.bounds() == Bounds::cell([*x, 0], 10.0));
            region.unwrap().best::<Thing>(&rig.assets, 0).unwrap().0 == 1
        };
        (0..REGIONS).filter(has_detail).collect::<Vec<i32>>()
    };

    let mut nearest_first: Vec<i32> = (0..REGIONS).collect();
    let distance = |x: i32| Bounds::cell([x, 0], 10.0).distance([VIEWPOINT, 5.0]);
    nearest_first.sort_by(|&a, &b| distance(a).total_cmp(&distance(b)));
    let direct = detail_after(&[]);
    assert!(direct.iter().all(|x| nearest_first[..direct.len()].contains(x)), "{direct:?}");
    assert!(direct.iter().map(|&x| size_at(x)).sum::<u64>() >= ROOM_FOR_DETAIL * 3 / 4);

    let walk = |from: f32, step: f32| (0..20).map(move |at| from + step * at as f32).collect();
    let routes: [Vec<f32>; 4] =
        [walk(3.0, 10.0), walk(403.0, -10.0), [5.0, 395.0].into(), [VIEWPOINT, 263.0].into()];
    for route in routes {
        let routed = detail_after(&route);
        let differing = (0..REGIONS).filter(|x| direct.contains(x) != routed.contains(x));
        // What was displaced comes back only with a margin to spare, so the edge may differ.
        let bytes: u64 = differing.map(size_at).sum();
        assert!(
            bytes <= ROOM_FOR_DETAIL / 3,
            "{routed:?} after {route:?}, but {direct:?} directly"
        );
    }
}
