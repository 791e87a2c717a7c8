//! The events that the owner has yet to read.

use crate::assets::Event;
use alloc::vec::Vec;
use core::mem::take;

const MOST_UNREAD: usize = 4096;
const DROPPED_AT_ONCE: usize = 256;

#[derive(Default)]
pub(super) struct Events {
    unread: Vec<Event>,
    /// Those that were never read. A wait can leave a million, which take a while to drop.
    discarded: Vec<Vec<Event>>,
}

impl Events {
    pub(super) fn len(&self) -> usize {
        self.unread.len()
    }

    pub(super) fn push(&mut self, event: Event) {
        warn_of(&event);
        self.unread.push(event);
    }

    pub(super) fn take(&mut self) -> Vec<Event> {
        take(&mut self.unread)
    }

    /// Replaces the unread events by their count, if they have piled up.
    pub(super) fn limit(&mut self) {
        if self.unread.len() > MOST_UNREAD {
            // Only the first can itself stand for others.
            let count = match self.unread[0] {
                Event::Dropped { count } => count + self.unread.len() as u64 - 1,
                _ => self.unread.len() as u64,
            };
            self.discarded.push(take(&mut self.unread));
            self.unread.push(Event::Dropped { count });
        }
    }

    pub(super) fn has_discarded(&self) -> bool {
        !self.discarded.is_empty()
    }

    /// Drops some of the discarded events, and returns the units of work that this took.
    pub(super) fn drop_some(&mut self) -> usize {
        let Some(events) = self.discarded.last_mut() else { return 0 };
        events.truncate(events.len().saturating_sub(DROPPED_AT_ONCE));
        if events.is_empty() {
            self.discarded.pop();
        }
        DROPPED_AT_ONCE / 4
    }
}

fn warn_of(event: &Event) {
    match event {
        Event::Failed { .. }
        | Event::SaveFailed { .. }
        | Event::ReloadSkipped { .. }
        | Event::OverBudget { .. }
        | Event::Thrashing { .. }
        | Event::Misnamed { .. } => log::warn!("{event}"),
        _ => {}
    }
}
