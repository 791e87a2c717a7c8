//! What a streamer refuses.

/// Why a [`Streamer`](super::Streamer) refused a value. Nothing has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum StreamError {
    /// A position or velocity is infinite or not a number.
    #[error("a position or velocity is infinite or not a number")]
    NotFinite,
    /// The radii are not finite with `0 <= load <= unload`.
    #[error("radii must be finite, with 0 <= load <= unload")]
    Radii,
    /// Bounds are not finite, or their corners are swapped.
    #[error("bounds must be finite, with no minimum above its maximum")]
    Bounds,
    /// Finer levels are not at ever shorter distances, or the hysteresis is negative.
    #[error("each finer level needs a shorter distance, and no distance or hysteresis is negative")]
    Levels,
    /// The cell size is not finite and above zero.
    #[error("the cell size must be finite and above zero")]
    CellSize,
    /// The id's region, grid or observer has been removed.
    #[error("the region or observer has been removed")]
    Removed,
    /// The region is a grid's or a tree's, so only its function can take it away.
    #[error("the region belongs to a grid or a tree, and cannot be removed by itself")]
    NotListed,
    /// A grid is limited along an axis that it lacks, or to no cells.
    #[error("a grid's limit must name one of its axes, and at least one cell")]
    GridLimit,
    /// An observer's unload radius takes in more than 1,048,576 cells of one grid.
    #[error("the radius takes in over 1,048,576 cells of a grid: use larger cells or a tree")]
    TooManyCells,
    /// A view has no width, height or direction, or its matrix cannot be inverted.
    #[error("the view is not finite, has no width, height or direction, or cannot be inverted")]
    View,
    /// The error that an observer tolerates is not finite and above zero.
    #[error("the error that an observer tolerates must be finite and above zero")]
    Tolerance,
    /// An importance function gave a distance that is negative or not a number.
    #[error("an importance function gave a distance that is negative or not a number")]
    Importance,
    /// The error of a region that has children is negative or not a number.
    #[error("the error of a region that has children is negative or not a number")]
    GeometricError,
    /// A region's bounds and assets come again below it, for more than 128 levels.
    #[error("the tree contains itself: this region's bounds and assets recur below it without end")]
    Cycle,
    /// A tree goes on for more than 128 levels.
    #[error("the tree is over 128 levels deep: it contains itself, or never ends")]
    TooDeep,
    /// The trees would have more than 262,144 regions at once.
    #[error("the trees would have over 262,144 regions at once: tolerate more error")]
    TooManyChildren,
}
