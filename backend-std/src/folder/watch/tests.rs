//! The test takes the place of the watcher's thread, so it decides when a poll or a look happens.

use super::*;
use crate::{BlockingSource, IoThreads, PoolBuilder};
use framemill_core::assets::{Assets, AssetsBuilder, Handle, Limits};
use framemill_core::jobs::Pool;
use notify::event::Flag;
use std::fs;

const NEVER: Duration = Duration::from_secs(1_000_000);

struct Through(Arc<Served>);

impl BlockingSource for Through {
    fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        self.0.read(read).0
    }
}

/// A watch whose backstop poll never comes, so that it cannot hide a lost event.
struct Rig {
    base: PathBuf,
    watch: Watch,
    receiver: Receiver<Message>,
    assets: Assets,
    _pool: Pool,
}

impl Rig {
    fn new(name: &str) -> Self {
        Self::with(name, |builder| builder)
    }

    fn with(name: &str, configure: fn(AssetsBuilder) -> AssetsBuilder) -> Self {
        let base = std::env::temp_dir().join(format!("framemill-{name}-{}", std::process::id()));
        fs::create_dir_all(base.join("root")).unwrap();
        let served = Arc::new(Served::new(Arc::new(Files::new(&base.join("root")))));
        let (sender, receiver) = channel();
        let mut watch = Watch::new(served.clone(), sender, None);
        watch.interval = Duration::from_millis(5);
        watch.backstop = NEVER;
        watch.subscribe();
        let pool = PoolBuilder::new().workers(0).build().unwrap();
        let builder = Assets::builder(&pool).mount("", IoThreads::new(Through(served)));
        Self { base, watch, receiver, assets: configure(builder).build(), _pool: pool }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.base.join("root").join(name)
    }

    fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    /// Loads a file, whether or not that succeeds.
    fn load(&mut self, name: &str) -> Handle<String> {
        let handle = self.assets.load(name);
        self.assets.wait_until_idle(&mut ()).unwrap();
        handle
    }

    /// Loads two files, and edits one without letting the watch hear of it.
    fn edit_unheard(&mut self) -> [Handle<String>; 2] {
        let handles = ["edited", "same"].map(|name| {
            self.write(name, "old");
            self.load(name)
        });
        self.write("edited", "new");
        self.receiver = channel().1;
        handles
    }

    #[cfg(target_os = "linux")]
    fn hear(&mut self, kind: EventKind, name: &str) {
        let root = &self.watch.events.as_ref().unwrap().1;
        self.watch.hear(&Event::new(kind).add_path(root.join(name)));
    }

    /// What is reported once a quiet period has passed.
    fn changes(&self) -> Vec<String> {
        self.watch.served.check(Instant::now() + 2 * QUIET);
        self.watch.served.changes.take_some()
    }

    /// Runs the watch until it reports something.
    #[track_caller]
    fn next_changes(&mut self) -> Vec<String> {
        let began = Instant::now();
        loop {
            assert!(began.elapsed() < Duration::from_secs(60), "the edit was never reported");
            self.watch.step(&self.receiver, Duration::from_millis(10));
            let changes = self.watch.served.changes.take_some();
            if !changes.is_empty() {
                return changes;
            }
        }
    }

    /// Runs the watch until it has no event to hear and no file to look at.
    fn settle(&mut self) {
        while self.watch.served.check(Instant::now()).is_some() {
            self.watch.step(&self.receiver, QUIET);
        }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        // Under Wine, deleting a folder does not end while it is watched.
        self.watch.events = None;
        fs::remove_dir_all(&self.base).ok();
    }
}

#[test]
fn lost_events_lead_to_a_look_at_everything() {
    let mut rig = Rig::new("rescan");
    let _held = rig.edit_unheard();
    assert!(rig.changes().is_empty());
    rig.watch.hear(&Event::new(EventKind::Other).set_flag(Flag::Rescan));
    assert_eq!(rig.changes(), ["edited"]);
}

#[test]
fn an_edit_with_no_event_is_found_in_the_end() {
    let mut rig = Rig::new("silent");
    let _held = rig.edit_unheard();
    rig.watch.backstop = Duration::from_millis(5);
    assert_eq!(rig.next_changes(), ["edited"]);
    assert!(rig.watch.events.is_some());
}

#[test]
fn the_watch_limit_leads_to_polling() {
    let mut rig = Rig::new("limit");
    let _held = rig.edit_unheard();
    rig.watch.fall_back(&notify::Error::new(notify::ErrorKind::MaxFilesWatch));
    assert!(rig.watch.events.is_none() && !rig.watch.wants_events);
    assert_eq!(rig.next_changes(), ["edited"]);
}

#[test]
fn a_replaced_root_is_still_watched_by_events() {
    replace_and_edit("replaced-root", "root", "file");
}

// Windows watches a whole tree itself. Wine watches each folder with inotify, and often sends no
// event for the files of a folder that was moved in or made again.
#[test]
#[cfg_attr(windows, ignore = "Wine loses the events below a replaced folder")]
fn a_replaced_folder_is_still_watched_by_events() {
    replace_and_edit("replaced-folder", "root/deep", "deep/file");
    replace_and_edit("replaced-tree", "root", "deep/file");
}

