//! Declaring a graph.

use super::access::{KeyInfo, Level, Use};
use super::body::Body;
use super::conflicts::Touch;
use super::declarations::{Declarations, Link, Side, Target};
use super::{Access, BuildError, Fault, Graph, Key, NodeId, SendAccess};
use crate::jobs::Pool;
use crate::sync::Arc;
use alloc::{string::String, vec::Vec};
use core::any::TypeId;
use core::fmt;
use portable_atomic::{AtomicU32, Ordering};

/// Collects nodes and keys, in any order, for [`build`](Self::build) to check.
pub struct GraphBuilder {
    pub(super) declared: Declarations,
    pub(super) bodies: Vec<Body>,
    pub(super) faults: Vec<Fault>,
    /// Lets [`Graph::extend`] tell the builder that it lent from any other.
    pub(super) identity: Arc<()>,
}

/// Another node, by name or by [`NodeId`].
#[derive(Clone, Debug)]
pub struct Dependency(Target);

impl From<NodeId> for Dependency {
    fn from(id: NodeId) -> Self {
        Self(Target::Id(id))
    }
}

impl From<String> for Dependency {
    fn from(name: String) -> Self {
        Self(Target::Name(name))
    }
}

impl From<&str> for Dependency {
    fn from(name: &str) -> Self {
        Self(Target::Name(name.into()))
    }
}

impl From<&String> for Dependency {
    fn from(name: &String) -> Self {
        Self(Target::Name(name.clone()))
    }
}

/// One node's order and access. It joins the graph when it is given something to run.
#[must_use = "a node is added by `run` or `run_on_caller`"]
#[derive(Debug)]
pub struct NodeBuilder<'g> {
    graph: &'g mut GraphBuilder,
    name: String,
    links: Vec<(Side, Target)>,
    declared: Vec<Use>,
}

impl Default for GraphBuilder {
    fn default() -> Self {
        static GRAPHS: AtomicU32 = AtomicU32::new(0);
        let id = GRAPHS.fetch_add(1, Ordering::Relaxed);
        Self::continuing(Declarations { id, ..Declarations::default() })
    }
}

impl GraphBuilder {
    /// The nodes that are already `declared` get empty bodies.
    pub(super) fn continuing(declared: Declarations) -> Self {
        let bodies = declared.names.iter().map(|_| Body::empty()).collect();
        Self { declared, bodies, faults: Vec::new(), identity: Arc::new(()) }
    }

