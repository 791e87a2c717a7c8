//! Making and removing edges, so that each passes its parent's rank and none closes a cycle.

use crate::assets::identity::rank::Class;
use crate::assets::machine::protocol::{Need, RecordId};
use crate::assets::machine::state::Fuel;
use crate::assets::machine::state::dependencies::{Dependencies, EdgeKinds};
use crate::assets::machine::state::records::{Records, Stage};
use alloc::vec::Vec;

/// Changes the reasons for one edge.
pub(crate) fn edit(
    records: &mut Records,
    dependencies: &mut Dependencies,
    parent: RecordId,
    child: RecordId,
    change: impl FnOnce(EdgeKinds) -> EdgeKinds,
) {
    let rank = records[parent].rank();
    let mut remains = false;
    let old = dependencies.update(parent, child, rank, |kinds| {
        let kinds = change(kinds);
        remains = kinds != EdgeKinds::NONE;
        kinds
    });
    // A child that is left in the cache keeps the priority of the last parent to let it go.
    let lets_go = old.rank.is_wanted() && !(remains && rank.is_wanted());
    if lets_go && !records[child].own().is_wanted() {
        records.set_own(child, rank.with_class(Class::Unwanted));
    }
}

/// Adds reasons to an edge. The caller has ruled out a cycle.
pub(crate) fn link(
    records: &mut Records,
    dependencies: &mut Dependencies,
    parent: RecordId,
    child: RecordId,
    added: EdgeKinds,
) {
    edit(records, dependencies, parent, child, |kinds| kinds | added);
}

/// Changes the reasons for all of an asset's edges, whose number the limits bound.
pub(crate) fn edit_all(
    records: &mut Records,
    dependencies: &mut Dependencies,
    parent: RecordId,
    change: impl Fn(EdgeKinds) -> EdgeKinds,
) {
    let changed = dependencies.children(parent).filter(|&(_, kinds)| change(kinds) != kinds);
    for child in changed.map(|(child, _)| child).collect::<Vec<_>>() {
        edit(records, dependencies, parent, child, &change);
    }
}

/// Takes these reasons from all of an asset's edges.
pub(crate) fn unlink(
    records: &mut Records,
    dependencies: &mut Dependencies,
    parent: RecordId,
    removed: EdgeKinds,
) {
    edit_all(records, dependencies, parent, |kinds| kinds.without(removed));
}

/// Passes a parent's rank to its children from `from` on, and notes where the fuel ran out. A
/// group that has been dropped lets go of them instead.
pub(crate) fn pass_rank(
    records: &mut Records,
    dependencies: &mut Dependencies,
    parent: RecordId,
    from: RecordId,
    fuel: &mut Fuel,
) {
    let record = &records[parent];
    let is_dropped = matches!(record.stage(), Stage::Group) && !record.rank().is_wanted();
    let removed = if is_dropped { EdgeKinds::ALL } else { EdgeKinds::NONE };
    let mut next = dependencies.next_child(parent, from);
    while let Some(child) = fuel.take(|| next) {
        edit(records, dependencies, parent, child, |kinds| kinds.without(removed));
        next = dependencies.next_child(parent, child.next());
    }
    dependencies.set_unpassed(parent, next);
    if is_dropped && next.is_none() {
        records.mark_state_dirty(parent);
    }
}

/// Whether `top` leads to `bottom` over edges of any kind.
pub(crate) fn reaches(dependencies: &Dependencies, top: RecordId, bottom: RecordId) -> bool {
    dependencies.path(top, bottom, |_, _| true).is_some()
}

pub(crate) enum Admission {
    Allowed,
    /// The edge is optional, and is left out since it would close a cycle.
    LeftOut,
    /// The loop, from the child round to the parent.
    Cycle(Vec<RecordId>),
}

/// Decides on a new edge. A cycle through an optional dependency is opened there.
pub(crate) fn admit(
    records: &mut Records,
    dependencies: &mut Dependencies,
    parent: RecordId,
    child: RecordId,
    need: Need,
) -> Admission {
    if need == Need::Optional {
        let is_cycle = reaches(dependencies, child, parent);
        return if is_cycle { Admission::LeftOut } else { Admission::Allowed };
    }
    loop {
        // What an old value needed says nothing of the new one: an edit may reverse a dependency.
        // Should the reload fail, the edges of its new values go again.
        let in_future = |parent: RecordId, kinds: EdgeKinds| match records[parent].stage() {
            Stage::Reloading(_) => kinds.without(EdgeKinds::NEEDS),
            _ => kinds,
        };
        let counts = |parent, kinds| in_future(parent, kinds).is_dependency();
        let Some(path) = dependencies.path(child, parent, counts) else {
            return Admission::Allowed;
        };
        let mut edges = path.iter().copied().zip(path[1..].iter().copied());
        match edges.find(|&(from, to)| in_future(from, dependencies.kinds(from, to)).is_weak()) {
            // The id in that parent's value stays good while the child is held for other reasons.
            Some((from, to)) => {
                edit(records, dependencies, from, to, |kinds| kinds.without(EdgeKinds::WEAK));
            }
            None => return Admission::Cycle(path),
        }
    }
}
