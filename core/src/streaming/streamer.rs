//! Compares the regions that are wanted with those that are held.

use super::active::{Active, Children, Claim};
use super::cells::Cells;
use super::event::Events;
use super::importance::{Sight, Watcher};
use super::observer::Reason;
use super::slab::Slab;
use super::table::{Entry, Origin, Table};
use super::tree::{self, Refiner};
use super::{ActiveRegion, Grid, GridId, Importance, Observer, ObserverId, Point, Region};
use super::{RegionEvent, RegionId, StreamError, cover, ranks};
use crate::assets::rank::{Class, Rank};
use crate::assets::{SharedAssets, State};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;
use core::mem::take;

/// Holds the assets of the regions near its observers, nearest first, and lets go of the rest.
///
/// Use it with one manager. Dropping it releases everything.
pub struct Streamer {
    pub(super) regions: Table,
    pub(super) grids: Slab<Cells>,
    watchers: Slab<Watcher>,
    /// The roots that the last update held, in order. Some may have been removed since.
    held: Vec<RegionId>,
    /// The roots that this update wants. It is kept only for its memory.
    wanted: Vec<Want>,
    /// The listed regions that have resident levels, which the next update claims.
    pub(super) residents: BTreeMap<RegionId, Option<Claim>>,
    has_new_residents: bool,
    must_rediscover: bool,
    events: Events,
}

#[derive(Clone, Copy)]
struct Want {
    id: RegionId,
    reason: Reason,
    sight: Sight,
}

/// What is in the world, and who looks at it.
impl Streamer {
    /// A world with no regions. `cell_size` is the width of a typical one; regions of any other
    /// size and place work too.
    ///
    /// ```
    /// # use framemill_core::streaming::*;
    /// let world = Streamer::new(100.0)?;
    /// assert_eq!(world.active().count(), 0);
    /// assert_eq!(Streamer::new(0.0).unwrap_err(), StreamError::CellSize);
    /// # Ok::<(), StreamError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `cell_size` is not finite and above zero.
    pub fn new(cell_size: f32) -> Result<Self, StreamError> {
        if !(cell_size.is_normal() && cell_size > 0.0) {
            return Err(StreamError::CellSize);
        }
        Ok(Self {
            regions: Table::new(cell_size),
            grids: Slab::new(),
            watchers: Slab::new(),
            held: Vec::new(),
            wanted: Vec::new(),
            residents: BTreeMap::new(),
            has_new_residents: false,
            must_rediscover: false,
            events: Events::default(),
        })
    }

    /// Adds a region, at any time. Regions may overlap and share assets.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// # let mut world = Streamer::new(100.0)?;
    /// let near = world.add_region(Region::new(Bounds::cell([0, 0], 100.0)))?;
    /// let far = world.add_region(Region::new(Bounds::cell([9, 0], 100.0)))?;
    /// world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// world.update(&assets);
    /// assert!(world.region(near).is_some() && world.region(far).is_none());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If its bounds are not finite or are swapped, its [`Levels`](super::Levels) have distances
    /// out of order or a negative distance or hysteresis, or it has children and an error that is
    /// negative or not a number.
    pub fn add_region(&mut self, region: Region) -> Result<RegionId, StreamError> {
        region.check()?;
        let has_residents = region.residents().next().is_some();
        let id = self.regions.insert(region, Origin::Listed);
        if has_residents {
            self.residents.insert(id, None);
            self.has_new_residents = true;
        }
        Ok(id)
    }

    /// Removes a region that was added with [`add_region`](Self::add_region), and releases its assets.
    ///
    /// # Errors
    ///
    /// If the region is already gone, or belongs to a grid or a tree.
    pub fn remove_region(&mut self, id: RegionId) -> Result<Region, StreamError> {
        if self.regions.get(id).ok_or(StreamError::Removed)?.origin != Origin::Listed {
            return Err(StreamError::NotListed);
        }
        tree::release(&mut self.regions, &mut self.events, id);
        self.residents.remove(&id);
        Ok(self.regions.remove(id))
    }

    /// Adds an endless grid, at any time. Grids may overlap each other and other regions.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// # let mut world = Streamer::new(10.0)?;
    /// world.add_grid(Grid::new([10.0; 2], |cell, bounds| Some(Region::new(bounds).tagged(cell))))?;
    /// world.add_observer(Observer::new([-995.0, 5.0], 1.0, 2.0))?;
    /// world.update(&assets);
    /// assert_eq!(world.active().next().unwrap().tag(), Some(&[-100_i64, 0]));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If its cell size is not finite and above zero, a [limit](Grid::limit) is invalid, or an
    /// observer's unload radius takes in more than 1,048,576 of its cells.
    pub fn add_grid(&mut self, grid: Grid) -> Result<GridId, StreamError> {
        grid.check()?;
        self.watchers.iter().try_for_each(|watcher| grid.check_radius(watcher.observer.unload))?;
        Ok(GridId(self.grids.insert(Cells::new(grid))))
    }

