//! Whoever the world must be loaded around.

use super::slab::Id;
use super::{Bounds, Point, StreamError};
use core::time::Duration;

/// Names an observer of one [`Streamer`](super::Streamer).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObserverId(pub(super) Id);

/// A camera, a player, or the far end of a teleport.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Observer {
    pub(super) position: Point,
    pub(super) velocity: Point,
    pub(super) load: f32,
    pub(super) unload: f32,
    look_ahead: Duration,
}

/// Why a region is wanted. The lesser reason wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reason {
    Near,
    Ahead,
}

impl Observer {
    /// An observer that requires a region once it is within `load_radius` of its bounds, and until
    /// it is beyond `unload_radius`.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let assets = Assets::builder(&pool).build();
    /// # let mut world = Streamer::new(100.0)?;
    /// let town = world.add_region(Region::new(Bounds::cell([0, 0], 100.0)))?;
    /// let camera = world.add_observer(Observer::new([0.0, 0.0], 20.0, 40.0))?;
    /// for (distance, is_required) in [(30.0, false), (10.0, true), (30.0, true), (50.0, false)] {
    ///     world.move_observer(camera, [-distance, 0.0], [0.0, 0.0])?;
    ///     world.update(&assets);
    ///     assert_eq!(world.region(town).is_some(), is_required);
    /// }
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn new(position: impl Into<Point>, load_radius: f32, unload_radius: f32) -> Self {
        Self {
            position: position.into(),
            velocity: Point::default(),
            load: load_radius,
            unload: unload_radius,
            look_ahead: Duration::ZERO,
        }
    }

    /// Also prefetches the regions that its velocity will bring within the load radius in `time`.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use core::time::Duration;
    /// # let mut assets = Assets::new(&pool, MemorySource::new().with("town.txt", "Harbour"));
    /// # let mut world = Streamer::new(100.0)?;
    /// world.add_region(Region::new(Bounds::cell([3, 0], 100.0)).asset::<String>("town.txt"))?;
    /// let car = Observer::new([0.0, 50.0], 20.0, 40.0).look_ahead(Duration::from_secs(5));
    /// let car = world.add_observer(car)?;
    /// world.move_observer(car, [0.0, 50.0], [70.0, 0.0])?;
    /// world.update(&assets);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!((world.active().count(), assets.stats().resident), (0, 1));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn look_ahead(self, time: Duration) -> Self {
        Self { look_ahead: time, ..self }
    }

    pub(super) fn checked(self) -> Result<Self, StreamError> {
        if !(self.position.is_finite() && self.velocity.is_finite()) {
            return Err(StreamError::NotFinite);
        }
        let ordered = 0.0 <= self.load && self.load <= self.unload && self.unload.is_finite();
        if ordered { Ok(self) } else { Err(StreamError::Radii) }
    }

    /// How far its velocity takes it in the look-ahead time.
    pub(super) fn travel(&self) -> Point {
        self.velocity.scaled(self.look_ahead.as_secs_f64())
    }

    /// Covers every region that it could want.
    pub(super) fn reach(&self) -> Bounds {
        Bounds::around(self.position, self.position.plus(self.travel()), self.unload)
    }

    /// Whether it wants a region, given why that is wanted now.
    pub(super) fn wants(&self, bounds: &Bounds, now: Option<Reason>) -> Option<Reason> {
        let distance = bounds.distance(self.position);
        if distance <= if now == Some(Reason::Near) { self.unload } else { self.load } {
            return Some(Reason::Near);
        }
        let towards = bounds.center().minus(self.position).dot(self.velocity);
        if towards <= 0.0 || self.look_ahead.is_zero() {
            return None;
        }
        let seconds =
            (towards / self.velocity.dot(self.velocity)).min(self.look_ahead.as_secs_f64());
        let nearest = bounds.distance(self.position.plus(self.velocity.scaled(seconds)));
        let radius = if now.is_some() { self.unload } else { self.load };
        (nearest <= radius).then_some(Reason::Ahead)
    }
}
