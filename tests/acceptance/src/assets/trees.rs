//! Trees of detail, whose children are named by their parents' files.

use super::rig::{FRAME, Rig, Texture, Thing};
use crate::tools::Dice;
use crate::trace::{events, field};
use crate::{Backend, Case, cases};
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use framemill_core::assets::{Memory, SharedAssets};
use framemill_core::streaming::{ActiveRegion, Bounds, Change, Observer, ObserverId};
use framemill_core::streaming::{Refine, Region, RegionId, StreamError, Streamer};

pub(crate) const CASES: &[Case] = cases![
    tree_refines_without_holes,
    a_broken_child_leaves_its_parent,
    a_tree_explains_itself,
    children_can_add_to_their_parent,
    an_empty_root_keeps_the_budget,
    a_quiet_tree_allocates_nothing,
    a_full_budget_settles_soon,
    a_tree_may_repeat_itself_a_few_times,
    bad_trees_are_refused,
];

/// The root is this long, and a region of length 1 has no children.
const LENGTH: u32 = 64;

/// A stretch of a line, which stands for any kind of place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Stretch {
    start: u32,
    length: u32,
}

const WHOLE: Stretch = Stretch { start: 0, length: LENGTH };

impl Stretch {
    fn file(self) -> String {
        format!("{}+{}", self.start, self.length)
    }

    fn parts(self, count: u32) -> impl Iterator<Item = Self> {
        let length = self.length / count;
        (0..count).map(move |part| Self { start: self.start + part * length, length })
    }

    fn bare(self) -> Region {
        let Self { start, length } = self;
        Region::new(Bounds::new([start as f32, 0.0], [(start + length) as f32, 0.0])).tagged(self)
    }

    /// It shows from as far away as the stretch is long.
    fn error(self) -> f32 {
        self.length as f32 / 64.0
    }
}

/// A region whose file says what its children are: `d` for each that is drawn, and `h` for each
/// that is hollow. One that is drawn also has a texture.
fn described(stretch: Stretch, kind: char) -> Region {
    let region = stretch.bare().asset::<Thing>(stretch.file());
    let find = move |parent: ActiveRegion<'_>, assets: &SharedAssets| {
        let kinds = &assets.get(parent.asset::<Thing>(0).unwrap()).unwrap().text;
        let parts = stretch.parts(kinds.len().max(1) as u32);
        parts.zip(kinds.chars()).map(|(part, kind)| described(part, kind)).collect()
    };
    if kind == 'h' {
        return region.children(Refine::Replace, f32::INFINITY, find);
    }
    let texture = format!("{}.texture", stretch.file());
    region.asset::<Texture>(texture).children(Refine::Replace, stretch.error(), find)
}

/// Writes the files of a random tree, a few of which are missing or broken.
fn write_random_tree(rig: &Rig, dice: &mut Dice, stretch: Stretch, is_hollow: bool) {
    let count = match dice.below(10) {
        _ if stretch.length == 1 => 0,
        0 if !is_hollow && stretch != WHOLE => 0,
        1..4 if stretch.length >= 4 => 4,
        _ => 2,
    };
    let mut kinds = String::new();
    for part in stretch.parts(count.max(1)).take(count as usize) {
        let is_hollow = part.length > 1 && dice.below(6) == 0;
        kinds.push(if is_hollow { 'h' } else { 'd' });
        write_random_tree(rig, dice, part, is_hollow);
    }
    let [ram, gpu] = [0; 2].map(|_| if stretch == WHOLE { 1000 } else { 100 + dice.below(900) });
    let fate = if stretch.length < LENGTH / 4 { dice.below(60) } else { 2 };
    if fate != 0 {
        rig.write(&stretch.file(), &format!("size {ram}; say {kinds}"));
    }
    let [ticks, unload_ticks] = [0; 2].map(|_| dice.below(3));
    let texture = format!("gpu {gpu}; ticks {ticks}; unload_ticks {unload_ticks}");
    rig.write(&format!("{}.texture", stretch.file()), if fate == 1 { "broken" } else { &texture });
}

