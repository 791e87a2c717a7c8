//! Finding an entry by name.

use super::entry::Entry;
use super::{PackOptions, damaged, names};
use alloc::{borrow::Cow, format, vec::Vec};
use core::hash::BuildHasher;
use framemill_core::assets::{AssetPath, ErrorKind, Read, SourceError, fold_name};
use hashbrown::{DefaultHashBuilder, HashTable};
use rawzip::ZipFileHeaderRecord;

#[derive(Default)]
pub(super) struct Index {
    entries: Vec<(AssetPath, Entry)>,
    /// Positions in `entries`, by the hash of the folded name, so that look-alikes lie together.
    table: HashTable<(u64, usize)>,
    hasher: DefaultHashBuilder,
}

impl Index {
    pub(super) fn paths(&self) -> impl ExactSizeIterator<Item = &str> {
        self.entries.iter().map(|(path, _)| path.as_str())
    }

    pub(super) fn named_entries(&self) -> impl ExactSizeIterator<Item = (&str, &Entry)> {
        self.entries.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    pub(super) fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().map(|(_, entry)| entry)
    }

    /// Adds an entry. One with the same path is replaced, as appending to an archive intends.
    pub(super) fn insert(&mut self, path: AssetPath, entry: Entry) {
        let hash = self.hasher.hash_one(&*fold(&path));
        if let Some(&(_, old)) = self.table.find(hash, |&(_, old)| self.entries[old].0 == path) {
            log::warn!("a pack has {path:?} more than once; using the last");
            self.entries[old].1 = entry;
        } else {
            self.table.insert_unique(hash, (hash, self.entries.len()), |&(hash, _)| hash);
            self.entries.push((path, entry));
        }
    }

    /// The entry named `path`, or else the only one that differs from it by case or Unicode form.
    pub(super) fn find(&self, path: &str) -> Result<&(AssetPath, Entry), SourceError> {
        let folded = fold(path);
        let hash = self.hasher.hash_one(&*folded);
        let candidates = || self.table.iter_hash(hash).map(|&(_, at)| &self.entries[at]);
        if let Some(exact) = candidates().find(|(name, _)| name.as_str() == path) {
            return Ok(exact);
        }
        let mut alike = candidates().filter(|(name, _)| fold(name) == folded);
        match (alike.next(), alike.next()) {
            (Some(only), None) => Ok(only),
            (Some(first), Some(second)) => Err(SourceError::ambiguous(&first.0, &second.0)),
            (None, _) => Err(SourceError::not_found()),
        }
    }

    /// Whether [`find`](Self::find) is sure to say that there is no such file.
    pub(super) fn lacks(&self, path: &str) -> bool {
        let hash = self.hasher.hash_one(&*fold(path));
        self.table.find(hash, |&(other, _)| other == hash).is_none()
    }

    /// The entry that `read` asks for, if it can be read.
    pub(super) fn entry_for(&self, read: &mut Read) -> Result<Entry, SourceError> {
        let (name, entry) = self.find(read.path())?;
        read.found_as(name)?;
        entry.check().map(|()| *entry)
    }
}

/// As [`fold_name`], but it allocates nothing for the usual name, which is its own folded form.
fn fold(name: &str) -> Cow<'_, str> {
    let is_folded = name.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase());
    if is_folded { Cow::Borrowed(name) } else { Cow::Owned(fold_name(name)) }
}

/// Builds an index from the records of an archive's directory.
pub(super) struct IndexBuilder {
    index: Index,
    options: PackOptions,
    declared: u64,
    seen: u64,
}

impl IndexBuilder {
    pub(super) fn new(declared: u64, options: PackOptions) -> Result<Self, SourceError> {
        let builder = Self { index: Index::default(), options, declared, seen: 0 };
        builder.check_count(declared).map(|()| builder)
    }

    fn check_count(&self, count: u64) -> Result<(), SourceError> {
        let limit = self.options.max_entries as u64;
        if count > limit {
            let message = format!("{count} entries is over the limit of {limit} for a pack");
            return Err(SourceError::new(ErrorKind::TooLarge, message));
        }
        Ok(())
    }

    pub(super) fn add(
        &mut self,
        record: &ZipFileHeaderRecord<'_>,
        prefix: u64,
    ) -> Result<(), SourceError> {
        self.seen += 1;
        self.check_count(self.seen)?;
        if let Some(path) = names::path_of(record) {
            self.index.insert(path, Entry::new(record, prefix));
        }
        Ok(())
    }

    pub(super) fn finish(self) -> Result<Index, SourceError> {
        let Self { index, declared, seen, .. } = self;
        // Archivers without Zip64 let the 16-bit count wrap or stick at its maximum.
        if [seen, seen % 0x1_0000, seen.min(0xffff)].contains(&declared) {
            return Ok(index);
        }
        Err(damaged(format_args!("its directory lists {seen} of {declared} entries")))
    }
}
