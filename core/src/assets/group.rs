//! Many assets under one hold, one state and one progress.

use super::identity::node::Hold;
use super::identity::rank::Rank;
use super::identity::request::Spec;
use super::runtime::driver::Driver;
use super::{AssetError, AssetPath, SharedAssets, Size, State, UntypedId};
use crate::sync::{AtomicU32, Ordering::Relaxed};
use alloc::vec::Vec;
use core::fmt;

/// Holds a list of assets until it is dropped. See [`SharedAssets::load_group`].
pub struct Group {
    hold: Hold,
    members: Vec<UntypedId>,
    /// The bits of the highest progress reported; those of positive floats order as the floats do.
    progress: AtomicU32,
}

impl Group {
    /// The highest progress of anything that has not ended.
    pub(super) const NEARLY_DONE: f32 = 0.99;

    /// `None` if the manager is gone.
    pub(super) fn request(
        driver: &Driver,
        name: &AssetPath,
        specs: &mut dyn Iterator<Item = &Spec>,
        rank: Rank,
    ) -> Option<Self> {
        let mut members = Vec::with_capacity(specs.size_hint().0);
        let mut enter = |specs: &mut dyn Iterator<Item = &Spec>| {
            driver.while_open(|machine| machine.group(name, specs, rank, &mut members))
        };
        let hold = if driver.makers.generators.is_empty() {
            enter(specs)
        } else {
            let mut named: Vec<Spec> = specs.cloned().collect();
            named.iter_mut().for_each(|spec| driver.name(spec));
            enter(&mut named.iter())
        };
        Some(Self { hold: hold?, members, progress: AtomicU32::new(0) })
    }

    /// The assets, in the order of the list.
    pub fn members(&self) -> &[UntypedId] {
        &self.members
    }

    /// Ready once every member is, and failed once every member has ended and any has failed.
    pub fn state(&self, assets: &SharedAssets) -> State {
        if self.is_done(assets) {
            let ready = self.members.iter().all(|&id| assets.is_ready(id));
            return if ready { State::Ready } else { State::Failed };
        }
        assets.driver.inspect(|machine| machine.group_state(&self.members))
    }

    /// Whether every member is ready or has failed.
    pub fn is_done(&self, assets: &SharedAssets) -> bool {
        self.members.iter().all(|&id| assets.is_ready(id) || assets.store.is_failed(id))
    }

    /// From 0 to 1, counting dependencies as they are found. It never falls, and reaches 1 only
    /// when the group [is done](Self::is_done).
    pub fn progress(&self, assets: &SharedAssets) -> f32 {
        let now = if self.is_done(assets) {
            1.0
        } else {
            assets.driver.inspect(|machine| machine.progress(&self.members)).min(Self::NEARLY_DONE)
        };
        f32::from_bits(self.progress.fetch_max(now.to_bits(), Relaxed)).max(now)
    }

    /// Why members have failed.
    pub fn errors<'a>(&'a self, assets: &'a SharedAssets) -> impl Iterator<Item = &'a AssetError> {
        self.members.iter().filter_map(|&id| assets.error(id))
    }

    /// The memory charged to the members and all that they require.
    pub fn size(&self, assets: &SharedAssets) -> Size {
        assets.driver.inspect(|machine| machine.footprint(&self.members))
    }

    /// Raises or lowers the priority from the next tick on.
    pub fn set_priority(&self, priority: i32) {
        self.set_rank(Rank::new(self.hold.node().held_rank().class(), priority));
    }

    pub(crate) fn set_rank(&self, rank: Rank) {
        self.hold.set_rank(rank);
    }

    /// Like `set_rank`, but a group that was optional protects its members from this moment.
    pub(crate) fn require(&self, rank: Rank, assets: &SharedAssets) {
        let was_required = self.hold.node().held_rank().is_required();
        self.set_rank(rank);
        if !was_required {
            assets.driver.update(|machine| machine.promote(self.hold.node().id));
        }
    }
}

impl fmt::Debug for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Group").field("members", &self.members.len()).finish_non_exhaustive()
    }
}
