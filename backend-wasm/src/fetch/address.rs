//! URLs, as the browser itself parses them.

use wasm_bindgen::prelude::*;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = URL)]
    type Url;
    #[wasm_bindgen(constructor, catch, js_class = "URL")]
    fn new(url: &str, base: &str) -> Result<Url, JsValue>;
    #[wasm_bindgen(method, getter, js_class = "URL")]
    fn href(this: &Url) -> String;
}

/// Resolves `url` against the page now, since `history.pushState` moves what `fetch` would resolve
/// it against. A worker has no page, and an invalid URL is for `fetch` to report, so both keep it.
pub(super) fn absolute(url: &str) -> String {
    let page = property(&js_sys::global(), "document");
    let base = page.and_then(|page| property(&page, "baseURI")?.as_string());
    base.and_then(|base| Url::new(url, &base).ok()).map_or_else(|| url.into(), |url| url.href())
}

pub(super) fn is_own_origin(url: &str) -> bool {
    let origin = property(&js_sys::global(), "origin").and_then(|origin| origin.as_string());
    let rest = origin.and_then(|origin| url.strip_prefix(&origin));
    rest.is_some_and(|rest| rest.starts_with('/')) || !url.contains("//")
}

/// `None` if `object` is undefined.
fn property(object: &JsValue, name: &str) -> Option<JsValue> {
    js_sys::Reflect::get(object, &name.into()).ok()
}
