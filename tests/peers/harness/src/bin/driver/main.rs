//! Runs contestants side by side: `driver [--program PATH]... [--json FILE] [--chart FILE] [ROW...]`.

mod contestant;
mod output;
mod probe;
mod rows;

use contestant::Entry;
use harness::quantile;
use probe::Cores;
use rows::{ROWS, Row};
use std::process::ExitCode;
use std::time::{Duration, Instant};

const OURS: &str = "framemill";
/// Sampling ends when every contestant has this many in one state of the machine,
const ENOUGH: usize = 21;
/// or this many once the time for a case is spent.
const FEWEST: usize = 5;
const TIME_A_CASE: Duration = Duration::from_secs(12);

/// The medians of one case, each contestant's at its best setting.
pub struct Outcome {
    row: &'static Row,
    case: String,
    round_trip: f64,
    ours: f64,
    /// Name, setting and median, best first.
    others: Vec<(String, String, f64)>,
}

impl Outcome {
    /// The peer that the target is about, if it took part.
    fn peer(&self) -> Option<(&str, f64)> {
        let peer = self.others.iter().find(|(name, ..)| self.row.against.contains(&name.as_str()));
        peer.map(|(name, _, median)| (name.as_str(), *median))
    }

    fn ratio(&self) -> f64 {
        self.peer().map_or(f64::NAN, |(_, peer)| self.ours / peer)
    }
}

/// Interleaves the contestants, and keeps a sample only if the probes around it agree.
fn compare(row: &'static Row, entries: &[&Entry]) -> Outcome {
    let mut contestants: Vec<_> = entries.iter().map(|entry| entry.start()).collect();
    let mut samples: Vec<Vec<(Cores, f64, f64)>> = vec![Vec::new(); entries.len()];
    let began = Instant::now();
    let state = loop {
        let mut before = probe::round_trip();
        for (contestant, samples) in contestants.iter_mut().zip(&mut samples) {
            let (value, after) = (contestant.sample(), probe::round_trip());
            samples.extend((before.0 == after.0).then_some((after.0, after.1, value)));
            before = after;
        }
        let count = |all: &Vec<(Cores, _, _)>, state| all.iter().filter(|s| s.0 == state).count();
        let fewest = |state: Cores| samples.iter().map(|all| count(all, state)).min().unwrap_or(0);
        let state =
            if fewest(Cores::Near) >= fewest(Cores::Far) { Cores::Near } else { Cores::Far };
        if fewest(state) >= if began.elapsed() < TIME_A_CASE { ENOUGH } else { FEWEST } {
            break state;
        }
    };
    samples.iter_mut().for_each(|all| all.retain(|sample| sample.0 == state));
    let mut medians: Vec<_> = (entries.iter().zip(&samples))
        .map(|(e, all)| (e.name.clone(), e.setting.clone(), quantile(all.iter().map(|s| s.2), 0.5)))
        .collect();
    medians.sort_by(|a, b| a.2.total_cmp(&b.2));
    let mut named = std::collections::HashSet::new();
    medians.retain(|(name, ..)| named.insert(name.clone()));
    let ours =
        medians.iter().position(|(name, ..)| name == OURS).expect("framemill is in every row");
    Outcome {
        row,
        case: entries[0].case.clone(),
        round_trip: quantile(samples.iter().flatten().map(|sample| sample.1), 0.5),
        ours: medians.remove(ours).2,
        others: medians,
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
        let cases = of_row.chunk_by(|a, b| a.case == b.case).map(|case| compare(row, case));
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
