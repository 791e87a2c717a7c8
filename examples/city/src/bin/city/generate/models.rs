//! The buildings, trees and vehicles.

use super::paint::{AWNINGS, Color, FIRST_GLASS, WALLS};
use super::shape::{Paint, Shape};
use city::layout::{random, unit};
use glam::{Vec2, Vec3, vec2, vec3};

const STOREY: f32 = 0.36;
const WHITE: Color = [255; 3];

fn textured(color: Color, file: String, repeat: Vec2) -> Paint {
    Paint(color, Some((file, repeat)))
}

/// A house, a block of flats or a tower, by `index` from 0 to 47.
pub(super) fn building(index: u32) -> Shape {
    let mut shape = Shape::default();
    let is_tower = index >= 38;
    let style = if is_tower { FIRST_GLASS + index % 4 } else { index % FIRST_GLASS };
    let wall = textured(WHITE, format!("facade_{style}"), vec2(0.8, 2.0 * STOREY));
    let awning = random(index, 0) as usize % AWNINGS.len();
    let shop = textured(WHITE, format!("shop_{awning}"), vec2(0.9, 0.45));
    let trim = Paint::plain(WALLS[style as usize].map(|channel| channel / 3 + 160));
    let tar = Paint::plain([[122, 120, 124], [150, 138, 128], [110, 126, 128]][index as usize % 3]);

    let mut size = vec3(1.9, 0.45, 1.6 + 0.3 * unit(index, 1));
    shape.block(&shop, &tar, Vec3::ZERO, size, Vec2::ONE);
    let mut height = size.y;
    let tiers = if is_tower { vec![5 + index % 5, 2 + index % 3] } else { vec![1 + index / 8] };
    for (tier, storeys) in tiers.into_iter().enumerate() {
        size *= if tier > 0 { 0.72 } else { 1.0 };
        size.y = storeys as f32 * STOREY;
        shape.block(&wall, &tar, Vec3::Y * height, size, Vec2::ONE);
        height += size.y;
        let cornice = vec3(size.x + 0.08, 0.06, size.z + 0.08);
        shape.block(&trim, &trim, Vec3::Y * height, cornice, Vec2::ONE);
        height += cornice.y;
        let deck = vec3(size.x - 0.14, 0.02, size.z - 0.14);
        shape.block(&tar, &tar, Vec3::Y * height, deck, Vec2::ONE);
    }

    let spot = |salt| vec3(0.4 * size.x * (unit(index, salt) - 0.5), height, 0.22 * size.z);
    if index < 24 && index % 5 != 4 {
        let tint = [[226, 112, 76], [196, 88, 70], [112, 124, 148]][random(index, 2) as usize % 3];
        let tiles = textured(tint, "roof".into(), vec2(0.5, 0.5));
        shape.block(&tiles, &trim, Vec3::Y * height, size.with_y(0.5), vec2(0.5, 0.03));
        shape.block(&trim, &tar, spot(3), vec3(0.16, 0.55, 0.16), Vec2::ONE);
    } else {
        shape.block(&trim, &trim, spot(3), vec3(0.5, 0.22, 0.36), Vec2::ONE);
        let tank = [[0.17, 0.0], [0.17, 0.32], [0.0, 0.44]];
        let mast = [[0.04, 0.0], [0.0, 0.7]];
        let (color, profile) =
            if is_tower { ([220; 3], &mast[..]) } else { ([150, 104, 72], &tank[..]) };
        shape.lathe(&[color], 7, spot(4) * vec3(1.0, 1.0, -1.0), profile);
    }
    shape
}

pub(super) fn tree(index: u32) -> Shape {
    let mut shape = Shape::default();
    shape.lathe(&[[112, 80, 56]], 4, Vec3::ZERO, &[[0.05, 0.0], [0.04, 0.35]]);
    let round = [[0.05, 0.28], [0.34, 0.46], [0.36, 0.72], [0.2, 0.94], [0.0, 1.0]];
    let fir = [[0.36, 0.22], [0.13, 0.66], [0.26, 0.62], [0.0, 1.25]];
    let color = [[52, 118, 76], [92, 160, 66], [132, 176, 68], [228, 156, 62]][index as usize];
    shape.lathe(&[color], 6, Vec3::ZERO, if index == 0 { &fir } else { &round });
    shape
}

pub(super) fn fountain() -> Shape {
    let mut shape = Shape::default();
    let stone = [222, 218, 208];
    shape.lathe(&[stone], 16, Vec3::ZERO, &[[1.3, 0.0], [1.3, 0.14], [1.18, 0.14], [1.18, 0.06]]);
    shape.lathe(&[[72, 156, 206]], 16, Vec3::ZERO, &[[1.18, 0.06], [0.0, 0.06]]);
    shape.lathe(&[stone], 8, Vec3::ZERO, &[[0.14, 0.0], [0.08, 0.2], [0.22, 0.3], [0.0, 0.3]]);
    shape
}

const BRIGHT: [Color; 6] = [
    [220, 60, 52],
    [246, 196, 52],
    [58, 122, 210],
    [240, 240, 240],
    [56, 164, 128],
    [238, 128, 52],
];

/// A car that faces +X.
pub(super) fn car(index: u32) -> Shape {
    let mut shape = Shape::default();
    let body = Paint::plain(BRIGHT[index as usize]);
    let dark = Paint::plain([40, 48, 62]);
    for x in [-0.2, 0.2] {
        shape.block(&dark, &dark, vec3(x, 0.0, 0.0), vec3(0.12, 0.1, 0.33), Vec2::ONE);
    }
    shape.block(&body, &body, Vec3::Y * 0.05, vec3(0.68, 0.12, 0.31), vec2(0.96, 0.96));
    shape.block(&dark, &body, vec3(-0.05, 0.17, 0.0), vec3(0.42, 0.11, 0.28), vec2(0.68, 0.86));
    shape
}

pub(super) fn balloon(index: u32) -> Shape {
    let mut shape = Shape::default();
    let wicker = Paint::plain([140, 98, 60]);
    shape.block(&wicker, &wicker, Vec3::ZERO, Vec3::splat(0.13), vec2(1.2, 1.2));
    let envelope =
        [[0.08, 0.2], [0.36, 0.58], [0.47, 0.86], [0.42, 1.1], [0.24, 1.27], [0.0, 1.32]];
    shape.lathe(&[BRIGHT[index as usize], [250, 244, 230]], 12, Vec3::ZERO, &envelope);
    shape
}
