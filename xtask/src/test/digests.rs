//! The values that must be the same in every run on every backend.

use std::collections::BTreeMap;

/// The digests that every run of the suite must report.
pub(super) const OF_THE_SUITE: [&str; 6] =
    ["algorithms", "frame", "particles", "reduction", "seeds", "tasks"];

/// The digest that every flight over the city must report.
pub(super) const OF_THE_CITY: &str = "city_state_hash";

/// What one run reported for a digest.
struct Answer {
    run: String,
    /// `None` if the run owed the digest and did not report it.
    value: Option<String>,
}

#[derive(Default)]
pub(super) struct Digests(BTreeMap<String, Vec<Answer>>);

impl Digests {
    pub(super) fn record(&mut self, run: &str, name: &str, value: &str) {
        let value = value.trim_start_matches("0x").trim_start_matches('0').to_lowercase();
        let answer = Answer { run: run.into(), value: Some(value) };
        self.0.entry(name.into()).or_default().push(answer);
    }

    /// Called after a run that should have reported the digest `name`.
    pub(super) fn require(&mut self, run: &str, name: &str) {
        let answers = self.0.entry(name.into()).or_default();
        if answers.iter().all(|answer| answer.run != run) {
            answers.push(Answer { run: run.into(), value: None });
        }
    }

    /// The result for each digest, except one that has nothing to be compared with.
    pub(super) fn compare(&self) -> Vec<(String, Result<(), String>)> {
        let mut results = Vec::new();
        for (name, answers) in &self.0 {
            let result = agree(answers);
            if result.is_err() || answers.len() > 1 {
                results.push((name.clone(), result));
            }
        }
        results
    }
}

fn agree(answers: &[Answer]) -> Result<(), String> {
    let mut first = None;
    for Answer { run, value } in answers {
        let value = value.as_ref().ok_or_else(|| format!("{run} did not report it"))?;
        let (first_run, expected) = *first.get_or_insert((run, value));
        if value != expected {
            return Err(format!("{expected} in {first_run} but {value} in {run}"));
        }
    }
    Ok(())
}
