//! Filling one square of the picture.

use super::geometry::{Batch, Triangle};
use super::{BATCHES, Draw, Splat, TILE, Texture, View, haze};
use glam::{Vec2, Vec3, Vec3A};
use std::ops::Range;

const HORIZON: Vec3A = Vec3A::new(226.0, 230.0, 236.0);
const ZENITH: Vec3A = Vec3A::new(96.0, 156.0, 228.0);
const SKY: u32 = u32::MAX;

#[derive(Debug)]
pub(super) struct Tile {
    pub(super) pixels: Vec<[u8; 4]>,
    /// The particles to draw next.
    pub(super) splats: Vec<Splat>,
    nearness: Vec<f32>,
    /// The nearest triangle, as its index times `BATCHES` plus its batch.
    owners: Vec<u32>,
    shadowed: Vec<bool>,
}

impl Tile {
    pub(super) fn new() -> Self {
        Self {
            pixels: vec![[0; 4]; TILE * TILE],
            splats: Vec::new(),
            nearness: vec![0.0; TILE * TILE],
            owners: vec![SKY; TILE * TILE],
            shadowed: vec![false; TILE * TILE],
        }
    }

    pub(super) fn fill(&mut self, view: &View, index: usize, batches: &[Batch], draws: &[Draw]) {
        let across = view.tiles()[0];
        let corner = Vec2::new((index % across) as f32, (index / across) as f32) * TILE as f32;
        self.nearness.fill(0.0);
        self.owners.fill(SKY);
        self.shadowed.fill(false);
        for (number, batch) in batches.iter().enumerate() {
            for &id in &batch.bins[index] {
                let triangle = &batch.triangles[id as usize];
                if draws[triangle.draw].is_shadow {
                    spans(triangle, corner, |span, _| self.shadowed[span].fill(true));
                } else {
                    self.cover(triangle, id * BATCHES as u32 + number as u32, corner);
                }
            }
        }
        (0..TILE).for_each(|row| self.shade_row(view, corner, row, batches, draws));
        self.draw_splats();
    }

    fn cover(&mut self, triangle: &Triangle, id: u32, corner: Vec2) {
        spans(triangle, corner, |span, first| {
            let mut nearness = triangle.nearness.dot(first.extend(1.0));
            for (nearest, owner) in
                self.nearness[span.clone()].iter_mut().zip(&mut self.owners[span])
            {
                (*nearest, *owner) =
                    if nearness > *nearest { (nearness, id) } else { (*nearest, *owner) };
                nearness += triangle.nearness.x;
            }
        });
    }

    fn shade_row(&mut self, view: &View, corner: Vec2, row: usize, all: &[Batch], draws: &[Draw]) {
        let y = corner.y + row as f32 + 0.5;
        let ray = |x: f32| ((Vec2::new(x, y) - view.middle()) * view.focal.recip()).extend(1.0);
        let rise = ray(view.middle().x).dot(view.from_world.transform_vector3(Vec3::Y));
        let sky = HORIZON.lerp(ZENITH, (rise * 2.6 + 0.36).clamp(0.0, 1.0));
        let mut start = row * TILE;
        for run in self.owners[start..][..TILE].chunk_by(|a, b| a == b) {
            let span = start..start + run.len();
            start = span.end;
            if run[0] == SKY {
                self.pixels[span].fill(pack(sky));
                continue;
            }
            let triangle = &all[run[0] as usize % BATCHES].triangles[run[0] as usize / BATCHES];
            let texture = draws[triangle.draw].texture;
            for pixel in span {
                let at = Vec3::new(corner.x + (pixel % TILE) as f32 + 0.5, y, 1.0);
                let depth = 1.0 / self.nearness[pixel];
                let surface = texture.map_or(Vec3A::splat(255.0), |texture| {
                    let uv = Vec2::new(triangle.u_by_depth.dot(at), triangle.v_by_depth.dot(at));
                    sample(texture, uv * depth).lerp(triangle.mean.into(), triangle.fade)
                });
                let lit = surface * Vec3A::from(triangle.light[usize::from(self.shadowed[pixel])]);
                self.pixels[pixel] =
                    pack(lit.lerp(sky, haze((ray(at.x) * depth).length_squared())));
            }
        }
    }

