//! An asset's identity: path, type, and perhaps a label, settings and a range.

use super::index::KeyHash;
use crate::assets::AssetPath;
use crate::sync::Arc;
use alloc::boxed::Box;
use core::any::{Any, TypeId, type_name};
use core::fmt;
use core::hash::{BuildHasher, Hash, Hasher};
use core::ops::Range;
use foldhash::fast::FixedState;

pub(crate) struct TypeInfo {
    pub(crate) id: TypeId,
    name: fn() -> &'static str,
}

impl TypeInfo {
    #[inline]
    pub(crate) fn of<T: 'static>() -> &'static Self {
        const { &Self { id: TypeId::of::<T>(), name: type_name::<T> } }
    }

    pub(crate) fn name(&self) -> &'static str {
        (self.name)()
    }
}

impl PartialEq for TypeInfo {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

pub(crate) trait Settings: Any + Send + Sync {
    fn equals(&self, other: &dyn Settings) -> bool;
    fn type_name(&self) -> &'static str;
}

impl<S: Eq + Send + Sync + 'static> Settings for S {
    fn equals(&self, other: &dyn Settings) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn type_name(&self) -> &'static str {
        type_name::<S>()
    }
}

/// The parts of an identity that most assets lack.
#[derive(Clone, Default)]
pub(crate) struct Variant {
    pub(crate) settings: Option<Arc<dyn Settings>>,
    /// Taken when the request is made, so that a user's `Hash` never runs under the lock.
    pub(crate) settings_hash: u64,
    pub(crate) range: Option<Range<u64>>,
    /// A label, and the type of the whole whose loader emits it.
    pub(crate) part: Option<(Box<str>, &'static TypeInfo)>,
}

impl PartialEq for Variant {
    fn eq(&self, other: &Self) -> bool {
        let same_settings = match (self.settings.as_deref(), other.settings.as_deref()) {
            (Some(ours), Some(theirs)) => ours.equals(theirs),
            (ours, theirs) => ours.is_none() && theirs.is_none(),
        };
        same_settings && self.range == other.range && self.part == other.part
    }
}

#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) path: AssetPath,
    pub(crate) ty: &'static TypeInfo,
    /// Never an empty one.
    variant: Option<Arc<Variant>>,
}

/// A [`Key`] that borrows its path, so that a lookup allocates nothing.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct KeyRef<'a> {
    pub(crate) ty: &'static TypeInfo,
    pub(crate) path: &'a str,
    pub(crate) variant: Option<&'a Variant>,
}

impl<'a> KeyRef<'a> {
    /// The type is left out: few paths are loaded as more than one.
    #[inline]
    pub(crate) fn hash(self) -> KeyHash {
        let mut hasher = FixedState::default().build_hasher();
        hasher.write(self.path.as_bytes());
        if let Some(variant) = self.variant {
            (&variant.range, variant.part.as_ref().map(|(label, _)| label)).hash(&mut hasher);
            hasher.write_u64(variant.settings_hash);
        }
        let hash = hasher.finish();
        KeyHash::new((hash ^ (hash >> 32)) as u32).unwrap_or(KeyHash::MAX)
    }

    pub(crate) fn range(self) -> Option<Range<u64>> {
        self.variant?.range.clone()
    }

    pub(crate) fn label(self) -> Option<&'a str> {
        Some(&self.variant?.part.as_ref()?.0)
    }
}

impl Key {
    pub(crate) fn new(path: AssetPath, ty: &'static TypeInfo) -> Self {
        Self { path, ty, variant: None }
    }

    #[inline]
    pub(crate) fn borrowed(&self) -> KeyRef<'_> {
        KeyRef { ty: self.ty, path: &self.path, variant: self.variant.as_deref() }
    }

    pub(crate) fn vary(&mut self, change: impl FnOnce(&mut Variant)) {
        let mut variant = self.variant.as_deref().cloned().unwrap_or_default();
        change(&mut variant);
        self.variant = (variant != Variant::default()).then(|| Arc::new(variant));
    }

    pub(crate) fn settings(&self) -> Option<&dyn Settings> {
        self.variant.as_ref()?.settings.as_deref()
    }

    /// The key of a part of the same file.
    pub(crate) fn part(&self, label: &str, ty: &'static TypeInfo) -> Self {
        let mut key = Self { ty, ..self.clone() };
        key.vary(|variant| {
            let whole = variant.part.take().map_or(self.ty, |(_, whole)| whole);
            variant.part = Some((label.into(), whole));
        });
        key
    }

    /// The key of the asset that this is a part of.
    pub(crate) fn whole(&self) -> Option<Self> {
        let mut key = Self { ty: self.variant.as_ref()?.part.as_ref()?.1, ..self.clone() };
        key.vary(|variant| variant.part = None);
        Some(key)
    }

    /// The path, with `#label` for a part.
    pub(crate) fn name(&self) -> AssetPath {
        match self.borrowed().label() {
            None => self.path.clone(),
            Some(label) => AssetPath::unchecked(&alloc::format!("{}#{label}", self.path)),
        }
    }
}

impl fmt::Debug for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name().fmt(f)
    }
}
