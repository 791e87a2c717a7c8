//! The files that contestants load. They are made once, beside the program, and kept.

use framemill::assets::PackWriter;
use std::fs;
use std::path::PathBuf;

#[derive(Clone, Copy)]
pub struct Set {
    name: &'static str,
    pub count: usize,
    pub size: usize,
}

pub const SMALL: Set = Set { name: "small", count: 10_000, size: 4 << 10 };
pub const LARGE: Set = Set { name: "large", count: 256, size: 4 << 20 };

pub const ROWS: [(&str, Set); 2] = [("load-small", SMALL), ("load-large", LARGE)];

impl Set {
    pub fn names(self) -> Vec<String> {
        (0..self.count).map(|file| format!("d{:02}/f{file:05}.bin", file / 100)).collect()
    }

    pub fn folder(self) -> PathBuf {
        let folder = std::env::current_exe().unwrap().with_file_name("asset-files").join(self.name);
        let complete = folder.with_extension("complete");
        if !complete.exists() {
            for (file, name) in self.names().iter().enumerate() {
                let path = folder.join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, vec![file as u8; self.size]).unwrap();
            }
            fs::write(complete, "").unwrap();
        }
        folder
    }

    pub fn pack(self) -> PathBuf {
        let (folder, pack) = (self.folder(), self.folder().with_extension("zip"));
        if !pack.exists() {
            PackWriter::new().folder("", folder).unwrap().write(&pack).unwrap();
        }
        pack
    }

    pub fn is_file(self, file: usize, bytes: &[u8]) -> bool {
        bytes.len() == self.size && [bytes[0], bytes[self.size - 1]] == [file as u8; 2]
    }

    /// Panics unless these are the files, in order.
    pub fn check<'a>(self, loaded: impl IntoIterator<Item = &'a [u8]>) {
        let is_right = |&(file, bytes): &(usize, &[u8])| self.is_file(file, bytes);
        assert_eq!(loaded.into_iter().enumerate().filter(is_right).count(), self.count);
    }
}
