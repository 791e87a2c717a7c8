//! The owner's calls for changing assets and saving them.

use super::machine::Machine;
use super::machine::protocol::RecordId;
use super::runtime::driver::Driver;
use super::runtime::waiters::Waiters;
use super::{AssetError, AssetId, Assets, ErrorKind, Host, Size, UntypedId};
use alloc::boxed::Box;
use alloc::format;

impl<H: Host> Assets<H> {
    /// Changes a ready asset in place, and returns what `change` returns. If the asset grows or
    /// shrinks, `change` must update the size that it is lent. That is charged at once, even past
    /// the budget, and the next tick evicts to make up for it.
    ///
    /// If this version is [pinned](super::Pinned) or is being encoded, `change` gets a clone, which
    /// takes its place. Both are charged until the original is free, and a finisher unloads each.
    ///
    /// The asset now stays in memory until it has been saved, and no reload replaces it. The save
    /// begins once nothing requires the asset, or on [`save_all`](Self::save_all).
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let saves = MemorySource::new();
    /// let mut assets = Assets::builder(&pool)
    ///     .mount("", MemorySource::new().with("sign.txt", "Harbour"))
    ///     .mount_sink("", saves.clone())
    ///     .saver(|text: &String, _path| Ok(text.as_bytes().to_vec()))
    ///     .build();
    /// let sign = assets.load::<String>("sign.txt");
    /// assets.wait(&sign, &mut ())?;
    /// assets.edit(&sign, |text, size| {
    ///     text.push_str(" closed");
    ///     *size = Size::ram(text.capacity() as u64);
    /// })?;
    /// assets.flush(&mut ())?;
    /// assert_eq!(saves.remove("sign.txt"), Some("Harbour closed".into()));
    /// # Ok::<(), AssetError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the asset is not ready, or is the file of a generated asset and was requested by its path.
    pub fn edit<T: Clone + 'static, R>(
        &mut self,
        asset: impl Into<AssetId<T>>,
        change: impl FnOnce(&mut T, &mut Size) -> R,
    ) -> Result<R, AssetError> {
        let id = asset.into();
        let change = match self.edit_in_place(id, change)? {
            InPlace::Done(result) => return Ok(result),
            InPlace::Pinned(change) => change,
        };
        let record = RecordId::of(id.untyped());
        let mut copy = self.get(id).expect("it was ready a moment ago").clone();
        let mut size = self.shared.driver.inspect(|machine| machine.size_of(record));
        let result = change(&mut copy, &mut size);

        let (original_size, notices) =
            self.shared.driver.update_for_store(|machine| machine.replace_by_copy(record, size));
        self.ticker.apply(notices, &mut self.shared.store);
        let original_size = original_size?;
        let original = self.shared.store.values().show_copy(record, Box::new(copy));
        self.ticker.retire(original, original_size);
        Ok(result)
    }

    /// Like [`edit`](Self::edit), for a type that cannot or should not be cloned.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let mut assets = Assets::builder(&pool).build();
    /// let coins = assets.add(5_u32, Size::ram(4));
    /// assets.try_edit(&coins, |coins, _size| *coins += 1)?;
    ///
    /// let pin = assets.pin(&coins).unwrap();
    /// let refused = assets.try_edit(&coins, |coins, _size| *coins += 1);
    /// assert_eq!((*pin, refused.unwrap_err().kind()), (6, ErrorKind::InUse));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for `edit`; or, with [`ErrorKind::InUse`], if it is pinned or being encoded.
    pub fn try_edit<T: 'static, R>(
        &mut self,
        asset: impl Into<AssetId<T>>,
        change: impl FnOnce(&mut T, &mut Size) -> R,
    ) -> Result<R, AssetError> {
        let id = asset.into();
        if let InPlace::Done(result) = self.edit_in_place(id, change)? {
            return Ok(result);
        }
        let message = "it is pinned or being saved; try again later, or let `edit` copy it";
        Err(self.error_about(id.untyped(), ErrorKind::InUse, message))
    }

    fn edit_in_place<T: 'static, R, F: FnOnce(&mut T, &mut Size) -> R>(
        &mut self,
        id: AssetId<T>,
        change: F,
    ) -> Result<InPlace<R, F>, AssetError> {
        if self.get(id).is_none() {
            let message = match self.error(id) {
                Some(error) => format!("it cannot be edited, since its load has failed: {error}"),
                None => {
                    format!("it is {:?}; hold it, and edit it once it is ready", self.state(id))
                }
            };
            return Err(self.error_about(id.untyped(), ErrorKind::NotReady, &message));
        }
        let record = RecordId::of(id.untyped());
        let driver = &self.shared.driver;
        // Those who try to pin it meanwhile must be woken afterwards, even if `change` panics.
        let wake = WakeOnDrop { driver, record };
        let Some(mut value) = self.shared.store.values().borrow_mut(id) else {
            return Ok(InPlace::Pinned(change));
        };
        // It counts as edited from now on, so that a panic half-way through loses nothing.
        let mut size = driver.update(|machine| machine.begin_edit(record))?;
        let result = change(value.get(), &mut size);
        drop(value);
        drop(wake);
        let ((), notices) = driver.update_for_store(|machine| machine.resize(record, size));
        self.ticker.apply(notices, &mut self.shared.store);
        Ok(InPlace::Done(result))
    }

    fn error_about(&self, id: UntypedId, kind: ErrorKind, message: &str) -> AssetError {
        match self.explain(id) {
            Some(explanation) => AssetError::new(&explanation.path, kind, message),
            None => AssetError::stale(id),
        }
    }

    /// Has all that depends on the asset made again from its present value, as after a reload of
    /// its file. They keep their old values meanwhile, and then appear together. So do optional
    /// ones, such as a streamer's detail, unless the budget has no room for both versions.
    ///
    /// It may be called after every edit: a remake that is under way ends first, and then one more
    /// follows. Dependents that have unsaved edits of their own are left alone.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # struct Length;
    /// # impl Generator for Length {
    /// #     type Key = &'static str;
    /// #     type Asset = usize;
    /// #     async fn generate(&self, name: &&str, cx: &mut LoadContext) -> Result<usize, BoxError> {
    /// #         let text = cx.load::<String>(*name)?;
    /// #         Ok(cx.value(text).await?.len())
    /// #     }
    /// # }
    /// # let mut assets = Assets::builder(&pool).generator(Length).build();
    /// // `Length` is a generator that loads a text and measures it.
    /// let name = assets.insert("name", String::from("Ada"), Size::ram(3));
    /// let length = assets.load(Length::request("name"));
    /// assert_eq!(assets.wait(&length, &mut ())?, &3);
    ///
    /// assets.insert("name", String::from("Grace"), Size::ram(5));
    /// assets.remake_dependents(&name);
    /// assets.wait_until_idle(&mut ())?;
    /// assert_eq!(assets.get(&length), Some(&5));
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn remake_dependents(&mut self, asset: impl Into<UntypedId>) {
        let id = asset.into();
        self.shared.driver.update(|machine| machine.remake_dependents(id));
    }

    /// Whether the asset has edits that are not saved.
    pub fn is_edited(&self, asset: impl Into<UntypedId>) -> bool {
        let id = asset.into();
        self.shared.driver.inspect(|machine| machine.is_edited(id))
    }

    /// Gives up the asset's unsaved edits. It is loaded again, or evicted if nothing requires it.
    /// A save that is under way is not stopped.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// let mut assets = Assets::new(&pool, MemorySource::new().with("sign.txt", "Harbour"));
    /// let sign = assets.load::<String>("sign.txt");
    /// assets.wait(&sign, &mut ())?;
    /// assets.edit(&sign, |text, _size| text.make_ascii_uppercase())?;
    ///
    /// assets.discard_edits(&sign);
    /// assert_eq!(assets.wait(&sign, &mut ())?, "Harbour");
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn discard_edits(&mut self, asset: impl Into<UntypedId>) {
        let id = asset.into();
        self.shared.driver.update(|machine| machine.discard_edits(id));
    }

    /// Has the next ticks save every edited asset, held or not, without waiting for that: for an
    /// autosave. [`Stats::unsaved`](super::Stats::unsaved) counts those that are left.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # use core::time::Duration;
    /// # let builder = Assets::builder(&pool).mount_sink("", MemorySource::new());
    /// # let mut assets = builder.saver(|lives: &u8, _| Ok(vec![*lives])).build();
    /// # let lives = assets.insert("lives", 3_u8, Size::ram(1));
    /// assets.edit(&lives, |lives, _size| *lives -= 1)?;
    /// assets.save_all();
    /// while assets.stats().unsaved > 0 {
    ///     pool.pump(Duration::from_millis(2)); // The frames go on meanwhile.
    ///     assets.tick(&mut ());
    /// }
    /// assert_eq!(assets.stats().saves, 1);
    /// # Ok::<(), BoxError>(())
    /// ```
    pub fn save_all(&mut self) {
        self.shared.driver.update(Machine::save_all);
    }

    /// Saves every edited asset, and ticks, encodes and sleeps until each save has ended.
    ///
    /// ```
    /// # use framemill_core::{assets::*, jobs::*};
    /// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
    /// # let builder = Assets::builder(&pool).mount_sink("", MemorySource::new());
    /// # let mut assets = builder.saver(|lives: &u8, _| Ok(vec![*lives])).build();
    /// # let lives = assets.insert("lives", 3_u8, Size::ram(1));
    /// assets.edit(&lives, |lives, _size| *lives -= 1)?;
    /// assert!(assets.is_edited(&lives));
    /// assets.flush(&mut ())?;
    /// assert!(!assets.is_edited(&lives));
    /// # Ok::<(), BoxError>(())
    /// ```
    ///
    /// # Errors
    ///
    /// The first failure, if any asset is left unsaved; those stay in memory. Or if a sink cannot be
    /// waited for, as in a browser: there, call [`save_all`](Self::save_all) and go on ticking.
    pub fn flush(&mut self, host: &mut H::Lent<'_>) -> Result<(), AssetError> {
        self.waiter("a save").flush(host)
    }
}

enum InPlace<R, F> {
    Done(R),
    /// The change is handed back, unused.
    Pinned(F),
}

struct WakeOnDrop<'a> {
    driver: &'a Driver,
    record: RecordId,
}

impl Drop for WakeOnDrop<'_> {
    fn drop(&mut self) {
        self.driver.wake_waiters_of(self.record);
        self.driver.wake_waiters_of(Waiters::STORE);
    }
}
