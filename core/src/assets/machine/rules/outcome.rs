//! How a load ends, and what that means for the loads that wait for it.
//!
//! Any thread may find that a load has failed. Only a tick shows it, as only a tick shows a value.

use super::{links, step};
use crate::assets::machine::protocol::{Attempt, Notice, RecordId, Value, Work};
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::inputs::{Input, Inputs, Supply};
use crate::assets::machine::state::loads::Loads;
use crate::assets::machine::state::outbox::Outbox;
use crate::assets::machine::state::records::{Records, Resident, Stage};
use crate::assets::machine::state::step::{Failure, Step};
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::{AssetError, ErrorKind, Size};
use alloc::boxed::Box;
use alloc::format;
use core::mem::take;
use core::time::Duration;

/// Tells the store of a record, if it has not heard yet. Every other notice about it comes after.
pub(crate) fn announce(records: &mut Records, outbox: &mut Outbox, id: RecordId) {
    if let Some((node, hash)) = records.announce(id) {
        outbox.push(Notice::Born(node, hash));
    }
}

/// Fails a record's load, or the load that it is about to have. It goes on wanting `culprit`, so
/// that mending that mends this too.
pub(crate) fn fail(
    owners: &mut Owners,
    id: RecordId,
    error: AssetError,
    culprit: Option<RecordId>,
) {
    match owners.loads.step(id) {
        Some(Step::Failing(_) | Step::Rejected(_)) => {
            return owners.outbox.trash(Box::new(error), Size::ZERO);
        }
        Some(_) => step::give_up_attempt(owners, id),
        None => step::begin(owners, id),
    }
    let Owners { records, dependencies, loads, .. } = owners;
    links::unlink(records, dependencies, id, EdgeKinds::OF_LOAD);
    // An ordinary dependency has been checked for cycles. A part's whole has not, and a reload has
    // been checked only against new values.
    let is_unchecked = records[id].is_part() || records[id].is_reloading();
    match culprit {
        // Ranks would go round in a cycle, and keep it wanted for ever.
        Some(culprit) if is_unchecked && links::reaches(dependencies, culprit, id) => {
            blame(records, loads, id, culprit);
        }
        Some(culprit) => links::link(records, dependencies, id, culprit, EdgeKinds::RETAINED),
        None => {}
    }
    loads.set_step(id, Step::Failing(Failure { error, echo_of: None }));
}

/// Has a change to the culprit's file reload a failing record that has no edge to it.
pub(crate) fn blame(records: &Records, loads: &mut Loads, id: RecordId, culprit: RecordId) {
    loads[id].inputs.push(Input::new(records[culprit].node().path(), Supply::Unread));
}

pub(crate) fn fail_missing_part(owners: &mut Owners, part: RecordId) {
    let record = &owners.records[part];
    let message = format!("the file has no such part of type {}", record.key().ty.name());
    fail(owners, part, record.error(ErrorKind::NotFound, message), None);
}

/// Ends a load that waited for a reload which has failed. The batch decides what becomes of it.
fn reject(owners: &mut Owners, id: RecordId, error: AssetError, culprit: RecordId) {
    step::give_up_attempt(owners, id);
    links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::OF_LOAD);
    if owners.records[id].is_part() {
        // Adding to the list that it shares with its siblings would copy that for each of them.
        owners.loads[id].inputs = Inputs::default();
    }
    blame(&owners.records, &mut owners.loads, id, culprit);
    owners.loads.set_step(id, Step::Rejected(Failure { error, echo_of: Some(culprit) }));
    owners.reloads.join(id, culprit);
    owners.reloads.loaded(id);
    // Telling its parents from here would recurse as deep as the chain.
    owners.dependencies.set_untold(id, Some(RecordId::FIRST));
}

/// Lets `parent` go on, or fails it, if it waits for `child` and that has an outcome.
pub(crate) fn check_awaited(owners: &mut Owners, parent: RecordId, child: RecordId) {
    let kinds = owners.dependencies.kinds(parent, child);
    if !kinds.has_any(EdgeKinds::AWAITED | EdgeKinds::PART_OF) || owners.scan.is_visiting(child) {
        return;
    }
    let inherit = |cause: &AssetError| {
        if kinds.has_any(EdgeKinds::PART_OF) {
            return cause.clone();
        }
        AssetError::needs(&owners.records[parent].node().title(), cause)
    };
    match (owners.records[child].stage(), owners.loads.step(child)) {
        (Stage::Failed(cause), _) => fail(owners, parent, inherit(cause), Some(child)),
        (_, Some(Step::Rejected(cause))) => reject(owners, parent, inherit(&cause.error), child),
        (Stage::Ready(_), _) | (_, Some(Step::Staged)) if kinds.has_any(EdgeKinds::PART_OF) => {
            fail_missing_part(owners, parent);
        }
        (Stage::Ready(_), _) | (_, Some(Step::Staged)) => {
            // What is built on a staged value is shown with it, or not at all.
            owners.reloads.join(parent, child);
            let records = &mut owners.records;
            let dependencies = &mut owners.dependencies;
            links::edit(records, dependencies, parent, child, |kinds| {
                kinds.without(EdgeKinds::AWAITED)
            });
            proceed_unless_waiting(owners, parent);
        }
        _ => {}
    }
}

/// Moves a load that waits for dependencies on, if they are all there.
pub(crate) fn proceed_unless_waiting(owners: &mut Owners, id: RecordId) {
    if owners.dependencies.is_waiting(id) {
        return;
    }
    let has_finisher = owners.loads[id].recipe().finisher().is_some();
    match owners.loads.take_step(id) {
        Step::Waiting(value) if has_finisher => owners.loads.set_step(id, Step::Finishable(value)),
        Step::Waiting(value) => owners.loads.set_step(id, Step::Publishable(value)),
        Step::AwaitingValue(loader) => {
            owners.loads.set_step(id, Step::Runnable(Work::Resume(loader)));
        }
        Step::Parked => step::defer(owners, id),
        _ => unreachable!("no other step waits for dependencies"),
    }
}

