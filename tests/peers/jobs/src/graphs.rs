//! `graph-*`. The shapes are those of `cpp/graphs.hpp`; each node only counts its runs.

use crate::libraries::framemill;
use framemill::graph::{Graph, NodeId};
use harness::{Entries, serve_mean};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

#[derive(Default)]
#[repr(align(64))]
struct Runs(AtomicU64);

fn measure(nodes: usize, inputs: fn(usize) -> Vec<usize>) {
    let runs: &[Runs] = (0..nodes).map(|_| Runs::default()).collect::<Vec<_>>().leak();
    let (pool, mut graph, mut ids) = (framemill(), Graph::builder(), Vec::<NodeId>::new());
    for (at, Runs(runs)) in runs.iter().enumerate() {
        let node = inputs(at).into_iter().fold(graph.node(at.to_string()), |n, i| n.after(ids[i]));
        ids.push(node.run((), move |_, ()| runs.store(runs.load(Relaxed) + 1, Relaxed)));
    }
    let (mut graph, mut frames) = (graph.build().unwrap(), 0);
    serve_mean(nodes as f64, || (graph.frame().run(&pool).unwrap(), frames += 1));
    assert!(frames > 0 && runs.iter().all(|node| node.0.load(Relaxed) == frames));
}

pub fn enter(entries: &mut Entries) {
    // input -> (ai, physics, animation) -> transforms -> (culling, particles) -> render
    const FRAME: [&[usize]; 8] = [&[], &[0], &[0], &[0], &[1, 2, 3], &[4], &[4], &[5, 6]];
    entries.add("graph-frame", "framemill", "", || measure(8, |at| FRAME[at].to_vec()));
    entries.add("graph-chain", "framemill", "", || {
        measure(1000, |at| at.checked_sub(1).into_iter().collect())
    });
    entries.add("graph-wave", "framemill", "", || {
        measure(1024, |at| {
            let left = (at % 32 > 0).then(|| at - 1);
            left.into_iter().chain(at.checked_sub(32)).collect()
        });
    });
}
