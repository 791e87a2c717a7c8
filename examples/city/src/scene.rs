//! From what is streamed in to what the renderer draws.

use crate::block::{Block, Lot};
use crate::layout::{self, LOT, REGION, TALLEST};
use crate::render::{Draw, Texture, View};
use framemill::Pool;
use framemill::assets::{AssetId, SharedAssets};
use framemill::gltf::{Model, Primitive, Topology};
use framemill::image::Image;
use framemill::jobs::SortBuffer;
use framemill::streaming::{RegionId, Streamer};
use glam::{Affine3A, Mat4, Quat, Vec3};
use std::f32::consts::FRAC_PI_2;

/// A model with more triangles casts the shadow of a box.
const SHADOW_TRIANGLES: usize = 200;

/// Once the nearer models have used this many triangles, the rest are drawn as boxes.
const FRAME_TRIANGLES: usize = 2_000_000;

#[rustfmt::skip]
const CUBE: &[[f32; 3]] = &[
    [-0.5, 0.0, -0.5], [0.5, 0.0, -0.5], [-0.5, 0.0, 0.5], [0.5, 0.0, 0.5],
    [-0.5, 1.0, -0.5], [0.5, 1.0, -0.5], [-0.5, 1.0, 0.5], [0.5, 1.0, 0.5],
];
const CUBE_INDICES: &[u32] =
    &[4, 6, 7, 4, 7, 5, 2, 3, 7, 2, 7, 6, 1, 0, 4, 1, 4, 5, 3, 1, 5, 3, 5, 7, 0, 2, 6, 0, 6, 4];

/// The streamer, and its regions in the order of [`layout::regions`].
#[derive(Debug)]
pub(crate) struct Map {
    pub(crate) streamer: Streamer,
    pub(crate) regions: Vec<RegionId>,
}

/// A model in the world. With no model, or one that has not loaded, it is a grey box.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Instance {
    pub(crate) model: Option<AssetId<Model>>,
    pub(crate) to_world: Affine3A,
}

/// What may show in a view.
#[derive(Debug, Default)]
pub(crate) struct Visible {
    grounds: Vec<(RegionId, Vec3)>,
    instances: Vec<Instance>,
    sorting: SortBuffer,
}

impl Visible {
    pub(crate) fn cull(
        &mut self,
        pool: &Pool,
        view: &View,
        map: &Map,
        assets: &SharedAssets,
        movers: &[Instance],
    ) {
        self.grounds.clear();
        self.instances.clear();
        self.instances.extend(
            movers.iter().filter(|mover| view.sees(mover.to_world.translation.into(), 1.5)),
        );
        for (cell, &id) in layout::regions().zip(&map.regions) {
            let centre = layout::centre(cell);
            if !view.sees(centre, REGION + TALLEST / 2.0) {
                continue;
            }
            self.grounds.push((id, centre));
            let region = map.streamer.region(id);
            let Some(block) = region.and_then(|region| assets.get(region.asset::<Block>(0)?))
            else {
                let size =
                    Vec3::new(3.0 * LOT, if layout::is_park(cell) { 0.1 } else { 1.5 }, 3.0 * LOT);
                let to_world =
                    Affine3A::from_scale_rotation_translation(size, Quat::IDENTITY, centre);
                self.instances.push(Instance { model: None, to_world });
                continue;
            };
            for &(model, lot) in &block.lots {
                let Some(bounds) = assets.get(model).and_then(Model::bounds) else { continue };
                let (to_world, height) = place(centre, lot, bounds.map(Vec3::from));
                // The margin is for its shadow.
                if view.sees(centre + Vec3::new(lot.at[0], 0.0, lot.at[1]), lot.width + height) {
                    self.instances.push(Instance { model: Some(model), to_world });
                }
            }
        }
        // Near to far, so that the triangles go to what is near, and it hides the rest early.
        pool.radix_sort(&mut self.instances, &mut self.sorting, |each| {
            view.distance_squared(each.to_world.translation.into())
        });
    }

    pub(crate) fn draws<'a>(&self, map: &'a Map, assets: &'a SharedAssets) -> Vec<Draw<'a>> {
        let mut draws = Vec::with_capacity(self.instances.len() * 8);
        let mut drawn = 0;
        for instance in &self.instances {
            drawn += add_model(&mut draws, instance, assets, drawn < FRAME_TRIANGLES);
        }
        for &(id, centre) in &self.grounds {
            let best = map.streamer.region(id).and_then(|region| region.best::<Image>(assets, 1));
            // Half a texel is left off each edge, or it would be mixed with the opposite one.
            const fn inset(side: u32) -> [[f32; 2]; 4] {
                let (low, high) = (0.5 / side as f32, 1.0 - 0.5 / side as f32);
                [[low, low], [high, low], [low, high], [high, high]]
            }
            const SIDES: [u32; 3] = layout::GROUND_SIDES;
            const UVS: &[[[f32; 2]; 4]] = &[inset(SIDES[0]), inset(SIDES[1]), inset(SIDES[2])];
            draws.push(Draw {
                uvs: best.map_or(&[], |(level, _)| &UVS[level]),
                texture: best.map(|(_, image)| texture(image)),
                color: Vec3::splat(if best.is_some() { 1.0 } else { 0.5 }),
                ..flat(centre, REGION)
            });
        }
        // Fields, for whoever flies to the edge of the city.
        let side = layout::CITY;
        let green = Vec3::new(0.42, 0.6, 0.32);
        for (x, z) in (0..9).filter(|&cell| cell != 4).map(|cell| (cell % 3, cell / 3)) {
            let centre = Vec3::new(x as f32 - 0.5, 0.0, z as f32 - 0.5) * side;
            draws.push(Draw { color: green, ..flat(centre, side) });
        }
        draws
    }
}

