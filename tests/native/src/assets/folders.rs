//! Loose files.

use super::Scratch;
use framemill::assets::{
    AssetError, Assets, Bytes, ErrorKind, Event, Folder, MemorySource, Request,
};
use framemill_acceptance::{Backend, Case, cases};
use std::io::{Read, Seek, SeekFrom};

pub(crate) const CASES: &[Case] = cases![
    folder_serves_files_ranges_and_readers,
    folder_finds_near_names,
    an_impossible_name_hides_no_lower_mount,
    a_huge_file_is_refused_unread,
];

pub(super) fn read(assets: &mut Assets, request: Request<Bytes>) -> Result<Vec<u8>, AssetError> {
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

/// A pack can hold names that a folder cannot, and a mod's folder above it must not hide those.
fn an_impossible_name_hides_no_lower_mount(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let pool = backend.pool();
    let too_long = "x".repeat(300);
    let names = ["aux.png", "con/a", "dots./a", "what?.png", "a*b/c", "say \"hi\"", &too_long];
    let base = MemorySource::new();
    for name in names {
        base.insert(name, "below");
    }
    let builder = Assets::builder(&pool).mount("", base).mount("", Folder::new(scratch.path()));
    let mut assets = builder.build();
    for name in names {
        assert_eq!(read(&mut assets, Request::new(name)).unwrap(), b"below");
        assets.mounts().open(name).unwrap();
    }
    for folder in ["con", "dots.", "a*b"] {
        assert_eq!(assets.mounts().list(folder).unwrap().len(), 1);
    }
}

fn a_huge_file_is_refused_unread(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let pool = backend.pool();
    std::fs::File::create(scratch.path().join("huge")).unwrap().set_len(3 << 30).unwrap();
    let mut assets = Assets::new(&pool, Folder::new(scratch.path()));
    backend.heap().reset_peak();
    let error = read(&mut assets, Request::new("huge")).unwrap_err();
    assert_eq!(
        error.to_string(),
        "huge: 3221225472 bytes is over the file size limit of 2147483648"
    );
    let end = Request::new("huge").range((3 << 30) - 2..3 << 30);
    assert_eq!(read(&mut assets, end).unwrap(), [0, 0]);
    assert!(backend.heap().peak() < 256 << 20);
}
