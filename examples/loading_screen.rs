//! A progress bar over a level whose contents are found as it loads, while the next level is
//! prefetched. `cargo run --example loading_screen`

use framemill::assets::sim::{SimClock, SimDisk};
use framemill::assets::{
    AssetId, AssetList, Assets, BoxError, Bytes, LoadContext, Loader, decode_text,
};
use std::io::Write;
use std::time::Duration;

const FRAME: Duration = Duration::from_millis(16);

/// A file that names a model on each line.
struct Level {
    models: Vec<AssetId<Bytes>>,
}

struct LevelLoader;

impl Loader for LevelLoader {
    type Asset = Level;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Level, BoxError> {
        let models =
            decode_text(&bytes)?.lines().map(|name| cx.load(name)).collect::<Result<_, _>>()?;
        Ok(Level { models })
    }
}

/// Stands in for `Folder::new("assets")`, and is slow enough to watch.
fn slow_disk() -> SimDisk {
    let disk = SimDisk::new(&SimClock::new());
    disk.set_bandwidth(10_000_000);
    disk.declare(|path| {
        [".model", ".ogg"].iter().any(|end| path.ends_with(end)).then_some(400_000)
    });
    for level in ["harbour", "castle"] {
        let models: String = (0..30).map(|model| format!("{level}/{model}.model\n")).collect();
        disk.files().insert(&format!("{level}.level"), models);
    }
    disk
}

fn main() -> Result<(), BoxError> {
    let pool = framemill::pool();
    let disk = slow_disk();
    let mut assets = Assets::builder(&pool).mount("", disk.clone()).loader(LevelLoader).build();

    let list = AssetList::new().with::<Level>("harbour.level").with::<Bytes>("gulls.ogg");
    let harbour = assets.load_group(&list, 0);
    let mut stdout = std::io::stdout();
    while !harbour.is_done(&assets) {
        std::thread::sleep(FRAME);
        disk.advance(FRAME);
        pool.pump(Duration::from_millis(4));
        assets.tick(&mut ());

        let progress = harbour.progress(&assets);
        write!(
            stdout,
            "\r[{:<40}] {:3.0}%",
            "#".repeat((progress * 40.0) as usize),
            progress * 100.0
        )?;
        stdout.flush()?;
    }
    if let Some(error) = harbour.errors(&assets).next() {
        return Err(error.clone().into());
    }
    let level = assets.load::<Level>("harbour.level");
    let models = assets.get(&level).map_or(0, |level| level.models.len());
    println!("\nThe harbour has {models} models in {}.", harbour.size(&assets));

    // It loads behind the game, if there is room, and is then ready as soon as it is asked for.
    let _next = assets.prefetch(&AssetList::new().with::<Level>("castle.level"), 0);
    assets.wait_until_idle(&mut ())?;
    let castle = assets.load::<Level>("castle.level");
    println!("The castle is {:?}.", assets.state(&castle));
    Ok(())
}
