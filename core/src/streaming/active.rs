//! A region that is wanted: what it holds, and at which rank.

use super::importance::Sight;
use super::observer::Reason;
use super::{Bounds, Region, RegionId, ranks};
use crate::assets::rank::Rank;
use crate::assets::request::Spec;
use crate::assets::{AssetError, AssetId, AssetPath, Group, SharedAssets, State, UntypedId};
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;

/// A group that leaves its assets in the cache as equals, to be evicted oldest first: how near
/// they once were says nothing of where the observers will go next.
pub(super) struct Claim(pub(super) Group);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.set_rank(Rank::LOWEST_WANTED);
    }
}

pub(super) struct Active {
    pub(super) reason: Reason,
    pub(super) base: Claim,
    /// The base's first asset. A tile seldom has another, and every walk asks whether each tile is
    /// ready, so this copy saves a cache miss a tile.
    first: Option<UntypedId>,
    rank: Rank,
    pub(super) name: AssetPath,
    /// The distance that ranks go by. It lags the apparent one by up to a step, so that a trembling
    /// camera does not have two regions take turns to evict each other's detail.
    anchor: f32,
    distance: f32,
    /// For each of the region's ladders.
    details: Vec<Detail>,
    pub(super) children: Children,
    /// For a child, how many times the tolerated error it mends. It lags as `anchor` does.
    pub(super) excess: f32,
    pub(super) reported: Reported,
}

#[derive(Default)]
struct Detail {
    /// The finer levels that are wanted.
    wanted: Vec<Claim>,
    /// Those that the ladder's index lists, once that is ready.
    listed: Option<Vec<(Spec, f32)>>,
}

pub(super) enum Children {
    Unwanted,
    /// Not all of them need be wanted.
    Found(Vec<RegionId>),
    /// They are not asked for again until they have been unwanted.
    Refused,
}

/// What events have said of a region so far.
#[derive(Default)]
pub(super) struct Reported {
    pub(super) phase: Phase,
    pub(super) is_shown: bool,
    /// The best level of each ladder.
    pub(super) levels: Vec<usize>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Phase {
    #[default]
    Unannounced,
    Loading,
    Ready,
    Failed,
}

impl Active {
    pub(super) fn new(
        region: &Region,
        reason: Reason,
        rank: Rank,
        sight: Sight,
        assets: &SharedAssets,
    ) -> Self {
        let name = region.name();
        let base = assets.group(&name, &mut region.specs(), rank);
        Self {
            reason,
            first: base.members().first().copied(),
            base: Claim(base),
            rank,
            name,
            anchor: sight.apparent.to_gain,
            distance: sight.distance,
            details: region.ladders.iter().map(|_| Detail::default()).collect(),
            children: Children::Unwanted,
            excess: 0.0,
            reported: Reported::default(),
        }
    }

    pub(super) fn rank(&self) -> Rank {
        self.rank
    }

    pub(super) fn set_rank(&mut self, rank: Rank, assets: &SharedAssets) {
        if rank == self.rank {
            return;
        }
        self.rank = rank;
        if rank.is_required() {
            self.base.0.require(rank, assets);
        } else {
            self.base.0.set_rank(rank);
        }
    }

    /// Takes in how the region now looks, and returns the steps of distance that its ranks go by.
    pub(super) fn follow(&mut self, reason: Reason, sight: Sight, step: f32) -> i32 {
        let apparent = sight.apparent.nearest(self.anchor);
        if (apparent - self.anchor).abs() >= step || reason != self.reason {
            self.anchor = apparent;
            let steps = ranks::steps(apparent, step);
            for detail in &self.details {
                for (level, claim) in detail.wanted.iter().enumerate() {
                    claim.0.set_rank(ranks::of_level(steps, level));
                }
            }
        }
        self.reason = reason;
        self.distance = sight.distance;
        ranks::steps(self.anchor, step)
    }

    /// Holds the finer levels that `sight` calls for, and lets go of the others.
    pub(super) fn choose_levels(
        &mut self,
        region: &Region,
        sight: Sight,
        steps: i32,
        assets: &SharedAssets,
    ) {
        let mut indexes = self.base.0.members()[region.required.len()..].iter();
        for ((_, ladder), Detail { wanted, listed }) in region.ladders.iter().zip(&mut self.details)
        {
            if let Some((_, list)) = &ladder.index {
                let index = *indexes.next().expect("each index is a member");
                *listed = listed.take().or_else(|| list(assets, index));
            }
            let levels = ladder.finer.iter().chain(listed.iter().flatten()).enumerate();
            let distance = if ladder.is_by_screen_size { sight.on_screen } else { sight.apparent };
            let reaches = |&(level, (_, within)): &(usize, &(_, f32))| {
                if level < wanted.len() {
                    distance.to_keep <= within * (1.0 + ladder.hysteresis)
                } else {
                    distance.to_gain <= *within
                }
            };
            let count = levels.clone().take_while(reaches).count();
            wanted.truncate(count);
            for (level, (spec, _)) in levels.take(count).skip(wanted.len()) {
                let rank = ranks::of_level(steps, level);
                wanted.push(Claim(assets.group(&self.name, &mut [spec].into_iter(), rank)));
            }
        }
    }

