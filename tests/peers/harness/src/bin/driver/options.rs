//! The command line.

use crate::rows::{Row, Table};
use std::time::Duration;

/// A row to run.
pub struct Choice {
    pub table: Table,
    pub row: &'static Row,
    /// Only the cases whose `row/case` starts with this are run.
    pub prefix: String,
}

pub struct Options {
    pub programs: Vec<String>,
    pub choices: Vec<Choice>,
    pub threads: usize,
    /// The time for each row in a quick look.
    pub quick: Option<Duration>,
    /// Whether every case gets a line, and not only each row's worst.
    pub every_case: bool,
    pub json: Option<String>,
    pub chart: Option<String>,
}

impl Options {
    pub fn parse(mut words: impl Iterator<Item = String>) -> Result<Self, String> {
        let mut options = Self {
            programs: Vec::new(),
            choices: Vec::new(),
            threads: 2,
            quick: None,
            every_case: false,
            json: None,
            chart: None,
        };
        while let Some(word) = words.next() {
            let mut value = || words.next().ok_or(format!("`{word}` needs a value"));
            match word.as_str() {
                "--program" => options.programs.push(value()?),
                "--threads" => options.threads = threads(&value()?)?,
                "--seconds" => options.quick = Some(seconds(&value()?)?),
                "--cases" => options.every_case = true,
                "--json" => options.json = Some(value()?),
                "--chart" => options.chart = Some(value()?),
                _ => options.choices.extend(choose(&word)?),
            }
        }
        if options.choices.is_empty() {
            options.choices = Table::ALL.into_iter().flat_map(whole_table).collect();
        }
        Ok(options)
    }
}

fn threads(text: &str) -> Result<usize, String> {
    // With one thread nothing would run a background job; beyond 256, oneTBB may start no more.
    match text.parse() {
        Ok(threads @ 2..=256) => Ok(threads),
        _ => Err(format!("`--threads` takes a number from 2 to 256, not `{text}`")),
    }
}

fn seconds(text: &str) -> Result<Duration, String> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.ok_or(format!("`--seconds` takes a number of seconds, not `{text}`"))
}

fn whole_table(table: Table) -> impl Iterator<Item = Choice> {
    table.rows().iter().map(move |row| Choice { table, row, prefix: row.name.into() })
}

/// The rows that `word` names: it is a table, a row or `row/case`.
fn choose(word: &str) -> Result<Vec<Choice>, String> {
    let row_name = word.split_once('/').map_or(word, |(row, _)| row);
    let mut message = format!("`{word}` is not an option, a table or a row. The tables hold:");
    for table in Table::ALL {
        if table.name() == word {
            return Ok(whole_table(table).collect());
        }
        if let Some(row) = table.rows().iter().find(|row| row.name == row_name) {
            return Ok(vec![Choice { table, row, prefix: word.into() }]);
        }
        let names: Vec<_> = table.rows().iter().map(|row| row.name).collect();
        message += &format!("\n  {}: {}", table.name(), names.join(" "));
    }
    Err(message)
}
