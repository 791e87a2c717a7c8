//! Compares the regions that are wanted with those that are held.

use super::active::{Active, Claim};
use super::grid::Grid;
use super::observer::Reason;
use super::slab::Slab;
use super::{ActiveRegion, Bounds, Observer, ObserverId, Point, Region, RegionId, StreamError};
use crate::assets::rank::{Class, Rank};
use crate::assets::{SharedAssets, State};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;

/// Priority changes this many times across a cell.
const STEPS_A_CELL: f32 = 4.0;

/// Holds the assets of the regions near its observers, nearest first, and lets go of the rest.
///
/// Use it with one manager. Dropping it releases everything.
pub struct Streamer {
    pub(super) regions: Slab<Region>,
    observers: Slab<Observer>,
    grid: Grid,
    active: BTreeMap<u32, Active>,
    /// The regions that have resident levels, which the next update claims.
    pub(super) residents: BTreeMap<u32, Option<Claim>>,
    has_new_residents: bool,
    wanted: Vec<(u32, Reason, f32)>,
}

impl Streamer {
    /// A world with no regions. `cell_size` is the width of a typical one; regions of any other
    /// size and place work too.
    pub fn new(cell_size: f32) -> Result<Self, StreamError> {
        if !(cell_size.is_normal() && cell_size > 0.0) {
            return Err(StreamError::CellSize);
        }
        Ok(Self {
            regions: Slab::new(),
            observers: Slab::new(),
            grid: Grid::new(cell_size),
            active: BTreeMap::new(),
            residents: BTreeMap::new(),
            has_new_residents: false,
            wanted: Vec::new(),
        })
    }

    /// Adds a region, at any time. Regions may overlap and share assets.
    pub fn add_region(&mut self, mut region: Region) -> Result<RegionId, StreamError> {
        region.check()?;
        region.required.shrink_to_fit();
        let (bounds, has_residents) = (region.bounds, region.residents().next().is_some());
        let id = self.regions.insert(region);
        self.grid.insert(id.index, &bounds);
        if has_residents {
            self.residents.insert(id.index, None);
            self.has_new_residents = true;
        }
        Ok(RegionId(id))
    }

    /// Removes a region and releases its assets.
    pub fn remove_region(&mut self, id: RegionId) -> Result<Region, StreamError> {
        let region = self.regions.remove(id.0).ok_or(StreamError::Removed)?;
        self.grid.remove(id.0.index, &region.bounds);
        self.active.remove(&id.0.index);
        self.residents.remove(&id.0.index);
        Ok(region)
    }

    /// Adds an observer. A region is required while any observer requires it.
    pub fn add_observer(&mut self, observer: Observer) -> Result<ObserverId, StreamError> {
        Ok(ObserverId(self.observers.insert(observer.checked()?)))
    }

    /// Removes an observer.
    pub fn remove_observer(&mut self, id: ObserverId) -> Result<Observer, StreamError> {
        self.observers.remove(id.0).ok_or(StreamError::Removed)
    }

    /// Moves an observer any distance. `velocity` is per second, and serves only to look ahead.
    pub fn move_observer<P: Into<Point>>(
        &mut self,
        id: ObserverId,
        position: P,
        velocity: P,
    ) -> Result<(), StreamError> {
        self.change(id, |observer| {
            (observer.position, observer.velocity) = (position.into(), velocity.into());
        })
    }

    /// Changes an observer's radii.
    pub fn set_radii(&mut self, id: ObserverId, load: f32, unload: f32) -> Result<(), StreamError> {
        self.change(id, |observer| (observer.load, observer.unload) = (load, unload))
    }

    fn change(
        &mut self,
        id: ObserverId,
        edit: impl FnOnce(&mut Observer),
    ) -> Result<(), StreamError> {
        let observer = self.observers.get_mut(id.0).ok_or(StreamError::Removed)?;
        let mut edited = *observer;
        edit(&mut edited);
        *observer = edited.checked()?;
        Ok(())
    }

