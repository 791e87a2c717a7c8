//! Special files, and limits on a process, as Linux has them.

#![allow(unsafe_code)]

use super::Scratch;
use super::folders::read;
use crate::child::in_child;
use framemill::assets::{Assets, ErrorKind, Folder, Pack, Request};
use framemill_acceptance::{Backend, Case, cases};
use std::os::unix::{ffi::OsStrExt, fs::symlink, net::UnixListener};

pub(crate) const CASES: &[Case] =
    cases![special_files_fail_at_once, few_descriptors_suffice, a_failed_allocation_is_an_error];

fn special_files_fail_at_once(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let fifo = scratch.path().join("fifo");
    let name = std::ffi::CString::new(fifo.as_os_str().as_bytes()).unwrap();
    // SAFETY: the name ends in a zero, and outlives the call.
    assert_eq!(unsafe { libc::mkfifo(name.as_ptr(), 0o600) }, 0);
    let _socket = UnixListener::bind(scratch.path().join("socket")).unwrap();
    symlink("/dev/null", scratch.path().join("device")).unwrap();

    let pool = backend.pool();
    let mut assets = Assets::new(&pool, Folder::new(scratch.path()).watch());
    for name in ["fifo", "FIFO", "socket", "device"] {
        let error = read(&mut assets, Request::new(name)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
        assert_eq!(assets.mounts().open(name).unwrap_err().kind(), ErrorKind::Unsupported);
    }
    assert_eq!(assets.stats().retries, 0);
    assert!(Pack::open(&fifo).is_err());
}

enum Limit {
    Descriptors,
    Memory,
}

/// It holds for the rest of the process.
fn set_limit(limit: Limit, most: u64) {
    let resource = match limit {
        Limit::Descriptors => libc::RLIMIT_NOFILE,
        Limit::Memory => libc::RLIMIT_DATA,
    };
    let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
    // SAFETY: it only reads the structure.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

fn few_descriptors_suffice(backend: &dyn Backend) {
    in_child("few_descriptors_suffice", || {
        set_limit(Limit::Descriptors, 64);
        let (scratch, pool) = (Scratch::new(), backend.pool());
        let names: Vec<String> = (0..5_000).map(|file| format!("{}/{file}", file % 50)).collect();
        let first =
            names.iter().map(|name| scratch.write(name, name)).reduce(|first, _| first).unwrap();
        let too_many: Result<Vec<_>, _> = (0..64).map(|_| std::fs::File::open(&first)).collect();
        assert!(too_many.is_err());

        let mut assets = Assets::new(&pool, Folder::new(scratch.path()));
        let handles: Vec<_> = names.iter().map(|name| assets.load::<String>(name)).collect();
        assets.wait_until_idle(&mut ()).unwrap();
        assert!(handles.iter().map(|handle| assets.get(handle).unwrap()).eq(&names));
        assert_eq!(assets.stats().retries, 0);
    });
}

fn a_failed_allocation_is_an_error(backend: &dyn Backend) {
    in_child("a_failed_allocation_is_an_error", || {
        set_limit(Limit::Memory, 256 << 20);
        let scratch = Scratch::new();
        let pool = backend.pool();
        std::fs::File::create(scratch.path().join("huge")).unwrap().set_len(3 << 30).unwrap();
        let mut assets = Assets::new(&pool, Folder::new(scratch.path()));
        let error = read(&mut assets, Request::new("huge").range(0..1 << 30)).unwrap_err();
        assert_eq!(error.to_string(), "huge: could not allocate 1073741824 bytes");
    });
}
