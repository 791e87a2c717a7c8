//! The rows that stand for parts of a game. Their C++ is in `cpp/real/`.

mod bvh;
mod graph;
mod paced;
mod queens;
mod quicksort;
mod solver;
mod tasks;

pub fn enter(entries: &mut harness::Entries) {
    paced::enter(entries);
    graph::enter(entries);
    quicksort::enter(entries);
    bvh::enter(entries);
    queens::enter(entries);
    solver::enter(entries);
    tasks::enter(entries);
}
