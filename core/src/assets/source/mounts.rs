//! Sources under prefixes.

use super::SaveSink;
use super::journal::Journal;
use super::route::{Mounted, Table};
use super::{Answer, Mount, Read, ReadPolicy, Reader, Requester, Route, Signal, Source};
use crate::assets::{AssetError, AssetPath, Bytes, ErrorKind, PathError, SourceError};
use crate::sync::Ordering::{Acquire, Release};
use crate::sync::{Arc, AtomicBool, AtomicU32};
use alloc::boxed::Box;
use core::fmt;
use core::future::poll_fn;
use core::ops::Range;
use core::task::{Poll, Waker};
use spin::mutex::SpinMutex;

/// Names one mount, to [unmount](Mounts::unmount) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MountId(u32);

/// Sources under prefixes. The latest mount that has a file supplies it, except that
/// [sinks](Self::mount_sink) come before all other mounts.
///
/// Clones share one table, which may change at any time. It works without a manager too.
///
/// ```
/// # use framemill_core::assets::*;
/// let mounts = Mounts::new();
/// mounts.mount("", MemorySource::new().with("title.txt", "Harbour"))?;
/// assert_eq!(mounts.open("title.txt")?.size(), 7);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Default)]
pub struct Mounts(pub(super) Arc<Shared>);

#[derive(Default)]
pub(super) struct Shared {
    pub(super) route: SpinMutex<Route>,
    /// This and `has_unmounted` repeat what `route` says, for those who must not take its lock.
    version: AtomicU32,
    has_unmounted: AtomicBool,
    pub(super) journal: Journal,
    /// How many subscriptions there are. A single one needs no journal.
    pub(super) subscriptions: AtomicU32,
    pub(super) next_subscription: AtomicU32,
}

impl Mounts {
    /// A table with no sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `source` over the folder `prefix`, which is empty for the root. Assets already loaded
    /// stay as they are until they are reloaded.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// let mounts = Mounts::new();
    /// let dlc = mounts.mount("dlc", MemorySource::new().with("map.txt", "Glacier"))?;
    /// assert!(mounts.open("dlc/map.txt").is_ok());
    /// mounts.unmount(dlc);
    /// assert!(mounts.open("dlc/map.txt").is_err());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `prefix` is not a path below the root.
    pub fn mount(&self, prefix: &str, source: impl Source) -> Result<MountId, PathError> {
        self.add(prefix, Mounted::Source(Box::new(source)))
    }

    /// Puts `sink` over the folder `prefix`, as the place where edited assets are saved. A save goes
    /// to the latest sink that covers its path. Sinks are read ahead of all plain mounts, even later
    /// ones, so that nothing can hide what has been saved.
    ///
    /// # Errors
    ///
    /// If `prefix` is not a path below the root.
    pub fn mount_sink(&self, prefix: &str, sink: impl SaveSink) -> Result<MountId, PathError> {
        self.add(prefix, Mounted::Sink(Box::new(sink)))
    }

    fn add(&self, prefix: &str, source: Mounted) -> Result<MountId, PathError> {
        let prefix = AssetPath::prefix(prefix)?;
        let source = Arc::new(source);
        Ok(MountId(self.edit(|table| table.add(prefix, source))))
    }

    /// Removes a mount and returns whether it was there. Open readers keep working.
    pub fn unmount(&self, id: MountId) -> bool {
        let removed = self.edit(|table| {
            let mount = table.remove(id.0)?;
            self.0.has_unmounted.store(true, Release);
            Some(mount)
        });
        // The source's destructor is user code, so it runs here, outside the lock.
        removed.is_some()
    }

    /// Opens a file for reading in pieces. It may block.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// # let mounts = Mounts::new();
    /// mounts.mount("", MemorySource::new().with("theme.raw", &[1, 2, 3, 4]))?;
    /// let mut theme = mounts.open("theme.raw")?;
    /// let mut samples = [0; 2];
    /// theme.set_position(2);
    /// assert_eq!(theme.read_some(&mut samples)?, 2);
    /// assert_eq!(samples, [3, 4]);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` is not a path below the root, no mount has the file, or a source that is asked for
    /// it fails or cannot open readers.
    pub fn open(&self, path: &str) -> Result<Reader, AssetError> {
        let path = parse(path)?;
        let mut search = Search::new(self.route(), &path);
        loop {
            let (mount, offset) = search.next_mount()?;
            match mount.source.open(&path[offset..]) {
                Ok(reader) => return Ok(reader),
                Err(error) => search.failed(error)?,
            }
        }
    }

