//! From a request to its record.

use super::links::{self, Admission};
use super::{outcome, step};
use crate::assets::identity::key::Key;
use crate::assets::identity::request::Spec;
use crate::assets::machine::protocol::{Need, RecordId, SourceId};
use crate::assets::machine::state::Owners;
use crate::assets::machine::state::dependencies::{Dependencies, EdgeKinds};
use crate::assets::machine::state::inputs::{Inputs, Supply};
use crate::assets::machine::state::records::{Records, Stage};
use crate::assets::machine::state::routing::Routing;
use crate::assets::machine::state::step::Step;
use crate::assets::{ErrorKind, PathError, Size};
use alloc::boxed::Box;
use alloc::vec::Vec;
use alloc::{format, vec};

/// The error of a longer cycle only counts the rest of its members.
const LONGEST_NAMED: usize = 32;

/// Catches up with a change of mounts.
pub(crate) fn refresh_mounts(owners: &mut Owners) {
    if let Some(old) = owners.routing.refresh() {
        for mount in old.mounts().iter().map(|mount| SourceId(mount.id)) {
            if !owners.routing.is_mounted(mount) {
                owners.outages.end(mount);
            }
        }
        owners.flights.retain_sources(|mount| owners.routing.is_mounted(mount));
        owners.outbox.trash(Box::new(old), Size::ZERO);
    }
}

/// Finds or makes the record for a key.
pub(crate) fn intern(owners: &mut Owners, key: &Key, invalid: Option<PathError>) -> RecordId {
    refresh_mounts(owners);
    let hash = key.borrowed().hash();
    let found = owners.records.find(key.borrowed(), hash);
    match found.filter(|&id| may_serve(owners, id)) {
        Some(id) => id,
        None => owners.records.create(&mut owners.nodes, key, invalid, Some(hash)),
    }
}

/// Whether a new request may have this record. Nothing from a removed mount is handed out again
/// once all have let go of it.
fn may_serve(owners: &mut Owners, id: RecordId) -> bool {
    if !owners.routing.has_unmounted()
        || owners.records[id].node().holders() > 0
        || owners.dependencies.inherited(id).is_some()
        || owners.edits.contains(id)
    {
        return true;
    }
    match owners.records[id].stage() {
        Stage::Ready(_) | Stage::Reloading(_)
            if is_outdated(&owners.records, &owners.dependencies, &mut owners.routing, id) =>
        {
            // Frames go on seeing the old value until a tick, so the request needs another id.
            owners.records.detach(id);
            return false;
        }
        // Its last handle was dropped too lately for a tick to have cancelled it.
        Stage::Loading
            if has_removed(
                &owners.routing,
                owners.loads[id].mount,
                Some(&owners.loads[id].inputs),
            ) =>
        {
            if let Some(Step::Staged) = owners.loads.step(id) {
                // Other loads may have been built on its value.
                owners.records.detach(id);
                return false;
            }
            step::reset(owners, id);
        }
        _ => {}
    }
    true
}

/// Whether a value, or any that it depends on, was read from a mount that has been removed.
fn is_outdated(
    records: &Records,
    dependencies: &Dependencies,
    routing: &mut Routing,
    root: RecordId,
) -> bool {
    // The records on the way down, each with the child from which its search goes on.
    let mut way = vec![(root, RecordId::FIRST)];
    while let Some(&(id, from)) = way.last() {
        let verdict = routing.verdict(id);
        let is_new = verdict.is_none() && from == RecordId::FIRST;
        if verdict == Some(true) || (is_new && read_removed_mount(records, routing, id)) {
            way.into_iter().for_each(|(id, _)| routing.note_outdated(id));
            return true;
        }
        way.pop();
        match dependencies.next_child(id, from).filter(|_| verdict.is_none()) {
            Some(child) => {
                way.push((id, child.next()));
                if dependencies.kinds(id, child).has_any(EdgeKinds::OF_VALUE) {
                    way.push((child, RecordId::FIRST));
                }
            }
            None => routing.note_current(id),
        }
    }
    false
}

