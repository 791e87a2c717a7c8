//! Loads KTX2 and DDS files whole, and prints a line of JSON for each.
//!
//! `cargo run --release --all-features --example texture_info -- FILE...`

use framemill::Pool;
use framemill::assets::{Assets, BoxError, Folder};
use framemill::texture::{Texture, TextureLoader};
use serde_json::{Value, json};
use std::path::Path;
use std::process::ExitCode;

fn describe(pool: &Pool, path: &Path) -> Result<Value, BoxError> {
    let name = path.file_name().and_then(|name| name.to_str()).ok_or("it has no name in UTF-8")?;
    let folder = Folder::new(Path::new(".").join(path.parent().unwrap_or(path)));
    let mut assets = Assets::builder(pool).mount("", folder).loader(TextureLoader::new()).build();
    let texture = assets.load::<Texture>(name);
    let texture = assets.wait(&texture, &mut ())?;
    Ok(json!({
        "format": texture.format().name(),
        "width": texture.width(),
        "height": texture.height(),
        "levels": texture.levels().len(),
        "layers": texture.layers(),
        "bytes": texture.byte_length(),
    }))
}

fn main() -> ExitCode {
    let paths: Vec<_> = std::env::args_os().skip(1).collect();
    if paths.is_empty() {
        eprintln!("usage: texture_info FILE...");
        return ExitCode::from(2);
    }
    let pool = framemill::pool();
    // A file that does not load is a finding like any other, and so is not a failure of this program.
    for path in paths.iter().map(Path::new) {
        let mut line =
            describe(&pool, path).unwrap_or_else(|error| json!({ "error": error.to_string() }));
        line["path"] = path.to_string_lossy().into();
        println!("{line}");
    }
    ExitCode::SUCCESS
}
