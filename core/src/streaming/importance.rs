//! How much a region matters to an observer, and so how much detail it gets.

use super::{Observer, Point, Region, StreamError, View};
use crate::sync::Arc;
use alloc::boxed::Box;
use core::fmt;

/// The error that an observer tolerates for each unit of distance, unless it says otherwise. It is
/// about 15 pixels of 1,080 in a view of 60 degrees.
const DEFAULT_TOLERANCE: f32 = 1.0 / 64.0;

/// For each unit that a region lies outside a view, so much more error is tolerated, and it counts
/// as so much further away. Either way, detail that is straight behind is about four times as coarse.
const ERROR_OUTSIDE: f32 = 1.0 / 16.0;
const DISTANCE_OUTSIDE: f32 = 3.0;

/// The camera for which levels that go by screen size have their distances.
const PIXELS_A_RADIAN: f32 = 1024.0;

/// A view must turn this many radians further to give up detail than it had to turn to want it.
const TURN_HYSTERESIS: f32 = 0.15;

type Function = dyn Fn(&Region, Point) -> f32 + Send + Sync;

/// How an observer weighs regions: which load first, and which get detail. Whatever it says, the
/// regions within the observer's radius stay required.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*, streaming::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # let assets = Assets::builder(&pool).build();
/// # let mut world = Streamer::new(10.0)?;
/// let tower = |z| {
///     let levels = Levels::<Bytes>::new("low").finer("high", 150.0);
///     Region::new(Bounds::cell([0, 0, z], 10.0)).progressive(levels)
/// };
/// let ahead = world.add_region(tower(-11))?;
/// let behind = world.add_region(tower(10))?;
/// let camera = world.add_observer(Observer::new([0.0; 3], 500.0, 600.0))?;
///
/// // Each frame:
/// let view = View::perspective([0.0; 3], [0.0, 0.0, -1.0], [0.0, 1.0, 0.0], 1.0, [1920, 1080])?;
/// world.set_importance(camera, Importance::view(view, 16.0))?;
/// world.update(&assets);
/// assert_eq!(world.region(ahead).unwrap().wanted_level(0), 1);
/// assert_eq!(world.region(behind).unwrap().wanted_level(0), 0);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone)]
pub struct Importance {
    measure: Measure,
    /// In pixels for a view, and otherwise for each unit of distance.
    tolerance: f32,
}

#[allow(clippy::large_enum_variant, reason = "a view is set every frame, so it must not allocate")]
#[derive(Clone)]
enum Measure {
    Distance,
    View(View),
    Function(Arc<Function>),
}

impl Importance {
    /// By distance alone. A tree gets finer until its error is at most `tolerance` times its
    /// distance. The default is this, with a tolerance of 1/64.
    pub fn distance(tolerance: f32) -> Self {
        Self { measure: Measure::Distance, tolerance }
    }

    /// By what a camera sees. A tree gets finer until its error is at most `pixels` on the screen.
    /// The further a region is outside the view, the later it loads and the coarser it stays.
    pub fn view(view: View, pixels: f32) -> Self {
        Self { measure: Measure::View(view), tolerance: pixels }
    }

    /// Like [`distance`](Self::distance), where `distance` says how far a region counts as being
    /// from the observer's position: by the way through the doors, say. Infinity means no detail.
    pub fn function(
        tolerance: f32,
        distance: impl Fn(&Region, Point) -> f32 + Send + Sync + 'static,
    ) -> Self {
        let distance = Arc::from(Box::new(distance) as Box<Function>);
        Self { measure: Measure::Function(distance), tolerance }
    }

    pub(super) fn checked(self) -> Result<Self, StreamError> {
        let is_valid = self.tolerance.is_finite() && self.tolerance > 0.0;
        if is_valid { Ok(self) } else { Err(StreamError::Tolerance) }
    }
}

impl Default for Importance {
    fn default() -> Self {
        Self::distance(DEFAULT_TOLERANCE)
    }
}

