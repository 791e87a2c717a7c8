//! Headless Chromium, driven over its DevTools pipe: JSON messages that each end in a zero byte.

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

/// Far longer than anything takes, so passing it means a hang.
const PATIENCE: Duration = Duration::from_secs(180);

pub(crate) struct Browser {
    process: Child,
    profile: PathBuf,
    messages: Receiver<Value>,
    session: Value,
    last_id: u64,
    /// What the page has written on the console, as (level, text).
    pub(crate) console: Vec<(String, String)>,
}

impl Browser {
    pub(crate) fn start(chromium: &Path) -> Result<Self> {
        let profile =
            std::env::temp_dir().join(format!("framemill-chromium-{}", std::process::id()));
        let is_root = Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n");
        let flags = "--headless --remote-debugging-pipe --disable-gpu --disable-quic --no-first-run \
            --disable-background-networking --disable-component-update --disable-sync \
            --disable-dev-shm-usage --no-proxy-server";
        // Chromium wants the pipe on descriptors 3 and 4, which only a shell arranges safely.
        let mut process = Command::new("sh")
            .args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#])
            .arg(chromium)
            .args(flags.split_whitespace())
            .args(is_root.then_some("--no-sandbox"))
            .arg(format!("--user-data-dir={}", profile.display()))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("starting Chromium")?;
        let output = BufReader::new(process.stdout.take().expect("the output is piped"));
        let (sender, messages) = mpsc::channel();
        std::thread::spawn(move || {
            let parsed =
                output.split(0).map_while(|bytes| serde_json::from_slice(&bytes.ok()?).ok());
            parsed.into_iter().try_for_each(|message| sender.send(message))
        });
        let mut browser = Self {
            process,
            profile,
            messages,
            session: Value::Null,
            last_id: 0,
            console: Vec::new(),
        };
        let mut target = browser.call("Target.createTarget", json!({"url": "about:blank"}))?;
        target["flatten"] = true.into();
        browser.session = browser.call("Target.attachToTarget", target)?["sessionId"].take();
        browser.call("Runtime.enable", json!({}))?;
        Ok(browser)
    }

    /// Calls a DevTools method. An exception that the page leaves uncaught meanwhile is an error.
    pub(crate) fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        self.last_id += 1;
        let mut message = json!({"id": self.last_id, "method": method, "params": params});
        if !self.session.is_null() {
            message["sessionId"] = self.session.clone();
        }
        let input = self.process.stdin.as_mut().expect("the input is piped");
        input.write_all(format!("{message}\0").as_bytes()).context("Chromium has gone")?;
        let deadline = Instant::now() + PATIENCE;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let mut message = self
                .messages
                .recv_timeout(left)
                .with_context(|| format!("no answer to {method}"))?;
            if message["id"] == self.last_id {
                ensure!(message["error"].is_null(), "{method}: {}", message["error"]);
                return Ok(message["result"].take());
            }
            let event = &message["params"];
            if message["method"] == "Runtime.consoleAPICalled" {
                let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
                self.console.push((text(&event["type"]), text(&event["args"][0]["value"])));
            } else if message["method"] == "Runtime.exceptionThrown" {
                bail!("the page threw {}", event["exceptionDetails"]["exception"]["description"]);
            }
        }
    }

    /// The value of an expression, awaited if it is a promise.
    pub(crate) fn eval(&mut self, expression: &str) -> Result<Value> {
        let params = json!({"expression": expression, "awaitPromise": true, "returnByValue": true});
        let mut answer = self.call("Runtime.evaluate", params)?;
        let thrown = &answer["exceptionDetails"]["exception"];
        ensure!(thrown.is_null(), "`{expression}` threw {}", thrown["description"]);
        Ok(answer["result"]["value"].take())
    }

    pub(crate) fn open(&mut self, url: &str) -> Result<()> {
        self.eval("window.isLeaving = true")?;
        self.call("Page.navigate", json!({"url": url}))?;
        self.wait("the page to load", |page| {
            Ok(page.eval("!window.isLeaving && document.readyState == 'complete'")? == true)
        })
    }

    pub(crate) fn wait(
        &mut self,
        what: &str,
        done: impl Fn(&mut Self) -> Result<bool>,
    ) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        while !done(self)? {
            ensure!(Instant::now() < deadline, "gave up waiting for {what}");
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(())
    }

    /// Minimises the window or restores it.
    pub(crate) fn set_hidden(&mut self, hidden: bool) -> Result<()> {
        let mut window = self.call("Browser.getWindowForTarget", json!({}))?;
        window["bounds"] = json!({"windowState": if hidden { "minimized" } else { "normal" }});
        self.call("Browser.setWindowBounds", window)?;
        self.wait("the window", |page| Ok(page.eval("document.hidden")? == hidden))
    }

    pub(crate) fn screenshot(&mut self, file: &Path) -> Result<()> {
        let shot = self.call("Page.captureScreenshot", json!({}))?;
        let png =
            base64::prelude::BASE64_STANDARD.decode(shot["data"].as_str().unwrap_or_default())?;
        std::fs::write(file, png).with_context(|| format!("writing {}", file.display()))
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Closing the pipe asks it to quit; its end of the pipe closes once it has.
        drop(self.process.stdin.take());
        while self.messages.recv_timeout(Duration::from_secs(5)).is_ok() {}
        let _ = self.process.kill();
        let _ = self.process.wait();
        let _ = std::fs::remove_dir_all(&self.profile);
    }
}
