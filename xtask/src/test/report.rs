//! What the legs found, and the closing tables.

use crate::process::{self, Finished};
use std::collections::BTreeMap;
use std::fmt;
use std::process::Command;
use std::time::{Duration, Instant};

/// Longer than any one build or suite takes on a slow machine, so passing it means a hang.
const LIMIT: Duration = Duration::from_secs(20 * 60);

struct LegResult {
    name: &'static str,
    started: Instant,
    took: Duration,
    passed: usize,
    failures: Vec<String>,
    not_run: Option<String>,
    /// Whether each acceptance case passed every time this leg ran it.
    cases: BTreeMap<String, bool>,
}

#[derive(Default)]
pub(crate) struct Report {
    legs: Vec<LegResult>,
    /// For each digest, who reported which value.
    digests: BTreeMap<String, Vec<(String, String)>>,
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

    /// Runs a runner of the suite for its digests alone.
    pub(crate) fn digests_of(&mut self, run: &str, command: &mut Command) {
        let lines = self.command(run, command).unwrap_or_default();
        let digests =
            lines.iter().filter_map(|line| line.strip_prefix("digest ")?.rsplit_once(' '));
        digests.for_each(|(name, value)| self.digest(run, name, value));
    }

    /// Runs `cargo test` or a runner of the suite, and records each result and digest it prints.
    pub(crate) fn tests(&mut self, name: &str, command: &mut Command) {
        self.read_tests(name, process::watch(command, LIMIT));
    }

    fn read_tests(&mut self, run: &str, Finished { failure, lines }: Finished) {
        let (mut seen, mut failed) = (0, 0);
        for line in &lines {
            let Some((kind, rest)) = line.split_once(' ') else { continue };
            match (kind, rest.rsplit_once(" ... ")) {
                ("case" | "test", Some((name, verdict))) => {
                    let ok = match verdict.split_whitespace().next() {
                        Some("ok") => true,
                        Some("FAILED") => false,
                        _ => continue,
                    };
                    seen += 1;
                    failed += usize::from(!ok);
                    self.check(name, if ok { Ok(()) } else { Err(format!("failed in {run}")) });
                    if kind == "case" {
                        *self.leg().cases.entry(name.into()).or_insert(true) &= ok;
                    }
                }
                ("digest", _) => {
                    if let Some((name, value)) = rest.rsplit_once(' ') {
                        self.digest(run, name, value);
                    }
                }
                ("measured", _) => self.notes.push(rest.into()),
                _ => {}
            }
        }
        match failure {
            Some(why) if failed == 0 => self.check(run, Err(why)),
            None if seen == 0 => self.check(run, Err("ran no test".into())),
            _ => {}
        }
    }

    /// Records a value that must be the same wherever it is reported.
    pub(crate) fn digest(&mut self, run: &str, name: &str, value: &str) {
        let by = format!("{} ({run})", self.leg().name);
        let value = value.trim_start_matches("0x").trim_start_matches('0').to_lowercase();
        self.digests.entry(name.into()).or_default().push((by, value));
    }

    /// Whether a leg of this name has run.
    pub(crate) fn has_run(&self, name: &str) -> bool {
        self.legs.iter().any(|leg| leg.name == name && leg.passed > 0)
    }

    /// Adds a measurement to the closing text.
    pub(crate) fn note(&mut self, text: String) {
        self.notes.push(text);
    }

    /// Adds a row of results for the digests that more than one run reported.
    pub(crate) fn compare_digests(&mut self) {
        let mut digests = std::mem::take(&mut self.digests);
        digests.retain(|_, reports| reports.len() > 1);
        if !digests.is_empty() {
            self.begin("same bits");
        }
        for (name, reports) in digests {
            let (first, expected) = &reports[0];
            let result = match reports.iter().find(|(_, value)| value != expected) {
                Some((by, value)) => Err(format!("{expected} in {first} but {value} in {by}")),
                None => Ok(()),
            };
            self.check(&name, result);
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
                Some(true) => "         ok",
                Some(false) => "     FAILED",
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
            let (name, cases, passed) = (leg.name, leg.cases.len(), leg.passed);
            let (failed, seconds) = (leg.failures.len(), leg.took.as_secs());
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
        report.compare_digests();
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
}
