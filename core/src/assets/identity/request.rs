//! How to ask for an asset.

use super::key::{Key, KeyRef, TypeInfo, UserValue};
use crate::assets::{AssetPath, PathError, Size};
use crate::sync::Arc;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;
use core::hash::Hash;
use core::marker::PhantomData;
use core::ops::Range;

/// A request without its static type.
#[derive(Clone)]
pub(crate) struct Spec {
    /// If `invalid`, its path is the name as it was given.
    pub(crate) key: Key,
    pub(crate) invalid: Option<PathError>,
    /// Whether a loader that makes the request means it relative to the root, not to its file.
    from_root: bool,
    pub(crate) priority: i32,
    pub(crate) size: Size,
    pub(crate) needs: Option<Arc<Vec<Spec>>>,
}

impl Spec {
    pub(crate) fn of(key: Key) -> Self {
        Self { key, invalid: None, from_root: true, priority: 0, size: Size::ZERO, needs: None }
    }

    pub(crate) fn is<T: 'static>(&self) -> bool {
        self.key.ty == TypeInfo::of::<T>()
    }

    fn parse(name: &str, ty: &'static TypeInfo) -> Self {
        let path = AssetPath::new(name);
        let invalid = path.as_ref().err().copied();
        let key = Key::new(path.unwrap_or_else(|_| AssetPath::unchecked(name)), ty);
        Self { invalid, from_root: name.starts_with(['/', '\\']), ..Self::of(key) }
    }

    /// Whether it, or a dependency that it declares, is for a generator.
    pub(crate) fn has_generated(&self) -> bool {
        self.key.borrowed().generator_key().is_some()
            || self.needs.iter().flat_map(|needs| needs.iter()).any(Self::has_generated)
    }

    /// Reads the request as written in the file at `base`.
    pub(crate) fn rebase(&mut self, base: &AssetPath) {
        if !self.from_root {
            let path = base.resolve(&self.key.path);
            self.invalid = path.as_ref().err().copied();
            self.key.path = path.unwrap_or_else(|_| self.key.path.clone());
        }
        if let Some(needs) = &mut self.needs {
            Arc::make_mut(needs).iter_mut().for_each(|need| need.rebase(base));
        }
    }
}

/// An asset's identity, with how urgently it is wanted. A plain path is one too: see [`AsRequest`].
///
/// Requests with equal path or key, type, settings, range and label share one asset.
pub struct Request<T> {
    spec: Spec,
    asset: PhantomData<fn() -> T>,
}

impl<T: 'static> Request<T> {
    /// A request for the file at `path`. If that is no valid path, its load fails and says why.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("map.txt", "Harbour"));
    /// let map = assets.load(Request::<String>::new("map.txt").priority(10));
    /// assert_eq!(assets.explain(&map).unwrap().priority, 10);
    /// assert_eq!(assets.wait(&map, &mut ())?, "Harbour");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn new(path: impl AsRequest<T>) -> Self {
        Self { spec: path.wish().to_spec::<T>(), asset: PhantomData }
    }

    /// A request for what a [`Generator`](crate::assets::Generator) makes of `key`. The type of `key`
    /// must be exactly the generator's. Use it where a finisher makes a `T` of what is generated,
    /// and otherwise [`Generator::request`](crate::assets::Generator::request), which checks the types.
    ///
    /// The key's `Eq` runs under the manager's lock, so it must be quick and must not call the
    /// manager.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Squares;
    /// # impl Generator for Squares {
    /// #     type Key = u32;
    /// #     type Asset = u64;
    /// #     async fn generate(&self, &n: &u32, _: &mut LoadContext) -> Result<u64, BoxError> {
    /// #         Ok(u64::from(n).pow(2))
    /// #     }
    /// # }
    /// // `Squares` is a generator of a `u64` from a `u32`.
    /// let mut assets = Assets::builder(&pool).generator(Squares).build();
    /// let square = assets.load(Request::<u64>::generated(12_u32));
    /// assert_eq!(assets.wait(&square, &mut ())?, &144);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn generated(key: impl Eq + Hash + Send + Sync + 'static) -> Self {
        let mut unnamed = Key::new(AssetPath::unchecked("a generated asset"), TypeInfo::of::<T>());
        unnamed.vary(|variant| variant.generator_key = Some(UserValue::new(key)));
        Self { spec: Spec::of(unnamed), asset: PhantomData }
    }

    /// Passes `settings` to the loader. The default value is the same as passing none.
    /// [`LoadContext::settings`](crate::assets::LoadContext::settings) has an example.
    ///
    /// Their `Eq` runs under the manager's lock, so it must be quick and must not call the manager.
    #[must_use]
    pub fn settings<S>(mut self, settings: S) -> Self
    where
        S: Default + Clone + Eq + Hash + Send + Sync + 'static,
    {
        let settings = (settings != S::default()).then(|| UserValue::new(settings));
        self.spec.key.vary(|variant| variant.settings = settings);
        self
    }

    /// Gives the loader only the bytes of `range` that lie in the file. The load fails if the range
    /// starts beyond the file's end.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("digits", "0123456789"));
    /// let end = assets.load(Request::<String>::new("digits").range(7..100));
    /// assert_eq!(assets.wait(&end, &mut ())?, "789");
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn range(mut self, range: Range<u64>) -> Self {
        self.spec.key.vary(|variant| variant.range = Some(range));
        self
    }

    /// The part that this asset's loader [emits](crate::assets::LoadContext::emit) under `label`.
    /// Loading it decodes the file, and keeps only that part and what it needs.
    /// [`LoadContext::emit`](crate::assets::LoadContext::emit) has an example.
    pub fn part<P: 'static>(self, label: &str) -> Request<P> {
        let key = self.spec.key.part(label, TypeInfo::of::<P>());
        Request { spec: Spec { key, ..self.spec }, asset: PhantomData }
    }

    /// Higher loads first and is evicted last. The default is 0; values saturate at ±2²⁹.
    #[must_use]
    pub fn priority(mut self, priority: i32) -> Self {
        self.spec.priority = priority;
        self
    }

    /// Declares the memory that the load will take, so that no read starts before there is room.
    /// The loader's own figure replaces it.
    #[must_use]
    pub fn size(mut self, size: Size) -> Self {
        self.spec.size = size;
        self
    }

    /// Declares a dependency, which then loads beside this asset instead of after its decoding.
    /// It has no effect on an asset that is already decoded.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let files = MemorySource::new().with("map.txt", "Harbour").with("theme.ogg", &[1, 2]);
    /// # let mut assets = Assets::new(&pool, files);
    /// let map = assets.load(Request::<String>::new("map.txt").needs::<Bytes>("theme.ogg"));
    /// assets.wait(&map, &mut ())?;
    /// assert!(assets.is_ready(assets.find::<Bytes>("theme.ogg").unwrap()));
    /// # Ok::<(), BoxError>(())
    /// ```
    #[must_use]
    pub fn needs<D: 'static>(mut self, dependency: impl AsRequest<D>) -> Self {
        let needs = self.spec.needs.get_or_insert_default();
        Arc::make_mut(needs).push(dependency.wish().to_spec::<D>());
        self
    }
}

