//! How long a cache line takes to cross cores and come back. On a virtual machine it changes from
//! one moment to the next, as the host moves the cores, and contended rows change with it.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

/// Round trips within this factor of the usual one count as the same state.
const SAME_STATE: f64 = 1.5;

pub fn same_state(usual: f64, round_trip: f64) -> bool {
    round_trip < usual * SAME_STATE && usual < round_trip * SAME_STATE
}

/// In nanoseconds.
pub fn round_trip() -> f64 {
    const TRIPS: u32 = 100;
    const STOP: u32 = u32::MAX;
    let ball = AtomicU32::new(0);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            loop {
                match ball.load(Ordering::Acquire) {
                    STOP => break,
                    odd if odd % 2 == 1 => _ = ball.fetch_add(1, Ordering::Release),
                    _ => {}
                }
            }
        });
        let rally = || {
            for _ in 0..TRIPS {
                let sent = ball.fetch_add(1, Ordering::Release) + 1;
                while ball.load(Ordering::Acquire) == sent {
                    std::hint::black_box(());
                }
            }
        };
        // The first rally waits for the other thread to start.
        rally();
        let began = Instant::now();
        let rallies = (0..9).take_while(|&n| n == 0 || began.elapsed() < Duration::from_millis(20));
        let nanos = harness::quantile(rallies.map(|_| harness::time(rally)), 0.5);
        ball.store(STOP, Ordering::Release);
        nanos / f64::from(TRIPS)
    })
}
