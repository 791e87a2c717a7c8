//! The tree of nodes, and the scenes that pick roots from it.

use super::geometry::Outline;
use super::json::Json;
use super::load::Load;
use super::math::{self, Bounds};
use super::schema::{self, Document};
use super::{Extras, Node, Transform, item};
use alloc::{format, string::String, vec::Vec};
use framemill_core::assets::BoxError;

/// The work of placing one box, as so many bytes.
const BOX_WORK: u64 = 256;

/// A set of nodes that are shown together.
#[derive(Clone, Debug, PartialEq)]
pub struct Scene {
    name: Option<String>,
    roots: Vec<usize>,
    extras: Extras,
}

impl Scene {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Indices in [`Model::nodes`](super::Model::nodes). Their descendants are in the scene too.
    pub fn roots(&self) -> &[usize] {
        &self.roots
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }
}

pub(super) fn default_scene(document: &Document) -> Option<usize> {
    document.scene.or((!document.scenes.is_empty()).then_some(0))
}

impl Load<'_> {
    /// The nodes, with their meshes and matrices but nothing else yet.
    pub(super) async fn tree(&mut self, document: &Document) -> Result<Vec<Node>, BoxError> {
        let mut nodes = self.owned_vector(document.nodes.len()).await?;
        for (index, source) in document.nodes.iter().enumerate() {
            self.pace.pause().await;
            self.pace.add(size_of::<Node>() as u64);
            if let Some(mesh) = source.mesh {
                item(&document.meshes, mesh, "mesh")
                    .map_err(|error| format!("node {index}: {error}"))?;
            }
            self.own(source.name.as_ref().map_or(0, String::len)).await?;
            nodes.push(new_node(source));
        }
        self.room.scratch((nodes.len() * size_of::<usize>()) as u64).await?;
        link(document, &mut nodes)?;
        Ok(nodes)
    }

    pub(super) async fn scenes(&mut self, document: &Document) -> Result<Vec<Scene>, BoxError> {
        let mut scenes = self.owned_vector(document.scenes.len()).await?;
        for (index, source) in document.scenes.iter().enumerate() {
            self.pace.pause().await;
            let mut roots = self.owned_vector(source.nodes.len()).await?;
            for &root in &source.nodes {
                // The default scene has been checked already, and failed the model.
                match item(&document.nodes, root, "node") {
                    Ok(_) => roots.push(root),
                    Err(error) => self.skip(&format!("scene {index}: nodes"), error.into()).await?,
                }
            }
            let name = self.string(Json::new("name", &source.name)).await?;
            let extras = self.extras(&source.extras, &source.extensions).await?;
            scenes.push(Scene { name, roots, extras });
        }
        Ok(scenes)
    }

    /// A box around the default scene.
    pub(super) async fn bounds(&mut self, nodes: &[Node], meshes: &[Outline]) -> Option<Bounds> {
        let mut bounds: Option<Bounds> = None;
        for node in nodes {
            let sides = node.mesh().and_then(|mesh| meshes[mesh].bounds);
            let Some(sides) = sides.filter(|_| node.is_in_scene) else { continue };
            for matrix in node.placements() {
                self.pace.pause().await;
                self.pace.add(BOX_WORK);
                bounds = math::enclose(
                    bounds.into_iter().flatten().chain(math::corners(matrix, &sides)),
                );
            }
        }
        bounds
    }
}

fn new_node(source: &schema::Node) -> Node {
    let transform = match &source.matrix {
        Some(matrix) => Transform::of_matrix(matrix),
        None => Transform {
            translation: source.translation.unwrap_or(Transform::IDENTITY.translation),
            rotation: source.rotation.unwrap_or(Transform::IDENTITY.rotation),
            scale: source.scale.unwrap_or(Transform::IDENTITY.scale),
        },
    };
    let local = source.matrix.unwrap_or_else(|| transform.matrix());
    Node {
        name: source.name.as_deref().map(Into::into),
        mesh: source.mesh.map(|mesh| mesh as u32),
        parent: None,
        transform,
        local,
        model: local,
        is_in_scene: false,
        details: None,
    }
}

/// Gives each node its parent and its model matrix, and marks those of the default scene.
fn link(document: &Document, nodes: &mut [Node]) -> Result<(), String> {
    for (index, source) in document.nodes.iter().enumerate() {
        for &child in &source.children {
            item(nodes, child, "node").map_err(|error| format!("node {index}: {error}"))?;
            if nodes[child].parent.replace(index as u32).is_some() {
                return Err(format!("node {child} is listed as a child more than once"));
            }
        }
    }

    let mut order = Vec::with_capacity(nodes.len());
    order.extend((0..nodes.len()).filter(|&index| nodes[index].parent.is_none()));
    let shown = match default_scene(document) {
        Some(scene) => &item(&document.scenes, scene, "scene")?.nodes,
        None => &order,
    };
    for &root in shown {
        item(nodes, root, "node")?;
        nodes[root].is_in_scene = true;
    }
    let mut done = 0;
    while let Some(&parent) = order.get(done) {
        for &child in &document.nodes[parent].children {
            nodes[child].model = math::multiply(&nodes[parent].model, &nodes[child].local);
            nodes[child].is_in_scene |= nodes[parent].is_in_scene;
            order.push(child);
        }
        done += 1;
    }
    if done < nodes.len() { Err("some nodes are their own ancestors".into()) } else { Ok(()) }
}
