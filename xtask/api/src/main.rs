//! Prints the public items of the crate whose rustdoc JSON is given first. The other files describe
//! the crates that it refers to. Auto traits are kept, since losing `Send` breaks users as surely as
//! losing a method.

mod closed;
mod paths;

use paths::PublicPaths;
use rustdoc_types::Crate;
use std::error::Error;
use std::fs;

fn read_crate(file: &str) -> Result<Crate, Box<dyn Error>> {
    let json = fs::read(file).map_err(|error| format!("reading {file}: {error}"))?;
    Ok(serde_json::from_slice(&json)?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let files: Vec<String> = std::env::args().skip(1).collect();
    let listed = files.first().ok_or("usage: xtask-api RUSTDOC_JSON [OTHER_RUSTDOC_JSON...]")?;
    let mut paths = PublicPaths::default();
    for file in &files {
        paths.learn(&read_crate(file)?);
    }
    let mut krate = read_crate(listed)?;
    paths.rewrite(&mut krate);

    // `public_api` reads only from a file.
    let rewritten = tempfile::NamedTempFile::new()?;
    fs::write(&rewritten, serde_json::to_vec(&krate)?)?;
    let builder = public_api::Builder::from_rustdoc_json(rewritten.path());
    for item in builder.omit_blanket_impls(true).build()?.items() {
        let line = item.to_string();
        // Nobody can name these two on stable Rust.
        if !line.contains("::Freeze for") && !line.contains("::UnsafeUnpin for") {
            println!("{line}");
        }
    }
    for line in closed::lines(&krate) {
        println!("{line}");
    }
    Ok(())
}
