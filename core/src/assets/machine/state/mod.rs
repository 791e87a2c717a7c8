//! The machine's data. Each owner keeps its fields private and its own invariants true, and knows
//! none of the others. One whose change has consequences elsewhere notes the record in a
//! [`DirtySet`](tables::DirtySet) of its own, so a rule cannot forget to.

pub(super) mod budget;
pub(super) mod clock;
pub(super) mod decoders;
pub(super) mod dependencies;
pub(super) mod edits;
pub(super) mod flights;
pub(super) mod inputs;
pub(super) mod lanes;
mod levels;
pub(super) mod loads;
pub(super) mod outages;
pub(super) mod outbox;
pub(super) mod records;
pub(super) mod reloaded;
pub(super) mod reloads;
pub(super) mod remakes;
pub(super) mod routing;
pub(super) mod scan;
pub(super) mod step;
pub(super) mod tables;
pub(super) mod traffic;

use super::protocol::Config;
use super::recipes::Recipes;
use crate::assets::identity::node::Nodes;
use crate::sync::Arc;

/// All the owners, for the rules that join most of them. A rule that needs few names those.
pub(crate) struct Owners {
    pub(super) config: Config,
    pub(super) recipes: Arc<Recipes>,
    pub(super) clock: clock::TickClock,
    pub(super) routing: routing::Routing,
    pub(super) nodes: Nodes,
    pub(super) records: records::Records,
    pub(super) dependencies: dependencies::Dependencies,
    pub(super) loads: loads::Loads,
    pub(super) flights: flights::Flights,
    pub(super) decoders: decoders::Decoders,
    pub(super) outages: outages::Outages,
    pub(super) budget: budget::Budget,
    pub(super) scan: scan::Scan,
    pub(super) reloaded: reloaded::Reloaded,
    pub(super) reloads: reloads::Reloads,
    pub(super) remakes: remakes::Remakes,
    pub(super) edits: edits::Edits,
    pub(super) outbox: outbox::Outbox,
}

/// How much more one kind of work may do before the lock is given up. Whatever can be asked of a
/// million records at once burns a unit for each, and goes on later where it stopped.
pub(crate) struct Fuel {
    left: usize,
    burnt: usize,
}

impl Fuel {
    /// Some tens of microseconds of work. The model test has only a few dozen records, and must
    /// still see every walk stop and go on.
    pub(super) const SLICE: usize = if cfg!(test) { 4 } else { 128 };

    pub(super) fn slice() -> Self {
        Self { left: Self::SLICE, burnt: 0 }
    }

    /// For the edges of one record. It covers most fans, and the rest is left to later slices.
    pub(super) fn fan() -> Self {
        Self { left: Self::SLICE / 4, burnt: 0 }
    }

    pub(super) fn unlimited() -> Self {
        Self { left: usize::MAX, burnt: 0 }
    }

    pub(super) fn remains(&self) -> bool {
        self.left > 0
    }

    pub(super) fn burn(&mut self, units: usize) {
        self.left = self.left.saturating_sub(units);
        self.burnt += units;
    }

    /// Burns a unit on the item that `next` gives. With no fuel left it does not ask for one.
    pub(super) fn take<T>(&mut self, next: impl FnOnce() -> Option<T>) -> Option<T> {
        let item = self.remains().then(next)??;
        self.burn(1);
        Some(item)
    }

    pub(super) fn burnt(&self) -> usize {
        self.burnt
    }
}
