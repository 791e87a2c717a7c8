//! Hot reload's thread. An event only means "look again": a file is reported once it has been left
//! alone for a moment and its contents differ from what was last read.

mod served;

use super::Files;
use framemill_core::assets::{Bytes, Read, SourceError};
use notify::event::{AccessKind, EventKind, ModifyKind};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use served::Served;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

/// Long enough to span an editor's delete and create, short enough to feel immediate.
const QUIET: Duration = Duration::from_millis(100);
/// Linux tells when a writer closes a file, so one that is still open is given far longer.
const QUIET_WHILE_OPEN: Duration =
    if cfg!(target_os = "linux") { Duration::from_secs(5) } else { QUIET };
const FALLBACK_POLLING: Duration = Duration::from_millis(250);
/// Events say nothing of a symbolic link's target, or of a folder above the root being replaced.
const BACKSTOP_POLLING: Duration = Duration::from_secs(2);

enum Message {
    Event(notify::Result<Event>),
    /// A read has set a time to look at a file.
    Wake,
    Stop,
}

pub(super) struct Watcher {
    served: Arc<Served>,
    sender: Sender<Message>,
}

impl Watcher {
    pub(super) fn start(files: &Arc<Files>, polling: Option<Duration>) -> Option<Self> {
        let (sender, receiver) = channel();
        let served = Arc::new(Served::new(files.clone()));
        let mut watch = Watch {
            served: served.clone(),
            sender: sender.clone(),
            events: None,
            wants_events: polling.is_none(),
            interval: polling.unwrap_or(FALLBACK_POLLING).max(Duration::from_millis(1)),
        };
        // Before returning, so that no edit after this call is missed.
        watch.subscribe();
        let builder = thread::Builder::new().name("framemill-watch".into());
        let thread = builder.spawn(move || watch.run(&receiver));
        thread.inspect_err(|error| log::error!("no thread to watch files: {error}")).ok()?;
        Some(Self { served, sender })
    }

    pub(super) fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        let (result, look_again) = self.served.read(read);
        if look_again {
            self.sender.send(Message::Wake).ok();
        }
        result
    }

    pub(super) fn take_changes(&self) -> Vec<String> {
        self.served.take_changes()
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        self.sender.send(Message::Stop).ok();
    }
}

struct Watch {
    served: Arc<Served>,
    sender: Sender<Message>,
    /// With the root as its events spell it. Without it, the thread polls more often.
    events: Option<(RecommendedWatcher, PathBuf)>,
    wants_events: bool,
    interval: Duration,
}

impl Watch {
    fn run(mut self, receiver: &Receiver<Message>) {
        let mut polled = Instant::now();
        loop {
            let interval = if self.events.is_some() { BACKSTOP_POLLING } else { self.interval };
            if polled.elapsed() >= interval {
                if self.events.is_none() {
                    self.subscribe();
                }
                self.served.poll(QUIET + interval.min(QUIET));
                polled = Instant::now();
            }
            let poll = interval.saturating_sub(polled.elapsed());
            let due = self.served.check().map(|due| due.saturating_duration_since(Instant::now()));
            let wait = due.map_or(poll, |due| due.min(poll));
            let first = match receiver.recv_timeout(wait) {
                Err(RecvTimeoutError::Disconnected) => return,
                message => message.ok(),
            };
            for message in first.into_iter().chain(receiver.try_iter().take(4096)) {
                match message {
                    Message::Event(Ok(event)) => self.hear(&event),
                    Message::Event(Err(error)) => self.fall_back(&error),
                    Message::Wake => {}
                    Message::Stop => return,
                }
            }
        }
    }

    /// Asks for events, if they are wanted and the root exists.
    fn subscribe(&mut self) {
        let root = self.wants_events.then(|| self.served.root().canonicalize());
        let Some(Ok(root)) = root else { return };
        let sender = self.sender.clone();
        let forward = move |event| drop(sender.send(Message::Event(event)));
        // The default mask would report our own reads.
        let config =
            Config::default().with_event_kinds(EventKindMask::CORE | EventKindMask::ACCESS_CLOSE);
        let watcher = RecommendedWatcher::new(forward, config).and_then(|mut watcher| {
            watcher.watch(&root, RecursiveMode::Recursive).map(|()| watcher)
        });
        match watcher {
            Ok(watcher) => {
                self.events = Some((watcher, root));
                self.served.look_again("", QUIET);
            }
            Err(error) => self.fall_back(&error),
        }
    }

