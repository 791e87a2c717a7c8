//! A game thread that runs one frame ahead of a render thread, whose renderer is not `Send`.
//! `cargo run --release --example render_thread`
//!
//! The manager lives with the renderer, which it needs for uploads. The game has a server, and sends
//! each frame with handles to what must be drawn.

use framemill::assets::{
    AssetServer, Assets, BoxError, FinishContext, Finisher, Generator, Handle,
};
use framemill::assets::{Host, LoadContext, Memory, Request, Size};
use std::rc::Rc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread;
use std::time::Duration;

const FRAMES: u32 = 48;
const FRAME_TIME: Duration = Duration::from_millis(16);
/// The columns of one stretch of hills, and the stretches on the screen.
const WIDTH: usize = 16;
const IN_VIEW: i32 = 3;
const BARS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];

/// The heights of one stretch. The game walks on them, and the renderer makes a sprite of them.
struct Hills([u8; WIDTH]);

struct HillGenerator;

impl Generator for HillGenerator {
    type Key = i32;
    type Asset = Hills;

    async fn generate(&self, &stretch: &i32, cx: &mut LoadContext) -> Result<Hills, BoxError> {
        cx.reserve(Size::ram(WIDTH as u64)).await?;
        Ok(Hills(std::array::from_fn(|column| {
            let x = stretch as f32 * WIDTH as f32 + column as f32;
            (3.9 + 2.4 * (x * 0.21).sin() + 1.4 * (x * 0.53).cos()) as u8
        })))
    }
}

/// Stands in for an OpenGL context. With its `Rc`, neither it nor a sprite can leave its thread.
struct Renderer {
    blank: Rc<str>,
    uploads: u32,
}

impl Host for Renderer {
    type Lent<'frame> = Renderer;
}

struct Sprite(Rc<str>);

struct Upload;

impl Finisher<Renderer> for Upload {
    type Input = Hills;
    type Asset = Sprite;

    fn size(&self, _: &Hills) -> Size {
        Size::gpu(3 * WIDTH as u64)
    }

    fn finish(
        &mut self,
        renderer: &mut Renderer,
        hills: Hills,
        _: &FinishContext<'_>,
    ) -> Result<Sprite, BoxError> {
        renderer.uploads += 1;
        let bars: String = hills.0.iter().map(|&height| BARS[usize::from(height)]).collect();
        Ok(Sprite(bars.into()))
    }
}

/// All that the renderer needs to draw one frame. Its handles keep the sprites until it has.
struct Frame {
    number: u32,
    /// Those on the screen, and then the next one, which so loads before it is seen.
    sprites: Vec<Handle<Sprite>>,
    scroll: usize,
    player_height: Option<u8>,
}

fn play(server: &AssetServer, frames: &SyncSender<Frame>) -> Result<(), BoxError> {
    let load_hills = |stretch: i32| server.load::<Hills>(Request::generated(stretch));
    let mut here = load_hills(0)?;
    let mut ahead = load_hills(1)?;
    for number in 0..FRAMES {
        println!("game:   frame {number:2}");
        let x = 2 * number as usize;
        let first = (x / WIDTH) as i32;
        let sprites = (first..=first + IN_VIEW + 1).map(|stretch| {
            server.load::<Sprite>(Request::generated(stretch).priority(first - stretch))
        });
        let sprites = sprites.collect::<Result<_, _>>()?;

        if x > 0 && x.is_multiple_of(WIDTH) {
            here = std::mem::replace(&mut ahead, load_hills(first + 1)?);
        }
        // The game reads values through pins, which no tick can take away under it.
        let player_height = server.pin(&here)?.map(|hills| hills.0[x % WIDTH]);

        // The channel has no buffer, so this waits until the renderer has drawn the frame before.
        frames.send(Frame { number, sprites, scroll: x % WIDTH, player_height })?;
    }
    Ok(())
}

fn draw(frame: &Frame, assets: &Assets<Renderer>, renderer: &Renderer) {
    let sprites = frame.sprites.iter().map(|sprite| assets.get(sprite));
    let columns = sprites.flat_map(|sprite| sprite.map_or(&renderer.blank, |it| &it.0).chars());
    let screen: String = columns.skip(frame.scroll).take(IN_VIEW as usize * WIDTH).collect();
    let height = frame.player_height.map_or("?".into(), |height| height.to_string());
    println!("render: frame {:2} {screen} at height {height}", frame.number);
}

fn main() -> Result<(), BoxError> {
    let pool = framemill::pool();
    let mut renderer = Renderer { blank: " ".repeat(WIDTH).into(), uploads: 0 };
    let mut assets = Assets::builder_for::<Renderer>(&pool)
        .generator(HillGenerator)
        .finisher(Upload)
        .budget(Memory::Gpu, 7 * 3 * WIDTH as u64)
        .build();

    let server = assets.server();
    let (sender, frames) = sync_channel(0);
    let game = thread::spawn(move || play(&server, &sender));
    for frame in frames {
        if pool.workers() == 0 {
            pool.pump(Duration::from_millis(4));
        }
        assets.tick(&mut renderer);
        // Drawing takes a while, and the game makes the next frame meanwhile.
        thread::sleep(FRAME_TIME);
        draw(&frame, &assets, &renderer);
    }
    game.join().expect("the game does not panic")?;

    let stats = assets.stats();
    println!("{} uploads, {} evictions, at most {}", renderer.uploads, stats.evictions, stats.peak);
    assets.shutdown(&mut renderer);
    Ok(())
}
