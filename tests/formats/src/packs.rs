//! Our own packs: writing, reading, limits and damage.

use crate::{Bench, Random, assert_says, capped::peak_of};
use framemill::assets::{
    AssetError, Bytes, ErrorKind, Limits, Mounts, Pack, PackOptions, PackWriter, Request,
};
use std::fs;
use std::io::{Read, Seek, SeekFrom};
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

pub(crate) fn mounted(pack: &Pack) -> Mounts {
    let mounts = Mounts::new();
    mounts.mount("", pack.clone()).unwrap();
    mounts
}

pub(crate) fn finish<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(result) => return result,
            Poll::Pending => thread::park(),
        }
    }
}

pub(crate) fn read(pack: &Pack, path: &str) -> Result<Vec<u8>, AssetError> {
    finish(mounted(pack).read(path)).map(Bytes::into_vec)
}

/// A pack in which the files that end in `.z` are deflated.
pub(crate) fn packed(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let writer = PackWriter::new().deflate(|path| path.ends_with(".z"));
    let writer =
        files.iter().try_fold(writer, |writer, (path, bytes)| writer.file(path, bytes.clone()));
    let mut archive = Vec::new();
    writer.unwrap().write_to(&mut archive).unwrap();
    archive
}

fn any_files(random: &mut Random, longest: usize) -> Vec<(String, Vec<u8>)> {
    let file = |index: usize| {
        let name = format!("{index}/{}.{}", "é".repeat(random.below(40)), ["s", "z"][index % 2]);
        let len = [0, 1, 32 << 10, 64 << 10, random.below(longest), random.below(longest)]
            [random.below(6)];
        (name, random.bytes(len.min(longest)))
    };
    (0..6).map(file).collect()
}

#[test]
fn every_range_of_every_entry_reads_back() {
    for seed in 0..12 {
        let random = &mut Random(seed);
        let files = any_files(random, 100_000);
        let archive = Bytes::from(packed(&files));
        let pack = Pack::new(archive.clone()).unwrap();
        let mounts = mounted(&pack);
        for (path, bytes) in &files {
            let whole = finish(mounts.read(path)).unwrap();
            assert!(whole[..] == bytes[..], "seed {seed}: {path}");
            if path.ends_with(".s") && !bytes.is_empty() {
                assert!(archive.as_ptr_range().contains(&whole.as_ptr()), "it was copied");
                assert_eq!((whole.as_ptr().addr() - archive.as_ptr().addr()) % 64, 0);
            }
            let start = random.below(bytes.len() + 1);
            let end = start + random.below(50_000);
            let part = finish(mounts.read_range(path, start as u64..end as u64)).unwrap();
            assert!(
                part[..] == bytes[start..end.min(bytes.len())],
                "seed {seed}: {path} from {start}"
            );
        }
    }
}

#[test]
fn a_damaged_pack_never_gives_wrong_bytes() {
    let files = any_files(&mut Random(1), 200);
    let (archive, mut outcomes) = (packed(&files), [0; 3]);
    for seed in 0..3000 {
        let Ok(pack) = Pack::new(Random(seed).damage(&archive)) else {
            outcomes[0] += 1;
            continue;
        };
        for (path, bytes) in &files {
            let result = read(&pack, path).inspect(|read| assert_eq!(read, bytes, "seed {seed}"));
            outcomes[1 + usize::from(result.is_ok())] += 1;
        }
    }
    assert!(outcomes.iter().all(|&count| count > 300), "{outcomes:?}");
}

#[test]
fn a_bad_checksum_fails_that_entry_alone() {
    let mut archive = packed(&[("a.s".into(), b"first".into()), ("b.s".into(), b"second".into())]);
    archive[64] ^= 1;
    let pack = Pack::new(archive).unwrap();
    assert_says(read(&pack, "a.s"), "a.s: the pack is damaged: the entry fails its checksum");
    assert_eq!(read(&pack, "b.s").unwrap(), b"second");
}

