//! Saves that block. They have threads of their own, so that a slow one holds up no read.

use super::cache::{self, Task};
use super::{BlockingSource, IoThreads, Shared, lock};
use framemill_core::assets::{ErrorKind, Save, SaveSink, SourceError};
use std::collections::VecDeque;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// A sink whose saves block. [`IoThreads`] makes a [`SaveSink`] of it.
///
/// ```
/// # use framemill_core::assets::*;
/// # use framemill_std::{self as framemill, *};
/// # use std::{collections::HashMap, sync::Mutex};
/// # let pool = framemill::pool();
/// # impl BlockingSource for MemoryCard {
/// #     fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
/// #         let file = self.0.lock().unwrap().get(read.path()).cloned();
/// #         file.map(Bytes::from).ok_or_else(SourceError::not_found)
/// #     }
/// # }
/// #[derive(Default)]
/// struct MemoryCard(Mutex<HashMap<String, Vec<u8>>>); // It is a `BlockingSource` too.
///
/// impl BlockingSink for MemoryCard {
///     fn save(&self, path: &str, bytes: &[u8]) -> Result<(), SourceError> {
///         self.0.lock().unwrap().insert(path.into(), bytes.to_vec());
///         Ok(())
///     }
/// }
///
/// let mut assets = Assets::builder(&pool)
///     .mount_sink("", IoThreads::new(MemoryCard::default()))
///     .saver(|lives: &u8, _path| Ok(vec![*lives]))
///     .build();
/// let lives = assets.insert("lives", 3_u8, Size::ram(1));
/// assets.edit(&lives, |lives, _size| *lives -= 1)?;
/// assets.flush(&mut ())?;
/// assert_eq!(assets.stats().saves, 1);
/// # Ok::<(), BoxError>(())
/// ```
pub trait BlockingSink: BlockingSource {
    /// Stores `bytes` as the file at `path`, whole or not at all: see [`SaveSink::save`].
    fn save(&self, path: &str, bytes: &[u8]) -> Result<(), SourceError>;
}

#[derive(Default)]
pub(super) struct Line {
    waiting: VecDeque<Save>,
    threads: usize,
}

impl<S: BlockingSink> SaveSink for IoThreads<S> {
    fn save(&self, save: Save) {
        let mut line = lock(&self.shared.saves);
        line.waiting.push_back(save);
        if line.threads < self.threads {
            line.threads += 1;
            drop(line);
            cache::run(Arc::new(Saving(self.shared.clone())));
        }
    }
}

/// One thread's work on the line, until that is empty.
struct Saving<S>(Arc<Shared<S>>);

impl<S> Saving<S> {
    fn next(&self) -> Option<Save> {
        let mut line = lock(&self.0.saves);
        let save = line.waiting.pop_front();
        line.threads -= usize::from(save.is_none());
        save
    }
}

impl<S: BlockingSink> Task for Saving<S> {
    fn run(self: Arc<Self>) {
        while let Some(save) = self.next() {
            let store = AssertUnwindSafe(|| self.0.source.save(save.path(), save.bytes()));
            let panicked = |_| Err(SourceError::new(ErrorKind::Panicked, "its sink panicked"));
            let result = catch_unwind(store).unwrap_or_else(panicked);
            save.finish(result);
        }
    }

    fn refuse(&self, error: &io::Error) {
        let error = SourceError::new(ErrorKind::Transient, format!("no I/O thread: {error}"));
        while let Some(save) = self.next() {
            save.finish(Err(error.clone()));
        }
    }
}
