//! Packs `assets/`, for the firmware to embed.

use framemill::assets::PackWriter;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=assets");
    let target = std::path::Path::new(&std::env::var("OUT_DIR")?).join("assets.pak");
    Ok(PackWriter::new().folder("", "assets")?.deflate(|_| true).write(target)?)
}
