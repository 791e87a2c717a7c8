//! The manager's decisions: a state machine with no I/O, threads or clock of its own.
//!
//! It runs under one lock and so calls no user code but the `Eq` of settings.
//! Reads to start come out of `advance`, values
//! to decode out of `take_tasks`, and everything that a frame can see leaves as a [`Notice`], which
//! only a tick applies.
//!
//! The data structures (`queue`, `ledger`, `graph`, `eviction`, `blocked`, `flights`) know nothing
//! of each other. The rules that join them are `wants` (ranks), `load` (a load's steps), `reads`,
//! `decode` and `publish` (its stages), `room` (the budget) and `reload`.

mod blocked;
mod decode;
mod eviction;
mod flights;
mod graph;
mod inspect;
mod ledger;
mod load;
mod paged;
mod publish;
mod queue;
mod reads;
mod reload;
mod room;
mod thrash;
mod wants;

pub(crate) use decode::{Ask, Decoded, DecodedPart, Polled, Task, Work};
pub(crate) use graph::Tie;
pub(crate) use inspect::Activity;
pub(crate) use load::Attempt;
pub(crate) use publish::Finish;
pub(crate) use reads::Effects;

use super::index::{Index, KeyHash};
use super::key::{Key, KeyRef};
use super::node::{Hold, Node, Nodes};
use super::rank::Rank;
use super::registry::Registry;
use super::request::Spec;
use super::source::Sink;
use super::{AssetError, AssetPath, Event, Limits, Mounts, PathError, Size, Stats, UntypedId};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, VecDeque};
use alloc::vec::Vec;
use core::any::Any;
use core::cmp::Reverse;
use core::time::Duration;
use load::{Load, Step};
use paged::Paged;

/// A decoded asset of any type.
pub(crate) type Value = Box<dyn Any + Send>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Config {
    pub(crate) budget: Size,
    pub(crate) strict_budget: bool,
    pub(crate) strict_names: bool,
    pub(crate) limits: Limits,
    pub(crate) max_reads: usize,
    pub(crate) max_decodes: usize,
    pub(crate) retries: u32,
    pub(crate) backoff: Duration,
    pub(crate) timeout: Duration,
    pub(crate) capacity: usize,
}

/// A change to what frames see, or something to drop outside the lock.
pub(crate) enum Notice {
    /// A record was made; with the hash of its key, if it can be looked up.
    Born(Node, Option<KeyHash>),
    Forgotten(u32),
    /// A value to show: this one, or the one that the tick keeps for the attempt.
    Ready {
        attempt: Attempt,
        value: Option<Value>,
        replaces: Size,
        took: Duration,
    },
    /// A reloaded value for the tick to keep until its batch is swapped.
    Staged(Attempt, Value),
    /// The value that the tick keeps for this attempt will not be shown.
    Discarded(Attempt, Size),
    Failed(u32, AssetError),
    Unfailed(u32),
    Evicted(u32, Size),
    Trash(Value, Size),
    Event(Event),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Stage {
    #[default]
    Unloaded,
    Queued,
    Loading,
    /// In memory. It also has a load while it is being reloaded.
    Ready,
    Failed,
    Group,
}

#[derive(Default)]
struct Record {
    /// `None` while the slot is free.
    node: Option<Node>,
    load: Option<Box<Load>>,
    /// Its charge when ready; before that, what it is expected to take.
    size: Size,
    /// The highest of `own` and what its parents pass down.
    rank: Rank,
    /// What its handles ask for; with none, the priority at which it was last wanted.
    own: Rank,
    /// `None` if nothing can look it up.
    hash: Option<KeyHash>,
    stage: Stage,
    /// Its value came from code, so there is no file to read again.
    inserted: bool,
    reloading: bool,
    /// It is in `Machine::stale`, and whether its rank may have risen.
    stale: Option<bool>,
}

impl Record {
    fn node(&self) -> &Node {
        self.node.as_ref().expect("the record is in use")
    }

    fn key(&self) -> KeyRef<'_> {
        self.node().key()
    }

    fn load(&self) -> &Load {
        self.load.as_ref().expect("the record is loading")
    }

    fn load_mut(&mut self) -> &mut Load {
        self.load.as_mut().expect("the record is loading")
    }

    fn step(&self) -> Option<Step> {
        self.load.as_ref().map(|load| load.step)
    }

    /// All that is charged to it.
    fn holding(&self) -> Size {
        let resident = if self.stage == Stage::Ready { self.size } else { Size::ZERO };
        resident + self.load.as_ref().map_or(Size::ZERO, |load| load.charge)
    }
}

