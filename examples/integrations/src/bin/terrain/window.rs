//! The game in a window, flown with the keyboard.

use crate::Options;
use crate::game::Game;
use crate::gpu::Gpu;
use crate::render::Renderer;
use framemill::assets::BoxError;
use glam::{Vec3, Vec3Swizzles};
use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;
use wgpu::CurrentSurfaceTexture as Current;
use winit::application::ApplicationHandler;
use winit::event::WindowEvent;
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::{KeyCode, PhysicalKey};
use winit::window::{Window, WindowId};

pub fn run(instance: &wgpu::Instance, options: &Options) -> Result<(), BoxError> {
    let event_loop =
        EventLoop::new().map_err(|cause| format!("no window ({cause}); try --headless"))?;
    let mut app = App { instance, options, playing: None, outcome: Ok(()) };
    event_loop.run_app(&mut app)?;
    if let Some(Playing { mut game, mut gpu, .. }) = app.playing {
        game.assets.flush(&mut gpu)?;
        game.assets.shutdown(&mut gpu);
    }
    app.outcome
}

struct App<'a> {
    instance: &'a wgpu::Instance,
    options: &'a Options,
    playing: Option<Playing>,
    outcome: Result<(), BoxError>,
}

impl ApplicationHandler for App<'_> {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        match Playing::new(event_loop, self.instance, self.options) {
            Ok(playing) => self.playing = Some(playing),
            Err(error) => {
                self.outcome = Err(error);
                event_loop.exit();
            }
        }
    }

    fn window_event(&mut self, event_loop: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        let Some(playing) = self.playing.as_mut().filter(|_| !event_loop.exiting()) else { return };
        match event {
            WindowEvent::CloseRequested => event_loop.exit(),
            WindowEvent::KeyboardInput { event, .. } if !event.repeat => match event.physical_key {
                PhysicalKey::Code(KeyCode::Escape) => event_loop.exit(),
                PhysicalKey::Code(key) if event.state.is_pressed() => playing.press(key),
                PhysicalKey::Code(key) => _ = playing.keys.remove(&key),
                PhysicalKey::Unidentified(_) => {}
            },
            WindowEvent::RedrawRequested => {
                self.outcome = playing.frame();
                if self.outcome.is_err() || self.options.frames == Some(playing.gpu.frame()) {
                    event_loop.exit();
                }
            }
            _ => {}
        }
    }
}

struct Playing {
    game: Game,
    renderer: Renderer,
    gpu: Gpu,
    surface: wgpu::Surface<'static>,
    config: wgpu::SurfaceConfiguration,
    window: Arc<Window>,
    keys: HashSet<KeyCode>,
    last_frame: Instant,
}

impl Playing {
    fn new(
        event_loop: &ActiveEventLoop,
        instance: &wgpu::Instance,
        options: &Options,
    ) -> Result<Self, BoxError> {
        let pixels = [1280, 720];
        let attributes = Window::default_attributes()
            .with_title("framemill terrain: WASD and arrows fly, Shift is faster, Space digs")
            .with_inner_size(winit::dpi::LogicalSize::<u32>::from(pixels));
        let window = Arc::new(event_loop.create_window(attributes)?);
        // With no driver, it is already the surface that fails, and not with useful words.
        let surface = instance.create_surface(Arc::clone(&window));
        let gpu = Gpu::new(instance, surface.as_ref().ok())?;
        let surface = surface?;
        let config = surface.get_default_config(&gpu.adapter, pixels[0], pixels[1]);
        let mut config = config.ok_or("the GPU cannot draw to this window")?;
        let formats = surface.get_capabilities(&gpu.adapter).formats;
        config.format =
            formats.into_iter().find(|format| format.has_srgb_suffix()).unwrap_or(config.format);
        config.present_mode = wgpu::PresentMode::AutoVsync;
        surface.configure(&gpu.device, &config);
        let renderer = Renderer::new(&gpu, config.format);
        let game = Game::new(renderer.upload(), &options.saves, pixels)?;
        window.request_redraw();
        Ok(Self {
            game,
            renderer,
            gpu,
            surface,
            config,
            window,
            keys: HashSet::new(),
            last_frame: Instant::now(),
        })
    }

    fn press(&mut self, key: KeyCode) {
        self.keys.insert(key);
        if key == KeyCode::Space
            && let Some(centre) = self.game.aim()
        {
            self.game.dig(centre);
        }
    }

    fn fly(&mut self, seconds: f32) {
        let is_down = |key| f32::from(self.keys.contains(&key));
        let axis = |less, more| (is_down(more) - is_down(less)) * seconds;
        let camera = &mut self.game.camera;
        camera.yaw += 1.5 * axis(KeyCode::ArrowLeft, KeyCode::ArrowRight);
        camera.pitch = (camera.pitch + axis(KeyCode::ArrowDown, KeyCode::ArrowUp)).clamp(-1.5, 1.5);
        let right = camera.forward().cross(Vec3::Y).normalize();
        let way = camera.forward() * axis(KeyCode::KeyS, KeyCode::KeyW)
            + right * axis(KeyCode::KeyA, KeyCode::KeyD);
        camera.position += (way * (60.0 + 540.0 * is_down(KeyCode::ShiftLeft))).as_dvec3();
        let ground = f64::from(self.game.land.height(camera.position.xz()).max(0.0));
        camera.position.y = camera.position.y.clamp(ground + 3.0, 5_000.0);
    }

    fn frame(&mut self) -> Result<(), BoxError> {
        self.window.request_redraw();
        let now = Instant::now();
        self.fly((now - self.last_frame).as_secs_f32().min(0.25));
        self.last_frame = now;

        let pixels: [u32; 2] = self.window.inner_size().into();
        if pixels.contains(&0) {
            return Ok(());
        }
        if pixels != self.game.camera.pixels {
            self.game.camera.pixels = pixels;
            [self.config.width, self.config.height] = pixels;
            self.surface.configure(&self.gpu.device, &self.config);
        }
        let picture = match self.surface.get_current_texture() {
            Current::Success(picture) | Current::Suboptimal(picture) => picture,
            Current::Timeout | Current::Occluded => return Ok(()),
            Current::Outdated => {
                self.surface.configure(&self.gpu.device, &self.config);
                return Ok(());
            }
            Current::Lost | Current::Validation => {
                return Err("the window's surface is lost".into());
            }
        };
        self.game.update(&mut self.gpu)?;
        self.renderer.draw(
            &mut self.gpu,
            &self.game,
            &picture.texture.create_view(&Default::default()),
        )?;
        self.gpu.queue.present(picture);
        Ok(())
    }
}
