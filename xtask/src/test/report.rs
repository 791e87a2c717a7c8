//! What the legs found, and the closing tables.

use super::digests::{self, Digests};
use super::output::Line;
use super::roll_call::{RollCall, Run, Runner};
use crate::process::{self, Finished};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::process::Command;
use std::time::{Duration, Instant};

/// Longer than any one build or suite takes on a slow machine, so passing it means a hang.
const LIMIT: Duration = Duration::from_secs(20 * 60);

/// How a case did in a leg. Where the leg's runs differ, the later variant is shown.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Passed,
    Skipped,
    Missing,
    Failed,
}

struct LegResult {
    name: &'static str,
    started: Instant,
    took: Duration,
    passed: usize,
    failures: Vec<String>,
    not_run: Option<String>,
    cases: BTreeMap<String, Outcome>,
    suite_runs: Vec<Run>,
}

impl LegResult {
    fn record_case(&mut self, name: &str, outcome: Outcome) {
        let worst = self.cases.entry(name.into()).or_insert(outcome);
        *worst = outcome.max(*worst);
    }
}

#[derive(Default)]
pub(crate) struct Report {
    legs: Vec<LegResult>,
    roll_call: RollCall,
    digests: Digests,
    notes: Vec<String>,
}

impl Report {
    pub(crate) fn begin(&mut self, name: &'static str) {
        self.legs.push(LegResult {
            name,
            started: Instant::now(),
            took: Duration::ZERO,
            passed: 0,
            failures: Vec::new(),
            not_run: None,
            cases: BTreeMap::new(),
            suite_runs: Vec::new(),
        });
    }

    pub(crate) fn end(&mut self) {
        let leg = self.leg();
        leg.took = leg.started.elapsed();
    }

    fn leg(&mut self) -> &mut LegResult {
        self.legs.last_mut().expect("a leg has begun")
    }

    /// Records one result.
    pub(crate) fn check(&mut self, name: &str, result: Result<(), String>) {
        match result {
            Ok(()) => self.leg().passed += 1,
            Err(why) => self.leg().failures.push(format!("{name}: {why}")),
        }
    }

    pub(crate) fn not_run(&mut self, why: String, is_failure: bool) {
        if is_failure {
            self.check("not run", Err(why.clone()));
        }
        self.leg().not_run = Some(why);
    }

    /// Runs a command as one check, and returns its output if it succeeded.
    pub(crate) fn command(&mut self, name: &str, command: &mut Command) -> Option<Vec<String>> {
        let Finished { failure, lines } = process::watch(command, LIMIT);
        let lines = failure.is_none().then_some(lines);
        self.check(name, failure.map_or(Ok(()), Err));
        lines
    }

    /// Runs a command as one check, and keeps what it measured for the closing text.
    pub(crate) fn measure(&mut self, name: &str, command: &mut Command) {
        let lines = self.command(name, command).unwrap_or_default();
        self.notes
            .extend(lines.iter().filter_map(|line| Some(line.strip_prefix("measured ")?.into())));
    }

    /// Runs the native runner as one check, to learn the cases and digests that other runners owe.
    pub(super) fn reference(&mut self, run: &str, command: &mut Command) {
        for line in self.command(run, command).unwrap_or_default() {
            match Line::parse(&line) {
                Some(Line::Case { kind: Some(kind), name, .. }) => self.roll_call.enrol(name, kind),
                Some(Line::Digest { name, value }) => self.digest(run, name, value),
                _ => {}
            }
        }
        self.require_digests(run, &digests::OF_THE_SUITE);
    }

    /// Whether the native runner has run, in any leg.
    pub(super) fn has_reference(&self) -> bool {
        !self.roll_call.is_empty()
    }

    /// Runs a test program, and records each result and digest that it prints.
    pub(crate) fn tests(&mut self, run: &str, command: &mut Command) {
        self.read_tests(run, process::watch(command, LIMIT));
    }

    /// As [`tests`](Self::tests), for a program that owes the whole suite and its digests.
    pub(super) fn suite(&mut self, run: &str, runner: Runner, command: &mut Command) {
        self.read_suite(run, runner, process::watch(command, LIMIT));
    }

    fn read_suite(&mut self, run: &str, runner: Runner, finished: Finished) {
        let cases = self.read_tests(run, finished);
        self.leg().suite_runs.push(Run { name: run.into(), runner, cases });
        self.require_digests(run, &digests::OF_THE_SUITE);
    }

