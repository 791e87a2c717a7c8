//! What an edit means for an asset, for its reloads and for its dependents.
//!
//! An edited asset is always ready, and counts as required until it has been saved. So neither it
//! nor what it needs can be evicted, and the rules for eviction need not know of edits.

use super::{links, settle, step};
use crate::assets::machine::protocol::{Notice, RecordId};
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::edits::{Meanwhile, Phase};
use crate::assets::machine::state::records::{Resident, Stage};
use crate::assets::machine::state::remakes::Remake;
use crate::assets::machine::state::step::Step;
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::size::Kinds;
use crate::assets::{AssetError, AssetType, ErrorKind, Event, Size};
use alloc::vec::Vec;

/// The owner is about to change a ready asset.
pub(crate) fn begin(owners: &mut Owners, id: RecordId) -> Result<(), AssetError> {
    let record = &owners.records[id];
    if owners.records.indexed_hash(id).is_none() {
        // One that has no name goes with its last handle, so there is nothing to save it for.
        if record.resident().is_some_and(|resident| resident.is_inserted) {
            return Ok(());
        }
        let message = "it is from a mount that has been removed; request it again to edit it";
        return Err(record.error(ErrorKind::NotHeld, message));
    }
    if owners.recipes.is_save_of_generated(record.key()) {
        // It and the asset under its key would each save over the other's edits.
        let message = "it is a generated asset's file; to edit that, request it by its key";
        return Err(record.error(ErrorKind::Unsupported, message));
    }
    let was_reloading = record.is_reloading();
    owners.edits.changed(id);
    if was_reloading {
        skips_reload(owners, id);
    }
    // Its parts could be had only by decoding it again.
    for id in own_parts(owners, id).into_iter().chain([id]) {
        stop_reload(owners, id);
    }
    settle::catch_up(owners, id);
    Ok(())
}

fn own_parts(owners: &Owners, id: RecordId) -> Vec<RecordId> {
    let Owners { records, dependencies, .. } = owners;
    let is_own = |&child: &RecordId| {
        records[child].is_part() && records[child].key().path == records[id].key().path
    };
    dependencies.children_by(id, EdgeKinds::NEEDS).filter(is_own).collect()
}

fn stop_reload(owners: &mut Owners, id: RecordId) {
    let Stage::Reloading(resident) = *owners.records[id].stage() else { return };
    step::abort(owners, id);
    links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::OF_LOAD);
    owners.records.set_stage(id, Stage::Ready(Resident { is_cacheable: false, ..resident }));
    owners.dependencies.mark_rank_dirty(id);
    // They wait for the value that will now never come, or have been built on it.
    owners.scan.add_seed_for_dependents(owners.records[id].node().id);
}

/// The version before an edit is pinned, so the edit was made to a copy.
pub(crate) fn copied(owners: &mut Owners, id: RecordId) -> Size {
    let size = owners.records[id].size();
    owners.budget.ledger.give_up(size);
    owners.records.set_size(id, Size::ZERO);
    size
}

/// Charges an asset what it takes after a change, whether or not that fits.
pub(crate) fn resize(owners: &mut Owners, id: RecordId, size: Size) {
    let Owners { records, budget, edits, recipes, .. } = owners;
    let Stage::Ready(resident) = *records[id].stage() else {
        unreachable!("an edit ends any reload, and only the owner begins one");
    };
    budget.ledger.exchange(records[id].size(), size);
    records.set_size(id, size);
    records
        .set_stage(id, Stage::Ready(Resident { kinds: resident.kinds | size.kinds(), ..resident }));
    let key = records[id].key();
    if edits.contains(id) && key.is_whole_file() && recipes.saver_of(key.ty).is_some() {
        edits.note_save_size(size.only(Kinds::RAM));
        budget.ledger.set_aside(edits.room_to_leave());
    }
}

/// Whether a reload must pass over the asset, since it would replace an edit. If so, says so.
pub(crate) fn skips_reload(owners: &mut Owners, id: RecordId) -> bool {
    let Some(edited) = edited_with(owners, id) else { return false };
    if owners.edits.get(edited).is_some_and(|edit| !edit.has_skipped_reload) {
        owners.edits.update(edited, |edit| edit.has_skipped_reload = true);
        let node = owners.records[edited].node();
        let asset_type = AssetType::of_node(node);
        let event = Event::ReloadSkipped { id: node.id, path: node.title(), asset_type };
        owners.outbox.push(Notice::Event(event));
    }
    // Something else that went into it may have changed, so once saved it is read afresh.
    keep_from_cache(owners, id);
    true
}

