//! Images, KTX2 and DDS files as wgpu textures: decoded in a background job, and uploaded during
//! the tick.

use framemill::Pool;
use framemill::assets::{Assets, BoxError, FinishContext, Finisher, Folder, Host, Memory, Size};
use framemill::image::{Image, ImageLoader, PixelFormat};
use framemill::texture::{self, BasisTarget, Shape, TextureLoader};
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

/// Like [`assets`], but it also loads KTX2 and DDS files, in formats that `device` can sample.
pub fn assets_for(device: &wgpu::Device, pool: &Pool, folder: &str, budget: u64) -> Assets<Wgpu> {
    let targets = [
        (wgpu::Features::TEXTURE_COMPRESSION_ASTC, BasisTarget::Astc),
        (wgpu::Features::TEXTURE_COMPRESSION_BC, BasisTarget::Bc7),
        (wgpu::Features::TEXTURE_COMPRESSION_ETC2, BasisTarget::Etc2),
    ];
    let target = targets.into_iter().find(|&(feature, _)| device.features().contains(feature));
    let target = target.map_or(BasisTarget::Rgba8, |(_, target)| target);
    Assets::builder_for::<Wgpu>(pool)
        .mount("", Folder::new(folder))
        .budget(Memory::Gpu, budget)
        .loader(ImageLoader::new())
        .finisher(Upload)
        .loader(TextureLoader::new().add_alpha().basis_target(target))
        .finisher(UploadLevels)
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

struct UploadLevels;

impl Finisher<Wgpu> for UploadLevels {
    type Input = texture::Texture;
    type Asset = Texture;

    fn size(&self, file: &texture::Texture) -> Size {
        Size::gpu(file.byte_length())
    }

    fn finish(
        &mut self,
        gpu: &mut Gpu<'_>,
        file: texture::Texture,
        cx: &FinishContext<'_>,
    ) -> Result<Texture, BoxError> {
        let name = file.format().name();
        let format = serde_json::from_value::<wgpu::TextureFormat>(name.into()).ok();
        let format =
            format.filter(|format| gpu.device.features().contains(format.required_features()));
        let format = format.ok_or_else(|| format!("this device cannot sample {name}"))?;
        let (dimension, view_dimension) = match file.shape() {
            Shape::Volume => (wgpu::TextureDimension::D3, wgpu::TextureViewDimension::D3),
            Shape::Array => (wgpu::TextureDimension::D2, wgpu::TextureViewDimension::D2Array),
            Shape::Cube => (wgpu::TextureDimension::D2, wgpu::TextureViewDimension::Cube),
            Shape::CubeArray => (wgpu::TextureDimension::D2, wgpu::TextureViewDimension::CubeArray),
            _ => (wgpu::TextureDimension::D2, wgpu::TextureViewDimension::D2),
        };
        let extent = |[width, height, depth_or_array_layers]: [u32; 3]| wgpu::Extent3d {
            width,
            height,
            depth_or_array_layers,
        };

        // The file may be too large for the device, which is this load's error and no one else's.
        let limits = gpu.device.limits();
        let (side, layers) = match dimension {
            wgpu::TextureDimension::D3 => {
                (limits.max_texture_dimension_3d, limits.max_texture_dimension_3d)
            }
            _ => (limits.max_texture_dimension_2d, limits.max_texture_array_layers),
        };
        // wgpu takes only whole blocks, so a shader must scale its UVs by the size over this one.
        let size = extent(file.levels().next().expect("there is a level").padded_size());
        if size.width.max(size.height) > side || size.depth_or_array_layers > layers {
            return Err(format!("{size:?} is too large for this device").into());
        }
        let is_volume_of_blocks = file.shape() == Shape::Volume && format.is_compressed();
        let has_those =
            gpu.device.features().contains(wgpu::Features::TEXTURE_COMPRESSION_BC_SLICED_3D);
        if format.is_depth_stencil_format()
            || (is_volume_of_blocks && !(format.is_bcn() && has_those))
        {
            return Err(format!("this device cannot upload such a texture of {name}").into());
        }

        let texture = gpu.device.create_texture(&wgpu::TextureDescriptor {
            label: Some(cx.path()),
            size,
            mip_level_count: file.levels().len() as u32,
            sample_count: 1,
            dimension,
            format,
            usage: wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        for (mip_level, level) in (0..).zip(file.levels()) {
            let layout = wgpu::TexelCopyBufferLayout {
                offset: 0,
                bytes_per_row: Some(level.bytes_per_row()),
                rows_per_image: Some(level.rows_per_image()),
            };
            let target = wgpu::TexelCopyTextureInfo { mip_level, ..texture.as_image_copy() };
            gpu.queue.write_texture(target, level.bytes(), layout, extent(level.padded_size()));
        }
        let view =
            wgpu::TextureViewDescriptor { dimension: Some(view_dimension), ..Default::default() };
        Ok(Texture { view: texture.create_view(&view), is_unused: None })
    }

    fn poll_unload(&mut self, gpu: &mut Gpu<'_>, texture: &mut Texture) -> Poll<()> {
        Upload.poll_unload(gpu, texture)
    }

    fn unload(&mut self, gpu: &mut Gpu<'_>, texture: Texture) {
        Upload.unload(gpu, texture);
    }
}
