//! Runs the cases of `tests/browser` one by one.

use crate::browser::Browser;
use crate::faults::Faults;
use crate::site::{HTML, ISOLATION};
use crate::{report, server, threads};
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::path::Path;

/// A browser, and the server that has the suite's module.
pub(crate) struct Suite {
    pub(crate) page: Browser,
    url: String,
}

impl Suite {
    /// Calls one of the module's functions. A panic leaves a module unusable, so each call gets a new
    /// one, in the empty page at `path`.
    pub(crate) fn call(&mut self, path: &str, function: &str) -> Result<Value> {
        self.page.open(&format!("{}{path}", self.url))?;
        self.page.console.clear();
        self.page.eval("import('./framemill_browser_tests.js').then(m => (window.suite = m).default()).then(() => 0)")?;
        self.page.eval(&format!("suite.{function}"))
    }

    pub(crate) fn has_said(&self, level: &str, words: &str) -> bool {
        self.page.console.iter().any(|(said, text)| said == level && text.contains(words))
    }
}

pub(crate) fn run(chromium: &Path, folder: &Path) -> Result<bool> {
    let folder = folder.to_owned();
    let faults = Faults::default();
    let url = server::start(0, move |request| {
        let headers = match request.path.clone().as_str() {
            "/" => HTML.into(),
            "/isolated" => format!("{HTML}{ISOLATION}"),
            "/no-workers" => {
                format!("{HTML}{ISOLATION}Content-Security-Policy: worker-src 'none'\r\n")
            }
            path if path.starts_with("/faults/") => {
                return faults.answer(&path["/faults/".len()..], request);
            }
            _ => return request.send_file(&folder, "/"),
        };
        request.send("200 OK", &headers, b"tests")
    })?;
    let mut suite = Suite { page: Browser::start(chromium)?, url };
    let has_threads = suite.call("/", "play !== undefined")? == true;
    let path = if has_threads { "/isolated" } else { "/" };

    let mut passed = true;
    for name in suite.call(path, "names()")?.as_array().context("the suite lists no cases")? {
        suite.page.set_hidden(name == "frames_go_on_in_a_hidden_tab")?;
        let result = suite.call(path, &format!("run({name})"));
        for (_, text) in &suite.page.console {
            if result.is_err() || text.starts_with("digest ") {
                println!("{text}");
            }
        }
        passed &= report(name.as_str().unwrap_or_default(), result.map(drop));
    }
    passed &= report("panics_and_logs_reach_the_console", panics_and_logs(&mut suite));
    if has_threads {
        passed &= threads::run(&mut suite);
    }
    Ok(passed)
}

fn panics_and_logs(suite: &mut Suite) -> Result<()> {
    ensure!(suite.call("/", "warn_and_panic()").is_err(), "the panic did not stop the module");
    let has_both = suite.has_said("warning", "a warning") && suite.has_said("error", "on purpose");
    ensure!(has_both, "{:?}", suite.page.console);
    Ok(())
}
