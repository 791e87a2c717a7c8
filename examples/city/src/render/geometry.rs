//! From draws to lit triangles on the screen, binned by tile.

use super::{Draw, FAR, NEAR, SUN, TILE, View};
use glam::{Affine3A, Vec2, Vec3, Vec3A};

const SUNLIGHT: Vec3 = Vec3::new(0.50, 0.44, 0.31);
const SKYLIGHT: Vec3 = Vec3::new(0.60, 0.64, 0.75);

#[derive(Clone, Copy, Debug)]
pub(super) struct Triangle {
    /// From top to bottom.
    pub(super) corners: [Vec2; 3],
    /// These three are linear on the screen: dot one with (x, y, 1). Nearness is one over depth.
    pub(super) nearness: Vec3,
    pub(super) u_by_depth: Vec3,
    pub(super) v_by_depth: Vec3,
    /// The light on it, where no shadow falls and where one does.
    pub(super) light: [Vec3A; 2],
    /// How far its texture is faded to its mean, for want of mipmaps.
    pub(super) fade: f32,
    pub(super) mean: Vec3A,
    /// Whether its texels may be larger than pixels, and so need blending.
    pub(super) is_magnified: bool,
    pub(super) draw: usize,
}

/// What the triangles of a draw share.
#[derive(Clone, Copy)]
struct Paint {
    draw: usize,
    mean: Vec3A,
    /// The width of its texture.
    texels: f32,
}

#[derive(Debug, Default)]
pub(super) struct Batch {
    pub(super) triangles: Vec<Triangle>,
    /// For each tile, the triangles that may touch it.
    pub(super) bins: Vec<Vec<u32>>,
    in_view: Vec<Vec3>,
}

