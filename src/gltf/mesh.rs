//! Geometry, as plain arrays.

use super::accessor::Buffers;
use super::schema::{self, Document};
use super::{item, scene};
use alloc::{format, string::String, vec::Vec};
use core::fmt;

/// The attributes that are read, with the bytes that each takes for a vertex.
const ATTRIBUTES: [(&str, u64); 6] = [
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
    primitives: Vec<Primitive>,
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
        scene::enclose(self.primitives.iter().flat_map(|part| part.positions.iter().copied()))
    }

    pub(super) fn read(buffers: &Buffers<'_>, source: &schema::Mesh) -> Result<Self, String> {
        let mut primitives = Vec::with_capacity(source.primitives.len());
        for (index, part) in source.primitives.iter().enumerate() {
            let part = Primitive::read(buffers, part);
            primitives.push(part.map_err(|error| format!("primitive {index}: {error}"))?);
        }
        Ok(Self { name: source.name.clone(), primitives })
    }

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
    uvs: [Vec<[f32; 2]>; 2],
    indices: Vec<u32>,
    topology: Topology,
    material: Option<usize>,
}

impl Primitive {
    /// The positions, all finite.
    pub fn positions(&self) -> &[[f32; 3]] {
        &self.positions
    }

    /// The normals.
    pub fn normals(&self) -> &[[f32; 3]] {
        &self.normals
    }

    /// The tangents, with the handedness last.
    pub fn tangents(&self) -> &[[f32; 4]] {
        &self.tangents
    }

    /// The vertex colours, as linear RGBA.
    pub fn colors(&self) -> &[[f32; 4]] {
        &self.colors
    }

    /// A set of texture coordinates. Sets 0 and 1 are read.
    pub fn uvs(&self, set: usize) -> &[[f32; 2]] {
        self.uvs.get(set).map_or(&[], Vec::as_slice)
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
        let positions: Vec<[f32; 3]> = attribute(buffers, source, "POSITION", 3, None)?;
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
        let count = Some(count);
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
        })
    }
}

impl fmt::Debug for Primitive {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (vertices, indices) = (self.positions.len(), self.indices.len());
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
    let Some(&accessor) = source.attributes.get(name) else { return Ok(Vec::new()) };
    let values =
        buffers.vectors(accessor, least_lanes).map_err(|error| format!("{name}: {error}"))?;
    match count.filter(|&count| count != values.len()) {
        Some(count) => Err(format!("{name} has {} values for {count} vertices", values.len())),
        None => Ok(values),
    }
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
