//! Flies the course with no window, and reports on it.

use crate::Options;
use crate::course::Course;
use crate::game::Game;
use crate::gpu::Gpu;
use crate::render::Renderer;
use framemill::assets::{BoxError, Memory};
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;
use std::time::{Duration, Instant};
use wgpu::{TextureFormat, TextureUsages};

/// Rows of this width need no padding when they are read back.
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
        save_png(&mut gpu, target.texture(), path)
            .map_err(|cause| format!("{}: {cause}", path.display()))?;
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

fn save_png(gpu: &mut Gpu, texture: &wgpu::Texture, path: &Path) -> Result<(), BoxError> {
    let [width, height] = PIXELS;
    let buffer = gpu.device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (4 * width * height).into(),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * width), ..Default::default() };
    let copy = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
    let mut encoder = gpu.device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(texture.as_image_copy(), copy, texture.size());
    gpu.submit(encoder)?;
    // If the mapping fails, so does `get_mapped_range`.
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    gpu.device.poll(wgpu::PollType::wait_indefinitely())?;

    let mut png = png::Encoder::new(BufWriter::new(File::create(path)?), width, height);
    png.set_color(png::ColorType::Rgba);
    let mut png = png.write_header()?;
    png.write_image_data(&buffer.get_mapped_range(..)?)?;
    Ok(png.finish()?)
}
