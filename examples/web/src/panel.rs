//! The map, the gauges and the controls beside the picture.

use crate::page::{Canvas, control, element, show};
use city::Game;
use city::layout::{self, CITY, REGIONS};
use framemill::assets::{BoxError, Event, Memory, State};
use std::collections::VecDeque;
use std::time::Duration;

const BACKGROUND: &str = "#1f2631";
/// As in the legend: the three levels of detail, loading and failed.
const COLORS: [&str; 5] = ["#2b6258", "#3fa877", "#9cf0bd", "#f2c14e", "#f0574d"];
const FRAMES_KEPT: usize = 120;
/// The top of the frame-time graph.
const GRAPH_MS: f32 = 50.0;
const FAILURES_SHOWN: usize = 3;

pub(crate) struct Panel {
    map: Canvas,
    graph: Canvas,
    /// The sliders' values when they were last applied.
    settings: [f32; 3],
    /// The milliseconds of work in each recent frame, and the seconds since the one before.
    times: VecDeque<[f32; 2]>,
    drawn: u64,
    failures: VecDeque<String>,
}

impl Panel {
    pub(crate) fn new() -> Self {
        let map = Canvas::new("map");
        let graph = Canvas::new("graph");
        Self {
            map,
            graph,
            settings: [0.0; 3],
            times: VecDeque::new(),
            drawn: 0,
            failures: VecDeque::new(),
        }
    }

    /// Passes the sliders' values to the game.
    pub(crate) fn apply(&mut self, game: &mut Game) -> Result<(), BoxError> {
        let settings =
            ["budget", "radius", "margin"].map(|id| control(id).value_as_number() as f32);
        if std::mem::replace(&mut self.settings, settings) != settings {
            let [budget, radius, margin] = settings;
            game.assets.set_budget(Memory::Ram, (budget as u64) << 20);
            game.set_radii(radius, radius + margin)?;
            show("budget-mib", budget);
            show("load-radius", radius);
            show("unload-radius", radius + margin);
        }
        Ok(())
    }

    pub(crate) fn show_failures(&mut self, game: &mut Game) {
        for event in game.assets.events() {
            if let Event::Failed { error, .. } = event {
                self.failures.push_front(error.to_string());
                self.failures.truncate(FAILURES_SHOWN);
                show("failures", self.failures.make_contiguous().join("\n"));
            }
        }
    }

    pub(crate) fn show(&mut self, game: &Game, size: [usize; 2], work: Duration, gap: Duration) {
        self.drawn += 1;
        self.times.push_front([work.as_secs_f32() * 1e3, gap.as_secs_f32()]);
        self.times.truncate(FRAMES_KEPT);
        // Text that changes every frame cannot be read, and laying it out costs time.
        if self.drawn % 4 != 1 {
            return;
        }
        self.draw_map(game);
        self.draw_graph();

        let stats = game.assets.stats();
        let [memory, peak] =
            [stats.charged, stats.peak].map(|size| size.get(Memory::Ram) as f32 / 1_048_576.0);
        let _ = element("gauge").set_attribute("value", &(memory / self.settings[0]).to_string());
        show("memory-mib", format_args!("{memory:.1}"));
        show("peak", format_args!("{peak:.1}"));
        show("pending", stats.queued + stats.loading);
        show("evictions", stats.evictions);
        show("height", format_args!("{:.1}", game.camera().position.y));
        show("heading", format_args!("{:.0}", game.camera().yaw.to_degrees().rem_euclid(360.0)));
        show("drawn", self.drawn);
        show("size", format_args!("{}×{}", size[0], size[1]));
        let mean = |column: usize| {
            self.times.iter().map(|time| time[column]).sum::<f32>() / self.times.len() as f32
        };
        show("milliseconds", format_args!("{:.1}", mean(0)));
        show("rate", format_args!("{:.0}", mean(1).recip()));
    }

    fn draw_map(&self, game: &Game) {
        let [side, _] = self.map.size();
        let cell = side / REGIONS as f32;
        let mut active = 0;
        self.map.fill(BACKGROUND, [[0.0, 0.0, side, side]]);
        for ([x, z], (state, level)) in layout::regions().zip(game.regions()) {
            let color = match (state, level) {
                (State::Unloaded, _) => continue,
                (State::Failed, _) => COLORS[4],
                (State::Ready, Some(level)) => COLORS[level],
                _ => COLORS[3],
            };
            self.map.fill(color, [[x as f32 * cell, z as f32 * cell, cell - 1.0, cell - 1.0]]);
            active += 1;
        }
        show("regions", active);

        let at = game.camera().position * (side / CITY);
        let ahead = game.camera().heading();
        let arrow = [[9.0, 0.0], [-6.0, 6.0], [-3.0, 0.0], [-6.0, -6.0]];
        let turned = arrow.map(|[along, across]| {
            [at.x + ahead.x * along - ahead.z * across, at.z + ahead.z * along + ahead.x * across]
        });
        self.map.polygon("#fff", turned);
    }

    fn draw_graph(&self) {
        let [width, height] = self.graph.size();
        let bar = width / FRAMES_KEPT as f32;
        let top = |ms: f32| height * (1.0 - ms / GRAPH_MS);
        let bars = (1..)
            .zip(&self.times)
            .map(|(age, time)| [width - age as f32 * bar, top(time[0]).max(0.0), bar, height]);
        self.graph.fill(BACKGROUND, [[0.0, 0.0, width, height]]);
        self.graph.fill(COLORS[1], bars);
        self.graph.fill("#8f9bad", [[0.0, top(1000.0 / 60.0), width, 1.0]]);
    }
}
