//! Ranks, and the stages that follow from them.
//!
//! A change of wishes reaches the records a slice at a time, so ranks may lag behind handles.
//! Nothing is taken away on a rank's word alone: [`review`] first looks at the handles themselves.

use super::{commit, links, outcome, step};
use crate::assets::identity::node::{Hold, Node};
use crate::assets::identity::rank::{Class, Rank};
use crate::assets::machine::protocol::{Notice, RecordId};
use crate::assets::machine::state::budget::eviction::Candidate;
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::records::Stage;
use crate::assets::machine::state::step::Step;
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::size::Kinds;
use crate::assets::{ErrorKind, Size};
use alloc::boxed::Box;
use alloc::vec::Vec;

const SLIVER: u64 = 256;

/// Holds a record at `rank` or above.
pub(crate) fn hold(owners: &mut Owners, id: RecordId, rank: Rank) -> Hold {
    let hold = Hold::acquire_quietly(owners.records[id].node(), rank);
    owners.records.set_own(id, hold.node().held_rank());
    rerank(owners, id);
    hold
}

/// Works out a record's rank again, passes it down, and starts the record if it is now wanted.
pub(crate) fn rerank(owners: &mut Owners, id: RecordId) {
    let Some(record) = owners.records.get(id) else { return };
    let mut rank = record.own().max(owners.dependencies.inherited(id).unwrap_or(Rank::LOWEST));
    if record.is_reloading() {
        // Its batch waits for it, so it may neither be cancelled nor starve, nor be less urgent.
        rank = rank.max(record.rank().with_class(Class::Required));
        rank = rank.max(owners.reloads.batch_rank(id));
    }
    if !rank.is_required() && owners.edits.contains(id) {
        // Nothing else keeps it now, so it is saved, and must stay until then.
        owners.edits.ask(id);
        rank = rank.with_class(Class::Required);
    }
    if rank != record.rank() {
        if rank.is_wanted() && !rank.is_required() {
            owners.budget.note_unrest();
        }
        owners.records.set_rank(id, rank);
        if owners.loads.get(id).is_some() {
            owners.loads.set_rank(id, rank);
        }
        let Owners { records, dependencies, .. } = owners;
        // To begin again at each change might never reach the last children of a wide parent.
        if !dependencies.repeat_pass_later(id) {
            links::pass_rank(records, dependencies, id, RecordId::FIRST, &mut Fuel::fan());
        }
    }
    if rank.is_wanted() && matches!(owners.records[id].stage(), Stage::Unloaded) {
        enqueue(owners, id);
    }
    if is_needless_reload(owners, id) {
        // Its rank stays as it is, so nothing else would have it reviewed.
        owners.records.mark_state_dirty(id);
    } else if is_optional_reload(owners, id) {
        owners.reloads.may_be_optional.insert(id);
    }
}

fn enqueue(owners: &mut Owners, id: RecordId) {
    let record = &owners.records[id];
    if let Err(error) = owners.config.limits.check_path(record.key().path) {
        outcome::fail(owners, id, error, None);
    } else if let Some(error) = record.node().invalid() {
        outcome::fail(owners, id, record.error(ErrorKind::InvalidName, error), None);
    } else if record.is_part() {
        step::begin(owners, id);
        if owners.scan.is_searching() {
            // Its whole may be about to be reloaded, and to have the part then.
            step::defer(owners, id);
        } else {
            commit::follow(owners, id);
        }
    } else {
        let mount = step::first_mount(owners, id);
        owners.records.set_stage(id, Stage::Queued(mount));
    }
}

/// Brings ranks up to date. Any thread may, since this only starts things.
pub(crate) fn rerank_dirty(owners: &mut Owners, fuel: &mut Fuel) {
    while let Some(id) = fuel.take(|| owners.dependencies.take_rank_dirty()) {
        rerank(owners, id);
    }
}

/// Brings ranks up to date, and then stages. Only a tick may. Returns whether it got to the end.
pub(crate) fn settle(owners: &mut Owners, fuel: &mut Fuel) -> bool {
    loop {
        // Ranks go first, so that a child which changes parents is not cancelled in between.
        rerank_dirty(owners, fuel);
        if !fuel.remains() {
            return false;
        }
        let Owners { records, dependencies, loads, .. } = owners;
        let next = records.take_state_dirty().or_else(|| dependencies.take_state_dirty());
        let Some(id) = next.or_else(|| loads.take_state_dirty()) else { return true };
        fuel.burn(1);
        review(owners, id, fuel);
    }
}