struct Scene {
    rig: Rig,
    world: Streamer,
    camera: ObserverId,
    /// The regions that events say are shown.
    shown: BTreeSet<RegionId>,
    /// The failures and refusals so far.
    troubles: Vec<(Stretch, Change)>,
}

impl Scene {
    fn new(rig: Rig, root: Region) -> Self {
        let mut world = Streamer::new(8.0).unwrap();
        world.add_region(root).unwrap();
        let camera = world.add_observer(Observer::new([0.0, 500.0], 1e4, 1e4)).unwrap();
        Self { rig, world, camera, shown: BTreeSet::new(), troubles: Vec::new() }
    }

    fn move_to(&mut self, place: [f32; 2]) {
        self.world.move_observer(self.camera, place, [0.0; 2]).unwrap();
    }

    /// Also checks that the events add up to the cover.
    fn update(&mut self) {
        self.world.update(&self.rig.assets);
        for event in self.world.events() {
            match event.change() {
                Change::Shown => assert!(self.shown.insert(event.id())),
                Change::Hidden => assert!(self.shown.remove(&event.id())),
                trouble @ (Change::Failed | Change::Refused(_)) => {
                    self.troubles.push((*event.tag().unwrap(), trouble));
                }
                _ => {}
            }
        }
        let cover: BTreeSet<_> = self.world.cover(&self.rig.assets).map(|at| at.id()).collect();
        assert_eq!(self.shown, cover);
    }

    fn settle_at(&mut self, place: [f32; 2]) -> Vec<(u32, u32)> {
        self.move_to(place);
        loop {
            self.update();
            if self.rig.assets.is_idle() {
                return self.cover().map(|stretch| (stretch.start, stretch.length)).collect();
            }
            self.rig.settle();
        }
    }

    fn cover(&self) -> impl Iterator<Item = Stretch> {
        self.world.cover(&self.rig.assets).map(|region| *region.tag().unwrap())
    }

    /// The cover comes in order, so each stretch must start where the last one ended.
    fn assert_covered_once(&self) {
        let mut end = 0;
        for region in self.world.cover(&self.rig.assets) {
            let stretch: &Stretch = region.tag().unwrap();
            assert_eq!(stretch.start, end, "{:?}", self.cover().collect::<Vec<_>>());
            assert!(self.rig.assets.get(region.asset::<Texture>(1).unwrap()).is_some());
            end += stretch.length;
        }
        assert_eq!(end, LENGTH);
    }
}

fn tree_refines_without_holes(backend: &dyn Backend) {
    // The first is for the root and its two files alone.
    const BUDGETS: [u64; 6] = [1100, 2500, 4000, 8000, 16_000, 1_000_000];
    let mut evictions = 0;
    let mut failures = 0;
    let mut finest = LENGTH;
    for seed in 0..if backend.is_small() { 6 } else { 36 } {
        let mut dice = Dice(seed as u64);
        let ram = BUDGETS[seed % 6];
        let gpu = BUDGETS[(seed + seed / 6) % 6];
        let rig = Rig::with(backend, &[], |builder| {
            builder.budget(Memory::Ram, ram).budget(Memory::Gpu, gpu)
        });
        write_random_tree(&rig, &mut dice, WHOLE, false);
        let mut scene = Scene::new(rig, described(WHOLE, 'd'));
        assert_eq!(scene.settle_at([0.0, 500.0]), [(0, LENGTH)]);

        let mut place = [0.0, 0.0];
        for _ in 0..150 {
            place = match dice.below(30) {
                0 => [dice.below(LENGTH as usize) as f32, [0.0, 3.0, 100.0][dice.below(3)]],
                _ => [place[0] + dice.unit(), place[1]],
            };
            scene.move_to(place);
            scene.update();
            scene.assert_covered_once();
            scene.rig.frame();
            // The tick may have evicted some of what the update saw.
            scene.assert_covered_once();
        }
        scene.settle_at(place);
        scene.assert_covered_once();
        finest = scene.cover().fold(finest, |finest, stretch| finest.min(stretch.length));
        scene.rig.reads();
        for _ in 0..40 {
            scene.update();
            scene.rig.run_frames(1, FRAME);
        }
        assert_eq!(scene.rig.reads(), [""; 0], "with seed {seed}, a still camera is not quiet");

        assert!(scene.rig.peak(Memory::Ram) <= ram && scene.rig.peak(Memory::Gpu) <= gpu);
        evictions += scene.rig.assets.stats().evictions;
        failures += scene.troubles.len();
        drop(scene.world);
        scene.rig.assert_empties();
    }
    assert!(evictions > 0 && failures > 0, "{evictions} evictions, {failures} failures");
    // A small target tries only the first six seeds, whose flights all end over coarser stretches.
    assert!(
        finest <= if backend.is_small() { 4 } else { 2 },
        "the finest stretch is {finest} long"
    );
}

