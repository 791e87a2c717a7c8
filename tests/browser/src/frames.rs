//! The animation-frame loop.

use framemill::web::Frames;
use std::time::Duration;

pub(crate) async fn frames_follow_the_display() {
    let (pool, mut frames) = (framemill::pool(), Frames::new());
    assert_eq!(frames.next().await.delta(), Duration::ZERO);
    loop {
        // A pause, as at a breakpoint.
        let end = pool.now() + Duration::from_millis(120);
        while pool.now() < end {}
        let frame = frames.next().await;
        if frame.is_visible() {
            return assert_eq!(frame.delta(), Duration::from_millis(100));
        }
    }
}

/// The driver minimises the window for this case.
pub(crate) async fn frames_go_on_in_a_hidden_tab() {
    let (mut frames, mut hidden) = (Frames::new(), 0);
    while hidden < 2 {
        let frame = frames.next().await;
        if !frame.is_visible() {
            assert_eq!(frame.delta(), Duration::ZERO);
            hidden += 1;
        }
    }
}
