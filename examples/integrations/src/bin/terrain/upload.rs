//! Moves tiles to the GPU a piece at a time, and frees them once no frame uses them.

use crate::gpu::Gpu;
use crate::tiles::{Heights, Painted, QUADS, TEXELS};
use framemill::assets::{BoxError, FinishContext, Finisher, Size};
use std::task::Poll;
use wgpu::util::DeviceExt;

/// A tile's vertices have a ring around them, which the shader hangs down to hide the cracks
/// between tiles of different detail.
pub const VERTICES_A_SIDE: usize = QUADS + 3;
const ROWS_A_PIECE: usize = TEXELS.div_ceil(3);

pub struct Tile {
    pub heights: Heights,
    pub vertices: wgpu::Buffer,
    pub paint: wgpu::BindGroup,
    texture: wgpu::TextureView,
    /// The first rows of the texture, which are still to be uploaded.
    unsent: Vec<[u8; 4]>,
    /// Once it is being unloaded, the last frame that may use it.
    last_frame: Option<u64>,
}

pub struct Upload {
    pub layout: wgpu::BindGroupLayout,
}

impl Finisher<Gpu> for Upload {
    type Input = Painted;
    type Asset = Tile;

    fn size(&self, _: &Painted) -> Size {
        Heights::SIZE + Size::gpu(4 * (VERTICES_A_SIDE.pow(2) + TEXELS.pow(2)) as u64)
    }

    fn finish(
        &mut self,
        gpu: &mut Gpu,
        painted: Painted,
        cx: &FinishContext,
    ) -> Result<Tile, BoxError> {
        let Painted { heights, texels } = painted;
        let inside = |index: usize| index.saturating_sub(1).min(QUADS);
        let height =
            |at: usize| heights.at(inside(at % VERTICES_A_SIDE), inside(at / VERTICES_A_SIDE));
        let vertices: Vec<f32> = (0..VERTICES_A_SIDE.pow(2)).map(height).collect();
        let vertices = gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
            label: Some(cx.path()),
            contents: bytemuck::cast_slice(&vertices),
            usage: wgpu::BufferUsages::VERTEX,
        });
        let usage = wgpu::TextureUsages::TEXTURE_BINDING | wgpu::TextureUsages::COPY_DST;
        let texture = gpu.texture([TEXELS as u32; 2], wgpu::TextureFormat::Rgba8Unorm, usage);
        let paint = gpu.bind(&self.layout, [wgpu::BindingResource::TextureView(&texture)]);
        Ok(Tile { heights, vertices, paint, texture, unsent: texels, last_frame: None })
    }

    fn poll_finish(&mut self, gpu: &mut Gpu, tile: &mut Tile) -> Poll<Result<(), BoxError>> {
        let first_row = (tile.unsent.len() / TEXELS).saturating_sub(ROWS_A_PIECE);
        let piece = &tile.unsent[first_row * TEXELS..];
        gpu.write_rows(&tile.texture, first_row as u32, piece.as_flattened());
        tile.unsent.truncate(first_row * TEXELS);
        tile.unsent.shrink_to_fit();
        if tile.unsent.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    fn poll_unload(&mut self, gpu: &mut Gpu, tile: &mut Tile) -> Poll<()> {
        let last_frame = *tile.last_frame.get_or_insert(gpu.frame());
        if gpu.has_ended(last_frame) { Poll::Ready(()) } else { Poll::Pending }
    }

    fn unload(&mut self, _: &mut Gpu, tile: Tile) {
        tile.vertices.destroy();
        tile.texture.texture().destroy();
    }
}
