//! `wide-graph`: a large random graph, and a task list in which every kind is asynchronous.

use super::{Jobs, serve_millis, sleep};
use crate::libraries::framemill;
use crate::random_graph::RandomGraph;
use crate::tasks::Bench;
use framemill::graph::Graph;
use framemill::tasks::{Context, Denied, Stage, Task, TaskList, Which, join_at_end};
use harness::Entries;
use std::sync::Arc;

const DIGEST: u64 = 0xA6CB_A7FC_2712_2447;

fn random() {
    let shape = RandomGraph::new(1000, &[1, 2, 3, 4], DIGEST);
    let mut builder = Graph::builder();
    let mut ids = Vec::new();
    for (at, node) in shape.nodes.iter().enumerate() {
        let next = shape.next_node(&mut builder, &ids);
        ids.push(next.run((), move |_, ()| shape.run_node(at, || sleep(node.cost))));
    }
    let mut graph = builder.build().unwrap();
    let pool = framemill();
    serve_millis(|| graph.frame().run(&pool).unwrap());
    shape.check();
}

struct Sleeper {
    jobs: Arc<Jobs>,
    at: usize,
}

impl Task<Bench> for Sleeper {
    fn update(&mut self, _: &mut Context<Bench>) -> Result<(), Denied> {
        self.jobs.run(self.at, 4);
        Ok(())
    }
}

/// With two tasks in each of 32 kinds, 64 threads are busy only if all the kinds overlap.
fn tasks() {
    const TASKS: usize = 64;
    let jobs = Arc::new(Jobs::new(TASKS));
    let mut list = TaskList::new(TASKS);
    for at in 0..TASKS {
        list.spawn(at as u32 / 2, Sleeper { jobs: jobs.clone(), at }).unwrap();
    }
    list.set_async(Which::All, join_at_end()).unwrap();
    let pool = framemill();
    jobs.measure(1, || list.run(&pool, Stage::UPDATE, &mut 0, &mut ()).unwrap());
}

pub fn enter(entries: &mut Entries) {
    entries.add("wide-graph/random", "framemill", "", random);
    entries.add("wide-graph/tasks", "framemill", "", tasks);
}
