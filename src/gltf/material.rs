//! Materials.

use super::extensions::{EMISSIVE_STRENGTH, SPECULAR_GLOSSINESS, UNLIT};
use super::json::Json;
use super::load::Load;
use super::schema::{self, Document};
use super::slots::{Role, Slots};
use super::texture::ImageIds;
use super::{Extras, Texture};
use crate::image::Image;
use crate::parse::brief;
use alloc::{boxed::Box, format, string::String, vec::Vec};
use core::fmt;
use framemill_core::assets::BoxError;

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
    /// Multiplies the emission, and may be over 1.
    pub emissive_strength: f32,
    /// Whether the base colour is drawn as it is, with no lighting.
    pub is_unlit: bool,
    specular_glossiness: Option<SpecularGlossiness>,
    extension_textures: Vec<(Box<str>, Texture<I>)>,
    extras: Extras,
}

impl<I> Material<I> {
    /// Its factors under `KHR_materials_pbrSpecularGlossiness`. If the file gives no
    /// metallic-roughness form too, the other fields describe a non-metal of the diffuse colour.
    pub fn specular_glossiness(&self) -> Option<&SpecularGlossiness> {
        self.specular_glossiness.as_ref()
    }

    /// A texture of one of its extensions, read or not, by its key in the file: `diffuseTexture`,
    /// `specularGlossinessTexture`, `clearcoatNormalTexture` and so on.
    pub fn extension_texture(&self, key: &str) -> Option<&Texture<I>> {
        let found = self.extension_textures.iter().rfind(|(name, _)| **name == *key);
        found.map(|(_, texture)| texture)
    }

