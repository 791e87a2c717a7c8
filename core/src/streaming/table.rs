//! Every region that a streamer knows, wherever it came from.

use super::active::Active;
use super::observer::Reason;
use super::slab::{Id, Slab};
use super::spatial::SpatialIndex;
use super::{ActiveRegion, Bounds, Point, Region};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

/// Names a region of one [`Streamer`](super::Streamer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegionId(Slot);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Slot {
    id: Id,
    tier: Tier,
}

/// When children are found depends on how quickly their parents load. They are numbered apart, so
/// that the ids and the order of the other regions do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Tier {
    Root,
    Child,
}

/// Where a region came from. Those of the first two kinds are roots, with or without children.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Listed,
    Cell,
    Child { parent: RegionId, position: u32 },
}

pub(super) struct Entry {
    pub(super) region: Region,
    pub(super) origin: Origin,
    /// While the region is wanted.
    pub(super) active: Option<Box<Active>>,
}

impl Entry {
    pub(super) fn parent(&self) -> Option<RegionId> {
        match self.origin {
            Origin::Child { parent, .. } => Some(parent),
            Origin::Listed | Origin::Cell => None,
        }
    }

    /// Its children, if they have been found.
    pub(super) fn children(&self) -> &[RegionId] {
        self.active.as_ref().map_or(&[], |active| active.children())
    }
}

pub(super) struct Table {
    /// By tier.
    entries: [Slab<Entry>; 2],
    /// Of the roots.
    spatial: SpatialIndex,
}

impl Table {
    pub(super) fn new(cell_size: f32) -> Self {
        Self { entries: [Slab::new(), Slab::new()], spatial: SpatialIndex::new(cell_size) }
    }

    pub(super) fn cell_size(&self) -> f32 {
        self.spatial.cell_size()
    }

    pub(super) fn insert(&mut self, mut region: Region, origin: Origin) -> RegionId {
        region.required.shrink_to_fit();
        let bounds = region.bounds;
        let entry = Entry { region, origin, active: None };
        let tier = if entry.parent().is_some() { Tier::Child } else { Tier::Root };
        let id = self.entries[tier as usize].insert(entry);
        if tier == Tier::Root {
            self.spatial.insert(id.index, &bounds);
        }
        RegionId(Slot { id, tier })
    }

    /// The region must have been released.
    pub(super) fn remove(&mut self, RegionId(Slot { id, tier }): RegionId) -> Region {
        let entry = self.entries[tier as usize].remove(id).expect("the region is known");
        debug_assert!(entry.active.is_none());
        if tier == Tier::Root {
            self.spatial.remove(id.index, &entry.region.bounds);
        }
        entry.region
    }

    pub(super) fn get(&self, RegionId(Slot { id, tier }): RegionId) -> Option<&Entry> {
        self.entries[tier as usize].get(id)
    }

    /// The region as users see it, unless it is only being prefetched.
    pub(super) fn active(&self, id: RegionId) -> Option<ActiveRegion<'_>> {
        let entry = self.get(id)?;
        let active = entry.active.as_deref().filter(|active| active.reason == Reason::Near)?;
        Some(ActiveRegion { id, region: &entry.region, active })
    }

    /// The region and those above it, up to the root.
    pub(super) fn lineage(&self, id: RegionId) -> impl Iterator<Item = RegionId> {
        core::iter::successors(Some(id), |&id| self[id].parent())
    }

    pub(super) fn roots(&self) -> impl Iterator<Item = &Entry> {
        self.entries[Tier::Root as usize].iter()
    }

    pub(super) fn child_count(&self) -> usize {
        self.entries[Tier::Child as usize].len()
    }

    /// Visits every root that touches `bounds`, and some that do not, once each and in no order.
    pub(super) fn near(&self, bounds: &Bounds, mut visit: impl FnMut(RegionId)) {
        let roots = &self.entries[Tier::Root as usize];
        let id = |index| RegionId(Slot { id: roots.id_at(index), tier: Tier::Root });
        self.spatial.near(bounds, |index| visit(id(index)));
    }

    /// The roots within `radius` of `place`, in order.
    pub(super) fn within(&self, place: Point, radius: f32) -> Vec<RegionId> {
        let mut found = Vec::new();
        self.near(&Bounds::around(place, place, radius), |id| found.push(id));
        found.retain(|&id| self[id].region.bounds.distance(place) <= radius);
        found.sort_unstable();
        found
    }
}

impl Index<RegionId> for Table {
    type Output = Entry;

    fn index(&self, id: RegionId) -> &Entry {
        self.get(id).expect("the region is known")
    }
}

impl IndexMut<RegionId> for Table {
    fn index_mut(&mut self, RegionId(Slot { id, tier }): RegionId) -> &mut Entry {
        self.entries[tier as usize].get_mut(id).expect("the region is known")
    }
}
