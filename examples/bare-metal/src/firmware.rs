//! The main loop.

use crate::board;
use crate::robot::{Maze, Robot};
use alloc::{boxed::Box, string::String};
use core::{error::Error, time::Duration};
use cortex_m_semihosting::hprintln;
use embedded_alloc::TlsfHeap;
use framemill::assets::{Assets, Memory, Pack};
use framemill::jobs::{Config, Pool};
use framemill::{graph::Graph, tasks::Stage, tasks::TaskList};

static PACK: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/assets.pak"));

#[global_allocator]
static HEAP: TlsfHeap = TlsfHeap::empty();

#[cortex_m_rt::entry]
fn main() -> ! {
    board::start(&HEAP);
    board::exit(play().inspect_err(|error| hprintln!("error: {}", error)).is_ok())
}

fn play() -> Result<(), Box<dyn Error>> {
    let empty_heap = HEAP.free();
    let pool =
        Pool::single_threaded(board::now, Config::new().background_capacity(8).queue_capacity(8));
    let mut assets =
        Assets::builder(&pool).mount("", Pack::new(PACK)?).budget(Memory::Ram, 4096).build();

    let mut graph = Graph::builder();
    let maze_key = graph.key::<Maze>("maze");
    let tasks_key = graph.key::<TaskList<Maze>>("tasks");
    let coins_key = graph.key::<usize>("coins");
    graph.node("robots").run_on_caller(
        (tasks_key.write(), maze_key.write()),
        |pool, (tasks, maze)| {
            tasks.run(pool, Stage::UPDATE, maze, &mut ()).expect("the robots run in order");
        },
    );
    graph.node("score").after("robots").run(
        (maze_key.read(), coins_key.write()),
        |pool, (maze, coins)| {
            let count = |cells: &[u8]| cells.iter().filter(|&&cell| cell == b'o').count();
            *coins = pool.reduce(&maze.cells, 64, count, |a, b| a + b);
        },
    );
    let mut graph = graph.build()?;

    for path in ["level-1.txt", "level-2.txt"] {
        let level = assets.load::<String>(path);
        let text = loop {
            // With no workers, decoding runs only here.
            pool.pump(Duration::from_millis(2));
            assets.tick(&mut ());
            if let Some(error) = assets.error(&level) {
                return Err(error.clone().into());
            }
            if let Some(text) = assets.get(&level) {
                break text;
            }
        };
        let stride = text.find('\n').ok_or("the level has one line")? + 1;
        let (mut maze, mut tasks) =
            (Maze { cells: text.as_bytes().into(), stride }, TaskList::new(4));
        for (at, _) in text.match_indices('@') {
            tasks.spawn(0, Robot { at })?;
        }
        let mut frames = 0;
        let mut coins = usize::MAX;
        while coins > 0 {
            let frame = graph.frame().lend(maze_key, &mut maze).lend(tasks_key, &mut tasks);
            frame.lend(coins_key, &mut coins).run(&pool)?;
            frames += 1;
        }
        hprintln!("{}{} cleared in {} frames", str::from_utf8(&maze.cells)?, path, frames);
        hprintln!("heap in use: {} bytes", empty_heap - HEAP.free());
    }
    Ok(())
}

#[panic_handler]
fn panic(panic: &core::panic::PanicInfo<'_>) -> ! {
    hprintln!("{}", panic);
    board::exit(false)
}
