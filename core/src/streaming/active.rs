//! A region that is wanted: what it holds, and at which rank.

use super::observer::Reason;
use super::{Bounds, Region, RegionId};
use crate::assets::rank::{Class, Rank};
use crate::assets::{AssetId, AssetPath, Group, SharedAssets, State, UntypedId};
use alloc::vec::Vec;
use core::fmt;

/// Priorities count this many steps of distance at most, and this many levels within a step.
const MOST_STEPS: f32 = (1 << 19) as f32;
const LEVELS: i32 = 16;
/// Below the priority of every region, also once both are cached.
const DETAIL: i32 = -(1 << 20);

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
    name: AssetPath,
    /// The distance that ranks go by. It lags the true one by up to a step, so that a trembling
    /// camera does not have two regions take turns to evict each other's detail.
    anchor: f32,
    distance: f32,
    /// For each of the region's ladders, the finer levels that are wanted.
    details: Vec<Vec<Claim>>,
}

impl Active {
    pub(super) fn new(
        region: &Region,
        (reason, distance): (Reason, f32),
        step: f32,
        assets: &SharedAssets,
    ) -> Self {
        let (name, rank) = (region.name(), base_rank(reason, steps(distance, step)));
        let base = Claim(assets.group(&name, &mut region.required.iter(), rank));
        let details = region.ladders.iter().map(|_| Vec::new()).collect();
        Self { reason, base, name, anchor: distance, distance, details }
    }

    pub(super) fn update(
        &mut self,
        region: &Region,
        (reason, distance): (Reason, f32),
        step: f32,
        assets: &SharedAssets,
    ) {
        let moved = (distance - self.anchor).abs() >= step || reason != self.reason;
        (self.reason, self.distance) = (reason, distance);
        if moved {
            self.anchor = distance;
            let rank = base_rank(reason, steps(distance, step));
            if rank.is_required() {
                self.base.0.require(rank, assets);
            } else {
                self.base.0.set_rank(rank);
            }
        }
        let steps = steps(self.anchor, step);
        for ((_, ladder), wanted) in region.ladders.iter().zip(&mut self.details) {
            let reaches = |&(level, (_, within)): &(usize, &(_, f32))| {
                let slack = if level < wanted.len() { 1.0 + ladder.hysteresis } else { 1.0 };
                reason == Reason::Near && distance <= within * slack
            };
            let count = ladder.finer.iter().enumerate().take_while(reaches).count();
            wanted.truncate(count);
            for (level, claim) in wanted.iter().enumerate().filter(|_| moved) {
                claim.0.set_rank(detail_rank(steps, level));
            }
            for (level, (spec, _)) in ladder.finer[..count].iter().enumerate().skip(wanted.len()) {
                let rank = detail_rank(steps, level);
                wanted.push(Claim(assets.group(&self.name, &mut [spec].into_iter(), rank)));
            }
        }
    }
}

fn steps(distance: f32, step: f32) -> i32 {
    (distance / step).min(MOST_STEPS) as i32
}

fn base_rank(reason: Reason, steps: i32) -> Rank {
    Rank::new(if reason == Reason::Near { Class::Required } else { Class::Optional }, -steps)
}

fn detail_rank(steps: i32, level: usize) -> Rank {
    Rank::new(Class::Detail, DETAIL - steps * LEVELS - level.min(LEVELS as usize - 1) as i32)
}

/// A region that an observer requires, as of the last update.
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

    /// How far its bounds are from the nearest observer that requires it.
    pub fn distance(&self) -> f32 {
        self.active.distance
    }

    /// The [state of the group](Group::state) of its assets and coarsest levels.
    pub fn state(&self, assets: &SharedAssets) -> State {
        self.active.base.0.state(assets)
    }

    /// The asset of an entry, or its coarsest level; `None` if there is no such entry of type `T`.
    pub fn asset<T: 'static>(&self, entry: usize) -> Option<AssetId<T>> {
        let is_type = self.region.required.get(entry)?.is::<T>();
        is_type.then(|| self.active.base.0.members()[entry].typed())
    }

    /// The finest level of an entry that is both wanted and ready, and its number.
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
        let finest = self.finer(entry).enumerate().rfind(|&(_, id)| assets.is_ready(id));
        Some(finest.map_or((0, coarsest), |(level, id)| (level + 1, id.typed())))
    }

    /// The level that an entry would have at this distance, given time and room.
    pub fn wanted_level(&self, entry: usize) -> usize {
        self.finer(entry).len()
    }

    fn finer(
        &self,
        entry: usize,
    ) -> impl DoubleEndedIterator<Item = UntypedId> + ExactSizeIterator + 'a {
        let ladder = self.region.ladders.binary_search_by_key(&entry, |&(entry, _)| entry);
        let wanted = ladder.map_or(&[][..], |ladder| &self.active.details[ladder]);
        wanted.iter().map(|claim| claim.0.members()[0])
    }
}

impl fmt::Debug for ActiveRegion<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("ActiveRegion");
        debug.field("id", &self.id).field("bounds", &self.region.bounds).finish_non_exhaustive()
    }
}