impl fmt::Debug for Importance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = match self.measure {
            Measure::Distance => "distance",
            Measure::View(_) => "view",
            Measure::Function(_) => "function",
        };
        f.debug_struct("Importance").field("by", &by).field("tolerance", &self.tolerance).finish()
    }
}

/// An observer, and how it weighs regions.
pub(super) struct Watcher {
    pub(super) observer: Observer,
    pub(super) importance: Importance,
}

impl Watcher {
    pub(super) fn look_at(&self, region: &Region) -> Sight {
        let position = self.observer.position;
        let distance = region.bounds.distance(position);
        let tolerance = self.importance.tolerance;
        let at = |apparent: f32| Sight {
            distance,
            apparent: Band::exactly(apparent),
            on_screen: Band::exactly(apparent),
            tolerance: Band::exactly(apparent * tolerance),
            is_faulty: false,
        };
        match &self.importance.measure {
            Measure::Distance => at(distance),
            Measure::Function(function) => match function(region, position) {
                apparent if apparent >= 0.0 => at(apparent),
                _ => Sight { is_faulty: true, ..at(distance) },
            },
            Measure::View(view) => {
                let place = view.place(&region.bounds);
                let still_outside = (place.outside - TURN_HYSTERESIS * place.sweep).max(0.0);
                let band = |in_view: f32, rate: f32| Band {
                    to_gain: in_view + rate * place.outside,
                    to_keep: in_view + rate * still_outside,
                };
                Sight {
                    distance,
                    apparent: band(distance, DISTANCE_OUTSIDE),
                    on_screen: band(place.pixel * PIXELS_A_RADIAN, DISTANCE_OUTSIDE),
                    tolerance: band(tolerance * place.pixel, ERROR_OUTSIDE),
                    is_faulty: false,
                }
            }
        }
    }
}

/// How a region looks to observers. In each figure, less asks for more detail.
#[derive(Clone, Copy)]
pub(super) struct Sight {
    pub(super) distance: f32,
    /// The distance that ranks and levels go by.
    pub(super) apparent: Band,
    /// The distance at which it would look as large to a camera with `PIXELS_A_RADIAN`.
    pub(super) on_screen: Band,
    /// The most error that would not show.
    pub(super) tolerance: Band,
    /// Whether a user's function gave no distance, so that the true one stands in for it.
    pub(super) is_faulty: bool,
}

impl Sight {
    pub(super) const UNSEEN: Self = Self {
        distance: f32::INFINITY,
        apparent: Band::exactly(f32::INFINITY),
        on_screen: Band::exactly(f32::INFINITY),
        tolerance: Band::exactly(f32::INFINITY),
        is_faulty: false,
    };

    /// What satisfies both observers.
    pub(super) fn merge(self, other: Self) -> Self {
        Self {
            distance: self.distance.min(other.distance),
            apparent: self.apparent.min(other.apparent),
            on_screen: self.on_screen.min(other.on_screen),
            tolerance: self.tolerance.min(other.tolerance),
            is_faulty: self.is_faulty || other.is_faulty,
        }
    }
}

/// One figure as it counts for gaining detail, and as it counts for keeping it, which is no more.
/// The gap is what keeps a shaking view from changing anything.
#[derive(Clone, Copy)]
pub(super) struct Band {
    pub(super) to_gain: f32,
    pub(super) to_keep: f32,
}

impl Band {
    const fn exactly(value: f32) -> Self {
        Self { to_gain: value, to_keep: value }
    }

    fn min(self, other: Self) -> Self {
        Self { to_gain: self.to_gain.min(other.to_gain), to_keep: self.to_keep.min(other.to_keep) }
    }

    /// The figure in the band that is nearest to `value`.
    pub(super) fn nearest(self, value: f32) -> f32 {
        value.max(self.to_keep).min(self.to_gain)
    }
}
