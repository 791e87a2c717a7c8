//! The game: a camera over the landscape, a spade, and what the two need in memory.

use crate::digs::{self, Patch, Untouched};
use crate::gpu::Gpu;
use crate::land::Land;
use crate::tiles::{self, Painter, Square};
use crate::upload::{Tile, Upload};
use framemill::Pool;
use framemill::assets::{Assets, BoxError, Event, Folder, Handle, Memory, Request};
use framemill::streaming::{Bounds, Importance, Observer, ObserverId, Point, Streamer, View};
use glam::camera::rh::{proj::directx, view};
use glam::{DVec2, DVec3, Mat4, Vec3, Vec3Swizzles};
use std::path::Path;
use std::time::Duration;

const GPU_BUDGET: u64 = 24 << 20;
const RAM_BUDGET: u64 = 8 << 20;
/// The haze hides all that is further away, in metres. Tiles load before they come out of it.
pub const SIGHT: f32 = 11_000.0;
const PIXELS_A_TEXEL: f32 = 3.0;
/// A hill with a view, 20,000 km from the origin, where an `f32` has steps of two metres.
pub const START: DVec2 = DVec2::new(20_005_200.0, -62_600.0);

pub struct Camera {
    pub position: DVec3,
    /// In radians: to the right of east, and above the horizon.
    pub yaw: f32,
    pub pitch: f32,
    pub pixels: [u32; 2],
}

impl Camera {
    pub fn forward(&self) -> Vec3 {
        let (sin, cos) = self.pitch.sin_cos();
        Vec3::new(self.yaw.cos() * cos, sin, self.yaw.sin() * cos)
    }

    /// It takes positions relative to the camera, which are small enough for an `f32`.
    pub fn matrix(&self) -> Mat4 {
        let aspect = self.pixels[0] as f32 / self.pixels[1] as f32;
        directx::perspective_infinite_reverse(0.9, aspect, 0.5)
            * view::look_to_mat4(Vec3::ZERO, self.forward(), Vec3::Y)
    }

    pub fn view(&self) -> Result<View, BoxError> {
        let origin = Point::from_f64(self.position.to_array());
        Ok(View::from_matrix(self.matrix().to_cols_array_2d(), origin, self.pixels[1])?)
    }
}

pub struct Game {
    pub camera: Camera,
    pub assets: Assets<Gpu>,
    pub land: Land,
    world: Streamer,
    observer: ObserverId,
    /// Craters whose patches are still loading, each relative to its patch.
    digging: Vec<(Handle<Patch>, DVec2)>,
    pool: Pool,
}

impl Game {
    pub fn new(upload: Upload, saves: &Path, pixels: [u32; 2]) -> Result<Self, BoxError> {
        let pool = framemill::pool();
        let assets = Assets::builder_for::<Gpu>(&pool)
            .budget(Memory::Gpu, GPU_BUDGET)
            .budget(Memory::Ram, RAM_BUDGET)
            .generator(Painter(Land::new()))
            .finisher(upload)
            .generator(Untouched)
            .loader_fn(Patch::load)
            .saver(|patch: &Patch, _path| Ok(patch.save()))
            .mount_sink("", Folder::new(saves))
            .build();

        let land = Land::new();
        let position = DVec3::new(START.x, f64::from(land.height(START)) + 40.0, START.y);
        let camera = Camera { position, yaw: 0.0, pitch: -0.1, pixels };
        let mut world = Streamer::new(tiles::ROOT as f32)?;
        world.add_grid(tiles::landscape())?;
        let observer = Observer::new(Point::default(), SIGHT + 1_000.0, SIGHT + 2_000.0);
        let observer = world.add_observer(observer)?;
        Ok(Self { camera, assets, land, world, observer, digging: Vec::new(), pool })
    }

    pub fn dig(&mut self, centre: DVec2) {
        for square in Patch::under_crater(centre) {
            let patch = self.assets.load(Request::generated(square));
            self.digging.push((patch, centre - square.corner()));
        }
    }

    /// Where the middle of the picture meets the land, if that is within a spade's throw.
    pub fn aim(&self) -> Option<DVec2> {
        let step = self.camera.forward().as_dvec3();
        let mut ray = (0..500).map(|metres| self.camera.position + step * f64::from(metres));
        ray.find(|at| at.y < self.land.height(at.xz()).into()).map(DVec3::xz)
    }

    pub fn update(&mut self, gpu: &mut Gpu) -> Result<(), BoxError> {
        let position = Point::from_f64(self.camera.position.to_array());
        self.world.move_observer(self.observer, position, Point::default())?;
        let importance = Importance::view(self.camera.view()?, PIXELS_A_TEXEL);
        self.world.set_importance(self.observer, importance)?;
        self.world.update(&self.assets);
        if self.pool.workers() == 0 {
            self.pool.pump(Duration::from_millis(8));
        }
        self.assets.tick(gpu);

        for event in self.assets.events() {
            if let Event::Failed { error, .. } | Event::SaveFailed { error, .. } = event {
                return Err(error.into());
            }
        }
        while let Some(at) = self.digging.iter().position(|(patch, _)| self.assets.is_ready(patch))
        {
            let (patch, centre) = self.digging.remove(at);
            self.assets.edit(&patch, |patch, size| {
                patch.dig(centre);
                *size = digs::SIZE;
            })?;
            self.assets.remake_dependents(&patch);
        }
        Ok(())
    }

    /// The tiles that cover the landscape, with no hole and no overlap.
    pub fn tiles(&self) -> impl Iterator<Item = (Square, Bounds, &Tile)> {
        self.world.cover(&self.assets).filter_map(|region| {
            Some((*region.tag()?, region.bounds(), self.assets.get(region.asset::<Tile>(0)?)?))
        })
    }
}
