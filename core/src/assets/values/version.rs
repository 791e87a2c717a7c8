//! One version of a value, and who owns it.

use crate::sync::Arc;
use alloc::boxed::Box;
use core::any::Any;
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::NonNull;

/// A `Box<dyn Any>` that may be moved while pins point into it. A real box claims to be unique.
pub(super) struct Stored(NonNull<dyn Any>);

impl Stored {
    pub(super) fn new(value: Box<dyn Any>) -> Self {
        Self(NonNull::from(Box::leak(value)))
    }

    pub(super) fn pointer(&self) -> NonNull<dyn Any> {
        self.0
    }

    #[inline]
    pub(super) fn get(&self) -> &dyn Any {
        // SAFETY: the value lives as long as this does, and is changed only through `&mut self`.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// The value must have no `Version`, and must not get one while the reference lives.
    pub(super) unsafe fn get_mut(&mut self) -> &mut dyn Any {
        // SAFETY: with no version, this is the only way to the value.
        unsafe { self.0.as_mut() }
    }

    fn into_box(self) -> Box<dyn Any> {
        // SAFETY: it came from a box, and this will not free it again.
        unsafe { Box::from_raw(ManuallyDrop::new(self).0.as_ptr()) }
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        // SAFETY: it came from a box. One that shares its value with a `Version` is never dropped.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// The owner of a value that has been pinned.
pub(super) struct Version(Stored);

// SAFETY: `Version::new` takes only values that are `Send + Sync`.
unsafe impl Send for Version {}
// SAFETY: as above.
unsafe impl Sync for Version {}

impl Version {
    /// # Safety
    /// `value` must be that of a [`Stored`], and `Send + Sync`. From now on just one of the two may
    /// be dropped, and the other forgotten.
    pub(super) unsafe fn new(value: NonNull<dyn Any>) -> Self {
        Self(Stored(value))
    }
}

/// A value that has left the table, and that pins may still be reading.
pub(crate) struct Removed(Owner);

enum Owner {
    Sole(Stored),
    Shared(Arc<Version>),
}

impl Removed {
    /// `version` is the value's own, if it has one.
    pub(super) fn new(value: Stored, version: Option<Arc<Version>>) -> Self {
        let Some(version) = version else { return Self(Owner::Sole(value)) };
        core::mem::forget(value);
        Self(Owner::Shared(version))
    }

    /// The value, unless it is pinned. Nothing can pin it anew.
    pub(crate) fn into_box(self) -> Result<Box<dyn Any>, Self> {
        match self.0 {
            Owner::Sole(value) => Ok(value.into_box()),
            Owner::Shared(version) => match Arc::try_unwrap(version) {
                Ok(Version(value)) => Ok(value.into_box()),
                Err(version) => Err(Self(Owner::Shared(version))),
            },
        }
    }
}

impl From<Box<dyn Any>> for Removed {
    fn from(value: Box<dyn Any>) -> Self {
        Self(Owner::Sole(Stored::new(value)))
    }
}

/// An owned reference to one version of an asset, for an audio thread or a frame in flight.
///
/// The version never changes. If the asset is reloaded, edited or evicted, the version stays valid
/// and charged until a tick finds that its last pin has gone. So dropping a pin takes no lock and
/// frees nothing, unless it has outlived the manager.
///
/// It keeps only this value. To keep the asset's dependencies, hold its handle or pin them too.
///
/// ```
/// # use framemill_core::{assets::*, jobs::*};
/// # let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
/// let mut assets = Assets::builder(&pool).build();
/// let sound = assets.add(vec![0.25_f32; 48_000], Size::ram(192_000));
/// let samples = assets.pin(&sound).expect("it is ready");
/// let mixer = std::thread::spawn(move || samples.iter().sum::<f32>());
/// drop(assets);
/// assert_eq!(mixer.join().unwrap(), 12_000.0);
/// ```
pub struct Pinned<T> {
    version: Arc<Version>,
    asset: PhantomData<Arc<T>>,
}

impl<T: 'static> Pinned<T> {
    /// `None` if the version has another type.
    pub(super) fn new(version: &Arc<Version>) -> Option<Self> {
        version.0.get().is::<T>().then(|| Self { version: version.clone(), asset: PhantomData })
    }
}

impl<T> Deref for Pinned<T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: `new` checked the type. The value is neither changed nor freed while it is shared.
        unsafe { self.version.0.pointer().cast().as_ref() }
    }
}

impl<T> AsRef<T> for Pinned<T> {
    fn as_ref(&self) -> &T {
        self
    }
}

impl<T> Clone for Pinned<T> {
    fn clone(&self) -> Self {
        Self { version: self.version.clone(), asset: PhantomData }
    }
}

impl<T: fmt::Debug> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pinned").field(&**self).finish()
    }
}
