//! The rows and their targets.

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

pub const ROWS: &[Row] = &[
    row("loop-empty", "ns", &["rayon"], 1.0),
    row("loop-light", "us", &["rayon", "micropool"], 1.05),
    row("loop-heavy", "us", &["sequential"], 0.52),
    row("loop-skewed", "us", &["rayon", "micropool"], 1.0),
    row("loop-sweep", "us", &["sequential + 100 ns"], 1.1),
    row("reduce", "us", &["rayon"], 1.0),
    row("join-small", "ns/node", &["chili"], 1.2),
    row("join-large", "ns/node", &["chili"], 1.1),
    row("spawn-empty", "ns/job", &["rayon", "forte"], 0.33),
    row("spawn-1us", "ns/job", &["rayon", "forte"], 0.95),
    row("graph-frame", "ns/node", &["Taskflow"], 0.5),
    row("graph-chain", "ns/node", &["Taskflow"], 0.2),
    row("graph-wave", "ns/node", &["Taskflow"], 0.33),
    row("frame-cold", "us", &["micropool"], 1.0),
    row("frame-idle", "% core", &["rayon"], 1.0),
    row("frame-loaded", "us", &["sequential"], 1.1),
    row("tasks-in-order", "ns/task", &["Vec<Box<dyn Task>>"], 1.3),
    row("load-small", "ms", &["fs::read"], 1.15),
    row("load-paced", "ms", &["bevy_asset"], 0.25),
    row("load-large", "ms", &["fs::read"], 1.1),
    row("load-pack", "ms", &["fs::read"], 0.5),
    row("lookup-path", "ns", &["bevy_asset"], 0.2),
    row("lookup-handle", "ns", &["bevy_asset"], 1.0),
    row("tick-scale", "us", &["framemill, 10,000"], 1.3),
    row("asset-memory", "B", &["assets_manager"], 1.5),
];
