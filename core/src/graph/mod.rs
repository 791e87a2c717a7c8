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
mod declarations;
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
mod send;

pub use access::{Access, Key, Read, SendAccess, Write};
pub use builder::{Dependency, GraphBuilder, NodeBuilder};
pub use error::{BuildError, Fault, FrameError};
pub use frame::Frame;
pub use profile::Profile;
pub use send::{SendGraph, ThreadBound};

use crate::jobs::Cost;
use crate::sync::{Arc, UnsafeCell};
use access::Loans;
use alloc::vec::Vec;
use body::Body;
use core::fmt;
use declarations::Declarations;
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
/// One that holds none can leave as a [`SendGraph`].
pub struct Graph {
    declared: Declarations,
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
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut graph = Graph::builder();
    /// let frames = graph.key::<u32>("frames");
    /// graph.node("count").run(frames.write(), |_, frames| *frames += 1);
    ///
    /// let mut count = 0;
    /// graph.build()?.frame().lend(frames, &mut count).run(&pool)?;
    /// assert_eq!(count, 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn builder() -> GraphBuilder {
        GraphBuilder::default()
    }

    /// `edges` must come from a check of `declared`, and `bodies` be those of its nodes.
    fn new(declared: Declarations, edges: Edges, mut bodies: Vec<Body>) -> Self {
        let level_edges = declared.by_levels.then(|| edges.with_level_barriers());
        let planned = level_edges.as_ref().unwrap_or(&edges);
        let order = planned.order();
        bodies.resize_with(planned.nodes(), Body::empty);
        Self {
            plan: Plan::new(planned, &order, &bodies),
            loans: Loans::new(declared.keys.len()),
            switched: Vec::with_capacity(declared.names.len()),
            is_switched: alloc::vec![false; declared.names.len()],
            costs: bodies.iter().map(|_| Default::default()).collect(),
            measured_frames: 0,
            declared,
            edges,
            level_edges,
            order,
            bodies,
        }
    }

    /// The node with this name. It searches, so keep the id.
    pub fn node(&self, name: &str) -> Option<NodeId> {
        let index = self.declared.names.iter().position(|node| node == name)?;
        Some(NodeId { graph: self.declared.id, index: index as u32 })
    }

    /// The first key with this name and type. It searches, so keep the key.
    pub fn find_key<T: ?Sized + 'static>(&self, name: &str) -> Option<Key<T>> {
        self.declared.find_key(name)
    }

    /// Adds the nodes and keys that `add` declares, and returns what it returns. Old keys and ids stay
    /// valid, and old nodes keep their state.
    ///
    /// A new node runs after the old barriers, except those that its own order puts it before. It costs
    /// as much as building the whole graph, and starts the [`profile`](Self::profile) afresh.
    ///
    /// ```
    /// # use framemill_core::{graph::Graph, jobs::{Config, Pool}};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut graph = Graph::builder();
    /// let score = graph.key::<u32>("score");
    /// graph.node("rules").run(score.write(), |_, score| *score += 1);
    /// let mut graph = graph.build()?;
    ///
    /// graph.extend(|graph| {
    ///     let score = graph.find_or_add_key::<u32>("score");
    ///     graph.node("bonus").after("rules").run(score.write(), |_, score| *score *= 10);
    /// })?;
    /// let mut points = 0;
    /// graph.frame().lend(score, &mut points).run(&pool)?;
    /// assert_eq!(points, 10);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    /// With every fault of the whole graph. It then stays as it was, as it does if `add` panics.
    ///
    /// # Panics
    /// If `add` replaces the builder with another.
    #[track_caller]
    pub fn extend<R>(&mut self, add: impl FnOnce(&mut GraphBuilder) -> R) -> Result<R, BuildError> {
        let old_nodes = self.declared.names.len();
        let mut builder = GraphBuilder::continuing(self.declared.clone());
        let identity = builder.identity.clone();
        let result = add(&mut builder);
        // Another builder's declarations would not say what the old bodies read and write.
        assert!(
            Arc::ptr_eq(&identity, &builder.identity),
            "`extend` must get its own builder back"
        );

        let GraphBuilder { mut declared, mut bodies, faults, .. } = builder;
        declared.fit_between_barriers(old_nodes);
        let edges = declared.check(faults)?;
        self.switch_all_on();
        bodies[..old_nodes].swap_with_slice(&mut self.bodies[..old_nodes]);
        *self = Self::new(declared, edges, bodies);
        Ok(result)
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Graph").field("nodes", &self.declared.names).finish_non_exhaustive()
    }
}
