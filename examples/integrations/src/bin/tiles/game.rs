//! The game, which is the same on every platform.

use crate::level::{Level, LevelLoader, parse_tile_set};
use crate::player::Player;
use crate::screen::{MakeAtlas, Screen};
use framemill::Pool;
use framemill::assets::{AssetList, Assets, BoxError, Event, Folder, Group, Handle, Memory};
use std::time::Duration;

const LEVELS: [&str; 3] = ["levels/1.level", "levels/2.level", "levels/3.level"];
const BUDGET: u64 = 1 << 20;

enum Phase {
    Loading(Group),
    Playing(Player),
}

pub struct Game {
    pool: Pool,
    assets: Assets<Screen>,
    screen: Screen,
    level: Handle<Level>,
    /// Held until the next level is in, so that a tile set which both use is not read again.
    previous: Option<Handle<Level>>,
    phase: Phase,
    /// The coins and steps of each finished level.
    scores: Vec<(usize, usize)>,
    freed: Vec<String>,
}

fn load(assets: &Assets<Screen>, name: &str) -> (Handle<Level>, Phase) {
    let group = assets.load_group(&AssetList::new().with::<Level>(name), 0);
    (assets.load(name), Phase::Loading(group))
}

impl Game {
    pub fn new(folder: &str, screen: Screen) -> Self {
        let pool = framemill::pool();
        let assets = Assets::builder_for::<Screen>(&pool)
            .mount("", Folder::new(folder))
            .strict_names(true)
            .budget(Memory::Ram, BUDGET)
            .loader(LevelLoader)
            .loader_fn(parse_tile_set)
            .finisher(MakeAtlas)
            .build();
        let (level, phase) = load(&assets, LEVELS[0]);
        let scores = Vec::new();
        let freed = Vec::new();
        Self { pool, assets, screen, level, previous: None, phase, scores, freed }
    }

    /// Runs one frame, and returns whether there is another.
    pub fn frame(&mut self) -> Result<bool, BoxError> {
        if self.pool.workers() == 0 {
            self.pool.pump(Duration::from_millis(4));
        }
        self.assets.tick(&mut self.screen);
        for event in self.assets.events() {
            if let Event::Evicted { path, .. } = event {
                self.freed.push(path.to_string());
            }
        }
        match &mut self.phase {
            Phase::Loading(group) => {
                if let Some(error) = group.errors(&self.assets).next() {
                    return Err(error.clone().into());
                }
                self.screen.draw_loading(self.level.path(), group.progress(&self.assets));
                if let Some(level) = self.assets.get(&self.level) {
                    self.phase = Phase::Playing(Player { place: level.start, ..Player::default() });
                    // A released asset stays cached until room is short, unless we say.
                    if self.previous.take().is_some() {
                        self.assets.evict_unused();
                    }
                }
            }
            Phase::Playing(player) => {
                let level = self.assets.get(&self.level).ok_or("the level is gone")?;
                let tiles = self.assets.get(level.tiles).ok_or("the tile set is gone")?;
                let atlas = self.assets.get(level.atlas).ok_or("the atlas is gone")?;
                player.walk(level, tiles);
                self.screen.draw_level(level, atlas, player);
                if player.has_stopped {
                    self.scores.push((player.coins.len(), player.steps));
                    let Some(name) = LEVELS.get(self.scores.len()) else {
                        self.check_outcome();
                        return Ok(false);
                    };
                    let (level, phase) = load(&self.assets, name);
                    self.previous = Some(std::mem::replace(&mut self.level, level));
                    self.phase = phase;
                }
            }
        }
        Ok(true)
    }

    fn check_outcome(&mut self) {
        assert_eq!(self.scores, [(2, 14), (1, 14), (2, 13)]);
        // The meadow served two levels, and went once as rules and once as an atlas.
        assert_eq!(self.freed, [LEVELS[0], LEVELS[1], "tiles/meadow.tiles", "tiles/meadow.tiles"]);
        assert_eq!((self.assets.stats().resident, self.screen.atlases()), (3, 1));
        self.screen.present(format!("Won, with these coins and steps: {:?}", self.scores));
    }
}
