//! The two file formats. A level is its tile set's name and then rows of symbols, with `@` for the
//! start. A tile set has a line for each symbol: the symbol, its picture and its kind.

use crate::screen::Atlas;
use framemill::assets::{AssetId, BoxError, Bytes, LoadContext, Loader, Size, decode_text};
use std::collections::BTreeMap;

/// A row and a column.
pub type Place = (usize, usize);

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Open,
    Solid,
    Coin,
    Exit,
}

pub struct TileSet(pub BTreeMap<u8, (char, Kind)>);

pub fn parse_tile_set(bytes: Bytes) -> Result<TileSet, BoxError> {
    let mut tiles = BTreeMap::new();
    for (number, line) in (1..).zip(decode_text(&bytes)?.lines()) {
        let (symbol, picture, kind) = match line.as_bytes() {
            [symbol, b' ', picture, b' ', kind @ ..] => (*symbol, char::from(*picture), kind),
            _ => return Err(format!("line {number}: expected symbol, picture and kind").into()),
        };
        let kind = match kind {
            b"open" => Kind::Open,
            b"solid" => Kind::Solid,
            b"coin" => Kind::Coin,
            b"exit" => Kind::Exit,
            _ => return Err(format!("line {number}: expected open, solid, coin or exit").into()),
        };
        tiles.insert(symbol, (picture, kind));
    }
    Ok(TileSet(tiles))
}

pub struct Level {
    pub rows: Vec<Vec<u8>>,
    pub start: Place,
    /// The rules, which any thread may read.
    pub tiles: AssetId<TileSet>,
    /// The same file, finished for the screen.
    pub atlas: AssetId<Atlas>,
}

impl Level {
    /// Whatever is off the map or missing from the tile set is solid.
    pub fn kind(&self, tiles: &TileSet, (y, x): Place) -> Kind {
        let tile = self.rows.get(y).and_then(|row| tiles.0.get(row.get(x)?));
        tile.map_or(Kind::Solid, |&(_, kind)| kind)
    }
}

pub struct LevelLoader;

impl Loader for LevelLoader {
    type Asset = Level;

    async fn load(&self, bytes: Bytes, cx: &mut LoadContext) -> Result<Level, BoxError> {
        let text = decode_text(&bytes)?;
        let (tile_set, map) = text.split_once('\n').ok_or("expected a tile set, then a map")?;
        let size = map.len() + map.lines().count() * size_of::<Vec<u8>>();
        cx.reserve(Size::ram(size as u64)).await?;
        let mut rows: Vec<Vec<u8>> = map.lines().map(Vec::from).collect();
        let start = (rows.iter().enumerate())
            .find_map(|(y, row)| Some((y, row.iter().position(|&symbol| symbol == b'@')?)))
            .ok_or("the map has no `@` to start at")?;
        rows[start.0][start.1] = b'.';
        Ok(Level { rows, start, tiles: cx.load(tile_set)?, atlas: cx.load(tile_set)? })
    }
}
