//! An asset's identity: path, type, and perhaps a label, settings, a range and a generator's key.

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

trait Comparable: Any + Send + Sync {
    fn equals(&self, other: &dyn Comparable) -> bool;
    fn type_name(&self) -> &'static str;
}

impl<S: Eq + Send + Sync + 'static> Comparable for S {
    fn equals(&self, other: &dyn Comparable) -> bool {
        (other as &dyn Any).downcast_ref() == Some(self)
    }

    fn type_name(&self) -> &'static str {
        type_name::<S>()
    }
}

/// A user's value that is part of an identity: settings, or a generator's key.
#[derive(Clone)]
pub(crate) struct UserValue {
    value: Arc<dyn Comparable>,
    /// Taken when the request is made, so that a user's `Hash` never runs under the lock.
    hash: u64,
}

impl UserValue {
    pub(crate) fn new(value: impl Eq + Hash + Send + Sync + 'static) -> Self {
        let hash = FixedState::default().hash_one(&value);
        Self { value: Arc::from(Box::new(value) as Box<dyn Comparable>), hash }
    }

    pub(crate) fn as_any(&self) -> &dyn Any {
        &*self.value
    }

    pub(crate) fn type_name(&self) -> &'static str {
        Comparable::type_name(&*self.value)
    }
}

impl PartialEq for UserValue {
    fn eq(&self, other: &Self) -> bool {
        Comparable::equals(&*self.value, &*other.value)
    }
}

/// The parts of an identity that most assets lack.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Variant {
    /// What a generator makes it from. Its path is then only a name that is made from this, and
    /// that a request lacks until it reaches a manager.
    pub(crate) generator_key: Option<UserValue>,
    pub(crate) settings: Option<UserValue>,
    pub(crate) range: Option<Range<u64>>,
    /// A label, and the type of the whole whose loader emits it.
    pub(crate) part: Option<(Box<str>, &'static TypeInfo)>,
}

#[derive(Clone)]
pub(crate) struct Key {
    pub(crate) path: AssetPath,
    pub(crate) ty: &'static TypeInfo,
    /// Never an empty one.
    variant: Option<Arc<Variant>>,
}

/// A [`Key`] that borrows its path, so that a lookup allocates nothing.
#[derive(Clone, Copy)]
pub(crate) struct KeyRef<'a> {
    pub(crate) ty: &'static TypeInfo,
    pub(crate) path: &'a str,
    pub(crate) variant: Option<&'a Variant>,
}

impl PartialEq for KeyRef<'_> {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.ty == other.ty
            && (self.path == other.path || self.generator_key().is_some())
            && self.variant == other.variant
    }
}

impl<'a> KeyRef<'a> {
    /// The type is left out: few paths are loaded as more than one.
    #[inline]
    pub(crate) fn hash(self) -> KeyHash {
        let mut hasher = FixedState::default().build_hasher();
        match self.generator_key() {
            Some(key) => hasher.write_u64(key.hash),
            None => hasher.write(self.path.as_bytes()),
        }
        if let Some(variant) = self.variant {
            (&variant.range, variant.part.as_ref().map(|(label, _)| label)).hash(&mut hasher);
            hasher.write_u64(variant.settings.as_ref().map_or(0, |settings| settings.hash));
        }
        let hash = hasher.finish();
        KeyHash::new((hash ^ (hash >> 32)) as u32).unwrap_or(KeyHash::MAX)
    }

    #[inline]
    pub(crate) fn generator_key(self) -> Option<&'a UserValue> {
        self.variant?.generator_key.as_ref()
    }

    /// Whether its value stands for its whole file, which can therefore be made from that again.
    pub(crate) fn is_whole_file(self) -> bool {
        self.variant.is_none_or(|variant| {
            variant.settings.is_none() && variant.range.is_none() && variant.part.is_none()
        })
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

    pub(crate) fn settings(&self) -> Option<&UserValue> {
        self.variant.as_ref()?.settings.as_ref()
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
