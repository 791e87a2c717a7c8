//! A loom model of asynchronous tasks: batches are posted, joined early and out of order, and reused.

use super::{Context, Denied, Game, Stage, Task, TaskList, Which, join_at_end};
use crate::jobs::Config;
use crate::jobs::loom_support::{Watched, model, with_workers};

struct Model;

impl Game for Model {
    type Kind = u8;
    type World = Watched;
    type Host = ();
    type Event = ();
}

#[derive(Default)]
struct Counter(Watched);

impl Task<Model> for Counter {
    fn update(&mut self, cx: &mut Context<Model>) -> Result<(), Denied> {
        match cx.kind() {
            1 => assert_eq!(cx.world()?.get(), 0),
            3 => cx.world_mut()?.add(),
            4 => assert_eq!(cx.get::<Self>(Which::Kind(2))?.unwrap().0.get(), 1),
            _ => {}
        }
        self.0.add();
        Ok(())
    }
}

#[test]
fn conflicts_wait_for_batches() {
    model(1, || {
        with_workers(1, Config::new(), |pool| {
            let mut list = TaskList::new(4);
            let ids = [1, 2, 3, 4].map(|kind| list.spawn(kind, Counter::default()).unwrap());
            list.set_async(ids[0], join_at_end().reads_world()).unwrap();
            list.set_async(ids[1], join_at_end()).unwrap();
            list.set_async(ids[3], join_at_end().reads(2)).unwrap();
            list.run(pool, Stage::UPDATE, &mut Watched::default(), &mut ()).unwrap();
            assert!(list.iter::<Counter>(Which::All).all(|task| task.0.get() == 1));
        });
    });
}
