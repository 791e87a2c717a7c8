//! The same flight over the same corner of a small world and a large one, both wholly in memory.

use framemill::PoolBuilder;
use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{Assets, Bytes};
use framemill::streaming::{Bounds, Observer, Region, Streamer};
use harness::{Entries, serve_mean};

const ASSETS_A_REGION: i32 = 10;
const ROW: i32 = 32;
const FRAMES_A_LAP: u32 = 200;

pub fn enter(entries: &mut Entries) {
    entries.add("tick-scale", "framemill", "", || fly(100_000));
    entries.add("tick-scale", "framemill, 10,000", "", || fly(10_000));
}

fn fly(resident: i32) {
    let (pool, disk) =
        (PoolBuilder::new().workers(1).build().unwrap(), SimDisk::new(&SimClock::new()));
    disk.declare(|_| Some(4_096));
    let (mut assets, mut world) = (Assets::new(&pool, disk), Streamer::new(1.0).unwrap());
    for cell in 0..resident / ASSETS_A_REGION {
        let region = Region::new(Bounds::cell([cell % ROW, cell / ROW], 1.0));
        let names = (0..ASSETS_A_REGION).map(|asset| format!("{cell}/{asset}"));
        world.add_region(names.fold(region, Region::asset::<Bytes>)).unwrap();
    }
    let observer = world.add_observer(Observer::new([0.0, 0.0], 1e6, 1e6)).unwrap();
    world.update(&assets);
    assets.wait_until_idle(&mut ()).unwrap();
    world.set_radii(observer, 5.0, 6.0).unwrap();
    serve_mean(1e3 * f64::from(FRAMES_A_LAP), || {
        for frame in 0..FRAMES_A_LAP {
            let (sin, cos) = (frame as f32 / FRAMES_A_LAP as f32 * std::f32::consts::TAU).sin_cos();
            world.move_observer(observer, [16.0 + 8.0 * cos, 16.0 + 8.0 * sin], [0.0; 2]).unwrap();
            world.update(&assets);
            assets.tick(&mut ());
        }
    });
    assert_eq!(
        (assets.stats().resident, assets.stats().loads),
        (resident as usize, resident as u64)
    );
}
