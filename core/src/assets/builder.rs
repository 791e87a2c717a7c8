//! A manager's settings.

use super::frame::allowance::Allowance;
use super::frame::finisher::Finishers;
use super::frame::store::Store;
use super::frame::tick::Ticker;
use super::identity::key::TypeInfo;
use super::machine::MOST_READS;
use super::machine::protocol::Config;
use super::machine::recipes::Recipes;
use super::runtime::driver::{Driver, Makers};
use super::runtime::generators::Generators;
use super::runtime::loader::{FnLoader, SizedFnLoader};
use super::runtime::loaders::Loaders;
use super::runtime::savers::Savers;
use super::{AssetPath, Generator, SaveSink, SharedAssets, Size, Source};
use super::{Assets, BoxError, Bytes, Finisher, Host, Limits, Loader, Memory, Mounts};
use crate::jobs::{Pool, Spawner};
use crate::platform::Clock;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::fmt;
use core::time::Duration;

/// Sets up an [`Assets`]. Loaders for [`Bytes`] and `String` are built in.
#[must_use]
pub struct AssetsBuilder<H: Host = ()> {
    spawner: Spawner,
    config: Config,
    recipes: Recipes,
    makers: Makers,
    finishers: Finishers<H>,
    mounts: Mounts,
    clock: Option<Box<dyn Clock>>,
    allowance: Allowance,
    job_priority: i32,
}

impl<H: Host> AssetsBuilder<H> {
    pub(super) fn new(pool: &Pool) -> Self {
        let spawner = pool.spawner();
        let mut recipes = Recipes::default();
        Self {
            config: Config {
                budget: Size::MAX,
                strict_budget: false,
                strict_names: false,
                limits: Limits::new(),
                reads_per_source: 64,
                total_reads: MOST_READS,
                decoder_jobs: spawner.background_cap().max(1),
                max_decodes: usize::MAX,
                retries: 3,
                backoff: Duration::from_millis(100),
                timeout: Duration::from_secs(30),
                capacity: 0,
            },
            spawner,
            makers: Makers {
                loaders: Loaders::built_in(&mut recipes),
                generators: Generators::default(),
                savers: Savers::default(),
            },
            recipes,
            finishers: Finishers::new(),
            mounts: Mounts::new(),
            clock: None,
            allowance: Allowance { time: Duration::from_millis(2), count: usize::MAX },
            job_priority: 0,
        }
    }

    /// Puts `source` over the folder `prefix`, which is empty for the root. Later mounts override
    /// earlier ones.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let game = MemorySource::new().with("text/title.txt", "Harbour");
    /// let french = MemorySource::new().with("title.txt", "Le Port");
    /// let mut assets = Assets::builder(&pool).mount("", game).mount("text", french).build();
    /// let title = assets.load::<String>("text/title.txt");
    /// assert_eq!(assets.wait(&title, &mut ())?, "Le Port");
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `prefix` is not a path below the root. [`Mounts::mount`] returns that as an error.
    #[track_caller]
    pub fn mount(self, prefix: &str, source: impl Source) -> Self {
        if let Err(error) = self.mounts.mount(prefix, source) {
            panic!("cannot mount at {prefix:?}: {error}");
        }
        self
    }

    /// Puts `sink` over the folder `prefix`, as the place where edited assets are saved. It is read
    /// too, ahead of every plain mount.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let saves = MemorySource::new().with("door.txt", "open");
    /// let game = MemorySource::new().with("door.txt", "locked");
    /// let mut assets = Assets::builder(&pool).mount_sink("", saves).mount("", game).build();
    /// let door = assets.load::<String>("door.txt");
    /// assert_eq!(assets.wait(&door, &mut ())?, "open");
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `prefix` is not a path below the root. [`Mounts::mount_sink`] returns that as an error.
    #[track_caller]
    pub fn mount_sink(self, prefix: &str, sink: impl SaveSink) -> Self {
        if let Err(error) = self.mounts.mount_sink(prefix, sink) {
            panic!("cannot mount at {prefix:?}: {error}");
        }
        self
    }

