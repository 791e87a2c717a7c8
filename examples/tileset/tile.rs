//! Reads one tileset file into a tree of tiles, and refuses what the example cannot stream.

use framemill::assets::{AssetPath, BoxError, decode_text};
use framemill::streaming::Refine;
use glam::{DMat3, DMat4, DVec3};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A tile as its file gives it. What it inherits is in a [`Placement`](crate::placement::Placement),
/// because one file may be nested in several places.
pub(crate) struct Tile {
    pub(crate) volume: Volume,
    pub(crate) error: f64,
    pub(crate) refine: Option<Refine>,
    /// Boxed because it is large, and most tiles have none.
    pub(crate) transform: Option<Box<DMat4>>,
    pub(crate) contents: Vec<AssetPath>,
    pub(crate) children: Vec<Arc<Tile>>,
}

pub(crate) enum Volume {
    Box { center: DVec3, half_axes: DMat3 },
    Sphere { center: DVec3, radius: f64 },
}

impl Tile {
    /// Whether its content is allowed to be another tileset.
    pub(crate) fn may_nest(&self) -> bool {
        self.contents.len() == 1 && self.children.is_empty()
    }

    /// The memory that it takes, with all the tiles below it.
    pub(crate) fn bytes(&self) -> usize {
        let transform = self.transform.as_deref().map_or(0, size_of_val);
        let contents: usize = self.contents.iter().map(|path| size_of_val(path) + path.len()).sum();
        let children: usize = self.children.iter().map(|child| child.bytes()).sum();
        // An `Arc` adds a pointer and two counts.
        3 * size_of::<usize>() + size_of::<Self>() + transform + contents + children
    }
}

/// The root tile of the tileset `file`. serde_json limits nesting, and so the recursion here.
pub(crate) fn parse(bytes: &[u8], file: &AssetPath) -> Result<Arc<Tile>, BoxError> {
    const NOT_JSON: &str = "it is not GLB, b3dm or the JSON object of a tileset";
    let text = decode_text(bytes).map_err(|error| format!("{NOT_JSON}: {error}"))?;
    if !text.trim_start().starts_with('{') {
        return Err(NOT_JSON.into());
    }
    let mut reader = serde_json::Deserializer::from_str(&text);
    let tileset: TilesetJson = serde_path_to_error::deserialize(&mut reader)?;
    reader.end()?;

    // That extension only permits glTF as content, which is supported.
    let required = &tileset.extensions_required;
    if let Some(name) = required.iter().find(|name| *name != "3DTILES_content_gltf") {
        return Err(format!("the required extension {name} is not supported").into());
    }
    let root = tileset.root.ok_or("there is no `root` tile; if this is glTF, convert it to GLB")?;
    let version = tileset.asset.version;
    if !["0.0", "1.0", "1.1"].contains(&version.as_str()) {
        return Err(format!("3D Tiles version {version} is not supported").into());
    }
    Ok(read_tree(root, "root", file)?)
}

fn read_tree(json: TileJson, name: &str, file: &AssetPath) -> Result<Arc<Tile>, String> {
    let mut tile = read_tile(&json, file).map_err(|cause| format!("{name}: {cause}"))?;
    let children = json.children.unwrap_or_default();
    tile.children.reserve_exact(children.len());
    for (index, child) in children.into_iter().enumerate() {
        tile.children.push(read_tree(child, &format!("{name}.children[{index}]"), file)?);
    }
    Ok(Arc::new(tile))
}

/// All of a tile but its children.
fn read_tile(json: &TileJson, file: &AssetPath) -> Result<Tile, String> {
    if json.implicit_tiling.is_some() || json.extensions.contains_key("3DTILES_implicit_tiling") {
        return Err("implicit tiling (`implicitTiling`) is not supported".into());
    }
    if json.extensions.contains_key("3DTILES_multiple_contents") {
        return Err("3DTILES_multiple_contents is not supported; use `contents`".into());
    }
    if json.viewer_request_volume.is_some() {
        return Err("`viewerRequestVolume` is not supported".into());
    }
    if json.geometric_error < 0.0 {
        return Err("`geometricError` is negative".into());
    }
    if json.content.is_some() && json.contents.is_some() {
        return Err("it has both `content` and `contents`".into());
    }

    let mut contents = Vec::new();
    for content in json.content.iter().chain(json.contents.iter().flatten()) {
        let uri = content.uri.as_ref().or(content.url.as_ref()).ok_or("a content has no `uri`")?;
        contents.push(resolve(uri, file)?);
    }
    contents.shrink_to_fit();
    Ok(Tile {
        volume: read_volume(&json.bounding_volume)?,
        error: json.geometric_error,
        refine: json.refine.as_deref().map(read_refine).transpose()?,
        transform: json.transform.as_deref().map(read_transform).transpose()?,
        contents,
        children: Vec::new(),
    })
}

