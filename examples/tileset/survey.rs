//! Lists every tile before the tour, for the camera to visit and the check to compare with.
//!
//! It reads the files apart from the asset manager, so it neither warms the cache nor counts in
//! the figures. The streamer is told nothing that it finds.

use crate::content::Format;
use crate::placement::Placement;
use crate::regions::Route;
use crate::tile::{self, Tile};
use framemill::assets::{AssetPath, BoxError, Mounts};
use framemill::streaming::{Bounds, Refine};
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

/// The streamer allows 128 levels, and a leaf takes two. This also bounds the recursion here.
const MAX_DEPTH: usize = 126;
/// A few small files that each nest the next one twice make more tiles than memory holds.
const MAX_TILES: usize = 2_000_000;
/// Beyond this many metres, `f64` no longer tells one metre from the next.
const MAX_COORDINATE: f64 = 1e15;

pub(crate) struct SurveyedTile {
    pub(crate) parent: Option<usize>,
    pub(crate) children: Vec<usize>,
    /// Whether it has content other than a tileset. Content that cannot be read counts.
    pub(crate) is_drawable: bool,
    pub(crate) refine: Refine,
    pub(crate) bounds: Bounds,
    pub(crate) error: f32,
    /// The tileset file that it is written in.
    file: AssetPath,
}

impl SurveyedTile {
    pub(crate) fn is_leaf(&self) -> bool {
        self.is_drawable && self.children.is_empty()
    }
}

pub(crate) struct Survey {
    /// The mounted folder, which ends in a separator. Before an asset's path, it makes a full one.
    pub(crate) top: String,
    /// The root comes first, and every tile before its children.
    pub(crate) tiles: Vec<SurveyedTile>,
    /// Why a tile's content cannot be used, by the tile's index.
    pub(crate) failures: BTreeMap<usize, String>,
}

impl Survey {
    /// Fails if the first file is bad, or the files do not form a tree. Bad content is only noted.
    pub(crate) fn new(mounts: &Mounts, top: &Path, file: &AssetPath) -> Result<Self, String> {
        let top = top.display().to_string();
        let mut walk = Walk {
            mounts,
            survey: Self { top: top.clone(), tiles: Vec::new(), failures: BTreeMap::new() },
            open_files: Vec::new(),
            tilesets: HashMap::new(),
        };
        let Some(root) = walk.read(file)? else {
            return Err(format!("{top}{file}: it is a model; give the tileset's JSON file"));
        };
        if root.refine.is_none() {
            return Err(format!(
                "{top}{file}: root: `refine` is missing; give \"REPLACE\" or \"ADD\""
            ));
        }
        walk.add(&root, file, None, 0)?;
        Ok(walk.survey)
    }

    pub(crate) fn find(&self, route: &Route) -> Option<usize> {
        route.0.iter().try_fold(0, |tile, &child| self.tiles[tile].children.get(child).copied())
    }

    /// The tile's file and its place there, such as `city.json: root.children[2]`.
    pub(crate) fn name(&self, mut index: usize) -> String {
        let file = &self.tiles[index].file;
        let mut steps = String::new();
        while let Some(parent) = self.tiles[index].parent
            && self.tiles[parent].file == *file
        {
            let position = self.tiles[parent].children.partition_point(|&child| child < index);
            steps.insert_str(0, &format!(".children[{position}]"));
            index = parent;
        }
        format!("{}{file}: root{steps}", self.top)
    }
}

struct Walk<'a> {
    mounts: &'a Mounts,
    survey: Survey,
    /// The files of the tiles that nest the present one, outermost first.
    open_files: Vec<AssetPath>,
    /// What `read` has given for each file, since many tiles may name the same one.
    tilesets: HashMap<AssetPath, Result<Option<Arc<Tile>>, String>>,
}

impl Walk<'_> {
    /// Adds `tile` and all that is below it. `parent` is an index and its placement.
    fn add(
        &mut self,
        tile: &Tile,
        file: &AssetPath,
        parent: Option<(usize, &Placement)>,
        depth: usize,
    ) -> Result<(), String> {
        let placement = Placement::new(tile, parent.map(|(_, placement)| placement));
        let index = self.survey.tiles.len();
        self.survey.tiles.push(SurveyedTile {
            parent: parent.map(|(parent, _)| parent),
            children: Vec::new(),
            is_drawable: !tile.contents.is_empty(),
            refine: placement.refine,
            bounds: placement.bounds,
            error: placement.error,
            file: file.clone(),
        });
        if let Some((parent, _)) = parent {
            self.survey.tiles[parent].children.push(index);
        }

        if depth >= MAX_DEPTH {
            return self.refuse(index, &format!("the tree is over {MAX_DEPTH} levels deep"));
        }
        if index >= MAX_TILES {
            return self.refuse(index, &format!("there are over {MAX_TILES} tiles"));
        }
        let corners = [placement.bounds.min().to_f64(), placement.bounds.max().to_f64()];
        if !corners.as_flattened().iter().all(|value| value.abs() <= MAX_COORDINATE) {
            return self.refuse(index, "its transformed volume is not finite, or beyond 1e15 m");
        }

        for path in &tile.contents {
            let root = match self.read(path) {
                Ok(Some(root)) => root,
                Ok(None) => continue,
                Err(cause) => {
                    self.survey.failures.entry(index).or_insert(cause);
                    continue;
                }
            };
            let top = &self.survey.top;
            if path == file || self.open_files.contains(path) {
                return self.refuse(index, &format!("a cycle: {top}{path} contains itself"));
            }
            if !tile.may_nest() {
                let cause = format!(
                    "it nests {top}{path}, so it cannot have `children` or more `contents`"
                );
                return self.refuse(index, &cause);
            }
            self.survey.tiles[index].is_drawable = false;
            self.open_files.push(file.clone());
            self.add(&root, path, Some((index, &placement)), depth + 1)?;
            self.open_files.pop();
        }
        for child in &tile.children {
            self.add(child, file, Some((index, &placement)), depth + 1)?;
        }
        Ok(())
    }

    fn refuse(&self, index: usize, cause: &str) -> Result<(), String> {
        Err(format!("{}: {cause}", self.survey.name(index)))
    }

    /// The root tile in a file, or `None` if the file is a model.
    fn read(&mut self, path: &AssetPath) -> Result<Option<Arc<Tile>>, String> {
        let known = self.tilesets.entry(path.clone());
        let read = known.or_insert_with(|| read_tileset(self.mounts, path));
        read.clone().map_err(|error| format!("{}{error}", self.survey.top))
    }
}

fn read_tileset(mounts: &Mounts, path: &AssetPath) -> Result<Option<Arc<Tile>>, String> {
    // This error names the file already.
    let reader = mounts.open(path).map_err(|error| error.to_string())?;
    parse_unless_model(reader, path).map_err(|error| format!("{path}: {error}"))
}

fn parse_unless_model(
    mut file: impl Read,
    path: &AssetPath,
) -> Result<Option<Arc<Tile>>, BoxError> {
    let mut bytes = Vec::new();
    file.by_ref().take(4).read_to_end(&mut bytes)?;
    match Format::of(&bytes)? {
        Format::Glb | Format::B3dm => Ok(None),
        Format::Tileset => {
            file.read_to_end(&mut bytes)?;
            Ok(Some(tile::parse(&bytes, path)?))
        }
    }
}
