//! The `native` and `release` legs.

use super::{Report, Runner};
use crate::setup::{self, cargo};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

pub(super) const RUNNER: &str = "framemill-native-tests";

/// Runs the runner that was built into `folder` once for each number of workers.
pub(super) fn suite(
    report: &mut Report,
    runner: Runner,
    folder: &Path,
    workers: &[usize],
    env: &[(&str, &str)],
) {
    for count in workers {
        let mut command = Command::new(folder.join(RUNNER));
        command.args(["--workers", &count.to_string()]).envs(env.iter().copied());
        report.suite(&format!("{count} workers"), runner, command.current_dir(crate::root()));
    }
}

pub(super) fn debug(report: &mut Report) -> Result<()> {
    // Our packs are checked against these, and theirs against our reader.
    for tool in ["zip", "unzip", "python3"] {
        setup::program(tool, tool)?;
    }
    // The same packages and features in both commands let them share a build. The browser leg
    // tests `xtask-web`, which it has to build anyway.
    let all = "--workspace --exclude xtask-web --all-features";
    if report.command("build", &mut cargo(&format!("build -q {all}"))).is_some() {
        let folder = crate::target_dir().join("debug");
        suite(report, Runner::Debug, &folder, &[0, 2, 7, 32], &[]);
        // This includes the suite at one worker, which is the runner's default.
        let mut test = cargo(&format!("test {all} --no-fail-fast"));
        report.suite("cargo test", Runner::Debug, &mut test);
    }
    Ok(())
}

pub(super) fn release(report: &mut Report) -> Result<()> {
    let folder = crate::target_dir().join("release");
    if report.command("build", &mut cargo(&format!("build -q --release -p {RUNNER}"))).is_some() {
        suite(report, Runner::Release, &folder, &[0, 1, 7], &[]);
    }
    super::city::run(report)
}

/// Gives another backend's cases and digests something to be compared with, when it runs alone.
pub(super) fn reference(report: &mut Report) {
    if !report.has_reference() {
        report.reference("native reference", &mut cargo(&format!("run -q --release -p {RUNNER}")));
    }
}
