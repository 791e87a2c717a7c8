//! The last stage, which only the manager's owner drives: finishing and showing.

use super::outcome::{self, Shown};
use super::{links, step};
use crate::assets::machine::protocol::{Attempt, Finish, Notice, RecordId, Value};
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::loads::Loads;
use crate::assets::machine::state::records::{Records, Resident, Stage};
use crate::assets::machine::state::scan::Scan;
use crate::assets::machine::state::step::{Block, Resume, Step};
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::{AssetError, Size};
use alloc::boxed::Box;
use core::time::Duration;

/// Shows errors, and values that need no finisher, most urgent first.
pub(crate) fn show_ended(owners: &mut Owners, fuel: &mut Fuel) {
    while let Some(turn) = fuel.take(|| owners.loads.lanes().ended.first()) {
        let id = turn.record;
        fuel.burn(owners.dependencies.children(id).count());
        match owners.loads.take_step(id) {
            Step::Publishable(value) => complete(owners, id, Some(value)),
            Step::Failing(failure) => outcome::show_failure(owners, id, failure),
            _ => unreachable!("a load is in the lane for its step"),
        }
    }
}

/// Lends the tick the most urgent value that is ready for its finisher.
pub(crate) fn take_finish(records: &Records, scan: &Scan, loads: &mut Loads) -> Option<Finish> {
    let id = loads.lanes().finishable.first()?.record;
    // It is about to start again. Where old and new edges form a cycle, a dependency already has.
    if scan.is_visiting(id) {
        return None;
    }
    let Step::Finishable(input) = loads.replace_step(id, Step::Finishing) else {
        unreachable!("a load is in the lane for its step");
    };
    let finisher = loads[id].recipe().finisher().expect("it was finishable");
    Some(Finish { attempt: loads[id].attempt(), finisher, name: records[id].node().title(), input })
}

/// Charges what a finisher is about to allocate. If that must wait, the input stays here.
pub(crate) fn reserve_finish(owners: &mut Owners, finish: Finish, size: Size) -> Option<Finish> {
    if !owners.loads.is_current(finish.attempt) {
        owners.outbox.trash(finish.input, Size::ZERO);
        return None;
    }
    let id = finish.attempt.record;
    let want = owners.loads[id].used + size;
    if step::try_charge(&mut owners.loads, &mut owners.budget.ledger, id, want) {
        return Some(finish);
    }
    owners.loads.set_step(id, Step::Blocked(Block::new(want, Resume::Finish(finish.input))));
    None
}

/// The finisher is done, and its asset takes this much memory.
pub(crate) fn finished(owners: &mut Owners, attempt: Attempt, result: Result<Size, AssetError>) {
    if !owners.loads.is_current(attempt) {
        return owners.outbox.trash(Box::new(result), Size::ZERO);
    }
    let id = attempt.record;
    match result {
        Ok(size) => {
            owners.loads.set_charge(id, size, &mut owners.budget.ledger);
            complete(owners, id, None);
        }
        Err(error) => outcome::fail(owners, id, error, None),
    }
}

/// The load's value is whole: here, or with the tick.
fn complete(owners: &mut Owners, id: RecordId, value: Option<Value>) {
    if owners.reloads.contains(id) {
        // The finishers of its dependents read it through the store.
        outcome::announce(&mut owners.records, &mut owners.outbox, id);
        owners.outbox.push(Notice::Staged(owners.loads[id].attempt(), value));
        owners.loads.set_step(id, Step::Staged);
        owners.reloads.loaded(id);
    } else {
        outcome::publish(owners, id, value);
    }
    outcome::has_outcome(owners, id);
}

/// Shows a value from code, which the tick keeps under the returned attempt.
pub(crate) fn insert(owners: &mut Owners, id: RecordId, size: Size) -> Attempt {
    if let Stage::Failed(_) = owners.records[id].stage() {
        // What has failed for the lack of it can load now.
        let parents = owners.dependencies.parents(id);
        for (parent, _) in parents.filter(|(_, kinds)| kinds.has_any(EdgeKinds::RETAINED)) {
            owners.scan.add_seed(owners.records[parent].node().id);
        }
    }
    step::abort(owners, id);
    outcome::retire_value(owners, id);
    links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::ALL);
    owners.budget.ledger.exchange(Size::ZERO, size);
    let attempt = owners.loads.new_attempt(id);
    let resident =
        Resident { mount: None, kinds: size.kinds(), is_inserted: true, is_cacheable: true };
    outcome::show(owners, attempt, Shown { value: None, size, resident, took: Duration::ZERO });
    outcome::has_outcome(owners, id);
    attempt
}