#[test]
fn limits_refuse_before_allocating() {
    let files = [("big.z".into(), vec![0; 8 << 20]), ("small.s".into(), vec![1])];
    let archive = packed(&files);
    assert_says(
        PackOptions::new().max_entries(1).in_memory(archive.clone()),
        "2 entries is over the limit of 1",
    );

    let pack = PackOptions::new().max_entries(2).in_memory(archive.clone()).unwrap();
    let mut bench = Bench::with(&[], |builder| {
        builder.mount("", pack).limits(Limits::new().with_file_size(1 << 20))
    });
    let (peak, result) = peak_of(|| bench.load(Request::<Bytes>::new("big.z")));
    assert_eq!(result.unwrap_err().kind(), ErrorKind::TooLarge);
    assert!(peak < 100_000, "{peak}");

    // The directory claims that the entry holds nearly 2 GiB, or only 5 bytes.
    let directory = archive.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    for (size, words) in [(0x7f00_0000_u32, "cannot hold"), (5, "compressed data is invalid")] {
        let mut archive = archive.clone();
        archive[directory + 24..][..4].copy_from_slice(&size.to_le_bytes());
        let (peak, result) = peak_of(|| read(&Pack::new(archive).unwrap(), "big.z"));
        assert_says(result, words);
        assert!(peak < 100_000, "{peak}");
    }
}

#[test]
fn a_reader_streams_a_stored_entry() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("music.pak");
    fs::write(&file, packed(&[("a.s".into(), b"0123456789".into()), ("b.z".into(), b"xx".into())]))
        .unwrap();
    for pack in [Pack::open(&file).unwrap(), Pack::new(fs::read(&file).unwrap()).unwrap()] {
        assert_says(mounted(&pack).open("b.z"), "store it");
        let (mut reader, mut rest) = (mounted(&pack).open("a.s").unwrap(), String::new());
        drop(pack);
        reader.seek(SeekFrom::End(-3)).unwrap();
        reader.read_to_string(&mut rest).unwrap();
        assert_eq!(rest, "789");
    }
}

#[test]
fn what_is_not_a_pack_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let (file, archive) = (folder.path().join("game.pak"), packed(&any_files(&mut Random(0), 50)));
    assert_says(Pack::open(&file), "game.pak");
    for bytes in [&b""[..], b"Rar!\x1a\x07", &archive[..archive.len() / 2]] {
        fs::write(&file, bytes).unwrap();
        assert_says(Pack::open(&file), "game.pak: not a ZIP archive, or one cut short");
    }
}

#[test]
fn the_same_files_give_the_same_bytes() {
    let mut files = any_files(&mut Random(3), 70_000);
    let in_memory = packed(&files);
    files.reverse();
    let folder = tempfile::tempdir().unwrap();
    for (path, bytes) in &files {
        let file = folder.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, bytes).unwrap();
    }
    // The second time, the first pack is in the folder too.
    let target = folder.path().join("all.pak");
    for _ in 0..2 {
        let writer = PackWriter::new().folder("", folder.path()).unwrap();
        writer.deflate(|path| path.ends_with(".z")).write(&target).unwrap();
        assert!(fs::read(&target).unwrap() == in_memory);
    }
}

#[test]
fn a_failed_write_keeps_the_old_pack() {
    let (inputs, outputs) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let (input, target) = (inputs.path().join("vanishes"), outputs.path().join("game.pak"));
    fs::write(&input, "new").unwrap();
    fs::write(&target, "old").unwrap();
    let writer = PackWriter::new().folder("", inputs.path()).unwrap();
    fs::remove_file(&input).unwrap();
    assert_says(writer.write(&target), "vanishes");
    assert_says(PackWriter::new().file("12:30.png", "").unwrap().write(&target), "colon");
    assert_says(PackWriter::new().file("../up", ""), "leaves the root");
    assert_eq!(fs::read(&target).unwrap(), b"old");
    assert_eq!(fs::read_dir(outputs.path()).unwrap().count(), 1);

    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(".", inputs.path().join("loop")).unwrap();
        assert_says(
            PackWriter::new().folder("", inputs.path()),
            "loop: it links to a folder that contains it",
        );
    }
}

/// Games have shipped packs like this one, so it must open for ever. Never write it again.
#[test]
fn a_pack_of_version_1_opens() {
    let stored = include_bytes!("../fixtures/version-1.pak");
    let pack = Pack::new(stored).unwrap();
    assert_eq!(read(&pack, "café/stored.wav").unwrap(), b"stored\n");
    assert_eq!(read(&pack, "deflated.txt").unwrap(), b"deflated deflated deflated deflated\n");
}

