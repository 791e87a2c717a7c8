//! Stands in for the watcher in builds that have none.

use super::Files;
use framemill_core::assets::{Bytes, Read, SourceError};
use std::sync::Arc;
use std::time::Duration;

pub(super) enum Watcher {}

impl Watcher {
    pub(super) fn start(files: &Arc<Files>, _polling: Option<Duration>) -> Option<Self> {
        let root = files.root().display();
        log::info!(
            "{root} is not watched: that needs the `hot-reload` feature and debug assertions"
        );
        None
    }

    pub(super) fn read(&self, _: &mut Read) -> Result<Bytes, SourceError> {
        match *self {}
    }

    pub(super) fn saved(&self, _name: &str, _bytes: &[u8]) {
        match *self {}
    }

    pub(super) fn take_changes(&self) -> Vec<String> {
        match *self {}
    }
}
