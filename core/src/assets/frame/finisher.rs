//! The step of a load that needs the engine: an upload to the GPU, and its undoing.

use super::store::{Local, Store};
use crate::assets::machine::protocol::Value;
use crate::assets::{AssetId, AssetPath, BoxError, Size};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::any::{Any, TypeId};
use core::fmt;
use core::ops::{Index, IndexMut};
use core::task::Poll;

/// Names what a tick lends to [`Finisher`]s. The lent type may itself borrow:
///
/// ```
/// # use framemill_core::assets::Host;
/// # struct Device; struct Encoder;
/// struct Gpu<'frame> {
///     device: &'frame Device,
///     encoder: &'frame mut Encoder,
/// }
///
/// impl Host for Gpu<'static> {
///     type Lent<'frame> = Gpu<'frame>;
/// }
/// ```
pub trait Host: 'static {
    /// The type that [`Assets::tick`](crate::assets::Assets::tick) takes.
    type Lent<'frame>;
}

impl Host for () {
    type Lent<'frame> = ();
}

/// Makes an asset out of what a [`Loader`](crate::assets::Loader) decoded, on the ticking thread, and
/// takes it apart again. Neither it nor the asset need be `Send`.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// struct Gpu { shaders: u32 }
/// struct Shader;
/// struct Compile;
///
/// impl Host for Gpu {
///     type Lent<'frame> = Gpu;
/// }
///
/// impl Finisher<Gpu> for Compile {
///     type Input = String;
///     type Asset = Shader;
///
///     fn size(&self, _source: &String) -> Size {
///         Size::gpu(4096)
///     }
///
///     fn finish(&mut self, gpu: &mut Gpu, _: String, _: &FinishContext) -> Result<Shader, BoxError> {
///         gpu.shaders += 1;
///         Ok(Shader)
///     }
///
///     fn unload(&mut self, gpu: &mut Gpu, _: Shader) {
///         gpu.shaders -= 1;
///     }
/// }
///
/// # let files = MemorySource::new().with("sky.wgsl", "fn main() {}");
/// let mut assets = Assets::builder_for::<Gpu>(&pool).mount("", files).finisher(Compile).build();
/// let mut gpu = Gpu { shaders: 0 };
/// let sky = assets.load::<Shader>("sky.wgsl");
/// assets.wait(&sky, &mut gpu)?;
/// assert_eq!(gpu.shaders, 1);
/// assets.shutdown(&mut gpu);
/// assert_eq!(gpu.shaders, 0);
/// # Ok::<(), BoxError>(())
/// ```
pub trait Finisher<H: Host>: 'static {
    /// What it takes: the asset type of some loader.
    type Input: Send + 'static;
    /// What it makes: the type to request.
    type Asset: 'static;

    /// The memory that the asset will take. It is charged before [`finish`](Self::finish), and
    /// the input's charge is released after.
    fn size(&self, input: &Self::Input) -> Size;

    /// Makes the asset. All that the loader required is ready, and can be read through `cx`.
    fn finish(
        &mut self,
        host: &mut H::Lent<'_>,
        input: Self::Input,
        cx: &FinishContext<'_>,
    ) -> Result<Self::Asset, BoxError>;

    /// Called after `finish` and then once a tick until it is ready, for an upload that takes
    /// several. If it fails, or the load is cancelled meanwhile, the asset is unloaded.
    fn poll_finish(
        &mut self,
        host: &mut H::Lent<'_>,
        asset: &mut Self::Asset,
    ) -> Poll<Result<(), BoxError>> {
        let _ = (host, asset);
        Poll::Ready(Ok(()))
    }

    /// Called once a tick until it is ready, before `unload`: to wait for frames in flight, say.
    /// The asset stays charged meanwhile.
    fn poll_unload(&mut self, host: &mut H::Lent<'_>, asset: &mut Self::Asset) -> Poll<()> {
        let _ = (host, asset);
        Poll::Ready(())
    }

    /// Ends the life of any asset of this type. By default it is dropped.
    fn unload(&mut self, host: &mut H::Lent<'_>, asset: Self::Asset) {
        let _ = (host, asset);
    }
}

/// What a [`Finisher`] can see.
pub struct FinishContext<'a> {
    pub(crate) path: &'a AssetPath,
    pub(crate) store: &'a Store,
    pub(crate) local: &'a Local,
}

