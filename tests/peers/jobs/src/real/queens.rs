//! `queens`: a search with very little work between its joins.

use crate::runtime::{Join, Sequential, each_join};
use crate::work::US;
use harness::{Entries, serve_median, time};
use std::hint::black_box;

/// A bit for each of the 11 columns.
const WHOLE_ROW: u32 = (1 << 11) - 1;
const SOLUTIONS: u32 = 2680;

/// The squares of the next row that are attacked, along columns and along each diagonal.
#[derive(Clone, Copy, Default)]
struct Board {
    columns: u32,
    rising: u32,
    falling: u32,
}

impl Board {
    fn with_queen(self, square: u32) -> Self {
        Self {
            columns: self.columns | square,
            rising: (self.rising | square) << 1,
            falling: (self.falling | square) >> 1,
        }
    }

    fn safe_squares(self) -> u32 {
        WHOLE_ROW & !(self.columns | self.rising | self.falling)
    }
}

/// Counts the solutions whose next queen is on one of `choices`: on the first, or on another.
fn count<R: Join>(cx: &mut R::Context<'_>, board: Board, choices: u32) -> u32 {
    if choices == 0 {
        return u32::from(board.columns == WHOLE_ROW);
    }
    let square = 1 << choices.trailing_zeros();
    let next = board.with_queen(square);
    let (with, without) = R::join(
        cx,
        move |cx| count::<R>(cx, next, next.safe_squares()),
        move |cx| count::<R>(cx, board, choices ^ square),
    );
    with + without
}

fn measure<R: Join>(cx: &mut R::Context<'_>) {
    serve_median(US, || {
        time(|| assert_eq!(count::<R>(cx, Board::default(), black_box(WHOLE_ROW)), SOLUTIONS))
    });
}

fn enter_library<R: Join>(entries: &mut Entries) {
    R::enter(entries, "queens", || R::start(measure::<R>));
}

pub fn enter(entries: &mut Entries) {
    each_join!(enter_library(entries));
    enter_library::<Sequential>(entries);
}
