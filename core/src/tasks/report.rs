//! Whether making tasks asynchronous paid.

use super::Game;
use super::ids::{Joiner, TaskId};
use crate::jobs::Pool;
use alloc::{collections::BTreeMap, format, vec::Vec};
use core::cell::{Cell, RefCell};
use core::fmt::{self, Debug};
use core::time::Duration;

/// Times for each kind, summed over the runs since [`TaskList::start_report`](super::TaskList::start_report).
/// It displays as a table.
#[derive(Clone, Debug)]
pub struct Report<K> {
    kinds: BTreeMap<K, KindReport<K>>,
}

/// One kind's line of a [`Report`].
#[derive(Clone, Debug)]
pub struct KindReport<K> {
    in_order: Duration,
    asynchronous: Duration,
    stalled: Duration,
    early_joins: Vec<EarlyJoin<K>>,
}

/// Tasks of one kind made another kind's asynchronous tasks be joined before their join point.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EarlyJoin<K> {
    /// The kind that forced it, by touching them or by writing what they read.
    pub kind: K,
    /// The first task that did.
    pub task: TaskId,
    /// How often it happened.
    pub count: u64,
}

impl<K: Copy + Ord> Report<K> {
    pub(super) fn new() -> Self {
        Self { kinds: BTreeMap::new() }
    }

    /// Every kind that has run, in order.
    pub fn kinds(&self) -> impl Iterator<Item = (K, &KindReport<K>)> {
        self.kinds.iter().map(|(kind, report)| (*kind, report))
    }

    /// One kind, if it has run.
    pub fn kind(&self, kind: K) -> Option<&KindReport<K>> {
        self.kinds.get(&kind)
    }
}

impl<K> KindReport<K> {
    /// The time its tasks ran, on any thread.
    pub fn run(&self) -> Duration {
        self.in_order + self.asynchronous
    }

    /// The time the caller spent on its asynchronous tasks: starting them, and at their join.
    pub fn stalled(&self) -> Duration {
        self.stalled
    }

    /// How much sooner the caller was done than if it had run them in order; zero if it lost time.
    pub fn saved(&self) -> Duration {
        self.asynchronous.saturating_sub(self.stalled)
    }

    /// How much later the caller was done than if it had run them in order; zero if it saved time.
    pub fn lost(&self) -> Duration {
        self.stalled.saturating_sub(self.asynchronous)
    }

    /// Who had them joined early.
    pub fn early_joins(&self) -> &[EarlyJoin<K>] {
        &self.early_joins
    }
}

impl<K: Debug> fmt::Display for Report<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:<16}{:>10}{:>10}", "kind", "run", "stalled")?;
        for (kind, line) in &self.kinds {
            write!(f, "\n{:<16}{:>10.1?}", format!("{kind:?}"), line.run())?;
            if !line.saved().is_zero() {
                write!(f, "{:>10.1?}  saved {:.1?}", line.stalled, line.saved())?;
            } else if !line.stalled.is_zero() {
                write!(f, "{:>10.1?}  lost {:.1?}", line.stalled, line.lost())?;
            }
            for EarlyJoin { kind, task, count } in &line.early_joins {
                write!(f, "\n  joined early {count} times by {kind:?}, first by task {task}")?;
            }
        }
        Ok(())
    }
}

/// Fills in a report during a walk. With no report, it reads no clock.
pub(super) struct Recorder<'a, G: Game> {
    pool: &'a Pool,
    report: Option<&'a RefCell<Report<G::Kind>>>,
    /// All stalls so far, which are not the own time of the task in order that met them.
    stalls: Cell<Duration>,
}

impl<'a, G: Game> Recorder<'a, G> {
    pub(super) fn new(pool: &'a Pool, report: Option<&'a RefCell<Report<G::Kind>>>) -> Self {
        Self { pool, report, stalls: Cell::default() }
    }

    pub(super) fn is_on(&self) -> bool {
        self.report.is_some()
    }

    #[inline]
    pub(super) fn now(&self) -> Option<Duration> {
        self.report.map(|_| self.pool.now())
    }

    fn edit(&self, kind: G::Kind, change: impl FnOnce(&mut KindReport<G::Kind>)) {
        if let Some(report) = self.report {
            let empty = KindReport {
                in_order: Duration::ZERO,
                asynchronous: Duration::ZERO,
                stalled: Duration::ZERO,
                early_joins: Vec::new(),
            };
            change(report.borrow_mut().kinds.entry(kind).or_insert(empty));
        }
    }

    /// A clock that stands still during stalls.
    #[inline]
    pub(super) fn own_time(&self) -> Option<Duration> {
        self.now().map(|now| now.saturating_sub(self.stalls.get()))
    }

    /// `began` is from [`own_time`](Self::own_time).
    #[inline]
    pub(super) fn ran_in_order(&self, kind: G::Kind, began: Option<Duration>) {
        if let Some((began, now)) = began.zip(self.own_time()) {
            self.edit(kind, |line| line.in_order += now.saturating_sub(began));
        }
    }

    pub(super) fn ran(&self, kind: G::Kind, time: Duration) {
        self.edit(kind, |line| line.asynchronous += time);
    }

    pub(super) fn stalled(&self, kind: G::Kind, began: Option<Duration>) {
        if let Some(time) = began.map(|began| self.pool.now().saturating_sub(began)) {
            self.stalls.set(self.stalls.get() + time);
            self.edit(kind, |line| line.stalled += time);
        }
    }

    pub(super) fn joined_early(&self, kind: G::Kind, by: Joiner<G::Kind>) {
        self.edit(kind, |line| {
            match line.early_joins.iter_mut().find(|join| join.kind == by.kind) {
                Some(join) => join.count += 1,
                None => line.early_joins.push(EarlyJoin { kind: by.kind, task: by.task, count: 1 }),
            }
        });
    }
}
