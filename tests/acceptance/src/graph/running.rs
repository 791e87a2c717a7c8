//! What running a graph keeps to.

use super::random_edges;
use crate::jobs::particles::Particles;
use crate::meeting::Meeting;
use crate::tasks::{Script, script, update};
use crate::tools::{Dice, hash_floats, pool_with_clock, stir};
use crate::{Backend, Case, cases};
use alloc::string::ToString;
use alloc::{collections::BTreeSet, sync::Arc, vec, vec::Vec};
use core::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use core::time::Duration;
use framemill_core::graph::{Graph, Key};
use framemill_core::jobs::{Config, Pool, Tuner};
use framemill_core::tasks::{TaskList, Which, join_before};

pub(crate) const CASES: &[Case] = cases![
    graph_respects_dependencies,
    wide_forks_meet_again,
    the_callers_longest_path_goes_first,
    barriers_order_everything,
    hundred_runs_one_hash,
    frames_do_not_allocate,
    seed_replays_schedule,
    profile_finds_the_critical_path,
];

/// input -> (ai, physics, animation) -> transforms -> (culling, particles) -> render
const FRAME: [(usize, usize); 10] =
    [(0, 1), (0, 2), (0, 3), (1, 4), (2, 4), (3, 4), (4, 5), (4, 6), (5, 7), (6, 7)];

/// When each node started and ended, on a clock that every event advances.
struct Log {
    clock: AtomicUsize,
    times: Vec<[AtomicUsize; 2]>,
}

fn logging_graph(nodes: usize, edges: &[(usize, usize)], by_levels: bool) -> (Graph, Key<Log>) {
    let mut graph = Graph::builder();
    let log = graph.key::<Log>("log");
    for at in (0..nodes).rev() {
        let inputs = edges.iter().filter(|edge| edge.1 == at).map(|edge| edge.0.to_string());
        let node = inputs.fold(graph.node(at.to_string()), |node, input| node.after(input));
        let body = move |pool: &Pool, log: &Log| {
            let stamp = |time: &AtomicUsize| time.swap(log.clock.fetch_add(1, SeqCst), SeqCst);
            assert_eq!(stamp(&log.times[at][0]), 0, "a node runs once");
            pool.for_each(0..at % 4 * 20, 5, |_| core::hint::spin_loop());
            stamp(&log.times[at][1]);
        };
        if at % 5 == 2 {
            node.run_on_caller(log.read(), body)
        } else {
            node.run(log.read(), body)
        };
    }
    graph.by_levels(by_levels);
    (graph.build().unwrap(), log)
}

fn run_logged(pool: &Pool, (graph, key): &mut (Graph, Key<Log>), nodes: usize) -> Vec<[usize; 2]> {
    let times = (0..nodes).map(|_| Default::default()).collect();
    let log = Log { clock: AtomicUsize::new(1), times };
    graph.frame().share(*key, &log).run(pool).unwrap();
    assert_eq!(log.clock.into_inner(), 1 + 2 * nodes);
    log.times.into_iter().map(|times| times.map(AtomicUsize::into_inner)).collect()
}

fn graph_respects_dependencies(backend: &dyn Backend) {
    let pools = [backend.pool(), backend.pool_with(Config::new().seed(5))];
    let mut levels_overlapped = false;
    for (seed, by_levels) in (0..60).flat_map(|seed| [(seed, false), (seed, true)]) {
        let mut dice = Dice(seed);
        let nodes = if seed == 0 { 8 } else { 1 + dice.below(40) };
        let mut edges = if seed == 0 { FRAME.to_vec() } else { random_edges(&mut dice, nodes) };
        edges.sort_unstable();
        let mut levels = vec![0; nodes];
        edges.iter().for_each(|&(from, to)| levels[to] = levels[to].max(levels[from] + 1));
        let mut graph = logging_graph(nodes, &edges, by_levels);
        for pool in pools.iter().cycle().take(6) {
            let times = run_logged(pool, &mut graph, nodes);
            let precedes = |a: usize, b: usize| times[a][1] < times[b][0];
            assert!(edges.iter().all(|&(from, to)| precedes(from, to)), "seed {seed}");
            let mut pairs = (0..nodes).flat_map(|a| (0..nodes).map(move |b| (a, b)));
            let in_levels = pairs.all(|(a, b)| levels[a] >= levels[b] || precedes(a, b));
            assert!(in_levels || !by_levels, "seed {seed}");
            levels_overlapped |= !in_levels;
        }
    }
    assert!(levels_overlapped, "by counters, a node does not wait for its whole level");
    Graph::builder().build().unwrap().frame().run(&pools[0]).unwrap();
}

