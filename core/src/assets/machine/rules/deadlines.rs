//! What the passing of time does to reads: time-outs, retries, probes, and making way.

use super::{read, step};
use crate::assets::machine::protocol::{Effects, RecordId, SourceId};
use crate::assets::machine::state::flights::Purpose;
use crate::assets::machine::state::outages::Next;
use crate::assets::machine::state::step::Step;
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::{ErrorKind, Read, SourceError};
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::vec::Vec;

/// Once a tick: ends the reads that have been silent for too long.
pub(crate) fn expire_reads(owners: &mut Owners) {
    let timeout = owners.config.timeout;
    for flight in owners.flights.expire(owners.clock.awake(), timeout) {
        match flight.purpose {
            Purpose::Load(attempt, _) => {
                let fetch = read::end_read(owners, attempt.record);
                let message = format!("the source was silent for {timeout:?}");
                let error = SourceError::new(ErrorKind::TimedOut, message);
                read::read_failed(owners, attempt.record, fetch, error);
            }
            Purpose::Abandoned(charge, _) => owners.budget.ledger.freed(charge),
            Purpose::Probe(_) => owners.outages.probe_failed(flight.mount, owners.clock.now()),
        }
    }
}

/// Once a tick: where slow optional reads hold up a required one, cancels them until later.
pub(crate) fn make_way(owners: &mut Owners) {
    let may_yield = |owners: &Owners, id| {
        !owners.records[id].rank().is_required() && !owners.loads[id].has_yielded
    };
    let late: Vec<_> = owners.flights.late(owners.clock.awake()).collect();
    let crowded = late.iter().filter(|&&(_, id)| may_yield(owners, id));
    for mount in crowded.map(|&(mount, _)| mount).collect::<BTreeSet<_>>() {
        // A source that serves reads side by side keeps nobody waiting, however slow some are.
        let late_here = late.iter().filter(|&&(at, _)| at == mount).map(|&(_, id)| id);
        let next_readable = owners.loads.lanes().first_readable(Some(mount));
        let waiting = next_readable.map(|turn| turn.record).into_iter();
        let waiting = waiting.chain(owners.records.first_queued(Some(mount)));
        let lacks_slot = |&id: &_| !has_slot(owners, mount, id);
        let mut held_up = late_here.chain(waiting.filter(lacks_slot));
        if !held_up.any(|id| owners.records[id].rank().is_required()) {
            continue;
        }
        let readers = owners.flights.readers_of(mount).filter(|&id| may_yield(owners, id));
        for id in readers.collect::<Vec<_>>() {
            // Only once, or a steady run of required reads could keep it from ever ending.
            owners.loads[id].has_yielded = true;
            step::restart(owners, id);
        }
        owners.flights.narrow(mount);
    }
}

fn has_slot(owners: &Owners, mount: SourceId, id: RecordId) -> bool {
    owners.flights.admits(mount, owners.routing.len(), owners.records[id].rank(), &owners.config)
}

/// Lets the loads whose back-off is over read again.
pub(crate) fn retry_reads(owners: &mut Owners, fuel: &mut Fuel) {
    while let Some(id) = fuel.take(|| owners.loads.lanes().due(owners.clock.now())) {
        if let Step::BackingOff(fetch, _) = owners.loads.take_step(id) {
            owners.loads.set_step(id, Step::Readable(fetch));
        }
    }
}

/// Asks unreachable sources whether they are back, and loads what waited for those that are.
pub(crate) fn probe_sources(owners: &mut Owners, effects: &mut Effects, fuel: &mut Fuel) {
    while owners.flights.has_slot_for_probe()
        && let Some((mount, next)) = fuel.take(|| owners.outages.next(owners.clock.now()))
    {
        let (Next::Probe(id) | Next::Revive(id)) = next;
        let path = owners.records.unreachable_file(id, mount);
        let (Next::Probe(_), Some(path), Some(source)) = (next, path, owners.routing.get(mount))
        else {
            read::revive(owners, id, mount);
            continue;
        };
        let record = &owners.records[id];
        let range = record.key().range().filter(|_| record.key().path == path.as_str());
        let offset = path.below(&source.prefix).expect("the mount covered the path");
        let signal = owners.flights.start(Purpose::Probe(record.node().id), mount);
        let policy = read::policy(owners, record, path);
        effects.add_read(source, Read::new(signal, path.clone(), offset, range, policy, 0));
        owners.outages.probing(mount, id);
    }
}
