//! Who gets room, and what happens when there is none.

use super::{evict, outcome, settle, step};
use crate::assets::identity::rank::{Class, Rank};
use crate::assets::machine::protocol::{Notice, RecordId};
use crate::assets::machine::state::budget::ledger::Ledger;
use crate::assets::machine::state::budget::planner::{self, Plan};
use crate::assets::machine::state::budget::{Budget, Cause, StarvedWalk};
use crate::assets::machine::state::lanes::Turn;
use crate::assets::machine::state::loads::Loads;
use crate::assets::machine::state::records::Records;
use crate::assets::machine::state::step::{Block, Step};
use crate::assets::machine::state::{Fuel, Owners};
use crate::assets::size::Kinds;
use crate::assets::{ErrorKind, Event, Memory, Size};
use alloc::format;

/// How many blocked loads one slice makes room for. The others' turn comes as these go on.
const MOST_SERVED: usize = 128;

fn need_of(loads: &Loads, id: RecordId) -> Size {
    loads[id].step().block().map_or(Size::ZERO, |block| block.need(loads[id].charge()))
}

fn is_guess(loads: &Loads, id: RecordId) -> bool {
    loads[id].step().block().is_some_and(|block| !block.guess.is_zero())
}

fn take_block(loads: &mut Loads, id: RecordId) -> Block {
    match loads.take_step(id) {
        Step::Blocked(block) | Step::Starved(block) => block,
        _ => unreachable!("a load is in the lane for its step"),
    }
}

fn grant(loads: &mut Loads, ledger: &mut Ledger, id: RecordId) {
    let block = take_block(loads, id);
    loads.set_charge(id, loads[id].charge().max(block.want), ledger);
    loads.set_step(id, block.then.into_step());
}

fn starve(loads: &mut Loads, id: RecordId, fuel: &mut Fuel) {
    fuel.burn(1);
    let block = take_block(loads, id);
    loads.set_step(id, Step::Starved(block));
}

/// Notes that the starved load at `turn` cannot have what it needs. One that would not fit even as
/// the only optional asset says nothing about where the budget runs out.
fn note_edge(budget: &Budget, loads: &mut Loads, turn: Turn, need: Size) {
    if !loads.is_past_the_edge(turn) && planner::optional_room(budget).covers(need) {
        loads.set_edge(Some(turn));
    }
}

/// Lets blocked loads go on, in turn, while there is room. Any thread may.
pub(crate) fn grant_blocked(owners: &mut Owners, fuel: &mut Fuel) {
    while fuel.remains()
        && let Some(turn) = owners.loads.lanes().blocked.first()
    {
        let need = need_of(&owners.loads, turn.record);
        let has_room = step::may_take(&owners.loads, &owners.budget.ledger, turn, need);
        if !has_room && !goes_alone(owners, turn, need) {
            return;
        }
        fuel.burn(1);
        grant(&mut owners.loads, &mut owners.budget.ledger, turn.record);
        owners.budget.overrun.end_stall();
    }
}

/// Once the required assets are over the budget, loads take turns without waiting for a tick each.
fn goes_alone(owners: &Owners, turn: Turn, need: Size) -> bool {
    let budget = &owners.budget;
    let kinds = planner::shortfall(budget, need).kinds();
    let known = budget.ledger.shortfall(Size::ZERO).only(budget.overrun.reported()).kinds();
    let lanes = owners.loads.lanes();
    let could_free = budget.eviction.total() + lanes.working() + lanes.suspended;
    turn.rank().is_required()
        && !owners.config.strict_budget
        && !kinds.is_empty()
        && known.contains(kinds)
        && could_free.only(kinds).is_zero()
        && budget.ledger.releasing().is_zero()
}

/// A slice of a tick's work to keep the budget. It burns fuel only for what it changes, since the
/// tick goes on for as long as any is burnt.
pub(crate) fn make_room(owners: &mut Owners, fuel: &mut Fuel) {
    // A starved load may outrank the blocked ones, so it joins them before they are served.
    wake_starved(owners, fuel);
    serve_blocked(owners, fuel);
    shed_excess(owners, fuel);
    keep_headroom(owners, fuel);
    limit_cached(owners, fuel);
    name_largest(owners, fuel);
}

/// Whether no room is about to be freed.
pub(crate) fn is_at_rest(owners: &Owners) -> bool {
    let may_be_freed = owners.loads.lanes().working() + owners.budget.ledger.releasing();
    may_be_freed.only(Kinds::RAM).is_zero() && settle::is_settled(owners)
}