fn a_broken_child_leaves_its_parent(backend: &dyn Backend) {
    let files = [("0+64", "say dh"), ("0+32", "say dd"), ("32+32", "say dd"), ("32+16", "")];
    let rig = Rig::new(backend, &files);
    for texture in ["0+64", "0+32", "32+16", "48+16"] {
        rig.write(&format!("{texture}.texture"), "");
    }
    let mut scene = Scene::new(rig, described(WHOLE, 'd'));
    assert_eq!(scene.settle_at([60.0, 10.0]), [(0, 64)]);
    assert_eq!(scene.troubles, [(Stretch { start: 48, length: 16 }, Change::Failed)]);
    assert!(!scene.rig.reads().contains(&"0+16".to_string()), "it could not have been drawn");

    scene.rig.write("48+16", "");
    scene.rig.assets.reload("48+16").unwrap();
    assert_eq!(scene.settle_at([60.0, 10.0]), [(0, 32), (32, 16), (48, 16)]);

    scene.rig.write("32+32", "say d");
    scene.rig.write("32+32.texture", "");
    scene.rig.write("0+64", "say dd");
    scene.rig.assets.reload("0+64").unwrap();
    scene.rig.settle();
    scene.world.rediscover();
    assert_eq!(scene.settle_at([60.0, 50.0]), [(0, 32), (32, 32)]);

    // The root's error shows within 64, and its children are kept for 15% more.
    assert_eq!(scene.settle_at([60.0, 73.0]).len(), 2);
    assert_eq!(scene.settle_at([60.0, 74.0]).len(), 1);
    assert_eq!(scene.settle_at([60.0, 65.0]).len(), 1);
}

