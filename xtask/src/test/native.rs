//! The `native` and `release` legs.

use super::{Report, Runner, examples};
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
    // tests `xtask-web`, which it has to build anyway, and the released examples have a leg too.
    let all =
        format!("--workspace --exclude xtask-web --exclude {} --all-features", examples::PACKAGE);
    if report.command("build", &mut cargo(&format!("build -q {all}"))).is_some() {
        let folder = crate::target_dir().join("debug");
        suite(report, Runner::Debug, &folder, &[0, 7], &[]);
        // This includes the suite at one worker, which is the runner's default.
        let mut test = cargo(&format!("test {all} --no-fail-fast"));
        report.suite("cargo test", Runner::Debug, &mut test);
        // The soak's own profile would be one more whole build. This one has debug assertions too.
        let mut soak = Command::new(folder.join("framemill-soak"));
        report.tests("soak", soak.args(["--seconds", "10", "--seed", "0"]));
    }
    Ok(())
}

pub(super) fn release(report: &mut Report) -> Result<()> {
    let folder = crate::target_dir().join("release");
    if report.command("build", &mut cargo(&format!("build -q --release -p {RUNNER}"))).is_some() {
        suite(report, Runner::Release, &folder, &[0, 1, 2, 7, 32], &[]);
        // With two workers, thieves compete. A case that outlasts the time still runs once.
        let mut stalls = Command::new(folder.join(RUNNER));
        stalls.args(["--workers", "2", "--stalls", "0.1"]).current_dir(crate::root());
        report.suite("stalls", Runner::Release, &mut stalls);
    }
    super::city::run(report)
}

/// Gives another backend's cases and digests something to be compared with, when it runs alone.
pub(super) fn reference(report: &mut Report) {
    if !report.has_reference() {
        report.reference("native reference", &mut cargo(&format!("run -q --release -p {RUNNER}")));
    }
}
