//! Stands between a parser and the type that it fills, and tells a [`Meter`] what passes.
//!
//! serde hands control back and forth: a seed calls a deserialiser, which calls a visitor, which
//! asks for items with further seeds. Each wrapper here forwards its calls unchanged, and wraps
//! whatever it hands on.

use super::meter::{Meter, Storage};
use alloc::{string::String, vec::Vec};
use core::fmt;
use serde::de::{DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess};
use serde::de::{VariantAccess, Visitor};

/// A seed, or the access to an enum or its variant.
pub(super) struct Metered<'m, T> {
    inner: T,
    meter: &'m Meter,
}

impl<'m, T> Metered<'m, T> {
    pub(super) fn new(inner: T, meter: &'m Meter) -> Self {
        Self { inner, meter }
    }
}

impl<'de, S: DeserializeSeed<'de>> DeserializeSeed<'de> for Metered<'_, S> {
    type Value = S::Value;

    fn deserialize<D: Deserializer<'de>>(self, parser: D) -> Result<S::Value, D::Error> {
        self.inner.deserialize(Input::for_value::<S::Value>(parser, self.meter))
    }
}

impl<'de, 'm, A: EnumAccess<'de>> EnumAccess<'de> for Metered<'m, A> {
    type Error = A::Error;
    type Variant = Metered<'m, A::Variant>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Self::Variant), A::Error> {
        let (name, variant) = self.inner.variant_seed(Metered::new(seed, self.meter))?;
        Ok((name, Metered::new(variant, self.meter)))
    }
}

impl<'de, A: VariantAccess<'de>> VariantAccess<'de> for Metered<'_, A> {
    type Error = A::Error;

    fn unit_variant(self) -> Result<(), A::Error> {
        self.inner.unit_variant()
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, A::Error> {
        self.inner.newtype_variant_seed(Metered::new(seed, self.meter))
    }

    fn tuple_variant<V: Visitor<'de>>(self, len: usize, visitor: V) -> Result<V::Value, A::Error> {
        self.inner.tuple_variant(len, Output::new(visitor, self.meter, Shape::Fixed))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, A::Error> {
        self.inner.struct_variant(fields, Output::new(visitor, self.meter, Shape::Fixed))
    }
}

/// A deserialiser.
struct Input<'m, D> {
    inner: D,
    meter: &'m Meter,
    /// The size of the place that the value is for, which has been counted already.
    place: usize,
}

impl<'m, D> Input<'m, D> {
    fn for_value<T>(inner: D, meter: &'m Meter) -> Self {
        Self { inner, meter, place: size_of::<T>() }
    }
}

macro_rules! forward_requests {
    ($shape:expr => $($method:ident($($argument:ident: $type:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(
            self,
            $($argument: $type,)*
            visitor: V,
        ) -> Result<V::Value, D::Error> {
            // A value that is too large for its place must be going into a box.
            if size_of::<V::Value>() > self.place {
                self.meter.charge::<D::Error>(size_of::<V::Value>() as u64)?;
            }
            self.inner.$method($($argument,)* Output::new(visitor, self.meter, $shape))
        }
    )*};
}

/// For what never allocates, the visitor needs no wrapper.
macro_rules! forward_plain_requests {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, D::Error> {
            self.inner.$method(visitor)
        }
    )*};
}

impl<'de, D: Deserializer<'de>> Deserializer<'de> for Input<'_, D> {
    type Error = D::Error;

