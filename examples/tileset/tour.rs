//! Flies the camera to each leaf, and runs frames there until loading settles.

use crate::content::{Content, ContentLoader};
use crate::holes::{Fault, HoleCheck};
use crate::regions::{self, Route};
use crate::survey::{Survey, SurveyedTile};
use framemill::assets::{AssetId, AssetPath, Assets, BoxError, Folder, Memory};
use framemill::image::ImageLoader;
use framemill::jobs::Pool;
use framemill::streaming::{
    ActiveRegion, Change, Importance, Observer, ObserverId, Point, Streamer, View,
};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const SCREEN: [u32; 2] = [1920, 1080];
const FOV_Y: f32 = std::f32::consts::FRAC_PI_3;
const PIXELS_OF_ERROR: f32 = 16.0;
const LONGEST_STOP: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) leaves_drawn: usize,
    /// Leaves that were not drawn once loading had settled with the camera in them.
    pub(crate) leaves_missed: usize,
    pub(crate) holes: u64,
    pub(crate) evictions: u64,
    pub(crate) peak_bytes: u64,
    pub(crate) warnings: Vec<String>,
    /// One for each tile whose content could not be used.
    pub(crate) errors: Vec<String>,
}

pub(crate) fn run(pool: &Pool, file: &Path, budget: u64) -> Result<Report, BoxError> {
    let (folder, path) = locate(file).map_err(|error| format!("{}: {error}", file.display()))?;
    let mut assets = Assets::builder(pool)
        .mount("", Folder::new(&folder))
        .loader(ContentLoader)
        .loader(ImageLoader::new())
        .budget(Memory::Ram, budget)
        .build();
    let survey = Survey::new(assets.mounts(), &folder, &path)?;

    // The handle keeps the first file's tiles charged for as long as the regions use them.
    let tileset = assets.load::<Content>(&path);
    let Content::Tileset(root) = assets.wait(&tileset, &mut ())? else {
        return Err(format!("{path}: it is no longer a tileset").into());
    };
    let root = regions::region(root, None, Route::default());
    let width = root.bounds().max().to_array()[0] - root.bounds().min().to_array()[0];
    let mut world = Streamer::new(width.max(1.0))?;
    world.add_region(root)?;
    // However far the camera goes, the root stays required.
    let start = far_away(&survey.tiles[0]);
    let camera = world.add_observer(Observer::new(start, f32::MAX, f32::MAX))?;

    let mut tour = Tour {
        pool,
        assets,
        world,
        camera,
        survey: &survey,
        check: HoleCheck::new(&survey.tiles),
        drawn: Vec::new(),
        was_drawn: vec![false; survey.tiles.len()],
        failures: survey.failures.clone(),
        report: Report::default(),
    };
    tour.stop_at(start, None)?;
    for (index, tile) in survey.tiles.iter().enumerate().filter(|(_, tile)| tile.is_leaf()) {
        tour.stop_at(tile.bounds.center(), Some(index))?;
    }
    Ok(tour.finish(budget))
}

/// The folder to mount, and the file's name there. No name can leave a mount, while a URI may climb
/// with `..`, so the folder is the top of the file system.
pub(crate) fn locate(file: &Path) -> Result<(PathBuf, AssetPath), BoxError> {
    let file = std::path::absolute(file)?;
    let (Some(folder), Some(name)) = (file.parent(), file.file_name()) else {
        return Err("it is a folder; give the tileset's JSON file".into());
    };
    // The file may be a link, and its URIs are then relative to where the link is.
    let file = folder.canonicalize()?.join(name);
    if file.metadata()?.is_dir() {
        return Err("it is a folder; give the tileset's JSON file".into());
    }
    let top = file.ancestors().last().unwrap_or(&file);
    let path = file.strip_prefix(top)?.to_str().ok_or("the path is not UTF-8")?;
    Ok((top.to_owned(), AssetPath::new(path)?))
}

/// A place above the root from which all of it is in view, and its error is half of what shows.
fn far_away(root: &SurveyedTile) -> Point {
    let pixel = 2.0 * (f64::from(FOV_Y) / 2.0).tan() / f64::from(SCREEN[1]);
    let for_error = 2.0 * f64::from(root.error) / (pixel * f64::from(PIXELS_OF_ERROR));
    let min = glam::DVec3::from(root.bounds.min().to_f64());
    let max = glam::DVec3::from(root.bounds.max().to_f64());
    // Some exporters give the root an enormous error, so that it is always refined.
    let height = for_error.min(1e15).max(10.0 * min.distance(max));
    let center = min.midpoint(max);
    Point::from_f64([center.x, center.y, max.z + height])
}

