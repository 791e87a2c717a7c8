//! Runs contestants side by side. It takes the arguments of `cargo xtask bench`, and a
//! `--program PATH` for each program of contestants.

mod compare;
mod contestant;
mod options;
mod outcome;
mod output;
mod plan;
mod probe;
mod rows;

use contestant::Entry;
use options::{Choice, Options};
use outcome::Outcome;
use plan::Plan;
use rows::{OURS, SEQUENTIAL};
use std::process::ExitCode;

/// The entries of the chosen cases, with those of each case side by side.
fn entries(choice: &Choice, options: &Options) -> Vec<Entry> {
    let mut entries = Vec::new();
    for threads in choice.table.threads(options.threads) {
        for program in &options.programs {
            entries.extend(Entry::list(program, threads));
        }
    }
    entries
        .retain(|entry| entry.row() == choice.row.name && entry.case.starts_with(&choice.prefix));
    if options.quick.is_some() {
        let wanted = [&[OURS], choice.row.against, SEQUENTIAL].concat();
        entries.retain(|entry| wanted.contains(&entry.name.as_str()));
    }
    entries.sort_by_key(|entry| (entry.case.clone(), entry.threads));
    entries
}

/// Runs and prints a row, and returns its worst case.
fn run_row(choice: &Choice, options: &Options) -> Result<Outcome, String> {
    let entries = entries(choice, options);
    let cases: Vec<_> =
        entries.chunk_by(|a, b| a.case == b.case && a.threads == b.threads).collect();
    let mut outcomes = Vec::new();
    for case in &cases {
        let plan = match options.quick {
            Some(time) => Plan::quick(time, cases.len()),
            None => Plan::full(choice.table, choice.row, cases.len()),
        };
        let outcome = compare::compare(choice.row, case, &plan);
        if options.every_case {
            println!("{}", output::line(&outcome));
        } else if cases.len() > 1 {
            eprintln!("  {}, {} threads: {:.2}x", outcome.case, outcome.threads, outcome.ratio());
        }
        outcomes.push(outcome);
    }
    let worst = outcomes.into_iter().max_by(|a, b| a.ratio().total_cmp(&b.ratio()));
    let worst = worst.ok_or_else(|| {
        format!("there is no case `{}`; run `{}` to see its cases", choice.prefix, choice.row.name)
    })?;
    if !options.every_case {
        println!("{}", output::line(&worst));
    }
    Ok(worst)
}

fn run(options: &Options) -> Result<(), String> {
    let mut outcomes = Vec::new();
    for of_table in options.choices.chunk_by(|a, b| a.table == b.table) {
        println!("\n{}\n\n{}", of_table[0].table.name(), output::HEADER);
        for choice in of_table {
            outcomes.push(run_row(choice, options)?);
        }
    }
    let files =
        [(&options.json, output::json(&outcomes)), (&options.chart, output::chart(&outcomes))];
    for (path, text) in files {
        if let Some(path) = path {
            std::fs::write(path, text)
                .map_err(|error| format!("could not write {path}: {error}"))?;
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let options = match Options::parse(std::env::args().skip(1)) {
        Ok(options) => options,
        Err(mistake) => {
            eprintln!("error: {mistake}");
            return ExitCode::from(2);
        }
    };
    match run(&options) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
