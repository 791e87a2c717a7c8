//! A tile game that plays itself through three levels, on a desktop or in a browser.

mod game;
mod level;
mod player;
mod screen;

use framemill::Frames;
use framemill::assets::BoxError;
use game::Game;
use screen::Screen;

fn main() -> std::process::ExitCode {
    framemill::run(play())
}

async fn play() -> Result<(), BoxError> {
    // A page has neither the checkout's folder nor a terminal.
    let mut game = if cfg!(target_family = "wasm") {
        Game::new("assets", Screen::new(|text| log::info!("{text}")))
    } else {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");
        Game::new(folder, Screen::new(|text| println!("{text}")))
    };
    let mut frames = Frames::new().max_rate(60);
    while game.frame()? {
        frames.next().await;
    }
    Ok(())
}
