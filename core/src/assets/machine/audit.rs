//! The invariants of the owners, and those between them, for the model test to check at each step.

use super::Machine;
use super::protocol::RecordId;
use super::rules::settle;
use super::state::Owners;
use super::state::dependencies::EdgeKinds;
use super::state::flights::Purpose;
use super::state::records::{RecordCounts, Stage};
use super::state::step::Step;
use crate::assets::{Explanation, Size};
use alloc::vec::Vec;

impl Machine {
    /// Panics unless all is in order. `outside` is what the tick has been told to free and has not.
    pub(crate) fn audit(&self, outside: Size) {
        let Owners { records, dependencies, loads, .. } = &self.owners;
        dependencies.audit(|id| records.get(id).is_some());
        loads.audit(records.ids());
        self.audit_edits();
        self.audit_counts();
        self.audit_ledger(outside);
        records.ids().for_each(|id| self.audit_record(id));
        let is_settled = self.is_settled();
        self.audit_edges(is_settled);
        if is_settled {
            records.ids().for_each(|id| self.audit_settled(id));
        }
    }

    pub(crate) fn is_settled(&self) -> bool {
        settle::is_settled(&self.owners)
    }

    /// A line for each record, for the log of a run that has failed.
    pub(crate) fn explain_all(&self) -> Vec<Explanation> {
        let records = &self.owners.records;
        records.ids().filter_map(|id| self.explain(records[id].node().id, 0)).collect()
    }

    fn audit_edits(&self) {
        let Owners { records, edits, .. } = &self.owners;
        edits.audit();
        for record in edits.ids().map(|id| &records[id]) {
            let is_safe = matches!(record.stage(), Stage::Ready(_)) && record.rank().is_required();
            assert!(is_safe, "the edit of {} could be lost", record.key().path);
        }
    }

    fn audit_counts(&self) {
        let records = &self.owners.records;
        let mut counts = RecordCounts::default();
        for id in records.ids() {
            counts.known += 1;
            counts.queued += usize::from(matches!(records[id].stage(), Stage::Queued(_)));
            counts.resident += usize::from(records[id].resident().is_some());
        }
        assert_eq!(counts, records.counts());
    }

    fn audit_ledger(&self, outside: Size) {
        let Owners { records, flights, decoders, budget, outbox, .. } = &self.owners;
        let mut leaving = outside + outbox.leaving_charge() + decoders.abandoned_charge();
        for flight in flights.iter() {
            if let Purpose::Abandoned(charge, _) = flight.purpose {
                leaving += charge;
            }
        }
        let held = records.ids().fold(Size::ZERO, |sum, id| sum + self.holding(id));
        let for_saves = self.owners.edits.charge() + self.owners.edits.room_to_leave();
        assert_eq!(budget.ledger.releasing(), leaving);
        assert_eq!(budget.ledger.staying(), held + budget.ledger.pinned() + for_saves);
    }

    fn audit_edges(&self, is_settled: bool) {
        let Owners { records, dependencies, loads, .. } = &self.owners;
        for ((parent, child), edge) in dependencies.edges() {
            let record = &records[parent];
            let name = || record.node().title();
            if edge.kinds.has_any(EdgeKinds::PART_OF) {
                assert!(matches!(loads.step(parent), Some(Step::Following)), "{}", name());
            }
            if edge.kinds.has_any(EdgeKinds::NEEDS) {
                assert!(record.resident().and(records[child].resident()).is_some(), "{}", name());
            }
            let is_granted = edge.kinds.has_any(EdgeKinds::NEXT_NEEDS)
                && !edge.kinds.has_any(EdgeKinds::AWAITED);
            if is_granted && !self.owners.scan.is_visiting(parent) {
                let is_staged = matches!(loads.step(child), Some(Step::Staged));
                assert!(is_staged || records[child].resident().is_some(), "{}", name());
            }
            if is_settled && !edge.kinds.is_weak() {
                assert_eq!(edge.rank, record.rank(), "{}", name());
            }
        }
    }

    fn audit_record(&self, id: RecordId) {
        let Owners { records, dependencies, loads, reloads, .. } = &self.owners;
        let record = &records[id];
        let step = loads.step(id);
        let name = record.key().path;
        let has_load = matches!(record.stage(), Stage::Loading | Stage::Reloading(_));
        assert_eq!(step.is_some(), has_load, "{name}");
        let is_waiting =
            matches!(step, Some(Step::Waiting(_) | Step::AwaitingValue(_) | Step::Parked));
        assert_eq!(dependencies.is_waiting(id), is_waiting, "{name}");
        if let Some(Step::Following) = step {
            assert_eq!(dependencies.children_by(id, EdgeKinds::PART_OF).count(), 1, "{name}");
        }
        let is_done = matches!(step, Some(Step::Staged | Step::Rejected(_)));
        assert_eq!(reloads.is_outstanding(id), record.is_reloading() && !is_done, "{name}");
        assert!(reloads.contains(id) || !(is_done || record.is_reloading()), "{name}");
        if let Some(load) = loads.get(id) {
            assert_eq!(load.turn().rank(), record.rank(), "{name}");
            assert!(load.charge().covers(load.used) || is_done, "{name}");
        }
    }

    /// What holds once every wish has had its effect.
    fn audit_settled(&self, id: RecordId) {
        let Owners { records, dependencies, budget, .. } = &self.owners;
        let record = &records[id];
        let name = record.key().path;
        assert_eq!(record.own().is_wanted(), record.node().holders() > 0, "{name}");
        let rank = dependencies.inherited(id).map_or(record.own(), |rank| rank.max(record.own()));
        let is_kept_required = record.is_reloading() || self.owners.edits.contains(id);
        assert!(record.rank() == rank || is_kept_required, "{name}");
        let is_needed = rank.is_wanted() || dependencies.needed_by(id) > 0;
        assert!(is_needed || !record.is_reloading(), "{name} is reloaded for nobody");
        assert_eq!(budget.eviction.get(id), settle::candidate(&self.owners, id), "{name}");
        match record.stage() {
            Stage::Unloaded => assert!(!rank.is_wanted(), "{name} is wanted, and not queued"),
            Stage::Ready(_) | Stage::Reloading(_) => {}
            _ => assert!(rank.is_wanted(), "{name} is not wanted, and goes on"),
        }
        let is_kept = || records.is_claimed(id) || dependencies.has_parents(id);
        assert!(
            rank.is_wanted() || record.resident().is_some() || is_kept(),
            "{name} is left over"
        );
    }
}
