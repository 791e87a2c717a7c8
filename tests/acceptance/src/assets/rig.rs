//! A manager on a simulated disk, with a loader that does whatever its file says.

use crate::Backend;
use alloc::format;
use alloc::rc::Rc;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use core::cell::Cell;
use core::task::Poll;
use core::time::Duration;
use framemill_core::assets::sim::{SimClock, SimDisk};
use framemill_core::assets::{AssetError, AssetId, Assets, AssetsBuilder, BoxError, Bytes, Event};
use framemill_core::assets::{FinishContext, Finisher, Handle, Host, LoadContext, Loader, Memory};
use framemill_core::assets::{Part, Request, Size, State, decode_text};
use framemill_core::jobs::{Config, Pool};

pub(crate) const MS: Duration = Duration::from_millis(1);
pub(crate) const FRAME: Duration = Duration::from_millis(16);

/// A pool with no workers and a clock that stands still, for cases that count what each frame does.
pub(crate) fn pool_without_workers() -> Pool {
    Pool::single_threaded(SimClock::new(), Config::new())
}

/// What a [`Script`] makes.
#[derive(Debug, Default)]
pub struct Thing {
    /// What its file said, and then what each file that it read held.
    pub text: String,
    /// Its dependencies and parts.
    pub needs: Vec<AssetId<Thing>>,
    uploads: Vec<AssetId<Texture>>,
    gpu: u64,
    ticks: u32,
    unload_ticks: u32,
    _heap: Vec<u8>,
}

/// The settings of a [`Script`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shout(pub bool);

/// Runs a file of commands, such as `size 100; need a; say hello`.
#[derive(Debug)]
pub struct Script;

impl Loader for Script {
    type Asset = Thing;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Thing, BoxError> {
        let (mut thing, mut kept) = (Thing::default(), 0);
        let mut scratch = Vec::new();
        for command in decode_text(&bytes)?.split(';').map(str::trim) {
            let (verb, word) = command.split_once(' ').unwrap_or((command, ""));
            match verb {
                "" => {}
                "say" if cx.settings::<Shout>()?.0 => thing.text += &word.to_uppercase(),
                "say" => thing.text += word,
                "size" | "heap" | "scratch" => {
                    let size: u64 = word.parse()?;
                    cx.reserve(Size::ram(size)).await?;
                    kept += if verb == "scratch" { 0 } else { size };
                    match verb {
                        "heap" => thing._heap = alloc::vec![1; size as usize],
                        "scratch" => scratch = alloc::vec![1_u8; size as usize],
                        _ => {}
                    }
                }
                "gpu" => thing.gpu = word.parse()?,
                "ticks" => thing.ticks = word.parse()?,
                "unload_ticks" => thing.unload_ticks = word.parse()?,
                "need" => thing.needs.push(cx.load(word)?),
                "upload" => thing.uploads.push(cx.load(word)?),
                // Adds the text of a dependency, or of a part of one.
                "quote" => {
                    let id = match word.split_once('#') {
                        Some((whole, label)) => {
                            cx.load(Request::<Thing>::new(whole).part(label))?
                        }
                        None => cx.load::<Thing>(word)?,
                    };
                    thing.text += &cx.value(id).await?.text;
                }
                "like" => thing.needs.push(cx.load_optional(word)?),
                "read" => thing.text += &decode_text(&cx.read(word).await?)?,
                "part" => {
                    cx.reserve(Size::ram(10)).await?;
                    let part = Thing { text: format!("{}{word}", thing.text), ..Thing::default() };
                    thing.needs.push(cx.emit(Part::new(word, part, Size::ram(10)))?);
                }
                // A finished part of this size, which needs all the uploads so far.
                "mesh" => {
                    let size = word.parse()?;
                    cx.reserve(Size::ram(size)).await?;
                    let mesh = Thing { gpu: size, ..Thing::default() };
                    let mut part = Part::new("mesh", mesh, Size::ram(size));
                    for &upload in &thing.uploads {
                        part = part.needs(upload);
                    }
                    thing.uploads.push(cx.emit(part)?);
                }
                _ => return Err(format!("unknown command {verb:?}").into()),
            }
        }
        core::hint::black_box(scratch);
        cx.set_size(Size::ram(kept));
        Ok(thing)
    }
}

/// An asset that is not `Send`. Its text is its own and then that of its uploads.
pub(crate) struct Texture {
    pub(crate) text: Rc<str>,
    ticks: u32,
    unload_ticks: u32,
}

/// A host that borrows: the uploads and unloads of one frame.
pub(crate) struct Gpu<'a>(pub(crate) &'a mut Vec<String>);

impl Host for Gpu<'static> {
    type Lent<'frame> = Gpu<'frame>;
}

/// Takes a millisecond to upload or unload.
struct Upload {
    clock: SimClock,
    fenced: Rc<Cell<bool>>,
}

