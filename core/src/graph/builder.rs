//! Declaring a graph, and checking it.

use super::access::{KeyInfo, Level, Loans, Use};
use super::body::Body;
use super::conflicts::{self, Touch};
use super::edges::Edges;
use super::plan::Plan;
use super::{Access, BuildError, Fault, Graph, Key, NodeId, SendAccess};
use crate::jobs::Pool;
use alloc::collections::BTreeMap;
use alloc::{string::String, vec::Vec};
use core::any::TypeId;
use core::fmt;
use portable_atomic::{AtomicU32, Ordering};

/// Collects nodes and keys, in any order, for [`build`](Self::build) to check.
pub struct GraphBuilder {
    id: u32,
    names: Vec<String>,
    bodies: Vec<Body>,
    keys: Vec<KeyInfo>,
    links: Vec<Link>,
    touches: Vec<Touch>,
    barriers: Vec<u32>,
    faults: Vec<Fault>,
    by_levels: bool,
}

/// An order that `node` declared against another.
struct Link {
    node: u32,
    side: Side,
    other: Dependency,
}

/// Where a node runs, relative to the one that it names.
#[derive(Clone, Copy, Debug)]
enum Side {
    After,
    Before,
}

/// Another node, by name or by [`NodeId`].
#[derive(Clone, Debug)]
pub struct Dependency(Target);

#[derive(Clone, Debug)]
enum Target {
    Id(NodeId),
    Name(String),
}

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
    links: Vec<(Side, Dependency)>,
    declared: Vec<Use>,
}

impl Default for GraphBuilder {
    fn default() -> Self {
        static GRAPHS: AtomicU32 = AtomicU32::new(0);
        Self {
            id: GRAPHS.fetch_add(1, Ordering::Relaxed),
            names: Vec::new(),
            bodies: Vec::new(),
            keys: Vec::new(),
            links: Vec::new(),
            touches: Vec::new(),
            barriers: Vec::new(),
            faults: Vec::new(),
            by_levels: false,
        }
    }
}

impl GraphBuilder {
    /// Makes a key for data that each frame will lend. The name is for error messages.
    ///
    /// A key that nodes only declare, with [`reads`](NodeBuilder::reads) and
    /// [`writes`](NodeBuilder::writes), carries no data and is never lent: `key::<()>("velocities")`.
    pub fn key<T: ?Sized + 'static>(&mut self, name: impl Into<String>) -> Key<T> {
        let name = name.into();
        let data = TypeId::of::<T>();
        self.keys.push(KeyInfo { name, data, receivers: Vec::new(), needed: Level::None });
        Key::new(self.id, self.keys.len() - 1)
    }

    /// Starts a node.
    pub fn node(&mut self, name: impl Into<String>) -> NodeBuilder<'_> {
        NodeBuilder { graph: self, name: name.into(), links: Vec::new(), declared: Vec::new() }
    }

    /// Adds an empty node that runs after every node declared so far, and before every later one.
    pub fn barrier(&mut self, name: impl Into<String>) -> NodeId {
        let id = self.node(name).run((), |_, ()| {});
        self.barriers.push(id.index);
        id
    }

    /// Makes each level finish before the next starts; a node's level is its longest path from a
    /// root. By default a node starts as soon as its own inputs are done, which is never slower.
    /// Levels do not count as an order between nodes that conflict.
    pub fn by_levels(&mut self, by_levels: bool) -> &mut Self {
        self.by_levels = by_levels;
        self
    }

    /// Checks the graph and makes its plan. The same declarations always give the same plan.
    ///
    /// # Errors
    /// With every fault that was found.
    pub fn build(mut self) -> Result<Graph, BuildError> {
        let edges = self.resolve();
        let order = edges.order();
        let touches = core::mem::take(&mut self.touches);
        let name = |node: u32| self.names[node as usize].clone();
        let conflicts = if order.len() == edges.nodes() {
            conflicts::find(&edges, &order, touches)
        } else {
            let groups = edges.groups();
            let cycles = edges.cycles(&groups).into_iter();
            self.faults.extend(
                cycles.map(|path| Fault::Cycle { path: path.into_iter().map(name).collect() }),
            );
            // Races among the other nodes are still worth knowing of.
            let group = |node: u32| groups[node as usize];
            let between = edges.pairs().map(|(from, to)| (group(from), group(to)));
            let acyclic = Edges::new(edges.nodes(), between.filter(|(a, b)| a != b).collect());
            let touches = touches.into_iter().filter(|touch| group(touch.node) == touch.node);
            conflicts::find(&acyclic, &acyclic.order(), touches.collect())
        };
        self.faults.extend(conflicts.into_iter().map(|(first, second, key)| Fault::Conflict {
            first: name(first),
            second: name(second),
            key: self.keys[key as usize].name.clone(),
        }));
        if !self.faults.is_empty() {
            return Err(BuildError(self.faults));
        }
        let level_edges = self.by_levels.then(|| with_level_barriers(&edges, &order));
        let order = level_edges.as_ref().map_or(order, Edges::order);
        let planned = level_edges.as_ref().unwrap_or(&edges);
        self.bodies.resize_with(planned.nodes(), || Body::anywhere((), |_, ()| {}));
        let plan = Plan::new(planned, &order, &self.bodies);
        Ok(Graph {
            id: self.id,
            loans: Loans::new(self.keys.len()),
            switched: Vec::with_capacity(self.names.len()),
            is_switched: alloc::vec![false; self.names.len()],
            names: self.names,
            keys: self.keys,
            edges,
            level_edges,
            order,
            plan,
            costs: self.bodies.iter().map(|_| Default::default()).collect(),
            bodies: self.bodies,
            measured_frames: 0,
        })
    }

    /// Turns names and barriers into edges, noting the faults.
    fn resolve(&mut self) -> Edges {
        let nodes = self.names.len() as u32;
        let mut by_name: BTreeMap<&str, (u32, usize)> = BTreeMap::new();
        for (index, name) in (0..).zip(&self.names) {
            let (_, count) = by_name.entry(name).or_insert((index, 0));
            *count += 1;
            if *count == 2 {
                self.faults.push(Fault::DuplicateName { name: name.clone() });
            }
        }
        let mut pairs = Vec::with_capacity(self.links.len());
        for Link { node, side, other } in core::mem::take(&mut self.links) {
            let own_name = || self.names[node as usize].clone();
            let other = match other.0 {
                Target::Id(id) if id.graph == self.id && id.index < nodes => Ok(id.index),
                Target::Id(_) => Err(Fault::ForeignId { node: own_name() }),
                Target::Name(name) => match by_name.get(&*name) {
                    Some(&(index, _)) => Ok(index),
                    None => Err(Fault::UnknownName { node: own_name(), name }),
                },
            };
            match other {
                Ok(other) => pairs.push(match side {
                    Side::After => (other, node),
                    Side::Before => (node, other),
                }),
                Err(fault) => self.faults.push(fault),
            }
        }
        // Barriers are ordered among themselves, so each needs edges only as far as its neighbours.
        for (at, &barrier) in self.barriers.iter().enumerate() {
            let previous = at.checked_sub(1).map_or(0, |at| self.barriers[at]);
            let next = self.barriers.get(at + 1).map_or(nodes, |&next| next);
            pairs.extend((previous..barrier).map(|node| (node, barrier)));
            pairs.extend((barrier + 1..next).map(|node| (barrier, node)));
        }
        Edges::new(nodes as usize, pairs)
    }
}

