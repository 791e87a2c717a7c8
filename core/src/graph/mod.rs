//! The frame graph: named steps and the order between them, checked once and run every frame.
//!
//! The graph stores no game data. Nodes declare the [`Key`]s they read and write, each run borrows
//! the data behind them, and nodes get plain references. Two nodes that could race are a build error.
//!
//! ```
//! # use framemill_core::{graph::Graph, jobs::{Config, Pool}};
//! # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
//! let mut graph = Graph::builder();
//! let positions = graph.key::<[f32]>("positions");
//! let screen = graph.key::<String>("screen");
//!
//! graph.node("physics").run(positions.write(), |pool, positions| {
//!     pool.for_each(positions, 1024, |x| *x += 1.0);
//! });
//! graph.node("render").after("physics").run_on_caller(
//!     (positions.read(), screen.write()),
//!     |_, (positions, screen)| *screen = format!("{positions:?}"),
//! );
//! let mut graph = graph.build()?;
//!
//! let (mut world, mut text) = (vec![0.0, 2.0], String::new());
//! graph.frame().lend(positions, &mut world).lend(screen, &mut text).run(&pool)?;
//! assert_eq!(text, "[1.0, 3.0]");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod body;
mod builder;
mod conflicts;
mod dot;
mod edges;
mod error;
mod frame;
#[cfg(all(test, loom))]
mod loom_models;
mod plan;
mod profile;
mod ready;
mod run;

pub use access::{Access, Key, Read, SendAccess, Write};
pub use builder::{Dependency, GraphBuilder, NodeBuilder};
pub use error::{BuildError, Fault, FrameError};
pub use frame::Frame;
pub use profile::Profile;

use crate::jobs::Cost;
use crate::sync::UnsafeCell;
use access::{KeyInfo, Loans};
use alloc::{string::String, vec::Vec};
use body::Body;
use core::fmt;
use edges::Edges;
use plan::Plan;

/// Names a node of one graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId {
    graph: u32,
    index: u32,
}

/// A checked plan for a frame; see the [module](self).
///
/// It may hold closures that are bound to the calling thread, so it stays on the thread that built it.
pub struct Graph {
    id: u32,
    names: Vec<String>,
    keys: Vec<KeyInfo>,
    /// As declared.
    edges: Edges,
    /// The edges that the plan follows instead if it runs by levels. They pass through a barrier
    /// between each level and the next; those are numbered after the named nodes.
    level_edges: Option<Edges>,
    /// An order that respects the edges that the plan follows.
    order: Vec<u32>,
    plan: Plan,
    bodies: Vec<Body>,
    loans: Loans,
    /// The nodes that the current frame has switched off, even if it has switched them on again.
    switched: Vec<u32>,
    /// For each node, whether it is in `switched`.
    is_switched: Vec<bool>,
    measured_frames: u32,
    /// Each node's, summed over the measured frames.
    costs: Vec<UnsafeCell<Cost>>,
}

impl Graph {
    /// Starts an empty graph.
    pub fn builder() -> GraphBuilder {
        GraphBuilder::default()
    }

    /// The node with this name. It searches, so keep the id.
    pub fn node(&self, name: &str) -> Option<NodeId> {
        let index = self.names.iter().position(|node| node == name)?;
        Some(NodeId { graph: self.id, index: index as u32 })
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.names).finish_non_exhaustive()
    }
}
