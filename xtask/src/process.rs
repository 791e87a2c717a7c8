//! Running other programs.

use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// How a program ended, and what it printed on standard output.
pub(crate) struct Finished {
    /// Why it did not succeed.
    pub(crate) failure: Option<String>,
    pub(crate) lines: Vec<String>,
}

/// The command as one would type it, without its environment.
pub(crate) fn describe(command: &Command) -> String {
    let words = std::iter::once(command.get_program()).chain(command.get_args());
    words.map(|word| word.to_string_lossy()).collect::<Vec<_>>().join(" ")
}

/// Runs a program to its end or to `limit`, showing its output as it comes.
pub(crate) fn watch(command: &mut Command, limit: Duration) -> Finished {
    println!("$ {}", describe(command));
    let mut lines = Vec::new();
    let failure = follow(command, limit, &mut lines).err().map(|error| format!("{error:#}"));
    Finished { failure, lines }
}

fn follow(command: &mut Command, limit: Duration, lines: &mut Vec<String>) -> Result<()> {
    let deadline = Instant::now() + limit;
    let mut child =
        command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().context("could not start")?;
    let output = BufReader::new(child.stdout.take().expect("the output is piped"));
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || {
        output.split(b'\n').map_while(Result::ok).try_for_each(|line| sender.send(line))
    });
    loop {
        match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(line) => {
                let line = String::from_utf8_lossy(&line).trim_end().to_owned();
                println!("{line}");
                lines.push(line);
            }
            Err(RecvTimeoutError::Disconnected) => break,
            Err(RecvTimeoutError::Timeout) => {
                child.kill()?;
                child.wait()?;
                anyhow::bail!("still running after {} s", limit.as_secs());
            }
        }
    }
    let status = child.wait()?;
    ensure!(status.success(), "{status}");
    Ok(())
}

/// Runs a program that must succeed, with this one's terminal.
pub(crate) fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("starting `{}`", describe(command)))?;
    ensure!(status.success(), "`{}` failed ({status})", describe(command));
    Ok(())
}

/// What a program that must succeed prints.
pub(crate) fn read(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| format!("starting `{}`", describe(command)))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "`{}` failed: {}", describe(command), complaint.trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

/// Finds a program on `PATH`.
pub(crate) fn which(name: &str) -> Option<PathBuf> {
    let file = format!("{name}{}", std::env::consts::EXE_SUFFIX);
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path).map(|dir| dir.join(&file)).find(|program| program.is_file())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn failures_and_hangs_are_reported() {
        let shell = |script, limit| watch(Command::new("sh").args(["-c", script]), limit);
        let failed = shell("echo one; exit 3", Duration::from_secs(600));
        assert_eq!(failed.lines, ["one"]);
        assert!(failed.failure.unwrap().contains('3'));
        assert!(shell("exec sleep 600", Duration::ZERO).failure.unwrap().contains("still running"));
    }
}
