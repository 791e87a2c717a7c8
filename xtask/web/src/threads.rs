//! The cases of Web Workers that only the driver can see, and what threads gain the demo.

use crate::browser::Browser;
use crate::suite::Suite;
use crate::{demo, report, server, site};
use anyhow::{Result, ensure};
use std::path::Path;

pub(crate) fn run(suite: &mut Suite) -> bool {
    let results = [
        report("a_workers_panic_stops_the_page", panics(suite)),
        report("a_page_without_threads_says_why", fallbacks(suite)),
    ];
    results == [true; 2]
}

fn panics(suite: &mut Suite) -> Result<()> {
    for is_awaited in [true, false] {
        let error = suite.call("/isolated", &format!("panic_on_a_worker({is_awaited})")).err();
        let error = error.map(|error| error.to_string()).unwrap_or_default();
        ensure!(error.contains("worker has stopped") && error.contains("on purpose"), "{error}");
        ensure!(suite.page.eval("1 + 1")? == 2, "the page is frozen");
    }
    Ok(())
}

fn fallbacks(suite: &mut Suite) -> Result<()> {
    for (path, workers, warning) in [
        ("/isolated", "2 workers", None),
        ("/", "0 workers", Some("Cross-Origin-Opener-Policy")),
        ("/no-workers", "0 workers", Some("worker-src")),
    ] {
        suite.call(path, "play()")?;
        suite.page.wait("the game to end", |page| {
            // The console is read only while a call waits for its answer.
            page.eval("0")?;
            Ok(page.console.iter().any(|(level, _)| level == "error"))
        })?;
        let has_warned = suite.has_said("warning", warning.unwrap_or_default());
        let is_right = suite.has_said("error", workers) && has_warned == warning.is_some();
        ensure!(is_right, "at {path}: {:?}", suite.page.console);
    }
    Ok(())
}

/// Prints the work of a frame in the demo's two builds, which draw the same flight at the same size.
pub(crate) fn measure_demo(chromium: &Path, one_thread: &Path, threads: &Path) -> Result<bool> {
    const ROUNDS: usize = 3;
    let page = &mut Browser::start(chromium)?;
    let mut times = [Vec::new(), Vec::new()];
    let mut thread_count = 0.0;
    for _ in 0..ROUNDS {
        for (folder, times) in [one_thread, threads].into_iter().zip(&mut times) {
            let folder = folder.to_owned();
            let url = server::start(0, move |request| site::send(request, &folder, "/"))?;
            demo::open(page, &format!("{url}/?frames=200&pixels=400000"), [1280, 720])?;
            // The panel shows the mean of 120 frames, all of which are then of the flight's last view.
            page.wait("the flight to end", |page| Ok(!demo::text(page, "hash")?.is_empty()))?;
            let last = demo::number(page, "drawn")? + 150.0;
            page.wait("more frames", |page| Ok(demo::number(page, "drawn")? > last))?;
            times.push(demo::number(page, "milliseconds")?);
            thread_count = demo::number(page, "threads")?;
        }
    }
    let [alone, shared] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    let ratio = shared / alone;
    println!(
        "measured the demo's frame: {shared} ms on {thread_count} threads, {alone} ms on one, a ratio of {ratio:.2}"
    );
    Ok(true)
}
