//! Taking in what a loader made: its value, its parts and its dependencies.

use super::links::{self, Admission};
use super::{names, outcome, step};
use crate::assets::machine::protocol::{Decoded, DecodedPart, Need, RecordId};
use crate::assets::machine::state::Owners;
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::records::Stage;
use crate::assets::machine::state::scan::Sweep;
use crate::assets::machine::state::step::Step;
use crate::assets::{Memory, Size};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem::take;

/// Has a part's load wait for its whole to be decoded.
pub(crate) fn follow(owners: &mut Owners, part: RecordId) {
    let node = owners.records[part].node().clone();
    let key = node.to_key().whole().expect("only a part follows");
    let whole = names::intern(owners, &key, node.invalid());
    owners.loads.set_step(part, Step::Following);

    let was_emitted = owners.dependencies.kinds(whole, part).has_any(EdgeKinds::EMITTED);
    match owners.loads.step(whole) {
        Some(Step::Failing(_) | Step::Rejected(_)) | None => {}
        Some(step) if step.will_decode() => {}
        // Only decoding the whole again can bring back a part that has given up its bytes.
        Some(Step::Parked) => step::restart(owners, whole),
        Some(_) if was_emitted => step::restart(owners, whole),
        Some(_) => return outcome::fail_missing_part(owners, part),
    }
    let Owners { records, dependencies, .. } = owners;
    if !records[whole].rank().is_required() {
        // Each would keep the other wanted until the whole is decoded, which an optional load may
        // never be.
        links::edit(records, dependencies, whole, part, |kinds| kinds.without(EdgeKinds::RETAINED));
    }
    links::link(records, dependencies, part, whole, EdgeKinds::PART_OF);
    outcome::check_awaited(owners, part, whole);
    names::fail_if_deadlocked(owners, part, whole);
}

/// Takes in a decoded value. The load's step has been taken apart.
pub(crate) fn commit(owners: &mut Owners, id: RecordId, decoded: Decoded) {
    let Decoded { value, size, mut dependencies, parts } = decoded;
    let load = &mut owners.loads[id];
    let claims = take(&mut load.claims);
    if let Some(unclaimed) = load.delivery.take() {
        owners.outbox.trash(unclaimed, Size::ZERO);
    }
    // The files and the loader's scratch are gone, but a finisher may still need its credit.
    let credit = load.recipe().finisher().map_or(Size::ZERO, |_| load.charge().min(load.expected));
    let peak = load.known_peak();
    load.expected = Size::gpu(credit.get(Memory::Gpu));
    load.used = size;
    step::trim(&mut owners.loads, &mut owners.budget.ledger, id);
    // Should it have to start again, it will not need to find out piece by piece.
    owners.loads[id].earlier_peak = peak;

    let emitted: Vec<RecordId> = parts.iter().map(|part| part.record).collect();
    adopt_parts(owners, id, parts);
    dependencies.extend(emitted.iter().map(|&part| (part, Need::Required)));
    owners.loads.set_step(id, Step::Waiting(value));
    await_dependencies(owners, id, dependencies);
    for part in emitted {
        links::edit(&mut owners.records, &mut owners.dependencies, id, part, |kinds| {
            kinds | kinds.if_any(EdgeKinds::NEXT_NEEDS, EdgeKinds::EMITTED)
        });
    }
    claims.into_iter().for_each(|claim| owners.records.unclaim(claim));
}

fn adopt_parts(owners: &mut Owners, whole: RecordId, parts: Vec<DecodedPart>) {
    let followers = owners.dependencies.followers(whole);
    for &part in &followers {
        links::edit(&mut owners.records, &mut owners.dependencies, part, whole, |kinds| {
            kinds.without(EdgeKinds::PART_OF)
        });
    }
    // Whatever comes of one decoding is shown together, if any of it replaces an old value.
    let mut of_this_file = followers.iter().copied().chain([whole]);
    let reloading = of_this_file.find(|&id| owners.reloads.contains(id));
    for part in parts {
        adopt(owners, whole, part, reloading);
    }
    for part in followers {
        if let Some(Step::Following) = owners.loads.step(part) {
            // The file that would have had the part may be one that the whole read.
            owners.loads[part].inputs = owners.loads[whole].inputs.clone();
            outcome::fail_missing_part(owners, part);
        }
    }
    if let Some(reloading) = reloading.filter(|_| owners.records[whole].is_reloading()) {
        owners.reloads.join(whole, reloading);
    }
}

