//! The gauges and figures in the corner of the screen.

use crate::game::Game;
use embedded_graphics::framebuffer::{Framebuffer, buffer_size};
use embedded_graphics::mono_font::{MonoTextStyle, ascii::FONT_7X13};
use embedded_graphics::pixelcolor::Gray8;
use embedded_graphics::pixelcolor::raw::{LittleEndian, RawU8};
use embedded_graphics::prelude::*;
use embedded_graphics::primitives::Rectangle;
use embedded_graphics::text::Text;
use framemill::assets::Memory;

pub const WIDTH: usize = 300;
pub const HEIGHT: usize = 94;

pub type Panel =
    Framebuffer<Gray8, RawU8, LittleEndian, WIDTH, HEIGHT, { buffer_size::<Gray8>(WIDTH, HEIGHT) }>;

pub fn draw(game: &Game, tiles_drawn: usize) -> Panel {
    let mut panel = Panel::new();
    let stats = game.assets.stats();
    let gauge = |memory: Memory, top: i32, panel: &mut Panel| {
        let [used, budget] = [stats.charged, stats.budget].map(|size| size.get(memory) as f32);
        let bar =
            |share: f32| Rectangle::new(Point::new(160, top), Size::new((130.0 * share) as u32, 8));
        let Ok(()) = panel.fill_solid(&bar(1.0), Gray8::new(30));
        let Ok(()) = panel.fill_solid(&bar(used / budget), Gray8::new(190));
        format!("{:4.1} of {:2} MiB", used / 1_048_576.0, budget / 1_048_576.0)
    };
    let lines = [
        format!("GPU {}", gauge(Memory::Gpu, 11, &mut panel)),
        format!("RAM {}", gauge(Memory::Ram, 24, &mut panel)),
        format!("{tiles_drawn} tiles drawn, {} loading", stats.loading + stats.queued),
        format!("{} loads, {} evictions", stats.loads, stats.evictions),
        format!("{} saves, {} unsaved", stats.saves, stats.unsaved),
        format!("{:.5} km east", game.camera.position.x / 1000.0),
    ];
    let style = MonoTextStyle::new(&FONT_7X13, Gray8::WHITE);
    let Ok(_) = Text::new(&lines.join("\n"), Point::new(10, 18), style).draw(&mut panel);
    panel
}