    /// Removes a grid and releases its assets.
    ///
    /// # Errors
    ///
    /// If the grid has already been removed.
    pub fn remove_grid(&mut self, id: GridId) -> Result<(), StreamError> {
        let mut cells = self.grids.remove(id.0).ok_or(StreamError::Removed)?;
        cells.forget_all(&mut self.regions, &mut self.events);
        Ok(())
    }

    /// Has the next update ask again for all cells and children, because their functions would now
    /// give other answers: after a file that lists children has been reloaded, say. Assets that are
    /// named again stay in memory, but every such region gets a new id, with the events for that.
    pub fn rediscover(&mut self) {
        self.must_rediscover = true;
    }

    /// Adds an observer. A region is required while any observer requires it.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// # let mut world = Streamer::new(100.0)?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)))?;
    /// world.add_region(Region::new(Bounds::cell([9, 0], 100.0)))?;
    /// world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// world.add_observer(Observer::new([950.0, 50.0], 20.0, 40.0))?; // a second player
    /// world.update(&assets);
    /// assert_eq!(world.active().count(), 2);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If its position is not finite, its radii are not finite with `0 <= load <= unload`, or its
    /// unload radius takes in more than 1,048,576 cells of a grid.
    pub fn add_observer(&mut self, observer: Observer) -> Result<ObserverId, StreamError> {
        let observer = self.checked(observer)?;
        Ok(ObserverId(
            self.watchers.insert(Watcher { observer, importance: Importance::default() }),
        ))
    }

    /// Removes an observer.
    ///
    /// # Errors
    ///
    /// If the observer has already been removed.
    pub fn remove_observer(&mut self, id: ObserverId) -> Result<Observer, StreamError> {
        Ok(self.watchers.remove(id.0).ok_or(StreamError::Removed)?.observer)
    }

    /// Moves an observer any distance. `velocity` is per second, and serves only to look ahead.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// # let mut world = Streamer::new(100.0)?;
    /// let town = world.add_region(Region::new(Bounds::cell([9, 0], 100.0)))?;
    /// let camera = world.add_observer(Observer::new([0.0, 50.0], 20.0, 40.0))?;
    /// world.move_observer(camera, [950.0, 50.0], [0.0, 0.0])?;
    /// world.update(&assets);
    /// assert!(world.region(town).is_some());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the observer has been removed, or the position or velocity is not finite.
    pub fn move_observer<P: Into<Point>>(
        &mut self,
        id: ObserverId,
        position: P,
        velocity: P,
    ) -> Result<(), StreamError> {
        self.change(id, |observer| {
            observer.position = position.into();
            observer.velocity = velocity.into();
        })
    }

    /// Changes an observer's radii.
    ///
    /// # Errors
    ///
    /// If the observer has been removed, or [`add_observer`](Self::add_observer) would refuse the
    /// radii.
    pub fn set_radii(&mut self, id: ObserverId, load: f32, unload: f32) -> Result<(), StreamError> {
        self.change(id, |observer| {
            observer.load = load;
            observer.unload = unload;
        })
    }

    /// Changes how an observer weighs regions. A region gets the detail that the most demanding
    /// observer asks for, so each of several views is an observer. [`Importance`] has an example.
    ///
    /// # Errors
    ///
    /// If the observer has been removed, or the error that `importance` tolerates is not finite and
    /// above zero.
    pub fn set_importance(
        &mut self,
        id: ObserverId,
        importance: Importance,
    ) -> Result<(), StreamError> {
        self.watchers.get_mut(id.0).ok_or(StreamError::Removed)?.importance =
            importance.checked()?;
        Ok(())
    }

    fn change(
        &mut self,
        id: ObserverId,
        edit: impl FnOnce(&mut Observer),
    ) -> Result<(), StreamError> {
        let mut observer = self.watchers.get(id.0).ok_or(StreamError::Removed)?.observer;
        edit(&mut observer);
        let observer = self.checked(observer)?;
        self.watchers.get_mut(id.0).ok_or(StreamError::Removed)?.observer = observer;
        Ok(())
    }

    fn checked(&self, observer: Observer) -> Result<Observer, StreamError> {
        let observer = observer.checked()?;
        self.grids.iter().try_for_each(|cells| cells.grid().check_radius(observer.unload))?;
        Ok(observer)
    }
}

