//! Geometry, as plain arrays.

use super::accessor::Buffers;
use super::attribute::{self, Attribute, MorphTarget};
use super::math::{self, Matrix};
use super::schema::{self, Document};
use super::{Extras, item};
use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::fmt;

/// The attributes whose faults fail a model, with the bytes that each takes for a vertex.
pub(super) const ATTRIBUTES: [(&str, u64); 6] = [
    ("POSITION", 12),
    ("NORMAL", 12),
    ("TANGENT", 16),
    ("COLOR_0", 16),
    ("TEXCOORD_0", 8),
    ("TEXCOORD_1", 8),
];

/// A list of [`Primitive`]s.
#[derive(Clone, Debug, PartialEq)]
pub struct Mesh {
    name: Option<String>,
    pub(super) primitives: Vec<Primitive>,
    pub(super) extras: Extras,
}

impl Mesh {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its parts, each with one material.
    pub fn primitives(&self) -> &[Primitive] {
        &self.primitives
    }

    /// The triangles in all of its primitives.
    pub fn triangle_count(&self) -> usize {
        let solid = self.primitives.iter().filter(|part| part.topology == Topology::Triangles);
        solid.map(|part| part.indices.len() / 3).sum()
    }

    /// The low and high corners of a box around its vertices, if it has any.
    pub fn bounds(&self) -> Option<[[f32; 3]; 2]> {
        math::enclose(self.primitives.iter().flat_map(|part| part.positions.iter().copied()))
    }

    /// Its `extras`, where Blender names the morph targets, and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }

    /// Reads the [`ATTRIBUTES`] and the indices.
    pub(super) fn read(buffers: &Buffers<'_>, source: &schema::Mesh) -> Result<Self, String> {
        let mut primitives = Vec::with_capacity(source.primitives.len());
        for (index, part) in source.primitives.iter().enumerate() {
            let part = Primitive::read(buffers, part);
            primitives.push(part.map_err(|error| format!("primitive {index}: {error}"))?);
        }
        Ok(Self { name: source.name.clone(), primitives, extras: Extras::NONE })
    }

    /// The memory of what [`read`](Self::read) returned.
    pub(super) fn bytes(&self) -> u64 {
        let arrays = |part: &Primitive| {
            size_of_val(&*part.positions)
                + size_of_val(&*part.normals)
                + size_of_val(&*part.tangents)
                + size_of_val(&*part.colors)
                + part.uvs.iter().map(|set| size_of_val(&**set)).sum::<usize>()
                + size_of_val(&*part.indices)
        };
        let primitives = self.primitives.iter().map(|part| size_of::<Primitive>() + arrays(part));
        (primitives.sum::<usize>() + self.name().map_or(0, str::len)) as u64
    }
}

/// The most that reading a mesh allocates, from the counts in the document.
pub(super) fn most_bytes(document: &Document, mesh: &schema::Mesh) -> u64 {
    let count = |index: Option<&usize>| {
        index
            .and_then(|&index| document.accessors.get(index))
            .map_or(0, |array| array.count as u128)
    };
    let bytes = |part: &schema::Primitive| {
        let vertices =
            ATTRIBUTES.map(|(name, size)| count(part.attributes.get(name)) * u128::from(size));
        // A strip, fan or loop is held beside the list that it becomes.
        let copies = if matches!(part.mode, None | Some(0 | 1 | 4)) { 1 } else { 4 };
        let indices = count(part.indices.as_ref().or(part.attributes.get("POSITION"))) * 4 * copies;
        size_of::<Primitive>() as u128 + vertices.iter().sum::<u128>() + indices
    };
    let name = mesh.name.as_ref().map_or(0, String::len) as u128;
    (name + mesh.primitives.iter().map(bytes).sum::<u128>()).try_into().unwrap_or(u64::MAX)
}

/// What the indices of a [`Primitive`] list. Strips, fans and loops are turned into lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Topology {
    /// One index each.
    Points,
    /// Two indices each.
    Lines,
    /// Three indices each, anticlockwise from the front.
    Triangles,
}

/// Indexed vertices with one material. Each attribute is empty or has a value for every position,
/// and every index is in range.
#[derive(Clone, PartialEq)]
pub struct Primitive {
    positions: Vec<[f32; 3]>,
    normals: Vec<[f32; 3]>,
    tangents: Vec<[f32; 4]>,
    colors: Vec<[f32; 4]>,
    pub(super) uvs: [Vec<[f32; 2]>; 2],
    indices: Vec<u32>,
    topology: Topology,
    material: Option<usize>,
    pub(super) details: Option<Box<Details>>,
}

