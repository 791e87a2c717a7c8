//! Finding what a changed file went into, and starting it all again.
//!
//! What is required keeps its value and joins a batch. The rest is dropped, and loads afresh if it
//! is still wanted, so that a reload never doubles the cache. A remake is part of play, where that
//! would show as a flicker at each edit, so there all that is wanted keeps its value.

use super::{commit, edit, links, outcome, read, settle, step};
use crate::assets::machine::protocol::RecordId;
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::inputs::Inputs;
use crate::assets::machine::state::loads::Loads;
use crate::assets::machine::state::records::{Records, Stage};
use crate::assets::machine::state::scan::{Reach, Sweep, Visit};
use crate::assets::machine::state::step::Step;
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::{Size, UntypedId};
use alloc::vec::Vec;

/// The edges along which a change reaches a parent.
const USES: EdgeKinds = EdgeKinds::NEEDING.with(EdgeKinds::RETAINED);

pub(crate) fn scan(owners: &mut Owners, fuel: &mut Fuel) {
    while fuel.remains() && !owners.scan.is_idle() {
        fuel.burn(1);
        if let Some(&mut visit) = owners.scan.visit() {
            walk(owners, visit, fuel);
        } else if owners.scan.is_starting()
            && let Some(id) = owners.scan.take_deferred()
        {
            start(owners, id);
        } else if let Some(sweep) = owners.scan.sweep() {
            match sweep.next_slot() {
                Some(id) if is_stale(&owners.records, &owners.loads, sweep, id) => {
                    begin_walk(owners, owners.records[id].node().id, Reach::AssetAndDependents);
                }
                Some(_) => {}
                None => owners.scan.end_sweep(),
            }
        } else if let Some((seed, reach)) = owners.scan.take_seed() {
            // After the sweep, because loads that it has yet to reach can add seeds without end.
            begin_walk(owners, seed, reach);
        } else if let Some(id) = owners.scan.take_deferred() {
            start(owners, id);
        } else {
            owners.scan.begin_sweep(owners.records.end());
        }
    }
}

/// Whether the record has read, or tried to read, a file that has changed.
fn is_stale(records: &Records, loads: &Loads, sweep: &mut Sweep, id: RecordId) -> bool {
    let Some(record) = records.get(id) else { return false };
    let is_inserted = record.resident().is_some_and(|resident| resident.is_inserted);
    if is_inserted || matches!(record.stage(), Stage::Group | Stage::Unloaded) {
        return false;
    }
    let inputs =
        [records.inputs(id), records.failed_inputs(id), loads.get(id).map(|at| &at.inputs)];
    let being_read = loads.step(id).and_then(Step::fetch).and_then(|fetch| fetch.further.as_ref());
    sweep.has_changed(record.key().path)
        || being_read.is_some_and(|further| sweep.has_changed(&further.file.path))
        || inputs.into_iter().flatten().any(|inputs| sweep.has_changed_any(inputs))
}

fn is_deferred(loads: &Loads, id: RecordId) -> bool {
    matches!(loads.step(id), Some(Step::Deferred))
}

/// Begins a walk from a record that is out of date.
fn begin_walk(owners: &mut Owners, seed: UntypedId, reach: Reach) {
    let Some(id) = owners.records.resolve(seed) else { return };
    if reach == Reach::Dependents {
        owners.scan.enter(seed, reach);
    } else if is_deferred(&owners.loads, id) {
        // It will read its file anyway. Only what it had learnt from the old one must go.
        links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::OF_LOAD);
    } else if !edit::skips_reload(owners, id) {
        owners.scan.enter(seed, reach);
    }
}

/// Takes one step: up to the next dependent, or, when all have been dealt with, back down. So a
/// record is dealt with after all that need it, and is needed by then only if it must stay.
fn walk(owners: &mut Owners, visit: Visit, fuel: &mut Fuel) {
    let Some(id) = owners.records.resolve(visit.id) else {
        owners.scan.leave();
        // Another record may have its slot by now, and has then been taken for this one.
        return outcome::has_outcome(owners, RecordId::of(visit.id));
    };
    if visit.reloading_parent.is_some_and(|parent| !owners.reloads.contains(parent)) {
        // A value from code has taken that out of the batch, so another must stand for it.
        owners.scan.leave();
        return owners.scan.enter(visit.id, visit.reach);
    }
    let Some(parent) = owners.dependencies.next_parent(id, visit.next_parent) else {
        owners.scan.leave();
        // It may have been edited during the walk. Those who asked for it were kept waiting.
        if visit.reach == Reach::Dependents || edit::skips_reload(owners, id) {
            outcome::has_outcome(owners, id);
        } else {
            fuel.burn(owners.dependencies.children(id).count());
            invalidate(owners, id);
        }
        if let Some(parent) = visit.reloading_parent.filter(|_| owners.records[id].is_reloading()) {
            owners.reloads.join(id, parent);
        }
        return batch_with_siblings(owners, id);
    };
    owners.scan.visit().expect("this is a visit").next_parent = parent.next();
    // Old and new edges together may form a cycle.
    if !owners.dependencies.kinds(parent, id).has_any(USES) || owners.scan.is_visiting(parent) {
        return;
    }
    if is_deferred(&owners.loads, parent) {
        batch_with_siblings(owners, parent);
    } else if !edit::skips_reload(owners, parent) {
        owners.scan.enter(owners.records[parent].node().id, Reach::AssetAndDependents);
    }
}