    /// Requests, ranks and releases for where the observers now are. Call it before the tick.
    pub fn update(&mut self, assets: &SharedAssets) {
        self.claim_residents(assets);
        self.wanted.clear();
        for observer in self.observers.iter() {
            self.grid.near(&observer.reach(), |index| {
                let now = self.active.get(&index).map(|active| active.reason);
                let wants = observer.wants(&self.regions.at(index).1.bounds, now);
                self.wanted.extend(wants.map(|(reason, distance)| (index, reason, distance)));
            });
        }
        self.wanted.sort_unstable_by(|a, b| (a.0, a.1).cmp(&(b.0, b.1)).then(a.2.total_cmp(&b.2)));
        self.wanted.dedup_by_key(|wanted| wanted.0);

        self.active.retain(|index, _| self.wanted.binary_search_by_key(index, |at| at.0).is_ok());
        let step = self.grid.cell_size() / STEPS_A_CELL;
        for &(index, reason, distance) in &self.wanted {
            let (region, want) = (self.regions.at(index).1, (reason, distance));
            let active = self.active.entry(index);
            active
                .or_insert_with(|| Active::new(region, want, step, assets))
                .update(region, want, step, assets);
        }
    }

    fn claim_residents(&mut self, assets: &SharedAssets) {
        if core::mem::take(&mut self.has_new_residents) {
            for (&index, claim) in self.residents.iter_mut().filter(|(_, claim)| claim.is_none()) {
                let (region, last) =
                    (self.regions.at(index).1, Rank::new(Class::Required, i32::MIN));
                *claim = Some(Claim(assets.group(&region.name(), &mut region.residents(), last)));
            }
        }
    }

    /// The regions that were required at the last update, in a stable order.
    pub fn active(&self) -> impl Iterator<Item = ActiveRegion<'_>> {
        self.active.keys().filter_map(|&index| self.view(index))
    }

    /// A region, if it was required at the last update.
    pub fn region(&self, id: RegionId) -> Option<ActiveRegion<'_>> {
        self.regions.get(id.0).and_then(|_| self.view(id.0.index))
    }

    /// The middle of every region.
    pub fn centers(&self) -> impl Iterator<Item = Point> {
        self.regions.iter().map(|region| region.bounds.center())
    }

    /// Whether every region within `radius` of `place` is required and ready. To teleport, put an
    /// observer there and wait for this; [`state_at`](Self::state_at) also tells of failures.
    pub fn is_ready(&self, assets: &SharedAssets, place: impl Into<Point>, radius: f32) -> bool {
        self.state_at(assets, place, radius) == State::Ready
    }

    /// The state of the regions within `radius` of `place` together: unloaded if any is not
    /// required, and failed once all have ended and any has failed.
    pub fn state_at(&self, assets: &SharedAssets, place: impl Into<Point>, radius: f32) -> State {
        let place = place.into();
        if !place.is_finite() || radius.is_nan() {
            return State::Unloaded;
        }
        let states = self
            .within(place, radius)
            .into_iter()
            .map(|index| self.view(index).map_or(State::Unloaded, |region| region.state(assets)));
        states.fold(State::Ready, |all, state| match (all, state) {
            (State::Unloaded, _) | (_, State::Unloaded) => State::Unloaded,
            (State::Loading { bytes }, State::Loading { bytes: more }) => {
                State::Loading { bytes: bytes + more }
            }
            (State::Loading { .. }, _) | (_, State::Ready) | (State::Queued, State::Failed) => all,
            _ => state,
        })
    }

    /// The mean [progress](crate::assets::Group::progress) of the required regions, for a loading
    /// screen. It falls only when more regions become required.
    pub fn progress(&self, assets: &SharedAssets) -> f32 {
        let each = self.active().map(|region| region.active.base.0.progress(assets));
        let (sum, count) = each.fold((0.0, 0_u32), |(sum, n), done| (sum + f64::from(done), n + 1));
        if count == 0 { 1.0 } else { (sum / f64::from(count)) as f32 }
    }

    pub(super) fn within(&self, place: Point, radius: f32) -> Vec<u32> {
        let mut found = Vec::new();
        self.grid.near(&Bounds::around(place, place, radius), |index| found.push(index));
        found.retain(|&index| self.regions.at(index).1.bounds.distance(place) <= radius);
        found.sort_unstable();
        found.dedup();
        found
    }

    fn view(&self, index: u32) -> Option<ActiveRegion<'_>> {
        let active = self.active.get(&index).filter(|active| active.reason == Reason::Near)?;
        let (id, region) = self.regions.at(index);
        Some(ActiveRegion { id: RegionId(id), region, active })
    }
}

impl fmt::Debug for Streamer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streamer").field("active", &self.active.len()).finish_non_exhaustive()
    }
}
