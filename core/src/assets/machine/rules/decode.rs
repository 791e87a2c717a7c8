//! The second stage: lending loaders to decoders, and answering what they ask.

use super::links::{self, Admission};
use super::{commit, names, outcome, step};
use crate::assets::identity::request::Spec;
use crate::assets::machine::protocol::{Attempt, DecodeFuture, FileRange, Need, Polled};
use crate::assets::machine::protocol::{RecordId, Task, Which, Work};
use crate::assets::machine::state::Owners;
use crate::assets::machine::state::budget::ledger::Ledger;
use crate::assets::machine::state::dependencies::EdgeKinds;
use crate::assets::machine::state::loads::Loads;
use crate::assets::machine::state::outbox::Outbox;
use crate::assets::machine::state::records::Stage;
use crate::assets::machine::state::step::{Block, Fetch, FurtherFile, PollNote, Resume, Step};
use crate::assets::source::Payload;
use crate::assets::{AssetError, Size, UntypedId};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::task::Poll;

/// Lends up to `most` loads, most urgent first. Bring them all back with [`polled`].
pub(crate) fn take_tasks(owners: &mut Owners, most: usize, tasks: &mut Vec<Task>) {
    let Owners { records, loads, decoders, config, .. } = owners;
    if loads.lanes().runnable.is_empty() || !decoders.may_decode(config) {
        return;
    }
    decoders.began_tasks();
    for _ in 0..most.min(decoders.share_of(loads.lanes().runnable.len())) {
        let id = loads.lanes().runnable.first().expect("a share is at most all").record;
        let Step::Runnable(work) = loads.replace_step(id, Step::Running(PollNote::Quiet)) else {
            unreachable!("a load is in the lane for its step");
        };
        let key = records[id].node().to_key();
        let load = &loads[id];
        let is_generating = load.has_begun_generating;
        tasks.push(Task {
            attempt: load.attempt(),
            key,
            recipe: load.recipe(),
            work,
            is_generating,
        });
    }
}

pub(crate) fn polled(owners: &mut Owners, attempt: Attempt, polled: Polled) {
    if let Some(charge) = owners.decoders.take_abandoned(attempt) {
        return owners.outbox.trash(Box::new(polled), charge);
    }
    let id = attempt.record;
    let Step::Running(note) = owners.loads.take_step(id) else {
        unreachable!("an attempt that is lent out is running or abandoned");
    };
    match polled {
        Polled::Skipped(work) => owners.loads.set_step(id, Step::Runnable(work)),
        Polled::Pending(loader) => suspend(owners, id, loader, note),
        Polled::Done(Ok(decoded)) => commit::commit(owners, id, decoded),
        Polled::Done(Err(error)) => outcome::fail(owners, id, error, None),
    }
}

fn suspend(owners: &mut Owners, id: RecordId, loader: DecodeFuture, note: PollNote) {
    let step = match note {
        PollNote::Quiet => Step::Suspended(loader),
        PollNote::Woken => Step::Runnable(Work::Resume(loader)),
        PollNote::AskedForRoom(want) => Step::Blocked(Block::new(want, Resume::Decode(loader))),
        PollNote::AskedForFile(file) => {
            let mount = owners.routing.next(&file.path, None);
            let further = Some(Box::new(FurtherFile { file, loader }));
            Step::Readable(Fetch { further, ..Fetch::own_file(mount) })
        }
        PollNote::AskedForValue(child) => return await_value(owners, id, loader, child),
    };
    owners.loads.set_step(id, step);
}

fn await_value(owners: &mut Owners, id: RecordId, loader: DecodeFuture, child: RecordId) {
    owners.loads.set_step(id, Step::AwaitingValue(loader));
    if depend(owners, id, child, EdgeKinds::NEXT_NEEDS | EdgeKinds::AWAITED).is_some() {
        outcome::check_awaited(owners, id, child);
        names::fail_if_deadlocked(owners, id, child);
    }
}

/// Links a load to a dependency before its decoding has ended. `None` if a cycle has failed it.
fn depend(owners: &mut Owners, id: RecordId, child: RecordId, kinds: EdgeKinds) -> Option<()> {
    let Owners { records, dependencies, .. } = owners;
    if let Admission::Cycle(path) = links::admit(records, dependencies, id, child, Need::Required) {
        names::fail_cycle(owners, id, &path);
        return None;
    }
    links::link(records, dependencies, id, child, kinds);
    Some(())
}

