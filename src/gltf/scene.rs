//! The tree of nodes.

use super::item;
use super::schema::{self, Document};
use alloc::{format, string::String, vec::Vec};

/// A place in a model. Matrices are column-major, as in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    name: Option<String>,
    mesh: Option<usize>,
    parent: Option<usize>,
    local: [f32; 16],
    model: [f32; 16],
    pub(super) is_in_scene: bool,
}

impl Node {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// An index in [`Model::meshes`](super::Model::meshes).
    pub fn mesh(&self) -> Option<usize> {
        self.mesh
    }

    /// An index in [`Model::nodes`](super::Model::nodes).
    pub fn parent(&self) -> Option<usize> {
        self.parent
    }

    /// From its space to its parent's.
    pub fn local_matrix(&self) -> &[f32; 16] {
        &self.local
    }

    /// From its space to the model's.
    pub fn model_matrix(&self) -> &[f32; 16] {
        &self.model
    }
}

/// The memory of what [`nodes`] returns.
pub(super) fn kept_bytes(document: &Document) -> u64 {
    let bytes = |source: &schema::Node| {
        (size_of::<Node>() + source.name.as_ref().map_or(0, String::len)) as u64
    };
    document.nodes.iter().map(bytes).sum()
}

/// What [`nodes`] needs beside its result, for the order in which it visits them.
pub(super) fn working_bytes(document: &Document) -> u64 {
    (document.nodes.len() * size_of::<usize>()) as u64
}

pub(super) fn nodes(document: &Document) -> Result<Vec<Node>, String> {
    let new = |source: &schema::Node| {
        let (name, local) = (source.name.clone(), local_matrix(source));
        Node { name, mesh: source.mesh, parent: None, local, model: local, is_in_scene: false }
    };
    let mut nodes: Vec<_> = document.nodes.iter().map(new).collect();
    for (index, source) in document.nodes.iter().enumerate() {
        let within = |error| format!("node {index}: {error}");
        source.mesh.map(|mesh| item(&document.meshes, mesh, "mesh")).transpose().map_err(within)?;
        for &child in &source.children {
            item(&nodes, child, "node").map_err(within)?;
            if nodes[child].parent.replace(index).is_some() {
                return Err(format!("node {child} is listed as a child more than once"));
            }
        }
    }

    let mut order = Vec::with_capacity(nodes.len());
    order.extend((0..nodes.len()).filter(|&index| nodes[index].parent.is_none()));
    let shown = match document.scene.or((!document.scenes.is_empty()).then_some(0)) {
        Some(scene) => &item(&document.scenes, scene, "scene")?.nodes,
        None => &order,
    };
    for &root in shown {
        item(&nodes, root, "node")?;
        nodes[root].is_in_scene = true;
    }
    let mut done = 0;
    while let Some(&parent) = order.get(done) {
        for &child in &document.nodes[parent].children {
            nodes[child].model = multiply(&nodes[parent].model, &nodes[child].local);
            nodes[child].is_in_scene |= nodes[parent].is_in_scene;
            order.push(child);
        }
        done += 1;
    }
    if done < nodes.len() { Err("some nodes are their own ancestors".into()) } else { Ok(nodes) }
}

#[rustfmt::skip]
fn local_matrix(node: &schema::Node) -> [f32; 16] {
    let [x, y, z, w] = node.rotation.unwrap_or([0.0, 0.0, 0.0, 1.0]);
    let ([a, b, c], at) = (node.scale.unwrap_or([1.0; 3]), node.translation.unwrap_or_default());
    node.matrix.unwrap_or([
        a * (1.0 - 2.0 * (y * y + z * z)), a * 2.0 * (x * y + z * w), a * 2.0 * (x * z - y * w), 0.0,
        b * 2.0 * (x * y - z * w), b * (1.0 - 2.0 * (x * x + z * z)), b * 2.0 * (y * z + x * w), 0.0,
        c * 2.0 * (x * z + y * w), c * 2.0 * (y * z - x * w), c * (1.0 - 2.0 * (x * x + y * y)), 0.0,
        at[0], at[1], at[2], 1.0,
    ])
}

fn multiply(left: &[f32; 16], right: &[f32; 16]) -> [f32; 16] {
    core::array::from_fn(|at| (0..4).map(|k| left[k * 4 + at % 4] * right[at / 4 * 4 + k]).sum())
}

pub(super) fn enclose(points: impl Iterator<Item = [f32; 3]>) -> Option<[[f32; 3]; 2]> {
    points.fold(None, |bounds, point| {
        let [low, high] = bounds.unwrap_or([point; 2]);
        Some([[0, 1, 2].map(|i| low[i].min(point[i])), [0, 1, 2].map(|i| high[i].max(point[i]))])
    })
}

/// A box around the scene, given one around each mesh.
pub(super) fn bounds(nodes: &[Node], meshes: &[Option<[[f32; 3]; 2]>]) -> Option<[[f32; 3]; 2]> {
    let shown = nodes.iter().filter(|node| node.is_in_scene);
    let boxes = shown.filter_map(|node| Some((node.model, meshes[node.mesh?]?)));
    enclose(boxes.flat_map(|(matrix, sides)| {
        (0..8).map(move |corner: usize| {
            let along =
                |row: usize, axis: usize| matrix[axis * 4 + row] * sides[corner >> axis & 1][axis];
            [0, 1, 2].map(|row| along(row, 0) + along(row, 1) + along(row, 2) + matrix[12 + row])
        })
    }))
}
