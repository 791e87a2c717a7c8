//! The list in order.

use super::{Script, Toy, script, update};
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::{format, vec::Vec};
use core::cmp::Ordering;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use framemill_core::jobs::Pool;
use framemill_core::tasks::{
    Context, Denied, Game, Stage, Task, TaskError, TaskList, Which, join_at_end,
};

pub(crate) const CASES: &[Case] = cases![
    tasks_run_in_kind_order,
    a_kind_may_change_its_types,
    commands_apply_in_list_order,
    stages_and_residents,
    dead_kinds_cost_nothing,
    rules_outlive_the_tasks_of_a_kind,
];

/// Writes every call it gets to the host's log, except updates while it is asynchronous.
struct Teller(&'static str);

const AUDIO: Stage = Stage::in_order(7);

impl Teller {
    fn tell(&self, call: &str, cx: &mut Context<Toy>) -> Result<(), Denied> {
        cx.host()?.push(format!("{call}{}", self.0));
        Ok(())
    }
}

impl Task<Toy> for Teller {
    fn start(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        self.tell("+", cx)
    }

    fn update(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        self.tell("", cx)
    }

    fn render(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        self.tell("draw:", cx)
    }

    fn other_stage(&mut self, stage: Stage, cx: &mut Context<Toy>) -> Result<(), Denied> {
        self.tell(if stage == AUDIO { "mix:" } else { "other:" }, cx)
    }

    fn event(&mut self, &event: &u64, cx: &mut Context<Toy>) -> Result<(), Denied> {
        if event == 99 {
            cx.send(cx.id(), 99);
        }
        self.tell(&format!("{event}>"), cx)
    }

    fn stop(&mut self, cx: &mut Context<Toy>) -> Result<(), Denied> {
        assert_eq!(cx.count(cx.id()), 0);
        self.tell("-", cx)
    }
}

fn told(list: &mut TaskList<Toy>, pool: &Pool, stage: Stage) -> String {
    let mut log = Vec::new();
    list.run(pool, stage, &mut 0, &mut log).unwrap();
    log.join(" ")
}

fn tasks_run_in_kind_order(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut list = TaskList::new(10);
    let names = [(5, "a"), (1, "b"), (5, "c"), (3, "d"), (1, "e")];
    let [a, b, c, d, e] = names.map(|(kind, name)| list.spawn(kind, Teller(name)).unwrap());
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "+a +b +c +d +e b e d a c");
    assert!(list.ids(Which::All).eq([b, e, d, a, c]));
    assert_eq!([1, 2, 3].map(|kind| list.count(Which::Kind(kind))), [2, 0, 1]);
    assert_eq!(list.get::<Teller>(Which::Kind(5)).unwrap().0, "a");
    assert!(list.get::<Script>(a).is_none());
    list.get_mut::<Teller>(c).unwrap().0 = "C";

    assert_eq!((list.kill(a), list.kill(a), list.kill(Which::Kind(1))), (1, 0, 2));
    assert_eq!((list.count(Which::All), list.count(a), list.count(c)), (2, 0, 1));
    let f = list.spawn(1, Teller("f")).unwrap();
    let unborn = list.spawn(1, Teller("unborn")).unwrap();
    list.kill(unborn);
    assert!(f > e && list.get::<Teller>(a).is_none() && list.ids(Which::Kind(1)).eq([f]));
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "-a -b -e +f f d C");
    assert!(list.get::<Teller>(b).is_none());
}

/// A kind whose tasks are of one type is run by that type's own loop.
fn a_kind_may_change_its_types(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut list = TaskList::new(10);
    let other = || script(|_, cx| cx.host().map(|log| log.push("other".into())));
    let a = list.spawn(1, Teller("a")).unwrap();
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "+a a");
    let first = list.spawn(1, other()).unwrap();
    let b = list.spawn(1, Teller("b")).unwrap();
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "+b a other b");
    list.kill(a);
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "-a other b");
    list.kill(first);
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "b");
    list.kill(b);
    list.spawn(1, other()).unwrap();
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "-b other");
}

fn commands_apply_in_list_order(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut list = TaskList::new(10);
    let old = list.spawn(5, Teller("old")).unwrap();
    // The first is asynchronous, and so the last to finish.
    let first = script(move |_, cx| {
        cx.send(Which::All, 1);
        cx.spawn(4, Teller("x"));
        cx.kill(cx.id());
        Ok(())
    });
    let second = script(move |_, cx| {
        assert!(cx.get_mut::<Script>(cx.id())?.is_none(), "a task cannot get itself");
        cx.spawn_local(4, Teller("y"))?;
        cx.kill(old);
        cx.send(Which::All, 2);
        cx.kill(cx.id());
        assert_eq!((cx.count(old), cx.ids(Which::Kind(4)).count()), (1, 0));
        Ok(())
    });
    let first = list.spawn(1, first).unwrap();
    list.spawn(2, second).unwrap();
    list.set_async(first, join_at_end()).unwrap();
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "+old old 1>old +x +y -old 2>x 2>y");

    // An event that sends itself again cannot hang the frame.
    let x = list.ids(Which::All).next().unwrap();
    list.send(x, 99);
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "99>x x y 99>x");
}

