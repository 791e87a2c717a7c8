//! Asynchronous tasks on real threads.

use super::lifecycle::planted;
use super::{pool_of, workers};
use crate::Planted;
use crate::gate::Gate;
use framemill::jobs::Config;
use framemill::tasks::{
    Context, Denied, Task, TaskError, TaskList, Which, join_at_end, join_before,
};
use framemill_acceptance::tasks::{Script, Toy, script, update};
use framemill_acceptance::{Backend, Case, cases};
use std::collections::BTreeSet;
use std::panic::panic_any;
use std::sync::Arc;
use std::time::Duration;

pub(crate) const CASES: &[Case] = cases![
    async_tasks_overlap,
    async_panic_reaches_the_caller,
    a_caught_panic_hides_no_later_one,
    a_broadcast_outlasts_a_panic,
    an_error_outlasts_a_panic,
    a_kill_outlasts_a_panic,
    ended_threads_give_up_their_trace_rings,
    the_caller_runs_due_tasks_before_it_sleeps,
    many_async_kinds_run_at_once,
    a_panic_leaves_what_the_manual_says
];

fn async_tasks_overlap(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 4), Config::new());
    for _ in 0..20 {
        // The first two kinds meet, four tasks at once; the second is still there to meet the third.
        let gates = Arc::new([(); 3].map(|()| Gate::default()));
        let mut list = TaskList::new(6);
        for kind in [1, 1, 2, 2, 3, 3] {
            let gates = gates.clone();
            let task = script(move |_, _| {
                let [first_wave, first_kind_done, second_wave] = &*gates;
                match kind {
                    1 => {
                        first_wave.meet(4);
                        first_kind_done.raise();
                    }
                    2 => {
                        first_wave.meet(4);
                        second_wave.meet(4);
                    }
                    _ => {
                        assert_eq!(first_kind_done.count(), 2);
                        second_wave.meet(4);
                    }
                }
                Ok(())
            });
            list.spawn(kind, task).unwrap();
        }
        list.set_async(Which::All, join_at_end()).unwrap();
        list.set_async(Which::Kind(1), join_before(3)).unwrap();
        list.start_report();
        update(&mut list, &pool).unwrap();
        assert_eq!(gates[2].count(), 4);
        assert!(list.take_report().unwrap().kinds().all(|(_, line)| line.run() > Duration::ZERO));
    }
}

fn async_panic_reaches_the_caller(backend: &dyn Backend) {
    let pool = pool_of(workers(backend, 1), Config::new());
    for round in 0..50 {
        // Both are running, on two threads, when the asynchronous one or the one in order panics.
        let both = Arc::new(Gate::default());
        let mut list = TaskList::new(9);
        let counter = list.spawn(0, script(|_, _| Ok(()))).unwrap();
        for kind in [1, 2] {
            let both = both.clone();
            let task = script(move |runs, cx| {
                *runs += 1;
                cx.send(counter, 1);
                both.meet(2);
                assert!(
                    *runs > 1 || usize::from(kind) != 1 + round % 2 || panic_any(Planted(round))
                );
                Ok(())
            });
            list.spawn(kind, task).unwrap();
        }
        list.set_async(Which::Kind(1), join_at_end()).unwrap();
        assert_eq!(planted(|| _ = update(&mut list, &pool)), Planted(round));
        list.spawn(0, script(|_, _| Ok(()))).unwrap();
        update(&mut list, &pool).unwrap();
        assert!(list.iter::<Script>(Which::All).map(|task| task.value).eq([4, 0, 2, 2]));
    }
}

fn a_caught_panic_hides_no_later_one(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let started = Arc::new(Gate::default());
    let mut list = TaskList::new(4);
    // Twice: a batch panics on the worker, and a task in order joins it. The first one catches that.
    for turn in [1, 2] {
        let raised = started.clone();
        let awaited = started.clone();
        let doomed = script(move |_, _| {
            raised.raise();
            panic_any(Planted(turn))
        });
        let doomed = list.spawn(turn as u8 * 2, doomed).unwrap();
        list.set_async(doomed, join_at_end().reads_world()).unwrap();
        let joiner = script(move |_, cx| {
            awaited.wait_for(turn);
            if turn == 1 {
                assert_eq!(planted(|| _ = cx.world_mut()), Planted(1));
            }
            Ok(())
        });
        list.spawn(turn as u8 * 2 + 1, joiner).unwrap();
    }
    assert_eq!(planted(|| _ = update(&mut list, &pool)), Planted(2));
}

/// Counts its events, and panics at the first if it is told to.
struct Listener {
    heard: u32,
    panics: bool,
}

impl Task<Toy> for Listener {
    fn event(&mut self, _: &u64, _: &mut Context<Toy>) -> Result<(), Denied> {
        self.heard += 1;
        if std::mem::take(&mut self.panics) {
            panic_any(Planted(0));
        }
        Ok(())
    }
}

fn a_broadcast_outlasts_a_panic(backend: &dyn Backend) {
    let pool = backend.pool();
    for which in [Which::Kind(1), Which::All] {
        let mut list = TaskList::new(9);
        let ids = [false, true, false, true, false]
            .map(|panics| list.spawn(1, Listener { heard: 0, panics }).unwrap());
        list.send(which, 1);
        list.send(which, 2);
        planted(|| _ = update(&mut list, &pool));
        // The list may change before the delivery goes on. The new task came after both events.
        list.kill(ids[2]);
        list.spawn(1, Listener { heard: 0, panics: false }).unwrap();
        planted(|| _ = update(&mut list, &pool));
        update(&mut list, &pool).unwrap();
        let heard: Vec<_> = list.iter::<Listener>(Which::All).map(|task| task.heard).collect();
        assert_eq!(heard, [2, 2, 2, 2, 0]);
    }
}

