//! The same flight over the same tiles, as leaves of a shallow quadtree and of a deep one.

use framemill::PoolBuilder;
use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{Assets, Bytes};
use framemill::streaming::{Bounds, Importance, Observer, Refine, Region, Streamer, View};
use harness::{Entries, serve_mean};
use std::f32::consts::TAU;

const FRAMES_A_LAP: u32 = 100;
/// From here the camera sees about 2,000 leaves, which are 1 wide.
const HEIGHT: f32 = 30.0;

pub fn enter(entries: &mut Entries) {
    entries.add("stream-tree", "framemill", "", || fly(20));
    entries.add("stream-tree", "framemill, 8 levels", "", || fly(8));
}

fn tile(x: i32, y: i32, size: i32) -> Region {
    let bounds = Bounds::cell([x / size, y / size], size as f32);
    let region = Region::new(bounds).asset::<Bytes>(format!("{size}/{x}_{y}"));
    region.children(Refine::Replace, (size - 1) as f32 / 16.0, move |_, _| {
        let half = size / 2;
        [(0, 0), (half, 0), (0, half), (half, half)].map(|(i, j)| tile(x + i, y + j, half)).into()
    })
}

fn fly(levels: u32) {
    let pool = PoolBuilder::new().workers(1).build().unwrap();
    let disk = SimDisk::new(&SimClock::new());
    disk.declare(|_| Some(4_096));
    let mut assets = Assets::new(&pool, disk);
    let mut world = Streamer::new(1.0).unwrap();
    let size = 1 << (levels - 1);
    world.add_region(tile(0, 0, size)).unwrap();
    let camera = world.add_observer(Observer::new([0.0; 3], 1e7, 1e7)).unwrap();

    // In the middle of the root, each level has all four of its quarters near the camera.
    let middle = size as f32 / 2.0;
    let go_to = |world: &mut Streamer, frame: u32| {
        let (sin, cos) = (frame as f32 / FRAMES_A_LAP as f32 * TAU).sin_cos();
        let eye = [middle + 8.0 * cos, middle + 8.0 * sin, HEIGHT];
        let view = View::perspective(eye, [0.0, 0.0, -1.0], [0.0, 1.0, 0.0], 1.0, [1920, 1080]);
        world.move_observer(camera, eye, [0.0; 3]).unwrap();
        world.set_importance(camera, Importance::view(view.unwrap(), 1.0)).unwrap();
        view.unwrap()
    };
    // Two laps load all that any later one will want.
    for frame in 0..2 * FRAMES_A_LAP {
        let view = go_to(&mut world, frame);
        world.update(&assets);
        while !assets.is_idle() {
            assets.wait_until_idle(&mut ()).unwrap();
            world.update(&assets);
        }
        let in_view = world.cover(&assets).filter(|tile| view.sees(tile.bounds())).count();
        assert!((1_900..2_100).contains(&in_view), "{in_view} tiles are in view");
    }
    let loads = assets.stats().loads;
    serve_mean(1e3 * f64::from(FRAMES_A_LAP), || {
        for frame in 0..FRAMES_A_LAP {
            go_to(&mut world, frame);
            world.update(&assets);
            assets.tick(&mut ());
        }
    });
    assert_eq!(assets.stats().loads, loads);
}
