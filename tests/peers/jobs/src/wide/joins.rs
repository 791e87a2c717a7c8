//! `wide-joins`: trees of joins, with a job at each leaf.

use super::{JOBS, Jobs};
use crate::runtime::{Join, each_join};
use crate::work::Random;
use harness::Entries;
use std::ops::Range;

struct Tree {
    case: &'static str,
    leaves: usize,
    /// How many of a range of two or more leaves go to the first closure.
    split: fn(&Range<usize>) -> usize,
    millis: fn(usize) -> u32,
}

fn in_half(leaves: &Range<usize>) -> usize {
    leaves.len() / 2
}

fn at_random(leaves: &Range<usize>) -> usize {
    1 + Random((leaves.start * JOBS + leaves.end) as u64).below(leaves.len() - 1)
}

static TREES: [Tree; 6] = [
    Tree { case: "even", leaves: JOBS, split: in_half, millis: |_| 1 },
    Tree { case: "random", leaves: JOBS, split: at_random, millis: |_| 1 },
    Tree { case: "4-to-1", leaves: JOBS, split: |leaves| leaves.len() * 4 / 5, millis: |_| 1 },
    Tree {
        case: "hot-corner",
        leaves: JOBS,
        split: in_half,
        millis: |at| if at < JOBS / 8 { 4 } else { 0 },
    },
    Tree { case: "list", leaves: 256, split: |_| 1, millis: |_| 4 },
    Tree { case: "list-rest-first", leaves: 256, split: |leaves| leaves.len() - 1, millis: |_| 4 },
];

fn walk<R: Join>(cx: &mut R::Context<'_>, tree: &Tree, jobs: &Jobs, leaves: Range<usize>) {
    if leaves.len() == 1 {
        return jobs.run(leaves.start, (tree.millis)(leaves.start));
    }
    let cut = leaves.start + (tree.split)(&leaves);
    R::join(
        cx,
        move |cx| walk::<R>(cx, tree, jobs, leaves.start..cut),
        move |cx| walk::<R>(cx, tree, jobs, cut..leaves.end),
    );
}

fn enter_library<R: Join>(entries: &mut Entries) {
    for tree in &TREES {
        R::enter(entries, &format!("wide-joins/{}", tree.case), move || {
            let jobs = Jobs::new(tree.leaves);
            R::start(|cx| jobs.measure(1, || walk::<R>(cx, tree, &jobs, 0..tree.leaves)));
        });
    }
}

pub fn enter(entries: &mut Entries) {
    each_join!(enter_library(entries));
}
