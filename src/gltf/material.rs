//! Metallic-roughness materials.

use super::item;
use super::schema::{self, Document, TextureUse};
use crate::image::Image;
use crate::parse::brief;
use alloc::{format, string::String, vec, vec::Vec};
use core::fmt;
use framemill_core::assets::AssetId;

/// How a surface looks. Colours are linear, and each factor multiplies its texture.
#[non_exhaustive]
pub struct Material<I = Image> {
    /// Its name in the file.
    pub name: Option<String>,
    /// Red, green, blue and alpha.
    pub base_color: [f32; 4],
    /// Loaded as sRGB.
    pub base_color_texture: Option<Texture<I>>,
    /// From 0 to 1.
    pub metallic: f32,
    /// From 0 to 1.
    pub roughness: f32,
    /// Roughness in green and metalness in blue, loaded as linear.
    pub metallic_roughness_texture: Option<Texture<I>>,
    /// Scales the X and Y of the normal texture.
    pub normal_scale: f32,
    /// In tangent space, loaded as linear.
    pub normal_texture: Option<Texture<I>>,
    /// From 0 to 1.
    pub occlusion_strength: f32,
    /// In red, loaded as linear.
    pub occlusion_texture: Option<Texture<I>>,
    /// Red, green and blue.
    pub emissive: [f32; 3],
    /// Loaded as sRGB.
    pub emissive_texture: Option<Texture<I>>,
    /// What alpha means.
    pub alpha: Alpha,
    /// Whether back faces are drawn.
    pub double_sided: bool,
}

impl<I> fmt::Debug for Material<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Material");
        debug
            .field("name", &self.name)
            .field("base_color", &self.base_color)
            .finish_non_exhaustive()
    }
}

/// An image and how to sample it.
#[non_exhaustive]
pub struct Texture<I = Image> {
    /// In memory for as long as the model is.
    pub image: AssetId<I>,
    /// The argument for [`Primitive::uvs`](super::Primitive::uvs).
    pub uv_set: usize,
    /// Along U and along V.
    pub wrap: [Wrap; 2],
    /// Whether it is magnified without filtering.
    pub is_nearest: bool,
}

impl<I> fmt::Debug for Texture<I> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Texture").field("image", &self.image).finish_non_exhaustive()
    }
}

/// What lies beyond the edge of a texture.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Wrap {
    /// The texture again.
    Repeat,
    /// Its mirror image.
    Mirror,
    /// Its last texel.
    Clamp,
}

/// What the alpha of a base colour means.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Alpha {
    /// Nothing.
    Opaque,
    /// The surface is absent where alpha is under this cut-off.
    Mask(f32),
    /// How much the surface covers what is behind it.
    Blend,
}

/// One image of the file, in each form that its materials need.
pub(super) struct ImageIds<I> {
    pub(super) color: Option<AssetId<I>>,
    pub(super) data: Option<AssetId<I>>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    pub(super) color: bool,
    pub(super) data: bool,
}

/// The forms in which to load each image.
pub(super) fn image_uses(document: &Document) -> Vec<Uses> {
    let mut uses = vec![Uses::default(); document.images.len()];
    let image = |slot: &Option<TextureUse>| document.textures.get(slot.as_ref()?.index)?.source;
    for material in &document.materials {
        let surface = &material.pbr_metallic_roughness;
        let color = [&surface.base_color_texture, &material.emissive_texture];
        let data = [
            &surface.metallic_roughness_texture,
            &material.normal_texture,
            &material.occlusion_texture,
        ];
        for (position, slot) in color.iter().chain(&data).enumerate() {
            if let Some(uses) = image(slot).and_then(|image| uses.get_mut(image)) {
                *(if position < color.len() { &mut uses.color } else { &mut uses.data }) = true;
            }
        }
    }
    // An image that only an extension uses is loaded too, unless it is an optional WebP or KTX.
    for (uses, image) in uses.iter_mut().zip(&document.images) {
        let uri = image.uri.as_deref().unwrap_or_default();
        let kind = match uri.split_once([';', ',']).filter(|_| super::uri::is_data(uri)) {
            Some((kind, _)) => kind,
            None => uri,
        };
        let kind = image.mime_type.as_deref().unwrap_or(kind).rsplit(['.', '/']).next();
        let is = |name: &&str| kind.is_some_and(|kind| kind.eq_ignore_ascii_case(name));
        uses.color |= !uses.data && ["png", "jpg", "jpeg"].iter().any(is);
    }
    uses
}

/// The memory of what [`read_all`] returns.
pub(super) fn kept_bytes<I>(document: &Document) -> u64 {
    let bytes = |source: &schema::Material| {
        (size_of::<Material<I>>() + source.name.as_ref().map_or(0, String::len)) as u64
    };
    document.materials.iter().map(bytes).sum()
}

pub(super) fn read_all<I>(
    document: &Document,
    images: &[ImageIds<I>],
) -> Result<Vec<Material<I>>, String> {
    let mut materials = Vec::with_capacity(document.materials.len());
    for (index, source) in document.materials.iter().enumerate() {
        let material = read(document, images, source);
        materials.push(material.map_err(|error| format!("material {index}: {error}"))?);
    }
    Ok(materials)
}

fn read<I>(
    document: &Document,
    images: &[ImageIds<I>],
    source: &schema::Material,
) -> Result<Material<I>, String> {
    let texture = |slot: &Option<TextureUse>, is_color: bool| -> Result<_, String> {
        let Some(slot) = slot else { return Ok(None) };
        let texture = item(&document.textures, slot.index, "texture")?;
        let Some(image) = texture.source else { return Ok(None) };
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
        let (uv_set, is_nearest) = (slot.tex_coord, sampler.mag_filter == Some(9728));
        let image = if is_color { ids.color } else { ids.data };
        Ok(image.map(|image| Texture { image, uv_set, wrap, is_nearest }))
    };
    let surface = &source.pbr_metallic_roughness;
    Ok(Material {
        name: source.name.clone(),
        base_color: surface.base_color_factor.unwrap_or([1.0; 4]),
        base_color_texture: texture(&surface.base_color_texture, true)?,
        metallic: surface.metallic_factor.unwrap_or(1.0),
        roughness: surface.roughness_factor.unwrap_or(1.0),
        metallic_roughness_texture: texture(&surface.metallic_roughness_texture, false)?,
        normal_scale: source.normal_texture.as_ref().and_then(|slot| slot.scale).unwrap_or(1.0),
        normal_texture: texture(&source.normal_texture, false)?,
        occlusion_strength: source
            .occlusion_texture
            .as_ref()
            .and_then(|slot| slot.strength)
            .unwrap_or(1.0),
        occlusion_texture: texture(&source.occlusion_texture, false)?,
        emissive: source.emissive_factor,
        emissive_texture: texture(&source.emissive_texture, true)?,
        alpha: match source.alpha_mode.as_deref() {
            None | Some("OPAQUE") => Alpha::Opaque,
            Some("MASK") => Alpha::Mask(source.alpha_cutoff.unwrap_or(0.5)),
            Some("BLEND") => Alpha::Blend,
            Some(other) => return Err(format!("{:?} is not an alpha mode", brief(other))),
        },
        double_sided: source.double_sided,
    })
}
