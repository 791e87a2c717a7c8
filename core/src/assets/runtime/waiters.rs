//! The futures that wait for a tick to show something.

use crate::assets::machine::protocol::RecordId;
use crate::jobs::Spawner;
use crate::platform::Lock;
use crate::sync::Ordering::Relaxed;
use crate::sync::{Arc, AtomicUsize};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::future::poll_fn;
use core::task::{Poll, Waker};

/// A record, and a number that tells its waiters apart.
type Place = (RecordId, u64);

#[derive(Default)]
struct List {
    wakers: BTreeMap<Place, Waker>,
    made: u64,
}

pub(crate) struct Waiters {
    list: Lock<List>,
    /// How many wakers there are, so that a tick seldom needs the lock. A waiter is counted before
    /// it looks at its asset, and that look takes a lock which the tick's change takes too. So
    /// either the waiter sees the change, or the tick sees the count.
    len: AtomicUsize,
}

impl Waiters {
    /// In place of a record: for those who wait for the store to catch up with the machine.
    pub(crate) const STORE: RecordId = RecordId::LAST;

    pub(crate) fn new(spawner: &Spawner) -> Arc<Self> {
        Arc::new(Self { list: spawner.lock(List::default()), len: AtomicUsize::new(0) })
    }

    /// Wakers are user code, so `change` must hand back those that it removes.
    fn change<R>(&self, change: impl FnOnce(&mut List) -> R) -> R {
        self.list.with(|list| {
            let result = change(list);
            self.len.store(list.wakers.len(), Relaxed);
            result
        })
    }

    /// Calls `look` until it has an answer: now, and whenever the waiters of `record` are woken.
    pub(crate) async fn until<R>(&self, record: RecordId, mut look: impl FnMut() -> Poll<R>) -> R {
        struct Leave<'a>(&'a Waiters, Place);

        impl Drop for Leave<'_> {
            fn drop(&mut self) {
                drop(self.0.change(|list| list.wakers.remove(&self.1)));
            }
        }

        if let Poll::Ready(answer) = look() {
            return answer;
        }
        let place = self.change(|list| {
            list.made += 1;
            (record, list.made)
        });
        let _leave = Leave(self, place);
        let answer = poll_fn(|cx| {
            let waker = cx.waker().clone();
            drop(self.change(|list| list.wakers.insert(place, waker)));
            look()
        });
        answer.await
    }

    /// Takes the wakers of those who wait for `record`.
    pub(crate) fn take(&self, record: RecordId) -> Vec<Waker> {
        if self.len.load(Relaxed) == 0 {
            return Vec::new();
        }
        self.change(|list| {
            let taken = list.wakers.extract_if((record, 0)..=(record, u64::MAX), |_, _| true);
            taken.map(|(_, waker)| waker).collect()
        })
    }

    pub(crate) fn take_all(&self) -> Vec<Waker> {
        self.change(|list| core::mem::take(&mut list.wakers)).into_values().collect()
    }
}
