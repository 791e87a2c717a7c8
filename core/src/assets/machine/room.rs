//! The budget: who gets room, and who gives way.

use super::blocked::Turn;
use super::graph::Tie;
use super::load::Step;
use super::{Machine, Notice, Stage};
use crate::assets::rank::{Class, Rank};
use crate::assets::{ErrorKind, Event, Memory, Size};
use alloc::collections::BinaryHeap;
use alloc::format;
use alloc::vec::Vec;
use core::cmp::Reverse;
use hashbrown::{HashMap, HashSet};

/// Steps that end without anyone's help, and may free working bytes when they do.
const WORKING: [Step; 7] = [
    Step::Readable,
    Step::Reading,
    Step::BackingOff,
    Step::Runnable,
    Step::Running,
    Step::Finishable,
    Step::Finishing,
];

/// How many more cached assets than necessary go at once. A tenth of a large cache would be a hitch.
const SPARE_AT_ONCE: usize = 32;

const LARGEST_NAMED: usize = 5;

/// Who would give way, in order, and what that would free.
struct Plan {
    evict: Vec<u32>,
    restart: Vec<u32>,
    frees: Size,
    /// The spare room that it leaves to later ticks.
    unspared: Size,
}

impl Machine {
    pub(crate) fn set_budget(&mut self, memory: Memory, bytes: u64) {
        self.ledger.budget.set(memory, bytes);
        self.stirred = true;
    }

    pub(crate) fn evict_unused(&mut self) {
        self.purging = true;
    }

    /// Children join the eviction order as their parents go, so it takes a round for each level.
    fn purge(&mut self) {
        loop {
            let unwanted = self.eviction.iter().take_while(|(rank, _)| !rank.is_wanted());
            let is_ready = |&index: &u32| {
                self.records[index].stage == Stage::Ready && self.records[index].load.is_none()
            };
            let evict: Vec<u32> = unwanted.map(|(_, index)| index).filter(is_ready).collect();
            if evict.is_empty() {
                return;
            }
            let (frees, unspared) = (Size::ZERO, Size::ZERO);
            self.carry_out(Plan { evict, restart: Vec::new(), frees, unspared });
        }
    }

    /// Lets blocked loads go on, in turn, while there is room. Any thread may.
    pub(super) fn grant_waiting(&mut self) {
        while let Some((turn, need)) = self.blocked.first_waiting() {
            let reads = self.records[turn.index].load().then == Step::Readable;
            if reads && self.count(&[Step::Readable]) >= self.config.max_reads {
                return;
            }
            // Once an overrun is known, loads take turns without waiting for a tick each.
            let short = self.ledger.shortfall(need).in_kinds_of(need);
            let goes_alone = turn.rank().is_required()
                && !self.config.strict_budget
                && short.in_kinds_of(self.overrun) == short
                && self.eviction.is_empty()
                && self.is_still();
            if !self.ledger.fits(need) && !goes_alone {
                return;
            }
            self.grant(turn.index);
        }
    }

    fn grant(&mut self, index: u32) {
        let load = self.records[index].load_mut();
        let (charge, then) = (load.charge.max(load.want), load.then);
        self.ledger.adjust(&mut load.charge, charge);
        self.set_step(index, then);
    }

    /// Whether no bytes will be freed unless something is given up.
    fn is_still(&self) -> bool {
        self.count(&WORKING) == 0 && self.ledger.releasing().is_zero()
    }

    /// Gives up what must go so that the budget holds and blocked loads can go on.
    pub(crate) fn make_room(&mut self) {
        if core::mem::take(&mut self.purging) {
            self.purge();
        }
        if core::mem::take(&mut self.stirred) {
            self.keep_within_budget();
            let finished = self.serve_blocked();
            self.stirred |= !finished;
        }
    }

    /// Once room has had to be made, evicts cached assets over the following ticks until a tenth of
    /// the budget is spare, so that loads seldom wait for a tick. It outpaces the loads.
    pub(super) fn drain_cache(&mut self) {
        let loads =
            self.stats.loads - core::mem::replace(&mut self.loads_at_drain, self.stats.loads);
        if self.draining.is_zero() {
            return;
        }
        let spare = self.ledger.shortfall(self.headroom()).in_kinds_of(self.draining);
        let most = SPARE_AT_ONCE + 2 * loads as usize;
        let plan =
            self.plan_evictions(Rank::new(Class::Optional, i32::MIN), Size::ZERO, spare, most);
        self.draining = Size::ZERO;
        self.carry_out(plan);
    }

    fn headroom(&self) -> Size {
        self.ledger.budget.zip(Size::ZERO, |budget, _| budget / 10)
    }

