//! A timer that keeps its pace in a hidden tab.
//!
//! Browsers slow a hidden page's timers to once a second, and later to once a minute, but leave
//! those of a Web Worker alone. This worker shares no memory, so it needs no isolation.

use js_sys::Function;
use wasm_bindgen::JsValue;
use web_sys::{AddEventListenerOptions, Worker};

/// Twenty times a second, loads go on at a useful pace and the tab uses little power.
const SCRIPT: &str = "onmessage = () => setTimeout(() => postMessage(0), 50)";

thread_local! {
    static TICKER: Result<Worker, JsValue> =
        crate::global::script_url(SCRIPT).and_then(|url| Worker::new(&url));
}

/// Calls `callback` at the next tick, or never if the page's policy forbids workers.
pub(crate) fn call_soon(callback: &Function) {
    TICKER.with(|ticker| {
        let Ok(ticker) = ticker else { return };
        let once = AddEventListenerOptions::new();
        once.set_once(true);
        _ = ticker
            .add_event_listener_with_callback_and_add_event_listener_options(
                "message", callback, &once,
            )
            .and_then(|()| ticker.post_message(&JsValue::NULL));
    });
}
