//! The file that a pack is written to before it is renamed. A writer that is killed leaves it behind.

use alloc::format;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

/// No asset ends in this, so a draft is known by its name, whichever pack it was for.
const SUFFIX: &str = ".framemill-draft";

/// Creates a draft beside `target`.
pub(super) fn create(target: &Path) -> io::Result<(PathBuf, File)> {
    static DRAFTS: AtomicUsize = AtomicUsize::new(0);
    loop {
        let mut path = target.as_os_str().to_os_string();
        path.push(format!(".{}-{}{SUFFIX}", std::process::id(), DRAFTS.fetch_add(1, Relaxed)));
        match File::create_new(&path) {
            // Containers reuse process ids. The other writer may still be alive, so its draft stays.
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok((path.into(), created?)),
        }
    }
}

pub(super) fn is_draft(name: &str) -> bool {
    name.ends_with(SUFFIX)
}

/// Whether `file` is a draft of `target` as earlier releases named them, like `game.pak.81-0.tmp`.
/// Other programs make such names too, so it must match the target and lie beside it.
pub(super) fn is_older_draft(file: &Path, target: &Path) -> bool {
    let numbers = || {
        let rest = file.file_name()?.to_str()?.strip_prefix(target.file_name()?.to_str()?)?;
        rest.strip_prefix('.')?.strip_suffix(".tmp")?.split_once('-')
    };
    let is_number = |text: &str| text.parse::<u64>().is_ok();
    let folder = |path: &Path| fs::canonicalize(path.with_file_name(".")).ok();
    numbers().is_some_and(|(process, count)| is_number(process) && is_number(count))
        && folder(file) == folder(target)
}