/// The update.
impl Streamer {
    /// Requests the assets that the observers now need, sets their priorities, and releases the
    /// others. Call it once a frame, before the manager's tick.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new().with("town.txt", "Harbour"));
    /// # let mut world = Streamer::new(100.0)?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).asset::<String>("town.txt"))?;
    /// world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// world.update(&assets);
    /// assert!(world.progress(&assets) < 1.0);
    /// assets.wait_until_idle(&mut ())?; // A game ticks instead.
    /// assert_eq!(world.progress(&assets), 1.0);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn update(&mut self, assets: &SharedAssets) {
        let trace = assets.trace();
        let _span = trace.span_of("streaming", "update");
        self.claim_residents(assets);
        if take(&mut self.must_rediscover) {
            self.forget_discoveries();
        }
        for cells in self.grids.iter_mut() {
            let observers = self.watchers.iter().map(|watcher| &watcher.observer);
            cells.follow(observers, &mut self.regions, &mut self.events);
        }

        self.find_wanted();
        for id in self.held.drain(..) {
            let is_wanted = self.wanted.binary_search_by_key(&id, |want| want.id).is_ok();
            if !is_wanted && self.regions.get(id).is_some() {
                tree::release(&mut self.regions, &mut self.events, id);
            }
        }
        self.held.extend(self.wanted.iter().map(|want| want.id));
        for at in 0..self.wanted.len() {
            self.hold(self.wanted[at], assets);
        }
        self.events.publish();
        if trace.is_on() {
            trace.count("regions", self.held.len());
            trace.count("children in trees", self.regions.child_count());
        }
    }

    fn claim_residents(&mut self, assets: &SharedAssets) {
        if take(&mut self.has_new_residents) {
            for (&id, claim) in self.residents.iter_mut().filter(|(_, claim)| claim.is_none()) {
                let region = &self.regions[id].region;
                let rank = Rank::new(Class::Required, ranks::RESIDENT);
                *claim = Some(Claim(assets.group(&region.name(), &mut region.residents(), rank)));
            }
        }
    }

    fn forget_discoveries(&mut self) {
        for cells in self.grids.iter_mut() {
            cells.forget_all(&mut self.regions, &mut self.events);
        }
        self.held.retain(|&id| self.regions.get(id).is_some());
        for &id in &self.held {
            tree::forget_children(&mut self.regions, &mut self.events, id, Children::Unwanted);
        }
    }

    /// Lists in order the roots that any observer wants, each for its strongest reason.
    fn find_wanted(&mut self) {
        self.wanted.clear();
        for watcher in self.watchers.iter() {
            self.regions.near(&watcher.observer.reach(), |id| {
                let Entry { region, active, .. } = &self.regions[id];
                let now = active.as_ref().map(|active| active.reason);
                if let Some(reason) = watcher.observer.wants(&region.bounds, now) {
                    self.wanted.push(Want { id, reason, sight: watcher.look_at(region) });
                }
            });
        }
        self.wanted.sort_unstable_by_key(|want| (want.id, want.reason));
        self.wanted.dedup_by(|later, first| {
            if (later.id, later.reason) == (first.id, first.reason) {
                first.sight = first.sight.merge(later.sight);
            }
            later.id == first.id
        });
    }

    fn hold(&mut self, Want { id, reason, sight }: Want, assets: &SharedAssets) {
        let step = self.regions.cell_size() / ranks::STEPS_A_CELL;
        let Entry { region, active, .. } = &mut self.regions[id];
        if sight.is_faulty {
            self.events.refuse_importance(id, region);
        }
        let active = active.get_or_insert_with(|| {
            let rank = ranks::of_region(reason, ranks::steps(sight.apparent.to_gain, step));
            Box::new(Active::new(region, reason, rank, sight, assets))
        });
        let steps = active.follow(reason, sight, step);
        active.set_rank(ranks::of_region(reason, steps), assets);
        if reason == Reason::Ahead {
            active.drop_levels();
            return tree::withdraw(&mut self.regions, &mut self.events, id);
        }
        active.choose_levels(region, sight, steps, assets);
        let Self { regions, events, watchers, .. } = self;
        Refiner { regions, events, watchers, assets }.refine(id);
        events.report(regions, id, assets);
    }
}