    /// Returns the names of the cases that it found.
    fn read_tests(&mut self, run: &str, Finished { failure, lines }: Finished) -> BTreeSet<String> {
        let mut cases = BTreeSet::new();
        let mut results = Vec::new();
        for line in lines.iter().filter_map(|line| Line::parse(line)) {
            match line {
                Line::Test { name, passed } => results.push((name, passed)),
                Line::Case { kind, name, passed } => {
                    results.push((name, passed));
                    cases.insert(name.to_owned());
                    let outcome = if passed { Outcome::Passed } else { Outcome::Failed };
                    self.leg().record_case(name, outcome);
                    if let Some(kind) = kind {
                        self.roll_call.enrol(name, kind);
                    }
                }
                Line::Skipped { name, reason } => {
                    cases.insert(name.to_owned());
                    self.leg().record_case(name, Outcome::Skipped);
                    let note = format!("{} skipped {name}: {reason}", self.leg().name);
                    if !self.notes.contains(&note) {
                        self.notes.push(note);
                    }
                }
                Line::Digest { name, value } => self.digest(run, name, value),
                Line::Measured(text) => self.notes.push(text.into()),
            }
        }
        for &(name, passed) in &results {
            self.check(name, if passed { Ok(()) } else { Err(format!("failed in {run}")) });
        }
        match failure {
            // A test that failed has explained the exit status already.
            Some(why) if results.iter().all(|&(_, passed)| passed) => self.check(run, Err(why)),
            None if results.is_empty() => self.check(run, Err("ran no test".into())),
            _ => {}
        }
        cases
    }

    /// Records a value that must be the same wherever it is reported.
    pub(crate) fn digest(&mut self, run: &str, name: &str, value: &str) {
        let run = self.with_leg(run);
        self.digests.record(&run, name, value);
    }

    /// Called after a run: `same bits` fails unless it reported each of these digests.
    pub(super) fn require_digests(&mut self, run: &str, names: &[&str]) {
        let run = self.with_leg(run);
        for name in names {
            self.digests.require(&run, name);
        }
    }

    /// A run's name, made distinct from that of another leg's run.
    fn with_leg(&mut self, run: &str) -> String {
        format!("{} ({run})", self.leg().name)
    }

    /// Whether a leg of this name has run.
    pub(crate) fn has_run(&self, name: &str) -> bool {
        self.legs.iter().any(|leg| leg.name == name && leg.passed > 0)
    }

    /// Adds a measurement to the closing text.
    pub(crate) fn note(&mut self, text: String) {
        self.notes.push(text);
    }

    /// Compares the runs with each other, once the last leg has ended.
    pub(crate) fn compare_runs(&mut self) {
        self.call_the_roll();
        let results = self.digests.compare();
        if !results.is_empty() {
            self.begin("same bits");
        }
        for (name, result) in results {
            self.check(&name, result);
        }
    }

    fn call_the_roll(&mut self) {
        for leg in &mut self.legs {
            for run in std::mem::take(&mut leg.suite_runs) {
                let missing = self.roll_call.missing_from(&run);
                for case in &missing {
                    leg.record_case(case, Outcome::Missing);
                }
                if let Some(first) = missing.first() {
                    let count = missing.len();
                    leg.failures.push(format!("{}: {count} not run, such as {first}", run.name));
                }
            }
        }
    }

    pub(crate) fn succeeded(&self) -> bool {
        self.legs.iter().all(|leg| leg.failures.is_empty())
    }