    pub(super) fn drop_levels(&mut self) {
        self.details.iter_mut().for_each(|detail| detail.wanted.clear());
    }

    /// The assets of all the finer levels that are wanted.
    pub(super) fn levels(&self) -> impl Iterator<Item = UntypedId> {
        self.details.iter().flat_map(|detail| &detail.wanted).map(|claim| claim.0.members()[0])
    }

    /// The finest of a ladder's finer levels that is wanted and ready, and its number.
    pub(super) fn finest(
        &self,
        ladder: usize,
        assets: &SharedAssets,
    ) -> Option<(usize, UntypedId)> {
        let wanted = self.details[ladder].wanted.iter().map(|claim| claim.0.members()[0]);
        let (finer, id) = wanted.enumerate().rfind(|&(_, id)| assets.is_ready(id))?;
        Some((finer + 1, id))
    }

    /// Whether its assets and coarsest levels can all be read.
    pub(super) fn is_ready(&self, assets: &SharedAssets) -> bool {
        // What is required is never evicted, so its assets, which may be many, need no second look.
        if self.rank.is_required() && self.reported.phase == Phase::Ready {
            return true;
        }
        let Some(first) = self.first else { return true };
        assets.is_ready(first) && self.base.0.members()[1..].iter().all(|&id| assets.is_ready(id))
    }

    /// Whether it has been asked for its children, and has none.
    pub(super) fn is_leaf(&self) -> bool {
        matches!(&self.children, Children::Found(children) if children.is_empty())
    }

    pub(super) fn children(&self) -> &[RegionId] {
        match &self.children {
            Children::Found(children) => children,
            Children::Unwanted | Children::Refused => &[],
        }
    }
}

/// A region that an observer requires, or that is wanted as detail of one, as of the last update.
#[derive(Clone, Copy)]
pub struct ActiveRegion<'a> {
    pub(super) id: RegionId,
    pub(super) region: &'a Region,
    pub(super) active: &'a Active,
}

impl<'a> ActiveRegion<'a> {
    /// The region's id.
    pub fn id(&self) -> RegionId {
        self.id
    }

    /// Its bounds.
    pub fn bounds(&self) -> Bounds {
        self.region.bounds
    }

    /// What it was [tagged](Region::tagged) with, if that is a `T`.
    pub fn tag<T: Any>(&self) -> Option<&'a T> {
        self.region.tag()
    }

    /// How far its bounds are from the nearest observer that requires it.
    pub fn distance(&self) -> f32 {
        self.active.distance
    }

    /// The [state of the group](Group::state) of its assets and coarsest levels.
    pub fn state(&self, assets: &SharedAssets) -> State {
        self.active.base.0.state(assets)
    }

    /// Why any of those have failed.
    pub fn errors<'b>(
        &self,
        assets: &'b SharedAssets,
    ) -> impl Iterator<Item = &'b AssetError> + use<'a, 'b> {
        self.active.base.0.members().iter().filter_map(|&id| assets.error(id))
    }

    /// The asset of an entry, or its coarsest level; `None` if there is no such entry of type `T`.
    pub fn asset<T: 'static>(&self, entry: usize) -> Option<AssetId<T>> {
        let is_type = self.region.required.get(entry)?.is::<T>();
        is_type.then(|| self.active.base.0.members()[entry].typed())
    }

    /// The finest level of an entry that is both wanted and ready, and its number.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut world = Streamer::new(100.0)?;
    /// # world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("low", "a box"));
    /// let levels = Levels::<String>::new("low").finer("missing", 50.0);
    /// let tower = world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).progressive(levels))?;
    /// world.update(&assets); // An observer stands in the region.
    /// assets.wait_until_idle(&mut ())?;
    ///
    /// let (level, model) = world.region(tower).unwrap().best::<String>(&assets, 0).unwrap();
    /// assert_eq!((level, model.as_str()), (0, "a box")); // It stands in for the finer level.
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn best<'b, T: Sync + 'static>(
        &self,
        assets: &'b SharedAssets,
        entry: usize,
    ) -> Option<(usize, &'b T)> {
        let (level, id) = self.best_id(assets, entry)?;
        Some((level, assets.get(id)?))
    }

    /// Like [`best`](Self::best), for an asset that is not `Sync` or has a placeholder: it gives
    /// the coarsest level even when that is not ready.
    pub fn best_id<T: 'static>(
        &self,
        assets: &SharedAssets,
        entry: usize,
    ) -> Option<(usize, AssetId<T>)> {
        let coarsest = self.asset(entry)?;
        let finest = self.ladder(entry).and_then(|ladder| self.active.finest(ladder, assets));
        Some(finest.map_or((0, coarsest), |(level, id)| (level, id.typed())))
    }

    /// The level that an entry would have at this distance, given time and room.
    pub fn wanted_level(&self, entry: usize) -> usize {
        self.ladder(entry).map_or(0, |ladder| self.active.details[ladder].wanted.len())
    }

    fn ladder(&self, entry: usize) -> Option<usize> {
        self.region.ladders.binary_search_by_key(&entry, |&(entry, _)| entry).ok()
    }
}

impl fmt::Debug for ActiveRegion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("ActiveRegion");
        debug.field("id", &self.id).field("bounds", &self.region.bounds).finish_non_exhaustive()
    }
}
