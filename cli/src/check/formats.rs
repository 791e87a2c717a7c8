//! The formats that `check` knows, and the load of one file.

use super::findings::{Findings, extension};
use super::model;
use framemill::assets::{AssetPath, Assets, AssetsBuilder, Handle, Memory, Request, UntypedId};
use framemill::data::DataLoader;
use framemill::gltf::{GltfLoader, GltfSettings, Model};
use framemill::image::{Image, ImageLoader};
use framemill::texture::{Texture, TextureLoader};
use serde::de::IgnoredAny;

pub(super) fn add_loaders(builder: AssetsBuilder) -> AssetsBuilder {
    builder
        .loader(GltfLoader::new())
        .loader(ImageLoader::new())
        .loader(TextureLoader::new())
        // Only the game knows its own types, so these check the syntax alone.
        .loader(DataLoader::<IgnoredAny>::json())
        .loader(DataLoader::<IgnoredAny>::ron())
}

#[derive(Clone, Copy)]
pub(super) enum Format {
    Model,
    Image,
    Texture,
    Data,
}

impl Format {
    pub(super) fn of(path: &str) -> Option<Self> {
        match extension(path).as_str() {
            "gltf" | "glb" => Some(Self::Model),
            "png" | "jpg" | "jpeg" => Some(Self::Image),
            "ktx2" | "dds" => Some(Self::Texture),
            "json" | "ron" => Some(Self::Data),
            _ => None,
        }
    }

    pub(super) fn load(self, assets: &Assets, path: AssetPath) -> Load {
        let asset = match self {
            Self::Model => {
                Asset::Model(assets.load(Request::new(&path).settings(GltfSettings::everything())))
            }
            Self::Image => Asset::Image(assets.load(&path)),
            Self::Texture => Asset::Texture(assets.load(&path)),
            Self::Data => Asset::Data(assets.load(&path)),
        };
        Load { path, asset }
    }
}

pub(super) struct Load {
    path: AssetPath,
    asset: Asset,
}

enum Asset {
    Model(Handle<Model>),
    Image(Handle<Image>),
    Texture(Handle<Texture>),
    Data(Handle<IgnoredAny>),
}

impl Load {
    fn id(&self) -> UntypedId {
        match &self.asset {
            Asset::Model(handle) => handle.id().untyped(),
            Asset::Image(handle) => handle.id().untyped(),
            Asset::Texture(handle) => handle.id().untyped(),
            Asset::Data(handle) => handle.id().untyped(),
        }
    }

    /// Waits for the load to end, and adds what it shows to `findings`.
    pub(super) fn finish(self, assets: &mut Assets, findings: &mut Findings) {
        findings.checked += 1;
        let outcome = match &self.asset {
            Asset::Model(handle) => return model::finish(assets, &self.path, handle, findings),
            Asset::Image(handle) => assets.wait(handle, &mut ()).map(drop),
            Asset::Texture(handle) => assets.wait(handle, &mut ()).map(drop),
            Asset::Data(handle) => assets.wait(handle, &mut ()).map(drop),
        };
        match outcome {
            Ok(()) => {
                let asset = assets.explain(self.id()).expect("its handle is held");
                findings.add_size(&self.path, asset.size.get(Memory::Ram));
            }
            Err(error) => findings.add_failure(&self.path, &error),
        }
    }
}
