//! The animation-frame loop.

use crate::global::{self, Interval};
use crate::ticker;
use core::time::Duration;
use js_sys::Promise;
use wasm_bindgen_futures::JsFuture;

/// Ends a wait during which the tab was hidden, and stands in for a ticker that cannot start.
const FALLBACK_INTERVAL_MS: u32 = 250;
/// A longer gap is a pause, not time that the game should make up.
const LONGEST_DELTA: Duration = Duration::from_millis(100);
/// Animation frames come unevenly, so one that is this early still counts as due.
const JITTER: Duration = Duration::from_millis(2);

/// The browser's frames, one after another: `loop { let frame = frames.next().await; .. }`.
#[derive(Debug, Default)]
pub struct Frames {
    last: Option<Duration>,
    period: Duration,
    due: Option<Duration>,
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

    /// Gives at most `rate` frames a second, by leaving out some of the display's. Zero is no limit.
    #[must_use]
    pub fn max_rate(self, rate: u32) -> Self {
        Self { period: Duration::from_secs(1).checked_div(rate).unwrap_or_default(), ..self }
    }

    /// Waits until the browser wants a picture. In a hidden tab it returns twenty times a second
    /// instead, so that loads can go on.
    pub async fn next(&mut self) -> Frame {
        let mut is_visible = next_wake().await;
        while self.due.is_some_and(|due| global::now() + JITTER < due) {
            is_visible = next_wake().await;
        }
        let now = global::now();
        // Counting from when this frame was due keeps the rate. A frame that is late by a whole period
        // starts afresh, or the next ones would hurry.
        let on_time = self.due.filter(|&due| now <= due + self.period);
        self.due = Some(on_time.unwrap_or(now) + self.period);
        let gap = now.saturating_sub(self.last.replace(now).unwrap_or(now));
        let delta = if is_visible { gap.min(LONGEST_DELTA) } else { Duration::ZERO };
        Frame { delta, is_visible }
    }
}

/// Waits for an animation frame, which gives true, or for a timer, since a hidden tab gets no frames.
async fn next_wake() -> bool {
    let mut request = 0;
    let mut timer = None;
    let woken = Promise::new(&mut |wake, _| {
        request = global::request_animation_frame(&wake);
        timer = Some(Interval::start(&wake, FALLBACK_INTERVAL_MS));
        if global::is_hidden() {
            ticker::call_soon(&wake);
        }
    });
    // Only an animation frame passes a number, its time stamp.
    let is_frame = JsFuture::from(woken).await.is_ok_and(|stamp| stamp.as_f64().is_some());
    global::cancel_animation_frame(request);
    #[cfg(feature = "threads")]
    crate::threads::stop_if_a_worker_crashed();
    is_frame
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
