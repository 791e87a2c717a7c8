//! The part of the manager that any thread of a frame may use.

use super::frame::store::Store;
use super::identity::key::TypeInfo;
use super::identity::node::{Hold, Node};
use super::identity::rank::{Class, Rank};
use super::identity::request::{Spec, Wish};
use super::machine::protocol::Which;
use super::runtime::driver::Driver;
use super::{AsRequest, AssetError, AssetId, AssetList, AssetPath, Explanation, Group, Handle};
use super::{AssetServer, Mounts, Pinned, State, Stats, UntypedId};
use crate::sync::Arc;
use crate::trace::Trace;
use alloc::vec::Vec;
use core::fmt;

/// Requests and reads, for any thread. [`Assets`](super::Assets) dereferences to it; lend
/// [`shared()`](super::Assets::shared) to loops and graph nodes.
///
/// While it is borrowed no tick can run, so no value appears, changes or goes.
pub struct SharedAssets {
    pub(super) store: Store,
    pub(super) driver: Arc<Driver>,
    pub(super) mounts: Mounts,
}

impl SharedAssets {
    /// Requests an asset, which starts loading by the next tick. Whatever is wrong with the
    /// request shows as a failed load.
    ///
    /// If the last tick knew the asset, this takes no lock, and for a canonical path it allocates
    /// nothing. (Once a mount has been removed, that needs another handle to be alive.) A higher
    /// priority than the asset has raises it.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("maps/1.txt", "Harbour"));
    /// let map = assets.load::<String>("maps/1.txt");
    /// assert_eq!(assets.load::<String>("./maps/1.txt"), map); // Equal requests share one asset.
    /// assert_eq!(assets.wait(&map, &mut ())?, "Harbour");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[inline]
    #[must_use = "dropping the handle cancels the load"]
    pub fn load<T: 'static>(&self, request: impl AsRequest<T>) -> Handle<T> {
        let wish = request.wish();
        let priority = wish.spec().map_or(0, |spec| spec.priority);
        let declares = wish.spec().is_some_and(|spec| spec.needs.is_some());
        match self.store.find(wish.key::<T>()) {
            Some(node) if !declares && self.is_current(node) => {
                Handle::new(Hold::acquire(node, Rank::new(Class::Required, priority)))
            }
            _ => self.load_slowly(wish),
        }
    }

    /// Whether a request may have this asset without asking the machine, which alone knows if it
    /// came from a mount that is gone.
    #[inline]
    fn is_current(&self, node: &Node) -> bool {
        !self.mounts.has_unmounted() || node.holders() > 0
    }

    #[inline(never)]
    fn load_slowly<T: 'static>(&self, wish: Wish<'_>) -> Handle<T> {
        let mut spec = wish.to_spec::<T>();
        let respelled = spec.key.path.as_str() != wish.key::<T>().path;
        let known =
            (respelled || spec.needs.is_some()).then(|| self.store.find(spec.key.borrowed()));
        let known = known.flatten().filter(|node| self.is_current(node));
        let known = known.filter(|node| spec.needs.is_none() || self.is_ready(node.id));
        Handle::new(match known {
            Some(node) => Hold::acquire(node, Rank::new(Class::Required, spec.priority)),
            None => {
                self.driver.name(&mut spec);
                self.driver.update(|machine| machine.request(&spec))
            }
        })
    }

    /// Requests every asset of `list` at `priority`, with one state and one progress.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let files = MemorySource::new().with("map.txt", "Harbour").with("theme.ogg", &[1, 2]);
    /// # let mut assets = Assets::new(&pool, files);
    /// let list = AssetList::new().with::<String>("map.txt").with::<Bytes>("theme.ogg");
    /// let level = assets.load_group(&list, 0);
    /// assert!(level.progress(&assets) < 1.0);
    /// assets.wait_for_group(&level, &mut ())?;
    /// assert_eq!((level.progress(&assets), level.state(&assets)), (1.0, State::Ready));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use = "dropping the group cancels its loads"]
    pub fn load_group(&self, list: &AssetList, priority: i32) -> Group {
        let rank = Rank::new(Class::Required, priority);
        self.group(&AssetPath::unchecked("a group"), &mut list.0.iter(), rank)
    }

    /// Like [`load_group`](Self::load_group), but optional: the assets load after all required
    /// ones, only if there is room, and give way to anything more urgent.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let files = MemorySource::new().with("next-level", vec![0; 500]);
    /// let mut assets = Assets::builder(&pool).mount("", files).budget(Memory::Ram, 100).build();
    /// let next = assets.prefetch(&AssetList::new().with::<Bytes>("next-level"), 0);
    /// assets.wait_until_idle(&mut ())?;
    /// assert!(!next.is_done(&assets)); // There is no room.
    ///
    /// assets.set_budget(Memory::Ram, 1000);
    /// assets.wait_until_idle(&mut ())?;
    /// assert!(next.is_done(&assets));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use = "dropping the group cancels its loads"]
    pub fn prefetch(&self, list: &AssetList, priority: i32) -> Group {
        let rank = Rank::new(Class::Optional, priority);
        self.group(&AssetPath::unchecked("a prefetch"), &mut list.0.iter(), rank)
    }

    /// Requests as one group the files that [`Mounts::list`] finds in `folder`, in that order. If
    /// the loaders of `T` list their extensions, files with other ones are left out.
    ///
    /// Listing a disk blocks, so during play call [`AssetServer::load_folder`] from a job instead.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let files = MemorySource::new().with("tips/b.txt", "Jump").with("tips/a.txt", "Run");
    /// let mut assets = Assets::new(&pool, files);
    /// let tips = assets.load_folder::<String>("tips", 0)?;
    /// assets.wait_for_group(&tips, &mut ())?;
    /// assert_eq!(assets.get::<String>(tips.members()[0].typed()).unwrap(), "Run");
    /// # Ok::<(), AssetError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`Mounts::list`].
    pub fn load_folder<T: 'static>(
        &self,
        folder: &str,
        priority: i32,
    ) -> Result<Group, AssetError> {
        Ok(self.load_group(&self.driver.list_folder::<T>(folder)?, priority))
    }

    pub(crate) fn group(
        &self,
        name: &AssetPath,
        members: &mut dyn Iterator<Item = &Spec>,
        rank: Rank,
    ) -> Group {
        Group::request(&self.driver, name, members, rank).expect("the manager is borrowed")
    }

    /// The id of an asset that the last tick knew, without requesting it.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// assert_eq!(assets.find::<String>("map.txt"), None);
    /// let map = assets.load::<String>("map.txt");
    /// assets.tick(&mut ());
    /// assert_eq!(assets.find::<String>("map.txt"), Some(map.id()));
    /// ```
    pub fn find<T: 'static>(&self, request: impl AsRequest<T>) -> Option<AssetId<T>> {
        let wish = request.wish();
        let canonical = || self.store.find(wish.to_spec::<T>().key.borrowed());
        Some(self.store.find(wish.key::<T>()).or_else(canonical)?.id.typed())
    }

    /// A handle for an id, unless it is stale.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let noise = assets.add([7_u8; 16], Size::ram(16));
    /// let id = noise.id();
    /// assert!(assets.upgrade(id).is_some());
    ///
    /// drop(noise);
    /// assets.wait_until_idle(&mut ())?;
    /// assert!(assets.upgrade(id).is_none());
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn upgrade<T: 'static>(&self, id: AssetId<T>) -> Option<Handle<T>> {
        let ty = Some(TypeInfo::of::<T>());
        self.driver.update(|machine| machine.upgrade(id.untyped(), ty)).map(Handle::new)
    }

    /// The asset, if it is ready.
    #[inline]
    pub fn get<T: Sync + 'static>(&self, asset: impl Into<AssetId<T>>) -> Option<&T> {
        self.store.get(asset.into())
    }

    /// The asset, or else its type's placeholder, if one is set.
    #[inline]
    pub fn get_or_placeholder<T: Sync + 'static>(
        &self,
        asset: impl Into<AssetId<T>>,
    ) -> Option<&T> {
        self.store.shown(asset.into())
    }

    /// Pins the asset's present version, if it is ready, to read it across ticks or on another thread.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let volume = assets.add(1.0_f32, Size::ram(4));
    /// let pinned = assets.pin(&volume).unwrap();
    /// assets.edit(&volume, |volume, _size| *volume = 0.5)?;
    /// assert_eq!((*pinned, assets.get(&volume)), (1.0, Some(&0.5)));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn pin<T: Send + Sync + 'static>(&self, asset: impl Into<AssetId<T>>) -> Option<Pinned<T>> {
        self.driver.published.pin(asset.into(), Which::Shown)
    }

    /// Makes an [`AssetServer`], through which threads, jobs and futures use the manager while its
    /// own thread ticks.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let server = assets.server();
    /// let map = std::thread::spawn(move || server.load::<String>("map.txt")).join().unwrap()?;
    /// assert_eq!(assets.wait(&map, &mut ())?, "Harbour");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn server(&self) -> AssetServer {
        AssetServer::new(&self.driver)
    }

    /// Whether the asset and all that it requires can be read.
    #[inline]
    pub fn is_ready(&self, asset: impl Into<UntypedId>) -> bool {
        self.store.is_ready(asset.into())
    }

    /// Where the asset is in its life. For one that is neither ready nor failed it takes the
    /// manager's lock.
    pub fn state(&self, asset: impl Into<UntypedId>) -> State {
        match asset.into() {
            id if self.store.is_ready(id) => State::Ready,
            id if self.store.is_failed(id) => State::Failed,
            id => self.driver.inspect(|machine| machine.unpublished_state(id)),
        }
    }

    /// From 0 to 1, counting dependencies as they are found. It never falls during a load, and
    /// reaches 1 only when the asset is ready or has failed.
    pub fn progress(&self, asset: impl Into<UntypedId>) -> f32 {
        let id = asset.into();
        if self.store.is_ready(id) || self.store.is_failed(id) {
            return 1.0;
        }
        self.driver.update(|machine| machine.progress_of(id)).min(Group::NEARLY_DONE)
    }

    /// Why the asset's last load failed. A ready asset has an error after a failed reload.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new());
    /// let map = assets.load::<String>("missing.txt");
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.error(&map).unwrap().to_string(), "missing.txt: no such file");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn error(&self, asset: impl Into<UntypedId>) -> Option<&AssetError> {
        self.store.error(asset.into())
    }

    /// Holds an asset without a handle, for scripts and foreign code, until a matching
    /// [`release`](Self::release).
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let noise = assets.add([7_u8; 16], Size::ram(16));
    /// let id = noise.id();
    /// assets.retain(id)?;
    /// drop(noise);
    /// assets.tick(&mut ());
    /// assert!(assets.is_ready(id));
    ///
    /// assets.release(id)?;
    /// assert!(assets.release(id).is_err());
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the id is stale. The error is also logged.
    pub fn retain(&self, asset: impl Into<UntypedId>) -> Result<(), AssetError> {
        let id = asset.into();
        self.driver.update(|machine| machine.retain(id)).inspect_err(|error| log::error!("{error}"))
    }

    /// Undoes one [`retain`](Self::retain). An asset that still has a handle stays in memory.
    ///
    /// # Errors
    ///
    /// If there is no retain left to undo. The error is also logged.
    pub fn release(&self, asset: impl Into<UntypedId>) -> Result<(), AssetError> {
        let id = asset.into();
        self.driver
            .update(|machine| machine.release(id))
            .inspect_err(|error| log::error!("{error}"))
    }

    /// Who keeps the asset in memory, or what it is waiting for; `None` if the id is stale.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let map = assets.load::<String>("map.txt");
    /// assets.wait(&map, &mut ())?;
    ///
    /// let why = assets.explain(&map).unwrap();
    /// println!("{why}");
    /// assert_eq!((why.required, why.handles, why.size), (true, 1, Size::ram(7)));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn explain(&self, asset: impl Into<UntypedId>) -> Option<Explanation> {
        let id = asset.into();
        let pins = self.driver.published.pins(id);
        self.driver.inspect(|machine| machine.explain(id, pins))
    }

    /// The asset and all that it is so far known to require, each after what it needs.
    pub fn load_order(&self, asset: impl Into<UntypedId>) -> Vec<AssetPath> {
        let id = asset.into();
        self.driver.inspect(|machine| machine.load_order(id))
    }

    /// Memory and counts, as they are now.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let _texture = assets.add([0_u8; 64], Size::gpu(64));
    /// let stats = assets.stats();
    /// assert_eq!((stats.resident, stats.charged), (1, Size::gpu(64)));
    /// ```
    pub fn stats(&self) -> Stats {
        self.driver.inspect(|machine| machine.stats())
    }

    /// The sources, which may be changed at any time.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// assets.mounts().mount("dlc", MemorySource::new().with("map.txt", "Glacier"))?;
    /// let map = assets.load::<String>("dlc/map.txt");
    /// assert_eq!(assets.wait(&map, &mut ())?, "Glacier");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn mounts(&self) -> &Mounts {
        &self.mounts
    }

    pub(crate) fn trace(&self) -> &Trace {
        self.driver.spawner.trace()
    }
}

impl fmt::Debug for SharedAssets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedAssets").field("stats", &self.stats()).finish_non_exhaustive()
    }
}
