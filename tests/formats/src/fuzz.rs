//! The loop of the tests that damage good files at random.
//!
//! With `FRAMEMILL_FUZZ_SECONDS` set, each goes on for that long instead of for a fixed few cases.

use crate::Random;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

/// Calls `case` with one seed after another. It returns whether its file loaded, and panics to fail.
pub(crate) fn run(quick_cases: u64, case: impl Fn(&mut Random) -> bool) {
    let seconds = std::env::var("FRAMEMILL_FUZZ_SECONDS").ok();
    let seconds = seconds.map(|text| text.parse().expect("FRAMEMILL_FUZZ_SECONDS is a number"));
    let end = seconds.map(|seconds| Instant::now() + Duration::from_secs(seconds));
    let mut cases = 0_u64;
    let mut loaded = 0;
    let mut slowest = Duration::ZERO;
    while cases < quick_cases || end.is_some_and(|end| Instant::now() < end) {
        // Neighbouring states give related numbers at first, so the seeds are spread out.
        let mut random = Random(cases.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let began = Instant::now();
        let outcome = catch_unwind(AssertUnwindSafe(|| case(&mut random)));
        loaded += u64::from(outcome.unwrap_or_else(|_| panic!("case {cases} failed")));
        slowest = slowest.max(began.elapsed());
        cases += 1;
    }
    println!("{loaded} of {cases} damaged files loaded, and the slowest took {slowest:?}");
    // Damage that always fails the first check, or that changes nothing, would test little.
    assert!(loaded >= cases / 50 && cases - loaded >= cases / 50);
}
