//! A place in a model, and what is there.

use super::math::Matrix;
use super::{Attribute, Extras, Transform};
use alloc::{boxed::Box, vec::Vec};

/// A place in a model. Matrices are column-major, as in the file.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(super) name: Option<Box<str>>,
    pub(super) mesh: Option<u32>,
    pub(super) parent: Option<u32>,
    pub(super) transform: Transform,
    pub(super) local: Matrix,
    pub(super) model: Matrix,
    pub(super) is_in_scene: bool,
    pub(super) details: Option<Box<Details>>,
}

/// What most nodes lack, and so do not pay for.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Details {
    pub(super) skin: Option<usize>,
    pub(super) camera: Option<usize>,
    pub(super) light: Option<usize>,
    pub(super) morph_weights: Vec<f32>,
    pub(super) instances: Vec<Matrix>,
    pub(super) instance_attributes: Vec<Attribute>,
    /// Where its mesh is drawn in the model's space, unless that is once, at the node.
    pub(super) placements: Vec<Matrix>,
    pub(super) extras: Extras,
}

impl Node {
    /// Its name in the file.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// An index in [`Model::meshes`](super::Model::meshes).
    pub fn mesh(&self) -> Option<usize> {
        self.mesh.map(|index| index as usize)
    }

    /// An index in [`Model::nodes`](super::Model::nodes).
    pub fn parent(&self) -> Option<usize> {
        self.parent.map(|index| index as usize)
    }

    /// Its local matrix, taken apart.
    pub fn transform(&self) -> &Transform {
        &self.transform
    }

    /// From its space to its parent's.
    pub fn local_matrix(&self) -> &[f32; 16] {
        &self.local
    }

    /// From its space to the model's. It does not place a mesh that has a [skin](Self::skin).
    pub fn model_matrix(&self) -> &[f32; 16] {
        &self.model
    }

    /// Whether it is in the default scene.
    pub fn is_in_scene(&self) -> bool {
        self.is_in_scene
    }

    /// The skin that moves its mesh, as an index in [`Model::skins`](super::Model::skins).
    pub fn skin(&self) -> Option<usize> {
        self.details.as_ref()?.skin
    }

    /// An index in [`Model::cameras`](super::Model::cameras).
    pub fn camera(&self) -> Option<usize> {
        self.details.as_ref()?.camera
    }

    /// An index in [`Model::lights`](super::Model::lights).
    pub fn light(&self) -> Option<usize> {
        self.details.as_ref()?.light
    }

    /// The weight of each morph target of its mesh at rest, if the targets were
    /// [asked for](super::GltfSettings::morph_targets).
    pub fn morph_weights(&self) -> &[f32] {
        self.details.as_ref().map_or(&[], |details| &details.morph_weights)
    }

    /// For each GPU instance of its mesh, the matrix to the node's space. With none, the mesh is
    /// drawn once.
    pub fn instance_matrices(&self) -> &[[f32; 16]] {
        self.details.as_ref().map_or(&[], |details| &details.instances)
    }

    /// The custom attributes of its GPU instances, such as `_COLOR_0`.
    pub fn instance_attributes(&self) -> &[Attribute] {
        self.details.as_ref().map_or(&[], |details| &details.instance_attributes)
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        self.details.as_ref().map_or(&Extras::NONE, |details| &details.extras)
    }

    /// The matrices with which to draw its mesh, in the model's space.
    pub(super) fn placements(&self) -> &[Matrix] {
        match &self.details {
            Some(details) if !details.placements.is_empty() => &details.placements,
            _ => core::slice::from_ref(&self.model),
        }
    }
}
