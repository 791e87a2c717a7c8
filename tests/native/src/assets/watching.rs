//! Hot reload. Only a build with debug assertions has it, and only one without can show that.

use super::Scratch;
use framemill::Pool;
use framemill::assets::{Assets, Event, Folder, Handle, Size};
use framemill_acceptance::{Backend, Case, cases};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

pub(crate) const CASES: &[Case] = if cfg!(debug_assertions) {
    cases![
        editor_saves_reload_once,
        checkouts_and_new_files_reload,
        polling_sees_edits,
        an_edit_reaches_every_manager,
        a_save_is_not_taken_for_an_edit
    ]
} else {
    cases![release_has_no_hot_reload]
};

/// Several of the watcher's quiet periods. No case passes or fails by it: it only gives a wrong
/// reload the time to happen.
const PAUSE: Duration = Duration::from_millis(400);

/// The watcher opens a file for a moment at each look. Meanwhile Wine, like Windows on some file
/// systems, lets nobody replace it or reuse its name, so an editor there has to wait.
fn once_the_watcher_lets_go(edit: impl Fn() -> io::Result<()>) {
    while let Err(error) = edit() {
        assert!(cfg!(windows) && error.kind() == io::ErrorKind::PermissionDenied, "{error}");
        sleep(Duration::from_millis(1));
    }
}

fn rename(from: impl AsRef<Path>, to: impl AsRef<Path>) {
    once_the_watcher_lets_go(|| fs::rename(&from, &to));
}

struct Editor {
    scratch: Scratch,
    assets: Assets,
    file: Handle<String>,
    /// A second file, whose edit shows that the watcher has got past all earlier ones.
    marker: Handle<String>,
    marks: u32,
    pool: Pool,
}

impl Editor {
    fn new(backend: &dyn Backend, watch: fn(Folder) -> Folder) -> Self {
        let (scratch, pool) = (Scratch::new(), backend.pool());
        scratch.write("root/deep/file", "first");
        scratch.write("root/marker", "0");
        let folder = watch(Folder::new(scratch.path().join("root")));
        assert_eq!(folder.is_watched(), cfg!(debug_assertions));
        let mut assets = Assets::new(&pool, folder);
        let (file, marker) = (assets.load("deep/file"), assets.load("marker"));
        assets.wait_until_idle(&mut ()).unwrap();
        Self { scratch, assets, file, marker, marks: 0, pool }
    }

    fn wait_for(&mut self, handle: &Handle<String>, text: &str) {
        while self.assets.get(handle).is_none_or(|now| now != text) {
            sleep(Duration::from_millis(5));
            self.assets.wait_until_idle(&mut ()).unwrap();
        }
    }

    /// Waits for the file to read `text`, and returns how often it has been reloaded.
    fn reloads_until(&mut self, text: &str) -> usize {
        self.wait_for(&self.file.clone(), text);
        self.marks += 1;
        self.scratch.write("root/marker", self.marks.to_string());
        self.wait_for(&self.marker.clone(), &self.marks.to_string());
        let file = self.file.id().untyped();
        self.assets
            .events()
            .filter(|event| matches!(event, Event::Reloaded { id, .. } if *id == file))
            .count()
    }

    fn idle(&mut self) {
        for _ in 0..8 {
            sleep(PAUSE / 8);
            self.assets.wait_until_idle(&mut ()).unwrap();
        }
    }
}

fn editor_saves_reload_once(backend: &dyn Backend) {
    let mut editor = Editor::new(backend, Folder::watch);
    let path = editor.scratch.write("root/deep/file", "in place");
    assert_eq!(editor.reloads_until("in place"), 1);

    let mut file = File::create(&path).unwrap();
    file.write_all(b"slowly ").unwrap();
    // Other systems do not say that a writer is still at work.
    if cfg!(target_os = "linux") {
        editor.idle();
    }
    file.write_all(b"in halves").unwrap();
    drop(file);
    assert_eq!(editor.reloads_until("slowly in halves"), 1);

    rename(editor.scratch.write("root/deep/.file.tmp", "renamed over"), &path);
    assert_eq!(editor.reloads_until("renamed over"), 1);

    fs::remove_file(&path).unwrap();
    once_the_watcher_lets_go(|| fs::write(&path, "recreated"));
    assert_eq!(editor.reloads_until("recreated"), 1);

    rename(&path, path.with_extension("bak"));
    fs::write(&path, "backed up first").unwrap();
    assert_eq!(editor.reloads_until("backed up first"), 1);

    fs::write(&path, "backed up first").unwrap();
    assert_eq!(editor.reloads_until("backed up first"), 0, "the same contents");
}