/// Attempts that are ready for a stage: highest rank first, then oldest.
type Lane = BinaryHeap<(Rank, Reverse<Attempt>)>;

pub(crate) struct Machine {
    config: Config,
    registry: Arc<Registry>,
    mounts: Mounts,
    sink: Arc<dyn Sink>,
    nodes: Nodes,
    /// The time of the last tick.
    now: Duration,
    /// Numbers attempts and queue entries, and dates loads.
    serial: u64,
    generation: u32,

    records: Paged<Record>,
    made: u32,
    free: Vec<u32>,
    index: Index,
    errors: BTreeMap<u32, AssetError>,
    /// The files besides its own that a record's last load depended on.
    inputs: BTreeMap<u32, Vec<AssetPath>>,
    interests: BTreeMap<u32, Vec<super::source::InterestGuard>>,
    retained: BTreeMap<u32, (u64, Hold)>,
    /// How often running loaders have named a record, whose id must stay good until they end.
    claimed: BTreeMap<u32, u32>,

    graph: graph::Graph,
    queue: queue::Queue,
    ledger: ledger::Ledger,
    eviction: eviction::EvictionOrder,
    blocked: blocked::Blocked,
    flights: flights::Flights,
    thrash: thrash::ThrashWatch,

    /// Records whose rank must be worked out again, then those whose stage must follow it, then
    /// those that may be forgotten.
    stale: VecDeque<u32>,
    touched: VecDeque<u32>,
    vacant: Vec<u32>,

    /// How many loads are at each step.
    steps: [usize; Step::COUNT],
    #[allow(clippy::vec_box)]
    spare_loads: Vec<Box<Load>>,
    readable: VecDeque<Attempt>,
    backing_off: Vec<(Duration, Attempt)>,
    runnable: Lane,
    finishable: Lane,
    publishable: VecDeque<Attempt>,
    /// Attempts given up while a decoder had their task, with their charge.
    abandoned: BTreeMap<Attempt, Size>,
    /// The batch of reloads that will be swapped together.
    reloading: Vec<u32>,

    decoders: usize,
    /// The manager is gone, and only reads and decoders under way still call.
    closed: bool,
    /// Some thread is handing reads to sources, and will look for more when it is done.
    dispatching: bool,
    /// Something has changed since room was last made.
    stirred: bool,
    /// Whether the next tick evicts all that is merely cached.
    purging: bool,
    /// The kinds of memory whose overrun has been reported.
    overrun: Size,
    /// The kinds of memory in which spare room is still being made.
    draining: Size,
    loads_at_drain: u64,
    misnamed: BTreeSet<AssetPath>,
    stats: Stats,
    notices: Vec<Notice>,
}

impl Machine {
    pub(crate) fn new(
        config: Config,
        registry: Arc<Registry>,
        mounts: Mounts,
        sink: Arc<dyn Sink>,
        first_generation: u32,
    ) -> Self {
        Self {
            config,
            registry,
            mounts,
            sink,
            nodes: Nodes::new(),
            now: Duration::ZERO,
            serial: 0,
            generation: first_generation,
            records: Paged::default(),
            made: 0,
            free: Vec::new(),
            index: Index::with_capacity(config.capacity),
            errors: BTreeMap::new(),
            inputs: BTreeMap::new(),
            interests: BTreeMap::new(),
            retained: BTreeMap::new(),
            claimed: BTreeMap::new(),
            graph: graph::Graph::default(),
            queue: queue::Queue::default(),
            ledger: ledger::Ledger::new(config.budget),
            eviction: eviction::EvictionOrder::default(),
            blocked: blocked::Blocked::default(),
            flights: flights::Flights::default(),
            thrash: thrash::ThrashWatch::default(),
            stale: VecDeque::new(),
            touched: VecDeque::new(),
            vacant: Vec::new(),
            steps: [0; Step::COUNT],
            spare_loads: Vec::new(),
            readable: VecDeque::new(),
            backing_off: Vec::new(),
            runnable: Lane::new(),
            finishable: Lane::new(),
            publishable: VecDeque::new(),
            abandoned: BTreeMap::new(),
            reloading: Vec::new(),
            decoders: 0,
            closed: false,
            dispatching: false,
            stirred: false,
            purging: false,
            overrun: Size::ZERO,
            draining: Size::ZERO,
            loads_at_drain: 0,
            misnamed: BTreeSet::new(),
            stats: Stats::default(),
            notices: Vec::new(),
        }
    }

