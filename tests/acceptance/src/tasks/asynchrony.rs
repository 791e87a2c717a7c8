//! Asynchronous tasks give the result of the list in order.

use super::random::{Asynchrony, play};
use super::{Script, Toy, script, update};
use crate::tools::{pool_with_clock, stir};
use crate::{Backend, Case, cases};
use alloc::string::ToString;
use alloc::{rc::Rc, sync::Arc, vec::Vec};
use core::sync::atomic::{AtomicU32, Ordering::SeqCst};
use core::time::Duration;
use framemill_core::jobs::Config;
use framemill_core::tasks::{Context, Denied, Task, TaskError, TaskList, Which};
use framemill_core::tasks::{join_at_end, join_before};

pub(crate) const CASES: &[Case] = cases![
    async_joins_before_its_kind,
    async_changes_no_result,
    conflict_joins_early,
    undeclared_access_is_an_error,
    report_says_whether_it_paid,
];

fn async_joins_before_its_kind(backend: &dyn Backend) {
    // With no workers a task runs at its join, so the order shows exactly where that is.
    for (pool, exact) in [(backend.pool(), false), (pool_with_clock(Config::new()).0, true)] {
        // There is no task of kind 4.
        for (join, turn) in [(Some(3), 1), (Some(4), 2), (Some(9), 3), (None, 3)] {
            let mut list = TaskList::new(9);
            let turns = Arc::new(AtomicU32::new(0));
            let ids = [1, 2, 3, 5].map(|kind| {
                let turns = turns.clone();
                list.spawn(
                    kind,
                    script(move |at, _| {
                        *at = turns.fetch_add(1, SeqCst).into();
                        Ok(())
                    }),
                )
                .unwrap()
            });
            list.set_async(ids[0], join.map_or_else(join_at_end, join_before)).unwrap();
            update(&mut list, &pool).unwrap();
            let ran_at = list.get::<Script>(ids[0]).unwrap().value;
            assert!(turns.load(SeqCst) == 4 && (ran_at == turn || !exact && ran_at < turn));

            list.allow_async(false);
            update(&mut list, &pool).unwrap();
            assert!(list.iter::<Script>(Which::All).map(|task| task.value).eq(4..8));
        }
    }
}

fn async_changes_no_result(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut all = 0;
    let mut early_joins = 0;
    for seed in 0..40 {
        let (expected, _) = play(&pool, seed, Asynchrony::None);
        let shuffled = backend.pool_with(Config::new().seed(seed));
        for (pool, mode) in
            [(&pool, Asynchrony::SwitchedOff), (&pool, Asynchrony::On), (&shuffled, Asynchrony::On)]
        {
            let (hash, early) = play(pool, seed, mode);
            assert_eq!(hash, expected, "seed {seed}, {mode:?}");
            early_joins += early;
        }
        all = stir(all, expected);
    }
    assert!(early_joins > 100);
    backend.digest("tasks", all);
}

fn conflict_joins_early(backend: &dyn Backend) {
    type Later = fn(&mut u64, &mut Context<Toy>) -> Result<(), Denied>;
    const FINDER: Which<u8> = Which::Kind(2);
    const PLAYER: Which<u8> = Which::Kind(1);
    // What a later task does, what it should see, and whether that forces a join.
    let later_tasks: [(Later, u64, bool); 6] = [
        (
            |seen, cx| {
                *seen = cx.get::<Script>(FINDER)?.unwrap().value;
                Ok(())
            },
            7,
            true,
        ),
        (
            |seen, cx| {
                *seen = cx.get_mut::<Script>(FINDER)?.unwrap().value;
                Ok(())
            },
            7,
            true,
        ),
        (
            |_, cx| {
                cx.get_mut::<Script>(PLAYER)?.unwrap().value = 1000;
                Ok(())
            },
            0,
            true,
        ),
        (
            |_, cx| {
                *cx.world_mut()? = 1000;
                Ok(())
            },
            0,
            true,
        ),
        (
            |seen, cx| {
                *seen = cx.get::<Script>(PLAYER)?.unwrap().value + cx.world()?;
                Ok(())
            },
            7,
            false,
        ),
        (
            |_, cx| {
                cx.host()?.clear();
                Ok(())
            },
            0,
            false,
        ),
    ];
    let pool = backend.pool();
    for (later, sees, forces) in later_tasks {
        let mut list = TaskList::new(9);
        list.spawn(1, script(|at, cx| Ok((*at, *cx.world_mut()?) = (3, 4)))).unwrap();
        let sum = script(|sum, cx| {
            *sum = cx.get::<Script>(PLAYER)?.unwrap().value + cx.world()?;
            Ok(())
        });
        let finder = list.spawn(2, sum).unwrap();
        let later = list.spawn(3, script(later)).unwrap();
        list.set_async(finder, join_before(9).reads(1).reads_world()).unwrap();
        list.start_report();
        update(&mut list, &pool).unwrap();
        assert_eq!([finder, later].map(|id| list.get::<Script>(id).unwrap().value), [7, sees]);
        let report = list.take_report().unwrap();
        let joins = report.kind(2).unwrap().early_joins().iter().map(|j| (j.kind, j.task, j.count));
        assert!(joins.eq(forces.then_some((3, later, 1))));
        assert_eq!(
            report.to_string().contains("joined early 1 times by 3, first by task #3"),
            forces
        );
    }
}

