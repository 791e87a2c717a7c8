//! Saves and lists in real folders, and a sink that blocks.

use super::Scratch;
use crate::Planted;
use framemill::Pool;
use framemill::assets::{
    AssetPath, Assets, BlockingSink, BlockingSource, Bytes, ErrorKind, Folder,
};
use framemill::assets::{
    Handle, IoThreads, Mounts, Pack, PackWriter, Read, Request, Size, SourceError,
};
use framemill_acceptance::assets::voxels::{self, Chunk, Made};
use framemill_acceptance::{Backend, Case, cases};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, panic, thread};

pub(crate) const CASES: &[Case] = cases![
    a_world_is_read_back_after_a_restart,
    a_folder_that_refuses_keeps_the_edit,
    a_folder_that_goes_away_is_not_generated_over,
    a_kill_leaves_a_whole_file,
    a_panic_fails_one_save,
    folders_and_packs_are_listed,
];

fn world(pool: &Pool, root: &Path, made: &Made) -> Assets {
    let builder = voxels::saved(voxels::generated(Assets::builder(pool), made));
    builder.mount_sink("", Folder::new(root)).build()
}

fn dig(assets: &mut Assets, at: i32, block: u8) -> Handle<Chunk> {
    let chunk = assets.load::<Chunk>(Request::generated(at));
    assets.wait(&chunk, &mut ()).unwrap();
    assets.edit(&chunk, |chunk, _| chunk.dig(block)).unwrap();
    chunk
}

fn a_world_is_read_back_after_a_restart(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let root = scratch.path().join("saves/first world");
    let made = Made::default();
    let pool = backend.pool();
    let mut assets = world(&pool, &root, &made);
    let held = [-1, 2].map(|at| dig(&mut assets, at, 100));
    // Even the order in which a program drops these does not matter.
    drop(pool);
    drop(assets);
    assert_eq!(made.take(), [-1, 2]);

    let pool = backend.pool();
    let mut assets = world(&pool, &root, &made);
    let saved = assets.mounts().list("").unwrap();
    assert!(saved.iter().map(AssetPath::as_str).eq(held.iter().map(Handle::path)));
    let chunks = [-1, 1, 2].map(|at| assets.load::<Chunk>(Request::generated(at)));
    assets.wait_until_idle(&mut ()).unwrap();
    assert_eq!(chunks.map(|chunk| assets.get(&chunk).unwrap().0[0]), [100, 1, 100]);
    assert_eq!(made.take(), [1]);
}

fn a_folder_that_refuses_keeps_the_edit(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let pool = backend.pool();
    let mut assets = world(&pool, scratch.path(), &Made::default());
    let chunk = dig(&mut assets, 0, 100);
    let file = scratch.path().join(chunk.path());

    // Permissions would not stop a superuser, but a file in place of the folder does.
    let obstacle = scratch.write("Chunk", "");
    let error = assets.flush(&mut ()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Io && error.to_string().contains("cannot save in"),
        "{error}"
    );
    fs::remove_file(obstacle).unwrap();
    assets.flush(&mut ()).unwrap();

    let writable = fs::metadata(&file).unwrap().permissions();
    let mut read_only = writable.clone();
    read_only.set_readonly(true);
    fs::set_permissions(&file, read_only).unwrap();
    dig(&mut assets, 0, 101);
    assert!(assets.flush(&mut ()).unwrap_err().to_string().ends_with("the file is read-only"));
    assert_eq!(fs::read(&file).unwrap()[0], 100);
    fs::set_permissions(&file, writable).unwrap();
    assets.flush(&mut ()).unwrap();
    assert_eq!(fs::read(&file).unwrap()[0], 101);
    assert_eq!(fs::read_dir(file.parent().unwrap()).unwrap().count(), 1);
}

fn a_folder_that_goes_away_is_not_generated_over(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let [root, away] = ["drive", "away"].map(|name| scratch.path().join(name));
    let pool = backend.pool();
    let builder = voxels::saved(voxels::generated(Assets::builder(&pool), &Made::default()));
    let mut assets = builder.mount_sink("", Folder::new(&root)).retries(0, Duration::ZERO).build();
    dig(&mut assets, 0, 100);
    assets.flush(&mut ()).unwrap();
    assets.evict_unused();
    assets.wait_until_idle(&mut ()).unwrap();
    let held = dig(&mut assets, 1, 100);

    fs::rename(&root, &away).unwrap();
    let chunk = assets.load::<Chunk>(Request::generated(0));
    assert!(assets.wait(&chunk, &mut ()).unwrap_err().to_string().ends_with("is gone"));
    assert!(assets.flush(&mut ()).is_err() && assets.is_edited(&held));
    fs::rename(&away, &root).unwrap();
    assets.reload("").unwrap();
    assert_eq!(assets.wait(&chunk, &mut ()).unwrap().0[0], 100);
}

const LARGE: usize = 1 << 20;
/// Set, to a folder, in the process that is to be killed.
const VICTIM: &str = "FRAMEMILL_SAVE_UNTIL_KILLED";