/// The same nodes, and an extra one between each level and the next, with only those edges.
fn with_level_barriers(edges: &Edges, order: &[u32]) -> Edges {
    let reversed_order: Vec<u32> = order.iter().rev().copied().collect();
    let levels = edges.map(|(from, to)| (to, from)).heights(&reversed_order);
    let nodes = edges.nodes() as u32;
    let last = levels.iter().copied().max().unwrap_or(0);
    // The barrier after level `n` is node `nodes + n`.
    let mut pairs = Vec::new();
    for (node, &level) in (0..).zip(&levels) {
        pairs.extend((level > 0).then(|| (nodes + level - 1, node)));
        pairs.extend((level < last).then_some((node, nodes + level)));
    }
    Edges::new((nodes + last) as usize, pairs)
}

impl NodeBuilder<'_> {
    /// Starts only when `other` has finished. A name may be that of a node declared later.
    pub fn after(mut self, other: impl Into<Dependency>) -> Self {
        self.links.push((Side::After, other.into()));
        self
    }

    /// Finishes before `other` starts.
    pub fn before(mut self, other: impl Into<Dependency>) -> Self {
        self.links.push((Side::Before, other.into()));
        self
    }

    /// Is checked as a reader of `key`, without receiving it: for the parts of something, such as an
    /// ECS world, that does its own borrowing behind one shared reference.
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
    pub fn run<A, F>(self, access: A, body: F) -> NodeId
    where
        A: SendAccess,
        F: for<'a> FnMut(&Pool, A::Data<'a>) + Send + 'static,
    {
        self.add(access, Body::anywhere(access, body))
    }

    /// Adds the node, to run on the thread that runs the frame. Neither it nor its data need be
    /// `Send` or `Sync`.
    pub fn run_on_caller<A, F>(self, access: A, body: F) -> NodeId
    where
        A: Access,
        F: for<'a> FnMut(&Pool, A::Data<'a>) + 'static,
    {
        self.add(access, Body::on_caller(access, body))
    }

    fn add(self, access: impl Access, body: Body) -> NodeId {
        let Self { graph, name, links, declared } = self;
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
                    graph
                        .faults
                        .push(Fault::KeyTwice { node: name.clone(), key: key.name.clone() });
                }
            }
        } else {
            graph.faults.push(Fault::ForeignId { node: name.clone() });
        }
        let link = |(side, other)| Link { node, side, other };
        graph.links.extend(links.into_iter().map(link));
        graph.names.push(name);
        graph.bodies.push(body);
        NodeId { graph: graph.id, index: node }
    }
}

impl fmt::Debug for GraphBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GraphBuilder").field("nodes", &self.names).finish_non_exhaustive()
    }
}
