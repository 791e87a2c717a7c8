//! What is printed after a flight.

use city::Game;
use framemill::assets::{AssetError, Memory};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::fmt::Write;
use std::time::Duration;

#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) workers: usize,
    pub(crate) frames: Vec<Duration>,
    pub(crate) ticks: Vec<Duration>,
    pub(crate) failures: BTreeMap<String, AssetError>,
}

/// The median, the 99th percentile and the greatest, in milliseconds.
fn percentiles(times: &[Duration]) -> [f64; 3] {
    let mut sorted = times.to_vec();
    sorted.sort_unstable();
    [50, 99, 100].map(|percent| {
        let rank = (sorted.len() * percent).div_ceil(100).saturating_sub(1);
        sorted.get(rank).map_or(0.0, |time| time.as_nanos() as f64 / 1e6)
    })
}

impl Summary {
    /// The failures, without a texture whose model's error already names it.
    pub(crate) fn failed(&self) -> impl Iterator<Item = &AssetError> {
        let all = || self.failures.values();
        all().filter(move |error| {
            !all().filter_map(AssetError::dependency).any(|cause| cause.path() == error.path())
        })
    }

    pub(crate) fn json(&self, game: &Game) -> Value {
        let times = |times| {
            let [p50, p99, max] = percentiles(times);
            json!({"p50": p50, "p99": p99, "max": max})
        };
        let failed =
            self.failed().map(|error| json!({"path": error.path(), "error": error.to_string()}));
        let stats = game.assets.stats();
        json!({
            "workers": self.workers,
            "frames": self.frames.len(),
            "failed": failed.collect::<Value>(),
            "evictions": stats.evictions,
            "peak_bytes": stats.peak.get(Memory::Ram),
            "budget_bytes": stats.budget.get(Memory::Ram),
            "state_hash": game.state_hash(),
            "frame_ms": times(&self.frames),
            "tick_ms": times(&self.ticks),
        })
    }

    pub(crate) fn text(&self, game: &mut Game) -> Result<String, std::fmt::Error> {
        let mut text = String::new();
        let stats = game.assets.stats();
        let ms = |time: Duration| time.as_secs_f64() * 1e3;
        writeln!(text, "frames         {} (workers: {})", self.frames.len(), self.workers)?;
        for (name, times) in [("frame", &self.frames), ("asset tick", &self.ticks)] {
            let [p50, p99, max] = percentiles(times);
            writeln!(text, "{name:<14} {p50:.2} ms median, {p99:.2} p99, {max:.2} at most")?;
        }
        let [peak, budget] =
            [stats.peak, stats.budget].map(|size| size.get(Memory::Ram) as f64 / 1_048_576.0);
        let verdict = if peak > budget { ", which is less than one view requires" } else { "" };
        writeln!(
            text,
            "memory         {peak:.1} MiB at the peak, of a budget of {budget:.0}{verdict}"
        )?;
        let loads = stats.loads;
        let evictions = stats.evictions;
        let failed = self.failed().count();
        writeln!(text, "assets         {loads} loaded, {evictions} evicted, {failed} failed")?;
        let levels =
            [2, 1, 0].map(|level| game.regions().filter(|region| region.1 == Some(level)).count());
        writeln!(
            text,
            "ground         {} regions fine, {} middling, {} coarse",
            levels[0], levels[1], levels[2]
        )?;
        if let Some(profile) = game.profile() {
            let path: Vec<_> = profile.critical_path().map(|(node, _)| node).collect();
            let span = ms(profile.span());
            let work = ms(profile.work());
            writeln!(
                text,
                "critical path  {}: {span:.2} ms of {work:.2} ms of work",
                path.join(" > ")
            )?;
            let gains = [2, 4, 8, 16, 32, 64]
                .map(|cores| format!("{:.1}x on {cores}", profile.speed_up(cores)));
            writeln!(text, "predicted      {} cores", gains.join(", "))?;
        }
        writeln!(text, "state hash     {}", game.state_hash())?;
        Ok(text)
    }
}
