//! When a file's unchanged time proves that the file is unchanged.

use std::time::{Duration, Instant, SystemTime};

/// File times can be this coarse, so a second change this soon may leave the time as it is.
const GRAIN: Duration = Duration::from_secs(2);

/// The time of a file or folder, if the system gives one, and when it was first seen.
#[derive(Clone, Copy)]
pub(super) struct FileTime {
    modified: Option<SystemTime>,
    first_seen: Instant,
}

impl FileTime {
    pub(super) fn new(modified: Option<SystemTime>) -> Self {
        Self { modified, first_seen: Instant::now() }
    }

    pub(super) fn is(&self, modified: Option<SystemTime>) -> bool {
        self.modified == modified
    }

    /// Whether any change from now on would give another time.
    pub(super) fn is_settled(&self) -> bool {
        let Some(modified) = self.modified else { return false };
        // A time in the future may come from a server whose clock is ahead, so the change may be
        // recent. But it is at least as old as our first sight of it.
        modified.elapsed().is_ok_and(|age| age > GRAIN) || self.first_seen.elapsed() > GRAIN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_in_the_future_settles_by_our_own_clock() {
        let mut time = FileTime::new(Some(SystemTime::now() + Duration::from_secs(3_600)));
        time.first_seen += 100 * GRAIN;
        assert!(!time.is_settled());
        time.first_seen -= 102 * GRAIN;
        assert!(time.is_settled());
    }
}
