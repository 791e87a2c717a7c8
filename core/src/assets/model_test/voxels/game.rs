//! One seed's steps, and the checks that follow each.

use super::super::budget::assert_no_overrun;
use super::super::std::eprintln;
use super::super::world::one_in;
use super::super::{Tally, audit, explain_all};
use super::makers::{self, CHUNKS, Chunk, Counts, LARGEST_CHUNK, MESH, Mesh, Stamp};
use crate::assets::sim::{Fault, SimClock, SimDisk};
use crate::assets::{AssetList, Assets, ErrorKind, Event, Group, Handle, Memory, Pinned, Request};
use crate::assets::{Size, Stats};
use crate::jobs::{Config, Pool};
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;
use core::sync::atomic::Ordering::Relaxed;
use core::time::Duration;
use fastrand::Rng;

const MOST_HELD: usize = 2;
/// Room for the held chunks and those of the held meshes, one load and one save.
const ENOUGH: u64 = (3 * MOST_HELD as u64 + 2) * LARGEST_CHUNK + MOST_HELD as u64 * MESH;

/// Each run has only some, since the budget is promised only without them.
#[derive(Clone, Copy, Debug)]
struct Troubles {
    pins: bool,
    reloads: bool,
    faults: bool,
    small_budget: bool,
}

pub(super) struct Game<'a> {
    rng: Rng,
    troubles: Troubles,
    /// If not, they are only prefetched, and the budget is promised even while they are remade.
    holds_meshes: bool,
    clock: SimClock,
    base: SimDisk,
    saves: SimDisk,
    fault: Option<Fault>,
    counts: Arc<Counts>,
    assets: Assets,
    pool: Pool,
    /// The model.
    stamps: [Stamp; CHUNKS],
    chunks: Vec<(usize, Handle<Chunk>)>,
    meshes: Vec<(usize, Handle<Mesh>)>,
    prefetch: Option<Group>,
    pins: Vec<(Stamp, Pinned<Chunk>)>,
    stats: Stats,
    tally: &'a mut Tally,
    logs: bool,
}

impl<'a> Game<'a> {
    pub(super) fn new(seed: u64, logs: bool, tally: &'a mut Tally) -> Self {
        let mut rng = Rng::with_seed(seed);
        let troubles = Troubles {
            pins: one_in(&mut rng, 3),
            reloads: one_in(&mut rng, 3),
            faults: one_in(&mut rng, 3),
            small_budget: one_in(&mut rng, 4),
        };
        let clock = SimClock::new();
        let pool = Pool::single_threaded(clock.clone(), Config::new());
        let [base, saves] = [3, 40].map(|longest| {
            let disk = SimDisk::new(&clock);
            disk.set_latency(Duration::from_millis(rng.u64(..longest)));
            disk
        });
        for at in (0..CHUNKS).step_by(2) {
            base.files().insert(&format!("maps/{at}"), makers::encode(0, LARGEST_CHUNK));
        }
        let assets = Assets::builder(&pool).build();
        let mut game = Self {
            stats: assets.stats(),
            holds_meshes: !one_in(&mut rng, 3),
            rng,
            troubles,
            clock,
            base,
            saves,
            fault: None,
            counts: Arc::default(),
            assets,
            pool,
            stamps: [0; CHUNKS],
            chunks: Vec::new(),
            meshes: Vec::new(),
            prefetch: None,
            pins: Vec::new(),
            tally,
            logs,
        };
        game.log(format_args!("{troubles:?}"));
        game.restart();
        game
    }

    fn log(&self, line: fmt::Arguments<'_>) {
        if self.logs {
            eprintln!("{:>10.3?} {line}", self.pool.now());
        }
    }

    /// Replaces the manager, which must save all that it has.
    fn restart(&mut self) {
        self.log(format_args!("restart"));
        self.set_fault(None);
        let budget = if self.troubles.small_budget { self.rng.u64(..ENOUGH) } else { ENOUGH };
        let mut builder = makers::add_makers(Assets::builder(&self.pool), &self.counts)
            .mount("", self.base.clone())
            .mount_sink("", self.saves.clone())
            .budget(Memory::Ram, budget)
            .retries(self.rng.u32(..3), Duration::from_millis(5))
            .timeout(Duration::from_secs(4));
        if one_in(&mut self.rng, 3) {
            builder = builder.tick_time(Duration::ZERO);
        }
        // A save that was given up as silent has to land before the next one may start.
        self.saves.advance(Duration::from_millis(50));
        let old = core::mem::replace(&mut self.assets, builder.build());
        if self.rng.bool() {
            old.shutdown(&mut ());
        } else {
            drop(old);
        }
        self.assert_pins_keep_their_versions();
        self.release_everything();
        self.pool.pump(Duration::MAX);
        assert_eq!(self.counts.alive.load(Relaxed), 0, "a chunk has outlived its manager");
        self.stats = self.assets.stats();
    }

