//! The functions that both a page and a web worker have, which `web_sys` offers only on each's own
//! global object.

use core::time::Duration;
use js_sys::{Function, Promise};
use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    pub(crate) fn fetch(url: &str, options: &web_sys::RequestInit) -> Promise;
    #[wasm_bindgen(js_namespace = performance, js_name = now)]
    fn milliseconds() -> f64;
    #[wasm_bindgen(js_name = requestAnimationFrame)]
    pub(crate) fn request_animation_frame(callback: &Function) -> u32;
    #[wasm_bindgen(js_name = cancelAnimationFrame)]
    pub(crate) fn cancel_animation_frame(id: u32);
    #[wasm_bindgen(js_name = setInterval)]
    fn set_interval(callback: &Function, milliseconds: u32) -> JsValue;
    #[wasm_bindgen(js_name = clearInterval)]
    fn clear_interval(id: &JsValue);
}

pub(crate) fn now() -> Duration {
    Duration::from_micros((milliseconds() * 1000.0) as u64)
}

/// A property of an object, or `undefined` if there is no such object, as in a worker with no document.
fn global_property(object: &str, name: &str) -> JsValue {
    let get = |object: &JsValue, name: &str| js_sys::Reflect::get(object, &name.into());
    get(&js_sys::global(), object).and_then(|object| get(&object, name)).unwrap_or_default()
}

pub(crate) fn is_hidden() -> bool {
    global_property("document", "hidden").is_truthy()
}

#[cfg(feature = "threads")]
pub(crate) fn is_isolated() -> bool {
    global_property("self", "crossOriginIsolated").is_truthy()
}

#[cfg(feature = "threads")]
pub(crate) fn cores() -> Option<usize> {
    let cores = global_property("navigator", "hardwareConcurrency").as_f64()?;
    Some((cores as usize).max(1))
}

/// A URL from which a Web Worker can load `source`.
pub(crate) fn script_url(source: &str) -> Result<String, JsValue> {
    let options = web_sys::BlobPropertyBag::new();
    options.set_type("text/javascript");
    let parts = js_sys::Array::of1(&source.into());
    let script = web_sys::Blob::new_with_str_sequence_and_options(&parts, &options)?;
    web_sys::Url::create_object_url_with_blob(&script)
}

/// Calls a function again and again until it is dropped.
pub(crate) struct Interval(JsValue);

impl Interval {
    pub(crate) fn start(callback: &Function, milliseconds: u32) -> Self {
        Self(set_interval(callback, milliseconds))
    }
}

impl Drop for Interval {
    fn drop(&mut self) {
        clear_interval(&self.0);
    }
}
