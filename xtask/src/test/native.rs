//! The `native` and `release` legs.

use super::Report;
use crate::setup::{self, cargo};
use anyhow::Result;
use std::path::Path;
use std::process::Command;

pub(super) const RUNNER: &str = "framemill-native-tests";

/// Runs the runner that was built into `folder` once for each number of workers.
pub(super) fn suite(report: &mut Report, folder: &Path, workers: &[usize], env: &[(&str, &str)]) {
    for count in workers {
        let mut runner = Command::new(folder.join(RUNNER));
        runner.args(["--workers", &count.to_string()]).envs(env.iter().copied());
        report.tests(&format!("{count} workers"), runner.current_dir(crate::root()));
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
        suite(report, &crate::target_dir().join("debug"), &[0, 1, 2, 7, 32], &[]);
        report.tests("cargo test", &mut cargo(&format!("test {all} --no-fail-fast")));
    }
    Ok(())
}

pub(super) fn release(report: &mut Report) -> Result<()> {
    let folder = crate::target_dir().join("release");
    if report.command("build", &mut cargo(&format!("build -q --release -p {RUNNER}"))).is_some() {
        suite(report, &folder, &[0, 1, 7], &[]);
    }
    super::city::run(report)
}

/// Gives another backend's digests something to be compared with, when it runs alone.
pub(super) fn reference(report: &mut Report) {
    if !report.has_run("native") && !report.has_run("release") {
        report.digests_of("native reference", &mut cargo(&format!("run -q --release -p {RUNNER}")));
    }
}
