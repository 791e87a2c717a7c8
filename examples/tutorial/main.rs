//! The game that docs/tutorial.md builds, with each of its steps.
//! `cargo run --example tutorial`

#[cfg(test)]
mod tests;

use framemill::Pool;
use framemill::assets::BoxError;

fn fly(pool: &Pool, fireflies: &mut [f32], miner: f32) {
    pool.for_each(fireflies, 1024, |x| *x += (miner - *x) / 8.0);
}

fn glow(pool: &Pool, fireflies: &[f32], miner: f32) -> f32 {
    let light = |x: &f32| 1.0 / (1.0 + (x - miner).abs());
    pool.reduce(fireflies, 1024, |chunk| chunk.iter().map(light).sum(), |a, b| a + b)
}

fn swarm() -> Vec<f32> {
    (0..5_000).map(|number| number as f32 / 10.0).collect()
}

fn try_loops(pool: &Pool) {
    let mut fireflies = swarm();
    let before = glow(pool, &fireflies, 0.0);
    for _frame in 0..60 {
        fly(pool, &mut fireflies, 0.0);
    }
    assert!(glow(pool, &fireflies, 0.0) > before);
}

use framemill::graph::{Graph, Key};

#[derive(Default)]
struct State {
    miner: f32,
    fireflies: Vec<f32>,
    light: f32,
}

struct Simulation {
    graph: Graph,
    miner: Key<f32>,
    fireflies: Key<[f32]>,
    light: Key<f32>,
}

impl Simulation {
    fn new(speed: f32) -> Result<Self, BoxError> {
        let mut graph = Graph::builder();
        let miner = graph.key::<f32>("miner");
        let fireflies = graph.key::<[f32]>("fireflies");
        let light = graph.key::<f32>("light");

        graph.node("walk").run(miner.write(), move |_pool, miner| *miner += speed);
        graph
            .node("fly")
            .after("walk")
            .run((fireflies.write(), miner.read()), |pool, (fireflies, miner)| {
                fly(pool, fireflies, *miner)
            });
        graph.node("glow").after("fly").run(
            (light.write(), fireflies.read(), miner.read()),
            |pool, (light, fireflies, miner)| *light = glow(pool, fireflies, *miner),
        );
        Ok(Self { graph: graph.build()?, miner, fireflies, light })
    }

    fn step(&mut self, pool: &Pool, state: &mut State) -> Result<(), BoxError> {
        let frame = self.graph.frame().lend(self.miner, &mut state.miner);
        let frame = frame.lend(self.fireflies, &mut state.fireflies);
        Ok(frame.lend(self.light, &mut state.light).run(pool)?)
    }
}

fn try_graph(pool: &Pool) -> Result<(), BoxError> {
    let mut state = State { fireflies: swarm(), ..State::default() };
    Simulation::new(0.5)?.step(pool, &mut state)?;
    assert!(state.miner == 0.5 && state.light > 0.0);
    Ok(())
}

use framemill::assets::{Assets, AssetsBuilder, Bytes, MemorySource};

struct Speed(f32);

fn game_files(pool: &Pool) -> AssetsBuilder {
    Assets::builder(pool)
        .mount("", MemorySource::new().with("speed.txt", "1.0"))
        .loader_fn(|file: Bytes| Ok(Speed(str::from_utf8(&file)?.trim().parse()?)))
}

fn try_loading(pool: &Pool) -> Result<(), BoxError> {
    let mut assets = game_files(pool).build();
    let speed = assets.load::<Speed>("speed.txt");
    assert_eq!(assets.wait(&speed, &mut ())?.0, 1.0);
    Ok(())
}

use framemill::assets::{Generator, LoadContext, Memory, Size};
use framemill::streaming::{Grid, Observer, Region, Streamer};

const WIDTH: usize = 16;

/// One stretch of the tunnel, in which `#` is rock, `$` is gold and `.` has been dug out.
#[derive(Clone)]
struct Stretch([u8; WIDTH]);

struct Mountain;

impl Generator for Mountain {
    type Key = i64;
    type Asset = Stretch;

    async fn generate(&self, &number: &i64, cx: &mut LoadContext) -> Result<Stretch, BoxError> {
        cx.reserve(Size::ram(WIDTH as u64)).await?;
        let mut blocks = [b'#'; WIDTH];
        blocks[(number * 7).rem_euclid(WIDTH as i64) as usize] = b'$';
        Ok(Stretch(blocks))
    }
}

