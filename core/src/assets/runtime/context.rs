//! What a loader can ask of the manager.

use super::driver::Driver;
use super::waiters::Waiters;
use crate::assets::identity::key::{Key, TypeInfo};
use crate::assets::identity::request::Spec;
use crate::assets::machine::Machine;
use crate::assets::machine::protocol::{Attempt, Decoded, DecodedPart, FileRange, Need};
use crate::assets::machine::protocol::{RecordId, Value};
use crate::assets::{AsRequest, AssetError, AssetId, AssetPath, BoxError, Bytes, ErrorKind};
use crate::assets::{Limits, Memory, Pinned, Size, UntypedId};
use crate::jobs::Pool;
use crate::sync::Arc;
use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::any::type_name;
use core::cell::Cell;
use core::fmt;
use core::future::poll_fn;
use core::ops::Range;
use core::task::Poll;

/// A labelled asset that a loader makes beside its own, such as one mesh of a model.
pub struct Part<D> {
    label: String,
    value: D,
    size: Size,
    needs: Vec<UntypedId>,
}

impl<D> Part<D> {
    /// A part that takes `size`, out of what the loader has reserved.
    pub fn new(label: impl Into<String>, value: D, size: Size) -> Self {
        Self { label: label.into(), value, size, needs: Vec::new() }
    }

    /// Makes the part depend on an id that this load's context has returned.
    #[must_use]
    pub fn needs(mut self, dependency: impl Into<UntypedId>) -> Self {
        self.needs.push(dependency.into());
        self
    }
}

impl<D> fmt::Debug for Part<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Part").field("label", &self.label).finish_non_exhaustive()
    }
}

/// The link to the manager that a [`Loader`](crate::assets::Loader) or a
/// [`Generator`](crate::assets::Generator) has for one load.
///
/// Names given as strings are relative to the file being loaded, or to the root if they start with
/// a slash. An [`AssetPath`] is always relative to the root, and so is any name for a generated
/// asset.
///
/// The examples on its methods show only the `load` method of a loader, and leave out the manager
/// that has that loader and mounts `files`.
pub struct LoadContext {
    driver: Arc<Driver>,
    key: Key,
    attempt: Attempt,
    file_size: u64,
    reserved: Size,
    size: Option<Size>,
    took_settings: Cell<bool>,
    files_read: usize,
    named: BTreeSet<UntypedId>,
    dependencies: Vec<(RecordId, Need)>,
    /// How many of those have been started ahead of the end of decoding.
    started: usize,
    emitted: BTreeSet<u32>,
    parts: Vec<DecodedPart>,
}

impl LoadContext {
    pub(crate) fn new(driver: Arc<Driver>, key: Key, attempt: Attempt, len: u64) -> Self {
        Self {
            driver,
            key,
            attempt,
            file_size: len,
            reserved: Size::ZERO,
            size: None,
            took_settings: false.into(),
            files_read: 0,
            named: BTreeSet::new(),
            dependencies: Vec::new(),
            started: 0,
            emitted: BTreeSet::new(),
            parts: Vec::new(),
        }
    }

    /// The file being loaded, or the name that was made from a generator's key.
    pub fn path(&self) -> &AssetPath {
        &self.key.path
    }

