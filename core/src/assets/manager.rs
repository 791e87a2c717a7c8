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

/// Loads assets, counts who holds them, and keeps them within a budget.
///
/// Call [`tick`](Self::tick) once a frame. Requests and reads are methods of [`SharedAssets`],
/// which this dereferences to. It stays on the thread that built it, so its assets need not be
/// `Send`. Threads that run beside it have a [`server`](SharedAssets::server), and those of a frame
/// borrow [`shared`](Self::shared):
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
    pub fn new(pool: &Pool, source: impl Source) -> Self {
        Self::builder(pool).mount("", source).build()
    }

    /// Sets up a manager that decodes on `pool`, and whose ticks take `&mut ()`.
    pub fn builder(pool: &Pool) -> AssetsBuilder {
        AssetsBuilder::new(pool)
    }

    /// Sets up a manager whose ticks lend a [`Host`] to its finishers.
    pub fn builder_for<H: Host>(pool: &Pool) -> AssetsBuilder<H> {
        AssetsBuilder::new(pool)
    }
}

impl<H: Host> Assets<H> {
    /// Starts what was requested, and publishes, swaps and frees within the tick's allowance.
    /// What a frame can read changes only here, and in the other calls that take `&mut self`.
    ///
    /// It decodes nothing while the pool exists: with no workers, also call [`Pool::pump`] each frame.
    pub fn tick(&mut self, host: &mut H::Lent<'_>) {
        self.ticker.limit_events();
        self.ticker.tick(&mut self.shared.store, &self.local, host);
    }

    /// Takes the events so far, oldest first. Those of one tick or wait are all kept; when more than 4,096
    /// are still unread at the next, they give way to an [`Event::Dropped`].
    pub fn events(&mut self) -> impl ExactSizeIterator<Item = Event> + use<H> {
        self.ticker.take_events().into_iter()
    }

    /// The part that other threads can borrow.
    pub fn shared(&self) -> &SharedAssets {
        &self.shared
    }

    /// The asset, if it is ready. Here it need not be `Sync`.
    #[inline]
    pub fn get<T: 'static>(&self, asset: impl Into<AssetId<T>>) -> Option<&T> {
        self.shared.store.get_local(asset.into(), &self.local)
    }

    /// The asset, or else its type's placeholder, if one is set.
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
    pub fn add<T: 'static>(&mut self, value: T, size: Size) -> Handle<T> {
        let key = Key::new(AssetPath::unchecked("an unnamed asset"), TypeInfo::of::<T>());
        self.put(value, |machine| machine.add(&key, size))
    }

    /// Gives a name a value from code, replacing any that it has. Requests and loaders then find
    /// it under that name, until it is evicted like any other.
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
    pub fn reload(&mut self, path: &str) -> Result<(), PathError> {
        self.ticker.reload(AssetPath::prefix(path)?);
        Ok(())
    }

    /// Changes a budget. The next ticks evict what no longer fits, or start what now does.
    pub fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.shared.driver.update(|machine| machine.set_budget(memory, bytes));
    }

    /// Has the next ticks evict every asset that nothing holds or wants, whatever the budget: to free
    /// a level that has been left, say.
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
    /// # Errors
    ///
    /// If the load fails, or needs a source that cannot be waited for, such as a browser's; or
    /// if a finisher, or with no workers a loader, stays pending with nothing else happening for the
    /// whole [`timeout`](AssetsBuilder::timeout). The load itself goes on then.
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

    /// Like [`wait`](Self::wait), until the group is done or has no room to get further. The error
    /// is that of its first failed member.
    pub fn wait_for_group(
        &mut self,
        group: &Group,
        host: &mut H::Lent<'_>,
    ) -> Result<(), AssetError> {
        self.waiter("a group").until(Goal::Assets(group.members()), host)?;
        group.errors(self).next().cloned().map_or(Ok(()), Err)
    }

    /// Like [`wait`](Self::wait), until the manager [is idle](Self::is_idle). Failed loads are no
    /// error here.
    pub fn wait_until_idle(&mut self, host: &mut H::Lent<'_>) -> Result<(), AssetError> {
        self.waiter("a load").until(Goal::Idle, host)
    }

    /// Saves what has been edited, and unloads every asset through its finisher, each before those
    /// it needs, without calling [`poll_unload`](super::Finisher::poll_unload). One that panics is
    /// logged, and the rest go on. A version that is still pinned is dropped by its last pin.
    ///
    /// A save that fails here can only be logged, so [`flush`](Self::flush) first. Merely dropping
    /// the manager saves too, and drops the assets.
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
