//! Importance by the view, by distance and by a function.

use super::rig::{FRAME, Kind, Rig, Thing};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::vec::Vec;
use core::f32::consts::FRAC_PI_2;
use framemill_core::assets::{BoxError, Generator, LoadContext, Memory, Request, Size};
use framemill_core::streaming::{Bounds, Change, Importance, Levels, Observer, ObserverId, Point};
use framemill_core::streaming::{Refine, Region, StreamError, Streamer, View};

pub(crate) const CASES: &[Case] = cases![
    detail_follows_the_view,
    levels_follow_the_view,
    error_is_measured_in_pixels,
    every_view_gets_its_detail,
    a_function_decides_importance,
    bad_views_are_refused,
];

const UP: [f32; 3] = [0.0, 1.0, 0.0];
const EAST: [f32; 3] = [1.0, 0.0, 0.0];
const WEST: [f32; 3] = [-1.0, 0.0, 0.0];
const SIDE: i32 = 1024;
const MIDDLE: [f32; 3] = [512.0, 2.0, 512.0];
const TILE_BYTES: u64 = 1000;

/// A square of flat ground.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Square {
    x: i32,
    z: i32,
    size: i32,
}

struct Tile;
struct Tiles;

impl Generator for Tiles {
    type Key = Square;
    type Asset = Tile;

    async fn generate(&self, _: &Square, cx: &mut LoadContext) -> Result<Tile, BoxError> {
        cx.reserve(Size::ram(TILE_BYTES)).await?;
        Ok(Tile)
    }
}

fn quadtree(square: Square) -> Region {
    let Square { x, z, size } = square;
    let corner = |offset| [(x + offset) as f32, 0.0, (z + offset) as f32];
    let region = Region::new(Bounds::new(corner(0), corner(size))).tagged(square);
    region.asset::<Tile>(Request::generated(square)).children(
        Refine::Replace,
        (size - 4) as f32 / 32.0,
        move |_, _| {
            let size = size / 2;
            let corners = [(x, z), (x + size, z), (x, z + size), (x + size, z + size)];
            corners.map(|(x, z)| quadtree(Square { x, z, size })).into()
        },
    )
}

struct Plain {
    rig: Rig,
    world: Streamer,
    camera: ObserverId,
}

impl Plain {
    fn new(tiles_that_fit: u64) -> Self {
        let budget = tiles_that_fit * TILE_BYTES;
        let rig = Rig::without_workers(&[], |rig| rig.generator(Tiles).budget(Memory::Ram, budget));
        let mut world = Streamer::new(100.0).unwrap();
        world.add_region(quadtree(Square { x: 0, z: 0, size: SIDE })).unwrap();
        let camera = world.add_observer(Observer::new(MIDDLE, 2000.0, 2000.0)).unwrap();
        let mut plain = Self { rig, world, camera };
        plain.world.update(&plain.rig.assets);
        plain.rig.settle();
        plain
    }

    fn look(&mut self, forward: [f32; 3]) {
        let view = View::perspective(MIDDLE, forward, UP, 1.0, [1920, 1080]).unwrap();
        self.world.set_importance(self.camera, Importance::view(view, 16.0)).unwrap();
    }

    /// Runs frames, each with a whole cover, and returns how many events they had.
    fn run(&mut self, frames: usize) -> usize {
        let mut events = 0;
        for _ in 0..frames {
            self.world.update(&self.rig.assets);
            events += self.world.events().len();
            self.rig.run_frames(1, FRAME);
            let area: i32 = self.cover().map(|square| square.size * square.size).sum();
            assert_eq!(area, SIDE * SIDE);
        }
        events
    }

    fn cover(&self) -> impl Iterator<Item = Square> {
        self.world.cover(&self.rig.assets).map(|region| *region.tag().unwrap())
    }

    /// The size of the tile that is drawn this far east of the middle.
    fn size_at(&self, east: i32) -> i32 {
        let has = |start: i32, size: i32, at: i32| (start..start + size).contains(&at);
        let is_there = |at: &Square| has(at.x, at.size, 512 + east) && has(at.z, at.size, 512);
        self.cover().find(is_there).unwrap().size
    }

    fn loads(&self) -> u64 {
        self.rig.assets.stats().loads
    }
}

