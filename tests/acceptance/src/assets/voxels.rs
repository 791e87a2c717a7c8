//! A world of generated chunks along one axis, which a player edits, and meshes that are made of them.

use super::rig::{MS, Rig};
use alloc::vec;
use alloc::vec::Vec;
use framemill_core::assets::sim::SimDisk;
use framemill_core::assets::{
    AssetsBuilder, BoxError, Bytes, Generator, Handle, Host, LoadContext,
};
use framemill_core::assets::{Memory, Request, Size};
use framemill_core::jobs::Pool;
use portable_atomic_util::Arc;
use spin::mutex::SpinMutex;

/// The bytes of a chunk that has not grown.
pub const CHUNK: u64 = 1000;
/// The bytes of a mesh.
pub const MESH: u64 = 100;

/// Its blocks all begin as the low byte of its position.
#[derive(Clone, Debug, PartialEq)]
pub struct Chunk(pub Vec<u8>);

impl Chunk {
    /// Sets the first block.
    pub fn dig(&mut self, block: u8) {
        self.0[0] = block;
    }
}

/// The first blocks of a chunk and of its two neighbours.
#[derive(Debug, PartialEq)]
pub struct Mesh(pub [u8; 3]);

/// The keys that a generator has run to its end for, in order.
#[derive(Clone, Debug, Default)]
pub struct Made(Arc<SpinMutex<Vec<i32>>>);

impl Made {
    /// Those since the last call.
    pub fn take(&self) -> Vec<i32> {
        core::mem::take(&mut self.0.lock())
    }
}

struct Terrain(Made);

impl Generator for Terrain {
    type Key = i32;
    type Asset = Chunk;

    async fn generate(&self, &at: &i32, cx: &mut LoadContext) -> Result<Chunk, BoxError> {
        if at == i32::MAX {
            return Err("the world ends here".into());
        }
        cx.reserve(Size::ram(CHUNK)).await?;
        let mut blocks = vec![0; CHUNK as usize];
        cx.pool().for_each(&mut blocks, 100, |block| *block = at as u8);
        self.0.0.lock().push(at);
        Ok(Chunk(blocks))
    }
}

struct Mesher;

impl Generator for Mesher {
    type Key = i32;
    type Asset = Mesh;

    async fn generate(&self, &at: &i32, cx: &mut LoadContext) -> Result<Mesh, BoxError> {
        let chunks = [at - 1, at, at + 1].map(|at| cx.load::<Chunk>(Request::generated(at)));
        let mut blocks = [0; 3];
        for (block, chunk) in blocks.iter_mut().zip(chunks) {
            *block = cx.value(chunk?).await?.0[0];
        }
        cx.reserve(Size::ram(MESH)).await?;
        Ok(Mesh(blocks))
    }
}

/// Adds the generators of chunks and meshes.
pub fn generated<H: Host>(builder: AssetsBuilder<H>, made: &Made) -> AssetsBuilder<H> {
    builder.generator(Terrain(made.clone())).generator(Mesher)
}

/// Adds what saves chunks and reads them back.
pub fn saved<H: Host>(builder: AssetsBuilder<H>) -> AssetsBuilder<H> {
    let builder = builder.loader_fn(|bytes: Bytes| Ok(Chunk(bytes.into_vec())));
    builder.saver(|chunk: &Chunk, _| Ok(chunk.0.clone()))
}

/// A rig whose chunks are saved on a disk of their own.
pub(crate) struct World {
    pub(crate) rig: Rig,
    pub(crate) saves: SimDisk,
    pub(crate) made: Made,
}

impl World {
    pub(crate) fn new(pool: Pool, budget: u64) -> Self {
        let made = Made::default();
        let set_up = |builder| saved(generated(builder, &made)).budget(Memory::Ram, budget);
        let rig = Rig::on(pool, &[], set_up);
        let saves = SimDisk::new(&rig.clock);
        saves.set_latency(MS);
        rig.assets.mounts().mount_sink("", saves.clone()).unwrap();
        Self { rig, saves, made }
    }

    pub(crate) fn chunk(&mut self, at: i32) -> Handle<Chunk> {
        let chunk = self.rig.assets.load(Request::generated(at));
        self.rig.wait(&chunk);
        chunk
    }

    pub(crate) fn dig(&mut self, at: i32, block: u8) -> Handle<Chunk> {
        let chunk = self.chunk(at);
        self.rig.assets.edit(&chunk, |chunk, _| chunk.dig(block)).unwrap();
        chunk
    }

    pub(crate) fn first_block(&mut self, at: i32) -> u8 {
        let chunk = self.chunk(at);
        self.rig.assets.get(&chunk).unwrap().0[0]
    }

    /// The first block in the file at `path`, if it has been saved.
    pub(crate) fn saved_block(saves: &SimDisk, path: &str) -> Option<u8> {
        let file = saves.files().remove(path)?;
        saves.files().insert(path, file.clone());
        Some(file[0])
    }
}
