//! A panic inside an algorithm loses nothing, and drops nothing twice.

use super::lifecycle::planted;
use crate::Planted;
use framemill::jobs::{ExtendBuffer, SortBuffer};
use framemill_acceptance::tools::Dice;
use framemill_acceptance::{Backend, Case, cases};
use std::cell::Cell;
use std::panic::panic_any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) const CASES: &[Case] =
    cases![a_panicking_comparison_loses_nothing, a_panicking_extend_keeps_the_output];

struct Item {
    id: Box<usize>,
    key: u64,
    /// Shows whether a sort has kept a stale copy of the item.
    reads: Cell<usize>,
}

fn a_panicking_comparison_loses_nothing(backend: &dyn Backend) {
    const LEN: usize = 6000;
    let pool = backend.pool();
    let mut buffer = SortBuffer::new();
    for sort in 0..3 {
        let mut attempt = |fatal_read: usize| {
            let mut dice = Dice(1);
            let item = |id| Item { id: Box::new(id), key: dice.roll(), reads: Cell::new(0) };
            let mut items: Vec<Item> = (0..LEN).map(item).collect();
            let reads = AtomicUsize::new(0);
            let key = |item: &Item| {
                item.reads.set(item.reads.get() + 1);
                if reads.fetch_add(1, Relaxed) == fatal_read {
                    panic_any(Planted(sort));
                }
                item.key
            };
            let mut run = || match sort {
                0 => pool.sort_by(&mut items, &mut buffer, |a, b| key(a).cmp(&key(b))),
                1 => pool.sort_unstable_by(&mut items, |a, b| key(a).cmp(&key(b))),
                _ => pool.radix_sort(&mut items, &mut buffer, key),
            };
            match fatal_read {
                usize::MAX => run(),
                _ => assert_eq!(planted(run), Planted(sort)),
            }
            items.sort_unstable_by_key(|item| *item.id);
            assert!(items.iter().map(|item| *item.id).eq(0..LEN));
            assert_eq!(
                items.iter().map(|item| item.reads.get()).sum::<usize>(),
                reads.load(Relaxed)
            );
            reads.into_inner()
        };
        let reads = attempt(usize::MAX);
        for fatal_read in (0..reads).rev().step_by(reads / 13) {
            attempt(fatal_read);
        }
    }
}

fn a_panicking_extend_keeps_the_output(backend: &dyn Backend) {
    let pool = backend.pool();
    let value = Arc::new(());
    let mut output = vec![value.clone()];
    let mut buffer = ExtendBuffer::new();
    planted(|| {
        pool.extend(0..1000, 10, &mut output, &mut buffer, |at, sink| {
            sink.push(value.clone());
            if at == 700 {
                panic_any(Planted(0));
            }
        });
    });
    assert_eq!(output.len(), 1);
    pool.extend(0..3, 1, &mut output, &mut buffer, |_, sink| sink.push(value.clone()));
    assert_eq!((output.len(), Arc::strong_count(&value)), (4, 5));
}
