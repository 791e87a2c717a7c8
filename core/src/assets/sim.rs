//! A clock and a disk that run on simulated time, so that a test of streaming is quick and gives
//! the same answer on every machine.

use super::source::Payload;
use super::{AssetPath, Bytes, ErrorKind, MemorySource, Read, Reader, Source, SourceError};
use super::{Save, SaveSink};
use crate::platform::Clock;
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;
use spin::mutex::SpinMutex;

/// Each read that ends starts another, so a disk with no latency would get through the whole queue
/// inside one tick. Those that are left keep their simulated times.
const MOST_IN_A_TICK: usize = 256;
const FAULT: &str = "a simulated fault";

/// A [`Clock`] that moves only when told to. Clones share one time.
///
/// ```
/// # use framemill_core::{assets::sim::SimClock, platform::Clock};
/// # use core::time::Duration;
/// let clock = SimClock::new();
/// clock.clone().advance(Duration::from_secs(60));
/// assert_eq!(clock.now(), Duration::from_secs(60));
/// ```
#[derive(Clone, Debug, Default)]
pub struct SimClock(Arc<SpinMutex<Duration>>);

impl SimClock {
    /// A clock at zero.
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the time on.
    pub fn advance(&self, time: Duration) {
        *self.0.lock() += time;
    }
}

impl Clock for SimClock {
    fn now(&self) -> Duration {
        *self.0.lock()
    }
}

/// What goes wrong with a read or a save of a [`SimDisk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// It fails with an error of this kind.
    Error(ErrorKind),
    /// It is never answered.
    Silence,
}

/// A [`Source`] with a bandwidth, a latency and faults. Clones share one disk.
///
/// Reads wait out their latency side by side, and then transfer one at a time in the order they
/// came. They finish in a tick or in [`advance`](Self::advance); a blocking load moves the clock
/// by itself. As a sink it stores each file after the same latency and time of transfer.
///
/// ```
/// # use framemill_core::{assets::{sim::*, *}, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # use framemill_core::platform::Clock;
/// let clock = SimClock::new();
/// let disk = SimDisk::new(&clock);
/// disk.files().insert("level", vec![0; 3000]);
/// disk.set_bandwidth(1000);
///
/// let mut assets = Assets::builder(&pool).mount("", disk).clock(clock.clone()).build();
/// let level = assets.load::<Bytes>("level");
/// assets.wait(&level, &mut ())?;
/// assert_eq!(clock.now().as_secs(), 3); // No real time has to pass.
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone)]
pub struct SimDisk {
    clock: SimClock,
    files: MemorySource,
    state: Arc<SpinMutex<Disk>>,
}

type Sizes = Arc<dyn Fn(&str) -> Option<u64> + Send + Sync>;

#[derive(Default)]
struct Disk {
    bytes_per_second: Option<u64>,
    latency: Duration,
    sizes: Option<Sizes>,
    faults: BTreeMap<String, VecDeque<Fault>>,
    transfers: VecDeque<Transfer>,
    silent: Vec<Read>,
    /// Each with the time at which it ends.
    saves: VecDeque<(Save, Duration)>,
    save_fault: Option<Fault>,
    /// When the last transfer ended.
    free_at: Duration,
    /// While a read is being finished, its end: the moment at which reads that follow are issued.
    finishing_at: Option<Duration>,
    log: Option<Vec<AssetPath>>,
    reads: u64,
    most_in_flight: usize,
}

struct Transfer {
    read: Read,
    result: Result<(Bytes, u64), SourceError>,
    starts: Duration,
}

impl SimDisk {
    /// An empty disk on `clock`, with no latency and no limit to its bandwidth.
    pub fn new(clock: &SimClock) -> Self {
        Self { clock: clock.clone(), files: MemorySource::new(), state: Arc::default() }
    }

    /// The files that have contents.
    pub fn files(&self) -> &MemorySource {
        &self.files
    }

