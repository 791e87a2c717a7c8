//! Decides how far each tree is refined, and at which ranks.
//!
//! No child outranks its parent. So a budget cuts a tree off from its leaves, where the error that
//! shows is least, and the parents that the cover falls back on go last.

use super::active::{Active, Children};
use super::event::Events;
use super::importance::{Band, Sight, Watcher};
use super::observer::Reason;
use super::slab::Slab;
use super::table::{Entry, Origin, Table};
use super::{Refine, Region, RegionId, StreamError, cover, ranks};
use crate::assets::SharedAssets;
use crate::assets::rank::{Class, Rank};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::replace;

/// Children stay wanted until their parent's error is this many times below what shows.
const HYSTERESIS: f32 = 1.15;
/// A child keeps its rank until the error that it mends shows this many times more, or less.
const RANK_LAG: f32 = 1.25;

/// Both are in the text of their `StreamError`. The first also bounds the recursion of every walk.
const MOST_LEVELS: usize = 128;
const MOST_CHILDREN: usize = 1 << 18;

/// Lets go of a region's assets and of all that is below it.
pub(super) fn release(regions: &mut Table, events: &mut Events, id: RegionId) {
    withdraw(regions, events, id);
    regions[id].active = None;
}

/// The same, but the region keeps its own assets.
pub(super) fn withdraw(regions: &mut Table, events: &mut Events, id: RegionId) {
    forget_children(regions, events, id, Children::Unwanted);
    events.depart(id, &mut regions[id]);
}

/// Children are released before their parents, and so are evicted from the cache before them.
pub(super) fn forget_children(
    regions: &mut Table,
    events: &mut Events,
    id: RegionId,
    then: Children,
) {
    let Some(active) = &mut regions[id].active else { return };
    if let Children::Found(children) = replace(&mut active.children, then) {
        for child in children {
            release(regions, events, child);
            regions.remove(child);
        }
    }
}

/// How the children of a region are chosen.
#[derive(Clone, Copy, PartialEq)]
enum Choice {
    /// All or none, by the parent's error where the parent is: they replace it.
    Together,
    /// All, at the parent's rank: it is hollow, and something above waits to be replaced by them.
    InItsPlace,
    /// Each by the parent's error where the child is: they add to something that is drawn.
    Singly,
    /// The same, but nothing is drawn above them. So they come before all detail, nearest first.
    AsFirstCover,
}

impl Choice {
    /// For a region that was itself chosen as `above` says, unless it is a root.
    fn under(region: &Region, above: Option<Self>) -> Self {
        let refine = region.branch.as_ref().map(|branch| branch.refine);
        match above {
            _ if !region.is_hollow() && refine == Some(Refine::Replace) => Self::Together,
            _ if !region.is_hollow() => Self::Singly,
            Some(Self::Together | Self::InItsPlace) => Self::InItsPlace,
            Some(Self::Singly) => Self::Singly,
            Some(Self::AsFirstCover) | None => Self::AsFirstCover,
        }
    }
}

/// A region that is wanted, as a walk comes to it.
#[derive(Clone, Copy)]
struct Node {
    id: RegionId,
    sight: Sight,
    choice: Choice,
}

/// One update's walk over the trees.
pub(super) struct Refiner<'a> {
    pub(super) regions: &'a mut Table,
    pub(super) events: &'a mut Events,
    pub(super) watchers: &'a Slab<Watcher>,
    pub(super) assets: &'a SharedAssets,
}

