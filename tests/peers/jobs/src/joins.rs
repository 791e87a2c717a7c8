//! `join-small` and `join-large`: the sum of a binary tree, with a join at every node.
//!
//! The order of the walk changes the time a great deal, and libraries differ in which closure they
//! run first, so each is given both orders.

use crate::libraries::{chili, framemill, in_forte, in_lace, in_rayon, micropool};
use framemill::Pool;
use harness::{Entries, serve_mean};

struct Node {
    value: u64,
    children: [Option<Box<Node>>; 2],
}

impl Node {
    fn tree(layers: u32) -> Self {
        let child = || (layers > 1).then(|| Box::new(Self::tree(layers - 1)));
        Self { value: 1, children: [child(), child()] }
    }

    #[inline(always)]
    fn child(&self, side: usize, sum: impl FnOnce(&Self) -> u64) -> u64 {
        self.children[side].as_deref().map_or(0, sum)
    }
}

fn on_framemill<const A: usize>(pool: &Pool, node: &Node) -> u64 {
    let sum = |child: &Node| on_framemill::<A>(pool, child);
    let (a, b) = pool.join(|| node.child(A, sum), || node.child(1 - A, sum));
    node.value + a + b
}

fn on_chili<const A: usize>(scope: &mut chili::Scope, node: &Node) -> u64 {
    let (a, b) = scope.join(
        |scope| node.child(A, |child| on_chili::<A>(scope, child)),
        |scope| node.child(1 - A, |child| on_chili::<A>(scope, child)),
    );
    node.value + a + b
}

fn on_forte<const A: usize>(worker: &forte::Worker, node: &Node) -> u64 {
    let (a, b) = worker.join(
        |worker| node.child(A, |child| on_forte::<A>(worker, child)),
        |worker| node.child(1 - A, |child| on_forte::<A>(worker, child)),
    );
    node.value + a + b
}

fn on_lace<const A: usize>(worker: &mut lace_ws::Worker, node: &Node) -> u64 {
    let sum = |worker: &mut lace_ws::Worker, child: Option<&Node>| {
        child.map_or(0, |child| on_lace::<A>(worker, child))
    };
    let (a, b) =
        worker.join(sum, node.children[A].as_deref(), sum, node.children[1 - A].as_deref());
    node.value + a + b
}

fn on_rayon<const A: usize>(node: &Node) -> u64 {
    let (a, b) = rayon::join(|| node.child(A, on_rayon::<A>), || node.child(1 - A, on_rayon::<A>));
    node.value + a + b
}

fn on_micropool<const A: usize>(pool: &micropool::ThreadPool, node: &Node) -> u64 {
    let sum = |child: &Node| on_micropool::<A>(pool, child);
    let (a, b) = pool.join(|| node.child(A, sum), || node.child(1 - A, sum));
    node.value + a + b
}

fn measure(layers: u32, mut sum: impl FnMut(&Node) -> u64) {
    // Freeing the large tree would take longer than measuring it.
    let (tree, nodes) = (&*Box::leak(Box::new(Node::tree(layers))), (1 << layers) - 1);
    let mut checked = || assert_eq!(sum(std::hint::black_box(tree)), nodes);
    match layers {
        ..20 => serve_mean(nodes as f64, checked),
        _ => harness::serve(|| harness::time(&mut checked) / nodes as f64),
    }
}

fn enter_order<const A: usize>(entries: &mut Entries, row: &str, layers: u32) {
    let order = ["left, right", "right, left"][A];
    entries.add(row, "framemill", order, move || {
        let pool = framemill();
        measure(layers, |tree| on_framemill::<A>(&pool, tree));
    });
    entries.add(row, "chili", order, move || {
        let pool = chili();
        let mut scope = pool.scope();
        measure(layers, |tree| on_chili::<A>(&mut scope, tree));
    });
    entries.add(row, "forte", order, move || {
        in_forte(|worker| measure(layers, |tree| on_forte::<A>(worker, tree)));
    });
    entries.add(row, "Lace", order, move || {
        in_lace(|worker| measure(layers, |tree| on_lace::<A>(worker, tree)));
    });
    entries.add(row, "rayon", order, move || in_rayon(|| measure(layers, on_rayon::<A>)));
    // It runs its closures in order, and is too slow here to be given both.
    if A == 0 {
        entries.add(row, "micropool", order, move || {
            let pool = micropool();
            measure(layers, |tree| on_micropool::<A>(&pool, tree));
        });
    }
}

pub fn enter(entries: &mut Entries) {
    for (row, layers) in [("join-small", 10), ("join-large", 24)] {
        enter_order::<0>(entries, row, layers);
        enter_order::<1>(entries, row, layers);
    }
}
