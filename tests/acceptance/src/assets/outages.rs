//! Sources that are slow, silent or down, and a process that sleeps.

use super::rig::{FRAME, Kind, MS, Rig};
use crate::{Backend, Case, cases};
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use core::time::Duration;
use framemill_core::assets::sim::{Fault, SimClock, SimDisk};
use framemill_core::assets::{AssetList, Bytes, ErrorKind, Read, Source, SourceError, State};

pub(crate) const CASES: &[Case] = cases![
    slow_source_holds_up_nobody,
    a_source_that_is_down_is_probed,
    an_urgent_read_overtakes_optional_ones,
    a_suspended_process_times_nothing_out,
];

/// A frame for cases that cover minutes.
const TENTH: Duration = Duration::from_millis(100);
const HOUR: Duration = Duration::from_secs(3_600);

fn slow_source_holds_up_nobody(_: &dyn Backend) {
    const FILES: u64 = 80;
    const TRIES: u64 = 4;
    for (is_silent, max_reads) in [(true, None), (true, Some(16)), (false, None), (false, Some(16))]
    {
        let files = [("menu", "need font"), ("font", "")];
        let mut rig = Rig::without_workers(&files, |builder| match max_reads {
            Some(reads) => builder.timeout(10 * TENTH).max_reads(reads),
            None => builder.timeout(10 * TENTH),
        });
        let server = SimDisk::new(&rig.clock);
        server.declare(|_| Some(2_000));
        if is_silent {
            server.set_latency(HOUR);
        } else {
            server.set_bandwidth(1_000);
        }
        rig.assets.mounts().mount("web", server.clone()).unwrap();
        let far: Vec<_> =
            (0..FILES).map(|at| rig.assets.load::<Bytes>(format!("web/{at}"))).collect();
        rig.run_frames(10, FRAME);

        // It is no more urgent than the others, so only a free slot can let it through.
        let menu = rig.load("menu");
        assert!(rig.is_done_within(6, FRAME, |rig| rig.assets.is_ready(&menu)), "it is held up");
        assert!(server.most_in_flight() <= max_reads.map_or(64, |reads| reads - 1));
        if !is_silent {
            continue;
        }

        let all_are = |rig: &Rig, state| far.iter().all(|file| rig.assets.state(file) == state);
        assert!(rig.is_done_within(1_000, TENTH, |rig| rig.assets.is_idle()));
        assert!(all_are(&rig, State::Failed));
        server.set_latency(MS);
        assert!(rig.is_done_within(150, TENTH, |rig| all_are(rig, State::Ready)), "holes remain");
        let most_probes = 20;
        assert!(server.reads() <= FILES * (TRIES + 1) + most_probes, "{}", server.reads());
    }
}

/// A server of empty files that refuses every read while it is down.
#[derive(Clone, Default)]
struct Server {
    is_up: Arc<AtomicBool>,
    reads: Arc<AtomicU32>,
}

impl Server {
    fn take_reads(&self) -> u32 {
        self.reads.swap(0, Relaxed)
    }
}

impl Source for Server {
    fn read(&self, read: Read) {
        self.reads.fetch_add(1, Relaxed);
        if self.is_up.load(Relaxed) {
            read.finish(Ok(Bytes::default()));
        } else {
            read.finish(Err(SourceError::new(ErrorKind::Transient, "offline")));
        }
    }
}

fn a_source_that_is_down_is_probed(_: &dyn Backend) {
    let server = Server::default();
    let files = [("level", "need web/tree"), ("sign", "read web/text")];
    let mut rig = Rig::without_workers(&files, |builder| builder.mount("web", server.clone()));
    let handles = ["web/a", "web/b", "web/c", "level", "sign"].map(|path| rig.load(path));
    let all_are = |rig: &Rig, state| handles.iter().all(|file| rig.assets.state(file) == state);
    assert!(rig.is_done_within(20, TENTH, |rig| all_are(rig, State::Failed)));
    assert_eq!(server.take_reads(), 5 * 4, "each is tried once, and retried three times");
    rig.events(Kind::Failed);

    for _ in 0..600 {
        rig.run_frames(1, TENTH);
        assert!(rig.assets.is_idle() && all_are(&rig, State::Failed));
        assert_eq!(rig.assets.events().len(), 0);
    }
    // In that minute: after 1, 3 and 7 s, and then every 8 s.
    let probes = server.take_reads();
    assert!((8..=10).contains(&probes), "{probes} probes");

    server.is_up.store(true, Relaxed);
    assert!(rig.is_done_within(90, TENTH, |rig| all_are(rig, State::Ready)), "holes remain");

    server.is_up.store(false, Relaxed);
    let unwanted = rig.load("web/d");
    assert!(rig.is_done_within(20, TENTH, |rig| rig.assets.state(&unwanted) == State::Failed));
    drop(unwanted);
    rig.tick();
    server.take_reads();
    rig.run_frames(200, TENTH);
    assert_eq!(server.take_reads(), 0, "nobody wants what failed");
}

fn an_urgent_read_overtakes_optional_ones(_: &dyn Backend) {
    let mut rig = Rig::without_workers(&[], |builder| builder);
    // Each optional file takes the link for half a second, and all of them for twenty.
    rig.disk.set_bandwidth(100_000);
    rig.disk.declare(|path| Some(if path.starts_with("urgent") { 1_000 } else { 50_000 }));
    let mut list = AssetList::new();
    (0..40).for_each(|file| list.push::<Bytes>(format!("optional{file}")));
    let prefetch = rig.assets.prefetch(&list, 0);
    rig.run_frames(15, FRAME);
    assert!(rig.disk.most_in_flight() > 1, "the link is crowded");

    let urgent = rig.assets.load::<Bytes>("urgent");
    assert!(rig.is_done_within(12, FRAME, |rig| rig.assets.is_ready(&urgent)), "it is held up");

    // A stream of urgent reads must not keep the optional ones from ever ending.
    let mut more_urgent = Vec::new();
    for file in 0..10 {
        more_urgent.push(rig.assets.load::<Bytes>(format!("urgent{file}")));
        rig.run_frames(15, FRAME);
    }
    rig.settle();
    assert_eq!(prefetch.state(&rig.assets), State::Ready);
    assert!(rig.most_reads_of_a_file() <= 2);
}

fn a_suspended_process_times_nothing_out(_: &dyn Backend) {
    // The disk keeps its own clock, which stops while the process does.
    let clock = SimClock::new();
    let mut rig = Rig::without_workers(&[("slow", ""), ("silent", "")], |builder| {
        builder.clock(clock.clone()).timeout(10 * TENTH).retries(0, MS)
    });
    rig.disk.add_fault("silent", Fault::Silence);
    let slow = rig.load("slow");
    let silent = rig.load("silent");
    rig.tick();
    clock.advance(TENTH);
    rig.tick();
    clock.advance(HOUR);
    rig.tick();
    rig.run_frames(2, MS);
    assert_eq!(rig.assets.state(&slow), State::Ready);
    assert!(rig.assets.error(&silent).is_none());

    for _ in 0..12 {
        clock.advance(TENTH);
        rig.frame();
    }
    assert_eq!(rig.assets.error(&silent).unwrap().kind(), ErrorKind::TimedOut);
}
