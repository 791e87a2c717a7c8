//! What a part of the world consists of.

use super::{ActiveRegion, Bounds, StreamError};
use crate::assets::request::Spec;
use crate::assets::{AsRequest, AssetPath, Request, SharedAssets, UntypedId};
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::Any;
use core::fmt;
use core::marker::PhantomData;

/// A box of the world and the assets that it needs. Its entries are numbered from 0 in the order
/// they are added. Their priority comes from where the region is, not from their requests.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*, streaming::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # let files = MemorySource::new().with("ground.bin", &[1]).with("name.txt", "Harbour");
/// # let mut assets = Assets::new(&pool, files);
/// # let mut world = Streamer::new(100.0)?;
/// # world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
/// let town = Region::new(Bounds::cell([0, 0], 100.0))
///     .asset::<Bytes>("ground.bin") // entry 0
///     .asset::<String>("name.txt"); // entry 1
/// let town = world.add_region(town)?;
/// world.update(&assets); // An observer stands in the region.
/// assets.wait_until_idle(&mut ())?;
///
/// let name = world.region(town).unwrap().asset::<String>(1).unwrap();
/// assert_eq!(assets.get(name).unwrap(), "Harbour");
/// # Ok::<(), BoxError>(())
/// ```
#[derive(Clone)]
pub struct Region {
    pub(super) bounds: Bounds,
    /// The asset, or the coarsest level, of each entry.
    pub(super) required: Vec<Spec>,
    /// The entries that are progressive.
    pub(super) ladders: Vec<(usize, Box<Ladder>)>,
    pub(super) branch: Option<Branch>,
    pub(super) tag: Option<Tag>,
}

pub(super) type Tag = Arc<dyn Any + Send + Sync>;

type FindChildren = dyn Fn(ActiveRegion<'_>, &SharedAssets) -> Vec<Region> + Send + Sync;

/// What a region's children are to it. See [`Region::children`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Refine {
    /// They are drawn in its place, once all of them are ready.
    Replace,
    /// They are drawn as well, each when it is ready.
    Add,
}

/// How a region of a tree gets finer.
#[derive(Clone)]
pub(super) struct Branch {
    pub(super) refine: Refine,
    pub(super) error: f32,
    pub(super) find: Arc<FindChildren>,
}

#[derive(Clone)]
pub(super) struct Ladder {
    pub(super) finer: Vec<(Spec, f32)>,
    pub(super) hysteresis: f32,
    pub(super) resident: bool,
    pub(super) is_by_screen_size: bool,
    /// The asset that lists more levels, and how to read them from it once it is ready.
    pub(super) index: Option<(Spec, Arc<ListLevels>)>,
}

type ListLevels = dyn Fn(&SharedAssets, UntypedId) -> Option<Vec<(Spec, f32)>> + Send + Sync;

impl Region {
    /// A region with no assets.
    pub fn new(bounds: Bounds) -> Self {
        Self { bounds, required: Vec::new(), ladders: Vec::new(), branch: None, tag: None }
    }

