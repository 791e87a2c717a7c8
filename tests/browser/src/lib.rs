//! Runs the acceptance suite and the HTTP cases in a browser. `xtask/web` loads it anew for each
//! case, since a panic ends the module.

#![cfg(target_family = "wasm")]

mod frames;
mod http;
#[cfg(feature = "threads")]
mod threads;

use framemill::{Pool, PoolBuilder, jobs::Config};
use framemill_acceptance::{Backend, Counting, HeapStats};
use std::alloc::System;
use std::pin::Pin;
use wasm_bindgen::prelude::wasm_bindgen;
use web_sys::console;

#[global_allocator]
static HEAP: Counting<System> = Counting::new(System);

type AsyncCase = (&'static str, fn() -> Pin<Box<dyn Future<Output = ()>>>);

macro_rules! async_cases {
    ($($(#[$only:meta])? $module:ident::$name:ident),* $(,)?) => {
        &[$($(#[$only])? (stringify!($name), || Box::pin($module::$name()))),*]
    };
}

/// The cases that must return to the browser's event loop.
const ASYNC_CASES: &[AsyncCase] = async_cases![
    frames::frames_follow_the_display,
    frames::frames_go_on_in_a_hidden_tab,
    frames::frames_keep_to_a_limit,
    #[cfg(feature = "threads")]
    threads::threads_serve_one_pool_after_another,
    #[cfg(feature = "threads")]
    threads::a_pool_works_before_its_threads_start,
    #[cfg(feature = "threads")]
    threads::reads_asked_for_on_a_worker_end,
    #[cfg(feature = "threads")]
    threads::threads_share_one_clock,
    http::http_faults_are_clear,
    http::reload_passes_the_browsers_cache,
    http::fetches_are_bounded_and_aborted,
    http::mip_levels_stream_over_http,
    http::packs_stream_over_http,
    http::forbidden_may_mean_missing,
    http::a_404_without_cors_is_explained,
    http::retry_after_is_obeyed,
    http::a_relative_base_stays_put,
    http::only_a_reload_revalidates,
    http::ranges_survive_gzip_and_hidden_headers,
];

struct Browser;

impl Backend for Browser {
    fn pool_with(&self, config: Config) -> Pool {
        PoolBuilder::new().workers(2).config(config).build().unwrap()
    }

    fn heap(&self) -> &HeapStats {
        &HEAP.stats
    }

    fn digest(&self, name: &str, value: u64) {
        console::log_1(&format!("digest {name} {value:016x}").into());
    }
}

/// The names of all cases.
#[wasm_bindgen]
pub fn names() -> Vec<String> {
    let shared = framemill_acceptance::cases().map(|case| case.name);
    shared.chain(ASYNC_CASES.iter().map(|case| case.0)).map(String::from).collect()
}

/// Runs one case, which panics to fail.
#[wasm_bindgen]
pub async fn run(name: String) {
    // Not `log_to_console`, because cases install a logger of their own.
    std::panic::set_hook(Box::new(|panic| console::error_1(&panic.to_string().into())));
    // A case never returns to the event loop, so the threads for all its pools must be running.
    #[cfg(feature = "threads")]
    threads::start(6).await;
    match framemill_acceptance::cases().find(|case| case.name == name) {
        Some(case) => (case.run)(&Browser),
        None => ASYNC_CASES.iter().find(|case| case.0 == name).expect("no such case").1().await,
    }
}

/// Does what the driver expects to see on the console.
#[wasm_bindgen]
pub fn warn_and_panic() {
    framemill::web::log_to_console();
    log::warn!("a warning");
    panic!("on purpose");
}
