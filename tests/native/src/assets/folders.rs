//! Loose files.

use super::Scratch;
use framemill::assets::{AssetError, Assets, Bytes, ErrorKind, Event, Folder, Request};
use framemill_acceptance::{Backend, Case, cases};
use std::io::{Read, Seek, SeekFrom};

pub(crate) const CASES: &[Case] = cases![
    folder_serves_files_ranges_and_readers,
    folder_finds_near_names,
    special_files_fail_at_once,
    few_descriptors_suffice,
    huge_file_is_refused_under_a_memory_cap,
];

fn read(assets: &mut Assets, request: Request<Bytes>) -> Result<Vec<u8>, AssetError> {
    let handle = assets.load(request);
    assets.wait(&handle, &mut ()).map(|bytes| bytes.to_vec())
}

fn folder_serves_files_ranges_and_readers(backend: &dyn Backend) {
    let (scratch, pool) = (Scratch::new(), backend.pool());
    let long: Vec<u8> = (0..251).cycle().take(9 << 20).collect();
    scratch.write("root/sounds/long", &long);
    scratch.write("root/empty", "");
    let outside = scratch.write("outside", "secret");
    let mut assets = Assets::new(&pool, Folder::new(scratch.path().join("root")));
    let mut read = |request| read(&mut assets, request);
    assert!(read(Request::new("sounds/long")).unwrap() == long);
    assert_eq!(read(Request::new("sounds/long").range(250..253)).unwrap(), [250, 0, 1]);
    assert_eq!(
        read(Request::new("sounds/long").range(long.len() as u64 - 1..u64::MAX)).unwrap().len(),
        1
    );
    assert!(read(Request::new("empty")).unwrap().is_empty());
    assert_eq!(read(Request::new("empty").range(1..2)).unwrap_err().kind(), ErrorKind::Io);
    for name in ["missing", "sounds", "empty/below"] {
        assert_eq!(read(Request::new(name)).unwrap_err().kind(), ErrorKind::NotFound, "{name}");
    }
    for name in ["../outside", r"sounds\..\..\outside", "%2e%2e/outside", outside.to_str().unwrap()]
    {
        assert!(read(Request::new(name)).is_err(), "{name}");
    }

    let mut reader = assets.mounts().open("sounds/long").unwrap();
    drop(assets);
    let mut tail = Vec::new();
    reader.seek(SeekFrom::End(-300)).unwrap();
    reader.read_to_end(&mut tail).unwrap();
    assert_eq!(tail, long[long.len() - 300..]);
    assert!(reader.seek(SeekFrom::Current(-(10 << 20))).is_err());

    let mut assets = Assets::new(&pool, Folder::new(scratch.path().join("typo")));
    let error = self::read(&mut assets, Request::new("a")).unwrap_err().to_string();
    assert!(error.starts_with("a: there is no folder") && error.ends_with("typo"), "{error}");
}

