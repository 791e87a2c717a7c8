//! Why a read or a load failed.

use super::{AssetPath, UntypedId};
use crate::sync::Arc;
use alloc::borrow::Cow;
use alloc::boxed::Box;
use alloc::format;
use alloc::string::{String, ToString};
use core::error::Error;
use core::fmt;
use core::time::Duration;

/// Any error. `?` converts to it, and so does `"text".into()`.
pub type BoxError = Box<dyn Error + Send + Sync>;

/// The class of an [`AssetError`] or a [`SourceError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No source has the file, or the file has no such part.
    NotFound,
    /// The name is not a path below the root, is ambiguous, or breaks strict names.
    InvalidName,
    /// The source failed, and would fail again.
    Io,
    /// The source failed, but may not next time. Such reads are retried.
    Transient,
    /// The source stayed silent.
    TimedOut,
    /// One of the [`Limits`](super::Limits) was passed.
    TooLarge,
    /// The operation or format feature is not available here.
    Unsupported,
    /// No loader or generator makes the requested type, or it takes other settings.
    NoLoader,
    /// A loader, generator or finisher returned an error.
    Decode,
    /// A loader, finisher or source panicked.
    Panicked,
    /// Something that the asset needs failed: see [`AssetError::dependency`].
    Dependency,
    /// The asset depends on itself.
    Cycle,
    /// There is no room under a strict budget.
    OverBudget,
    /// The manager stopped the work, because nobody wants it or to wait for room.
    Cancelled,
    /// The id is stale, or was released more often than retained.
    NotHeld,
    /// The manager is gone.
    Closed,
    /// The asset must be ready for this.
    NotReady,
    /// The asset is pinned or is being saved, and so cannot be edited in place.
    InUse,
    /// The asset has been edited, and nothing can turn it into a file.
    NoSaver,
    /// A saver returned an error.
    Encode,
}

/// Why a [`Source`](super::Source) could not supply a file. The manager adds the path.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct SourceError {
    kind: ErrorKind,
    message: Cow<'static, str>,
    /// In milliseconds, so that it fits beside `kind`. Zero is none.
    retry_after: u32,
}

impl SourceError {
    /// An error of any kind. [`NotFound`](ErrorKind::NotFound) passes the read to the next mount,
    /// [`Transient`](ErrorKind::Transient) and [`TimedOut`](ErrorKind::TimedOut) have it retried,
    /// and the others fail it.
    pub fn new(kind: ErrorKind, message: impl Into<Cow<'static, str>>) -> Self {
        Self { kind, message: message.into(), retry_after: 0 }
    }

    /// This source has no such file.
    pub fn not_found() -> Self {
        Self::new(ErrorKind::NotFound, "no such file")
    }

    /// No file has exactly the name, and these two match it apart from case or Unicode form.
    pub fn ambiguous(first: &str, second: &str) -> Self {
        let message = format!("the name could mean {first:?} or {second:?}; spell it exactly");
        Self::new(ErrorKind::InvalidName, message)
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Asks that the read be retried no sooner than `delay` from now, as a busy server may. The
    /// manager waits a minute at most.
    #[must_use]
    pub fn with_retry_after(self, delay: Duration) -> Self {
        Self { retry_after: u32::try_from(delay.as_millis()).unwrap_or(u32::MAX), ..self }
    }

    /// The delay that [`with_retry_after`](Self::with_retry_after) has set.
    pub fn retry_after(&self) -> Option<Duration> {
        (self.retry_after > 0).then(|| Duration::from_millis(self.retry_after.into()))
    }

    /// The same error, with `context` and a colon before its message.
    #[must_use]
    pub fn context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message).into(), ..self }
    }
}

#[cfg(feature = "std")]
impl From<std::io::Error> for SourceError {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind as Io;
        // ERROR_SHARING_VIOLATION and ERROR_LOCK_VIOLATION, which have no kind of their own: an
        // editor or a virus scanner has the file for a moment.
        let is_held = cfg!(windows) && matches!(error.raw_os_error(), Some(32 | 33));
        let kind = match error.kind() {
            _ if is_held => ErrorKind::Transient,
            // No file has a name that its file system cannot hold, but another mount's may.
            Io::NotFound | Io::NotADirectory | Io::InvalidFilename => ErrorKind::NotFound,
            Io::Interrupted | Io::WouldBlock | Io::ResourceBusy | Io::StaleNetworkFileHandle => {
                ErrorKind::Transient
            }
            Io::TimedOut => ErrorKind::TimedOut,
            Io::OutOfMemory => ErrorKind::TooLarge,
            _ => ErrorKind::Io,
        };
        Self::new(kind, error.to_string())
    }
}

