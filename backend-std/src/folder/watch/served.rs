//! What each file held when it was last read, and when to look at it again.

use crate::folder::files::{Files, Opened};
use crate::folder::names::is_settled;
use framemill_core::assets::{Bytes, ErrorKind, Read, SourceError, fold_name};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};
use std::io::Read as _;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant, SystemTime};

/// Contents are hashed in pieces of this size, whether they are in memory or not.
const PIECE: usize = 64 << 10;

/// A file's length and time, or `None` if it cannot be opened.
type Stamp = Option<(u64, Option<SystemTime>)>;

#[derive(Clone, Copy, PartialEq)]
enum Print {
    Missing,
    Contents(u64),
    /// For a file that is read in ranges, which may be far too large to hash.
    Stamp(Stamp),
}

#[derive(Default)]
struct Entry {
    print: Option<Print>,
    /// Reads have seen different contents, so some asset is out of date whatever is there now.
    mixed: bool,
    reading: usize,
    /// As of the last poll.
    stamp: Option<Stamp>,
    due: Option<Instant>,
}

/// By folded name and then by the name asked for, so that an event finds every spelling.
type Entries = BTreeMap<(String, String), Entry>;

pub(super) struct Served {
    files: Arc<Files>,
    entries: Mutex<Entries>,
    changes: Mutex<Vec<String>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Served {
    pub(super) fn new(files: Arc<Files>) -> Self {
        Self { files, entries: Mutex::default(), changes: Mutex::default() }
    }

    pub(super) fn root(&self) -> &Path {
        self.files.root()
    }

    pub(super) fn take_changes(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.changes))
    }

    #[cfg(test)]
    pub(super) fn has_changes(&self) -> bool {
        !lock(&self.changes).is_empty()
    }

    /// Reads a file and notes what it held. Also returns whether a look at it is now due.
    pub(super) fn read(&self, read: &mut Read) -> (Result<Bytes, SourceError>, bool) {
        // Listed before it is opened, so that an edit during the read is not passed over.
        let key = (fold_name(read.path()), String::from(read.path()));
        let mut entries = lock(&self.entries);
        let entry = entries.entry(key.clone()).or_default();
        entry.reading += 1;
        let by_stamp = read.range().is_some() || matches!(entry.print, Some(Print::Stamp(_)));
        drop(entries);

        let stamp = by_stamp.then(|| Print::Stamp(self.stamp(&key.1)));
        let result = self.files.read(read);
        let print = match &result {
            Err(error) if error.kind() == ErrorKind::Cancelled => None,
            _ if by_stamp => stamp,
            Ok(bytes) => {
                let mut hasher = DefaultHasher::new();
                bytes.chunks(PIECE).for_each(|piece| hasher.write(piece));
                Some(Print::Contents(hasher.finish()))
            }
            Err(_) => Some(Print::Missing),
        };

        let mut entries = lock(&self.entries);
        let entry = entries.entry(key).or_default();
        entry.reading -= 1;
        if let (Some(old), Some(new)) = (entry.print, print) {
            let comparable = matches!(old, Print::Stamp(_)) == by_stamp;
            entry.mixed |= comparable && old != new;
        }
        entry.print = print.or(entry.print);
        if entry.mixed {
            entry.due.get_or_insert_with(|| Instant::now() + super::QUIET);
        }
        (result, entry.due.is_some())
    }

    /// Puts off the look at the file or folder `path` until it has been `quiet`.
    pub(super) fn look_again(&self, path: &str, quiet: Duration) {
        let (folded, due) = (fold_name(path), Instant::now() + quiet);
        let mut entries = lock(&self.entries);
        let from_there = entries.range_mut((folded.clone(), String::new())..);
        for ((name, _), entry) in from_there.take_while(|((name, _), _)| name.starts_with(&folded))
        {
            if folded.is_empty() || matches!(name.as_bytes().get(folded.len()), None | Some(b'/')) {
                entry.due = Some(due);
            }
        }
    }

    /// Does what events would, from lengths and times.
    pub(super) fn poll(&self, quiet: Duration) {
        let keys: Vec<_> = lock(&self.entries).keys().cloned().collect();
        for key in keys {
            let stamp = self.stamp(&key.1);
            let may_hide_change = matches!(stamp, Some((_, time)) if !time.is_some_and(is_settled));
            let mut entries = lock(&self.entries);
            let entry = entries.entry(key).or_default();
            if entry.stamp.replace(stamp) != Some(stamp) || (may_hide_change && entry.due.is_none())
            {
                entry.due = entry.due.max(Some(Instant::now() + quiet));
            }
        }
    }

    /// Looks at the files that are due, and returns when the next one is. One that is being read
    /// is left until the read ends.
    pub(super) fn check(&self) -> Option<Instant> {
        let now = Instant::now();
        let mut entries = lock(&self.entries);
        let idle = entries.iter_mut().filter(|(_, entry)| entry.reading == 0);
        let due = idle.filter_map(|(key, entry)| {
            entry.due.take_if(|due| *due <= now).and(Some((key.clone(), entry.print?)))
        });
        let due: Vec<_> = due.collect();
        drop(entries);

        let mut changes = Vec::new();
        for (key, before) in due {
            let print = match before {
                Print::Stamp(_) => Print::Stamp(self.stamp(&key.1)),
                _ => self.hash(&key.1).map_or(Print::Missing, Print::Contents),
            };
            let mut entries = lock(&self.entries);
            let entry = entries.entry(key.clone()).or_default();
            if std::mem::take(&mut entry.mixed) | (entry.print.replace(print) != Some(print)) {
                changes.push(key.1);
            }
        }
        lock(&self.changes).append(&mut changes);
        lock(&self.entries).values().filter(|at| at.reading == 0).filter_map(|at| at.due).min()
    }

    fn stamp(&self, name: &str) -> Stamp {
        let Opened { file, len, .. } = self.files.open(name, false).ok()?;
        Some((len, file.metadata().and_then(|metadata| metadata.modified()).ok()))
    }

    fn hash(&self, name: &str) -> Option<u64> {
        let file = self.files.open(name, false).ok()?.file;
        let (mut hasher, mut piece) = (DefaultHasher::new(), Vec::with_capacity(PIECE));
        while (&file).take(PIECE as u64).read_to_end(&mut piece).ok()? > 0 {
            hasher.write(&piece);
            piece.clear();
        }
        Some(hasher.finish())
    }
}
