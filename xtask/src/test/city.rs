//! The city, optimised: its state hash, its budget and its memory over a long flight.

use super::{Report, digests};
use crate::setup::cargo;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::process::{Command, Stdio};
use std::time::Duration;

/// The length of the flights whose hashes are compared, here and in the browser.
pub(super) const FRAMES: &str = "400";

pub(super) fn run(report: &mut Report) -> Result<()> {
    [0, 1, 7].into_iter().for_each(|workers| fly(report, workers));
    if cfg!(target_os = "linux") {
        let result = long_flight().map(|note| report.note(note));
        report.check("flat memory", result.map_err(|error| format!("{error:#}")));
    }
    Ok(())
}

pub(super) fn fly(report: &mut Report, workers: usize) {
    let name = format!("city, {workers} workers");
    let args = format!(
        "run -q --release -p city -- --json --frames {FRAMES} --width 160 --workers {workers}"
    );
    if let Some(lines) = report.command(&name, &mut cargo(&args)) {
        let result = checked_hash(&lines.concat())
            .map(|hash| report.digest(&name, digests::OF_THE_CITY, &hash));
        report.check(&name, result.map_err(|error| format!("{error:#}")));
    }
    report.require_digests(&name, &[digests::OF_THE_CITY]);
}

fn checked_hash(summary: &str) -> Result<String> {
    let summary: Value = serde_json::from_str(summary)?;
    let number = |name: &str| summary[name].as_u64().with_context(|| format!("no {name}"));
    ensure!(number("evictions")? > 0, "nothing was evicted");
    ensure!(number("peak_bytes")? <= number("budget_bytes")?, "the budget was passed");
    Ok(summary["state_hash"].as_str().context("no state_hash")?.into())
}

/// Flies 10,000 frames on half the default budget, and compares the resident memory of the
/// flight's last third with that of its first.
fn long_flight() -> Result<String> {
    let mut city = Command::new(crate::target_dir().join("release/city"));
    city.args(["--json", "--frames", "10000", "--budget-mib", "16", "--width", "160"]);
    println!("$ {}", crate::process::describe(&city));
    let mut flight = city.stdout(Stdio::piped()).spawn()?;
    let mut resident_kib = Vec::new();
    while flight.try_wait()?.is_none() {
        if resident_kib.len() > 6000 {
            flight.kill()?;
        }
        let status = std::fs::read_to_string(format!("/proc/{}/status", flight.id()))?;
        let size = status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"));
        resident_kib.push(size.and_then(|size| size.trim().parse().ok()).unwrap_or(0_u64));
        std::thread::sleep(Duration::from_millis(200));
    }
    let output = flight.wait_with_output()?;
    ensure!(output.status.success(), "{}", output.status);
    checked_hash(&String::from_utf8(output.stdout)?)?;
    let third = resident_kib.len() / 3;
    let most = |samples: &[u64]| samples.iter().max().map_or(0.0, |&kib| kib as f64 / 1024.0);
    let (early, late) = (most(&resident_kib[..third]), most(&resident_kib[2 * third..]));
    let note =
        format!("city, 10,000 frames in 16 MiB: {early:.1} MiB resident early and {late:.1} late");
    ensure!(late <= 1.2 * early, "{note}");
    Ok(note)
}
