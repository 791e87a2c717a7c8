//! The animation-frame loop.

use framemill::Frames;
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
    // A browser slows a hidden page's timers more and more. This is as slow as they can get.
    js_sys::eval("setInterval = setTimeout = () => 0").unwrap();
    let (mut frames, mut hidden) = (Frames::new(), 0);
    while hidden < 10 {
        let frame = frames.next().await;
        if !frame.is_visible() {
            assert_eq!(frame.delta(), Duration::ZERO);
            hidden += 1;
        }
    }
}

/// A slow machine only gives fewer frames, so it cannot fail this.
pub(crate) async fn frames_keep_to_a_limit() {
    let pool = framemill::pool();
    let mut frames = Frames::new().max_rate(10);
    let began = pool.now();
    for _ in 0..6 {
        frames.next().await;
    }
    assert!(pool.now() - began >= Duration::from_millis(490));
}