/// What most primitives lack, and so do not pay for.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Details {
    pub(super) influences: Vec<Influences>,
    pub(super) attributes: Vec<Attribute>,
    pub(super) morph_targets: Vec<MorphTarget>,
    pub(super) extras: Extras,
}

/// Four joints for each vertex, and their weights.
#[derive(Clone, PartialEq)]
pub(super) struct Influences {
    pub(super) joints: Vec<[u16; 4]>,
    pub(super) weights: Vec<f32>,
}

impl Primitive {
    /// The positions, all finite. A primitive that has none in the file is empty.
    pub fn positions(&self) -> &[[f32; 3]] {
        &self.positions
    }

    /// The normals. If there are none, glTF asks for [flat ones](Self::flat_normals).
    pub fn normals(&self) -> &[[f32; 3]] {
        &self.normals
    }

    /// The normal of each triangle, or zero for one that has no area. Points and lines have none.
    pub fn flat_normals(&self) -> impl Iterator<Item = [f32; 3]> {
        let indices = if self.topology == Topology::Triangles { &self.indices[..] } else { &[] };
        let triangles = indices.as_chunks::<3>().0.iter();
        triangles.map(|corners| math::normal(corners.map(|index| self.positions[index as usize])))
    }

    /// The tangents, with the handedness last.
    pub fn tangents(&self) -> &[[f32; 4]] {
        &self.tangents
    }

    /// The vertex colours, as linear RGBA.
    pub fn colors(&self) -> &[[f32; 4]] {
        &self.colors
    }

    /// Any set of vertex colours. Set 0 is [`colors`](Self::colors).
    pub fn color_set(&self, set: usize) -> &[[f32; 4]] {
        if set == 0 { &self.colors } else { attribute::find_set(self.attributes(), "COLOR_", set) }
    }

    /// A set of texture coordinates. A transform that all of the material's textures on this set
    /// share has been applied to them.
    pub fn uvs(&self, set: usize) -> &[[f32; 2]] {
        match self.uvs.get(set) {
            Some(uvs) => uvs,
            None => attribute::find_set(self.attributes(), "TEXCOORD_", set),
        }
    }

    /// A set of four joints for each vertex, as indices in [`Skin::joints`](super::Skin::joints).
    /// They are in range for the skin of any node that has this mesh. Sets count up from 0.
    pub fn joints(&self, set: usize) -> &[[u16; 4]] {
        self.influences().get(set).map_or(&[], |set| &set.joints)
    }

    /// How much each of the [`joints`](Self::joints) of that set moves its vertex.
    pub fn weights(&self, set: usize) -> &[[f32; 4]] {
        self.influences().get(set).map_or(&[], |set| set.weights.as_chunks().0)
    }

    /// The further attributes: custom ones such as `_TEMPERATURE`, UVs from set 2 and colours from
    /// set 1.
    pub fn attributes(&self) -> &[Attribute] {
        self.details.as_ref().map_or(&[], |details| &details.attributes)
    }

    /// Its morph targets, if they were [asked for](super::GltfSettings::morph_targets).
    pub fn morph_targets(&self) -> &[MorphTarget] {
        self.details.as_ref().map_or(&[], |details| &details.morph_targets)
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        self.details.as_ref().map_or(&Extras::NONE, |details| &details.extras)
    }

    /// The positions after morphing and then skinning, for picking or a software renderer. Either
    /// argument may be empty. [`Pose`](super::Pose) supplies both, and has an example.
    ///
    /// # Panics
    ///
    /// If `joint_matrices` is not empty, and lacks one of this primitive's joints.
    pub fn posed_positions(
        &self,
        morph_weights: &[f32],
        joint_matrices: &[[f32; 16]],
    ) -> Vec<[f32; 3]> {
        let mut positions = self.positions.clone();
        for (target, weight) in self.morph_targets().iter().zip(morph_weights) {
            let changes = target.positions().as_flattened();
            for (coordinate, change) in positions.as_flattened_mut().iter_mut().zip(changes) {
                *coordinate += weight * change;
            }
        }
        if !joint_matrices.is_empty() && !self.influences().is_empty() {
            for (vertex, position) in positions.iter_mut().enumerate() {
                *position = self.skinned(vertex, *position, joint_matrices);
            }
        }
        positions
    }

