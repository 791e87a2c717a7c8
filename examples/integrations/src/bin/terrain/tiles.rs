//! The landscape as an endless grid of quadtrees, and the generator of their tiles.

use crate::digs::{PATCH, Patch};
use crate::land::{Ground, HIGHEST, Land, ramp};
use crate::upload::Tile;
use framemill::assets::{BoxError, Generator, LoadContext, Request, Size};
use framemill::streaming::{Bounds, Grid, Point, Refine, Region};
use glam::{DVec2, vec3};

/// The widths of the largest and the smallest tile, in metres.
pub const ROOT: i64 = 4096;
pub const LEAF: i64 = 32;
/// Along each side of a tile. The shader has these two as well.
pub const QUADS: usize = 32;
pub const TEXELS: usize = 4 * QUADS + 1;

/// A square of the map, by its corner and its width in metres.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Square {
    pub x: i64,
    pub z: i64,
    pub size: i64,
}

impl Square {
    /// The square of this size in which a place lies.
    pub fn around(place: DVec2, size: i64) -> Self {
        let corner = (place / size as f64).floor().as_i64vec2() * size;
        Self { x: corner.x, z: corner.y, size }
    }

    pub fn corner(self) -> DVec2 {
        DVec2::new(self.x as f64, self.z as f64)
    }
}

pub fn landscape() -> Grid {
    let cell_size = [ROOT as f64, HIGHEST.into(), ROOT as f64];
    let roots = Grid::new(cell_size, |[x, _, z], _| {
        Some(region(Square { x: x * ROOT, z: z * ROOT, size: ROOT }, 0.0, HIGHEST))
    });
    roots.limit(1, 0..=0)
}

/// The region of a tile whose ground is between two heights.
fn region(square: Square, low: f32, high: f32) -> Region {
    let Square { x, z, size } = square;
    let corner =
        |offset: i64, y: f32| Point::from_f64([(x + offset) as f64, y.into(), (z + offset) as f64]);
    let region = Region::new(Bounds::new(corner(0, low), corner(size, high)));
    let region = region.asset::<Tile>(Request::generated(square)).tagged(square);
    if size == LEAF {
        return region;
    }
    let texel = size as f32 / (TEXELS - 1) as f32;
    region.children(Refine::Replace, texel, move |parent, assets| {
        let tile = parent.asset::<Tile>(0).and_then(|id| assets.get(id)).expect("it is ready");
        let quarter = |[east, south]: [usize; 2]| {
            // A child has hills that its parent is too coarse for, and may yet be dug into.
            let margin = 16.0 + 4.0 * texel;
            let [low, high] = tile.heights.range_of_quarter(east, south);
            let size = size / 2;
            let child = Square { x: x + east as i64 * size, z: z + south as i64 * size, size };
            self::region(child, low - margin, high + margin)
        };
        [[0, 0], [1, 0], [0, 1], [1, 1]].map(quarter).into()
    })
}

/// The heights of a tile's vertices, row by row.
pub struct Heights(Vec<f32>);

impl Heights {
    pub const SIZE: Size = Size::ram(4 * (QUADS as u64 + 1).pow(2));

    pub fn at(&self, column: usize, row: usize) -> f32 {
        self.0[row * (QUADS + 1) + column]
    }

    fn range_of_quarter(&self, east: usize, south: usize) -> [f32; 2] {
        let half = |which: usize| which * QUADS / 2..=(which + 1) * QUADS / 2;
        let heights =
            half(south).flat_map(|row| half(east).map(move |column| self.at(column, row)));
        heights.fold([f32::MAX, f32::MIN], |[low, high], at| [low.min(at), high.max(at)])
    }
}

/// A tile before its upload.
pub struct Painted {
    pub heights: Heights,
    /// The colour in sunlight, with a gamma of 2, and how wet it is.
    pub texels: Vec<[u8; 4]>,
}

pub struct Painter(pub Land);

impl Generator for Painter {
    type Key = Square;
    type Asset = Painted;

    async fn generate(&self, square: &Square, cx: &mut LoadContext) -> Result<Painted, BoxError> {
        // A slope needs the samples on both sides, so there is a ring of them around the texels.
        const SAMPLES: usize = TEXELS + 2;
        let patch_square = Square::around(square.corner(), PATCH);
        let mut patch = None;
        if square.size <= PATCH {
            let id = cx.load::<Patch>(Request::generated(patch_square))?;
            patch = Some(cx.value(id).await?);
        }
        let kept = Heights::SIZE + Size::ram(4 * (TEXELS * TEXELS) as u64);
        cx.reserve(kept + Size::ram(4 * (SAMPLES * SAMPLES) as u64)).await?;
        cx.set_size(kept);

        let step = square.size as f64 / (TEXELS - 1) as f64;
        let place = |sample: usize| {
            let in_square = DVec2::new((sample % SAMPLES) as f64, (sample / SAMPLES) as f64);
            square.corner() + (in_square - 1.0) * step
        };
        let dug = |at| patch.as_ref().map_or(0.0, |patch| patch.depth(at - patch_square.corner()));
        let samples: Vec<f32> =
            (0..SAMPLES * SAMPLES).map(place).map(|at| self.0.height(at) - dug(at)).collect();
        let sample_of = |column: usize, row: usize| (row + 1) * SAMPLES + column + 1;

        let paint = |texel: usize| {
            let sample = sample_of(texel % TEXELS, texel / TEXELS);
            let fall = |stride: usize| samples[sample - stride] - samples[sample + stride];
            let normal = vec3(fall(1), 2.0 * step as f32, fall(SAMPLES)).normalize();
            let ground = Ground { height: samples[sample], normal, dug: dug(place(sample)) };
            let colour = self.0.colour(place(sample), &ground).map(f32::sqrt);
            (colour.extend(ramp(0.3, -0.3, ground.height)) * 255.0).round().as_u8vec4().to_array()
        };
        let surface = |vertex: usize| {
            let texel = |index: usize| index * (TEXELS - 1) / QUADS;
            samples[sample_of(texel(vertex % (QUADS + 1)), texel(vertex / (QUADS + 1)))].max(0.0)
        };
        Ok(Painted {
            heights: Heights((0..(QUADS + 1).pow(2)).map(surface).collect()),
            texels: (0..TEXELS * TEXELS).map(paint).collect(),
        })
    }
}
