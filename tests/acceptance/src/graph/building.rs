//! What building a graph accepts and refuses.

use super::random_edges;
use crate::tools::{Dice, pool_with_clock};
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::{format, vec, vec::Vec};
use core::sync::atomic::Ordering::SeqCst;
use framemill_core::graph::{Fault, FrameError, Graph, GraphBuilder};
use framemill_core::jobs::Config;

pub(crate) const CASES: &[Case] = cases![
    graph_reports_every_fault,
    graph_rejects_unordered_conflict,
    conflicts_match_brute_force,
    long_chain_runs,
    dot_keeps_names_as_text,
    critical_path_follows_levels,
];

fn faults(graph: GraphBuilder) -> Vec<String> {
    graph.build().unwrap_err().faults().iter().map(Fault::to_string).collect()
}

fn graph_reports_every_fault(_: &dyn Backend) {
    let mut other = Graph::builder();
    let (foreign_node, foreign_key) = (other.barrier("far"), other.key::<u8>("far"));
    let mut graph = Graph::builder();
    let (_, key) = (graph.key::<u8>("same number and type"), graph.key::<u8>("key"));
    let nodes: [(&str, &[&str]); 12] = [
        ("selfish", &["selfish"]),
        ("ping", &["pong"]),
        ("pong", &["ping"]),
        ("root", &[]),
        ("a", &["root", "c"]),
        ("b", &["a"]),
        ("c", &["b"]),
        ("bystander", &["c", "ping"]),
        ("lost", &["nowhere"]),
        ("twin", &[]),
        ("twin", &[]),
        ("twin", &[]),
    ];
    for (name, inputs) in nodes {
        inputs.iter().fold(graph.node(name), |node, &input| node.after(input)).run((), |_, ()| {});
    }
    graph.node("borrower").run(foreign_key.read(), |_, _| {});
    graph.node("follower").after(foreign_node).run((), |_, ()| {});
    graph.node("greedy").run((key.write(), key.read()), |_, _| {});
    graph.node("racer").after("c").run(key.read(), |_, _| {});
    let expected = [
        r#""borrower" uses a key or node id of another graph"#,
        r#""greedy" writes "key" and asks for it again: ask once"#,
        r#"more than one node is named "twin""#,
        r#""lost" is ordered against "nowhere", but no node has that name"#,
        r#""follower" uses a key or node id of another graph"#,
        r#"these nodes wait for each other: "selfish" -> "selfish""#,
        r#"these nodes wait for each other: "ping" -> "pong" -> "ping""#,
        r#"these nodes wait for each other: "a" -> "b" -> "c" -> "a""#,
        r#""greedy" and "racer" could race on "key": put one `after` the other"#,
    ];
    assert_eq!(faults(graph), expected);
}

