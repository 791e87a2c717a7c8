//! The rules that join the owners. Each module calls only those that are listed before it.

// Edges, and what they pass down.
pub(super) mod links;
// A load's charge, and the ways it stops short.
pub(super) mod step;
// How a load ends, and what that means for those that wait for it.
pub(super) mod outcome;
// From a request to its record.
pub(super) mod names;
// What a loader made: its value, its parts and its dependencies.
pub(super) mod commit;

// The three stages of a load, and the times that they keep.
pub(super) mod decode;
pub(super) mod finish;
pub(super) mod read;

pub(super) mod deadlines;

// Ranks, and the stages that follow from them.
pub(super) mod settle;

// Assets that the owner has changed, and their saves.
pub(super) mod edit;

pub(super) mod save;

// Who gets room, and who gives way.
pub(super) mod evict;

pub(super) mod budget;

// Finding what to reload, and swapping it.
pub(super) mod reload;
pub(super) mod swap;
