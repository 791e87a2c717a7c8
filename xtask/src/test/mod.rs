//! `cargo xtask test`: the test matrix.

mod aarch64;
mod bare_metal;
mod big_world;
mod browser;
mod city;
mod digests;
mod dual_core;
mod examples;
mod features;
mod firmware;
mod integrations;
mod lint;
mod loom;
mod native;
mod output;
mod package;
mod report;
mod roll_call;
mod sanitizers;
mod windows;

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

/// Together these must pass in 25 minutes on a fresh machine with two cores.
#[rustfmt::skip]
const LEGS: &[Leg] = &[
    Leg { name: "lint", summary: "rustfmt, clippy for every backend, rustdoc and naga, with warnings denied", run: lint::run },
    Leg { name: "native", summary: "the suite at 0, 1 and 7 workers; cargo test; a short soak", run: native::debug },
    Leg { name: "browser", summary: "the suite and the HTTP cases in Chromium", run: browser::run },
    Leg { name: "api", summary: "the public API against its listings and those of the release", run: package::api },
    Leg { name: "package", summary: "the quick start, from the packaged crates and from git", run: package::package },
    Leg { name: "loom", summary: "models of the concurrent code", run: loom::run },
];

/// The legs that run only by name or with `--all`, so that the default run stays short.
#[rustfmt::skip]
const HEAVY_LEGS: &[Leg] = &[
    Leg { name: "release", summary: "the suite, optimised, at up to 32 workers and with stalls; the city", run: native::release },
    Leg { name: "examples", summary: "the last release's examples, and the render thread", run: examples::run },
    Leg { name: "features", summary: "each feature, other targets, the minimum Rust", run: features::run },
    Leg { name: "tsan", summary: "the suite under ThreadSanitizer", run: sanitizers::thread },
    Leg { name: "asan", summary: "the suite under AddressSanitizer", run: sanitizers::address },
    Leg { name: "web-demo", summary: "the demo in Chromium, and the size of a minimal module", run: browser::optimised },
    Leg { name: "web-threads", summary: "the suite and the demo in Chromium, on Web Workers", run: browser::with_threads },
    Leg { name: "bare-metal", summary: "the suite and the example on a Cortex-M4 in QEMU", run: bare_metal::run },
    Leg { name: "dual-core", summary: "the suite and an example on two Cortex-M33 cores in QEMU", run: dual_core::run },
    Leg { name: "big-world", summary: "a flight over a million assets, and a large tileset, optimised", run: big_world::run },
    Leg { name: "integrations", summary: "the terrain and textures on a software GPU, the tile game, hecs and Box2D", run: integrations::run },
    Leg { name: "windows", summary: "the suite and the native backend's unit tests under Wine", run: windows::run },
    Leg { name: "aarch64", summary: "the suite for 64-bit Arm Linux in QEMU", run: aarch64::run },
    Leg { name: "peers", summary: "clippy and clang-tidy on the benchmarks", run: lint::peers },
];

const ALL: &str = "--all";

pub(crate) fn legs_help() -> String {
    let lines = |legs: &[Leg]| -> String {
        legs.iter().map(|leg| format!("  {:<14}{}\n", leg.name, leg.summary)).collect()
    };
    format!("{}\nheavy legs, run by name or with {ALL}:\n{}", lines(LEGS), lines(HEAVY_LEGS))
}

fn is_named(leg: &Leg, args: &[String]) -> bool {
    args.iter().any(|arg| arg == leg.name)
}

/// The legs that the arguments ask for, in the matrix's order.
fn choose(args: &[String]) -> Result<Vec<&'static Leg>, Usage> {
    let every_leg = || LEGS.iter().chain(HEAVY_LEGS);
    let is_known = |arg: &String| arg == ALL || every_leg().any(|leg| leg.name == arg);
    if let Some(name) = args.iter().find(|arg| !is_known(arg)) {
        return Err(Usage(format!("there is no leg `{name}`")));
    }
    if args.is_empty() {
        return Ok(LEGS.iter().collect());
    }
    let wants_all = args.iter().any(|arg| arg == ALL);
    Ok(every_leg().filter(|leg| wants_all || is_named(leg, args)).collect())
}

pub(crate) fn main(args: &[String]) -> Result<bool> {
    let legs = choose(args)?;
    let in_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
    let mut report = Report::default();
    for leg in legs {
        println!("\n=== {} ===", leg.name);
        report.begin(leg.name);
        match (leg.run)(&mut report).map_err(anyhow::Error::downcast::<Missing>) {
            Ok(()) => {}
            Err(Ok(missing)) => report.not_run(missing.to_string(), in_ci || is_named(leg, args)),
            Err(Err(error)) => report.check("the leg itself", Err(format!("{error:#}"))),
        }
        report.end();
    }
    report.compare_runs();
    print!("{report}");
    Ok(report.succeeded())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(args: &str) -> Result<Vec<&'static str>, Usage> {
        let args: Vec<String> = args.split_whitespace().map(String::from).collect();
        Ok(choose(&args)?.iter().map(|leg| leg.name).collect())
    }

    #[test]
    fn a_heavy_leg_runs_only_by_name_or_with_all() {
        assert_eq!(chosen("").unwrap().len(), LEGS.len());
        assert!(!chosen("").unwrap().contains(&"big-world"));
        assert_eq!(chosen("big-world lint").unwrap(), ["lint", "big-world"]);
        assert_eq!(chosen("--all").unwrap().len(), LEGS.len() + HEAVY_LEGS.len());
        assert!(chosen("--all nonsense").is_err());
    }
}