fn serve_blocked(owners: &mut Owners, fuel: &mut Fuel) {
    let mut promised = Size::ZERO;
    // The first required load for which there is no room, and the kinds that such loads need.
    let mut stuck = None;
    let mut barred = Kinds::NONE;
    let mut last = None;
    for _ in 0..MOST_SERVED {
        let Some(turn) = owners.loads.lanes().blocked.after(last) else { break };
        last = Some(turn);
        let id = turn.record;
        let need = need_of(&owners.loads, id);
        if owners.loads.must_keep_order(turn) {
            starve(&mut owners.loads, id, fuel);
            continue;
        }
        if need.kinds().overlaps(barred) {
            continue;
        }
        // The margin must be there to be had, but nothing is evicted to make it.
        let plan_for = |need| planner::plan(&owners.budget, &owners.loads, turn, need, promised);
        let with_margin = owners.loads.with_margin(turn, need);
        let plan = match plan_for(with_margin) {
            Plan::AwaitRelease | Plan::Displace if with_margin != need => plan_for(need),
            plan => plan,
        };
        match plan {
            Plan::Grant => {
                fuel.burn(1);
                grant(&mut owners.loads, &mut owners.budget.ledger, id);
            }
            Plan::AwaitRelease => promised += need,
            Plan::Displace => {
                displace_for(owners, turn, promised, fuel);
                promised += need;
            }
            // A guess is no reason to refuse or starve a load, whose file may well be small.
            Plan::Lacking(_) if with_margin == need && is_guess(&owners.loads, id) => {
                fuel.burn(1);
                grant(&mut owners.loads, &mut owners.budget.ledger, id);
            }
            Plan::Lacking(lacking) if turn.rank().is_required() => {
                stuck = stuck.or(Some((id, lacking)));
                barred = barred | lacking.kinds();
                promised += need.only(!lacking.kinds());
            }
            Plan::Lacking(_) => {
                starve(&mut owners.loads, id, fuel);
                note_edge(&owners.budget, &mut owners.loads, turn, with_margin);
            }
        }
        if !fuel.remains() {
            return;
        }
    }
    // Whatever has moved in this slice may yet free something.
    match stuck.filter(|_| fuel.burnt() == 0) {
        Some((id, lacking)) => overrun(owners, id, lacking, fuel),
        None => owners.budget.overrun.end_stall(),
    }
}

/// Makes room for the load at `turn`, which the planner has found possible.
fn displace_for(owners: &mut Owners, turn: Turn, promised: Size, fuel: &mut Fuel) {
    let id = turn.record;
    let need = need_of(&owners.loads, id);
    let demand = (promised + need).only(need.kinds());
    loop {
        let short = planner::shortfall(&owners.budget, demand);
        if short.is_zero() {
            return;
        }
        let victim = evict::useful_victim(owners, short, turn.rank(), fuel);
        // Settling after the last victim may have cancelled this very load, or moved it.
        let load = owners.loads.get(id).filter(|load| matches!(load.step(), Step::Blocked(_)));
        if !fuel.remains() || load.is_none_or(|load| load.turn() != turn) {
            return;
        }
        // A prefetch would be read again for certain, and the guess would at best save one read.
        let is_prefetch =
            |victim: RecordId| owners.records[victim].rank().class() == Class::Optional;
        if is_guess(&owners.loads, id) && victim.is_none_or(is_prefetch) {
            fuel.burn(1);
            return grant(&mut owners.loads, &mut owners.budget.ledger, id);
        }
        owners.budget.owe_headroom(short.kinds());
        match victim {
            Some(victim) if owners.records[victim].rank().is_wanted() => {
                // Much of what loaders hold is scratch that is free again in a moment. To let many
                // decode at once, assets that are still wanted would go only to be loaded again.
                let in_hand = (promised + owners.loads.lanes().computing).only(short.kinds());
                if !owners.budget.ledger.tenth().covers(in_hand) || settle::is_flooded(owners) {
                    return;
                }
                evict::displace(owners, victim, Some(id), fuel);
            }
            Some(victim) => evict::displace(owners, victim, Some(id), fuel),
            None => {
                // Starting again costs a read, so it waits to see what the others free.
                let in_hand = owners.loads.lanes().computing.only(short.kinds());
                let later = planner::next_to_restart(&owners.loads, turn, short.kinds());
                let Some(later) = later.filter(|_| in_hand.is_zero()) else { return };
                fuel.burn(1);
                step::restart(owners, later);
            }
        }
    }
}

