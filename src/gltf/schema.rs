//! The parts of the glTF 2.0 document that we read. Nothing in it is trusted until it is used.
//!
//! It is our own because `gltf-json` requires fields that the format makes optional.
//!
//! A member of the wrong type fails the whole parse. That suits only what a model cannot do without,
//! so the rest is [`Raw`], and is read later, where a fault costs one item.

use super::extensions::{BASIS, is_read};
use super::json::{Json, Raw};
use alloc::{collections::BTreeMap, string::String, vec::Vec};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub(super) asset: Option<About>,
    pub(super) extensions_required: Vec<String>,
    pub(super) scene: Option<usize>,
    pub(super) scenes: Vec<Scene>,
    pub(super) nodes: Vec<Node>,
    pub(super) meshes: Vec<Mesh>,
    pub(super) materials: Vec<Material>,
    pub(super) textures: Vec<Texture>,
    pub(super) samplers: Vec<Sampler>,
    pub(super) images: Vec<Image>,
    pub(super) accessors: Vec<Accessor>,
    pub(super) buffer_views: Vec<View>,
    pub(super) buffers: Vec<Buffer>,
    pub(super) extensions_used: Raw,
    pub(super) skins: Raw,
    pub(super) animations: Raw,
    pub(super) cameras: Raw,
    pub(super) extras: Raw,
    pub(super) extensions: Raw,
}

/// All that can be read of a document of any version.
#[derive(Deserialize)]
pub(super) struct Versioned {
    pub(super) asset: About,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct About {
    pub(super) version: String,
    #[serde(default)]
    pub(super) min_version: Raw,
    #[serde(default)]
    pub(super) copyright: Raw,
    #[serde(default)]
    pub(super) generator: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
pub(super) struct Scene {
    #[serde(default)]
    pub(super) nodes: Vec<usize>,
    #[serde(default)]
    pub(super) name: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
pub(super) struct Node {
    pub(super) name: Option<String>,
    pub(super) mesh: Option<usize>,
    #[serde(default)]
    pub(super) children: Vec<usize>,
    pub(super) matrix: Option<[f32; 16]>,
    pub(super) translation: Option<[f32; 3]>,
    pub(super) rotation: Option<[f32; 4]>,
    pub(super) scale: Option<[f32; 3]>,
    #[serde(default)]
    pub(super) skin: Raw,
    #[serde(default)]
    pub(super) camera: Raw,
    #[serde(default)]
    pub(super) weights: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
pub(super) struct Mesh {
    pub(super) name: Option<String>,
    pub(super) primitives: Vec<Primitive>,
    #[serde(default)]
    pub(super) weights: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
pub(super) struct Primitive {
    pub(super) attributes: BTreeMap<String, usize>,
    pub(super) indices: Option<usize>,
    pub(super) material: Option<usize>,
    pub(super) mode: Option<u32>,
    #[serde(default)]
    pub(super) targets: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Material {
    pub(super) name: Option<String>,
    pub(super) pbr_metallic_roughness: Surface,
    pub(super) normal_texture: Option<TextureUse>,
    pub(super) occlusion_texture: Option<TextureUse>,
    pub(super) emissive_texture: Option<TextureUse>,
    pub(super) emissive_factor: [f32; 3],
    pub(super) alpha_mode: Option<String>,
    pub(super) alpha_cutoff: Option<f32>,
    pub(super) double_sided: bool,
    pub(super) extras: Raw,
    pub(super) extensions: Raw,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Surface {
    pub(super) base_color_factor: Option<[f32; 4]>,
    pub(super) base_color_texture: Option<TextureUse>,
    pub(super) metallic_factor: Option<f32>,
    pub(super) roughness_factor: Option<f32>,
    pub(super) metallic_roughness_texture: Option<TextureUse>,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct TextureUse {
    pub(super) index: usize,
    #[serde(default)]
    pub(super) tex_coord: usize,
    pub(super) scale: Option<f32>,
    pub(super) strength: Option<f32>,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
pub(super) struct Texture {
    source: Option<usize>,
    pub(super) sampler: Option<usize>,
    #[serde(default)]
    pub(super) name: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

impl Texture {
    /// Every image becomes plain pixels, so a fallback in PNG or JPEG is the better of the two.
    pub(super) fn image(&self) -> Option<usize> {
        let basis =
            || Json::new("extensions", &self.extensions).get(BASIS).get("source").index().ok();
        self.source.or_else(|| basis().filter(|_| is_read(BASIS)))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Sampler {
    pub(super) mag_filter: Option<u32>,
    pub(super) wrap_s: Option<u32>,
    pub(super) wrap_t: Option<u32>,
    #[serde(default)]
    pub(super) min_filter: Raw,
    #[serde(default)]
    pub(super) name: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Image {
    pub(super) mime_type: Option<String>,
    pub(super) uri: Option<String>,
    pub(super) buffer_view: Option<usize>,
    #[serde(default)]
    pub(super) name: Raw,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Accessor {
    pub(super) buffer_view: Option<usize>,
    #[serde(default)]
    pub(super) byte_offset: usize,
    pub(super) component_type: u32,
    #[serde(default)]
    pub(super) normalized: bool,
    pub(super) count: usize,
    #[serde(rename = "type")]
    pub(super) shape: String,
    pub(super) sparse: Option<Sparse>,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
pub(super) struct Sparse {
    pub(super) count: usize,
    pub(super) indices: SparsePart,
    pub(super) values: SparsePart,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct SparsePart {
    pub(super) buffer_view: usize,
    #[serde(default)]
    pub(super) byte_offset: usize,
    #[serde(default)]
    pub(super) component_type: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct View {
    pub(super) buffer: usize,
    #[serde(default)]
    pub(super) byte_offset: usize,
    pub(super) byte_length: usize,
    pub(super) byte_stride: Option<usize>,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Buffer {
    pub(super) uri: Option<String>,
    pub(super) byte_length: usize,
    #[serde(default)]
    pub(super) extras: Raw,
    #[serde(default)]
    pub(super) extensions: Raw,
}
