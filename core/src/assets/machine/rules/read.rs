//! The first stage: starting reads, and what their answers lead to.

use super::{commit, outcome, step};
use crate::assets::identity::rank::Rank;
use crate::assets::machine::protocol::{Decoded, Effects, FileRange, RecordId};
use crate::assets::machine::protocol::{SourceId, Work};
use crate::assets::machine::state::flights::Purpose;
use crate::assets::machine::state::inputs::{Input, Supply};
use crate::assets::machine::state::lanes::{Lane, Turn};
use crate::assets::machine::state::records::{Record, Stage};
use crate::assets::machine::state::step::{Block, Fetch, ReadId, Resume, Step};
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::source::{Answer, Payload, ReadPolicy, Route, Spelling};
use crate::assets::{AssetError, ErrorKind, Memory, Read, Size, SourceError};
use alloc::boxed::Box;
use alloc::collections::BinaryHeap;
use alloc::format;
use core::cmp::Reverse;
use core::time::Duration;

/// While memory is plentiful each read starts with this much charged, so that the thread reading
/// a small file never needs the lock to reserve it.
const CREDIT: u64 = 16 << 10;

/// With this many loads waiting for a tick, only more urgent ones start. It is more than a tick
/// shows, so that throughput does not depend on the frame rate.
const MOST_ENDED: usize = 1 << 14;

/// A source that asks for a longer pause is tried sooner, so that its loads do fail in the end.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

/// The mounts for which a load or a request is waiting. One may be given twice.
fn waited_for(owners: &Owners) -> impl Iterator<Item = Option<SourceId>> {
    owners.loads.lanes().readable_mounts().chain(owners.records.queued_mounts())
}

pub(crate) fn can_start(owners: &Owners) -> bool {
    waited_for(owners).any(|mount| next_for(owners, mount).is_some())
}

/// Starts reads wherever there are slots, most urgent first.
pub(crate) fn start_reads(owners: &mut Owners, effects: &mut Effects, fuel: &mut Fuel) {
    let bid = |owners: &Owners, mount| Some((next_for(owners, mount)?.0, Reverse(mount)));
    let mut bids: BinaryHeap<_> = waited_for(owners).filter_map(|at| bid(owners, at)).collect();
    while fuel.remains()
        && let Some((_, Reverse(mount))) = bids.pop()
    {
        while fuel.remains()
            && let Some((rank, id)) = next_for(owners, mount)
        {
            if bids.peek().is_some_and(|&(best, _)| best > rank) {
                bids.push((rank, Reverse(mount)));
                break;
            }
            // A read costs the thread that starts it about twice what other bookkeeping does.
            fuel.burn(2);
            if let Stage::Queued(_) = owners.records[id].stage() {
                step::begin(owners, id);
                if let Some(fetch) = prepare(owners, id, mount) {
                    dispatch(owners, id, fetch, effects);
                }
            } else if let Step::Readable(fetch) = owners.loads.take_step(id) {
                dispatch(owners, id, fetch, effects);
            }
        }
    }
}

/// The most urgent load or request that waits for `mount`, if it can be given a slot.
fn next_for(owners: &Owners, mount: Option<SourceId>) -> Option<(Rank, RecordId)> {
    let started = owners.loads.lanes().first_readable(mount);
    let queued = owners.records.first_queued(mount).filter(|&id| may_begin(owners, id));
    let queued = queued.map(|id| (owners.records[id].rank(), id));
    // Among equals the last is the maximum, and a load that has begun goes before a new one.
    let both = queued.into_iter().chain(started.map(|turn| (turn.rank(), turn.record)));
    let (rank, id) = both.max_by_key(|&(rank, _)| rank)?;
    // What waits for a mount that is gone only has to find its way to another.
    let has_slot = mount.filter(|&mount| owners.routing.is_mounted(mount)).is_none_or(|mount| {
        owners.flights.admits(mount, owners.routing.len(), rank, &owners.config)
    });
    has_slot.then_some((rank, id))
}

