//! Starting saves, and what their ends lead to.

use super::edit;
use crate::assets::machine::protocol::{RecordId, SaveOrder, SourceId};
use crate::assets::machine::state::edits::{MOST_SAVES, Meanwhile, Phase, Progress};
use crate::assets::machine::state::inputs::Inputs;
use crate::assets::machine::state::records::{Resident, Stage};
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::size::Kinds;
use crate::assets::{AssetError, AssetPath, AssetType, ErrorKind, Event, Size};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use core::time::Duration;

const LONGEST_BACKOFF: Duration = Duration::from_secs(8);

/// What to do with a save that does not fit the budget.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Shortage {
    /// It waits, since room is still being made.
    Wait,
    /// It goes over the budget, alone. To lose an edit would be worse.
    GoAlone,
    /// The manager is going, and this is its last try, so the sinks get every save now.
    Ignore,
}

/// Asks for a save of every edited asset.
pub(crate) fn ask_all(owners: &mut Owners) {
    if let Some(earlier) = owners.edits.first_failure.take() {
        owners.outbox.trash(Box::new(earlier), Size::ZERO);
    }
    owners.edits.extend_overdue(owners.clock.awake());
    for id in owners.edits.ids().collect::<Vec<_>>() {
        owners.edits.ask_afresh(id);
    }
}

/// Asks once more for the saves that have failed, or have been held up by others.
pub(crate) fn ask_failed(owners: &mut Owners) {
    let is_running =
        |id| owners.edits.get(id).is_some_and(|it| matches!(it.phase, Phase::Running(_)));
    for id in owners.edits.ids().filter(|&id| !is_running(id)).collect::<Vec<_>>() {
        owners.edits.ask_afresh(id);
    }
}

/// Reports the saves whose sinks are silent, and lets those whose back-off is over try again.
pub(crate) fn keep_time(owners: &mut Owners, fuel: &mut Fuel) {
    let timeout = owners.config.timeout;
    while let Some(id) = fuel.take(|| owners.edits.next_overdue(owners.clock.awake(), timeout)) {
        let message = format!("the sink was silent for {timeout:?}");
        report(owners, id, owners.records[id].error(ErrorKind::TimedOut, message));
    }
    while let Some(id) = fuel.take(|| owners.edits.retry_due(owners.clock.now())) {
        owners.edits.make_due(id);
    }
}

/// Starts the saves that are due, oldest first, while there are slots and room.
pub(crate) fn start(
    owners: &mut Owners,
    shortage: Shortage,
    orders: &mut Vec<SaveOrder>,
    fuel: &mut Fuel,
) {
    while fuel.remains()
        && let Some(id) = owners.edits.first_due()
    {
        let order = match order_for(owners, id) {
            Ok(order) => order,
            Err(error) => {
                fuel.burn(1);
                failed(owners, id, error);
                continue;
            }
        };
        // The length of the file is not known yet, and is seldom more than the asset takes.
        let charge = owners.records[id].size().only(Kinds::RAM);
        // A sink that is stuck holds up only its own saves.
        let sink = SourceId(order.sink.id);
        let running = owners.edits.running().iter();
        let ahead =
            running.filter(|save| save.sink == sink || save.progress != Progress::Overdue).count();
        let has_slot = ahead < MOST_SAVES;
        let can_start = has_slot && owners.budget.ledger.fits_save(charge);
        if !can_start && shortage != Shortage::Ignore {
            if owners.edits.has_live_save() || (has_slot && shortage == Shortage::Wait) {
                return;
            }
            // Each would be waited for in turn, for a whole timeout.
            let is_awaited = owners.edits.get(id).is_some_and(|edit| edit.is_awaited);
            if !has_slot || (is_awaited && ahead > 0) {
                fuel.burn(1);
                let error =
                    owners.records[id].error(ErrorKind::TimedOut, "earlier saves are stuck");
                failed(owners, id, error);
                continue;
            }
        }
        fuel.burn(2);
        owners.edits.begin_save(id, sink, charge);
        recharge(owners, Size::ZERO, charge);
        orders.push(order);
    }
}

fn order_for(owners: &Owners, id: RecordId) -> Result<SaveOrder, AssetError> {
    let record = &owners.records[id];
    let Some(saver) = owners.recipes.saver_of(record.key().ty) else {
        let name = record.key().ty.name();
        let message = format!("no saver encodes {name}; add one with `AssetsBuilder::saver`");
        return Err(record.error(ErrorKind::NoSaver, message));
    };
    if !record.key().is_whole_file() {
        let message = "a part, a range or an asset with settings cannot stand for its whole file";
        return Err(record.error(ErrorKind::NoSaver, message));
    }
    if let Some(error) = record.node().invalid() {
        return Err(record.error(ErrorKind::NoSaver, error));
    }
    let path = real_name(owners, id);
    owners.config.limits.check_path(&path)?;
    let Some(sink) = owners.routing.sink_for(&path).cloned() else {
        let message = "no sink is mounted over this path; add one with `AssetsBuilder::mount_sink`";
        return Err(record.error(ErrorKind::NotFound, message));
    };
    Ok(SaveOrder { id: record.node().id, saver, path, sink })
}

