//! The places where a material names a texture. Images, UVs and materials are all made from these.

use super::extensions::TEXTURE_TRANSFORM;
use super::json::Json;
use super::load::Load;
use super::schema::{self, Document, TextureUse};
use super::texture::{IDENTITY, ImageIds, UvTransform};
use super::{MinFilter, Texture, Wrap, item};
use crate::parse::brief;
use alloc::{format, string::String, vec::Vec};
use framemill_core::assets::BoxError;

#[derive(Clone, Copy)]
pub(super) enum Role<'a> {
    BaseColor,
    MetallicRoughness,
    Normal,
    Occlusion,
    Emissive,
    /// With its key in the extension.
    Extension(&'a str),
}

impl<'a> Role<'a> {
    /// Where one of the five core roles is in its material.
    pub(super) fn pointer(self) -> &'static str {
        match self {
            Self::BaseColor => "/pbrMetallicRoughness/baseColorTexture",
            Self::MetallicRoughness => "/pbrMetallicRoughness/metallicRoughnessTexture",
            Self::Normal => "/normalTexture",
            Self::Occlusion => "/occlusionTexture",
            Self::Emissive => "/emissiveTexture",
            Self::Extension(_) => "/extensions",
        }
    }

    pub(super) fn key(self) -> &'a str {
        match self {
            Self::Extension(key) => key,
            core => core.pointer().rsplit('/').next().unwrap_or_default(),
        }
    }

    /// Whether its image is sRGB. Khronos's extensions have "Color" in the keys of those that are,
    /// but for the two of specular-glossiness.
    pub(super) fn is_color(self) -> bool {
        match self {
            Self::BaseColor | Self::Emissive => true,
            Self::MetallicRoughness | Self::Normal | Self::Occlusion => false,
            Self::Extension(key) => {
                key.contains("Color")
                    || ["diffuseTexture", "specularGlossinessTexture"].contains(&key)
            }
        }
    }
}

pub(super) struct Slot<'a> {
    pub(super) role: Role<'a>,
    pub(super) texture: usize,
    uv_set: usize,
    transform: UvTransform,
    /// Whether the transform is applied to the UVs instead.
    is_folded: bool,
}

impl Slot<'_> {
    /// `None` if the texture has no image, or its image was left out.
    pub(super) fn texture<I>(
        &self,
        document: &Document,
        images: &[ImageIds<I>],
    ) -> Result<Option<Texture<I>>, String> {
        let texture = item(&document.textures, self.texture, "texture")?;
        let Some(image) = texture.image() else { return Ok(None) };
        let ids = item(images, image, "image")?;
        let sampler = match texture.sampler {
            Some(sampler) => item(&document.samplers, sampler, "sampler")?,
            None => &schema::Sampler::default(),
        };
        let wrap = [sampler.wrap_s, sampler.wrap_t].map(|mode| match mode {
            Some(33071) => Wrap::Clamp,
            Some(33648) => Wrap::Mirror,
            _ => Wrap::Repeat,
        });
        // An extension makes do with the other form, which has the same bytes.
        let image =
            if self.role.is_color() { ids.color.or(ids.data) } else { ids.data.or(ids.color) };
        Ok(image.map(|image| Texture {
            image,
            uv_set: self.uv_set,
            wrap,
            is_nearest: sampler.mag_filter == Some(9728),
            min_filter: Json::new("minFilter", &sampler.min_filter)
                .index()
                .ok()
                .and_then(MinFilter::new),
            transform: if self.is_folded { IDENTITY } else { self.transform },
            index: self.texture,
        }))
    }

    fn read_transform(&mut self, extensions: Json<'_>) -> Result<(), String> {
        let source = extensions.get(TEXTURE_TRANSFORM);
        let [offset, rotation, scale, set] =
            source.fields(["offset", "rotation", "scale", "texCoord"])?;
        let offset = offset.optional(Json::numbers)?.unwrap_or([0.0; 2]);
        let (sin, cos) = libm::sincosf(rotation.optional(Json::number)?.unwrap_or(0.0));
        let [along_u, along_v] = scale.optional(Json::numbers)?.unwrap_or([1.0; 2]);
        self.uv_set = set.optional(Json::index)?.unwrap_or(self.uv_set);
        // V points down, so an anticlockwise turn takes U towards negative V.
        self.transform = [[along_u * cos, -along_u * sin], [along_v * sin, along_v * cos], offset];
        Ok(())
    }
}

/// The slots of one material, sorted by their set of UVs.
pub(super) struct Slots<'a>(Vec<Slot<'a>>);

impl<'a> Slots<'a> {
    pub(super) fn all(&self) -> &[Slot<'a>] {
        &self.0
    }

