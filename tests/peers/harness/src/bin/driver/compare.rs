//! Samples the contestants of one case in turn.

use crate::contestant::{Contestant, Entry};
use crate::outcome::{Figure, Outcome};
use crate::plan::{Keep, Plan};
use crate::probe;
use crate::rows::{OURS, Row};
use harness::quantile;
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// An entry that cannot decide the ratio takes part in one round of this many.
const ALSO_EVERY: usize = 4;
/// An opponent may yet prove the best while its quickest sample is within this factor of the leader.
const WITHIN_REACH: f64 = 1.1;

struct Sample {
    value: f64,
    /// The probes before and after it, if the plan needs them.
    round_trips: Option<[f64; 2]>,
}

/// An entry and its samples so far.
struct Record<'a> {
    entry: &'a Entry,
    samples: Vec<Sample>,
    /// It takes part in one round of this many.
    every: usize,
}

impl Record<'_> {
    fn values(&self) -> impl Iterator<Item = f64> {
        self.samples.iter().map(|sample| sample.value)
    }

    /// The values that count when `usual` is the usual round trip.
    fn kept(&self, usual: f64) -> Vec<f64> {
        let is_steady = |sample: &&Sample| {
            sample.round_trips.iter().flatten().all(|&trip| probe::same_state(usual, trip))
        };
        self.samples.iter().filter(is_steady).map(|sample| sample.value).collect()
    }
}

/// The mean of the middle half. Other guests of a host can halve a core's speed for a while, which
/// splits the samples into two heaps; a median would jump from one to the other.
fn middle_mean(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    let middle = &values[values.len() / 4..values.len() - values.len() / 4];
    middle.iter().sum::<f64>() / middle.len() as f64
}

/// Interleaves the entries, which are those of one case, until the plan is met.
pub fn compare(row: &'static Row, entries: &[Entry], plan: &Plan) -> Outcome {
    let mut records: Vec<_> =
        entries.iter().map(|entry| Record { entry, samples: Vec::new(), every: 1 }).collect();
    let launched = Instant::now();
    let mut contestants: Vec<_> = entries.iter().map(Entry::start).collect();
    let start_is_quick = launched.elapsed() < Duration::from_millis(500);
    let began = Instant::now();
    let mut round = 0;
    let mut due = vec![true; entries.len()];
    let usual = loop {
        run_round(&mut contestants, &mut records, &due, plan.keep);
        round += 1;
        set_frequencies(row, &mut records);
        let usual = usual_round_trip(&records);
        let is_overtime = began.elapsed() >= plan.time;
        let needed = if is_overtime { plan.fewest } else { plan.enough };
        let is_short = |record: &Record| record.kept(usual).len() * record.every < needed;
        if !records.iter().any(is_short) {
            break usual;
        }
        // Among many entries one is often short of steady samples. It must not keep all running.
        due = if is_overtime {
            records.iter().map(is_short).collect()
        } else {
            records.iter().map(|record| round % record.every == 0).collect()
        };
        // Where its pages and stacks happen to lie can cost a process a tenth, so use several.
        // A process that is never sampled fails its check, so this needs a round that all are due in.
        if start_is_quick && !is_overtime && round % ALSO_EVERY == 0 {
            contestants.clear();
            contestants.extend(entries.iter().map(Entry::start));
        }
    };
    drop(contestants);

    let mut others = best_settings(&records, usual);
    let ours = others.iter().position(|figure| figure.name == OURS);
    let ours = others.remove(ours.expect("framemill is in every row"));
    let round_trip = (plan.keep == Keep::Steady).then_some(usual);
    let Entry { case, threads, .. } = &entries[0];
    Outcome { row, case: case.clone(), threads: *threads, round_trip, ours, others }
}

fn run_round(contestants: &mut [Contestant], records: &mut [Record], due: &[bool], keep: Keep) {
    let probe = || (keep == Keep::Steady).then(probe::round_trip);
    let mut before = probe();
    for ((contestant, record), &is_due) in contestants.iter_mut().zip(records).zip(due) {
        if is_due {
            let value = contestant.sample();
            let after = probe();
            record.samples.push(Sample { value, round_trips: before.zip(after).map(Into::into) });
            before = after;
        }
    }
}

/// Spends the time on framemill and on the opponents that may be the best. The others are still
/// sampled, so one that began unluckily can come back.
fn set_frequencies(row: &Row, records: &mut [Record]) {
    let is_opponent = |record: &Record| row.against.contains(&record.entry.name.as_str());
    let opponents = records.iter().filter(|record| is_opponent(record));
    let leader =
        opponents.map(|record| middle_mean(record.values().collect())).fold(f64::MAX, f64::min);
    for record in records {
        let is_close = record.values().any(|value| value <= leader * WITHIN_REACH);
        let decides = record.entry.name == OURS || (is_opponent(record) && is_close);
        record.every = if decides { 1 } else { ALSO_EVERY };
    }
}

/// The median of the probes, or NaN if there were none.
fn usual_round_trip(records: &[Record]) -> f64 {
    let samples = records.iter().flat_map(|record| &record.samples);
    let trips: Vec<f64> = samples.filter_map(|sample| Some(sample.round_trips?[1])).collect();
    if trips.is_empty() { f64::NAN } else { quantile(trips, 0.5) }
}

/// Each contestant's figure at its best setting, best first.
fn best_settings(records: &[Record], usual: f64) -> Vec<Figure> {
    let figure = |record: &Record| Figure {
        name: record.entry.name.clone(),
        setting: record.entry.setting.clone(),
        value: middle_mean(record.kept(usual)),
    };
    let mut figures: Vec<_> = records.iter().map(figure).collect();
    figures.sort_by(|a, b| a.value.total_cmp(&b.value));
    let mut named = HashSet::new();
    figures.retain(|figure| named.insert(figure.name.clone()));
    figures
}
