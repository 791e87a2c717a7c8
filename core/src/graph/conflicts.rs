//! Finds nodes that could race on a key.
//!
//! Put a key's users in any valid order. They are all ordered against its writers exactly when each
//! is reached from the writer before it, and each reader reaches the writer after it. So there are at
//! most two questions for each use. A direct edge or a spanning tree answers most in constant time;
//! the rest go 64 writers at a time, in one sweep over the stretch of the graph that they span.

use super::access::Level;
use super::edges::Edges;
use alloc::{vec, vec::Vec};

/// One node's use of one key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Touch {
    pub(super) key: u32,
    pub(super) node: u32,
    pub(super) level: Level,
}

/// Whether a path leads from a writer to another user of a key.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Question {
    from: u32,
    to: u32,
    key: u32,
}

/// Returns unordered pairs as (lower node, higher node, key). `edges` has no cycle, and `order` is
/// its order. Any key that has a race gets at least one pair.
pub(super) fn find(edges: &Edges, order: &[u32], mut touches: Vec<Touch>) -> Vec<(u32, u32, u32)> {
    // From here on a node is its place in the order.
    let mut places = vec![0; order.len()];
    (0..).zip(order).for_each(|(place, &node)| places[node as usize] = place);
    touches.iter_mut().for_each(|touch| touch.node = places[touch.node as usize]);
    touches.sort_unstable_by_key(|touch| (touch.key, touch.node, core::cmp::Reverse(touch.level)));
    touches.dedup_by_key(|touch| (touch.key, touch.node));

    let mut conflicts = Vec::new();
    for backwards in [false, true] {
        // Backwards, the same search runs on the mirror image of the graph.
        let mirror = |place: u32| if backwards { order.len() as u32 - 1 - place } else { place };
        let mut questions = Vec::new();
        let mut writer: Option<Touch> = None;
        for touch in &touches {
            let writes = touch.level == Level::Exclusive;
            if let Some(writer) = writer.filter(|w| w.key == touch.key && !(backwards && writes)) {
                let (from, to) = (mirror(writer.node), mirror(touch.node));
                questions.push(Question { from, to, key: touch.key });
            }
            writer = if writes { Some(*touch) } else { writer };
        }
        touches.reverse();
        if questions.is_empty() {
            continue;
        }
        let ascending = edges.map(|(from, to)| {
            let (from, to) = (mirror(places[from as usize]), mirror(places[to as usize]));
            (from.min(to), from.max(to))
        });
        for Question { from, to, key } in unreached(&ascending, questions) {
            let (a, b) = (order[mirror(from) as usize], order[mirror(to) as usize]);
            conflicts.push((a.min(b), a.max(b), key));
        }
    }
    conflicts.sort_unstable();
    conflicts
}

/// The questions whose answer is no, in a graph whose edges all ascend.
fn unreached(edges: &Edges, mut questions: Vec<Question>) -> Vec<Question> {
    let tree = SpanningTree::new(edges);
    questions
        .retain(|q| !tree.leads(q.from, q.to) && edges.from(q.from).binary_search(&q.to).is_err());
    questions.sort_unstable();
    let by_writer: Vec<&[Question]> = questions.chunk_by(|a, b| a.from == b.from).collect();
    let mut reached_by = vec![0_u64; edges.nodes()];
    let mut unreached = Vec::new();
    for batch in by_writer.chunks(64) {
        let first = batch[0][0].from;
        let last = batch.iter().copied().flatten().fold(first, |last, q| last.max(q.to));
        reached_by[first as usize..=last as usize].fill(0);
        for (bit, questions) in batch.iter().enumerate() {
            reached_by[questions[0].from as usize] = 1 << bit;
        }
        for node in first..last {
            let writers = reached_by[node as usize];
            for &to in edges.from(node).iter().take_while(|&&to| writers != 0 && to <= last) {
                reached_by[to as usize] |= writers;
            }
        }
        for (bit, questions) in batch.iter().enumerate() {
            unreached
                .extend(questions.iter().filter(|q| reached_by[q.to as usize] >> bit & 1 == 0));
        }
    }
    unreached
}

/// Hangs each node under its latest predecessor, and numbers subtrees consecutively.
struct SpanningTree {
    first: Vec<u32>,
    size: Vec<u32>,
}

impl SpanningTree {
    fn new(edges: &Edges) -> Self {
        let nodes = edges.nodes();
        // An extra node at the end is the parent of all roots.
        let mut parents = vec![nodes; nodes];
        edges.pairs().for_each(|(from, to)| parents[to as usize] = from as usize);
        let mut size = vec![1; nodes + 1];
        (0..nodes).rev().for_each(|node| size[parents[node]] += size[node]);
        let mut first = vec![0; nodes];
        let mut next_child = vec![0; nodes + 1];
        for (node, &parent) in parents.iter().enumerate() {
            first[node] = next_child[parent];
            next_child[parent] += size[node];
            next_child[node] = first[node] + 1;
        }
        Self { first, size }
    }

    fn leads(&self, from: u32, to: u32) -> bool {
        let first = self.first[from as usize];
        (first..first + self.size[from as usize]).contains(&self.first[to as usize])
    }
}