impl<T> Clone for Request<T> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), asset: PhantomData }
    }
}

impl<T> fmt::Debug for Request<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Request").field(&self.spec.key).finish()
    }
}

/// What names an asset of type `T`: a string, an [`AssetPath`], a [`Request`], or a reference to
/// one of them. It cannot be implemented elsewhere.
#[diagnostic::on_unimplemented(
    note = "a file is named by its path, and a generated asset by `Generator::request(key)`"
)]
pub trait AsRequest<T> {
    #[doc(hidden)]
    fn wish(&self) -> Wish<'_>;
}

/// A borrowed request. Other crates cannot name it, which seals [`AsRequest`].
#[derive(Clone, Copy)]
pub struct Wish<'a>(Form<'a>);

#[derive(Clone, Copy)]
enum Form<'a> {
    Name(&'a str),
    Path(&'a AssetPath),
    Spec(&'a Spec),
}

impl<'a> Wish<'a> {
    /// The key as spelled, which finds the asset if that is the canonical spelling.
    #[inline]
    pub(crate) fn key<T: 'static>(self) -> KeyRef<'a> {
        let path = match self.0 {
            Form::Name(name) => name,
            Form::Path(path) => path.as_str(),
            Form::Spec(spec) => return spec.key.borrowed(),
        };
        KeyRef { ty: TypeInfo::of::<T>(), path, variant: None }
    }

    #[inline]
    pub(crate) fn spec(self) -> Option<&'a Spec> {
        match self.0 {
            Form::Spec(spec) => Some(spec),
            _ => None,
        }
    }

    pub(crate) fn to_spec<T: 'static>(self) -> Spec {
        match self.0 {
            Form::Name(name) => Spec::parse(name, TypeInfo::of::<T>()),
            Form::Path(path) => Spec::of(Key::new(path.clone(), TypeInfo::of::<T>())),
            Form::Spec(spec) => spec.clone(),
        }
    }
}

impl fmt::Debug for Wish<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Wish").finish_non_exhaustive()
    }
}

impl<T> AsRequest<T> for str {
    fn wish(&self) -> Wish<'_> {
        Wish(Form::Name(self))
    }
}

impl<T> AsRequest<T> for String {
    fn wish(&self) -> Wish<'_> {
        Wish(Form::Name(self))
    }
}

impl<T> AsRequest<T> for AssetPath {
    fn wish(&self) -> Wish<'_> {
        Wish(Form::Path(self))
    }
}

impl<T> AsRequest<T> for Request<T> {
    fn wish(&self) -> Wish<'_> {
        Wish(Form::Spec(&self.spec))
    }
}

impl<T, R: AsRequest<T> + ?Sized> AsRequest<T> for &R {
    fn wish(&self) -> Wish<'_> {
        (**self).wish()
    }
}

/// Requests of any types, to load as one [`Group`](crate::assets::Group).
/// [`load_group`](crate::assets::SharedAssets::load_group) has an example.
#[derive(Clone, Default)]
pub struct AssetList(pub(crate) Vec<Spec>);

impl AssetList {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Appends a request.
    pub fn push<T: 'static>(&mut self, request: impl AsRequest<T>) {
        self.0.push(request.wish().to_spec::<T>());
    }

    /// Appends a request and returns the list.
    #[must_use]
    pub fn with<T: 'static>(mut self, request: impl AsRequest<T>) -> Self {
        self.push(request);
        self
    }
}

impl fmt::Debug for AssetList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|spec| &spec.key)).finish()
    }
}
