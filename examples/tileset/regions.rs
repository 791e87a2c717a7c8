//! Turns tiles into the streamer's regions, a level at a time, as it asks for them.

use crate::content::Content;
use crate::placement::Placement;
use crate::tile::Tile;
use framemill::streaming::{Refine, Region};
use std::sync::Arc;

/// Names a tile by which child to take at each level. The root of a nested tileset is the only
/// child of the tile that names its file.
#[derive(Clone, Default)]
pub(crate) struct Route(pub(crate) Vec<usize>);

impl Route {
    fn child(&self, index: usize) -> Self {
        Self([&self.0[..], &[index]].concat())
    }
}

/// The region of `tile`, tagged with its route.
pub(crate) fn region(tile: &Arc<Tile>, parent: Option<&Placement>, route: Route) -> Region {
    let placement = Placement::new(tile, parent);
    let mut region = Region::new(placement.bounds).tagged(route.clone());
    for path in &tile.contents {
        region = region.asset::<Content>(path);
    }
    if tile.may_nest() {
        return model_or_tileset(region, placement, route);
    }
    if tile.children.is_empty() {
        return region;
    }

    // Some exporters give an empty tile an error of zero, which would hide all that is below it.
    let hides_children = tile.contents.is_empty() && placement.error == 0.0;
    let error = if hides_children { f32::INFINITY } else { placement.error };
    let tile = Arc::clone(tile);
    region.children(placement.refine, error, move |_, _| {
        let children = tile.children.iter().enumerate();
        children.map(|(i, child)| self::region(child, Some(&placement), route.child(i))).collect()
    })
}

/// Only its bytes tell whether a content is a model or a tileset. With an infinite error, the region
/// gives way to a nested root at once, and is drawn if it has none.
fn model_or_tileset(leaf: Region, placement: Placement, route: Route) -> Region {
    leaf.children(Refine::Replace, f32::INFINITY, move |parent, assets| {
        match parent.asset::<Content>(0).and_then(|id| assets.get(id)) {
            Some(Content::Tileset(root)) => vec![region(root, Some(&placement), route.child(0))],
            _ => Vec::new(),
        }
    })
}
