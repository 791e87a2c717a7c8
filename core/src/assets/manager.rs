//! The manager as its owner sees it.

use super::engine::Engine;
use super::key::{Key, TypeInfo};
use super::machine::{Activity, Machine};
use super::request::Spec;
use super::store::Local;
use super::tick::Ticker;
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
/// `Send`; other threads of a frame borrow [`shared`](Self::shared):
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
    /// Nothing else changes what a frame can read.
    ///
    /// It decodes nothing: with no workers, also call [`Pool::pump`] each frame.
    pub fn tick(&mut self, host: &mut H::Lent<'_>) {
        self.ticker.drop_unread_events();
        self.ticker.tick(&mut self.shared, &self.local, host);
    }

    /// Takes the events so far, oldest first. Those of one tick or wait are all kept; when more than 4,096
    /// are still unread at the next, they give way to an [`Event::Dropped`].
    pub fn events(&mut self) -> impl ExactSizeIterator<Item = Event> + use<H> {
        core::mem::take(&mut self.ticker.events).into_iter()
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
        self.ticker.retire(self.shared.store.set_placeholder(false, value), Size::ZERO);
    }

    /// Sets what stands in for failed assets of this type, in place of the ordinary placeholder.
    pub fn set_failure_placeholder<T: 'static>(&mut self, value: T) {
        self.ticker.retire(self.shared.store.set_placeholder(true, value), Size::ZERO);
    }

    /// Adds an asset that has no name. It is ready at once, and is unloaded after its last handle.
    pub fn add<T: 'static>(&mut self, value: T, size: Size) -> Handle<T> {
        let key = Key::new(AssetPath::unchecked("an unnamed asset"), TypeInfo::of::<T>());
        self.put(Err(key), value, size)
    }

    /// Gives a name a value from code, replacing any that it has. Requests and loaders then find
    /// it under that name, until it is evicted like any other.
    pub fn insert<T: 'static>(
        &mut self,
        name: impl AsRequest<T>,
        value: T,
        size: Size,
    ) -> Handle<T> {
        self.put(Ok(&name.wish().to_spec::<T>()), value, size)
    }

    fn put<T: 'static>(&mut self, name: Result<&Spec, Key>, value: T, size: Size) -> Handle<T> {
        let ((hold, attempt), notices) = self.shared.engine.with(|machine| {
            machine.hear_handles();
            (machine.insert(name, size), machine.take_notices())
        });
        self.shared.store.keep(attempt, Box::new(value));
        self.ticker.apply(notices, &mut self.shared);
        Handle::new(hold)
    }

    /// From the next tick, loads again whatever read the file at `path`, or any file in that
    /// folder, and all that depends on it. The new values appear together behind the same handles.
    /// The empty path means everything.
    pub fn reload(&mut self, path: &str) -> Result<(), PathError> {
        self.ticker.changed.insert(AssetPath::prefix(path)?);
        Ok(())
    }

    /// Changes a budget. The next tick evicts what no longer fits, or starts what now does.
    pub fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.shared.engine.with(|machine| machine.set_budget(memory, bytes));
    }

    /// Has the next tick evict every asset that nothing holds or wants, whatever the budget: to free
    /// a level that has been left, say.
    pub fn evict_unused(&mut self) {
        self.shared.engine.with(Machine::evict_unused);
    }

    /// Whether every request has ended, apart from optional ones that have no room.
    pub fn is_idle(&self) -> bool {
        self.ticker.is_idle() && self.shared.engine.with(|machine| machine.is_idle())
    }

    /// Ticks, decodes and sleeps until the asset is ready: for start-up, tools and tests.
    ///
    /// # Errors
    ///
    /// If the load fails, or needs a source that cannot be waited for, such as a browser's; or
    /// if a finisher stays pending, with nothing else happening, for the whole
    /// [`timeout`](AssetsBuilder::timeout). The load itself goes on then.
    pub fn wait<T: 'static>(
        &mut self,
        handle: &Handle<T>,
        host: &mut H::Lent<'_>,
    ) -> Result<&T, AssetError> {
        let id = handle.id();
        self.block(handle.path(), host, |assets| {
            assets.is_ready(id) || assets.store.is_failed(id.untyped())
        })?;
        self.get(id).ok_or_else(|| match self.error(id) {
            Some(error) => error.clone(),
            None => error(handle.path(), ErrorKind::NotHeld, "the handle is another manager's"),
        })
    }

    /// Like [`wait`](Self::wait), until the group is done or has no room to get further. The error
    /// is that of its first failed member.
    pub fn wait_for_group(
        &mut self,
        group: &Group,
        host: &mut H::Lent<'_>,
    ) -> Result<(), AssetError> {
        self.block("a group", host, |assets| group.is_done(assets))?;
        group.errors(self).next().cloned().map_or(Ok(()), Err)
    }

    /// Like [`wait`](Self::wait), until the manager [is idle](Self::is_idle). Failed loads are no
    /// error here.
    pub fn wait_until_idle(&mut self, host: &mut H::Lent<'_>) -> Result<(), AssetError> {
        self.block("a load", host, |_| false)
    }

    /// Unloads every asset through its finisher, each before those it needs, without calling
    /// [`poll_unload`](super::Finisher::poll_unload). Merely dropping the manager drops them.
    pub fn shutdown(mut self, host: &mut H::Lent<'_>) {
        let order = self.shared.engine.with(|machine| machine.dependents_first());
        let values = self.shared.store.take_all(&order);
        self.ticker.unload_all(values, host);
    }

    fn block(
        &mut self,
        name: &str,
        host: &mut H::Lent<'_>,
        is_done: impl Fn(&SharedAssets) -> bool,
    ) -> Result<(), AssetError> {
        self.ticker.drop_unread_events();
        let timeout = self.shared.engine.with(|machine| machine.timeout());
        let mut last_change = None;
        loop {
            self.ticker.tick(&mut self.shared, &self.local, host);
            if is_done(self) || self.is_idle() {
                return Ok(());
            }
            let engine = &self.shared.engine;
            if Engine::help(engine) {
                continue;
            }
            // A finisher may be waiting for a frame to be submitted, which this call holds up.
            let (pending, now) = self.ticker.pending();
            let progress = (pending, self.ticker.events.len());
            match last_change.filter(|&(then, _)| pending > 0 && then == progress) {
                Some((_, since)) if now.saturating_sub(since) > timeout => {
                    let message = "a finisher stays pending; tick each frame until it is ready";
                    return Err(error(name, ErrorKind::TimedOut, message));
                }
                Some(_) => {}
                None => last_change = Some((progress, now)),
            }
            let (route, activity) = engine.with(|machine| (machine.route(), machine.activity()));
            let mut mounts = route.mounts().iter();
            let can_block = match activity {
                Activity::Tick => true,
                Activity::Thread => {
                    engine.sleep_if(|machine| matches!(machine.activity(), Activity::Thread));
                    true
                }
                Activity::Reading { mounts: ids, can_tick } => {
                    let mut reading = mounts.filter(|mount| ids.contains(&mount.id));
                    reading.all(|mount| mount.source.wait()) || can_tick
                }
                Activity::Time => mounts.all(|mount| mount.source.wait()),
            };
            if !can_block {
                let message = "its source cannot be waited for; tick each frame until it is ready";
                return Err(error(name, ErrorKind::Unsupported, message));
            }
        }
    }
}

fn error(name: &str, kind: ErrorKind, message: &str) -> AssetError {
    AssetError::new(&AssetPath::unchecked(name), kind, message)
}

impl<H: Host> Deref for Assets<H> {
    type Target = SharedAssets;

    #[inline]
    fn deref(&self) -> &SharedAssets {
        &self.shared
    }
}

impl<H: Host> Drop for Assets<H> {
    /// Cancels what is under way without waiting for it.
    fn drop(&mut self) {
        drop(self.shared.engine.with(Machine::close));
    }
}

impl<H: Host> fmt::Debug for Assets<H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Assets").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
