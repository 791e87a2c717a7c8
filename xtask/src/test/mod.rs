//! `cargo xtask test`: the test matrix.

mod bare_metal;
mod browser;
mod city;
mod digests;
mod examples;
mod features;
mod lint;
mod loom;
mod native;
mod output;
mod package;
mod report;
mod roll_call;
mod sanitizers;

use crate::Usage;
use crate::setup::Missing;
use anyhow::Result;
use report::Report;
use roll_call::Runner;

/// A leg records its checks in the report. It returns an error when it cannot go on.
struct Leg {
    name: &'static str,
    summary: &'static str,
    run: fn(&mut Report) -> Result<()>,
}

#[rustfmt::skip]
const LEGS: &[Leg] = &[
    Leg { name: "lint", summary: "rustfmt, clippy and rustdoc, with warnings denied", run: lint::run },
    Leg { name: "native", summary: "the suite at 0, 1, 2, 7 and 32 workers; cargo test; a short soak", run: native::debug },
    Leg { name: "release", summary: "the suite, optimised, and with stalls; the city", run: native::release },
    Leg { name: "examples", summary: "the last release's examples, unchanged", run: examples::run },
    Leg { name: "loom", summary: "models of the concurrent code", run: loom::run },
    Leg { name: "tsan", summary: "the suite under ThreadSanitizer", run: sanitizers::thread },
    Leg { name: "asan", summary: "the suite under AddressSanitizer", run: sanitizers::address },
    Leg { name: "browser", summary: "the suite, the HTTP cases and the demo in Chromium", run: browser::run },
    Leg { name: "bare-metal", summary: "the suite and the example on a Cortex-M4 in QEMU", run: bare_metal::run },
    Leg { name: "features", summary: "each feature, other targets, the minimum Rust", run: features::run },
    Leg { name: "api", summary: "the public API against its listings and those of the release", run: package::api },
    Leg { name: "package", summary: "the quick start, from the packaged crates and from git", run: package::package },
];

pub(crate) fn legs_help() -> String {
    LEGS.iter().map(|leg| format!("  {:<12}{}\n", leg.name, leg.summary)).collect()
}

pub(crate) fn main(names: &[String]) -> Result<bool> {
    if let Some(name) = names.iter().find(|name| LEGS.iter().all(|leg| leg.name != *name)) {
        return Err(Usage(format!("there is no leg `{name}`")).into());
    }
    let in_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
    let mut report = Report::default();
    for leg in LEGS.iter().filter(|leg| names.is_empty() || names.iter().any(|n| n == leg.name)) {
        println!("\n=== {} ===", leg.name);
        report.begin(leg.name);
        match (leg.run)(&mut report).map_err(anyhow::Error::downcast::<Missing>) {
            Ok(()) => {}
            Err(Ok(missing)) => report.not_run(missing.to_string(), in_ci || !names.is_empty()),
            Err(Err(error)) => report.check("the leg itself", Err(format!("{error:#}"))),
        }
        report.end();
    }
    report.compare_runs();
    print!("{report}");
    Ok(report.succeeded())
}
