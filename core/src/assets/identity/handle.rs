//! Counted handles, and the weak ids that go with them.

use super::node::Hold;
use super::rank::{Class, Rank};
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;

/// Where an asset is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum State {
    /// Nobody wants it, or the id is stale.
    Unloaded,
    /// It waits for its turn or for room.
    Queued,
    /// It is being read, decoded or finished, or waits for its dependencies.
    Loading {
        /// The bytes read so far.
        bytes: u64,
    },
    /// It and all that it requires can be read.
    Ready,
    /// It stays failed until it is reloaded or nobody wants it, or until a source that could not be
    /// reached is back.
    Failed,
}

/// Keeps an asset loading, and then in memory, until the last clone drops.
///
/// Dropping one takes no lock and allocates nothing, on any thread, even after the manager is gone.
pub struct Handle<T> {
    hold: Hold,
    /// A copy, so that a read does not touch the line that the count is on.
    id: AssetId<T>,
}

impl<T> Handle<T> {
    #[inline]
    pub(crate) fn new(hold: Hold) -> Self {
        Self { id: hold.node().id.typed(), hold }
    }

    /// An id for the asset, which does not keep it in memory.
    #[inline]
    pub fn id(&self) -> AssetId<T> {
        self.id
    }

    /// The canonical path.
    pub fn path(&self) -> &str {
        self.hold.node().key().path
    }

    /// How many handles there are. All manual retains together count as one.
    pub fn count(&self) -> usize {
        self.hold.node().holders() as usize
    }

    /// Raises or lowers the priority from the next tick on, for all the asset's handles. What it
    /// depends on follows.
    pub fn set_priority(&self, priority: i32) {
        self.hold.set_rank(Rank::new(Class::Required, priority));
    }
}

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        Self { hold: self.hold.clone(), id: self.id }
    }
}

impl<T> PartialEq for Handle<T> {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl<T> Eq for Handle<T> {}

impl<T> Hash for Handle<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.id.hash(hasher);
    }
}

impl<T> fmt::Debug for Handle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.hold.node().title()).finish()
    }
}

/// Names an asset without keeping it. Once the manager forgets the asset, the id finds nothing.
pub struct AssetId<T> {
    untyped: UntypedId,
    asset: PhantomData<fn() -> T>,
}

impl<T> AssetId<T> {
    /// The id without its type.
    #[inline]
    pub fn untyped(self) -> UntypedId {
        self.untyped
    }
}

impl<T> Clone for AssetId<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for AssetId<T> {}

impl<T> PartialEq for AssetId<T> {
    fn eq(&self, other: &Self) -> bool {
        self.untyped == other.untyped
    }
}

impl<T> Eq for AssetId<T> {}

impl<T> Hash for AssetId<T> {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.untyped.hash(hasher);
    }
}

impl<T> fmt::Debug for AssetId<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "AssetId({}v{})", self.untyped.index, self.untyped.generation)
    }
}

/// An [`AssetId`] of any type, as events carry and scripts store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UntypedId {
    pub(crate) index: u32,
    pub(crate) generation: u32,
}

impl UntypedId {
    /// The id with a type. With the wrong one it finds nothing.
    #[inline]
    pub fn typed<T>(self) -> AssetId<T> {
        AssetId { untyped: self, asset: PhantomData }
    }

    /// A number for scripts and foreign code. It means nothing to another manager or run.
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.index)
    }

    /// The reverse of [`to_bits`](Self::to_bits). Any number is safe.
    pub fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

impl<T> From<&Handle<T>> for AssetId<T> {
    fn from(handle: &Handle<T>) -> Self {
        handle.id
    }
}

impl<T> From<&AssetId<T>> for AssetId<T> {
    fn from(id: &Self) -> Self {
        *id
    }
}

impl<T> From<&Handle<T>> for UntypedId {
    fn from(handle: &Handle<T>) -> Self {
        handle.id.untyped
    }
}

impl<T> From<AssetId<T>> for UntypedId {
    fn from(id: AssetId<T>) -> Self {
        id.untyped
    }
}