fn checkouts_and_new_files_reload(backend: &dyn Backend) {
    let mut editor = Editor::new(backend, Folder::watch);
    let base = editor.scratch.path().to_owned();
    for (round, folder) in ["root/deep", "root"].into_iter().enumerate() {
        let text = format!("checkout {round}");
        editor.scratch.write(&format!("new{round}/root/deep/file"), &text);
        editor.scratch.write(&format!("new{round}/root/marker"), "0");
        rename(base.join(folder), base.join(format!("old{round}")));
        rename(base.join(format!("new{round}/{folder}")), base.join(folder));
        assert_eq!(editor.reloads_until(&text), 1);

        fs::remove_dir_all(base.join(folder)).unwrap();
        editor.idle();
        assert_eq!(editor.assets.get(&editor.file), Some(&text), "the last good value stays");
        editor.scratch.write("root/deep/file", "back");
        assert_eq!(editor.reloads_until("back"), 1);
        // A poll would find this too. The watcher's unit tests, which stop the polls, show that
        // events still come.
        editor.scratch.write("root/deep/file", "edited again");
        assert_eq!(editor.reloads_until("edited again"), 1);
    }

    let late = editor.assets.load::<String>("later/late.txt");
    assert!(editor.assets.wait(&late, &mut ()).is_err());
    editor.scratch.write("root/Later/Late.TXT", "healed");
    editor.wait_for(&late, "healed");
}

fn polling_sees_edits(backend: &dyn Backend) {
    let poll = |folder: Folder| folder.watch_by_polling(Duration::from_millis(20));
    let mut editor = Editor::new(backend, poll);
    for text in ["same length 1", "same length 2"] {
        rename(editor.scratch.write("next", text), editor.scratch.path().join("root/deep/file"));
        assert_eq!(editor.reloads_until(text), 1);
    }
}

fn an_edit_reaches_every_manager(backend: &dyn Backend) {
    let mut editor = Editor::new(backend, Folder::watch);
    let mut other = Assets::builder(&editor.pool).mounts(editor.assets.mounts().clone()).build();
    let file = other.load::<String>("deep/file");
    assert_eq!(other.wait(&file, &mut ()).unwrap(), "first");

    // Only the first manager ticks until the source has reported the edit.
    editor.scratch.write("root/deep/file", "edited");
    assert_eq!(editor.reloads_until("edited"), 1);
    other.tick(&mut ());
    other.wait_until_idle(&mut ()).unwrap();
    assert_eq!(other.get(&file).unwrap(), "edited");
}

fn release_has_no_hot_reload(backend: &dyn Backend) {
    let mut editor = Editor::new(backend, Folder::watch);
    for task in fs::read_dir("/proc/self/task").into_iter().flatten().flatten() {
        let name = fs::read_to_string(task.path().join("comm")).unwrap_or_default();
        assert!(!name.contains("watch\n") && !name.contains("notify"), "{name}");
    }
    editor.scratch.write("root/deep/file", "edited");
    editor.idle();
    assert_eq!(editor.assets.get(&editor.file).unwrap(), "first");
    editor.assets.reload("deep/file").unwrap();
    editor.wait_for(&editor.file.clone(), "edited");
}

fn a_save_is_not_taken_for_an_edit(backend: &dyn Backend) {
    let scratch = Scratch::new();
    let pool = backend.pool();
    scratch.write("file", "first");
    let builder = Assets::builder(&pool).mount_sink("", Folder::new(scratch.path()).watch());
    let mut assets = builder.saver(|text: &String, _| Ok(text.clone().into())).build();
    let file = assets.load::<String>("file");
    assets.wait_until_idle(&mut ()).unwrap();
    let append = |text: &mut String, _: &mut Size| text.push('!');
    assets.edit(&file, append).unwrap();
    assets.flush(&mut ()).unwrap();
    sleep(PAUSE);
    assets.wait_until_idle(&mut ()).unwrap();
    assert!(!assets.events().any(|event| matches!(event, Event::Reloaded { .. })));

    // An artist's save is, but it does not replace what the player has done.
    assets.edit(&file, append).unwrap();
    scratch.write("file", "the artist's");
    while !assets.events().any(|event| matches!(event, Event::ReloadSkipped { .. })) {
        sleep(Duration::from_millis(5));
        assets.tick(&mut ());
    }
    assert_eq!(assets.get(&file).unwrap(), "first!!");
}