/// Decides the fate of a required load for which even all that could give way is not enough.
fn overrun(owners: &mut Owners, id: RecordId, lacking: Size, fuel: &mut Fuel) {
    let lanes = owners.loads.lanes();
    let may_be_freed = lanes.working().only(lacking.kinds()) + owners.budget.ledger.releasing();
    let is_moving =
        !lanes.ended.is_empty() || !owners.scan.is_idle() || owners.reloads.has_complete();
    if !may_be_freed.is_zero() || is_moving || !settle::is_settled(owners) {
        return owners.budget.overrun.end_stall();
    }
    // A loader that awaits a job will free its scratch like any other. But it could be awaiting
    // this very load, so it is not waited for without end. Nor are saves, which make their assets
    // evictable, but of which the game may ask for more all the time.
    if (!lanes.suspended.only(lacking.kinds()).is_zero() || owners.edits.is_saving())
        && owners.budget.overrun.stalled_for(owners.clock.awake()) <= owners.config.timeout
    {
        return;
    }
    if settle::give_up_an_optional_reload(owners, fuel) {
        return;
    }
    fuel.burn(1);
    if let Some(waiting) =
        owners.loads.lanes().parkable.last().filter(|_| lacking.kinds().has(Memory::Ram))
    {
        return step::park(owners, waiting.record);
    }
    if owners.config.strict_budget {
        let message = format!("the strict budget is short of {lacking}");
        let error = owners.records[id].error(ErrorKind::OverBudget, message);
        return outcome::fail(owners, id, error, None);
    }
    // It goes over the budget, but by no more than it must.
    let turn = owners.loads[id].turn();
    while let Some(victim) = evict::useful_victim(owners, lacking, Rank::LOWEST_REQUIRED, fuel) {
        evict::displace(owners, victim, Some(id), fuel);
    }
    let is_free = owners.budget.ledger.releasing().is_zero();
    if fuel.remains() && is_free && owners.loads.lanes().blocked.contains(turn) {
        owners.budget.overrun.report(lacking.kinds());
        grant(&mut owners.loads, &mut owners.budget.ledger, id);
    }
}

/// Lets the starved loads for which room can now be made wait for it like any other.
fn wake_starved(owners: &mut Owners, fuel: &mut Fuel) {
    let Some(mut walk) = owners.budget.take_walk(|| owners.loads.take_starved_dirty()) else {
        return;
    };
    if walk.last.is_none() {
        let Owners { records, loads, budget, .. } = owners;
        let is_pressed =
            !budget.is_calm() && budget.pressure().is_some_and(|by| lasts(records, by));
        loads.set_detail_margin(planner::margin(budget, is_pressed.into()));
        budget.set_withholding(false);
        owners.loads.set_edge(None);
    }
    for _ in 0..Fuel::SLICE {
        let lanes = owners.loads.lanes();
        let Some(turn) = lanes.starved.after(walk.last) else { return };
        // So a prefetch far larger than the budget costs a tick nothing once it has filled it.
        let least = lanes.least_starved_need();
        let may_be_edge = !owners.loads.is_past_the_edge(turn)
            && planner::optional_room(&owners.budget).covers(least);
        if !(walk.ceiling.covers(least) || may_be_edge) || owners.loads.must_keep_order(turn) {
            return;
        }
        walk.last = Some(turn);
        if has_room(owners, turn, &mut walk) {
            fuel.burn(1);
            let block = take_block(&mut owners.loads, turn.record);
            owners.loads.set_step(turn.record, Step::Blocked(block));
        }
    }
    fuel.burn(Fuel::SLICE / 4);
    owners.budget.pause_walk(walk);
}

/// Whether what displaced an asset is still there, and so may well do so again.
fn lasts(records: &Records, cause: Cause) -> bool {
    match cause {
        Cause::Excess => false,
        Cause::Detail => true,
        Cause::Load(by) => records.resolve(by).is_some_and(|by| records[by].rank().is_wanted()),
    }
}

/// Whether a starved load should go on. If not, notes in `walk` what that means for later ones.
fn has_room(owners: &mut Owners, turn: Turn, walk: &mut StarvedWalk) -> bool {
    let Owners { records, loads, budget, .. } = owners;
    let mut need = need_of(loads, turn.record);
    let mut margins = 0;
    // Once it has been let back in and has read its file, it is like any other load.
    let is_outside = !loads[turn.record].has_done_work();
    if let Some(displacement) = budget.displacement(turn.record).filter(|_| is_outside) {
        // It may have gone only to free what it shares with others, whose turn is yet to come.
        let excess = budget.ledger.shortfall(Size::ZERO).kinds();
        if !loads.lanes().earmarked_before(turn).is_zero()
            || excess.overlaps(budget.eviction.total().kinds())
        {
            return false;
        }
        need = need.max(displacement.footprint);
        margins = if lasts(records, displacement.cause) { displacement.times } else { 0 };
    }
    let with_margins = |count| need + planner::margin(budget, count).only(need.kinds());
    // When ranks have stopped changing one margin is waived. So what settles at a viewpoint is the
    // same by any route, unless something was pushed out twice on the way.
    let when_calm = with_margins(margins.saturating_sub(1));
    let now =
        if budget.is_calm() { when_calm } else { loads.with_margin(turn, with_margins(margins)) };
    let must_wait = margins > u32::from(budget.is_calm()) && loads.is_past_the_edge(turn);

    if walk.ceiling.covers(when_calm) && !must_wait {
        let earmarked = loads.lanes().earmarked_before(turn);
        let demand = (earmarked + now).only(now.kinds());
        let supply = planner::supply(budget, loads, turn, demand);
        if supply.covers(demand) {
            return true;
        }
        walk.ceiling = supply - earmarked;
    }
    if walk.ceiling.covers(when_calm) && !budget.is_calm() {
        budget.set_withholding(true);
    }
    note_edge(budget, loads, turn, now);
    false
}

