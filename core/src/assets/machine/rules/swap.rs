//! Ending a batch of reloads: all of its new values are shown in one step, or none.

use super::{links, outcome, step};
use crate::assets::ErrorKind;
use crate::assets::machine::protocol::{Notice, RecordId};
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::records::{Resident, Stage};
use crate::assets::machine::state::step::{Failure, Step};
use crate::assets::machine::state::{Fuel, Owners};
use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::mem::take;

/// Ends the batches that are complete. Each takes one step, however large it is.
pub(crate) fn swap_complete(owners: &mut Owners, fuel: &mut Fuel) {
    // What is still to be found may belong with them, having been saved at the same moment.
    if owners.scan.is_searching() || owners.scan.has_changes() {
        return;
    }
    while let Some(mut batch) = fuel.take(|| owners.reloads.take_complete()) {
        fuel.burn(batch.len());
        // Dependents joined first, and their old values must be unloaded first.
        batch.sort_by_cached_key(|&id| owners.loads[id].age());
        end_batch(owners, &batch);
        batch.into_iter().for_each(|id| outcome::has_outcome(owners, id));
    }
}

fn failure_of(owners: &Owners, id: RecordId) -> Option<&Failure> {
    match owners.loads.step(id) {
        Some(Step::Rejected(failure)) => Some(failure),
        _ => None,
    }
}

fn is_staged(owners: &Owners, id: RecordId) -> bool {
    matches!(owners.loads.step(id), Some(Step::Staged))
}

fn end_batch(owners: &mut Owners, batch: &[RecordId]) {
    let failed = failed_and_needed(owners, batch);
    // A value that stays old must not be left with a new one of what it needs.
    let is_torn = failed.iter().any(|&id| {
        owners.dependencies.children_by(id, EdgeKinds::NEEDS).any(|child| is_staged(owners, child))
    });
    let to_report = to_report(owners, &failed);
    if !is_torn {
        let staged = batch.iter().filter(|&&id| is_staged(owners, id));
        let attempts = staged.map(|&id| owners.loads[id].attempt()).collect();
        owners.outbox.push(Notice::Swap(attempts));
    }
    let mut set_back = Vec::new();
    for &id in batch {
        if is_staged(owners, id) && !is_torn {
            outcome::publish(owners, id, None);
        } else if let Stage::Reloading(resident) = *owners.records[id].stage() {
            keep_old_value(owners, id, resident, to_report.contains(&id));
            set_back.push(id);
        } else if is_torn || failure_of(owners, id).is_some() {
            // A guest, which loads again with the values that stay.
            step::reset(owners, id);
        }
    }
    if !is_torn {
        drop_unneeded(owners, &set_back, &failed);
        set_back.retain(|&id| owners.records[id].resident().is_some());
    }
    if !failed.is_empty() {
        owners.reloads.set_back(set_back, |id| failed.contains(&id));
    }
}

/// Evicts what failed and is not needed, before a frame can see it beside new values.
fn drop_unneeded(owners: &mut Owners, set_back: &[RecordId], failed: &BTreeSet<RecordId>) {
    let mut next: Vec<RecordId> =
        set_back.iter().copied().filter(|id| !failed.contains(id)).collect();
    let mut left: BTreeSet<RecordId> = next.iter().copied().collect();
    next.reverse();
    while let Some(id) = next.pop() {
        if owners.dependencies.needed_by(id) == 0 && left.remove(&id) {
            // One that joined the batch before its dependent has had its turn, and gets another.
            next.extend(owners.dependencies.children_by(id, EdgeKinds::NEEDS));
            outcome::evict(owners, id);
        }
    }
}

/// The failures that matter. A part or a dependency that the new values no longer use may well
/// have been deleted.
fn failed_and_needed(owners: &Owners, batch: &[RecordId]) -> BTreeSet<RecordId> {
    let is_needed_anyway = |&id: &RecordId| {
        let requires = |(parent, kinds): (RecordId, EdgeKinds)| {
            let fleeting = EdgeKinds::OF_VALUE | EdgeKinds::RETAINED;
            let is_for_old_value =
                owners.records[parent].is_reloading() && kinds.without(fleeting) == EdgeKinds::NONE;
            let is_required = owners.dependencies.edge(parent, id).rank.is_required();
            !is_for_old_value && (is_required || kinds.has_any(EdgeKinds::NEEDING))
        };
        owners.records[id].is_reloading()
            && failure_of(owners, id).is_some()
            && (owners.records[id].node().holders() > 0
                || owners.dependencies.parents(id).any(requires))
    };
    let mut next: Vec<RecordId> = batch.iter().copied().filter(is_needed_anyway).collect();
    let mut failed = BTreeSet::new();
    if next.is_empty() {
        return failed;
    }
    let members: BTreeSet<RecordId> = batch.iter().copied().collect();
    while let Some(id) = next.pop() {
        if let Some(failure) = failure_of(owners, id).filter(|_| members.contains(&id))
            && failed.insert(id)
        {
            next.extend(owners.dependencies.children_by(id, EdgeKinds::NEEDS));
            next.extend(failure.echo_of);
        }
    }
    failed
}

/// Those of the failures that are to show an error. One fault makes one error, so an echo is left
/// out if the member that it echoes has failed too.
fn to_report(owners: &Owners, failed: &BTreeSet<RecordId>) -> BTreeSet<RecordId> {
    // A guest shows no error, and may have been released since, so it speaks for nobody.
    let is_failed_member = |id| failed.contains(&id) && owners.records[id].is_reloading();
    let is_news = |&id: &RecordId| {
        let failure = failure_of(owners, id);
        let echo_of = failure.and_then(|failure| failure.echo_of);
        // The holder of a part may never look at its whole.
        let record = &owners.records[id];
        let is_held_part = record.is_part() && record.node().holders() > 0;
        // No one member of a cycle is at fault, and which of them finds it is a matter of timing.
        let is_cycle =
            failure.is_some_and(|failure| failure.error.root().kind() == ErrorKind::Cycle);
        is_held_part || is_cycle || !echo_of.is_some_and(is_failed_member)
    };
    failed.iter().copied().filter(is_news).collect()
}

/// Ends a member's load without its new value.
fn keep_old_value(owners: &mut Owners, id: RecordId, resident: Resident, shows_error: bool) {
    let shown = failure_of(owners, id).filter(|_| shows_error);
    let mut removed = EdgeKinds::OF_LOAD;
    match shown.map(|failure| failure.error.clone()) {
        Some(error) => {
            outcome::report_failure(owners, id, error);
            removed = removed.without(EdgeKinds::RETAINED);
        }
        None => {
            owners.records.set_failed_inputs(id, take(&mut owners.loads[id].inputs));
            owners.outbox.push(Notice::Unfailed(id));
        }
    }
    step::abort(owners, id);
    links::unlink(&mut owners.records, &mut owners.dependencies, id, removed);
    // The value is out of date, so once it is released nobody should get it from the cache.
    owners.records.set_stage(id, Stage::Ready(Resident { is_cacheable: false, ..resident }));
    owners.dependencies.mark_rank_dirty(id);
}