    /// Adds an entry that is one asset.
    #[must_use]
    pub fn asset<T: 'static>(mut self, request: impl AsRequest<T>) -> Self {
        self.required.push(request.wish().to_spec::<T>());
        self
    }

    /// Adds an entry whose detail follows distance. [`Levels`] has an example.
    #[must_use]
    pub fn progressive<T>(mut self, levels: Levels<T>) -> Self {
        self.ladders.push((self.required.len(), Box::new(levels.ladder)));
        self.required.push(levels.coarsest);
        self
    }

    /// Makes it a node of a tree of detail.
    ///
    /// `error` is how far, in the world's units, this region alone is from the finest detail. Once
    /// its assets are ready and an observer could see that error, an update calls `find` for its
    /// children, which should lie within its bounds. So `find` can read what a loader has found.
    /// When the error no longer shows, the children are forgotten.
    ///
    /// A region with no assets only groups its children, and is never in the
    /// [cover](super::Streamer::cover) itself. Nor is one with an infinite error, unless `find`
    /// gives no children.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let files = MemorySource::new().with("road", "west\neast").with("west", "").with("east", "");
    /// # let mut assets = Assets::new(&pool, files);
    /// # let mut world = Streamer::new(100.0)?;
    /// # world.add_observer(Observer::new([50.0, 4.0], 200.0, 200.0))?;
    /// /// A stretch of road, whose file lists the files of its two halves, if it has any.
    /// fn road(file: &str, start: f32, length: f32) -> Region {
    ///     let bounds = Bounds::new([start, 0.0], [start + length, 8.0]);
    ///     let region = Region::new(bounds).asset::<String>(file);
    ///     region.children(Refine::Replace, length / 32.0, move |parent, assets| {
    ///         let list = parent.asset::<String>(0).and_then(|id| assets.get(id));
    ///         let files = list.into_iter().flat_map(|list| list.lines());
    ///         let starts = [start, start + length / 2.0];
    ///         files.zip(starts).map(|(file, start)| road(file, start, length / 2.0)).collect()
    ///     })
    /// }
    ///
    /// world.add_region(road("road", 0.0, 100.0))?; // An observer stands on it.
    /// for tiles in [1, 2] {
    ///     world.update(&assets);
    ///     assets.wait_until_idle(&mut ())?;
    ///     assert_eq!(world.cover(&assets).count(), tiles);
    /// }
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn children(
        mut self,
        refine: Refine,
        error: f32,
        find: impl Fn(ActiveRegion<'_>, &SharedAssets) -> Vec<Region> + Send + Sync + 'static,
    ) -> Self {
        let find = Arc::from(Box::new(find) as Box<FindChildren>);
        self.branch = Some(Branch { refine, error, find });
        self
    }

    /// Attaches a value of your own, such as the region's cell or transform, in place of any other.
    ///
    /// ```
    /// # use framemill_core::streaming::*;
    /// let region = Region::new(Bounds::cell([3, 4], 100.0)).tagged([3, 4]);
    /// assert_eq!(region.tag::<[i32; 2]>(), Some(&[3, 4]));
    /// assert_eq!(region.tag::<String>(), None);
    /// ```
    #[must_use]
    pub fn tagged(mut self, tag: impl Any + Send + Sync) -> Self {
        self.tag = Some(Arc::from(Box::new(tag) as Box<dyn Any + Send + Sync>));
        self
    }

    /// What it was [tagged](Self::tagged) with, if that is a `T`.
    pub fn tag<T: Any>(&self) -> Option<&T> {
        self.tag.as_deref()?.downcast_ref()
    }

    /// Its bounds.
    pub fn bounds(&self) -> Bounds {
        self.bounds
    }

    /// Whether it has nothing to draw, and only groups its children.
    pub(super) fn is_hollow(&self) -> bool {
        let is_hollow = |branch: &Branch| self.required.is_empty() || branch.error.is_infinite();
        self.branch.as_ref().is_some_and(is_hollow)
    }

    /// Whether it has the same assets in the same place as `other`.
    pub(super) fn repeats(&self, other: &Self) -> bool {
        let keys = self.required.iter().map(|spec| spec.key.borrowed());
        self.bounds == other.bounds
            && !self.required.is_empty()
            && keys.eq(other.required.iter().map(|spec| spec.key.borrowed()))
    }

    pub(super) fn check(&self) -> Result<(), StreamError> {
        let is_valid = |ladder: &Ladder| {
            ladder.hysteresis >= 0.0
                && ladder.finer.iter().all(|&(_, within)| within >= 0.0)
                && ladder.finer.is_sorted_by(|coarser, finer| coarser.1 > finer.1)
        };
        if !self.bounds.is_valid() {
            return Err(StreamError::Bounds);
        }
        if self.branch.as_ref().is_some_and(|branch| branch.error.is_nan() || branch.error < 0.0) {
            return Err(StreamError::GeometricError);
        }
        self.ladders
            .iter()
            .all(|(_, ladder)| is_valid(ladder))
            .then_some(())
            .ok_or(StreamError::Levels)
    }

    /// All that it requires: its entries, and then the indexes of their levels.
    pub(super) fn specs(&self) -> impl Iterator<Item = &Spec> {
        let indexes = self.ladders.iter().filter_map(|(_, ladder)| ladder.index.as_ref());
        self.required.iter().chain(indexes.map(|(index, _)| index))
    }

    /// The coarsest levels that stay in memory wherever the observers are.
    pub(super) fn residents(&self) -> impl Iterator<Item = &Spec> {
        let resident = self.ladders.iter().filter(|(_, ladder)| ladder.resident);
        resident.map(|&(entry, _)| &self.required[entry])
    }

    /// What explanations call it.
    pub(super) fn name(&self) -> AssetPath {
        AssetPath::unchecked(&alloc::format!("the region at {}", self.bounds.center().display()))
    }
}

impl fmt::Debug for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut debug = f.debug_struct("Region");
        debug.field("bounds", &self.bounds).field("entries", &self.required.len());
        debug.finish_non_exhaustive()
    }
}

