//! Typed arrays in buffers. Every offset and count is checked before it is used.

use super::item;
use super::schema::{Accessor, Document, SparsePart};
use crate::parse::brief;
use alloc::{format, string::String, vec, vec::Vec};
use framemill_core::assets::Bytes;

#[derive(Clone, Copy, PartialEq)]
enum Component {
    I8,
    U8,
    I16,
    U16,
    U32,
    F32,
}

impl Component {
    fn new(code: u32) -> Result<Self, String> {
        Ok(match code {
            5120 => Self::I8,
            5121 => Self::U8,
            5122 => Self::I16,
            5123 => Self::U16,
            5125 => Self::U32,
            5126 => Self::F32,
            _ => return Err(format!("{code} is not a component type")),
        })
    }

    fn index(code: u32) -> Result<Self, String> {
        match Self::new(code)? {
            unsigned @ (Self::U8 | Self::U16 | Self::U32) => Ok(unsigned),
            _ => Err("indices must be unsigned integers".into()),
        }
    }

    fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 => 2,
            Self::U32 | Self::F32 => 4,
        }
    }

    /// The bits of the first component in `bytes`.
    fn bits(self, bytes: &[u8]) -> u32 {
        match self.size() {
            1 => bytes[0].into(),
            2 => u16::from_le_bytes([bytes[0], bytes[1]]).into(),
            _ => u32::from_le_bytes([bytes[0], bytes[1], bytes[2], bytes[3]]),
        }
    }

    fn float(self, bytes: &[u8], normalized: bool) -> f32 {
        let bits = self.bits(bytes);
        let (value, full) = match self {
            Self::F32 => return f32::from_bits(bits),
            Self::I8 => ((bits as i8).into(), 127.0),
            Self::U8 => (bits as f32, 255.0),
            Self::I16 => ((bits as i16).into(), 32767.0),
            Self::U16 => (bits as f32, 65535.0),
            Self::U32 => (bits as f32, u32::MAX as f32),
        };
        if normalized { (value / full).max(-1.0) } else { value }
    }
}

/// A document and the contents of its buffers.
pub(super) struct Buffers<'a> {
    pub(super) document: &'a Document,
    pub(super) data: Vec<Bytes>,
}

impl Buffers<'_> {
    pub(super) fn view(&self, index: usize) -> Result<Bytes, String> {
        let view = item(&self.document.buffer_views, index, "buffer view")?;
        let buffer = item(&self.data, view.buffer, "buffer")?;
        match view.byte_offset.checked_add(view.byte_length).filter(|&end| end <= buffer.len()) {
            Some(end) => Ok(buffer.slice(view.byte_offset..end)),
            None => Err(format!("buffer view {index} runs past the end of buffer {}", view.buffer)),
        }
    }

    /// Reads vectors of `least` to `N` components. A missing one, a colour's alpha, is 1.
    pub(super) fn vectors<const N: usize>(
        &self,
        index: usize,
        least: usize,
    ) -> Result<Vec<[f32; N]>, String> {
        self.with_accessor(index, |accessor| {
            let lanes = (least..=N).find(|lanes| accessor.shape == format!("VEC{lanes}"));
            let lanes =
                lanes.ok_or_else(|| format!("it is {}, not VEC{N}", brief(&accessor.shape)))?;
            let component = Component::new(accessor.component_type)?;
            self.read(accessor, lanes * component.size(), |bytes| {
                let lane = |lane: usize| {
                    component.float(&bytes[lane * component.size()..], accessor.normalized)
                };
                core::array::from_fn(|index| if index < lanes { lane(index) } else { 1.0 })
            })
        })
    }

    pub(super) fn indices(&self, index: usize) -> Result<Vec<u32>, String> {
        self.with_accessor(index, |accessor| {
            if accessor.shape != "SCALAR" {
                return Err(format!("it is {}, not SCALAR", brief(&accessor.shape)));
            }
            let component = Component::index(accessor.component_type)?;
            self.read(accessor, component.size(), |bytes| component.bits(bytes))
        })
    }

    fn with_accessor<T>(
        &self,
        index: usize,
        read: impl FnOnce(&Accessor) -> Result<T, String>,
    ) -> Result<T, String> {
        let accessor = item(&self.document.accessors, index, "accessor")?;
        read(accessor).map_err(|error| format!("accessor {index}: {error}"))
    }

    fn read<T: Clone>(
        &self,
        accessor: &Accessor,
        size: usize,
        convert: impl Fn(&[u8]) -> T,
    ) -> Result<Vec<T>, String> {
        let mut values = match accessor.buffer_view {
            Some(view) => {
                let (bytes, stride) =
                    self.elements(view, accessor.byte_offset, accessor.count, size)?;
                bytes.chunks(stride).map(&convert).collect()
            }
            None => vec![convert(&[0; 16]); accessor.count],
        };
        if let Some(sparse) = &accessor.sparse {
            let part = |part: &SparsePart, size| {
                self.elements(part.buffer_view, part.byte_offset, sparse.count, size)
            };
            let component = Component::index(sparse.indices.component_type)?;
            let (places, place_stride) = part(&sparse.indices, component.size())?;
            let (changes, stride) = part(&sparse.values, size)?;
            for (place, change) in places.chunks(place_stride).zip(changes.chunks(stride)) {
                let place = component.bits(place) as usize;
                *values.get_mut(place).ok_or("a sparse index is past its end")? = convert(change);
            }
        }
        Ok(values)
    }

    /// The bytes from the first of `count` elements to the end of the last, and their stride.
    fn elements(
        &self,
        view: usize,
        offset: usize,
        count: usize,
        size: usize,
    ) -> Result<(Bytes, usize), String> {
        let bytes = self.view(view)?;
        // Some exporters write a stride of zero for packed data.
        let stride = self.document.buffer_views[view]
            .byte_stride
            .filter(|&stride| stride > 0)
            .unwrap_or(size);
        if stride < size {
            return Err(format!("its {size}-byte elements overlap at a stride of {stride}"));
        }
        let length =
            count.checked_sub(1).map_or(0, |last| last.saturating_mul(stride).saturating_add(size));
        match offset.checked_add(length).filter(|&end| end <= bytes.len()) {
            Some(end) => Ok((bytes.slice(offset..end), stride)),
            None => Err(format!("its {count} elements run past the end of buffer view {view}")),
        }
    }
}