    forward_requests! { Shape::Growing =>
        deserialize_any() deserialize_seq() deserialize_map() deserialize_option()
        deserialize_str() deserialize_string() deserialize_bytes() deserialize_byte_buf()
        deserialize_newtype_struct(name: &'static str)
    }

    forward_requests! { Shape::Fixed =>
        deserialize_tuple(len: usize)
        deserialize_tuple_struct(name: &'static str, len: usize)
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
        deserialize_enum(name: &'static str, variants: &'static [&'static str])
        deserialize_unit_struct(name: &'static str)
    }

    forward_plain_requests! {
        deserialize_bool deserialize_char deserialize_unit deserialize_f32 deserialize_f64
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128
        deserialize_identifier deserialize_ignored_any
    }

    fn is_human_readable(&self) -> bool {
        self.inner.is_human_readable()
    }
}

/// Whether a type has a place for each of its items, or allocates as they come.
#[derive(Clone, Copy)]
enum Shape {
    Fixed,
    Growing,
}

/// A visitor.
struct Output<'m, V> {
    inner: V,
    meter: &'m Meter,
    shape: Shape,
}

impl<'m, V> Output<'m, V> {
    fn new(inner: V, meter: &'m Meter, shape: Shape) -> Self {
        Self { inner, meter, shape }
    }
}

macro_rules! forward_scalars {
    ($($method:ident($type:ty))*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<V::Value, E> {
            self.inner.$method(value)
        }
    )*};
}

/// `$size` is the method that gives what a string of that type costs to keep.
macro_rules! forward_strings {
    ($size:ident => $($method:ident($type:ty))*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<V::Value, E> {
            self.meter.charge::<E>(value.$size() as u64)?;
            self.inner.$method(value)
        }
    )*};
}

impl<'de, V: Visitor<'de>> Visitor<'de> for Output<'_, V> {
    type Value = V::Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.expecting(f)
    }

    forward_scalars! {
        visit_bool(bool) visit_char(char) visit_f32(f32) visit_f64(f64)
        visit_i8(i8) visit_i16(i16) visit_i32(i32) visit_i64(i64) visit_i128(i128)
        visit_u8(u8) visit_u16(u16) visit_u32(u32) visit_u64(u64) visit_u128(u128)
    }

    forward_strings! { len =>
        visit_str(&str) visit_borrowed_str(&'de str)
        visit_bytes(&[u8]) visit_borrowed_bytes(&'de [u8])
    }

    forward_strings! { capacity => visit_string(String) visit_byte_buf(Vec<u8>) }

    fn visit_none<E: Error>(self) -> Result<V::Value, E> {
        self.inner.visit_none()
    }

    fn visit_unit<E: Error>(self) -> Result<V::Value, E> {
        self.inner.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.inner.visit_some(Input::for_value::<V::Value>(parser, self.meter))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, parser: D) -> Result<V::Value, D::Error> {
        self.inner.visit_newtype_struct(Input::for_value::<V::Value>(parser, self.meter))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        self.inner.visit_enum(Metered::new(access, self.meter))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        let storage = match self.shape {
            Shape::Fixed => Storage::Inline,
            Shape::Growing => Storage::of_sequence::<V::Value>(),
        };
        self.inner.visit_seq(Items::new(access, self.meter, storage))
    }

    fn visit_map<A: MapAccess<'de>>(self, access: A) -> Result<V::Value, A::Error> {
        let storage = match self.shape {
            Shape::Fixed => Storage::Inline,
            Shape::Growing => Storage::Table,
        };
        self.inner.visit_map(Items::new(access, self.meter, storage))
    }
}

/// The access to a sequence or a map. An item is counted once it has been read, which is before
/// the collection makes room for it.
struct Items<'m, A> {
    inner: A,
    meter: &'m Meter,
    storage: Storage,
    len: u64,
    /// The size of a map's last key, which is counted with its value.
    key_size: usize,
}

impl<'m, A> Items<'m, A> {
    fn new(inner: A, meter: &'m Meter, storage: Storage) -> Self {
        Self { inner, meter, storage, len: 0, key_size: 0 }
    }

    fn count<T, E: Error>(&mut self, item: T) -> Result<T, E> {
        let size = self.key_size + size_of::<T>();
        self.meter.add_item::<E>(self.storage, self.len, size as u64)?;
        self.len += 1;
        Ok(item)
    }
}

impl<'de, A: SeqAccess<'de>> SeqAccess<'de> for Items<'_, A> {
    type Error = A::Error;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        let item = self.inner.next_element_seed(Metered::new(seed, self.meter))?;
        item.map(|item| self.count(item)).transpose()
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for Items<'_, A> {
    type Error = A::Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, A::Error> {
        self.key_size = size_of::<S::Value>();
        self.inner.next_key_seed(Metered::new(seed, self.meter))
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, A::Error> {
        let value = self.inner.next_value_seed(Metered::new(seed, self.meter))?;
        self.count(value)
    }

    fn size_hint(&self) -> Option<usize> {
        self.inner.size_hint()
    }
}
