//! The textures, each a function from a place to a colour.

use city::layout::{self, LOT, REGION, random, unit};

pub(super) type Color = [u8; 3];

fn shade(color: Color, by: f32) -> Color {
    color.map(|channel| (f32::from(channel) * by) as u8)
}

/// Paints a square whose coordinates run from 0 to 1.
pub(super) fn square(side: u32, paint: impl Fn(f32, f32) -> Color) -> Vec<Color> {
    let at = |index: u32| (index as f32 + 0.5) / side as f32;
    let mut pixels = Vec::with_capacity((side * side) as usize);
    (0..side).for_each(|y| pixels.extend((0..side).map(|x| paint(at(x), at(y)))));
    pixels
}

/// Averages blocks of `by` by `by` pixels, in rows of `width`.
pub(crate) fn shrink<const N: usize>(pixels: &[[u8; N]], width: usize, by: usize) -> Vec<[u8; N]> {
    let block = |rows: &[[u8; N]], x: usize| {
        std::array::from_fn(|channel| {
            let block = rows.chunks(width).flat_map(|row| &row[x * by..][..by]);
            (block.map(|pixel| usize::from(pixel[channel])).sum::<usize>() / (by * by)) as u8
        })
    };
    pixels
        .chunks(width * by)
        .flat_map(|rows| (0..width / by).map(move |x| block(rows, x)))
        .collect()
}

/// The ground of a region. No two are alike, so none can stand in for another.
pub(super) fn ground(region: [u32; 2]) -> impl Fn(f32, f32) -> Color {
    let seed = random(region[0], region[1]);
    let is_park = layout::is_park(region);
    move |u, v| {
        let (x, z) = (u * REGION, v * REGION);
        let cell = |size: f32| (x * (1.0 / size)) as u32 * 1000 + (z * (1.0 / size)) as u32;
        let mottled =
            |color, size, by: f32| shade(color, 1.0 + by * (unit(seed, cell(size)) - 0.5));
        let stripe =
            |at: f32, period: f32, part: f32| at / period - ((at / period) as u32 as f32) < part;
        // Distances from the middles of the two nearest roads.
        let from_x = x.min(REGION - x);
        let from_z = z.min(REGION - z);
        let across = from_x.min(from_z);
        let along = from_x.max(from_z);
        let from_middle = (x - 4.5).powi(2) + (z - 4.5).powi(2);
        let from_path = 4.5 - along;
        if across < 0.9 {
            let crossing = (1.05..1.5).contains(&along) && stripe(across + 0.06, 0.25, 0.5);
            let edge = along > 1.7 && (0.78..0.81).contains(&across);
            if crossing || edge || (1.62..1.7).contains(&along) && across < 0.81 {
                [226, 226, 220]
            } else if across < 0.03 && along > 1.9 && stripe(along - 1.9, 0.8, 0.6) {
                [238, 200, 84]
            } else {
                mottled([78, 81, 90], 0.14, 0.06)
            }
        } else if across < 0.98 {
            [214, 210, 202]
        } else if across < 1.5 {
            let joint = stripe(x, 0.28125, 0.07) || stripe(z, 0.28125, 0.07);
            if joint { [158, 152, 144] } else { mottled([188, 182, 172], 0.28125, 0.08) }
        } else if is_park && (from_middle < 1.9 * 1.9 || from_path < 0.25) {
            mottled([216, 194, 152], 0.14, 0.1)
        } else if is_park || across > 1.5 + LOT {
            shade(mottled([104, 160, 76], 0.14, 0.12), if stripe(x, 1.0, 0.5) { 1.0 } else { 0.94 })
        } else {
            mottled([170, 160, 148], 0.5, 0.1)
        }
    }
}

#[rustfmt::skip]
pub(super) const WALLS: [Color; 12] = [
    [186, 96, 74], [236, 214, 170], [222, 168, 96], [238, 234, 226], [132, 168, 160], [214, 140, 120],
    [160, 106, 84], [208, 200, 186], [92, 136, 176], [70, 130, 144], [214, 218, 224], [72, 88, 116],
];
/// The walls from this one on are glass.
pub(super) const FIRST_GLASS: u32 = 8;

/// Two storeys of two bays of a wall.
pub(super) fn facade(style: u32) -> impl Fn(f32, f32) -> Color {
    move |u, v| {
        let wall = WALLS[style as usize];
        let (x, y) = ((u * 2.0).fract(), (v * 2.0).fract());
        let pane = unit(style, (u * 2.0) as u32 * 2 + (v * 2.0) as u32);
        let glass = shade([92, 132, 168], 0.55 + 0.4 * pane + 0.35 * (1.0 - y));
        let from_middle = (x - 0.5).abs();
        if style >= FIRST_GLASS {
            let is_frame = y > 0.72 || from_middle > 0.45;
            if is_frame { wall } else { shade(glass, 1.3) }
        } else if from_middle < 0.22 && (0.24..0.72).contains(&y) && from_middle > 0.02 {
            glass
        } else if from_middle < 0.28 && (0.18..0.8).contains(&y) {
            [244, 240, 230]
        } else {
            let course = (v * 16.0) as u32;
            let brick = (u * 8.0 + 0.5 * (course % 2) as f32) as u32 % 8;
            shade(wall, if y > 0.93 { 0.84 } else { 0.96 + 0.08 * unit(course, brick) })
        }
    }
}

pub(super) const AWNINGS: [Color; 4] =
    [[204, 62, 56], [46, 132, 96], [52, 102, 176], [236, 164, 48]];

/// One shop front.
pub(super) fn shop(style: u32) -> impl Fn(f32, f32) -> Color {
    move |u, v| match (u, v) {
        (_, ..0.12) => [232, 226, 214],
        (0.04..0.96, ..0.38) if ((u * 12.0) as u32).is_multiple_of(2) => [246, 244, 238],
        (0.04..0.96, ..0.38) => AWNINGS[style as usize],
        (0.08..0.62, ..0.86) => shade([104, 144, 172], 0.3 + v),
        (0.7..0.92, _) => [92, 62, 48],
        _ => [206, 198, 186],
    }
}

/// Roof tiles, to be tinted.
pub(super) fn roof(u: f32, v: f32) -> Color {
    let (row, down) = ((v * 4.0) as u32, (v * 4.0).fract());
    let tile = (u * 4.0 + 0.5 * (row % 2) as f32) as u32 % 4;
    shade([255; 3], (0.72 + 0.2 * down) * (1.0 + 0.08 * unit(row, tile)))
}
