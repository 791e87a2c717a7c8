//! The desktop's main loop.

use crate::options::Options;
use crate::plan::Catalogue;
use crate::progress::Progress;
use crate::summary::Summary;
use crate::{generate, survey};
use city::Game;
use city::layout::{self, MOUNT};
use framemill::Pool;
use framemill::assets::{BoxError, Event, Handle, MemorySource};
use framemill::gltf::GltfSettings;
use framemill::gltf::Model;
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) const PICTURE_SIZE: [usize; 2] = [1280, 720];
/// With no workers, decoding gets this much of each frame.
const DECODING: Duration = Duration::from_millis(2);

pub(crate) struct Flight<'a> {
    pub(crate) pool: &'a Pool,
    pub(crate) options: &'a Options,
    pub(crate) game: Game,
    pub(crate) summary: Summary,
    /// The models under `--assets`, and the regions that place them, mounted over the city's own.
    pub(crate) models: Vec<String>,
    pub(crate) regions: MemorySource,
    /// The models that failed, held so that a repair is noticed.
    pub(crate) broken: Vec<Handle<Model>>,
}

impl Flight<'_> {
    /// Lays the city out with those of the models that load.
    pub(crate) fn plan(&mut self) {
        let results = survey::measure(
            &mut self.game.assets,
            &self.models,
            GltfSettings::new(),
            self.options.json,
        );
        let mut sizes = Vec::new();
        self.broken.clear();
        for (path, result) in self.models.iter().zip(results) {
            match result {
                Ok(measures) => sizes.extend(measures.size.map(|size| (path.clone(), size))),
                Err((error, handle)) => {
                    self.summary.failures.insert(path.clone(), error);
                    self.broken.push(handle);
                }
            }
        }
        let catalogue = Catalogue::of(sizes);
        for cell in layout::regions() {
            self.regions.insert(&layout::region_path(cell), catalogue.region_file(cell));
        }
    }

    pub(crate) fn fly(&mut self) {
        let progress = Progress::new("flying", self.options.frames as usize, self.options.json);
        let width = self.options.width as usize;
        for _ in 0..self.options.frames {
            let start = Instant::now();
            self.tick();
            self.summary.ticks.push(start.elapsed());
            self.game.step(self.pool, None, Some([width, width * 9 / 16]));
            if self.pool.workers() == 0 {
                self.pool.pump(DECODING);
            }
            self.summary.frames.push(start.elapsed());
            progress.advance();
        }
    }

    /// Returns whether anything was loaded or reloaded.
    fn tick(&mut self) -> bool {
        self.game.tick();
        let mut changed = false;
        for event in self.game.assets.events() {
            match event {
                Event::Failed { error, .. } => {
                    drop(self.summary.failures.insert(error.path().into(), error.clone()))
                }
                Event::Loaded { .. } | Event::Reloaded { .. } => changed = true,
                _ => {}
            }
        }
        changed
    }

    /// Waits for the view to load, and returns whether anything did.
    pub(crate) fn settle(&mut self) -> bool {
        let mut changed = false;
        loop {
            // What has just loaded may lead the next tick to ask for a finer level.
            let loaded = self.tick();
            if !loaded && self.game.assets.is_idle() {
                return changed;
            }
            changed |= loaded;
            if self.pool.pump(DECODING) == 0 {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    pub(crate) fn save(&mut self, file: &Path) -> Result<(), BoxError> {
        // Drawn twice as large and shrunk, which smooths its edges.
        let [width, height] = PICTURE_SIZE;
        self.game.draw(self.pool, [2 * width, 2 * height]);
        write_picture(self.game.picture(), file)
    }

    /// Redraws the picture whenever a file changes, until the program is stopped.
    pub(crate) fn watch(&mut self, file: &Path) -> Result<(), BoxError> {
        eprintln!("watching for changes; Ctrl-C stops");
        loop {
            self.summary.failures.clear();
            let changed = self.settle();
            if self.broken.iter().any(|model| self.game.assets.get(model).is_some()) {
                self.plan();
                self.game.assets.reload(&format!("{MOUNT}/regions"))?;
                self.settle();
            }
            self.summary.failed().for_each(|error| eprintln!("error: {error}"));
            if changed {
                self.save(file)?;
                eprintln!("redrew {}", file.display());
            }
            std::thread::sleep(Duration::from_millis(50));
        }
    }
}

/// Saves a picture that was drawn at twice the [`PICTURE_SIZE`].
pub(crate) fn write_picture(doubled: &[[u8; 4]], file: &Path) -> Result<(), BoxError> {
    let [width, _] = PICTURE_SIZE;
    let pixels = generate::shrink(doubled, 2 * width, 2);
    let pixels: Vec<_> =
        pixels.into_iter().map(|[red, green, blue, _]| [red, green, blue]).collect();
    let written = std::fs::write(file, generate::encode_png(&pixels, width)?);
    Ok(written.map_err(|error| format!("{}: {error}", file.display()))?)
}
