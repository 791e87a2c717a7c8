//! What a part of the world consists of.

use super::slab::Id;
use super::{Bounds, StreamError};
use crate::assets::request::Spec;
use crate::assets::{AsRequest, AssetPath};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::marker::PhantomData;

/// Names a region of one [`Streamer`](super::Streamer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RegionId(pub(super) Id);

/// A box of the world and the assets that it needs. Its entries are numbered from 0 in the order
/// they are added. Their priority comes from distance, not from their requests.
#[derive(Clone)]
pub struct Region {
    pub(super) bounds: Bounds,
    /// The asset, or the coarsest level, of each entry.
    pub(super) required: Vec<Spec>,
    /// The entries that are progressive.
    pub(super) ladders: Vec<(usize, Box<Ladder>)>,
}

#[derive(Clone)]
pub(super) struct Ladder {
    pub(super) finer: Vec<(Spec, f32)>,
    pub(super) hysteresis: f32,
    pub(super) resident: bool,
}

impl Region {
    /// A region with no assets.
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, required: Vec::new(), ladders: Vec::new() }
    }

    /// Adds an entry that is one asset.
    #[must_use]
    pub fn asset<T: 'static>(mut self, request: impl AsRequest<T>) -> Self {
        self.required.push(request.wish().to_spec::<T>());
        self
    }

    /// Adds an entry whose detail follows distance.
    #[must_use]
    pub fn progressive<T>(mut self, levels: Levels<T>) -> Self {
        self.ladders.push((self.required.len(), Box::new(levels.ladder)));
        self.required.push(levels.coarsest);
        self
    }

    pub(super) fn check(&self) -> Result<(), StreamError> {
        let is_valid = |ladder: &Ladder| {
            ladder.hysteresis >= 0.0
                && ladder.finer.iter().all(|&(_, within)| within >= 0.0)
                && ladder.finer.is_sorted_by(|coarser, finer| coarser.1 > finer.1)
        };
        if !self.bounds.is_valid() {
            return Err(StreamError::Bounds);
        }
        self.ladders
            .iter()
            .all(|(_, ladder)| is_valid(ladder))
            .then_some(())
            .ok_or(StreamError::Levels)
    }

    /// The coarsest levels that stay in memory wherever the observers are.
    pub(super) fn residents(&self) -> impl Iterator<Item = &Spec> {
        let resident = self.ladders.iter().filter(|(_, ladder)| ladder.resident);
        resident.map(|&(entry, _)| &self.required[entry])
    }

    /// What explanations call it.
    pub(super) fn name(&self) -> AssetPath {
        AssetPath::unchecked(&alloc::format!("the region at {:?}", self.bounds.center().0))
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Region");
        debug.field("bounds", &self.bounds).field("entries", &self.required.len());
        debug.finish_non_exhaustive()
    }
}

/// The levels of a progressive asset, from coarse (level 0) to fine.
///
/// The coarsest is required. The others are optional: they load after everything required, nearest
/// first, and far ones give way to near ones when memory is short.
pub struct Levels<T> {
    coarsest: Spec,
    ladder: Ladder,
    asset: PhantomData<fn() -> T>,
}

impl<T: 'static> Levels<T> {
    /// Just the coarsest level.
    pub fn new(coarsest: impl AsRequest<T>) -> Self {
        let ladder = Ladder { finer: Vec::new(), hysteresis: 0.15, resident: false };
        Self { coarsest: coarsest.wish().to_spec::<T>(), ladder, asset: PhantomData }
    }

    /// Adds the next level, wanted while an observer is `within` that distance of the region.
    #[must_use]
    pub fn finer(mut self, request: impl AsRequest<T>, within: f32) -> Self {
        self.ladder.finer.push((request.wish().to_spec::<T>(), within));
        self
    }

    /// Sets how far beyond its distance a level stays wanted, as a share of it. The default is 0.15.
    #[must_use]
    pub fn hysteresis(mut self, share: f32) -> Self {
        self.ladder.hysteresis = share;
        self
    }

    /// Keeps the coarsest level in memory from the next update on, however far away it is.
    #[must_use]
    pub fn resident(mut self) -> Self {
        self.ladder.resident = true;
        self
    }
}

impl<T> Clone for Levels<T> {
    fn clone(&self) -> Self {
        Self { coarsest: self.coarsest.clone(), ladder: self.ladder.clone(), asset: PhantomData }
    }
}

impl<T> fmt::Debug for Levels<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finer = self.ladder.finer.iter().map(|(spec, _)| &spec.key);
        f.debug_list().entry(&self.coarsest.key).entries(finer).finish()
    }
}
