//! The files that assets were made from, and when to look at each again.

use super::changes::Changes;
use super::entry::{Contents, Entry, Seen, Stamp, Verdict};
use super::{QUIET, QUIET_WHILE_OPEN, lock};
use crate::folder::files::{Files, Opened};
use framemill_core::assets::{Bytes, ErrorKind, Read, SourceError, fold_name};
use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::hash::{DefaultHasher, Hasher};
use std::io::Read as _;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// Contents are hashed in pieces of this size, whether they are in memory or not.
const PIECE: usize = 64 << 10;

/// Ordered by the folded name first, so that an event finds every spelling.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    folded: String,
    name: String,
}

/// What an event says of a writer.
#[derive(Clone, Copy)]
pub(super) enum Writer {
    AtWork,
    Done,
    Unknown,
}

pub(super) struct Served {
    files: Arc<Files>,
    table: Mutex<Table>,
    pub(super) changes: Changes,
}

#[derive(Default)]
struct Table {
    entries: BTreeMap<Key, Entry>,
    schedule: Schedule,
}

/// Exactly the entries that have a `due` time, so that finding the next walks no others.
#[derive(Default)]
struct Schedule(BTreeSet<(Instant, Key)>);

impl Schedule {
    /// Sets the look at a file for after `quiet`, or for when its writer's time is up.
    fn set(&mut self, key: &Key, entry: &mut Entry, quiet: Duration) {
        self.clear(key, entry);
        let soonest = Instant::now() + quiet;
        let due = entry.writer_deadline.map_or(soonest, |deadline| deadline.max(soonest));
        entry.due = Some(due);
        self.0.insert((due, key.clone()));
    }

    fn clear(&mut self, key: &Key, entry: &mut Entry) {
        if let Some(due) = entry.due.take() {
            let was_scheduled = self.0.remove(&(due, key.clone()));
            debug_assert!(was_scheduled);
        }
    }
}

impl Served {
    pub(super) fn new(files: Arc<Files>) -> Self {
        Self { files, table: Mutex::default(), changes: Changes::default() }
    }

    pub(super) fn root(&self) -> &Path {
        self.files.root()
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        lock(&self.table).entries.len()
    }

    /// Reads a file and notes what it held. Also returns whether that has set a time for a look.
    pub(super) fn read(&self, read: &mut Read) -> (Result<Bytes, SourceError>, bool) {
        // Listed before it is opened, so that an edit during the read is not passed over.
        let key = Key { folded: fold_name(read.path()), name: read.path().into() };
        lock(&self.table).entries.entry(key.clone()).or_default().begin_read(read.interest());

        let before = self.stamp(&key.name).unwrap_or(Stamp::Missing);
        let result = self.files.read(read);
        let seen = match &result {
            Ok(_) if read.range().is_some() => Some(Seen::Range(before.clone())),
            Ok(bytes) => Some(Seen::Whole(hash_bytes(bytes))),
            Err(error) => match error.kind() {
                ErrorKind::Cancelled => None,
                ErrorKind::NotFound => Some(Seen::Failure(Stamp::Missing)),
                _ => Some(Seen::Failure(before.clone())),
            },
        };

        let Table { entries, schedule } = &mut *lock(&self.table);
        let entry = entries.get_mut(&key).expect("the read's own interest keeps its entry");
        let needs_look = entry.end_read(before, seen) && entry.due.is_none();
        if needs_look {
            schedule.set(&key, entry, QUIET);
        }
        (result, needs_look)
    }

    /// Notes that the file now holds what is in memory, so that the save is not taken for an edit.
    pub(super) fn saved(&self, name: &str, bytes: &[u8]) {
        let key = Key { folded: fold_name(name), name: name.into() };
        let contents = hash_bytes(bytes);
        if let Some(entry) = lock(&self.table).entries.get_mut(&key) {
            entry.saved(contents);
        }
    }

    /// Puts off the look at the file or folder `path` until it has been left alone.
    pub(super) fn look_again(&self, path: &str, writer: Writer) {
        let first = Key { folded: fold_name(path), name: String::new() };
        let inside = if path.is_empty() { String::new() } else { format!("{}/", first.folded) };
        let Table { entries, schedule } = &mut *lock(&self.table);

        let spellings = entries.range_mut(&first..);
        for (key, entry) in spellings.take_while(|(key, _)| key.folded == first.folded) {
            match writer {
                Writer::AtWork => entry.writer_deadline = Some(Instant::now() + QUIET_WHILE_OPEN),
                Writer::Done => entry.writer_deadline = None,
                Writer::Unknown => {}
            }
            schedule.set(key, entry, QUIET);
        }
        // An event of a folder says nothing of who is writing the files in it.
        let below = entries.range_mut(Key { folded: inside.clone(), name: String::new() }..);
        for (key, entry) in below.take_while(|(key, _)| key.folded.starts_with(&inside)) {
            schedule.set(key, entry, QUIET);
        }
    }

