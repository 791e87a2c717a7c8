//! All that has been said of a graph but its nodes' bodies, and the checking of it.

use super::access::KeyInfo;
use super::conflicts::{self, Touch};
use super::edges::Edges;
use super::{BuildError, Fault, Key, NodeId};
use alloc::collections::BTreeMap;
use alloc::{string::String, vec::Vec};
use core::any::TypeId;

#[derive(Clone, Default)]
pub(super) struct Declarations {
    pub(super) id: u32,
    pub(super) names: Vec<String>,
    pub(super) keys: Vec<KeyInfo>,
    pub(super) links: Vec<Link>,
    pub(super) touches: Vec<Touch>,
    pub(super) barriers: Vec<u32>,
    /// For each node, how many barriers it runs after. It runs before the others.
    pub(super) stages: Vec<u32>,
    pub(super) by_levels: bool,
}

/// An order that `node` declared against another.
#[derive(Clone)]
pub(super) struct Link {
    pub(super) node: u32,
    pub(super) side: Side,
    pub(super) other: Target,
}

/// Where a node runs, relative to the one that it names.
#[derive(Clone, Copy, Debug)]
pub(super) enum Side {
    After,
    Before,
}

#[derive(Clone, Debug)]
pub(super) enum Target {
    Id(NodeId),
    Name(String),
    NameIfPresent(String),
}

impl Declarations {
    pub(super) fn find_key<T: ?Sized + 'static>(&self, name: &str) -> Option<Key<T>> {
        let is_it = |key: &KeyInfo| key.name == name && key.data == TypeId::of::<T>();
        Some(Key::new(self.id, self.keys.iter().position(is_it)?))
    }

    /// Returns the edges, or `faults` and all further ones.
    pub(super) fn check(&self, mut faults: Vec<Fault>) -> Result<Edges, BuildError> {
        let mut pairs = self.resolve_links(&mut faults);
        pairs.extend(self.barrier_edges());
        let edges = Edges::new(self.names.len(), pairs);
        let order = edges.order();
        let name = |node: u32| self.names[node as usize].clone();
        let conflicts = if order.len() == edges.nodes() {
            conflicts::find(&edges, &order, self.touches.clone())
        } else {
            let groups = edges.groups();
            let cycles = edges.cycles(&groups).into_iter();
            faults.extend(
                cycles.map(|path| Fault::Cycle { path: path.into_iter().map(name).collect() }),
            );
            // Races among the other nodes are still worth knowing of.
            let group = |node: u32| groups[node as usize];
            let between = edges.pairs().map(|(from, to)| (group(from), group(to)));
            let acyclic = Edges::new(edges.nodes(), between.filter(|(a, b)| a != b).collect());
            let touches = self.touches.iter().filter(|touch| group(touch.node) == touch.node);
            conflicts::find(&acyclic, &acyclic.order(), touches.copied().collect())
        };
        faults.extend(conflicts.into_iter().map(|(first, second, key)| Fault::Conflict {
            first: name(first),
            second: name(second),
            key: self.keys[key as usize].name.clone(),
        }));
        if faults.is_empty() { Ok(edges) } else { Err(BuildError(faults)) }
    }

    /// Moves each node from `first_new` on to the latest stage that its links allow. Otherwise a node
    /// that is added to a built graph could never run before an old barrier.
    pub(super) fn fit_between_barriers(&mut self, first_new: usize) {
        // `check` reports the faults.
        let edges = Edges::new(self.names.len(), self.resolve_links(&mut Vec::new()));
        for node in edges.order().into_iter().rev() {
            if node as usize >= first_new && self.barriers.binary_search(&node).is_err() {
                let successors = edges.from(node).iter().map(|&next| self.stages[next as usize]);
                self.stages[node as usize] = successors.fold(self.stages[node as usize], u32::min);
            }
        }
    }

    /// Turns names into edges, noting the faults.
    fn resolve_links(&self, faults: &mut Vec<Fault>) -> Vec<(u32, u32)> {
        let nodes = self.names.len() as u32;
        let mut by_name: BTreeMap<&str, (u32, usize)> = BTreeMap::new();
        for (index, name) in (0..).zip(&self.names) {
            let (_, count) = by_name.entry(name).or_insert((index, 0));
            *count += 1;
            if *count == 2 {
                faults.push(Fault::DuplicateName { name: name.clone() });
            }
        }
        let named = |name: &str| by_name.get(name).map(|&(index, _)| index);
        let mut pairs = Vec::with_capacity(self.links.len());
        for &Link { node, side, ref other } in &self.links {
            let own_name = || self.names[node as usize].clone();
            let other = match other {
                Target::Id(id) if id.graph == self.id && id.index < nodes => Ok(Some(id.index)),
                Target::Id(_) => Err(Fault::ForeignId { node: own_name() }),
                Target::NameIfPresent(name) => Ok(named(name)),
                Target::Name(name) => match named(name) {
                    None => Err(Fault::UnknownName { node: own_name(), name: name.clone() }),
                    found => Ok(found),
                },
            };
            match (other, side) {
                (Ok(Some(other)), Side::After) => pairs.push((other, node)),
                (Ok(Some(other)), Side::Before) => pairs.push((node, other)),
                (Ok(None), _) => {}
                (Err(fault), _) => faults.push(fault),
            }
        }
        pairs
    }

    /// Barriers are ordered among themselves, so a node needs edges only to the two around its stage.
    fn barrier_edges(&self) -> impl Iterator<Item = (u32, u32)> {
        (0..).zip(&self.stages).flat_map(|(node, &stage)| {
            let (earlier, later) = self.barriers.split_at(stage as usize);
            let after = earlier.last().map(|&barrier| (barrier, node));
            // A barrier is the end of its own stage.
            let before = later.first().filter(|&&barrier| barrier != node);
            after.into_iter().chain(before.map(|&barrier| (node, barrier)))
        })
    }
}
