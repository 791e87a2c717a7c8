//! The shape of `frame-graph` and `wide-graph`, and the check that nodes ran in its order.

use crate::work::{Random, digest};
use framemill::graph::{GraphBuilder, NodeBuilder, NodeId};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// On a line of its own, so that nodes do not contend.
#[repr(align(64))]
pub struct Node {
    /// In the row's unit.
    pub cost: u32,
    /// Up to three earlier nodes.
    inputs: Vec<usize>,
    runs: AtomicU64,
}

pub struct RandomGraph {
    pub nodes: Vec<Node>,
}

impl RandomGraph {
    /// Draws each node's cost from `costs`. It is leaked because a graph's closures are `'static`.
    pub fn new(count: usize, costs: &[u32], expected_digest: u64) -> &'static Self {
        let mut random = Random(3);
        let mut nodes = Vec::new();
        let mut shape = 0;
        for at in 0..count {
            let cost = costs[random.below(costs.len())];
            shape = digest(shape, cost.into());
            let mut inputs = Vec::new();
            for _ in 0..at.min(1 + random.below(3)) {
                let input = random.below(at);
                if !inputs.contains(&input) {
                    inputs.push(input);
                    shape = digest(shape, input as u64);
                }
            }
            nodes.push(Node { cost, inputs, runs: AtomicU64::new(0) });
        }
        assert_eq!(shape, expected_digest);
        Box::leak(Box::new(Self { nodes }))
    }

    /// Starts the next node of `builder`, after its inputs. `ids` are those of the nodes so far.
    pub fn next_node<'a>(&self, builder: &'a mut GraphBuilder, ids: &[NodeId]) -> NodeBuilder<'a> {
        let mut node = builder.node(ids.len().to_string());
        for &input in &self.nodes[ids.len()].inputs {
            node = node.after(ids[input]);
        }
        node
    }

    /// Does a node's `work`, having checked that its inputs have ended in this frame.
    pub fn run_node(&self, at: usize, work: impl FnOnce()) {
        let node = &self.nodes[at];
        let frame = node.runs.load(Relaxed) + 1;
        assert!(node.inputs.iter().all(|&input| self.nodes[input].runs.load(Relaxed) == frame));
        work();
        node.runs.store(frame, Relaxed);
    }

    /// Every node has run, and as often as every other.
    pub fn check(&self) {
        let frames = self.nodes[0].runs.load(Relaxed);
        assert!(frames > 0 && self.nodes.iter().all(|node| node.runs.load(Relaxed) == frames));
    }
}