    /// Makes a key for data that each frame will lend. The name is for error messages, and for
    /// [`find_key`](Self::find_key).
    ///
    /// A key that nodes only declare, with [`reads`](NodeBuilder::reads) and
    /// [`writes`](NodeBuilder::writes), carries no data and is never lent: `key::<()>("velocities")`.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut graph = Graph::builder();
    /// let heights = graph.key::<[f32]>("heights"); // The type may be unsized.
    /// graph.node("erode").run(heights.write(), |_, heights| heights[0] -= 1.0);
    ///
    /// let mut terrain = vec![5.0, 2.0];
    /// graph.build()?.frame().lend(heights, &mut terrain).run(&pool)?;
    /// assert_eq!(terrain, [4.0, 2.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn key<T: ?Sized + 'static>(&mut self, name: impl Into<String>) -> Key<T> {
        let name = name.into();
        let data = TypeId::of::<T>();
        let keys = &mut self.declared.keys;
        keys.push(KeyInfo { name, data, receivers: Vec::new(), needed: Level::None });
        Key::new(self.declared.id, keys.len() - 1)
    }

    /// The first key with this name and type.
    pub fn find_key<T: ?Sized + 'static>(&self, name: &str) -> Option<Key<T>> {
        self.declared.find_key(name)
    }

    /// Finds the key with this name, or makes it: for plug-ins that agree on a name and a type, and do
    /// not know which of them comes first. If the name has another type, the build fails.
    ///
    /// ```
    /// # use framemill_core::graph::Graph;
    /// let mut graph = Graph::builder();
    /// let from_weather = graph.find_or_add_key::<f32>("wind");
    /// let from_foliage = graph.find_or_add_key::<f32>("wind");
    /// graph.node("gusts").run(from_weather.write(), |_, wind| *wind += 1.0);
    /// graph.node("sway").after_if_present("gusts").run(from_foliage.read(), |_, wind| {
    ///     println!("leaning by {wind}");
    /// });
    /// assert!(graph.build()?.find_key::<f32>("wind").is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn find_or_add_key<T: ?Sized + 'static>(&mut self, name: &str) -> Key<T> {
        if let Some(key) = self.find_key(name) {
            return key;
        }
        if self.declared.keys.iter().any(|key| key.name == name) {
            self.faults
                .push(Fault::KeyType { key: name.into(), asked: core::any::type_name::<T>() });
        }
        self.key(name)
    }

    /// Starts a node, which is added when it is given something to [`run`](NodeBuilder::run). No
    /// two nodes may have the same name.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut graph = Graph::builder();
    /// let log = graph.key::<Vec<&str>>("log");
    /// graph.node("draw").after("move").run(log.write(), |_, log| log.push("draw"));
    /// graph.node("move").run(log.write(), |_, log| log.push("move"));
    ///
    /// let mut order = Vec::new();
    /// graph.build()?.frame().lend(log, &mut order).run(&pool)?;
    /// assert_eq!(order, ["move", "draw"]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn node(&mut self, name: impl Into<String>) -> NodeBuilder<'_> {
        NodeBuilder { graph: self, name: name.into(), links: Vec::new(), declared: Vec::new() }
    }

    /// Adds an empty node that runs after every node declared so far, and before every later one.
    ///
    /// ```
    /// # use framemill_core::graph::*;
    /// let mut graph = Graph::builder();
    /// let world = graph.key::<u32>("world");
    /// graph.node("physics").run(world.write(), |_, world| *world += 1);
    /// graph.barrier("simulated");
    /// graph.node("render").run(world.read(), |_, world| println!("{world}"));
    /// assert!(graph.build().is_ok()); // Without the barrier, the two could race.
    /// ```
    pub fn barrier(&mut self, name: impl Into<String>) -> NodeId {
        let id = self.node(name).run((), |_, ()| {});
        self.declared.barriers.push(id.index);
        id
    }

    /// Makes each level finish before the next starts; a node's level is its longest path from a
    /// root. By default a node starts as soon as its own inputs are done, which is never slower.
    /// Levels do not count as an order between nodes that conflict.
    pub fn by_levels(&mut self, by_levels: bool) -> &mut Self {
        self.declared.by_levels = by_levels;
        self
    }

    /// Checks the graph and makes its plan. The same declarations always give the same plan.
    ///
    /// ```
    /// # use framemill_core::graph::*;
    /// let mut graph = Graph::builder();
    /// let score = graph.key::<u32>("score");
    /// graph.node("coins").run(score.write(), |_, score| *score += 1);
    /// graph.node("bonus").run(score.write(), |_, score| *score *= 2);
    ///
    /// let error = graph.build().unwrap_err();
    /// assert!(error.to_string().contains(r#""coins" and "bonus" could race on "score""#));
    /// ```
    ///
    /// # Errors
    /// With every fault that was found.
    pub fn build(self) -> Result<Graph, BuildError> {
        let edges = self.declared.check(self.faults)?;
        Ok(Graph::new(self.declared, edges, self.bodies))
    }
}

