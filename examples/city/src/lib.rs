//! The city's game code. It knows no platform: `src/bin/city` runs it on the desktop, and the `web`
//! example in a browser.

pub mod layout;

mod block;
mod frame;
mod game;
mod portrait;
mod render;
mod scene;
mod sim;

pub use block::{BlockFile, Lot};
pub use game::{DEFAULT_BUDGET_MIB, DEFAULT_RADIUS, Game};
pub use portrait::portrait;
pub use sim::{Camera, Controls, STEP};