fn an_error_outlasts_a_panic(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut list = TaskList::new(2);
    let listener = list.spawn(1, Listener { heard: 0, panics: true }).unwrap();
    let spawner = script(move |_, cx| {
        cx.spawn(3, script(|_, _| Ok(())));
        cx.send(listener, 1);
        cx.kill(cx.id());
        Ok(())
    });
    list.spawn(2, spawner).unwrap();
    planted(|| _ = update(&mut list, &pool));
    assert!(matches!(update(&mut list, &pool), Err(TaskError::Full { .. })));
    update(&mut list, &pool).unwrap();
}

fn a_kill_outlasts_a_panic(backend: &dyn Backend) {
    struct KillsAll;
    impl Task<Toy> for KillsAll {
        fn start(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
            cx.kill(Which::All);
            Ok(())
        }
    }
    struct PanicsOnDrop;
    impl Task<Toy> for PanicsOnDrop {}
    impl Drop for PanicsOnDrop {
        fn drop(&mut self) {
            panic_any(Planted(0));
        }
    }

    let pool = backend.pool();
    let mut list = TaskList::new(2);
    list.spawn(2, KillsAll).unwrap();
    list.flush(&pool, &mut 0, &mut Vec::new()).unwrap();
    // The kill is still waiting, so it finds this task before it has started.
    list.spawn(1, PanicsOnDrop).unwrap();
    planted(|| _ = update(&mut list, &pool));
    update(&mut list, &pool).unwrap();
    assert_eq!(list.count(Which::All), 0);
}

fn ended_threads_give_up_their_trace_rings(_: &dyn Backend) {
    const OUTSIDERS: usize = 40;
    let pool = pool_of(3, Config::new());
    pool.trace().start(1000);
    // They are all alive at once, so no two share an address, and they outnumber the rings.
    let recorded = Gate::default();
    std::thread::scope(|threads| {
        for turn in 0..OUTSIDERS {
            let pool = &pool;
            let recorded = &recorded;
            threads.spawn(move || {
                recorded.wait_for(turn);
                drop(pool.trace().span("outside"));
                recorded.meet(OUTSIDERS);
            });
        }
    });
    let all_four = Gate::default();
    let turn = std::sync::Mutex::new(());
    pool.for_each(0..4, 1, |_| {
        all_four.meet(4);
        let _turn = turn.lock().unwrap();
        drop(pool.trace().span("inside"));
    });

    let json = pool.trace().export();
    let rows_of = |name: &str| -> BTreeSet<&str> {
        let events = json.lines().filter(|line| line.contains(name));
        events.map(|line| line.split(',').find(|field| field.contains("tid")).unwrap()).collect()
    };
    assert_eq!(rows_of("inside").len(), 4);
    assert_eq!(rows_of("outside").len(), OUTSIDERS);
    assert!(rows_of("inside").is_disjoint(&rows_of("outside")));
}

fn the_caller_runs_due_tasks_before_it_sleeps(_: &dyn Backend) {
    let pool = pool_of(1, Config::new());
    let started = Arc::new(Gate::default());
    let mut list = TaskList::new(3);
    // The only worker stays in the first task until the second starts, so the caller must run that.
    for kind in [1, 2] {
        let started = started.clone();
        let task = script(move |_, _| {
            started.meet(2);
            Ok(())
        });
        let id = list.spawn(kind, task).unwrap();
        list.set_async(id, join_at_end()).unwrap();
    }
    let waits_for_the_worker = script(move |_, _| {
        started.wait_for(1);
        Ok(())
    });
    list.spawn(3, waits_for_the_worker).unwrap();
    update(&mut list, &pool).unwrap();
}

fn many_async_kinds_run_at_once(_: &dyn Backend) {
    let counts: &[u8] = if usize::BITS == 64 { &[12, 32] } else { &[12] };
    for &kinds in counts {
        let pool = pool_of(usize::from(kinds) - 1, Config::new());
        let all = Arc::new(Gate::default());
        let mut list = TaskList::new(kinds.into());
        for kind in 0..kinds {
            let all = all.clone();
            let task = script(move |_, _| {
                all.meet(kinds.into());
                Ok(())
            });
            list.spawn(kind, task).unwrap();
        }
        list.set_async(Which::All, join_at_end()).unwrap();
        update(&mut list, &pool).unwrap();
        assert_eq!(all.count(), usize::from(kinds));
    }
}

fn a_panic_leaves_what_the_manual_says(_: &dyn Backend) {
    // With no workers an asynchronous task runs at its join, so the outcome is exact.
    let pool = pool_of(0, Config::new());
    for (allow_async, expected) in [(false, [1, 1, 1, 0, 0]), (true, [0, 1, 1, 1, 0])] {
        let mut list = TaskList::new(5);
        for kind in 0..5 {
            let task = script(move |runs, _| {
                *runs += 1;
                if kind == 2 {
                    panic_any(Planted(0));
                }
                Ok(())
            });
            list.spawn(kind, task).unwrap();
        }
        list.set_async(Which::Kind(0), join_at_end()).unwrap();
        list.set_async(Which::Kind(2), join_before(4)).unwrap();
        list.allow_async(allow_async);
        planted(|| _ = update(&mut list, &pool));
        let runs: Vec<_> = list.iter::<Script>(Which::All).map(|task| task.value).collect();
        assert_eq!(runs, expected);
    }
}
