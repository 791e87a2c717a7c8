//! Flies over a streamed city on the desktop: `cargo run --release -p city -- --help`.

mod flight;
mod generate;
mod options;
mod plan;
mod posing;
mod progress;
mod summary;
mod survey;

use city::{Game, layout::MOUNT};
use flight::Flight;
use framemill::assets::{Assets, BoxError, Folder, Memory, MemorySource, Pack};
use framemill::gltf::GltfSettings;
use framemill::{Pool, PoolBuilder};
use options::{Options, USAGE};
use serde_json::json;
use std::io::Write;
use std::path::Path;
use std::process::ExitCode;
use summary::Summary;

/// How many events of each thread `--trace` keeps: those of a few thousand frames.
const TRACE_EVENTS: usize = 1 << 16;

fn main() -> ExitCode {
    if log::set_logger(&progress::Warnings).is_ok() {
        log::set_max_level(log::LevelFilter::Warn);
    }
    let parsed = Options::parse().map_err(BoxError::from).and_then(|options| {
        let found = options.assets.as_deref().map(survey::find).transpose();
        Ok((found.map_err(|error| format!("--assets: {error}"))?.unwrap_or_default(), options))
    });
    let ((models, pack), options) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            eprintln!("error: {error}\nRun with --help to see the options.");
            return ExitCode::from(2);
        }
    };
    let all_loaded = run(&options, models, pack).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        false
    });
    if all_loaded { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run(options: &Options, models: Vec<String>, pack: Option<Pack>) -> Result<bool, BoxError> {
    if options.help {
        return print(USAGE).map(|()| true);
    }
    let workers = options.workers.map(|workers| workers as usize);
    let pool =
        workers.into_iter().fold(PoolBuilder::new(), PoolBuilder::workers).pin(true).build()?;
    if let Some(folder) = &options.generate {
        return generate::write_all(&pool, folder, options.json).map(|()| true);
    }

    let folder =
        |path: &Path| if options.watch { Folder::new(path).watch() } else { Folder::new(path) };
    let builder = Assets::builder(&pool).budget(Memory::Ram, options.budget_mib << 20);
    let builder = match (pack, &options.assets) {
        (Some(pack), _) => builder.mount("", pack),
        (None, Some(path)) => builder.mount("", folder(path)),
        (None, None) => builder,
    };
    if options.list {
        return list(Game::assets(builder), &models);
    }
    if let (Some(name), Some(file)) = (&options.pose, &options.png) {
        let path = posing::save(&pool, Game::assets(builder), &models, name, file)?;
        return print(format_args!("{path} is in {}", file.display())).map(|()| true);
    }
    let regions = MemorySource::new();
    let builder = builder.mount(MOUNT, folder(&generate::cached(&pool, options.json)?));
    let game = Game::new(Game::assets(builder.mount(MOUNT, regions.clone())))?;
    let summary = Summary { workers: pool.workers(), ..Summary::default() };
    fly(&pool, Flight { pool: &pool, options, game, summary, models, regions, broken: Vec::new() })
}

fn fly(pool: &Pool, mut flight: Flight<'_>) -> Result<bool, BoxError> {
    let options = flight.options;
    if options.assets.is_some() {
        flight.plan();
    }
    if options.trace.is_some() {
        pool.trace().start(TRACE_EVENTS);
    }
    flight.fly();
    if let Some(file) = &options.trace {
        pool.trace().stop();
        std::fs::write(file, pool.trace().export())
            .map_err(|error| format!("{}: {error}", file.display()))?;
    }
    flight.settle();
    options.png.as_deref().map(|file| flight.save(file)).transpose()?;

    let Flight { game, summary, .. } = &mut flight;
    summary.failed().for_each(|error| eprintln!("error: {error}"));
    match options.png.as_ref().filter(|_| !options.json) {
        Some(file) => {
            print(format_args!("{}picture        {}", summary.text(game)?, file.display()))?
        }
        None => print(summary.json(game))?,
    }
    let all_loaded = summary.failures.is_empty();
    options.png.as_deref().filter(|_| options.watch).map(|file| flight.watch(file)).transpose()?;
    Ok(all_loaded)
}

fn list(mut assets: Assets, models: &[String]) -> Result<bool, BoxError> {
    let results = survey::measure(&mut assets, models, GltfSettings::everything(), true);
    for (path, result) in models.iter().zip(&results) {
        print(match result {
            Ok(model) => json!({
                "path": path,
                "triangles": model.triangles,
                "images": model.images,
                "skins": model.skins,
                "animations": model.animations,
                "morph_targets": model.morph_targets,
                "ignored": model.ignored,
            }),
            Err((error, _)) => json!({"path": path, "error": error.to_string()}),
        })?;
    }
    Ok(results.iter().all(Result::is_ok))
}

/// Prints a line. A reader that has gone, such as `head`, is no error.
fn print(line: impl std::fmt::Display) -> Result<(), BoxError> {
    match writeln!(std::io::stdout(), "{line}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
