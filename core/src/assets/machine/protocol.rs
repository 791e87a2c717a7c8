//! What crosses the manager's lock, in either direction.

use super::recipes::Recipe;
use crate::assets::identity::index::KeyHash;
use crate::assets::identity::key::Key;
use crate::assets::identity::node::Node;
use crate::assets::source::{Mount, Payload};
use crate::assets::{AssetError, AssetPath, BoxError, Event, Limits, Read, Size, UntypedId};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::ops::Range;
use core::pin::Pin;
use core::time::Duration;

/// A decoded asset of any type.
pub(crate) type Value = Box<dyn Any + Send>;

pub(crate) type DecodeFuture = Pin<Box<dyn Future<Output = Result<Decoded, AssetError>> + Send>>;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Config {
    pub(crate) budget: Size,
    pub(crate) strict_budget: bool,
    pub(crate) strict_names: bool,
    pub(crate) limits: Limits,
    pub(crate) reads_per_source: usize,
    pub(crate) total_reads: usize,
    /// How many background jobs decode.
    pub(crate) decoder_jobs: usize,
    /// How many threads decode at once, counting one that is blocked in `wait`.
    pub(crate) max_decodes: usize,
    pub(crate) retries: u32,
    pub(crate) backoff: Duration,
    pub(crate) timeout: Duration,
    pub(crate) capacity: usize,
}

/// The slot of a record, in the machine and in the store. Slots are used again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RecordId(pub(crate) u32);

impl RecordId {
    pub(crate) const FIRST: Self = Self(0);
    pub(crate) const LAST: Self = Self(u32::MAX);

    pub(crate) fn of(id: UntypedId) -> Self {
        Self(id.index)
    }

    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }

    pub(crate) fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

/// A mount's id. A later mount has a higher one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SourceId(pub(crate) u32);

/// One try at loading a record. Whatever comes back for an earlier try is dropped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Attempt {
    pub(crate) record: RecordId,
    pub(crate) serial: u32,
}

/// A change to what frames see. The tick applies each one before it lets go of the store, in order.
pub(crate) enum Notice {
    /// A record was made; with the hash of its key, if it can be looked up.
    Born(Node, Option<KeyHash>),
    /// The node may be the last owner of a user's settings.
    Forgotten(Node),
    /// A value to show: this one, or else the one that the tick keeps for the attempt.
    Ready {
        attempt: Attempt,
        value: Option<Value>,
        replaces: Size,
        took: Duration,
    },
    /// A value to keep until its batch of reloads is swapped: this one, or the one already kept.
    Staged(Attempt, Option<Value>),
    /// These staged values are to be shown in one step. The next `Ready` notices are theirs.
    Swap(Vec<Attempt>),
    /// The value that the tick keeps for this attempt will not be shown.
    Discarded(Attempt, Size),
    Failed(RecordId, AssetError),
    Unfailed(RecordId),
    Evicted(RecordId, Size),
    /// Something to drop outside the lock, and the charge to free afterwards.
    Trash(Value, Size),
    Event(Event),
}

/// What the machine wants done outside the lock.
#[derive(Default)]
pub(crate) struct Effects {
    /// Call `dispatched` once the sources have them.
    pub(crate) reads: Vec<(Mount, Vec<Read>)>,
    /// Only the owner gets these. It hands each back with `queue_saves`.
    pub(crate) saves: Vec<SaveOrder>,
    /// How many decoder jobs to start.
    pub(crate) decoders: usize,
    /// What came back after the last tick there will ever be.
    pub(crate) garbage: Vec<Notice>,
    /// How much bookkeeping was done: about one unit for each record or edge.
    pub(crate) units: usize,
}

impl Effects {
    pub(super) fn add_read(&mut self, mount: &Mount, read: Read) {
        match self.reads.iter_mut().rfind(|(known, _)| known.id == mount.id) {
            Some((_, reads)) => reads.push(read),
            None => self.reads.push((mount.clone(), alloc::vec![read])),
        }
    }
}

pub(crate) enum Work {
    /// The asset's file, and the bytes charged for it.
    Start(Payload, u64),
    Generate,
    Resume(DecodeFuture),
}

/// A load on loan to a decoder, which must bring it back with `polled`.
pub(crate) struct Task {
    pub(crate) attempt: Attempt,
    pub(crate) key: Key,
    pub(crate) recipe: Recipe,
    pub(crate) work: Work,
    /// The recipe does not tell, since a generated asset that has been saved is decoded instead.
    pub(crate) is_generating: bool,
}

pub(crate) enum Polled {
    /// The decoder ran out of time before it.
    Skipped(Work),
    Pending(DecodeFuture),
    Done(Result<Decoded, AssetError>),
}

/// A file, or a range of one.
#[derive(Clone)]
pub(crate) struct FileRange {
    pub(crate) path: AssetPath,
    pub(crate) range: Option<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Required,
    Optional,
}

pub(crate) struct Decoded {
    pub(crate) value: Value,
    pub(crate) size: Size,
    pub(crate) dependencies: Vec<(RecordId, Need)>,
    pub(crate) parts: Vec<DecodedPart>,
}

impl Decoded {
    pub(crate) fn plain(value: Value, size: Size) -> Self {
        Self { value, size, dependencies: Vec::new(), parts: Vec::new() }
    }
}

pub(crate) struct DecodedPart {
    pub(crate) record: RecordId,
    pub(crate) recipe: Recipe,
    pub(crate) decoded: Decoded,
}

/// A decoded value on loan to the tick, which keeps it, or what a finisher makes of it, until a
/// notice says what to do with it.
pub(crate) struct Finish {
    pub(crate) attempt: Attempt,
    pub(crate) finisher: usize,
    pub(crate) name: AssetPath,
    pub(crate) input: Value,
}

/// What has become of values that the tick was told to free, in bytes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Departures {
    /// They are pinned, and so stay for now.
    pub(crate) pinned: Size,
    /// Their last pin has gone, and they are on their way out again.
    pub(crate) unpinned: Size,
    pub(crate) freed: Size,
}

/// Which of an asset's values is meant.
#[derive(Clone, Copy)]
pub(crate) enum Which {
    Shown,
    /// The one that waits for its batch of reloads.
    Staged(Attempt),
}

/// A save of the version that is shown now. Whoever has it must end it with `saved`.
pub(crate) struct SaveOrder {
    pub(crate) id: UntypedId,
    pub(crate) saver: usize,
    pub(crate) path: AssetPath,
    pub(crate) sink: Mount,
}

/// A user's encoder, with a pin of the version that it is to encode.
pub(crate) type Encode = Box<dyn FnOnce(&AssetPath) -> Result<Vec<u8>, BoxError> + Send>;

pub(crate) struct SaveTask {
    pub(crate) order: SaveOrder,
    pub(crate) encode: Encode,
}