    /// Forgets the files of which nothing is loaded. For the rest it does what events would, from
    /// lengths and times.
    pub(super) fn poll(&self, quiet: Duration) {
        for key in self.forget_unwanted() {
            let Some(stamp) = self.stamp(&key.name) else { continue };
            let Table { entries, schedule } = &mut *lock(&self.table);
            let Some(entry) = entries.get_mut(&key) else { continue };
            match entry.poll(stamp) {
                Verdict::Changed => schedule.set(&key, entry, quiet),
                // Putting off a look that is set already would put it off at every poll.
                Verdict::Unsure if entry.due.is_none() => schedule.set(&key, entry, quiet),
                Verdict::Unsure | Verdict::Same => {}
            }
        }
    }

    /// Returns the files that are left.
    fn forget_unwanted(&self) -> Vec<Key> {
        let Table { entries, schedule } = &mut *lock(&self.table);
        entries.retain(|key, entry| {
            let is_wanted = entry.is_wanted();
            if !is_wanted {
                schedule.clear(key, entry);
            }
            is_wanted
        });
        entries.keys().cloned().collect()
    }

    /// Looks at the files that are due at `now`, and returns when the next one is.
    pub(super) fn check(&self, now: Instant) -> Option<Instant> {
        let due: Vec<Key> = {
            let table = lock(&self.table);
            let due = table.schedule.0.iter().take_while(|(due, _)| *due <= now);
            due.map(|(_, key)| key.clone()).collect()
        };
        // They are added together, so that the files of one save reload in one batch.
        let changed = due.into_iter().filter(|key| self.has_changed(key));
        self.changes.add(changed.map(|key| key.name).collect());
        lock(&self.table).schedule.0.first().map(|&(due, _)| due)
    }

    fn has_changed(&self, key: &Key) -> bool {
        let needs_contents = lock(&self.table).entries.get(key).is_some_and(Entry::needs_contents);
        let look = self.look(&key.name, needs_contents);

        let Table { entries, schedule } = &mut *lock(&self.table);
        let Some(entry) = entries.get_mut(key) else { return false };
        match look {
            // A read that is in flight, or that ended meanwhile, may have seen another file.
            Some((stamp, contents))
                if !entry.is_being_read() && entry.needs_contents() == needs_contents =>
            {
                schedule.clear(key, entry);
                entry.is_wanted() && entry.compare(stamp, contents)
            }
            _ => {
                schedule.set(key, entry, QUIET);
                false
            }
        }
    }

    fn stamp(&self, name: &str) -> Option<Stamp> {
        self.look(name, false).map(|(stamp, _)| stamp)
    }

    /// `None` if the file cannot be told just now: running out of descriptors is not an edit.
    fn look(&self, name: &str, needs_contents: bool) -> Option<(Stamp, Option<Contents>)> {
        match self.files.open(name, false) {
            Ok(Opened { file, metadata, actual }) => {
                let modified = metadata.modified().ok();
                let stamp = Stamp::File { len: metadata.len(), modified, actual };
                Some((stamp, needs_contents.then(|| hash_file(&file, metadata.len()))))
            }
            Err(error) if error.kind() == ErrorKind::Transient => None,
            Err(_) => Some((Stamp::Missing, needs_contents.then_some(Contents::Unreadable))),
        }
    }
}

fn hash_bytes(bytes: &[u8]) -> Contents {
    let mut hasher = DefaultHasher::new();
    bytes.chunks(PIECE).for_each(|piece| hasher.write(piece));
    Contents::Hash(hasher.finish())
}

/// It stops at `len`, as a read does. Otherwise a file that holds more than its length says, like
/// those in `/proc`, would differ from what was read at every look.
fn hash_file(file: &File, len: u64) -> Contents {
    let mut file = file.take(len);
    let mut hasher = DefaultHasher::new();
    let mut piece = Vec::with_capacity(PIECE);
    loop {
        piece.clear();
        match file.by_ref().take(PIECE as u64).read_to_end(&mut piece) {
            Ok(0) => return Contents::Hash(hasher.finish()),
            Ok(_) => hasher.write(&piece),
            Err(_) => return Contents::Unreadable,
        }
    }
}
