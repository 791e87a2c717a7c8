//! The manager as other threads see it.

use super::identity::key::TypeInfo;
use super::identity::rank::{Class, Rank};
use super::machine::Machine;
use super::machine::protocol::{RecordId, Which};
use super::runtime::driver::Driver;
use super::{AsRequest, AssetError, AssetId, AssetList, AssetPath, ErrorKind, Explanation, Group};
use super::{Handle, Mounts, Pinned, State, Stats, UntypedId};
use crate::platform::Sleeper;
use crate::sync::Arc;
use core::fmt;
use core::pin::pin;
use core::task::{Context, Poll, Waker};
use portable_atomic_util::Weak;

/// Requests, asks about and awaits assets from any thread, job or future, while the owner ticks.
/// See [`SharedAssets::server`](super::SharedAssets::server).
///
/// It does not keep the manager. Once that is gone, every call ends with [`ErrorKind::Closed`].
/// Each call takes the manager's lock for a moment, so give a real-time thread [`Pinned`] values.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let mut assets = Assets::new(&pool, MemorySource::new().with("name.txt", "Harbour"));
/// let server = assets.server();
/// let job = pool.spawn_future(0, async move {
///     let name = server.load::<String>("name.txt")?;
///     Ok::<_, AssetError>(server.pin_when_ready(&name).await?.len())
/// })?;
/// while !job.is_finished() {
///     assets.tick(&mut ());
///     pool.pump(core::time::Duration::from_millis(2));
/// }
/// assert_eq!(job.wait()??, 7);
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone)]
pub struct AssetServer {
    driver: Weak<Driver>,
}

impl AssetServer {
    pub(super) fn new(driver: &Arc<Driver>) -> Self {
        Self { driver: Arc::downgrade(driver) }
    }

    fn driver(&self) -> Result<Arc<Driver>, AssetError> {
        self.driver.upgrade().ok_or_else(closed)
    }

