//! Finding and measuring the models under `--assets`.

use crate::progress::Progress;
use framemill::assets::{AssetError, Assets, BoxError, Handle, Pack, Request};
use framemill::gltf::{GltfSettings, Model};
use glam::Vec3;
use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

/// How many models load ahead of the one being measured.
const AHEAD: usize = 4;

/// The models in a folder or a pack, sorted, and the pack if it is one.
pub(crate) fn find(path: &Path) -> Result<(Vec<String>, Option<Pack>), BoxError> {
    let pack = path.is_file().then(|| Pack::open(path)).transpose()?;
    let mut files = match &pack {
        Some(pack) => pack.paths().map(String::from).collect(),
        None => walk(path)?,
    };
    files.retain(|file| {
        let name = file.rsplit('/').next().unwrap_or(file).to_ascii_lowercase();
        // On other systems' disks, macOS keeps a file's metadata in a twin that starts with `._`.
        !name.starts_with("._") && (name.ends_with(".gltf") || name.ends_with(".glb"))
    });
    files.sort();
    if files.is_empty() {
        return Err(format!("{} holds no .gltf or .glb file", path.display()).into());
    }
    Ok((files, pack))
}

fn walk(root: &Path) -> Result<Vec<String>, String> {
    let mut files = Vec::new();
    let mut seen = BTreeSet::new();
    let mut folders = VecDeque::from([(root.to_owned(), String::new())]);
    while let Some((folder, prefix)) = folders.pop_front() {
        let named = |error| format!("{}: {error}", folder.display());
        // Links may lead in a circle.
        if !seen.insert(fs::canonicalize(&folder).map_err(named)?) {
            continue;
        }
        for entry in fs::read_dir(&folder).map_err(named)? {
            let entry = entry.map_err(named)?;
            let name = format!("{prefix}{}", entry.file_name().to_string_lossy());
            match entry.path() {
                child if child.is_dir() => folders.push_back((child, name + "/")),
                _ => files.push(name),
            }
        }
    }
    Ok(files)
}

pub(crate) struct Measures {
    pub(crate) triangles: usize,
    pub(crate) images: usize,
    pub(crate) skins: usize,
    pub(crate) animations: usize,
    /// Summed over all the primitives.
    pub(crate) morph_targets: usize,
    pub(crate) ignored: Vec<String>,
    /// `None` if it has nothing to draw.
    pub(crate) size: Option<Vec3>,
}

impl Measures {
    fn of(assets: &Assets, model: &Model) -> Self {
        let meshes = || model.meshes().iter().filter_map(|&mesh| assets.get(mesh));
        let primitives = meshes().flat_map(|mesh| mesh.primitives());
        let size = model.bounds().map(|[low, high]| Vec3::from(high) - Vec3::from(low));
        Self {
            triangles: meshes().map(|mesh| mesh.triangle_count()).sum(),
            images: model.images().iter().filter_map(|&image| assets.get(image)).count(),
            skins: model.skins().iter().filter_map(|&skin| assets.get(skin)).count(),
            animations: model.animations().iter().filter_map(|&id| assets.get(id)).count(),
            morph_targets: primitives.map(|part| part.morph_targets().len()).sum(),
            ignored: model.ignored().iter().map(|item| item.name().into()).collect(),
            size: size.filter(|size| size.is_finite()),
        }
    }
}

/// Loads each model once. One that fails comes with its handle, so that it can be watched.
pub(crate) fn measure(
    assets: &mut Assets,
    paths: &[String],
    settings: GltfSettings,
    quiet: bool,
) -> Vec<Result<Measures, (AssetError, Handle<Model>)>> {
    let progress = Progress::new("measuring the models", paths.len(), quiet);
    let mut results = Vec::new();
    let mut loading = VecDeque::new();
    loop {
        let next = paths[results.len() + loading.len()..].iter().take(AHEAD - loading.len());
        loading
            .extend(next.map(|path| assets.load(Request::<Model>::new(path).settings(settings))));
        let Some(handle) = loading.pop_front() else { return results };
        let loaded = assets.wait(&handle, &mut ()).map(drop);
        results.push(match loaded {
            Err(error) => Err((error, handle)),
            Ok(()) => Ok(Measures::of(assets, assets.get(&handle).expect("it has loaded"))),
        });
        progress.advance();
    }
}
