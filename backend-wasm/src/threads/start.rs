//! Starting a Web Worker that shares this module and its memory.

#![allow(unreachable_pub, reason = "wasm-bindgen exports only what is `pub`")]

use super::{CANNOT_START, crash, page, reserve};
use core::sync::atomic::Ordering::Relaxed;
use js_sys::{Array, JsString, Promise};
use wasm_bindgen::prelude::*;
use web_sys::{MessageEvent, Worker, WorkerOptions, WorkerType, console};

/// A worker's script. It answers `true` once it runs, or else with the reason. It is kept in the
/// module so that a game has no further file to ship.
const SCRIPT: &str = "
onmessage = async ({ data: [url, module_or_path, memory, thread_stack_size] }) => {
  const game = await import(url)
    .then((game) => game.default({ module_or_path, memory, thread_stack_size }).then(() => game))
    .catch((error) => postMessage(String(error)));
  if (!game) return;
  try {
    game.framemill_thread(thread_stack_size, () => postMessage(true));
  } catch (error) {
    game.framemill_thread_crashed(String(error));
  }
};";

#[wasm_bindgen]
extern "C" {
    /// Where wasm-bindgen's JavaScript for this module is.
    #[wasm_bindgen(thread_local_v2, js_namespace = ["import", "meta"], js_name = url)]
    static BINDINGS_URL: JsString;
}

/// Starts a thread that serves the reserve. The promise resolves once it runs, or once the console
/// has been told why it cannot. Only the page may call this.
pub(super) fn start_thread(stack_size: usize) -> Promise {
    page::serve_inbox();
    crash::keep_panic_messages();
    Promise::new(&mut |resolve, _| {
        let on_answer = Closure::once_into_js(move |answer: JsValue| {
            if let Err(reason) = outcome(&answer) {
                report_failure(&reason);
            }
            _ = resolve.call0(&JsValue::UNDEFINED);
        });
        let on_answer: &js_sys::Function = on_answer.unchecked_ref();
        if let Err(error) = create(stack_size, on_answer) {
            _ = on_answer.call1(&JsValue::UNDEFINED, &error);
        }
    })
}

fn create(stack_size: usize, on_answer: &js_sys::Function) -> Result<(), JsValue> {
    let options = WorkerOptions::new();
    options.set_type(WorkerType::Module);
    options.set_name("framemill");
    let worker = Worker::new_with_options(&crate::global::script_url(SCRIPT)?, &options)?;
    worker.set_onmessage(Some(on_answer));
    worker.set_onerror(Some(on_answer));
    let url = BINDINGS_URL.with(JsString::clone);
    let module = wasm_bindgen::module();
    let memory = wasm_bindgen::memory();
    worker.post_message(&Array::of4(&url, &module, &memory, &stack_size.into()))
}

/// `answer` is the script's message, an error event or an exception.
fn outcome(answer: &JsValue) -> Result<(), String> {
    if let Some(message) = answer.dyn_ref::<MessageEvent>() {
        return message.data().as_string().map_or(Ok(()), Err);
    }
    match answer.dyn_ref::<js_sys::Error>() {
        Some(error) => Err(error.message().into()),
        None => Err("a Content-Security-Policy may lack `worker-src blob:`".into()),
    }
}

fn report_failure(reason: &str) {
    if !CANNOT_START.swap(true, Relaxed) {
        let message = format!("framemill could not start a thread, and starts no more: {reason}");
        console::warn_1(&message.into());
    }
}

/// The body of a thread, for the script.
#[wasm_bindgen(skip_typescript)]
pub fn framemill_thread(stack_size: usize, announce: &js_sys::Function) {
    page::become_worker();
    _ = announce.call0(&JsValue::UNDEFINED);
    reserve::serve(stack_size);
}

/// For the script, when that body has trapped or thrown.
#[wasm_bindgen(skip_typescript)]
pub fn framemill_thread_crashed(error: String) {
    crash::record(error);
}