fn folder_finds_near_names(backend: &dyn Backend) {
    let (scratch, pool) = (Scratch::new(), backend.pool());
    scratch.write("Maps/Cafe\u{301} 1.PNG", "found");
    let name = || Request::new("maps\\caf\u{e9} 1.png");
    let mut assets = Assets::new(&pool, Folder::new(scratch.path()));
    assert_eq!(read(&mut assets, name()).unwrap(), b"found");
    assert_eq!(read(&mut assets, name().range(1..3)).unwrap(), b"ou");
    let warnings = assets.events().filter(|event| matches!(event, Event::Misnamed { .. })).count();
    // Where the file system ignores case, only debug builds and strict names look for a slip.
    assert_eq!(warnings, usize::from(cfg!(any(target_os = "linux", debug_assertions))));

    let builder = Assets::builder(&pool).mount("", Folder::new(scratch.path()));
    let error = read(&mut builder.strict_names(true).build(), name()).unwrap_err();
    assert!(error.to_string().contains(r#"is named "Maps/Cafe\u{301} 1.PNG""#), "{error}");

    if cfg!(target_os = "linux") {
        scratch.write("MAPS/other", "another folder does not make it ambiguous");
        assert_eq!(read(&mut assets, name().range(0..1)).unwrap(), b"f");
        scratch.write("MAPS/caf\u{e9} 1.png", "but another file does");
        assert_eq!(
            read(&mut assets, name().range(0..2)).unwrap_err().kind(),
            ErrorKind::InvalidName
        );
    }
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn special_files_fail_at_once(backend: &dyn Backend) {
    use std::os::unix::{ffi::OsStrExt, fs::symlink, net::UnixListener};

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
    assert!(framemill::assets::Pack::open(&fifo).is_err());
}

#[cfg(not(target_os = "linux"))]
fn special_files_fail_at_once(_: &dyn Backend) {}

#[derive(Clone, Copy)]
enum Limit {
    Descriptors,
    Memory,
}

/// Runs `body` in a process that has only `most` of something, where that can be arranged.
fn limited(case: &str, limit: Limit, most: u64, body: impl FnOnce()) {
    crate::child::in_child(case, || {
        // A sanitizer maps terabytes for itself.
        if !(matches!(limit, Limit::Memory) && std::env::var_os("FRAMEMILL_SANITIZER").is_some()) {
            set_limit(limit, most);
        }
        body();
    });
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn set_limit(limit: Limit, most: u64) {
    let resource = match limit {
        Limit::Descriptors => libc::RLIMIT_NOFILE,
        Limit::Memory => libc::RLIMIT_DATA,
    };
    let limit = libc::rlimit { rlim_cur: most, rlim_max: most };
    // SAFETY: it only reads the structure.
    assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
}

#[cfg(not(target_os = "linux"))]
fn set_limit(_: Limit, _: u64) {}

fn few_descriptors_suffice(backend: &dyn Backend) {
    limited("few_descriptors_suffice", Limit::Descriptors, 64, || {
        let (scratch, pool) = (Scratch::new(), backend.pool());
        let names: Vec<String> = (0..5_000).map(|file| format!("{}/{file}", file % 50)).collect();
        let first =
            names.iter().map(|name| scratch.write(name, name)).reduce(|first, _| first).unwrap();
        let too_many: Result<Vec<_>, _> = (0..64).map(|_| std::fs::File::open(&first)).collect();
        assert!(too_many.is_err() || !cfg!(target_os = "linux"));

        let mut assets = Assets::new(&pool, Folder::new(scratch.path()));
        let handles: Vec<_> = names.iter().map(|name| assets.load::<String>(name)).collect();
        assets.wait_until_idle(&mut ()).unwrap();
        assert!(handles.iter().map(|handle| assets.get(handle).unwrap()).eq(&names));
        assert_eq!(assets.stats().retries, 0);
    });
}

fn huge_file_is_refused_under_a_memory_cap(backend: &dyn Backend) {
    limited("huge_file_is_refused_under_a_memory_cap", Limit::Memory, 256 << 20, || {
        let (scratch, pool) = (Scratch::new(), backend.pool());
        let sparse = std::fs::File::create(scratch.path().join("huge")).unwrap();
        sparse.set_len(3 << 30).unwrap();
        let mut assets = Assets::new(&pool, Folder::new(scratch.path()));
        let error = read(&mut assets, Request::new("huge")).unwrap_err();
        assert_eq!(
            error.to_string(),
            "huge: 3221225472 bytes is over the file size limit of 2147483648"
        );
        assert_eq!(
            read(&mut assets, Request::new("huge").range((3 << 30) - 2..3 << 30)).unwrap(),
            [0, 0]
        );
        if cfg!(target_os = "linux") && std::env::var_os("FRAMEMILL_SANITIZER").is_none() {
            let error = read(&mut assets, Request::new("huge").range(0..1 << 30)).unwrap_err();
            assert_eq!(error.to_string(), "huge: could not allocate 1073741824 bytes");
        }
    });
}
