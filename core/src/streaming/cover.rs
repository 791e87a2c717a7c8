//! Which regions to draw.
//!
//! The cover is worked out from what is ready at the moment of asking, and a parent stays held
//! under its children. So whatever a tick has evicted, something coarser is there to take its place.

use super::active::Children;
use super::table::{Origin, Table};
use super::{ActiveRegion, Refine, RegionId};
use crate::assets::SharedAssets;

/// What is drawn for a region, if the regions above it leave its place to it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Draw {
    Nothing,
    Itself,
    Children,
    Both,
}

impl Draw {
    pub(super) fn has_itself(self) -> bool {
        matches!(self, Self::Itself | Self::Both)
    }

    pub(super) fn has_children(self) -> bool {
        matches!(self, Self::Children | Self::Both)
    }
}

fn ready<'a>(regions: &'a Table, id: RegionId, assets: &SharedAssets) -> Option<ActiveRegion<'a>> {
    regions.active(id).filter(|region| region.active.is_ready(assets))
}

pub(super) fn draw(regions: &Table, id: RegionId, assets: &SharedAssets) -> Draw {
    let Some(ActiveRegion { region, active, .. }) = ready(regions, id, assets) else {
        return Draw::Nothing;
    };
    let children = active.children();
    match region.branch.as_ref().map(|branch| branch.refine) {
        // It turns out to describe no children, so its assets are a leaf's.
        _ if active.is_leaf() && !region.required.is_empty() => Draw::Itself,
        _ if region.is_hollow() => Draw::Children,
        _ if children.is_empty() => Draw::Itself,
        Some(Refine::Add) => Draw::Both,
        _ if children.iter().all(|&child| fills_its_place(regions, child, assets)) => {
            Draw::Children
        }
        _ => Draw::Itself,
    }
}

fn fills_its_place(regions: &Table, id: RegionId, assets: &SharedAssets) -> bool {
    match ready(regions, id, assets) {
        Some(hollow) if hollow.region.is_hollow() => match &hollow.active.children {
            Children::Found(all) => all.iter().all(|&id| fills_its_place(regions, id, assets)),
            Children::Unwanted | Children::Refused => false,
        },
        ready => ready.is_some(),
    }
}

/// The regions to draw for one root, parents before their children. It allocates nothing.
pub(super) fn of_root<'a>(
    regions: &'a Table,
    root: RegionId,
    assets: &SharedAssets,
) -> impl Iterator<Item = ActiveRegion<'a>> {
    let mut next = Some(root);
    core::iter::from_fn(move || {
        loop {
            let id = next?;
            let draw = draw(regions, id, assets);
            let first_child = regions[id].children().first().filter(|_| draw.has_children());
            next = first_child.copied().or_else(|| after_subtree(regions, id));
            if draw.has_itself() {
                return regions.active(id);
            }
        }
    })
}

fn after_subtree(regions: &Table, mut id: RegionId) -> Option<RegionId> {
    while let Origin::Child { parent, position } = regions[id].origin {
        if let Some(&sibling) = regions[parent].children().get(position as usize + 1) {
            return Some(sibling);
        }
        id = parent;
    }
    None
}
