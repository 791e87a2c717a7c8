//! Typed arrays in buffers. Every offset and count is checked before it is used.

use super::item;
use super::schema::{Accessor, Document, Sparse, SparsePart};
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
    /// `None` for a buffer that only stands in for compressed views.
    pub(super) data: Vec<Option<Bytes>>,
    /// For each view, what its compressed form gave, if that was needed. It may be empty.
    pub(super) decompressed: Vec<Option<Result<Bytes, &'static str>>>,
}

/// An accessor whose type and extent have been checked, so that it is worth making room for.
#[derive(Clone, Copy)]
pub(super) struct Array {
    index: usize,
    pub(super) count: usize,
    /// The components of one element.
    pub(super) width: usize,
    /// Whether the file holds its elements. If not, its count costs the file nothing.
    pub(super) is_stored: bool,
    component: Component,
    /// The components of one column, which is the whole element unless it is a matrix.
    rows: usize,
}

impl Array {
    /// The bytes from one column to the next. A matrix pads each to a multiple of four.
    fn column_stride(self) -> usize {
        let bytes = self.rows * self.component.size();
        if self.rows == self.width { bytes } else { bytes.next_multiple_of(4) }
    }

    fn element_size(self) -> usize {
        self.column_stride() * (self.width / self.rows)
    }

    /// The same array, cut to at most `count` elements.
    pub(super) fn first(self, count: usize) -> Self {
        Self { count: self.count.min(count), ..self }
    }
}

impl Buffers<'_> {
    pub(super) fn view(&self, index: usize) -> Result<Bytes, String> {
        let view = item(&self.document.buffer_views, index, "buffer view")?;
        if let Some(Some(result)) = self.decompressed.get(index) {
            return result.clone().map_err(|error| format!("buffer view {index}: {error}"));
        }
        let Some(buffer) = item(&self.data, view.buffer, "buffer")? else {
            return Err(format!(
                "buffer view {index} is in buffer {}, which has no data",
                view.buffer
            ));
        };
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
            let lanes =
                (least..=N).find(|lanes| accessor.shape == ["VEC2", "VEC3", "VEC4"][lanes - 2]);
            let lanes =
                lanes.ok_or_else(|| format!("it is {}, not VEC{N}", brief(&accessor.shape)))?;
            let component = Component::new(accessor.component_type)?;
            if component == Component::F32 && lanes == N {
                // The usual case has a loop of its own, with no choice to make for each number.
                return self.read(accessor, 4 * N, |bytes| {
                    let numbers = &bytes.as_chunks().0[..N];
                    core::array::from_fn(|index| f32::from_le_bytes(numbers[index]))
                });
            }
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
            match component {
                Component::U16 => self.read(accessor, 2, |bytes| Component::U16.bits(bytes)),
                _ => self.read(accessor, component.size(), |bytes| component.bits(bytes)),
            }
        })
    }

    /// Checks an accessor of any type, without reading it.
    pub(super) fn array(&self, index: usize) -> Result<Array, String> {
        self.with_accessor(index, |accessor| {
            let (width, rows) = match accessor.shape.as_str() {
                "SCALAR" => (1, 1),
                "VEC2" => (2, 2),
                "VEC3" => (3, 3),
                "VEC4" => (4, 4),
                "MAT2" => (4, 2),
                "MAT3" => (9, 3),
                "MAT4" => (16, 4),
                other => return Err(format!("{} is not a type", brief(other))),
            };
            let component = Component::new(accessor.component_type)?;
            let count = accessor.count;
            let mut array = Array { index, count, width, rows, component, is_stored: true };
            if let Some(view) = accessor.buffer_view {
                self.elements(view, accessor.byte_offset, count, array.element_size())?;
            } else if let Some(Sparse { count: changes, values, .. }) = &accessor.sparse {
                self.elements(
                    values.buffer_view,
                    values.byte_offset,
                    *changes,
                    array.element_size(),
                )?;
                // The first of a list of times or places is often zero, and so left out.
                array.is_stored = count <= changes + 1;
            } else {
                array.is_stored = count <= 1;
            }
            Ok(array)
        })
    }

    /// Reads `width` numbers for each element, which is no fewer than it has. The rest are 1.
    pub(super) fn floats(&self, array: Array, width: usize) -> Result<Vec<f32>, String> {
        debug_assert!(array.width <= width);
        self.with_accessor(array.index, |accessor| {
            let size = array.element_size();
            let convert = |numbers: &mut [f32], bytes: &[u8]| {
                if array.component == Component::F32 {
                    for (number, bytes) in numbers.iter_mut().zip(bytes[..size].as_chunks().0) {
                        *number = f32::from_le_bytes(*bytes);
                    }
                    return;
                }
                let columns = numbers[..array.width].chunks_mut(array.rows);
                for (column, bytes) in columns.zip(bytes.chunks(array.column_stride())) {
                    for (number, bytes) in
                        column.iter_mut().zip(bytes.chunks(array.component.size()))
                    {
                        *number = array.component.float(bytes, accessor.normalized);
                    }
                }
            };
            let mut all = vec![0.0; array.count * width];
            if array.width < width {
                all.chunks_mut(width).for_each(|numbers| numbers[array.width..].fill(1.0));
            }
            if let Some(view) = accessor.buffer_view {
                let (bytes, stride) =
                    self.elements(view, accessor.byte_offset, array.count, size)?;
                for (numbers, bytes) in all.chunks_exact_mut(width).zip(bytes.chunks(stride)) {
                    convert(numbers, bytes);
                }
            }
            self.for_each_change(accessor, size, |place, bytes| {
                if place < array.count {
                    convert(&mut all[place * width..][..width], bytes);
                }
            })?;
            Ok(all)
        })
    }

    /// Reads four joint indices for each element.
    pub(super) fn joints(&self, array: Array) -> Result<Vec<[u16; 4]>, String> {
        self.with_accessor(array.index, |accessor| match (array.component, array.rows) {
            (Component::U8, 4) => {
                self.read(accessor, 4, |bytes| core::array::from_fn(|lane| bytes[lane].into()))
            }
            (Component::U16, 4) => self.read(accessor, 8, |bytes| {
                core::array::from_fn(|lane| {
                    u16::from_le_bytes([bytes[2 * lane], bytes[2 * lane + 1]])
                })
            }),
            _ => Err("joints must be four unsigned bytes or shorts".into()),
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
        self.for_each_change(accessor, size, |place, bytes| values[place] = convert(bytes))?;
        Ok(values)
    }

    /// Gives the place and the bytes of each element that a sparse accessor replaces.
    fn for_each_change(
        &self,
        accessor: &Accessor,
        size: usize,
        mut change: impl FnMut(usize, &[u8]),
    ) -> Result<(), String> {
        let Some(sparse) = &accessor.sparse else { return Ok(()) };
        let part = |part: &SparsePart, size| {
            self.elements(part.buffer_view, part.byte_offset, sparse.count, size)
        };
        let component = Component::index(sparse.indices.component_type)?;
        let (places, place_stride) = part(&sparse.indices, component.size())?;
        let (values, stride) = part(&sparse.values, size)?;
        for (place, value) in places.chunks(place_stride).zip(values.chunks(stride)) {
            let place = component.bits(place) as usize;
            if place >= accessor.count {
                return Err("a sparse index is past its end".into());
            }
            change(place, value);
        }
        Ok(())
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