    /// Uses a table that is shared with other code, in place of anything mounted so far.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mounts = Mounts::new();
    /// let mut assets = Assets::builder(&pool).mounts(mounts.clone()).build();
    /// mounts.mount("", MemorySource::new().with("map.txt", "Harbour"))?;
    /// let map = assets.load::<String>("map.txt");
    /// assert_eq!(assets.wait(&map, &mut ())?, "Harbour");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn mounts(self, mounts: Mounts) -> Self {
        Self { mounts, ..self }
    }

    /// Adds a loader. One type may have several, and their [`extensions`](Loader::extensions)
    /// choose among them. [`Loader`] has an example.
    pub fn loader(mut self, loader: impl Loader) -> Self {
        self.makers.loaders.add(loader, &mut self.recipes);
        self
    }

    /// Adds a function as the loader of `T`. Its assets are charged the length of their files; if
    /// they take more, use [`sized_loader_fn`](Self::sized_loader_fn).
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::builder(&pool)
    ///     .mount("", MemorySource::new().with("gravity.txt", "9.8"))
    ///     .loader_fn(|file| Ok(decode_text(&file)?.parse::<f32>()?))
    ///     .build();
    /// let gravity = assets.load::<f32>("gravity.txt");
    /// assert_eq!(assets.wait(&gravity, &mut ())?, &9.8);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn loader_fn<T: Send + 'static>(
        self,
        decode: impl Fn(Bytes) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.loader(FnLoader(decode))
    }

    /// Like [`loader_fn`](Self::loader_fn), but first charges what `size` makes of the file,
    /// waiting for room if need be. That stays the asset's size.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::builder(&pool)
    ///     .mount("", MemorySource::new().with("heights", &[0, 128, 255]))
    ///     .sized_loader_fn(
    ///         |file| Size::ram(4 * file.len() as u64),
    ///         |file| Ok(file.iter().map(|&height| f32::from(height)).collect::<Vec<_>>()),
    ///     )
    ///     .build();
    /// let heights = assets.load::<Vec<f32>>("heights");
    /// assets.wait(&heights, &mut ())?;
    /// assert_eq!(assets.stats().charged, Size::ram(12));
    /// # Ok::<(), AssetError>(())
    /// ```
    pub fn sized_loader_fn<T: Send + 'static>(
        self,
        size: impl Fn(&[u8]) -> Size + Send + Sync + 'static,
        decode: impl Fn(Bytes) -> Result<T, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.loader(SizedFnLoader { size, decode })
    }

    /// Adds a generator. One type may have several, if their keys have different types.
    /// [`Generator`] has an example.
    pub fn generator(mut self, generator: impl Generator) -> Self {
        self.makers.generators.add(generator, &mut self.recipes);
        self
    }

    /// Adds the function that turns an [edited](Assets::edit) `T` into the file at its path, in a
    /// background job. The type's loader must be able to read that back, even if it is generated.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let saves = MemorySource::new().with("coins.txt", "5");
    /// let mut assets = Assets::builder(&pool)
    ///     .mount_sink("", saves.clone())
    ///     .loader_fn(|file| Ok(decode_text(&file)?.parse::<u32>()?))
    ///     .saver(|coins: &u32, _path| Ok(coins.to_string().into_bytes()))
    ///     .build();
    /// let coins = assets.load::<u32>("coins.txt");
    /// assets.wait(&coins, &mut ())?;
    /// assets.edit(&coins, |coins, _size| *coins += 1)?;
    /// assets.flush(&mut ())?;
    /// assert_eq!(saves.remove("coins.txt"), Some("6".into()));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn saver<T: Send + Sync + 'static>(
        mut self,
        encode: impl Fn(&T, &AssetPath) -> Result<Vec<u8>, BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.makers.savers.add(encode, &mut self.recipes);
        self
    }

    /// Adds a finisher, so that its asset type loads through the loaders of its input type.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use std::rc::Rc;
    /// /// Makes an asset that is not `Send`, which a loader cannot.
    /// struct Share;
    ///
    /// impl Finisher<()> for Share {
    ///     type Input = String;
    ///     type Asset = Rc<str>;
    ///
    ///     fn size(&self, text: &String) -> Size {
    ///         Size::ram(text.len() as u64)
    ///     }
    ///
    ///     fn finish(&mut self, _: &mut (), text: String, _: &FinishContext)
    ///     -> Result<Rc<str>, BoxError> {
    ///         Ok(text.into())
    ///     }
    /// }
    ///
    /// let files = MemorySource::new().with("door.lua", "open()");
    /// let mut assets = Assets::builder(&pool).mount("", files).finisher(Share).build();
    /// let script = assets.load::<Rc<str>>("door.lua");
    /// assert_eq!(&**assets.wait(&script, &mut ())?, "open()");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn finisher<F: Finisher<H>>(mut self, finisher: F) -> Self {
        self.recipes.add_finisher(TypeInfo::of::<F::Asset>(), TypeInfo::of::<F::Input>());
        self.finishers.push(finisher);
        self
    }

    /// Sets the budget for one kind of memory. With none, nothing is evicted to make room.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let files = MemorySource::new().with("0", vec![0; 400]).with("1", vec![0; 400]);
    /// # let files = files.with("2", vec![0; 400]);
    /// let mut assets = Assets::builder(&pool).mount("", files).budget(Memory::Ram, 1000).build();
    /// for name in ["0", "1", "2"] {
    ///     let level = assets.load::<Bytes>(name); // Each file has 400 bytes.
    ///     assets.wait(&level, &mut ())?;
    /// }
    /// assert!(assets.stats().evictions > 0);
    /// assert!(assets.stats().peak.get(Memory::Ram) <= 1000);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn budget(mut self, memory: Memory, bytes: u64) -> Self {
        self.config.budget.set(memory, bytes);
        self
    }

    /// Whether a required load that cannot fit fails, instead of going over the budget.
    pub fn strict_budget(mut self, strict: bool) -> Self {
        self.config.strict_budget = strict;
        self
    }

    /// Whether a name in the wrong letter case or Unicode form fails, as it would on most web
    /// servers, instead of loading with a warning.
    pub fn strict_names(mut self, strict: bool) -> Self {
        self.config.strict_names = strict;
        self
    }

    /// Sets the bounds on what one file may ask for.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.config.limits = limits;
        self
    }

    /// Sets the most reads that sources have at once, together, from 1 to 4,096. One of several
    /// mounts then takes no more than it leaves free, in case it gets stuck. By default each source
    /// may have 64. Fewer are started while files are large.
    pub fn max_reads(mut self, reads: usize) -> Self {
        self.config.total_reads = reads.clamp(1, MOST_READS);
        self.config.reads_per_source = self.config.total_reads;
        self
    }

    /// Sets the most loaders that run at once, at least 1. By default that is the pool's background
    /// cap, and a thread that is blocked in [`wait`](Assets::wait) besides.
    pub fn max_decodes(mut self, decodes: usize) -> Self {
        self.config.max_decodes = decodes.max(1);
        self.config.decoder_jobs = self.config.max_decodes;
        self
    }

    /// Sets the priority of decoding among the pool's background jobs. The default is 0.
    pub fn job_priority(self, job_priority: i32) -> Self {
        Self { job_priority, ..self }
    }

    /// Sets how often a transient error or a time-out is retried, and the first delay, which
    /// doubles each time. The default is 3 times from 100 ms.
    pub fn retries(mut self, count: u32, first_delay: Duration) -> Self {
        self.config.retries = count;
        self.config.backoff = first_delay;
        self
    }

    /// Sets how long a read may make no progress, a sink may leave a save unanswered, and a
    /// blocking [`wait`](Assets::wait) may be held up by a pending finisher or loader. The default
    /// is 30 s.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.config.timeout = timeout;
        self
    }

    /// Sets the time after which a tick starts no more work, beyond one slice of bookkeeping, one
    /// finish and one unload. The default is 2 ms.
    pub fn tick_time(mut self, time: Duration) -> Self {
        self.allowance.time = time;
        self
    }

    /// Sets the most finishes, and the most unloads, that one tick starts; at least 1. By default
    /// only time limits them.
    pub fn tick_count(mut self, count: usize) -> Self {
        self.allowance.count = count.max(1);
        self
    }

    /// Sizes the tables for this many assets in memory, so that no tick has to grow them.
    pub fn capacity(mut self, assets: usize) -> Self {
        self.config.capacity = assets;
        self
    }

    /// Takes allowances, delays and time-outs from `clock`, such as a
    /// [`SimClock`](super::sim::SimClock), instead of the pool's.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// Makes the manager, which stays on this thread.
    ///
    /// # Panics
    ///
    /// If two generators whose assets are saved have the same [folder](Generator::folder).
    #[track_caller]
    pub fn build(self) -> Assets<H> {
        self.recipes.check_folders();
        let Self { spawner, config, recipes, makers, mounts, job_priority, .. } = self;
        let pools = spawner.clone();
        let clock = self.clock.unwrap_or_else(|| Box::new(move || pools.now()));
        let driver = Driver::new(spawner, config, recipes, makers, mounts.clone(), job_priority);
        let (store, local) = Store::new(config.capacity, driver.published.clone());
        let sources = mounts.subscribe();
        let ticker = Ticker::new(driver.clone(), self.finishers, clock, self.allowance, sources);
        Assets { shared: SharedAssets { store, driver, mounts }, local, ticker }
    }
}

impl<H: Host> fmt::Debug for AssetsBuilder<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("AssetsBuilder");
        debug.field("config", &self.config).field("mounts", &self.mounts).finish_non_exhaustive()
    }
}
