//! Files held in memory.

use super::{Read, Reader, Source};
use crate::assets::{AssetPath, Bytes, SourceError, fold_name};
use crate::sync::Arc;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use spin::mutex::SpinMutex;

/// Files held in memory: embedded, generated or downloaded. Clones share the same files, so one
/// can be mounted and another kept to change them.
#[derive(Clone, Default)]
pub struct MemorySource(Arc<SpinMutex<Files>>);

/// Files by folded name, then by exact name.
type Files = BTreeMap<String, Vec<(AssetPath, Bytes)>>;

impl MemorySource {
    /// A source with no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// [Inserts](Self::insert) a file and returns the source.
    #[must_use]
    #[track_caller]
    pub fn with(self, path: &str, bytes: impl Into<Bytes>) -> Self {
        self.insert(path, bytes);
        self
    }

    /// Adds a file and returns the one it replaces. What was loaded from the old one stays until
    /// it is reloaded.
    ///
    /// # Panics
    ///
    /// If `path` is not an [`AssetPath`].
    #[track_caller]
    pub fn insert(&self, path: &str, bytes: impl Into<Bytes>) -> Option<Bytes> {
        let path = match AssetPath::new(path) {
            Ok(path) => path,
            Err(error) => panic!("{path:?}: {error}"),
        };
        let (key, bytes) = (fold_name(&path), bytes.into());
        let mut files = self.0.lock();
        let alike = files.entry(key).or_insert_with(|| Vec::with_capacity(1));
        if let Some((_, old)) = alike.iter_mut().find(|(name, _)| *name == path) {
            return Some(core::mem::replace(old, bytes));
        }
        alike.push((path, bytes));
        None
    }

    /// Removes a file and returns it.
    pub fn remove(&self, path: &str) -> Option<Bytes> {
        let path = AssetPath::new(path).ok()?;
        let key = fold_name(&path);
        let mut files = self.0.lock();
        let alike = files.get_mut(&key)?;
        let (_, bytes) = alike.remove(alike.iter().position(|(name, _)| *name == path)?);
        if alike.is_empty() {
            files.remove(&key);
        }
        Some(bytes)
    }

    fn find(&self, path: &str) -> Result<(AssetPath, Bytes), SourceError> {
        let key = fold_name(path);
        let files = self.0.lock();
        let alike = files.get(&key).map_or(&[][..], Vec::as_slice);
        match (alike.iter().find(|(name, _)| **name == *path), alike) {
            (Some(file), _) | (None, [file]) => Ok(file.clone()),
            (None, []) => Err(SourceError::not_found()),
            (None, [first, second, ..]) => Err(SourceError::ambiguous(&first.0, &second.0)),
        }
    }

    pub(crate) fn serve(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        let (name, bytes) = self.find(read.path())?;
        read.found_as(&name)?;
        let span = read.span(bytes.len() as u64)?;
        Ok(bytes.slice(span.start as usize..span.end as usize))
    }
}

impl Source for MemorySource {
    fn read(&self, mut read: Read) {
        let result = self.serve(&mut read);
        read.finish(result);
    }

    fn read_all(&self, reads: Vec<Read>) {
        Read::finish_all(reads.into_iter().map(|mut read| {
            let result = self.serve(&mut read);
            (read, result)
        }));
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.find(path).map(|(_, bytes)| Reader::new(bytes))
    }
}

impl fmt::Debug for MemorySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemorySource").finish_non_exhaustive()
    }
}
