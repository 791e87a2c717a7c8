//! Opening a GPU on the desktop, and saving what it has drawn.

use framemill::assets::BoxError;
use std::fs::File;
use std::io::BufWriter;
use std::path::Path;

const NO_ADAPTER: &str = "no GPU adapter was found. Install your GPU's Vulkan driver, or a software \
    one: on Debian and Ubuntu, `apt-get install mesa-vulkan-drivers`";

/// A device with every kind of texture that its adapter has.
pub fn open(
    instance: &wgpu::Instance,
    surface: Option<&wgpu::Surface>,
) -> Result<(wgpu::Adapter, wgpu::Device, wgpu::Queue), BoxError> {
    let options = wgpu::RequestAdapterOptions { compatible_surface: surface, ..Default::default() };
    let adapter = pollster::block_on(instance.request_adapter(&options));
    let adapter = adapter.map_err(|cause| format!("{NO_ADAPTER} ({cause})"))?;
    let textures = wgpu::Features::TEXTURE_COMPRESSION_ASTC
        | wgpu::Features::TEXTURE_COMPRESSION_BC
        | wgpu::Features::TEXTURE_COMPRESSION_BC_SLICED_3D
        | wgpu::Features::TEXTURE_COMPRESSION_ETC2
        | wgpu::Features::FLOAT32_FILTERABLE;
    let required_features = adapter.features() & textures;
    let descriptor = wgpu::DeviceDescriptor { required_features, ..Default::default() };
    let (device, queue) = pollster::block_on(adapter.request_device(&descriptor))?;
    Ok((adapter, device, queue))
}

/// Saves a texture of four bytes a pixel. Its width must be a multiple of 64, so that its rows need
/// no padding.
pub fn save_png(
    device: &wgpu::Device,
    queue: &wgpu::Queue,
    texture: &wgpu::Texture,
    path: &Path,
) -> Result<(), BoxError> {
    let wgpu::Extent3d { width, height, .. } = texture.size();
    let buffer = device.create_buffer(&wgpu::BufferDescriptor {
        label: None,
        size: (4 * width * height).into(),
        usage: wgpu::BufferUsages::COPY_DST | wgpu::BufferUsages::MAP_READ,
        mapped_at_creation: false,
    });
    let layout =
        wgpu::TexelCopyBufferLayout { bytes_per_row: Some(4 * width), ..Default::default() };
    let copy = wgpu::TexelCopyBufferInfo { buffer: &buffer, layout };
    let mut encoder = device.create_command_encoder(&Default::default());
    encoder.copy_texture_to_buffer(texture.as_image_copy(), copy, texture.size());
    queue.submit([encoder.finish()]);
    // If the mapping fails, so does `get_mapped_range`.
    buffer.map_async(wgpu::MapMode::Read, .., drop);
    device.poll(wgpu::PollType::wait_indefinitely())?;

    let file = File::create(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    let mut png = png::Encoder::new(BufWriter::new(file), width, height);
    png.set_color(png::ColorType::Rgba);
    let mut png = png.write_header()?;
    png.write_image_data(&buffer.get_mapped_range(..)?)?;
    Ok(png.finish()?)
}