/// What there is to draw, and how far it has loaded.
impl Streamer {
    /// The regions that were required at the last update, in a stable order. The children in their
    /// trees are not among them: see [`cover`](Self::cover).
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// # let mut world = Streamer::new(100.0)?;
    /// for x in 0..10 {
    ///     world.add_region(Region::new(Bounds::cell([x, 0], 100.0)))?;
    /// }
    /// world.add_observer(Observer::new([50.0, 50.0], 100.0, 120.0))?;
    /// world.update(&assets);
    /// assert!(world.active().map(|region| region.distance()).eq([0.0, 50.0]));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn active(&self) -> impl Iterator<Item = ActiveRegion<'_>> {
        self.held.iter().filter_map(|&id| self.regions.active(id))
    }

    /// What to draw: the required regions that are ready, with each tree as fine as is wanted and
    /// ready. All their assets can be read. Children that replace a parent appear together, and the
    /// parent is then left out, so once a root is ready its place has no hole and no overlap.
    ///
    /// It includes what is out of view, for shadows and collisions. Cull it with
    /// [`View::sees`](super::View::sees).
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new().with("town.txt", "Harbour"));
    /// # let mut world = Streamer::new(100.0)?;
    /// # world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).asset::<String>("town.txt"))?;
    /// world.update(&assets); // An observer stands in the region.
    /// assert_eq!(world.cover(&assets).count(), 0);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(world.cover(&assets).count(), 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn cover<'a>(&'a self, assets: &SharedAssets) -> impl Iterator<Item = ActiveRegion<'a>> {
        self.active().flat_map(|root| cover::of_root(&self.regions, root.id, assets))
    }

    /// What the last update found changed: first what has gone, and then the rest, in the order of
    /// [`active`](Self::active) and down each tree. The next update replaces them.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// let mut world = Streamer::new(100.0)?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).tagged("the harbour"))?;
    /// world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    ///
    /// world.update(&assets);
    /// let changes: Vec<Change> = world.events().iter().map(RegionEvent::change).collect();
    /// assert_eq!(changes, [Change::Entered, Change::Ready, Change::Shown]);
    /// assert_eq!(world.events()[0].tag(), Some(&"the harbour"));
    /// # Ok::<(), StreamError>(())
    /// ```
    pub fn events(&self) -> &[RegionEvent] {
        self.events.published()
    }

    /// A region, if it was required at the last update, or wanted as a child in a tree.
    pub fn region(&self, id: RegionId) -> Option<ActiveRegion<'_>> {
        self.regions.active(id)
    }

    /// The middle of every region that was added with [`add_region`](Self::add_region).
    pub fn centers(&self) -> impl Iterator<Item = Point> {
        let listed = self.regions.roots().filter(|entry| entry.origin == Origin::Listed);
        listed.map(|entry| entry.region.bounds.center())
    }

    /// Whether every region within `radius` of `place` is required and ready. To teleport, put an
    /// observer there and wait for this; [`state_at`](Self::state_at) also tells of failures.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new().with("town.txt", "Harbour"));
    /// # let mut world = Streamer::new(100.0)?;
    /// # world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).asset::<String>("town.txt"))?;
    /// world.update(&assets); // An observer stands in the region.
    /// assert!(!world.is_ready(&assets, [50.0, 50.0], 10.0));
    /// assets.wait_until_idle(&mut ())?;
    /// assert!(world.is_ready(&assets, [50.0, 50.0], 10.0));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn is_ready(&self, assets: &SharedAssets, place: impl Into<Point>, radius: f32) -> bool {
        self.state_at(assets, place, radius) == State::Ready
    }

    /// The state of the regions within `radius` of `place` together: unloaded if any is not
    /// required, and failed once all have ended and any has failed.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new());
    /// # let mut world = Streamer::new(100.0)?;
    /// world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).asset::<String>("missing"))?;
    /// let gate = [50.0, 50.0];
    /// assert_eq!(world.state_at(&assets, gate, 10.0), State::Unloaded);
    ///
    /// world.add_observer(Observer::new(gate, 10.0, 10.0))?;
    /// world.update(&assets);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(world.state_at(&assets, gate, 10.0), State::Failed);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn state_at(&self, assets: &SharedAssets, place: impl Into<Point>, radius: f32) -> State {
        let place = place.into();
        if !place.is_finite() || radius.is_nan() {
            return State::Unloaded;
        }
        if !self.grids.iter().all(|cells| cells.are_known_within(place, radius)) {
            return State::Unloaded;
        }
        let state = |id| self.region(id).map_or(State::Unloaded, |region| region.state(assets));
        let states = self.regions.within(place, radius).into_iter().map(state);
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
    /// screen. It can fall only when an update changes which regions are required.
    pub fn progress(&self, assets: &SharedAssets) -> f32 {
        let each = self.active().map(|region| region.active.base.0.progress(assets));
        let (sum, count) = each.fold((0.0, 0_u32), |(sum, n), done| (sum + f64::from(done), n + 1));
        if count == 0 { 1.0 } else { (sum / f64::from(count)) as f32 }
    }
}

impl fmt::Debug for Streamer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Streamer").field("active", &self.held.len()).finish_non_exhaustive()
    }
}