/// Stands a model of any size and origin on its lot, and returns its height there.
fn place(centre: Vec3, lot: Lot, [low, high]: [Vec3; 2]) -> (Affine3A, f32) {
    let size = (high - low).max(Vec3::splat(1e-9));
    let scale = (lot.width / size.x.max(size.z)).min(TALLEST / size.y);
    let to_lot = Affine3A::from_scale_rotation_translation(
        Vec3::splat(scale),
        Quat::from_rotation_y(lot.turns as f32 * FRAC_PI_2),
        centre + Vec3::new(lot.at[0], 0.01, lot.at[1]),
    );
    (to_lot * Affine3A::from_translation(-low.midpoint(high).with_y(low.y)), size.y * scale)
}

/// Adds a model and its shadow, or only its box, and returns how many triangles it added.
fn add_model<'a>(
    draws: &mut Vec<Draw<'a>>,
    instance: &Instance,
    assets: &'a SharedAssets,
    in_full: bool,
) -> usize {
    let model = instance.model.and_then(|model| assets.get(model));
    let [low, high] = model.and_then(Model::bounds).unwrap_or([CUBE[0], CUBE[7]]).map(Vec3::from);
    let around = |scale: f32| {
        let size = (high - low) * scale;
        let foot = low.midpoint(high).with_y(low.y);
        cube(
            instance.to_world
                * Affine3A::from_scale_rotation_translation(size, Quat::IDENTITY, foot),
        )
    };
    let Some(model) = model.filter(|_| in_full) else {
        draws.push(around(1.0));
        return 0;
    };
    let meshes =
        || model.instances().filter_map(|(mesh, matrix)| Some((assets.get(mesh)?, matrix)));
    let triangles = meshes().map(|(mesh, _)| mesh.triangle_count()).sum();
    let is_simple = triangles <= SHADOW_TRIANGLES;
    for (mesh, matrix) in meshes() {
        let to_world = instance.to_world * Affine3A::from_mat4(Mat4::from_cols_array(matrix));
        for part in mesh.primitives().iter().filter(|part| part.topology() == Topology::Triangles) {
            let draw = draw(assets, model, part, to_world);
            draws.push(draw);
            draws.extend(is_simple.then_some(Draw { is_shadow: true, texture: None, ..draw }));
        }
    }
    draws.extend((!is_simple).then(|| Draw { is_shadow: true, ..around(0.75) }));
    triangles
}

/// A primitive of a model, in its material's base colour.
pub(crate) fn draw<'a>(
    assets: &'a SharedAssets,
    model: &Model,
    part: &'a Primitive,
    to_world: Affine3A,
) -> Draw<'a> {
    let material = part.material().map(|index| &model.materials()[index]);
    let slot = material.and_then(|material| material.base_color_texture.as_ref());
    // The picture is lit in display space, to which a square root is near enough.
    let color = material.map_or([0.7; 4], |material| material.base_color).map(f32::sqrt);
    Draw {
        to_world,
        positions: part.positions(),
        uvs: slot.map_or(&[], |slot| part.uvs(slot.uv_set)),
        indices: part.indices(),
        texture: slot.and_then(|slot| assets.get_or_placeholder(slot.image)).map(texture),
        color: Vec3::from_slice(&color),
        two_sided: material.is_some_and(|material| material.double_sided),
        is_shadow: false,
    }
}

fn texture(image: &Image) -> Texture<'_> {
    Texture { width: image.width(), height: image.height(), texels: image.pixels().as_chunks().0 }
}

fn cube(to_world: Affine3A) -> Draw<'static> {
    Draw {
        to_world,
        positions: CUBE,
        uvs: &[],
        indices: CUBE_INDICES,
        texture: None,
        color: Vec3::splat(0.7),
        two_sided: false,
        is_shadow: false,
    }
}

/// A square on the ground.
pub(crate) fn flat(centre: Vec3, side: f32) -> Draw<'static> {
    let to_world =
        Affine3A::from_scale_rotation_translation(Vec3::splat(side), Quat::IDENTITY, centre);
    Draw { indices: &[0, 2, 3, 0, 3, 1], ..cube(to_world) }
}