fn endless_tunnel() -> Result<Streamer, BoxError> {
    let grid = Grid::new([WIDTH as f64; 2], |[x, _], bounds| {
        Some(Region::new(bounds).asset(Mountain::request(x)))
    });
    let mut world = Streamer::new(WIDTH as f32)?;
    world.add_grid(grid.limit(1, 0..=0))?; // It has one row of cells.
    Ok(world)
}

fn try_streaming(pool: &Pool) -> Result<(), BoxError> {
    let mut assets = game_files(pool).generator(Mountain).budget(Memory::Ram, 200).build();
    let mut world = endless_tunnel()?;
    let camera = world.add_observer(Observer::new([0.0, 0.0], 20.0, 30.0))?;
    for x in 0..1000 {
        world.move_observer(camera, [x as f32, 0.0], [0.0, 0.0])?;
        world.update(&assets);
        assets.wait_until_idle(&mut ())?;
    }
    let stats = assets.stats();
    assert!(stats.evictions > 0 && stats.peak.get(Memory::Ram) <= 200);
    Ok(())
}

use framemill::assets::Folder;
use std::path::Path;

fn game_assets(pool: &Pool, saves: &Path) -> Assets {
    game_files(pool)
        .generator(Mountain)
        .budget(Memory::Ram, 200)
        .mount_sink("", Folder::new(saves))
        .saver(|stretch: &Stretch, _path| Ok(stretch.0.to_vec()))
        .loader_fn(|file: Bytes| Ok(Stretch(file[..].try_into()?)))
        .build()
}

/// Digs out the block at `x`, and returns what it was.
fn dig(assets: &mut Assets, x: f32) -> Result<u8, BoxError> {
    let stretch = assets.load(Mountain::request(x as i64 / WIDTH as i64));
    let column = x as usize % WIDTH;
    Ok(assets.edit(&stretch, |stretch, _size| std::mem::replace(&mut stretch.0[column], b'.'))?)
}

use framemill::assets::Pinned;
use std::sync::mpsc::{Receiver, sync_channel};

struct Picture {
    stretches: Vec<Pinned<Stretch>>,
    light: f32,
}

fn take_picture(world: &Streamer, assets: &Assets, state: &State) -> Picture {
    let mut regions: Vec<_> = world.cover(assets).collect();
    regions.sort_by_key(|region| region.bounds().min().to_array()[0] as i64);
    let stretches = regions.iter().filter_map(|region| assets.pin(region.asset(0)?)).collect();
    Picture { stretches, light: state.light }
}

fn draw(pictures: Receiver<Picture>) {
    for picture in pictures.iter().step_by(100) {
        let blocks = picture.stretches.iter().flat_map(|stretch| stretch.0);
        println!("{:64} light {:.0}", String::from_iter(blocks.map(char::from)), picture.light);
    }
}

use framemill::assets::Event;
use std::time::Duration;

/// Digs a tunnel of 640 blocks, and returns the gold that was in it.
fn play(pool: &Pool, saves: &Path) -> Result<u32, BoxError> {
    let mut assets = game_assets(pool, saves);
    let speed = assets.load::<Speed>("speed.txt");
    let mut simulation = Simulation::new(assets.wait(&speed, &mut ())?.0)?;
    let mut state = State { fireflies: swarm(), ..State::default() };
    let mut world = endless_tunnel()?;
    let camera = world.add_observer(Observer::new([0.0, 0.0], 20.0, 30.0))?;
    let (sender, pictures) = sync_channel(1);
    let renderer = std::thread::spawn(move || draw(pictures));

    let mut gold = 0;
    while state.miner < 640.0 {
        let place = [state.miner, 0.0];
        world.move_observer(camera, place, [0.0, 0.0])?;
        world.update(&assets);
        assets.tick(&mut ());
        if pool.workers() == 0 {
            pool.pump(Duration::from_millis(2));
        }
        for event in assets.events() {
            if let Event::Failed { error, .. } | Event::SaveFailed { error, .. } = event {
                return Err(error.into());
            }
        }
        if world.is_ready(&assets, place, 1.0) {
            gold += u32::from(dig(&mut assets, state.miner)? == b'$');
            simulation.step(pool, &mut state)?;
            sender.send(take_picture(&world, &assets, &state))?;
        }
    }

    drop(sender);
    renderer.join().expect("drawing does not panic");
    assets.flush(&mut ())?;
    Ok(gold)
}

fn main() -> Result<(), BoxError> {
    let pool = framemill::pool();
    try_loops(&pool);
    try_graph(&pool)?;
    try_loading(&pool)?;
    try_streaming(&pool)?;
    let saves = std::env::temp_dir().join("tunnel");
    println!("{} gold; the tunnel is saved in {}", play(&pool, &saves)?, saves.display());
    Ok(())
}