fn stages_and_residents(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut list = TaskList::new(3);
    let [music, _, _] = ["music", "hero", "foe"].map(|name| list.spawn(1, Teller(name)).unwrap());
    list.set_async(Which::Kind(1), join_at_end()).unwrap();
    let drawn = told(&mut list, &pool, Stage::RENDER);
    assert_eq!(drawn, "+music +hero +foe draw:music draw:hero draw:foe");
    assert_eq!(told(&mut list, &pool, AUDIO), "mix:music mix:hero mix:foe");
    assert!(list.run(&pool, Stage::new(7), &mut 0, &mut Vec::new()).is_err(), "asynchronous there");
    list.set_in_order(Which::All);

    let full = list.spawn(1, Teller("extra")).unwrap_err();
    assert!(full.to_string().ends_with("Teller: the task list holds its capacity of 3"), "{full}");
    assert_eq!(full.into_inner().0, "extra");

    list.set_resident(music, true);
    assert_eq!((list.kill(Which::Kind(1)), list.kill(Which::All)), (2, 0));
    assert_eq!(told(&mut list, &pool, Stage::UPDATE), "-hero -foe music");

    let twins = script(|_, cx| {
        ["kept", "refused"].into_iter().for_each(|n| cx.spawn(2, Teller(n)));
        Ok(())
    });
    list.spawn(0, twins).unwrap();
    assert!(matches!(update(&mut list, &pool), Err(TaskError::Full { capacity: 3, .. })));
    assert_eq!((list.kill(Which::All), list.kill(music)), (2, 1));
    let mut log = Vec::new();
    list.flush(&pool, &mut 0, &mut log).unwrap();
    assert_eq!(log, ["-kept", "-music"]);
}

fn dead_kinds_cost_nothing(backend: &dyn Backend) {
    static COMPARISONS: AtomicUsize = AtomicUsize::new(0);

    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    struct Depth(u32);
    impl Ord for Depth {
        fn cmp(&self, other: &Self) -> Ordering {
            COMPARISONS.fetch_add(1, Relaxed);
            self.0.cmp(&other.0)
        }
    }
    impl PartialOrd for Depth {
        fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
            Some(self.cmp(other))
        }
    }

    struct Spark;
    impl Game for Spark {
        type Kind = Depth;
        type World = ();
        type Host = ();
        type Event = ();
    }
    impl Task<Self> for Spark {
        fn update(&mut self, cx: &mut Context<Self>) -> Result<(), Denied> {
            cx.kill(cx.id());
            Ok(())
        }
    }

    let pool = backend.pool();
    let mut list = TaskList::new(1);
    let mut frame = |depth| {
        let before = COMPARISONS.load(Relaxed);
        list.spawn(Depth(depth), Spark).unwrap();
        list.run(&pool, Stage::UPDATE, &mut (), &mut ()).unwrap();
        COMPARISONS.load(Relaxed) - before
    };
    let first = frame(0);
    for depth in 1..100 {
        assert_eq!(frame(depth), first, "the list still searches among dead kinds");
    }
}

fn rules_outlive_the_tasks_of_a_kind(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut list = TaskList::new(9);
    let reader = || {
        script(|seen, cx| {
            *seen = cx.get::<Script>(Which::Kind(1))?.map_or(0, |read| read.value);
            Ok(())
        })
    };
    list.set_async(Which::Kind(2), join_at_end().reads(1)).unwrap();
    for round in 1..50 {
        // Other kinds come and go meanwhile, so that the list looks for ones to forget.
        list.set_in_order(Which::Kind(100 + round));
        let reader = list.spawn(2, reader()).unwrap();
        let read = list.spawn(1, script(|_, _| Ok(()))).unwrap();
        list.send(read, round.into());
        update(&mut list, &pool).unwrap();
        assert_eq!(list.get::<Script>(reader).unwrap().value, round.into());
        list.kill(Which::All);
        update(&mut list, &pool).unwrap();
    }
    list.spawn(2, script(|_, cx| cx.host().map(drop))).unwrap();
    assert!(matches!(update(&mut list, &pool), Err(TaskError::Undeclared { .. })));
}
