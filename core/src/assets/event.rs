//! What a tick reports.

use super::{AssetError, AssetPath, Memory, Size, UntypedId};
use alloc::vec::Vec;

/// Something that happened in a tick. The path of a part ends in `#label`.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Event {
    /// An asset became ready.
    #[non_exhaustive]
    Loaded {
        /// The asset.
        id: UntypedId,
        /// Its path.
        path: AssetPath,
    },
    /// A load failed. If it was a reload, the asset keeps its last good value.
    #[non_exhaustive]
    Failed {
        /// The asset.
        id: UntypedId,
        /// Its path and the chain of causes.
        error: AssetError,
    },
    /// An asset that nothing required was taken out of memory.
    #[non_exhaustive]
    Evicted {
        /// The asset.
        id: UntypedId,
        /// Its path.
        path: AssetPath,
        /// The memory that this frees.
        size: Size,
    },
    /// An asset has a new value behind the same handles.
    #[non_exhaustive]
    Reloaded {
        /// The asset.
        id: UntypedId,
        /// Its path.
        path: AssetPath,
    },
    /// The required assets do not fit. It is sent once, and again only after they have fitted.
    #[non_exhaustive]
    OverBudget {
        /// The kind of memory.
        memory: Memory,
        /// Its budget in bytes.
        budget: u64,
        /// The assets that hold the most of it, with their bytes, largest first.
        largest: Vec<(AssetPath, u64)>,
    },
    /// An asset was evicted for the third time in quick succession.
    #[non_exhaustive]
    Thrashing {
        /// Its path.
        path: AssetPath,
    },
    /// A file was found under another letter case or Unicode form. It is sent once a name.
    #[non_exhaustive]
    Misnamed {
        /// The name in the request.
        requested: AssetPath,
        /// The name of the file.
        actual: AssetPath,
    },
    /// Events of earlier ticks piled up unread and were dropped.
    #[non_exhaustive]
    Dropped {
        /// How many.
        count: u64,
    },
}

/// The manager's figures at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The budget; `u64::MAX` where there is none.
    pub budget: Size,
    /// The bytes being read, reserved by loaders, resident or awaiting unload.
    pub charged: Size,
    /// The highest that `charged` has been.
    pub peak: Size,
    /// Assets that the manager has a record of, in any state, and groups.
    pub known: usize,
    /// Loads that wait for their turn or for room.
    pub queued: usize,
    /// Loads that are under way.
    pub loading: usize,
    /// Assets in memory, held or cached.
    pub resident: usize,
    /// Loads and reloads that ended ready.
    pub loads: u64,
    /// Loads and reloads that failed.
    pub failures: u64,
    /// Assets evicted.
    pub evictions: u64,
    /// Reads tried again after a transient error or a time-out.
    pub retries: u64,
    /// Bytes that sources delivered.
    pub bytes_read: u64,
}