    fn release_everything(&mut self) {
        self.chunks.clear();
        self.meshes.clear();
        self.prefetch = None;
        self.pins.clear();
    }

    fn set_fault(&mut self, fault: Option<Fault>) {
        self.log(format_args!("saves now meet with {fault:?}"));
        self.saves.set_save_fault(fault);
        self.fault = fault;
    }

    pub(super) fn step(&mut self) {
        let at = self.rng.usize(..CHUNKS);
        match self.rng.u32(..100) {
            0..10 => self.hold_chunk(at),
            10..15 if self.holds_meshes => self.hold_mesh(at),
            10..17 => {
                self.log(format_args!("prefetch around {at}"));
                let list = AssetList::new().with::<Mesh>(Request::generated(at));
                let list = list.with::<Mesh>(Request::generated((at + 1) % CHUNKS));
                let list = list.with::<Mesh>(Request::generated((at + 3) % CHUNKS));
                let list = list.with(makers::chunk_request((at + 5) % CHUNKS));
                self.prefetch = Some(self.assets.prefetch(&list, 0));
            }
            17..32 => self.edit(at),
            32..37 if self.troubles.pins => self.pin(at),
            37..39 if self.troubles.reloads => {
                let path = ["", "maps", "Chunk"][self.rng.usize(..3)];
                self.log(format_args!("reload {path:?}"));
                self.assets.reload(path).unwrap();
            }
            39..42 if self.troubles.faults => {
                let errors = [ErrorKind::Io, ErrorKind::Transient].map(Fault::Error);
                let faults = [None, None, Some(Fault::Silence), Some(errors[0]), Some(errors[1])];
                let fault = faults[self.rng.usize(..faults.len())];
                self.set_fault(fault);
            }
            42..44 => {
                self.log(format_args!("save all"));
                self.assets.save_all();
            }
            44..46 => {
                self.log(format_args!("evict what is unused"));
                self.assets.evict_unused();
            }
            46 => self.flush(),
            47..62 => self.clock.advance(Duration::from_micros(self.rng.u64(..8_000))),
            62..78 => {
                self.log(format_args!("pump"));
                self.pool.pump(if self.rng.bool() { Duration::ZERO } else { Duration::MAX });
            }
            _ => {
                self.log(format_args!("tick"));
                self.assets.tick(&mut ());
            }
        }
    }

    fn hold_chunk(&mut self, at: usize) {
        if self.chunks.len() == MOST_HELD {
            self.chunks.remove(0);
        }
        self.log(format_args!("hold chunk {at}"));
        let request = makers::chunk_request(at).priority(self.rng.i32(-1..3));
        let handle = if self.rng.bool() {
            self.assets.load(request)
        } else {
            self.assets.server().load(request).unwrap()
        };
        self.chunks.push((at, handle));
    }

    fn hold_mesh(&mut self, at: usize) {
        if self.meshes.len() == MOST_HELD {
            self.meshes.remove(0);
        }
        self.log(format_args!("hold mesh {at}"));
        self.meshes.push((at, self.assets.load(Request::generated(at))));
    }

    /// The chunk may be held, needed by a mesh, or merely cached.
    fn edit(&mut self, at: usize) {
        let id = self.assets.find(makers::chunk_request(at));
        let Some(id) = id.filter(|&id| self.assets.is_ready(id)) else { return };
        let stamp = self.stamps.iter().max().unwrap() + 1;
        let size = self.rng.u64(2..=LARGEST_CHUNK);
        self.log(format_args!("edit chunk {at} to {stamp}, of {size} bytes"));
        let doing = self.assets.explain(id).unwrap().doing;
        self.tally.add("an edit during its save", doing.contains("being saved").into());

        if let Err(error) =
            self.assets.try_edit(id, |chunk, charge| *charge = chunk.change(stamp, size))
        {
            assert_eq!(error.kind(), ErrorKind::InUse);
            self.tally.add("a refused edit", 1);
            if self.rng.bool() {
                return;
            }
            self.assets.edit(id, |chunk, charge| *charge = chunk.change(stamp, size)).unwrap();
            self.tally.add("a copy for an edit", 1);
        }
        self.stamps[at] = stamp;
        if self.troubles.reloads || !self.holds_meshes {
            self.assets.remake_dependents(id);
        }
        // An edit is charged at once, whatever the budget.
        self.stats = self.assets.stats();
    }

