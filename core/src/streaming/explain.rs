//! The answer to "why is this place not drawn?" and "why is it not finer?".

use super::active::{Active, Children};
use super::table::Table;
use super::{RegionId, Streamer, cover};
use crate::assets::{AssetPath, Explanation, SharedAssets, State, UntypedId};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

/// How many of the missing assets are explained in full.
const MOST_EXPLAINED: usize = 4;

/// See [`Streamer::explain`]. It displays as a line about the region, and a line for each of the
/// first few assets that are missing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RegionExplanation {
    /// How many regions are above it in its tree.
    pub depth: usize,
    /// Whether it is in the [cover](Streamer::cover).
    pub is_shown: bool,
    /// The assets that are wanted and not ready: its own, its finer levels, and its children's.
    pub waiting_for: Vec<UntypedId>,
    name: AssetPath,
    doing: String,
    first_missing: Vec<Explanation>,
}

impl Streamer {
    /// Says why a region is not drawn, or is not finer, as of the last update. It gives `None` if
    /// the region has been removed or forgotten.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*, streaming::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::new(&pool, MemorySource::new());
    /// let mut world = Streamer::new(100.0)?;
    /// let harbour = Region::new(Bounds::cell([0, 0], 100.0)).asset::<String>("harbour.txt");
    /// let harbour = world.add_region(harbour)?;
    /// world.add_observer(Observer::new([50.0, 50.0], 20.0, 40.0))?;
    /// world.update(&assets);
    /// assets.wait_until_idle(&mut ())?;
    ///
    /// let why = world.explain(&assets, harbour).expect("the region is known");
    /// assert!(why.to_string().contains("harbour.txt: failed (NotFound)"));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn explain(&self, assets: &SharedAssets, id: RegionId) -> Option<RegionExplanation> {
        let regions = &self.regions;
        let name = regions.get(id)?.region.name();
        let above: Vec<RegionId> = regions.lineage(id).skip(1).collect();
        let has_its_place = above.iter().all(|&id| cover::draw(regions, id, assets).has_children());
        let is_shown = has_its_place && cover::draw(regions, id, assets).has_itself();

        let mut doing = String::from(match regions.active(id).map(|region| region.state(assets)) {
            None if regions[id].active.is_some() => {
                "prefetched, since an observer is heading for it"
            }
            None if above.is_empty() => "outside the radius of every observer",
            None => "not wanted, since its parent's error does not show there",
            Some(State::Failed) => "failed",
            Some(State::Ready) if is_shown => "shown",
            Some(State::Ready) if has_its_place => "ready, and its children have its place",
            Some(State::Ready) => "ready, but a region above it still has its place",
            Some(_) => "loading",
        });
        if let Some(children) = describe_children(regions, id, assets) {
            doing = format!("{doing}; {children}");
        }

        let mut waiting_for = Vec::new();
        if let Some(active) = &regions[id].active {
            waiting_for.extend(active.base.0.members().iter().copied().chain(active.levels()));
        }
        add_assets_of_children(regions, id, &mut waiting_for);
        waiting_for.retain(|&asset| !assets.is_ready(asset));
        let first = waiting_for.iter().take(MOST_EXPLAINED);
        let first_missing = first.filter_map(|&asset| assets.explain(asset)).collect();
        Some(RegionExplanation {
            depth: above.len(),
            is_shown,
            waiting_for,
            name,
            doing,
            first_missing,
        })
    }
}

/// `None` unless the region is a ready node of a tree: no other is asked for its children.
fn describe_children(regions: &Table, id: RegionId, assets: &SharedAssets) -> Option<String> {
    let parent = regions.active(id).filter(|parent| parent.active.is_ready(assets))?;
    parent.region.branch.as_ref()?;
    Some(match &parent.active.children {
        Children::Unwanted => "no children are wanted".into(),
        Children::Refused => "its children were refused, as the log says".into(),
        Children::Found(all) if all.is_empty() => "it has no children".into(),
        Children::Found(all) => {
            let wanted: Vec<&Active> =
                all.iter().filter_map(|&child| regions[child].active.as_deref()).collect();
            let ready = wanted.iter().filter(|child| child.is_ready(assets)).count();
            format!("children: {}, wanted: {}, ready: {ready}", all.len(), wanted.len())
        }
    })
}

/// A hollow child draws nothing, so its parent waits for that child's children too.
fn add_assets_of_children(regions: &Table, id: RegionId, assets: &mut Vec<UntypedId>) {
    for &child in regions[id].children() {
        let Some(active) = &regions[child].active else { continue };
        assets.extend(active.base.0.members());
        if regions[child].region.is_hollow() {
            add_assets_of_children(regions, child, assets);
        }
    }
}

impl fmt::Display for RegionExplanation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.name)?;
        if self.depth > 0 {
            write!(f, ", at depth {}", self.depth)?;
        }
        write!(f, ": {}", self.doing)?;
        for asset in &self.first_missing {
            write!(f, "\n  {asset}")?;
        }
        match self.waiting_for.len().saturating_sub(self.first_missing.len()) {
            0 => Ok(()),
            more => write!(f, "\n  and {more} more"),
        }
    }
}
