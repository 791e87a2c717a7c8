//! `bvh`: a tree of boxes over clustered points. Each box is cut at the middle of its longest side,
//! so the two halves of a join can differ a great deal.

use crate::runtime::{Join, Sequential, each_join};
use crate::work::{Random, US, digest};
use harness::{Entries, serve_median, time};

const POINTS: usize = 100_000;
const CLUSTERS: usize = 24;
const MOST_IN_A_LEAF: usize = 4;
/// Of the tree's shape; see [`digest`].
const DIGEST: u64 = 0xAA29_5AB6_2A38_0BB0;

type Point = [f32; 3];

#[derive(Clone, Copy, Default)]
struct Bounds {
    low: Point,
    high: Point,
}

/// The coordinates are whole numbers below 2^24, so they are exact in any language.
fn clustered_points() -> Vec<Point> {
    let mut random = Random(2);
    let corners: Vec<[usize; 3]> =
        (0..CLUSTERS).map(|_| std::array::from_fn(|_| random.below(1 << 22))).collect();
    let point = |_| {
        // Early clusters get more of the points, and the clusters have six sizes.
        let among = 1 + random.below(CLUSTERS);
        let cluster = random.below(among);
        let width = 1 << (14 + cluster % 6);
        corners[cluster].map(|corner| (corner + random.below(width) + random.below(width)) as f32)
    };
    (0..POINTS).map(point).collect()
}

#[inline(never)]
fn bound(points: &[Point]) -> Bounds {
    let mut low = points[0];
    let mut high = points[0];
    for point in points {
        for axis in 0..3 {
            // `f32::min` would also look for NaN, which C++'s does not.
            low[axis] = if point[axis] < low[axis] { point[axis] } else { low[axis] };
            high[axis] = if point[axis] > high[axis] { point[axis] } else { high[axis] };
        }
    }
    Bounds { low, high }
}

/// Moves the points below the middle of the longest side to the front, and returns their number.
#[inline(never)]
fn partition(points: &mut [Point], Bounds { low, high }: &Bounds) -> usize {
    let mut axis = 0;
    for other in 1..3 {
        if high[other] - low[other] > high[axis] - low[axis] {
            axis = other;
        }
    }
    let middle = (low[axis] + high[axis]) * 0.5;
    let mut below = 0;
    for at in 0..points.len() {
        let is_below = points[at][axis] < middle;
        points.swap(at, below);
        below += usize::from(is_below);
    }
    below
}

/// Returns a digest of the subtree. `boxes` is as long as `points`. An inner node's box goes in the
/// last place of its left child's part, which no subtree uses for itself.
fn build<R: Join>(cx: &mut R::Context<'_>, points: &mut [Point], boxes: &mut [Bounds]) -> u64 {
    if points.len() <= MOST_IN_A_LEAF {
        return points.len() as u64;
    }
    let bounds = bound(points);
    let below = partition(points, &bounds);
    let (left_points, right_points) = points.split_at_mut(below);
    let (left_boxes, right_boxes) = boxes.split_at_mut(below);
    let (left, right) = R::join(
        cx,
        move |cx| build::<R>(cx, left_points, left_boxes),
        move |cx| build::<R>(cx, right_points, right_boxes),
    );
    boxes[below - 1] = bounds;
    digest(digest(0, left), right)
}

fn measure<R: Join>(cx: &mut R::Context<'_>) {
    let scattered = clustered_points();
    let mut points = scattered.clone();
    let mut boxes = vec![Bounds::default(); POINTS];
    serve_median(US, || {
        points.copy_from_slice(&scattered);
        time(|| assert_eq!(build::<R>(cx, &mut points, &mut boxes), DIGEST))
    });
}

fn enter_library<R: Join>(entries: &mut Entries) {
    R::enter(entries, "bvh", || R::start(measure::<R>));
}

pub fn enter(entries: &mut Entries) {
    each_join!(enter_library(entries));
    enter_library::<Sequential>(entries);
}
