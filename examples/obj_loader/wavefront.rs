//! Loaders run in background jobs. These read only positions, texture coordinates and colour maps.

use crate::gpu::Texture;
use framemill::assets::{AssetId, BoxError, Bytes, LoadContext, Loader, Size, decode_text};

type Vertex = ([f32; 3], [f32; 2]);

pub(crate) struct Obj {
    pub(crate) vertices: Vec<Vertex>,
    pub(crate) libraries: Vec<AssetId<Mtl>>,
}

pub(crate) struct ObjLoader;

impl Loader for ObjLoader {
    type Asset = Obj;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Obj, BoxError> {
        let text = decode_text(&bytes)?;
        let of_kind = |kind| statements(&text).filter(move |&(_, keyword, _)| keyword == kind);
        let faces = of_kind("f").map(|(.., corners)| corners.split_whitespace().count());
        let count: usize = faces.map(|corners| 3 * corners.saturating_sub(2)).sum();
        let [kept, scratch] = [count, of_kind("v").chain(of_kind("vt")).count()]
            .map(|count| Size::ram((count * size_of::<Vertex>()) as u64));
        cx.reserve(kept + scratch).await?;
        cx.set_size(kept);

        let mut obj = Obj { vertices: Vec::with_capacity(count), libraries: Vec::new() };
        let mut positions = Vec::new();
        let mut coordinates = Vec::new();
        for (line, keyword, rest) in statements(&text) {
            let invalid = || format!("line {line}: cannot read `{keyword} {rest}`");
            match keyword {
                "mtllib" => obj.libraries.push(cx.load(rest)?),
                "v" => positions.push(numbers(rest).ok_or_else(invalid)?),
                "vt" => coordinates.push(numbers(rest).ok_or_else(invalid)?),
                "f" => {
                    let corners =
                        rest.split_whitespace().map(|at| corner(at, &positions, &coordinates));
                    let corners: Vec<Vertex> =
                        corners.collect::<Option<_>>().ok_or_else(invalid)?;
                    for pair in corners.windows(2).skip(1) {
                        obj.vertices.extend([corners[0], pair[0], pair[1]]);
                    }
                }
                _ => {}
            }
        }
        Ok(obj)
    }
}

pub(crate) struct Mtl {
    pub(crate) textures: Vec<AssetId<Texture>>,
}

pub(crate) struct MtlLoader;

impl Loader for MtlLoader {
    type Asset = Mtl;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Mtl, BoxError> {
        let text = decode_text(&bytes)?;
        let maps = statements(&text).filter(|&(_, keyword, _)| keyword == "map_Kd");
        Ok(Mtl { textures: maps.map(|(.., name)| cx.load(name)).collect::<Result<_, _>>()? })
    }
}

/// Each line's number, its first word and the rest.
fn statements(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    (1..).zip(text.lines()).filter_map(|(number, line)| {
        let (keyword, rest) = line.trim().split_once(char::is_whitespace)?;
        Some((number, keyword, rest.trim()))
    })
}

fn numbers<const N: usize>(text: &str) -> Option<[f32; N]> {
    let mut words = text.split_whitespace();
    let mut numbers = [0.0; N];
    for number in &mut numbers {
        *number = words.next()?.parse().ok()?;
    }
    Some(numbers)
}

/// Reads `position`, `position/coordinate` or either with a normal after it.
fn corner(text: &str, positions: &[[f32; 3]], coordinates: &[[f32; 2]]) -> Option<Vertex> {
    let mut indices = text.split('/');
    let position = pick(positions, indices.next()?)?;
    let coordinate = indices.next().filter(|index| !index.is_empty());
    Some((position, coordinate.map_or(Some([0.0; 2]), |index| pick(coordinates, index))?))
}

/// Indices count from 1, or back from the end.
fn pick<T: Copy>(items: &[T], index: &str) -> Option<T> {
    let index: isize = index.parse().ok()?;
    let index = if index < 0 {
        items.len().checked_add_signed(index)
    } else {
        (index as usize).checked_sub(1)
    };
    items.get(index?).copied()
}