    /// Adds files that have only a length: `size_of` gives it for a path, or `None` if there is no
    /// such file. They take time and budget as that many bytes would, but arrive empty.
    ///
    /// ```
    /// # use framemill_core::{assets::{sim::*, *}, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let disk = SimDisk::new(&SimClock::new());
    /// disk.declare(|path| path.ends_with(".mesh").then_some(1 << 30));
    ///
    /// let mut assets = Assets::new(&pool, disk);
    /// let city = assets.load::<Bytes>("city.mesh");
    /// assert!(assets.wait(&city, &mut ())?.is_empty());
    /// assert_eq!(assets.stats().charged, Size::ram(1 << 30));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn declare(&self, size_of: impl Fn(&str) -> Option<u64> + Send + Sync + 'static) {
        let sizes = Arc::from(Box::new(size_of) as Box<dyn Fn(&str) -> Option<u64> + Send + Sync>);
        let _old = self.state.lock().sizes.replace(sizes);
    }

    /// Sets the bandwidth. Zero counts as one byte a second.
    pub fn set_bandwidth(&self, bytes_per_second: u64) {
        self.state.lock().bytes_per_second = Some(bytes_per_second.max(1));
    }

    /// Sets the time from a read's start to its first byte.
    pub fn set_latency(&self, latency: Duration) {
        self.state.lock().latency = latency;
    }

    /// Makes the next read of the canonical `path` go wrong. Each further call for that path spoils
    /// one more read.
    ///
    /// ```
    /// # use framemill_core::{assets::{sim::*, *}, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let clock = SimClock::new();
    /// let disk = SimDisk::new(&clock);
    /// disk.files().insert("map.txt", "Harbour");
    /// disk.add_fault("map.txt", Fault::Error(ErrorKind::Transient));
    ///
    /// let mut assets = Assets::builder(&pool).mount("", disk).clock(clock).build();
    /// let map = assets.load::<String>("map.txt");
    /// assert_eq!(assets.wait(&map, &mut ())?, "Harbour");
    /// assert_eq!(assets.stats().retries, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn add_fault(&self, path: &str, fault: Fault) {
        self.state.lock().faults.entry(path.into()).or_default().push_back(fault);
    }

    /// Makes every save go wrong, as on a full disk, until this is called with `None`. Saves that
    /// were met with silence then go on.
    ///
    /// ```
    /// # use framemill_core::{assets::{sim::*, *}, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let disk = SimDisk::new(&SimClock::new());
    /// # let builder = Assets::builder(&pool).mount_sink("", disk.clone());
    /// # let mut assets = builder.saver(|lives: &u8, _| Ok(vec![*lives])).build();
    /// # let lives = assets.insert("lives", 3_u8, Size::ram(1));
    /// assets.edit(&lives, |lives, _size| *lives -= 1)?;
    /// disk.set_save_fault(Some(Fault::Error(ErrorKind::Io)));
    /// assert!(assets.flush(&mut ()).is_err());
    ///
    /// disk.set_save_fault(None);
    /// assets.flush(&mut ())?; // The edit was kept.
    /// assert_eq!(disk.files().remove("lives").unwrap()[..], [2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn set_save_fault(&self, fault: Option<Fault>) {
        self.state.lock().save_fault = fault;
    }

    /// How many reads have been asked for.
    pub fn reads(&self) -> u64 {
        self.state.lock().reads
    }

    /// The most reads that the disk has had at once.
    pub fn most_in_flight(&self) -> usize {
        self.state.lock().most_in_flight
    }

    /// The paths asked for since the last call, in order. The first call starts the log.
    pub fn take_log(&self) -> Vec<AssetPath> {
        self.state.lock().log.replace(Vec::new()).unwrap_or_default()
    }

    /// Moves the clock on, and finishes the reads that end by then.
    pub fn advance(&self, time: Duration) {
        self.clock.advance(time);
        self.finish_due(usize::MAX);
    }

    fn finish_due(&self, most: usize) {
        let now = self.clock.now();
        let cancelled = self.state.lock().take_cancelled();
        drop(cancelled);
        for _ in 0..most {
            let Some(Transfer { read, result, .. }) = self.state.lock().next_done(now) else {
                break;
            };
            read.send(result.map(|(bytes, len)| (Payload::Ready(bytes), len)));
        }
        self.state.lock().finishing_at = None;
        self.finish_saves(now);
    }

    fn finish_saves(&self, now: Duration) {
        loop {
            let mut disk = self.state.lock();
            let fault = disk.save_fault;
            let is_due = disk.next_save_ends().is_some_and(|ends| ends <= now);
            let Some((save, _)) = disk.saves.pop_front_if(|_| is_due) else { return };
            drop(disk);
            match fault {
                Some(Fault::Error(kind)) => save.finish(Err(SourceError::new(kind, FAULT))),
                _ => self.files.save(save),
            }
        }
    }

    fn find(&self, read: &mut Read, sizes: Option<Sizes>) -> Result<(Bytes, u64), SourceError> {
        let (bytes, len) = match sizes.and_then(|size_of| size_of(read.path())) {
            Some(len) => read.span(len).map(|span| (Bytes::default(), span.end - span.start))?,
            None => self.files.serve(read).map(|bytes| (bytes.clone(), bytes.len() as u64))?,
        };
        read.reserve(len)?;
        // A copy, as from a real disk, so that the allocator sees what the ledger does.
        Ok((if bytes.is_empty() { bytes } else { bytes.to_vec().into() }, len))
    }
}

