//! Files held in memory.

use super::{Read, Reader, Save, SaveSink, Source};
use crate::assets::{AssetPath, Bytes, SourceError, fold_name};
use crate::sync::Arc;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::hash::BuildHasher;
use foldhash::fast::FixedState;
use hashbrown::HashTable;
use spin::mutex::SpinMutex;

/// Files held in memory: embedded, generated or downloaded. Clones share the same files, so one
/// can be mounted and another kept to change them.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let files = MemorySource::new().with("built-in.txt", "Harbour");
/// let mut assets = Assets::new(&pool, files.clone());
/// files.insert("downloaded.txt", String::from("Glacier"));
/// let map = assets.load::<String>("downloaded.txt");
/// assert_eq!(assets.wait(&map, &mut ())?, "Glacier");
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone, Default)]
pub struct MemorySource(Arc<SpinMutex<HashTable<File>>>);

/// The allocator may block, so files are made and dropped only outside the table's lock.
struct File {
    path: AssetPath,
    folded: String,
    /// Of `folded`, so that names that differ only by case or Unicode form lie together.
    hash: u64,
    /// Orders those names by age, so that an error lists them as they were inserted.
    order: usize,
    bytes: Bytes,
}

fn hash_of(folded: &str) -> u64 {
    FixedState::default().hash_one(folded)
}

impl MemorySource {
    /// A source with no files.
    pub fn new() -> Self {
        Self::default()
    }

    /// [Inserts](Self::insert) a file and returns the source.
    ///
    /// # Panics
    ///
    /// If `path` is not an [`AssetPath`].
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
        let folded = fold_name(&path);
        let hash = hash_of(&folded);
        let mut file = File { path, folded, hash, order: 0, bytes: bytes.into() };
        let mut spare = HashTable::new();
        loop {
            let mut files = self.0.lock();
            if let Some(old) = files.find_mut(hash, |old| old.path == file.path) {
                return Some(core::mem::replace(&mut old.bytes, file.bytes));
            }
            if spare.capacity() > files.len() {
                for moved in files.drain() {
                    spare.insert_unique(moved.hash, moved, |file: &File| file.hash);
                }
                core::mem::swap(&mut spare, &mut files);
            }
            let len = files.len();
            if len < files.capacity() {
                file.order = files.iter_hash(hash).map(|old| old.order + 1).max().unwrap_or(0);
                files.insert_unique(hash, file, |file| file.hash);
                return None;
            }
            drop(files);
            spare = HashTable::with_capacity(2 * len + 1);
        }
    }

    /// Removes a file and returns it.
    pub fn remove(&self, path: &str) -> Option<Bytes> {
        let path = AssetPath::new(path).ok()?;
        let hash = hash_of(&fold_name(&path));
        let mut files = self.0.lock();
        let (file, _) = files.find_entry(hash, |file| file.path == path).ok()?.remove();
        drop(files);
        Some(file.bytes)
    }

    /// The file named `path`, or else the only one that differs from it by case or Unicode form.
    fn find(&self, path: &str) -> Result<(AssetPath, Bytes), SourceError> {
        let folded = fold_name(path);
        let hash = hash_of(&folded);
        let files = self.0.lock();
        if let Some(exact) = files.find(hash, |file| *file.path == *path) {
            return Ok((exact.path.clone(), exact.bytes.clone()));
        }
        let alike = || files.iter_hash(hash).filter(|file| file.folded == folded);
        let oldest = alike().min_by_key(|file| file.order).ok_or_else(SourceError::not_found)?;
        let others = alike().filter(|file| file.path != oldest.path);
        let Some(next) = others.min_by_key(|file| file.order) else {
            return Ok((oldest.path.clone(), oldest.bytes.clone()));
        };
        let first = oldest.path.clone();
        let second = next.path.clone();
        drop(files);
        Err(SourceError::ambiguous(&first, &second))
    }

    fn paths(&self) -> Vec<AssetPath> {
        let mut paths = Vec::new();
        loop {
            let files = self.0.lock();
            let len = files.len();
            if len <= paths.capacity() {
                paths.extend(files.iter().map(|file| file.path.clone()));
                return paths;
            }
            drop(files);
            paths.reserve(len);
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

    fn list(&self, _folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        self.paths().iter().for_each(|path| found(path));
        Ok(())
    }
}

impl SaveSink for MemorySource {
    fn save(&self, save: Save) {
        self.insert(save.path(), save.bytes().clone());
        save.finish(Ok(()));
    }
}

impl fmt::Debug for MemorySource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemorySource").finish_non_exhaustive()
    }
}
