//! What stands in a region, and its loader.

use framemill::assets::{AssetId, BoxError, Bytes, LoadContext, Loader, decode_text};
use framemill::gltf::Model;
use framemill::image::Image;
use serde::{Deserialize, Serialize};

/// A region's file.
#[derive(Debug, Deserialize, Serialize)]
pub struct BlockFile {
    /// Its coarsest ground texture.
    pub ground: String,
    /// What stands on it.
    pub lots: Vec<(String, Lot)>,
}

/// Where a model stands.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Lot {
    /// X and Z from the middle of the region.
    pub at: [f32; 2],
    /// Quarter turns about Y.
    pub turns: u32,
    /// The model is scaled so that the longer side of its footprint is this.
    pub width: f32,
}

#[derive(Debug)]
pub(crate) struct Block {
    pub(crate) lots: Vec<(AssetId<Model>, Lot)>,
}

pub(crate) struct BlockLoader;

impl Loader for BlockLoader {
    type Asset = Block;

    fn extensions(&self) -> &[&str] {
        &["json"]
    }

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Block, BoxError> {
        let file: BlockFile = serde_json::from_str(&decode_text(&bytes)?)?;
        cx.load::<Image>(file.ground.as_str())?;
        let lots = file.lots.iter().map(|(path, lot)| Ok((cx.load::<Model>(path.as_str())?, *lot)));
        Ok(Block { lots: lots.collect::<Result<_, BoxError>>()? })
    }
}