fn a_tree_explains_itself(_: &dyn Backend) {
    let files = [("0+64", "say dh"), ("0+32", "say dd"), ("32+32", "say dd"), ("32+16", "")];
    let rig = Rig::without_workers(&files, |builder| builder);
    for texture in ["0+64", "0+32", "32+16", "48+16"] {
        rig.write(&format!("{texture}.texture"), "");
    }
    rig.pool.trace().start(600);
    let mut scene = Scene::new(rig, described(WHOLE, 'd'));
    let explain =
        |scene: &Scene, id| scene.world.explain(&scene.rig.assets, id).unwrap().to_string();

    scene.settle_at([60.0, 500.0]);
    let root = scene.world.active().next().unwrap().id();
    let name = "the region at [32.0, 0.0, 0.0]";
    assert_eq!(explain(&scene, root), format!("{name}: shown; no children are wanted"));

    // The file that keeps the root coarse is below a hollow child.
    scene.settle_at([60.0, 10.0]);
    let explained = explain(&scene, root);
    let lines: Vec<&str> = explained.lines().collect();
    assert_eq!(lines[0], format!("{name}: shown; children: 2, wanted: 2, ready: 2"));
    assert!(lines.len() == 2 && lines[1].starts_with("  48+16: failed (NotFound)"), "{explained}");
    let failed = scene.world.events().iter().find(|event| event.change() == Change::Failed);
    let failed = scene.world.region(failed.unwrap().id()).unwrap();
    let errors: Vec<&str> = failed.errors(&scene.rig.assets).map(|error| error.path()).collect();
    assert_eq!(errors, ["48+16"]);
    let failed = failed.id();
    assert!(
        explain(&scene, failed).starts_with("the region at [56.0, 0.0, 0.0], at depth 2: failed")
    );

    let json = scene.rig.pool.trace().export();
    let asked: BTreeSet<_> =
        events(&json, "children").iter().filter_map(|at| field(at, "name")).collect();
    assert_eq!(asked, [name, "the region at [48.0, 0.0, 0.0]"].into());
    let counts = events(&json, "count");
    assert!(counts.last().unwrap().contains(r#""name":"children in trees""#));
    assert!(counts.last().unwrap().contains(r#""count":4}"#), "{counts:?}");

    scene.rig.write("48+16", "");
    scene.rig.assets.reload("48+16").unwrap();
    scene.settle_at([60.0, 10.0]);
    assert!(explain(&scene, root).contains("its children have its place"));
    assert!(scene.world.explain(&scene.rig.assets, failed).unwrap().is_shown);

    scene.settle_at([60.0, 1e5]);
    assert_eq!(explain(&scene, root), format!("{name}: outside the radius of every observer"));
    assert!(scene.world.explain(&scene.rig.assets, failed).is_none());
}

/// `root` with sixteen children, which have one file each.
fn with_sixteen(rig: &Rig, root: Region, refine: Refine, error: f32) -> Region {
    WHOLE.parts(16).for_each(|part| rig.write(&part.file(), "size 1000"));
    root.children(refine, error, |_, _| {
        WHOLE.parts(16).map(|part| part.bare().asset::<Thing>(part.file())).collect()
    })
}

fn children_can_add_to_their_parent(backend: &dyn Backend) {
    let rig = Rig::new(backend, &[("ground", "")]);
    let root = with_sixteen(&rig, WHOLE.bare().asset::<Thing>("ground"), Refine::Add, 0.1);
    rig.write("20+4", "broken");
    let mut scene = Scene::new(rig, root);
    // The error shows within 6.4.
    assert_eq!(scene.settle_at([19.0, 7.0]), [(0, 64)]);
    assert_eq!(scene.settle_at([19.0, 0.0]), [(0, 64), (12, 4), (16, 4), (24, 4)]);
    assert_eq!(scene.rig.reads().len(), 5);
    assert_eq!(scene.settle_at([63.0, 0.0]), [(0, 64), (56, 4), (60, 4)]);
}

fn an_empty_root_keeps_the_budget(backend: &dyn Backend) {
    const BUDGET: u64 = 3500;
    let rig = Rig::with_ram(backend, &[], BUDGET);
    let root = with_sixteen(&rig, WHOLE.bare(), Refine::Replace, 100.0);
    let mut scene = Scene::new(rig, root);
    for part in WHOLE.parts(16) {
        let cover = scene.settle_at([part.start as f32 + 2.0, 0.0]);
        assert!(cover.contains(&(part.start, 4)), "{cover:?} at {part:?}");
    }
    assert!(scene.rig.peak(Memory::Ram) <= BUDGET && scene.rig.assets.stats().evictions > 0);
}

fn a_quiet_tree_allocates_nothing(backend: &dyn Backend) {
    let rig = Rig::without_workers(&[], |builder| builder);
    let root = with_sixteen(&rig, WHOLE.bare().asset::<Thing>("0+4"), Refine::Replace, 1.0);
    let mut scene = Scene::new(rig, root);
    scene.settle_at([30.0, 0.0]);
    let before = backend.heap().allocations();
    for _ in 0..10 {
        scene.world.update(&scene.rig.assets);
        scene.rig.tick();
        assert_eq!(scene.cover().count(), 16);
    }
    assert_eq!(backend.heap().allocations(), before);
}

fn a_full_budget_settles_soon(backend: &dyn Backend) {
    let side = if backend.is_small() { 12 } else { 32 };
    let budget = (side * side) as u64 * 2000;
    let rig = Rig::without_workers(&[], |builder| builder.budget(Memory::Ram, budget));
    (0..side * side).for_each(|at| rig.write(&format!("{at}"), "size 5000"));
    let root = Region::new(Bounds::cell([0, 0], side as f32 * 10.0));
    let root = root.children(Refine::Add, 10.0, move |_, _| {
        let cell = |at: i32| Region::new(Bounds::cell([at / side, at % side], 10.0));
        (0..side * side).map(|at| cell(at).asset::<Thing>(format!("{at}"))).collect()
    });
    let mut scene = Scene::new(rig, root);
    for stop in 0..side {
        scene.move_to([5.0, stop as f32 * 10.0 + 5.0]);
        scene.world.update(&scene.rig.assets);
        let frames = if stop == 0 { 500 } else { 60 };
        assert!(scene.rig.is_done_within(frames, FRAME, |rig| rig.assets.is_idle()), "at {stop}");
    }
    assert!(scene.rig.assets.stats().evictions > 0);
}

fn a_tree_may_repeat_itself_a_few_times(backend: &dyn Backend) {
    fn chain(more: u32) -> Region {
        let region = WHOLE.bare().asset::<Thing>("a").tagged(Stretch { start: more, length: 1 });
        let child = move |_: ActiveRegion<'_>, _: &SharedAssets| {
            more.checked_sub(1).map(chain).into_iter().collect()
        };
        region.children(Refine::Replace, f32::INFINITY, child)
    }
    let mut scene = Scene::new(Rig::new(backend, &[("a", "")]), chain(20));
    // The last has an infinite error too, and is drawn since it has no children.
    assert_eq!(scene.settle_at([1.0, 0.0]), [(0, 1)]);
    assert_eq!(scene.troubles, []);
}

fn bad_trees_are_refused(backend: &dyn Backend) {
    fn drawn() -> Region {
        WHOLE.bare().asset::<Thing>("a")
    }
    fn parent_of(children: impl Fn() -> Vec<Region> + Send + Sync + 'static) -> Region {
        drawn().children(Refine::Replace, 1.0, move |_, _| children())
    }
    fn contains_itself() -> Region {
        let between = || Region::new(WHOLE.bare().bounds()).tagged(WHOLE);
        parent_of(move || {
            [between().children(Refine::Add, 1.0, |_, _| [contains_itself()].into())].into()
        })
    }
    /// It has the same assets as its parent, but other bounds, and branches four ways.
    fn drifts(start: u32) -> Region {
        let region = Stretch { start, length: 1000 }.bare().tagged(WHOLE).asset::<Thing>("a");
        region.children(Refine::Replace, 100.0, move |_, _| {
            (0..4).map(|_| drifts(start + 1)).collect()
        })
    }

    let no_error = || drawn().children(Refine::Add, f32::NAN, |_, _| Vec::new());
    let mut trees = Vec::from([
        (contains_itself(), StreamError::Cycle),
        (parent_of(move || [drawn(), no_error()].into()), StreamError::GeometricError),
        (parent_of(|| [Region::new(Bounds::new([1.0; 2], [0.0; 2]))].into()), StreamError::Bounds),
    ]);
    if !backend.is_small() {
        trees.push((drifts(0), StreamError::TooDeep));
        let crowd = || alloc::vec![Region::new(Bounds::cell([0, 0], 1.0)); 262_145];
        trees.push((parent_of(crowd), StreamError::TooManyChildren));
    }
    for (root, error) in trees {
        let mut scene = Scene::new(Rig::new(backend, &[("a", "")]), root);
        for _ in 0..3 {
            assert_eq!(scene.settle_at([1.0, 0.0]), [(0, 64)], "{error}");
        }
        assert_eq!(scene.troubles, [(WHOLE, Change::Refused(error))]);
        assert_eq!(scene.world.add_region(no_error()), Err(StreamError::GeometricError));
    }
}
