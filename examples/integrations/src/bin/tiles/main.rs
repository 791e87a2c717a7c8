//! A tile game that plays itself through three levels. Only this file knows the platform.

mod game;
mod level;
mod player;
mod screen;

use game::Game;
use screen::Screen;

#[cfg(not(target_family = "wasm"))]
fn main() -> std::process::ExitCode {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/assets");
    let mut game = Game::new(folder, Screen::new(|text| println!("{text}")));
    loop {
        match game.frame() {
            Ok(true) => std::thread::sleep(std::time::Duration::from_millis(16)),
            Ok(false) => return std::process::ExitCode::SUCCESS,
            Err(error) => {
                eprintln!("{error}");
                return std::process::ExitCode::FAILURE;
            }
        }
    }
}

#[cfg(target_family = "wasm")]
fn main() {
    framemill::web::log_to_console();
    framemill::web::spawn(async {
        let mut game = Game::new("assets", Screen::new(|text| log::info!("{text}")));
        let mut frames = framemill::web::Frames::new();
        while game.frame().inspect_err(|error| log::error!("{error}")).unwrap_or(false) {
            frames.next().await;
        }
    });
}