/// Replaces `folder` as a checkout does, and then deletes it and makes it again. `file` is in it.
fn replace_and_edit(name: &str, folder: &str, file: &str) {
    let mut rig = Rig::new(name);
    rig.write(file, "first");
    let _held = rig.load(file);
    let new = rig.base.join("new");
    fs::create_dir_all(new.join("root/deep")).unwrap();
    fs::write(new.join("root").join(file), "checked out").unwrap();
    fs::rename(rig.base.join(folder), rig.base.join("old")).unwrap();
    fs::rename(new.join(folder), rig.base.join(folder)).unwrap();
    assert_eq!(rig.next_changes(), [file]);
    assert_events_bring_an_edit(&mut rig, file);

    // The watch runs meanwhile, since under Wine the deletion waits for it to let go.
    let doomed = rig.base.join(folder);
    let deletion = thread::spawn(move || fs::remove_dir_all(doomed));
    assert_eq!(rig.next_changes(), [file]);
    while !deletion.is_finished() {
        rig.watch.step(&rig.receiver, QUIET);
    }
    deletion.join().unwrap().unwrap();
    rig.write(file, "back");
    assert_eq!(rig.next_changes(), [file]);
    assert_events_bring_an_edit(&mut rig, file);
}

#[track_caller]
fn assert_events_bring_an_edit(rig: &mut Rig, file: &str) {
    rig.settle();
    let interval = std::mem::replace(&mut rig.watch.interval, NEVER);
    rig.write(file, "still watched");
    assert_eq!(rig.next_changes(), [file]);
    rig.watch.interval = interval;
}

#[test]
fn a_file_that_fails_is_reported_only_when_it_changes() {
    let mut rig = Rig::with("failing", |builder| {
        builder.strict_names(true).limits(Limits::new().with_file_size(10))
    });
    rig.write("Misnamed", "text");
    rig.write("large", "over the size limit");
    let held = ["large", "misnamed", "missing"].map(|name| rig.load(name));
    assert!(held.iter().all(|handle| !rig.assets.is_ready(handle)));
    for _ in 0..3 {
        rig.watch.served.poll(QUIET);
        rig.watch.served.look_again("", Writer::Unknown);
        assert!(rig.changes().is_empty());
    }

    rig.write("large", "small");
    rig.write("missing", "there");
    rig.watch.served.poll(QUIET);
    assert_eq!(rig.changes(), ["large", "missing"]);
    if cfg!(target_os = "linux") {
        fs::rename(rig.path("Misnamed"), rig.path("misnamed")).unwrap();
        rig.watch.served.poll(QUIET);
        assert_eq!(rig.changes(), ["misnamed"]);
    }
}

#[test]
fn what_is_no_longer_loaded_is_forgotten() {
    let mut rig = Rig::new("forgets");
    rig.write("held", "old");
    rig.write("dropped", "old");
    let _held = [rig.load("held"), rig.load("held and missing")];
    drop([rig.load("dropped"), rig.load("dropped and missing")]);
    assert_eq!(rig.watch.served.len(), 4);
    rig.assets.wait_until_idle(&mut ()).unwrap();
    rig.assets.evict_unused();
    rig.assets.wait_until_idle(&mut ()).unwrap();

    for name in ["held", "held and missing", "dropped", "dropped and missing"] {
        rig.write(name, "edited");
    }
    rig.watch.served.poll(QUIET);
    assert_eq!(rig.watch.served.len(), 2);
    assert_eq!(rig.changes(), ["held", "held and missing"]);
}

#[test]
#[cfg(target_os = "linux")]
fn only_a_close_ends_the_wait_for_a_slow_writer() {
    use notify::event::{DataChange, MetadataKind};

    let mut rig = Rig::new("slow-writer");
    rig.write("deep/file", "old");
    let _held = rig.load("deep/file");
    let metadata = EventKind::Modify(ModifyKind::Metadata(MetadataKind::Any));
    let create = EventKind::Create(CreateKind::File);
    let closed = |mode| EventKind::Access(AccessKind::Close(mode));
    let is_waiting = |rig: &Rig, since: Instant| {
        let due = rig.watch.served.check(since).unwrap();
        due >= since + QUIET_WHILE_OPEN
    };

    let began = Instant::now();
    rig.write("deep/file", "half");
    rig.hear(EventKind::Modify(ModifyKind::Data(DataChange::Any)), "deep/file");
    for (kind, name) in [
        (metadata, "deep/file"),
        (create, "deep/file"),
        (closed(AccessMode::Read), "deep/file"),
        (metadata, "deep"),
    ] {
        rig.hear(kind, name);
        rig.watch.served.poll(QUIET);
        assert!(is_waiting(&rig, began), "after {kind:?} of {name}");
    }
    rig.hear(closed(AccessMode::Write), "deep/file");
    assert_eq!(rig.changes(), ["deep/file"]);

    let began = Instant::now();
    rig.write("deep/file", "");
    rig.hear(create, "deep/file");
    assert!(is_waiting(&rig, began), "a writer may be slow to write its first byte");
}