impl Batch {
    pub(super) fn set_up<'a>(
        &mut self,
        view: &View,
        draws: impl Iterator<Item = (usize, &'a Draw<'a>)>,
    ) {
        self.triangles.clear();
        self.bins.resize_with(view.tiles().iter().product(), Vec::new);
        self.bins.iter_mut().for_each(Vec::clear);
        draws.for_each(|(index, draw)| self.add_draw(view, index, draw));
    }

    fn add_draw(&mut self, view: &View, index: usize, draw: &Draw) {
        let mut to_view = view.from_world;
        if draw.is_shadow {
            let along_light = Vec3::new(-SUN.x / SUN.y, 0.0, -SUN.z / SUN.y);
            to_view *= Affine3A::from_cols(
                Vec3::X.into(),
                along_light.into(),
                Vec3::Z.into(),
                Vec3::ZERO.into(),
            );
        }
        to_view *= draw.to_world;
        if draw.is_shadow && to_view.translation.length() > 0.7 * FAR {
            return;
        }
        self.in_view.clear();
        self.in_view.extend(draw.positions.iter().map(|&at| to_view.transform_point3(at.into())));

        let outward = draw.to_world.matrix3.determinant().signum();
        let sun = view.from_world.transform_vector3(SUN);
        let up = view.from_world.transform_vector3(Vec3::Y);
        let ground = view.from_world.translation.dot(up.into());
        let mean = draw.texture.map_or(Vec3A::splat(255.0), super::tile::mean);
        let paint = Paint {
            draw: index,
            mean,
            texels: draw.texture.map_or(0.0, |texture| texture.width as f32),
        };
        for indices in draw.indices.as_chunks::<3>().0 {
            let at = indices.map(|index| self.in_view[index as usize]);
            let normal = (at[1] - at[0]).cross(at[2] - at[0]) * outward;
            let faces_us = normal.dot(at[0]) < 0.0;
            if !faces_us && !draw.two_sided {
                continue;
            }
            let light = || {
                let normal = normal.normalize_or_zero() * if faces_us { 1.0 } else { -1.0 };
                let shaded = SKYLIGHT * (0.92 + 0.08 * normal.dot(up) + 0.1 * normal.dot(sun));
                let lit = shaded + SUNLIGHT * (1.25 * normal.dot(sun)).clamp(0.0, 1.0);
                let on_ground = at.iter().all(|at| at.dot(up) - ground < 0.15);
                [lit * draw.color, if on_ground { shaded } else { lit } * draw.color]
            };
            let uv = |corner: usize| draw.uvs.get(indices[corner] as usize).copied();
            let corners = [0, 1, 2].map(|i| (at[i], Vec2::from(uv(i).unwrap_or_default())));
            if at.iter().all(|at| at.z >= NEAR) {
                self.add_triangle(view, corners, light, paint);
            } else {
                let (polygon, count) = clip(corners);
                for last in 2..count {
                    let corners = [polygon[0], polygon[last - 1], polygon[last]];
                    self.add_triangle(view, corners, light, paint);
                }
            }
        }
    }

    fn add_triangle(
        &mut self,
        view: &View,
        vertices: [(Vec3, Vec2); 3],
        light: impl Fn() -> [Vec3; 2],
        Paint { draw, mean, texels }: Paint,
    ) {
        let [a, b, c] = vertices.map(|(at, _)| view.project(at));
        // The pixels whose centres lie in its bounding box.
        let low = (a.min(b).min(c) + 0.5).max(Vec2::ZERO);
        let high = (a.max(b).max(c) + 0.5).min(view.middle() * 2.0);
        let [left, top, right, bottom] = [low.x, low.y, high.x, high.y].map(|edge| edge as i32);
        let area = (b - a).perp_dot(c - a);
        if left >= right || top >= bottom || !area.is_normal() {
            return;
        }
        let plane = |[at_a, at_b, at_c]: [f32; 3]| {
            let slope = ((b - a).perp() * (at_c - at_a) - (c - a).perp() * (at_b - at_a)) / area;
            slope.extend(at_a - slope.dot(a))
        };
        let [uv_a, uv_b, uv_c] = vertices.map(|(_, uv)| uv);
        let uv_a_pixel = ((uv_b - uv_a).perp_dot(uv_c - uv_a) / area).abs().sqrt();
        let mut corners = [a, b, c];
        for (upper, lower) in [(0, 1), (1, 2), (0, 1)] {
            if corners[upper].y > corners[lower].y {
                corners.swap(upper, lower);
            }
        }
        for row in top as usize / TILE..=(bottom as usize - 1) / TILE {
            for column in left as usize / TILE..=(right as usize - 1) / TILE {
                self.bins[row * view.tiles()[0] + column].push(self.triangles.len() as u32);
            }
        }
        self.triangles.push(Triangle {
            corners,
            nearness: plane(vertices.map(|(at, _)| 1.0 / at.z)),
            u_by_depth: plane(vertices.map(|(at, uv)| uv.x / at.z)),
            v_by_depth: plane(vertices.map(|(at, uv)| uv.y / at.z)),
            light: light().map(Vec3A::from),
            is_magnified: uv_a_pixel * texels < 1.5,
            fade: ((uv_a_pixel - 0.1) * 3.5).clamp(0.0, 1.0),
            mean,
            draw,
        });
    }
}

/// The part of a triangle beyond the near plane, and its number of corners.
fn clip(corners: [(Vec3, Vec2); 3]) -> ([(Vec3, Vec2); 4], usize) {
    let mut polygon = [corners[0]; 4];
    let mut count = 0;
    for (from, to) in [(0, 1), (1, 2), (2, 0)].map(|(from, to)| (corners[from], corners[to])) {
        if from.0.z >= NEAR {
            polygon[count] = from;
            count += 1;
        }
        if (from.0.z >= NEAR) != (to.0.z >= NEAR) {
            let part = (NEAR - from.0.z) / (to.0.z - from.0.z);
            polygon[count] = (from.0.lerp(to.0, part), from.1.lerp(to.1, part));
            count += 1;
        }
    }
    (polygon, count)
}