/// Wide forks are dealt out, and siblings count their common successor down together.
fn wide_forks_meet_again(backend: &dyn Backend) {
    let pool = backend.pool();
    for width in [2, 3, 15, 16, 17, 60] {
        // Every third of the fork leads to one node and the rest to another, and those to the last.
        let (few, many, last) = (width + 1, width + 2, width + 3);
        let meeting = |at: usize| if at.is_multiple_of(3) { few } else { many };
        let fork = (1..=width).flat_map(|at| [(0, at), (at, meeting(at))]);
        let edges: Vec<_> = fork.chain([(few, last), (many, last)]).collect();
        let mut graph = logging_graph(last + 1, &edges, false);
        for _ in 0..10 {
            let times = run_logged(&pool, &mut graph, last + 1);
            assert!(edges.iter().all(|&(from, to)| times[from][1] < times[to][0]), "{width} wide");
        }
    }
}

fn the_callers_longest_path_goes_first(backend: &dyn Backend) {
    // Nodes 2 and 7 are the caller's, and one of them heads a chain of all the others.
    for (head, leaf) in [(2, 7), (7, 2)] {
        let chain = [head, 0, 1, 3, 4, 5, 6];
        let edges: Vec<_> = chain.windows(2).map(|pair| (pair[0], pair[1])).collect();
        let times = run_logged(&backend.pool(), &mut logging_graph(8, &edges, false), 8);
        assert!(times[head][1] < times[leaf][0]);
    }
}

fn barriers_order_everything(backend: &dyn Backend) {
    let mut graph = Graph::builder();
    let done = graph.key::<AtomicUsize>("done");
    for phase in 0..3 {
        for at in 0..4 {
            graph.node((phase * 4 + at).to_string()).run(done.read(), move |_, done| {
                assert_eq!(done.fetch_add(1, SeqCst) / 4, phase);
            });
        }
        graph.barrier(alloc::format!("end {phase}"));
        graph.barrier(alloc::format!("twice {phase}"));
    }
    graph
        .node("reset")
        .run(done.write(), |_, done| assert_eq!(core::mem::take(done.get_mut()), 12));
    let (mut graph, mut count) = (graph.build().unwrap(), AtomicUsize::new(0));
    for pool in [backend.pool(), backend.pool_with(Config::new().seed(1))] {
        (0..20).for_each(|_| graph.frame().lend(done, &mut count).run(&pool).unwrap());
    }
}

/// A frame with every kind of frame work in it.
struct Game {
    graph: Graph,
    particles: (Key<Particles>, Particles),
    energy: (Key<f32>, f32),
    visible: (Key<Vec<f32>>, Vec<f32>),
    hash: (Key<u64>, u64),
    /// Where the jobs of the two nodes that can run side by side, "energy" and "cull", arrive.
    meeting: Key<Meeting>,
}

impl Game {
    fn new(count: usize) -> Self {
        let mut graph = Graph::builder();
        let (particles, energy) = (graph.key::<Particles>("particles"), graph.key::<f32>("energy"));
        let (visible, hash) = (graph.key::<Vec<f32>>("visible"), graph.key::<u64>("hash"));
        let meeting = graph.key::<Meeting>("meeting");
        let tuner = Tuner::new();
        graph.node("physics").run(particles.write(), move |pool, all| {
            pool.for_each((&mut all.x, &mut all.vx), &tuner, Particles::step);
        });
        graph.node("energy").after("physics").run(
            (particles.read(), energy.write(), meeting.read()),
            |pool, (all, e, meeting)| {
                let of_chunk = |vx: &[f32]| {
                    meeting.arrive();
                    vx.iter().map(|v| v * v).sum()
                };
                *e = pool.reduce(&all.vx, 64, of_chunk, |a, b| a + b);
            },
        );
        graph.node("cull").after("physics").run(
            (particles.read(), visible.write(), meeting.read()),
            |pool, (all, seen, meeting)| {
                pool.collect(&all.x, 64, seen, |&x| {
                    meeting.arrive();
                    (x > 50.0).then_some(x)
                });
            },
        );
        let access = (energy.read(), visible.read(), hash.write());
        graph.node("draw").after("energy").after("cull").run_on_caller(
            access,
            |pool, (e, seen, hash)| {
                let mut parts = [0; 4];
                pool.scope(|scope| {
                    for (part, tile) in parts.iter_mut().zip(seen.chunks(seen.len() / 4 + 1)) {
                        let (left, right) = tile.split_at(tile.len() / 2);
                        scope.spawn(move || {
                            let (left, right) =
                                pool.join(|| hash_floats(left), || hash_floats(right));
                            *part = stir(left, right);
                        });
                    }
                });
                *hash = parts.into_iter().fold(stir(*hash, e.to_bits().into()), stir);
            },
        );
        Self {
            graph: graph.build().unwrap(),
            particles: (particles, Particles::new(count)),
            energy: (energy, 0.0),
            visible: (visible, Vec::new()),
            hash: (hash, 0),
            meeting,
        }
    }