/// Whether the later stages can take a new load.
fn may_begin(owners: &Owners, id: RecordId) -> bool {
    let record = &owners.records[id];
    let lanes = owners.loads.lanes();
    let reads = owners.config.reads_per_source;
    let is_full = |lane: &Lane, most: usize| {
        lane.len() >= most && lane.first().is_some_and(|first| first.rank() >= record.rank())
    };
    if !record.rank().is_wanted()
        || is_full(&lanes.runnable, 2 * reads)
        || is_full(&lanes.ended, MOST_ENDED)
    {
        return false;
    }
    // Behind loads that wait for room, a read of unknown size would only be refused. One of known
    // size costs nothing to line up, which lets a tick make room for many at once.
    owners.budget.ledger.fits(lanes.earmarked_before(Turn::last_of(record.rank())))
        || (!record.size().is_zero() && lanes.blocked.len() < reads)
}

/// Finds the recipe for the load of a whole file. Unless that fails the load, or it must first be
/// found to have room, returns the search for its file, which is to begin at `mount`.
pub(crate) fn prepare(owners: &mut Owners, id: RecordId, mount: Option<SourceId>) -> Option<Fetch> {
    let record = &owners.records[id];
    match owners.recipes.for_whole(record.key()) {
        Ok(recipe) => owners.loads.set_recipe(id, recipe),
        Err(message) => {
            outcome::fail(owners, id, record.error(ErrorKind::NoLoader, message), None);
            return None;
        }
    }
    let load = &owners.loads[id];
    let was_displaced = owners.budget.displacement(id).is_some() && !record.rank().is_required();
    if was_displaced || owners.loads.must_keep_order(load.turn()) {
        let block = Block::new(load.expected, Resume::Read(Fetch::own_file(mount)));
        owners.loads.set_step(id, Step::Starved(block));
        return None;
    }
    Some(Fetch::own_file(mount))
}

fn file_of(record: &Record, fetch: &Fetch) -> FileRange {
    match &fetch.further {
        Some(further) => further.file.clone(),
        None => FileRange { path: record.node().path(), range: record.key().range() },
    }
}

/// Gives the load's read to its source, for which it has a slot.
fn dispatch(owners: &mut Owners, id: RecordId, mut fetch: Fetch, effects: &mut Effects) {
    let file = file_of(&owners.records[id], &fetch);
    let has_file = fetch.further.is_some() || owners.loads[id].recipe().has_file();
    let Some(mount) = owners.routing.next(&file.path, fetch.missed).filter(|_| has_file) else {
        if can_generate(owners, id, &fetch) {
            return generate(owners, id, fetch);
        }
        return deliver(owners, id, fetch, Err(Route::uncovered()));
    };
    if fetch.mount.replace(mount) != Some(mount) {
        // The mounts have changed, so its slot is at the wrong source.
        return owners.loads.set_step(id, Step::Readable(fetch));
    }
    let Owners { loads, budget, flights, .. } = owners;
    // Room is taken only now, so that loads in line for a slow source keep none from the others.
    if fetch.further.is_none() {
        let want = loads[id].expected;
        if !step::try_charge(loads, &mut budget.ledger, id, want) {
            return loads.set_step(id, Step::Blocked(Block::new(want, Resume::Read(fetch))));
        }
        // With the budget quite full, the read would only be refused and have to be made again.
        let guess = Size::ram(flights.typical_len(mount)).min(budget.ledger.tenth());
        let is_unknown = loads[id].charge().is_zero() && !fetch.has_guessed;
        if is_unknown && !step::may_take(loads, &budget.ledger, loads[id].turn(), guess) {
            fetch.has_guessed = true;
            return loads
                .set_step(id, Step::Blocked(Block { want, guess, then: Resume::Read(fetch) }));
        }
        loads[id].mount = Some(mount);
    }
    if loads.lanes().blocked.is_empty() && budget.ledger.is_roomy(CREDIT) {
        let charge = loads[id].charge().max(loads[id].used + Size::ram(CREDIT));
        loads.set_charge(id, charge, &mut budget.ledger);
    }
    let load = &loads[id];
    let granted = (load.charge() - load.used).get(Memory::Ram);
    let purpose = Purpose::Load(load.attempt(), load.turn().rank());
    let signal = flights.start(purpose, mount);
    loads.set_step(id, Step::Reading(fetch, ReadId(signal.id)));
    let mount = owners.routing.get(mount).expect("the routing has just given it");
    let offset = file.path.below(&mount.prefix).expect("the mount covers the path");
    let policy = policy(owners, &owners.records[id], &file.path);
    let read = Read::new(signal, file.path, offset, file.range, policy, granted);
    effects.add_read(mount, read);
}

/// Whether a generator stands in for the file that is sought, should no mount have it.
fn can_generate(owners: &Owners, id: RecordId, fetch: &Fetch) -> bool {
    fetch.further.is_none() && owners.loads[id].recipe().generator().is_some()
}

