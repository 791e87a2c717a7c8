//! Loads what a tile's URI names: a model, or another tileset.

use crate::tile::{self, Tile};
use framemill::assets::{BoxError, Bytes, LoadContext, Loader, Size};
use framemill::gltf::{GltfLoader, Model};
use std::sync::Arc;

/// It is one type of asset, because only the file's bytes tell which of these it is.
pub(crate) enum Content {
    Model(Box<Model>),
    Tileset(Arc<Tile>),
}

pub(crate) enum Format {
    Glb,
    B3dm,
    Tileset,
}

impl Format {
    /// Goes by a file's first four bytes, since a content may have any extension or none.
    pub(crate) fn of(bytes: &[u8]) -> Result<Self, &'static str> {
        match bytes {
            [b'g', b'l', b'T', b'F', ..] => Ok(Self::Glb),
            [b'b', b'3', b'd', b'm', ..] => Ok(Self::B3dm),
            [b'p', b'n', b't', b's', ..] => Err("point clouds (pnts) are not supported"),
            [b'i', b'3', b'd', b'm', ..] => Err("instanced models (i3dm) are not supported"),
            [b'c', b'm', b'p', b't', ..] => Err("composite tiles (cmpt) are not supported"),
            [0x1f, 0x8b, ..] => Err("gzip is not supported; decompress the file"),
            [] => Err("the file is empty"),
            _ => Ok(Self::Tileset),
        }
    }
}

pub(crate) struct ContentLoader;

impl Loader for ContentLoader {
    type Asset = Content;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Content, BoxError> {
        let glb = match Format::of(&bytes)? {
            Format::Glb => bytes,
            Format::B3dm => glb_in_b3dm(&bytes)?,
            Format::Tileset => {
                // An estimate of what parsing takes. The tiles are measured once they exist.
                cx.reserve(Size::ram(4 * bytes.len() as u64)).await?;
                let root = tile::parse(&bytes, cx.path())?;
                cx.set_size(Size::ram(root.bytes() as u64));
                return Ok(Content::Tileset(root));
            }
        };
        if glb.get(4..8) == Some(&[1, 0, 0, 0]) {
            return Err("glTF 1.0 is not supported; convert the model to glTF 2.0".into());
        }
        // With this load's context, the meshes become parts of this asset and are charged with it.
        Ok(Content::Model(Box::new(GltfLoader::new().load(glb, cx).await?)))
    }
}

/// A b3dm file is a header of seven words, four tables, a GLB and up to seven bytes of padding.
fn glb_in_b3dm(file: &Bytes) -> Result<Bytes, String> {
    let word = |offset: u64| -> Result<u64, String> {
        let rest = usize::try_from(offset).ok().and_then(|offset| file.get(offset..));
        let bytes = rest.and_then(|rest| rest.first_chunk());
        let bytes = bytes.ok_or("the b3dm is cut short, or its header has wrong lengths")?;
        Ok(u32::from_le_bytes(*bytes).into())
    };
    let version = word(4)?;
    if version != 1 {
        return Err(format!("b3dm version {version} is not supported"));
    }
    let length = word(8)?;
    if length > file.len() as u64 {
        return Err(format!("the b3dm is cut short: it has {} of {length} bytes", file.len()));
    }
    // The tables' lengths include their own padding.
    let start = 28 + word(12)? + word(16)? + word(20)? + word(24)?;
    if word(start)? != u64::from(u32::from_le_bytes(*b"glTF")) {
        return Err("the b3dm has no GLB after its tables".into());
    }
    // The GLB's own length leaves out the padding that follows it.
    let end = start + word(start + 8)?;
    if end > length {
        return Err("the GLB goes past the end of its b3dm".into());
    }
    Ok(file.slice(start as usize..end as usize))
}
