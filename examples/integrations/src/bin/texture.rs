//! Uploads a KTX2, DDS, PNG or JPEG file with wgpu, and draws its first layer into a PNG.
//!
//! `cargo run --release --features wgpu --bin texture -- FILE OUT.png`

use framemill::assets::BoxError;
use integrations::{desktop, texture};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

const SIDE: u32 = 256;

fn draw(file: &Path, out: &Path) -> Result<(), BoxError> {
    let instance =
        wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let (_, device, queue) = desktop::open(&instance, None)?;
    let pool = framemill::pool();
    let folder = Path::new(".").join(file.parent().unwrap_or(file));
    let mut assets = texture::assets_for(&device, &pool, &folder.to_string_lossy(), 1 << 30);
    let handle =
        assets.load::<texture::Texture>(&*file.file_name().unwrap_or_default().to_string_lossy());
    let uploaded = loop {
        pool.pump(Duration::from_millis(4));
        texture::tick(&mut assets, &device, &queue);
        if let Some(error) = assets.error(&handle) {
            return Err(error.clone().into());
        }
        if let Some(uploaded) = assets.get(&handle) {
            break uploaded.view.texture();
        }
        std::thread::sleep(Duration::from_millis(1));
    };
    let sampled_as = uploaded.format().sample_type(None, Some(device.features()));
    let is_colour = sampled_as == Some(wgpu::TextureSampleType::Float { filterable: true });
    if uploaded.dimension() != wgpu::TextureDimension::D2 || !is_colour {
        return Err("it was uploaded, but only flat textures of colours can be drawn here".into());
    }

    // Either way, the PNG gets the numbers that are in the file.
    let format = wgpu::TextureFormat::Rgba8Unorm;
    let format =
        if uploaded.format().has_srgb_suffix() { format.add_srgb_suffix() } else { format };
    let target = device.create_texture(&wgpu::TextureDescriptor {
        label: None,
        size: wgpu::Extent3d { width: SIDE, height: SIDE, depth_or_array_layers: 1 },
        mip_level_count: 1,
        sample_count: 1,
        dimension: wgpu::TextureDimension::D2,
        format,
        usage: wgpu::TextureUsages::RENDER_ATTACHMENT | wgpu::TextureUsages::COPY_SRC,
        view_formats: &[],
        texture_binding_view_dimension: None,
    });
    let first_layer = uploaded.create_view(&wgpu::TextureViewDescriptor {
        dimension: Some(wgpu::TextureViewDimension::D2),
        array_layer_count: Some(1),
        ..Default::default()
    });
    let mut encoder = device.create_command_encoder(&Default::default());
    let blitter = wgpu::util::TextureBlitter::new(&device, format);
    blitter.copy(&device, &mut encoder, &first_layer, &target.create_view(&Default::default()));
    queue.submit([encoder.finish()]);
    desktop::save_png(&device, &queue, &target, out)
}

fn main() -> ExitCode {
    let [file, out] = &std::env::args_os().skip(1).collect::<Vec<_>>()[..] else {
        eprintln!("usage: texture FILE OUT.png");
        return ExitCode::from(2);
    };
    if let Err(error) = draw(file.as_ref(), out.as_ref()) {
        eprintln!("texture: {error}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
