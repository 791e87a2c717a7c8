//! Sources under prefixes.

use super::{Answer, Read, ReadPolicy, Reader, Signal, Sink, Source};
use crate::assets::{AssetError, AssetPath, Bytes, ErrorKind, Limits, PathError, SourceError};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::future::poll_fn;
use core::ops::Range;
use core::task::{Poll, Waker};
use spin::mutex::SpinMutex;

/// Names one mount, to [unmount](Mounts::unmount) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MountId(u32);

/// Sources under prefixes. The latest mount that has a file supplies it.
///
/// Clones share one table, which may change at any time. It works without a manager too.
#[derive(Clone, Default)]
pub struct Mounts(Arc<SpinMutex<Route>>);

/// The table at one moment, oldest mount first.
#[derive(Clone, Default)]
pub(crate) struct Route {
    mounts: Arc<Vec<Mount>>,
    next_id: u32,
}

#[derive(Clone)]
pub(crate) struct Mount {
    pub(crate) id: u32,
    pub(crate) prefix: AssetPath,
    pub(crate) source: Arc<dyn Source>,
}

impl Route {
    /// Above the id of every mount.
    pub(crate) const TOP: u32 = u32::MAX;

    pub(crate) fn mounts(&self) -> &[Mount] {
        &self.mounts
    }

    /// The latest mount older than `below` that covers `path`, and the length of its prefix.
    pub(crate) fn next(&self, path: &AssetPath, below: u32) -> Option<(&Mount, usize)> {
        let mut older = self.mounts.iter().rev().filter(|mount| mount.id < below);
        older.find_map(|mount| Some((mount, path.below(&mount.prefix)?)))
    }

    pub(crate) fn uncovered() -> SourceError {
        SourceError::new(ErrorKind::NotFound, "no source is mounted over this path")
    }
}

impl Mounts {
    /// A table with no sources.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts `source` over the folder `prefix`, which is empty for the root. Assets already loaded
    /// stay as they are until they are reloaded.
    pub fn mount(&self, prefix: &str, source: impl Source) -> Result<MountId, PathError> {
        let prefix = AssetPath::prefix(prefix)?;
        let source = Arc::from(Box::new(source) as Box<dyn Source>);
        let mut route = self.0.lock();
        let id = route.next_id;
        route.next_id += 1;
        Arc::make_mut(&mut route.mounts).push(Mount { id, prefix, source });
        Ok(MountId(id))
    }

    /// Removes a mount and returns whether it was there. Open readers keep working.
    pub fn unmount(&self, id: MountId) -> bool {
        let mut route = self.0.lock();
        let Some(at) = route.mounts.iter().position(|mount| mount.id == id.0) else { return false };
        let mount = Arc::make_mut(&mut route.mounts).remove(at);
        // The source's destructor is user code.
        drop(route);
        drop(mount);
        true
    }

    /// Opens a file for reading in pieces. It may block.
    pub fn open(&self, path: &str) -> Result<Reader, AssetError> {
        let (path, route) = (parse(path)?, self.route());
        let (mut below, mut error) = (Route::TOP, Route::uncovered());
        while let Some((mount, offset)) = route.next(&path, below) {
            below = mount.id;
            error = match mount.source.open(&path[offset..]) {
                Ok(reader) => return Ok(reader),
                Err(error) => error,
            };
            if error.kind() != ErrorKind::NotFound {
                break;
            }
        }
        Err(AssetError::from_source(&path, error))
    }

    /// Reads a whole file under the default [`Limits`], with no budget, retry or time-out.
    /// Dropping the future cancels the read.
    pub async fn read(&self, path: &str) -> Result<Bytes, AssetError> {
        self.fetch(parse(path)?, None).await
    }

    /// Like [`read`](Self::read), for the part of `range` that lies in the file.
    pub async fn read_range(&self, path: &str, range: Range<u64>) -> Result<Bytes, AssetError> {
        self.fetch(parse(path)?, Some(range)).await
    }

    pub(crate) fn route(&self) -> Route {
        self.0.lock().clone()
    }

    async fn fetch(&self, path: AssetPath, range: Option<Range<u64>>) -> Result<Bytes, AssetError> {
        let route = self.route();
        let policy = ReadPolicy { max_size: Limits::new().file_size(), strict_names: false };
        let (mut below, mut error) = (Route::TOP, Route::uncovered());
        while let Some((mount, offset)) = route.next(&path, below) {
            below = mount.id;
            let mailbox = Mailbox::default();
            let signal = Signal::new(0, Arc::from(Box::new(mailbox.clone()) as Box<dyn Sink>));
            let _cancel = CancelOnDrop(signal.clone());
            mount.source.read(Read::new(signal, path.clone(), offset, range.clone(), policy, 0));
            let answer = poll_fn(|cx| mailbox.poll(cx.waker().clone())).await;
            error = match answer.result.and_then(|(payload, _)| payload.into_bytes()) {
                Ok(bytes) => return Ok(bytes),
                Err(error) => error,
            };
            if error.kind() != ErrorKind::NotFound {
                break;
            }
        }
        Err(AssetError::from_source(&path, error))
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

impl Sink for Mailbox {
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
        f.debug_list().entries(self.route().mounts.iter().map(|mount| &mount.prefix)).finish()
    }
}