/// The asset itself if it is edited, or else the edited whole whose value needs it as a part.
fn edited_with(owners: &Owners, id: RecordId) -> Option<RecordId> {
    if owners.edits.contains(id) {
        return Some(id);
    }
    if owners.edits.len() == 0 || !owners.records[id].is_part() {
        return None;
    }
    let key = owners.records[id].node().to_key().whole()?;
    let whole = owners.records.find(key.borrowed(), key.borrowed().hash())?;
    let is_needed = owners.dependencies.kinds(whole, id).has_any(EdgeKinds::NEEDS);
    (is_needed && owners.edits.contains(whole)).then_some(whole)
}

fn keep_from_cache(owners: &mut Owners, id: RecordId) {
    if let Stage::Ready(resident) = *owners.records[id].stage() {
        owners.records.set_stage(id, Stage::Ready(Resident { is_cacheable: false, ..resident }));
    }
}

/// Gives up an asset's unsaved edits, and has it loaded again.
pub(crate) fn discard(owners: &mut Owners, id: RecordId) {
    let Some(edit) = owners.edits.get(id) else { return };
    if let Phase::Running(_) = edit.phase {
        // What that save has may still land, and the file must not be read before it does.
        return owners.edits.update(id, |edit| edit.phase = Phase::Running(Meanwhile::Discarded));
    }
    end(owners, id);
    load_again(owners, id);
}

pub(crate) fn load_again(owners: &mut Owners, id: RecordId) {
    // A reload passes over inserted values. But the edit has overwritten the one that was
    // inserted, so it can only be undone by loading the asset like any other.
    let resident = owners.records[id].resident().expect("an edited asset is ready");
    let resident = Resident { is_inserted: false, is_cacheable: false, ..resident };
    owners.records.set_stage(id, Stage::Ready(resident));
    owners.scan.add_seed(owners.records[id].node().id);
}

/// The asset is no longer kept for the sake of an edit.
pub(crate) fn end(owners: &mut Owners, id: RecordId) {
    owners.edits.set(id, None);
    owners.budget.ledger.set_aside(owners.edits.room_to_leave());
    owners.dependencies.mark_rank_dirty(id);
}

pub(crate) fn remake_dependents(owners: &mut Owners, id: RecordId) {
    let id = owners.records[id].node().id;
    let newest_age = owners.loads.newest_age();
    owners.remakes.push(Remake { id, newest_age, next_parent: RecordId::FIRST });
}

/// Starts the remakes that need wait no longer. It burns fuel only for those that get further.
pub(crate) fn start_remakes(owners: &mut Owners, fuel: &mut Fuel) {
    for _ in 0..owners.remakes.len().min(Fuel::SLICE) {
        let mut remake = owners.remakes.pop().expect("each turn has its own");
        let Some(id) = owners.records.resolve(remake.id) else { continue };
        let mut next = owners.dependencies.next_parent(id, remake.next_parent);
        let is_free = |&parent: &RecordId| !is_worth_waiting_for(owners, parent, remake.newest_age);
        while let Some(parent) = fuel.take(|| next.filter(is_free)) {
            next = owners.dependencies.next_parent(id, parent.next());
        }
        match next {
            Some(parent) => {
                remake.next_parent = parent;
                owners.remakes.push(remake);
            }
            None => {
                fuel.burn(1);
                owners.scan.add_seed_for_dependents(remake.id);
            }
        }
    }
}

/// A first load may be far back in its queue, so it is waited for only if it is about to end.
fn is_worth_waiting_for(owners: &Owners, parent: RecordId, newest_age: u64) -> bool {
    owners.loads.get(parent).filter(|load| load.age() <= newest_age).is_some_and(|load| {
        owners.records[parent].is_reloading()
            || matches!(
                load.step(),
                Step::Running(_) | Step::Finishable(_) | Step::Finishing | Step::Publishable(_)
            )
    })
}