    /// Requests an asset, as [`SharedAssets::load`](super::SharedAssets::load) does. Change its
    /// priority later with [`Handle::set_priority`].
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn load<T: 'static>(&self, request: impl AsRequest<T>) -> Result<Handle<T>, AssetError> {
        let driver = self.driver()?;
        let spec = driver.spec_of::<T>(request.wish());
        let hold = while_open(&driver, |machine| machine.request(&spec))?;
        driver.wake_owner();
        Ok(Handle::new(hold))
    }

    /// As [`SharedAssets::load_group`](super::SharedAssets::load_group).
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn load_group(&self, list: &AssetList, priority: i32) -> Result<Group, AssetError> {
        self.group("a group", list, Rank::new(Class::Required, priority))
    }

    /// As [`SharedAssets::prefetch`](super::SharedAssets::prefetch).
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn prefetch(&self, list: &AssetList, priority: i32) -> Result<Group, AssetError> {
        self.group("a prefetch", list, Rank::new(Class::Optional, priority))
    }

    /// As [`SharedAssets::load_folder`](super::SharedAssets::load_folder). It may block.
    ///
    /// # Errors
    ///
    /// As for [`Mounts::list`], or if the manager is gone.
    pub fn load_folder<T: 'static>(
        &self,
        folder: &str,
        priority: i32,
    ) -> Result<Group, AssetError> {
        let list = self.driver()?.list_folder::<T>(folder)?;
        self.load_group(&list, priority)
    }

    fn group(&self, name: &str, list: &AssetList, rank: Rank) -> Result<Group, AssetError> {
        let driver = self.driver()?;
        let group = Group::request(&driver, &AssetPath::unchecked(name), &mut list.0.iter(), rank);
        driver.wake_owner();
        group.ok_or_else(closed)
    }

    /// Where the asset is in its life. One that is not held may be evicted at any moment.
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn state(&self, asset: impl Into<UntypedId>) -> Result<State, AssetError> {
        let id = asset.into();
        let driver = self.driver()?;
        while_open(&driver, |machine| match outcome(&driver, machine, id) {
            Poll::Ready(Ok(())) => State::Ready,
            Poll::Ready(Err(_)) if machine.knows(id) => State::Failed,
            _ => machine.unpublished_state(id),
        })
    }

    /// As [`SharedAssets::progress`](super::SharedAssets::progress).
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn progress(&self, asset: impl Into<UntypedId>) -> Result<f32, AssetError> {
        let id = asset.into();
        if matches!(self.state(id)?, State::Ready | State::Failed) {
            return Ok(1.0);
        }
        while_open(&*self.driver()?, |machine| machine.progress_of(id).min(Group::NEARLY_DONE))
    }

    /// As [`SharedAssets::explain`](super::SharedAssets::explain).
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn explain(&self, asset: impl Into<UntypedId>) -> Result<Option<Explanation>, AssetError> {
        let id = asset.into();
        let driver = self.driver()?;
        let pins = driver.published.pins(id);
        while_open(&driver, |machine| machine.explain(id, pins))
    }

    /// Memory and counts, as they are now.
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn stats(&self) -> Result<Stats, AssetError> {
        while_open(&*self.driver()?, |machine| machine.stats())
    }

    /// The sources, which may be changed at any time.
    ///
    /// # Errors
    ///
    /// If the manager is gone.
    pub fn mounts(&self) -> Result<Mounts, AssetError> {
        let driver = self.driver()?;
        while_open(&driver, |_| driver.mounts.clone())
    }

    /// Pins the asset's present version, without waiting for one. It gives `None` while the asset
    /// is loading, and for the moment in which the owner is editing it.
    ///
    /// # Errors
    ///
    /// If the load has failed, the id is stale or of another type, or the manager is gone.
    pub fn pin<T: Send + Sync + 'static>(
        &self,
        asset: impl Into<AssetId<T>>,
    ) -> Result<Option<Pinned<T>>, AssetError> {
        let id = asset.into();
        let driver = self.driver()?;
        while_open(&driver, |machine| match outcome(&driver, machine, id.untyped()) {
            _ if !machine.is_of_type(id.untyped(), TypeInfo::of::<T>()) => {
                Err(AssetError::named("a pin", ErrorKind::NotHeld, "the id is of another type"))
            }
            Poll::Ready(result) => result.map(|()| driver.published.pin(id, Which::Shown)),
            Poll::Pending => Ok(None),
        })?
    }

    /// Awaits the asset, which may have any type. The future holds it meanwhile.
    ///
    /// # Errors
    ///
    /// If the load fails, or the manager is gone.
    pub fn ready<T: 'static>(
        &self,
        handle: &Handle<T>,
    ) -> impl Future<Output = Result<(), AssetError>> + Send + use<T> {
        let server = self.clone();
        let handle = handle.clone();
        async move { server.ended(handle.id().untyped()).await }
    }

    /// Like [`ready`](Self::ready), and pins the asset.
    ///
    /// # Errors
    ///
    /// As for [`ready`](Self::ready).
    pub fn pin_when_ready<T: Send + Sync + 'static>(
        &self,
        handle: &Handle<T>,
    ) -> impl Future<Output = Result<Pinned<T>, AssetError>> + Send + use<T> {
        let server = self.clone();
        let handle = handle.clone();
        async move {
            let look = || server.pin(&handle).transpose().map_or(Poll::Pending, Poll::Ready);
            server.until(handle.id().untyped(), look).await
        }
    }

    /// Awaits each member of the group. A prefetch is awaited until there has been room for each.
    ///
    /// # Errors
    ///
    /// That of the first member that has failed, once all have ended; or if the manager is gone.
    pub async fn group_ready(&self, group: &Group) -> Result<(), AssetError> {
        let mut result = while_open(&*self.driver()?, |_| ());
        for &member in group.members() {
            result = result.and(self.ended(member).await);
        }
        result
    }

    /// Sleeps until the asset is ready, and pins it.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use std::{thread, time::Duration};
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("theme.ogg", &[1, 2]));
    /// let theme = assets.load::<Bytes>("theme.ogg");
    /// let server = assets.server();
    /// let mixer = thread::spawn(move || server.wait(&theme));
    /// while !mixer.is_finished() {
    ///     pool.pump(Duration::from_millis(2));
    ///     assets.tick(&mut ());
    /// #   thread::yield_now();
    /// }
    /// assert_eq!(mixer.join().unwrap()?[..], [1, 2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`block_on`](Self::block_on) and [`pin_when_ready`](Self::pin_when_ready).
    pub fn wait<T: Send + Sync + 'static>(
        &self,
        handle: &Handle<T>,
    ) -> Result<Pinned<T>, AssetError> {
        self.block_on(self.pin_when_ready(handle))
    }

    /// Sleeps until one of the server's futures has ended, for a thread that has no executor.
    ///
    /// Only ticks end such a wait, so the owner must not be waiting for this thread. In a job,
    /// await the future instead: a job that sleeps keeps its worker from decoding.
    ///
    /// # Errors
    ///
    /// The future's own; or at once, if it would have to sleep on the thread that ticks.
    pub fn block_on<R>(
        &self,
        future: impl Future<Output = Result<R, AssetError>>,
    ) -> Result<R, AssetError> {
        let driver = self.driver()?;
        let sleeper = Sleeper::new(driver.spawner.parker());
        let is_owner = driver.is_on_owner_thread();
        drop(driver);

        let waker = Waker::from(sleeper.clone());
        let mut future = pin!(future);
        loop {
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(result) => return result,
                Poll::Pending if is_owner => {
                    let message =
                        "this thread must tick, so it would never end; use `Assets::wait`";
                    return Err(AssetError::named("a wait", ErrorKind::Unsupported, message));
                }
                Poll::Pending => sleeper.sleep(),
            }
        }
    }

    async fn ended(&self, id: UntypedId) -> Result<(), AssetError> {
        let look = || {
            let driver = self.driver()?;
            while_open(&driver, |machine| outcome(&driver, machine, id))?
        };
        self.until(id, look).await
    }

    async fn until<R>(
        &self,
        id: UntypedId,
        look: impl FnMut() -> Poll<Result<R, AssetError>>,
    ) -> Result<R, AssetError> {
        // A future that is never polled again must not keep the manager's tables and sources.
        let waiters = self.driver()?.waiters.clone();
        waiters.until(RecordId::of(id), look).await
    }
}

/// In the middle of a tick the store lags behind the machine. It may still show a value that has
/// been evicted, or not yet show a new one, so an asset is ready only if both say so.
fn outcome(driver: &Driver, machine: &Machine, id: UntypedId) -> Poll<Result<(), AssetError>> {
    match machine.outcome(id) {
        Some(Ok(())) if !driver.published.is_shown(id) => Poll::Pending,
        Some(result) => Poll::Ready(result),
        None if machine.knows(id) => Poll::Pending,
        None => Poll::Ready(Err(AssetError::stale(id))),
    }
}

fn while_open<R>(driver: &Driver, call: impl FnOnce(&mut Machine) -> R) -> Result<R, AssetError> {
    driver.while_open(call).ok_or_else(closed)
}

fn closed() -> AssetError {
    AssetError::named("the asset server", ErrorKind::Closed, "its manager has been dropped")
}

impl fmt::Debug for AssetServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AssetServer").field("stats", &self.stats().ok()).finish_non_exhaustive()
    }
}
