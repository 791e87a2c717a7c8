//! The elements of `index.html`.

use std::fmt::Display;
use wasm_bindgen::JsCast;
use web_sys::{
    CanvasRenderingContext2d, Element, HtmlCanvasElement, HtmlInputElement, ImageData, Window,
};

pub(crate) fn window() -> Window {
    web_sys::window().expect("the demo runs in a page")
}

pub(crate) fn element(id: &str) -> Element {
    let found = window().document().and_then(|document| document.get_element_by_id(id));
    found.unwrap_or_else(|| panic!("the page has no #{id}"))
}

pub(crate) fn control(id: &str) -> HtmlInputElement {
    element(id).unchecked_into()
}

/// Sets an element's text, which is never read as markup.
pub(crate) fn show(id: &str, text: impl Display) {
    let element = element(id);
    let text = text.to_string();
    if element.text_content().as_ref() != Some(&text) {
        element.set_text_content(Some(&text));
    }
}

/// A value in the page's query string.
pub(crate) fn query(name: &str) -> Option<String> {
    let search = window().location().search().ok()?;
    search
        .split(['?', '&'])
        .find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
}

pub(crate) struct Canvas {
    element: HtmlCanvasElement,
    context: CanvasRenderingContext2d,
}

impl Canvas {
    pub(crate) fn new(id: &str) -> Self {
        let element: HtmlCanvasElement = element(id).unchecked_into();
        let context = element.get_context("2d").ok().flatten().expect("canvases can draw");
        Self { element, context: context.unchecked_into() }
    }

    pub(crate) fn size(&self) -> [f32; 2] {
        [self.element.width() as f32, self.element.height() as f32]
    }

    /// Gives the canvas the shape it has on the screen and at most `pixels`, and returns its size.
    pub(crate) fn fit(&self, pixels: f32) -> [usize; 2] {
        let shown = [self.element.client_width(), self.element.client_height()]
            .map(|side| side.max(1) as f32);
        let scale =
            (pixels / (shown[0] * shown[1])).sqrt().min(window().device_pixel_ratio() as f32);
        let size = shown.map(|side| (side * scale).ceil());
        if size != self.size() {
            self.element.set_width(size[0] as u32);
            self.element.set_height(size[1] as u32);
        }
        size.map(|side| side as usize)
    }

    pub(crate) fn put(&self, rgba: &[u8], width: usize) {
        // A canvas takes no pixels from memory that threads share, so they are copied out of it.
        let image = ImageData::new_with_js_u8_clamped_array(&rgba.into(), width as u32);
        image
            .and_then(|image| self.context.put_image_data(&image, 0.0, 0.0))
            .expect("the picture has whole rows");
    }

    /// Fills rectangles given as left, top, width and height.
    pub(crate) fn fill(&self, color: &str, rectangles: impl IntoIterator<Item = [f32; 4]>) {
        self.context.set_fill_style_str(color);
        for [x, y, width, height] in rectangles {
            self.context.fill_rect(x.into(), y.into(), width.into(), height.into());
        }
    }

    pub(crate) fn polygon(&self, color: &str, corners: impl IntoIterator<Item = [f32; 2]>) {
        self.context.set_fill_style_str(color);
        self.context.begin_path();
        corners.into_iter().for_each(|[x, y]| self.context.line_to(x.into(), y.into()));
        self.context.fill();
    }
}