    pub(super) fn extension_count(&self) -> usize {
        self.0.iter().filter(|slot| matches!(slot.role, Role::Extension(_))).count()
    }

    /// The transform to apply to a set of UVs of the primitives that have this material.
    pub(super) fn folded(&self, uv_set: usize) -> Option<UvTransform> {
        let slot = &self.0[self.0.binary_search_by_key(&uv_set, |slot| slot.uv_set).ok()?];
        (slot.is_folded && slot.transform != IDENTITY).then_some(slot.transform)
    }

    fn new(mut slots: Vec<Slot<'a>>) -> Self {
        slots.sort_unstable_by_key(|slot| slot.uv_set);
        for set in slots.chunk_by_mut(|a, b| a.uv_set == b.uv_set) {
            let agree = set.iter().all(|slot| slot.transform == set[0].transform);
            set.iter_mut().for_each(|slot| slot.is_folded = agree);
        }
        Self(slots)
    }
}

pub(super) fn core_uses(material: &schema::Material) -> Vec<(Role<'static>, &TextureUse)> {
    let surface = &material.pbr_metallic_roughness;
    let all = [
        (Role::BaseColor, &surface.base_color_texture),
        (Role::MetallicRoughness, &surface.metallic_roughness_texture),
        (Role::Normal, &material.normal_texture),
        (Role::Occlusion, &material.occlusion_texture),
        (Role::Emissive, &material.emissive_texture),
    ];
    all.into_iter().filter_map(|(role, source)| Some((role, source.as_ref()?))).collect()
}

/// Visits the members of a material's extensions that name a texture, which by custom are the objects
/// whose keys end in "Texture".
fn for_each_extension_use<'a>(
    material: &'a schema::Material,
    mut visit: impl FnMut(&'a str, Json<'a>),
) {
    for (_, extension) in Json::new("extensions", &material.extensions).members() {
        for (key, value) in extension.members() {
            match key.unquoted() {
                Some(key) if key.ends_with("Texture") && value.text().starts_with('{') => {
                    visit(key, value)
                }
                _ => {}
            }
        }
    }
}

/// The texture's index, its set of UVs and its extensions.
fn read_use(source: Json<'_>) -> Result<(usize, usize, Json<'_>), String> {
    let [index, set, extensions] = source.fields(["index", "texCoord", "extensions"])?;
    Ok((index.index()?, set.optional(Json::index)?.unwrap_or(0), extensions))
}

impl Load<'_> {
    /// The slots of each material.
    pub(super) async fn slots<'d>(
        &mut self,
        document: &'d Document,
    ) -> Result<Vec<Slots<'d>>, BoxError> {
        let mut all = self.vector(document.materials.len()).await?;
        for (index, material) in document.materials.iter().enumerate() {
            self.pace.pause().await;
            all.push(self.slots_of(index, material).await?);
        }
        Ok(all)
    }

    async fn slots_of<'d>(
        &mut self,
        index: usize,
        material: &'d schema::Material,
    ) -> Result<Slots<'d>, BoxError> {
        let mut count = 0;
        for_each_extension_use(material, |_, _| count += 1);
        let mut extension_uses = self.vector(count).await?;
        for_each_extension_use(material, |key, source| extension_uses.push((key, source)));
        let core_uses = core_uses(material);

        let mut slots = self.vector(core_uses.len() + count).await?;
        let new = |role, texture, uv_set| Slot {
            role,
            texture,
            uv_set,
            transform: IDENTITY,
            is_folded: false,
        };
        for (role, source) in core_uses {
            let slot = new(role, source.index, source.tex_coord);
            slots.push(
                self.transformed(index, slot, Json::new("extensions", &source.extensions)).await?,
            );
        }
        for (key, source) in extension_uses {
            match read_use(source) {
                Ok((texture, uv_set, extensions)) => {
                    let slot = new(Role::Extension(key), texture, uv_set);
                    slots.push(self.transformed(index, slot, extensions).await?);
                }
                Err(error) => {
                    self.skip(&format!("material {index}: {}", brief(key)), error.into()).await?
                }
            }
        }
        Ok(Slots::new(slots))
    }

    async fn transformed<'d>(
        &mut self,
        material: usize,
        mut slot: Slot<'d>,
        extensions: Json<'_>,
    ) -> Result<Slot<'d>, BoxError> {
        self.pace.add(extensions.text().len() as u64);
        if let Err(error) = slot.read_transform(extensions) {
            self.skip(TEXTURE_TRANSFORM, format!("material {material}: {error}").into()).await?;
        }
        Ok(slot)
    }
}
