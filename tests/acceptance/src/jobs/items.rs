//! Loops over chunks, tiles, integers and iterators reach every item once.

use super::pools;
use crate::meeting::Meeting;
use crate::{Backend, Case, cases};
use alloc::{rc::Rc, vec, vec::Vec};
use framemill_core::jobs::{Tuner, chunks, integers, tiles};

pub(crate) const CASES: &[Case] = cases![
    chunks_stay_in_step,
    tiles_cover_a_picture_once,
    ranges_reach_the_ends_of_their_type,
    any_iterator_is_shared,
];

fn chunks_stay_in_step(backend: &dyn Backend) {
    for pool in pools(backend) {
        for (len, size) in [(0_usize, 3), (1, 3), (1000, 4), (1001, 4), (1003, 7), (5, usize::MAX)]
        {
            let count = len.div_ceil(size);
            let mut values = vec![0; len];
            let items = (0..count, chunks((0..len, &mut values), size));
            pool.for_each(items, 3, |(index, (positions, chunk))| {
                assert_eq!((positions.start, positions.len()), (index * size, chunk.len()));
                chunk.iter_mut().for_each(|value| *value += index + 1);
            });
            assert!(values.iter().enumerate().all(|(at, &value)| value == at / size + 1));

            let nested = chunks(chunks(&values, size), 2);
            assert_eq!(pool.reduce(nested, 5, <[usize]>::len, |a, b| a + b), len);
        }
    }
}

fn tiles_cover_a_picture_once(backend: &dyn Backend) {
    let shapes: [(usize, usize, [usize; 2]); 5] = [
        (64, 48, [16, 16]),
        (70, 33, [16, 8]),
        (5, 3, [usize::MAX; 2]),
        (9, 0, [2, 2]),
        (0, 0, [1, 1]),
    ];
    for (pool, (width, height, size)) in pools(backend).iter().flat_map(|p| shapes.map(|s| (p, s)))
    {
        let mut colours = vec![0; width * height];
        let mut owners = vec![0; width * height];
        let across = width.div_ceil(size[0]);
        let count = across * height.div_ceil(size[1]);
        let items = (0..count, tiles(&mut colours, width, size), tiles(&mut owners, width, size));
        pool.for_each(items, &Tuner::new(), |(number, mut colours, mut owners)| {
            for y in colours.rows() {
                colours.columns().zip(colours.row(y)).for_each(|(x, c)| *c += y * width + x);
                owners.row(y).fill(number);
            }
        });
        assert!(colours.iter().copied().eq(0..width * height));
        let owner = |at: usize| at / width / size[1] * across + at % width / size[0];
        assert!(owners.iter().copied().eq((0..width * height).map(owner)));

        let mut rest = tiles(&mut colours, width, size);
        let first = rest.next().map_or(0, |tile| tile.rows().len() * tile.columns().len());
        let others = pool.reduce(
            rest,
            2,
            |run| run.map(|tile| tile.rows().len() * tile.columns().len()).sum::<usize>(),
            |a, b| a + b,
        );
        assert_eq!(first + others, width * height);
    }
}

fn ranges_reach_the_ends_of_their_type(backend: &dyn Backend) {
    for pool in pools(backend) {
        macro_rules! check {
            ($($range:expr),*) => {$(
                let expected: Vec<_> = $range.collect();
                let mut by_item = Vec::new();
                pool.collect(integers($range), 7, &mut by_item, Some);
                assert_eq!(by_item, expected);
                let joined = |a: Vec<_>, b: Vec<_>| [a, b].concat();
                assert_eq!(pool.reduce(integers($range), 7, Vec::from_iter, joined), expected);
            )*};
        }
        check!(i8::MIN..=i8::MAX, i8::MIN..i8::MAX, 0..=u8::MAX, -50..50, 3..=3_u16, 4..4_u32);
        check!(u64::MAX - 99..=u64::MAX, i128::MIN..i128::MIN + 99, isize::MAX - 9..=isize::MAX);
        let last = 8_u8;
        check!(9..last, 9..=last);
    }
}

fn any_iterator_is_shared(backend: &dyn Backend) {
    for pool in pools(backend) {
        let mut values = vec![0; 3000];
        let not_send = Rc::new(3);
        let items = values.iter_mut().enumerate().filter(move |(at, _)| at % *not_send == 0);
        pool.for_each_of(items, |(at, value)| *value += at);
        assert!(values.iter().enumerate().all(|(at, &v)| v == if at % 3 == 0 { at } else { 0 }));

        let meeting = Meeting::on(&pool);
        pool.for_each_of([(), ()], |()| meeting.arrive());
        meeting.assert_met();
    }
}