impl NodeBuilder<'_> {
    /// Starts only when `other` has finished. A name may be that of a node declared later.
    pub fn after(mut self, other: impl Into<Dependency>) -> Self {
        self.links.push((Side::After, other.into().0));
        self
    }

    /// Finishes before `other` starts.
    pub fn before(mut self, other: impl Into<Dependency>) -> Self {
        self.links.push((Side::Before, other.into().0));
        self
    }

    /// As [`after`](Self::after), if a node has this name, now or once the graph is extended.
    pub fn after_if_present(mut self, name: impl Into<String>) -> Self {
        self.links.push((Side::After, Target::NameIfPresent(name.into())));
        self
    }

    /// As [`before`](Self::before), if a node has this name, now or once the graph is extended.
    pub fn before_if_present(mut self, name: impl Into<String>) -> Self {
        self.links.push((Side::Before, Target::NameIfPresent(name.into())));
        self
    }

    /// Is checked as a reader of `key`, without receiving it: for the parts of something, such as an
    /// ECS world, that does its own borrowing behind one shared reference.
    ///
    /// ```
    /// # use framemill_core::graph::*;
    /// let mut graph = Graph::builder();
    /// let velocities = graph.key::<()>("velocities");
    /// graph.node("steer").writes(velocities).run((), |_, ()| {});
    /// graph.node("move").reads(velocities).run((), |_, ()| {});
    /// assert!(matches!(graph.build().unwrap_err().faults(), [Fault::Conflict { .. }]));
    /// ```
    pub fn reads<T: ?Sized>(mut self, key: Key<T>) -> Self {
        self.declared.push(key.used(Level::Shared));
        self
    }

    /// Is checked as a writer of `key`, without receiving it.
    pub fn writes<T: ?Sized>(mut self, key: Key<T>) -> Self {
        self.declared.push(key.used(Level::Exclusive));
        self
    }

    /// Adds the node, to run on any thread with the data that `access` asks for.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut graph = Graph::builder();
    /// let speed = graph.key::<f32>("speed");
    /// let cars = graph.key::<[f32]>("cars");
    /// graph.node("drive").run((speed.read(), cars.write()), |pool, (speed, cars)| {
    ///     pool.for_each(cars, 256, |x| *x += speed);
    /// });
    ///
    /// let mut xs = [0.0, 10.0];
    /// graph.build()?.frame().share(speed, &2.0).lend(cars, &mut xs).run(&pool)?;
    /// assert_eq!(xs, [2.0, 12.0]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run<A, F>(self, access: A, body: F) -> NodeId
    where
        A: SendAccess,
        F: for<'a> FnMut(&Pool, A::Data<'a>) + Send + 'static,
    {
        self.add(access, Body::anywhere(access, body))
    }

    /// Adds the node, to run on the thread that runs the frame. Neither it nor its data need be
    /// `Send` or `Sync`.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use std::{cell::Cell, rc::Rc};
    /// let draws = Rc::new(Cell::new(0)); // An `Rc` is not `Send`.
    /// let counter = draws.clone();
    /// let mut graph = Graph::builder();
    /// graph.node("present").run_on_caller((), move |_, ()| counter.set(counter.get() + 1));
    ///
    /// graph.build()?.frame().run(&pool)?;
    /// assert_eq!(draws.get(), 1);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn run_on_caller<A, F>(self, access: A, body: F) -> NodeId
    where
        A: Access,
        F: for<'a> FnMut(&Pool, A::Data<'a>) + 'static,
    {
        self.add(access, Body::on_caller(access, body))
    }

    fn add(self, access: impl Access, body: Body) -> NodeId {
        let Self { graph: builder, name, links, declared } = self;
        let graph = &mut builder.declared;
        let node = graph.names.len() as u32;
        let mut received = Vec::new();
        access.declare(&mut received);
        let uses = received.iter().chain(&declared);
        if uses.clone().all(|used| used.is_of(graph.id, &graph.keys)) {
            graph.touches.extend(uses.map(|used| Touch { key: used.key, node, level: used.level }));
            received.sort_unstable_by_key(|used| (used.key, used.level));
            for same_key in received.chunk_by(|a, b| a.key == b.key) {
                let strongest = same_key[same_key.len() - 1];
                let key = &mut graph.keys[strongest.key as usize];
                key.receivers.push((node, strongest.level));
                key.needed = key.needed.max(strongest.level);
                if same_key.len() > 1 && strongest.level == Level::Exclusive {
                    builder
                        .faults
                        .push(Fault::KeyTwice { node: name.clone(), key: key.name.clone() });
                }
            }
        } else {
            builder.faults.push(Fault::ForeignId { node: name.clone() });
        }
        let link = |(side, other)| Link { node, side, other };
        graph.links.extend(links.into_iter().map(link));
        graph.names.push(name);
        graph.stages.push(graph.barriers.len() as u32);
        builder.bodies.push(body);
        NodeId { graph: graph.id, index: node }
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder").field("nodes", &self.declared.names).finish_non_exhaustive()
    }
}