/// A dependent of the record being visited has been dealt with. If it is being reloaded, it goes
/// into one batch with the other such dependents.
fn batch_with_siblings(owners: &mut Owners, parent: RecordId) {
    if let Some(visit) = owners.scan.visit().filter(|_| owners.records[parent].is_reloading()) {
        owners.reloads.join(parent, *visit.reloading_parent.get_or_insert(parent));
    }
}

fn invalidate(owners: &mut Owners, id: RecordId) {
    settle::catch_up(owners, id);
    owners.budget.forget_displacement(id);
    if !owners.records[id].rank().is_required() {
        // Loads that came to need it during the walk start again too, rather than have it required.
        let is_loading = |&(parent, kinds): &(RecordId, EdgeKinds)| {
            kinds.has_any(EdgeKinds::NEEDING) && owners.records[parent].resident().is_none()
        };
        for (parent, _) in owners.dependencies.parents(id).filter(is_loading).collect::<Vec<_>>() {
            step::reset(owners, parent);
        }
    }
    let record = &owners.records[id];
    let keeps_value = record.rank().is_required()
        || owners.dependencies.needed_by(id) > 0
        || (record.rank().is_wanted() && owners.scan.is_remaking());
    match *record.stage() {
        // A value from code has taken its place during the walk. Those who asked were kept waiting.
        Stage::Ready(resident) if resident.is_inserted => outcome::has_outcome(owners, id),
        Stage::Ready(resident) if keeps_value => {
            owners.records.set_stage(id, Stage::Reloading(resident));
            owners.loads.begin(id, &owners.records[id], owners.clock.now());
            settle::rerank(owners, id);
            enlist(owners, id);
        }
        Stage::Reloading(_) => enlist(owners, id),
        Stage::Ready(_) => outcome::evict(owners, id),
        // One that is queued may now be for another mount.
        Stage::Queued(_) | Stage::Loading | Stage::Failed(_) => step::reset(owners, id),
        Stage::Unloaded | Stage::Group | Stage::Free(_) => {}
    }
    if let Stage::Unloaded = owners.records[id].stage() {
        // Its next load must not wait for the room that the old version took.
        owners.records.set_size(id, Size::ZERO);
    }
}

/// Puts a record that keeps its value meanwhile in a batch, with a load that starts afresh.
fn enlist(owners: &mut Owners, id: RecordId) {
    step::give_up_attempt(owners, id);
    owners.reloads.raise_batch(id, owners.records[id].rank());
    let load = &mut owners.loads[id];
    load.inputs = Inputs::default();
    // The old version's size says nothing of the new one's, which may fit where that would not.
    load.earlier_peak = Size::ZERO;
    load.expected = Size::ZERO;
    links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::OF_LOAD);
    step::defer(owners, id);

    // Its file is decoded again as it is now, even if only a dependency was reported. Old parts
    // might not match that.
    let path = owners.records[id].key().path;
    let needs = owners.dependencies.children_by(id, EdgeKinds::NEEDS);
    let parts = needs.filter(|&child| {
        owners.records[child].is_part() && owners.records[child].key().path == path
    });
    let parts = parts.filter(|_| !owners.records[id].is_part());
    for other in parts.chain(owners.reloads.take_setback(id)) {
        owners.scan.add_seed(owners.records[other].node().id);
    }
}

fn start(owners: &mut Owners, id: RecordId) {
    if !is_deferred(&owners.loads, id) {
        return;
    }
    // The batch waits for its slowest member, so each loads at the rank of the most urgent.
    // That rank is known only now that the scan has found them all.
    settle::rerank(owners, id);
    if owners.records[id].is_part() {
        return commit::follow(owners, id);
    }
    let mount = step::first_mount(owners, id);
    if let Some(fetch) = read::prepare(owners, id, mount) {
        owners.loads.set_step(id, Step::Readable(fetch));
    }
}
