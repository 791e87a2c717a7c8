//! The stage that gives nodes their skins, cameras, lights, morph weights and GPU instances.

use super::accessor::Buffers;
use super::extensions::{INSTANCING, LIGHTS};
use super::geometry::Outline;
use super::json::Json;
use super::lists::Kept;
use super::load::{Load, at};
use super::math::{self, Matrix};
use super::node::Details;
use super::skin::ReadSkin;
use super::{Camera, Light, Node, schema};
use alloc::{boxed::Box, format, string::String, vec, vec::Vec};
use framemill_core::assets::BoxError;

/// What nodes refer to.
pub(super) struct Parts<'a> {
    pub(super) meshes: &'a [Outline],
    pub(super) skins: &'a Kept<ReadSkin>,
    pub(super) cameras: &'a Kept<Camera>,
    pub(super) lights: &'a Kept<Light>,
}

impl Load<'_> {
    pub(super) async fn attach(
        &mut self,
        buffers: &Buffers<'_>,
        parts: &Parts<'_>,
        nodes: &mut [Node],
    ) -> Result<(), BoxError> {
        for index in 0..nodes.len() {
            self.pace.pause().await;
            let details = self.node_details(buffers, parts, nodes, index).await?;
            if details != Details::default() {
                self.own(size_of::<Details>()).await?;
                nodes[index].details = Some(Box::new(details));
            }
        }
        Ok(())
    }

    async fn node_details(
        &mut self,
        buffers: &Buffers<'_>,
        parts: &Parts<'_>,
        nodes: &[Node],
        index: usize,
    ) -> Result<Details, BoxError> {
        let source = &buffers.document.nodes[index];
        let extensions = Json::new("extensions", &source.extensions);
        let extras = self.extras(&source.extras, &source.extensions).await?;
        let mut details = Details { extras, ..Details::default() };
        match parts.cameras.place(Json::new("camera", &source.camera), "camera") {
            Ok(camera) => details.camera = camera,
            Err(error) => self.skip(&format!("node {index}: camera"), error.into()).await?,
        }
        let light = extensions.get(LIGHTS).fields(["light"]);
        match light.and_then(|[light]| parts.lights.place(light, "light")) {
            Ok(light) => details.light = light,
            Err(error) => self.skip(LIGHTS, format!("node {index}: {error}").into()).await?,
        }
        let Some(mesh) = source.mesh else { return Ok(details) };

        match skin_of(source, &parts.meshes[mesh], parts.skins, nodes) {
            Ok(Some((skin, placement))) => {
                self.own(size_of::<Matrix>()).await?;
                details.skin = Some(skin);
                details.placements = vec![placement];
            }
            Ok(None) => {}
            Err(error) => self.skip(&format!("node {index}: skin"), error.into()).await?,
        }
        if self.settings.has_morph_targets {
            let count = parts.meshes[mesh].morph_targets;
            let weights = if source.weights.is_some() {
                &source.weights
            } else {
                &buffers.document.meshes[mesh].weights
            };
            details.morph_weights =
                self.morph_weights(index, Json::new("weights", weights), count).await?;
        }
        let instancing = extensions.get(INSTANCING);
        if instancing.is_present() {
            let before = self.owned;
            let result =
                self.add_instances(buffers, instancing, &nodes[index].model, &mut details).await;
            let result = result.map_err(|error| at(&format!("node {index}"), error));
            self.or_skip(result, before, || INSTANCING.into()).await?;
        }
        Ok(details)
    }

    /// One weight for each of `count` targets. Those that the file does not give are 0.
    async fn morph_weights(
        &mut self,
        node: usize,
        source: Json<'_>,
        count: usize,
    ) -> Result<Vec<f32>, BoxError> {
        let mut weights = self.owned_vector(count).await?;
        weights.resize(count, 0.0);
        let read = source.items().and_then(|items| {
            weights
                .iter_mut()
                .zip(items)
                .try_for_each(|(weight, item)| item.number().map(|number| *weight = number))
        });
        if let Err(error) = read {
            self.skip(&format!("node {node}: weights"), error.into()).await?;
        }
        Ok(weights)
    }
}

/// A node's skin, and the matrix with which to draw its mesh if it is not skinned.
///
/// Only the joints place a skinned mesh, so the node's own matrix is of no use. Nor is the identity:
/// gltfpack puts the scale of quantised positions in the inverse bind matrices. While a model rests
/// as it was bound, every joint's matrix is the same, and that is the answer. Otherwise the first
/// joint in use is the best guess, since exporters list parents first.
fn skin_of(
    source: &schema::Node,
    mesh: &Outline,
    skins: &Kept<ReadSkin>,
    nodes: &[Node],
) -> Result<Option<(usize, Matrix)>, String> {
    let Some(place) = skins.place(Json::new("skin", &source.skin), "skin")? else {
        return Ok(None);
    };
    let skin = &skins.items[place].skin;
    let [first, last] = mesh.joints.ok_or("its mesh has no joints and weights")?.map(usize::from);
    if last >= skin.joints().len() {
        return Err(format!(
            "its mesh uses joint {last} of a skin that has {}",
            skin.joints().len()
        ));
    }
    let joint = &nodes[skin.joints()[first]];
    Ok(Some((place, math::multiply(&joint.model, &skin.inverse_bind_matrices()[first]))))
}