/// Handles an overrun that no load asked for: a lowered budget, or an asset that was inserted or
/// is larger than its loader said.
fn shed_excess(owners: &mut Owners, fuel: &mut Fuel) {
    loop {
        let excess = owners.budget.ledger.shortfall(Size::ZERO);
        let lanes = owners.loads.lanes();
        if excess.is_zero() {
            if lanes.active == 0 && lanes.blocked.is_empty() && owners.records.counts().queued == 0
            {
                owners.budget.overrun.all_fits();
            }
            return;
        }
        // Loads that wait for room may yet give up bytes, and report it themselves if they cannot.
        let unsettled = lanes.working() + lanes.suspended + lanes.earmarked;
        let may_shrink = !unsettled.only(excess.kinds()).is_zero() || owners.edits.is_saving();
        match evict::useful_victim(owners, excess, Rank::LOWEST_REQUIRED, fuel) {
            Some(victim)
                if owners.records[victim].rank().is_wanted() && settle::is_flooded(owners) =>
            {
                return;
            }
            Some(victim) => {
                owners.budget.owe_headroom(excess.kinds());
                evict::displace(owners, victim, None, fuel);
            }
            None => {
                let excess = owners.budget.ledger.shortfall(Size::ZERO);
                let is_final = fuel.remains() && !may_shrink && settle::is_settled(owners);
                if is_final
                    && !excess.is_zero()
                    && !settle::give_up_an_optional_reload(owners, fuel)
                {
                    owners.budget.overrun.report(excess.kinds());
                }
                return;
            }
        }
    }
}

/// Once room has had to be made, evicts cached assets until a tenth of the budget is spare, so that
/// loads seldom have to wait for a tick.
fn keep_headroom(owners: &mut Owners, fuel: &mut Fuel) {
    loop {
        let short = owners.budget.lacking_headroom(owners.loads.lanes().earmarked);
        if short.is_zero() {
            return;
        }
        let Some(victim) = evict::useful_victim(owners, short, Rank::LOWEST_WANTED, fuel) else {
            if fuel.remains() {
                owners.budget.waive_headroom();
            }
            return;
        };
        evict::displace(owners, victim, None, fuel);
        owners.budget.made_headroom();
    }
}

/// Evicts cached assets while there are too many, or all of them if that was asked for.
fn limit_cached(owners: &mut Owners, fuel: &mut Fuel) {
    while settle::settle(owners, fuel) && owners.budget.has_too_many_cached() {
        let Some(victim) = evict::next_victim(owners, Kinds::ALL, Rank::LOWEST_WANTED, fuel) else {
            break;
        };
        evict::drop_cached(owners, victim, fuel);
    }
    // A purge also takes what was dropped before it and has not been heard yet.
    if fuel.remains() && settle::is_settled(owners) {
        owners.budget.end_purge();
    }
}

/// Goes on with the search for the largest holders, and reports an overrun once it has them.
fn name_largest(owners: &mut Owners, fuel: &mut Fuel) {
    let Owners { records, loads, budget, outbox, .. } = owners;
    while let Some(census) = fuel.take(|| budget.overrun.census()) {
        let id = census.next;
        if id == records.end() {
            let census = budget.overrun.end_census();
            let limit = budget.ledger.budget().get(census.memory);
            let event =
                Event::OverBudget { memory: census.memory, budget: limit, largest: census.largest };
            outbox.push(Notice::Event(event));
            continue;
        }
        census.next = id.next();
        if let Some(record) = records.get(id) {
            let loading = loads.get(id).map_or(Size::ZERO, |load| load.charge());
            let bytes = (record.resident_size() + loading).get(census.memory);
            census.count(bytes, || record.node().title());
        }
    }
}
