//! The city in a browser: the same game code, on a canvas, streamed from a pack over HTTP.
//!
//! `?frames=N` stops the flight after N steps and shows the state hash, which is the one that
//! `city --frames N` prints. `?pixels=N` fixes the size of the picture.

#![cfg(target_family = "wasm")]

mod input;
mod page;
mod panel;

use city::{Game, STEP, layout::MOUNT};
use framemill::assets::{Assets, BoxError, Folder, StreamedPack};
use framemill::{Frames, Pool};
use input::Input;
use page::{Canvas, element, show};
use panel::Panel;
use std::{ops::RangeInclusive, time::Duration};
use wasm_bindgen::prelude::wasm_bindgen;

/// The picture's pixels stay in this range, and the browser scales it.
const PIXELS: RangeInclusive<f32> = 2e5..=2e6;
/// The picture shrinks or grows to keep a frame's work in this range of seconds.
const WORK: RangeInclusive<f32> = 0.012..=0.024;
/// The time for decoding in each frame: under the progress bar, and in flight.
const DECODING: [Duration; 2] = [Duration::from_millis(12), Duration::from_millis(3)];

#[wasm_bindgen(start)]
fn start() {
    framemill::run(async {
        let result = run(&framemill::pool()).await;
        if let Err(error) = &result {
            show("status", format_args!("The demo stopped: {error}"));
            let _ = element("loading").remove_attribute("hidden");
        }
        result
    });
}

fn whole_number_in_query(name: &str) -> Result<Option<u32>, String> {
    let number = page::query(name).map(|text| text.parse()).transpose();
    number.map_err(|error| format!("?{name}= takes a whole number: {error}"))
}

/// Decodes on the page, if there is no worker to do it.
fn decode(pool: &Pool, allowance: Duration) {
    if pool.workers() == 0 {
        pool.pump(allowance);
    }
}

async fn run(pool: &Pool) -> Result<(), BoxError> {
    let last_step = whole_number_in_query("frames")?;
    let fixed_pixels = whole_number_in_query("pixels")?.map(|pixels| pixels.max(1) as f32);
    show("threads", pool.workers() + 1);
    let pack = StreamedPack::new(Folder::new("."), "city.pak")?;
    let mut game = Game::new(Game::assets(Assets::builder(pool).mount(MOUNT, pack)))?;
    let mut frames = Frames::new();
    let mut panel = Panel::new();
    let input = Input::listen();
    let view = Canvas::new("view");

    loop {
        frames.next().await;
        panel.apply(&mut game)?;
        game.tick();
        decode(pool, DECODING[0]);
        panel.show_failures(&mut game);
        let _ = element("progress").set_attribute("value", &game.progress().to_string());
        if game.progress() >= 1.0 || game.assets.is_idle() {
            break;
        }
    }
    let _ = element("loading").set_attribute("hidden", "");

    let mut unsimulated = 0.0;
    let mut pixels = 3e5_f32;
    let mut usual_work = *WORK.start();
    loop {
        let frame = frames.next().await;
        let began = pool.now();
        panel.apply(&mut game)?;
        game.tick();
        decode(pool, DECODING[1]);
        panel.show_failures(&mut game);
        if !frame.is_visible() {
            continue;
        }
        // Fixed steps keep the simulation the same at any frame rate.
        unsimulated += frame.delta().as_secs_f32();
        while unsimulated > STEP / 2.0 {
            unsimulated -= STEP;
            if Some(game.steps()) != last_step {
                game.step(pool, input.controls(), None);
            } else if element("hash").first_child().is_none() {
                show("hash", game.state_hash());
            }
        }
        let size = view.fit(fixed_pixels.unwrap_or(pixels));
        game.draw(pool, size);
        view.put(game.picture().as_flattened(), size[0]);
        let work = pool.now() - began;
        panel.show(&game, size, work, frame.delta());

        usual_work += (work.as_secs_f32() - usual_work) / 30.0;
        if !WORK.contains(&usual_work) {
            let change = if usual_work > *WORK.end() { 0.8 } else { 1.25 };
            pixels = (pixels * change).clamp(*PIXELS.start(), *PIXELS.end());
            usual_work = WORK.start().midpoint(*WORK.end());
        }
    }
}