    /// Hears from handles and the clock. Only a tick may call it, `make_room` and `take_notices`:
    /// they count on nobody acquiring a handle without the lock.
    pub(crate) fn begin_tick(&mut self, now: Duration) {
        self.now = now;
        self.hear_handles();
        self.check_deadlines();
        self.settle();
        self.drain_cache();
    }

    /// Forgets the records that nothing refers to, and hands over the notices.
    pub(crate) fn take_notices(&mut self) -> Vec<Notice> {
        for index in core::mem::take(&mut self.vacant) {
            if self.is_vacant(index) {
                self.forget(index);
            }
        }
        if self.stats.queued == 0 {
            self.spare_loads = Vec::new();
            if self.steps == [0; Step::COUNT] {
                self.shed_scratch();
            }
        }
        core::mem::take(&mut self.notices)
    }

    /// Stops every load, and returns what must be dropped outside the lock: suspended loaders
    /// refer to the machine, and would keep it alive.
    pub(crate) fn close(&mut self) -> Vec<Notice> {
        let trash = |node| self.notices.push(Notice::Trash(Box::new(node), Size::ZERO));
        self.nodes.inbox.close(trash);
        self.closed = true;
        (0..self.made).for_each(|index| self.abort(index));
        core::mem::take(&mut self.notices)
    }

    /// Gives back what a flood of requests left in the work lists.
    fn shed_scratch(&mut self) {
        const KEPT: usize = 64;
        self.queue = queue::Queue::default();
        self.publishable.clear();
        for list in [&mut self.stale, &mut self.touched] {
            list.shrink_to(KEPT);
        }
        self.publishable.shrink_to(KEPT);
        self.finishable.shrink_to(KEPT);
    }

    fn next_serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    /// The index of the record that `id` names, unless it is stale.
    fn resolve(&self, id: UntypedId) -> Option<u32> {
        (self.records.get(id.index)?.node.as_ref()?.id == id).then_some(id.index)
    }

    /// Finds or makes the record for a key.
    fn intern(&mut self, key: &Key, invalid: Option<PathError>) -> u32 {
        let (wanted, records) = (key.borrowed(), &self.records);
        let hash = wanted.hash();
        let found = self.index.find(hash, |index| records[index].key() == wanted);
        found.unwrap_or_else(|| self.create(key, invalid, Some(hash)))
    }

    /// Finds or makes the record for a request, and notes what it declares.
    fn intern_spec(&mut self, spec: &Spec) -> u32 {
        let root = self.intern(&spec.key, spec.invalid);
        let (mut next, mut later) = (Some((root, spec)), Vec::new());
        while let Some((index, spec)) = next {
            let record = &mut self.records[index];
            let undecoded = matches!(record.stage, Stage::Unloaded | Stage::Queued);
            if undecoded && record.size.is_zero() {
                record.size = spec.size;
            }
            if undecoded || record.step().is_some_and(Step::is_before_decoded) {
                for need in spec.needs.iter().flat_map(|needs| needs.iter()) {
                    let child = self.intern(&need.key, need.invalid);
                    if self.declare(index, child) {
                        later.push((child, need));
                    }
                }
            }
            next = later.pop();
        }
        root
    }

    fn create(&mut self, key: &Key, invalid: Option<PathError>, hash: Option<KeyHash>) -> u32 {
        let index = self.free.pop().unwrap_or_else(|| {
            self.records.grow_to(self.made);
            self.made += 1;
            self.made - 1
        });
        self.generation = self.generation.wrapping_add(1).max(1);
        let id = UntypedId { index, generation: self.generation };
        let node = self.nodes.make(key, invalid, id);
        self.notices.push(Notice::Born(node.clone(), hash));
        self.records[index] = Record { node: Some(node), hash, ..Record::default() };
        self.index.insert(index, |index| self.records[index].hash);
        self.stats.known += 1;
        index
    }

    fn is_vacant(&self, index: u32) -> bool {
        let record = &self.records[index];
        record.node.is_some()
            && matches!(record.stage, Stage::Unloaded | Stage::Group)
            && !record.rank.is_wanted()
            && !self.claimed.contains_key(&index)
            && self.graph.up(index).next().is_none()
    }

    fn forget(&mut self, index: u32) {
        debug_assert!(self.graph.first_down(index).is_none());
        // The tick's own reference to the node outlasts this one, so no settings drop here.
        let record = core::mem::take(&mut self.records[index]);
        self.index.remove(index, record.hash);
        self.inputs.remove(&index);
        self.interests.remove(&index);
        self.free.push(index);
        self.stats.known -= 1;
        self.notices.push(Notice::Forgotten(index));
    }
}