/// Gives a part its value, unless it has one.
fn adopt(owners: &mut Owners, whole: RecordId, part: DecodedPart, reloading: Option<RecordId>) {
    let DecodedPart { record: id, recipe, decoded } = part;
    // A search may be about to find the whole out of date, and never come to this slot.
    let is_stale = |sweep: &mut Sweep| {
        !sweep.has_passed(whole)
            && (sweep.has_changed(owners.records[whole].key().path)
                || sweep.has_changed_any(&owners.loads[whole].inputs))
    };
    if owners.scan.is_visiting(whole) || owners.scan.sweep().is_some_and(is_stale) {
        owners.scan.add_seed(owners.records[id].node().id);
    }
    match (owners.records[id].stage(), owners.loads.step(id)) {
        (Stage::Unloaded, _) => step::begin(owners, id),
        // After a change of mounts there may be two records of its whole, and it follows the other.
        (_, Some(Step::Following)) => {
            links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::PART_OF);
        }
        _ => {
            // One that is still to be started must not be swapped later than its siblings.
            if let Some(reloading) = reloading.filter(|_| owners.records[id].is_reloading()) {
                owners.reloads.join(id, reloading);
            }
            let charge = decoded.size;
            owners.budget.ledger.exchange(Size::ZERO, charge);
            owners.budget.ledger.give_up(charge);
            return owners.outbox.trash(Box::new(decoded), charge);
        }
    }
    if let Some(reloading) = reloading {
        owners.reloads.join(id, reloading);
    }
    let inputs = owners.loads[whole].inputs.clone();
    let mount = owners.loads[whole].mount;
    let load = &mut owners.loads[id];
    load.inputs = inputs;
    load.mount = mount;
    load.used = decoded.size;
    load.expected = Size::ZERO;
    owners.loads.set_recipe(id, recipe);
    step::trim(&mut owners.loads, &mut owners.budget.ledger, id);
    owners.loads.set_step(id, Step::Waiting(decoded.value));
    await_dependencies(owners, id, decoded.dependencies);
}

/// Links a load that is `Waiting` to its dependencies, and moves it on if they are all there.
fn await_dependencies(owners: &mut Owners, id: RecordId, mut needs: Vec<(RecordId, Need)>) {
    let Owners { records, dependencies, .. } = owners;
    let declared = dependencies.children_by(id, EdgeKinds::DECLARED);
    needs.extend(declared.map(|child| (child, Need::Required)));
    // One that is named both ways is required.
    needs.sort_unstable();
    needs.dedup_by_key(|&mut (child, _)| child);
    links::unlink(records, dependencies, id, EdgeKinds::RETAINED);

    for &(child, need) in &needs {
        let kinds = match (links::admit(records, dependencies, id, child, need), need) {
            (Admission::Cycle(path), _) => return names::fail_cycle(owners, id, &path),
            (Admission::LeftOut, _) => continue,
            (Admission::Allowed, Need::Required) => EdgeKinds::NEXT_NEEDS | EdgeKinds::AWAITED,
            (Admission::Allowed, Need::Optional) => EdgeKinds::NEXT_OPTIONAL,
        };
        links::link(records, dependencies, id, child, kinds);
    }
    outcome::proceed_unless_waiting(owners, id);
    // Once one of these has failed the load, it has no edges for the rest to act on.
    for (child, _) in needs {
        outcome::check_awaited(owners, id, child);
        names::fail_if_deadlocked(owners, id, child);
    }
}