struct Tour<'a> {
    pool: &'a Pool,
    assets: Assets,
    world: Streamer,
    camera: ObserverId,
    survey: &'a Survey,
    check: HoleCheck<'a>,
    /// The tiles of the last frame.
    drawn: Vec<usize>,
    was_drawn: Vec<bool>,
    failures: BTreeMap<usize, String>,
    report: Report,
}

impl Tour<'_> {
    fn stop_at(&mut self, eye: Point, leaf: Option<usize>) -> Result<(), BoxError> {
        let view = View::perspective(eye, [0.0, 0.0, -1.0], [0.0, 1.0, 0.0], FOV_Y, SCREEN)?;
        self.world.move_observer(self.camera, eye, Point::default())?;
        self.world.set_importance(self.camera, Importance::view(view, PIXELS_OF_ERROR))?;
        if let Some(leaf) = leaf {
            self.check.visit(leaf);
        }

        let arrival = Instant::now();
        loop {
            self.world.update(&self.assets);
            self.note_failures();
            // Asked after a tick, it would miss the children that the next update finds.
            let has_settled = self.assets.is_idle();
            self.assets.tick(&mut ());
            self.draw();
            let fault = self.check.frame(&self.drawn);

            if has_settled {
                let lacks_leaf = leaf.is_some_and(|leaf| !self.drawn.contains(&leaf));
                self.note_fault(fault.or(self.check.settled()));
                self.report.leaves_missed += usize::from(lacks_leaf);
                return Ok(());
            }
            self.note_fault(fault);
            if arrival.elapsed() > LONGEST_STOP {
                let tile = self.survey.name(leaf.unwrap_or(0));
                return Err(format!("{tile}: loading did not settle in {LONGEST_STOP:?}").into());
            }
            if self.pool.workers() == 0 {
                self.pool.pump(Duration::from_millis(4));
            }
            // There is no display to wait for, and the loaders may need this core.
            std::thread::yield_now();
        }
    }

    /// Stands in for a renderer: it lists the tiles of the cover whose meshes can all be read.
    fn draw(&mut self) {
        self.drawn.clear();
        for region in self.world.cover(&self.assets) {
            if can_draw(region, &self.assets)
                && let Some(tile) = region.tag().and_then(|route| self.survey.find(route))
            {
                self.drawn.push(tile);
                self.was_drawn[tile] = true;
            }
        }
    }

    fn note_failures(&mut self) {
        for event in self.world.events() {
            let cause = match event.change() {
                Change::Refused(error) => Some(error.to_string()),
                Change::Failed => self.world.region(event.id()).and_then(|region| {
                    let error = contents(region).find_map(|id| self.assets.error(id))?;
                    Some(format!("{}{error}", self.survey.top))
                }),
                _ => continue,
            };
            let tile = event.tag().and_then(|route| self.survey.find(route)).unwrap_or(0);
            self.failures.entry(tile).or_insert(cause.unwrap_or("its content failed".into()));
        }
    }

    fn note_fault(&mut self, fault: Option<Fault>) {
        let Some(fault) = fault else { return };
        self.report.holes += 1;
        if self.report.holes == 1 {
            let (tile, what) = match fault {
                Fault::Gap(tile) => (tile, "a gap"),
                Fault::Overlap(tile) => (tile, "an overlap"),
            };
            let tile = self.survey.name(tile);
            self.report.warnings.push(format!("{tile}: the first hole is {what} here"));
        }
    }

    fn finish(self, budget: u64) -> Report {
        let mut report = self.report;
        let tiles = self.survey.tiles.iter().zip(self.was_drawn);
        report.leaves_drawn = tiles.filter(|(tile, drawn)| tile.is_leaf() && *drawn).count();
        let stats = self.assets.stats();
        report.evictions = stats.evictions;
        report.peak_bytes = stats.peak.get(Memory::Ram);

        if report.peak_bytes > budget {
            report
                .warnings
                .push("the first file and its root do not load within the budget".into());
        }
        if report.leaves_missed > 0 {
            let count = report.leaves_missed;
            report.warnings.push(format!(
                "leaves not drawn when visited: {count}; the budget is too small for them, \
                 content failed, or a tile above them has no geometric error"
            ));
        }
        for (tile, cause) in self.failures {
            report.errors.push(format!("{}: {cause}", self.survey.name(tile)));
        }
        report
    }
}

fn contents(region: ActiveRegion<'_>) -> impl Iterator<Item = AssetId<Content>> {
    (0..).map_while(move |entry| region.asset(entry))
}

fn can_draw(region: ActiveRegion<'_>, assets: &Assets) -> bool {
    let is_readable = |id| match assets.get::<Content>(id) {
        Some(Content::Model(model)) => {
            model.meshes().iter().all(|&mesh| assets.get(mesh).is_some())
        }
        _ => false,
    };
    contents(region).next().is_some() && contents(region).all(is_readable)
}