    fn fall_back(&mut self, error: &notify::Error) {
        self.events = None;
        // A folder that vanished in the middle of a checkout is no reason to give up on events.
        let vanished = match &error.kind {
            notify::ErrorKind::Io(error) => super::files::is_missing(error),
            kind => matches!(kind, notify::ErrorKind::PathNotFound),
        };
        if !vanished && std::mem::take(&mut self.wants_events) {
            log::warn!("polling {} for changes: {error}", self.served.root().display());
        }
    }

    fn hear(&mut self, event: &Event) {
        let Some((_, root)) = &self.events else { return };
        if event.need_rescan() {
            return self.served.look_again("", QUIET);
        }
        let quiet = match event.kind {
            EventKind::Modify(ModifyKind::Data(_)) => QUIET_WHILE_OPEN,
            EventKind::Access(kind) if !matches!(kind, AccessKind::Close(_)) => return,
            _ => QUIET,
        };
        for path in event.paths.iter().filter_map(|path| path.strip_prefix(root).ok()) {
            let parts: Vec<_> = path.iter().map(|part| part.to_string_lossy()).collect();
            self.served.look_again(&parts.join("/"), quiet);
        }
        let moves =
            matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        if moves && event.paths.contains(root) {
            // The watch went with the folder. Poll until there is a new one.
            self.events = None;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{BlockingSource, IoThreads};
    use framemill_core::assets::Assets;
    use notify::event::Flag;
    use std::fs;

    struct Through(Arc<Served>);

    impl BlockingSource for Through {
        fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
            self.0.read(read).0
        }
    }

    /// Edits one of two files behind a watch whose own events go nowhere, lets `trouble` strike,
    /// and returns what is then reported.
    fn changes_after(name: &str, trouble: impl FnOnce(&mut Watch)) -> Vec<String> {
        let root = std::env::temp_dir().join(format!("framemill-{name}-{}", std::process::id()));
        fs::create_dir_all(&root).unwrap();
        let served = Arc::new(Served::new(Arc::new(Files::new(&root))));
        let (sender, interval) = (channel().0, Duration::from_millis(5));
        let mut watch =
            Watch { served: served.clone(), sender, events: None, wants_events: true, interval };
        watch.subscribe();
        let pool = crate::PoolBuilder::new().workers(0).build().unwrap();
        let mut assets = Assets::new(&pool, IoThreads::new(Through(served.clone())));
        for file in ["edited", "same"] {
            fs::write(root.join(file), "old").unwrap();
            assets.wait(&assets.load::<String>(file), &mut ()).unwrap();
        }
        fs::write(root.join("edited"), "new").unwrap();
        trouble(&mut watch);

        let (sender, receiver) = channel();
        let thread = thread::spawn(move || watch.run(&receiver));
        let mut changes = Vec::new();
        for _ in 0..6_000 {
            changes = served.take_changes();
            if !changes.is_empty() {
                break;
            }
            thread::sleep(Duration::from_millis(10));
        }
        sender.send(Message::Stop).unwrap();
        thread.join().unwrap();
        fs::remove_dir_all(root).unwrap();
        changes.extend(served.take_changes());
        changes
    }

    #[test]
    fn lost_events_lead_to_a_look_at_everything() {
        let overflow = Event::new(EventKind::Other).set_flag(Flag::Rescan);
        let trouble = |watch: &mut Watch| {
            assert!(watch.served.check().is_none());
            watch.hear(&overflow);
            let is_due = watch.served.check().is_some();
            assert!(is_due || watch.served.has_changes(), "it looks before any poll");
        };
        assert_eq!(changes_after("rescan", trouble), ["edited"]);
    }

    #[test]
    fn an_edit_with_no_event_is_found_in_the_end() {
        assert_eq!(changes_after("silent", |watch| assert!(watch.events.is_some())), ["edited"]);
    }

    #[test]
    fn the_watch_limit_leads_to_polling() {
        let limit = notify::Error::new(notify::ErrorKind::MaxFilesWatch);
        let trouble = |watch: &mut Watch| {
            watch.fall_back(&limit);
            assert!(watch.events.is_none() && !watch.wants_events);
        };
        assert_eq!(changes_after("limit", trouble), ["edited"]);
    }
}
