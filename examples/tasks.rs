//! A small game as a task list, made parallel by one line: `cargo run --release --example tasks`.

use framemill::tasks::{
    Context, Denied, Game, Stage, Task, TaskError, TaskList, Which, join_before,
};
use std::collections::VecDeque;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

const SIDE: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Player,
    PathFinder,
    Enemy,
    Status,
}

struct Chase;

impl Game for Chase {
    type Kind = Kind;
    /// Which cells are walls.
    type World = Vec<bool>;
    /// The status line.
    type Host = String;
    /// A bite.
    type Event = ();
}

fn neighbours(cell: usize) -> [usize; 4] {
    [1, SIDE, SIDE * SIDE - 1, SIDE * SIDE - SIDE].map(|step| (cell + step) % (SIDE * SIDE))
}

#[derive(Hash)]
struct Player {
    cell: usize,
    bites: u32,
}

impl Task<Chase> for Player {
    fn update(&mut self, cx: &mut Context<Chase>) -> Result<(), Denied> {
        let walls = cx.world()?;
        self.cell =
            neighbours(self.cell).into_iter().find(|&next| !walls[next]).unwrap_or(self.cell);
        Ok(())
    }

    fn event(&mut self, (): &(), _: &mut Context<Chase>) -> Result<(), Denied> {
        self.bites += 1;
        Ok(())
    }
}

/// Floods the whole map from the player, every frame.
#[derive(Default, Hash)]
struct PathFinder {
    steps: Vec<u32>,
    frontier: VecDeque<usize>,
}

impl Task<Chase> for PathFinder {
    fn update(&mut self, cx: &mut Context<Chase>) -> Result<(), Denied> {
        let walls = cx.world()?;
        let player = cx.get::<Player>(Which::Kind(Kind::Player))?;
        self.steps.clear();
        self.steps.resize(walls.len(), 0);
        self.frontier.extend(player.map(|player| player.cell));
        while let Some(cell) = self.frontier.pop_front() {
            for next in neighbours(cell) {
                if !walls[next] && self.steps[next] == 0 {
                    self.steps[next] = self.steps[cell] + 1;
                    self.frontier.push_back(next);
                }
            }
        }
        Ok(())
    }
}

/// Runs about at random.
#[derive(Hash)]
struct Enemy {
    cell: usize,
    whim: u32,
}

impl Task<Chase> for Enemy {
    fn update(&mut self, cx: &mut Context<Chase>) -> Result<(), Denied> {
        let walls = cx.world()?;
        let player = cx.get::<Player>(Which::Kind(Kind::Player))?;
        for _ in 0..100 {
            self.whim = self.whim.wrapping_mul(69_069).wrapping_add(1);
            let next = neighbours(self.cell)[(self.whim >> 30) as usize];
            self.cell = if walls[next] { self.cell } else { next };
        }
        if player.is_some_and(|player| player.cell == self.cell) {
            cx.send(Which::Kind(Kind::Player), ());
            cx.kill(cx.id());
        }
        Ok(())
    }
}

struct Status;

impl Task<Chase> for Status {
    fn update(&mut self, cx: &mut Context<Chase>) -> Result<(), Denied> {
        let exit =
            cx.get::<PathFinder>(Which::Kind(Kind::PathFinder))?.map_or(0, |map| map.steps[1]);
        let enemies = cx.count(Which::Kind(Kind::Enemy));
        *cx.host()? = format!("{enemies} enemies, exit in {exit} steps");
        Ok(())
    }
}

fn play(parallel: bool) -> Result<u64, TaskError> {
    let pool = framemill::pool();
    let mut tasks = TaskList::new(2000);
    let mut walls: Vec<bool> =
        (0..SIDE * SIDE).map(|cell| cell * cell % 1009 < 150 && cell > 1).collect();
    tasks.spawn(Kind::Player, Player { cell: 0, bites: 0 })?;
    let finder = tasks.spawn(Kind::PathFinder, PathFinder::default())?;
    for whim in 0..1500 {
        tasks.spawn(Kind::Enemy, Enemy { cell: whim as usize * 43, whim })?;
    }
    tasks.spawn(Kind::Status, Status)?;
    if parallel {
        tasks.set_async(finder, join_before(Kind::Status).reads(Kind::Player).reads_world())?;
    }

    let mut status = String::new();
    let mut hash = DefaultHasher::new();
    let began = Instant::now();
    tasks.start_report();
    for _ in 0..300 {
        tasks.run(&pool, Stage::UPDATE, &mut walls, &mut status)?;
        status.hash(&mut hash);
    }
    let time = began.elapsed();
    (tasks.get::<Player>(Which::All), tasks.get::<PathFinder>(finder)).hash(&mut hash);
    tasks.iter::<Enemy>(Which::All).for_each(|enemy| enemy.hash(&mut hash));
    let how = if parallel { "one line added" } else { "in order" };
    println!("{how}: state {:016x} in {time:.1?} ({status})", hash.finish());
    println!("{}\n", tasks.take_report().expect("it was started"));
    Ok(hash.finish())
}

fn main() -> Result<(), TaskError> {
    assert_eq!(play(false)?, play(true)?);
    Ok(())
}