fn read_removed_mount(records: &Records, routing: &Routing, id: RecordId) -> bool {
    let own = records[id].resident().and_then(|resident| resident.mount);
    has_removed(routing, own, records.inputs(id))
}

fn has_removed(routing: &Routing, own: Option<SourceId>, inputs: Option<&Inputs>) -> bool {
    let inputs = inputs.map_or(&[][..], Inputs::as_slice);
    let further = inputs.iter().filter_map(|input| match input.supply {
        Supply::ReadFrom(mount) => Some(mount),
        _ => None,
    });
    own.into_iter().chain(further).any(|mount| !routing.is_mounted(mount))
}

/// Finds or makes the record for a request, and notes what the request declares.
pub(crate) fn intern_spec(owners: &mut Owners, spec: &Spec) -> RecordId {
    let root = intern(owners, &spec.key, spec.invalid);
    let mut next = Some((root, spec));
    let mut later = Vec::new();
    while let Some((id, spec)) = next {
        let record = &owners.records[id];
        let is_unstarted = matches!(record.stage(), Stage::Unloaded | Stage::Queued(_));
        if is_unstarted && record.size().is_zero() {
            owners.records.set_size(id, spec.size);
        }
        if is_unstarted || owners.loads.step(id).is_some_and(Step::will_decode) {
            for need in spec.needs.iter().flat_map(|needs| needs.iter()) {
                let child = intern(owners, &need.key, need.invalid);
                if declare(owners, id, child) {
                    later.push((child, need));
                }
            }
        }
        next = later.pop();
    }
    root
}

/// Adds a declared dependency, and returns whether it is new.
fn declare(owners: &mut Owners, parent: RecordId, child: RecordId) -> bool {
    let Owners { records, dependencies, .. } = owners;
    if dependencies.kinds(parent, child).has_any(EdgeKinds::DECLARED) {
        return false;
    }
    if let Admission::Cycle(path) =
        links::admit(records, dependencies, parent, child, Need::Required)
    {
        fail_cycle(owners, parent, &path);
        return false;
    }
    links::link(records, dependencies, parent, child, EdgeKinds::DECLARED);
    true
}

/// Fails a load with an error that names the loop. `path` leads from its child back to it.
pub(crate) fn fail_cycle(owners: &mut Owners, id: RecordId, path: &[RecordId]) {
    let mut message = format!("dependency cycle: {}", owners.records[id].node().title());
    // The last is the load itself again, which closes the loop.
    let unnamed = LONGEST_NAMED..path.len().saturating_sub(1);
    for (position, &member) in path.iter().enumerate() {
        if !unnamed.contains(&position) {
            message += " -> ";
            message += &owners.records[member].node().title();
        } else if position == unnamed.start {
            message += &format!(" -> {} more", unnamed.len());
        }
    }
    outcome::fail(owners, id, owners.records[id].error(ErrorKind::Cycle, message), None);
    // Mending any file of the loop mends this asset.
    path.iter().for_each(|&member| outcome::blame(&owners.records, &mut owners.loads, id, member));
}

/// Fails a load whose wait for `child` could never end.
///
/// A part waits for its whole's decoding, which is no dependency, so `admit` does not see it. But
/// while that decoding itself waits for a value, such a wait can close a loop.
pub(crate) fn fail_if_deadlocked(owners: &mut Owners, id: RecordId, child: RecordId) {
    let waits = |kinds: EdgeKinds| kinds.has_any(EdgeKinds::AWAITED | EdgeKinds::PART_OF);
    if owners.dependencies.has_held_up_whole()
        && waits(owners.dependencies.kinds(id, child))
        && let Some(path) = owners.dependencies.search(child, id, |_, kinds| waits(kinds))
    {
        fail_cycle(owners, id, &path);
    }
}