impl Finisher<Gpu<'static>> for Upload {
    type Input = Thing;
    type Asset = Texture;

    fn size(&self, thing: &Thing) -> Size {
        Size::gpu(thing.gpu)
    }

    fn finish(
        &mut self,
        gpu: &mut Gpu<'_>,
        thing: Thing,
        cx: &FinishContext<'_>,
    ) -> Result<Texture, BoxError> {
        self.clock.advance(MS);
        if thing.text == "refused" {
            return Err("the device refused it".into());
        }
        gpu.0.push(format!("+{}", thing.text));
        let uploads = thing.uploads.iter().map(|id| &*cx.get(id).expect("it is ready").text);
        let text: String = [thing.text.as_str()].into_iter().chain(uploads).collect();
        Ok(Texture { text: text.into(), ticks: thing.ticks, unload_ticks: thing.unload_ticks })
    }

    fn poll_finish(
        &mut self,
        _: &mut Gpu<'_>,
        texture: &mut Texture,
    ) -> Poll<Result<(), BoxError>> {
        texture.ticks = texture.ticks.saturating_sub(1);
        // An upload that is far from done lets time pass.
        self.clock.advance(MS * 1000 * u32::from(texture.ticks > 1000));
        if texture.ticks == 0 { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn poll_unload(&mut self, _: &mut Gpu<'_>, texture: &mut Texture) -> Poll<()> {
        if texture.unload_ticks > 0 {
            texture.unload_ticks -= 1;
            return Poll::Pending;
        }
        self.clock.advance(MS * 100 * u32::from(self.fenced.get()));
        if self.fenced.get() { Poll::Pending } else { Poll::Ready(()) }
    }

    fn unload(&mut self, gpu: &mut Gpu<'_>, texture: Texture) {
        self.clock.advance(MS);
        gpu.0.push(format!("-{}", texture.text));
    }
}

/// The events that [`Rig::events`] can pick out.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Loaded,
    Failed,
    Evicted,
    Reloaded,
    OverBudget,
    Thrashing,
    Misnamed,
    SaveFailed,
    ReloadSkipped,
}

pub(crate) type Builder = AssetsBuilder<Gpu<'static>>;

pub(crate) struct Rig {
    pub(crate) assets: Assets<Gpu<'static>>,
    pub(crate) disk: SimDisk,
    pub(crate) clock: SimClock,
    /// `+text` for each upload and `-text` for each unload.
    pub(crate) gpu: Vec<String>,
    /// While set, no texture can be unloaded.
    pub(crate) fenced: Rc<Cell<bool>>,
    pub(crate) pool: Pool,
}

impl Rig {
    pub(crate) fn new(backend: &dyn Backend, files: &[(&str, &str)]) -> Self {
        Self::with(backend, files, |builder| builder)
    }

    pub(crate) fn with_ram(backend: &dyn Backend, files: &[(&str, &str)], budget: u64) -> Self {
        Self::with(backend, files, |builder| builder.budget(Memory::Ram, budget))
    }

    pub(crate) fn with(
        backend: &dyn Backend,
        files: &[(&str, &str)],
        set_up: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        Self::on(backend.pool(), files, set_up)
    }

    /// A rig whose every frame is the same on any backend, for cases that count frames or reads.
    pub(crate) fn without_workers(
        files: &[(&str, &str)],
        set_up: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        Self::on(pool_without_workers(), files, set_up)
    }

    pub(crate) fn on(
        pool: Pool,
        files: &[(&str, &str)],
        set_up: impl FnOnce(Builder) -> Builder,
    ) -> Self {
        let clock = SimClock::new();
        let fenced = Rc::new(Cell::new(false));
        let disk = SimDisk::new(&clock);
        disk.set_latency(MS);
        disk.take_log();
        let upload = Upload { clock: clock.clone(), fenced: fenced.clone() };
        let builder = Assets::builder_for(&pool).mount("", disk.clone()).clock(clock.clone());
        let assets = set_up(builder.loader(Script).finisher(upload)).build();
        let rig = Self { assets, disk, clock, gpu: Vec::new(), fenced, pool };
        files.iter().for_each(|(path, text)| rig.write(path, text));
        rig
    }

    pub(crate) fn write(&self, path: &str, text: &str) {
        self.disk.files().insert(path, text.to_string());
    }

    pub(crate) fn load(&self, path: &str) -> Handle<Thing> {
        self.assets.load(path)
    }

    /// Loads, and waits until all is quiet.
    pub(crate) fn loaded(&mut self, path: &str) -> Handle<Thing> {
        let handle = self.load(path);
        self.settle();
        assert!(self.assets.is_ready(&handle), "{}", self.assets.explain(&handle).unwrap());
        handle
    }

