//! Packs that are read by ranges from another source.

use crate::archives::{scratch, zip};
use crate::ends::{as_zip64, with_comment};
use crate::packs::{finish, packed};
use crate::{Bench, Random, assert_says};
use framemill::assets::sim::SimClock;
use framemill::assets::{AssetError, Bytes, ErrorKind, Folder, Handle, Memory, MemorySource};
use framemill::assets::{
    Mounts, Pack, PackOptions, Read, Request, Source, SourceError, StreamedPack,
};
use std::io::Read as _;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

/// A source with one file, which answers at once unless it is told to hold its reads.
#[derive(Clone, Default)]
struct Host(Arc<Mutex<HostState>>);

#[derive(Default)]
struct HostState {
    file: Bytes,
    version: Option<u32>,
    hides_length: bool,
    /// The errors for the next reads, last first.
    faults: Vec<SourceError>,
    is_holding: bool,
    held: Vec<Read>,
    asked: Vec<Option<Range<u64>>>,
}

impl Host {
    fn new(file: Vec<u8>, version: Option<u32>) -> Self {
        let host = Self::default();
        host.replace(file, version);
        host
    }

    fn state(&self) -> MutexGuard<'_, HostState> {
        self.0.lock().unwrap()
    }

    fn replace(&self, file: Vec<u8>, version: Option<u32>) {
        self.state().file = file.into();
        self.state().version = version;
    }

    fn pack(&self) -> StreamedPack {
        StreamedPack::new(self.clone(), "game.pak").unwrap()
    }

    fn mounts(&self) -> Mounts {
        let mounts = Mounts::new();
        mounts.mount("", self.pack()).unwrap();
        mounts
    }

    /// How many requests have come since the last call.
    fn requests(&self) -> usize {
        std::mem::take(&mut self.state().asked).len()
    }

    /// Answers the oldest read that it holds.
    fn release_one(&self) {
        let read = self.state().held.remove(0);
        self.answer(read);
    }

    fn release_all(&self) {
        self.state().is_holding = false;
        while !self.state().held.is_empty() {
            self.release_one();
        }
    }

    fn answer(&self, mut read: Read) {
        let mut state = self.state();
        if let Some(version) = state.version {
            read.found_version(version);
        }
        let length = state.file.len() as u64;
        let span = match state.faults.pop() {
            Some(error) => Err(error),
            None if state.hides_length => Ok(read.range().unwrap_or(0..length)),
            None => read.span(length),
        };
        let bytes = span.map(|span| state.file.slice(span.start as usize..span.end as usize));
        drop(state);
        read.finish(bytes);
    }
}

impl Source for Host {
    fn read(&self, read: Read) {
        let mut state = self.state();
        state.asked.push(read.range());
        if state.is_holding {
            return state.held.push(read);
        }
        drop(state);
        self.answer(read);
    }
}

const SIZE: usize = 100_000;

/// Files that differ with the seed. Those of two seeds take the same room if they are stored.
fn files(seed: u64, names: &[&str]) -> Vec<(String, Vec<u8>)> {
    let mut random = Random(seed);
    names.iter().map(|&name| (name.into(), random.bytes(SIZE))).collect()
}

fn part(mounts: &Mounts, path: &str, range: Range<u64>) -> Result<Vec<u8>, AssetError> {
    finish(mounts.read_range(path, range)).map(Bytes::into_vec)
}

fn bench(host: &Host, clock: &SimClock) -> Bench {
    Bench::with(&[("lower", b"below")], |builder| {
        builder.mount("", host.pack()).clock(clock.clone())
    })
}

fn frames(bench: &mut Bench, count: usize) {
    for _ in 0..count {
        bench.assets.tick(&mut ());
        bench.pool.pump(Duration::from_secs(1));
    }
}

