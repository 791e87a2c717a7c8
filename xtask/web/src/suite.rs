//! Runs the cases of `tests/browser` one by one.

use crate::browser::Browser;
use crate::faults::Faults;
use crate::{report, server};
use anyhow::{Context, Result, ensure};
use std::path::Path;

pub(crate) fn run(chromium: &Path, folder: &Path) -> Result<bool> {
    let (folder, faults) = (folder.to_owned(), Faults::default());
    let url =
        server::start(0, move |request| match request.path.clone().strip_prefix("/faults/") {
            Some(name) => faults.answer(name, request),
            None if request.path == "/" => {
                request.send("200 OK", "Content-Type: text/html\r\n", b"tests")
            }
            None => request.send_file(&folder, "/"),
        })?;
    let mut page = Browser::start(chromium)?;
    // A panic leaves a module unusable, so each case gets a new one.
    let call = |page: &mut Browser, function: &str| {
        page.open(&url)?;
        page.console.clear();
        page.eval("import('./framemill_browser_tests.js').then(m => (window.suite = m).default()).then(() => 0)")?;
        page.eval(&format!("suite.{function}"))
    };

    let mut passed = true;
    for name in call(&mut page, "names()")?.as_array().context("the suite lists no cases")? {
        page.set_hidden(name == "frames_go_on_in_a_hidden_tab")?;
        let result = call(&mut page, &format!("run({name})"));
        for (_, text) in &page.console {
            if result.is_err() || text.starts_with("digest ") {
                println!("{text}");
            }
        }
        passed &= report(name.as_str().unwrap_or_default(), result.map(drop));
    }

    let trapped = call(&mut page, "warn_and_panic()").is_err();
    let said = |level: &str, words: &str| {
        page.console.iter().any(|(l, t)| l == level && t.contains(words))
    };
    let check = || {
        ensure!(trapped, "the panic did not stop the module");
        ensure!(said("warning", "a warning") && said("error", "on purpose"), "{:?}", page.console);
        Ok(())
    };
    Ok(passed & report("panics_and_logs_reach_the_console", check()))
}
