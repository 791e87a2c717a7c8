//! `--pose`: a picture of a model halfway through an animation.

use crate::flight::{PICTURE_SIZE, write_picture};
use framemill::Pool;
use framemill::assets::{Assets, BoxError, Request};
use framemill::gltf::{GltfSettings, Model, Pose};
use std::path::Path;

/// Draws the first of `models` that has an animation called `name`, and returns its path.
pub(crate) fn save<'a>(
    pool: &Pool,
    mut assets: Assets,
    models: &'a [String],
    name: &str,
    file: &Path,
) -> Result<&'a str, BoxError> {
    let mut others = Vec::new();
    for path in models {
        let handle = assets.load(Request::<Model>::new(path).settings(GltfSettings::everything()));
        assets.wait(&handle, &mut ())?;
        let model = assets.get(&handle).expect("it has loaded");
        let Some(animation) = model.animation(name).and_then(|id| assets.get(id)) else {
            let names = model.animations().iter().filter_map(|&id| assets.get(id)?.name());
            others.extend(names.map(String::from));
            continue;
        };
        let mut pose = Pose::new(model);
        pose.sample(animation, animation.duration() / 2.0);
        let size = PICTURE_SIZE.map(|side| 2 * side);
        write_picture(&city::portrait(pool, assets.shared(), model, &pose, size), file)?;
        return Ok(path);
    }
    others.sort();
    others.dedup();
    Err(format!("no model has an animation called {name:?}; they have {others:?}").into())
}