    fn skinned(&self, vertex: usize, position: [f32; 3], joint_matrices: &[Matrix]) -> [f32; 3] {
        let mut sum = [0.0; 3];
        for set in self.influences() {
            for (&joint, weight) in set.joints[vertex].iter().zip(&set.weights[4 * vertex..]) {
                let moved = math::transform_point(&joint_matrices[usize::from(joint)], position);
                sum = [0, 1, 2].map(|axis| sum[axis] + weight * moved[axis]);
            }
        }
        sum
    }

    pub(super) fn influences(&self) -> &[Influences] {
        self.details.as_ref().map_or(&[], |details| &details.influences)
    }

    /// The indices, which are made up if the file has none.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// What the indices list.
    pub fn topology(&self) -> Topology {
        self.topology
    }

    /// Its index in [`Model::materials`](super::Model::materials).
    pub fn material(&self) -> Option<usize> {
        self.material
    }

    fn read(buffers: &Buffers<'_>, source: &schema::Primitive) -> Result<Self, String> {
        let positions: Vec<[f32; 3]> = match source.attributes.get("POSITION") {
            Some(&accessor) => {
                buffers.vectors(accessor, 3).map_err(|error| format!("POSITION: {error}"))?
            }
            None => Vec::new(),
        };
        if !positions.as_flattened().iter().all(|coordinate| coordinate.is_finite()) {
            return Err("a position is not a finite number".into());
        }
        let count = positions.len();
        let indices = match source.indices {
            Some(accessor) if source.attributes.contains_key("POSITION") => {
                buffers.indices(accessor)?
            }
            _ => (0..count as u32).collect(),
        };
        if let Some(index) = indices.iter().find(|&&index| index as usize >= count) {
            return Err(format!("index {index} is past its {count} vertices"));
        }
        if let Some(material) = source.material {
            item(&buffers.document.materials, material, "material")?;
        }
        let (topology, indices) = into_list(source.mode.unwrap_or(4), indices)?;
        // With no positions there is nothing to draw, whatever the other attributes hold.
        let count = source.attributes.contains_key("POSITION").then_some(count);
        Ok(Self {
            positions,
            normals: attribute(buffers, source, "NORMAL", 3, count)?,
            tangents: attribute(buffers, source, "TANGENT", 4, count)?,
            colors: attribute(buffers, source, "COLOR_0", 3, count)?,
            uvs: [
                attribute(buffers, source, "TEXCOORD_0", 2, count)?,
                attribute(buffers, source, "TEXCOORD_1", 2, count)?,
            ],
            indices,
            topology,
            material: source.material,
            details: None,
        })
    }
}

impl fmt::Debug for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let vertices = self.positions.len();
        let indices = self.indices.len();
        write!(f, "Primitive({:?}, {vertices} vertices, {indices} indices)", self.topology)
    }
}

fn attribute<const N: usize>(
    buffers: &Buffers<'_>,
    source: &schema::Primitive,
    name: &str,
    least_lanes: usize,
    count: Option<usize>,
) -> Result<Vec<[f32; N]>, String> {
    let (Some(&accessor), Some(count)) = (source.attributes.get(name), count) else {
        return Ok(Vec::new());
    };
    let values =
        buffers.vectors(accessor, least_lanes).map_err(|error| format!("{name}: {error}"))?;
    if values.len() != count {
        return Err(format!("{name} has {} values for {count} vertices", values.len()));
    }
    Ok(values)
}

fn into_list(mode: u32, mut indices: Vec<u32>) -> Result<(Topology, Vec<u32>), String> {
    fn list<const N: usize>(count: usize, item: impl Fn(usize) -> [u32; N]) -> Vec<u32> {
        (0..count).map(item).collect::<Vec<_>>().into_flattened()
    }
    let count = indices.len();
    // As on a GPU, indices left over at the end of a list draw nothing.
    indices.truncate(
        count
            - count
                % match mode {
                    1 => 2,
                    4 => 3,
                    _ => 1,
                },
    );
    let at = |index: usize| indices[index % count];
    Ok(match mode {
        0 => (Topology::Points, indices),
        1 => (Topology::Lines, indices),
        2 => (Topology::Lines, list(count, |i| [at(i), at(i + 1)])),
        3 => (Topology::Lines, list(count.saturating_sub(1), |i| [at(i), at(i + 1)])),
        4 => (Topology::Triangles, indices),
        5 => (
            Topology::Triangles,
            list(count.saturating_sub(2), |i| [at(i), at(i + 1 + i % 2), at(i + 2 - i % 2)]),
        ),
        6 => {
            (Topology::Triangles, list(count.saturating_sub(2), |i| [at(i + 1), at(i + 2), at(0)]))
        }
        _ => return Err(format!("{mode} is not a mode")),
    })
}
