//! A loader and a finisher that do what a [`File`] says, and record in each value what they saw.

use super::std::sync::{Mutex, MutexGuard};
use super::world::{File, Flaw, LABELS, Name, Pause, Variant, Version, World};
use crate::assets::{Assets, BoxError, Bytes, FinishContext, Finisher, LoadContext, Loader, Part};
use crate::assets::{Generator, Size, UntypedId};
use crate::jobs::Spawner;
use alloc::boxed::Box;
use alloc::string::ToString;
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::ops::Range;
use core::task::Poll;

/// A file is its version number, repeated. This range is one repeat, and no file is that short.
pub(super) const RANGE: Range<u64> = 2..4;

pub(super) fn encode(version: Version, len: u64) -> Vec<u8> {
    version.to_le_bytes().repeat(len as usize / 2)
}

fn decode(bytes: &[u8]) -> Version {
    Version::from_le_bytes([bytes[0], bytes[1]])
}

/// What the run, its loader and its finisher share.
#[derive(Default)]
pub(super) struct Records {
    pub(super) world: World,
    /// Handles and groups for the next loader that runs to drop.
    pub(super) to_drop: Vec<Box<dyn Send>>,
    pub(super) drops_in_decodes: u64,
    pub(super) decodes: u64,
    pub(super) generated: u64,
    pub(super) values_awaited: u64,
    pub(super) finishes: u64,
    pub(super) unloads: u64,
    /// The graphics memory of what has been finished and not unloaded.
    pub(super) gpu_in_use: u64,
}

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<Records>>);

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, Records> {
        self.0.lock().unwrap()
    }
}

/// What a value was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    Read {
        version: Version,
        further: Option<Version>,
    },
    /// Or edited.
    Inserted,
}

#[derive(Clone, Debug)]
pub(super) struct Data {
    pub(super) name: Name,
    pub(super) origin: Origin,
    /// Tells apart two values that were made from the same versions.
    pub(super) decode: u64,
    /// Its dependencies, and then its parts.
    pub(super) needs: Vec<UntypedId>,
    /// The origins of the first of those, whose values the loader awaited.
    pub(super) awaited: Vec<Origin>,
    pub(super) size: u64,
}

pub(super) struct Upload {
    pub(super) data: Data,
    /// The origin of each of `data.needs`, as the finisher saw it.
    pub(super) saw: Vec<Origin>,
    fails: bool,
    finish_polls: u8,
    unload_polls: u8,
}

/// The value that frames see, whichever type it has.
pub(super) fn shown(assets: &Assets, id: UntypedId) -> Option<&Data> {
    let finished = || assets.get::<Upload>(id.typed()).map(|upload| &upload.data);
    assets.get::<Data>(id.typed()).or_else(finished)
}

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Settings(pub(super) bool);

#[derive(Clone)]
pub(super) struct FileLoader {
    pub(super) shared: Shared,
    pub(super) spawner: Spawner,
}

impl FileLoader {
    /// Counts a decode, and drops what the run has left for it.
    fn begin(&self, version: Version) -> (File, u64) {
        let mut records = self.shared.lock();
        records.decodes += 1;
        records.drops_in_decodes += records.to_drop.len() as u64;
        records.to_drop.clear();
        (records.world.file(version).clone(), records.decodes)
    }
}

impl Generator for FileLoader {
    type Key = usize;
    type Asset = Data;

    async fn generate(&self, file: &usize, cx: &mut LoadContext) -> Result<Data, BoxError> {
        self.shared.lock().generated += 1;
        self.load(cx.read(&file.to_string()).await?, cx).await
    }
}

