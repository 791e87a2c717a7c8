//! The asset cases that need files or threads.

mod blocking;
mod folders;
#[cfg(target_os = "linux")]
mod linux;
mod saving;
mod serving;
mod threads;
mod watching;
#[cfg(windows)]
mod windows;

pub(crate) use blocking::CASES as BLOCKING;
pub(crate) use folders::CASES as FOLDERS;
#[cfg(target_os = "linux")]
pub(crate) use linux::CASES as ON_LINUX;
pub(crate) use saving::CASES as SAVING;
pub(crate) use serving::CASES as SERVING;
pub(crate) use threads::CASES as THREADS;
pub(crate) use watching::CASES as WATCHING;
#[cfg(windows)]
pub(crate) use windows::CASES as ON_WINDOWS;

use std::fs;
use std::path::{Path, PathBuf};

/// A folder that is removed when it drops.
struct Scratch(tempfile::TempDir);

impl Scratch {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> &Path {
        self.0.path()
    }

    /// Writes a file, and the folders above it.
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }
}