fn a_kill_leaves_a_whole_file(backend: &dyn Backend) {
    if let Some(root) = env::var_os(VICTIM) {
        save_until_killed(backend, root.as_ref());
    }
    let scratch = Scratch::new();
    let file = scratch.write("large", vec![0; LARGE]);
    let first_byte = || {
        let bytes = fs::read(&file).unwrap();
        assert!(bytes == vec![bytes[0]; LARGE], "the file is torn");
        bytes[0]
    };
    for _ in 0..3 {
        let before = first_byte();
        let mut victim = crate::emulator::this_program();
        victim.env(VICTIM, scratch.path()).args(["--exact", "a_kill_leaves_a_whole_file"]);
        let mut victim = victim.stdout(Stdio::null()).spawn().unwrap();
        // It does nothing but save, so once it has begun any moment is in the middle of one.
        let watched = panic::catch_unwind(|| {
            while first_byte().wrapping_sub(before) < 3 {
                // Wine, like Windows on some file systems, cannot replace a file while it is open.
                thread::sleep(Duration::from_millis(if cfg!(windows) { 10 } else { 0 }));
            }
        });
        victim.kill().unwrap();
        victim.wait().unwrap();
        assert!(watched.is_ok());
        first_byte();
    }
    let mounts = Mounts::new();
    mounts.mount("", Folder::new(scratch.path())).unwrap();
    assert_eq!(mounts.list("").unwrap(), [AssetPath::new("large").unwrap()]);
}

fn save_until_killed(backend: &dyn Backend, root: &Path) -> ! {
    let pool = backend.pool();
    let mut assets = world(&pool, root, &Made::default());
    let large = assets.load::<Chunk>("large");
    assets.wait(&large, &mut ()).unwrap();
    loop {
        let next = |chunk: &mut Chunk, size: &mut Size| {
            chunk.0 = vec![chunk.0[0].wrapping_add(1); LARGE];
            *size = Size::ram(LARGE as u64);
        };
        assets.edit(&large, next).unwrap();
        if let Err(error) = assets.flush(&mut ()) {
            // There the parent's reads can be in the way of every try. The next round saves again.
            assert!(cfg!(windows) && error.kind() == ErrorKind::Transient, "{error}");
        }
    }
}

struct Touchy;

impl BlockingSource for Touchy {
    fn read(&self, _: &mut Read) -> Result<Bytes, SourceError> {
        Err(SourceError::not_found())
    }
}

impl BlockingSink for Touchy {
    fn save(&self, _: &str, bytes: &[u8]) -> Result<(), SourceError> {
        if bytes == b"sink" { panic::panic_any(Planted(0)) } else { Ok(()) }
    }
}

fn a_panic_fails_one_save(backend: &dyn Backend) {
    let pool = backend.pool();
    let encode = |text: &&str, _: &AssetPath| match *text {
        "saver" => panic::panic_any(Planted(0)),
        text => Ok(text.into()),
    };
    let builder = Assets::builder(&pool).mount_sink("", IoThreads::new(Touchy).threads(1));
    let mut assets = builder.saver(encode).build();
    let texts = ["saver", "sink", "fine"].map(|text| assets.insert(text, text, Size::ZERO));
    texts.iter().for_each(|text| assets.edit(text, |_, _| ()).unwrap());
    assert_eq!(assets.flush(&mut ()).unwrap_err().kind(), ErrorKind::Panicked);
    assert_eq!(texts.each_ref().map(|text| assets.is_edited(text)), [true, true, false]);
    texts.iter().for_each(|text| assets.discard_edits(text));
}

fn folders_and_packs_are_listed(_: &dyn Backend) {
    let scratch = Scratch::new();
    for name in ["base/maps/a", "base/maps/deep/\u{e9} 1", "base/top", "mod/Maps/a", "mod/Maps/b"] {
        scratch.write(name, "");
    }
    let pack = scratch.path().join("base.pak");
    PackWriter::new().folder("", scratch.path().join("base")).unwrap().write(&pack).unwrap();
    fs::create_dir(scratch.path().join("mod/Maps/empty")).unwrap();
    #[cfg(unix)]
    for (link, target) in [("circle", "."), ("nowhere", "gone")] {
        std::os::unix::fs::symlink(target, scratch.path().join("mod/Maps").join(link)).unwrap();
    }

    let mounts = Mounts::new();
    mounts.mount("", Pack::open(&pack).unwrap()).unwrap();
    mounts.mount("", Folder::new(scratch.path().join("mod"))).unwrap();
    mounts.mount("", Folder::new(scratch.path().join("not installed"))).unwrap();
    let listed = mounts.list("maps").unwrap();
    assert!(listed.iter().map(AssetPath::as_str).eq(["Maps/a", "Maps/b", "maps/deep/\u{e9} 1"]));
    assert_eq!(mounts.list("").unwrap().len(), 4);
    assert_eq!(mounts.list("Maps/empty").unwrap_err().kind(), ErrorKind::NotFound);
}