/// Tells the parents from `from` on of a child's outcome, and notes where the fuel ran out.
pub(crate) fn tell_parents(owners: &mut Owners, child: RecordId, from: RecordId, fuel: &mut Fuel) {
    let mut next = owners.dependencies.next_parent(child, from);
    while let Some(parent) = fuel.take(|| next) {
        check_awaited(owners, parent, child);
        next = owners.dependencies.next_parent(child, parent.next());
    }
    owners.dependencies.set_untold(child, next);
}

/// Tells the parents of a child's new outcome. Those of a wide fan hear it over the next ticks.
pub(crate) fn has_outcome(owners: &mut Owners, child: RecordId) {
    tell_parents(owners, child, RecordId::FIRST, &mut Fuel::fan());
}

/// Shows the error of a failing load, or keeps it for the batch if it is a reload.
pub(crate) fn show_failure(owners: &mut Owners, id: RecordId, failure: Failure) {
    if owners.records[id].is_reloading() {
        owners.loads.set_step(id, Step::Rejected(failure));
        owners.reloads.loaded(id);
    } else {
        owners.records.set_stage(id, Stage::Failed(failure.error.clone()));
        report_failure(owners, id, failure.error);
        step::abort(owners, id);
    }
    has_outcome(owners, id);
}

/// Sends the error, and keeps what could mend it: a change to a file, or its source coming back.
pub(crate) fn report_failure(owners: &mut Owners, id: RecordId, error: AssetError) {
    let inputs = take(&mut owners.loads[id].inputs);
    if let Some((_, mount)) = inputs.unreachable() {
        owners.outages.add(mount, id, owners.clock.now());
        if !owners.routing.is_mounted(mount) {
            owners.outages.end(mount);
        }
    }
    owners.records.set_failed_inputs(id, inputs);
    announce(&mut owners.records, &mut owners.outbox, id);
    owners.outbox.push(Notice::Failed(id, error));
}

/// Ends a load by showing its value: this one, or else the one that the tick keeps for it.
pub(crate) fn publish(owners: &mut Owners, id: RecordId, value: Option<Value>) {
    let load = &mut owners.loads[id];
    let took = owners.clock.now().saturating_sub(load.began);
    let mount = load.mount;
    owners.records.set_inputs(id, take(&mut load.inputs));
    let remains = owners.loads.end(id);
    debug_assert!(remains.claims.is_empty() && remains.delivery.is_none());

    links::edit_all(&mut owners.records, &mut owners.dependencies, id, |kinds| {
        kinds.without(EdgeKinds::OF_LOAD | EdgeKinds::OF_VALUE)
            | kinds.if_any(EdgeKinds::NEXT_NEEDS, EdgeKinds::NEEDS)
            | kinds.if_any(EdgeKinds::NEXT_OPTIONAL, EdgeKinds::OPTIONAL)
    });
    let needs = owners.dependencies.children_by(id, EdgeKinds::NEEDS);
    let below = needs.filter_map(|child| owners.records[child].resident());
    let kinds = below.fold(remains.charge.kinds(), |kinds, child| kinds | child.kinds);
    let resident = Resident { mount, kinds, is_inserted: false, is_cacheable: true };
    show(owners, remains.attempt, Shown { value, size: remains.charge, resident, took });
}

pub(crate) struct Shown {
    pub(crate) value: Option<Value>,
    /// Already in the ledger.
    pub(crate) size: Size,
    pub(crate) resident: Resident,
    pub(crate) took: Duration,
}

/// Gives a record that has no load a value, in place of any that it has.
pub(crate) fn show(owners: &mut Owners, attempt: Attempt, shown: Shown) {
    let Shown { value, size, resident, took } = shown;
    let id = attempt.record;
    let replaces = owners.records[id].resident_size();
    owners.budget.ledger.give_up(replaces);
    if owners.records[id].is_reloading() {
        // It was required for the reload's sake.
        owners.dependencies.mark_rank_dirty(id);
    }
    owners.records.set_stage(id, Stage::Ready(resident));
    owners.records.set_size(id, size);
    owners.routing.forget_verdict(id);
    announce(&mut owners.records, &mut owners.outbox, id);
    owners.outbox.push(Notice::Ready { attempt, value, replaces, took });
}

/// The record's value is going. A reload that failed on its account can now be tried again.
pub(crate) fn retire_value(owners: &mut Owners, id: RecordId) {
    for other in owners.reloads.leave_setback(id) {
        owners.scan.add_seed(owners.records[other].node().id);
    }
    owners.records.set_inputs(id, Inputs::default());
}

/// Takes a ready asset that nothing needs out of memory. If it is still wanted it queues again.
pub(crate) fn evict(owners: &mut Owners, id: RecordId) {
    debug_assert!(matches!(owners.records[id].stage(), Stage::Ready(_)));
    debug_assert!(
        owners.dependencies.needed_by(id) == 0 && owners.records[id].node().holders() == 0
    );
    retire_value(owners, id);
    let size = owners.records[id].size();
    owners.budget.ledger.give_up(size);
    owners.budget.eviction.set(id, None);
    owners.records.set_stage(id, Stage::Unloaded);
    owners.outbox.push(Notice::Evicted(id, size));
    let removed = EdgeKinds::ALL.without(EdgeKinds::DECLARED);
    links::unlink(&mut owners.records, &mut owners.dependencies, id, removed);
}
