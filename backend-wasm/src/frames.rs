//! The animation-frame loop.

use crate::global::{self, Interval};
use core::time::Duration;
use js_sys::Promise;
use wasm_bindgen_futures::JsFuture;

/// A hidden tab gets no animation frames, so a timer stands in. The browser may slow it further.
const HIDDEN_INTERVAL_MS: u32 = 250;
/// A longer gap is a pause, not time that the game should make up.
const LONGEST_DELTA: Duration = Duration::from_millis(100);

/// Runs a future, such as a game's main loop, on the browser's event loop.
pub fn spawn(future: impl Future<Output = ()> + 'static) {
    wasm_bindgen_futures::spawn_local(future);
}

/// The browser's frames, one after another: `loop { let frame = frames.next().await; .. }`.
#[derive(Debug, Default)]
pub struct Frames {
    last: Option<Duration>,
}

/// One turn of the loop.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    delta: Duration,
    is_visible: bool,
}

impl Frames {
    /// A loop that has not started.
    pub fn new() -> Self {
        Self::default()
    }

    /// Waits until the browser wants a picture. In a hidden tab it returns a few times a second
    /// instead, so that loads can go on.
    pub async fn next(&mut self) -> Frame {
        let (mut request, mut timer) = (0, None);
        let woken = Promise::new(&mut |wake, _| {
            request = global::request_animation_frame(&wake);
            timer = Some(Interval::start(&wake, HIDDEN_INTERVAL_MS));
        });
        // An animation frame passes its time stamp, and the timer passes nothing.
        let is_visible = JsFuture::from(woken).await.is_ok_and(|stamp| !stamp.is_undefined());
        global::cancel_animation_frame(request);
        let now = global::now();
        let gap = now.saturating_sub(self.last.replace(now).unwrap_or(now));
        let delta = if is_visible { gap.min(LONGEST_DELTA) } else { Duration::ZERO };
        Frame { delta, is_visible }
    }
}

impl Frame {
    /// How far to advance the game: the time since the last frame, but at most 100 ms, and zero
    /// while the tab is hidden.
    pub fn delta(&self) -> Duration {
        self.delta
    }

    /// Whether the browser will show what is drawn now. If not, tick and pump but do not draw.
    pub fn is_visible(&self) -> bool {
        self.is_visible
    }
}
