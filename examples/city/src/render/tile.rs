//! Filling one square of the picture.

use super::geometry::{Batch, Triangle};
use super::{BATCHES, Draw, Splat, TILE, Texture, View, haze};
use glam::{Vec2, Vec3, Vec3A, Vec4};
use std::ops::Range;

const HORIZON: Vec3A = Vec3A::new(226.0, 230.0, 236.0);
const ZENITH: Vec3A = Vec3A::new(96.0, 156.0, 228.0);
const SKY: f32 = -1.0;

#[derive(Debug)]
pub(super) struct Tile {
    pub(super) pixels: Vec<[u8; 4]>,
    /// The particles to draw next.
    pub(super) splats: Vec<Splat>,
    nearness: Vec<f32>,
    /// The nearest triangle, as its index times `BATCHES` plus its batch: a float, so that it is
    /// chosen by the same vector instructions as the nearness.
    owners: Vec<f32>,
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
                    self.cover(triangle, (id as usize * BATCHES + number) as f32, corner);
                }
            }
        }
        (0..TILE).for_each(|row| self.shade_row(view, corner, row, batches, draws));
        self.draw_splats();
    }

    /// Claims the pixels where a triangle is the nearest so far, four at a time.
    fn cover(&mut self, triangle: &Triangle, id: f32, corner: Vec2) {
        let nearest = self.nearness.as_chunks_mut().0;
        let owners = self.owners.as_chunks_mut().0;
        spans(triangle, corner, |span, first| {
            let mut along = Vec4::new(0.0, 1.0, 2.0, 3.0) - (span.start % 4) as i32 as f32;
            let (at_first, length) =
                (triangle.nearness.dot(first.extend(1.0)), span.len() as i32 as f32);
            for four in span.start / 4..span.end.div_ceil(4) {
                let (old, new) =
                    (Vec4::from_array(nearest[four]), along * triangle.nearness.x + at_first);
                let wins =
                    along.cmpge(Vec4::ZERO) & along.cmplt(Vec4::splat(length)) & new.cmpgt(old);
                nearest[four] = Vec4::select(wins, new, old).into();
                owners[four] = Vec4::select(wins, Vec4::splat(id), owners[four].into()).into();
                along += 4.0;
            }
        });
    }

    fn shade_row(&mut self, view: &View, corner: Vec2, row: usize, all: &[Batch], draws: &[Draw]) {
        let y = corner.y + row as f32 + 0.5;
        let middle = view.middle();
        let scale = view.focal.recip();
        let ray = |x: f32| ((Vec2::new(x, y) - middle) * scale).extend(1.0);
        let rise = ray(middle.x).dot(view.from_world.transform_vector3(Vec3::Y));
        let sky = HORIZON.lerp(ZENITH, (rise * 2.6 + 0.36).clamp(0.0, 1.0));
        let ray_squared = |x: usize| ray(corner.x + x as i32 as f32).length_squared();

        let (line, mut start) = (row * TILE..(row + 1) * TILE, 0);
        let pixels = &mut self.pixels[line.clone()];
        let shadowed = &self.shadowed[line.clone()];
        let nearness = &self.nearness[line.clone()];
        for run in self.owners[line].chunk_by(|a, b| a == b) {
            let span = start..start + run.len();
            start = span.end;
            if run[0] == SKY {
                pixels[span].fill(pack(sky));
                continue;
            }
            let id = run[0] as i32 as usize;
            let triangle = &all[id % BATCHES].triangles[id / BATCHES];
            let texture = draws[triangle.draw].texture.filter(|_| triangle.fade < 1.0);
            let first = Vec3::new(corner.x + span.start as i32 as f32 + 0.5, y, 1.0);
            let mut uv = Vec2::new(triangle.u_by_depth.dot(first), triangle.v_by_depth.dot(first));
            for pixel in span {
                let depth = 1.0 / nearness[pixel];
                let surface = texture.map_or(triangle.mean, |texture| {
                    let texel = if triangle.is_magnified {
                        blend(texture, uv * depth)
                    } else {
                        pick(texture, uv * depth)
                    };
                    unpack(texel).lerp(triangle.mean, triangle.fade)
                });
                let lit = surface * triangle.light[usize::from(shadowed[pixel])];
                pixels[pixel] = pack(lit.lerp(sky, haze(ray_squared(pixel) * depth * depth)));
                uv += Vec2::new(triangle.u_by_depth.x, triangle.v_by_depth.x);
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
    let pixel = |edge: f32| usize::from(round(edge.clamp(0.0, TILE as f32))).min(TILE);
    let slope = |from: Vec2, to: Vec2| (to.x - from.x) / (to.y - from.y);
    let long = slope(top, bottom);
    for (from, to) in [(top, middle), (middle, bottom)] {
        let short = slope(from, to);
        for row in pixel(from.y)..pixel(to.y) {
            let y = row as i32 as f32 + 0.5;
            let (a, b) = (pixel(top.x + long * (y - top.y)), pixel(from.x + short * (y - from.y)));
            if a != b {
                let first = corner + Vec2::new(a.min(b) as i32 as f32 + 0.5, y);
                visit(row * TILE + a.min(b)..row * TILE + a.max(b), first);
            }
        }
    }
}

/// The fraction of a coordinate, in 65,536ths. Adding this much leaves it in the low bits.
fn fraction(coordinate: f32) -> u32 {
    (f64::from(coordinate) + (3_u64 << 35) as f64).to_bits() as u32 & 0xffff
}

/// The nearest texel of a repeating texture.
fn pick(Texture { width, height, texels }: Texture, uv: Vec2) -> [u8; 4] {
    let [x, y] =
        [(uv.x, width), (uv.y, height)].map(|(at, side)| fraction(at).wrapping_mul(side) >> 16);
    texels[(y * width + x) as usize]
}

/// A bilinear mix of the four nearest.
fn blend(Texture { width, height, texels }: Texture, uv: Vec2) -> [u8; 4] {
    let axis = |coordinate: f32, side: u32| {
        // In 256ths of a texel, from the centre of the texel before the first.
        let at = (fraction(coordinate).wrapping_mul(side) >> 8) + 128;
        let next = at >> 8;
        let weight = at & 255;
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
    [bits as u8, (bits >> 32) as u8, (bits >> 16) as u8, 0]
}

/// A texture's mean colour, from a few scattered texels.
pub(super) fn mean(Texture { texels, .. }: Texture) -> Vec3A {
    let sum: Vec3A = (0..16).map(|i| unpack(texels[(i * 1571 + 97) % texels.len()])).sum();
    sum / 16.0
}

fn unpack([red, green, blue, _]: [u8; 4]) -> Vec3A {
    Vec3A::new(red.into(), green.into(), blue.into())
}

fn pack(color: Vec3A) -> [u8; 4] {
    let [red, green, blue] = color.min(Vec3A::splat(255.0)).to_array().map(round);
    [red, green, blue, 255]
}

/// For 0 to 255. Adding 2^23 leaves the rounded value in the low bits, which is quicker than a cast.
fn round(value: f32) -> u8 {
    (value + 8_388_608.0).to_bits() as u8
}
