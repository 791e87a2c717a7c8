//! A small software renderer. Batches of draws are set up in parallel and binned to tiles, which
//! are then filled in parallel: depth first, so that each pixel is shaded once.

mod geometry;
mod tile;

use framemill::Pool;
use geometry::Batch;
use glam::{Affine3A, Mat3, Vec2, Vec3};
use tile::Tile;

/// Nothing shows through the haze beyond this distance.
pub(crate) const FAR: f32 = 50.0;
/// Towards the sun.
pub(crate) const SUN: Vec3 = Vec3::new(-0.57, 0.72, 0.396);
const NEAR: f32 = 0.2;
const TILE: usize = 64;
const BATCHES: usize = 8;

/// A camera's view of a picture of some size. In its space X is right, Y is down and Z is ahead.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct View {
    from_world: Affine3A,
    size: [usize; 2],
    focal: f32,
}

impl View {
    pub(crate) fn new(eye: Vec3, heading: Vec3, size: [usize; 2]) -> Self {
        let ahead = (heading - Vec3::Y * (0.045 * eye.y).min(0.7)).normalize();
        let right = ahead.cross(Vec3::Y).normalize();
        let turn = Mat3::from_cols(right, ahead.cross(right), ahead).transpose();
        let from_world = Affine3A::from_mat3_translation(turn, -(turn * eye));
        Self { from_world, size, focal: ((size[0] * size[1]) as f32).sqrt() }
    }

    /// Whether any of a sphere may show.
    pub(crate) fn sees(&self, centre: Vec3, radius: f32) -> bool {
        let at = self.from_world.transform_point3(centre);
        let slope = self.middle() / self.focal;
        let inside = |side: f32, slope: f32| side.abs() - at.z * slope < radius * (1.0 + slope);
        at.length() < FAR + radius && inside(at.x, slope.x) && inside(at.y, slope.y)
    }

    pub(crate) fn distance_squared(&self, position: Vec3) -> f32 {
        self.from_world.transform_point3(position).length_squared()
    }

    /// The mark that a drop of water makes, if it shows.
    pub(crate) fn splat(&self, position: Vec3) -> Option<Splat> {
        let at = self.from_world.transform_point3(position);
        let pixel = self.project(at);
        let inside = pixel.cmpge(Vec2::ZERO).all() && pixel.cmplt(self.middle() * 2.0).all();
        let width = 0.035 * self.focal / at.z;
        (inside && at.z > NEAR).then(|| Splat {
            pixel: [pixel.x as usize, pixel.y as usize],
            side: (width as usize).clamp(1, 6),
            nearness: 1.0 / at.z,
            opacity: (width * width).min(1.0) * 0.55 * (1.0 - haze(at.length_squared())),
        })
    }

    fn middle(&self) -> Vec2 {
        Vec2::new(self.size[0] as f32, self.size[1] as f32) * 0.5
    }

    fn project(&self, at: Vec3) -> Vec2 {
        self.middle() + at.truncate() * (self.focal / at.z)
    }

    fn tiles(&self) -> [usize; 2] {
        self.size.map(|side| side.div_ceil(TILE))
    }
}

/// How much of a colour the air has replaced at the square of a distance.
fn haze(distance_squared: f32) -> f32 {
    let part = (distance_squared * (1.0 / (FAR * FAR))).clamp(0.0, 1.0);
    part * (0.3 + 0.7 * part * part)
}

/// A particle on the screen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Splat {
    pixel: [usize; 2],
    side: usize,
    /// One over its depth.
    nearness: f32,
    opacity: f32,
}

/// Rows of RGBA texels.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Texture<'a> {
    pub(crate) width: u32,
    pub(crate) height: u32,
    pub(crate) texels: &'a [[u8; 4]],
}

/// A list of triangles and how to paint them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draw<'a> {
    pub(crate) to_world: Affine3A,
    pub(crate) positions: &'a [[f32; 3]],
    /// Empty, or one for each position.
    pub(crate) uvs: &'a [[f32; 2]],
    pub(crate) indices: &'a [u32],
    pub(crate) texture: Option<Texture<'a>>,
    pub(crate) color: Vec3,
    pub(crate) two_sided: bool,
    /// Paints nothing, but darkens the ground where it hides the sun.
    pub(crate) is_shadow: bool,
}

/// The picture, and the buffers that are kept from frame to frame.
#[derive(Debug, Default)]
pub(crate) struct Renderer {
    batches: [Batch; BATCHES],
    tiles: Vec<Tile>,
    pub(crate) pixels: Vec<[u8; 4]>,
}

impl Renderer {
    pub(crate) fn render(&mut self, pool: &Pool, view: &View, draws: &[Draw], splats: &[Splat]) {
        let ([width, height], [across, down]) = (view.size, view.tiles());
        pool.for_each((0..BATCHES, &mut self.batches[..]), 1, |(index, batch)| {
            batch.set_up(view, draws.iter().enumerate().skip(index).step_by(BATCHES));
        });

        self.tiles.resize_with(across * down, Tile::new);
        for splat in splats {
            self.tiles[splat.pixel[1] / TILE * across + splat.pixel[0] / TILE].splats.push(*splat);
        }
        let batches = &self.batches;
        pool.for_each((0..across * down, &mut self.tiles[..]), 1, |(index, tile)| {
            tile.fill(view, index, batches, draws);
        });

        self.pixels.resize(width * height, [0; 4]);
        for (y, row) in self.pixels.chunks_mut(width).enumerate() {
            for (span, tile) in row.chunks_mut(TILE).zip(&self.tiles[y / TILE * across..]) {
                span.copy_from_slice(&tile.pixels[y % TILE * TILE..][..span.len()]);
            }
        }
    }
}
