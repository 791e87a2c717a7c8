//! What limits a frame: its work, and the longest chain through it.

use super::Graph;
use crate::jobs::Cost;
use alloc::{string::String, vec, vec::Vec};
use core::fmt;
use core::time::Duration;

/// The mean of a graph's measured frames; see [`Graph::profile`].
///
/// A loop inside a node counts as parallel, down to the length of a chunk, if the pool cut it into
/// chunks. Everything else in a node, joins, scopes and reductions included, counts as serial.
#[derive(Clone, Debug)]
pub struct Profile {
    work: Duration,
    path: Vec<(String, Duration)>,
}

impl Graph {
    /// Sums up the frames that were run with [`measure`](super::Frame::measure), and starts afresh.
    /// Returns `None` if there were none.
    ///
    /// ```
    /// # use framemill_core::{graph::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut graph = Graph::builder();
    /// graph.node("physics").run((), |_, ()| {});
    /// graph.node("render").after("physics").run((), |_, ()| {});
    /// let mut graph = graph.build()?;
    /// graph.frame().measure(true).run(&pool)?;
    ///
    /// let profile = graph.profile().unwrap();
    /// assert!(profile.critical_path().map(|(node, _time)| node).eq(["physics", "render"]));
    /// assert!(graph.profile().is_none());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn profile(&mut self) -> Option<Profile> {
        let frames = Some(core::mem::take(&mut self.measured_frames)).filter(|&n| n > 0)?;
        let costs: Vec<Cost> =
            self.costs.iter_mut().map(|cost| core::mem::take(cost).into_inner()).collect();
        let edges = self.level_edges.as_ref().unwrap_or(&self.edges);
        // For each node, the longest chain that starts with it, and the next node of that chain.
        let mut chains = vec![(Duration::ZERO, None); edges.nodes()];
        let longest = |chains: &[(Duration, _)], nodes: &[u32]| {
            nodes.iter().rev().map(|&node| node as usize).max_by_key(|&node| chains[node].0)
        };
        for &node in self.order.iter().rev() {
            let next = longest(&chains, edges.from(node));
            let rest = next.map_or(Duration::ZERO, |next| chains[next].0);
            chains[node as usize] = (costs[node as usize].span + rest, next);
        }
        let path = core::iter::successors(longest(&chains, &self.order), |&node| chains[node].1);
        // The barriers between levels take no time and have no name, so they are left out.
        let path = path.filter(|&node| node < self.declared.names.len());
        Some(Profile {
            work: costs.iter().map(|cost| cost.work).sum::<Duration>() / frames,
            path: path
                .map(|node| (self.declared.names[node].clone(), costs[node].span / frames))
                .collect(),
        })
    }
}

impl Profile {
    /// How long a frame would take on one core.
    pub fn work(&self) -> Duration {
        self.work
    }

    /// How long a frame would take on any number of cores: the length of the critical path.
    pub fn span(&self) -> Duration {
        self.path.iter().map(|(_, time)| *time).sum()
    }

    /// The nodes of the critical path, each with the time it would take given any number of cores.
    pub fn critical_path(&self) -> impl Iterator<Item = (&str, Duration)> {
        self.path.iter().map(|(name, time)| (name.as_str(), *time))
    }

    /// How many times faster than one core `cores` should be, by Brent's bound: the critical path,
    /// plus the rest of the work shared evenly. It ignores memory bandwidth and the cost of waking.
    pub fn speed_up(&self, cores: usize) -> f32 {
        let work = self.work.as_secs_f32();
        let span = self.span().as_secs_f32();
        if work == 0.0 { 1.0 } else { work / (span + (work - span) / cores.max(1) as f32) }
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "work {:.2?}, critical path {:.2?}:", self.work, self.span())?;
        for (step, (name, time)) in self.critical_path().enumerate() {
            write!(f, "{} {name} {time:.1?}", if step == 0 { "" } else { " ->" })?;
        }
        f.write_str("\npredicted speed-up")?;
        for cores in [2, 4, 8, 16, 32, 64] {
            let lead = if cores == 2 { ":" } else { "," };
            write!(f, "{lead} {:.1}x on {cores}", self.speed_up(cores))?;
        }
        f.write_str(" cores")
    }
}
