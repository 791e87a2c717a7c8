//! What only Windows does to files.

use super::Scratch;
use framemill::assets::{Assets, ErrorKind, Folder, Pack, Size, SourceError};
use framemill_acceptance::{Backend, Case, cases};
use std::fs::{self, File};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    a_held_file_is_read_once_it_is_let_go,
    a_held_file_is_saved_once_it_is_let_go,
    a_device_is_not_saved_to,
];

/// Opens a file as many editors do, so that nobody else can.
fn hold(path: &Path) -> File {
    File::options().read(true).share_mode(0).open(path).unwrap()
}

fn a_held_file_is_read_once_it_is_let_go(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let path = scratch.write("file", "text");
    let pool = backend.pool();
    let builder = Assets::builder(&pool).mount("", Folder::new(scratch.path()));
    let mut assets = builder.retries(u32::MAX, Duration::ZERO).build();

    let held = hold(&path);
    assert_eq!(assets.mounts().open("file").unwrap_err().kind(), ErrorKind::Transient);
    assert_eq!(Pack::open(&path).unwrap_err().kind(), ErrorKind::Transient);
    let file = assets.load::<String>("file");
    while assets.stats().retries == 0 {
        assert!(assets.error(&file).is_none());
        assets.tick(&mut ());
    }
    drop(held);
    assert_eq!(assets.wait(&file, &mut ()).unwrap(), "text");

    let lock_violation = io::Error::from_raw_os_error(33);
    assert_eq!(SourceError::from(lock_violation).kind(), ErrorKind::Transient);
}

/// Edits the text `name`, in a manager that tries each save only once.
fn with_an_edit(pool: &framemill::Pool, root: &Path, name: &str) -> Assets {
    let builder = Assets::builder(pool).mount_sink("", Folder::new(root));
    let builder = builder.saver(|text: &&str, _| Ok((*text).into()));
    let mut assets = builder.retries(0, Duration::ZERO).build();
    let text = assets.insert(name, "new", Size::ZERO);
    assets.edit(&text, |_, _| ()).unwrap();
    assets
}

fn a_held_file_is_saved_once_it_is_let_go(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let path = scratch.write("file", "old");
    let pool = backend.pool();
    let held = hold(&path);
    let mut assets = with_an_edit(&pool, scratch.path(), "file");
    let error = assets.flush(&mut ()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Transient, "{error}");
    drop(held);
    assets.flush(&mut ()).unwrap();
    assert_eq!(fs::read_to_string(path).unwrap(), "new");
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
}

fn a_device_is_not_saved_to(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let pool = backend.pool();
    let error = with_an_edit(&pool, scratch.path(), "nul").flush(&mut ()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidName, "{error}");
}
