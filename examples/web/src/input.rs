//! Keys, mouse and touch. Using any of them switches the autopilot off.

use crate::page::{control, element, window};
use city::Controls;
use std::cell::{Cell, RefCell};
use std::rc::Rc;
use wasm_bindgen::prelude::*;
use web_sys::{Event, EventTarget, KeyboardEvent, PointerEvent};

/// A drag of this many pixels is a stick pushed all the way.
const STICK: f32 = 100.0;

/// What a key adds to forward, turn and climb. Codes are places, so any layout works.
fn binding(code: &str) -> Option<[f32; 3]> {
    Some(match code {
        "KeyW" | "ArrowUp" => [1.0, 0.0, 0.0],
        "KeyS" | "ArrowDown" => [-1.0, 0.0, 0.0],
        "KeyD" | "ArrowRight" => [0.0, 1.0, 0.0],
        "KeyA" | "ArrowLeft" => [0.0, -1.0, 0.0],
        "KeyE" => [0.0, 0.0, 1.0],
        "KeyQ" => [0.0, 0.0, -1.0],
        _ => return None,
    })
}

#[derive(Default)]
pub(crate) struct Input {
    keys: RefCell<Vec<String>>,
    /// Where the drag began and where it is.
    drag: Cell<Option<[[f32; 2]; 2]>>,
}

impl Input {
    pub(crate) fn listen() -> Rc<Self> {
        let input = Rc::new(Self::default());
        let window = window();
        let view = element("view");
        input.on(&window, "keydown", |input, key: KeyboardEvent| {
            // Arrows belong to a focused slider, and shortcuts to the browser.
            let on_control =
                key.target().is_some_and(|target| target.has_type::<web_sys::HtmlInputElement>());
            let is_taken = key.ctrl_key()
                || key.meta_key()
                || key.alt_key()
                || on_control && key.code().starts_with("Arrow");
            if binding(&key.code()).is_some() && !is_taken && !key.repeat() {
                control("autopilot").set_checked(false);
                input.keys.borrow_mut().push(key.code());
            }
        });
        input.on(&window, "keyup", |input, key: KeyboardEvent| {
            input.keys.borrow_mut().retain(|code| *code != key.code());
        });
        // A key released in another window is never reported here.
        input.on(&window, "blur", |input, _: Event| input.keys.borrow_mut().clear());

        let place = |pointer: PointerEvent| [pointer.client_x() as f32, pointer.client_y() as f32];
        input.on(&view, "pointerdown", move |input, pointer: PointerEvent| {
            if pointer.button() == 0 {
                control("autopilot").set_checked(false);
                let _ = element("view").set_pointer_capture(pointer.pointer_id());
                input.drag.set(Some([place(pointer); 2]));
            }
        });
        input.on(&view, "pointermove", move |input, pointer: PointerEvent| {
            input.drag.set(input.drag.get().map(|[from, _]| [from, place(pointer)]));
        });
        for end in ["pointerup", "pointercancel"] {
            input.on(&view, end, |input, _: Event| input.drag.set(None));
        }
        input
    }

    /// Listens for as long as the page lives.
    fn on<E: JsCast>(
        self: &Rc<Self>,
        target: &EventTarget,
        name: &str,
        react: impl Fn(&Self, E) + 'static,
    ) {
        let input = Rc::clone(self);
        let listener = Closure::<dyn Fn(Event)>::new(move |event: Event| {
            react(&input, event.unchecked_into())
        });
        target
            .add_event_listener_with_callback(name, listener.into_js_value().unchecked_ref())
            .expect("it is a function");
    }

    /// `None` on autopilot.
    pub(crate) fn controls(&self) -> Option<Controls> {
        let stick = self
            .drag
            .get()
            .map(|[from, to]| [1.0, (to[0] - from[0]) / STICK, (from[1] - to[1]) / STICK]);
        let keys = self.keys.borrow();
        let [forward, turn, climb] = (keys.iter().filter_map(|code| binding(code)).chain(stick))
            .fold([0.0; 3], |sum, push| [0, 1, 2].map(|axis| sum[axis] + push[axis]));
        (!control("autopilot").checked()).then_some(Controls { forward, turn, climb })
    }
}