    fn frame(&mut self, pool: &Pool) -> u64 {
        self.frame_with(pool, &Meeting::none())
    }

    fn frame_with(&mut self, pool: &Pool, meeting: &Meeting) -> u64 {
        let Self { graph, particles, energy, visible, hash, meeting: meeting_key } = self;
        let frame = graph.frame().share(*meeting_key, meeting);
        let frame = frame.lend(particles.0, &mut particles.1).lend(energy.0, &mut energy.1);
        frame.lend(visible.0, &mut visible.1).lend(hash.0, &mut hash.1).run(pool).unwrap();
        hash.1
    }
}

fn hundred_runs_one_hash(backend: &dyn Backend) {
    let pool = backend.pool();
    let play = |pool: &Pool| {
        let mut game = Game::new(2000);
        // One frame is made to use two threads. The others fall as the scheduler has them.
        let meeting = Meeting::on(pool);
        game.frame(pool);
        game.frame_with(pool, &meeting);
        meeting.assert_met();
        game.frame(pool)
    };
    let mut hashes: BTreeSet<u64> = (0..100).map(|_| play(&pool)).collect();
    hashes.extend((0..10).map(|seed| play(&pool_with_clock(Config::new().seed(seed)).0)));
    assert_eq!(hashes.len(), 1);
    backend.digest("frame", play(&pool));
}

fn frames_do_not_allocate(backend: &dyn Backend) {
    let (pool, mut game, mut tasks) = (backend.pool(), Game::new(1000), TaskList::new(40));
    for at in 0..40 {
        tasks
            .spawn(
                at % 4,
                script(|_, cx| {
                    cx.send(cx.id(), 1);
                    Ok(())
                }),
            )
            .unwrap();
    }
    tasks.set_async(Which::Kind(1), join_before(3)).unwrap();
    let mut frame = || (update(&mut tasks, &pool).unwrap(), game.frame(&pool));
    let first = frame();
    let before = backend.heap().allocations();
    let last = (0..1000).fold(first, |_, _| frame());
    assert_eq!(backend.heap().allocations() - before, 0);
    assert_ne!(first, last);
    assert!(tasks.iter::<Script>(Which::All).all(|task| task.value == 1001));
}

fn seed_replays_schedule(backend: &dyn Backend) {
    // The planted fault: node 7 does not wait for node 6.
    let mut graph = logging_graph(8, &FRAME[..9], false);
    let mut run = |seed| run_logged(&backend.pool_with(Config::new().seed(seed)), &mut graph, 8);
    let exposing: Vec<u64> = (0..40).filter(|&seed| run(seed)[7][0] < run(seed)[6][0]).collect();
    assert!((1..40).contains(&exposing.len()));
    assert_eq!(run(exposing[0]), run(exposing[0]));
    backend.digest("seeds", exposing.into_iter().fold(0, stir));

    // Joins, scopes and loops are shuffled too.
    type Note<'a> = &'a (dyn Fn(usize) + Sync);
    let orders = |work: &dyn Fn(&Pool, Note)| {
        let order = |seed| {
            let digits = AtomicUsize::new(0);
            let pool = pool_with_clock(Config::new().seed(seed)).0;
            work(&pool, &|digit| digits.store(digits.load(SeqCst) * 10 + digit, SeqCst));
            digits.into_inner()
        };
        (0..200).map(order).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(orders(&|pool, log| _ = pool.join(|| log(1), || log(2))), 2);
    assert_eq!(orders(&|pool, log| pool.for_each(1..4, 1, log)), 6);
    assert_eq!(
        orders(&|pool, log| pool.scope(|s| (1..4).for_each(|n| s.spawn(move || log(n))))),
        6
    );
}

fn profile_finds_the_critical_path(_: &dyn Backend) {
    let (pool, micros) = pool_with_clock(Config::new());
    let mut graph = Graph::builder();
    for (name, input, cost) in
        [("in", None, 10), ("ai", Some("in"), 30), ("physics", Some("in"), 60)]
    {
        let clock: Arc<AtomicU32> = micros.clone();
        let node = input.into_iter().fold(graph.node(name), |node, input| node.after(input));
        node.run((), move |_, ()| _ = clock.fetch_add(cost, SeqCst));
    }
    let mut graph = graph.build().unwrap();
    pool.trace().start(100);
    for measure in [true, false, true] {
        graph.frame().measure(measure).run(&pool).unwrap();
    }
    let (profile, us) = (graph.profile().unwrap(), Duration::from_micros);
    assert!(profile.critical_path().eq([("in", us(10)), ("physics", us(60))]));
    assert_eq!((profile.work(), profile.span()), (us(100), us(70)));
    assert!((profile.speed_up(3) - 1.25).abs() < 1e-4);
    assert!(graph.profile().is_none());
    assert_eq!(pool.trace().export().matches(r#""cat":"node","name":"physics""#).count(), 3);
}