impl<'a> FinishContext<'a> {
    /// The asset's path, with `#label` for a part.
    pub fn path(&self) -> &'a str {
        self.path
    }

    /// A ready asset. One that is being reloaded with this one has its new value here.
    pub fn get<T: 'static>(&self, asset: impl Into<AssetId<T>>) -> Option<&'a T> {
        self.store.newest(asset.into(), self.local)
    }
}

impl fmt::Debug for FinishContext<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FinishContext").field("path", self.path).finish_non_exhaustive()
    }
}

/// In the order of the recipes that they were added to.
pub(crate) struct Finishers<H: Host>(Vec<Box<dyn AnyFinisher<H>>>);

impl<H: Host> Finishers<H> {
    pub(crate) fn new() -> Self {
        Self(Vec::new())
    }

    pub(crate) fn push(&mut self, finisher: impl Finisher<H>) {
        self.0.push(Box::new(finisher));
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn maker_of(&mut self, asset: &dyn Any) -> Option<&mut Box<dyn AnyFinisher<H>>> {
        self.0.iter_mut().rfind(|finisher| finisher.makes() == asset.type_id())
    }

    pub(super) fn poll_unload(&mut self, host: &mut H::Lent<'_>, asset: &mut dyn Any) -> Poll<()> {
        self.maker_of(asset).map_or(Poll::Ready(()), |finisher| finisher.poll_unload(host, asset))
    }

    /// An asset of a type that no finisher makes is only dropped.
    pub(super) fn unload(&mut self, host: &mut H::Lent<'_>, asset: Box<dyn Any>) {
        if let Some(finisher) = self.maker_of(&*asset) {
            finisher.unload(host, asset);
        }
    }
}

impl<H: Host> Index<usize> for Finishers<H> {
    type Output = dyn AnyFinisher<H>;

    fn index(&self, index: usize) -> &Self::Output {
        &*self.0[index]
    }
}

impl<H: Host> IndexMut<usize> for Finishers<H> {
    fn index_mut(&mut self, index: usize) -> &mut Self::Output {
        &mut *self.0[index]
    }
}

/// A [`Finisher`] without its types. The recipes have matched them.
pub(crate) trait AnyFinisher<H: Host> {
    fn makes(&self) -> TypeId;
    fn size(&self, input: &Value) -> Size;
    fn finish(
        &mut self,
        host: &mut H::Lent<'_>,
        input: Value,
        cx: &FinishContext<'_>,
    ) -> Result<Box<dyn Any>, BoxError>;
    fn poll_finish(
        &mut self,
        host: &mut H::Lent<'_>,
        asset: &mut dyn Any,
    ) -> Poll<Result<(), BoxError>>;
    fn poll_unload(&mut self, host: &mut H::Lent<'_>, asset: &mut dyn Any) -> Poll<()>;
    fn unload(&mut self, host: &mut H::Lent<'_>, asset: Box<dyn Any>);
}

const MATCHED: &str = "a finisher is given only its own types";

impl<H: Host, F: Finisher<H>> AnyFinisher<H> for F {
    fn makes(&self) -> TypeId {
        TypeId::of::<F::Asset>()
    }

    fn size(&self, input: &Value) -> Size {
        Finisher::size(self, input.downcast_ref().expect(MATCHED))
    }

    fn finish(
        &mut self,
        host: &mut H::Lent<'_>,
        input: Value,
        cx: &FinishContext<'_>,
    ) -> Result<Box<dyn Any>, BoxError> {
        Ok(Box::new(Finisher::finish(self, host, *input.downcast().expect(MATCHED), cx)?))
    }

    fn poll_finish(
        &mut self,
        host: &mut H::Lent<'_>,
        asset: &mut dyn Any,
    ) -> Poll<Result<(), BoxError>> {
        Finisher::poll_finish(self, host, asset.downcast_mut().expect(MATCHED))
    }

    fn poll_unload(&mut self, host: &mut H::Lent<'_>, asset: &mut dyn Any) -> Poll<()> {
        Finisher::poll_unload(self, host, asset.downcast_mut().expect(MATCHED))
    }

    fn unload(&mut self, host: &mut H::Lent<'_>, asset: Box<dyn Any>) {
        Finisher::unload(self, host, *asset.downcast().expect(MATCHED));
    }
}