    /// Reads a whole file under the default [`Limits`](crate::assets::Limits), with no budget,
    /// retry or time-out. Dropping the future cancels the read.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mounts = Mounts::new();
    /// mounts.mount("", MemorySource::new().with("version.txt", "1.2"))?;
    /// let version = pool.spawn_future(0, async move { mounts.read("version.txt").await })?;
    /// assert_eq!(&version.wait()??[..], b"1.2");
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` is not a path below the root, no mount has the file, the file is too large, or a
    /// source that is asked for it fails.
    pub async fn read(&self, path: &str) -> Result<Bytes, AssetError> {
        self.fetch(parse(path)?, None).await
    }

    /// Like [`read`](Self::read), for the part of `range` that lies in the file.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read), or if the range starts beyond the file's end.
    pub async fn read_range(&self, path: &str, range: Range<u64>) -> Result<Bytes, AssetError> {
        self.fetch(parse(path)?, Some(range)).await
    }

    pub(crate) fn route(&self) -> Route {
        self.0.route.lock().clone()
    }

    /// Changes with every mount and unmount.
    #[inline]
    pub(crate) fn version(&self) -> u32 {
        self.0.version.load(Acquire)
    }

    /// Whether any mount has ever been removed.
    #[inline]
    pub(crate) fn has_unmounted(&self) -> bool {
        self.0.has_unmounted.load(Acquire)
    }

    /// Calls `change` under the lock, on a table that nobody else sees and that has room for one
    /// more mount. The allocator may block, so a copy is made and freed only outside the lock.
    fn edit<R>(&self, change: impl FnOnce(&mut Table) -> R) -> R {
        let mut copied: Option<(Route, Route)> = None;
        loop {
            let mut route = self.0.route.lock();
            // While the original is held here, nobody can change it in place. So if it is still
            // the current table, the copy is up to date.
            if let Some((original, copy)) = &mut copied
                && Arc::ptr_eq(&original.0, &route.0)
            {
                core::mem::swap(&mut *route, copy);
            }
            if let Some(table) = Arc::get_mut(&mut route.0).filter(|table| table.has_room()) {
                let result = change(table);
                self.0.version.store(table.version(), Release);
                return result;
            }
            let original = route.clone();
            drop(route);
            let copy = Route(Arc::new(original.0.copy_with_room()));
            copied = Some((original, copy));
        }
    }

    async fn fetch(&self, path: AssetPath, range: Option<Range<u64>>) -> Result<Bytes, AssetError> {
        let policy = ReadPolicy::default();
        let mut search = Search::new(self.route(), &path);
        loop {
            let (mount, offset) = search.next_mount()?;
            let mailbox = Mailbox::default();
            let signal = Signal::new(0, Arc::from(Box::new(mailbox.clone()) as Box<dyn Requester>));
            let _cancel = CancelOnDrop(signal.clone());
            mount.source.read(Read::new(signal, path.clone(), offset, range.clone(), policy, 0));
            let answer = poll_fn(|cx| mailbox.poll(cx.waker().clone())).await;
            match answer.result.and_then(|(payload, _)| payload.into_bytes()) {
                Ok(bytes) => return Ok(bytes),
                Err(error) => search.failed(error)?,
            }
        }
    }
}

/// Falls through the mounts that cover a path, latest first, while they do not have the file.
struct Search<'a> {
    route: Route,
    path: &'a AssetPath,
    below: u32,
    /// What to report if no mount is left.
    miss: SourceError,
}

impl<'a> Search<'a> {
    fn new(route: Route, path: &'a AssetPath) -> Self {
        Self { route, path, below: Route::TOP, miss: Route::uncovered() }
    }

    /// The mount to ask now, and the length of its prefix.
    fn next_mount(&mut self) -> Result<(&Mount, usize), AssetError> {
        let Some((mount, offset)) = self.route.next(self.path, self.below) else {
            return Err(AssetError::from_source(self.path, self.miss.clone()));
        };
        self.below = mount.id;
        Ok((mount, offset))
    }

    /// Ends the search, unless the mount only lacks the file.
    fn failed(&mut self, error: SourceError) -> Result<(), AssetError> {
        if error.kind() != ErrorKind::NotFound {
            return Err(AssetError::from_source(self.path, error));
        }
        self.miss = error;
        Ok(())
    }
}

fn parse(path: &str) -> Result<AssetPath, AssetError> {
    AssetPath::new(path).map_err(|error| {
        AssetError::new(&AssetPath::unchecked(path), ErrorKind::InvalidName, error)
    })
}

struct CancelOnDrop(Arc<Signal>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

#[derive(Clone, Default)]
struct Mailbox(Arc<SpinMutex<(Option<Answer>, Option<Waker>)>>);

impl Mailbox {
    fn poll(&self, waker: Waker) -> Poll<Answer> {
        let (answer, _old_waker) = core::mem::replace(&mut *self.0.lock(), (None, Some(waker)));
        answer.map_or(Poll::Pending, Poll::Ready)
    }
}

impl Requester for Mailbox {
    fn reserve(&self, _read: u32, _total: u64) -> bool {
        true
    }

    fn answer(&self, answers: &mut dyn Iterator<Item = Answer>) {
        let answer = answers.next();
        let (_, waker) = core::mem::replace(&mut *self.0.lock(), (answer, None));
        if let Some(waker) = waker {
            waker.wake();
        }
    }
}

impl fmt::Debug for Mounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.route().mounts().iter().map(|mount| &mount.prefix)).finish()
    }
}
