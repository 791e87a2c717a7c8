//! Seeded random use of a manager, checked against a model that knows only the files.

use super::sim::{Fault, SimClock, SimDisk};
use super::*;
use crate::jobs::{Config, Pool};
use crate::sync::{Arc, AtomicBool, Ordering::Relaxed};
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::ToString;
use alloc::vec::Vec;
use core::task::Poll;
use core::time::Duration;

const FILES: usize = 20;
const PART: u64 = 5;

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    fn priority(&mut self) -> i32 {
        self.below(3) as i32
    }
}

/// The file named by its index. Odd ones are requested as [`Upload`]s, even ones as [`Data`].
struct File {
    len: u64,
    size: u64,
    scratch: u64,
    needs: Vec<usize>,
    likes: Vec<usize>,
    reads: Option<usize>,
    has_part: bool,
    broken: bool,
    /// Set by an edit: it loses its first dependency, and is broken if it was not.
    edited: [AtomicBool; 2],
}

struct Data {
    needs: Vec<UntypedId>,
    size: u64,
}

/// Takes its size in graphics memory instead, and this many more polls to finish.
struct Upload(Data, u64);

struct Files(Arc<Vec<File>>);

impl Loader for Files {
    type Asset = Data;

    async fn load(&self, _: Bytes, cx: &mut LoadContext) -> Result<Data, BoxError> {
        let file = &self.0[cx.path().parse::<usize>()?];
        let mut needs = Vec::new();
        let [shorter, flipped] = file.edited.each_ref().map(|edited| edited.load(Relaxed));
        for &need in file.needs.iter().skip(shorter.into()) {
            needs.push(match need % 2 {
                0 => cx.load::<Data>(need.to_string())?.untyped(),
                _ => cx.load::<Upload>(need.to_string())?.untyped(),
            });
        }
        cx.reserve(Size::ram(file.scratch)).await?;
        if let Some(input) = file.reads {
            cx.read(&input.to_string()).await?;
        }
        for like in &file.likes {
            cx.load_optional::<Data>((like & !1).to_string())?;
        }
        cx.reserve(Size::ram(file.size + PART)).await?;
        cx.set_size(Size::ram(file.size));
        if file.has_part {
            let part = Part::new("part", Data { needs: Vec::new(), size: PART }, Size::ram(PART));
            needs.push(cx.emit::<Data, _>(part)?.untyped());
        }
        if file.broken != flipped {
            Err("broken".into())
        } else {
            Ok(Data { needs, size: file.size })
        }
    }
}

struct Uploader;

impl Finisher<()> for Uploader {
    type Input = Data;
    type Asset = Upload;

    fn size(&self, data: &Data) -> Size {
        Size::gpu(data.size)
    }

    fn finish(
        &mut self,
        (): &mut (),
        data: Data,
        _: &FinishContext<'_>,
    ) -> Result<Upload, BoxError> {
        let polls = data.size % 3;
        Ok(Upload(data, polls))
    }

