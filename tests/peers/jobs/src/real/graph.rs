//! `frame-graph`: nodes of very different costs, some with loops inside and some on the caller.

use crate::libraries::framemill;
use crate::loops::{Items, heavy_rounds};
use crate::random_graph::RandomGraph;
use crate::work::{ITEMS_1_US, US, compute};
use framemill::Pool;
use framemill::graph::Graph;
use harness::{Entries, serve_median, time};

const NODES: usize = 100;
const MICROS: [u32; 7] = [2, 5, 10, 20, 50, 100, 200];
const DIGEST: u64 = 0x5303_9912_1670_F998;

/// The items of a node's loop, which one node in three has.
fn loop_items(at: usize, micros: u32) -> Option<Items<impl Fn(usize) -> u32 + Copy + Send + Sync>> {
    at.is_multiple_of(3).then(|| Items::new((micros * ITEMS_1_US) as usize, heavy_rounds))
}

fn is_on_caller(at: usize) -> bool {
    at % 20 == 10
}

fn ours() {
    let shape = RandomGraph::new(NODES, &MICROS, DIGEST);
    let mut builder = Graph::builder();
    let mut ids = Vec::new();
    for (at, node) in shape.nodes.iter().enumerate() {
        let mut items = loop_items(at, node.cost);
        let work = move |pool: &Pool, ()| {
            shape.run_node(at, || match &mut items {
                Some(items) => items.visit_on(pool, 256),
                None => compute(node.cost),
            });
        };
        let next = shape.next_node(&mut builder, &ids);
        ids.push(if is_on_caller(at) { next.run_on_caller((), work) } else { next.run((), work) });
    }
    let mut graph = builder.build().unwrap();
    let pool = framemill();
    serve_median(US, || time(|| graph.frame().run(&pool).unwrap()));
    shape.check();
}

fn sequential() {
    let shape = RandomGraph::new(NODES, &MICROS, DIGEST);
    let mut items: Vec<_> = (0..NODES).map(|at| loop_items(at, shape.nodes[at].cost)).collect();
    let mut loops: Vec<_> =
        items.iter_mut().map(|items| Some(items.as_mut()?.chunks(1).remove(0))).collect();
    let mut frame = || {
        for (at, whole_loop) in loops.iter_mut().enumerate() {
            shape.run_node(at, || match whole_loop {
                Some(whole_loop) => whole_loop(),
                None => compute(shape.nodes[at].cost),
            });
        }
    };
    serve_median(US, || time(&mut frame));
    shape.check();
}

pub fn enter(entries: &mut Entries) {
    entries.add("frame-graph", "framemill", "", ours);
    entries.add("frame-graph", "sequential", "", sequential);
}
