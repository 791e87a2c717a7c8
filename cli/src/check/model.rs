//! What a model adds to a check: its parts, and the faults that it loads in spite of.

use super::findings::{Findings, Kind};
use crate::warnings;
use framemill::assets::{AssetPath, Assets, ErrorKind, Handle, Memory, Request, UntypedId};
use framemill::gltf::{GltfSettings, Model};
use std::collections::HashSet;

pub(super) fn finish(
    assets: &mut Assets,
    path: &AssetPath,
    handle: &Handle<Model>,
    findings: &mut Findings,
) {
    let Err(error) = assets.wait(handle, &mut ()) else {
        return add_loaded(assets, path, handle, findings);
    };
    // A model fails with the first image that does. Loaded without its bad images, it lists them
    // all. That is not the first try, because it decodes a shared image again for each model.
    let settings = GltfSettings::everything().optional_textures(true);
    let lenient = assets.load(Request::<Model>::new(path).settings(settings));
    let is_about_images = assets.wait(&lenient, &mut ()).is_ok();
    let faults = findings.fault_count();
    if is_about_images {
        add_loaded(assets, path, &lenient, findings);
    }
    if findings.fault_count() == faults {
        // The second error is the telling one if the first was only that of an image.
        let second = assets.error(&lenient).filter(|_| error.kind() == ErrorKind::Dependency);
        findings.add_failure(path, second.unwrap_or(&error));
    }
}

fn add_loaded(assets: &Assets, path: &AssetPath, handle: &Handle<Model>, findings: &mut Findings) {
    let model = assets.get(handle).expect("it has loaded");
    for ignored in model.ignored() {
        // The list also has what is sound but not loaded. Only what is broken comes with a warning.
        if warnings::remove(&format!("{path}: ignored {ignored}")) {
            findings.add_fault(Kind::of_message(ignored.reason()), path, ignored.to_string());
        }
    }
    let mut ids = HashSet::<UntypedId>::from([handle.id().untyped()]);
    ids.extend(model.meshes().iter().map(|id| id.untyped()));
    ids.extend(model.images().iter().map(|id| id.untyped()));
    ids.extend(model.skins().iter().map(|id| id.untyped()));
    ids.extend(model.animations().iter().map(|id| id.untyped()));
    // An image in another file is counted as that file, and not again for each model that has it.
    let is_own = |name: &str| {
        name.strip_prefix(path.as_str())
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('#'))
    };
    let parts =
        ids.into_iter().filter_map(|id| assets.explain(id)).filter(|part| is_own(&part.path));
    findings.add_size(path, parts.map(|part| part.size.get(Memory::Ram)).sum());
}