#[test]
fn the_draft_of_an_interrupted_write_is_not_packed() {
    let folder = tempfile::tempdir().unwrap();
    let root = folder.path().to_path_buf();
    let target = root.join("game.pak");
    fs::create_dir(root.join("saves")).unwrap();
    let assets = ["game.pak.old-1.tmp", "notes.1-2.tmp", "saves/game.pak.1-2.tmp"];
    for name in assets.into_iter().chain(["game.pak.81-0.tmp"]) {
        fs::write(root.join(name), "x").unwrap();
    }
    // A panic, like a kill, ends the write without tidying up.
    for name in ["game.pak", "saves/other.pak"] {
        let writer = PackWriter::new().file("a", "").unwrap().deflate(|_| panic!("interrupted"));
        let write = std::panic::AssertUnwindSafe(|| writer.write(root.join(name)));
        assert!(std::panic::catch_unwind(write).is_err());
    }
    assert_eq!(fs::read_dir(root.join("saves")).unwrap().count(), 2);
    PackWriter::new().folder("", &root).unwrap().write(&target).unwrap();
    assert_eq!(Pack::open(&target).unwrap().paths().collect::<Vec<_>>(), assets);
}

#[test]
fn a_draft_with_our_process_id_does_not_block_a_write() {
    let folder = tempfile::tempdir().unwrap();
    // This is more than all the tests write, so the next number is among them.
    let drafts: Vec<_> = (0..200)
        .map(|number| format!("game.pak.{}-{number}.framemill-draft", std::process::id()))
        .map(|name| folder.path().join(name))
        .collect();
    drafts.iter().for_each(|draft| fs::write(draft, "another writer's").unwrap());
    PackWriter::new().write(folder.path().join("game.pak")).unwrap();
    assert!(drafts.iter().all(|draft| fs::read(draft).unwrap() == b"another writer's"));
}

/// The files are sparse, and each write stops once the output is full.
#[cfg(unix)]
#[test]
fn only_an_entry_of_4_gib_has_a_zip64_local_header() {
    let folder = tempfile::tempdir().unwrap();
    let header_for = |size: u32| {
        fs::File::create(folder.path().join("big")).unwrap().set_len(size.into()).unwrap();
        let mut start = [0xaa; 100];
        let writer = PackWriter::new().folder("", folder.path()).unwrap();
        writer.write_to(&mut start[..]).unwrap_err();
        assert_eq!(30 + start[26] + start[28], 64, "the data is not aligned");
        start
    };
    let small = header_for(u32::MAX - 1);
    assert_eq!((small[4], &small[18..26]), (20, &[0; 8][..]));
    assert_eq!(small[30..35], *b"big\x35\xd9");

    let large = header_for(u32::MAX);
    assert_eq!((large[4], &large[18..26]), (45, &[0xff; 8][..]));
    assert_eq!(large[30..55], [&b"big\x01\0\x10\0"[..], &[0; 16], b"\x35\xd9"].concat());
}

#[cfg(unix)]
#[test]
fn a_file_that_is_no_longer_as_large_as_its_header_says_is_an_error() {
    /// Empties the file when the header is written, which is after its size was read.
    struct Emptying(fs::File);
    impl std::io::Write for Emptying {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.set_len(0).map(|()| bytes.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let folder = tempfile::tempdir().unwrap();
    let file = fs::File::create(folder.path().join("big")).unwrap();
    file.set_len(5 << 30).unwrap();
    let writer = PackWriter::new().folder("", folder.path()).unwrap();
    assert_says(writer.write_to(Emptying(file)), "big: its size changed");
}

#[test]
fn the_writer_reports_its_progress_within_a_file() {
    let (sender, reports) = std::sync::mpsc::channel();
    let writer = PackWriter::new().file("a", vec![0; 200_000]).unwrap().file("b", "b").unwrap();
    let writer = writer.on_progress(move |done, total| sender.send((done, total)).unwrap());
    writer.write_to(std::io::sink()).unwrap();
    let reports = Vec::from_iter(reports.try_iter());
    assert!(reports.is_sorted() && reports[0].0 < 200_000, "{reports:?}");
    assert_eq!(reports.last(), Some(&(200_001, 200_001)));
}
