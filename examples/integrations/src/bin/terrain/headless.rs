//! Flies the course with no window, and reports on it.

use crate::Options;
use crate::course::Course;
use crate::game::Game;
use crate::gpu::Gpu;
use crate::render::Renderer;
use framemill::assets::{BoxError, Memory};
use integrations::desktop;
use std::time::{Duration, Instant};
use wgpu::{TextureFormat, TextureUsages};

const PIXELS: [u32; 2] = [1280, 720];
/// A quick GPU would be through the course before anything had loaded.
const SHORTEST_FRAME: Duration = Duration::from_nanos(1_000_000_000 / 30);

pub fn run(instance: &wgpu::Instance, options: &Options) -> Result<(), BoxError> {
    let mut gpu = Gpu::new(instance, None)?;
    let format = TextureFormat::Rgba8UnormSrgb;
    let target =
        gpu.texture(PIXELS, format, TextureUsages::RENDER_ATTACHMENT | TextureUsages::COPY_SRC);
    let mut renderer = Renderer::new(&gpu, format);
    let saves = tempfile::tempdir()?;
    let mut game = Game::new(renderer.upload(), saves.path(), PIXELS)?;
    let mut course = Course::default();
    for _ in 0..options.frames.unwrap_or(700) {
        let began = Instant::now();
        course.steer(&mut game);
        game.update(&mut gpu)?;
        course.check_cover(&game);
        renderer.draw(&mut gpu, &game, &target)?;
        std::thread::sleep(SHORTEST_FRAME.saturating_sub(began.elapsed()));
    }
    if let Some(path) = &options.png {
        desktop::save_png(&gpu.device, &gpu.queue, target.texture(), path)?;
    }

    let stats = game.assets.stats();
    let [peak, budget] = [stats.peak, stats.budget].map(|size| size.get(Memory::Gpu));
    let report = serde_json::json!({
        "peak_gpu_bytes": peak,
        "budget_gpu_bytes": budget,
        "evictions": stats.evictions,
        "holes": course.holes,
        "edits_made": course.edits_made,
        "edits_found": course.edits_found,
    });
    if options.json {
        println!("{report}");
    } else {
        for (name, figure) in report.as_object().into_iter().flatten() {
            println!("{name:<18}{figure}");
        }
    }
    game.assets.shutdown(&mut gpu);
    Ok(())
}