/// Takes in some more of what has happened: to handles, and to the ends of wide fans.
pub(crate) fn hear(owners: &mut Owners, fuel: &mut Fuel) {
    let mut heard = Vec::new();
    fuel.burn(owners.nodes.hear(Fuel::SLICE, |node| heard.push(node)));
    heard.into_iter().for_each(|node| hear_node(owners, node));

    let mut for_ranks = Fuel::slice();
    while let Some((parent, from)) = for_ranks.take(|| owners.dependencies.next_unpassed()) {
        let Owners { records, dependencies, .. } = owners;
        links::pass_rank(records, dependencies, parent, from, &mut for_ranks);
    }
    let mut for_outcomes = Fuel::slice();
    while let Some((child, from)) = for_outcomes.take(|| owners.dependencies.next_untold()) {
        outcome::tell_parents(owners, child, from, &mut for_outcomes);
    }
    fuel.burn(for_ranks.burnt() + for_outcomes.burnt());
}

fn hear_node(owners: &mut Owners, node: Node) {
    let Some(id) = owners.records.resolve(node.id) else {
        // It was listed while its record was being forgotten, and may hold a user's settings.
        return owners.outbox.trash(Box::new(node), Size::ZERO);
    };
    let mut own = node.held_rank();
    if node.holders() == 0 {
        node.forget_held_rank();
        own = own.with_class(Class::Unwanted);
        // It was in use just now, so it goes to the back of the eviction order.
        owners.budget.eviction.set(id, None);
    }
    owners.records.set_own(id, own);
    rerank(owners, id);
}

/// Brings one record's rank up to date, even if its handles have not been heard yet.
pub(crate) fn catch_up(owners: &mut Owners, id: RecordId) {
    let node = owners.records[id].node();
    if node.holders() > 0 && node.held_rank() > owners.records[id].own() {
        owners.records.set_own(id, node.held_rank());
    }
    rerank(owners, id);
}

/// Starts, stops, drops or lists a record, as its rank calls for.
pub(crate) fn review(owners: &mut Owners, id: RecordId, fuel: &mut Fuel) {
    if owners.records.get(id).is_none() {
        return;
    }
    if is_needless_reload(owners, id) {
        give_up_reload(owners, id, fuel);
    }
    catch_up(owners, id);
    let record = &owners.records[id];
    let is_out_of_date = matches!(record.stage(), Stage::Ready(resident) if !resident.is_cacheable);
    if is_out_of_date && !record.rank().is_required() && owners.dependencies.needed_by(id) == 0 {
        fuel.burn(owners.dependencies.children(id).count());
        outcome::evict(owners, id);
    }
    if !owners.records[id].rank().is_wanted() {
        owners.budget.forget_displacement(id);
        release(owners, id, fuel);
    }
    owners.budget.eviction.set(id, candidate(owners, id));
}

/// Whether the record is required only because it is being reloaded.
fn is_optional_reload(owners: &Owners, id: RecordId) -> bool {
    let Owners { records, dependencies, .. } = owners;
    let record = &records[id];
    // Until its last handle has been heard, an evicted record would queue again.
    let is_held = || record.node().holders() > 0 || record.own().is_wanted();
    record.is_reloading()
        && !is_held()
        && dependencies.needed_by(id) == 0
        && !dependencies.inherited(id).is_some_and(Rank::is_required)
}

/// Whether, besides, nothing wants it at all.
fn is_needless_reload(owners: &Owners, id: RecordId) -> bool {
    is_optional_reload(owners, id)
        && !owners.dependencies.inherited(id).is_some_and(Rank::is_wanted)
}

/// Has one optional reload give way, as the last thing before the budget is passed. Returns whether
/// there was one, or the fuel ran out.
pub(crate) fn give_up_an_optional_reload(owners: &mut Owners, fuel: &mut Fuel) -> bool {
    while let Some(id) = fuel.take(|| owners.reloads.may_be_optional.pop()) {
        if owners.records.get(id).is_some() && is_optional_reload(owners, id) {
            give_up_reload(owners, id, fuel);
            owners.records.mark_state_dirty(id);
            return true;
        }
    }
    !fuel.remains()
}

