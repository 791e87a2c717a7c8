//! The stage that loads meshes. What a primitive cannot be drawn without is read by [`Mesh::read`];
//! the rest is added here, and a fault in it costs only that attribute or morph target.

use super::accessor::Buffers;
use super::attribute::{Attribute, MorphTarget, Owner, set_of};
use super::json::Json;
use super::load::Load;
use super::math::Bounds;
use super::mesh::{self, ATTRIBUTES, Details, Influences};
use super::slots::Slots;
use super::texture::UvTransform;
use super::{Mesh, Primitive, schema};
use crate::parse::brief;
use alloc::{boxed::Box, format, vec::Vec};
use framemill_core::assets::{AssetId, BoxError, Part, Size};

/// What later stages need to know of a mesh, once it has been handed over as a part.
pub(super) struct Outline {
    pub(super) bounds: Option<Bounds>,
    /// The lowest and the highest joint that move any vertex.
    pub(super) joints: Option<[u16; 2]>,
    /// How many the file has, loaded or not.
    pub(super) morph_targets: usize,
}

impl Load<'_> {
    pub(super) async fn meshes<M: 'static>(
        &mut self,
        buffers: &Buffers<'_>,
        materials: &[Slots<'_>],
    ) -> Result<(Vec<AssetId<M>>, Vec<Outline>), BoxError> {
        let document = buffers.document;
        let mut ids = self.owned_vector(document.meshes.len()).await?;
        let mut outlines = self.vector(document.meshes.len()).await?;
        for (index, source) in document.meshes.iter().enumerate() {
            self.pace.pause().await;
            self.record().await?;
            let most_bytes = mesh::most_bytes(document, source);
            self.room.keep(most_bytes).await?;
            let mut mesh =
                Mesh::read(buffers, source).map_err(|error| format!("mesh {index}: {error}"))?;
            self.room.release(most_bytes.saturating_sub(mesh.bytes()));
            self.pace.add(most_bytes);

            let before = self.owned;
            mesh.extras = self.extras(&source.extras, &source.extensions).await?;
            for (number, (part, source)) in
                mesh.primitives.iter_mut().zip(&source.primitives).enumerate()
            {
                let place = format!("mesh {index}: primitive {number}");
                self.add_details(buffers, &place, source, part).await?;
                if let Some(material) = part.material() {
                    fold_transforms(part, &materials[material]);
                }
            }
            let size = Size::ram(mesh.bytes() + self.disown(before));
            outlines.push(outline(&mesh, source));
            ids.push(self.room.cx.emit(Part::new(format!("mesh{index}"), mesh, size))?);
        }
        Ok((ids, outlines))
    }

    async fn add_details(
        &mut self,
        buffers: &Buffers<'_>,
        place: &str,
        source: &schema::Primitive,
        part: &mut Primitive,
    ) -> Result<(), BoxError> {
        let extras = self.extras(&source.extras, &source.extensions).await?;
        let mut details = Details { extras, ..Details::default() };
        if source.attributes.contains_key("POSITION") {
            let count = part.positions().len();
            details.influences = self.influences(buffers, place, source, count).await?;
            let sets = details.influences.len();
            details.attributes =
                self.further_attributes(buffers, place, source, sets, count).await?;
            details.morph_targets = self.morph_targets(buffers, place, source, count).await?;
        } else {
            self.skip(place, "it has no positions".into()).await?;
        }
        if details != Details::default() {
            self.own(size_of::<Details>()).await?;
            part.details = Some(Box::new(details));
        }
        Ok(())
    }

    /// The sets of joints and weights from 0 up, as far as each has both.
    async fn influences(
        &mut self,
        buffers: &Buffers<'_>,
        place: &str,
        source: &schema::Primitive,
        count: usize,
    ) -> Result<Vec<Influences>, BoxError> {
        let accessors = |set: usize| {
            let joints = source.attributes.get(&format!("JOINTS_{set}"))?;
            Some([*joints, *source.attributes.get(&format!("WEIGHTS_{set}"))?])
        };
        let mut sets = 0;
        while accessors(sets).is_some() {
            sets += 1;
        }
        let mut all = self.owned_vector(sets).await?;
        while let Some([joints, weights]) = accessors(all.len()) {
            let before = self.owned;
            let result = self.influence_set(buffers, joints, weights, count).await;
            let name = || format!("{place}: JOINTS_{}", all.len());
            let Some(set) = self.or_skip(result, before, name).await? else { break };
            all.push(set);
        }
        Ok(all)
    }

    async fn influence_set(
        &mut self,
        buffers: &Buffers<'_>,
        joints: usize,
        weights: usize,
        count: usize,
    ) -> Result<Influences, BoxError> {
        let joints = buffers.array(joints)?;
        let weights = buffers.array(weights)?;
        if [joints, weights].iter().any(|array| array.count != count || array.width != 4) {
            return Err(format!(
                "its joints and weights are not four for each of {count} vertices"
            )
            .into());
        }
        self.own(count * size_of::<[u16; 4]>()).await?;
        let mut joints = buffers.joints(joints)?;
        let weights = self.finite_floats(buffers, weights).await?;
        // Exporters leave any number where there is no weight, and a shader would still look it up.
        for (joint, &weight) in joints.as_flattened_mut().iter_mut().zip(&weights) {
            *joint = if weight == 0.0 { 0 } else { *joint };
        }
        Ok(Influences { joints, weights })
    }

    /// The attributes that are neither basic nor among the first `influence_sets`.
    async fn further_attributes(
        &mut self,
        buffers: &Buffers<'_>,
        place: &str,
        source: &schema::Primitive,
        influence_sets: usize,
        count: usize,
    ) -> Result<Vec<Attribute>, BoxError> {
        let influence_set = |name: &str| set_of(name, "JOINTS_").or(set_of(name, "WEIGHTS_"));
        let is_read = |name: &str| {
            ATTRIBUTES.iter().any(|(basic, _)| *basic == name)
                || influence_set(name).is_some_and(|set| set < influence_sets)
        };
        let most = source.attributes.keys().filter(|name| !is_read(name)).count();
        let mut attributes = self.owned_vector(most).await?;
        for (name, &accessor) in &source.attributes {
            if is_read(name) {
                continue;
            }
            let before = self.owned;
            let result = match influence_set(name) {
                Some(_) => Err("its set, or an earlier one, lacks usable joints or weights".into()),
                None => self.attribute(buffers, Owner::Primitive, name, accessor, count).await,
            };
            attributes.extend(
                self.or_skip(result, before, || format!("{place}: {}", brief(name))).await?,
            );
        }
        Ok(attributes)
    }

    async fn morph_targets(
        &mut self,
        buffers: &Buffers<'_>,
        place: &str,
        source: &schema::Primitive,
        count: usize,
    ) -> Result<Vec<MorphTarget>, BoxError> {
        if !self.settings.has_morph_targets {
            if morph_target_count(source) > 0 {
                self.leave_out("morph targets", "they were not asked for: see `GltfSettings`")
                    .await?;
            }
            return Ok(Vec::new());
        }
        let list = Json::new("targets", &source.targets);
        let (sources, mut targets) = self.optional_list(&format!("{place}: targets"), list).await?;
        for (index, &source) in sources.iter().enumerate() {
            let before = self.owned;
            let result = self.attributes(buffers, Owner::MorphTarget, source, count).await;
            let attributes =
                self.or_skip(result, before, || format!("{place}: morph target {index}")).await?;
            // A broken target stays, with no effect, since weights go by position.
            targets.push(Some(MorphTarget { attributes: attributes.unwrap_or_default() }));
        }
        self.release_vector(sources);
        self.release_vector(targets.places);
        Ok(targets.items)
    }
}

