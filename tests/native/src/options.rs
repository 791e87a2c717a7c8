//! The runner's command line: that of any `cargo test` program, and two options of its own.

use clap::Parser;
use libtest_mimic::{Arguments, Trial};
use std::error::Error;
use std::time::Duration;

#[derive(Parser)]
#[command(about = None, after_help = "Cases run one at a time, whatever --test-threads says.")]
pub(crate) struct Options {
    /// How many workers the cases' pools have
    #[arg(long, value_name = "N", default_value_t = 1)]
    pub(crate) workers: usize,

    /// Repeat each case for this long, on pools whose threads are held up at random
    #[arg(long, value_name = "SECONDS", value_parser = parse_seconds)]
    pub(crate) stalls: Option<Duration>,

    #[command(flatten)]
    pub(crate) harness: Arguments,

    /// More filters; a case runs if it matches any
    #[arg(value_name = "FILTERS")]
    more_filters: Vec<String>,
}

fn parse_seconds(text: &str) -> Result<Duration, Box<dyn Error + Send + Sync>> {
    Ok(Duration::try_from_secs_f64(text.parse()?)?)
}

impl Options {
    /// Applies the filters if there are several. `cargo test` passes on any number, but
    /// libtest-mimic takes only one.
    pub(crate) fn apply_several_filters(&mut self, trials: &mut Vec<Trial>) {
        if self.more_filters.is_empty() {
            return;
        }
        self.more_filters.extend(self.harness.filter.take());
        trials.retain(|trial| {
            self.more_filters.iter().any(|filter| {
                let with_one = Arguments { filter: Some(filter.clone()), ..self.harness.clone() };
                !with_one.is_filtered_out(trial)
            })
        });
    }
}
