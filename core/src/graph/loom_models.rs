//! Loom models of a graph run: the counters, the ready stacks, and calling the caller.

use super::Graph;
use crate::jobs::Config;
use crate::jobs::loom_support::{Flag, Watched, model, with_workers};

/// Whichever input is last, the node after them sees the work of both.
#[test]
fn a_diamond_hands_on_both_inputs() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let mut graph = Graph::builder();
            let key = graph.key::<[Watched; 2]>("counts");
            let both = |_: &_, counts: &[Watched; 2]| counts.iter().for_each(Watched::add);
            graph.node("top").run(key.read(), both);
            graph.node("left").after("top").run(key.read(), |_, counts| counts[0].add());
            graph.node("right").after("top").run(key.read(), |_, counts| counts[1].add());
            graph.node("bottom").after("left").after("right").run(key.read(), both);
            let counts = Default::default();
            graph.build().unwrap().frame().share(key, &counts).run(pool).unwrap();
            assert!(counts.iter().all(|count| count.get() == 3));
        });
    });
}

/// The worker stays inside the graph until the sleeping caller has run its own node.
#[test]
fn a_caller_bound_node_wakes_the_caller() {
    model(2, || {
        with_workers(1, Config::new(), |pool| {
            let mut graph = Graph::builder();
            let key = graph.key::<(Flag, Flag, Watched)>("flags");
            graph.node("hold").run_on_caller(key.read(), |_, (stolen, ..)| stolen.wait());
            graph
                .node("cull")
                .run(key.read(), |_, (stolen, _, count)| (stolen.raise(), count.add()).0);
            graph.node("stay").after("cull").run(key.read(), |_, (_, drawn, _)| drawn.wait());
            graph.node("draw").after("cull").run_on_caller(key.read(), |_, (_, drawn, count)| {
                count.add();
                drawn.raise();
            });
            let flags = Default::default();
            graph.build().unwrap().frame().share(key, &flags).run(pool).unwrap();
            assert_eq!(flags.2.get(), 2);
        });
    });
}
