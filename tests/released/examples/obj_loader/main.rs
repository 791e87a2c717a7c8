//! Loaders of one's own, with a finish step: OBJ -> MTL -> PNG, uploaded to a make-believe GPU.
//! `cargo run --example obj_loader --features image -- [FILE.obj...]`

mod gpu;
mod wavefront;

use framemill::assets::{Assets, BoxError, Folder};
use framemill::image::ImageLoader;
use gpu::{Gpu, Mesh, MeshUpload, TextureUpload};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use wavefront::{MtlLoader, ObjLoader};

fn main() -> ExitCode {
    let mut files: Vec<PathBuf> = std::env::args_os().skip(1).map(Into::into).collect();
    if files.is_empty() {
        files.push(
            concat!(env!("CARGO_MANIFEST_DIR"), "/examples/obj_loader/assets/floor.obj").into(),
        );
    }
    let errors = files.iter().filter_map(|file| show(file).err());
    let failures = errors.inspect(|error| eprintln!("error: {error}")).count();
    ExitCode::from(u8::from(failures > 0))
}

fn show(file: &Path) -> Result<(), BoxError> {
    let (Some(folder), Some(name)) = (file.parent(), file.file_name().and_then(|at| at.to_str()))
    else {
        return Err(format!("{} is not the name of a file", file.display()).into());
    };
    let pool = framemill::pool();
    let mut assets = Assets::builder_for::<Gpu>(&pool)
        .mount("", Folder::new(folder))
        .loader(ObjLoader)
        .loader(MtlLoader)
        .loader(ImageLoader::new())
        .finisher(MeshUpload)
        .finisher(TextureUpload)
        .build();

    let mut commands = Vec::new();
    let mesh = assets.load::<Mesh>(name);
    let loaded = assets.wait(&mesh, &mut Gpu { commands: &mut commands })?;
    println!("{name}: {} triangles, drawn with {:?}", loaded.triangles, loaded.textures);
    println!("  loaded {:?} into {}", assets.load_order(&mesh), assets.stats().charged);

    assets.shutdown(&mut Gpu { commands: &mut commands });
    commands.iter().for_each(|command| println!("  {command}"));
    Ok(())
}