fn graph_rejects_unordered_conflict(backend: &dyn Backend) {
    let declare = |ordered: bool| {
        let mut graph = Graph::builder();
        let (count, bones) = (graph.key::<u32>("count"), graph.key::<()>("bones"));
        graph.node("first").writes(bones).run((), |_, ()| {});
        let ai = graph.node("ai").after("first").run(count.write(), |_, count| *count += 1);
        let physics = graph.node("physics").reads(bones);
        let physics = if ordered { physics.after(ai) } else { physics };
        let physics = physics.run(count.read(), |_, _| {});
        (graph, count, [ai, physics])
    };
    let races = [
        r#""first" and "physics" could race on "bones": put one `after` the other"#,
        r#""ai" and "physics" could race on "count": put one `after` the other"#,
    ];
    assert_eq!(faults(declare(false).0), races);

    let pool = backend.pool();
    let (graph, key, [ai, physics]) = declare(true);
    let mut graph = graph.build().unwrap();
    let mut count = 0;
    graph.frame().lend(key, &mut count).run(&pool).unwrap();
    // The last frame's loan is gone.
    let missing = graph.frame().run(&pool).unwrap_err().to_string();
    assert_eq!(missing, r#""ai" needs "count", which this frame was not lent"#);
    let weak = graph.frame().share(key, &count).run(&pool);
    assert!(matches!(weak, Err(FrameError::OnlyShared { node, .. }) if node == "ai"));
    let (_, foreign_key, [foreign_node, _]) = declare(true);
    let foreign = graph.frame().lend(key, &mut count).lend(foreign_key, &mut 0).run(&pool);
    assert_eq!(foreign, Err(FrameError::ForeignId));
    let foreign = graph.frame().lend(key, &mut count).enable(foreign_node, false).run(&pool);
    assert_eq!(foreign, Err(FrameError::ForeignId));
    assert_eq!(count, 1, "no node of a refused frame has run");

    // A node that is off needs no loan, and is on again in the next frame.
    graph.frame().share(key, &count).enable(ai, false).run(&pool).unwrap();
    graph.frame().enable(ai, false).enable(physics, false).run(&pool).unwrap();
    assert!(
        graph.frame().enable(ai, false).enable(physics, false).enable(ai, true).run(&pool).is_err()
    );
    graph.frame().lend(key, &mut count).run(&pool).unwrap();
    assert_eq!((count, graph.node("ai"), graph.node("no")), (2, Some(ai), None));
}

/// Soundness rests on this check, so it is compared with the plain definition.
fn conflicts_match_brute_force(backend: &dyn Backend) {
    let mut racy_keys = 0;
    let mut safe_keys = 0;
    for seed in 0..if backend.is_small() { 20 } else { 200 } {
        let mut dice = Dice(seed);
        let nodes = 2 + dice.below(if seed % 10 == 0 { 300 } else { 12 });
        let mut edges = random_edges(&mut dice, nodes);
        edges.extend(random_edges(&mut dice, nodes));
        edges.sort_unstable();
        let mut reaches = vec![vec![false; nodes]; nodes];
        for &(from, to) in edges.iter().rev() {
            reaches[from] =
                (0..nodes).map(|n| n == to || reaches[from][n] || reaches[to][n]).collect();
        }
        let mut graph = Graph::builder();
        let keys: Vec<_> = (0..nodes).map(|key| graph.key::<()>(key.to_string())).collect();
        let uses: Vec<_> = (0..nodes * 3)
            .map(|_| (dice.below(nodes), dice.below(nodes), dice.below(2) == 0))
            .collect();
        for at in (0..nodes).rev() {
            let inputs = edges.iter().filter(|edge| edge.1 == at).map(|edge| edge.0.to_string());
            let mut node = inputs.fold(graph.node(at.to_string()), |node, input| node.after(input));
            for &(_, key, writes) in uses.iter().filter(|used| used.0 == at) {
                node = if writes { node.writes(keys[key]) } else { node.reads(keys[key]) };
            }
            node.run((), |_, ()| {});
        }
        let pairs = uses.iter().flat_map(|a| uses.iter().map(move |b| (a, b)));
        let races: Vec<_> = pairs
            .filter(|(a, b)| a.1 == b.1 && a.0 < b.0 && (a.2 || b.2) && !reaches[a.0][b.0])
            .map(|(a, b)| [b.0, a.0, a.1])
            .collect();
        let found = graph.build().err().map_or(Vec::new(), |error| error.faults().to_vec());
        let numbers = |fault: &Fault| match fault {
            Fault::Conflict { first, second, key, .. } => {
                [first, second, key].map(|n| n.parse().unwrap())
            }
            other => panic!("{other}"),
        };
        let found: Vec<[usize; 3]> = found.iter().map(numbers).collect();
        assert!(found.iter().all(|pair| races.contains(pair)), "seed {seed} blames a bystander");
        for key in 0..nodes {
            let racy = races.iter().any(|race| race[2] == key);
            assert_eq!(found.iter().any(|race| race[2] == key), racy, "seed {seed}, key {key}");
            *if racy { &mut racy_keys } else { &mut safe_keys } += 1;
        }
    }
    assert!(racy_keys > 50 && safe_keys > 50);
}

fn long_chain_runs(backend: &dyn Backend) {
    let pool = backend.pool();
    let heap = backend.heap();
    let nodes = if backend.is_small() { 2_000 } else { 100_000 };
    let before = heap.live();
    heap.reset_peak();
    let mut graph = Graph::builder();
    let count = graph.key::<usize>("count");
    for at in (0..nodes).rev() {
        let node = graph.node(format!("n{at}"));
        let node = if at > 0 { node.after(format!("n{}", at - 1)) } else { node };
        node.run(count.write(), move |_, count| *count += usize::from(*count == at));
    }
    let mut graph = graph.build().unwrap();
    let mut ran = 0;
    graph.frame().lend(count, &mut ran).run(&pool).unwrap();
    assert_eq!(ran, nodes);
    assert!(heap.peak() - before < nodes * 600, "{} bytes a node", (heap.peak() - before) / nodes);
    drop(graph);

    let mut ring = Graph::builder();
    for at in 0..nodes {
        ring.node(format!("n{at}")).before(format!("n{}", (at + 1) % nodes)).run((), |_, ()| {});
    }
    let error = ring.build().unwrap_err();
    assert!(matches!(error.faults(), [Fault::Cycle { path, .. }] if path.len() == nodes));
}

fn dot_keeps_names_as_text(_: &dyn Backend) {
    let mut graph = Graph::builder();
    graph.node("a\"]; x -> y; \\N &lt;\n").run((), |_, ()| {});
    graph.barrier("all");
    graph.node("draw").run_on_caller((), |_, ()| {});
    let expected = r#"digraph frame {
  rankdir=LR;
  node [shape=box];
  n0 [label="a\"]; x -> y; \\N &amp;lt;\n"];
  n1 [label="all"];
  n2 [label="draw", peripheries=2];
  n0 -> n1;
  n1 -> n2;
}
"#;
    assert_eq!(graph.build().unwrap().to_dot(), expected);
}

fn critical_path_follows_levels(_: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    // Two chains. By levels, the slow end of one waits for the slow start of the other.
    let nodes = [("a1", None, 50), ("a2", Some("a1"), 2), ("b1", None, 1), ("b2", Some("b1"), 40)];
    for (by_levels, path, span) in [(false, ["a1", "a2"], 52), (true, ["a1", "b2"], 90)] {
        let mut graph = Graph::builder();
        graph.by_levels(by_levels);
        for (name, input, cost) in nodes {
            let clock = micros.clone();
            let node = input.into_iter().fold(graph.node(name), |node, input| node.after(input));
            node.run((), move |_, ()| _ = clock.fetch_add(cost, SeqCst));
        }
        let mut graph = graph.build().unwrap();
        graph.frame().measure(true).run(&pool).unwrap();
        let profile = graph.profile().unwrap();
        assert!(profile.critical_path().map(|(name, _)| name).eq(path), "{profile}");
        assert_eq!(profile.span().as_micros(), span);
        assert_eq!(profile.work().as_micros(), 93);
    }
}