impl Loader for FileLoader {
    type Asset = Data;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Data, BoxError> {
        let version = decode(&bytes);
        let (file, decode_number) = self.begin(version);
        let variant = if cx.key::<usize>().is_some() {
            Variant::Generated
        } else if cx.settings::<Settings>()?.0 {
            Variant::WithSettings
        } else if bytes.len() as u64 == RANGE.end - RANGE.start {
            Variant::Range
        } else {
            Variant::Default
        };

        let mut needs = Vec::new();
        for &need in &file.needs {
            needs.push(if Name::of(need).is_finished() {
                cx.load::<Upload>(need.to_string())?.untyped()
            } else {
                cx.load::<Data>(need.to_string())?.untyped()
            });
        }
        cx.reserve(Size::ram(file.scratch)).await?;
        let mut awaited = Vec::new();
        for (&need, id) in file.needs.iter().zip(&needs).take(file.awaited) {
            awaited.push(if Name::of(need).is_finished() {
                cx.value::<Upload>(id.typed()).await?.data.origin
            } else {
                cx.value::<Data>(id.typed()).await?.origin
            });
            self.shared.lock().values_awaited += 1;
        }
        match file.pause {
            Some(Pause::Yield) => yield_once().await,
            Some(Pause::Job) => self.spawner.spawn(0, |_| ()).map_err(|_| "refused")?.await?,
            None => {}
        }
        let further = match file.further {
            Some(further) => Some(decode(&cx.read(&further.to_string()).await?)),
            None => None,
        };
        if let Some(optional) = file.optional {
            if Name::of(optional).is_finished() {
                cx.load_optional::<Upload>(optional.to_string())?;
            } else {
                cx.load_optional::<Data>(optional.to_string())?;
            }
        }
        cx.reserve(Size::ram(file.size)).await?;
        cx.set_size(Size::ram(file.size));

        let mut whole = Data {
            name: Name { file: file.number, variant, part: None },
            origin: Origin::Read { version, further },
            decode: decode_number,
            needs,
            awaited,
            size: file.size,
        };
        emit_parts(&file, &mut whole, cx).await?;
        if file.flaw == Some(Flaw::Decode) { Err("it is malformed".into()) } else { Ok(whole) }
    }
}

async fn emit_parts(file: &File, whole: &mut Data, cx: &mut LoadContext) -> Result<(), BoxError> {
    let first_need = whole.needs.first().copied();
    for (index, plan) in file.parts.iter().enumerate() {
        let Some(plan) = plan else { continue };
        cx.reserve(Size::ram(plan.size)).await?;
        let name = Name { part: Some(index), ..whole.name };
        let need = first_need.filter(|_| plan.has_need);
        let needs = need.into_iter().collect();
        let data = Data { name, needs, awaited: Vec::new(), size: plan.size, ..*whole };
        let mut part = Part::new(LABELS[index], data, Size::ram(plan.size));
        if let Some(need) = need {
            part = part.needs(need);
        }
        whole.needs.push(if name.is_finished() {
            cx.emit::<Upload, _>(part)?.untyped()
        } else {
            cx.emit::<Data, _>(part)?.untyped()
        });
    }
    Ok(())
}

async fn yield_once() {
    let mut has_yielded = false;
    let poll = poll_fn(|cx| {
        if has_yielded {
            return Poll::Ready(());
        }
        has_yielded = true;
        cx.waker().wake_by_ref();
        Poll::Pending
    });
    poll.await;
}

/// Moves a value's size from main memory to graphics memory.
pub(super) struct Uploader(pub(super) Shared);

impl Finisher<()> for Uploader {
    type Input = Data;
    type Asset = Upload;

    fn size(&self, data: &Data) -> Size {
        Size::gpu(data.size)
    }

    fn finish(
        &mut self,
        (): &mut (),
        data: Data,
        cx: &FinishContext<'_>,
    ) -> Result<Upload, BoxError> {
        let origin_of = |id: &UntypedId| {
            let finished = || cx.get::<Upload>(id.typed()).map(|upload| &upload.data);
            let need = cx.get::<Data>(id.typed()).or_else(finished);
            need.unwrap_or_else(|| panic!("a finisher ran before its dependency: {data:?}")).origin
        };
        let saw = data.needs.iter().map(origin_of).collect();

        let Origin::Read { version, .. } = data.origin else { unreachable!("inserts are plain") };
        let mut records = self.0.lock();
        let File { flaw, finish_polls, unload_polls, .. } = *records.world.file(version);
        let flaw = flaw.filter(|_| data.name.part.is_none());
        if flaw == Some(Flaw::Finish) {
            return Err("the device refused it".into());
        }
        records.finishes += 1;
        records.gpu_in_use += data.size;
        Ok(Upload { data, saw, fails: flaw == Some(Flaw::PollFinish), finish_polls, unload_polls })
    }

    fn poll_finish(&mut self, (): &mut (), upload: &mut Upload) -> Poll<Result<(), BoxError>> {
        let result = if upload.fails { Err("the upload failed".into()) } else { Ok(()) };
        count_down(&mut upload.finish_polls).map(|()| result)
    }

    fn poll_unload(&mut self, (): &mut (), upload: &mut Upload) -> Poll<()> {
        count_down(&mut upload.unload_polls)
    }

    fn unload(&mut self, (): &mut (), upload: Upload) {
        let mut records = self.0.lock();
        records.unloads += 1;
        records.gpu_in_use -= upload.data.size;
    }
}

fn count_down(polls: &mut u8) -> Poll<()> {
    if *polls == 0 {
        return Poll::Ready(());
    }
    *polls -= 1;
    Poll::Pending
}