fn read_volume(json: &VolumeJson) -> Result<Volume, String> {
    if let Some(numbers) = &json.r#box {
        let numbers: [f64; 12] = exactly(numbers, "box")?;
        let half_axes = DMat3::from_cols_slice(&numbers[3..]);
        Ok(Volume::Box { center: DVec3::from_slice(&numbers), half_axes })
    } else if let Some(numbers) = &json.sphere {
        let [x, y, z, radius] = exactly(numbers, "sphere")?;
        if radius < 0.0 {
            return Err("`sphere` has a negative radius".into());
        }
        Ok(Volume::Sphere { center: DVec3::new(x, y, z), radius })
    } else if json.region.is_some() {
        Err("`region` bounding volumes are not supported; use a box or a sphere".into())
    } else {
        Err("`boundingVolume` has no `box` or `sphere`".into())
    }
}

fn read_refine(text: &str) -> Result<Refine, String> {
    // Files from before version 1.0 have it in lower case.
    match text {
        "REPLACE" | "replace" => Ok(Refine::Replace),
        "ADD" | "add" => Ok(Refine::Add),
        _ => Err(format!("`refine` is {text:?}, and must be \"REPLACE\" or \"ADD\"")),
    }
}

fn read_transform(numbers: &[f64]) -> Result<Box<DMat4>, String> {
    let matrix = DMat4::from_cols_array(&exactly(numbers, "transform")?);
    if !matrix.row(3).abs_diff_eq(glam::DVec4::W, 1e-6) {
        return Err("`transform` is not affine; its numbers must go column by column".into());
    }
    Ok(Box::new(matrix))
}

fn exactly<const N: usize>(numbers: &[f64], name: &str) -> Result<[f64; N], String> {
    let count = numbers.len();
    numbers.try_into().map_err(|_| format!("`{name}` has {count} numbers, and must have {N}"))
}

/// The file that `uri` names when it is written in `file`.
fn resolve(uri: &str, file: &AssetPath) -> Result<AssetPath, String> {
    if uri.starts_with("data:") {
        return Err("content in a `data:` URI is not supported".into());
    }
    // A query or a fragment is meant for a server, and is no part of a file's name.
    let encoded = uri.find(['?', '#']).map_or(uri, |end| &uri[..end]);
    if encoded.is_empty() {
        return Err(format!("the URI {uri:?} names no file"));
    }
    let name = percent_decode_str(encoded).decode_utf8();
    let name = name.map_err(|_| format!("the escapes in the URI {uri:?} are not UTF-8"))?;
    file.resolve(&name).map_err(|error| format!("the URI {uri:?} is not supported: {error}"))
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct TilesetJson {
    asset: AssetJson,
    #[serde(default)]
    extensions_required: Vec<String>,
    root: Option<TileJson>,
}

#[derive(Deserialize)]
struct AssetJson {
    version: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a tile")]
struct TileJson {
    bounding_volume: VolumeJson,
    geometric_error: f64,
    refine: Option<String>,
    transform: Option<Vec<f64>>,
    content: Option<ContentJson>,
    contents: Option<Vec<ContentJson>>,
    children: Option<Vec<TileJson>>,
    implicit_tiling: Option<IgnoredAny>,
    viewer_request_volume: Option<IgnoredAny>,
    #[serde(default)]
    extensions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a bounding volume")]
struct VolumeJson {
    r#box: Option<Vec<f64>>,
    sphere: Option<Vec<f64>>,
    region: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(expecting = "a content")]
struct ContentJson {
    uri: Option<String>,
    /// What `uri` was called before version 1.0.
    url: Option<String>,
}