/// The value that a new load may be built on, unless that is about to be found out of date.
pub(crate) fn newest_value(owners: &Owners, id: RecordId) -> Option<Which> {
    match (owners.records[id].stage(), owners.loads.step(id)) {
        _ if owners.scan.is_visiting(id) => None,
        (Stage::Ready(_), _) => Some(Which::Shown),
        (_, Some(Step::Staged)) => Some(Which::Staged(owners.loads[id].attempt())),
        _ => None,
    }
}

/// A future that is not ours wants the loader polled again.
pub(crate) fn wake(loads: &mut Loads, attempt: Attempt) {
    if !loads.is_current(attempt) {
        return;
    }
    let id = attempt.record;
    if let Some(note @ PollNote::Quiet) = loads[id].note_mut() {
        *note = PollNote::Woken;
    } else if let Step::Suspended(_) = loads[id].step()
        && let Step::Suspended(loader) = loads.take_step(id)
    {
        loads.set_step(id, Step::Runnable(Work::Resume(loader)));
    }
}

// The rest is for a running loader. `None` means that its attempt has been given up.

fn ask(loads: &mut Loads, id: RecordId, question: PollNote) {
    if let Some(note) = loads[id].note_mut() {
        *note = question;
    }
}

pub(crate) fn poll_reserve(
    loads: &mut Loads,
    ledger: &mut Ledger,
    attempt: Attempt,
    size: Size,
) -> Option<Poll<()>> {
    let id = loads.is_current(attempt).then_some(attempt.record)?;
    let want = loads[id].used + size;
    if step::try_charge(loads, ledger, id, want) {
        loads[id].used = want;
        return Some(Poll::Ready(()));
    }
    ask(loads, id, PollNote::AskedForRoom(want));
    Some(Poll::Pending)
}

/// Asks for `file` if it is given, and else takes the answer.
pub(crate) fn poll_file(
    loads: &mut Loads,
    outbox: &mut Outbox,
    attempt: Attempt,
    file: Option<FileRange>,
) -> Option<Poll<Result<Payload, AssetError>>> {
    let id = loads.is_current(attempt).then_some(attempt.record)?;
    let delivery = loads[id].delivery.take();
    let Some(file) = file else {
        return Some(delivery.map_or(Poll::Pending, |delivery| Poll::Ready(*delivery)));
    };
    // The loader stopped waiting for an earlier file, whose destructor is its source's code.
    if let Some(unclaimed) = delivery {
        outbox.trash(unclaimed, Size::ZERO);
    }
    ask(loads, id, PollNote::AskedForFile(file));
    Some(Poll::Pending)
}

/// Asks for the value of `child`. The `others` that the loader has named start loading beside it.
pub(crate) fn poll_value(
    owners: &mut Owners,
    attempt: Attempt,
    child: RecordId,
    others: &mut Vec<RecordId>,
) -> Option<Poll<()>> {
    let id = owners.loads.is_current(attempt).then_some(attempt.record)?;
    for other in others.drain(..) {
        depend(owners, id, other, EdgeKinds::RETAINED)?;
    }
    if newest_value(owners, child).is_none() {
        ask(&mut owners.loads, id, PollNote::AskedForValue(child));
        return Some(Poll::Pending);
    }
    // With this edge the child stays, and a change to it starts this load again.
    depend(owners, id, child, EdgeKinds::NEXT_NEEDS)?;
    owners.reloads.join(id, child);
    Some(Poll::Ready(()))
}

/// Names another asset, whose id stays good until decoding ends.
pub(crate) fn claim(owners: &mut Owners, attempt: Attempt, spec: &Spec) -> Option<UntypedId> {
    let id = owners.loads.is_current(attempt).then_some(attempt.record)?;
    let named = names::intern_spec(owners, spec);
    owners.records.claim(named);
    // Declaring a cycle may have failed the very load that asks.
    if owners.loads.is_current(attempt) {
        owners.loads[id].claims.push(named);
    } else {
        owners.records.unclaim(named);
    }
    Some(owners.records[named].node().id)
}