fn undeclared_access_is_an_error(backend: &dyn Backend) {
    struct Local(Rc<()>);
    impl Task<Toy> for Local {}

    type Access = fn(&mut Context<Toy>) -> Result<(), Denied>;
    let in_order_only = ", which only a task in order may";
    let accesses: [(Access, &str, &str); 6] = [
        (|cx| cx.world().map(drop), "read the world", ": add `.reads_world()`"),
        (
            |cx| cx.get::<Script>(Which::Kind(1)).map(drop),
            "read a task of kind 1",
            ": add `.reads(1)`",
        ),
        (|cx| cx.world_mut().map(drop), "change the world", in_order_only),
        (|cx| cx.get_mut::<Script>(Which::Kind(1)).map(drop), "change another task", in_order_only),
        (|cx| cx.host().map(drop), "use the host", in_order_only),
        (|cx| cx.spawn_local(1, Local(Rc::new(()))), "spawn a local task", in_order_only),
    ];
    let pools = [backend.pool(), pool_with_clock(Config::new()).0];
    for (access, tried, advice) in accesses {
        let mut list = TaskList::new(9);
        list.spawn(1, script(|_, _| Ok(()))).unwrap();
        // The error is reported even though these swallow it; and it is the first in list order.
        (0..3).for_each(|_| _ = list.spawn(2, script(move |_, cx| access(cx).or(Ok(())))));
        update(&mut list, &pools[0]).unwrap();
        list.set_async(Which::Kind(2), join_at_end().reads(7)).unwrap();
        for (pool, allow) in [(&pools[0], true), (&pools[1], true), (&pools[0], false)] {
            list.allow_async(allow);
            let error = update(&mut list, pool).unwrap_err().to_string();
            let wanted =
                ["Script #2 of kind 2 is asynchronous and tried to ", tried, advice].concat();
            assert!(error.ends_with(&wanted), "{error}");
        }
    }

    // The denial is reported, not the full list that the same task ran into before it.
    let mut list = TaskList::new(1);
    let greedy = script(|_, cx| {
        cx.spawn(1, script(|_, _| Ok(())));
        cx.world().map(drop)
    });
    let greedy = list.spawn(1, greedy).unwrap();
    list.set_async(greedy, join_at_end()).unwrap();
    assert!(matches!(update(&mut list, &pools[0]), Err(TaskError::Undeclared { .. })));

    let mut list = TaskList::new(9);
    let count = Rc::new(());
    let local = list.spawn_local(1, Local(count.clone())).unwrap();
    assert!(Rc::ptr_eq(&list.get::<Local>(local).unwrap().0, &count));
    let plain = list.spawn(1, script(|_, cx| cx.host().map(drop))).unwrap();
    for which in [local.into(), Which::Kind(1), Which::All] {
        let error = list.set_async(which, join_at_end()).unwrap_err().to_string();
        assert!(
            error
                .ends_with("Local #1 of kind 1 was spawned as local, so it cannot be asynchronous")
        );
    }
    for join in [0, 1] {
        assert!(matches!(
            list.set_async(plain, join_before(join)),
            Err(TaskError::JoinPoint { .. })
        ));
    }
    update(&mut list, &pools[0]).expect("the refusals changed nothing");
    list.kill(Which::All);
    assert_eq!(list.set_async(plain, join_at_end()), Err(TaskError::NotFound(plain)));

    // A kind's rules pass to later tasks, but not to local ones.
    list.set_async(Which::Kind(1), join_at_end()).unwrap();
    list.spawn_local(1, script(|_, cx| cx.host().map(drop))).unwrap();
    update(&mut list, &pools[0]).unwrap();
    list.spawn(1, script(|_, cx| cx.host().map(drop))).unwrap();
    update(&mut list, &pools[0]).unwrap_err();
}

fn report_says_whether_it_paid(_: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    let mut list = TaskList::new(9);
    for (kind, cost) in [(1, 500), (1, 500), (2, 30)] {
        let clock = micros.clone();
        let work = move |_: &mut u64, cx: &mut Context<Toy>| {
            clock.fetch_add(cost, SeqCst);
            if kind == 2 { cx.world_mut().map(drop) } else { Ok(()) }
        };
        list.spawn(kind, script(work)).unwrap();
    }
    list.set_async(Which::Kind(1), join_at_end().reads_world()).unwrap();
    list.start_report();
    (0..2).for_each(|_| _ = update(&mut list, &pool));
    let report = list.take_report().unwrap();
    let times = |(kind, line): (u8, &framemill_core::tasks::KindReport<u8>)| {
        (
            kind,
            [line.run(), line.stalled(), line.saved(), line.lost()]
                .map(|t: Duration| t.as_micros()),
        )
    };
    // With no workers nothing is saved, and the stall is not counted against the task that met it.
    assert_eq!(
        report.kinds().map(times).collect::<Vec<_>>(),
        [(1, [2000, 2000, 0, 0]), (2, [60, 0, 0, 0])]
    );
    assert!(list.take_report().is_none());
}