    /// The key of a generated asset, if it is a `K`: for the loader that reads a saved one back.
    pub fn key<K: 'static>(&self) -> Option<&K> {
        self.key.borrowed().generator_key()?.as_any().downcast_ref()
    }

    /// The pool, for parallel loops and for jobs to await. A loader is background work, so what it
    /// forks keeps to the background cap.
    pub fn pool(&self) -> &Pool {
        self.driver.spawner.pool()
    }

    /// The manager's limits, to pass on to a decoding library.
    pub fn limits(&self) -> &Limits {
        &self.driver.limits
    }

    /// The settings of the request, or the default if it has none.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// #[derive(Clone, Default, PartialEq, Eq, Hash)]
    /// struct Skip(usize);
    ///
    /// # struct Length;
    /// # impl Loader for Length {
    /// # type Asset = usize;
    /// async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<usize, BoxError> {
    ///     let Skip(header) = cx.settings()?;
    ///     Ok(bytes.len().saturating_sub(header))
    /// }
    /// # }
    ///
    /// let files = MemorySource::new().with("song", "RIFFlala");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(Length).build();
    /// let length = assets.load(Request::<usize>::new("song").settings(Skip(4)));
    /// assert_eq!(assets.wait(&length, &mut ())?, &4);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the request's settings are of another type.
    pub fn settings<S: Default + Clone + 'static>(&self) -> Result<S, AssetError> {
        self.took_settings.set(true);
        let Some(given) = self.key.settings() else { return Ok(S::default()) };
        given.as_any().downcast_ref().cloned().ok_or_else(|| {
            let takes = type_name::<S>();
            let given = given.type_name();
            self.error(ErrorKind::NoLoader, format!("its loader takes {takes}, not {given}"))
        })
    }

    /// Charges `size` more to the budget, waiting for room if need be. Call it before allocating.
    ///
    /// What is reserved becomes the asset's size, unless [`set_size`](Self::set_size) says
    /// otherwise. Without `set_size`, an asset whose loader reserves no RAM is also charged the
    /// length of its file.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Widen;
    /// # impl Loader for Widen {
    /// # type Asset = Vec<f32>;
    /// async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Vec<f32>, BoxError> {
    ///     cx.reserve(Size::ram(4 * bytes.len() as u64)).await?;
    ///     Ok(bytes.iter().map(|&sample| f32::from(sample)).collect())
    /// }
    /// # }
    ///
    /// let files = MemorySource::new().with("beep", &[0, 9, 0]);
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(Widen).build();
    /// let beep = assets.load::<Vec<f32>>("beep");
    /// assets.wait(&beep, &mut ())?;
    /// assert_eq!(assets.stats().charged, Size::ram(12));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the sum is over the decoded size limit, or the load has been cancelled.
    pub async fn reserve(&mut self, size: Size) -> Result<(), AssetError> {
        let total = self.reserved + size;
        let limit = self.limits().decoded_size();
        if total.total() > limit {
            let message = format!("{total} is over the decoded size limit of {limit}");
            return Err(self.error(ErrorKind::TooLarge, message));
        }
        self.ask(|machine, attempt| machine.poll_reserve(attempt, size)).await?;
        self.reserved = total;
        Ok(())
    }

    /// Sets the memory that the asset keeps, apart from its parts. The rest of what was read and
    /// reserved is released when decoding ends.
    pub fn set_size(&mut self, size: Size) {
        self.size = Some(size);
    }

    /// Reads a further file. It is charged until decoding ends, and watched like the asset's own.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Follow;
    /// # impl Loader for Follow {
    /// # type Asset = Vec<u8>;
    /// async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Vec<u8>, BoxError> {
    ///     let data = cx.read(&decode_text(&bytes)?).await?;
    ///     cx.reserve(Size::ram(data.len() as u64)).await?;
    ///     Ok(data.to_vec())
    /// }
    /// # }
    ///
    /// let files = MemorySource::new().with("a/mesh", "mesh.bin").with("a/mesh.bin", &[1, 2]);
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(Follow).build();
    /// let mesh = assets.load::<Vec<u8>>("a/mesh");
    /// assert_eq!(assets.wait(&mesh, &mut ())?, &[1, 2]);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the name is not a path below the root, the file cannot be read, one of the [`Limits`] is
    /// passed, or the load has been cancelled.
    pub async fn read(&mut self, name: &str) -> Result<Bytes, AssetError> {
        self.read_file(name, None).await
    }

    /// Like [`read`](Self::read), for the part of `range` that lies in the file.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read), or if the range starts beyond the file's end.
    pub async fn read_range(&mut self, name: &str, range: Range<u64>) -> Result<Bytes, AssetError> {
        self.read_file(name, Some(range)).await
    }

    /// Adds a dependency. This asset is not ready before it, fails with it, and keeps it in memory,
    /// so the id can be stored in the asset.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// struct Sign { text: AssetId<String> }
    ///
    /// # struct SignLoader;
    /// # impl Loader for SignLoader {
    /// # type Asset = Sign;
    /// async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Sign, BoxError> {
    ///     Ok(Sign { text: cx.load(&*decode_text(&bytes)?)? })
    /// }
    /// # }
    ///
    /// let files = MemorySource::new().with("gate.sign", "en.txt").with("en.txt", "Keep out");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(SignLoader).build();
    /// let sign = assets.load::<Sign>("gate.sign");
    /// let text = assets.wait(&sign, &mut ())?.text;
    /// assert_eq!(assets.get(text).unwrap(), "Keep out");
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If there are more dependencies than the limit, or the load has been cancelled.
    pub fn load<T: 'static>(
        &mut self,
        request: impl AsRequest<T>,
    ) -> Result<AssetId<T>, AssetError> {
        self.depend(request.wish().to_spec::<T>(), Need::Required).map(UntypedId::typed)
    }

    /// Awaits the value of a dependency that [`load`](Self::load) has returned. It is decoded once
    /// for all who need it. All the dependencies added so far start loading, so add them first.
    ///
    /// If the dependency fails, or waits for this asset in turn, this load ends here with that
    /// error. Do not keep the pin in the asset, or its version stays charged for as long.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Total;
    /// # impl Loader for Total {
    /// # type Asset = usize;
    /// /// The length of all the texts that a file lists.
    /// async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<usize, BoxError> {
    ///     let mut texts = Vec::new();
    ///     for name in decode_text(&bytes)?.lines() {
    ///         texts.push(cx.load::<String>(name)?);
    ///     }
    ///     let mut total = 0;
    ///     for text in texts {
    ///         total += cx.value(text).await?.len();
    ///     }
    ///     Ok(total)
    /// }
    /// # }
    ///
    /// let files = MemorySource::new().with("list", "a\nb").with("a", "one").with("b", "three");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(Total).build();
    /// let total = assets.load::<usize>("list");
    /// assert_eq!(assets.wait(&total, &mut ())?, &8);
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the id is not from this load, or the load has been cancelled.
    pub async fn value<T: Send + Sync + 'static>(
        &mut self,
        id: AssetId<T>,
    ) -> Result<Pinned<T>, AssetError> {
        let is_of_type = |machine: &Machine| machine.is_of_type(id.untyped(), TypeInfo::of::<T>());
        if !self.named.contains(&id.untyped()) || !self.driver.inspect(is_of_type) {
            let message = String::from("it awaits an id that `load` has not given it");
            return Err(self.error(ErrorKind::Decode, message));
        }
        let child = RecordId::of(id.untyped());
        let unstarted = self.dependencies[self.started..].iter();
        let required = unstarted.filter(|(_, need)| *need == Need::Required);
        let mut others: Vec<RecordId> = required.map(|&(record, _)| record).collect();
        self.dependencies.push((child, Need::Required));
        self.started = self.dependencies.len();
        loop {
            self.ask(|machine, attempt| machine.poll_value(attempt, child, &mut others)).await?;
            let driver = &*self.driver;
            if let Some(value) = driver.waiters.until(Waiters::STORE, || pin(driver, id)).await {
                return Ok(value);
            }
        }
    }

    /// Adds an optional dependency, which loads if there is room and may be evicted for something
    /// more urgent. This asset neither waits for it nor fails with it.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// struct Door { creak: AssetId<Bytes> }
    ///
    /// # struct DoorLoader;
    /// # impl Loader for DoorLoader {
    /// # type Asset = Door;
    /// async fn load(&self, _: Bytes, cx: &mut LoadContext) -> Result<Door, BoxError> {
    ///     Ok(Door { creak: cx.load_optional("missing.ogg")? })
    /// }
    /// # }
    ///
    /// # let files = MemorySource::new().with("door", "");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(DoorLoader).build();
    /// let door = assets.load::<Door>("door");
    /// let creak = assets.wait(&door, &mut ())?.creak; // The door loads without its sound.
    /// assert!(!assets.is_ready(creak));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`load`](Self::load).
    pub fn load_optional<T: 'static>(
        &mut self,
        request: impl AsRequest<T>,
    ) -> Result<AssetId<T>, AssetError> {
        self.depend(request.wish().to_spec::<T>(), Need::Optional).map(UntypedId::typed)
    }

    /// Adds a part, which this asset depends on and which can be
    /// [requested alone](crate::assets::Request::part). `T` is `D`, or what a finisher makes of a `D`.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// struct Book { title: AssetId<String> }
    ///
    /// # struct BookLoader;
    /// # impl Loader for BookLoader {
    /// # type Asset = Book;
    /// async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Book, BoxError> {
    ///     let title = decode_text(&bytes)?.lines().next().unwrap_or_default().to_owned();
    ///     let size = Size::ram(title.len() as u64);
    ///     Ok(Book { title: cx.emit(Part::new("title", title, size))? })
    /// }
    /// # }
    ///
    /// let files = MemorySource::new().with("book", "Tides\nChapter 1");
    /// # let mut assets = Assets::builder(&pool).mount("", files).loader(BookLoader).build();
    /// let title = assets.load(Request::<Book>::new("book").part::<String>("title"));
    /// assert_eq!(assets.wait(&title, &mut ())?, "Tides");
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the label is taken, nothing makes a `T` of a `D`, or as for [`load`](Self::load).
    pub fn emit<T: 'static, D: Send + 'static>(
        &mut self,
        part: Part<D>,
    ) -> Result<AssetId<T>, AssetError> {
        let Part { label, value, size, needs } = part;
        let decoded = Decoded::plain(Box::new(value), size);
        self.emit_value(&label, TypeInfo::of::<T>(), TypeInfo::of::<D>(), decoded, &needs)
            .map(UntypedId::typed)
    }

    fn emit_value(
        &mut self,
        label: &str,
        asset: &'static TypeInfo,
        value: &'static TypeInfo,
        mut decoded: Decoded,
        needs: &[UntypedId],
    ) -> Result<UntypedId, AssetError> {
        let recipe = self.driver.recipes.for_part(asset, value);
        let recipe = recipe.map_err(|message| self.error(ErrorKind::NoLoader, message))?;
        if !needs.iter().all(|id| self.named.contains(id)) {
            let message = format!("the part {label:?} needs an id that is not from this load");
            return Err(self.error(ErrorKind::Decode, message));
        }
        let id = self.claim(&Spec::of(self.key.part(label, asset)))?;
        if !self.emitted.insert(id.index) {
            return Err(self.error(ErrorKind::Decode, format!("two parts are labelled {label:?}")));
        }
        decoded.dependencies = needs.iter().map(|&id| (RecordId::of(id), Need::Required)).collect();
        self.parts.push(DecodedPart { record: RecordId::of(id), recipe, decoded });
        Ok(id)
    }

    fn depend(&mut self, mut spec: Spec, need: Need) -> Result<UntypedId, AssetError> {
        spec.rebase(&self.base());
        self.driver.name(&mut spec);
        let id = self.claim(&spec)?;
        self.dependencies.push((RecordId::of(id), need));
        Ok(id)
    }

    /// The file that names are relative to.
    fn base(&self) -> AssetPath {
        match self.key.borrowed().generator_key() {
            Some(_) => AssetPath::unchecked(""),
            None => self.path().clone(),
        }
    }

    fn claim(&mut self, spec: &Spec) -> Result<UntypedId, AssetError> {
        let id = self.driver.update(|machine| machine.claim(self.attempt, spec));
        let id = id.ok_or_else(|| self.cancelled())?;
        self.named.insert(id);
        self.check_count().map(|()| id)
    }

    fn check_count(&self) -> Result<(), AssetError> {
        let limit = self.limits().dependencies();
        if self.named.len() + self.files_read <= limit {
            return Ok(());
        }
        Err(self.error(ErrorKind::TooLarge, format!("over the limit of {limit} dependencies")))
    }

    async fn read_file(
        &mut self,
        name: &str,
        range: Option<Range<u64>>,
    ) -> Result<Bytes, AssetError> {
        self.files_read += 1;
        self.check_count()?;
        let path = self.base().resolve(name).map_err(|error| {
            AssetError::new(&AssetPath::unchecked(name), ErrorKind::InvalidName, error)
        })?;
        self.limits().check_path(&path)?;
        let mut ask = Some(FileRange { path: path.clone(), range });
        let payload = self.ask(|machine, attempt| machine.poll_file(attempt, ask.take())).await??;
        payload.into_bytes().map_err(|error| AssetError::from_source(&path, error))
    }

    /// No waker is needed: the machine polls the loader again when it has the answer.
    async fn ask<R>(
        &mut self,
        mut poll: impl FnMut(&mut Machine, Attempt) -> Option<Poll<R>>,
    ) -> Result<R, AssetError> {
        let driver = &self.driver;
        let attempt = self.attempt;
        let answer = poll_fn(|_| match driver.update(|machine| poll(machine, attempt)) {
            Some(poll) => poll.map(Some),
            None => Poll::Ready(None),
        });
        answer.await.ok_or_else(|| self.cancelled())
    }

    fn cancelled(&self) -> AssetError {
        self.error(ErrorKind::Cancelled, String::from("the load was cancelled"))
    }

    fn error(&self, kind: ErrorKind, message: String) -> AssetError {
        AssetError::new(self.path(), kind, message)
    }

    pub(crate) fn conclude(self, result: Result<Value, BoxError>) -> Result<Decoded, AssetError> {
        let value = result.map_err(|error| AssetError::from_loader(self.path(), error))?;
        if let Some(given) = self.key.settings().filter(|_| !self.took_settings.get()) {
            let message = format!("its loader takes no settings, but got {}", given.type_name());
            return Err(self.error(ErrorKind::NoLoader, message));
        }
        let mut whole = self.reserved;
        if whole.get(Memory::Ram) == 0 {
            whole += Size::ram(self.file_size);
        }
        let rest = self.parts.iter().fold(whole, |rest, part| rest - part.decoded.size);
        let size = self.size.unwrap_or(rest);
        Ok(Decoded { value, size, dependencies: self.dependencies, parts: self.parts })
    }
}

/// Pins the value that a load is to be built on. `None` if a reload has taken that away again.
fn pin<T: Send + Sync + 'static>(driver: &Driver, id: AssetId<T>) -> Poll<Option<Pinned<T>>> {
    driver.inspect(|machine| {
        let Some(which) = machine.newest_value(id.untyped()) else { return Poll::Ready(None) };
        // A store that lags could give the version before, and one that is being edited gives none.
        let value = (!driver.published.is_behind()).then(|| driver.published.pin(id, which));
        value.flatten().map_or(Poll::Pending, |value| Poll::Ready(Some(value)))
    })
}

impl fmt::Debug for LoadContext {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LoadContext").field("path", self.path()).finish_non_exhaustive()
    }
}