    fn poll_finish(&mut self, (): &mut (), upload: &mut Upload) -> Poll<Result<(), BoxError>> {
        upload.1 = upload.1.saturating_sub(1);
        if upload.1 == 0 { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

fn random_files(dice: &mut Dice) -> Vec<File> {
    let file = |index: usize| {
        // Mostly later files; now and then any, which may close a cycle.
        let pick = |dice: &mut Dice| match dice.below(25) {
            0 => Some(dice.below(FILES)),
            _ => Some(index + 1 + dice.below(FILES)).filter(|&later| later < FILES),
        };
        File {
            needs: (0..dice.below(4)).filter_map(|_| pick(dice)).collect(),
            likes: (0..dice.below(5) / 4).map(|_| dice.below(FILES)).collect(),
            reads: (dice.below(4) == 0).then(|| dice.below(FILES)),
            len: 1 + dice.below(100) as u64,
            size: 1 + dice.below(100) as u64,
            scratch: dice.below(100) as u64,
            has_part: dice.below(4) == 0,
            broken: dice.below(25) == 0,
            edited: Default::default(),
        }
    };
    (0..FILES).map(file).collect()
}

/// The model: a file loads unless something it needs is broken or needs itself.
fn loads(files: &[File], index: usize, above: &mut Vec<usize>) -> bool {
    if files[index].broken || above.contains(&index) {
        return false;
    }
    above.push(index);
    let loads = files[index].needs.iter().all(|&need| loads(files, need, above));
    above.pop();
    loads
}

/// The most memory that loading `roots` requires at once, with one load's working bytes.
fn requirement(files: &[File], roots: &[usize]) -> Size {
    let (mut all, mut next) = (BTreeSet::new(), roots.to_vec());
    while let Some(index) = next.pop() {
        if all.insert(index) {
            next.extend(&files[index].needs);
        }
    }
    let resident =
        |index: usize| [Size::ram, Size::gpu][index % 2](files[index].size) + Size::ram(PART);
    let working = |file: &File| {
        file.len + file.scratch + file.size + PART + file.reads.map_or(0, |input| files[input].len)
    };
    let working = all.iter().map(|&index| working(&files[index])).max().unwrap_or(0);
    all.into_iter().fold(Size::ram(working), |sum, index| sum + resident(index))
}

struct Held {
    file: usize,
    is_part: bool,
    group: Group,
    was_ready: bool,
}

struct Run {
    dice: Dice,
    files: Arc<Vec<File>>,
    pool: Pool,
    disk: SimDisk,
    assets: Assets,
    held: Vec<Held>,
    prefetches: Vec<Group>,
    mode: Mode,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// What is required always fits the budget, so the charge must never pass it.
    Fitting,
    /// Nor may it under a strict budget, whatever is required.
    Strict,
    /// Budgets change and files are reloaded.
    Changing,
    /// Files are also edited and assets inserted, so the model cannot tell how a request ends.
    Editing,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut dice = Dice(seed);
        let (files, clock) = (Arc::new(random_files(&mut dice)), SimClock::new());
        let (pool, disk) =
            (Pool::single_threaded(clock.clone(), Config::new()), SimDisk::new(&clock));
        let mode = [Mode::Fitting, Mode::Strict, Mode::Changing, Mode::Editing][seed as usize % 4];
        let lengths = files.clone();
        disk.declare(move |path| Some(lengths[path.parse::<usize>().ok()?].len));
        disk.set_bandwidth(100_000);
        let assets = Assets::builder(&pool)
            .mount("", disk.clone())
            .loader(Files(files.clone()))
            .finisher(Uploader)
            .budget(Memory::Ram, 400 + dice.below(400) as u64)
            .budget(Memory::Gpu, 100 + dice.below(300) as u64)
            .strict_budget(mode == Mode::Strict)
            .max_reads(1 + dice.below(6))
            .tick_count(1 + dice.below(4))
            .retries(u32::MAX, Duration::from_micros(10))
            .timeout(Duration::from_millis(20))
            .build();
        Self { dice, files, pool, disk, assets, held: Vec::new(), prefetches: Vec::new(), mode }
    }

    fn list(&mut self, file: usize, is_part: bool) -> AssetList {
        let (name, list) = (format!("{file}"), AssetList::new());
        let size = Size::ram(self.files[file].size * self.dice.below(2) as u64);
        match (file % 2, is_part) {
            (0, false) => {
                let declared = self.files[file].needs.iter().filter(|&need| need % 4 == 0);
                let request = Request::<Data>::new(name).size(size);
                list.with(
                    declared.fold(request, |request, need| request.needs::<Data>(need.to_string())),
                )
            }
            (0, true) => list.with(Request::<Data>::new(name).part::<Data>("part")),
            (_, false) => list.with::<Upload>(name),
            (_, true) => list.with(Request::<Upload>::new(name).part::<Data>("part")),
        }
    }

    fn step(&mut self) {
        let (file, is_part) = (self.dice.below(FILES), self.dice.below(8) == 0);
        match self.dice.below(20) {
            0..3 => {
                let roots: Vec<_> = self.held.iter().map(|held| held.file).chain([file]).collect();
                let excess = requirement(&self.files, &roots) - self.assets.stats().budget;
                if self.mode != Mode::Fitting || excess.is_zero() {
                    let list = self.list(file, is_part);
                    let group = self.assets.load_group(&list, self.dice.priority());
                    self.held.push(Held { file, is_part, group, was_ready: false });
                }
            }
            3..5 if !self.held.is_empty() => {
                self.held.swap_remove(self.dice.below(self.held.len()));
                // The manager hears of a drop in a tick, and until then requires the asset.
                if self.mode == Mode::Fitting {
                    self.tick();
                }
            }
            5 | 6 => {
                let list = self.list(file, is_part);
                self.prefetches.insert(0, self.assets.prefetch(&list, self.dice.priority()));
                self.prefetches.truncate(1 + self.dice.below(10));
            }
            7 => {
                let groups = self.held.iter().map(|held| &held.group).chain(&self.prefetches);
                groups
                    .skip(self.dice.below(8))
                    .take(1)
                    .for_each(|at| at.set_priority(self.dice.priority()));
            }
            8 => {
                let fault =
                    [Fault::Silence, Fault::Error(ErrorKind::Transient)][self.dice.below(2)];
                self.disk.add_fault(&file.to_string(), fault);
            }
            9 if self.mode == Mode::Editing && self.dice.below(4) > 0 => self.edit(file),
            9 if !self.keeps_budget() => match self.dice.below(3) {
                2 => self.assets.reload(&file.to_string()).unwrap(),
                kind => self.assets.set_budget(Memory::ALL[kind], self.dice.below(1_500) as u64),
            },
            10..13 => self.disk.advance(Duration::from_micros(self.dice.below(3_000) as u64)),
            13..16 => _ = self.pool.pump(Duration::ZERO),
            _ => self.tick(),
        }
    }

    fn edit(&mut self, file: usize) {
        let name = file.to_string();
        match self.dice.below(4) {
            0 => drop(self.assets.insert(name, Data { needs: Vec::new(), size: 9 }, Size::ram(9))),
            kind => {
                self.files[file].edited[kind / 3].fetch_xor(true, Relaxed);
                self.assets.reload(&name).unwrap();
            }
        }
    }

    fn keeps_budget(&self) -> bool {
        matches!(self.mode, Mode::Fitting | Mode::Strict)
    }

    fn tick(&mut self) {
        self.assets.tick(&mut ());
        let assets = &self.assets;
        assets.engine.with(|machine| machine.audit(assets.ticker.unfreed()));
        for held in &mut self.held {
            let is_ready = assets.is_ready(held.group.members()[0]);
            assert!(is_ready || !held.was_ready, "a held asset was evicted");
            held.was_ready = is_ready;
        }
        for name in (0..FILES).map(|file| file.to_string()) {
            let data = assets.find::<Data>(&name).and_then(|id| assets.get(id));
            let upload = assets.find::<Upload>(&name).and_then(|id| assets.get(id));
            let data = data.into_iter().chain(upload.map(|upload| &upload.0));
            let mut needs = data.flat_map(|data| &data.needs);
            assert!(needs.all(|&need| assets.is_ready(need)), "a dependency was evicted");
        }
        let stats = assets.stats();
        assert!(!self.keeps_budget() || (stats.peak - stats.budget).is_zero(), "{stats:?}");
    }

    fn settle(&mut self) {
        for _ in 0..5_000 {
            self.disk.advance(Duration::from_millis(2));
            self.pool.pump(Duration::MAX);
            self.tick();
            if self.assets.is_idle() {
                return;
            }
        }
        panic!("it never settles: {:?}", self.assets.stats());
    }

    fn check_outcomes(&self) {
        let is_refusal = |error: &AssetError| error.root().kind() == ErrorKind::OverBudget;
        for &Held { file, is_part, ref group, .. } in &self.held {
            let (state, loads) =
                (group.state(&self.assets), loads(&self.files, file, &mut Vec::new()));
            let has_part = self.files[file].has_part && !self.files[file].broken;
            let allowed = match state {
                State::Ready | State::Failed if self.mode == Mode::Editing => true,
                State::Failed if group.errors(&self.assets).all(is_refusal) => {
                    self.mode == Mode::Strict
                }
                State::Ready if is_part => has_part,
                State::Ready => loads,
                // A part may be refused along with a whole that has already failed.
                State::Failed => !loads || (is_part && !has_part),
                _ => false,
            };
            assert!(allowed, "{state:?}: {}", self.assets.explain(group.members()[0]).unwrap());
        }
    }
}

struct NameSeedOnPanic(u64);

impl Drop for NameSeedOnPanic {
    fn drop(&mut self) {
        extern crate std;
        if std::thread::panicking() {
            std::eprintln!("the seed was {}", self.0);
        }
    }
}

#[test]
fn random_use_keeps_every_promise() {
    let (mut evictions, mut failures, mut retries) = (0, 0, 0);
    for seed in 0..120 {
        let (_name, mut run) = (NameSeedOnPanic(seed), Run::new(seed));
        for _ in 0..4 {
            (0..150).for_each(|_| run.step());
            run.settle();
            run.check_outcomes();
        }
        let stats = run.assets.stats();
        (evictions, failures, retries) =
            (evictions + stats.evictions, failures + stats.failures, retries + stats.retries);

        (run.held, run.prefetches, run.mode) = (Vec::new(), Vec::new(), Mode::Changing);
        Memory::ALL.into_iter().for_each(|memory| run.assets.set_budget(memory, 0));
        run.settle();
        assert_eq!((run.assets.stats().charged, run.assets.stats().known), (Size::ZERO, 0));
    }
    assert!(evictions > 1_000 && failures > 100 && retries > 100);
}
