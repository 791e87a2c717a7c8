//! All that is printed, apart from help and the progress bar.
//!
//! A file's name or an error that quotes a file may hold anything, so every line is escaped here.

use crate::{FAULTS_FOUND, warnings};
use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::json;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::process::ExitCode;

/// What a command has found. Its fields are its JSON.
pub(crate) trait Report: Serialize {
    /// The same for people.
    fn lines(&self) -> Vec<String>;

    fn has_faults(&self) -> bool {
        false
    }
}

#[derive(Serialize)]
struct WithWarnings<'a, R> {
    #[serde(flatten)]
    report: &'a R,
    warnings: Vec<String>,
}

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Text,
    Json,
}

impl Format {
    pub(crate) fn new(is_json: bool) -> Self {
        if is_json { Self::Json } else { Self::Text }
    }

    pub(crate) fn print(self, report: &impl Report) -> Result<ExitCode> {
        match self {
            Self::Text => {
                print_warnings();
                print_lines(report.lines().iter().map(|line| for_terminal(line)))
            }
            Self::Json => print_json(&WithWarnings { report, warnings: warnings::take() }),
        }
        .context("cannot print the report")?;
        Ok(if report.has_faults() { ExitCode::from(FAULTS_FOUND) } else { ExitCode::SUCCESS })
    }

    pub(crate) fn print_error(self, message: &str) {
        match self {
            Self::Text => {
                print_warnings();
                print_aside(&format!("error: {message}"));
            }
            Self::Json => {
                if print_json(&json!({ "error": message, "warnings": warnings::take() })).is_err() {
                    Self::Text.print_error(message);
                }
            }
        }
    }

    /// For clap's errors, which have several lines and quote the arguments.
    pub(crate) fn print_usage(self, message: &str) {
        match self {
            Self::Text => message.lines().for_each(print_aside),
            Self::Json => self.print_error(message.trim_start_matches("error: ").trim_end()),
        }
    }
}

fn print_warnings() {
    for warning in warnings::take() {
        print_aside(&format!("warning: {warning}"));
    }
}

fn print_aside(line: &str) {
    // If this fails there is nowhere left to say so, and the exit code still tells.
    let _ = writeln!(io::stderr(), "{}", for_terminal(line));
}

fn print_json(value: &impl Serialize) -> io::Result<()> {
    // serde_json escapes only what JSON requires. The rest can occur only inside strings, and all
    // of it has code points of four digits.
    let line = escape(&serde_json::to_string(value)?, |code| format!("\\u{:04x}", u32::from(code)));
    print_lines([line].into_iter())
}

fn print_lines(mut lines: impl Iterator<Item = String>) -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match lines.try_for_each(|line| writeln!(out, "{line}")).and_then(|()| out.flush()) {
        // The reader has seen enough, as `head` does.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        result => result,
    }
}

fn for_terminal(text: &str) -> String {
    escape(text, |code| code.escape_default().to_string())
}

/// Spells out control characters, and those that make a terminal reorder or break a line.
fn escape(text: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for code in text.chars() {
        if code.is_control() || matches!(code, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            escaped += &spell(code);
        } else {
            escaped.push(code);
        }
    }
    escaped
}

/// A number with its noun, such as `1 file` or `2 files`.
pub(crate) fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

pub(crate) fn size(bytes: u64) -> String {
    indicatif::BinaryBytes(bytes).to_string()
}
