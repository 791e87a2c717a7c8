//! Building a model from simple solids, and writing it as glTF.

use super::paint::Color;
use glam::{Vec2, Vec3};
use serde_json::{Value, json};
use std::f32::consts::TAU;

/// How a face is painted: a tint, and perhaps a texture with the size at which it repeats.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Paint(pub(super) Color, pub(super) Option<(String, Vec2)>);

impl Paint {
    pub(super) fn plain(color: Color) -> Self {
        Self(color, None)
    }
}

#[derive(Default)]
struct Part {
    positions: Vec<Vec3>,
    uvs: Vec<Vec2>,
    indices: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Shape(Vec<(Paint, Part)>);

impl Shape {
    /// A convex face, anticlockwise from its bottom left corner.
    pub(super) fn face(&mut self, paint: &Paint, corners: &[Vec3]) {
        let index = self.0.iter().position(|(known, _)| known == paint).unwrap_or_else(|| {
            self.0.push((paint.clone(), Part::default()));
            self.0.len() - 1
        });
        let part = &mut self.0[index].1;
        let right = corners[1] - corners[0];
        let slant = corners[corners.len() - 1] - corners[0];
        let up = slant.reject_from(right).normalize_or_zero();
        let repeat = paint.1.as_ref().map_or(Vec2::ONE, |(_, repeat)| *repeat);
        // A whole number of half repeats fits the width, so that no window is cut.
        let across = (right.length() / repeat.x * 2.0).round().max(1.0) / 2.0;
        let first = part.positions.len() as u32;
        for &corner in corners {
            let offset = corner - corners[0];
            let u = offset.dot(right) / right.length_squared() * across;
            part.uvs.push(Vec2::new(u, -offset.dot(up) / repeat.y));
            part.positions.push(corner);
        }
        let fan = (2..corners.len() as u32).flat_map(|last| [0, last - 1, last]);
        part.indices.extend(fan.map(|index| first + index));
    }

    /// Walls between two rings of corners, and a lid on the upper one.
    fn band(&mut self, sides: &Paint, lid: Option<&Paint>, low: &[Vec3], high: &[Vec3]) {
        for from in 0..low.len() {
            let to = (from + 1) % low.len();
            self.face(sides, &[low[from], low[to], high[to], high[from]]);
        }
        lid.into_iter().for_each(|lid| self.face(lid, high));
    }

    /// A box standing on `foot`, whose top is `taper` times its bottom.
    pub(super) fn block(
        &mut self,
        sides: &Paint,
        lid: &Paint,
        foot: Vec3,
        size: Vec3,
        taper: Vec2,
    ) {
        let ring = |y: f32, scale: Vec2| {
            [(-0.5, 0.5), (0.5, 0.5), (0.5, -0.5), (-0.5, -0.5)]
                .map(|(x, z)| foot + size * Vec3::new(x * scale.x, y, z * scale.y))
        };
        self.band(sides, Some(lid), &ring(0.0, Vec2::ONE), &ring(1.0, taper));
    }

    /// A solid of revolution through (radius, height) points, its sides painted in turn.
    pub(super) fn lathe(
        &mut self,
        paints: &[Color],
        sides: usize,
        foot: Vec3,
        profile: &[[f32; 2]],
    ) {
        let point = |side: usize, [radius, y]: [f32; 2]| {
            let angle = (side % sides) as f32 * TAU / sides as f32;
            foot + Vec3::new(radius * libm::cosf(angle), y, -radius * libm::sinf(angle))
        };
        for (side, pair) in (0..sides).flat_map(|side| profile.windows(2).map(move |p| (side, p))) {
            let corners = [(0, 0), (1, 0), (1, 1), (0, 1)].map(|(i, j)| point(side + i, pair[j]));
            let count = if pair[1][0] == 0.0 { 3 } else { 4 };
            self.face(&Paint::plain(paints[side % paints.len()]), &corners[..count]);
        }
    }

    /// The `.gltf` and `.bin` files of a model called `name`.
    pub(super) fn to_gltf(&self, name: &str) -> (Vec<u8>, Vec<u8>) {
        let mut bin = Vec::new();
        let [mut views, mut accessors, mut primitives, mut materials, mut images] =
            [const { Vec::<Value>::new() }; 5];
        for (Paint(color, texture), Part { positions, uvs, indices }) in &self.0 {
            let mut add = |words: Vec<u32>, mut accessor: Value| {
                views.push(
                    json!({"buffer": 0, "byteOffset": bin.len(), "byteLength": words.len() * 4}),
                );
                bin.extend(words.into_iter().flat_map(u32::to_le_bytes));
                accessor["bufferView"] = json!(accessors.len());
                accessors.push(accessor);
                accessors.len() - 1
            };
            let bound = |pick: fn(Vec3, Vec3) -> Vec3| positions.iter().copied().reduce(pick);
            let (min, max) =
                (bound(Vec3::min).map(|v| v.to_array()), bound(Vec3::max).map(|v| v.to_array()));
            let count = positions.len();
            let position = add(
                positions.iter().flat_map(|at| at.to_array().map(f32::to_bits)).collect(),
                json!({"componentType": 5126, "type": "VEC3", "count": count, "min": min, "max": max}),
            );
            let uv = add(
                uvs.iter().flat_map(|uv| uv.to_array().map(f32::to_bits)).collect(),
                json!({"componentType": 5126, "type": "VEC2", "count": count}),
            );
            let indices = add(
                indices.clone(),
                json!({"componentType": 5125, "type": "SCALAR", "count": indices.len()}),
            );
            let attributes = json!({"POSITION": position, "TEXCOORD_0": uv});
            primitives.push(
                json!({"attributes": attributes, "indices": indices, "material": materials.len()}),
            );
            let [red, green, blue] = color.map(|channel| (f32::from(channel) / 255.0).powi(2));
            let mut surface =
                json!({"baseColorFactor": [red, green, blue, 1], "metallicFactor": 0});
            if let Some((file, _)) = texture {
                surface["baseColorTexture"] = json!({"index": images.len()});
                images.push(json!({"uri": format!("../textures/{file}.png")}));
            }
            materials.push(json!({"pbrMetallicRoughness": surface}));
        }
        let mut document = json!({
            "asset": {"version": "2.0"},
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"mesh": 0, "name": name}],
            "meshes": [{"primitives": primitives}],
            "materials": materials,
            "accessors": accessors,
            "bufferViews": views,
            "buffers": [{"uri": format!("{name}.bin"), "byteLength": bin.len()}],
        });
        if !images.is_empty() {
            document["textures"] =
                (0..images.len()).map(|index| json!({"source": index})).collect();
            document["images"] = images.into();
        }
        (document.to_string().into_bytes(), bin)
    }
}
