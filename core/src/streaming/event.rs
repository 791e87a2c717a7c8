//! Telling the game what an update has changed.

use super::active::{Active, Phase};
use super::cover::{self, Draw};
use super::region::Tag;
use super::table::{Entry, Table};
use super::{Bounds, Region, RegionId, StreamError};
use crate::assets::SharedAssets;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::mem::take;

/// What has happened to a region. Every `Entered` is followed by one `Left`, and every `Shown` by
/// one `Hidden`, for as long as the streamer is updated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Change {
    /// An observer has come to require it. The children in a tree are never required.
    Entered,
    /// It has entered, and its assets and coarsest levels are ready.
    Ready,
    /// One of those has failed, and the others have ended. It may be a child in a tree.
    /// [`ActiveRegion::errors`](super::ActiveRegion::errors) says why.
    Failed,
    /// It has joined the [cover](super::Streamer::cover).
    Shown,
    /// The [best](super::ActiveRegion::best) level of a progressive entry has changed.
    Level {
        /// The entry's number.
        entry: usize,
        /// Its best level now.
        level: usize,
    },
    /// It is no longer in the cover.
    Hidden,
    /// No observer requires it any more, or it has been removed.
    Left,
    /// One of your functions gave bad input here: for this cell, for this region's children, or for
    /// its importance. The error is also logged.
    Refused(StreamError),
}

/// A change to a region. See [`Streamer::events`](super::Streamer::events).
#[derive(Clone)]
pub struct RegionEvent {
    id: RegionId,
    change: Change,
    bounds: Bounds,
    tag: Option<Tag>,
}

impl RegionEvent {
    /// The region's id, which finds nothing if the region is gone.
    pub fn id(&self) -> RegionId {
        self.id
    }

    /// What has happened.
    pub fn change(&self) -> Change {
        self.change
    }

    /// The region's bounds.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// What the region was [tagged](Region::tagged) with, if that is a `T`.
    pub fn tag<T: Any>(&self) -> Option<&T> {
        self.tag.as_deref()?.downcast_ref()
    }
}

impl fmt::Debug for RegionEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("RegionEvent");
        debug.field("id", &self.id).field("change", &self.change).field("bounds", &self.bounds);
        debug.finish_non_exhaustive()
    }
}

#[derive(Default)]
pub(super) struct Events {
    /// Those of the last update.
    published: Vec<RegionEvent>,
    /// What has gone since, and all else. What goes is told first, so that a game despawns a
    /// region's entities before it spawns those that take their place.
    departures: Vec<RegionEvent>,
    others: Vec<RegionEvent>,
    importance: Faults,
}

/// An importance function that is at fault is so for many regions in every update. It is reported
/// once for each run of such updates.
#[derive(Default)]
struct Faults {
    in_this_update: bool,
    in_the_last: bool,
}

impl Events {
    pub(super) fn published(&self) -> &[RegionEvent] {
        &self.published
    }

    pub(super) fn publish(&mut self) {
        self.published.clear();
        self.published.append(&mut self.departures);
        self.published.append(&mut self.others);
        self.importance.in_the_last = take(&mut self.importance.in_this_update);
    }

    fn push(&mut self, id: RegionId, region: &Region, change: Change) {
        let event = RegionEvent { id, change, bounds: region.bounds, tag: region.tag.clone() };
        match change {
            Change::Hidden | Change::Left => self.departures.push(event),
            _ => self.others.push(event),
        }
    }

    pub(super) fn refuse(&mut self, id: RegionId, region: &Region, error: StreamError) {
        log::error!("{}: {error}", region.name());
        self.push(id, region, Change::Refused(error));
    }

    pub(super) fn refuse_importance(&mut self, id: RegionId, region: &Region) {
        if !(self.importance.in_this_update || self.importance.in_the_last) {
            self.refuse(id, region, StreamError::Importance);
        }
        self.importance.in_this_update = true;
    }

    /// Takes back what has been said of a region that is no longer required or wanted.
    pub(super) fn depart(&mut self, id: RegionId, entry: &mut Entry) {
        let is_root = entry.parent().is_none();
        let Some(active) = &mut entry.active else { return };
        let reported = take(&mut active.reported);
        if reported.is_shown {
            self.push(id, &entry.region, Change::Hidden);
        }
        if is_root && reported.phase != Phase::Unannounced {
            self.push(id, &entry.region, Change::Left);
        }
    }

    /// Tells what has changed in the tree of a root that is required.
    pub(super) fn report(&mut self, regions: &mut Table, root: RegionId, assets: &SharedAssets) {
        let draw = cover::draw(regions, root, assets);
        self.report_subtree(regions, root, draw, assets);
    }

    fn report_subtree(
        &mut self,
        regions: &mut Table,
        id: RegionId,
        draw: Draw,
        assets: &SharedAssets,
    ) {
        let is_root = regions[id].parent().is_none();
        let Entry { region, active: Some(active), .. } = &mut regions[id] else { return };
        let mut tell = |change| self.push(id, region, change);

        if is_root && active.reported.phase == Phase::Unannounced {
            tell(Change::Entered);
        }
        let phase = phase_of(active, assets);
        match phase {
            _ if phase == active.reported.phase => {}
            Phase::Ready if is_root => tell(Change::Ready),
            Phase::Failed => tell(Change::Failed),
            _ => {}
        }
        active.reported.phase = phase;

        if draw.has_itself() != active.reported.is_shown {
            active.reported.is_shown = draw.has_itself();
            tell(if draw.has_itself() { Change::Shown } else { Change::Hidden });
        }

        if phase == Phase::Ready {
            active.reported.levels.resize(region.ladders.len(), 0);
            for (ladder, &(entry, _)) in region.ladders.iter().enumerate() {
                let level = active.finest(ladder, assets).map_or(0, |(level, _)| level);
                if level != active.reported.levels[ladder] {
                    active.reported.levels[ladder] = level;
                    tell(Change::Level { entry, level });
                }
            }
        }

        for position in 0..active.children().len() {
            let child = regions[id].children()[position];
            let of_child = if draw.has_children() {
                cover::draw(regions, child, assets)
            } else {
                Draw::Nothing
            };
            self.report_subtree(regions, child, of_child, assets);
        }
    }
}

fn phase_of(active: &Active, assets: &SharedAssets) -> Phase {
    if active.is_ready(assets) {
        Phase::Ready
    } else if active.base.0.is_done(assets) {
        Phase::Failed
    } else {
        Phase::Loading
    }
}
