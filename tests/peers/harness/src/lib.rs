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

    /// Takes back the entries of `name` in every row that starts with `prefix`.
    pub fn withdraw(&mut self, name: &str, prefix: &str) {
        self.0
            .retain(|(line, _)| !line.starts_with(prefix) || line.split('\t').nth(1) != Some(name));
    }

    /// Does what the command line asks.
    pub fn main(mut self) {
        match std::env::args().nth(1) {
            None => self.0.iter().for_each(|(line, _)| println!("{line}")),
            Some(number) => self.0.swap_remove(number.parse().expect("an entry's number")).1(),
        }
    }
}

/// The environment variable in which the driver passes [`threads`].
pub const THREADS_VARIABLE: &str = "BENCH_THREADS";

/// How many threads of execution a contestant may have, its caller included.
pub fn threads() -> usize {
    match std::env::var(THREADS_VARIABLE) {
        Ok(threads) => threads.parse().expect("a number of threads"),
        Err(_) => 2,
    }
}

/// Whether the machine has a core for each of the [`threads`].
pub fn has_a_core_each() -> bool {
    std::thread::available_parallelism().is_ok_and(|cores| cores.get() >= threads())
}

/// Answers each request with a sample, in the row's unit. The process is stopped between samples.
pub fn serve(mut sample: impl FnMut() -> f64) {
    println!("ready");
    for _ in std::io::stdin().lock().lines() {
        println!("{}", sample());
    }
}

/// The nanoseconds of `work`: its mean over a batch of about 1 ms, in the median batch of 5 ms.
///
/// Linux often resumes a stopped process with both its threads on one core, and parts them a
/// scheduler tick later, so 8 ms of warm-up come first.
pub fn mean<R>(mut work: impl FnMut() -> R) -> f64 {
    let mut repeat = |times: u32| time(|| (0..times).for_each(|_| _ = black_box(work())));
    let (began, mut times) = (Instant::now(), 1);
    while began.elapsed() < Duration::from_millis(8) {
        times *= if repeat(times) < 0.7e6 { 2 } else { 1 };
    }
    let (began, mut batches) = (Instant::now(), Vec::with_capacity(16));
    while began.elapsed() < Duration::from_millis(5) {
        batches.push(repeat(times) / f64::from(times));
    }
    quantile(batches, 0.5)
}

/// Serves the [`mean`] of `work`, divided by `per`.
pub fn serve_mean<R>(per: f64, mut work: impl FnMut() -> R) {
    serve(|| mean(&mut work) / per);
}

/// Serves the median of three calls of `run` after a warm-up like that of [`mean`], divided by `per`.
/// `run` returns its own nanoseconds, so that it can prepare and check off the clock.
pub fn serve_median(per: f64, mut run: impl FnMut() -> f64) {
    serve(|| {
        let began = Instant::now();
        while began.elapsed() < Duration::from_millis(8) {
            run();
        }
        quantile([run(), run(), run()], 0.5) / per
    });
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

/// Gives free memory back to the system. Page faults are much of the cost of a load, and otherwise a
/// contestant is spared them if one small allocation happens to keep the last sample's heap mapped.
pub fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0)
    };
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
