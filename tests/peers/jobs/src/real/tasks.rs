//! `tasks-async`: a task list with half of its kinds asynchronous, against the same list in order.

use crate::libraries::framemill;
use crate::tasks::Bench;
use crate::work::{US, compute};
use framemill::tasks::{Context, Denied, Stage, Task, TaskList, Which, join_at_end};
use harness::{Entries, serve_median, time};

const KINDS: u32 = 6;
const TASKS: usize = KINDS as usize * 1000;

struct Busy {
    runs: u64,
}

impl Task<Bench> for Busy {
    fn update(&mut self, _: &mut Context<Bench>) -> Result<(), Denied> {
        compute(1);
        self.runs += 1;
        Ok(())
    }
}

fn measure(async_kinds: &[u32]) {
    let pool = framemill();
    let mut list = TaskList::new(TASKS);
    for at in 0..TASKS as u32 {
        list.spawn(at / 1000, Busy { runs: 0 }).unwrap();
    }
    for &kind in async_kinds {
        list.set_async(Which::Kind(kind), join_at_end()).unwrap();
    }
    let mut runs = 0;
    serve_median(US, || {
        runs += 1;
        time(|| list.run(&pool, Stage::UPDATE, &mut 0, &mut ()).unwrap())
    });
    assert_eq!(list.iter::<Busy>(Which::All).filter(|task| task.runs == runs).count(), TASKS);
}

pub fn enter(entries: &mut Entries) {
    entries.add("tasks-async", "framemill", "", || measure(&[0, 2, 4]));
    entries.add("tasks-async", "the list in order", "", || measure(&[]));
}
