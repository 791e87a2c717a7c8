//! The least that uses both jobs and assets in a browser, built to measure its size.

#![cfg(target_family = "wasm")]

use framemill::assets::{Assets, Folder};
use framemill::web::Frames;
use std::time::Duration;
use wasm_bindgen::prelude::wasm_bindgen;

/// Fetches a text file and counts its lines in a parallel loop.
#[wasm_bindgen]
pub async fn count_lines(path: String) -> Result<usize, String> {
    let pool = framemill::pool();
    let mut assets = Assets::new(&pool, Folder::new("."));
    let (text, mut frames) = (assets.load::<String>(path.as_str()), Frames::new());
    loop {
        assets.tick(&mut ());
        pool.pump(Duration::from_millis(2));
        if let Some(error) = assets.error(&text) {
            return Err(error.to_string());
        }
        if let Some(text) = assets.get(&text) {
            let count = |chunk: &[u8]| chunk.iter().filter(|&&byte| byte == b'\n').count();
            return Ok(pool.reduce(text.as_bytes(), 4096, count, |a, b| a + b));
        }
        frames.next().await;
    }
}
