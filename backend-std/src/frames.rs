//! The frame loop, in the shape that a browser needs, so that one `main` serves both.

use std::fmt::Display;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// A longer gap is a pause, not time that the game should make up.
const LONGEST_DELTA: Duration = Duration::from_millis(100);

/// Runs a game to its end on this thread. If it fails, its error is printed and the code is a failure.
/// In a browser the same call starts the game on the event loop, and returns at once.
///
/// ```
/// # use framemill_std as framemill;
/// fn main() -> std::process::ExitCode {
///     framemill::run(game())
/// }
///
/// async fn game() -> Result<(), Box<dyn std::error::Error>> {
///     let mut frames = framemill::Frames::new().max_rate(60);
///     for _ in 0..3 {
///         let frame = frames.next().await;
///         assert!(frame.delta().as_millis() <= 100); // Advance the game by this, and draw it.
///     }
///     Ok(())
/// }
/// ```
pub fn run<E: Display>(game: impl Future<Output = Result<(), E>> + 'static) -> ExitCode {
    match pollster::block_on(game) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

/// A game's frames, one after another. See [`run`].
#[derive(Debug, Default)]
pub struct Frames {
    last: Option<Instant>,
    period: Duration,
    due: Option<Instant>,
}

/// One turn of the loop.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    delta: Duration,
}

impl Frames {
    /// A loop that has not started. On a desktop it never waits, since presenting a picture does.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives at most `rate` frames a second, by sleeping. Zero is no limit.
    #[must_use]
    pub fn max_rate(self, rate: u32) -> Self {
        Self { period: Duration::from_secs(1).checked_div(rate).unwrap_or_default(), ..self }
    }

    /// Waits until the next frame is due. The thread sleeps meanwhile.
    pub async fn next(&mut self) -> Frame {
        if let Some(due) = self.due {
            std::thread::sleep(due.saturating_duration_since(Instant::now()));
        }
        self.begin_at(Instant::now())
    }

    fn begin_at(&mut self, now: Instant) -> Frame {
        // Counting from when this frame was due keeps the rate. A frame that is late by a whole period
        // starts afresh, or the next ones would hurry.
        let on_time = self.due.filter(|&due| now <= due + self.period);
        self.due = Some(on_time.unwrap_or(now) + self.period);
        let gap = now - self.last.replace(now).unwrap_or(now);
        Frame { delta: gap.min(LONGEST_DELTA) }
    }
}

impl Frame {
    /// How far to advance the game: the time since the last frame, but at most 100 ms.
    pub fn delta(&self) -> Duration {
        self.delta
    }

    /// Whether to draw. It is false only in a browser's hidden tab.
    pub fn is_visible(&self) -> bool {
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_frame_keeps_the_rate_and_a_pause_is_not_made_up() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut frames = Frames::new().max_rate(50);
        assert_eq!(frames.begin_at(at(0)).delta(), Duration::ZERO);
        assert_eq!(frames.begin_at(at(23)).delta(), Duration::from_millis(23));
        assert_eq!(frames.due, Some(at(40)));
        assert_eq!(frames.begin_at(at(5_000)).delta(), LONGEST_DELTA);
        assert_eq!(frames.due, Some(at(5_020)));
    }

    #[test]
    fn the_code_says_whether_the_game_failed() {
        assert_eq!(run(async { Ok::<(), String>(()) }), ExitCode::SUCCESS);
        assert_eq!(run(async { Err("on purpose") }), ExitCode::FAILURE);
    }
}
