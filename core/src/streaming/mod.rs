//! Which assets a world needs, from where its observers are.
//!
//! ```
//! # use framemill_core::{assets::*, jobs::*, streaming::*};
//! # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
//! # let mut assets = Assets::new(&pool, MemorySource::new().with("0.txt", "a meadow"));
//! let mut world = Streamer::new(100.0)?;
//! for x in 0..50 {
//!     let bounds = Bounds::cell([x, 0], 100.0);
//!     world.add_region(Region::new(bounds).asset::<String>(format!("{x}.txt")))?;
//! }
//! world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
//!
//! world.update(&assets);
//! assets.wait_until_idle(&mut ())?;
//! let here = world.active().next().and_then(|region| region.asset::<String>(0));
//! assert_eq!(assets.get(here.unwrap()).unwrap(), "a meadow");
//! # Ok::<(), BoxError>(())
//! ```

mod active;
mod grid;
mod observer;
mod region;
mod slab;
mod space;
mod streamer;
mod survey;

pub use active::ActiveRegion;
pub use observer::{Observer, ObserverId};
pub use region::{Levels, Region, RegionId};
pub use space::{Bounds, Point};
pub use streamer::Streamer;
pub use survey::Overrun;

/// Why a [`Streamer`] refused a value. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// A position or velocity is infinite or not a number.
    #[error("a position or velocity is infinite or not a number")]
    NotFinite,
    /// The radii are not finite with `0 <= load <= unload`.
    #[error("radii must be finite, with 0 <= load <= unload")]
    Radii,
    /// Bounds are not finite, or their corners are swapped.
    #[error("bounds must be finite, with no minimum above its maximum")]
    Bounds,
    /// Finer levels are not at ever shorter distances, or the hysteresis is negative.
    #[error("each finer level needs a shorter distance, and no distance or hysteresis is negative")]
    Levels,
    /// The cell size is not finite and above zero.
    #[error("the cell size must be finite and above zero")]
    CellSize,
    /// The id's region or observer has been removed.
    #[error("the region or observer has been removed")]
    Removed,
}
