//! Hot reload's thread. An event only means "look again": a file is reported once it has been left
//! alone for a moment and its contents differ from what was last read.

mod changes;
mod entry;
mod identity;
mod served;
#[cfg(test)]
mod tests;

use super::Files;
use crate::placement::unpin_this_thread;
use framemill_core::assets::{Bytes, Read, SourceError};
use identity::Identity;
use notify::event::{AccessKind, AccessMode, CreateKind, EventKind, ModifyKind};
use notify::{Config, Event, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher as _};
use served::{Served, Writer};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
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
        let mut watch = Watch::new(served.clone(), sender.clone(), polling);
        let (subscribed, has_subscribed) = channel();
        let builder = thread::Builder::new().name("framemill-watch".into());
        let thread = builder.spawn(move || {
            // First, because subscribing starts one more thread, which inherits this one's cores.
            unpin_this_thread();
            watch.subscribe();
            subscribed.send(()).ok();
            while watch.step(&receiver, Duration::MAX) {}
        });
        thread.inspect_err(|error| log::error!("no thread to watch files: {error}")).ok()?;
        // Before returning, so that no edit after this call is missed.
        has_subscribed.recv().ok()?;
        Some(Self { served, sender })
    }

    pub(super) fn read(&self, read: &mut Read) -> Result<Bytes, SourceError> {
        let (result, look_again) = self.served.read(read);
        if look_again {
            self.sender.send(Message::Wake).ok();
        }
        result
    }

    pub(super) fn saved(&self, name: &str, bytes: &[u8]) {
        self.served.saved(name, bytes);
    }

    pub(super) fn take_changes(&self) -> Vec<String> {
        self.served.changes.take_some()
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
    /// The folder that was the root when the events were asked for.
    watched: Identity,
    wants_events: bool,
    /// How often it polls without events.
    interval: Duration,
    /// How often it polls with them.
    backstop: Duration,
    polled: Instant,
}

impl Watch {
    fn new(served: Arc<Served>, sender: Sender<Message>, polling: Option<Duration>) -> Self {
        Self {
            served,
            sender,
            events: None,
            watched: Identity::default(),
            wants_events: polling.is_none(),
            interval: polling.unwrap_or(FALLBACK_POLLING).max(Duration::from_millis(1)),
            backstop: BACKSTOP_POLLING,
            polled: Instant::now(),
        }
    }

    /// Does what is due, and waits up to `longest` for messages. Returns `false` when told to stop.
    fn step(&mut self, receiver: &Receiver<Message>, longest: Duration) -> bool {
        if self.events.is_some() && Identity::of(self.served.root()) != self.watched {
            // The watch went with the folder. Poll until there is a new one.
            self.events = None;
        }
        let interval = if self.events.is_some() { self.backstop } else { self.interval };
        if self.polled.elapsed() >= interval {
            if self.events.is_none() {
                self.subscribe();
            }
            self.served.poll(QUIET + interval.min(QUIET));
            self.polled = Instant::now();
        }
        let next_look = self.served.check(Instant::now());
        let mut wait = longest.min(interval.saturating_sub(self.polled.elapsed()));
        if let Some(due) = next_look {
            wait = wait.min(due.saturating_duration_since(Instant::now()));
        }
        let first = receiver.recv_timeout(wait).ok();
        for message in first.into_iter().chain(receiver.try_iter().take(4096)) {
            match message {
                Message::Event(Ok(event)) => self.hear(&event),
                Message::Event(Err(error)) => self.fall_back(&error),
                Message::Wake => {}
                Message::Stop => return false,
            }
        }
        true
    }

    /// Asks for events, if they are wanted and the root exists.
    fn subscribe(&mut self) {
        let root = self.wants_events.then(|| self.served.root().canonicalize());
        let Some(Ok(root)) = root else { return };
        self.watched = Identity::of(&root);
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
                self.served.look_again("", Writer::Unknown);
            }
            Err(error) => self.fall_back(&error),
        }
    }

    fn fall_back(&mut self, error: &notify::Error) {
        self.events = None;
        // A folder that vanished in the middle of a checkout is no reason to give up on events.
        let vanished = match &error.kind {
            notify::ErrorKind::Io(error) => super::names::is_missing(error),
            kind => matches!(kind, notify::ErrorKind::PathNotFound),
        };
        if !vanished && std::mem::take(&mut self.wants_events) {
            log::warn!("polling {} for changes: {error}", self.served.root().display());
        }
    }

    fn hear(&mut self, event: &Event) {
        let Some((_, root)) = &self.events else { return };
        if event.need_rescan() {
            return self.served.look_again("", Writer::Unknown);
        }
        // Reading changes nothing, and the watcher's own looks must not lead to further ones.
        if event.kind.is_access()
            && event.kind != EventKind::Access(AccessKind::Close(AccessMode::Write))
        {
            return;
        }
        for path in &event.paths {
            let Ok(below_root) = path.strip_prefix(root) else { continue };
            let parts: Vec<_> = below_root.iter().map(|part| part.to_string_lossy()).collect();
            self.served.look_again(&parts.join("/"), what_it_says_of_a_writer(event.kind, path));
        }
        let moves =
            matches!(event.kind, EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)));
        if moves && event.paths.contains(root) {
            // The watch went with the folder. Poll until there is a new one.
            self.events = None;
        }
    }
}

fn what_it_says_of_a_writer(kind: EventKind, path: &Path) -> Writer {
    let is_empty_file = || path.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == 0);
    match kind {
        EventKind::Modify(ModifyKind::Data(_)) => Writer::AtWork,
        // Its writer has yet to begin. A new link, by contrast, is never followed by a close.
        EventKind::Create(CreateKind::File) if is_empty_file() => Writer::AtWork,
        EventKind::Access(AccessKind::Close(AccessMode::Write)) => Writer::Done,
        // Whoever had the old file open is no longer writing under this name.
        EventKind::Remove(_) | EventKind::Modify(ModifyKind::Name(_)) => Writer::Done,
        _ => Writer::Unknown,
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
