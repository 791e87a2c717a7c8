//! Packs beside the folders they were made from.

#![allow(unsafe_code)]

use framemill::assets::{Assets, Bytes, ErrorKind, Folder, Mounts, Pack, PackWriter, Request};
use framemill_acceptance::{Backend, Case, cases};
use std::fs;
use std::pin::pin;
use std::task::{Context, Poll, Waker};

pub(crate) const PACKS: &[Case] = cases![pack_equals_folder, many_packs_share_a_few_threads];

fn pack_equals_folder(backend: &dyn Backend) {
    let (pool, scratch) = (backend.pool(), tempfile::tempdir().unwrap());
    let folder = scratch.path().join("files");
    fs::create_dir_all(folder.join("sub folder")).unwrap();
    let files = [("empty", 0), ("one", 1), ("sub folder/été.bin", 4097), ("large", 70_001)];
    for (name, len) in files {
        let bytes: Vec<_> = (0..len).map(|index: u64| (index * index % 251) as u8).collect();
        fs::write(folder.join(name), bytes).unwrap();
    }
    let read = |assets: &mut Assets, request: Request<Bytes>| {
        let handle = assets.load(request);
        assets.wait(&handle, &mut ()).unwrap().clone()
    };

    let mut loose = Assets::new(&pool, Folder::new(&folder));
    for deflate in [false, true] {
        let file = scratch.path().join(format!("{deflate}.pak"));
        PackWriter::new()
            .folder("", &folder)
            .unwrap()
            .deflate(move |_| deflate)
            .write(&file)
            .unwrap();
        assert_eq!(fs::metadata(&file).unwrap().len() < 10_000, deflate);
        // SAFETY: nothing writes to the file again.
        let mapped = unsafe { Pack::map(&file) };
        for pack in [Pack::open(&file).unwrap(), mapped.unwrap()] {
            let mut packed = Assets::new(&pool, pack);
            for (name, len) in files {
                let whole = read(&mut packed, Request::new(name));
                assert!(whole.len() as u64 == len && whole == read(&mut loose, Request::new(name)));
                for range in [len / 3..len / 2, len / 2..len + 9] {
                    let request = || Request::new(name).range(range.clone());
                    assert_eq!(read(&mut packed, request()), read(&mut loose, request()));
                }
            }

            // A mod is mounted over one folder while the game runs, and taken off again.
            let mut archive = Vec::new();
            PackWriter::new().file("été.bin", "mod").unwrap().write_to(&mut archive).unwrap();
            let id = packed.mounts().mount("sub folder", Pack::new(archive).unwrap()).unwrap();
            assert_eq!(read(&mut packed, Request::new(files[2].0).range(0..3))[..], *b"mod");
            assert_eq!(read(&mut packed, Request::new("large").range(0..3))[..], [0, 1, 4]);
            assert!(packed.mounts().unmount(id));
            assert_eq!(read(&mut packed, Request::new(files[2].0).range(1..4))[..], [1, 4, 9]);
        }
    }
}

/// Counts all threads of the process, where Linux lists them.
fn threads() -> usize {
    fs::read_dir("/proc/self/task").map_or(0, Iterator::count)
}

fn many_packs_share_a_few_threads(backend: &dyn Backend) {
    // Few enough to open under the usual limit of 256 descriptors on macOS.
    const PACKS: usize = 200;
    const MAX_READS: usize = 8;
    let pool = backend.pool();
    let scratch = tempfile::tempdir().unwrap();
    let file = scratch.path().join("mod.pak");
    PackWriter::new().file("file", "text").unwrap().write(&file).unwrap();
    let before = threads();

    let mounts = Mounts::new();
    for _ in 0..PACKS {
        mounts.mount("", Pack::open(&file).unwrap()).unwrap();
    }
    let miss = pin!(mounts.read("missing")).poll(&mut Context::from_waker(Waker::noop()));
    assert!(matches!(miss, Poll::Ready(Err(error)) if error.kind() == ErrorKind::NotFound));
    assert!(threads() <= before, "a miss needs no thread");

    let mut assets = Assets::builder(&pool).max_reads(MAX_READS).build();
    let mut handles = Vec::new();
    for pack in 0..PACKS {
        assets.mounts().mount(&pack.to_string(), Pack::open(&file).unwrap()).unwrap();
        handles.push(assets.load::<Bytes>(format!("{pack}/file")));
    }
    assets.wait_until_idle(&mut ()).unwrap();
    assert!(handles.iter().all(|handle| assets.is_ready(handle)));
    // A thread that has answered its read may not be idle yet when the next read starts.
    assert!(threads() <= before + 5 * MAX_READS, "{} threads after {before}", threads());
}