impl Disk {
    fn take_cancelled(&mut self) -> Vec<Read> {
        let mut cancelled: Vec<_> =
            self.silent.extract_if(.., |read| read.is_cancelled()).collect();
        for transfer in core::mem::take(&mut self.transfers) {
            if transfer.read.is_cancelled() {
                cancelled.push(transfer.read);
            } else {
                self.transfers.push_back(transfer);
            }
        }
        cancelled
    }

    /// When the first transfer starts and ends, and its length.
    fn first(&self) -> Option<(Duration, Duration, u64)> {
        let transfer = self.transfers.front()?;
        let len = transfer.result.as_ref().map_or(0, |&(_, len)| len);
        let starts = transfer.starts.max(self.free_at);
        Some((starts, starts + self.time_for(len), len))
    }

    fn time_for(&self, len: u64) -> Duration {
        let nanos = |rate| (u128::from(len) * 1_000_000_000 / u128::from(rate)) as u64;
        Duration::from_nanos(self.bytes_per_second.map_or(0, nanos))
    }

    fn next_save_ends(&self) -> Option<Duration> {
        self.saves
            .front()
            .filter(|_| self.save_fault != Some(Fault::Silence))
            .map(|&(_, ends)| ends)
    }

    fn next_done(&mut self, now: Duration) -> Option<Transfer> {
        self.finishing_at = None;
        let (starts, ends, len) = self.first()?;
        if ends <= now {
            (self.free_at, self.finishing_at) = (ends, Some(ends));
            return self.transfers.pop_front();
        }
        if starts < now {
            let received = u128::from(len) * (now - starts).as_nanos() / (ends - starts).as_nanos();
            self.transfers[0].read.progress(received as u64);
        }
        None
    }
}

impl Source for SimDisk {
    fn read(&self, mut read: Read) {
        let (fault, sizes) = {
            let mut disk = self.state.lock();
            if let Some(log) = &mut disk.log {
                log.push(AssetPath::unchecked(read.path()));
            }
            (disk.faults.get_mut(read.path()).and_then(VecDeque::pop_front), disk.sizes.clone())
        };
        let result = match fault {
            Some(Fault::Silence) => None,
            Some(Fault::Error(kind)) => Some(Err(SourceError::new(kind, FAULT))),
            None => Some(self.find(&mut read, sizes)),
        };
        let now = self.clock.now();
        let mut disk = self.state.lock();
        // Counted only now, so that whoever sees the count can also finish the read.
        disk.reads += 1;
        let starts = disk.finishing_at.unwrap_or(now) + disk.latency;
        match result {
            Some(result) => disk.transfers.push_back(Transfer { read, result, starts }),
            None => disk.silent.push(read),
        }
        disk.most_in_flight = disk.most_in_flight.max(disk.transfers.len() + disk.silent.len());
    }

    fn open(&self, path: &str) -> Result<Reader, SourceError> {
        self.files.open(path)
    }

    /// Files that were only [declared](SimDisk::declare) are not listed.
    fn list(&self, folder: &str, found: &mut dyn FnMut(&str)) -> Result<(), SourceError> {
        self.files.list(folder, found)
    }

    fn tick(&self, _changed: &mut dyn FnMut(&str)) {
        self.finish_due(MOST_IN_A_TICK);
    }

    fn wait(&self) -> bool {
        let disk = self.state.lock();
        let first =
            disk.first().map(|(_, ends, _)| ends).into_iter().chain(disk.next_save_ends()).min();
        drop(disk);
        let until = |ends: Duration| ends.saturating_sub(self.clock.now());
        // In steps, so that a long transfer is seen to make progress.
        self.advance(first.map_or(Duration::MAX, until).min(Duration::from_millis(50)));
        true
    }
}

impl SaveSink for SimDisk {
    fn save(&self, save: Save) {
        let now = self.clock.now();
        let mut disk = self.state.lock();
        let free_at = disk.saves.back().map_or(now, |&(_, ends)| ends);
        let ends = free_at.max(now + disk.latency) + disk.time_for(save.bytes().len() as u64);
        disk.saves.push_back((save, ends));
    }
}

impl fmt::Debug for SimDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SimDisk").field("reads", &self.reads()).finish_non_exhaustive()
    }
}
