//! The contestants' side of the benchmarks.
//!
//! A contestants' program with no argument lists its entries, one a line. Given an entry's number it
//! sets that up, and then answers each line on standard input with one sample.

use std::hint::black_box;
use std::io::BufRead;
use std::time::{Duration, Instant};

/// The entries of one program.
#[derive(Default)]
pub struct Entries(Vec<(String, Box<dyn FnOnce()>)>);

impl Entries {
    /// Enters `name` for `row`. `run` sets up and calls [`serve`].
    ///
    /// Of a name's several settings the best counts. A row written `row/case` has several cases, of
    /// which framemill's worst counts.
    pub fn add(&mut self, row: &str, name: &str, setting: &str, run: impl FnOnce() + 'static) {
        self.0.push((format!("{row}\t{name}\t{setting}"), Box::new(run)));
    }

    /// Does what the command line asks.
    pub fn main(mut self) {
        match std::env::args().nth(1) {
            None => self.0.iter().for_each(|(line, _)| println!("{line}")),
            Some(number) => self.0.swap_remove(number.parse().expect("an entry's number")).1(),
        }
    }
}

/// Answers each request with a sample, in the row's unit. The process is stopped between samples.
pub fn serve(mut sample: impl FnMut() -> f64) {
    println!("ready");
    for _ in std::io::stdin().lock().lines() {
        println!("{}", sample());
    }
}

/// The mean nanoseconds of `work`, over some 5 ms that follow a warm-up.
pub fn mean<R>(mut work: impl FnMut() -> R) -> f64 {
    let mut repeat = |times: u32| time(|| (0..times).for_each(|_| _ = black_box(work())));
    let mut times = 1;
    while repeat(times) < 1.5e6 {
        times *= 2;
    }
    repeat(times * 2) / f64::from(times * 2)
}

/// Serves the [`mean`] of `work`, divided by `per`.
pub fn serve_mean<R>(per: f64, mut work: impl FnMut() -> R) {
    serve(|| mean(&mut work) / per);
}

/// The nanoseconds that `work` takes.
pub fn time<R>(work: impl FnOnce() -> R) -> f64 {
    let began = Instant::now();
    black_box(work());
    began.elapsed().as_nanos() as f64
}

/// The value that `fraction` of `samples` are at or below.
pub fn quantile(samples: impl IntoIterator<Item = f64>, fraction: f64) -> f64 {
    let mut samples: Vec<f64> = samples.into_iter().collect();
    samples.sort_by(f64::total_cmp);
    samples[((samples.len() as f64 * fraction).ceil() as usize).max(1) - 1]
}

/// Returns a clock of the processor time used by the threads that this process has now. It asks each
/// thread's own clock, because the process's leaves out what a running thread has lately used.
pub fn cpu_clock() -> impl Fn() -> Duration {
    let threads = std::fs::read_dir("/proc/self/task").expect("this row needs Linux").flatten();
    let ids = threads.filter_map(|thread| thread.file_name().to_str()?.parse::<i32>().ok());
    // How Linux numbers a thread's scheduler clock.
    let clocks: Vec<_> = ids.map(|id| !id << 3 | 6).collect();
    let read = |&clock: &libc::clockid_t| {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: it writes only `time`.
        assert_eq!(unsafe { libc::clock_gettime(clock, &raw mut time) }, 0);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    move || clocks.iter().map(read).sum()
}
