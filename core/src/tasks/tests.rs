//! What the list's storage costs, counted in entries and groups.

use super::commands::PendingTask;
use super::roster::Roster;
use super::{Game, Task, TaskId, Which, join_at_end};
use alloc::vec::Vec;

struct Toy;

impl Game for Toy {
    type Kind = usize;
    type World = ();
    type Host = ();
    type Event = ();
}

struct Idle;

impl Task<Toy> for Idle {}

const TASKS: usize = 1000;

fn spawn(roster: &mut Roster<Toy>, kind: usize) -> TaskId {
    roster.insert(PendingTask::new(kind, Idle))
}

fn kill(roster: &mut Roster<Toy>, which: Which<usize>) {
    roster.kill(which, |_, _, _| {});
}

fn ids(roster: &Roster<Toy>, which: Which<usize>) -> impl Iterator<Item = TaskId> {
    roster.select(which).map(|at| roster.entry(at).id)
}

fn assert_linear(roster: &Roster<Toy>) {
    let probes: usize = roster.groups.iter().map(|group| group.probes.get()).sum();
    assert!(probes <= 10 * TASKS, "{probes} probes for {TASKS} tasks");
}

#[test]
fn searches_skip_dead_tasks_and_kinds() {
    for kinds in [1, TASKS] {
        let mut roster = Roster::new();
        for task in 0..TASKS {
            spawn(&mut roster, task % kinds);
        }
        // The first task survives, so the dead ones are not simply a prefix.
        for _ in 1..TASKS {
            let second = ids(&roster, Which::All).nth(1).unwrap();
            kill(&mut roster, second.into());
        }
        assert_linear(&roster);
    }
}

#[test]
fn a_repeated_kill_visits_no_survivor() {
    for (kinds, which) in [(1, Which::Kind(0)), (TASKS, Which::All)] {
        let mut roster = Roster::new();
        for task in 0..TASKS {
            let id = spawn(&mut roster, task % kinds);
            roster.set_resident(id.into(), task % 2 == 0);
        }
        for _ in 0..TASKS {
            kill(&mut roster, which);
        }
        assert_eq!(roster.len(), TASKS / 2);
        assert_linear(&roster);
    }
}

#[test]
fn kills_in_any_order_leave_the_others_listed() {
    for stride in [1, 2, 7, 30] {
        let mut roster = Roster::new();
        let all: Vec<_> = (0..31).map(|_| spawn(&mut roster, 0)).collect();
        let mut living = all.clone();
        for step in 0..all.len() {
            let victim = all[step * stride % all.len()];
            kill(&mut roster, victim.into());
            living.retain(|&id| id != victim);
            living.extend((step % 5 == 0).then(|| spawn(&mut roster, 0)));
            assert!(ids(&roster, Which::Kind(0)).eq(living.iter().copied()));
        }
    }
}

#[test]
fn a_kind_goes_with_its_last_task_and_reader() {
    let mut roster = Roster::new();
    for kind in 0..TASKS {
        let id = spawn(&mut roster, kind);
        let rules = roster.resolve(join_at_end().reads(TASKS + kind));
        roster.set_rules(id.into(), Some(rules));
        kill(&mut roster, id.into());
        roster.sweep_if_sparse();
        assert!(roster.groups.is_empty() && roster.declared_kinds() <= 16);
    }
}