    fn pin(&mut self, at: usize) {
        if self.pins.len() > self.rng.usize(..4) {
            self.pins.swap_remove(self.rng.usize(..self.pins.len()));
        }
        let Some(id) = self.assets.find(makers::chunk_request(at)) else { return };
        self.log(format_args!("pin chunk {at}"));
        let pin = self.assets.server().pin(id).unwrap();
        assert_eq!(pin.is_some(), self.assets.is_ready(id));
        self.pins.extend(pin.map(|pin| (self.stamps[at], pin)));
    }

    fn flush(&mut self) {
        self.log(format_args!("flush"));
        let had_edits = self.assets.stats().unsaved > 0;
        let result = self.assets.flush(&mut ());
        assert_eq!(result.is_ok(), self.assets.stats().unsaved == 0, "{result:?}");
        assert!(result.is_ok() || self.troubles.faults, "{result:?}");
        assert!(result.is_err() || !had_edits || self.fault.is_none(), "it saved to a dead sink");
        self.tally.add("a failed flush", result.is_err().into());
    }

    fn assert_pins_keep_their_versions(&self) {
        assert!(self.pins.iter().all(|(stamp, chunk)| chunk.stamp == *stamp));
    }

    pub(super) fn check(&mut self) {
        let Troubles { pins, reloads, faults, small_budget } = self.troubles;
        let is_promised = !(pins || reloads || faults || small_budget);
        for event in self.assets.events() {
            self.log(format_args!("    {event:?}"));
            match event {
                Event::Saved { .. } => self.tally.add("a save", 1),
                Event::SaveFailed { .. } if faults => self.tally.add("a failed save", 1),
                Event::ReloadSkipped { .. } => self.tally.add("a skipped reload", 1),
                Event::Evicted { .. } => self.tally.add("an eviction", 1),
                Event::OverBudget { .. } if !is_promised => {}
                Event::Reloaded { .. } if !self.holds_meshes => {
                    self.tally.add("an optional mesh that was remade in place", 1);
                }
                Event::Loaded { .. } | Event::Reloaded { .. } | Event::Thrashing { .. } => {}
                _ => panic!("nothing here should lead to {event:?}"),
            }
        }
        audit(&self.assets);
        let stats = self.assets.stats();
        if is_promised {
            assert_no_overrun(&self.stats, &stats);
            self.tally.add("a step with the budget promised", 1);
        }
        self.stats = stats;
        let alive = self.counts.alive.load(Relaxed);
        assert!(alive <= stats.charged.get(Memory::Ram), "{alive} bytes exist: {stats:?}");

        self.assert_pins_keep_their_versions();
        for (at, &stamp) in self.stamps.iter().enumerate() {
            let id = self.assets.find(makers::chunk_request(at));
            if let Some(chunk) = id.and_then(|id| self.assets.get(id)) {
                assert_eq!(chunk.stamp, stamp, "chunk {at} has lost an edit");
            }
        }
    }

    fn settle(&mut self) {
        for frame in 0..2_000 {
            self.clock.advance(Duration::from_millis(if frame < 100 { 5 } else { 500 }));
            self.pool.pump(Duration::MAX);
            self.assets.tick(&mut ());
            self.check();
            if self.assets.is_idle() {
                return;
            }
        }
        explain_all(&self.assets).iter().for_each(|line| self.log(format_args!("{line}")));
        panic!("it never goes idle: {:?}", self.stats);
    }

    pub(super) fn end_round(&mut self) {
        if one_in(&mut self.rng, 3) {
            self.tally.add("a restart", 1);
            return self.restart();
        }
        self.log(format_args!("the wishes stop changing"));
        self.settle();
        assert!(self.chunks.iter().all(|(_, chunk)| self.assets.is_ready(chunk)));
        for (at, mesh) in &self.meshes {
            let stamps = makers::chunks_of_mesh(*at).map(|at| self.stamps[at]);
            let mesh = self.assets.get(mesh).expect("a held mesh is ready");
            assert!(mesh.0 == stamps || !self.troubles.reloads, "mesh {at} is out of date");
        }
    }

    /// With no flush, failed saves must be tried again until every byte and record is given back.
    pub(super) fn assert_empties(&mut self) {
        self.log(format_args!("let everything go"));
        self.set_fault(None);
        self.release_everything();
        // Retries do not count against being idle, and with little room they go one at a time.
        for _ in 0..4 * CHUNKS {
            self.clock.advance(Duration::from_secs(1));
            self.settle();
        }
        self.assets.evict_unused();
        self.settle();
        assert_eq!((self.stats.charged, self.stats.known), (Size::ZERO, 0), "it does not empty");
        for at in 0..CHUNKS {
            self.hold_chunk(at);
            self.settle();
        }
        self.tally.add("an edit that was read back", self.counts.edits_read_back.load(Relaxed));
    }
}
