//! The game as a platform sees it.

use crate::block::{Block, BlockLoader};
use crate::frame::{Fleet, Input, Pipeline, World};
use crate::layout::{self, LIVERIES, MOUNT, REGION};
use crate::scene::Map;
use crate::sim::{self, Camera, Controls, Fountains, Pose, Traffic};
use framemill::Pool;
use framemill::assets::{Assets, AssetsBuilder, BoxError, State};
use framemill::gltf::{GltfLoader, Model};
use framemill::graph::Profile;
use framemill::image::{Image, ImageLoader, PixelFormat};
use framemill::streaming::{Bounds, Levels, Observer, ObserverId, Region, Streamer};
use glam::Vec3Swizzles;
use std::time::Duration;

/// Under a thirteenth of the city's decoded size.
pub const DEFAULT_BUDGET_MIB: u64 = 32;
/// Regions load within this distance, which reaches the haze.
pub const DEFAULT_RADIUS: f32 = 42.0;
/// The middle and the fine ground texture are wanted within these distances.
const DETAIL: [f32; 2] = [30.0, 14.0];
/// Distances count from a point this far ahead of the camera, near the middle of the picture.
const FOCUS: f32 = 14.0;

/// The city, its simulation and its picture.
pub struct Game {
    /// The manager, for its statistics, events and budget.
    pub assets: Assets,
    world: World,
    pipeline: Pipeline,
    observer: ObserverId,
    steps: u32,
}

impl Game {
    /// Adds the city's loaders to a builder that has the generated files at [`MOUNT`].
    pub fn assets(builder: AssetsBuilder) -> Assets {
        let mut assets = builder
            .loader(ImageLoader::new())
            .loader(GltfLoader::new())
            .loader(BlockLoader)
            .build();
        assets.set_placeholder(Image::new(1, 1, PixelFormat::Rgba8Srgb, vec![180, 180, 180, 255]));
        assets
    }

    /// Starts the game with a manager from [`assets`](Self::assets).
    pub fn new(assets: Assets) -> Result<Self, BoxError> {
        let mounted = |path: String| format!("{MOUNT}/{path}");
        let mut streamer = Streamer::new(REGION)?;
        let mut regions = Vec::new();
        for cell in layout::regions() {
            let [coarse, middle, fine] =
                [0, 1, 2].map(|level| mounted(layout::ground_path(cell, level)));
            let region = Region::new(Bounds::cell(cell.map(|index| index as i32), REGION))
                .asset::<Block>(mounted(layout::region_path(cell)).as_str())
                .progressive(
                    Levels::<Image>::new(coarse.as_str())
                        .finer(middle.as_str(), DETAIL[0])
                        .finer(fine.as_str(), DETAIL[1]),
                );
            regions.push(streamer.add_region(region)?);
        }
        let observer = Observer::new([0.0, 0.0], DEFAULT_RADIUS, DEFAULT_RADIUS + REGION / 2.0);
        let observer = streamer.add_observer(observer.look_ahead(Duration::from_millis(400)))?;

        let models = |kind| {
            let load =
                |index| assets.load::<Model>(mounted(layout::model_path(kind, index)).as_str());
            (0..LIVERIES).map(load).collect()
        };
        let pipeline = Pipeline::new(Fleet { cars: models("car"), balloons: models("balloon") })?;
        let world = World {
            camera: Camera::default(),
            traffic: Traffic::new()?,
            fountains: Fountains::new(),
            balloons: sim::balloons(0).collect(),
            map: Map { streamer, regions },
            view: Default::default(),
            movers: Vec::new(),
            visible: Default::default(),
            splats: Vec::new(),
            renderer: Default::default(),
        };
        Ok(Self { assets, world, pipeline, observer, steps: 0 })
    }

    /// Simulates one step, on autopilot if there are no `controls`, and draws it if given a size.
    pub fn step(&mut self, pool: &Pool, controls: Option<Controls>, size: Option<[usize; 2]>) {
        self.steps = self.steps.wrapping_add(1);
        let input = Input { step: Some(self.steps), controls, size };
        self.pipeline.run(pool, input, &mut self.world, self.assets.shared());
    }

    /// Draws without simulating.
    pub fn draw(&mut self, pool: &Pool, size: [usize; 2]) {
        let input = Input { step: None, controls: None, size: Some(size) };
        self.pipeline.run(pool, input, &mut self.world, self.assets.shared());
    }

    /// Asks for what the camera needs, and publishes what has arrived.
    pub fn tick(&mut self) {
        let focus = self.focus();
        let streamer = &mut self.world.map.streamer;
        let velocity = self.world.camera.velocity.xz().to_array();
        streamer.move_observer(self.observer, focus, velocity).expect("the camera is in the city");
        streamer.update(&self.assets);
        self.assets.tick(&mut ());
    }

    /// Sets the distances at which regions load and unload.
    pub fn set_radii(&mut self, load: f32, unload: f32) -> Result<(), BoxError> {
        Ok(self.world.map.streamer.set_radii(self.observer, load, unload)?)
    }

    /// The X and Z from which streaming distances count.
    pub fn focus(&self) -> [f32; 2] {
        (self.camera().position + self.camera().heading() * FOCUS).xz().to_array()
    }

    /// How much of what the camera needs has loaded, from 0 to 1.
    pub fn progress(&self) -> f32 {
        self.world.map.streamer.progress(&self.assets)
    }

    /// The state of each of [`layout::regions`], and its best ground texture so far.
    pub fn regions(&self) -> impl Iterator<Item = (State, Option<usize>)> {
        self.world.map.regions.iter().map(|&id| match self.world.map.streamer.region(id) {
            Some(region) => (
                region.state(&self.assets),
                region.best::<Image>(&self.assets, 1).map(|best| best.0),
            ),
            None => (State::Unloaded, None),
        })
    }

    /// The camera.
    pub fn camera(&self) -> &Camera {
        &self.world.camera
    }

    /// The last picture, as rows of RGBA.
    pub fn picture(&self) -> &[[u8; 4]] {
        &self.world.renderer.pixels
    }

    /// How many steps have been simulated.
    pub fn steps(&self) -> u32 {
        self.steps
    }

    /// Where the time of the steps so far went.
    pub fn profile(&mut self) -> Option<Profile> {
        self.pipeline.graph.profile()
    }

    /// A digest of the whole simulation.
    pub fn state_hash(&self) -> String {
        let World { camera, traffic, fountains, balloons, .. } = &self.world;
        let drops = fountains.drops.iter().map(|drop| Pose { position: drop.offset, yaw: 0.0 });
        let camera = Pose { position: camera.position, yaw: camera.yaw };
        format!(
            "{:016x}",
            sim::hash(traffic.poses().chain(balloons.iter().copied()).chain(drops).chain([camera]))
        )
    }
}
