//! What a tick reports.

use super::identity::key::TypeInfo;
use super::identity::node::Node;
use super::{AssetError, AssetId, AssetPath, Memory, Size, UntypedId};
use alloc::vec::Vec;
use core::any::TypeId;
use core::fmt;
use core::hash::{Hash, Hasher};

/// Something that happened in a tick, which displays as a line for a log. The path of a part ends
/// in `#label`.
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
        /// Its type.
        asset_type: AssetType,
    },
    /// A load failed. If it was a reload, the asset keeps its last good value.
    #[non_exhaustive]
    Failed {
        /// The asset.
        id: UntypedId,
        /// Its path and the chain of causes.
        error: AssetError,
        /// Its type.
        asset_type: AssetType,
    },
    /// An asset that nothing required was taken out of memory.
    #[non_exhaustive]
    Evicted {
        /// The asset.
        id: UntypedId,
        /// Its path.
        path: AssetPath,
        /// Its type.
        asset_type: AssetType,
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
        /// Its type.
        asset_type: AssetType,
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
    /// A version of an edited asset has reached its sink.
    #[non_exhaustive]
    Saved {
        /// The asset.
        id: UntypedId,
        /// Its path.
        path: AssetPath,
        /// Its type.
        asset_type: AssetType,
    },
    /// A save failed. The asset stays in memory, and the save is tried again without more events.
    #[non_exhaustive]
    SaveFailed {
        /// The asset.
        id: UntypedId,
        /// Its path and the cause.
        error: AssetError,
        /// Its type.
        asset_type: AssetType,
    },
    /// An asset was to be reloaded, but keeps its unsaved edits. To take the file's version
    /// instead, call [`discard_edits`](super::Assets::discard_edits).
    #[non_exhaustive]
    ReloadSkipped {
        /// The asset.
        id: UntypedId,
        /// Its path.
        path: AssetPath,
        /// Its type.
        asset_type: AssetType,
    },
}

impl Event {
    /// The asset that the event is about, if it names one and that is a `T`.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::builder(&pool).build();
    /// let title = assets.add(String::from("Harbour"), Size::ZERO);
    /// let event = assets.events().next().unwrap();
    /// assert_eq!(event.asset::<String>(), Some(title.id()));
    /// assert_eq!(event.asset::<Bytes>(), None);
    /// assert!(event.to_string().ends_with("has loaded"));
    /// ```
    pub fn asset<T: 'static>(&self) -> Option<AssetId<T>> {
        match self {
            Self::Loaded { id, asset_type, .. }
            | Self::Failed { id, asset_type, .. }
            | Self::Evicted { id, asset_type, .. }
            | Self::Saved { id, asset_type, .. }
            | Self::SaveFailed { id, asset_type, .. }
            | Self::ReloadSkipped { id, asset_type, .. }
            | Self::Reloaded { id, asset_type, .. } => asset_type.is::<T>().then(|| id.typed()),
            _ => None,
        }
    }
}

impl fmt::Display for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Loaded { path, .. } => write!(f, "{path} has loaded"),
            Self::Failed { error, .. } => write!(f, "{error}"),
            Self::Evicted { path, size, .. } => write!(f, "{path} was evicted, which frees {size}"),
            Self::Reloaded { path, .. } => write!(f, "{path} was reloaded"),
            Self::OverBudget { memory, budget, largest } => write!(
                f,
                "the required assets do not fit the {memory:?} budget of {budget} bytes; \
                 the largest are {largest:?}"
            ),
            Self::Thrashing { path } => write!(
                f,
                "{path} keeps being evicted and loaded again; raise the budget or the unload radius"
            ),
            Self::Misnamed { requested, actual } => {
                write!(f, "{requested:?} was found as {actual:?}; a web server would not find it")
            }
            Self::Dropped { count } => write!(f, "{count} events were not read, and were dropped"),
            Self::Saved { path, .. } => write!(f, "{path} was saved"),
            Self::SaveFailed { error, .. } => write!(f, "an edit could not be saved: {error}"),
            Self::ReloadSkipped { path, .. } => {
                write!(f, "{path} was not reloaded, since it has edits that are not saved")
            }
        }
    }
}

/// The type that an asset was requested as.
#[derive(Clone, Copy, PartialEq)]
pub struct AssetType(&'static TypeInfo);

impl AssetType {
    pub(crate) fn of_node(node: &Node) -> Self {
        Self(node.key().ty)
    }

    /// Whether it is `T`.
    pub fn is<T: 'static>(self) -> bool {
        self.0.id == TypeId::of::<T>()
    }

    /// Its id, for a table of types.
    pub fn id(self) -> TypeId {
        self.0.id
    }

    /// Its name, as [`core::any::type_name`] gives it.
    pub fn name(self) -> &'static str {
        self.0.name()
    }
}

impl Eq for AssetType {}

impl Hash for AssetType {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id().hash(state);
    }
}

impl fmt::Debug for AssetType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The manager's figures at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The budget; `u64::MAX` where there is none.
    pub budget: Size,
    /// The bytes being read, reserved by loaders, resident, being saved, pinned or awaiting unload.
    pub charged: Size,
    /// The highest that `charged` has been.
    pub peak: Size,
    /// The part of `charged` that is old versions, which only their [pins](super::Pinned) keep.
    pub pinned: Size,
    /// Assets that the manager has a record of, in any state, and groups.
    pub known: usize,
    /// Loads that wait for their turn or for room.
    pub queued: usize,
    /// Loads that are under way.
    pub loading: usize,
    /// Assets in memory, held or cached.
    pub resident: usize,
    /// Assets with edits that are not saved.
    pub unsaved: usize,
    /// Saves that succeeded.
    pub saves: u64,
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
