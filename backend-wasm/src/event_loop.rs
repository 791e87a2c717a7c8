//! Running things on the page's event loop.

use std::fmt::Display;
use std::process::ExitCode;

/// Starts a game on the browser's event loop, and returns at once. Panics, `log` messages and the
/// game's error go to the console.
///
/// With the `web-threads` feature it first starts a thread, so that the game's pool knows whether
/// it can have workers.
///
/// ```no_run
/// # use framemill_wasm as framemill;
/// fn main() -> std::process::ExitCode {
///     framemill::run(game())
/// }
///
/// async fn game() -> Result<(), Box<dyn std::error::Error>> {
///     let mut frames = framemill::Frames::new();
///     loop {
///         let frame = frames.next().await;
///         // Advance by frame.delta(), and draw.
///     }
/// }
/// ```
pub fn run<E: Display>(game: impl Future<Output = Result<(), E>> + 'static) -> ExitCode {
    crate::log_to_console();
    spawn(async {
        #[cfg(feature = "threads")]
        crate::threads::start_first_thread().await;
        if let Err(error) = game.await {
            web_sys::console::error_1(&format!("error: {error:#}").into());
        }
    });
    ExitCode::SUCCESS
}

/// Runs a future on the browser's event loop.
///
/// # Panics
///
/// On one of a pool's workers, whose event loop never runs. Call it inside [`on_page`] there.
#[track_caller]
pub fn spawn(future: impl Future<Output = ()> + 'static) {
    #[cfg(feature = "threads")]
    assert!(!crate::threads::is_worker(), "a worker cannot `spawn`; do that inside `on_page`");
    wasm_bindgen_futures::spawn_local(future);
}

/// Makes `call` on the page's thread: at once if this is that thread, and otherwise when the page next
/// returns to its event loop.
///
/// Workers call sources and sinks, and cannot await a promise. So one of your own starts its work thus:
///
/// ```no_run
/// # use framemill_core::assets::{Bytes, Read, Source, SourceError};
/// # use framemill_wasm as web;
/// # async fn from_database(path: &str) -> Result<Bytes, SourceError> { Ok(Bytes::default()) }
/// struct Database;
///
/// impl Source for Database {
///     fn read(&self, read: Read) {
///         web::on_page(|| {
///             web::spawn(async {
///                 let result = from_database(read.path()).await;
///                 read.finish(result);
///             })
///         });
///     }
/// }
/// ```
pub fn on_page(call: impl FnOnce() + Send + 'static) {
    #[cfg(feature = "threads")]
    if crate::threads::is_worker() {
        return crate::threads::send_to_page(Box::new(call));
    }
    call();
}