/// The name of the asset's file, which its request may have misspelled. To save under that would
/// make a second file, and the two spellings would each find their own.
fn real_name(owners: &Owners, id: RecordId) -> AssetPath {
    let requested = owners.records[id].node().path();
    let inputs = owners.records.inputs(id).map_or(&[][..], Inputs::as_slice);
    let mut names = inputs.iter().map(|input| &input.path).filter(|&name| *name != requested);
    let fold = |name: &str| owners.recipes.fold_save_name(name);
    let actual = names.find(|name| fold(name) == fold(&requested));
    actual.cloned().unwrap_or(requested)
}

fn recharge(owners: &mut Owners, before: Size, after: Size) {
    owners.budget.ledger.exchange(before, after);
    owners.budget.ledger.set_aside(owners.edits.room_to_leave());
}

/// A save's bytes are on their way to its sink. Any thread may.
pub(crate) fn encoded(owners: &mut Owners, id: RecordId, len: u64) {
    let before = owners.edits.encoded(id, Size::ram(len), owners.clock.awake());
    recharge(owners, before, Size::ram(len));
}

/// A save has ended, and its bytes are free. Any thread may, since this evicts nothing itself.
pub(crate) fn ended(owners: &mut Owners, id: RecordId, result: Result<(), AssetError>) {
    let save = owners.edits.end_save(id, owners.clock.awake());
    recharge(owners, save.charge, Size::ZERO);
    let Some(Phase::Running(meanwhile)) = owners.edits.get(id).map(|edit| edit.phase) else {
        unreachable!("an asset stays edited while it is being saved");
    };
    match result {
        Ok(()) => succeeded(owners, id, save.sink),
        Err(error) => match meanwhile {
            Meanwhile::Nothing | Meanwhile::Changed => return failed(owners, id, error),
            // The version that has been asked for is yet to have its own try.
            Meanwhile::ChangedAndAsked => report(owners, id, error),
            Meanwhile::Discarded => owners.outbox.trash(Box::new(error), Size::ZERO),
        },
    }
    match meanwhile {
        Meanwhile::Nothing => edit::end(owners, id),
        Meanwhile::Discarded => {
            edit::end(owners, id);
            edit::load_again(owners, id);
        }
        Meanwhile::Changed | Meanwhile::ChangedAndAsked => {
            owners.edits.update(id, |edit| {
                edit.phase = Phase::Unasked;
                edit.is_awaited = false;
            });
            if meanwhile == Meanwhile::ChangedAndAsked {
                owners.edits.ask(id);
            }
            // If it has been released, this asks for the save.
            owners.dependencies.mark_rank_dirty(id);
        }
    }
}

fn succeeded(owners: &mut Owners, id: RecordId, sink: SourceId) {
    let resident = owners.records[id].resident().expect("an edited asset is ready");
    let resident = Resident { mount: Some(sink), is_inserted: false, ..resident };
    owners.records.set_stage(id, Stage::Ready(resident));
    owners.routing.forget_verdict(id);
    let node = owners.records[id].node();
    let asset_type = AssetType::of_node(node);
    owners.outbox.saved(Event::Saved { id: node.id, path: node.title(), asset_type });
}

/// Keeps the asset, and has its save tried again, ever less often.
fn failed(owners: &mut Owners, id: RecordId, error: AssetError) {
    let failures = owners.edits.get(id).map_or(0, |edit| edit.failures);
    let delay = owners.config.backoff.saturating_mul(1 << failures.min(16)).min(LONGEST_BACKOFF);
    // With no delay at all, a tick would try again for as long as its allowance lasts.
    let until = owners.clock.now().saturating_add(delay.max(Duration::from_millis(1)));
    owners.edits.update(id, |edit| {
        edit.failures = failures.saturating_add(1);
        edit.phase = match error.kind() {
            ErrorKind::NoSaver => Phase::Unsavable,
            _ => Phase::BackingOff(until),
        };
    });
    if error.kind() == ErrorKind::Transient && failures < owners.config.retries {
        owners.outbox.trash(Box::new(error), Size::ZERO);
    } else {
        report(owners, id, error);
    }
}

/// Says that a save has failed, once for each time that it was asked for.
fn report(owners: &mut Owners, id: RecordId, error: AssetError) {
    if !owners.edits.get(id).is_some_and(|edit| edit.is_awaited) {
        return owners.outbox.trash(Box::new(error), Size::ZERO);
    }
    owners.edits.update(id, |edit| edit.is_awaited = false);
    owners.edits.first_failure.get_or_insert_with(|| error.clone());
    let node = owners.records[id].node();
    let asset_type = AssetType::of_node(node);
    owners.outbox.tell(Event::SaveFailed { id: node.id, error, asset_type });
}