    pub(crate) fn wait<T: 'static>(&mut self, handle: &Handle<T>) -> &T {
        self.assets.wait(handle, &mut Gpu(&mut self.gpu)).unwrap()
    }

    pub(crate) fn failure<T: 'static>(&mut self, handle: &Handle<T>) -> AssetError {
        self.assets.wait(handle, &mut Gpu(&mut self.gpu)).map(drop).unwrap_err()
    }

    pub(crate) fn flush(&mut self) -> Result<(), AssetError> {
        self.assets.flush(&mut Gpu(&mut self.gpu))
    }

    pub(crate) fn error_of(&mut self, path: &str) -> AssetError {
        let handle = self.load(path);
        self.failure(&handle)
    }

    pub(crate) fn tick(&mut self) {
        self.assets.tick(&mut Gpu(&mut self.gpu));
    }

    /// Lets a millisecond pass for the disk, and decodes what no worker has taken. A worker may
    /// still be at it afterwards: `decode_until_it_keeps` waits for that.
    pub(crate) fn work(&mut self) {
        self.disk.advance(MS);
        self.pool.pump(Duration::MAX);
    }

    pub(crate) fn frame(&mut self) {
        self.work();
        self.tick();
    }

    /// Runs frames until `is_done`. The clock stops a second after the disk's last new read, or it
    /// could time out a read in the hands of a worker that the system has held up.
    pub(crate) fn frames_until(&mut self, mut is_done: impl FnMut(&mut Self) -> bool) {
        let (mut reads, mut left) = (None, Duration::ZERO);
        while !is_done(self) {
            let now = Some(self.disk.reads());
            if core::mem::replace(&mut reads, now) != now {
                left = 1000 * MS;
            }
            self.disk.advance(left.min(MS));
            left = left.saturating_sub(MS);
            self.pool.pump(Duration::MAX);
            self.tick();
        }
    }

    /// Decodes, with no tick and no time passing, until the asset has been read and is charged just
    /// the RAM that it keeps. Its file is released when decoding ends, so that shows the end.
    pub(crate) fn decode_until_it_keeps<T>(&mut self, handle: &Handle<T>, bytes: u64) {
        loop {
            let is_read = matches!(self.assets.state(handle), State::Loading { bytes: 1.. });
            if is_read && self.assets.explain(handle).unwrap().size.get(Memory::Ram) == bytes {
                return;
            }
            self.pool.pump(Duration::MAX);
        }
    }

    /// Runs `count` frames that each take `time`.
    pub(crate) fn run_frames(&mut self, count: usize, time: Duration) {
        for _ in 0..count {
            self.disk.advance(time);
            self.pool.pump(Duration::MAX);
            self.tick();
        }
    }

    /// Runs frames that each take `time` until `is_done`, and returns whether `most` were enough.
    #[must_use]
    pub(crate) fn is_done_within(
        &mut self,
        most: usize,
        time: Duration,
        is_done: impl Fn(&Self) -> bool,
    ) -> bool {
        (0..most).any(|_| {
            self.run_frames(1, time);
            is_done(self)
        })
    }

    pub(crate) fn settle(&mut self) {
        self.assets.wait_until_idle(&mut Gpu(&mut self.gpu)).unwrap();
    }

    pub(crate) fn text(&self, asset: impl Into<AssetId<Thing>>) -> &str {
        &self.assets.get(asset).expect("it is ready").text
    }

    pub(crate) fn has(&self, path: &str) -> bool {
        self.assets.find::<Thing>(path).is_some_and(|id| self.assets.is_ready(id))
    }

    pub(crate) fn ram(&self) -> u64 {
        self.assets.stats().charged.get(Memory::Ram)
    }

    pub(crate) fn peak(&self, memory: Memory) -> u64 {
        self.assets.stats().peak.get(memory)
    }

    /// The files asked for since the last call.
    pub(crate) fn reads(&self) -> Vec<String> {
        self.disk.take_log().iter().map(ToString::to_string).collect()
    }

    /// The most times that any one file has been asked for since the last call of this or `reads`.
    pub(crate) fn most_reads_of_a_file(&self) -> usize {
        let mut reads = self.reads();
        reads.sort_unstable();
        reads.chunk_by(String::eq).map(<[String]>::len).max().unwrap_or(0)
    }

    /// The paths in the events of one kind since the last call.
    pub(crate) fn events(&mut self, kind: Kind) -> Vec<String> {
        let named = self.assets.events().filter_map(|event| match (kind, event) {
            (Kind::Loaded, Event::Loaded { path, .. })
            | (Kind::Evicted, Event::Evicted { path, .. })
            | (Kind::Reloaded, Event::Reloaded { path, .. })
            | (Kind::ReloadSkipped, Event::ReloadSkipped { path, .. })
            | (Kind::Thrashing, Event::Thrashing { path, .. })
            | (Kind::Misnamed, Event::Misnamed { actual: path, .. }) => Some(path.to_string()),
            (Kind::Failed, Event::Failed { error, .. })
            | (Kind::SaveFailed, Event::SaveFailed { error, .. }) => Some(error.path().into()),
            (Kind::OverBudget, Event::OverBudget { largest, .. }) => Some(largest[0].0.to_string()),
            _ => None,
        });
        named.collect()
    }

    /// Checks that, with nothing held, the manager can give back every byte and record.
    pub(crate) fn assert_empties(mut self) {
        self.assets.set_budget(Memory::Ram, 0);
        self.assets.set_budget(Memory::Gpu, 0);
        self.settle();
        let stats = self.assets.stats();
        assert_eq!((stats.charged, stats.known), (Size::ZERO, 0));
    }
}
