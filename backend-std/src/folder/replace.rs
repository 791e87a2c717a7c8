//! Replacing a file so that a kill or a power cut leaves the old one or the new one.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How the name of a file that is being written begins. A kill can leave one behind.
pub(super) const UNFINISHED: &str = ".framemill-unfinished-";

/// Writes beside `path`, and then renames. It makes the folders that are missing.
pub(super) fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    static WRITTEN: AtomicU32 = AtomicU32::new(0);

    let folder = path.parent().expect("it is below a root");
    fs::create_dir_all(folder)?;
    let permissions = fs::metadata(path).ok().map(|old| old.permissions());
    // A rename would ignore this, which is how version control marks a file that is not checked out.
    if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "the file is read-only"));
    }

    let number = WRITTEN.fetch_add(1, Relaxed);
    let unfinished = folder.join(format!("{UNFINISHED}{}-{number}", process::id()));
    let write = || {
        let mut file = File::create(&unfinished)?;
        file.write_all(bytes)?;
        permissions.map_or(Ok(()), |permissions| file.set_permissions(permissions))?;
        // Otherwise the rename could reach the disk before the contents do.
        file.sync_all()?;
        drop(file);
        fs::rename(&unfinished, path).map_err(|error| failed_to_rename(error, path))
    };
    if let Err(error) = write() {
        fs::remove_file(&unfinished).ok();
        return Err(error);
    }
    // This makes the rename itself last. Windows and some network drives cannot sync a folder.
    File::open(folder).and_then(|folder| folder.sync_all()).ok();
    Ok(())
}

/// Windows says "access denied" when another program, such as a virus scanner, has the old file
/// open. That passes, and we have just written in this folder, so the save is worth another try.
fn failed_to_rename(error: io::Error, path: &Path) -> io::Error {
    if cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied && !path.is_dir() {
        let message = format!("another program may have the file open: {error}");
        return io::Error::new(io::ErrorKind::ResourceBusy, message);
    }
    error
}