/// Drops both versions of an optional reload. To wait for its batch would take room that the budget
/// has promised to what is required.
fn give_up_reload(owners: &mut Owners, id: RecordId, fuel: &mut Fuel) {
    let resident = owners.records[id].resident().expect("a reload keeps its old value");
    fuel.burn(owners.dependencies.children(id).count());
    step::abort(owners, id);
    owners.records.set_stage(id, Stage::Ready(resident));
    outcome::evict(owners, id);
    // Its next load must not wait for the room that the old version took.
    owners.records.set_size(id, Size::ZERO);
}

/// Undoes whatever a record that nothing wants has begun, apart from a value for the cache.
fn release(owners: &mut Owners, id: RecordId, fuel: &mut Fuel) {
    match owners.records[id].stage() {
        Stage::Ready(_) => return,
        // Once the parent lets go, this is reviewed again.
        _ if has_parent_built_on_it(owners, id) => return,
        // Its last children are still to be let go, after which it is reviewed again.
        Stage::Group if owners.dependencies.has_children(id) => return,
        Stage::Group | Stage::Unloaded => {}
        _ => {
            fuel.burn(owners.dependencies.children(id).count());
            step::reset(owners, id);
        }
    }
    // A loader that has named it is about to make it wanted, with what it declares.
    if owners.records.is_claimed(id) {
        return;
    }
    links::unlink(&mut owners.records, &mut owners.dependencies, id, EdgeKinds::ALL);
    // A handle that was dropped in the inbox's backlog only finds a stale id there.
    if !owners.dependencies.has_parents(id) {
        owners.dependencies.forget(id);
        owners.outbox.push(Notice::Forgotten(owners.records.forget(id)));
    }
}

/// Whether a parent has taken the record's staged value or its error as final. Should the parent be
/// wanted again before its own review, it would never hear that the record had started afresh.
fn has_parent_built_on_it(owners: &Owners, id: RecordId) -> bool {
    let Owners { records, dependencies, loads, .. } = owners;
    match (records[id].stage(), loads.step(id)) {
        (_, Some(Step::Staged)) => dependencies.needed_by(id) > 0,
        // A parent that has a value may stay in the cache, and so never let go.
        (Stage::Failed(_), _) => dependencies.parents(id).any(|(parent, kinds)| {
            kinds.has_any(EdgeKinds::RETAINED) && records[parent].resident().is_none()
        }),
        _ => false,
    }
}

/// What the record's going would free, if it may go.
pub(crate) fn candidate(owners: &Owners, id: RecordId) -> Option<Candidate> {
    let record = owners.records.get(id).filter(|record| !record.rank().is_required())?;
    let is_wanted = record.rank().is_wanted();
    let (size, listed) = match (record.stage(), owners.loads.get(id)) {
        (Stage::Loading, Some(load)) if is_wanted && !load.charge().is_zero() => {
            (load.charge(), load.charge().kinds())
        }
        // One that is wanted goes only for bytes of its own, or it could come and go for ever.
        (Stage::Ready(_), _) if is_wanted => (record.size(), record.size().kinds()),
        (Stage::Ready(_), _) if owners.dependencies.needed_by(id) > 0 => {
            (record.size(), Kinds::NONE)
        }
        // An empty asset still has a record, which is in RAM.
        (Stage::Ready(resident), _) if resident.kinds.is_empty() => (Size::ZERO, Kinds::RAM),
        (Stage::Ready(resident), _) => (record.size(), resident.kinds),
        _ => return None,
    };
    // To read a file again for the sake of a sliver of what its asset will take is a poor trade, so
    // detail that waits for room keeps such a file for longer than any other detail stays.
    let holds_a_sliver = listed == Kinds::RAM
        && record.rank().class() == Class::Detail
        && owners.loads.get(id).is_some_and(|load| load.want().scaled(1, SLIVER).covers(size));
    let rank = if holds_a_sliver { Rank::new(Class::Detail, i32::MAX) } else { record.rank() };
    Some(Candidate { rank, size, listed })
}

/// Whether a flood of changes is still being taken in, which may well be of handles being dropped.
pub(crate) fn is_flooded(owners: &Owners) -> bool {
    let mut wide = owners.dependencies.passing();
    owners.nodes.has_backlog() || wide.any(|parent| !owners.records[parent].rank().is_wanted())
}

/// Whether every wish that has been made has had its effect.
pub(crate) fn is_settled(owners: &Owners) -> bool {
    owners.nodes.has_heard_all()
        && owners.dependencies.is_settled()
        && owners.records.is_settled()
        && owners.loads.is_settled()
}
