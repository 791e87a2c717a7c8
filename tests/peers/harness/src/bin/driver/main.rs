//! Runs contestants side by side: `driver [--program PATH]... [--json FILE] [--chart FILE] [ROW...]`.

mod contestant;
mod output;
mod probe;
mod rows;

use contestant::Entry;
use harness::quantile;
use rows::{ROWS, Row};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const OURS: &str = "framemill";
/// Sampling ends after this many rounds in one state of the machine,
const ENOUGH: usize = 120;
/// or this many once the time for a case is spent.
const FEWEST: usize = 8;
/// A contestant that the target is not about takes part in one round of this many.
const ALSO_EVERY: usize = 4;
/// A row's several cases have a quarter of this each.
const TIME_A_ROW: Duration = Duration::from_secs(20);

/// The figures of one case, each contestant's at its best setting.
pub struct Outcome {
    row: &'static Row,
    case: String,
    round_trip: f64,
    ours: f64,
    /// Name, setting and figure, best first.
    others: Vec<(String, String, f64)>,
}

impl Outcome {
    /// The peer that the target is about, if it took part.
    fn peer(&self) -> Option<(&str, f64)> {
        let peer = self.others.iter().find(|(name, ..)| self.row.against.contains(&name.as_str()));
        peer.map(|(name, _, figure)| (name.as_str(), *figure))
    }

    fn ratio(&self) -> f64 {
        self.peer().map_or(f64::NAN, |(_, peer)| self.ours / peer)
    }
}

/// A measurement, and the probes before and after it.
struct Sample {
    value: f64,
    round_trips: [f64; 2],
}

fn values_in_state(samples: &[Sample], usual: f64) -> impl Iterator<Item = f64> {
    let steady =
        move |s: &&Sample| s.round_trips.iter().all(|&trip| probe::same_state(usual, trip));
    samples.iter().filter(steady).map(|sample| sample.value)
}

/// The mean of the middle half. Other guests of a host can halve a core's speed for a while, which
/// splits the samples into two heaps; a median would jump from one to the other.
fn middle_mean(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let middle = &values[values.len() / 4..values.len() - values.len() / 4];
    middle.iter().sum::<f64>() / middle.len() as f64
}

/// Interleaves the contestants, and compares the samples taken in the machine's usual state.
fn compare(row: &'static Row, entries: &[&Entry], time: Duration) -> Outcome {
    let start = || entries.iter().map(|entry| entry.start()).collect::<Vec<_>>();
    let mut samples: Vec<Vec<Sample>> = entries.iter().map(|_| Vec::new()).collect();
    let (launched, mut contestants) = (Instant::now(), start());
    let (began, start_is_quick) = (Instant::now(), launched.elapsed() < Duration::from_millis(500));
    let decides = |entry: &Entry| entry.name == OURS || row.against.contains(&entry.name.as_str());
    let every = |at: usize| if decides(entries[at]) { 1 } else { ALSO_EVERY };
    let round_trip = loop {
        let mut before = probe::round_trip();
        let turns = (0..ALSO_EVERY).flat_map(|round| (0..entries.len()).map(move |at| (round, at)));
        for (_, at) in turns.filter(|&(round, at)| (round + at) % every(at) == 0) {
            let (value, after) = (contestants[at].sample(), probe::round_trip());
            samples[at].push(Sample { value, round_trips: [before, after] });
            before = after;
        }
        let usual = quantile(samples.iter().flatten().map(|sample| sample.round_trips[1]), 0.5);
        let needed = if began.elapsed() < time { ENOUGH } else { FEWEST };
        let count = |at: usize| values_in_state(&samples[at], usual).count() * every(at);
        if (0..entries.len()).all(|at| count(at) >= needed) {
            break usual;
        }
        // Where its pages and stacks happen to lie can cost a process a tenth, so use several.
        if start_is_quick {
            contestants.clear();
            contestants = start();
        }
    };
    let figure = |samples: &[Sample]| middle_mean(values_in_state(samples, round_trip).collect());
    let figures = entries.iter().zip(&samples);
    let mut figures: Vec<_> = figures
        .map(|(entry, all)| (entry.name.clone(), entry.setting.clone(), figure(all)))
        .collect();
    figures.sort_by(|a, b| a.2.total_cmp(&b.2));
    let mut named = std::collections::HashSet::new();
    figures.retain(|(name, ..)| named.insert(name.clone()));
    let ours =
        figures.iter().position(|(name, ..)| name == OURS).expect("framemill is in every row");
    Outcome {
        row,
        case: entries[0].case.clone(),
        round_trip,
        ours: figures.remove(ours).2,
        others: figures,
    }
}

fn main() -> ExitCode {
    let (mut entries, mut rows, mut json, mut chart) = (Vec::new(), Vec::new(), None, None);
    let mut words = std::env::args().skip(1);
    while let Some(word) = words.next() {
        let row = ROWS.iter().find(|row| row.name == word);
        match (word.as_str(), word.starts_with("--").then(|| words.next()).flatten(), row) {
            ("--program", Some(path), _) => entries.extend(Entry::list(&path)),
            ("--json", Some(path), _) => json = Some(path),
            ("--chart", Some(path), _) => chart = Some(path),
            (_, _, Some(row)) => rows.push(row),
            _ => {
                let names: Vec<_> = ROWS.iter().map(|row| row.name).collect();
                eprintln!("`{word}` is not a row, or lacks its file. Rows: {}", names.join(" "));
                return ExitCode::from(2);
            }
        }
    }
    if rows.is_empty() {
        rows.extend(ROWS);
    }
    println!("{}", output::HEADER);
    let mut outcomes = Vec::new();
    for row in rows {
        let mut of_row: Vec<&Entry> = entries.iter().filter(|e| e.row() == row.name).collect();
        of_row.sort_by_key(|entry| &entry.case);
        let time = |case: &[&Entry]| TIME_A_ROW / if case[0].case == row.name { 1 } else { 4 };
        let cases = of_row.chunk_by(|a, b| a.case == b.case);
        let cases = cases.map(|case| compare(row, case, time(case)));
        let cases = cases.inspect(|case| {
            if case.case != row.name {
                eprintln!("  {}: {:.2}x", case.case, case.ratio());
            }
        });
        let worst = cases.max_by(|a, b| a.ratio().total_cmp(&b.ratio()));
        outcomes.extend(worst.inspect(|outcome| println!("{}", output::line(outcome))));
    }
    for (path, text) in [(json, output::json(&outcomes)), (chart, output::chart(&outcomes))] {
        if let Some((path, Err(error))) =
            path.map(|path| (path.clone(), std::fs::write(path, text)))
        {
            eprintln!("could not write {path}: {error}");
            return ExitCode::FAILURE;
        }
    }
    ExitCode::SUCCESS
}