    /// Handles an overrun that no load asked for: a lowered budget, or an asset inserted or
    /// larger than its loader said.
    fn keep_within_budget(&mut self) {
        let short = self.ledger.shortfall(Size::ZERO);
        if short.is_zero() {
            if self.is_still() && self.blocked.waiting() == 0 && !self.has_required_queued() {
                self.overrun = Size::ZERO;
            }
            return;
        }
        let plan = self.plan(Rank::new(Class::Required, i32::MIN), None, short);
        let left = short - plan.frees;
        self.carry_out(plan);
        if self.count(&WORKING) == 0 && !self.config.strict_budget || self.stats.queued == 0 {
            self.report_overrun(left);
        }
    }

    fn has_required_queued(&mut self) -> bool {
        self.best_queued().is_some_and(Rank::is_required)
    }

    fn best_queued(&mut self) -> Option<Rank> {
        let records = &self.records;
        self.queue.peek(|entry| records[entry.index()].is_queued_as(entry)).map(|entry| entry.rank)
    }

    /// Returns whether it considered every blocked load.
    fn serve_blocked(&mut self) -> bool {
        let best_queued = self.best_queued();
        let (mut promised, mut served) = (Size::ZERO, 0);
        // The most that could be freed for an earlier load bounds it for all later ones.
        let mut most = Size::MAX;
        let mut last = None;
        while let Some((turn, need)) = self.blocked.after(last) {
            last = Some(turn);
            if served > 2 * self.config.max_reads {
                return false;
            }
            if self.blocked.is_starved(turn) && best_queued > Some(turn.rank()) {
                continue;
            }
            let short = self.ledger.shortfall(promised + need).in_kinds_of(need);
            if !short.is_zero() {
                let hopeless = !turn.rank().is_required() && !(short - most).is_zero();
                let plan =
                    if hopeless { None } else { Some(self.plan(turn.rank(), Some(turn), short)) };
                match plan {
                    Some(plan) if (short - plan.frees).is_zero() => self.carry_out(plan),
                    Some(plan) if turn.rank().is_required() => {
                        if served > 0 || !self.resolve_overrun(turn.index, short, plan) {
                            return true;
                        }
                        continue;
                    }
                    plan => {
                        if let Some(plan) = plan {
                            let unmet = short - plan.frees;
                            let bound = |most, frees| u64::min(most, frees);
                            let open = Size::MAX - Size::MAX.in_kinds_of(unmet);
                            most = most.zip(plan.frees.max(open), bound);
                        }
                        if !self.blocked.is_starved(turn) {
                            self.blocked.starve(turn, need);
                        }
                        continue;
                    }
                }
            }
            // Giving up a parent may have cancelled this very load, or moved it.
            let record = &self.records[turn.index];
            if record.step() == Some(Step::Blocked) && record.load().turn == turn {
                self.blocked.wait(turn, need);
                promised += need;
                served += 1;
            }
        }
        true
    }

    /// Decides the fate of the first required load, for which `plan` is not enough. Returns
    /// whether it failed, which leaves the next load first.
    fn resolve_overrun(&mut self, index: u32, short: Size, plan: Plan) -> bool {
        if !self.is_still() || self.count(&[Step::Publishable]) > 0 || self.park_waiting(short) {
            return false;
        }
        if self.config.strict_budget {
            let message = format!("the strict budget is short of {}", short - plan.frees);
            self.fail(index, self.error(index, ErrorKind::OverBudget, message), None);
            self.settle();
            return true;
        }
        if plan.frees.in_kinds_of(short).is_zero() {
            self.report_overrun(short);
            self.grant(index);
        } else {
            self.carry_out(plan);
        }
        false
    }

    /// Takes back the decoded bytes that wait for dependencies before a finisher can free them.
    fn park_waiting(&mut self, short: Size) -> bool {
        if self.count(&[Step::Waiting]) == 0 || !self.registry.has_finishers() {
            return false;
        }
        let parkable = self.records.iter().filter(|(_, record)| {
            record.load.as_ref().is_some_and(|load| {
                load.step == Step::Waiting
                    && load.recipe.finisher.is_some()
                    && !load.charge.in_kinds_of(short).is_zero()
            }) && record.key().label().is_none()
        });
        let parkable: Vec<u32> = parkable.map(|(index, _)| index).collect();
        parkable.iter().for_each(|&index| self.restart(index, true));
        self.settle();
        !parkable.is_empty()
    }

