//! Draws the tiles in view, the sky and the panel. Nothing here is particular to framemill.

use crate::game::{Game, SIGHT};
use crate::gpu::Gpu;
use crate::hud;
use crate::land::SUN;
use crate::upload::{Upload, VERTICES_A_SIDE};
use framemill::assets::BoxError;
use glam::{DVec3, Vec4};
use wgpu::util::DeviceExt;
use wgpu::{BindingResource, BufferUsages, CompareFunction, TextureFormat, TextureUsages};

const DEPTH: TextureFormat = TextureFormat::Depth32Float;

pub struct Renderer {
    land: wgpu::RenderPipeline,
    sky: wgpu::RenderPipeline,
    panel: wgpu::RenderPipeline,
    frame_layout: wgpu::BindGroupLayout,
    picture_layout: wgpu::BindGroupLayout,
    sampler: wgpu::Sampler,
    indices: wgpu::Buffer,
    panel_texture: wgpu::TextureView,
    depth: Option<wgpu::TextureView>,
}

impl Renderer {
    pub fn new(gpu: &Gpu, format: TextureFormat) -> Self {
        let uniform = wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Uniform,
            has_dynamic_offset: false,
            min_binding_size: None,
        };
        let texture = wgpu::BindingType::Texture {
            sample_type: wgpu::TextureSampleType::Float { filterable: true },
            view_dimension: wgpu::TextureViewDimension::D2,
            multisampled: false,
        };
        let sampler = wgpu::BindingType::Sampler(wgpu::SamplerBindingType::Filtering);
        let frame_layout = bind_group_layout(gpu, &[uniform, sampler]);
        let picture_layout = bind_group_layout(gpu, &[texture]);
        let layout = gpu.device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            bind_group_layouts: &[Some(&frame_layout), Some(&picture_layout)],
            ..Default::default()
        });
        let module = &gpu.device.create_shader_module(wgpu::include_wgsl!("terrain.wgsl"));
        let pipeline = |vertex, buffers, fragment, depth_compare, blend| {
            gpu.device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
                label: Some(fragment),
                layout: Some(&layout),
                vertex: wgpu::VertexState {
                    module,
                    entry_point: Some(vertex),
                    compilation_options: Default::default(),
                    buffers,
                },
                fragment: Some(wgpu::FragmentState {
                    module,
                    entry_point: Some(fragment),
                    compilation_options: Default::default(),
                    targets: &[Some(wgpu::ColorTargetState { blend, ..format.into() })],
                }),
                primitive: wgpu::PrimitiveState {
                    cull_mode: Some(wgpu::Face::Back),
                    ..Default::default()
                },
                depth_stencil: Some(wgpu::DepthStencilState {
                    format: DEPTH,
                    depth_write_enabled: Some(true),
                    depth_compare: Some(depth_compare),
                    stencil: Default::default(),
                    bias: Default::default(),
                }),
                multisample: Default::default(),
                multiview_mask: None,
                cache: None,
            })
        };
        let heights_and_tiles = [
            Some(wgpu::VertexBufferLayout {
                array_stride: 4,
                step_mode: wgpu::VertexStepMode::Vertex,
                attributes: &wgpu::vertex_attr_array![0 => Float32],
            }),
            Some(wgpu::VertexBufferLayout {
                array_stride: 16,
                step_mode: wgpu::VertexStepMode::Instance,
                attributes: &wgpu::vertex_attr_array![1 => Float32x4],
            }),
        ];
        let nearer = CompareFunction::GreaterEqual;
        let see_through = Some(wgpu::BlendState::ALPHA_BLENDING);
        let usage = TextureUsages::TEXTURE_BINDING | TextureUsages::COPY_DST;
        Self {
            land: pipeline("land_vertex", &heights_and_tiles, "land_fragment", nearer, None),
            sky: pipeline("screen_vertex", &[], "sky_fragment", nearer, None),
            panel: pipeline(
                "screen_vertex",
                &[],
                "panel_fragment",
                CompareFunction::Always,
                see_through,
            ),
            frame_layout,
            picture_layout,
            sampler: gpu.device.create_sampler(&wgpu::SamplerDescriptor {
                mag_filter: wgpu::FilterMode::Linear,
                min_filter: wgpu::FilterMode::Linear,
                ..Default::default()
            }),
            indices: buffer(gpu, &tile_indices(), BufferUsages::INDEX),
            panel_texture: gpu.texture(
                [hud::WIDTH as u32, hud::HEIGHT as u32],
                TextureFormat::R8Unorm,
                usage,
            ),
            depth: None,
        }
    }

    /// The finisher of the tiles that this draws.
    pub fn upload(&self) -> Upload {
        Upload { layout: self.picture_layout.clone() }
    }

    pub fn draw(
        &mut self,
        gpu: &mut Gpu,
        game: &Game,
        target: &wgpu::TextureView,
    ) -> Result<(), BoxError> {
        let camera = &game.camera;
        let view = camera.view()?;
        let mut tiles = Vec::new();
        for (square, _, tile) in game.tiles().filter(|&(_, bounds, _)| view.sees(bounds)) {
            let corner = DVec3::new(square.x as f64, 0.0, square.z as f64) - camera.position;
            tiles.push((corner.as_vec3().extend(square.size as f32), tile));
        }
        // The nearest go first, so that what they hide is not shaded.
        tiles.sort_by_key(|(place, _)| place.truncate().length() as u32);
        // A buffer may not be empty.
        let places = tiles.iter().map(|&(place, _)| place).chain([Vec4::ZERO]);
        let places: Vec<[f32; 4]> = places.map(Vec4::into).collect();
        let places = buffer(gpu, &places, BufferUsages::VERTEX);

        let matrices =
            [camera.matrix(), camera.matrix().inverse()].map(|matrix| matrix.to_cols_array());
        let frame = [matrices.as_flattened(), &SUN.extend(SIGHT).to_array()].concat();
        let frame = buffer(gpu, &frame, BufferUsages::UNIFORM);
        let frame = gpu.bind(
            &self.frame_layout,
            [frame.as_entire_binding(), BindingResource::Sampler(&self.sampler)],
        );
        gpu.write_rows(&self.panel_texture, 0, hud::draw(game, tiles.len()).data());
        let panel =
            gpu.bind(&self.picture_layout, [BindingResource::TextureView(&self.panel_texture)]);

        self.depth.take_if(|depth| depth.texture().size() != target.texture().size());
        let depth = self.depth.get_or_insert_with(|| {
            gpu.texture(camera.pixels, DEPTH, TextureUsages::RENDER_ATTACHMENT)
        });
        let mut encoder = gpu.device.create_command_encoder(&Default::default());
        let mut pass = encoder.begin_render_pass(&wgpu::RenderPassDescriptor {
            color_attachments: &[Some(wgpu::RenderPassColorAttachment {
                view: target,
                depth_slice: None,
                resolve_target: None,
                ops: Default::default(),
            })],
            depth_stencil_attachment: Some(wgpu::RenderPassDepthStencilAttachment {
                view: depth,
                depth_ops: Some(Default::default()),
                stencil_ops: None,
            }),
            ..Default::default()
        });
        pass.set_bind_group(0, &frame, &[]);
        pass.set_pipeline(&self.land);
        pass.set_index_buffer(self.indices.slice(..), wgpu::IndexFormat::Uint16);
        pass.set_vertex_buffer(1, places.slice(..));
        for (instance, (_, tile)) in (0..).zip(&tiles) {
            pass.set_bind_group(1, &tile.paint, &[]);
            pass.set_vertex_buffer(0, tile.vertices.slice(..));
            pass.draw_indexed(0..self.indices.size() as u32 / 2, 0, instance..instance + 1);
        }
        pass.set_bind_group(1, &panel, &[]);
        pass.set_pipeline(&self.sky);
        pass.draw(0..3, 0..1);
        let [width, height] = camera.pixels;
        pass.set_scissor_rect(0, 0, width.min(hud::WIDTH as u32), height.min(hud::HEIGHT as u32));
        pass.set_pipeline(&self.panel);
        pass.draw(0..3, 0..1);
        drop(pass);
        gpu.submit(encoder)
    }
}

fn bind_group_layout(gpu: &Gpu, types: &[wgpu::BindingType]) -> wgpu::BindGroupLayout {
    let visibility = wgpu::ShaderStages::VERTEX_FRAGMENT;
    let entry =
        |(binding, &ty)| wgpu::BindGroupLayoutEntry { binding, visibility, ty, count: None };
    let entries = &(0..).zip(types).map(entry).collect::<Vec<_>>();
    gpu.device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label: None, entries })
}

fn buffer(gpu: &Gpu, items: &[impl bytemuck::Pod], usage: BufferUsages) -> wgpu::Buffer {
    let contents = bytemuck::cast_slice(items);
    gpu.device.create_buffer_init(&wgpu::util::BufferInitDescriptor {
        label: None,
        contents,
        usage,
    })
}

fn tile_indices() -> Vec<u16> {
    let side = VERTICES_A_SIDE as u16;
    let corners =
        (0..side - 1).flat_map(|row| (0..side - 1).map(move |column| row * side + column));
    corners.flat_map(|at| [at, at + side, at + 1, at + 1, at + side, at + side + 1]).collect()
}
