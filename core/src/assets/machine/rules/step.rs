//! A load's charge, and the ways in which it stops short of an outcome.

use super::links;
use crate::assets::Size;
use crate::assets::machine::protocol::{Notice, RecordId, SourceId};
use crate::assets::machine::recipes::Recipe;
use crate::assets::machine::state::Owners;
use crate::assets::machine::state::budget::ledger::Ledger;
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::inputs::Inputs;
use crate::assets::machine::state::lanes::Turn;
use crate::assets::machine::state::loads::{Loads, Remains};
use crate::assets::machine::state::outbox::Outbox;
use crate::assets::machine::state::records::Stage;
use crate::assets::machine::state::step::{Fetch, Step};
use alloc::boxed::Box;

/// Whether the load may take `extra` now, without a tick making room for it.
pub(crate) fn may_take(loads: &Loads, ledger: &Ledger, turn: Turn, extra: Size) -> bool {
    has_room(loads, ledger, turn, loads.with_margin(turn, extra)) && !loads.must_keep_order(turn)
}

/// Whether there is room for `extra` that no earlier load waits for.
pub(crate) fn has_room(loads: &Loads, ledger: &Ledger, turn: Turn, extra: Size) -> bool {
    ledger.fits(extra + loads.lanes().earmarked_before(turn).only(extra.kinds()))
}

/// Raises the load's charge to `want`, if it may take that.
pub(crate) fn try_charge(loads: &mut Loads, ledger: &mut Ledger, id: RecordId, want: Size) -> bool {
    let charge = loads[id].charge();
    let may = charge.covers(want) || may_take(loads, ledger, loads[id].turn(), want - charge);
    if may {
        loads.set_charge(id, charge.max(want), ledger);
    }
    may
}

/// Charges what the load uses, and returns the credit that it is not known to need.
pub(crate) fn trim(loads: &mut Loads, ledger: &mut Ledger, id: RecordId) {
    let load = &loads[id];
    loads.set_charge(id, load.used.max(load.expected.min(load.charge())), ledger);
}

/// Has the tick drop something, and then free its charge.
pub(crate) fn trash(
    ledger: &mut Ledger,
    outbox: &mut Outbox,
    garbage: impl Send + 'static,
    charge: Size,
) {
    ledger.give_up(charge);
    outbox.trash(Box::new(garbage), charge);
}

/// Gives a record that has no value a load, which the caller moves on to its first step.
pub(crate) fn begin(owners: &mut Owners, id: RecordId) {
    owners.records.set_stage(id, Stage::Loading);
    owners.loads.begin(id, &owners.records[id], owners.clock.now());
}

/// Accounts for an attempt that was given up. Its bytes stay charged until whoever has them lets go.
fn dispose(owners: &mut Owners, remains: Remains) {
    let Remains { attempt, step, charge, used, delivery, claims } = remains;
    let ledger = &mut owners.budget.ledger;
    claims.into_iter().for_each(|claim| owners.records.unclaim(claim));
    let ours = match step {
        Step::Reading(_, read) => {
            ledger.give_up(charge - used);
            owners.flights.abandon(read, charge - used);
            used
        }
        Step::Running(_) => {
            ledger.give_up(charge);
            owners.decoders.abandon(attempt, charge);
            Size::ZERO
        }
        Step::Finishing | Step::Staged => {
            ledger.give_up(charge);
            owners.outbox.push(Notice::Discarded(attempt, charge));
            Size::ZERO
        }
        _ => charge,
    };
    if step.holds_user_data() || delivery.is_some() {
        trash(ledger, &mut owners.outbox, (step, delivery), ours);
    } else {
        ledger.exchange(ours, Size::ZERO);
    }
}

/// Gives up the present attempt. The load keeps its place, and the caller gives it a step.
pub(crate) fn give_up_attempt(owners: &mut Owners, id: RecordId) {
    let remains = owners.loads.renew(id);
    dispose(owners, remains);
    if owners.records[id].is_reloading() {
        owners.reloads.loading(id);
    }
}

/// Ends the load, if there is one. The caller sees to the record's stage and edges.
pub(crate) fn abort(owners: &mut Owners, id: RecordId) {
    if owners.loads.get(id).is_some() {
        let remains = owners.loads.end(id);
        dispose(owners, remains);
        owners.reloads.leave(id);
    }
}

/// Takes a record that has no value back to where it began. If it is wanted, it queues again.
pub(crate) fn reset(owners: &mut Owners, id: RecordId) {
    debug_assert!(owners.records[id].resident().is_none());
    abort(owners, id);
    if let Stage::Failed(_) = owners.records[id].stage() {
        // The store has the error too until it hears this, so no user's destructor runs here.
        owners.outbox.push(Notice::Unfailed(id));
    }
    owners.records.set_stage(id, Stage::Unloaded);
    links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::OF_LOAD);
}

/// Frees the load's bytes, now knowing what it needs. What it was found to depend on stays wanted.
fn rewind(owners: &mut Owners, id: RecordId, kept: EdgeKinds) {
    let load = &mut owners.loads[id];
    load.expected = load.known_peak();
    load.inputs = Inputs::default();
    give_up_attempt(owners, id);
    links::edit_all(&mut owners.records, &mut owners.dependencies, id, |kinds| {
        let retained =
            kinds.if_any(EdgeKinds::NEXT_NEEDS | EdgeKinds::RETAINED, EdgeKinds::RETAINED);
        kinds.without(EdgeKinds::OF_LOAD.without(kept)) | retained
    });
}

/// The mount to ask first for a whole asset's own file, unless it is only ever generated.
pub(crate) fn first_mount(owners: &Owners, id: RecordId) -> Option<SourceId> {
    let record = &owners.records[id];
    let has_file = record.key().generator_key().is_none()
        || owners.recipes.for_whole(record.key()).is_ok_and(Recipe::has_file);
    has_file.then(|| owners.routing.next(&record.node().path(), None))?
}

/// Sends the load of a whole file back to its first read.
pub(crate) fn restart(owners: &mut Owners, id: RecordId) {
    debug_assert!(!owners.records[id].is_part());
    rewind(owners, id, EdgeKinds::NONE);
    let mount = first_mount(owners, id);
    owners.loads.set_step(id, Step::Readable(Fetch::own_file(mount)));
}

/// Takes back the bytes of a load that waits for its dependencies, until those are ready.
pub(crate) fn park(owners: &mut Owners, id: RecordId) {
    debug_assert!(owners.dependencies.is_waiting(id));
    rewind(owners, id, EdgeKinds::AWAITED);
    owners.loads.set_step(id, Step::Parked);
}

/// Leaves a load for a tick to start, once no search for what to reload is under way.
pub(crate) fn defer(owners: &mut Owners, id: RecordId) {
    owners.loads.set_step(id, Step::Deferred);
    if owners.records[id].is_part() {
        owners.scan.defer_part(id);
    } else {
        owners.scan.defer_whole(id);
    }
}
