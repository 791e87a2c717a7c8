//! Packs and loaders against files as real tools write them, and against damaged ones. Every test
//! runs under a memory cap. The pack tests call `zip`, `unzip` and `python3`.

#![cfg(test)]

mod archives;
mod capped;
mod characters;
mod damaged_files;
mod damaged_models;
mod data;
mod ends;
mod extensions;
mod fixtures;
mod fuzz;
mod ignoring;
mod images;
mod jpeg_framing;
mod models;
mod packs;
mod peer;
mod reserving;
mod scaling;
mod streamed;
mod textures;

use framemill::assets::{AssetError, Assets, AssetsBuilder, Bytes, Handle, MemorySource, Request};
use framemill::{Pool, PoolBuilder, gltf::GltfLoader, image::ImageLoader};

/// A manager with no workers, so that all it allocates is allocated on the test's thread.
struct Bench {
    assets: Assets,
    pool: Pool,
}

impl Bench {
    fn new(files: &[(&str, &[u8])]) -> Self {
        Self::with(files, |builder| builder)
    }

    fn with(files: &[(&str, &[u8])], more: impl FnOnce(AssetsBuilder) -> AssetsBuilder) -> Self {
        let pool = PoolBuilder::new().workers(0).build().unwrap();
        let source = files.iter().fold(MemorySource::new(), |all, (path, bytes)| {
            all.with(path, Bytes::from(bytes.to_vec()))
        });
        let builder = Assets::builder(&pool)
            .mount("", source)
            .loader(ImageLoader::new())
            .loader(GltfLoader::new());
        Self { assets: more(builder).build(), pool }
    }

    fn load<T: 'static>(&mut self, request: Request<T>) -> Result<Handle<T>, AssetError> {
        let handle = self.assets.load(request);
        self.assets.wait(&handle, &mut ())?;
        Ok(handle)
    }
}

#[track_caller]
fn assert_says<T>(result: Result<T, impl std::fmt::Display>, words: &str) {
    let text =
        result.err().unwrap_or_else(|| panic!("no error, but expected {words:?}")).to_string();
    assert!(text.contains(words), "{text:?} does not say {words:?}");
}

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(0x9e37_79b9);
        (self.0 >> 33) as usize % bound
    }

    /// Bytes that compress a little.
    fn bytes(&mut self, len: usize) -> Vec<u8> {
        (0..len).map(|_| self.below(16) as u8).collect()
    }

    /// The file cut short, or with a few bytes changed.
    fn damage(&mut self, file: &[u8]) -> Vec<u8> {
        let mut file = file.to_vec();
        match self.below(5) {
            0 => file.truncate(self.below(file.len())),
            count => (0..count).for_each(|_| {
                let at = self.below(file.len());
                file[at] = [0, 0xff, b'9', self.below(256) as u8][self.below(4)];
            }),
        }
        file
    }
}
