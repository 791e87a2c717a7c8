//! A lint: the frame path names no lock type. (That it does not allocate is an acceptance case.)

use std::fs;
use std::path::{Path, PathBuf};

const LOCKS: [&str; 9] = [
    "Lock",
    "RawLock",
    "SpinLock",
    "raw_lock",
    "SpinMutex",
    "Mutex",
    "RwLock",
    "Condvar",
    "OnceLock",
];

/// Everything under these is on the frame path,
const FRAME_PATH: [&str; 3] = ["jobs", "graph", "tasks"];
/// but for the background lane, the pool that builds it, and the models.
const OFF_THE_PATH: [&str; 4] = ["background", "pool.rs", "loom_models.rs", "loom_support.rs"];

/// Each use of a lock under `path`, as `file:line`.
fn locks_in(path: &Path, skip: &[&str]) -> Vec<String> {
    if skip.iter().any(|name| path.ends_with(name)) {
        return Vec::new();
    }
    if path.is_dir() {
        let entries = fs::read_dir(path).unwrap();
        return entries.flat_map(|entry| locks_in(&entry.unwrap().path(), skip)).collect();
    }
    let names_a_lock = |line: &str| {
        let code = line.split("//").next().unwrap_or_default();
        code.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| LOCKS.contains(&word))
    };
    let source = fs::read_to_string(path).unwrap();
    let lines = (1..).zip(source.lines()).filter(|(_, line)| names_a_lock(line));
    lines.map(|(number, _)| format!("{}:{number}", path.display())).collect()
}

fn source(module: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)
}

#[test]
fn the_frame_path_names_no_lock() {
    let found = FRAME_PATH.map(|module| locks_in(&source(module), &OFF_THE_PATH)).concat();
    assert_eq!(found, [""; 0]);
    assert!(!locks_in(&source("jobs/background"), &[]).is_empty(), "the lint can find one");
}
