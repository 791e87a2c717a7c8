//! One manager's view of a mount table that others may share.

use super::journal::Edit;
use super::{Mounts, Route};
use crate::assets::AssetPath;
use crate::jobs::Spawner;
use crate::sync::Ordering::Relaxed;
use alloc::format;

/// Follows the table's mounts, and the edits that its sources report.
///
/// A source reports each edit once, to whoever ticks it first. That subscription writes the edit
/// in the table's journal, from which the others read it.
pub(crate) struct Subscription {
    mounts: Mounts,
    route: Route,
    id: u32,
    /// The number of the first edit in the journal that it has not looked at.
    next_edit: u32,
}

impl Mounts {
    /// Starts to follow the table. Edits that were reported before now are not repeated.
    pub(crate) fn subscribe(&self) -> Subscription {
        self.0.subscriptions.fetch_add(1, Relaxed);
        Subscription {
            mounts: self.clone(),
            route: self.route(),
            id: self.0.next_subscription.fetch_add(1, Relaxed),
            next_edit: self.0.journal.end(),
        }
    }
}

impl Subscription {
    /// The table as of the last poll.
    pub(crate) fn route(&self) -> &Route {
        &self.route
    }

    /// Whether the mounts have changed since the last poll.
    pub(crate) fn is_behind(&self) -> bool {
        self.mounts.version() != self.route.0.version()
    }

    /// Ticks every source, and reports each file or folder that has changed since the last poll.
    /// A subscription that has fallen behind the journal is told that the root has changed.
    ///
    /// It runs user code: the sources' `tick`, and the destructors of those that were unmounted.
    /// If nothing has changed, it takes no lock and allocates nothing.
    pub(crate) fn poll(&mut self, spawner: &Spawner, changed: &mut dyn FnMut(AssetPath)) {
        if self.is_behind() {
            self.route = self.mounts.route();
        }
        self.tick_sources(spawner, changed);
        self.read_journal(changed);
    }

    fn tick_sources(&self, spawner: &Spawner, changed: &mut dyn FnMut(AssetPath)) {
        let shared = &self.mounts.0;
        for mount in self.route.mounts() {
            let mut report = |name: &str| {
                // No asset can have been loaded from a name that is not a path.
                let Ok(path) = AssetPath::prefix(&format!("{}/{name}", mount.prefix)) else {
                    return;
                };
                if shared.subscriptions.load(Relaxed) > 1 {
                    shared.journal.push(Edit { path: path.clone(), heard_by: self.id });
                }
                changed(path);
            };
            if spawner.catch(|| mount.source.tick(&mut report)).is_err() {
                log::error!("the source mounted at {:?} panicked", mount.prefix);
            }
        }
    }

    fn read_journal(&mut self, changed: &mut dyn FnMut(AssetPath)) {
        let journal = &self.mounts.0.journal;
        let end = journal.end();
        while self.next_edit != end {
            let Some(edit) = journal.get(self.next_edit) else {
                // The lost edits could have been to any file.
                self.next_edit = end;
                changed(AssetPath::unchecked(""));
                return;
            };
            self.next_edit = self.next_edit.wrapping_add(1);
            if edit.heard_by != self.id {
                changed(edit.path);
            }
        }
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        self.mounts.0.subscriptions.fetch_sub(1, Relaxed);
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::super::journal::MOST_EDITS;
    use super::*;
    use crate::assets::{Read, Source};
    use crate::jobs::{Config, Pool};
    use crate::sync::Arc;
    use alloc::string::{String, ToString};
    use alloc::vec::Vec;
    use spin::mutex::SpinMutex;

    #[derive(Clone, Default)]
    struct Edited(Arc<SpinMutex<Vec<String>>>);

    impl Source for Edited {
        fn read(&self, _: Read) {}

        fn tick(&self, changed: &mut dyn FnMut(&str)) {
            self.0.lock().drain(..).for_each(|name| changed(&name));
        }
    }

    fn poll(subscription: &mut Subscription) -> Vec<String> {
        let mut paths = Vec::new();
        let pool = Pool::single_threaded(|| core::time::Duration::ZERO, Config::new());
        subscription.poll(&pool.spawner(), &mut |path| paths.push(path.to_string()));
        paths
    }

    #[test]
    fn an_edit_reaches_each_subscription_once() {
        let mounts = Mounts::new();
        let source = Edited::default();
        let mut first = mounts.subscribe();
        let mut second = mounts.subscribe();
        mounts.mount("mod", source.clone()).unwrap();
        assert!(first.route().mounts().is_empty());

        source.0.lock().push("a".into());
        assert_eq!(poll(&mut first), ["mod/a"]);
        assert_eq!(first.route().mounts().len(), 1);
        source.0.lock().push("b".into());
        assert_eq!(poll(&mut second), ["mod/b", "mod/a"]);
        assert_eq!(poll(&mut first), ["mod/b"]);
        assert!(poll(&mut first).is_empty() && poll(&mut second).is_empty());
        assert!(poll(&mut mounts.subscribe()).is_empty());
    }

    #[test]
    fn a_subscription_that_falls_behind_reloads_everything() {
        let mounts = Mounts::new();
        let source = Edited::default();
        mounts.mount("", source.clone()).unwrap();
        let [mut busy, mut late, mut too_late] = [(); 3].map(|()| mounts.subscribe());
        source.0.lock().extend((0..MOST_EDITS).map(|file| file.to_string()));
        assert_eq!(poll(&mut busy), poll(&mut late));

        source.0.lock().push("one more".into());
        assert_eq!(poll(&mut busy), ["one more"]);
        assert_eq!(poll(&mut too_late), [""]);
        assert!(poll(&mut too_late).is_empty());
    }

    #[test]
    fn a_quiet_poll_takes_no_lock() {
        let mounts = Mounts::new();
        mounts.mount("", Edited::default()).unwrap();
        let mut subscription = mounts.subscribe();
        let _held = mounts.0.route.lock();
        assert!(poll(&mut subscription).is_empty());
    }
}