    fn draw_splats(&mut self) {
        for Splat { pixel, side, nearness, opacity } in self.splats.drain(..) {
            let [columns, rows] = pixel.map(|at| at % TILE..(at % TILE + side).min(TILE));
            for at in rows.flat_map(|row| columns.clone().map(move |column| row * TILE + column)) {
                if nearness > self.nearness[at] {
                    let water = Vec3A::new(236.0, 248.0, 255.0);
                    self.pixels[at] = pack(unpack(self.pixels[at]).lerp(water, opacity));
                }
            }
        }
    }
}

/// Visits each row of the tile's pixels inside a triangle, with the centre of the row's first.
/// Two triangles compute a shared edge from the same numbers, so no crack opens between them.
fn spans(triangle: &Triangle, corner: Vec2, mut visit: impl FnMut(Range<usize>, Vec2)) {
    let [top, middle, bottom] = triangle.corners.map(|at| at - corner);
    let pixel = |edge: f32| ((edge + 0.5) as i32).clamp(0, TILE as i32) as usize;
    let slope = |from: Vec2, to: Vec2| (to.x - from.x) / (to.y - from.y);
    let long = slope(top, bottom);
    for (from, to) in [(top, middle), (middle, bottom)] {
        let short = slope(from, to);
        for row in pixel(from.y)..pixel(to.y) {
            let y = row as f32 + 0.5;
            let (a, b) = (pixel(top.x + long * (y - top.y)), pixel(from.x + short * (y - from.y)));
            let first = corner + Vec2::new(a.min(b) as f32 + 0.5, y);
            visit(row * TILE + a.min(b)..row * TILE + a.max(b), first);
        }
    }
}

/// A bilinear, repeating sample.
fn sample(Texture { width, height, texels }: Texture, uv: Vec2) -> Vec3A {
    let axis = |coordinate: f32, side: u32| {
        // In 256ths of a texel, from the centre of the texel before the first.
        let at = ((((coordinate * 65536.0) as i32 as u32 & 0xffff) * side) >> 8) + 128;
        let (next, weight) = (at >> 8, at & 255);
        (if next == 0 { side } else { next } - 1, if next == side { 0 } else { next }, weight)
    };
    let ((left, right, across), (top, bottom, down)) = (axis(uv.x, width), axis(uv.y, height));
    // Spread over sixteen bits each, as red, blue, green and alpha, the channels mix all at once.
    const CHANNELS: u64 = 0x00ff_00ff_00ff_00ff;
    let texel = |x: u32, y: u32| {
        let bits = u64::from(u32::from_le_bytes(texels[(y * width + x) as usize]));
        (bits | bits << 24) & CHANNELS
    };
    let mix =
        |a: u64, b: u64, by: u32| ((a * u64::from(256 - by) + b * u64::from(by)) >> 8) & CHANNELS;
    let row = |y| mix(texel(left, y), texel(right, y), across);
    let bits = mix(row(top), row(bottom), down);
    unpack([bits as u8, (bits >> 32) as u8, (bits >> 16) as u8, 0])
}

/// A texture's mean colour, from a few scattered texels.
pub(super) fn mean(Texture { texels, .. }: Texture) -> Vec3 {
    let sum: Vec3A = (0..16).map(|i| unpack(texels[(i * 1571 + 97) % texels.len()])).sum();
    (sum / 16.0).into()
}

fn unpack([red, green, blue, _]: [u8; 4]) -> Vec3A {
    Vec3A::new(red.into(), green.into(), blue.into())
}

fn pack(color: Vec3A) -> [u8; 4] {
    // Adding 2^23 leaves the rounded value in the low bits, which is quicker than a cast.
    let shifted = color.min(Vec3A::splat(255.0)) + 8_388_608.0;
    let [red, green, blue] = shifted.to_array().map(|channel| channel.to_bits() as u8);
    [red, green, blue, 255]
}
