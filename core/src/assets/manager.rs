//! The manager as its owner sees it.

use super::frame::store::{Local, StandsFor};
use super::frame::tick::Ticker;
use super::frame::wait::{Goal, Wait};
use super::identity::key::{Key, TypeInfo};
use super::identity::node::Hold;
use super::machine::Machine;
use super::machine::protocol::Attempt;
use super::{AsRequest, AssetError, AssetId, AssetPath, AssetsBuilder, ErrorKind, Event, Group};
use super::{Handle, Host, Memory, PathError, SharedAssets, Size, Source};
use crate::jobs::Pool;
use alloc::boxed::Box;
use core::fmt;
use core::ops::Deref;

/// Loads assets, counts who holds them, and keeps them within a budget. Start from
/// [`new`](Self::new) or [`builder`](Self::builder), and call [`tick`](Self::tick) once a frame.
///
/// Requests and reads, such as [`load`](SharedAssets::load), are methods of [`SharedAssets`], which
/// this dereferences to. The manager stays on the thread that built it, so its assets need not be
/// `Send`. Threads that run beside it have a [`server`](SharedAssets::server), and those of a frame
/// borrow [`shared`](Self::shared). They can read only assets that are `Sync`, so this does not
/// compile:
///
/// ```compile_fail,E0277
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let mut assets = Assets::builder(&pool).build();
/// let texture = assets.add(std::rc::Rc::new(0), Size::ZERO);
/// let shared = assets.shared();
/// pool.join(|| shared.get(&texture).is_some(), || ()); // an `Rc` stays on its thread
/// ```
pub struct Assets<H: Host = ()> {
    pub(super) shared: SharedAssets,
    pub(super) local: Local,
    pub(super) ticker: Ticker<H>,
}

impl Assets {
    /// A manager of bytes and text over one source, with no budget.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("icon.bin", &[1, 2, 3]));
    /// let icon = assets.load::<Bytes>("icon.bin");
    /// assert_eq!(assets.wait(&icon, &mut ())?[..], [1, 2, 3]);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn new(pool: &Pool, source: impl Source) -> Self {
        Self::builder(pool).mount("", source).build()
    }

    /// Sets up a manager that decodes on `pool`, and whose ticks take `&mut ()`.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::builder(&pool)
    ///     .mount("rules", MemorySource::new().with("lives.txt", "3"))
    ///     .loader_fn(|file| Ok(decode_text(&file)?.parse::<u32>()?))
    ///     .budget(Memory::Ram, 64 << 20)
    ///     .build();
    /// let lives = assets.load::<u32>("rules/lives.txt");
    /// assert_eq!(assets.wait(&lives, &mut ())?, &3);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn builder(pool: &Pool) -> AssetsBuilder {
        AssetsBuilder::new(pool)
    }

    /// Sets up a manager whose ticks lend a [`Host`] to its finishers.
    /// [`Finisher`](super::Finisher) has an example.
    pub fn builder_for<H: Host>(pool: &Pool) -> AssetsBuilder<H> {
        AssetsBuilder::new(pool)
    }
}

impl<H: Host> Assets<H> {
    /// Starts what was requested, and publishes, swaps and frees within the tick's allowance.
    /// What a frame can read changes only here, and in the other calls that take `&mut self`.
    ///
    /// It decodes nothing while the pool exists: with no workers, also call [`Pool::pump`] each frame.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use core::time::Duration;
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let map = assets.load::<String>("map.txt");
    /// while !assets.is_idle() {
    ///     pool.pump(Duration::from_millis(2)); // needed only if there are no workers
    ///     assets.tick(&mut ());
    /// }
    /// assert_eq!(assets.get(&map).unwrap(), "Harbour");
    /// ```
    pub fn tick(&mut self, host: &mut H::Lent<'_>) {
        self.ticker.limit_events();
        self.ticker.tick(&mut self.shared.store, &self.local, host);
    }

