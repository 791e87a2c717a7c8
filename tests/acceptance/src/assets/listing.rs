//! The files in a folder.

use super::rig::Rig;
use crate::{Backend, Case, cases};
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use framemill_core::assets::{
    BoxError, Bytes, ErrorKind, LoadContext, Loader, MemorySource, Mounts,
};
use framemill_core::assets::{Read, Source};

pub(crate) const CASES: &[Case] = cases![folders_can_be_listed, a_folder_loads_by_extension];

fn source(paths: &[&str], text: &'static str) -> MemorySource {
    paths.iter().fold(MemorySource::new(), |files, path| files.with(path, text))
}

fn list(mounts: &Mounts, folder: &str) -> Vec<String> {
    mounts.list(folder).unwrap().iter().map(ToString::to_string).collect()
}

struct Unlisted;

impl Source for Unlisted {
    fn read(&self, _: Read) {}
}

fn folders_can_be_listed(backend: &dyn Backend) {
    let base =
        [("maps/b", "base"), ("maps/deep/c", "base"), ("maps/rock", "base"), ("maps2/x", "")];
    let mut rig = Rig::new(backend, &base);
    let mounts = rig.assets.mounts().clone();
    mounts.mount("", source(&["maps/b", "maps/a", "maps/Rock", "top"], "mod")).unwrap();
    mounts.mount("maps/deep", source(&["d"], "inner")).unwrap();
    mounts.mount("music", source(&["theme"], "")).unwrap();

    let maps = ["maps/Rock", "maps/a", "maps/b", "maps/deep/c", "maps/deep/d"];
    for spelling in ["maps", "/maps/", r"music\..\maps", "MAPS"] {
        assert_eq!(list(&mounts, spelling), maps, "{spelling}");
    }
    assert_eq!(list(&mounts, "maps/deep"), maps[3..]);
    assert_eq!(list(&mounts, "")[5..], ["maps2/x", "music/theme", "top"]);
    for missing in ["map", "top", "maps/deep/d"] {
        assert_eq!(mounts.list(missing).unwrap_err().kind(), ErrorKind::NotFound, "{missing}");
    }
    assert_eq!(mounts.list("../maps").unwrap_err().kind(), ErrorKind::InvalidName);

    let all = rig.assets.load_folder::<String>("maps", 0).unwrap();
    rig.settle();
    let texts = all.members().iter().map(|id| rig.assets.get::<String>(id.typed()).unwrap());
    assert!(texts.eq(["mod", "mod", "mod", "base", "inner"]));

    mounts.mount("maps/online", Unlisted).unwrap();
    let error = mounts.list("maps").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    let expected = r#"maps: in the mount at "maps/online": this source cannot list its files"#;
    assert_eq!(error.to_string(), expected);
    assert_eq!(list(&mounts, "music"), ["music/theme"]);
}

struct Lengths;

impl Loader for Lengths {
    type Asset = usize;

    fn extensions(&self) -> &[&str] {
        &["ogg"]
    }

    async fn load(&self, bytes: Bytes, _: &mut LoadContext) -> Result<usize, BoxError> {
        Ok(bytes.len())
    }
}

fn a_folder_loads_by_extension(backend: &dyn Backend) {
    let files = [("music/a.ogg", "1"), ("music/B.OGG", "22"), ("music/licence.txt", "333")];
    let mut rig = Rig::with(backend, &files, |builder| builder.loader(Lengths));
    let music = rig.assets.server().load_folder::<usize>("music", 0).unwrap();
    rig.settle();
    assert!(
        music
            .members()
            .iter()
            .map(|id| rig.assets.get::<usize>(id.typed()))
            .eq([Some(&2), Some(&1)])
    );

    let no_loader = rig.assets.load_folder::<f32>("music", 0).unwrap();
    rig.settle();
    assert_eq!(no_loader.errors(&rig.assets).count(), 3);
}
