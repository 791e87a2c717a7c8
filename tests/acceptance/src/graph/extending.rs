//! Plug-ins add to a graph that has been built.

use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::{format, vec::Vec};
use framemill_core::graph::{Fault, Graph, GraphBuilder, Key, NodeBuilder, NodeId};
use framemill_core::jobs::Pool;

pub(crate) const CASES: &[Case] = cases![
    graph_can_be_extended,
    a_failed_extension_changes_nothing,
    new_nodes_fit_between_old_barriers,
    only_an_unbound_graph_is_sent,
];

/// Has the node write its letter, and how often it has run.
fn logging(node: NodeBuilder, log: Key<String>, letter: char) -> NodeId {
    let mut runs = 0;
    node.run(log.write(), move |_, log| {
        runs += 1;
        *log += &format!("{letter}{runs} ");
    })
}

fn run(graph: &mut Graph, pool: &Pool) -> String {
    let key = graph.find_key::<String>("log").unwrap();
    let mut log = String::new();
    graph.frame().lend(key, &mut log).run(pool).unwrap();
    log
}

fn weather(graph: &mut GraphBuilder) {
    let wind = graph.find_or_add_key::<u32>("wind");
    graph.node("gusts").before("update").run(wind.write(), |_, wind| *wind += 3);
}

fn foliage(graph: &mut GraphBuilder) {
    let wind = graph.find_or_add_key::<u32>("wind");
    let lean = graph.find_or_add_key::<u32>("lean");
    let access = (wind.read(), lean.write());
    graph.node("sway").after("update").run(access, |_, (wind, lean)| *lean = 2 * wind);
}

fn graph_can_be_extended(backend: &dyn Backend) {
    let pool = backend.pool();
    for by_levels in [false, true] {
        let mut graph = Graph::builder();
        let log = graph.by_levels(by_levels).key::<String>("log");
        let input = logging(graph.node("input").before_if_present("cheats"), log, 'i');
        logging(graph.node("render").after(input).after_if_present("cheats"), log, 'r');
        let mut graph = graph.build().unwrap();
        assert_eq!(run(&mut graph, &pool), "i1 r1 ");
        let mut text = String::new();
        graph.frame().lend(log, &mut text).enable(input, false).run(&pool).unwrap();

        let cheats = graph.extend(|graph| logging(graph.node("cheats"), log, 'c')).unwrap();
        assert_eq!((graph.node("cheats"), graph.node("input")), (Some(cheats), Some(input)));
        graph.frame().lend(log, &mut text).run(&pool).unwrap();
        assert_eq!(text, "r2 i2 c1 r3 ");
        assert!(graph.find_key::<u8>("log").is_none() && graph.find_key::<String>("").is_none());
    }

    for plug_ins in [[weather, foliage], [foliage, weather]] {
        let mut graph = Graph::builder();
        graph.barrier("update");
        let mut graph = graph.build().unwrap();
        plug_ins.into_iter().for_each(|plug_in| graph.extend(plug_in).unwrap());
        let [wind_key, lean_key] =
            ["wind", "lean"].map(|name| graph.find_key::<u32>(name).unwrap());
        let [mut wind, mut lean] = [1, 0];
        graph.frame().lend(wind_key, &mut wind).lend(lean_key, &mut lean).run(&pool).unwrap();
        assert_eq!(lean, 8);
    }
}

fn a_failed_extension_changes_nothing(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut graph = Graph::builder();
    let log = graph.key::<String>("log");
    logging(graph.node("old"), log, 'o');
    let mut graph = graph.build().unwrap();
    assert_eq!(run(&mut graph, &pool), "o1 ");

    let error = graph.extend(|graph| {
        graph.find_or_add_key::<u8>("log");
        logging(graph.node("new").after("absent"), log, 'n');
    });
    let faults: Vec<_> = error.unwrap_err().faults().iter().map(Fault::to_string).collect();
    let expected = [
        r#"the key "log" is asked for as `u8`, but already has another type"#,
        r#""new" is ordered against "absent", but no node has that name"#,
        r#""old" and "new" could race on "log": put one `after` the other"#,
    ];
    assert_eq!(faults, expected);
    assert!(graph.node("new").is_none() && graph.find_key::<u8>("log").is_none());
    assert_eq!(run(&mut graph, &pool), "o2 ");
    graph.extend(|graph| logging(graph.node("new").before("old"), log, 'n')).unwrap();
    assert_eq!(run(&mut graph, &pool), "n1 o3 ");
}

fn new_nodes_fit_between_old_barriers(backend: &dyn Backend) {
    let mut graph = Graph::builder();
    let log = graph.key::<String>("log");
    logging(graph.node("input"), log, 'a');
    graph.barrier("simulate");
    logging(graph.node("physics"), log, 'd');
    graph.barrier("present");
    let mut graph = graph.build().unwrap();
    let plug_in = |graph: &mut GraphBuilder| {
        logging(graph.node("overlay"), log, 'e');
        logging(graph.node("forces").before("cloth"), log, 'b');
        logging(graph.node("cloth").before("physics"), log, 'c');
    };
    graph.extend(plug_in).unwrap();
    graph.extend(|_| ()).unwrap();
    assert_eq!(run(&mut graph, &backend.pool()), "a1 b1 c1 d1 e1 ");
}

fn only_an_unbound_graph_is_sent(backend: &dyn Backend) {
    let pool = backend.pool();
    let mut graph = Graph::builder();
    let log = graph.key::<String>("log");
    logging(graph.node("mix"), log, 'm');
    let mut graph = graph.build().unwrap().into_send().unwrap();
    let job = pool.spawn(0, move |pool| {
        graph.frame().lend(log, &mut String::new()).run(pool).unwrap();
        graph
    });
    let mut graph = job.unwrap().wait().unwrap().into_inner();

    graph.extend(|graph| graph.node("draw").run_on_caller((), |_, ()| {})).unwrap();
    let error = graph.into_send().unwrap_err();
    assert!(error.to_string().contains("\"draw\" was added with `run_on_caller`"));
    assert_eq!(run(&mut error.into_inner(), &pool), "m2 ");
}