fn morph_target_count(source: &schema::Primitive) -> usize {
    Json::new("targets", &source.targets).items().map_or(0, Iterator::count)
}

fn outline(mesh: &Mesh, source: &schema::Mesh) -> Outline {
    let mut lowest = u16::MAX;
    let mut highest = 0;
    for set in mesh.primitives().iter().flat_map(Primitive::influences) {
        for (&joint, &weight) in set.joints.as_flattened().iter().zip(&set.weights) {
            lowest = lowest.min(if weight == 0.0 { u16::MAX } else { joint });
            highest = highest.max(joint);
        }
    }
    Outline {
        bounds: mesh.bounds(),
        joints: (lowest <= highest).then_some([lowest, highest]),
        morph_targets: source.primitives.iter().map(morph_target_count).max().unwrap_or(0),
    }
}

/// Applies to each set of UVs the transform that the material's textures on it share.
fn fold_transforms(part: &mut Primitive, material: &Slots<'_>) {
    for (set, uvs) in part.uvs.iter_mut().enumerate() {
        if let Some(transform) = material.folded(set) {
            transform_uvs(uvs, transform);
        }
    }
    let Some(details) = &mut part.details else { return };
    let folded = |attribute: &Attribute| material.folded(set_of(attribute.name(), "TEXCOORD_")?);
    for attribute in &mut details.attributes {
        if let Some(transform) = folded(attribute) {
            transform_uvs(attribute.values.as_chunks_mut().0, transform);
        }
    }
    for attribute in details.morph_targets.iter_mut().flat_map(|target| &mut target.attributes) {
        // A target holds differences, which an offset does not change.
        if let Some([along_u, along_v, _]) = folded(attribute) {
            transform_uvs(attribute.values.as_chunks_mut().0, [along_u, along_v, [0.0; 2]]);
        }
    }
}

fn transform_uvs(uvs: &mut [[f32; 2]], [along_u, along_v, offset]: UvTransform) {
    for uv in uvs {
        let [u, v] = *uv;
        *uv = [0, 1].map(|axis| u * along_u[axis] + v * along_v[axis] + offset[axis]);
    }
}
