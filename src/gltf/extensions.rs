//! Which extensions are read, and what to do about a file that requires another.

use crate::parse::brief;
use alloc::{format, string::String, vec::Vec};

pub(super) const BASIS: &str = "KHR_texture_basisu";
pub(super) const EMISSIVE_STRENGTH: &str = "KHR_materials_emissive_strength";
pub(super) const INSTANCING: &str = "EXT_mesh_gpu_instancing";
pub(super) const LIGHTS: &str = "KHR_lights_punctual";
pub(super) const MESHOPT: [&str; 2] = ["EXT_meshopt_compression", "KHR_meshopt_compression"];
pub(super) const SPECULAR_GLOSSINESS: &str = "KHR_materials_pbrSpecularGlossiness";
pub(super) const TEXTURE_TRANSFORM: &str = "KHR_texture_transform";
pub(super) const UNLIT: &str = "KHR_materials_unlit";

/// The extensions that every build reads.
const READ: [&str; 7] = [
    "KHR_mesh_quantization",
    EMISSIVE_STRENGTH,
    INSTANCING,
    LIGHTS,
    SPECULAR_GLOSSINESS,
    TEXTURE_TRANSFORM,
    UNLIT,
];

/// How many unsupported extensions an error names.
const MOST_NAMED: usize = 16;

pub(super) fn is_read(name: &str) -> bool {
    READ.contains(&name)
        || cfg!(feature = "meshopt") && MESHOPT.contains(&name)
        || cfg!(feature = "basis") && name == BASIS
}

/// The extensions among the `names` that a file requires, each once. [`check_required`] has refused any other.
pub(super) fn required(names: &[String]) -> Vec<&'static str> {
    let is_required = |name: &&str| names.iter().any(|other| other == name);
    READ.into_iter().chain(MESHOPT).chain([BASIS]).filter(is_required).collect()
}

pub(super) fn check_required(names: &[String]) -> Result<(), String> {
    let unread = names.iter().filter(|name| !is_read(name));
    let refusal =
        |name: &String| format!("{}, which is not supported: {}", brief(name), advice(name));
    let refusals: Vec<_> = unread.take(MOST_NAMED).map(refusal).collect();
    if refusals.is_empty() {
        return Ok(());
    }
    Err(format!("the file requires {}", refusals.join("; and ")))
}

fn advice(name: &str) -> &'static str {
    match name {
        _ if MESHOPT.contains(&name) => {
            "turn on framemill's `meshopt` feature, or decompress the file with \
             `gltfpack -i in.glb -o out.glb`"
        }
        "KHR_draco_mesh_compression" => {
            "decompress the file with `gltf-transform copy in.glb out.glb`"
        }
        BASIS => {
            "turn on framemill's `basis` feature, or convert its textures with \
             `gltf-transform ktxdecompress in.glb out.glb`"
        }
        "EXT_texture_webp" | "EXT_texture_avif" => {
            "convert its textures with `gltf-transform png --formats \"*\" in.glb out.glb`"
        }
        _ => {
            "export the file again without it or, if the model is usable without it, take it out \
             of \"extensionsRequired\""
        }
    }
}
