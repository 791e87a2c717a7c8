//! Loose files under a folder.

mod append;
mod file_time;
mod files;
mod names;
mod replace;
#[cfg(all(feature = "hot-reload", debug_assertions))]
mod watch;
#[cfg(not(all(feature = "hot-reload", debug_assertions)))]
#[path = "no_watch.rs"]
mod watch;

use crate::{BlockingSink, BlockingSource, IoThreads};
use files::Files;
use framemill_core::assets::{Bytes, Read, Reader, Save, SaveSink, Source, SourceError};
use std::fmt;
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use watch::Watcher;

/// The files under a folder, read on [`IoThreads`]. In a browser, the type of this name fetches
/// them from under a base URL.
///
/// No name reaches outside the folder, except through a symbolic link that is in it.
///
/// As a [`SaveSink`] it makes the folders that are missing, and replaces each file in one step. A
/// kill or a power cut during a save leaves the old file or the new one.
pub struct Folder(IoThreads<Watched>);

struct Watched {
    files: Arc<Files>,
    watcher: OnceLock<Watcher>,
}

impl Folder {
    /// The files under `root`. A relative one is taken from the working directory as it is now.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// # use framemill_std::{self as framemill, *};
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// # let pool = framemill::pool();
    /// std::fs::write(root.join("motd.txt"), "Welcome")?;
    /// let mut assets = Assets::new(&pool, Folder::new(root));
    /// let motd = assets.load::<String>("motd.txt");
    /// assert_eq!(assets.wait(&motd, &mut ())?, "Welcome");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn new(root: impl AsRef<Path>) -> Self {
        let files = Arc::new(Files::new(root.as_ref()));
        Self(IoThreads::new(Watched { files, watcher: OnceLock::new() }))
    }

    /// As [`IoThreads::threads`].
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self(self.0.threads(threads))
    }

    /// Has assets reloaded when their files change. Where the system cannot send events, it polls.
    ///
    /// It does nothing without both the `hot-reload` feature and debug assertions.
    ///
    /// ```
    /// # use framemill_core::assets::*;
    /// # use framemill_std::{self as framemill, *};
    /// # let temporary = tempfile::tempdir()?;
    /// # let root = temporary.path();
    /// # let pool = framemill::pool();
    /// # std::fs::write(root.join("sky.txt"), "sun")?;
    /// let folder = Folder::new(root).watch();
    /// # let is_watched = folder.is_watched();
    /// let mut assets = Assets::new(&pool, folder);
    /// let sky = assets.load::<String>("sky.txt");
    /// assert_eq!(assets.wait(&sky, &mut ())?, "sun");
    ///
    /// std::fs::write(root.join("sky.txt"), "rain")?;
    /// # if !is_watched { assets.reload("sky.txt")?; }
    /// while assets.get(&sky).unwrap() != "rain" {
    ///     assets.tick(&mut ()); // The frames go on, and one of them has the new value.
    /// #   pool.pump(std::time::Duration::from_millis(2));
    /// #   std::thread::sleep(std::time::Duration::from_millis(5));
    /// }
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn watch(self) -> Self {
        self.start_watcher(None)
    }

    /// Like [`watch`](Self::watch), but looks at the files each `interval`: for network drives,
    /// shared folders of virtual machines and others that stay silent without an error.
    #[must_use]
    pub fn watch_by_polling(self, interval: Duration) -> Self {
        self.start_watcher(Some(interval))
    }

    /// Has no effect here. In a browser, it takes the status 403 to mean that there is no such file.
    #[must_use]
    pub fn forbidden_means_missing(self) -> Self {
        self
    }

    /// Whether a watcher is running.
    pub fn is_watched(&self) -> bool {
        self.0.source().watcher.get().is_some()
    }

    fn start_watcher(self, polling: Option<Duration>) -> Self {
        let Watched { files, watcher } = self.0.source();
        if let Some(started) = Watcher::start(files, polling) {
            watcher.get_or_init(|| started);
        }
        self
    }
}

impl BlockingSource for Watched {
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        match self.watcher.get() {
            Some(watcher) => watcher.read(read),
            None => self.files.read(read),
        }
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.files.reader(path)
    }

    fn list(&self, folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        self.files.list(folder, found)
    }
}

impl BlockingSink for Watched {
    fn save(&self, path: &str, bytes: &[u8]) -> Result<(), SourceError> {
        self.files.save(path, bytes)?;
        if let Some(watcher) = self.watcher.get() {
            watcher.saved(path, bytes);
        }
        Ok(())
    }
}

impl SaveSink for Folder {
    fn save(&self, save: Save) {
        self.0.save(save);
    }
}

impl Source for Folder {
    fn read(&self, read: Read) {
        self.0.read(read);
    }

    fn read_all(&self, reads: Vec<Read>) {
        self.0.read_all(reads);
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.0.open(path)
    }

    fn list(&self, folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        self.0.list(folder, found)
    }

    fn tick(&self, changed: &mut dyn FnMut(&str)) {
        if let Some(watcher) = self.0.source().watcher.get() {
            watcher.take_changes().iter().for_each(|name| changed(name));
        }
    }

    fn wait(&self) -> bool {
        self.0.wait()
    }
}

impl fmt::Debug for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Folder").field(&self.0.source().files.root()).finish()
    }
}