#[test]
fn only_the_directory_and_the_wanted_bytes_are_fetched() {
    let files = files(0, &["a", "b", "c.z", "d"]);
    let host = Host::new(packed(&files), Some(1));
    let mounts = host.mounts();
    assert_eq!(host.requests(), 0);
    assert_eq!(finish(mounts.read("absent")).unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(host.requests(), 2);
    for (path, bytes) in &files {
        assert!(*finish(mounts.read(path)).unwrap() == **bytes);
        let range = host.state().asked[0].clone().unwrap();
        assert!(range.end - range.start < SIZE as u64 + 200);
        assert_eq!(host.requests(), 1);
    }
    // The first part that lies far into its entry also needs the entry's header.
    for (file, start, requests) in [(0, 10, 1), (0, 90_000, 1), (1, 90_000, 2), (1, 50_000, 1)] {
        let (path, bytes) = &files[file];
        assert_eq!(part(&mounts, path, start..start + 50).unwrap(), bytes[start as usize..][..50]);
        assert!(host.state().asked.iter().flatten().all(|range| range.end - range.start < 200));
        assert_eq!(host.requests(), requests);
    }
}

#[test]
fn every_kind_of_archive_reads_as_it_does_from_memory() {
    let ours = packed(&files(1, &["a", "b.z", "c"]));
    let many =
        Vec::from_iter((0..70_000).map(|at: u32| (format!("{at}"), at.to_le_bytes().into())));
    let folder = scratch();
    let archives = [
        (2, ours.clone()),
        (2, as_zip64(&ours)),
        (3, with_comment(&ours, &[b'x'; 60_000])),
        (3, packed(&many)),
        (2, packed(&[])),
        (2, zip(&folder, "-0 ../out.zip")),
        (2, zip(&folder, "-9 ../out.zip")),
        (2, zip(&folder, "-0 -fz ../out.zip")),
        (5, [&vec![7; 300_000], &ours[..]].concat()),
        (4, [&ours[..], &vec![7; 300_000]].concat()),
    ];
    let mut random = Random(0);
    for (number, (most_requests, archive)) in archives.into_iter().enumerate() {
        let whole = Pack::new(archive.clone()).unwrap();
        let expected = crate::packs::mounted(&whole);
        for version in [None, Some(1)] {
            let host = Host::new(archive.clone(), version);
            let mounts = host.mounts();
            assert!(finish(mounts.read("absent")).is_err());
            assert!(host.state().asked.iter().all(Option::is_some), "archive {number}");
            let requests = host.requests();
            assert!(requests <= most_requests, "{requests} requests for archive {number}");
            for path in whole.paths().step_by(1 + whole.paths().len() / 20) {
                let bytes = finish(expected.read(path)).unwrap();
                assert!(finish(mounts.read(path)).unwrap() == bytes);
                for _ in 0..10 {
                    let start = random.below(bytes.len() + 1) as u64;
                    let range = start..start + random.below(bytes.len() + 1) as u64;
                    let wanted = part(&expected, path, range.clone()).unwrap();
                    assert!(part(&mounts, path, range).unwrap() == wanted, "archive {number}");
                }
            }
        }
    }
}

#[test]
fn a_damaged_pack_gives_an_error_or_the_right_bytes() {
    let files = [("a".into(), vec![1; 100]), ("b.z".into(), vec![2; 100])];
    let archive = packed(&files);
    let mut failures = 0;
    for seed in 0..2_000 {
        let mounts = Host::new(Random(seed).damage(&archive), None).mounts();
        for (path, bytes) in &files {
            // A part has no checksum, so only its length can be checked.
            assert!(part(&mounts, path, 5..9).ok().is_none_or(|part| part.len() <= 4));
            match finish(mounts.read(path)) {
                Ok(read) => assert_eq!(*read, **bytes, "seed {seed}"),
                Err(_) => failures += 1,
            }
        }
    }
    assert!(failures > 1_000);
}

#[test]
fn a_replaced_pack_is_an_error_and_never_gives_its_bytes() {
    let old = files(1, &["a", "b", "c"]);
    let same_layout = packed(&files(2, &["a", "b", "c"]));
    assert_eq!(same_layout.len(), packed(&old).len());
    for new in [same_layout, packed(&files(2, &["a"]))] {
        for versions in [[None, None], [Some(1), Some(2)]] {
            // The replacement comes before each request of a read in turn.
            for (path, range) in [("a", 0..SIZE), ("b", 5..50), ("b", 9000..9050), ("c", 5..50)] {
                for answered in 0.. {
                    let host = Host::new(packed(&old), versions[0]);
                    let mut bench = bench(&host, &SimClock::new());
                    bench.load(Request::<Bytes>::new("c").range(1..2)).unwrap();
                    host.state().is_holding = true;
                    let request =
                        Request::<Bytes>::new(path).range(range.start as u64..range.end as u64);
                    let handle = bench.assets.load(request);
                    frames(&mut bench, 2);
                    (0..answered).for_each(|_| host.release_one());
                    let had_ended = host.state().held.is_empty();
                    host.replace(new.clone(), versions[1]);
                    host.release_all();
                    let result = bench.assets.wait(&handle, &mut ());
                    if had_ended {
                        let (_, bytes) = old.iter().find(|file| file.0 == path).unwrap();
                        assert!(**result.unwrap() == bytes[range]);
                        break;
                    }
                    assert_says(result, "the pack was replaced");
                }
            }
        }
    }
}

#[test]
fn the_same_pack_deployed_again_still_reads() {
    let files = files(1, &["a"]);
    let host = Host::new(packed(&files), Some(1));
    let mounts = host.mounts();
    part(&mounts, "a", 0..1).unwrap();
    host.state().version = Some(2);
    assert_eq!(part(&mounts, "a", 7000..7010).unwrap(), files[0].1[7000..7010]);
    assert!(*finish(mounts.read("a")).unwrap() == files[0].1);
}

#[test]
fn a_pack_that_is_replaced_while_it_opens_is_opened_again() {
    let host = Host::new(packed(&files(1, &["a", "b"])), None);
    host.state().is_holding = true;
    let clock = SimClock::new();
    let mut bench = bench(&host, &clock);
    let handle = bench.assets.load::<Bytes>("a");
    frames(&mut bench, 1);
    host.release_one();
    let new = files(2, &["a"]);
    host.replace(packed(&new), None);
    host.release_all();
    clock.advance(Duration::from_secs(1));
    assert!(**bench.assets.wait(&handle, &mut ()).unwrap() == new[0].1);
    assert_eq!(bench.assets.stats().retries, 1);
}

#[test]
fn reads_wait_for_one_directory_and_misses_fall_through() {
    let host = Host::new(packed(&files(1, &["Upper"])), Some(1));
    host.state().is_holding = true;
    let mut bench = bench(&host, &SimClock::new());
    let handles = ["upper", "lower"].map(|path| bench.assets.load::<Bytes>(path));
    frames(&mut bench, 3);
    assert_eq!(host.requests(), 1);
    host.release_all();
    assert_eq!(bench.assets.wait(&handles[0], &mut ()).unwrap().len(), SIZE);
    assert_eq!(**bench.assets.wait(&handles[1], &mut ()).unwrap(), *b"below");
    assert_eq!(host.requests(), 2);

    let mut strict = Bench::with(&[], |builder| builder.mount("", host.pack()).strict_names(true));
    assert_says(strict.load(Request::<Bytes>::new("upper")), "names are strict");
}

#[test]
fn a_failed_directory_is_tried_again_and_hides_no_error() {
    let host = Host::new(packed(&files(1, &["a"])), None);
    let busy = SourceError::new(ErrorKind::Transient, "busy");
    host.state().faults =
        vec![SourceError::not_found(), busy.with_retry_after(Duration::from_secs(5))];
    let clock = SimClock::new();
    let mut bench = bench(&host, &clock);
    let lower = bench.assets.load::<Bytes>("lower");
    for (seconds, requests) in [(0, 1), (4, 0), (1, 1)] {
        clock.advance(Duration::from_secs(seconds));
        frames(&mut bench, 3);
        assert_eq!(host.requests(), requests);
    }
    // A missing pack is not a missing entry, so the lower mount does not stand in for it.
    assert_says(bench.assets.wait(&lower, &mut ()), "in the pack game.pak: no such file");
    bench.load(Request::<Bytes>::new("a")).unwrap();

    let limited = PackOptions::new().max_entries(0).streamed(host, "game.pak").unwrap();
    assert_says(finish(limited.ready()), "over the limit of 0");
}

#[test]
fn the_directory_is_fetched_while_anyone_waits_and_it_makes_progress() {
    let host = Host::new(packed(&files(1, &["a", "b", "c"])), None);
    host.state().is_holding = true;
    let clock = SimClock::new();
    let mut bench = bench(&host, &clock);
    let [a, b] = ["a", "b"].map(|path| bench.assets.load::<Bytes>(path));
    let wait = |bench: &mut Bench| {
        clock.advance(Duration::from_secs(1));
        frames(bench, 1);
    };
    frames(&mut bench, 1);
    drop(a);
    for received in 1..100 {
        host.state().held[0].progress(received);
        wait(&mut bench);
    }
    assert!(!host.state().held[0].is_cancelled());
    assert_eq!((host.requests(), bench.assets.stats().retries), (1, 0));

    // It stalls. A read that came later is still waiting when the first times out.
    (0..15).for_each(|_| wait(&mut bench));
    let c = bench.assets.load::<Bytes>("c");
    (0..20).for_each(|_| wait(&mut bench));
    assert!(host.state().held[0].is_cancelled() && !host.state().held[1].is_cancelled());

    drop((b, c));
    frames(&mut bench, 3);
    assert!(host.state().held.iter().all(Read::is_cancelled));
    assert_eq!(bench.assets.stats().charged.get(Memory::Ram), 0);
    host.release_all();
    bench.load(Request::<Bytes>::new("a")).unwrap();
}

#[test]
fn an_entry_is_charged_before_it_is_fetched_and_until_it_is_gone() {
    let host = Host::new(packed(&files(1, &["a.z", "b"])), Some(1));
    let pack = host.pack();
    finish(pack.ready()).unwrap();
    host.requests();
    let mut bench = Bench::with(&[], |builder| {
        builder.mount("", pack).budget(Memory::Ram, 2 * SIZE as u64 - 1).strict_budget(true)
    });
    let charged = |bench: &Bench| bench.assets.stats().charged.get(Memory::Ram);
    host.state().is_holding = true;
    let first: Handle<Bytes> = bench.assets.load("a.z");
    frames(&mut bench, 1);
    let range = host.state().asked[0].clone().unwrap();
    let peak = SIZE as u64 + range.end - range.start;
    assert_eq!(charged(&bench), peak);
    host.release_all();
    assert_eq!(charged(&bench), peak, "the compressed bytes are waiting for their job");
    bench.assets.wait(&first, &mut ()).unwrap();
    assert_eq!(charged(&bench), SIZE as u64);

    assert_eq!(bench.load(Request::<Bytes>::new("b")).unwrap_err().kind(), ErrorKind::OverBudget);
    assert_eq!(host.requests(), 1);

    drop(first);
    host.state().is_holding = true;
    let cancelled = bench.assets.load(Request::<Bytes>::new("b").range(0..10));
    frames(&mut bench, 3);
    assert!(!host.state().held[0].is_cancelled());
    drop(cancelled);
    frames(&mut bench, 1);
    assert!(host.state().held[0].is_cancelled());
}

#[test]
fn a_source_that_gives_no_length_is_read_whole_once() {
    let files = files(1, &["a", "b.z"]);
    let host = Host::new(packed(&files), None);
    host.state().hides_length = true;
    let mounts = host.mounts();
    for (path, bytes) in &files {
        assert!(*finish(mounts.read(path)).unwrap() == **bytes);
    }
    assert_eq!(host.state().asked, [Some(0..1), None]);
}

#[test]
fn a_folder_and_another_pack_can_hold_one() {
    let files = files(1, &["a", "b.z"]);
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("game.pak"), packed(&files)).unwrap();
    let outer = MemorySource::new().with("outer", packed(&[("game.pak".into(), packed(&files))]));
    let packs = [
        StreamedPack::new(StreamedPack::new(outer, "outer").unwrap(), "game.pak"),
        StreamedPack::new(Folder::new(folder.path()), "game.pak"),
    ];
    let mounts = Mounts::new();
    for pack in packs {
        mounts.mount("", pack.unwrap()).unwrap();
        // Before the directory has arrived, and after.
        for _ in 0..2 {
            assert_eq!(mounts.list("").unwrap().len(), 2);
            let mut streamed = Vec::new();
            mounts.open("a").unwrap().read_to_end(&mut streamed).unwrap();
            assert!(streamed == files[0].1);
            assert!(*finish(mounts.read("b.z")).unwrap() == files[1].1);
        }
    }
    let mut changed = files;
    changed[0].1[0] += 1;
    std::fs::write(folder.path().join("game.pak"), packed(&changed)).unwrap();
    assert_says(mounts.open("a"), "the pack was replaced");
    assert_says(part(&mounts, "a", 0..4), "the pack was replaced");
}
