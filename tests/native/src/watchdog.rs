//! Turns a hang into a failure. It allocates nothing once started, so cases can count allocations.

use std::sync::{Arc, Barrier, Mutex};
use std::thread;
use std::time::{Duration, Instant};

/// Far longer than any case takes, even under a sanitizer on a busy machine.
const LIMIT: Duration = Duration::from_secs(180);

pub(crate) struct Watchdog(Arc<Mutex<(&'static str, Instant)>>);

impl Watchdog {
    pub(crate) fn start() -> Self {
        let current = Arc::new(Mutex::new(("", Instant::now())));
        let started = Arc::new(Barrier::new(2));
        let (watched, running) = (current.clone(), started.clone());
        thread::spawn(move || {
            running.wait();
            loop {
                thread::sleep(Duration::from_secs(1));
                let (name, began) = *watched.lock().unwrap();
                if began.elapsed() > LIMIT {
                    // This ends the line that the harness began for the case.
                    println!("FAILED\n{name} hung for {LIMIT:?}");
                    std::process::exit(1);
                }
            }
        });
        started.wait();
        Self(current)
    }

    pub(crate) fn watch(&self, name: &'static str) {
        *self.0.lock().unwrap() = (name, Instant::now());
    }
}
