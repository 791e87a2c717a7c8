//! Chunks that know their last edit and count their own bytes, and meshes that are made of them.

use crate::assets::{AssetsBuilder, BoxError, Bytes, FinishContext, Finisher, Generator};
use crate::assets::{LoadContext, Loader, Request, Size};
use alloc::format;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub(super) const CHUNKS: usize = 10;
pub(super) const LARGEST_CHUNK: u64 = 100;
/// What a mesh takes before its upload. It is reserved before the chunks are awaited.
pub(super) const MESH: u64 = 30;

/// Names an edit. A chunk that has had none has 0.
pub(super) type Stamp = u16;

/// Even chunks have files, and odd ones are generated.
pub(super) fn chunk_request(at: usize) -> Request<Chunk> {
    if at.is_multiple_of(2) { Request::new(format!("maps/{at}")) } else { Request::generated(at) }
}

pub(super) fn chunks_of_mesh(at: usize) -> [usize; 2] {
    [at, (at + 1) % CHUNKS]
}

/// Its length is the chunk's size.
pub(super) fn encode(stamp: Stamp, size: u64) -> Vec<u8> {
    stamp.to_le_bytes().into_iter().cycle().take(size as usize).collect()
}

#[derive(Debug, Default)]
pub(super) struct Counts {
    /// The bytes of all the chunks that exist.
    pub(super) alive: AtomicU64,
    pub(super) edits_read_back: AtomicU64,
}

#[derive(Debug)]
pub(super) struct Chunk {
    pub(super) stamp: Stamp,
    size: u64,
    counts: Arc<Counts>,
}

impl Chunk {
    fn new(stamp: Stamp, size: u64, counts: &Arc<Counts>) -> Self {
        counts.alive.fetch_add(size, Relaxed);
        Self { stamp, size, counts: counts.clone() }
    }

    pub(super) fn change(&mut self, stamp: Stamp, size: u64) -> Size {
        *self = Self::new(stamp, size, &self.counts);
        Size::ram(size)
    }
}

impl Clone for Chunk {
    fn clone(&self) -> Self {
        Self::new(self.stamp, self.size, &self.counts)
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        self.counts.alive.fetch_sub(self.size, Relaxed);
    }
}

struct Chunks(Arc<Counts>);

impl Generator for Chunks {
    type Key = usize;
    type Asset = Chunk;

    async fn generate(&self, _: &usize, cx: &mut LoadContext) -> Result<Chunk, BoxError> {
        cx.reserve(Size::ram(LARGEST_CHUNK)).await?;
        Ok(Chunk::new(0, LARGEST_CHUNK, &self.0))
    }
}

impl Loader for Chunks {
    type Asset = Chunk;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Chunk, BoxError> {
        let stamp = Stamp::from_le_bytes([bytes[0], bytes[1]]);
        self.0.edits_read_back.fetch_add((stamp > 0).into(), Relaxed);
        cx.reserve(Size::ram(bytes.len() as u64)).await?;
        Ok(Chunk::new(stamp, bytes.len() as u64, &self.0))
    }
}

struct Vertices(Vec<Stamp>);

/// The stamps of its chunks.
pub(super) struct Mesh(pub(super) Vec<Stamp>);

struct Meshes;

impl Generator for Meshes {
    type Key = usize;
    type Asset = Vertices;

    async fn generate(&self, &at: &usize, cx: &mut LoadContext) -> Result<Vertices, BoxError> {
        cx.reserve(Size::ram(MESH)).await?;
        let mut stamps = Vec::new();
        for chunk in chunks_of_mesh(at).map(|at| cx.load(chunk_request(at))) {
            stamps.push(cx.value(chunk?).await?.stamp);
        }
        Ok(Vertices(stamps))
    }
}

impl Finisher<()> for Meshes {
    type Input = Vertices;
    type Asset = Mesh;

    fn size(&self, _: &Vertices) -> Size {
        Size::gpu(MESH)
    }

    fn finish(
        &mut self,
        (): &mut (),
        input: Vertices,
        _: &FinishContext<'_>,
    ) -> Result<Mesh, BoxError> {
        Ok(Mesh(input.0))
    }
}

pub(super) fn add_makers(builder: AssetsBuilder, counts: &Arc<Counts>) -> AssetsBuilder {
    builder
        .generator(Chunks(counts.clone()))
        .loader(Chunks(counts.clone()))
        .saver(|chunk: &Chunk, _| Ok(encode(chunk.stamp, chunk.size)))
        .generator(Meshes)
        .finisher(Meshes)
}
