//! Images as wgpu textures: decoded in a background job, and uploaded during the tick.

use framemill::Pool;
use framemill::assets::{Assets, BoxError, FinishContext, Finisher, Folder, Host, Memory, Size};
use framemill::image::{Image, ImageLoader, PixelFormat};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

/// Names [`Gpu`] without its lifetime, for `Assets<Wgpu>`.
#[derive(Debug)]
pub struct Wgpu;

impl Host for Wgpu {
    type Lent<'frame> = Gpu<'frame>;
}

/// What a tick borrows from the renderer.
#[derive(Debug)]
pub struct Gpu<'frame> {
    device: &'frame wgpu::Device,
    queue: &'frame wgpu::Queue,
    encoder: &'frame mut wgpu::CommandEncoder,
}

/// The asset: `assets.load::<Texture>("wall.png")`. In a browser it is neither `Send` nor `Sync`.
#[derive(Debug)]
pub struct Texture {
    /// For bind groups.
    pub view: wgpu::TextureView,
    /// Appears when unloading starts, and turns true once the GPU is past the texture's last use.
    is_unused: Option<Arc<AtomicBool>>,
}

/// A manager that loads [`Texture`]s from a folder, within `budget` bytes of GPU memory.
pub fn assets(pool: &Pool, folder: &str, budget: u64) -> Assets<Wgpu> {
    Assets::builder_for::<Wgpu>(pool)
        .mount("", Folder::new(folder))
        .budget(Memory::Gpu, budget)
        .loader(ImageLoader::new())
        .finisher(Upload)
        .build()
}

/// Ticks the manager and submits its uploads. Call it once a frame, before drawing.
pub fn tick(assets: &mut Assets<Wgpu>, device: &wgpu::Device, queue: &wgpu::Queue) {
    let mut encoder = device.create_command_encoder(&Default::default());
    assets.tick(&mut Gpu { device, queue, encoder: &mut encoder });
    queue.submit([encoder.finish()]);
}

struct Upload;

impl Finisher<Wgpu> for Upload {
    type Input = Image;
    type Asset = Texture;

    fn size(&self, image: &Image) -> Size {
        Size::gpu(image.pixels().len() as u64)
    }

    fn finish(
        &mut self,
        gpu: &mut Gpu<'_>,
        image: Image,
        cx: &FinishContext<'_>,
    ) -> Result<Texture, BoxError> {
        let format = match image.format() {
            PixelFormat::Rgba8Srgb => wgpu::TextureFormat::Rgba8UnormSrgb,
            PixelFormat::Rgba8Linear => wgpu::TextureFormat::Rgba8Unorm,
            other => return Err(format!("not every device can sample {other:?}").into()),
        };
        let (width, height, limits) = (image.width(), image.height(), gpu.device.limits());
        let row = width as usize * image.format().bytes_per_pixel();
        let stride = row.next_multiple_of(wgpu::COPY_BYTES_PER_ROW_ALIGNMENT as usize) as u64;
        let staged = stride * u64::from(height);
        if width.max(height) > limits.max_texture_dimension_2d || staged > limits.max_buffer_size {
            return Err(format!("{width} by {height} pixels is too large for this device").into());
        }

        let staging = gpu.device.create_buffer(&wgpu::BufferDescriptor {
            label: Some(cx.path()),
            size: staged,
            usage: wgpu::BufferUsages::COPY_SRC | wgpu::BufferUsages::COPY_DST,
            mapped_at_creation: false,
        });
        for (y, pixels) in (0..).zip(image.pixels().chunks(row)) {
            gpu.queue.write_buffer(&staging, y * stride, pixels);
        }
        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: Some(cx.path()),
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        let layout = wgpu::TexelCopyBufferLayout {
            bytes_per_row: Some(stride.try_into()?),
            ..Default::default()
        };
        let source = wgpu::TexelCopyBufferInfo { buffer: &staging, layout };
        gpu.encoder.copy_buffer_to_texture(source, texture.as_image_copy(), texture.size());
        Ok(Texture { view: texture.create_view(&Default::default()), is_unused: None })
    }

    /// Keeps the texture charged while frames in flight may still use it.
    fn poll_unload(&mut self, gpu: &mut Gpu<'_>, texture: &mut Texture) -> Poll<()> {
        let is_unused = texture.is_unused.get_or_insert_with(|| {
            let flag = Arc::new(AtomicBool::new(false));
            let done = Arc::clone(&flag);
            gpu.encoder.on_submitted_work_done(move || done.store(true, Ordering::Relaxed));
            flag
        });
        if is_unused.load(Ordering::Relaxed) { Poll::Ready(()) } else { Poll::Pending }
    }

    /// Dropping is not enough: a browser would keep the memory until it collects garbage.
    fn unload(&mut self, _: &mut Gpu<'_>, texture: Texture) {
        texture.view.texture().destroy();
    }
}
