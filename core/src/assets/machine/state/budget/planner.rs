//! Whether a load can have room. These are pure functions of the ledger and the two orders.
//!
//! A load may take room from cached assets, from optional ones of a lower rank, and from loads
//! that wait for room behind it.

use super::super::lanes::Turn;
use super::super::loads::Loads;
use super::Budget;
use crate::assets::Size;
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::RecordId;
use crate::assets::size::Kinds;

/// One margin is this share of the optional assets' room.
const MARGIN_DIVISOR: u64 = 10;
const MOST_MARGINS: u32 = 4;

#[derive(Debug, PartialEq)]
pub(crate) enum Plan {
    /// There is room now.
    Grant,
    /// There will be, once what has been given up is freed.
    AwaitRelease,
    /// There will be, if others give way.
    Displace,
    /// Even all that could give way would leave it short of this much.
    Lacking(Size),
}

/// For a load that needs `need` more, when `promised` is for the loads ahead of it.
pub(crate) fn plan(budget: &Budget, loads: &Loads, turn: Turn, need: Size, promised: Size) -> Plan {
    let demand = (promised + need).only(need.kinds());
    if budget.ledger.fits(demand) {
        return Plan::Grant;
    }
    if shortfall(budget, demand).is_zero() {
        return Plan::AwaitRelease;
    }
    match demand - supply(budget, loads, turn, demand) {
        Size::ZERO => Plan::Displace,
        lacking => Plan::Lacking(lacking),
    }
}

/// What must be given up for `demand`, in the kinds of memory that it asks for.
pub(crate) fn shortfall(budget: &Budget, demand: Size) -> Size {
    budget.ledger.shortfall(demand).only(demand.kinds())
}

/// The room that a load at `turn` could have. If that is at least `enough`, the figure is only a
/// lower bound.
pub(crate) fn supply(budget: &Budget, loads: &Loads, turn: Turn, enough: Size) -> Size {
    let short = shortfall(budget, enough);
    let mut freed = budget.eviction.bytes_below(turn.rank(), short);
    for id in restartable_behind(loads, turn) {
        if freed.covers(short) {
            break;
        }
        freed += loads[id].charge();
    }
    budget.ledger.budget() + freed - budget.ledger.staying()
}

/// The last of the loads that could start again for the sake of the one at `turn`, and free any of
/// `kinds` by it.
pub(crate) fn next_to_restart(loads: &Loads, turn: Turn, kinds: Kinds) -> Option<RecordId> {
    restartable_behind(loads, turn).find(|&id| loads[id].charge().kinds().overlaps(kinds))
}

/// Those of a lower rank that are not required are left out, being in the eviction order.
fn restartable_behind(loads: &Loads, turn: Turn) -> impl Iterator<Item = RecordId> {
    let end = Turn::last_of(turn.rank().min(Rank::LOWEST_REQUIRED));
    loads.lanes().restartable.backwards(turn, end).map(|turn| turn.record)
}

/// What the required assets and loads leave of the budget.
pub(crate) fn optional_room(budget: &Budget) -> Size {
    budget.ledger.budget() + budget.eviction.total() - budget.ledger.staying()
}

/// The room that a load must leave spare while assets are being pushed out of the budget.
///
/// At the edge of the budget, every change of rank and every loader's scratch pushes the last asset
/// out, and it would fit again a moment later. The margin keeps it out until it is well inside.
pub(crate) fn margin(budget: &Budget, times: u32) -> Size {
    optional_room(budget).scaled(times.min(MOST_MARGINS).into(), MARGIN_DIVISOR)
}

#[cfg(test)]
mod tests {
    use super::super::eviction::Candidate;
    use super::*;
    use crate::assets::identity::rank::Class;

    #[test]
    fn a_load_counts_on_lower_ranks_only() {
        let optional = |priority| Rank::new(Class::Optional, priority);
        let mut budget = Budget::new(Size::ram(100) + Size::gpu(100));
        budget.ledger.exchange(Size::ZERO, Size::ram(90) + Size::gpu(500));
        budget.ledger.give_up(Size::ram(10));
        let size = Size::ram(50);
        let candidate = Candidate { rank: optional(1), size, listed: size.kinds() };
        budget.eviction.set(RecordId(0), Some(candidate));
        let plan = |priority, need, promised| {
            let turn = Turn::new(optional(priority), 0, RecordId(1));
            plan(&budget, &Loads::default(), turn, Size::ram(need), Size::ram(promised))
        };
        assert_eq!(plan(1, 10, 0), Plan::Grant, "an overrun of the other kind is no bar");
        assert_eq!(plan(1, 10, 5), Plan::AwaitRelease);
        assert_eq!(plan(2, 70, 0), Plan::Displace);
        assert_eq!(plan(1, 70, 0), Plan::Lacking(Size::ram(50)));
        assert_eq!(plan(2, 70, 1), Plan::Lacking(Size::ram(1)));
    }
}