/// The levels of a progressive asset, from coarse (level 0) to fine.
///
/// The coarsest is required. The others are optional: they load after everything required, nearest
/// first, and far ones give way to near ones when memory is short.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*, streaming::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// # let assets = Assets::builder(&pool).build();
/// # let mut world = Streamer::new(100.0)?;
/// let tower = Levels::<Bytes>::new("box").finer("walls", 300.0).finer("bricks", 50.0);
/// let tower = world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).progressive(tower))?;
/// let camera = world.add_observer(Observer::new([0.0, 0.0], 1000.0, 1000.0))?;
/// for (distance, level) in [(500.0, 0), (200.0, 1), (10.0, 2)] {
///     world.move_observer(camera, [-distance, 0.0], [0.0, 0.0])?;
///     world.update(&assets);
///     assert_eq!(world.region(tower).unwrap().wanted_level(0), level);
/// }
/// # Ok::<(), BoxError>(())
/// ```
pub struct Levels<T> {
    coarsest: Spec,
    ladder: Ladder,
    asset: PhantomData<fn() -> T>,
}

impl<T: 'static> Levels<T> {
    /// Just the coarsest level.
    pub fn new(coarsest: impl AsRequest<T>) -> Self {
        let ladder = Ladder {
            finer: Vec::new(),
            hysteresis: 0.15,
            resident: false,
            is_by_screen_size: false,
            index: None,
        };
        Self { coarsest: coarsest.wish().to_spec::<T>(), ladder, asset: PhantomData }
    }

    /// Adds the next level, wanted while an observer is `within` that distance of the region.
    #[must_use]
    pub fn finer(mut self, request: impl AsRequest<T>, within: f32) -> Self {
        self.ladder.finer.push((request.wish().to_spec::<T>(), within));
        self
    }

    /// Adds the levels that `list` finds in the asset `index`, such as a file's header, after any
    /// others. That asset is required like the coarsest level. Each level comes with its distance,
    /// as for [`finer`](Self::finer). A second call replaces the first.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let files = MemorySource::new().with("low", "").with("high", "").with("index", "high");
    /// let levels = Levels::<Bytes>::new("low")
    ///     .listed_in("index", |name: &String| vec![(Request::new(name), 50.0)]);
    /// # let mut assets = Assets::new(&pool, files);
    /// # let mut world = Streamer::new(100.0)?;
    /// # world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// let tower = world.add_region(Region::new(Bounds::cell([0, 0], 100.0)).progressive(levels))?;
    /// world.update(&assets); // An observer stands in the region.
    /// assets.wait_until_idle(&mut ())?;
    /// world.update(&assets); // Now the index is ready.
    /// assert_eq!(world.region(tower).unwrap().wanted_level(0), 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn listed_in<I: Sync + 'static>(
        mut self,
        index: impl AsRequest<I>,
        list: impl Fn(&I) -> Vec<(Request<T>, f32)> + Send + Sync + 'static,
    ) -> Self {
        let list = move |assets: &SharedAssets, id: UntypedId| {
            let levels = list(assets.get::<I>(id.typed())?).into_iter();
            Some(levels.map(|(level, within)| (level.wish().to_spec::<T>(), within)).collect())
        };
        let list = Arc::from(Box::new(list) as Box<ListLevels>);
        self.ladder.index = Some((index.wish().to_spec::<I>(), list));
        self
    }

    /// Has the levels follow their size on the screen. The distances are then those for a camera
    /// with 1,024 pixels to a radian, which is about 1080p at 60 degrees. Under an
    /// [`Importance::view`](super::Importance::view) they grow with its resolution and its zoom.
    #[must_use]
    pub fn by_screen_size(mut self) -> Self {
        self.ladder.is_by_screen_size = true;
        self
    }

    /// Sets how far beyond its distance a level stays wanted, as a share of it. The default is 0.15.
    #[must_use]
    pub fn hysteresis(mut self, share: f32) -> Self {
        self.ladder.hysteresis = share;
        self
    }

    /// Keeps the coarsest level in memory from the next update on, however far away it is. That
    /// works only for a region from [`add_region`](super::Streamer::add_region), because a grid's
    /// cells and a tree's children exist only while they are in reach.
    #[must_use]
    pub fn resident(mut self) -> Self {
        self.ladder.resident = true;
        self
    }
}

impl<T> Clone for Levels<T> {
    fn clone(&self) -> Self {
        Self { coarsest: self.coarsest.clone(), ladder: self.ladder.clone(), asset: PhantomData }
    }
}

impl<T> fmt::Debug for Levels<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let finer = self.ladder.finer.iter().map(|(spec, _)| &spec.key);
        f.debug_list().entry(&self.coarsest.key).entries(finer).finish()
    }
}