    fn write_cases(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let legs: Vec<_> = self.legs.iter().filter(|leg| !leg.cases.is_empty()).collect();
        let mut names: Vec<_> = legs.iter().flat_map(|leg| leg.cases.keys()).collect();
        names.sort();
        names.dedup();
        let Some(width) = names.iter().map(|name| name.len()).max() else { return Ok(()) };
        let heads: String = legs.iter().map(|leg| format!(" {:>10}", leg.name)).collect();
        writeln!(f, "\n{:width$}{heads}", "case")?;
        for name in names {
            let cell = |leg: &&LegResult| match leg.cases.get(name) {
                Some(Outcome::Passed) => "         ok",
                Some(Outcome::Skipped) => "    skipped",
                Some(Outcome::Missing) => "    MISSING",
                Some(Outcome::Failed) => "     FAILED",
                None => "          -",
            };
            writeln!(f, "{name:width$}{}", legs.iter().map(cell).collect::<String>())?;
        }
        Ok(())
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_cases(f)?;
        if !self.notes.is_empty() {
            writeln!(f, "\n{}", self.notes.join("\n"))?;
        }
        writeln!(f, "\nleg          cases  passed  failed  seconds  result")?;
        for leg in &self.legs {
            let name = leg.name;
            let cases = leg.cases.len();
            let passed = leg.passed;
            let failed = leg.failures.len();
            let seconds = leg.took.as_secs();
            let result = match &leg.not_run {
                Some(why) => format!("not run: {why}"),
                None if failed > 0 => "FAILED".into(),
                None => "ok".into(),
            };
            writeln!(f, "{name:<12} {cases:>5} {passed:>7} {failed:>7} {seconds:>8}  {result}")?;
        }
        writeln!(f)?;
        for leg in &self.legs {
            leg.failures.iter().try_for_each(|why| writeln!(f, "FAILED {}: {why}", leg.name))?;
        }
        let passed: usize = self.legs.iter().map(|leg| leg.passed).sum();
        let failed: usize = self.legs.iter().map(|leg| leg.failures.len()).sum();
        writeln!(f, "{passed} passed, {failed} failed")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn closing(runs: &[(&str, Option<&str>)]) -> String {
        let mut report = Report::default();
        report.begin("native");
        for (output, failure) in runs {
            let lines = output.lines().map(String::from).collect();
            report.read_tests("run", Finished { failure: failure.map(String::from), lines });
        }
        report.compare_runs();
        let line = report.to_string().lines().last().unwrap().to_owned();
        assert_eq!(report.succeeded(), line.ends_with(" 0 failed"));
        line
    }

    #[test]
    fn results_are_counted() {
        let output = "case a ... ok\ntest b::c ... FAILED\ntest d ... ignored\ntest result: ok.";
        assert_eq!(closing(&[(output, Some("exit 1"))]), "1 passed, 1 failed");
    }

    #[test]
    fn a_crash_or_a_silent_run_fails() {
        assert_eq!(closing(&[("case a ... ok", Some("signal 11"))]), "1 passed, 1 failed");
        assert_eq!(closing(&[("", None)]), "0 passed, 1 failed");
    }

    #[test]
    fn digests_must_agree() {
        let first = ("case a ... ok\ndigest sum 00ff", None);
        assert_eq!(closing(&[first, ("case a ... ok\ndigest sum FF", None)]), "3 passed, 0 failed");
        assert_eq!(closing(&[first, ("case a ... ok\ndigest sum fe", None)]), "2 passed, 1 failed");
    }

    const NATIVE_CASES: &str = "test [acceptance] a ... ok\ntest [acceptance] b ... ok\n\
                                test [native] c ... ok\ntest [debug] d ... ok";

    /// The failures of a whole debug run followed by a run of `runner` that prints what is given.
    fn failures_beside_native(runner: Runner, cases: &str, digests: &[&str]) -> Vec<String> {
        let printing = |cases: &str, digests: &[&str]| {
            let digests = digests.iter().map(|name| format!("digest {name} 1"));
            Finished {
                failure: None,
                lines: cases.lines().map(String::from).chain(digests).collect(),
            }
        };
        let mut report = Report::default();
        report.begin("native");
        report.read_suite("run", Runner::Debug, printing(NATIVE_CASES, &digests::OF_THE_SUITE));
        report.begin("other");
        report.read_suite("run", runner, printing(cases, digests));
        report.compare_runs();
        let text = report.to_string();
        text.lines().filter_map(|line| line.strip_prefix("FAILED ")).map(String::from).collect()
    }

    #[test]
    fn a_runner_owes_the_cases_of_its_kinds() {
        let failures =
            |runner, cases| failures_beside_native(runner, cases, &digests::OF_THE_SUITE);
        let portable = "case a ... ok\ncase b ... ok";
        assert_eq!(failures(Runner::Portable, portable), [""; 0]);
        assert_eq!(
            failures(Runner::Portable, "case a ... ok"),
            ["other: run: 1 not run, such as b"]
        );
        assert_eq!(failures(Runner::Release, portable), ["other: run: 1 not run, such as c"]);
        assert_eq!(failures(Runner::Debug, portable), ["other: run: 2 not run, such as c"]);
    }

    #[test]
    fn a_case_may_be_skipped_only_with_a_reason() {
        let failures = |verdict: &str| {
            let cases = NATIVE_CASES.replace("c ... ok", verdict);
            failures_beside_native(Runner::Debug, &cases, &digests::OF_THE_SUITE)
        };
        assert_eq!(failures("c ... ignored (no seccomp)"), [""; 0]);
        assert_eq!(failures("c ... ignored"), ["other: run: 1 not run, such as c"]);
    }

    #[test]
    fn a_systems_own_cases_are_owed_only_there() {
        let failures = |runner, more: &str| {
            let cases = format!("{NATIVE_CASES}\n{more}");
            failures_beside_native(runner, &cases, &digests::OF_THE_SUITE)
        };
        assert_eq!(failures(Runner::Windows, "test [windows] e ... ok"), [""; 0]);
        assert_eq!(
            failures(Runner::Windows, "test [linux] e ... ok"),
            ["native: run: 1 not run, such as e"]
        );
    }

    #[test]
    fn a_runner_owes_every_digest() {
        let all_but_one = &digests::OF_THE_SUITE[1..];
        assert_eq!(
            failures_beside_native(Runner::Debug, NATIVE_CASES, all_but_one),
            ["same bits: algorithms: other (run) did not report it"]
        );
        assert_eq!(failures_beside_native(Runner::Debug, NATIVE_CASES, &[]).len(), 6);
    }
}