    /// Its `extras` and its unread extensions.
    pub fn extras(&self) -> &Extras {
        &self.extras
    }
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

/// The factors of a specular-glossiness material. Its textures are among the
/// [extensions'](Material::extension_texture).
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SpecularGlossiness {
    /// Red, green, blue and alpha.
    pub diffuse: [f32; 4],
    /// Red, green and blue.
    pub specular: [f32; 3],
    /// From 0 to 1.
    pub glossiness: f32,
}

impl SpecularGlossiness {
    fn read(source: Json<'_>) -> Result<Self, String> {
        let [diffuse, specular, glossiness] =
            source.fields(["diffuseFactor", "specularFactor", "glossinessFactor"])?;
        Ok(Self {
            diffuse: diffuse.optional(Json::numbers)?.unwrap_or([1.0; 4]),
            specular: specular.optional(Json::numbers)?.unwrap_or([1.0; 3]),
            glossiness: glossiness.optional(Json::number)?.unwrap_or(1.0),
        })
    }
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

impl Load<'_> {
    pub(super) async fn materials<I>(
        &mut self,
        document: &Document,
        slots: &[Slots<'_>],
        images: &[ImageIds<I>],
    ) -> Result<Vec<Material<I>>, BoxError> {
        let mut materials = self.owned_vector(document.materials.len()).await?;
        for (index, (source, slots)) in document.materials.iter().zip(slots).enumerate() {
            self.pace.pause().await;
            self.own(source.name.as_ref().map_or(0, String::len)).await?;
            let mut material =
                read(source).map_err(|error| format!("material {index}: {error}"))?;
            material.extension_textures = self.owned_vector(slots.extension_count()).await?;
            for slot in slots.all() {
                let texture = slot.texture(document, images);
                match (slot.role, texture) {
                    (Role::BaseColor, Ok(texture)) => material.base_color_texture = texture,
                    (Role::MetallicRoughness, Ok(texture)) => {
                        material.metallic_roughness_texture = texture
                    }
                    (Role::Normal, Ok(texture)) => material.normal_texture = texture,
                    (Role::Occlusion, Ok(texture)) => material.occlusion_texture = texture,
                    (Role::Emissive, Ok(texture)) => material.emissive_texture = texture,
                    (Role::Extension(_), Ok(None)) => {}
                    (Role::Extension(key), Ok(Some(texture))) => {
                        self.own(key.len()).await?;
                        material.extension_textures.push((key.into(), texture));
                    }
                    (role, Err(error))
                        if matches!(role, Role::Extension(_))
                            || self.settings.has_optional_textures =>
                    {
                        self.skip(
                            &format!("material {index}: {}", brief(role.key())),
                            error.into(),
                        )
                        .await?;
                    }
                    (_, Err(error)) => return Err(format!("material {index}: {error}").into()),
                }
            }
            self.material_extensions(index, source, &mut material).await?;
            materials.push(material);
        }
        Ok(materials)
    }

    async fn material_extensions<I>(
        &mut self,
        index: usize,
        source: &schema::Material,
        material: &mut Material<I>,
    ) -> Result<(), BoxError> {
        material.extras = self.extras(&source.extras, &source.extensions).await?;
        let extensions = Json::new("extensions", &source.extensions);
        let fault = |error| format!("material {index}: {error}").into();
        material.is_unlit = extensions.get(UNLIT).is_present();
        let strength = extensions.get(EMISSIVE_STRENGTH).fields(["emissiveStrength"]);
        match strength.and_then(|[strength]| strength.optional(Json::number)) {
            Ok(strength) => material.emissive_strength = strength.unwrap_or(1.0),
            Err(error) => self.skip(EMISSIVE_STRENGTH, fault(error)).await?,
        }
        match extensions.get(SPECULAR_GLOSSINESS).optional(SpecularGlossiness::read) {
            Ok(factors) => material.specular_glossiness = factors,
            Err(error) => self.skip(SPECULAR_GLOSSINESS, fault(error)).await?,
        }
        if let Some(factors) = material.specular_glossiness
            && !has_surface(source)
        {
            // The defaults are those of white metal, which is what most renderers would draw.
            material.base_color = factors.diffuse;
            material.base_color_texture =
                material.extension_texture("diffuseTexture").map(Texture::copy);
            material.metallic = 0.0;
            material.roughness = 1.0 - factors.glossiness;
        }
        Ok(())
    }
}

fn has_surface(source: &schema::Material) -> bool {
    let surface = &source.pbr_metallic_roughness;
    surface.base_color_factor.is_some()
        || surface.base_color_texture.is_some()
        || surface.metallic_factor.is_some()
        || surface.roughness_factor.is_some()
        || surface.metallic_roughness_texture.is_some()
}

/// A material with no textures or extensions yet.
fn read<I>(source: &schema::Material) -> Result<Material<I>, String> {
    let surface = &source.pbr_metallic_roughness;
    Ok(Material {
        name: source.name.clone(),
        base_color: surface.base_color_factor.unwrap_or([1.0; 4]),
        base_color_texture: None,
        metallic: surface.metallic_factor.unwrap_or(1.0),
        roughness: surface.roughness_factor.unwrap_or(1.0),
        metallic_roughness_texture: None,
        normal_scale: source.normal_texture.as_ref().and_then(|slot| slot.scale).unwrap_or(1.0),
        normal_texture: None,
        occlusion_strength: source
            .occlusion_texture
            .as_ref()
            .and_then(|slot| slot.strength)
            .unwrap_or(1.0),
        occlusion_texture: None,
        emissive: source.emissive_factor,
        emissive_texture: None,
        alpha: match source.alpha_mode.as_deref() {
            None | Some("OPAQUE") => Alpha::Opaque,
            Some("MASK") => Alpha::Mask(source.alpha_cutoff.unwrap_or(0.5)),
            Some("BLEND") => Alpha::Blend,
            Some(other) => return Err(format!("{:?} is not an alpha mode", brief(other))),
        },
        double_sided: source.double_sided,
        emissive_strength: 1.0,
        is_unlit: false,
        specular_glossiness: None,
        extension_textures: Vec::new(),
        extras: Extras::NONE,
    })
}