/// Why an asset failed. It displays as one line with the whole chain of causes:
/// `a.gltf needs a.png: no such file`.
#[derive(Clone)]
pub struct AssetError(Arc<Inner>);

struct Inner {
    path: AssetPath,
    kind: ErrorKind,
    reason: Reason,
}

enum Reason {
    Own(BoxError),
    Cause { cause: AssetError, depth: usize, skipped: usize },
}

/// Longer chains lose their middle, so that dropping or printing one is never deep.
const LONGEST_CHAIN: usize = 16;

impl AssetError {
    /// The asset or file that failed.
    pub fn path(&self) -> &str {
        &self.0.path
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The failure of the dependency or further file that caused this one.
    pub fn dependency(&self) -> Option<&Self> {
        match &self.0.reason {
            Reason::Own(_) => None,
            Reason::Cause { cause, .. } => Some(cause),
        }
    }

    /// The first failure in the chain of causes, which may be this one.
    pub fn root(&self) -> &Self {
        core::iter::successors(Some(self), |error| error.dependency()).last().unwrap_or(self)
    }

    /// The error that the root's loader, finisher or source returned, if it is an `E`.
    pub fn downcast_ref<E: Error + 'static>(&self) -> Option<&E> {
        match &self.root().0.reason {
            Reason::Own(error) => error.downcast_ref(),
            Reason::Cause { .. } => None,
        }
    }

    pub(crate) fn new(path: &AssetPath, kind: ErrorKind, error: impl Into<BoxError>) -> Self {
        Self(Arc::new(Inner { path: path.clone(), kind, reason: Reason::Own(error.into()) }))
    }

    /// For what has a name that is no path, or no name.
    pub(crate) fn named(name: &str, kind: ErrorKind, error: impl Into<BoxError>) -> Self {
        Self::new(&AssetPath::unchecked(name), kind, error)
    }

    pub(crate) fn stale(id: UntypedId) -> Self {
        let message = "the id is stale: its asset was released, or is another manager's";
        Self::named(&format!("asset {:#x}", id.to_bits()), ErrorKind::NotHeld, message)
    }

    pub(crate) fn from_source(path: &AssetPath, error: SourceError) -> Self {
        Self::new(path, error.kind, error)
    }

    /// Wraps what a loader returned, keeping the chain if it passed on one of ours.
    pub(crate) fn from_loader(path: &AssetPath, error: BoxError) -> Self {
        match error.downcast::<Self>() {
            Ok(error) if error.0.path == *path => *error,
            Ok(error) => Self::needs(path, &error),
            Err(error) => Self::new(path, ErrorKind::Decode, error),
        }
    }

    pub(crate) fn from_panic(path: &AssetPath, panic: &crate::platform::Panic) -> Self {
        let text = panic.downcast_ref::<&str>().copied();
        let text = text.or(panic.downcast_ref::<String>().map(String::as_str));
        Self::new(path, ErrorKind::Panicked, format!("panicked: {}", text.unwrap_or("no message")))
    }

    pub(crate) fn needs(path: &AssetPath, cause: &Self) -> Self {
        let reason = match &cause.0.reason {
            Reason::Own(_) => Reason::Cause { cause: cause.clone(), depth: 1, skipped: 0 },
            Reason::Cause { cause, depth: LONGEST_CHAIN, skipped } => {
                Reason::Cause { cause: cause.clone(), depth: LONGEST_CHAIN, skipped: skipped + 1 }
            }
            Reason::Cause { depth, .. } => {
                Reason::Cause { cause: cause.clone(), depth: depth + 1, skipped: 0 }
            }
        };
        Self(Arc::new(Inner { path: path.clone(), kind: ErrorKind::Dependency, reason }))
    }
}

impl fmt::Display for AssetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path();
        match &self.0.reason {
            Reason::Own(error) => {
                write!(f, "{path}: {error}")?;
                // Many errors already print their source.
                let mut printed = error.to_string();
                for source in core::iter::successors(error.source(), |&error| error.source()) {
                    let text = source.to_string();
                    if !printed.contains(&text) {
                        write!(f, ": {text}")?;
                        printed = text;
                    }
                }
                Ok(())
            }
            Reason::Cause { cause, skipped: 0, .. } => write!(f, "{path} needs {cause}"),
            Reason::Cause { cause, skipped, .. } => {
                write!(f, "{path} needs, through {skipped} more, {cause}")
            }
        }
    }
}

impl fmt::Debug for AssetError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}({self})", self.kind())
    }
}

impl Error for AssetError {}
