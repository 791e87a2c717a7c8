//! Assets whose dependents are to be made again, once those have ended the loads that they had.
//!
//! To start them again at once would starve them: a player who digs in every frame would never see
//! a new mesh. Waiting only for the loads that were there at first cannot starve the remake either.

use crate::assets::UntypedId;
use crate::assets::machine::protocol::RecordId;
use alloc::collections::{BTreeSet, VecDeque};

#[derive(Clone, Copy)]
pub(crate) struct Remake {
    pub(crate) id: UntypedId,
    /// It waits only for loads of this age or less.
    pub(crate) newest_age: u64,
    /// The dependents below this slot are no longer waited for.
    pub(crate) next_parent: RecordId,
}

#[derive(Default)]
pub(crate) struct Remakes {
    line: VecDeque<Remake>,
    members: BTreeSet<UntypedId>,
}

impl Remakes {
    pub(crate) fn len(&self) -> usize {
        self.line.len()
    }

    /// Does nothing if the asset is waiting already, since that remake will see its newest value.
    pub(crate) fn push(&mut self, remake: Remake) {
        if self.members.insert(remake.id) {
            self.line.push_back(remake);
        }
    }

    pub(crate) fn pop(&mut self) -> Option<Remake> {
        let remake = self.line.pop_front()?;
        self.members.remove(&remake.id);
        Some(remake)
    }
}
