//! Choosing who gives way, and taking its room.

use super::{outcome, settle, step};
use crate::assets::identity::rank::{Class, Rank};
use crate::assets::machine::protocol::{Notice, RecordId};
use crate::assets::machine::state::budget::Cause;
use crate::assets::machine::state::dependencies::{Dependencies, EdgeKinds};
use crate::assets::machine::state::loads::{Load, Loads};
use crate::assets::machine::state::records::Records;
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::size::Kinds;
use crate::assets::{Event, Size};
use alloc::collections::BTreeMap;
use alloc::vec;

/// The first below `rank` that could help with `kinds`. `None` may also mean that the fuel ran out.
pub(crate) fn next_victim(
    owners: &mut Owners,
    kinds: Kinds,
    rank: Rank,
    fuel: &mut Fuel,
) -> Option<RecordId> {
    // The children of the last victim join the order here.
    while settle::settle(owners, fuel) {
        let first = owners.budget.eviction.first(kinds, rank)?;
        let victim = unneeded_above(&owners.records, &owners.dependencies, first.1)?;
        // It may have been asked for again, by a handle that has not been heard yet.
        let before = owners.records[victim].rank();
        settle::review(owners, victim, fuel);
        let now = owners.records.get(victim).map(|record| record.rank());
        if now == Some(before) && owners.budget.eviction.first(kinds, rank) == Some(first) {
            // A parent outranks its child only while its rank is still being passed down.
            return (before <= first.0).then_some(victim);
        }
        fuel.burn(1);
    }
    None
}

/// What must go first, for `id` to be able to go.
fn unneeded_above(
    records: &Records,
    dependencies: &Dependencies,
    mut id: RecordId,
) -> Option<RecordId> {
    while dependencies.needed_by(id) > 0 {
        // Below a wide parent, ranks may lag. And a reload, which is required, may be in a cycle.
        if records[id].rank().is_required() {
            return None;
        }
        let mut parents = dependencies.parents(id);
        (id, _) =
            parents.find(|(_, kinds)| kinds.has_any(EdgeKinds::NEEDING)).expect("it is needed");
    }
    Some(id)
}

/// Like [`next_victim`], but none unless some of `short` can really be freed. A cached parent is
/// listed by all that is below it, and that may be required.
pub(crate) fn useful_victim(
    owners: &mut Owners,
    short: Size,
    rank: Rank,
    fuel: &mut Fuel,
) -> Option<RecordId> {
    let available = |owners: &Owners| {
        let any = Size::ram(1) + Size::gpu(1);
        owners.budget.eviction.bytes_below(rank, any.only(short.kinds())).only(short.kinds())
    };
    if !settle::settle(owners, fuel) || available(owners).is_zero() {
        return None;
    }
    // If a child has been replaced by one of another kind, its parent is in the wrong order.
    let victim = next_victim(owners, available(owners).kinds(), rank, fuel)
        .or_else(|| next_victim(owners, Kinds::ALL, Rank::LOWEST_WANTED, fuel));
    victim.filter(|_| !available(owners).is_zero())
}

/// Evicts an asset that is merely cached, for a reason other than room.
pub(crate) fn drop_cached(owners: &mut Owners, id: RecordId, fuel: &mut Fuel) {
    fuel.burn(1 + owners.dependencies.children(id).count());
    outcome::evict(owners, id);
}

/// Takes the room of an asset or a load, for the load of `by` or to get within the budget.
pub(crate) fn displace(owners: &mut Owners, id: RecordId, by: Option<RecordId>, fuel: &mut Fuel) {
    let Owners { records, dependencies, loads, budget, .. } = owners;
    // A load that has done nothing has lost nothing.
    let is_loss = loads.get(id).is_none_or(Load::has_done_work);
    if is_loss && records[id].rank().is_wanted() {
        let footprint = footprint(records, dependencies, loads, id, fuel);
        let cause =
            by.and_then(|by| records.get(by)).map_or(Cause::Excess, |by| match by.rank().class() {
                Class::Detail => Cause::Detail,
                _ => Cause::Load(by.node().id),
            });
        budget.note_displaced(id, cause, footprint);
        // Optional assets that push each other out are only coming to rest in the order of their
        // ranks. To wait for calm again after each of them could take minutes.
        if by.and_then(|by| records.get(by)).is_none_or(|by| by.rank().is_required()) {
            budget.note_unrest();
        }
    }
    if let Some(load) = loads.get(id) {
        records.set_size(id, records[id].size().max(load.known_peak()));
        fuel.burn(1 + dependencies.children(id).count());
        budget.eviction.set(id, None);
        return step::reset(owners, id);
    }
    let node = records[id].node();
    if budget.thrash.evicted(node.key().hash().get(), owners.clock.now()) {
        owners.outbox.push(Notice::Event(Event::Thrashing { path: node.title() }));
    }
    drop_cached(owners, id, fuel);
}

/// What a record takes, with the dependencies that nothing else keeps.
fn footprint(
    records: &Records,
    dependencies: &Dependencies,
    loads: &Loads,
    root: RecordId,
    fuel: &mut Fuel,
) -> Size {
    let mut total = Size::ZERO;
    let mut exclusive = vec![root];
    let mut leaving = BTreeMap::new();
    // The walk may stop early in a long chain. Too small a figure only costs one more try.
    while let Some(id) = exclusive.pop().filter(|&id| id == root || fuel.remains()) {
        fuel.burn(1);
        total += loads.get(id).map_or(records[id].resident_size(), |load| load.used);
        for child in dependencies.children_by(id, EdgeKinds::NEEDING) {
            let leaving_parents = leaving.entry(child).or_insert(0);
            *leaving_parents += 1;
            if *leaving_parents == dependencies.needed_by(child)
                && !records[child].own().is_wanted()
                && records[child].rank() <= records[root].rank()
            {
                exclusive.push(child);
            }
        }
    }
    // A loader's scratch is free again before its dependencies are read.
    loads.get(root).map_or(total, |load| total.max(load.known_peak()))
}
