//! Writes tilesets and their content into a temporary folder.

use crate::survey::Survey;
use crate::tour::{self, Report};
use framemill::PoolBuilder;
use framemill::assets::{Assets, Folder};
use serde_json::{Value, json};
use std::fs;
use tempfile::TempDir;

pub(super) const MIB: u64 = 1 << 20;

/// A square on the ground: its lowest corner and its side.
#[derive(Clone, Copy)]
pub(super) struct Square(pub(super) f64, pub(super) f64, pub(super) f64);

impl Square {
    pub(super) fn split(self, parts: u32) -> impl Iterator<Item = Self> {
        let Self(x, y, whole) = self;
        let side = whole / f64::from(parts);
        let offset = move |step| f64::from(step) * side;
        (0..parts * parts).map(move |i| Self(x + offset(i % parts), y + offset(i / parts), side))
    }

    /// A tile with no content, whose error shows from about twice its side away.
    pub(super) fn empty(self) -> Value {
        let Self(x, y, side) = self;
        let half = side / 2.0;
        let volume = json!([x + half, y + half, 0, half, 0, 0, 0, half, 0, 0, 0, 1]);
        json!({ "boundingVolume": { "box": volume }, "geometricError": side / 32.0 })
    }

    pub(super) fn naming(self, uri: &str) -> Value {
        with(self.empty(), "content", json!({ "uri": uri }))
    }
}

pub(super) fn with(mut object: Value, key: &str, value: impl Into<Value>) -> Value {
    object[key] = value.into();
    object
}

/// A tileset whose root replaces, unless it says otherwise.
pub(super) fn tileset(mut root: Value) -> Value {
    if root["refine"].is_null() {
        root["refine"] = "REPLACE".into();
    }
    json!({ "asset": { "version": "1.1" }, "geometricError": 1000, "root": root })
}

/// A model that takes about 48 bytes of memory for each triangle.
pub(super) fn glb(triangles: usize) -> Vec<u8> {
    let positions = vec![0; 36 * triangles];
    let document = json!({
        "asset": { "version": "2.0" },
        "scenes": [{ "nodes": [0] }],
        "nodes": [{ "mesh": 0 }],
        "meshes": [{ "primitives": [{ "attributes": { "POSITION": 0 } }] }],
        "accessors": [{
            "bufferView": 0, "componentType": 5126, "count": 3 * triangles, "type": "VEC3",
            "min": [0, 0, 0], "max": [0, 0, 0],
        }],
        "bufferViews": [{ "buffer": 0, "byteLength": positions.len() }],
        "buffers": [{ "byteLength": positions.len() }],
    });
    let mut text = document.to_string().into_bytes();
    // The file is then 4 bytes short of a multiple of 8, so a b3dm has to pad it.
    while !(text.len() + positions.len()).is_multiple_of(8) {
        text.push(b' ');
    }
    let header = words(&[2, 28 + text.len() + positions.len(), text.len()]);
    let binary_header = words(&[positions.len()]);
    [b"glTF", &header[..], b"JSON", &text, &binary_header, b"BIN\0", &positions].concat()
}

/// It has all four tables, and padding after the model.
pub(super) fn b3dm(glb: &[u8]) -> Vec<u8> {
    let tables: [&[u8]; 4] = [br#"{"BATCH_LENGTH":0}  "#, &[1; 8], b"{}      ", &[2; 16]];
    let length = (28 + tables.concat().len() + glb.len()).next_multiple_of(8);
    let header = [words(&[1, length]), words(&tables.map(<[u8]>::len))].concat();
    let mut file = [b"b3dm", &header[..], &tables.concat(), glb].concat();
    file.resize(length, 0);
    file
}

fn words(values: &[usize]) -> Vec<u8> {
    values.iter().flat_map(|&value| u32::try_from(value).unwrap().to_le_bytes()).collect()
}

pub(super) struct Site {
    folder: TempDir,
    /// What `Site::model` writes.
    pub(super) content: Vec<u8>,
}

impl Site {
    pub(super) fn new(triangles: usize) -> Self {
        Self { folder: tempfile::tempdir().unwrap(), content: glb(triangles) }
    }

    pub(super) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    pub(super) fn write_tileset(&self, name: &str, root: Value) {
        self.write(name, tileset(root).to_string());
    }

    /// A tile with a model of its own, in a file such as `0_32_16.glb`.
    pub(super) fn model(&self, square: Square) -> Value {
        let name = format!("{}_{}_{}.glb", square.0, square.1, square.2);
        self.write(&name, &self.content);
        square.naming(&name)
    }

    /// Models in `square`, and in `depth` levels below it.
    pub(super) fn quadtree(&self, square: Square, depth: u32) -> Value {
        if depth == 0 {
            return with(self.model(square), "geometricError", 0);
        }
        let children: Vec<_> = square.split(2).map(|part| self.quadtree(part, depth - 1)).collect();
        with(self.model(square), "children", children)
    }

    pub(super) fn run(&self, name: &str, budget: u64) -> Result<Report, String> {
        let pool = PoolBuilder::new().workers(1).build().unwrap();
        tour::run(&pool, &self.folder.path().join(name), budget).map_err(|error| error.to_string())
    }

    pub(super) fn tour(&self, root: Value, budget: u64) -> Report {
        self.write_tileset("tileset.json", root);
        self.run("tileset.json", budget).unwrap()
    }

    pub(super) fn survey(&self, root: Value) -> Survey {
        self.write_tileset("tileset.json", root);
        let (top, path) = tour::locate(&self.folder.path().join("tileset.json")).unwrap();
        let pool = PoolBuilder::new().workers(0).build().unwrap();
        Survey::new(Assets::new(&pool, Folder::new(&top)).mounts(), &top, &path).unwrap()
    }
}
