//! The device, and which of the frames given to it have ended.

use framemill::assets::{BoxError, Host};
use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const FRAMES_IN_FLIGHT: usize = 2;

pub struct Gpu {
    pub adapter: wgpu::Adapter,
    pub device: wgpu::Device,
    pub queue: wgpu::Queue,
    in_flight: VecDeque<wgpu::SubmissionIndex>,
    submitted: u64,
    ended: Arc<AtomicU64>,
}

impl Host for Gpu {
    type Lent<'frame> = Self;
}

impl Gpu {
    pub fn new(
        instance: &wgpu::Instance,
        surface: Option<&wgpu::Surface>,
    ) -> Result<Self, BoxError> {
        let (adapter, device, queue) = integrations::desktop::open(instance, surface)?;
        let in_flight = VecDeque::new();
        Ok(Self { adapter, device, queue, in_flight, submitted: 0, ended: Arc::default() })
    }

    /// Submits a frame, and waits if the device has fallen too far behind.
    pub fn submit(&mut self, frame: wgpu::CommandEncoder) -> Result<(), BoxError> {
        self.in_flight.push_back(self.queue.submit([frame.finish()]).ok_or("a frame was refused")?);
        self.submitted += 1;
        let ended = Arc::clone(&self.ended);
        self.queue.on_submitted_work_done(move || _ = ended.fetch_add(1, Ordering::Relaxed));
        if self.in_flight.len() >= FRAMES_IN_FLIGHT {
            let submission_index = self.in_flight.pop_front();
            self.device.poll(wgpu::PollType::Wait { submission_index, timeout: None })?;
        }
        Ok(())
    }

    /// The number of the frame that is being prepared. Uploads go with it.
    pub fn frame(&self) -> u64 {
        self.submitted
    }

    pub fn has_ended(&self, frame: u64) -> bool {
        self.ended.load(Ordering::Relaxed) > frame
    }

    pub fn texture(
        &self,
        [width, height]: [u32; 2],
        format: wgpu::TextureFormat,
        usage: wgpu::TextureUsages,
    ) -> wgpu::TextureView {
        let texture = self.device.create_texture(&wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width, height, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format,
            usage,
            view_formats: &[],
            texture_binding_view_dimension: None,
        });
        texture.create_view(&Default::default())
    }

    /// Writes whole rows of a texture, from `first_row` on.
    pub fn write_rows(&self, view: &wgpu::TextureView, first_row: u32, bytes: &[u8]) {
        let texture = view.texture();
        let row = texture.width() * texture.format().block_copy_size(None).expect("it has colour");
        let origin = wgpu::Origin3d { y: first_row, ..Default::default() };
        self.queue.write_texture(
            wgpu::TexelCopyTextureInfo { origin, ..texture.as_image_copy() },
            bytes,
            wgpu::TexelCopyBufferLayout { bytes_per_row: Some(row), ..Default::default() },
            wgpu::Extent3d { height: bytes.len() as u32 / row, ..texture.size() },
        );
    }

    /// Binds `resources` in their order.
    pub fn bind<const N: usize>(
        &self,
        layout: &wgpu::BindGroupLayout,
        resources: [wgpu::BindingResource; N],
    ) -> wgpu::BindGroup {
        let entries = (0..)
            .zip(resources)
            .map(|(binding, resource)| wgpu::BindGroupEntry { binding, resource });
        let entries = &entries.collect::<Vec<_>>();
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
    }
}