/// Lines the load up for its generator, once there is room for what it is known to take.
fn generate(owners: &mut Owners, id: RecordId, mut fetch: Fetch) {
    let first_mount = step::first_mount(owners, id);
    let Owners { loads, budget, .. } = owners;
    let want = loads[id].expected;
    if !step::try_charge(loads, &mut budget.ledger, id, want) {
        fetch.mount = None;
        return loads.set_step(id, Step::Blocked(Block::new(want, Resume::Read(fetch))));
    }
    // It stands for the lack of a file in this world's saves, and must not outlast those.
    loads[id].mount = first_mount;
    loads[id].has_begun_generating = true;
    loads.set_step(id, Step::Runnable(Work::Generate));
}

/// How the file at `path` is to be read for a record.
pub(crate) fn policy(owners: &Owners, record: &Record, path: &str) -> ReadPolicy {
    let config = &owners.config;
    let spelling = if record.key().generator_key().is_some() && record.key().path == path {
        // Code made the name, so one that is nearly the same is another key's.
        Spelling::Exact
    } else if config.strict_names {
        Spelling::Strict
    } else {
        Spelling::Lenient
    };
    ReadPolicy {
        max_size: config.limits.file_size(),
        spelling,
        needs_fresh: owners.reloaded.covers(path),
    }
}

/// A source asks that a read may hold `total` bytes.
pub(crate) fn reserve(owners: &mut Owners, read: ReadId, total: u64) -> bool {
    // A probe is refused too. That its source asks is all that it was to find out.
    let Some(Purpose::Load(attempt, _)) = owners.flights.get(read).map(|at| at.purpose) else {
        return false;
    };
    let Owners { loads, budget, .. } = owners;
    let load = &loads[attempt.record];
    let charge = load.charge().max(load.used + Size::ram(total));
    // A refusal throws the read away, so only a real lack of room is a reason for one.
    let has_room = step::has_room(loads, &budget.ledger, load.turn(), charge - load.charge());
    if has_room {
        loads.set_charge(attempt.record, charge, &mut budget.ledger);
    }
    has_room
}

pub(crate) fn answer(owners: &mut Owners, answer: Answer) {
    let len = answer.result.as_ref().ok().map(|&(_, len)| len);
    let flight = owners.flights.land(ReadId(answer.id), len, owners.clock.awake());
    let charge = match flight.map(|flight| (flight.purpose, flight.mount)) {
        Some((Purpose::Load(attempt, _), _)) => return answer_load(owners, attempt.record, answer),
        Some((Purpose::Abandoned(charge, _), _)) => charge,
        Some((Purpose::Probe(id), mount)) => {
            if answer.result.as_ref().is_err_and(is_transient) {
                owners.outages.probe_failed(mount, owners.clock.now());
            } else {
                owners.outages.probe_answered(mount, owners.clock.now());
                if let Some(id) = owners.records.resolve(id) {
                    revive(owners, id, mount);
                }
            }
            Size::ZERO
        }
        None => Size::ZERO,
    };
    owners.outbox.trash(Box::new(answer), charge);
}

/// Loads a record again, with all that failed with it, if it still waits for `mount` to come back.
pub(crate) fn revive(owners: &mut Owners, id: RecordId, mount: SourceId) {
    owners.outages.remove(mount, id);
    if owners.records.unreachable_file(id, mount).is_some() {
        owners.scan.add_seed(owners.records[id].node().id);
    }
}

fn is_transient(error: &SourceError) -> bool {
    matches!(error.kind(), ErrorKind::Transient | ErrorKind::TimedOut)
}

/// Takes back the search from a load whose read has ended. The source has none of its bytes now.
pub(crate) fn end_read(owners: &mut Owners, id: RecordId) -> Fetch {
    match owners.loads.take_step(id) {
        Step::Reading(fetch, _) => fetch,
        _ => unreachable!("a read that is not abandoned has a load that is reading"),
    }
}

