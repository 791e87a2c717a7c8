//! Writes the city's own files: PNG textures, glTF models and the regions that place them.

mod models;
mod paint;
mod shape;

pub(crate) use paint::shrink;

use crate::plan::Catalogue;
use crate::progress::Progress;
use city::layout::{self, GROUND_SIDES, LIVERIES, LOT};
use framemill::Pool;
use framemill::assets::BoxError;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

/// A digest of the code that makes the files, so that old ones are not used with new code.
fn version() -> String {
    let sources = [
        include_str!("mod.rs"),
        include_str!("models.rs"),
        include_str!("paint.rs"),
        include_str!("shape.rs"),
        include_str!("../plan.rs"),
        include_str!("../../../layout.rs"),
    ];
    format!(
        "{:08x}",
        sources.concat().bytes().fold(0, |hash, byte| layout::random(hash, byte.into()))
    )
}

/// The folder under `target/` that holds the files, which are made if it is not there.
pub(crate) fn cached(pool: &Pool, quiet: bool) -> Result<PathBuf, BoxError> {
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).ok_or("no checkout")?;
    let target =
        std::env::var_os("CARGO_TARGET_DIR").map_or(checkout.join("target"), PathBuf::from);
    let folder = target.join("city").join(version());
    if !folder.is_dir() {
        // It appears whole or not at all, also when two runs start at once.
        let draft = folder.with_extension(std::process::id().to_string());
        write_all(pool, &draft, quiet)?;
        if let Err(error) = fs::rename(&draft, &folder) {
            fs::remove_dir_all(&draft)?;
            if !folder.is_dir() {
                return Err(format!("{}: {error}", folder.display()).into());
            }
        }
    }
    Ok(folder)
}

pub(crate) fn write_all(pool: &Pool, folder: &Path, quiet: bool) -> Result<(), BoxError> {
    let write = |path: &str, bytes: &[u8]| -> Result<(), BoxError> {
        let file = folder.join(path);
        let written = fs::create_dir_all(file.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&file, bytes));
        Ok(written.map_err(|error| format!("{}: {error}", file.display()))?)
    };
    let texture = |name: String, paint: &dyn Fn(f32, f32) -> paint::Color| {
        write(&format!("textures/{name}.png"), &encode_png(&paint::square(64, paint), 64)?)
    };
    texture("roof".into(), &paint::roof)?;
    for style in 0..paint::WALLS.len() as u32 {
        texture(format!("facade_{style}"), &paint::facade(style))?;
    }
    for style in 0..paint::AWNINGS.len() as u32 {
        texture(format!("shop_{style}"), &paint::shop(style))?;
    }

    let make = |kind: &str, count: u32, shape: fn(u32) -> shape::Shape| {
        let each = (0..count).map(|index| {
            let (gltf, bin) = shape(index).to_gltf(&format!("{kind}_{index}"));
            let path = layout::model_path(kind, index);
            write(&path, &gltf)?;
            write(&path.replace(".gltf", ".bin"), &bin).map(|()| format!("../{path}"))
        });
        each.collect::<Result<Vec<_>, _>>()
    };
    make("car", LIVERIES, models::car)?;
    make("balloon", LIVERIES, models::balloon)?;
    make("fountain", 1, |_| models::fountain())?;
    make("tree", crate::plan::TREES, models::tree)?;
    let buildings =
        make("building", 48, models::building)?.into_iter().map(|path| (path, 0.95 * LOT));
    let catalogue = Catalogue { buildings: buildings.collect(), ..Catalogue::default() };

    let region = |cell: [u32; 2]| {
        write(&layout::region_path(cell), &catalogue.region_file(cell))?;
        let mut side = GROUND_SIDES[2];
        let mut pixels = paint::square(side, paint::ground(cell));
        for level in (0..3).rev() {
            if side > GROUND_SIDES[level] {
                pixels = shrink(&pixels, side as usize, (side / GROUND_SIDES[level]) as usize);
                side = GROUND_SIDES[level];
            }
            write(&layout::ground_path(cell, level), &encode_png(&pixels, side as usize)?)?;
        }
        Ok(())
    };
    let cells: Vec<_> = layout::regions().collect();
    let (progress, failure) =
        (Progress::new("generating the city", cells.len(), quiet), OnceLock::new());
    pool.for_each(&cells, 1, |&cell| {
        if let Err(error) = region(cell) {
            failure.get_or_init(|| error);
        }
        progress.advance();
    });
    failure.into_inner().map_or(Ok(()), Err)
}

pub(crate) fn encode_png(pixels: &[[u8; 3]], width: usize) -> Result<Vec<u8>, png::EncodingError> {
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, (pixels.len() / width) as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.set_filter(png::Filter::Up);
    encoder.write_header()?.write_image_data(pixels.as_flattened())?;
    Ok(file)
}
