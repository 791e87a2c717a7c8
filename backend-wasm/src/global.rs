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