    /// Takes the events so far, oldest first. Those of one tick or wait are all kept; when more than 4,096
    /// are still unread at the next, they give way to an [`Event::Dropped`].
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let map = assets.load::<String>("map.txt");
    /// assets.wait(&map, &mut ())?;
    ///
    /// let log: Vec<_> = assets.events().map(|event| event.to_string()).collect();
    /// assert_eq!(log, ["map.txt has loaded"]);
    /// assert_eq!(assets.events().len(), 0);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn events(&mut self) -> impl ExactSizeIterator<Item = Event> + use<H> {
        self.ticker.take_events().into_iter()
    }

    /// The part that other threads can borrow.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let gravity = assets.add(-10.0_f32, Size::ram(4));
    /// let shared = assets.shared();
    /// let mut speeds = [0.0, 4.0];
    /// pool.for_each(&mut speeds, 1, |speed| *speed += shared.get(&gravity).unwrap());
    /// assert_eq!(speeds, [-10.0, -6.0]);
    /// ```
    pub fn shared(&self) -> &SharedAssets {
        &self.shared
    }

    /// The asset, if it is ready. Here it need not be `Sync`.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let map = assets.load::<String>("map.txt");
    /// assert_eq!(assets.get(&map), None);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.get(&map).unwrap(), "Harbour");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[inline]
    pub fn get<T: 'static>(&self, asset: impl Into<AssetId<T>>) -> Option<&T> {
        self.shared.store.get_local(asset.into(), &self.local)
    }

    /// The asset, or else its type's placeholder, if one is set.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new());
    /// assets.set_placeholder(String::from("loading"));
    /// assets.set_failure_placeholder(String::from("broken"));
    /// let map = assets.load::<String>("missing.txt");
    /// assert_eq!(assets.get_or_placeholder(&map).unwrap(), "loading");
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.get_or_placeholder(&map).unwrap(), "broken");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[inline]
    pub fn get_or_placeholder<T: 'static>(&self, asset: impl Into<AssetId<T>>) -> Option<&T> {
        self.shared.store.shown_local(asset.into(), &self.local)
    }

    /// Sets what stands in for assets of this type that are not ready. It is charged to no budget.
    pub fn set_placeholder<T: 'static>(&mut self, value: T) {
        let old = self.shared.store.set_placeholder(StandsFor::Unready, value);
        self.ticker.retire(old.map(Into::into), Size::ZERO);
    }

    /// Sets what stands in for failed assets of this type, in place of the ordinary placeholder.
    pub fn set_failure_placeholder<T: 'static>(&mut self, value: T) {
        let old = self.shared.store.set_placeholder(StandsFor::Failed, value);
        self.ticker.retire(old.map(Into::into), Size::ZERO);
    }

    /// Adds an asset that has no name. It is ready at once, and is unloaded after its last handle.
    /// Its `size` is charged at once, even past the budget.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let noise = assets.add(vec![7_u8; 256], Size::ram(256));
    /// assert_eq!(assets.get(&noise).unwrap()[0], 7);
    ///
    /// drop(noise);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.stats().charged, Size::ZERO);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn add<T: 'static>(&mut self, value: T, size: Size) -> Handle<T> {
        let key = Key::new(AssetPath::unchecked("an unnamed asset"), TypeInfo::of::<T>());
        self.put(value, |machine| machine.add(&key, size))
    }

    /// Gives a name a value from code, replacing any that it has. Requests and loaders then find it
    /// under that name, until it is evicted like any other. Its `size` is charged at once, even
    /// past the budget. A name that is not a valid path is accepted, but such an asset cannot be
    /// saved.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let inserted = assets.insert("player.txt", String::from("Ada"), Size::ram(3));
    /// let loaded = assets.load::<String>("player.txt");
    /// assert_eq!(loaded, inserted);
    /// assert_eq!(assets.get(&loaded).unwrap(), "Ada");
    /// ```
    pub fn insert<T: 'static>(
        &mut self,
        name: impl AsRequest<T>,
        value: T,
        size: Size,
    ) -> Handle<T> {
        let spec = self.shared.driver.spec_of::<T>(name.wish());
        self.put(value, |machine| machine.insert(&spec, size))
    }

    fn put<T: 'static>(
        &mut self,
        value: T,
        enter: impl FnOnce(&mut Machine) -> (Hold, Attempt),
    ) -> Handle<T> {
        let ((hold, attempt), notices) = self.shared.driver.update_for_store(enter);
        self.shared.store.values().keep(attempt, Box::new(value));
        self.ticker.apply(notices, &mut self.shared.store);
        Handle::new(hold)
    }

    /// From the next tick, loads again whatever read the file at `path`, or any file in that
    /// folder, and all that depends on it. Values that depend on each other appear together,
    /// behind the same handles, or not at all. The empty path means everything.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let files = MemorySource::new().with("sky.txt", "sun");
    /// let mut assets = Assets::new(&pool, files.clone());
    /// let sky = assets.load::<String>("sky.txt");
    /// assert_eq!(assets.wait(&sky, &mut ())?, "sun");
    ///
    /// files.insert("sky.txt", "rain");
    /// assets.reload("sky.txt")?;
    /// assert_eq!(assets.wait(&sky, &mut ())?, "rain");
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If `path` is not a path below the root. A path that nothing has read is no error.
    pub fn reload(&mut self, path: &str) -> Result<(), PathError> {
        self.ticker.reload(AssetPath::prefix(path)?);
        Ok(())
    }

    /// Changes a budget. The next ticks evict what no longer fits, or start what now does.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("intro", vec![0; 500]));
    /// let intro = assets.load::<Bytes>("intro");
    /// assets.wait(&intro, &mut ())?;
    /// drop(intro);
    ///
    /// assets.set_budget(Memory::Ram, 100);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.stats().evictions, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.shared.driver.update(|machine| machine.set_budget(memory, bytes));
    }

    /// Has the next ticks evict every asset that nothing holds or wants, whatever the budget: to free
    /// a level that has been left, say.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new().with("level-1.txt", "Harbour"));
    /// let level = assets.load::<String>("level-1.txt");
    /// assets.wait(&level, &mut ())?;
    /// drop(level);
    /// assert_eq!(assets.stats().resident, 1); // It is still cached.
    ///
    /// assets.evict_unused();
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.stats().resident, 0);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn evict_unused(&mut self) {
        self.shared.driver.update(Machine::evict_unused);
    }

    /// Whether every request has ended, apart from optional ones that have no room, and so has
    /// every save, apart from those that are tried again after a failure.
    pub fn is_idle(&self) -> bool {
        self.ticker.is_idle() && self.shared.driver.inspect(Machine::is_idle)
    }

    /// Ticks, decodes and sleeps until the asset is ready: for start-up, tools and tests. After a
    /// [`reload`](Self::reload) it gives the new value, or the old one if that fails.
    ///
    /// With no workers, it runs the pool's background jobs for as long as a loader awaits something.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let map = assets.load::<String>("map.txt");
    /// assert_eq!(assets.wait(&map, &mut ())?, "Harbour");
    ///
    /// let typo = assets.load::<String>("mop.txt");
    /// assert_eq!(assets.wait(&typo, &mut ()).unwrap_err().kind(), ErrorKind::NotFound);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the load fails, or needs a source that cannot be waited for, such as a browser's; or if a
    /// finisher, or with no workers a loader, stays pending with nothing else happening for the
    /// whole [`timeout`](AssetsBuilder::timeout). The load itself goes on then. It also fails if
    /// the handle is another manager's.
    pub fn wait<T: 'static>(
        &mut self,
        handle: &Handle<T>,
        host: &mut H::Lent<'_>,
    ) -> Result<&T, AssetError> {
        let id = handle.id();
        self.waiter(handle.path()).until(Goal::Assets(&[id.untyped()]), host)?;
        self.get(id).ok_or_else(|| match self.error(id) {
            Some(error) => error.clone(),
            None => AssetError::named(
                handle.path(),
                ErrorKind::NotHeld,
                "the handle is another manager's",
            ),
        })
    }

    /// Like [`wait`](Self::wait), until the group is done or has no room to get further.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let list = AssetList::new().with::<String>("map.txt").with::<Bytes>("missing.ogg");
    /// let level = assets.load_group(&list, 0);
    /// assert_eq!(assets.wait_for_group(&level, &mut ()).unwrap_err().path(), "missing.ogg");
    /// assert!(assets.is_ready(level.members()[0]));
    /// ```
    ///
    /// # Errors
    ///
    /// That of the first member that has failed; or, as for [`wait`](Self::wait), if waiting can
    /// get no further.
    pub fn wait_for_group(
        &mut self,
        group: &Group,
        host: &mut H::Lent<'_>,
    ) -> Result<(), AssetError> {
        self.waiter("a group").until(Goal::Assets(group.members()), host)?;
        group.errors(self).next().cloned().map_or(Ok(()), Err)
    }

    /// Like [`wait`](Self::wait), until the manager [is idle](Self::is_idle).
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new());
    /// let map = assets.load::<String>("missing.txt");
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.state(&map), State::Failed);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`wait`](Self::wait), if waiting can get no further. A failed load is no error here.
    pub fn wait_until_idle(&mut self, host: &mut H::Lent<'_>) -> Result<(), AssetError> {
        self.waiter("a load").until(Goal::Idle, host)
    }

    /// Saves what has been edited, and unloads every asset through its finisher, each before those
    /// it needs, without calling [`poll_unload`](super::Finisher::poll_unload). One that panics is
    /// logged, and the rest go on. A version that is still pinned is dropped by its last pin.
    ///
    /// A save that fails here can only be logged, so [`flush`](Self::flush) first. Merely dropping
    /// the manager saves too, and drops the assets.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let server = assets.server();
    /// assets.flush(&mut ())?; // Unlike `shutdown`, this returns a failure to save.
    /// assets.shutdown(&mut ());
    /// assert_eq!(server.stats().unwrap_err().kind(), ErrorKind::Closed);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn shutdown(mut self, host: &mut H::Lent<'_>) {
        self.waiter("a save").save_before_closing(Some(host));
        let order = self.shared.driver.inspect(Machine::dependents_first);
        // Servers must not find an asset gone from a manager that seems to be there.
        self.shared.driver.close();
        let values = self.shared.store.take_all(&order);
        self.ticker.unload_all(values, host);
    }

    pub(super) fn waiter<'a>(&'a mut self, name: &'a str) -> Wait<'a, H> {
        let Self { shared: SharedAssets { store, driver, .. }, local, ticker } = self;
        Wait { ticker, store, local, driver, name }
    }
}

impl<H: Host> Deref for Assets<H> {
    type Target = SharedAssets;

    #[inline]
    fn deref(&self) -> &SharedAssets {
        &self.shared
    }
}

impl<H: Host> Drop for Assets<H> {
    /// Waits for edits to be saved, and cancels all else without waiting for it.
    fn drop(&mut self) {
        if !self.shared.driver.inspect(Machine::is_closed) {
            self.waiter("a save").save_before_closing(None);
        }
        self.shared.driver.close();
    }
}

impl<H: Host> fmt::Debug for Assets<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assets").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
