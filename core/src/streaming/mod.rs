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
mod cells;
mod cover;
mod error;
mod event;
mod explain;
mod grid;
mod importance;
mod observer;
mod ranks;
mod region;
mod slab;
mod space;
mod spatial;
mod streamer;
mod survey;
mod table;
mod tree;
mod view;

pub use active::ActiveRegion;
pub use error::StreamError;
pub use event::{Change, RegionEvent};
pub use explain::RegionExplanation;
pub use grid::{Grid, GridId};
pub use importance::Importance;
pub use observer::{Observer, ObserverId};
pub use region::{Levels, Refine, Region};
pub use space::{Bounds, Point};
pub use streamer::Streamer;
pub use survey::Overrun;
pub use table::RegionId;
pub use view::View;