fn detail_follows_the_view(_: &dyn Backend) {
    // The first budget has room for the tiles of both directions, and the second not even for one's.
    for tiles_that_fit in [1000, 130] {
        let mut plain = Plain::new(tiles_that_fit);
        plain.look(EAST);
        plain.run(80);
        assert!(plain.size_at(400) < plain.size_at(-400), "{tiles_that_fit}");

        // A half turn, in steps of about a quarter of a radian.
        let before = plain.loads();
        for step in 1..=12 {
            let east = 1.0 - step as f32 / 6.0;
            plain.look([east, 0.0, 1.0 - east.abs()]);
            plain.run(3);
        }
        plain.run(80);
        assert!(plain.size_at(400) > plain.size_at(-400), "{tiles_that_fit}");
        assert!(plain.loads() > before);
        assert_eq!(plain.rig.events(Kind::Thrashing), [""; 0]);
        assert_eq!(plain.rig.assets.stats().evictions > 0, tiles_that_fit < 1000);
        assert!(plain.rig.peak(Memory::Ram) <= tiles_that_fit * TILE_BYTES);

        let shake = |plain: &mut Plain, radians: f32| -> usize {
            let frame = |frame: usize| {
                plain.look([-1.0, 0.0, [radians, -radians][frame % 2]]);
                plain.run(1)
            };
            (0..60).map(frame).sum()
        };
        // The first shakes may gain detail at the edges of the view, which is then kept.
        shake(&mut plain, 0.06);
        let before = plain.loads();
        assert_eq!((shake(&mut plain, 0.06), plain.loads()), (0, before));
        assert!(shake(&mut plain, 1.0) > 0, "a wide swing is past the hysteresis");
    }
}

/// Five regions in a row, whose fine level is wanted within 60, and a camera in the middle one.
fn row_of_levels(backend: &dyn Backend) -> (Rig, Streamer, ObserverId) {
    let rig = Rig::with(backend, &[], |builder| builder.max_reads(1));
    let mut world = Streamer::new(30.0).unwrap();
    for x in -2..=2 {
        rig.write(&format!("{x}.0"), "");
        rig.write(&format!("{x}.1"), "");
        let levels = Levels::<Thing>::new(format!("{x}.0")).finer(format!("{x}.1"), 60.0);
        world
            .add_region(Region::new(Bounds::cell([x, 0, 0], 30.0)).progressive(levels).tagged(x))
            .unwrap();
    }
    let camera = world.add_observer(Observer::new([15.0; 3], 100.0, 100.0)).unwrap();
    (rig, world, camera)
}

fn settled_levels(rig: &mut Rig, world: &mut Streamer) -> Vec<usize> {
    world.update(&rig.assets);
    rig.settle();
    world.cover(&rig.assets).map(|region| region.best::<Thing>(&rig.assets, 0).unwrap().0).collect()
}

fn levels_follow_the_view(backend: &dyn Backend) {
    let (mut rig, mut world, camera) = row_of_levels(backend);
    let facing = |forward| {
        Importance::view(View::perspective([15.0; 3], forward, UP, 1.0, [800, 600]).unwrap(), 16.0)
    };
    world.set_importance(camera, facing(EAST)).unwrap();
    assert_eq!(settled_levels(&mut rig, &mut world), [0, 1, 1, 1, 1]);
    assert_eq!(rig.reads()[..5], ["0.0", "1.0", "2.0", "-1.0", "-2.0"]);
    world.set_importance(camera, facing(WEST)).unwrap();
    assert_eq!(settled_levels(&mut rig, &mut world), [1, 1, 1, 1, 0]);
}

fn a_function_decides_importance(backend: &dyn Backend) {
    let (mut rig, mut world, camera) = row_of_levels(backend);
    let by_table = |distances: [f32; 5]| {
        Importance::function(0.01, move |region, position| {
            assert_eq!(position, Point::from([15.0; 3]));
            distances[(region.tag::<i32>().unwrap() + 2) as usize]
        })
    };
    world.set_importance(camera, by_table([0.0, 61.0, f32::INFINITY, 59.0, 500.0])).unwrap();
    assert_eq!(settled_levels(&mut rig, &mut world), [1, 0, 0, 1, 0]);
    assert_eq!(rig.reads()[..2], ["-2.0", "1.0"]);
    world.set_importance(camera, by_table([70.0, 61.0, 0.0, 68.0, 500.0])).unwrap();
    assert_eq!(settled_levels(&mut rig, &mut world), [0, 0, 1, 1, 0], "with hysteresis");

    // The true distance stands in for nonsense, which is reported once.
    world.set_importance(camera, by_table([f32::NAN, -1.0, 0.0, 0.0, 500.0])).unwrap();
    for expected in [1, 0] {
        assert_eq!(settled_levels(&mut rig, &mut world), [1, 1, 1, 1, 0]);
        let refusal = Change::Refused(StreamError::Importance);
        assert_eq!(world.events().iter().filter(|at| at.change() == refusal).count(), expected);
    }
}

/// A camera that looks down the negative z axis with a right angle from bottom to top. `depth` is
/// what its matrix makes of z and of 1.
fn projection(depth: [f32; 2], off_centre: f32) -> [[f32; 4]; 4] {
    let z = [0.0, off_centre, depth[0], -1.0];
    [[0.5, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], z, [0.0, 0.0, depth[1], 0.0]]
}