impl Refiner<'_> {
    /// Brings the tree of a required root up to date.
    pub(super) fn refine(&mut self, root: RegionId) {
        if self.regions[root].region.branch.is_none() {
            return;
        }
        let node = self.node(root, None);
        while let Err(TooDeep(last)) =
            self.choose_children(node).and_then(|()| self.descend(node, Reach::Open))
        {
            self.refuse_endless(last);
        }
    }

    /// Cuts off a line that goes on without end where it begins, since every branch of it would
    /// come to the limit too. That is at the highest region that it repeats, or else at the root.
    fn refuse_endless(&mut self, last: RegionId) {
        let line: Vec<RegionId> = self.regions.lineage(last).collect();
        let region = |&id: &RegionId| &self.regions[id].region;
        // A finite tree may repeat a region too, but not all the way down to the limit.
        let lowest = &line[..line.len() / 2];
        let is_repeated =
            |id: &&RegionId| lowest.iter().any(|low| low != *id && region(low).repeats(region(id)));
        match line.iter().rfind(is_repeated) {
            Some(&first) => self.refuse(first, StreamError::Cycle),
            None => self.refuse(line[line.len() - 1], StreamError::TooDeep),
        }
    }

    fn node(&mut self, id: RegionId, above: Option<Choice>) -> Node {
        let region = &self.regions[id].region;
        let sights = self.watchers.iter().map(|watcher| watcher.look_at(region));
        let sight = sights.fold(Sight::UNSEEN, Sight::merge);
        if sight.is_faulty {
            self.events.refuse_importance(id, region);
        }
        Node { id, sight, choice: Choice::under(region, above) }
    }

    /// Goes on below a region whose own children have been chosen.
    fn descend(&mut self, parent: Node, reach: Reach) -> Result<(), TooDeep> {
        let is_open = reach == Reach::Open
            && cover::draw(self.regions, parent.id, self.assets).has_children();
        let reach = if is_open { Reach::Open } else { Reach::Covered };
        let step = self.regions.cell_size() / ranks::STEPS_A_CELL;
        for position in 0..self.regions[parent.id].children().len() {
            let id = self.regions[parent.id].children()[position];
            if self.regions[id].active.is_none() {
                continue;
            }
            let child = self.node(id, Some(parent.choice));
            let Entry { region, active: Some(active), .. } = &mut self.regions[id] else {
                continue;
            };
            let steps = active.follow(Reason::Near, child.sight, step);
            match reach {
                Reach::Open => active.choose_levels(region, child.sight, steps, self.assets),
                Reach::Covered => active.drop_levels(),
            }
            match reach {
                // Those of a hollow region were chosen with its siblings.
                _ if region.is_hollow() => {}
                Reach::Open => self.choose_children(child)?,
                Reach::Covered => self.forget_children(id),
            }
            self.descend(child, reach)?;
        }
        Ok(())
    }

    /// Finds, holds, ranks and releases a region's children, and those of the hollow ones among
    /// them: whether they can replace it depends on those.
    fn choose_children(&mut self, parent: Node) -> Result<(), TooDeep> {
        let Entry { region, active, .. } = &self.regions[parent.id];
        let (Some(branch), Some(active)) = (&region.branch, active) else { return Ok(()) };
        let error = branch.error;
        let were_wanted = !matches!(active.children, Children::Unwanted);
        let are_wanted = parent.choice == Choice::InItsPlace
            || shows(error, parent.sight.tolerance, were_wanted);
        if !(are_wanted && active.is_ready(self.assets)) {
            self.forget_children(parent.id);
            return Ok(());
        }
        if !were_wanted {
            self.find_children(parent.id)?;
        }

        for position in 0..self.regions[parent.id].children().len() {
            let id = self.regions[parent.id].children()[position];
            let is_held = self.regions[id].active.is_some();
            let sight = match parent.choice {
                Choice::Together | Choice::InItsPlace => parent.sight,
                Choice::Singly | Choice::AsFirstCover => {
                    let sight = self.node(id, Some(parent.choice)).sight;
                    if !shows(error, sight.tolerance, is_held) {
                        release(self.regions, self.events, id);
                        continue;
                    }
                    sight
                }
            };
            self.hold(id, parent, error, sight);
            if self.regions[id].region.is_hollow() {
                let hollow = self.node(id, Some(parent.choice));
                self.choose_children(hollow)?;
            }
        }
        Ok(())
    }

    /// Holds a child that mends `error`, where that is seen as `sight`.
    fn hold(&mut self, id: RegionId, parent: Node, error: f32, sight: Sight) {
        let before = self.regions[id].active.as_ref().map(|active| active.excess);
        let excess = match parent.choice {
            Choice::AsFirstCover => lagging(before, self.regions.cell_size(), sight.apparent),
            _ => lagging(before, error, sight.tolerance),
        };
        let rank = self.rank_under(parent, excess);
        let Entry { region, active, .. } = &mut self.regions[id];
        let begin = || Box::new(Active::new(region, Reason::Near, rank, sight, self.assets));
        let active = active.get_or_insert_with(begin);
        active.excess = excess;
        active.set_rank(rank, self.assets);
    }

    fn rank_under(&self, parent: Node, excess: f32) -> Rank {
        let entry = &self.regions[parent.id];
        let above = entry.active.as_ref().expect("a parent is wanted").rank();
        let class = match parent.choice {
            Choice::InItsPlace => return above,
            Choice::AsFirstCover => Class::Optional,
            Choice::Together | Choice::Singly => Class::Detail,
        };
        // Two sets of equal rank could each take half of the room that one of them needs.
        let tie_break = match entry.origin {
            Origin::Child { position, .. } => position,
            Origin::Listed | Origin::Cell => 0,
        };
        ranks::after(ranks::of_child(class, excess).min(above), 1 + tie_break)
    }

    fn find_children(&mut self, id: RegionId) -> Result<(), TooDeep> {
        let parent = self.regions.active(id).expect("a parent is wanted");
        let branch = parent.region.branch.as_ref().expect("it has children");
        let span = self.assets.trace().span_of("children", &parent.active.name);
        let children = (branch.find)(parent, self.assets);
        drop(span);
        if !children.is_empty() && self.regions.lineage(id).count() >= MOST_LEVELS {
            return Err(TooDeep(id));
        }
        let checked = if self.regions.child_count() + children.len() > MOST_CHILDREN {
            Err(StreamError::TooManyChildren)
        } else {
            children.iter().try_for_each(Region::check)
        };
        if let Err(error) = checked {
            self.refuse(id, error);
            return Ok(());
        }
        let insert =
            |(child, position)| self.regions.insert(child, Origin::Child { parent: id, position });
        let found: Vec<RegionId> = children.into_iter().zip(0..).map(insert).collect();
        forget_children(self.regions, self.events, id, Children::Found(found));
        Ok(())
    }

    fn forget_children(&mut self, id: RegionId) {
        forget_children(self.regions, self.events, id, Children::Unwanted);
    }

    fn refuse(&mut self, id: RegionId, error: StreamError) {
        forget_children(self.regions, self.events, id, Children::Refused);
        self.events.refuse(id, &self.regions[id].region, error);
    }
}

/// The region at the limit of depth, which has children.
struct TooDeep(RegionId);

/// Whether the cover comes down to a region. If not, its detail would be loaded for nothing.
#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Open,
    /// Something above it is drawn in its place.
    Covered,
}

/// Whether an error shows enough to want it mended.
fn shows(error: f32, tolerance: Band, is_being_mended: bool) -> bool {
    if is_being_mended { error * HYSTERESIS > tolerance.to_keep } else { error > tolerance.to_gain }
}

/// `size` over `band`, or the figure from `before` while that is near enough to it.
fn lagging(before: Option<f32>, size: f32, band: Band) -> f32 {
    let least = size / band.to_gain;
    let most = size / band.to_keep;
    match before {
        Some(before) if before > most * RANK_LAG => most,
        Some(before) if before * RANK_LAG >= least => before,
        _ => least,
    }
}
