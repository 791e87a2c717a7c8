//! The tables, their rows and the targets.

pub const OURS: &str = "framemill";

/// The row whose every sample takes seconds.
pub const TICK_WORST: &str = "tick-worst";

/// The contestants that do a row's work on one thread.
pub const SEQUENTIAL: &[&str] = &["sequential", "the list in order"];

#[derive(Clone, Copy, PartialEq)]
pub enum Table {
    RealWork,
    Wide,
    Algorithms,
    Overheads,
    Assets,
}

impl Table {
    pub const ALL: [Self; 5] =
        [Self::RealWork, Self::Wide, Self::Algorithms, Self::Overheads, Self::Assets];

    pub fn name(self) -> &'static str {
        match self {
            Self::RealWork => "real-work",
            Self::Wide => "wide",
            Self::Algorithms => "algorithms",
            Self::Overheads => "overheads",
            Self::Assets => "assets",
        }
    }

    pub fn rows(self) -> &'static [Row] {
        match self {
            Self::RealWork => REAL_WORK,
            Self::Wide => WIDE,
            Self::Algorithms => ALGORITHMS,
            Self::Overheads => OVERHEADS,
            Self::Assets => ASSETS,
        }
    }

    /// The numbers of threads that each case is run with, when the user has `asked` for one.
    pub fn threads(self, asked: usize) -> Vec<usize> {
        match self {
            Self::RealWork | Self::Algorithms | Self::Overheads => vec![asked],
            Self::Wide => vec![16, 64],
            Self::Assets => vec![2],
        }
    }
}

pub struct Row {
    pub name: &'static str,
    pub unit: &'static str,
    /// The target is a ratio to the best of these.
    pub against: &'static [&'static str],
    pub target: f64,
}

const fn row(
    name: &'static str,
    unit: &'static str,
    against: &'static [&'static str],
    target: f64,
) -> Row {
    Row { name, unit, against, target }
}

const PEERS_OR_SEQUENTIAL: &[&str] = &[
    "sequential",
    "rayon",
    "micropool",
    "chili",
    "forte",
    "bevy_tasks",
    "Lace",
    "Taskflow",
    "oneTBB",
];

/// Every peer. Each enters only the rows for which it has an API.
const PEERS: &[&str] = PEERS_OR_SEQUENTIAL.split_at(1).1;

const REAL_WORK: &[Row] = &[
    row("frame-paced", "us", &["sequential"], 0.8),
    row("frame-cold", "us", PEERS_OR_SEQUENTIAL, 1.0),
    row("frame-idle", "% core", &["rayon"], 1.0),
    row("frame-loaded", "us", &["sequential"], 1.1),
    row("frame-graph", "us", PEERS, 1.0),
    row("quicksort", "us", PEERS, 1.0),
    row("bvh", "us", PEERS, 0.95),
    row("queens", "us", PEERS, 1.0),
    row("solver", "us", PEERS, 0.9),
    row("spawn-large", "us", PEERS, 1.0),
    row("tasks-async", "us", &["the list in order"], 0.58),
];

const WIDE: &[Row] = &[
    row("wide-joins", "ms", &["rayon"], 1.1),
    row("wide-scope", "ms", &["rayon"], 1.1),
    row("wide-loops", "ms", &["rayon"], 1.1),
    row("wide-spike", "ms", &["rayon"], 1.3),
    row("wide-graph", "ms", PEERS, 1.1),
];

const ALGORITHMS: &[Row] = &[
    row("sort-keys", "us", &["rayon", "oneTBB"], 0.5),
    row("sort-by", "us", &["rayon"], 1.0),
    row("scan", "us", &["oneTBB"], 1.0),
    row("extend", "us", &["rayon"], 0.7),
    row("handles", "us", &["Taskflow"], 0.6),
];

const OVERHEADS: &[Row] = &[
    row("loop-empty", "ns", &["rayon"], 1.3),
    row("loop-light", "us", &["rayon", "micropool"], 1.05),
    row("loop-heavy", "us", &["sequential"], 0.53),
    row("loop-skewed", "us", &["rayon", "micropool"], 1.03),
    row("loop-sweep", "us", &["sequential + 100 ns"], 1.4),
    row("reduce", "us", &["rayon"], 1.05),
    row("join-small", "ns/node", &["chili"], 1.2),
    row("join-large", "ns/node", &["chili"], 1.1),
    row("spawn-empty", "ns/job", &["rayon", "forte"], 0.5),
    row("spawn-1us", "ns/job", &["rayon", "forte"], 0.95),
    row("graph-frame", "ns/node", &["Taskflow"], 0.7),
    row("graph-chain", "ns/node", &["Taskflow"], 0.3),
    row("graph-wave", "ns/node", &["Taskflow"], 0.5),
    row("tasks-in-order", "ns/task", &["Vec<Box<dyn Task>>"], 1.5),
];

const ASSETS: &[Row] = &[
    row("load-small", "ms", &["assets_manager"], 1.0),
    row("load-paced", "ms", &["bevy_asset"], 0.15),
    row("load-large", "ms", &["assets_manager"], 1.0),
    row("load-pack", "ms", &["assets_manager"], 0.9),
    row("load-budget", "ms", &["framemill, no budget"], 1.2),
    row("load-models", "ms", &["gltf"], 0.8),
    row("lookup-path", "ns", &["assets_manager"], 1.0),
    row("lookup-handle", "ns", &["bevy_asset"], 1.0),
    row("tick-scale", "us", &["framemill, 10,000"], 1.3),
    row(TICK_WORST, "ms", &["the allowance"], 2.0),
    row("stream-tree", "us", &["framemill, 8 levels"], 1.3),
    row("asset-memory", "B", &["assets_manager"], 1.5),
];