fn answer_load(owners: &mut Owners, id: RecordId, answer: Answer) {
    let fetch = end_read(owners, id);
    let requested = || file_of(&owners.records[id], &fetch).path;
    let inputs = &mut owners.loads[id].inputs;
    if let Some(interest) = answer.interest {
        inputs.push(Input { interest: Some(interest), ..Input::new(requested(), Supply::Unread) });
    }
    if let Some(actual) = answer.found_as {
        inputs.push(Input::new(actual.clone(), Supply::Unread));
        owners.outbox.misnamed(requested(), actual);
    }
    match (answer.refused, answer.result) {
        (Some(total), _) => {
            step::trim(&mut owners.loads, &mut owners.budget.ledger, id);
            let want = owners.loads[id].used + Size::ram(total);
            owners.loads.set_step(id, Step::Blocked(Block::new(want, Resume::Read(fetch))));
        }
        (None, Err(error)) => read_failed(owners, id, fetch, error),
        (None, Ok(payload)) => {
            owners.loads[id].used += Size::ram(answer.input_len);
            deliver(owners, id, fetch, Ok(payload));
        }
    }
}

/// Tries the next mount or the generator, or the same mount later, or else gives the error to the load.
pub(crate) fn read_failed(owners: &mut Owners, id: RecordId, mut fetch: Fetch, error: SourceError) {
    if fetch.further.is_some() {
        step::trim(&mut owners.loads, &mut owners.budget.ledger, id);
    } else {
        owners.loads.set_charge(id, Size::ZERO, &mut owners.budget.ledger);
    }
    if error.kind() == ErrorKind::NotFound {
        let path = file_of(&owners.records[id], &fetch).path;
        let next = owners.routing.next(&path, fetch.mount);
        if next.is_some() || can_generate(owners, id, &fetch) {
            fetch.missed = core::mem::replace(&mut fetch.mount, next);
            if let Some(missed) = fetch.missed {
                owners.outages.answered(missed, id);
            }
            return owners.loads.set_step(id, Step::Readable(fetch));
        }
    }
    if !is_transient(&error) {
        return deliver(owners, id, fetch, Err(error));
    }
    if fetch.failures < owners.config.retries {
        let delay = owners.config.backoff.saturating_mul(1 << fetch.failures.min(10));
        let delay = delay.max(error.retry_after().unwrap_or_default().min(LONGEST_RETRY_AFTER));
        fetch.failures += 1;
        owners.outbox.count_retry();
        let due = owners.clock.now().saturating_add(delay);
        return owners.loads.set_step(id, Step::BackingOff(fetch, due));
    }
    let error = match fetch.failures {
        0 => error,
        retries => SourceError::new(error.kind(), format!("{error} ({} tries)", retries + 1)),
    };
    deliver(owners, id, fetch, Err(error));
}

/// Passes the outcome of a search to the loader, which starts if this is the asset's own file.
fn deliver(
    owners: &mut Owners,
    id: RecordId,
    fetch: Fetch,
    result: Result<(Payload, u64), SourceError>,
) {
    let supply = match (fetch.mount, &result) {
        (Some(mount), Ok(_)) => Supply::ReadFrom(mount),
        (Some(mount), Err(error)) if is_transient(error) => Supply::Unreachable(mount),
        _ => Supply::Unread,
    };
    let is_unreachable = matches!(supply, Supply::Unreachable(_));
    if let Some(mount) = fetch.mount.filter(|_| !is_unreachable) {
        owners.outages.answered(mount, id);
    }
    let path = || file_of(&owners.records[id], &fetch).path;
    let load = &mut owners.loads[id];
    if fetch.further.is_some() || is_unreachable {
        load.inputs.push(Input::new(path(), supply));
    }
    let result = result.map_err(|error| AssetError::from_source(&path(), error));
    let len = result.as_ref().map_or(0, |&(_, len)| len);
    load.used += Size::ram(len);
    load.bytes_read += len;
    owners.outbox.count_bytes_read(len);

    let work = match (fetch.further, result) {
        (Some(further), result) => {
            load.delivery = Some(Box::new(result.map(|(payload, _)| payload)));
            Work::Resume(further.loader)
        }
        (None, Err(error)) => return outcome::fail(owners, id, error, None),
        // Raw bytes need no decoder, so they load even on a pool that is never pumped.
        (None, Ok((Payload::Ready(bytes), _)))
            if load.recipe().is_raw(owners.records[id].key()) =>
        {
            return commit::commit(owners, id, Decoded::plain(Box::new(bytes), Size::ram(len)));
        }
        (None, Ok((payload, _))) => Work::Start(payload, len),
    };
    step::trim(&mut owners.loads, &mut owners.budget.ledger, id);
    owners.loads.set_step(id, Step::Runnable(work));
}
