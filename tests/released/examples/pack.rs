//! Makes a pack of a folder. `cargo xtask pack` runs this; a build script would do the same.

use framemill::assets::PackWriter;
use std::process::ExitCode;

/// Formats that are compressed already, or that play while they are read and so must be stored.
const STORED: &[&str] =
    &["png", "jpg", "jpeg", "webp", "ktx2", "ogg", "opus", "mp3", "flac", "wav", "mp4", "webm"];

fn main() -> ExitCode {
    let (flags, paths): (Vec<_>, Vec<_>) =
        std::env::args_os().skip(1).partition(|arg| arg == "--deflate");
    let [folder, target] = &paths[..] else {
        eprintln!("usage: cargo xtask pack [--deflate] DIR FILE");
        return ExitCode::from(2);
    };
    let deflate = move |path: &str| {
        let extension = path.rsplit('.').next().unwrap_or_default();
        !flags.is_empty() && !STORED.iter().any(|stored| stored.eq_ignore_ascii_case(extension))
    };
    match PackWriter::new().folder("", folder).and_then(|pack| pack.deflate(deflate).write(target))
    {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