    /// Finds `short` bytes below `rank`, and then among the blocked loads behind `turn`.
    fn plan(&self, rank: Rank, turn: Option<Turn>, short: Size) -> Plan {
        let spare = self.headroom().in_kinds_of(short);
        let mut plan = self.plan_evictions(rank, short, spare, SPARE_AT_ONCE);
        if let Some(turn) = turn.filter(|_| !(short - plan.frees).is_zero()) {
            let evicted: HashSet<u32> = plan.evict.iter().copied().collect();
            for index in self.blocked.behind(turn).filter(|index| !evicted.contains(index)) {
                let (record, lacking) = (&self.records[index], short - plan.frees);
                if lacking.is_zero() {
                    break;
                }
                // A part cannot be read again without its whole.
                let charge = record.load().charge;
                if !charge.in_kinds_of(lacking).is_zero() && record.key().label().is_none() {
                    plan.restart.push(index);
                    plan.frees += charge;
                }
            }
        }
        plan
    }

    /// Walks the eviction order as it would unfold, with children joining it as their parents go.
    /// After `short`, up to `most` more cached assets go for the sake of `spare`.
    fn plan_evictions(&self, rank: Rank, short: Size, spare: Size, mut most: usize) -> Plan {
        let needs = |index| self.graph.down(index).filter(|edge| edge.tie == Tie::Needs);
        let mut listed = self.eviction.iter().peekable();
        let mut orphans: BinaryHeap<Reverse<(Rank, u32)>> = BinaryHeap::new();
        let mut unpinned: HashMap<u32, u32> = HashMap::new();
        let (mut passed, mut frees, mut unspared) = (Vec::new(), Size::ZERO, Size::ZERO);
        loop {
            let next = match (orphans.peek(), listed.peek()) {
                (Some(orphan), Some(next)) if orphan.0.0 > next.0 => listed.next(),
                _ => orphans.pop().map(|orphan| orphan.0).or_else(|| listed.next()),
            };
            let Some((its_rank, index)) = next else { break };
            let lacking = if its_rank.is_wanted() { short } else { short + spare } - frees;
            if lacking.is_zero() || its_rank >= rank || its_rank.is_required() {
                break;
            }
            let helps = self.records[index].holding().in_kinds_of(lacking);
            if !helps.is_zero() && (short - frees).is_zero() {
                let Some(fewer) = most.checked_sub(1) else {
                    unspared = lacking;
                    break;
                };
                most = fewer;
            }
            frees += helps;
            passed.push((index, !helps.is_zero()));
            for edge in needs(index) {
                let (child, count) =
                    (&self.records[edge.child], unpinned.entry(edge.child).or_default());
                *count += 1;
                if *count == self.graph.pins(edge.child) {
                    orphans.push(Reverse((child.rank, edge.child)));
                }
            }
        }
        // One that has none of the memory that is lacking goes only to free a child that has.
        let (mut evict, mut children) = (Vec::new(), HashSet::new());
        for (index, helps) in passed.into_iter().rev() {
            if helps || needs(index).any(|edge| children.contains(&edge.child)) {
                evict.push(index);
                children.extend((self.graph.pins(index) > 0).then_some(index));
            }
        }
        evict.reverse();
        Plan { evict, restart: Vec::new(), frees, unspared }
    }

    fn carry_out(&mut self, plan: Plan) {
        self.draining = self.draining.max(plan.unspared);
        for index in plan.restart {
            self.restart(index, false);
        }
        for index in plan.evict {
            let record = &mut self.records[index];
            match &record.load {
                None if record.stage == Stage::Ready => self.displace(index),
                None => {}
                Some(load) => {
                    let want = if load.step == Step::Blocked { load.want } else { Size::ZERO };
                    record.size = record.size.max(load.used).max(want);
                    self.unload(index);
                }
            }
        }
        self.settle();
    }

    /// Gives up a first load. If the record is still wanted it queues again.
    pub(super) fn unload(&mut self, index: u32) {
        self.abort(index);
        self.records[index].stage = Stage::Unloaded;
        self.eviction.set(index, None);
        self.unlink(index, |edge| edge.tie != Tie::Declares);
        self.touched.push_back(index);
    }

    fn report_overrun(&mut self, short: Size) {
        for memory in Memory::ALL {
            if short.get(memory) == 0 || self.overrun.get(memory) != 0 {
                continue;
            }
            self.overrun.set(memory, 1);
            let mut largest = BinaryHeap::new();
            for (index, record) in self.records.iter() {
                let blocked = record.load.as_ref().filter(|load| load.step == Step::Blocked);
                let size = record.holding().max(blocked.map_or(Size::ZERO, |load| load.want));
                largest
                    .extend((size.get(memory) > 0).then_some(Reverse((size.get(memory), index))));
                if largest.len() > LARGEST_NAMED {
                    largest.pop();
                }
            }
            let named = |Reverse((bytes, index))| (self.records[index].node().title(), bytes);
            let largest = largest.into_sorted_vec().into_iter().map(named).collect();
            let budget = self.ledger.budget.get(memory);
            self.notices.push(Notice::Event(Event::OverBudget { memory, budget, largest }));
        }
    }
}