fn error_is_measured_in_pixels(backend: &dyn Backend) {
    let rig = Rig::new(backend, &[]);
    let eye = Point::from_f64([2e7 + 0.01, 0.0, -2e7]);
    let from_eye = |[x, y, z]: [f64; 3]| Point::from_f64([2e7 + 0.01 + x, y, -2e7 + z]);
    let wall = Bounds::new(from_eye([-1.0, -1.0, -101.0]), from_eye([1.0, 1.0, -100.0]));
    let wants_detail = |importance: Importance, error: f32| {
        let mut world = Streamer::new(1.0).unwrap();
        let parent = Region::new(wall);
        let parent = parent.children(Refine::Add, error, move |_, _| [Region::new(wall)].into());
        world.add_region(parent).unwrap();
        let camera = world.add_observer(Observer::new(eye, 200.0, 200.0)).unwrap();
        world.set_importance(camera, importance).unwrap();
        world.update(&rig.assets);
        world.cover(&rig.assets).count() == 1
    };

    // Each of these has 1,000 pixels for the 200 units that it sees at the wall.
    let mut moved_back = projection([0.0, 0.1], 0.0);
    moved_back[3][3] = 50.0;
    let orthographic = [
        [0.005, 0.0, 0.0, 0.0],
        [0.0, 0.01, 0.0, 0.0],
        [0.0, 0.0, -0.001, 0.0],
        [0.0, 0.0, 0.0, 1.0],
    ];
    let views = [
        View::perspective(eye, [0.0, 0.0, -3.0], UP, FRAC_PI_2, [2000, 1000]),
        View::from_matrix(projection([-1.002, -2.002], 0.0), eye, 1000), // depth from -1 to 1
        View::from_matrix(projection([-1.001, -1.001], 0.0), eye, 1000), // from 0 to 1
        View::from_matrix(projection([0.0, 0.1], 0.0), eye, 1000),       // reversed, and endless
        View::from_matrix(projection([0.0, 0.1], 0.3), eye, 1000),
        View::from_matrix(moved_back, from_eye([0.0, 0.0, -50.0]), 1000),
        View::from_matrix(orthographic, eye, 1000),
    ];
    for view in views.map(Result::unwrap) {
        assert!(wants_detail(Importance::view(view, 10.0), 2.01), "{view:?}");
        assert!(!wants_detail(Importance::view(view, 10.0), 1.99), "{view:?}");
        let sees =
            |x: f64| view.sees(Bounds::new(from_eye([x, 0.0, -100.0]), from_eye([x, 0.0, -100.0])));
        assert_eq!([-200.01, -199.99, 199.99, 200.01].map(sees), [false, true, true, false]);
    }
    assert!(wants_detail(Importance::distance(0.02), 2.01));
    assert!(!wants_detail(Importance::distance(0.02), 1.99));
}

fn every_view_gets_its_detail(_: &dyn Backend) {
    let mut plain = Plain::new(1000);
    plain.look(EAST);
    plain.run(30);
    let ahead = plain.size_at(200);
    let behind = plain.size_at(-200);

    let mirror = plain.world.add_observer(Observer::new(MIDDLE, 0.0, 0.0)).unwrap();
    let view = View::perspective(MIDDLE, WEST, UP, 1.0, [1920, 1080]).unwrap();
    plain.world.set_importance(mirror, Importance::view(view, 16.0)).unwrap();
    plain.run(30);
    assert!(plain.size_at(200) == ahead && plain.size_at(-200) == ahead && ahead < behind);

    plain.world.remove_observer(mirror).unwrap();
    plain.run(1);
    assert!(plain.size_at(200) == ahead && plain.size_at(-200) > ahead);
}

fn bad_views_are_refused(_: &dyn Backend) {
    let nan = [f32::NAN; 3];
    let sound = projection([0.0, 0.1], 0.0);
    let with = |column: usize, row: usize, value: f32| {
        let mut matrix = sound;
        matrix[column][row] = value;
        View::from_matrix(matrix, MIDDLE, 100)
    };
    let views = [
        View::perspective(nan, EAST, UP, 1.0, [100, 100]),
        View::perspective(MIDDLE, nan, UP, 1.0, [100, 100]),
        View::perspective(MIDDLE, [0.0; 3], UP, 1.0, [100, 100]),
        View::perspective(MIDDLE, UP, UP, 1.0, [100, 100]),
        View::perspective(MIDDLE, EAST, UP, 60.0, [100, 100]),
        View::perspective(MIDDLE, EAST, UP, f32::NAN, [100, 100]),
        View::perspective(MIDDLE, EAST, UP, 1.0, [0, 100]),
        View::perspective(MIDDLE, EAST, UP, 1.0, [100, 0]),
        View::from_matrix([[0.0; 4]; 4], MIDDLE, 100),
        View::from_matrix([[1.0; 4]; 4], MIDDLE, 100),
        View::from_matrix(sound, MIDDLE, 0),
        with(0, 0, 0.0),
        with(3, 2, 0.0),
        with(2, 3, 0.0),
        with(1, 2, f32::INFINITY),
    ];
    assert_eq!(views, [Err(StreamError::View); 15]);

    let mut world = Streamer::new(1.0).unwrap();
    let camera = world.add_observer(Observer::new(MIDDLE, 1.0, 1.0)).unwrap();
    for pixels in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        let importance = Importance::view(with(0, 0, 1.0).unwrap(), pixels);
        assert_eq!(world.set_importance(camera, importance), Err(StreamError::Tolerance));
    }
}
